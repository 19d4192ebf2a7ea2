//! The part of the report that runs on a throwaway PostgreSQL.

use anyhow::Result;
use thresher_benches::postgres::{Cost, Load};
use thresher_testkit::Postgres;
use tokio::runtime::Runtime;

use crate::report::at_most;

const NARROW: usize = 10_000;
const WIDE: usize = 100_000;
const RUNS: usize = 5;

pub(crate) fn report() -> Result<()> {
    let Some(server) = Postgres::start_or_skip()? else { return Ok(()) };
    let runtime = Runtime::new()?;
    let run = |load: Load, width| runtime.block_on(runtime.spawn(load.run(server.url(), width)))?;

    // In turns, so that a slow spell of the disk falls on all three.
    let (mut floor, mut narrow, mut wide) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..RUNS {
        floor.push(run(Load::Floor, WIDE)?);
        narrow.push(run(Load::Handler, NARROW)?);
        wide.push(run(Load::Handler, WIDE)?);
    }
    let [floor, narrow, wide] = [floor, narrow, wide].map(median);

    println!(
        "\n| on PostgreSQL, per item | items | µs | statements | bytes sent | bytes of WAL \
              | µs of its CPU |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    row("a bare insert", WIDE, floor);
    row("W5", NARROW, narrow);
    row("W5", WIDE, wide);
    let shown = |what, load, width| run(load, width).inspect(|cost| row(what, width, *cost));
    shown("workers, in hundreds, at the owner", Load::Workers { nodes: 1, lot: 100 }, WIDE)?;
    shown("workers, in hundreds, at three nodes", Load::Workers { nodes: 3, lot: 100 }, WIDE)?;
    let one =
        shown("workers, one by one, at the owner", Load::Workers { nodes: 1, lot: 1 }, NARROW)?;
    let three =
        shown("workers, one by one, at three nodes", Load::Workers { nodes: 3, lot: 1 }, NARROW)?;
    let small = shown("W4, 1,000 in flight", Load::Instances { in_flight: 1000 }, NARROW)?;
    shown("W4, one at a time", Load::Instances { in_flight: 1 }, 1000)?;

    println!("\n| what | measured | target | |\n|---|--:|--:|---|");
    let against_floor = format!("W5 on PostgreSQL against a bare insert, at {WIDE}");
    at_most(&against_floor, wide.micros / floor.micros, 10.0, "×");
    let growth = format!("growth of W5 on PostgreSQL from {NARROW} to {WIDE}");
    at_most(&growth, wide.micros / narrow.micros, 1.5, "×");
    at_most("WAL for an instance of W4", small.wal / 1e3, 5.0, " KB");
    at_most(
        "workers one by one at three nodes, against at the owner",
        three.micros / one.micros,
        1.5,
        "×",
    );
    Ok(())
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
