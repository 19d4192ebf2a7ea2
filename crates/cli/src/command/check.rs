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
    /// BPMN files; `-` is standard input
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
        for path in &self.files {
            let model = Model::read(path);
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

fn as_json(Model { name, import, .. }: &Model) -> FileLine<'_, Diagnostic> {
    let processes = import.processes().iter().map(|it| ProcessLine {
        id: it.id(),
        deployable: it.is_deployable(),
        executable: it.is_executable(),
    });
    FileLine { file: name, processes: processes.collect(), diagnostics: import.diagnostics() }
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
    output::json(&FileLine { file, processes: Vec::new(), diagnostics: &[diagnostic] })
}

fn summary(model: &Model) -> String {
    let errors = counted(model.errors().count(), "error");
    let warnings = counted(model.warnings().count(), "warning");
    let processes: String = model.import.processes().iter().map(readiness).collect();
    format!("{}: {errors}, {warnings}{processes}", model.name)
}

fn readiness(process: &ImportedProcess) -> String {
    let readiness = match (process.is_executable(), process.is_deployable()) {
        (false, _) => "is marked as not executable",
        (true, true) => "can run",
        (true, false) => "cannot run",
    };
    format!("; `{}` {readiness}", process.id())
}
