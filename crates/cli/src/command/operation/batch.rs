//! One change to all instances of a process.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use thresher::Summary;
use thresher::{BatchOperation, Engine, InstanceFilter, InstanceId, InstanceState, Paging, Repair};

use super::{Change, Version};
use crate::output::{counted, one_line};
use crate::store;

/// The most instances that the engine takes in one batch.
const BATCH_SIZE: usize = 100_000;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) async fn apply(engine: &Engine, version: &Version, change: Change) -> Result<String> {
    let operation = change.for_batch(engine, &version.process).await?;
    let instances = select(engine, version, &operation).await?;
    ensure!(!instances.is_empty(), "`{version}` has no instance that this applies to");
    if let BatchOperation::Repair(repair) = &operation
        && matches!(&**repair, Repair::Migrate(migration) if migration.is_dry_run)
    {
        return dry_run(engine, &instances, repair).await;
    }
    let mut numbers = Vec::new();
    for chunk in instances.chunks(BATCH_SIZE) {
        numbers.push(engine.start_batch(operation.clone(), chunk.to_vec()).await?);
    }
    finish(engine, &numbers).await
}

/// The ended instances for a deletion, and otherwise the running ones, oldest first.
async fn select(
    engine: &Engine,
    version: &Version,
    operation: &BatchOperation,
) -> Result<Vec<InstanceId>> {
    let definition = version.definition(engine).await?.id();
    let is_deletion = matches!(operation, BatchOperation::Delete);
    let target = match operation {
        BatchOperation::Repair(repair) if let Repair::Migrate(migration) = &**repair => {
            Some(migration.to)
        }
        _ => None,
    };
    let wanted = |it: Summary| {
        let is_named = it.process == version.process
            && (version.number.is_none() || it.definition == definition);
        (is_named && it.ended.is_some() == is_deletion && Some(it.definition) != target)
            .then_some(it.id)
    };
    if is_deletion {
        return list(engine, &InstanceFilter::default().process(&version.process), wanted).await;
    }
    let running = InstanceFilter::default()
        .state(InstanceState::Active)
        .with_called()
        .process(&version.process);
    let mut instances = list(engine, &running, wanted).await?;
    instances
        .extend(engine.repeated_calls(&running, usize::MAX).await?.into_iter().filter_map(wanted));
    instances.sort();
    Ok(instances)
}

async fn list(
    engine: &Engine,
    filter: &InstanceFilter,
    wanted: impl Fn(Summary) -> Option<InstanceId>,
) -> Result<Vec<InstanceId>> {
    let (mut instances, mut next) = (Vec::new(), Some(Paging::first(1000)));
    while let Some(paging) = next {
        let page = engine.instances(filter, paging).await?;
        next = page.next.map(|cursor| paging.after(cursor));
        instances.extend(store::readable(page).into_iter().filter_map(&wanted));
    }
    instances.sort();
    Ok(instances)
}

async fn dry_run(engine: &Engine, instances: &[InstanceId], repair: &Repair) -> Result<String> {
    let mut refusals = Vec::new();
    for id in instances {
        let verdict = engine.instance(*id).repair(repair.clone()).await;
        refusals.extend(verdict.err().map(|error| failure_line(*id, &error.to_string())));
    }
    let (able, all) = (instances.len() - refusals.len(), counted(instances.len(), "instance"));
    let answer = format!("{able} of {all} can migrate{}", refusals.concat());
    if refusals.is_empty() { Ok(answer) } else { bail!(answer) }
}

pub(super) async fn finish_all(engine: &Engine) -> Result<String> {
    let batches = engine.batches(Paging::ALL).await?.items;
    match &Vec::from_iter(batches.iter().filter(|it| it.pending > 0).map(|it| it.number))[..] {
        [] => Ok("every batch has finished".to_owned()),
        unfinished => finish(engine, unfinished).await,
    }
}

/// Waits for batches, and fails if they could not change an instance.
async fn finish(engine: &Engine, numbers: &[u64]) -> Result<String> {
    let (mut reports, mut failed) = (Vec::new(), 0);
    for number in numbers {
        while engine.batch(*number).await?.pending > 0 {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        failed += engine.batch(*number).await?.failed;
        reports.push(report(engine, *number, Paging::ALL).await?);
    }
    if failed == 0 { Ok(reports.join("\n")) } else { bail!(reports.join("\n")) }
}

/// How a batch stands, and some of the instances that it could not change.
pub(crate) async fn report(engine: &Engine, number: u64, failures: Paging) -> Result<String> {
    let batch = engine.batch(number).await?;
    let changed = batch.total.saturating_sub(batch.pending + batch.failed);
    let mut report =
        format!("batch {number} has changed {changed} of {}", counted(batch.total, "instance"));
    if batch.pending > 0 {
        report += &format!(", and has {} to go", batch.pending);
    }
    for failure in engine.batch_failures(number, failures).await?.items {
        report += &failure_line(failure.instance, &failure.reason);
    }
    Ok(report)
}

fn failure_line(instance: InstanceId, reason: &str) -> String {
    format!("\n  instance {}: {}", instance.short(), one_line(reason))
}
