//! A process that stays up, and does one job after another in JSON Lines.

use std::collections::VecDeque;
use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use thresher::{JobId, Map};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::one_shot::{CommandError, MAX_OUTPUT_BYTES};
use super::supervisor::{Process, Supervised};
use super::tail::Tail;
use super::{ErrorObject, GRACE, Owner, Supervisor, excerpt, group};
use crate::output;

/// A start-up is not held against the timeout, but one that takes this many timeouts, and at least
/// this long, is a hang.
const TIMEOUTS_TO_START: u32 = 10;
const LEAST_TIME_TO_START: Duration = Duration::from_secs(30);
const START_POLL: Duration = Duration::from_millis(10);

/// A job on its way to a worker.
pub(super) struct Request {
    pub(super) job: JobId,
    /// What the worker knows the job by.
    pub(super) id: String,
    pub(super) line: Vec<u8>,
    pub(super) reply: oneshot::Sender<Result<Map, WorkerError>>,
    /// Its part of the worker's prefetch, which it holds until the worker is done with it.
    pub(super) _slot: super::pool::Slot,
}

#[derive(Debug)]
pub(crate) enum WorkerError {
    Answered(ErrorObject),
    /// The worker died, hung or printed garbage while it held the job.
    Broken(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    id: String,
    variables: Option<Map>,
    error: Option<ErrorObject>,
    // A worker may answer with the line that it was sent.
    #[serde(rename = "ordinal")]
    _ordinal: Option<u64>,
    #[serde(rename = "attempt")]
    _attempt: Option<u64>,
}

pub(super) struct Worker {
    pub(super) requests: mpsc::UnboundedReceiver<Request>,
    pub(super) timeout: Option<Duration>,
    /// The jobs that it has been sent, oldest first.
    pub(super) held: VecDeque<Request>,
}

impl Worker {
    /// Starts the command when there is a job for it, and again after it has broken.
    pub(super) async fn run(mut self, supervisor: Supervisor, command: impl Fn() -> Command) {
        while let Some(first) = self.requests.recv().await {
            let owner = Owner::instance_of(first.job);
            self.held.push_back(first);
            let cause = match supervisor.spawn(owner, command().stdin(Stdio::piped())) {
                Ok(supervised) => self.serve(supervised).await,
                Err(cause) => CommandError::from(cause).to_string(),
            };
            for request in self.held.drain(..) {
                drop(request.reply.send(Err(WorkerError::Broken(cause.clone()))));
            }
        }
    }

    /// Returns why the process ended, once it is gone.
    async fn serve(&mut self, mut supervised: Supervised) -> String {
        let mut stderr = Tail::default();
        let Some(process) = &mut supervised.process else { return String::new() };
        let group = process.group;
        let cause = tokio::select! {
            cause = self.converse(process, &mut stderr) => cause,
            () = group.stopped_by_terminal() => CommandError::UsedTerminal.to_string(),
        };
        supervised.terminate().await;
        stderr.quoted_after(cause)
    }

    async fn converse(&mut self, process: &mut Process, tail: &mut Tail) -> String {
        let Process { child, stdout, stderr, .. } = process;
        let (mut stdout, mut line) = (BufReader::with_capacity(1 << 16, stdout), Vec::new());
        let mut passed_on = std::pin::pin!(tail.pass_on(stderr, output::relay));
        let Some(mut stdin) = child.stdin.take() else { return String::new() };
        let mut unsent: VecDeque<u8> = self.held.iter().flat_map(|it| it.line.clone()).collect();
        let (mut clock, mut has_stderr) = (Clock::new(self.timeout), true);
        let mut is_stopping = false;
        loop {
            let mut limited = (&mut stdout).take((MAX_OUTPUT_BYTES + 1 - line.len()) as u64);
            tokio::select! {
                biased;
                request = self.requests.recv() => match request {
                    Some(mut request) => {
                        if self.held.is_empty() {
                            clock.restart();
                        }
                        unsent.extend(std::mem::take(&mut request.line));
                        self.held.push_back(request);
                    }
                    None => is_stopping = true,
                },
                written = stdin.write(unsent.as_slices().0), if !unsent.is_empty() => match written {
                    Ok(count) => {
                        unsent.drain(..count);
                        clock.note_sent(count);
                    }
                    // It has closed its input, and its exit will say why.
                    Err(_) => unsent.clear(),
                },
                read = limited.read_until(b'\n', &mut line) => {
                    if line.len() > MAX_OUTPUT_BYTES {
                        return CommandError::OutputTooLarge.to_string();
                    } else if !read.is_ok_and(|count| count > 0) {
                        break;
                    } else if let Err(cause) = self.accept(&line) {
                        return format!("the worker printed no answer ({cause}): {}", excerpt(&line));
                    }
                    line.clear();
                    clock.note_answer();
                }
                () = &mut passed_on, if has_stderr => has_stderr = false,
                // What it printed before has been read by now.
                _ = async { drop(child.wait().await); sleep(GRACE).await } => break,
                () = sleep(START_POLL), if clock.is_starting() => {
                    if let Err(cause) = clock.poll_start(&stdin) {
                        return cause;
                    }
                }
                limit = clock.expired(), if !self.held.is_empty() => {
                    return format!("the worker timed out after {limit:?}");
                }
            }
            if is_stopping {
                break;
            }
        }
        // A worker that holds nothing ends by itself at the end of its input, and can tidy up.
        drop(stdin);
        if is_stopping && !self.held.is_empty() {
            return String::new();
        }
        let rest_of_stderr = async {
            if has_stderr {
                passed_on.await
            }
        };
        match tokio::join!(timeout(GRACE, child.wait()), timeout(GRACE, rest_of_stderr)) {
            (Ok(Ok(status)), _) => format!("the worker {}", super::one_shot::describe_exit(status)),
            _ => "the worker closed its standard output".to_owned(),
        }
    }

    fn accept(&mut self, line: &[u8]) -> Result<(), String> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let answer: Answer = serde_json::from_slice(line).map_err(|cause| cause.to_string())?;
        let position = self.held.iter().position(|request| request.id == answer.id);
        let request = position.and_then(|position| self.held.remove(position));
        let outcome = match answer.error {
            Some(error) => Err(WorkerError::Answered(error)),
            None => Ok(answer.variables.unwrap_or_default()),
        };
        // The job may have been withdrawn meanwhile.
        drop(request.ok_or("it holds no job with that id")?.reply.send(outcome));
        Ok(())
    }
}

/// Measures how long a worker has been silent while it holds a job.
struct Clock {
    timeout: Option<Duration>,
    since: Instant,
    /// Until it has read any of its input, the bytes that it has been sent.
    sent_before_start: Option<usize>,
}

impl Clock {
    fn new(timeout: Option<Duration>) -> Self {
        Self { timeout, since: Instant::now(), sent_before_start: timeout.map(|_| 0) }
    }

    fn is_starting(&self) -> bool {
        self.sent_before_start.is_some()
    }

    fn restart(&mut self) {
        self.since = Instant::now();
    }

    fn note_sent(&mut self, bytes: usize) {
        self.sent_before_start = self.sent_before_start.map(|sent| sent + bytes);
    }

    fn note_answer(&mut self) {
        self.sent_before_start = None;
        self.restart();
    }

    /// The protocol has no greeting, so a worker counts as started once it has read something.
    fn poll_start(&mut self, stdin: &ChildStdin) -> Result<(), String> {
        let limit = self.timeout.unwrap_or_default().saturating_mul(TIMEOUTS_TO_START);
        let limit = limit.max(LEAST_TIME_TO_START);
        if group::unread_bytes(stdin).is_some_and(|unread| Some(unread) < self.sent_before_start) {
            self.note_answer();
        } else if self.since.elapsed() > limit {
            return Err(format!("the worker did not start within {limit:?}"));
        }
        Ok(())
    }

    async fn expired(&self) -> Duration {
        let timeout = self.timeout.filter(|_| !self.is_starting());
        match timeout.and_then(|limit| Some((limit, self.since.checked_add(limit)?))) {
            Some((limit, deadline)) => {
                sleep_until(deadline).await;
                limit
            }
            None => std::future::pending().await,
        }
    }
}
