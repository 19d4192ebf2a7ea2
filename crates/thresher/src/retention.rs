//! Deletes the instances that ended long enough ago.

use std::sync::Arc;
use std::time::Duration;

use thresher_data_plane::Timestamp;
use thresher_store::Batch;

use crate::actor::Actors;
use crate::clock::{earlier, later};
use crate::deletion;
use crate::error::Result;
use crate::idle::{TaskState, TrackedTask};
use crate::storage::RETRY_PAUSE;
use crate::tables::{Ended, Row};

const PURGES_IN_A_COMMIT: usize = 32;

pub(crate) async fn run(actors: Arc<Actors>, task: TrackedTask) {
    let (alarm, clock) = (&actors.notifier.retention, &actors.clock);
    loop {
        let next = delete_all_expired(&actors).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "the deletion of ended instances has to wait for the store");
            Some(clock.after(RETRY_PAUSE))
        });
        next.inspect(|next| alarm.set(*next));
        task.wait(TaskState::Idle, alarm.wait(clock)).await;
    }
}

/// Returns when the next one expires.
async fn delete_all_expired(actors: &Actors) -> Result<Option<Timestamp>> {
    let (declared, mut next) = (actors.catalog.current().await?.times_to_live(), None);
    for days in declared {
        if let Some(retention) = actors.settings.retention.of(days) {
            next = earlier(next, delete_expired(actors, days, retention).await?);
        }
    }
    Ok(next)
}

/// The same among those whose process declares this time to live.
async fn delete_expired(
    Actors { storage, clock, .. }: &Actors,
    days: Option<u32>,
    retention: Duration,
) -> Result<Option<Timestamp>> {
    let expiry = |row: &Row<Ended>| later(row.time(), retention);
    loop {
        let oldest = storage.rows(Ended::oldest(days).limit(PURGES_IN_A_COMMIT)).await?;
        let mut expired = Vec::new();
        for row in oldest.iter().filter(|it| expiry(it) <= clock.now()) {
            if row.body().unwrap_or(true) {
                deletion::delete_bulk(storage, row.root()).await?;
            }
            expired.push(row.root());
        }
        if expired.is_empty() {
            return Ok(oldest.first().map(expiry));
        }
        storage.store.commit(Batch::of_purges(expired)).await?;
    }
}
