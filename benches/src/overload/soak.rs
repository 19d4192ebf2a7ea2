//! Orders go through a server, whose loads change and which is killed now and then.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use super::loads::{self, LOADS};
use super::{await_that, models};
use crate::report::at_most;
use crate::server::{Client, Server};
use crate::{Setup, measure};

const CAP_KIB: &str = "1000000";
/// The last is as long as all the others together, so that a leak has time to show.
const LIVES: [u32; 6] = [1, 1, 1, 1, 1, 5];
const PAUSE: Duration = Duration::from_millis(50);

pub(super) fn run(setup: &Setup) -> Result<()> {
    let mut server = Server::start(setup, CAP_KIB)?;
    let (client, is_over) = (&server.client.clone(), &AtomicBool::new(false));
    client.deploy(&models::all())?;
    let length = Duration::from_secs(setup.size(600) as u64);
    let (peaks, orders, completed, tried) = thread::scope(|threads| {
        let orders = threads.spawn(|| order(client, is_over));
        let completed = threads.spawn(|| work(client, is_over));
        let tried = threads.spawn(|| strain(client, setup, is_over));
        let peaks = supervise(&mut server, length);
        is_over.store(true, Ordering::Relaxed);
        anyhow::Ok((peaks?, joined(orders)?, joined(completed)??, joined(tried)?))
    })?;
    let audited = audit(client, &orders, completed);
    // An abort would be the cause of whatever else went wrong.
    server.id().and(audited)?;

    eprintln!("peak MiB by tenth of the time: {peaks:.0?}");
    tried.iter().for_each(|(load, (all, cut))| eprintln!("{load}: {all} times, {cut} cut short"));
    let what = format!("a soak of {} s with {} orders and 5 kills", length.as_secs(), orders.len());
    println!("| {what}: aborts, and orders lost or done twice | 0 | 0 | met |");
    let most = |peaks: &[f64]| peaks.iter().copied().fold(0.0, f64::max);
    let (early, late) = (most(&peaks[..7]), most(&peaks[7..]));
    at_most(
        &format!("its peak memory in the last 30%, against {early:.0} MiB before"),
        late / early,
        1.25,
        "×",
    );
    Ok(())
}

fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a thread panicked"))
}

/// Returns the server's peak memory after each tenth of the time.
fn supervise(server: &mut Server, length: Duration) -> Result<Vec<f64>> {
    let mut peaks = Vec::new();
    for (life, tenths) in LIVES.into_iter().enumerate() {
        if life > 0 {
            server.restart()?;
        }
        for _ in 0..tenths {
            let began = Instant::now();
            while began.elapsed() < length / 10 {
                server.id()?;
                thread::sleep(PAUSE);
            }
            peaks.push(measure::peak_mib(server.id()?).context("there is no peak memory")?);
        }
    }
    Ok(peaks)
}

/// Returns the instance of each order that was acknowledged. None is sent twice.
fn order(client: &Client, is_over: &AtomicBool) -> BTreeMap<u64, String> {
    let numbers = (0..).take_while(|_| !is_over.load(Ordering::Relaxed));
    let started = numbers.inspect(|_| thread::sleep(PAUSE)).map(|n| (n, client.start("order", n)));
    started.filter_map(|(n, instance)| Some((n, instance.ok()?))).collect()
}

fn work(client: &Client, is_over: &AtomicBool) -> Result<BTreeSet<u64>> {
    let mut completed = BTreeSet::new();
    while !is_over.load(Ordering::Relaxed) {
        work_once(client, &mut completed)?;
    }
    Ok(completed)
}

/// `completed` has the orders whose completion was acknowledged.
fn work_once(client: &Client, completed: &mut BTreeSet<u64>) -> Result<()> {
    let jobs = client.fetch("order", 20, 500).inspect_err(|_| thread::sleep(PAUSE));
    for job in jobs.unwrap_or_default() {
        let n = job["variables"]["n"]["value"].as_u64().context("a job has no number")?;
        ensure!(!completed.contains(&n), "order {n} was handed out again after its completion");
        let id = job["id"].as_str().context("a job has no id")?;
        let answer = json!({ "workerId": "bench", "variables": { "total": { "value": 2 * n } } });
        if client.post(&format!("external-task/{id}/complete"), &answer).is_ok() {
            completed.insert(n);
        }
    }
    Ok(())
}

/// Returns how often each load was tried, and how often a refusal or a kill cut it short.
fn strain(
    client: &Client,
    setup: &Setup,
    is_over: &AtomicBool,
) -> BTreeMap<&'static str, (u32, u32)> {
    let mut tried = BTreeMap::<_, (u32, u32)>::new();
    for (name, load) in LOADS.iter().cycle().take_while(|_| !is_over.load(Ordering::Relaxed)) {
        let connections =
            load(client, setup).inspect_err(|error| eprintln!("{name}: {error:.200}"));
        let (all, cut) = tried.entry(*name).or_default();
        (*all, *cut) = (*all + 1, *cut + u32::from(connections.is_err()));
        thread::sleep(Duration::from_millis(setup.size(3000) as u64));
        drop((connections, loads::clear(client)));
    }
    tried
}

/// Each order that exists, acknowledged or not, must end with its total and be booked once.
fn audit(
    client: &Client,
    orders: &BTreeMap<u64, String>,
    mut completed: BTreeSet<u64>,
) -> Result<()> {
    let count = |process: &str, filter: &str| {
        client.count(&format!(
            "history/process-instance/count?processDefinitionKey={process}{filter}"
        ))
    };
    await_that("every order has ended", || {
        work_once(client, &mut completed)?;
        Ok(count("order", "&unfinished=true")? == 0)
    })?;
    let all = count("order", "")?;
    await_that("every order is booked", || Ok(count("booked", "")? >= all))?;
    ensure!(count("booked", "")? == all, "an order was booked twice");
    ensure!(!orders.is_empty(), "no order was taken");
    for (n, instance) in orders {
        let total = client.get(&format!("process-instance/{instance}/variables/total"))?;
        ensure!(total["value"] == 2 * n, "order {n} has the total {total}");
    }
    Ok(())
}
