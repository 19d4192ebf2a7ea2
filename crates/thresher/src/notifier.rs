//! Tells the background tasks and waiting workers, on all nodes, that the store has news for them.

use std::sync::Arc;

use thresher_store::{Hint, Store};
use tokio::sync::Notify;

use crate::alarm::Alarm;

pub(crate) struct Notifier {
    store: Arc<dyn Store>,
    pub(crate) outbox: Alarm,
    pub(crate) wakeups: Alarm,
    pub(crate) retention: Alarm,
    /// Wakes the workers that wait for jobs.
    pub(crate) jobs: Notify,
}

impl Notifier {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        let (outbox, wakeups, retention, jobs) = Default::default();
        Self { store, outbox, wakeups, retention, jobs }
    }

    pub(crate) fn announce_outbox_entries(&self) {
        self.outbox.ring();
        self.store.cluster().inspect(|cluster| cluster.hint(Hint::Outbox));
    }

    pub(crate) fn announce_jobs(&self) {
        self.jobs.notify_waiters();
        self.store.cluster().inspect(|cluster| cluster.hint(Hint::Jobs));
    }
}
