//! Deletes the instances that ended long enough ago.

use std::time::Duration;

use thresher_data_plane::Timestamp;
use thresher_store::Batch;

use crate::alarm::Alarm;
use crate::clock::{Clock, later};
use crate::deletion;
use crate::error::Result;
use crate::idle::{TaskState, TrackedTask};
use crate::storage::{RETRY_PAUSE, Storage};
use crate::tables::{Ended, Row};

const PURGES_IN_A_COMMIT: usize = 32;

pub(crate) async fn run(
    storage: &Storage,
    clock: &Clock,
    alarm: &Alarm,
    retention: Duration,
    task: TrackedTask,
) {
    loop {
        let next = delete_expired(storage, clock, retention).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "the deletion of ended instances has to wait for the store");
            Some(clock.after(RETRY_PAUSE))
        });
        next.inspect(|next| alarm.set(*next));
        task.wait(TaskState::Idle, alarm.wait(clock)).await;
    }
}

/// Returns when the next one expires.
async fn delete_expired(
    storage: &Storage,
    clock: &Clock,
    retention: Duration,
) -> Result<Option<Timestamp>> {
    let expiry = |row: &Row<Ended>| later(row.time(), retention);
    loop {
        let oldest = storage.rows(Ended::oldest().limit(PURGES_IN_A_COMMIT)).await?;
        let mut expired = Vec::new();
        for row in oldest.iter().filter(|it| expiry(it) <= clock.now()) {
            if row.id() != 0 {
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
