//! The part of the report that runs on a throwaway PostgreSQL.

use anyhow::Result;
use clap::ValueEnum;
use thresher_benches::postgres::{Cost, Load};
use thresher_testkit::Postgres;
use tokio::runtime::Runtime;

use crate::report::{PASSES, at_most, begin_targets};

const NARROW: usize = 10_000;
const WIDE: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Part {
    /// W5, beside a bare insert.
    FanOut,
    /// Workers that complete jobs in hundreds, at one node and at three.
    Hundreds,
    /// The same, one by one.
    OneByOne,
    /// W4.
    Instances,
}

/// What is measured, the figure, its target and its unit.
type Target = (String, f64, f64, &'static str);

pub(crate) fn report(chosen: &[Part]) -> Result<()> {
    let Some(server) = Postgres::start_or_skip()? else { return Ok(()) };
    let runtime = Runtime::new()?;
    let run = |load: Load, width| runtime.block_on(runtime.spawn(load.run(server.url(), width)))?;
    println!(
        "\n| on PostgreSQL, per item | items | µs | statements | bytes sent | bytes of WAL \
              | µs of its CPU |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let mut targets = Vec::new();
    for part in if chosen.is_empty() { Part::value_variants() } else { chosen } {
        targets.extend(part.run(&run)?);
    }
    begin_targets();
    targets.iter().for_each(|(what, figure, target, unit)| at_most(what, *figure, *target, unit));
    Ok(())
}

impl Part {
    fn run(self, run: &impl Fn(Load, usize) -> Result<Cost>) -> Result<Vec<Target>> {
        let workers = |nodes, chunk| Load::Workers { nodes, chunk };
        Ok(match self {
            Self::FanOut => {
                let [floor, narrow, wide] = in_turns(
                    run,
                    [
                        ("a bare insert", Load::Floor, WIDE),
                        ("W5", Load::Handler, NARROW),
                        ("W5", Load::Handler, WIDE),
                    ],
                )?;
                let against_floor = format!("W5 on PostgreSQL against a bare insert, at {WIDE}");
                let growth = format!("growth of W5 on PostgreSQL from {NARROW} to {WIDE}");
                vec![
                    (against_floor, wide.micros / floor.micros, 10.0, "×"),
                    (growth, wide.micros / narrow.micros, 1.5, "×"),
                ]
            }
            Self::Hundreds => {
                in_turns(
                    run,
                    [
                        ("workers, in hundreds, at the owner", workers(1, 100), WIDE),
                        ("workers, in hundreds, at three nodes", workers(3, 100), WIDE),
                    ],
                )?;
                Vec::new()
            }
            Self::OneByOne => {
                let [one, three] = in_turns(
                    run,
                    [
                        ("workers, one by one, at the owner", workers(1, 1), NARROW),
                        ("workers, one by one, at three nodes", workers(3, 1), NARROW),
                    ],
                )?;
                let what = "workers one by one at three nodes, against at the owner".to_owned();
                vec![(what, three.micros / one.micros, 1.5, "×")]
            }
            Self::Instances => {
                let [many, _] = in_turns(
                    run,
                    [
                        ("W4, 1,000 in flight", Load::Instances { in_flight: 1000 }, NARROW),
                        ("W4, one at a time", Load::Instances { in_flight: 1 }, 300),
                    ],
                )?;
                vec![("WAL for an instance of W4".to_owned(), many.wal / 1e3, 5.0, " KB")]
            }
        })
    }
}

/// Prints and returns each load's median. They take turns, so that a slow spell of the disk falls
/// on all.
fn in_turns<const N: usize>(
    run: &impl Fn(Load, usize) -> Result<Cost>,
    loads: [(&str, Load, usize); N],
) -> Result<[Cost; N]> {
    let mut costs = loads.map(|_| Vec::new());
    for _ in 0..PASSES {
        for ((_, load, width), costs) in loads.iter().zip(&mut costs) {
            costs.push(run(*load, *width)?);
        }
    }
    let medians = costs.map(median);
    loads.iter().zip(medians).for_each(|((what, _, width), cost)| row(what, *width, cost));
    Ok(medians)
}

fn median(mut costs: Vec<Cost>) -> Cost {
    costs.sort_by(|one, other| one.micros.total_cmp(&other.micros));
    costs[costs.len() / 2]
}

fn row(what: &str, width: usize, cost: Cost) {
    let Cost { micros, statements, sent, wal, cpu_micros } = cost;
    println!(
        "| {what} | {width} | {micros:.1} | {statements:.4} | {sent:.0} | {wal:.0} | {cpu_micros:.1} |"
    );
}
