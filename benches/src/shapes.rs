//! Shapes that are easily made quadratic. They run on a store in memory, which has pages and
//! commits but no disk whose waits would hide the growth.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use thresher::expression::{Expression, Language};
use thresher::model::{
    Activity, Body, Event, Job, MultiInstance, Process, ProcessBuilder, Results, Trigger,
};
use thresher::store::MemoryStore;
use thresher::{Engine, Map, Value};

use crate::fan_out::{Number, each};
use crate::paged::{check, fetch, start};

const GROUP_SIZE: i64 = 10;

async fn deploy(process: ProcessBuilder) -> Result<Engine> {
    let engine = Engine::builder().store(Arc::new(MemoryStore::new())).build().await?;
    engine.deploy(process.build()?).await?;
    Ok(engine)
}

fn wide(activity: Activity) -> ProcessBuilder {
    Process::builder("wide").then(activity)
}

pub(crate) async fn append(width: usize) -> Result<Duration> {
    let fold = Activity::script("work", "results", "append(results, n * 2)")
        .multi_instance(MultiInstance::over("items", "n").sequential());
    let engine = deploy(wide(Activity::script("empty", "results", "[]")).then(fold)).await?;
    let began = Instant::now();
    check(&engine, &start(&engine, width).await?, width).await.map(|()| began.elapsed())
}

pub(crate) async fn topics(width: usize) -> Result<Duration> {
    let mut job = Job::default();
    job.topic = Some(r#""topic" + string(n)"#.into());
    let engine = deploy(wide(Activity::job("work", job).multi_instance(each()))).await?;
    let began = Instant::now();
    let instance = start(&engine, width).await?;
    instance.rest().await?;
    for n in 0..width as i64 {
        for locked in fetch(&engine, &format!("topic{n}"), 1).await? {
            engine.job(locked.job.id).complete(Number { n: n * 2 }).await?;
        }
    }
    check(&engine, &instance, width).await.map(|()| began.elapsed())
}

pub(crate) async fn signals(width: usize) -> Result<Duration> {
    let hear = Event::catch("hear", Trigger::Signal(r#""signal" + string(n)"#.into()));
    let body = Body::new().then(hear).then(Activity::script("double", "n", "n * 2"));
    let engine = deploy(wide(Activity::sub_process("work", body).multi_instance(each()))).await?;
    let began = Instant::now();
    let instance = start(&engine, width).await?;
    instance.rest().await?;
    for n in 0..width {
        engine.signal(&format!("signal{n}"), ()).await?;
    }
    check(&engine, &instance, width).await.map(|()| began.elapsed())
}

/// Each completion reads the map of all results so far.
pub(crate) async fn map_result(width: usize) -> Result<Duration> {
    let marker = MultiInstance::over("items", "n")
        .results(Results::map("results", "twice", "string(n)"))
        .until("loopDataOutput[string(n)] != n * 2");
    let engine = deploy(wide(Activity::script("work", "twice", "n * 2").multi_instance(marker)));
    let engine = engine.await?;
    let began = Instant::now();
    let outcome = start(&engine, width).await?.outcome().await?;
    let time = began.elapsed();
    let results = outcome.variables.get("results").and_then(Value::as_map);
    let is_right = |n: i64| results?.get(&n.to_string())?.as_i64().filter(|it| *it == n * 2);
    ensure!((0..width as i64).all(|n| is_right(n).is_some()), "wrong results");
    Ok(time)
}

pub(crate) async fn native_groups(width: usize) -> Result<Duration> {
    groups(Expression::parse(r#"groups(items, "key")"#)?, width).await
}

pub(crate) async fn feel_groups(width: usize) -> Result<Duration> {
    groups(Expression::parse_as("for k in keys return items[key = k]", Language::Feel)?, width)
        .await
}

/// The groups stay of one size, so there are more of them in a longer list.
async fn groups(expression: Expression, width: usize) -> Result<Duration> {
    let engine = deploy(wide(Activity::script("work", "results", expression))).await?;
    let count = (width as i64 / GROUP_SIZE).max(1);
    let item = |n: i64| Value::from(Map::from_iter([("key", n % count), ("n", n)]));
    let items: Vec<_> = (0..count * GROUP_SIZE).map(item).collect();
    let keys: Vec<_> = (0..count).map(Value::from).collect();
    let began = Instant::now();
    let variables = Map::from_iter([("items", items), ("keys", keys)]);
    let outcome = engine.start("wide", variables).await?.outcome().await?;
    let time = began.elapsed();

    let group = |key: i64| match outcome.variables.get("results")? {
        Value::Map(groups) => groups.get(&key.to_string()),
        groups => groups.as_list()?.get(key as usize),
    };
    let expected =
        |key| Value::from(Vec::from_iter((0..GROUP_SIZE).map(|it| item(key + it * count))));
    ensure!((0..count).all(|key| group(key) == Some(&expected(key))), "wrong groups");
    Ok(time)
}
