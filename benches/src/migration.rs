//! Migrating a fan-out that is half done.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use thresher::model::{Activity, Job, Process};
use thresher::{DefinitionId, Engine, Map, Migration, Repair};

use crate::fan_out::each;
use crate::paged::{check, fetch, open, start};

const MIGRATIONS: usize = 21;

async fn deploy(engine: &Engine, id: &str) -> Result<DefinitionId> {
    let work = Activity::job(id, Job::on(id)).multi_instance(each());
    engine.deploy(Process::builder("wide").then(work).build()?).await?;
    Ok(engine.latest("wide").await?.id())
}

async fn work(engine: &Engine, topic: &str, mut left: usize) -> Result<()> {
    while left > 0 {
        let jobs = fetch(engine, topic, left.min(1000)).await?;
        left -= jobs.len();
        let results = jobs.iter().map(|it| {
            let n = it.variables.get("n")?.as_i64()?;
            Some((it.job.id, Map::from_iter([("n", n * 2)])))
        });
        let results = results.collect::<Option<_>>().context("a job has no number")?;
        engine.complete_jobs("bench", results).await.into_iter().collect::<Result<(), _>>()?;
    }
    Ok(())
}

/// The median time of going to and fro between two versions, on SQLite. The second half of the
/// jobs must then come under the new topic.
pub(crate) async fn half_done(width: usize) -> Result<Duration> {
    let folder = tempfile::tempdir()?;
    let engine = open(&folder).await?;
    let old = deploy(&engine, "old").await?;
    let instance = start(&engine, width).await?;
    work(&engine, "old", width / 2).await?;
    let new = deploy(&engine, "new").await?;

    let mut times = Vec::new();
    for (to, ids) in
        [(new, ("old", "new")), (old, ("new", "old"))].into_iter().cycle().take(MIGRATIONS)
    {
        let migration =
            Migration { renamed: [(ids.0.into(), ids.1.into())].into(), ..Migration::to(to) };
        let began = Instant::now();
        instance.repair(Repair::Migrate(migration)).await?;
        times.push(began.elapsed());
    }
    ensure!(instance.summary().await?.definition == new, "it has not migrated");
    work(&engine, "new", width - width / 2).await?;
    check(&engine, &instance, width).await?;
    engine.shutdown().await;
    times.sort();
    Ok(times[MIGRATIONS / 2])
}
