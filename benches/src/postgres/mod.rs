//! Workloads on PostgreSQL, with what they cost the database.

mod meter;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use thresher::store::PostgresStore;
use thresher::{Engine, Fetch, LockedJob, Map, Topic, Value};
use tokio::task::JoinSet;
use tokio_postgres::{Client, NoTls};

pub use self::meter::Cost;
use self::meter::Meter;
use crate::fan_out::{self, Items, Shape};
use crate::floors::ROWS_TO_A_COMMIT;
use crate::instances::{run_small, small};

const WORKERS: usize = 12;
/// The fewest jobs that a worker fetches at once, as Camunda's clients do by default.
const FETCH: usize = 10;
const LOCK: Duration = Duration::from_secs(600);

/// What is done on a fresh schema.
#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// Rows of 100 bytes with no engine, 1,000 to a statement and its commit.
    Floor,
    /// W5.
    Handler,
    /// The same fan-out, done by twelve workers.
    Workers {
        /// Over how many nodes they are spread, of which one owns the instance.
        nodes: usize,
        /// How many jobs they complete in one call.
        chunk: usize,
    },
    /// W4.
    Instances {
        /// How many run at a time.
        in_flight: usize,
    },
}

impl Load {
    /// Runs it once.
    ///
    /// # Errors
    /// Where it fails, or its output is wrong.
    pub async fn run(self, url: String, width: usize) -> Result<Cost> {
        let (session, connection) = tokio_postgres::connect(&url, NoTls).await?;
        tokio::spawn(connection);
        let (nodes, builder): (_, fn() -> _) = match self {
            Self::Floor => return floor(&session, width).await,
            Self::Workers { nodes, .. } => (nodes, Engine::builder),
            Self::Handler | Self::Instances { .. } => (1, fan_out::engine),
        };
        let scratch = PostgresStore::scratch(&url).await?;
        let (mut stores, mut engines) = (Vec::new(), Vec::new());
        for _ in 0..nodes {
            let store = Arc::new(scratch.connect().await?);
            engines.push(builder().store(store.clone()).build().await?);
            stores.push(store);
        }
        let first = engines.first().context("there is no node")?;
        first.deploy(Shape::Parallel.bundle()?.model(small()?)).await?;

        let meter = Meter::start(&session, &stores).await?;
        match self {
            Self::Instances { in_flight } => instances(first, width, in_flight).await?,
            Self::Workers { chunk, .. } => {
                let places = engines.iter().cycle().take(WORKERS).enumerate();
                let mut workers: JoinSet<_> = places
                    .map(|(number, it)| work(it.clone(), number.to_string(), chunk))
                    .collect();
                tokio::select! {
                    ended = wide(first, width) => ended?,
                    Some(failed) = workers.join_next() => failed??,
                }
            }
            _ => wide(first, width).await?,
        }
        let cost = meter.stop(width).await?;
        for engine in engines {
            engine.shutdown().await;
        }
        scratch.remove().await?;
        Ok(cost)
    }
}

async fn floor(session: &Client, width: usize) -> Result<Cost> {
    session.batch_execute("CREATE TABLE floor (id bigint PRIMARY KEY, body bytea)").await?;
    let insert = "INSERT INTO floor SELECT * FROM unnest($1::bigint[], $2::bytea[])";
    let (insert, body) = (session.prepare(insert).await?, &[7u8; 100][..]);
    let ids = Vec::from_iter(0..width as i64);
    let meter = Meter::start(session, &[]).await?;
    for ids in ids.chunks(ROWS_TO_A_COMMIT) {
        session.execute(&insert, &[&ids, &vec![body; ids.len()]]).await?;
    }
    let cost = meter.stop(width).await?;
    let count: i64 = session.query_one("SELECT count(*) FROM floor", &[]).await?.try_get(0)?;
    ensure!(count == width as i64, "rows are missing");
    session.batch_execute("DROP TABLE floor").await?;
    let statements = width.div_ceil(ROWS_TO_A_COMMIT) as f64 / width as f64;
    // An array's element has four bytes of length before it.
    Ok(Cost { statements, sent: (4 + size_of::<i64>() + 4 + body.len()) as f64, ..cost })
}

async fn wide(engine: &Engine, width: usize) -> Result<()> {
    let items = Items { items: (0..width as i64).collect() };
    let results: Vec<i64> = engine.start("wide", items).await?.outcome().await?.get("results")?;
    ensure!(results.into_iter().eq((0..width as i64).map(|n| n * 2)), "wrong results");
    Ok(())
}

async fn instances(engine: &Engine, count: usize, in_flight: usize) -> Result<()> {
    let caller = |first| {
        let engine = engine.clone();
        async move {
            for n in (first..count).step_by(in_flight) {
                run_small(&engine, n as i64).await?;
            }
            Ok(())
        }
    };
    JoinSet::from_iter((0..in_flight).map(caller)).join_all().await.into_iter().collect()
}

/// It ends only in an error.
async fn work(engine: Engine, name: String, chunk: usize) -> Result<()> {
    let topic = Topic::new("double", LOCK).variables(["n"]);
    let fetch = Fetch::new(&name, chunk.max(FETCH)).topic(topic).wait(LOCK);
    let double = |LockedJob { job, variables, .. }: &LockedJob| {
        let n = variables.get("n").and_then(Value::as_i64).context("a job has no number")?;
        anyhow::Ok((job.id, Map::from_iter([("n", Value::from(n * 2))])))
    };
    loop {
        for jobs in engine.fetch_and_lock(&fetch).await?.chunks(chunk) {
            let results = jobs.iter().map(double).collect::<Result<_>>()?;
            engine.complete_jobs(&name, results).await.into_iter().collect::<Result<(), _>>()?;
        }
    }
}
