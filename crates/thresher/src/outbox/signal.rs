//! A signal reaches all who wait for it, and is not buffered.

use thresher_data_plane::{Map, Name};
use thresher_runtime::InstanceId;
use thresher_store::{Batch, RowChange};

use crate::actor::Actors;
use crate::error::Result;
use crate::tables::{Chain, Outbox};
use crate::tables::{OutboxEntry, Signals};
use crate::tenants::Tenants;

/// Enqueues a copy for each call tree that waits and each process that starts on it, all or none,
/// and together with `rows`.
pub(crate) async fn broadcast(
    Actors { storage, catalog, notifier, clock, .. }: &Actors,
    name: Name,
    payload: Map,
    (from, tenants, chain): (Option<InstanceId>, &Tenants, Chain),
    mut rows: Vec<RowChange>,
) -> Result<()> {
    let mut entries = Vec::new();
    for row in storage.rows(Signals::select(&name)).await? {
        let to = InstanceId::of_root(row.root());
        if from.is_none_or(|from| !to.refers_to(from))
            && catalog.admits_tree(tenants, row.root()).await?
        {
            entries.push(OutboxEntry::Signal { name: name.clone(), payload: payload.clone(), to });
        }
    }
    let catalog = catalog.current().await?;
    let chain = chain.times(catalog.signal_starts(&name).len());
    let starts = catalog.signal_starts(&name).iter().filter(|(id, _)| catalog.is_of(tenants, *id));
    entries.extend(starts.map(|&(definition, event)| OutboxEntry::Start {
        definition,
        event,
        payload: payload.clone(),
        timer: None,
        chain,
    }));
    let first = storage.reserve(entries.len() as u64 + 1).await?;
    rows.extend(Outbox::put_copies(first, entries, &payload, clock.now())?);
    storage.commit(Batch::of_rows(rows)).await?;
    notifier.announce_outbox_entries();
    Ok(())
}
