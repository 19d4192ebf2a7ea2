//! Commits whose outcome the engine was not told: the answer was lost, or the caller left.
//!
//! Such a commit may have brought outbox entries, timers, jobs, a deployment or a data store's
//! value, and may still. Nobody has announced those, so the engine looks, less and less often.

use std::time::Duration;

use parking_lot::Mutex;
use thresher_data_plane::Timestamp;
use thresher_store::{Error, ErrorKind};

use super::RETRY_PAUSE;
use crate::alarm::Alarm;
use crate::clock::Clock;
use crate::error::Result;
use crate::idle::{TaskState, TrackedTask};

/// By the store's contract, no batch lands later than this.
const LATEST_LANDING: Duration = Duration::from_secs(120);

pub(crate) struct UncertainCommits {
    clock: Clock,
    /// The time of the latest, until it can no longer land.
    latest: Mutex<Option<Timestamp>>,
    alarm: Alarm,
}

/// Counts its commit as uncertain when it is dropped.
struct Unanswered<'a>(&'a UncertainCommits);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        *self.0.latest.lock() = Some(self.0.clock.now());
        self.0.alarm.set(self.0.clock.after(RETRY_PAUSE));
    }
}

impl UncertainCommits {
    pub(super) fn new(clock: Clock) -> Self {
        Self { clock, latest: Mutex::new(None), alarm: Alarm::default() }
    }

    pub(crate) fn may_land(&self) -> bool {
        self.latest.lock().is_some()
    }

    pub(super) async fn track(
        &self,
        commit: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let unanswered = Unanswered(self);
        let answer = commit.await;
        if !answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::Uncertain) {
            std::mem::forget(unanswered);
        }
        answer
    }

    /// Calls `reread` for as long as such a commit may land.
    pub(crate) async fn watch<F>(&self, task: TrackedTask, reread: impl Fn() -> F)
    where
        F: Future<Output = Result<()>>,
    {
        let Self { clock, latest, alarm } = self;
        loop {
            task.wait(TaskState::Idle, alarm.wait(clock)).await;
            let Some(since) = *latest.lock() else { continue };
            let waited = Duration::try_from(clock.now().duration_since(since)).unwrap_or_default();
            match reread().await {
                Ok(()) if waited >= LATEST_LANDING => {
                    latest.lock().take_if(|latest| *latest == since);
                }
                Ok(()) => alarm.set(clock.after(waited.max(RETRY_PAUSE))),
                Err(_) => alarm.set(clock.after(RETRY_PAUSE)),
            }
        }
    }
}
