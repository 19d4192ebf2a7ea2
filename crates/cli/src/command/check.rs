//! `thresher check`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use thresher::import::{Diagnostic, ImportedProcess};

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
        let mut has_errors = false;
        let mut models: Vec<_> = self.files.iter().map(|path| Model::read(path)).collect();
        Model::read_decisions(models.iter_mut().flatten());
        for (path, model) in self.files.iter().zip(models) {
            has_errors |= !model.as_ref().is_ok_and(|it| !it.import.has_errors());
            match (model, self.json) {
                (Ok(model), true) => output::json(&as_json(&model))?,
                (Ok(model), false) => {
                    model.show(model.import.diagnostics());
                    output::line(summary(&model))?;
                }
                (Err(error), true) => print_unreadable(path, &error)?,
                (Err(error), false) => output::error(format_args!("{error:#}")),
            }
        }
        Ok(Exit::failed_if(has_errors))
    }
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
