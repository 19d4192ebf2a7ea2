//! Each figure comes from a process of its own, so that its peak memory is its own too.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use thresher_benches::Workload;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Figure {
    /// Of the median run.
    pub(crate) seconds: f64,
    pub(crate) micros_per_item: f64,
    pub(crate) peak_mib: f64,
}

pub(crate) fn here(workload: Workload, width: usize, runs: usize) -> Result<Figure> {
    let runtime = tokio::runtime::Runtime::new()?;
    // On a worker thread, as in a server, so that no call pays for waking a parked thread.
    let times = (0..runs).map(|_| runtime.block_on(runtime.spawn(workload.run(width)))?);
    let mut times = times.collect::<Result<Vec<_>>>()?;
    times.sort();
    let seconds = times.get(runs / 2).context("there was no run")?.as_secs_f64();
    let peak_mib = peak_mib(std::process::id()).unwrap_or(f64::NAN);
    Ok(Figure { seconds, micros_per_item: seconds * 1e6 / width as f64, peak_mib })
}

pub(crate) fn apart(workload: Workload, width: usize, runs: usize) -> Result<Figure> {
    by(&std::env::current_exe()?, workload, width, runs)
}

/// The program is this one, or its like from another commit.
pub(crate) fn by(program: &Path, workload: Workload, width: usize, runs: usize) -> Result<Figure> {
    let name = workload.to_possible_value().context("the workload has no name")?;
    let mut command = Command::new(program);
    command.args(["one", name.get_name(), &width.to_string(), &runs.to_string()]);
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{workload:?} at {width} failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The most that a running process has had resident, as Linux tells it.
pub(crate) fn peak_mib(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}
