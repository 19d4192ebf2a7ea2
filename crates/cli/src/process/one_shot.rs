//! One run of a command, from its input to its exit.

use std::io;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use thresher::Failure;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::supervisor::Process;
use super::tail::Tail;
use super::{GRACE, Owner, Supervisor};

pub(super) const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// How long the standard error of a command that has succeeded may stay open. A service that it
/// started may hold the pipe for ever.
const STDERR_GRACE: Duration = Duration::from_millis(20);

pub(crate) struct OneShot {
    pub(crate) command: Command,
    pub(crate) owner: Owner,
    pub(crate) stdin: Option<Vec<u8>>,
    pub(crate) timeout: Option<Duration>,
}

#[derive(Debug, Default)]
pub(crate) struct Output {
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Tail,
    pub(crate) error: Option<CommandError>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum CommandError {
    #[error("the command could not be run: {0}")]
    Io(#[from] io::Error),
    #[error("the command {}", describe_exit(*.0))]
    Exited(ExitStatus),
    #[error("the command timed out after {0:?}")]
    TimedOut(Duration),
    #[error("the command tried to use the terminal, as for a password, which a job cannot do")]
    UsedTerminal,
    #[error("the command printed over the limit of {} MiB", MAX_OUTPUT_BYTES >> 20)]
    OutputTooLarge,
    #[error("the command exited, but a process that it started keeps its standard output open")]
    OutputHeldOpen,
}

pub(super) fn describe_exit(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with status {code}"),
        None => format!("was ended by {status}"),
    }
}

impl Output {
    pub(crate) fn failure(&self) -> Option<Failure> {
        use CommandError::{OutputHeldOpen, OutputTooLarge, UsedTerminal};
        let error = self.error.as_ref()?;
        let message = self.stderr.quoted_after(error.to_string());
        Some(match error {
            UsedTerminal | OutputTooLarge | OutputHeldOpen => Failure::fatal(message),
            _ => Failure::new(message),
        })
    }
}

impl OneShot {
    /// Where it fails, or the future is dropped, all that it started is ended.
    pub(crate) async fn run(mut self, supervisor: &Supervisor) -> Output {
        let stdin = if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(stdin);
        let mut output = Output::default();
        let mut supervised = match supervisor.spawn(self.owner, &mut self.command) {
            Ok(supervised) => supervised,
            Err(cause) => return Output { error: Some(cause.into()), ..output },
        };
        if let Some(process) = &mut supervised.process {
            let (group, limit) = (process.group, self.timeout.unwrap_or(Duration::MAX));
            output.error = tokio::select! {
                biased;
                exited = communicate(process, self.stdin, &mut output) => exited.err(),
                () = sleep(limit), if self.timeout.is_some() => Some(CommandError::TimedOut(limit)),
                () = group.stopped_by_terminal() => Some(CommandError::UsedTerminal),
            };
        }
        match output.error {
            None => supervised.release(),
            Some(_) => supervised.terminate().await,
        }
        output
    }
}

async fn communicate(
    Process { child, stdout, stderr, .. }: &mut Process,
    input: Option<Vec<u8>>,
    output: &mut Output,
) -> Result<(), CommandError> {
    let stdin = child.stdin.take().zip(input);
    let mut write = pin!(async move {
        if let Some((mut pipe, input)) = stdin {
            // A command need not read its input.
            drop(pipe.write_all(&input).await);
        }
    });
    let mut read_stdout = pin!(read_limited(stdout, &mut output.stdout));
    let mut read_stderr = pin!(output.stderr.read_from(stderr));
    let (mut is_written, mut has_stdout, mut has_stderr) = (false, false, false);
    let status = loop {
        tokio::select! {
            biased;
            () = &mut write, if !is_written => is_written = true,
            read = &mut read_stdout, if !has_stdout => has_stdout = read.map(|()| true)?,
            () = &mut read_stderr, if !has_stderr => has_stderr = true,
            status = child.wait() => break status?,
        }
    };
    let rest_of_stdout =
        async { if has_stdout { Ok(Ok(())) } else { timeout(GRACE, read_stdout).await } };
    let rest_of_stderr = async {
        if !has_stderr {
            drop(timeout(if status.success() { STDERR_GRACE } else { GRACE }, read_stderr).await);
        }
    };
    let (read, ()) = tokio::join!(rest_of_stdout, rest_of_stderr);
    match status.success() {
        true => read.map_err(|_| CommandError::OutputHeldOpen)?,
        false => Err(CommandError::Exited(status)),
    }
}

async fn read_limited(
    pipe: impl AsyncRead + Unpin,
    into: &mut Vec<u8>,
) -> Result<(), CommandError> {
    match pipe.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(into).await? {
        ..=MAX_OUTPUT_BYTES => Ok(()),
        _ => Err(CommandError::OutputTooLarge),
    }
}
