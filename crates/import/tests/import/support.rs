use std::sync::Arc;

use serde_json::Value as Json;
use thresher_data_plane::{Map, to_value};
use thresher_import::{Diagnostic, Import};
use thresher_model::{Activity, Event, Formula, Job, Mapping, MultiInstance, Process, Work};

pub(crate) const BPMN: &str = "http://www.omg.org/spec/BPMN/20100524/MODEL";

const PREFIXES: &[(&str, &str)] = &[
    ("thresher", "urn:thresher:bpmn:1"),
    ("camunda", "http://camunda.org/schema/1.0/bpmn"),
    ("operaton", "http://operaton.org/schema/1.0/bpmn"),
    ("flowable", "http://flowable.org/bpmn"),
    ("activiti", "http://activiti.org/bpmn"),
    ("zeebe", "http://camunda.org/schema/zeebe/1.0"),
    ("other", "urn:example:other"),
];

/// A file around `content`, which declares just the prefixes that it uses.
pub(crate) fn file(content: &str) -> String {
    let used = PREFIXES.iter().filter(|(prefix, _)| content.contains(&format!("{prefix}:")));
    let declared: String =
        used.map(|(prefix, uri)| format!(r#" xmlns:{prefix}="{uri}""#)).collect();
    format!("<definitions xmlns=\"{BPMN}\"{declared}>\n{content}\n</definitions>")
}

pub(crate) fn read(content: &str) -> Import {
    thresher_import::read(file(content).as_bytes())
}

/// A file with shared definitions and one process, `p`.
pub(crate) fn import_with(shared: &str, body: &str) -> Import {
    read(&format!("{shared}<process id=\"p\">\n{body}\n</process>"))
}

pub(crate) fn import(body: &str) -> Import {
    import_with("", body)
}

pub(crate) fn report(import: &Import) -> String {
    import.diagnostics().iter().map(|it| format!("{it}\n")).collect()
}

/// Without the warning that every class and every bean gets.
pub(crate) fn codes(import: &Import) -> Vec<&'static str> {
    import.diagnostics().iter().map(|it| it.code).filter(|code| *code != "needs-worker").collect()
}

/// The first process of a file that has exactly these warnings.
#[track_caller]
pub(crate) fn warned(import: &Import, warnings: &[&str]) -> Arc<Process> {
    assert!(!import.has_errors() && codes(import) == warnings, "{}", report(import));
    import.processes()[0].process().unwrap().clone()
}

#[track_caller]
pub(crate) fn clean_with(shared: &str, body: &str) -> Arc<Process> {
    warned(&import_with(shared, body), &[])
}

#[track_caller]
pub(crate) fn clean(body: &str) -> Arc<Process> {
    clean_with("", body)
}

/// The one diagnostic of a file, which is an error with this code that mentions these words.
#[track_caller]
pub(crate) fn refused(import: &Import, code: &str, words: &[&str]) -> Diagnostic {
    let said = report(import);
    assert_eq!(codes(import), [code], "{said}");
    assert!(
        import.has_errors() && !import.processes().iter().any(|it| it.is_deployable()),
        "{said}"
    );
    words.iter().for_each(|word| assert!(said.contains(word), "no `{word}` in {said}"));
    import.diagnostics()[0].clone()
}

pub(crate) fn activity<'p>(process: &'p Process, id: &str) -> &'p Activity {
    process[process.find(id).unwrap()].activity().unwrap()
}

pub(crate) fn event<'p>(process: &'p Process, id: &str) -> &'p Event {
    process[process.find(id).unwrap()].event().unwrap()
}

pub(crate) fn fan_out<'p>(process: &'p Process, id: &str) -> &'p MultiInstance {
    activity(process, id).marker().unwrap().multi_instance().unwrap()
}

#[track_caller]
pub(crate) fn job<'p>(process: &'p Process, id: &str) -> &'p Job {
    process[process.find(id).unwrap()].job().unwrap()
}

/// Picks what a kind of work holds.
macro_rules! work {
    ($process:expr, $id:expr, $kind:ident) => {
        match &$crate::support::activity($process, $id).work {
            thresher_model::Work::$kind(inner) => inner,
            other => panic!("{other:?}"),
        }
    };
}
pub(crate) use work;

pub(crate) fn is_job(process: &Process, id: &str) -> bool {
    matches!(activity(process, id).work, Work::Job(_))
}

/// A formula's value over some variables.
#[track_caller]
pub(crate) fn value<'f>(formula: impl Into<Option<&'f Formula>>, variables: Json) -> Json {
    let variables = to_value(&variables).unwrap();
    serde_json::to_value(formula.into().unwrap().evaluate(variables.as_map().unwrap()).unwrap())
        .unwrap()
}

#[track_caller]
pub(crate) fn fixed<'f>(formula: impl Into<Option<&'f Formula>>) -> Json {
    serde_json::to_value(formula.into().unwrap().evaluate(&Map::new()).unwrap()).unwrap()
}

/// Mappings as `target.key = source`, with `?=` where the source may be missing.
pub(crate) fn shown(mappings: &[Mapping]) -> Vec<String> {
    let show = |it: &Mapping| {
        let keys: String = it.path.iter().map(|key| format!(".{key}")).collect();
        format!("{}{keys} {} {}", it.target, if it.optional { "?=" } else { "=" }, *it.source)
    };
    mappings.iter().map(show).collect()
}
