//! `thresher check`.

mod report;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use thresher::import::{Diagnostic, Effect, ImportedProcess, Options};

use crate::Exit;
use crate::input::Model;
use crate::output::{self, counted};

#[derive(Debug, clap::Args)]
pub(crate) struct Check {
    /// BPMN and DMN files; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Prints one line of JSON for each file
    #[arg(long)]
    json: bool,

    /// Takes folders too, and lists what it takes to move an application from another engine
    #[arg(long, conflicts_with = "json")]
    report: bool,

    #[command(flatten)]
    import: ImportFlags,
}

/// How the files of other engines are read.
#[derive(Clone, Copy, Debug, clap::Args)]
pub(super) struct ImportFlags {
    /// Makes what would be dropped a warning, and no error
    #[arg(long)]
    allow_dropped: bool,
    /// Leaves listeners out
    #[arg(long)]
    skip_listeners: bool,
    /// Leaves JavaScript to workers
    #[arg(long)]
    scripts_as_jobs: bool,
}

impl ImportFlags {
    pub(super) fn options(self) -> Options {
        Options::default()
            .allow_dropped(self.allow_dropped)
            .skip_listeners(self.skip_listeners)
            .scripts_as_jobs(self.scripts_as_jobs)
    }
}

#[derive(Serialize)]
struct FileLine<'a, D> {
    file: &'a str,
    processes: Vec<ProcessLine<'a>>,
    /// The ids of a DMN file's decisions.
    #[serde(skip_serializing_if = "Option::is_none")]
    decisions: Option<Vec<&'a str>>,
    diagnostics: &'a [D],
}

#[derive(Serialize)]
struct ProcessLine<'a> {
    id: &'a str,
    deployable: bool,
    executable: bool,
}

impl Check {
    pub(super) fn run(self) -> Result<Exit> {
        let options = self.import.options();
        if self.report {
            return report::print(&self.files, options);
        }
        let mut has_errors = false;
        let mut models: Vec<_> =
            self.files.iter().map(|path| Model::read_with(path, options)).collect();
        Model::read_decisions(models.iter_mut().flatten());
        for (path, model) in self.files.iter().zip(models) {
            has_errors |= !model.as_ref().is_ok_and(|it| !it.import.has_errors());
            match (model, self.json) {
                (Ok(model), true) => output::json(&as_json(&model))?,
                (Ok(model), false) => {
                    model.show(model.import.diagnostics().iter().filter(|it| !is_harmless(it)));
                    sum_up_harmless(&model)?;
                    output::line(summary(&model))?;
                }
                (Err(error), true) => print_unreadable(path, &error)?,
                (Err(error), false) => output::error(format_args!("{error:#}")),
            }
        }
        Ok(Exit::failed_if(has_errors))
    }
}

/// The faults of a process that is not executable are shown, since `--process` can run it.
fn is_harmless(found: &Diagnostic) -> bool {
    found.effect == Some(Effect::Harmless) && matches!(found.code, "ignored" | "loop-counter-base")
}

fn sum_up_harmless(model: &Model) -> Result<()> {
    let lines: BTreeSet<_> =
        model.warnings().filter(|it| is_harmless(it)).map(|it| it.line).collect();
    if lines.is_empty() {
        return Ok(());
    }
    let count = counted(model.warnings().filter(|it| is_harmless(it)).count(), "harmless warning");
    let lines = output::some_of(lines.iter().map(ToString::to_string));
    output::line(format_args!("{}: {count} (lines: {lines}); --json lists each", model.name))
}

fn as_json(Model { name, import, decisions, .. }: &Model) -> FileLine<'_, Diagnostic> {
    let processes = import.processes().iter().map(|it| ProcessLine {
        id: it.id(),
        deployable: it.is_deployable(),
        executable: it.is_executable(),
    });
    let decisions =
        decisions.as_ref().map(|file| file.decisions().iter().map(|it| it.id().as_str()).collect());
    FileLine {
        file: name,
        processes: processes.collect(),
        decisions,
        diagnostics: import.diagnostics(),
    }
}

fn print_unreadable(path: &Path, error: &anyhow::Error) -> Result<()> {
    let diagnostic = json!({
        "severity": "error",
        "code": "unreadable",
        "element": null,
        "line": 1,
        "column": 1,
        "message": format!("{error:#}"),
        "help": "Check the path and the file's permissions.",
    });
    let file = &path.display().to_string();
    output::json(&FileLine {
        file,
        processes: Vec::new(),
        decisions: None,
        diagnostics: &[diagnostic],
    })
}

fn summary(model: &Model) -> String {
    let errors = counted(model.errors().count(), "error");
    let warnings = counted(model.warnings().count(), "warning");
    let processes: String = model.import.processes().iter().map(readiness).collect();
    let decisions = model.decisions.as_ref().map(|it| counted(it.decisions().len(), "decision"));
    let decisions = decisions.map(|count| format!("; {count}")).unwrap_or_default();
    format!("{}: {errors}, {warnings}{processes}{decisions}", model.name)
}

fn readiness(process: &ImportedProcess) -> String {
    let readiness = match (process.is_executable(), process.is_deployable()) {
        (false, _) => "is marked as not executable",
        (true, true) => "can run",
        (true, false) => "cannot run",
    };
    format!("; `{}` {readiness}", process.id())
}
