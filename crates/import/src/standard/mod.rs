//! Standard BPMN 2.0, one module for each family of elements. Where a dialect can have a say,
//! these modules ask them all.

mod activity;
mod association;
mod behavior;
mod body;
pub(crate) mod data;
mod event;
pub(crate) mod marker;
mod message;
pub(crate) mod performer;
mod trigger;
pub(crate) mod work;

use std::sync::Arc;

use thresher_model::Process;
use thresher_xml::{Document, quote};

use crate::BPMN;
use crate::Effect;
use crate::Options;
use crate::cursor::{File, Place, Tag};
use crate::dialect::DIALECTS;
use crate::{Diagnostic, ImportedProcess, Severity, problem, unread};

/// The errors that refuse a new deployment, but leave the process readable, because a store may
/// hold it from before they were checked.
const REFUSED_WHEN_NEW: [&str; 1] = [trigger::NEVER_RINGS];

pub(crate) fn definitions(
    source: &str,
    document: &Document,
    options: Options,
) -> (Vec<ImportedProcess>, Vec<Diagnostic>) {
    let root = &document.root;
    if !root.is(BPMN, "definitions") {
        let (name, namespace) = (quote(&root.name), quote(&root.namespace));
        let message =
            format!("the file is not BPMN 2.0: its root is {name} in the namespace {namespace}");
        let help = format!("The root must be `definitions` in the namespace {BPMN}.");
        return (
            Vec::new(),
            vec![Diagnostic::error("not-bpmn", root.span.clone(), message, &help)],
        );
    }
    let file = File::new(source, document, options);
    let root = file.root();
    let mut diagnostics = Vec::new();
    let processes: Vec<_> =
        root.children("process").map(|it| process(it, &mut diagnostics)).collect();
    if processes.is_empty() {
        root.warn(
            Effect::Harmless,
            "no-process",
            "holds no process",
            "Add one, if the file is meant to be run.",
        );
    }
    unread::duplicate_ids(root);
    unread::outside_processes(root);
    let mut findings = file.take_findings();
    refuse_dropped(&mut findings, options);
    diagnostics.extend(findings);
    (processes, diagnostics)
}

fn refuse_dropped(findings: &mut [Diagnostic], options: Options) {
    let is_refused = |it: &&mut Diagnostic| {
        it.effect == Some(Effect::Dropped)
            && !options.allow_dropped
            && it.code != crate::dialect::LISTENER_SKIPPED
    };
    for finding in findings.iter_mut().filter(is_refused) {
        finding.severity = Severity::Error;
        finding.help += " To run the process without it, allow what is dropped.";
    }
}

fn process(tag: Tag<'_>, diagnostics: &mut Vec<Diagnostic>) -> ImportedProcess {
    let executable = tag.flag("isExecutable").unwrap_or(true);
    let mut declared =
        Process::builder(tag.required("id").map_or_else(|| "process".into(), |_| tag.id()));
    declared.name = tag.label();
    declared.documentation = tag.documentation();
    declared.data = data::held_by_process(tag);
    declared.body = body::read(tag, 0);
    declared.stores = data::stores(tag);
    DIALECTS.iter().for_each(|dialect| dialect.process(tag, &mut declared));
    unread::duplicate_ids(tag);
    unread::in_process(tag);

    let mut findings = tag.file().take_findings();
    let built = declared.build().inspect_err(|error| {
        let located = problem::locate(tag, error.problems(), &findings);
        findings.extend(located);
    });
    if executable {
        refuse_dropped(&mut findings, tag.file().options);
    }
    let is_fatal = |it: &Diagnostic| it.is_error() && !REFUSED_WHEN_NEW.contains(&it.code);
    let process = built.ok().filter(|_| !findings.iter().any(is_fatal)).map(Arc::new);
    let is_refused_when_new = findings.iter().any(Diagnostic::is_error);
    if !executable {
        findings
            .iter_mut()
            .for_each(|it| (it.severity, it.effect) = (Severity::Warning, Some(Effect::Harmless)));
    }
    diagnostics.extend(findings);
    ImportedProcess { id: tag.id(), executable, process, is_refused_when_new }
}
