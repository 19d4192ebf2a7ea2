//! Takes every figure, and prints them as Markdown, beside the targets.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use thresher_benches::Workload::{self, *};

use crate::command;
use crate::measure::{self, Figure};

const WIDTHS: [usize; 4] = [1_000, 10_000, 100_000, 1_000_000];
const MILLION: usize = 1_000_000;
const BY_WIDTH: [Workload; 12] =
    [SpawnFloor, RowFloor, W1, W2, W3, W4, W5, Waiting, Nested, Call, Condition, Decision];

const OTHERS: [(Workload, usize); 8] = [
    (Tasks, 1_000),
    (Tasks, 100_000),
    (Messages, 1_000),
    (Messages, 100_000),
    (Open, 100_000),
    (Cancel, 100_000),
    (Neighbour, MILLION),
    (Reopen, 100_000),
];

/// A shared machine has slow spells, which outlast a process but seldom every pass.
pub(crate) const PASSES: usize = 3;

struct Figures(BTreeMap<(Workload, usize), Figure>);

impl Figures {
    /// Keeps the best time of all passes, and the most memory.
    fn take() -> Result<Self> {
        let by_width = BY_WIDTH.into_iter().flat_map(|it| WIDTHS.map(|width| (it, width)));
        let mut figures = BTreeMap::<_, Figure>::new();
        for pass in 1..=PASSES {
            eprintln!("pass {pass} of {PASSES}");
            for (workload, width) in by_width.clone().chain(OTHERS) {
                // As many items at each width, or the narrow figure would catch the luckiest moment.
                let runs = if workload == Reopen { 1 } else { (300_000 / width).max(3) | 1 };
                let new = measure::apart(workload, width, runs)?;
                let kept = figures.entry((workload, width)).or_insert(new);
                let best = if new.seconds < kept.seconds { new } else { *kept };
                *kept = Figure { peak_mib: new.peak_mib.max(kept.peak_mib), ..best };
            }
        }
        Ok(Self(figures))
    }

    fn get(&self, workload: Workload, width: usize) -> Result<Figure> {
        let figure = self.0.get(&(workload, width)).copied();
        figure.with_context(|| format!("{workload:?} was not measured at {width}"))
    }

    fn cost(&self, workload: Workload, width: usize) -> Result<f64> {
        Ok(self.get(workload, width)?.micros_per_item)
    }
}

pub(crate) fn run(binary: Option<&Path>) -> Result<()> {
    let figures = Figures::take()?;
    costs(&figures)?;
    plot(&figures)?;
    begin_targets();
    speed_targets(&figures)?;
    growth_targets(&figures)?;
    memory_targets(&figures, binary)
}

fn costs(figures: &Figures) -> Result<()> {
    println!("| µs per item at | 1,000 | 10,000 | 100,000 | 1,000,000 | peak MiB at 1,000,000 |");
    println!("|---|--:|--:|--:|--:|--:|");
    for workload in BY_WIDTH {
        print!("| {workload:?} |");
        for width in WIDTHS {
            print!(" {:.2} |", figures.cost(workload, width)?);
        }
        println!(" {:.0} |", figures.get(workload, MILLION)?.peak_mib);
    }
    Ok(())
}

fn plot(figures: &Figures) -> Result<()> {
    const COLUMNS: f64 = 50.0;
    let shown = [SpawnFloor, W1, W2, W3, W5];
    let of_shown = figures.0.iter().filter(|((workload, _), _)| shown.contains(workload));
    let most = of_shown.map(|(_, figure)| figure.micros_per_item).fold(0.0, f64::max);
    println!("\n```text\nµs per item, by width");
    for workload in shown {
        for (line, width) in WIDTHS.into_iter().enumerate() {
            let cost = figures.cost(workload, width)?;
            let name = if line == 0 { format!("{workload:?}") } else { String::new() };
            let bar = "█".repeat((cost / most * COLUMNS).ceil() as usize);
            println!("{name:<10} {width:>9} {bar} {cost:.2}");
        }
    }
    println!("```");
    Ok(())
}

pub(crate) fn begin_targets() {
    println!("\n| what | measured | target | |\n|---|--:|--:|---|");
}

pub(crate) fn at_most(what: &str, measured: f64, target: f64, unit: &str) {
    let verdict = if measured <= target { "met" } else { "**missed**" };
    println!("| {what} | {measured:.2}{unit} | ≤ {target}{unit} | {verdict} |");
}

pub(crate) fn at_least(what: &str, measured: f64, target: f64, unit: &str) {
    let verdict = if measured >= target { "met" } else { "**missed**" };
    println!("| {what} | {measured:.2}{unit} | ≥ {target}{unit} | {verdict} |");
}

/// A row that has no target.
pub(crate) fn figure(what: &str, measured: f64, unit: &str) {
    println!("| {what} | {measured:.2}{unit} | | |");
}

fn speed_targets(figures: &Figures) -> Result<()> {
    for (workload, width, floor, target) in [
        (W1, MILLION, SpawnFloor, 1.0),
        (Waiting, MILLION, SpawnFloor, 2.0),
        (W2, MILLION, SpawnFloor, 3.0),
        (W3, 100_000, SpawnFloor, 4.0),
        (W4, 100_000, SpawnFloor, 7.0),
        (W5, MILLION, RowFloor, 2.5),
        (Decision, MILLION, W1, 3.0),
        (Cancel, 100_000, Open, 1.0),
    ] {
        let ratio = figures.cost(workload, width)? / figures.cost(floor, width)?;
        at_most(&format!("{workload:?} against {floor:?}, at {width}"), ratio, target, "×");
    }
    let slowest = figures.get(Neighbour, MILLION)?.seconds * 1e3;
    at_most("99% of small instances beside W1 at 1000000", slowest, 20.0, " ms");
    let opening = figures.get(Reopen, 100_000)?.seconds * 1e3;
    at_most("opening a store of 100000 waiting instances", opening, 1000.0, " ms");
    Ok(())
}

fn growth_targets(figures: &Figures) -> Result<()> {
    let fan_outs = [W1, W2, W3, W5, Nested, Call, Condition].map(|it| (it, 10_000, MILLION, 1.5));
    let parked = [Tasks, Messages].map(|it| (it, 1_000, 100_000, 2.0));
    for (workload, narrow, wide, target) in fan_outs.into_iter().chain(parked) {
        let growth = figures.cost(workload, wide)? / figures.cost(workload, narrow)?;
        at_most(&format!("growth of {workload:?} from {narrow} to {wide}"), growth, target, "×");
    }
    Ok(())
}

fn memory_targets(figures: &Figures, binary: Option<&Path>) -> Result<()> {
    for (workload, width) in [(W1, MILLION), (W2, 100_000), (W3, 100_000)] {
        let peak = figures.get(workload, width)?.peak_mib;
        at_most(&format!("peak memory of {workload:?} at {width}"), peak, 500.0, " MiB");
    }
    let peak = figures.get(Reopen, 100_000)?.peak_mib;
    at_most("peak memory with 100000 waiting instances", peak, 100.0, " MiB");
    if let Some(binary) = binary {
        let what = "peak memory of `thresher run`, a script task at";
        at_most(&format!("{what} 1000000"), command::peak_mib(binary, 1_000_000)?, 200.0, " MiB");
        println!(
            "| {what} 10000000 | {:.0} MiB | finishes | met |",
            command::peak_mib(binary, 10_000_000)?
        );
    }
    Ok(())
}
