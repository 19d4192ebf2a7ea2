//! A signal reaches all who wait for it, and is not buffered.

use thresher_data_plane::{Map, Name};
use thresher_runtime::InstanceId;
use thresher_store::Batch;

use crate::actor::Actors;
use crate::error::Result;
use crate::tables::{Chain, Outbox};
use crate::tables::{ConsumedRow, OutboxEntry, Signals};

/// Enqueues a copy for each call tree that waits and each process that starts on it, all or none.
pub(crate) async fn broadcast(
    Actors { storage, catalog, notifier, clock, .. }: &Actors,
    name: Name,
    payload: Map,
    (from, chain): (Option<InstanceId>, Chain),
    consumed: Option<ConsumedRow>,
) -> Result<()> {
    let waiting = storage.rows(Signals::select(&name)).await?;
    let receivers = waiting.iter().map(|row| InstanceId::of_root(row.root()));
    let copies = receivers
        .filter(|to| from.is_none_or(|from| !to.refers_to(from)))
        .map(|to| OutboxEntry::Signal { name: name.clone(), payload: payload.clone(), to });
    let catalog = catalog.current().await?;
    let chain = chain.times(catalog.signal_starts(&name).len());
    let starts = catalog.signal_starts(&name).iter().map(|&(definition, event)| {
        OutboxEntry::Start { definition, event, payload: payload.clone(), timer: None, chain }
    });
    let entries: Vec<_> = copies.chain(starts).collect();
    let mut rows = consumed.map(ConsumedRow::changes).unwrap_or_default();
    let first = storage.reserve(entries.len() as u64 + 1).await?;
    rows.extend(Outbox::put_copies(first, entries, &payload, clock.now())?);
    storage.commit(Batch::of_rows(rows)).await?;
    notifier.announce_outbox_entries();
    Ok(())
}
