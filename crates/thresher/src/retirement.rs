//! Ends and deletes call trees by their rows alone, so that it works where their records are damaged.

use std::sync::Arc;

use thresher_data_plane::Name;
use thresher_runtime::Place;
use thresher_runtime::{IncidentState, InstanceId, InstanceState, TaskState};
use thresher_store::{Acquired, Batch, RowChange};

use crate::actor::Actors;
use crate::deletion;
use crate::error::{Error, ErrorKind, Result};
use crate::request::ReadSummary;
use crate::routing::ask;
use crate::storage::{PAGE, Storage};
use crate::tables::{
    Attempts, AuditEntry, Due, Ended, Incidents, Instances, Operation, Table, Tasks,
};
use crate::tables::{Field, TableName, Terms};

/// The tables in which only a running call tree has rows.
const OPEN_TABLES: [TableName; 9] = {
    use TableName::*;
    [Jobs, Locks, Audiences, Subscriptions, Signals, Elements, OpenJobs, HeldJobs, Unindexed]
};

/// Cancels a root that cannot be loaded. Where it is not one, the error is `refusal`.
pub(crate) async fn cancel_damaged(
    actors: &Actors,
    id: InstanceId,
    by: Option<Name>,
    refusal: Error,
) -> Result<()> {
    let (storage, root, now) = (&*actors.storage, id.numbers().0, actors.clock.now());
    let stored = storage.find::<Instances>(id.numbers()).await?.map(|it| it.summary);
    let is_active =
        stored.is_some_and(|it| it.state == InstanceState::Active && id.refers_to(it.id));
    if !is_active || storage.is_read_only() || actors.registry.contains(root) {
        return Err(refusal);
    }
    // The raised fence shuts out any node that still has it in memory.
    let Acquired::Owned(lease, _) = storage.store.acquire(root).await? else { return Err(refusal) };
    let of_root = Some(root);
    for table in OPEN_TABLES {
        deletion::delete_rows_of(storage, table, root).await?;
    }
    let catalog = actors.catalog.current().await?;
    let process_of =
        |place: &Place| catalog.definition(place.definition).map_or("", |it| it.process().id());
    rewrite::<Tasks>(storage, root, |mut task, rows| {
        if task.state == TaskState::Open {
            (task.state, task.closed) = (TaskState::Withdrawn, Some(now));
        }
        Terms::of_task(&task, process_of(&task.place), rows);
        Tasks::put(&task).ok()
    })
    .await?;
    rewrite::<Incidents>(storage, root, |mut incident, rows| {
        if incident.state == IncidentState::Open {
            (incident.state, incident.closed) = (IncidentState::Cancelled, Some(now));
        }
        Terms::of_incident(&incident, process_of(&incident.place), rows);
        Incidents::put(&incident).ok()
    })
    .await?;
    let entry = AuditEntry::new(Operation::Cancel, by, now).change("state", "active", "cancelled");
    let mut batch = Batch::of_rows(vec![
        Due::set(root, None),
        Field::Iterating.set(id.numbers(), None),
        Field::RepeatedCalls.set((root, 0), None),
        Attempts::set(root, 0)?,
        Ended::put(root, true, now),
    ]);
    batch.rows.push(storage.audit(&AuditEntry { instance: Some(id), ..entry }).await?);
    for mut row in storage
        .rows(Instances::all().of_root(of_root))
        .await?
        .iter()
        .filter_map(|it| it.body().ok())
    {
        if row.summary.state == InstanceState::Active {
            (row.summary.state, row.summary.ended) = (InstanceState::Cancelled, Some(now));
            Terms::of_instance(&row.summary, &mut batch.rows);
            batch.rows.push(Instances::put(row.summary, row.variables)?);
        }
    }
    batch.lease = Some(lease);
    storage.commit(batch).await?;
    Ok(storage.store.release(lease).await?)
}

/// Replaces each of a root's rows in a table. One that is damaged, or gets no new form, is deleted.
async fn rewrite<T: Table>(
    storage: &Storage,
    root: u64,
    new: impl Fn(T::Body, &mut Vec<RowChange>) -> Option<RowChange>,
) -> Result<()> {
    let mut scan = storage.scan(T::all().of_root(Some(root)).limit(PAGE));
    while let page @ [_, ..] = &scan.next_page().await?[..] {
        let mut rows = Vec::new();
        for row in page {
            let own = row.body().ok().and_then(|body| new(body, &mut rows));
            rows.push(own.unwrap_or_else(|| RowChange::Delete(row.0.key.clone())));
        }
        storage.commit(Batch::of_rows(rows)).await?;
    }
    Ok(())
}

/// Deletes a call tree that has ended or is damaged. `rows` are written in the last commit.
pub(crate) async fn delete(
    actors: &Arc<Actors>,
    id: InstanceId,
    by: Option<Name>,
    mut rows: Vec<RowChange>,
) -> Result<()> {
    let (storage, root) = (&*actors.storage, id.numbers().0);
    if !id.is_root() {
        return Err(ErrorKind::Invalid
            .because(format!("instance {id} is deleted with its root, {}", id.root())));
    }
    let row = storage.first(Instances::all().of_root(Some(root))).await?;
    match row.ok_or_else(|| Error::unknown("instance", id))?.body().map(|it| it.summary) {
        Ok(summary) if !id.refers_to(summary.id) => return Err(Error::unknown("instance", id)),
        Ok(summary) if summary.state != InstanceState::Active => {}
        _ => match ask(actors, id, ReadSummary { id }).await {
            Ok(Some(summary)) if summary.state == InstanceState::Active => {
                return Err(ErrorKind::Invalid
                    .because(format!("instance {id} is running; cancel it first")));
            }
            Err(error) if error.is_transient() => return Err(error),
            _ => {}
        },
    }
    deletion::delete_bulk(storage, root).await?;
    let entry = AuditEntry::new(Operation::Delete, by, actors.clock.now());
    rows.push(storage.audit(&AuditEntry { instance: Some(id), ..entry }).await?);
    let mut batch = Batch::of_rows(rows);
    batch.purged.push(root);
    storage.commit(batch).await?;
    actors.registry.evict(root);
    Ok(())
}
