//! Runs the simulator on many seeds; `cargo xtask simulate` builds and starts it.

use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};

use clap::Parser;
use thresher_conformance::simulator::{self, Statistics};

/// How many failures are spelled out.
const SHOWN: u64 = 10;

/// Runs the engine under simulated faults.
#[derive(Parser)]
struct Options {
    /// How many seeds to run.
    #[arg(long, default_value_t = 10_000)]
    seeds: u64,
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    from: u64,
}

fn main() -> ExitCode {
    let Options { seeds, from } = Options::parse();
    let (taken, failed) = (AtomicU64::new(0), AtomicU64::new(0));
    let work = || {
        let mut statistics = Statistics::default();
        let offsets = std::iter::repeat_with(|| taken.fetch_add(1, Ordering::Relaxed));
        for seed in offsets.take_while(|it| *it < seeds).map(|it| from.wrapping_add(it)) {
            let outcome =
                std::panic::catch_unwind(|| simulator::run(seed).map_err(|it| it.to_string()));
            match outcome.unwrap_or_else(|_| Err(format!("seed {seed}: it panicked"))) {
                Ok(more) => statistics.add(more),
                Err(why) if failed.fetch_add(1, Ordering::Relaxed) < SHOWN => eprintln!("{why}\n"),
                Err(why) => eprintln!("{:.160}", why.lines().next().unwrap_or_default()),
            }
        }
        statistics
    };
    let mut statistics = Statistics::default();
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        threads.into_iter().flat_map(|thread| thread.join()).for_each(|more| statistics.add(more));
    });
    let failed = failed.into_inner();
    println!("{statistics}\n{} of {seeds} seeds passed", seeds - failed);
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
