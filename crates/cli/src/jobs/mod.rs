//! Jobs that are done by other programs.

mod answer;
mod exec;
mod failure_log;
mod worker_protocol;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use thresher::model::Tolerance;
use thresher::{Engine, HaltPolicy, Limit};
use tokio::process::Command;

pub(crate) use self::exec::Exec;
use self::failure_log::FailureLog;
pub(crate) use self::worker_protocol::WorkerJob;
use crate::input;
use crate::output::{self, counted};
use crate::process::{PoolSettings, Supervisor, WorkerPool};
use crate::signals::{Signal, Signals};

/// A run halts once the first attempts at this many items have failed, and nothing has succeeded.
const FIRST_ATTEMPTS: u32 = 20;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Jobs")]
pub(crate) struct JobOptions {
    /// How many commands run at once [default: the number of cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Ends a command that takes longer, as in 90s; that is a failure
    #[arg(long, value_name = "DURATION", value_parser = input::duration)]
    timeout: Option<Duration>,
    /// How many jobs a long-lived worker holds at once [default: 1]
    #[arg(long, value_name = "N")]
    prefetch: Option<NonZeroUsize>,
    /// Starts nothing new after this many items have failed, as in 10 or 5%, or `never` [default:
    /// after the first 20 attempts, if all have failed]
    #[arg(long, value_name = "FAILURES", value_parser = halt_policy)]
    halt: Option<(String, HaltPolicy)>,
}

fn halt_policy(text: &str) -> Result<(String, HaltPolicy), &'static str> {
    let policy = match (text, Tolerance::from_value(&text.into())) {
        ("never" | "none", _) => HaltPolicy::Never,
        (_, None | Some(Tolerance::Count(0))) => {
            return Err("write a count from 1, a share such as 5%, or `never`");
        }
        (_, Some(failures)) => HaltPolicy::After(failures),
    };
    Ok((text.to_owned(), policy))
}

impl JobOptions {
    pub(crate) fn halt_policy(&self) -> HaltPolicy {
        self.halt.as_ref().map_or(HaltPolicy::FirstAttempts(FIRST_ATTEMPTS), |(_, policy)| *policy)
    }

    pub(crate) fn prefetch(&self) -> usize {
        self.prefetch.map_or(1, NonZeroUsize::get)
    }

    pub(crate) fn concurrency(&self) -> usize {
        let jobs = self.jobs.or_else(|| std::thread::available_parallelism().ok());
        jobs.map_or(1, NonZeroUsize::get)
    }

    /// These options, to be typed again.
    fn command_line(&self) -> String {
        let jobs = self.jobs.map(|jobs| format!(" --jobs {jobs}"));
        let timeout = self.timeout.map(|time| format!(" --timeout {}s", time.as_secs_f64()));
        let prefetch = self.prefetch.map(|jobs| format!(" --prefetch {jobs}"));
        let halt = self.halt.as_ref().map(|(text, _)| format!(" --halt {text}"));
        [jobs, timeout, prefetch, halt].into_iter().flatten().collect()
    }
}

/// What the handlers of one run share.
#[derive(Clone)]
pub(crate) struct JobRunner {
    pub(crate) supervisor: Supervisor,
    /// The limit of the one-shot commands, or of a map's items.
    pub(crate) limit: Limit,
    pub(crate) timeout: Option<Duration>,
    pub(crate) failures: FailureLog,
    /// Each pool, with the limit that its handlers have.
    pools: Arc<Mutex<Vec<(WorkerPool, Limit)>>>,
}

impl JobRunner {
    /// Each of the commands that run at once has `jobs_per_command` jobs.
    pub(crate) fn new(options: &JobOptions, store: Option<&str>, jobs_per_command: usize) -> Self {
        Self {
            supervisor: Supervisor::new(store),
            limit: Limit::new(options.concurrency().saturating_mul(jobs_per_command)),
            timeout: options.timeout,
            failures: FailureLog::default(),
            pools: Arc::default(),
        }
    }

    pub(crate) fn start_workers(
        &self,
        options: &JobOptions,
        limit: Limit,
        command: impl Fn() -> Command + Clone + Send + Sync + 'static,
    ) -> WorkerPool {
        let (workers, prefetch, timeout) =
            (options.concurrency(), options.prefetch(), options.timeout);
        let pool = WorkerPool::start(
            &self.supervisor,
            PoolSettings { workers, prefetch, timeout },
            command,
        );
        self.pools.lock().push((pool.clone(), limit));
        pool
    }

    /// Whether no command and no worker has a job.
    pub(crate) fn is_idle(&self) -> bool {
        self.limits().iter().all(|limit| limit.in_flight() == 0)
    }

    fn limits(&self) -> Vec<Limit> {
        self.pools
            .lock()
            .iter()
            .map(|(_, limit)| limit.clone())
            .chain([self.limit.clone()])
            .collect()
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
        let drained = join_all(self.limits().iter().map(Limit::drain));
        if let running @ 1.. = self.supervisor.running() {
            let commands = counted(running, "running command");
            output::note(format_args!("Waiting for {commands}. Press Ctrl-C again to end them."));
        }
        tokio::select! {
            biased;
            signal = signals.next() => Err(signal),
            done = &mut work => Ok(done),
            _ = drained => Err(signal),
        }
    }

    /// Stops the engine, ends the commands that are still running, and waits for them.
    pub(crate) async fn shut_down(&self, engine: &Engine, signals: Signals) {
        signals.exit_at_next();
        engine.shutdown().await;
        self.pools.lock().iter().for_each(|(pool, _)| pool.stop());
        self.supervisor.all_exited().await;
        self.failures.summarize();
    }
}
