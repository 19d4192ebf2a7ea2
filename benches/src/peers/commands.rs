//! What `thresher map` costs beside `xargs` and GNU parallel, with a process for each item.

use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::is_installed;
use crate::Setup;
use crate::report::{at_most, figure};

const FILES: usize = 1000;
/// The scripts differ by little, so they get more passes than other peers.
const PASSES: usize = 5;

/// Runs scripts in a folder of its own, with `thresher` on the path.
pub(super) struct Shell {
    pub(super) folder: TempDir,
    path: String,
}

pub(super) struct Cost {
    cpu: f64,
    pub(super) wall: f64,
    pub(super) printed: String,
}

impl Shell {
    pub(super) fn new(setup: &Setup) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        std::os::unix::fs::symlink(setup.command()?, folder.path().join("thresher"))?;
        let path = format!("{}:{}", folder.path().display(), env::var("PATH")?);
        Ok(Self { folder, path })
    }

    pub(super) fn run(&self, script: &str) -> Result<Cost> {
        let mut shell = Command::new("bash");
        shell
            .args(["-c", &format!("rm -f s.db*; {script} >out && times")])
            .current_dir(&self.folder);
        shell.env("PATH", &self.path).env_remove("THRESHER_STORE").stderr(Stdio::inherit());
        let began = Instant::now();
        let output = shell.output()?;
        let wall = began.elapsed().as_secs_f64();
        ensure!(output.status.success(), "`{script}` failed");
        // `times` prints the user and system time of the shell, and then those of its children.
        let seconds = |time: &str| {
            let (minutes, seconds) = time.trim_end_matches('s').split_once('m')?;
            Some(minutes.parse::<f64>().ok()? * 60.0 + seconds.parse::<f64>().ok()?)
        };
        let cpu = String::from_utf8(output.stdout)?.split_whitespace().filter_map(seconds).sum();
        Ok(Cost { cpu, wall, printed: fs::read_to_string(self.folder.path().join("out"))? })
    }
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

pub(super) fn run(setup: &Setup) -> Result<()> {
    let shell = Shell::new(setup)?;
    shell.run(&format!("for n in $(seq {FILES}); do echo $n >f$n; echo f$n; done >files; true"))?;
    let expected = shell.run("xargs sha256sum <files")?.printed;
    let mut scripts = vec!["xargs -n1 -P2", "thresher map -j2", "thresher map -j2 --store s.db"];
    scripts.extend(is_installed("parallel").then_some("parallel --will-cite -j2"));

    // The scripts take turns, so that the machine's noise falls on all alike.
    let mut best = vec![f64::INFINITY; scripts.len()];
    for _ in 0..PASSES {
        for (best, script) in best.iter_mut().zip(&scripts) {
            let Cost { cpu, printed, .. } = shell.run(&format!("{script} sha256sum <files"))?;
            ensure!(sorted_lines(&printed) == sorted_lines(&expected), "the sums are wrong");
            *best = best.min(cpu);
        }
    }
    for (script, cpu) in scripts.iter().zip(&best) {
        figure(&format!("hashing {FILES} files with `{script}`"), *cpu, " s of CPU");
    }
    let (&[xargs, map, stored], parallel) =
        best.split_first_chunk().context("a figure is missing")?;
    at_most("`map` against `xargs`", map / xargs, 1.25, "×");
    at_most("`map --store` against `xargs`", stored / xargs, 1.5, "×");
    parallel.iter().for_each(|it| at_most("`map` against GNU parallel", map / it, 0.25, "×"));
    Ok(())
}
