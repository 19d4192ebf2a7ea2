//! Cancels a call tree whose records are damaged, by its rows alone.

use thresher_data_plane::Name;
use thresher_runtime::Place;
use thresher_runtime::{IncidentState, InstanceId, InstanceState, TaskState};
use thresher_store::{Acquired, Batch, RowChange};

use crate::actor::Actors;
use crate::deletion;
use crate::error::{Error, ErrorKind, Result};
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
pub(crate) async fn cancel(
    actors: &Actors,
    id: InstanceId,
    by: Option<Name>,
    refusal: Error,
) -> Result<()> {
    let (storage, root, now) = (&*actors.storage, id.numbers().0, actors.clock.now());
    let stored = storage.find::<Instances>(id.numbers()).await?.map(|it| it.summary);
    let state = stored.filter(|it| id.refers_to(it.id)).map(|it| it.state);
    if state.is_some_and(|it| it != InstanceState::Active) {
        return Err(ErrorKind::Closed.because(format!("instance {id} has ended")));
    }
    if state.is_none() || storage.is_read_only() || actors.registry.contains(root) {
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
        |place: &Place| catalog.definition(place.definition).map_or("", |it| it.process_id());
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
        Field::Timers.set(id.numbers(), None),
        Ended::put(root, true, now, None)?,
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
