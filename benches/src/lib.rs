//! Thresher's workloads, through the engine's public API. Each checks its output.

mod decisions;
mod fan_out;
mod floors;
mod instances;
mod migration;
mod paged;
pub mod postgres;
mod shapes;
mod waits;
mod without_indexes;

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;

pub use self::fan_out::Shape;

/// Something that is timed at a width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Workload {
    /// Trivial tasks on a tokio `JoinSet`, their results placed by index.
    SpawnFloor,
    /// Rows of 100 bytes into SQLite, fully synced, 1,000 to a commit.
    RowFloor,
    /// A parallel service task, whose async handler doubles an integer.
    W1,
    /// The same, sequential.
    W2,
    /// A parallel sub-process of three such tasks.
    W3,
    /// Instances of three such tasks, 1,000 in flight.
    W4,
    /// W1 on SQLite, fully synced.
    W5,
    /// W1 with a handler that has to wait once, as one that does I/O would.
    Waiting,
    /// W1 inside a parallel sub-process, each as wide as the other.
    Nested,
    /// A parallel call of a process with one such task.
    Call,
    /// W1 with a completion condition that is tested at each completion.
    Condition,
    /// A parallel business rule task, whose table has 20 rules.
    Decision,
    /// Parked user tasks, completed in random order.
    Tasks,
    /// Parked receive tasks, given their keyed messages in random order.
    Messages,
    /// Opening sub-processes that each wait for a person.
    Open,
    /// Cancelling those.
    Cancel,
    /// The time within which 99% of small instances finish beside a running W1.
    Neighbour,
    /// Opening an SQLite store of waiting instances, and reading one.
    Reopen,
    /// A script task on SQLite, with its items and results in pages.
    Script,
    /// Opening jobs that have an input mapping, on SQLite.
    OpenJobs,
    /// Opening sub-processes with such a job.
    OpenSubProcesses,
    /// Opening calls of a process with such a job.
    OpenCalls,
    /// User tasks on SQLite, all open at once and answered in random order.
    StoredTasks,
    /// Opening a store that has a fan-out of jobs, and fetching one.
    FirstJob,
    /// The same where each job has an input mapping.
    FirstMappedJob,
    /// W4 on SQLite.
    StoredInstances,
    /// The same, where the rows of the indexes for searches are not stored.
    UnindexedInstances,
    /// A fold with `append`.
    Append,
    /// Jobs that each have a topic of their own.
    Topics,
    /// Iterations that each wait for a signal of their own.
    Signals,
    /// A map result that each completion reads as `loopDataOutput`.
    MapResult,
    /// Grouping a list with `groups`.
    Groups,
    /// Grouping a list with a filter for each key, in FEEL.
    FeelGroups,
    /// Migrating a fan-out of jobs that is half done, on SQLite.
    Migration,
}

impl Workload {
    /// Runs it once, and returns the time that counts: building and deploying do not.
    ///
    /// # Errors
    /// Where it fails, or its output is wrong.
    pub async fn run(self, width: usize) -> Result<Duration> {
        match self {
            Self::SpawnFloor => floors::spawn(width).await,
            Self::RowFloor => floors::rows(width),
            Self::W1 => Shape::Parallel.run(None, width).await,
            Self::W2 => Shape::Sequential.run(None, width).await,
            Self::W3 => Shape::SubProcess.run(None, width).await,
            Self::W4 => instances::many(None, width).await,
            Self::W5 => {
                let folder = tempfile::tempdir()?;
                Shape::Parallel.run(Some(sqlite(&folder).await?), width).await
            }
            Self::Waiting => Shape::Waiting.run(None, width).await,
            Self::Nested => Shape::Nested.run(None, width).await,
            Self::Call => Shape::Call.run(None, width).await,
            Self::Condition => Shape::Condition.run(None, width).await,
            Self::Decision => decisions::fan_out(width).await,
            Self::Tasks => waits::tasks(width).await,
            Self::Messages => waits::messages(width).await,
            Self::Open => Ok(waits::open_and_cancel(width).await?.0),
            Self::Cancel => Ok(waits::open_and_cancel(width).await?.1),
            Self::Neighbour => instances::beside_a_fan_out(width).await,
            Self::Reopen => instances::reopen(width).await,
            Self::Script => paged::script(width).await,
            Self::OpenJobs => paged::opening(paged::Waiting::Job, width).await,
            Self::OpenSubProcesses => paged::opening(paged::Waiting::SubProcess, width).await,
            Self::OpenCalls => paged::opening(paged::Waiting::Call, width).await,
            Self::StoredTasks => paged::tasks(width).await,
            Self::FirstJob => paged::first_job(false, width).await,
            Self::FirstMappedJob => paged::first_job(true, width).await,
            Self::StoredInstances => {
                let folder = tempfile::tempdir()?;
                instances::many(Some(sqlite(&folder).await?), width).await
            }
            Self::UnindexedInstances => {
                let folder = tempfile::tempdir()?;
                let store = without_indexes::WithoutIndexes(sqlite(&folder).await?);
                instances::many(Some(std::sync::Arc::new(store)), width).await
            }
            Self::Migration => migration::half_done(width).await,
            Self::Append => shapes::append(width).await,
            Self::Topics => shapes::topics(width).await,
            Self::Signals => shapes::signals(width).await,
            Self::MapResult => shapes::map_result(width).await,
            Self::Groups => shapes::native_groups(width).await,
            Self::FeelGroups => shapes::feel_groups(width).await,
        }
    }
}

type Store = std::sync::Arc<dyn thresher::store::Store>;

async fn sqlite(folder: &tempfile::TempDir) -> Result<Store> {
    Ok(thresher::store::open(&folder.path().join("bench.db").to_string_lossy()).await?)
}
