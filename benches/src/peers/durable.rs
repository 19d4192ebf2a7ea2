//! Python code doubles integers, durably on SQLite and with the results in order.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::commands::Shell;
use super::{Folder, is_installed};
use crate::Setup;
use crate::report::{PASSES, at_least, figure};
use crate::server::{NO_CAP, Server};

const ITEMS: usize = 1000;
/// `map` has no stopwatch of its own, so it gets enough items to outweigh its start.
const MAPPED_ITEMS: usize = 20_000;

const MODEL: &str = include_str!("../../workers.bpmn");
const MAP_WORKER: &str = include_str!("../../../examples/worker.py");

pub(super) fn run(setup: &Setup, folder: &Folder) -> Result<()> {
    let dbos = best("DBOS", || dbos(folder))?;
    let temporal = is_installed("temporal").then(|| best("Temporal", || temporal(folder)));
    let best_peer = temporal.transpose()?.map_or(dbos, |temporal| temporal.min(dbos));

    for (chunk, what) in [(1, "one by one"), (100, "in hundreds")] {
        let what = format!("a Python worker over HTTP that completes jobs {what}");
        let own = best(&what, || over_http(setup, folder, chunk))?;
        at_least("the best durable peer against that", best_peer / own, 10.0, "×");
    }
    let shell = Shell::new(setup)?;
    std::fs::write(shell.folder.path().join("worker.py"), MAP_WORKER)?;
    best("a Python worker in `map --store`", || mapped(&shell, 1))?;
    let own = best("the same with `--prefetch 128`", || mapped(&shell, 128))?;
    at_least("DBOS against that", dbos / own, 30.0, "×");
    Ok(())
}

/// Reports the least microseconds for an item of all passes.
fn best(what: &str, pass: impl Fn() -> Result<f64>) -> Result<f64> {
    let best = (0..PASSES).try_fold(f64::INFINITY, |best, _| pass().map(|it| best.min(it)))?;
    figure(what, best, " µs an item");
    Ok(best)
}

/// Runs a script that checks its results, and prints the microseconds for an item.
fn script(folder: &Folder, name: &str, arguments: &[&str]) -> Result<f64> {
    let mut python = folder.command("venv/bin/python");
    let output = python.args([name, &ITEMS.to_string()]).args(arguments).output()?;
    ensure!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

fn dbos(folder: &Folder) -> Result<f64> {
    let store = tempfile::tempdir()?;
    script(folder, "dbos_steps.py", &[&store.path().join("dbos.db").to_string_lossy()])
}

struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        // It fails only where the process has gone already.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn temporal(folder: &Folder) -> Result<f64> {
    let (store, address) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0")?.local_addr()?);
    let mut server = Command::new("temporal");
    server.args(["server", "start-dev", "--headless", "--db-filename", "temporal.db"]);
    server.args(["--ip", "127.0.0.1", "--port", &address.port().to_string()]).current_dir(&store);
    let _server = KilledOnDrop(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    script(folder, "temporal_activities.py", &[&address.to_string()])
}

fn over_http(setup: &Setup, folder: &Folder, chunk: usize) -> Result<f64> {
    let server = Server::start(setup, NO_CAP)?;
    server.client.deploy(MODEL)?;
    script(folder, "http_worker.py", &[&server.client.address(), &chunk.to_string()])
}

fn mapped(shell: &Shell, prefetch: usize) -> Result<f64> {
    let options = format!("--format jsonl --store s.db -j2 --prefetch {prefetch} --worker");
    let cost =
        shell.run(&format!("seq {MAPPED_ITEMS} | thresher map {options} -- python3 worker.py"))?;
    let results = cost.printed.lines().map(|line| line.parse::<usize>().context("no number"));
    let doubled = Vec::from_iter((1..=MAPPED_ITEMS).map(|n| n * 2));
    ensure!(results.collect::<Result<Vec<_>>>()? == doubled, "the results are wrong");
    Ok(cost.wall / MAPPED_ITEMS as f64 * 1e6)
}
