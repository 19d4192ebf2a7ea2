//! One change to all instances of a process.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use thresher::{BatchOperation, Engine, InstanceFilter, InstanceId, InstanceState, Paging, Repair};

use super::{Change, Version};
use crate::output::{counted, one_line};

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
    for lot in instances.chunks(BATCH_SIZE) {
        numbers.push(engine.start_batch(operation.clone(), lot.to_vec()).await?);
    }
    finish(engine, &numbers).await
}

/// The ended instances for a deletion, and otherwise the running ones.
async fn select(
    engine: &Engine,
    version: &Version,
    operation: &BatchOperation,
) -> Result<Vec<InstanceId>> {
    let mut filter = InstanceFilter::default().process(&version.process);
    let definition = version.definition(engine).await?.id();
    if version.number.is_some() {
        filter = filter.definition(definition);
    }
    let is_deletion = matches!(operation, BatchOperation::Delete);
    if !is_deletion {
        filter = filter.state(InstanceState::Active).with_called();
    }
    let target = match operation {
        BatchOperation::Repair(repair) if let Repair::Migrate(migration) = &**repair => {
            Some(migration.to)
        }
        _ => None,
    };
    let (mut instances, mut cursor) = (Vec::new(), None);
    loop {
        let page = engine.instances(&filter, Paging::first(1000).after(cursor)).await?;
        let wanted = page
            .items
            .iter()
            .filter(|it| it.ended.is_some() == is_deletion && Some(it.definition) != target);
        instances.extend(wanted.map(|it| it.id));
        cursor = page.next;
        if cursor.is_none() {
            instances.reverse();
            return Ok(instances);
        }
    }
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
