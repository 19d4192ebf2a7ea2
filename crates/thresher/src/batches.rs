//! Carries out batches. Each instance's commit takes its item, so it is changed once.

use std::sync::Arc;

use futures_util::future::try_join_all;
use rustc_hash::FxHashMap;
use thresher_runtime::Command;
use thresher_store::Batch;

use crate::actor::Actors;
use crate::error::{Error, Result};
use crate::idle::{TaskState, TrackedTask};
use crate::request::Apply;
use crate::storage::Leader;
use crate::storage::RETRY_PAUSE;
use crate::tables::{
    BatchFailure, BatchItems, BatchOperation, Batches, ConsumedRow, Row, StoredBatch,
};
use crate::{chunked_command, delete_instance};

const AT_ONCE: usize = 64;

pub(crate) async fn run(actors: Arc<Actors>, task: TrackedTask) {
    let Actors { notifier, clock, .. } = &*actors;
    loop {
        if let Err(error) = carry_out_all(&actors).await {
            tracing::warn!(%error, "batches have to wait for the store");
            notifier.batches.set(clock.after(RETRY_PAUSE));
        }
        task.wait(TaskState::Idle, notifier.batches.wait(clock)).await;
    }
}

async fn carry_out_all(actors: &Arc<Actors>) -> Result<()> {
    let (storage, mut batches, mut lease) = (&actors.storage, FxHashMap::default(), None);
    while let items @ [_, ..] = &storage.rows(BatchItems::pending(None).limit(AT_ONCE)).await?[..] {
        if storage.cluster().is_some() && lease.is_none() {
            let Ok(won) = storage.elect(Leader::Batches).await? else { return Ok(()) };
            lease = Some(won);
        }
        for number in items.iter().map(Row::root) {
            if let std::collections::hash_map::Entry::Vacant(entry) = batches.entry(number) {
                entry.insert(
                    storage
                        .find::<Batches>((number, 0))
                        .await?
                        .ok_or_else(|| Error::unknown("batch", number))?,
                );
            }
        }
        try_join_all(items.iter().map(|item| carry_out(actors, item, &batches[&item.root()])))
            .await?;
    }
    match lease {
        Some(lease) => Ok(storage.store.release(lease).await?),
        None => Ok(()),
    }
}

async fn carry_out(
    actors: &Arc<Actors>,
    item: &Row<BatchItems>,
    batch: &StoredBatch,
) -> Result<()> {
    let (instance, by, place) = (item.body()?.instance, batch.by.clone(), (item.root(), item.id()));
    let command = match batch.operation.clone() {
        BatchOperation::Repair(repair) => Some(Command::Repair(instance, repair)),
        BatchOperation::Modify(written, removed) => {
            Some(Command::Set { instance, written, removed })
        }
        BatchOperation::Retry(mut choice) => {
            choice.instance = Some(instance);
            Some(Command::Retry(choice))
        }
        BatchOperation::Cancel => Some(Command::Cancel(instance)),
        BatchOperation::Delete => None,
    };
    let consumed = Some(ConsumedRow::BatchItem(place.0, place.1));
    let outcome = match command {
        Some(command) => {
            chunked_command::apply(actors, instance.root(), Apply { command, consumed, by })
                .await
                .map(drop)
        }
        None => {
            delete_instance::delete(actors, instance, by, vec![BatchItems::take_pending(place)])
                .await
        }
    };
    match outcome {
        Err(error) if !error.is_transient() => {
            let failure = BatchFailure { instance, reason: error.to_string() };
            let rows =
                vec![BatchItems::take_pending(place), BatchItems::put_failed(place, &failure)?];
            Ok(actors.storage.commit(Batch::of_rows(rows)).await?)
        }
        outcome => outcome,
    }
}
