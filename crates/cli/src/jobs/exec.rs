//! `--exec` and `--worker`: jobs done by shell commands.

use std::collections::BTreeSet;
use std::sync::Arc;

use thresher::model::{Node, Work};
use thresher::{Builder, Definition, Handler, HandlerError, Input, Limit, Map};

use super::answer::{self, CollectedOutputs};
use super::{JobOptions, JobRunner, WorkerJob};
use crate::command::wrong_usage;
use crate::input::Named;
use crate::output::{self, shell_word, some_of};
use crate::process::{self, ErrorObject, OneShot, Owner, WorkerPool};

const EXEC: &str = "--exec";
const WORKER: &str = "--worker";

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
    /// Does them with a shell command that stays up, and speaks JSON Lines
    #[arg(long = "worker", value_name = "TASK=COMMAND", value_parser = Named::filled)]
    workers: Vec<Named>,
    #[command(flatten)]
    options: JobOptions,
}

impl Exec {
    pub(crate) fn runner(&self, store: Option<&str>) -> JobRunner {
        JobRunner::new(&self.options, store, 1)
    }

    /// Each command, with the option that gave it.
    fn all(&self) -> impl Iterator<Item = (&'static str, &Named)> {
        let commands = self.commands.iter().map(|named| (EXEC, named));
        commands.chain(self.workers.iter().map(|named| (WORKER, named)))
    }

    pub(crate) fn register(&self, runner: &JobRunner, mut builder: Builder) -> Builder {
        let mut seen = BTreeSet::new();
        for (option, Named { name, value: line }) in self.all() {
            if !seen.insert(name) {
                wrong_usage(&format!("{option} names `{name}` twice"));
            }
            let line = line.clone();
            let handler = if option == WORKER {
                let limit =
                    Limit::new(self.options.concurrency().saturating_mul(self.options.prefetch()));
                let pool = runner
                    .start_workers(&self.options, limit.clone(), move || process::shell(&line));
                handler(runner.clone(), Performer::Workers(pool)).limit(limit)
            } else {
                handler(runner.clone(), Performer::Command(line.into())).limit(runner.limit.clone())
            };
            builder = builder.on_element(name, handler.clone()).on_topic(name, handler);
        }
        builder.halt(self.options.halt_policy())
    }

    /// A name that fits nothing is most likely a typing mistake.
    pub(crate) fn warn_of_unknown_tasks(&self, definitions: &[Definition]) {
        let nodes = || definitions.iter().flat_map(|it| it.process().nodes()).map(|(_, node)| node);
        let names: BTreeSet<_> = nodes().flat_map(names_of).collect();
        for (option, Named { name, .. }) in self.all().filter(|(_, it)| !names.contains(&*it.name))
        {
            let jobs: BTreeSet<_> =
                nodes().filter(|it| it.job().is_some()).flat_map(names_of).collect();
            let known = some_of(if jobs.is_empty() { &names } else { &jobs });
            output::warning(format_args!(
                "{option} `{name}` is no task's id or fixed topic; there are: {known}"
            ));
        }
    }

    /// These options, to be typed again.
    pub(crate) fn command_line(&self) -> String {
        let commands = self.all().map(|(option, Named { name, value })| {
            format!(" {option} {}", shell_word(&format!("{name}={value}")))
        });
        commands.chain([self.options.command_line()]).collect()
    }
}

#[derive(Clone)]
enum Performer {
    Command(Arc<str>),
    Workers(WorkerPool),
}

fn handler(runner: JobRunner, performer: Performer) -> Handler {
    Handler::with_input(move |input| {
        let (job, ordinal, attempt) = (input.id(), input.ordinal(), input.attempt());
        let job =
            WorkerJob { job, id: job.to_string(), ordinal, attempt, variables: input.variables() };
        let (collected, label) = (CollectedOutputs::of(input), label(input));
        let (runner, performer) = (runner.clone(), performer.clone());
        async move {
            let outputs = match performer {
                Performer::Command(line) => run_command(&runner, &line, job).await,
                Performer::Workers(pool) => job.send(&pool, &runner.supervisor).await,
            };
            outputs.and_then(|it| collected.check(it)).inspect_err(|error| {
                if error.as_bpmn_error().is_none() {
                    runner.failures.record(&label, &error.to_string());
                }
            })
        }
    })
}

async fn run_command(runner: &JobRunner, line: &str, job: WorkerJob) -> Result<Map, HandlerError> {
    let mut command = process::shell(line);
    command.env("THRESHER_JOB_ID", job.id);
    command.env("THRESHER_ORDINAL", job.ordinal.map(|it| it.to_string()).unwrap_or_default());
    let mut input = serde_json::to_vec(&job.variables)?;
    input.push(b'\n');
    runner.supervisor.end_earlier_attempts(job.job).await;
    let (owner, stdin, timeout) = (Owner::job(job.job), Some(input), runner.timeout);
    let output = OneShot { command, owner, stdin, timeout }.run(&runner.supervisor).await;
    match output.failure() {
        Some(failure) => {
            Err(ErrorObject::printed_in(&output.stdout).unwrap_or_default().into_error(failure))
        }
        None => Ok(answer::parse_outputs(&output.stdout)?.answering(&job.variables)),
    }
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
