//! Many small instances.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use thresher::model::{Activity, Process, UserTask};
use thresher::{Engine, InstanceId};
use tokio::task::JoinSet;

use crate::fan_out::{Items, Number, Shape, double, engine};

const IN_FLIGHT: usize = 1000;

pub(crate) fn small() -> Result<Process> {
    Ok(Process::builder("small").then(double("a")).then(double("b")).then(double("c")).build()?)
}

pub(crate) async fn run_small(engine: &Engine, n: i64) -> Result<()> {
    let outcome = engine.start("small", Number { n }).await?.outcome().await?;
    ensure!(outcome.get::<i64>("n")? == n * 8, "wrong result");
    Ok(())
}

/// Calls `work` for each number below `count`, [`IN_FLIGHT`] at a time.
async fn in_flight<F>(engine: &Engine, count: usize, work: fn(Engine, i64) -> F) -> Result<()>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let mut callers = JoinSet::new();
    for first in 0..IN_FLIGHT {
        let engine = engine.clone();
        callers.spawn(async move {
            for n in (first..count).step_by(IN_FLIGHT) {
                work(engine.clone(), n as i64).await?;
            }
            Ok(())
        });
    }
    callers.join_all().await.into_iter().collect()
}

pub(crate) async fn many(store: Option<crate::Store>, count: usize) -> Result<Duration> {
    let engine = store.into_iter().fold(engine(), thresher::Builder::store).build().await?;
    engine.deploy(small()?).await?;
    let start = Instant::now();
    in_flight(&engine, count, |engine, n| async move { run_small(&engine, n).await }).await?;
    Ok(start.elapsed())
}

/// Small instances run one after another for as long as the fan-out does, on the same handler.
pub(crate) async fn beside_a_fan_out(width: usize) -> Result<Duration> {
    let engine = engine().build().await?;
    engine.deploy(Shape::Parallel.bundle()?.model(small()?)).await?;
    let wide = engine.start("wide", Items { items: (0..width as i64).collect() }).await?;
    let wide = tokio::spawn(async move { wide.outcome().await });
    let mut times = Vec::new();
    while !wide.is_finished() {
        let start = Instant::now();
        run_small(&engine, 1).await?;
        times.push(start.elapsed());
        // Back to back, the quick ones would outnumber any that had to wait.
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let results: Vec<i64> = wide.await??.get("results")?;
    ensure!(results.into_iter().eq((0..width as i64).map(|n| n * 2)), "wrong results");
    times.sort();
    times.get(times.len() * 99 / 100).copied().context("the fan-out was over at once")
}

pub(crate) async fn reopen(count: usize) -> Result<Duration> {
    let folder = tempfile::tempdir()?;
    let open = async || anyhow::Ok(engine().store(crate::sqlite(&folder).await?).build().await?);
    let first = open().await?;
    let approve = Activity::user("approve", UserTask::default());
    first.deploy(Process::builder("waiting").then(approve).build()?).await?;
    in_flight(&first, count, |engine, n| async move {
        Ok(engine.start("waiting", Number { n }).await.map(drop)?)
    })
    .await?;
    first.shutdown().await;

    let start = Instant::now();
    let second = open().await?;
    let waiting = second.instance(InstanceId::of_root(1)).waiting().await?;
    second.settle().await;
    let time = start.elapsed();
    ensure!(waiting.get("approve") == Some(&1), "the first instance does not wait");
    ensure!(second.statistics().await?.open_tasks == count as u64, "tasks are missing");
    second.shutdown().await;
    Ok(time)
}
