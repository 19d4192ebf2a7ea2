//! What `thresher map` costs beside `xargs` and GNU parallel, and what a long-lived worker costs.
//!
//! `cargo bench --bench map` needs `sha256sum` and `python3`. It compares with GNU parallel and with
//! the Python package `dbos` where those are installed. Each figure is the median of its runs.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const FILES: usize = 1000;
const ITEMS: usize = 20_000;
const DBOS_ITEMS: usize = 1000;
const RUNS: usize = 5;

struct Bench(tempfile::TempDir);

struct Cost {
    cpu: f64,
    wall: f64,
    printed: String,
}

impl Bench {
    fn run(&self, script: &str) -> Result<Cost> {
        let binary = Path::new(env!("CARGO_BIN_EXE_thresher")).parent().context("no folder")?;
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("rm -f s.db*; {script} >out && times")]).current_dir(&self.0);
        shell.env("PATH", format!("{}:{}", binary.display(), env::var("PATH")?));
        let began = Instant::now();
        let output = shell.env_remove("THRESHER_STORE").stderr(Stdio::inherit()).output()?;
        let wall = began.elapsed().as_secs_f64();
        ensure!(output.status.success(), "`{script}` failed");
        // `times` prints the user and system time of the shell, and then those of its children.
        let seconds = |time: &str| {
            let (minutes, seconds) = time.trim_end_matches('s').split_once('m')?;
            Some(minutes.parse::<f64>().ok()? * 60.0 + seconds.parse::<f64>().ok()?)
        };
        let cpu = String::from_utf8(output.stdout)?.split_whitespace().filter_map(seconds).sum();
        Ok(Cost { cpu, wall, printed: fs::read_to_string(self.0.path().join("out"))? })
    }

    fn has(&self, probe: &str) -> bool {
        self.run(&format!("{probe} 2>/dev/null")).is_ok()
    }

    /// The scripts take turns, so that the machine's noise falls on all alike.
    fn medians(
        &self,
        scripts: &[String],
        figure: impl Fn(Cost) -> Result<f64>,
    ) -> Result<Vec<f64>> {
        let mut all = vec![Vec::new(); scripts.len()];
        for _ in 0..RUNS {
            for (figures, script) in all.iter_mut().zip(scripts) {
                figures.push(figure(self.run(script)?)?);
            }
        }
        all.iter_mut().for_each(|figures| figures.sort_by(f64::total_cmp));
        Ok(all.iter().map(|figures| figures[RUNS / 2]).collect())
    }
}

/// Prints a ratio, and returns whether it is within its bound.
fn within(what: &str, ratio: f64, bound: f64) -> bool {
    println!("{what}: {ratio:.3}, where {bound:.3} is allowed");
    ratio <= bound
}

fn one_process_each(bench: &Bench) -> Result<bool> {
    bench.run(&format!("for n in $(seq {FILES}); do echo $n >f$n; echo f$n; done >files; true"))?;
    let mut expected: Vec<_> =
        bench.run("xargs sha256sum <files")?.printed.lines().map(String::from).collect();
    expected.sort();
    let mut scripts =
        ["xargs -n1 -P2", "thresher map -j2", "thresher map -j2 --store s.db"].to_vec();
    scripts.extend(bench.has("parallel --version").then_some("parallel --will-cite -j2"));
    let lines: Vec<_> = scripts.iter().map(|it| format!("{it} sha256sum <files")).collect();
    let cpu = bench.medians(&lines, |Cost { cpu, printed, .. }| {
        let mut sums: Vec<_> = printed.lines().collect();
        sums.sort_unstable();
        ensure!(sums == expected, "the sums are wrong");
        Ok(cpu)
    })?;
    scripts.iter().zip(&cpu).for_each(|(script, cpu)| println!("{cpu:6.2} s of CPU  {script}"));
    Ok(within("map / xargs", cpu[1] / cpu[0], 1.25)
        & within("map --store / xargs", cpu[2] / cpu[0], 1.5)
        & cpu.get(3).is_none_or(|parallel| within("map / parallel", cpu[1] / parallel, 0.25)))
}

fn long_lived_worker(bench: &Bench) -> Result<bool> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    fs::copy(repository.join("examples/worker.py"), bench.0.path().join("worker.py"))?;
    fs::copy(repository.join("benches/peers/dbos_steps.py"), bench.0.path().join("dbos_steps.py"))?;
    let script = |items: usize, prefetch: usize| {
        let options = format!("--format jsonl --store s.db -j2 --prefetch {prefetch} --worker");
        format!("seq {items} | thresher map {options} -- python3 worker.py")
    };
    // A run of two items is the start-up, which is taken off.
    let wall = bench.medians(&[script(2, 1), script(ITEMS, 1), script(ITEMS, 128)], |cost| {
        let doubled = (1..).map(|n| (n * 2).to_string());
        ensure!(
            cost.printed.lines().zip(doubled).all(|(line, it)| line == it),
            "the results are wrong"
        );
        Ok(cost.wall)
    })?;
    let [single, prefetched] = [wall[1], wall[2]].map(|it| (it - wall[0]) / ITEMS as f64 * 1e6);
    println!(
        "{single:6.0} µs an item  a Python worker\n{prefetched:6.0} µs an item  with --prefetch 128"
    );
    if !bench.has("python3 -c 'import dbos'") {
        return Ok(true);
    }
    let steps = [format!("python3 dbos_steps.py s.db {DBOS_ITEMS} 2>/dev/null")];
    let dbos = bench.medians(&steps, |cost| Ok(cost.printed.trim().parse()?))?[0];
    println!("{dbos:6.0} µs an item  DBOS");
    Ok(within("a worker with --prefetch / DBOS", prefetched / dbos, 1.0 / 30.0))
}

fn main() -> Result<()> {
    let bench = Bench(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?);
    ensure!(one_process_each(&bench)? & long_lived_worker(&bench)?, "a ratio is past its bound");
    Ok(())
}
