//! A page of each search, in a small store and in a large one.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use thresher::model::{Activity, Message, Process, UserTask};
use thresher::{
    Direction, Engine, Fetch, InstanceFilter, InstanceOrder, InstanceState, JobFilter, Launch, Map,
    Paging, TaskFilter, TaskOrder, TaskState, Topic, User, store,
};
use tokio::task::JoinSet;

use crate::Setup;
use crate::report::at_most;

const PAGE: Paging = Paging::first(20);
const RUNS: usize = 201;

/// A tenth of the instances wait: for a worker, a person or a message. The others have ended.
async fn fill(engine: &Engine, numbers: std::ops::Range<usize>) -> Result<()> {
    let mut starts = JoinSet::new();
    for n in numbers {
        let process = match n % 30 {
            0 => "work",
            10 => "ask",
            20 => "wait",
            _ => "pass",
        };
        let variables = thresher::variables(&json!({ "order": n, "region": n % 7 }))?;
        let launch = Launch::new(engine.latest(process).await?.id(), variables)
            .business_key(format!("k{n}"));
        if starts.len() == 1000 {
            starts.join_next().await.transpose()?.transpose()?;
        }
        let engine = engine.clone();
        starts.spawn(async move { engine.launch(launch).await.map(drop) });
    }
    Ok(starts.join_all().await.into_iter().collect::<Result<(), _>>()?)
}

/// The time of a search, which must find so many.
async fn time(
    wanted: usize,
    search: impl AsyncFn() -> thresher::Result<usize>,
) -> Result<Duration> {
    let began = Instant::now();
    let found = search().await?;
    ensure!(found == wanted, "a search found {found}, and not {wanted}");
    Ok(began.elapsed())
}

async fn measure(engine: &Engine) -> Result<Vec<(&'static str, Duration)>> {
    let (any, open) = (InstanceFilter::default, || TaskFilter::default().state(TaskState::Open));
    let mut times = Vec::new();
    for (name, wanted, filter) in [
        ("instances by state", 20, any().state(InstanceState::Active)),
        ("instances by process", 20, any().process("ask")),
        ("instances by business key", 1, any().business_key("k31")),
        ("instances by a rare value", 1, any().having("order", 31)),
        (
            "running instances by a common value",
            20,
            any().state(InstanceState::Active).having("region", 3),
        ),
        ("instances by element", 20, any().at_elements(["wait"])),
        ("instances by start", 20, any().started(..engine.clock().now())),
        ("instances by end", 20, any().sorted(InstanceOrder::End, Direction::Descending)),
    ] {
        times.push((
            name,
            time(wanted, async || Ok(engine.instances(&filter, PAGE).await?.items.len())).await?,
        ));
    }
    for (name, wanted, filter) in [
        ("an inbox", 20, TaskFilter::default().offered_to(&User::new("ann"))),
        ("tasks by holder", 0, open().holder("bo")),
        ("tasks by a variable", 1, open().having("order", 40)),
        ("tasks by priority", 20, open().sorted(TaskOrder::Priority, Direction::Descending)),
    ] {
        times.push((
            name,
            time(wanted, async || Ok(engine.tasks(&filter, PAGE).await?.items.len())).await?,
        ));
    }
    for (name, wanted, filter) in [
        ("jobs by topic", 20, JobFilter::default().topic("work")),
        ("locked jobs", 0, JobFilter::default().held(true)),
    ] {
        times.push((
            name,
            time(wanted, async || Ok(engine.jobs(&filter, PAGE).await?.items.len())).await?,
        ));
    }
    let order = Map::from_iter([("order", 50)]);
    let correlate =
        async || Ok(engine.receivers_having("paid", None, &order, PAGE).await?.items.len());
    times.push(("receivers by a variable", time(1, correlate).await?));
    let fetch =
        Fetch::new("w", 1).topic(Topic::new("work", Duration::from_secs(60)).having("order", 31));
    times.push((
        "a fetch by a variable",
        time(0, async || Ok(engine.fetch_and_lock(&fetch).await?.len())).await?,
    ));
    Ok(times)
}

/// An engine that has just been opened on a store of so many instances.
async fn filled(location: &str, count: usize) -> Result<Engine> {
    let open =
        async || anyhow::Ok(Engine::builder().store(store::open(location).await?).build().await?);
    let engine = open().await?;
    for step in [
        Activity::task("pass"),
        Activity::service("work"),
        Activity::user("ask", UserTask::default()),
        Activity::receive("wait", Message::named("paid")),
    ] {
        engine.deploy(Process::builder(step.id.clone()).then(step).build()?).await?;
    }
    fill(&engine, 0..count).await?;
    engine.shutdown().await;
    open().await
}

/// The two stores take turns, so that the machine's noise falls on both alike.
async fn compare(name: &str, location: impl Fn(&str) -> String, large: usize) -> Result<()> {
    const SMALL: usize = 10_000;
    let engines = [
        filled(&location("small"), SMALL).await?,
        filled(&location("large"), large.max(SMALL)).await?,
    ];
    let mut figures = BTreeMap::<_, [Vec<Duration>; 2]>::new();
    for _ in 0..RUNS {
        for (side, engine) in engines.iter().enumerate() {
            for (search, time) in measure(engine).await? {
                figures.entry(search).or_default()[side].push(time);
            }
        }
    }
    for (search, times) in figures {
        let [small, now] = times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1);
        let what = format!(
            "{search} on {name}, at {large} against {SMALL} ({:.2} ms)",
            small.as_secs_f64() * 1e3
        );
        at_most(&what, now.div_duration_f64(small), 2.0, "×");
    }
    for engine in engines {
        engine.shutdown().await;
    }
    Ok(())
}

pub(super) async fn run(setup: &Setup) -> Result<()> {
    let (folder, large) = (tempfile::tempdir()?, setup.size(1_000_000));
    compare("SQLite", |name| folder.path().join(name).display().to_string(), large).await?;
    let server = thresher_testkit::Postgres::start()?;
    let url = server.url();
    let separator = if url.contains('?') { '&' } else { '?' };
    compare("PostgreSQL", |name| format!("{url}{separator}thresher_schema={name}"), large).await
}
