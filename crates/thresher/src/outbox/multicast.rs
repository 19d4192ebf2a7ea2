//! One message for many receivers, all or none.

use std::sync::Arc;
use std::time::Duration;

use thresher_data_plane::Map;
use thresher_runtime::Command;
use thresher_store::Batch;

use super::{Delivery, Receiver, start_by_message};
use crate::actor::Actors;
use crate::error::Result;
use crate::request::{Apply, with_transient};
use crate::routing::ask;
use crate::tables::{ConsumedRow, Outbox, OutboxEntry, StoredMessage};

/// The sender delivers the copies itself, so that it can say who got one. What it has not
/// delivered after this long, as after a crash, the dispatcher does.
pub(super) const SENDERS_TURN: Duration = Duration::from_secs(10);

pub(crate) async fn send_to_all(
    actors: &Arc<Actors>,
    receivers: Vec<Receiver>,
    StoredMessage { name, payload, by, .. }: &StoredMessage,
    transient: &Map,
    start: Option<StoredMessage>,
) -> Result<Vec<Delivery>> {
    let Actors { storage, notifier, clock, .. } = &**actors;
    let copy = |it: &Receiver| OutboxEntry::ToWait {
        wait: it.wait,
        name: name.clone(),
        payload: payload.clone(),
    };
    let entries: Vec<_> =
        start.iter().cloned().map(OutboxEntry::ToStart).chain(receivers.iter().map(copy)).collect();
    let (first, due) =
        (storage.reserve(entries.len() as u64 + 1).await?, clock.after(SENDERS_TURN));
    storage.commit(Batch::of_rows(Outbox::put_copies(first, entries, payload, due)?)).await?;
    notifier.announce_outbox_entries();

    // From here on, a copy that meets a failure stays in the outbox, and counts as sent.
    let (mut deliveries, mut undeliverable) = (Vec::new(), Vec::new());
    for (receiver, number) in receivers.into_iter().zip(first + u64::from(start.is_some())..) {
        let (wait, consumed) = (receiver.wait, Some(ConsumedRow::Outbox(number)));
        let command = Command::Deliver { wait, name: name.clone(), payload: payload.clone() };
        let apply = Apply { command: with_transient(command, transient), consumed, by: by.clone() };
        match ask(actors, wait.root(), apply).await {
            Err(error) if error.is_gone() => undeliverable.push(Outbox::delete(number)),
            _ => deliveries.push(Delivery::Received(receiver)),
        }
    }
    if let Some(message) = start {
        match start_by_message(actors, &message, Some(ConsumedRow::Outbox(first))).await {
            Ok(Some(instance)) => deliveries.push(Delivery::Started(instance)),
            Ok(None) => undeliverable.push(Outbox::delete(first)),
            Err(error) => tracing::warn!(%error, "a start by message has to wait"),
        }
    }
    if !undeliverable.is_empty() {
        // Where this fails, the dispatcher finds that nobody takes them.
        drop(storage.store.commit(Batch::of_rows(undeliverable)).await);
    }
    Ok(deliveries)
}
