//! A server that one model or one client puts under strain.

mod loads;
mod models;
mod soak;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::report::at_most;
use crate::server::{NO_CAP, Server};
use crate::{Setup, measure};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Part {
    /// Small requests while slow expressions keep every core busy, and then SIGTERM.
    Latency,
    /// The bytes written for a message between instances.
    Messages,
    /// Start-up with 3,000 versions, and with 30.
    Versions,
    /// Ten minutes of ordinary work, every kind of load and kills, within 1 GB.
    Soak,
}

impl Part {
    pub(crate) fn run(self, setup: &Setup) -> Result<()> {
        match self {
            Self::Latency => latency(setup),
            Self::Messages => messages(setup),
            Self::Versions => versions(setup),
            Self::Soak => soak::run(setup),
        }
    }
}

fn timed<T>(times: &mut Vec<Duration>, call: impl FnOnce() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    call().inspect(|_| times.push(began.elapsed()))
}

fn percentile(mut times: Vec<Duration>, percent: usize) -> f64 {
    times.sort();
    times.get(times.len() * percent / 100).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
}

/// Fails after two minutes.
fn await_that(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !holds()? {
        ensure!(began.elapsed() < Duration::from_secs(120), "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(250));
    }
    Ok(())
}

fn latency(setup: &Setup) -> Result<()> {
    let mut server = Server::start(setup, NO_CAP)?;
    let client = server.client.clone();
    client.deploy(&models::all())?;
    let busy = 2 * std::thread::available_parallelism()?.get();
    for _ in 0..busy {
        // A start may be answered only after the instance's first steps.
        let client = client.clone();
        std::thread::spawn(move || client.start("slow", 1000));
    }
    let running = || client.count("process-instance/count?processDefinitionKey=slow");
    await_that("the slow instances run", || Ok(running()? == busy as u64))?;

    let [mut health, mut starts, mut fetches, mut cancellations] = [const { Vec::new() }; 4];
    for n in 0..setup.size(500) {
        timed(&mut health, || client.get("/health"))?;
        let instance = timed(&mut starts, || client.start("small", n))?;
        let jobs = timed(&mut fetches, || client.fetch("small", 1, 1000))?;
        ensure!(jobs.len() == 1 && jobs[0]["variables"]["n"]["value"] == n, "wrong job: {jobs:?}");
        timed(&mut cancellations, || client.cancel(&instance))?;
        std::thread::sleep(Duration::from_millis(10));
    }
    let is_busy = running()? == busy as u64 && client.count("incident/count")? == 0;
    ensure!(is_busy, "the slow instances did not keep the cores busy to the end");

    let kinds = ["health checks", "starts", "fetches", "cancellations"];
    for (kind, times) in kinds.into_iter().zip([health, starts, fetches, cancellations]) {
        let what = format!("99% of {kind} beside {busy} slow instances");
        at_most(&what, percentile(times, 99), 100.0, " ms");
    }
    at_most("the end after SIGTERM beside those", server.terminate()?.as_secs_f64(), 5.0, " s");
    Ok(())
}

fn messages(setup: &Setup) -> Result<()> {
    let (mut server, count) = (Server::start(setup, NO_CAP)?, setup.size(30_000) as u64);
    let client = server.client.clone();
    client.deploy(&models::all())?;
    let before = server.bytes_written()?;
    client.start("sender", count)?;
    let ended = "history/process-instance/count?processDefinitionKey=noted&finished=true";
    await_that("each message has started one instance", || Ok(client.count(ended)? == count))?;
    let each = (server.bytes_written()? - before) / count as f64 / 1e3;
    at_most(
        &format!("written for each of {count} messages, with the instance that it starts"),
        each,
        4.0,
        " KB",
    );
    Ok(())
}

fn versions(setup: &Setup) -> Result<()> {
    let (few, many) = (setup.size(30), setup.size(3000));
    let [(small, small_mib), (large, large_mib)] = [start_up(setup, few)?, start_up(setup, many)?];
    at_most(
        &format!("start-up with {many} versions against {few} ({small:.1} ms)"),
        large / small,
        2.0,
        "×",
    );
    at_most(
        &format!("memory after it, against {small_mib:.0} MiB"),
        large_mib / small_mib,
        2.0,
        "×",
    );
    Ok(())
}

/// The median milliseconds to the first instance, and the memory then.
fn start_up(setup: &Setup, versions: usize) -> Result<(f64, f64)> {
    let mut server = Server::start(setup, NO_CAP)?;
    let client = server.client.clone();
    (0..versions).try_for_each(|number| client.deploy(&models::version(number)))?;
    let mut times = Vec::new();
    for n in 0..11 {
        server.terminate()?;
        let instance =
            timed(&mut times, || server.restart().and_then(|()| client.start("versioned", n)))?;
        client.cancel(&instance)?;
    }
    let peak = measure::peak_mib(server.id()?).unwrap_or(f64::NAN);
    let latest = client.get("process-definition/key/versioned")?;
    ensure!(latest["version"] == versions, "the latest version is {}", latest["version"]);
    Ok((percentile(times, 50), peak))
}
