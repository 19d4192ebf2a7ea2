//! Deletes a call tree on an operator's word.

use std::sync::Arc;

use thresher_data_plane::Name;
use thresher_runtime::{InstanceId, InstanceState};
use thresher_store::{Batch, RowChange};

use crate::actor::Actors;
use crate::deletion;
use crate::error::{Error, ErrorKind, Result};
use crate::request::ReadSummary;
use crate::routing::ask;
use crate::tables::{AuditEntry, Instances, Operation, Table};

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
