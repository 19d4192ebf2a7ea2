//! Wakes a background task at the earliest of the times that others ask for.

use parking_lot::Mutex;
use thresher_data_plane::Timestamp;
use tokio::sync::Notify;

use crate::clock::Clock;

#[derive(Debug, Default)]
pub(crate) struct Alarm {
    due: Mutex<Option<Timestamp>>,
    moved: Notify,
}

impl Alarm {
    pub(crate) fn set(&self, at: Timestamp) {
        let mut due = self.due.lock();
        if due.is_none_or(|due| at < due) {
            *due = Some(at);
            self.moved.notify_one();
        }
    }

    pub(crate) fn ring(&self) {
        self.set(Timestamp::MIN);
    }

    /// Waits for the time, and clears it.
    pub(crate) async fn wait(&self, clock: &Clock) {
        loop {
            let due = *self.due.lock();
            if due.is_some_and(|due| due <= clock.now()) {
                *self.due.lock() = None;
                return;
            }
            tokio::select! {
                biased;
                () = self.moved.notified() => {}
                () = clock.sleep_until(due) => {}
            }
        }
    }
}
