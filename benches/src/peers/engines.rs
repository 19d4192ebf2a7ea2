//! Other BPMN engines on W1 to W4.

use std::io::Read;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use thresher_benches::Workload;

use super::Folder;
use crate::measure;
use crate::report::{PASSES, at_least, figure};

/// A peer that takes longer is stopped.
const PATIENCE: Duration = Duration::from_secs(30);

/// The first is the one that is held against the target.
const CASES: [(&str, usize); 5] =
    [("w1", 10_000), ("w1", 1_000), ("w2", 1_000), ("w3", 300), ("w4", 300)];

struct Engine {
    name: &'static str,
    program: &'static str,
    script: &'static str,
}

const ENGINES: [Engine; 2] = [
    Engine { name: "bpmn-engine", program: "node", script: "bpmn_engine.mjs" },
    Engine { name: "SpiffWorkflow", program: "venv/bin/python", script: "spiff.py" },
];

pub(super) fn run(folder: &Folder) -> Result<()> {
    let mut best_peer = f64::INFINITY;
    for engine in &ENGINES {
        for case @ (workload, width) in CASES {
            let what = format!("{} on {} at {width}", engine.name, workload.to_uppercase());
            let passes = (0..PASSES).map_while(|_| engine.run(folder, workload, width).transpose());
            match passes.collect::<Result<Vec<_>>>()?.into_iter().reduce(f64::min) {
                Some(cost) => {
                    figure(&what, cost, " µs an item");
                    best_peer = if case == CASES[0] { best_peer.min(cost) } else { best_peer };
                }
                None => println!("| {what} | over {} s in all | | |", PATIENCE.as_secs()),
            }
        }
    }
    ensure!(best_peer.is_finite(), "no peer finished W1");
    let mut own = f64::INFINITY;
    for _ in 0..PASSES {
        own = own.min(measure::apart(Workload::W1, CASES[0].1, 1)?.micros_per_item);
    }
    at_least("the best of these against W1, at 10000", best_peer / own, 50.0, "×");
    Ok(())
}

impl Engine {
    /// Microseconds per item, by its own stopwatch; `None` where it ran out of time.
    fn run(&self, folder: &Folder, workload: &str, width: usize) -> Result<Option<f64>> {
        let mut command = folder.command(self.program);
        command.args([self.script, workload, &width.to_string()]).stdout(Stdio::piped());
        let (start, mut child) = (Instant::now(), command.spawn()?);
        while child.try_wait()?.is_none() {
            if start.elapsed() > PATIENCE {
                child.kill()?;
                child.wait()?;
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        ensure!(child.wait()?.success(), "{} failed on {workload} at {width}", self.name);
        let mut seconds = String::new();
        child.stdout.take().context("no pipe")?.read_to_string(&mut seconds)?;
        Ok(Some(seconds.trim().parse::<f64>()? * 1e6 / width as f64))
    }
}
