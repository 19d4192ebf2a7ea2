//! The handler of a map: from a job to its command or worker, and back to a result.

use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt};
use thresher::data::{Bytes, json};
use thresher::{Failure, Handler, HandlerError, Input, JobId, Map, Value};
use tokio::sync::Semaphore;

use super::batcher::{Batcher, Outcome};
use super::invocation::Invocation;
use super::model::{ITEM, POSITIONS, RESULT, TASK};
use super::positions::Positions;
use crate::jobs::{JobRunner, WorkerJob};
use crate::output::{self, counted};
use crate::process::{CommandError, ErrorObject, OneShot, Output, Owner, WorkerPool, excerpt};

#[derive(Clone)]
pub(super) struct Item {
    job: JobId,
    /// Its place in the input.
    position: u64,
    value: Value,
}

/// How a command's output becomes results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    /// As text that is only printed, so a batch may print any number of lines.
    Text,
    /// As text that is written beside its item.
    TextOfEachItem,
    Json,
}

pub(super) struct Work {
    pub(super) runner: JobRunner,
    pub(super) invocation: Arc<Invocation>,
    pub(super) reading: Reading,
    pub(super) permanent_statuses: Vec<i32>,
    pub(super) mode: Mode,
}

pub(super) enum Mode {
    OneByOne,
    /// The semaphore bounds the commands, since the engine's limit counts items.
    Batches(Batcher, Semaphore),
    Workers(WorkerPool),
}

impl Work {
    pub(super) fn into_handler(self) -> Handler {
        let (limit, work) = (self.runner.limit.clone(), Arc::new(self));
        let handler = Handler::with_input(move |job| {
            let item = Item::of(job);
            let (position, result, work) =
                (item.position, work.begin(item, job.attempt()), work.clone());
            async move {
                let result = result.await.map_err(without_bpmn_error).inspect_err(|error| {
                    work.runner.failures.record(&format!("{TASK}#{position}"), &error.to_string());
                });
                Ok(Map::from_iter([(RESULT, result?)]))
            }
        });
        handler.limit(limit)
    }

    fn begin(
        self: &Arc<Self>,
        item: Item,
        attempt: u32,
    ) -> BoxFuture<'static, Result<Value, HandlerError>> {
        let work = self.clone();
        match &self.mode {
            Mode::Workers(pool) => {
                let pool = pool.clone();
                async move { work.ask_worker(&pool, item, attempt).await }.boxed()
            }
            // An item is tried again alone, so that a bad one does not keep failing its batch.
            Mode::Batches(batcher, _) if attempt == 1 => {
                let bytes = self.invocation.argument_bytes(&item.value).unwrap_or_default();
                batcher
                    .add(item, bytes, move |items| async move { work.run_command(&items).await })
                    .boxed()
            }
            _ => async move { Ok(work.run_command(&[item]).await?.pop().unwrap_or_default()) }
                .boxed(),
        }
    }

    fn id_of(&self, item: &Item) -> Result<String, HandlerError> {
        let key = self.invocation.key(&item.value).map_err(fatal)?;
        Ok(key.unwrap_or_else(|| item.job.to_string()))
    }

    async fn ask_worker(
        &self,
        pool: &WorkerPool,
        item: Item,
        attempt: u32,
    ) -> Result<Value, HandlerError> {
        let (id, ordinal) = (self.id_of(&item)?, Some(item.position));
        let variables = Map::from_iter([(ITEM, item.value)]);
        let job = WorkerJob { job: item.job, id, ordinal, attempt, variables };
        job.send(pool, &self.runner.supervisor).await?.remove(RESULT).ok_or_else(|| {
            HandlerError::fatal("the worker's answer has no `result`; for no result, give null")
        })
    }

    async fn run_command(&self, items: &[Item]) -> Outcome {
        let JobRunner { supervisor, timeout, .. } = &self.runner;
        let _running = match &self.mode {
            Mode::Batches(_, commands) => commands.acquire().await.ok(),
            _ => None,
        };
        let values: Vec<_> = items.iter().map(|item| item.value.clone()).collect();
        let mut command = self.invocation.command(&values).map_err(fatal)?;
        let ids = items.iter().map(|item| self.id_of(item)).collect::<Result<Vec<_>, _>>()?;
        let positions: Vec<_> = items.iter().map(|item| item.position.to_string()).collect();
        command
            .env("THRESHER_JOB_ID", ids.join("\n"))
            .env("THRESHER_ORDINAL", positions.join("\n"));
        for item in items {
            supervisor.end_earlier_attempts(item.job).await;
        }
        let owner = match items {
            [] => return Ok(Vec::new()),
            [only] => Owner::job(only.job),
            [first, ..] => Owner::instance_of(first.job),
        };
        let stdin = self.invocation.stdin(&values);
        let output = OneShot { command, owner, stdin, timeout: *timeout }.run(supervisor).await;
        output::relay(output.stderr.bytes());
        match self.error_of(&output, items.len()) {
            Some(error) => Err(error),
            None => self.results(&output.stdout, items.len()),
        }
    }

    fn error_of(&self, output: &Output, items: usize) -> Option<HandlerError> {
        let is_permanent = matches!(&output.error, Some(CommandError::Exited(status))
            if status.code().is_some_and(|code| self.permanent_statuses.contains(&code)));
        let failure = output.failure()?;
        let printed = ErrorObject::printed_in(&output.stdout).unwrap_or_default();
        Some(match (items, is_permanent) {
            (2.., _) => printed.of_batch().into_error(failure),
            (_, true) => printed.into_error(Failure::fatal(failure.message)),
            (_, false) => printed.into_error(failure),
        })
    }

    fn results(&self, printed: &[u8], count: usize) -> Outcome {
        let mut results = match self.reading {
            Reading::Json => json_values(printed, count, matches!(self.mode, Mode::Batches(..)))?,
            _ if printed.is_empty() => vec![Value::Null; count],
            _ if count == 1 => vec![text_of(printed)],
            _ => printed.split_inclusive(|byte| *byte == b'\n').map(text_of).collect(),
        };
        if results.len() != count && self.reading == Reading::Text {
            results = vec![Value::Null; count];
            results[0] = text_of(printed);
        }
        if results.len() != count {
            return Err(HandlerError::fatal(format!(
                "the command printed {} for {}: {}",
                counted(results.len(), "result"),
                counted(count, "item"),
                excerpt(printed)
            )));
        }
        Ok(results)
    }
}

impl Item {
    fn of(job: &Input<'_>) -> Self {
        let ordinal = job.ordinal().unwrap_or_default();
        let listed = job.get(POSITIONS).and_then(|all| Positions::of_ordinal(&all, ordinal));
        let position = listed.unwrap_or(ordinal);
        Self { job: job.id(), position, value: job.get(ITEM).unwrap_or_default() }
    }
}

/// Without its last line break.
fn text_of(printed: &[u8]) -> Value {
    let line = printed.strip_suffix(b"\n").unwrap_or(printed);
    str::from_utf8(line).map_or_else(|_| Bytes::from(line).into(), Value::from)
}

/// A batch may print its values one after another, or as an array.
fn json_values(printed: &[u8], count: usize, is_batch: bool) -> Outcome {
    let refuse = |cause: &dyn std::fmt::Display| {
        HandlerError::fatal(format!(
            "the command's output is no JSON ({cause}): {}",
            excerpt(printed)
        ))
    };
    let stream =
        serde_json::Deserializer::from_slice(printed).into_iter::<&serde_json::value::RawValue>();
    let values = stream
        .map(|raw| json::parse(raw.map_err(|it| refuse(&it))?.get()).map_err(|it| refuse(&it)));
    let values = values.collect::<Result<Vec<_>, _>>()?;
    Ok(match &values[..] {
        [Value::List(list)] if count > 1 || (is_batch && list.len() == 1) => {
            list.iter().cloned().collect()
        }
        _ => values,
    })
}

fn fatal(cause: anyhow::Error) -> HandlerError {
    HandlerError::fatal(cause.to_string())
}

/// A map has nothing that could catch one, so its code is the cause of a permanent failure.
fn without_bpmn_error(error: HandlerError) -> HandlerError {
    match error.as_bpmn_error() {
        Some(thrown) => HandlerError::fatal(match &thrown.message {
            Some(message) => format!("{}: {message}", thrown.code),
            None => thrown.code.to_string(),
        }),
        None => error,
    }
}
