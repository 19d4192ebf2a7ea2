//! The whole engine under injected faults, replayable from one seed.
//!
//! A run deploys a random [`Model`](crate::Model) with a few fixed processes that it exchanges
//! messages and signals with. In a *faulty phase*, workers, people and operators act in random order
//! and side by side, while the [`Disk`] fails and the engine crashes. Now and then comes an *idle phase*,
//! in which nobody calls, and the engine must catch up by itself. In the *final phase* all is answered,
//! and the *audit* holds the end against the oracle and against what callers were told.
//!
//! ```
//! let tally = thresher_conformance::simulator::run(7)?;
//! assert!(tally.get("commits") > 0);
//! # Ok::<(), thresher_conformance::Violation>(())
//! ```

mod audit;
mod callers;
mod commit_log;
mod coverage;
mod disk;
mod fixed_processes;
mod repairs;
mod searches;
mod simulation;
mod stored_pages;
mod workload;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

pub use self::disk::{CommitFault, Disk};
use self::simulation::Simulation;
use crate::Checked;
use crate::violation::violation;

/// A breach of the store's contract, which a run must notice. Each has the effect of a fault that
/// the engine could have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreBug {
    /// Some commits are acknowledged and not applied.
    ForgetCommits,
    /// Some entries stay in the outbox after their delivery.
    KeepOutboxEntries,
    /// Some commits change their rows and not their records.
    TearCommits,
    /// Some commits leave out when their instance is next due.
    ForgetDueTimes,
    /// A commit whose answer is lost is reported as refused.
    DenyUncertainty,
    /// A late commit lands even after its instance was loaded again.
    IgnoreFences,
    /// An instance's scope is loaded without its state, under a right checksum.
    DropScopeState,
}

/// What happened in one run or in many.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    counts: BTreeMap<String, u64>,
    trace: u64,
}

impl Statistics {
    fn count(&mut self, what: &str) {
        *self.counts.entry(what.to_owned()).or_default() += 1;
    }

    /// How often something happened, by its name in the printed statistics.
    pub fn get(&self, what: &str) -> u64 {
        self.counts.get(what).copied().unwrap_or_default()
    }

    /// Adds another run's.
    pub fn add(&mut self, other: Self) {
        self.trace ^= other.trace;
        for (what, count) in other.counts {
            *self.counts.entry(what).or_default() += count;
        }
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.counts.iter().try_for_each(|(what, count)| writeln!(f, "{count:>10}  {what}"))?;
        write!(f, "digest of all commits: {:016x}", self.trace)
    }
}

/// Runs one seed.
///
/// # Errors
/// With the first violation, the seed, and the last moves.
pub fn run(seed: u64) -> Checked<Statistics> {
    simulate(seed, None)
}

/// Runs one seed on a store that breaks its contract.
///
/// # Errors
/// As [`run`] does, and as it should.
pub fn run_with_store_bug(seed: u64, bug: StoreBug) -> Checked<Statistics> {
    simulate(seed, Some(bug))
}

fn simulate(seed: u64, bug: Option<StoreBug>) -> Checked<Statistics> {
    // Nothing outside the thread can wake it, so to park is to hang.
    let parked = std::sync::Arc::new(tokio::sync::Notify::new());
    let notify = parked.clone();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .on_thread_park(move || notify.notify_waiters())
        .build()?;
    runtime.block_on(Simulation::run(seed, bug, &parked)).map_err(|why| {
        violation!(
            "seed {seed}: {why}\nreplay it with `cargo xtask simulate --from {seed} --seeds 1`"
        )
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The output of a future that has no need to wait, as those of a store in memory.
fn at_once<T>(future: impl Future<Output = T>) -> Option<T> {
    match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}
