//! Measures the workloads, the floors and the peers in one run, and holds them against the targets.

mod cluster;
mod command;
mod measure;
mod overload;
mod peers;
mod report;
mod server;
mod size;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use thresher_benches::Workload;

/// Thresher's benchmarks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    #[command(flatten)]
    setup: Setup,
    #[command(subcommand)]
    only: Option<Only>,
}

#[derive(clap::Args)]
struct Setup {
    /// The binary `thresher` [default: the one beside this program].
    #[arg(long, global = true)]
    command: Option<PathBuf>,
    /// Where to install the peers, which takes npm and Python. Without it they are left out.
    #[arg(long, global = true)]
    peers: Option<PathBuf>,
    /// This program as an earlier commit builds it.
    #[arg(long, global = true)]
    baseline: Option<PathBuf>,
    /// Divides the sizes and the lengths of time of `size` and `overload` by this.
    #[arg(long, global = true, default_value = "1")]
    shrink: NonZeroUsize,
}

impl Setup {
    fn command(&self) -> Result<PathBuf> {
        let beside = std::env::current_exe()?.with_file_name("thresher");
        let path = self.command.as_ref().unwrap_or(&beside);
        path.canonicalize().with_context(|| format!("there is no {}", path.display()))
    }

    fn size(&self, full: usize) -> usize {
        (full / self.shrink).max(1)
    }

    /// Runs the chosen parts, or all. One that fails does not keep the others from running.
    fn run<P: ValueEnum + std::fmt::Debug>(
        &self,
        chosen: &[P],
        run: fn(P, &Self) -> Result<()>,
    ) -> Result<()> {
        let mut failures = 0;
        report::begin_targets();
        for part in if chosen.is_empty() { P::value_variants() } else { chosen } {
            if let Err(error) = run(part.clone(), self) {
                println!("| {part:?} | {error:#} | | **failed** |");
                failures += 1;
            }
        }
        ensure!(failures == 0, "{failures} of the benchmarks failed");
        Ok(())
    }
}

#[derive(Subcommand)]
enum Only {
    /// Runs one workload in this process, as for a profiler, and prints its figures as JSON.
    One {
        workload: Workload,
        width: usize,
        #[arg(default_value_t = 1)]
        runs: usize,
    },
    /// Runs only those on PostgreSQL, or some of them.
    Postgres { parts: Vec<cluster::Part> },
    /// Runs only the widths and the floors.
    Speed,
    /// Runs only the comparisons with other programs, or some of them.
    Peers { parts: Vec<peers::Part> },
    /// Runs only those of wide fan-outs and much data, or some of them.
    Size { parts: Vec<size::Part> },
    /// Runs only those of a server under strain, or some of them.
    Overload { parts: Vec<overload::Part> },
    #[command(hide = true)]
    Worker,
}

fn main() -> Result<()> {
    let Options { setup, only } = Options::parse();
    let speed = || report::run(setup.command().ok().as_deref());
    match only {
        Some(Only::One { workload, width, runs }) => {
            println!("{}", serde_json::to_string(&measure::here(workload, width, runs)?)?);
            Ok(())
        }
        Some(Only::Postgres { parts }) => cluster::report(&parts),
        Some(Only::Speed) => speed(),
        Some(Only::Peers { parts }) => setup.run(&parts, peers::Part::run),
        Some(Only::Size { parts }) => setup.run(&parts, size::Part::run),
        Some(Only::Overload { parts }) => setup.run(&parts, overload::Part::run),
        Some(Only::Worker) => size::serve_as_worker(),
        None => {
            speed().and_then(|()| cluster::report(&[]))?;
            let peers = setup.peers.as_ref().map_or(Ok(()), |_| setup.run(&[], peers::Part::run));
            peers.and(setup.run(&[], size::Part::run)).and(setup.run(&[], overload::Part::run))
        }
    }
}
