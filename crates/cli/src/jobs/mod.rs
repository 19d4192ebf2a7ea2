//! Jobs that are done by other programs.

mod answer;
mod exec;
mod failure_log;

use std::num::NonZeroUsize;
use std::time::Duration;

use thresher::{Engine, Limit};

pub(crate) use self::exec::Exec;
use self::failure_log::FailureLog;
use crate::input;
use crate::output::{self, counted};
use crate::process::Supervisor;
use crate::signals::{Signal, Signals};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Jobs")]
pub(crate) struct JobOptions {
    /// How many commands run at once [default: the number of cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Ends a command that takes longer, as in 90s; that is a failure
    #[arg(long, value_name = "DURATION", value_parser = input::duration)]
    timeout: Option<Duration>,
}

impl JobOptions {
    pub(crate) fn concurrency(&self) -> usize {
        let jobs = self.jobs.or_else(|| std::thread::available_parallelism().ok());
        jobs.map_or(1, NonZeroUsize::get)
    }

    /// These options, to be typed again.
    fn command_line(&self) -> String {
        let jobs = self.jobs.map(|jobs| format!(" --jobs {jobs}"));
        let timeout = self.timeout.map(|time| format!(" --timeout {}s", time.as_secs_f64()));
        jobs.into_iter().chain(timeout).collect()
    }
}

/// What the handlers of one run share.
#[derive(Clone)]
pub(crate) struct JobRunner {
    pub(crate) supervisor: Supervisor,
    pub(crate) limit: Limit,
    pub(crate) timeout: Option<Duration>,
    pub(crate) failures: FailureLog,
}

impl JobRunner {
    pub(crate) fn new(options: &JobOptions, store: Option<&str>) -> Self {
        Self {
            supervisor: Supervisor::new(store),
            limit: Limit::new(options.concurrency()),
            timeout: options.timeout,
            failures: FailureLog::default(),
        }
    }

    /// Awaits the work, or a signal. After the first Ctrl-C no job starts, and those that are
    /// running finish and are recorded, unless another signal comes.
    pub(crate) async fn until_stopped<T>(
        &self,
        signals: &mut Signals,
        work: impl Future<Output = T>,
    ) -> Result<T, Signal> {
        let mut work = std::pin::pin!(work);
        let signal = tokio::select! {
            biased;
            signal = signals.next() => signal,
            done = &mut work => return Ok(done),
            never = self.failures.summarize_periodically() => match never {},
        };
        if signal != Signal::Interrupt {
            return Err(signal);
        }
        let drained = self.limit.drain();
        if let running @ 1.. = self.supervisor.running() {
            let commands = counted(running, "running command");
            output::note(format_args!("Waiting for {commands}. Press Ctrl-C again to end them."));
        }
        tokio::select! {
            biased;
            signal = signals.next() => Err(signal),
            done = &mut work => Ok(done),
            () = drained => Err(signal),
        }
    }

    /// Stops the engine, ends the commands that are still running, and waits for them.
    pub(crate) async fn shut_down(&self, engine: &Engine, signals: Signals) {
        signals.exit_at_next();
        engine.shutdown().await;
        self.supervisor.all_exited().await;
        self.failures.summarize();
    }
}
