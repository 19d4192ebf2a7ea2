//! `thresher test`.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use thresher_scenario::{Report, Runner};

use crate::{Exit, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Test {
    /// Scenarios and test files of the DMN TCK, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Prints one line of JSON for each scenario or test case
    #[arg(long)]
    json: bool,
    /// Restarts the engine after every step
    #[arg(long)]
    restart_each_step: bool,
    /// Runs on this kind of store, each scenario on a scratch one of its own
    #[arg(long, value_name = "PATH|URL")]
    store: Option<String>,
    /// Keeps every list that is longer than this in pages of this length
    #[arg(long, value_name = "N", hide = true)]
    page_length: Option<u64>,
}

#[derive(Serialize)]
struct ScenarioLine<'a> {
    file: Cow<'a, str>,
    passed: bool,
    message: Option<&'a str>,
    name: &'a str,
    rules: &'a [String],
}

impl Test {
    pub(super) async fn run(self) -> Result<Exit> {
        let runner = Runner::new().restart_each_step(self.restart_each_step);
        let runner = self.store.as_deref().into_iter().fold(runner, Runner::store);
        let runner = self.page_length.into_iter().fold(runner, Runner::page_length);
        let files = thresher_scenario::find_with_decision_tests(&self.paths)?;
        let (mut passed, mut failed) = (0, 0);
        for file in &files {
            for report in runner.run_cases(file).await {
                *(if report.passed() { &mut passed } else { &mut failed }) += 1;
                self.show(&report)?;
            }
        }
        let total = format!("{passed} passed, {failed} failed");
        match self.json {
            true => output::note(total),
            false => output::line(total)?,
        }
        Ok(Exit::failed_if(failed > 0))
    }

    fn show(&self, report: &Report) -> Result<()> {
        let (file, name, message) =
            (report.file().to_string_lossy(), report.name(), report.message());
        report.dropped().iter().for_each(|line| output::note(format_args!("dropped: {line}")));
        match message {
            _ if self.json => {
                let (passed, rules) = (report.passed(), report.rules());
                output::json(&ScenarioLine { file, passed, message, name, rules })
            }
            None => output::line(format_args!("ok    {file}: {name}")),
            Some(why) => {
                let why = why.replace('\n', "\n      ");
                output::line(format_args!("FAIL  {file}: {name}\n      {why}"))
            }
        }
    }
}
