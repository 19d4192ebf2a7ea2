//! `--exec`: jobs done by shell commands.

use std::collections::BTreeSet;

use thresher::model::{Node, Work};
use thresher::{Builder, Definition, Handler, HandlerError, Input};

use super::answer::{self, CollectedOutputs};
use super::{JobOptions, JobRunner};
use crate::command::wrong_usage;
use crate::input::Named;
use crate::output::{self, shell_word, some_of};
use crate::process::{self, OneShot, Owner};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Jobs")]
pub(crate) struct Exec {
    /// Does the jobs of an element id or a topic with a shell command
    ///
    /// The command gets the variables that the task sees as a JSON object on standard input, less
    /// the collections being iterated, and THRESHER_JOB_ID and THRESHER_ORDINAL in its
    /// environment. It prints a JSON object of outputs, or nothing. A non-zero exit is a failure.
    #[arg(long = "exec", value_name = "TASK=COMMAND", value_parser = Named::filled)]
    commands: Vec<Named>,
    #[command(flatten)]
    options: JobOptions,
}

impl Exec {
    pub(crate) fn runner(&self, store: Option<&str>) -> JobRunner {
        JobRunner::new(&self.options, store)
    }

    pub(crate) fn register(&self, runner: &JobRunner, mut builder: Builder) -> Builder {
        let mut seen = BTreeSet::new();
        for Named { name, value: command } in &self.commands {
            if !seen.insert(name) {
                wrong_usage(&format!("--exec names `{name}` twice"));
            }
            let handler = handler(runner.clone(), command.clone()).limit(runner.limit.clone());
            builder = builder.on_element(name, handler.clone()).on_topic(name, handler);
        }
        builder
    }

    /// A name that fits nothing is most likely a typing mistake.
    pub(crate) fn warn_of_unknown_tasks(&self, definitions: &[Definition]) {
        let nodes = || definitions.iter().flat_map(|it| it.process().nodes()).map(|(_, node)| node);
        let names: BTreeSet<_> = nodes().flat_map(names_of).collect();
        for Named { name, .. } in self.commands.iter().filter(|it| !names.contains(&*it.name)) {
            let jobs: BTreeSet<_> =
                nodes().filter(|it| it.job().is_some()).flat_map(names_of).collect();
            let known = some_of(if jobs.is_empty() { &names } else { &jobs });
            output::warning(format_args!(
                "--exec `{name}` is no task's id or fixed topic; there are: {known}"
            ));
        }
    }

    /// These options, to be typed again.
    pub(crate) fn command_line(&self) -> String {
        let commands = self.commands.iter().map(|Named { name, value }| {
            format!(" --exec {}", shell_word(&format!("{name}={value}")))
        });
        commands.chain([self.options.command_line()]).collect()
    }
}

fn handler(runner: JobRunner, line: String) -> Handler {
    Handler::with_input(move |job| {
        let (id, variables, collected) = (job.id(), job.variables(), CollectedOutputs::of(job));
        let mut command = process::shell(&line);
        command.env("THRESHER_JOB_ID", id.to_string());
        command.env("THRESHER_ORDINAL", job.ordinal().map(|it| it.to_string()).unwrap_or_default());
        let (runner, label) = (runner.clone(), label(job));
        async move {
            let mut line = serde_json::to_vec(&variables)?;
            line.push(b'\n');
            runner.supervisor.end_earlier_attempts(id).await;
            let (owner, timeout) = (Owner::job(id), runner.timeout);
            let run = OneShot { command, owner, stdin: Some(line), timeout };
            let output = run.run(&runner.supervisor).await;
            let outputs = match output.failure() {
                Some(failure) => Err(HandlerError::failure(failure)),
                None => answer::parse_outputs(&output.stdout).and_then(|it| collected.check(it)),
            };
            let outputs = outputs.map(|outputs| outputs.answering(&variables));
            outputs.inspect_err(|error| runner.failures.record(&label, &error.to_string()))
        }
    })
}

fn label(job: &Input<'_>) -> String {
    match job.ordinal() {
        Some(ordinal) => format!("{}#{ordinal}", job.element()),
        None => job.element().to_owned(),
    }
}

/// What `--exec` can call a node by.
fn names_of(node: &Node) -> impl Iterator<Item = &str> {
    let is_task = node.work().is_some_and(|it| !matches!(it, Work::SubProcess(_)));
    let topic = node.job().and_then(|job| job.topic.as_ref()?.as_constant()?.as_str());
    (is_task || node.job().is_some()).then_some(node.id.as_str()).into_iter().chain(topic)
}
