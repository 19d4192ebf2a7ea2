//! A signal reaches all who wait for it, and is not buffered.

use std::sync::Arc;

use thresher_data_plane::{Map, Name};
use thresher_runtime::{Command, InstanceId};
use thresher_store::{Batch, List, Query};

use super::{Letter, Receipt, announce};
use crate::request::{Apply, ask};
use crate::shared::Shared;
use crate::{ErrorKind, Result};

/// Posts a copy for each call tree that waits and each process that starts on it, all or none.
pub(crate) async fn broadcast(
    shared: &Shared,
    name: Name,
    payload: Map,
    from: Option<InstanceId>,
    receipt: Option<Receipt>,
) -> Result<()> {
    let waiting = shared.store.rows(&Query::oldest(List::Signals, name.clone(), "")).await?;
    let receivers = waiting.iter().map(|row| InstanceId::of_root(row.key.instance));
    let copies = receivers
        .filter(|to| from.is_none_or(|from| !to.refers_to(from)))
        .map(|to| Letter::Signal { name: name.clone(), payload: payload.clone(), to });
    let edition = shared.edition().await?;
    let starts = edition.signal_starts(&name).iter().map(|&(definition, event)| Letter::Start {
        definition,
        event,
        payload: payload.clone(),
        timer: None,
    });
    let letters: Vec<_> = copies.chain(starts).collect();
    let (first, now) = (shared.reserve(letters.len() as u64).await?, shared.clock.now());
    let mut rows = receipt.map(Receipt::changes).unwrap_or_default();
    rows.extend(letters.iter().zip(first..).map(|(letter, id)| letter.posted(id, now)));
    shared.commit(Batch::of_rows(rows)).await?;
    announce(shared);
    Ok(())
}

/// Returns whether the letter still has to be deleted, its receiver having gone.
pub(super) async fn deliver(
    shared: &Arc<Shared>,
    name: Name,
    payload: Map,
    to: InstanceId,
    receipt: Receipt,
) -> Result<bool> {
    let apply = Apply { command: Command::Signal(name, payload), receipt: Some(receipt) };
    match ask(shared, to, apply).await {
        Ok(_) => Ok(false),
        Err(error) if matches!(error.kind(), ErrorKind::Unknown | ErrorKind::Closed) => Ok(true),
        Err(error) => Err(error),
    }
}
