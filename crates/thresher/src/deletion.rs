//! Deletes lists and instances in small commits, so that nothing else waits for the store.

use thresher_data_plane::{ListId, Timestamp};
use thresher_runtime::FactKind;
use thresher_store::Query;
use thresher_store::{Batch, ErrorKind, RowChange};

use crate::alarm::Alarm;
use crate::clock::{Clock, earlier};
use crate::error::Result;
use crate::idle::{TaskState, TrackedTask};
use crate::storage::{RETRY_PAUSE, Storage};
use crate::tables::TableName;
use crate::tables::{AdoptedLists, History, Instances, LooseLists, Pages, Table};

/// A row is read to be deleted, and one of a list may weigh a megabyte.
const HEAVY_ROWS_IN_A_COMMIT: usize = 32;
const ROWS_IN_A_COMMIT: usize = 1024;

/// The tables in which one call tree can have millions of rows.
const BULKY_TABLES: [TableName; 8] = {
    use TableName::*;
    [Pages, Iterations, History, Terms, Variables, Audit, Tasks, Incidents]
};

/// Deletes the lists that nothing holds, each once it is due.
pub(crate) async fn run(storage: &Storage, clock: &Clock, alarm: &Alarm, task: TrackedTask) {
    loop {
        let next = delete_loose_lists(storage, clock).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "the deletion of lists has to wait for the store");
            Some(clock.after(RETRY_PAUSE))
        });
        next.inspect(|next| alarm.set(*next));
        task.wait(TaskState::Idle, alarm.wait(clock)).await;
    }
}

/// Returns when the next one is due.
async fn delete_loose_lists(storage: &Storage, clock: &Clock) -> Result<Option<Timestamp>> {
    loop {
        let upload = storage.first(LooseLists::uploads()).await?;
        if let Some(row) = upload.as_ref().filter(|row| row.time() <= clock.now()) {
            release_upload(storage, row.list(), row.time()).await?;
            continue;
        }
        match storage.first(LooseLists::released()).await? {
            Some(row) if row.time() <= clock.now() => delete_list(storage, row.list()).await?,
            next => return Ok(earlier(upload.map(|it| it.time()), next.map(|it| it.time()))),
        }
    }
}

/// Where a store has one writer, the uploads that it finds on opening are nobody's.
pub(crate) async fn release_all_uploads(storage: &Storage) -> Result<()> {
    while let Some(row) = storage.first(LooseLists::uploads()).await? {
        release_upload(storage, row.list(), Timestamp::UNIX_EPOCH).await?;
    }
    Ok(())
}

/// Keeps any instance from adopting a list. Returns false where one has come first.
pub(crate) async fn release_upload(
    storage: &Storage,
    list: ListId,
    due: Timestamp,
) -> Result<bool> {
    let rows = vec![LooseLists::take_upload(list), LooseLists::put_released(list, due)];
    match storage.store.commit(Batch::of_rows(rows)).await {
        Err(error) if error.kind() == ErrorKind::Conflict => Ok(false),
        outcome => Ok(outcome.map(|()| true)?),
    }
}

pub(crate) async fn delete_list(storage: &Storage, list: ListId) -> Result<()> {
    delete_rows(storage, Pages::of(list).0, HEAVY_ROWS_IN_A_COMMIT).await?;
    Ok(storage.store.commit(Batch::of_rows(vec![LooseLists::delete_released(list)])).await?)
}

async fn delete_rows(storage: &Storage, query: Query, most: usize) -> Result<()> {
    let query = query.limit(most);
    loop {
        let rows = storage.store.rows(&query).await?;
        let deletions: Vec<_> = rows.into_iter().map(|row| RowChange::Delete(row.key)).collect();
        if deletions.is_empty() {
            return Ok(());
        }
        storage.store.commit(Batch::of_rows(deletions)).await?;
    }
}

pub(crate) async fn delete_rows_of(storage: &Storage, table: TableName, root: u64) -> Result<()> {
    let is_heavy = matches!(table, TableName::Pages | TableName::Iterations | TableName::History);
    delete_rows(
        storage,
        Query::of(table, root),
        if is_heavy { HEAVY_ROWS_IN_A_COMMIT } else { ROWS_IN_A_COMMIT },
    )
    .await
}

/// Deletes the bulk of a call tree, so that its purge is a small commit.
/// Its root stays listed, so a deletion that is interrupted can be done again.
pub(crate) async fn delete_bulk(storage: &Storage, root: u64) -> Result<()> {
    let of_root = Some(root);
    for row in storage.rows(AdoptedLists::all().of_root(of_root)).await? {
        delete_list(storage, AdoptedLists::id_for(row.id())).await?;
    }
    for table in BULKY_TABLES {
        delete_rows_of(storage, table, root).await?;
    }
    delete_rows(storage, Instances::called_in(root).0, ROWS_IN_A_COMMIT).await
}

/// The deletion of the called instances that ended in a row of history, which is being deleted.
pub(crate) async fn calls_ended_in(
    storage: &Storage,
    history: (u64, u64),
) -> Result<Vec<RowChange>> {
    use TableName::{BusinessKeys, Instances, Terms, Variables};
    let facts = match storage.find::<History>(history).await {
        Err(error) if !error.is_transient() => None,
        facts => facts?,
    };
    let ended = facts
        .into_iter()
        .flat_map(|it| it.0)
        .filter(|it| matches!(it.kind, FactKind::InstanceEnded { .. }));
    let mut deletions = Vec::new();
    for (root, id) in ended.map(|fact| fact.instance.numbers()) {
        for table in [Instances, BusinessKeys, Terms, Variables] {
            let rows = storage.store.rows(&Query::one(table, root, id)).await?;
            deletions.extend(rows.into_iter().map(|row| RowChange::Delete(row.key)));
        }
    }
    Ok(deletions)
}
