//! Memory that follows the work in flight, and time that follows the size.

mod batch;
mod data;
mod searches;

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use thresher_benches::Workload;

pub(crate) use self::data::serve_as_worker;
use crate::Setup;
use crate::measure::{self, Figure, apart};
use crate::report::at_most;

const MILLION: usize = 1_000_000;
const FLAT_MIB: f64 = 256.0;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Part {
    /// 700 MB of items to as much of results through `run`, `results` and `status`.
    Data,
    /// The same through `map`.
    MapData,
    /// 100,000,000 integers through a script task.
    Integers,
    /// Opening 1,000,000 mapped jobs, sub-processes and calls.
    Opening,
    /// 1,000,000 user tasks, answered in random order.
    Tasks,
    /// The first job after a store is opened again.
    FirstJob,
    /// Shapes that are easily made quadratic.
    Shapes,
    /// Migrating a fan-out of 1,000,000 jobs that is half done.
    Migration,
    /// A batch over 10,000 instances, which is killed.
    Batch,
    /// A page of each search, among 1,000,000 instances and among 10,000.
    Searches,
    /// W4 on SQLite, with the indexes for searches and without.
    Indexes,
    /// W1 and W5, beside those of `--baseline`.
    Baseline,
}

impl Part {
    pub(crate) fn run(self, setup: &Setup) -> Result<()> {
        match self {
            Self::Data => data::run(setup)?,
            Self::MapData => data::map(setup)?,
            Self::Integers => {
                let (narrow, wide) = (setup.size(MILLION), setup.size(100 * MILLION));
                let small = apart(Workload::Script, narrow, 3)?;
                let large = apart(Workload::Script, wide, 1)?;
                at_most(
                    &format!("peak memory of Script at {wide}"),
                    large.peak_mib,
                    FLAT_MIB,
                    " MiB",
                );
                let (small, large) = (small.micros_per_item, large.micros_per_item);
                let what =
                    format!("growth of Script from {narrow} ({small:.2} µs an item) to {wide}");
                at_most(&what, large / small, 1.5, "×");
            }
            Self::Opening => {
                for workload in
                    [Workload::OpenJobs, Workload::OpenSubProcesses, Workload::OpenCalls]
                {
                    peak(workload, setup.size(MILLION), 200.0)?;
                }
            }
            Self::Tasks => peak(Workload::StoredTasks, setup.size(MILLION), FLAT_MIB)?,
            Self::FirstJob => {
                for workload in [Workload::FirstJob, Workload::FirstMappedJob] {
                    growth(workload, [10_000, 10 * MILLION].map(|it| setup.size(it)), 1, 2.0)?;
                }
            }
            Self::Shapes => {
                use Workload::{Append, FeelGroups, Groups, MapResult, Signals, Topics};
                let narrow = setup.size(20_000);
                for workload in [Append, MapResult, Groups, FeelGroups, Signals, Topics] {
                    growth(workload, [narrow, narrow * 10], 3, 15.0)?;
                }
            }
            Self::Migration => {
                growth(Workload::Migration, [10_000, MILLION].map(|it| setup.size(it)), 1, 2.0)?
            }
            Self::Batch => tokio::runtime::Runtime::new()?.block_on(batch::run(setup))?,
            Self::Searches => tokio::runtime::Runtime::new()?.block_on(searches::run(setup))?,
            Self::Indexes => {
                let width = setup.size(20_000);
                let (without, ratio) = in_turns(
                    || apart(Workload::UnindexedInstances, width, 1),
                    || apart(Workload::StoredInstances, width, 1),
                )?;
                let what = format!("W4 on SQLite against {without:.0} µs without the indexes");
                at_most(&what, ratio, 1.3, "×");
            }
            Self::Baseline => match &setup.baseline {
                Some(program) => beside(program, setup.size(MILLION))?,
                None => eprintln!("there is no --baseline to compare with"),
            },
        }
        Ok(())
    }
}

fn peak(workload: Workload, width: usize, target: f64) -> Result<()> {
    let figure = apart(workload, width, 1)?;
    let what = format!("peak memory of {workload:?} at {width} ({:.1} s)", figure.seconds);
    at_most(&what, figure.peak_mib, target, " MiB");
    Ok(())
}

/// Compares the whole times, and not those for each item.
pub(crate) fn growth(
    workload: Workload,
    [narrow, wide]: [usize; 2],
    runs: usize,
    target: f64,
) -> Result<()> {
    let small = apart(workload, narrow, runs)?.seconds;
    let large = apart(workload, wide, runs)?.seconds;
    let what = format!("time of {workload:?} at {wide} against {narrow} ({:.1} ms)", small * 1e3);
    at_most(&what, large / small, target, "×");
    Ok(())
}

/// Runs the two in turns, since the machine's speed drifts. Returns the median of the first one's
/// time for an item, and that of the second one's ratio to it.
fn in_turns(
    first: impl Fn() -> Result<Figure>,
    second: impl Fn() -> Result<Figure>,
) -> Result<(f64, f64)> {
    const TURNS: usize = 21;
    let turn = |_| {
        let (first, second) = (first()?.micros_per_item, second()?.micros_per_item);
        Ok((first, second / first))
    };
    let (times, ratios): (Vec<_>, Vec<_>) = (0..TURNS).map(turn).collect::<Result<_>>()?;
    let median = |mut all: Vec<f64>| *all.select_nth_unstable_by(TURNS / 2, f64::total_cmp).1;
    Ok((median(times), median(ratios)))
}

fn beside(baseline: &Path, width: usize) -> Result<()> {
    for workload in [Workload::W1, Workload::W5] {
        let (before, ratio) =
            in_turns(|| measure::by(baseline, workload, width, 1), || apart(workload, width, 1))?;
        let what = format!("{workload:?} at {width} against the baseline's {before:.2} µs an item");
        at_most(&what, ratio, 1.15, "×");
    }
    Ok(())
}
