//! A batch of migrations whose command is killed.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use thresher::model::{Activity, Process, UserTask};
use thresher::{Engine, InstanceFilter, Operation, Paging, store};
use tokio::task::JoinSet;

use crate::Setup;

async fn deploy(engine: &Engine, task: &str) -> Result<()> {
    let ask = Activity::user(task, UserTask::default());
    Ok(engine.deploy(Process::builder("claim").then(ask).build()?).await.map(drop)?)
}

async fn prepare(location: &str, count: usize) -> Result<()> {
    let engine = Engine::builder().store(store::open(location).await?).build().await?;
    deploy(&engine, "old").await?;
    let mut starts = JoinSet::new();
    for engine in vec![engine.clone(); count] {
        if starts.len() == 500 {
            starts.join_next().await.transpose()?.transpose()?;
        }
        starts.spawn(async move { engine.start("claim", ()).await.map(drop) });
    }
    starts.join_all().await.into_iter().collect::<Result<(), _>>()?;
    deploy(&engine, "new").await?;
    engine.shutdown().await;
    Ok(())
}

pub(super) async fn run(setup: &Setup) -> Result<()> {
    let (folder, count) = (tempfile::tempdir()?, setup.size(10_000));
    let location = folder.path().join("s.db").display().to_string();
    prepare(&location, count).await?;
    let thresher = |arguments: &str| {
        let mut command = Command::new(setup.command()?);
        command.args(arguments.split(' ')).args(["--store", &location]).stdout(Stdio::null());
        anyhow::Ok(command)
    };
    let reader = Engine::builder().store(store::open_read_only(&location).await?).build().await?;
    let pending =
        async || anyhow::Ok(reader.batches(Paging::ALL).await?.items.first().map(|it| it.pending));

    let began = Instant::now();
    let mut migrating = thresher("migrate --all claim --rename old=new")?.spawn()?;
    while pending().await?.is_none_or(|left| left > count as u64 * 2 / 3)
        && migrating.try_wait()?.is_none()
    {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    migrating.kill().and_then(|()| migrating.wait())?;
    let left = pending().await?.unwrap_or(0);
    ensure!(left > 0, "the batch was over before the kill");
    ensure!(thresher("batches --finish")?.status()?.success(), "the batch did not finish");
    let seconds = began.elapsed().as_secs_f64();

    let moved = InstanceFilter::default().definition(reader.latest("claim").await?.id());
    ensure!(reader.instances(&moved, Paging::ALL).await?.items.len() == count, "some were left");
    let entries = reader.audit(None, Paging::ALL).await?.items;
    let recorded = entries.iter().filter(|it| it.operation == Operation::Migrate).count();
    ensure!(recorded == count, "{recorded} migrations were recorded");
    let what = format!("a batch of {count} migrations, killed with {left} to go ({seconds:.1} s)");
    println!("| {what}: instances missed or changed twice | 0 | 0 | met |");
    Ok(())
}
