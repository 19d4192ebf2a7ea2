//! Fan-outs on SQLite whose lists are never whole in memory, not even in the benchmark.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use thresher::model::{Activity, Body, Call, Job, Process, UserTask};
use thresher::{
    Bundle, Engine, Fetch, InstanceHandle, LockedJob, Map, Paging, TaskFilter, Topic, Value,
};
use tokio::task::JoinSet;

use crate::fan_out::{Number, each};

/// What each iteration waits in. Each has one job, whose input `m` is twice the item.
#[derive(Clone, Copy)]
pub(crate) enum Waiting {
    Job,
    SubProcess,
    Call,
}

fn mapped_job(id: &str) -> Activity {
    Activity::job(id, Job::on("work")).input("m", "n * 2")
}

impl Waiting {
    fn activity(self) -> Activity {
        match self {
            Self::Job => mapped_job("work"),
            Self::SubProcess => {
                Activity::sub_process("work", Body::new().then(mapped_job("inner")))
            }
            Self::Call => Activity::call("work", Call::new("child").pass("n", "n").take("n", "n")),
        }
    }
}

pub(crate) async fn open(folder: &TempDir) -> Result<Engine> {
    Ok(Engine::builder().store(crate::sqlite(folder).await?).build().await?)
}

async fn deploy(folder: &TempDir, activity: Activity) -> Result<Engine> {
    let engine = open(folder).await?;
    let wide = Process::builder("wide").then(activity.multi_instance(each())).build()?;
    let child = Process::builder("child").then(mapped_job("inner")).build()?;
    engine.deploy(Bundle::new().model(wide).model(child)).await?;
    Ok(engine)
}

/// Starts `wide` on the integers from 0.
pub(crate) async fn start(engine: &Engine, width: usize) -> Result<InstanceHandle> {
    let mut items = engine.new_list();
    for n in 0..width as i64 {
        items.push(n).await?;
    }
    Ok(engine.start("wide", Map::from_iter([("items", items.finish().await?)])).await?.paged())
}

/// Awaits the end, after which each result must be twice its item.
pub(crate) async fn check(engine: &Engine, instance: &InstanceHandle, width: usize) -> Result<()> {
    let outcome = instance.outcome().await?;
    let (results, mut read) = (outcome.variables.get("results").context("there is no output")?, 0);
    while let page @ [_, ..] = &engine.read_list(results, read).await?[..] {
        let is_right = |(n, result): (u64, &Value)| result.as_i64() == Some(n as i64 * 2);
        ensure!((read..).zip(page).all(is_right), "wrong results");
        read += page.len() as u64;
    }
    ensure!(read == width as u64, "results are missing");
    Ok(())
}

pub(crate) async fn script(width: usize) -> Result<Duration> {
    let folder = tempfile::tempdir()?;
    let engine = deploy(&folder, Activity::script("work", "n", "n * 2")).await?;
    let began = Instant::now();
    check(&engine, &start(&engine, width).await?, width).await?;
    let time = began.elapsed();
    engine.shutdown().await;
    Ok(time)
}

pub(crate) async fn fetch(engine: &Engine, topic: &str, most: usize) -> Result<Vec<LockedJob>> {
    let topic = Topic::new(topic, Duration::from_secs(3600)).variables(["n", "m"]);
    let fetch = Fetch::new("bench", most).topic(topic).wait(Duration::from_secs(60));
    let jobs = engine.fetch_and_lock(&fetch).await?;
    ensure!(!jobs.is_empty(), "there is no job");
    Ok(jobs)
}

fn check_input(job: &LockedJob) -> Result<()> {
    let twice = job.job.place.ordinal().map(|ordinal| ordinal as i64 * 2);
    let input = job.variables.get("m").and_then(Value::as_i64);
    ensure!(input.is_some() && input == twice, "a job has the wrong input");
    Ok(())
}

pub(crate) async fn opening(waiting: Waiting, width: usize) -> Result<Duration> {
    let folder = tempfile::tempdir()?;
    let engine = deploy(&folder, waiting.activity()).await?;
    let began = Instant::now();
    let instance = start(&engine, width).await?;
    instance.rest().await?;
    engine.settle().await;
    let time = began.elapsed();

    let counts = instance.fan_outs(1).await?.pop().context("nothing runs")?.counts;
    ensure!((counts.total, counts.active) == (Some(width as u64), width as u64), "{counts:?}");
    fetch(&engine, "work", 10).await?.iter().try_for_each(check_input)?;
    engine.shutdown().await;
    Ok(time)
}

/// The median time from opening the store to holding a job.
pub(crate) async fn first_job(is_mapped: bool, width: usize) -> Result<Duration> {
    const OPENINGS: usize = 15;
    let folder = tempfile::tempdir()?;
    let job = if is_mapped { mapped_job("work") } else { Activity::job("work", Job::on("work")) };
    let first = deploy(&folder, job).await?;
    start(&first, width).await?.rest().await?;
    first.shutdown().await;

    let mut times = Vec::new();
    for _ in 0..OPENINGS.min(width) {
        let began = Instant::now();
        let engine = open(&folder).await?;
        let jobs = fetch(&engine, "work", 1).await?;
        times.push(began.elapsed());
        let item = jobs[0].variables.get("n").and_then(Value::as_i64).map(|it| it as u64);
        ensure!(item.is_some() && item == jobs[0].job.place.ordinal(), "a job has the wrong item");
        jobs.iter().filter(|_| is_mapped).try_for_each(check_input)?;
        engine.shutdown().await;
    }
    times.sort();
    times.get(times.len() / 2).copied().context("the width is 0")
}

pub(crate) async fn tasks(width: usize) -> Result<Duration> {
    const PEOPLE: usize = 256;
    let folder = tempfile::tempdir()?;
    let engine = deploy(&folder, Activity::user("ask", UserTask::default())).await?;
    let began = Instant::now();
    let instance = start(&engine, width).await?;
    instance.rest().await?;

    let (mut open, mut cursor) = (Vec::with_capacity(width), None);
    loop {
        let page = engine.tasks(&TaskFilter::default(), Paging::first(1000).after(cursor)).await?;
        open.extend(page.items.iter().map(|task| (task.id, task.place.ordinal().unwrap_or(0))));
        cursor = page.next;
        if cursor.is_none() {
            break;
        }
    }
    ensure!(open.len() == width, "{} of {width} tasks are open", open.len());
    fastrand::Rng::with_seed(1).shuffle(&mut open);

    let mut answers = JoinSet::new();
    for (id, ordinal) in open {
        if answers.len() == PEOPLE {
            answers.join_next().await.transpose()?.transpose()?;
        }
        let task = engine.task(id);
        answers.spawn(async move { task.complete(Number { n: ordinal as i64 * 2 }).await });
    }
    answers.join_all().await.into_iter().collect::<Result<(), _>>()?;
    check(&engine, &instance, width).await?;
    let time = began.elapsed();
    engine.shutdown().await;
    Ok(time)
}
