//! Tells the background tasks and waiting workers, on all nodes, that the store has news for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use thresher_data_plane::Name;
use thresher_store::{Hint, Store};
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use crate::alarm::Alarm;

pub(crate) struct Notifier {
    store: Arc<dyn Store>,
    pub(crate) outbox: Alarm,
    pub(crate) wakeups: Alarm,
    pub(crate) retention: Alarm,
    pub(crate) loose_lists: Alarm,
    pub(crate) batches: Alarm,
    pub(crate) jobs: WaitingWorkers,
}

impl Notifier {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        let (outbox, wakeups, retention, loose_lists, batches, jobs) = Default::default();
        Self { store, outbox, wakeups, retention, loose_lists, batches, jobs }
    }

    pub(crate) fn announce_outbox_entries(&self) {
        self.outbox.ring();
        self.store.cluster().inspect(|cluster| cluster.hint(Hint::Outbox));
    }

    pub(crate) fn announce_jobs<'a>(&self, topics: impl IntoIterator<Item = &'a Name>) {
        for bucket in topics.into_iter().map(bucket_of).collect::<BTreeSet<_>>() {
            self.jobs.wake(bucket);
            self.store.cluster().inspect(|cluster| cluster.hint(Hint::Jobs(bucket)));
        }
    }
}

/// Topics are told by a hash, which is the same on all nodes and has a fixed size.
fn bucket_of(topic: &Name) -> u32 {
    crc32fast::hash(topic.as_bytes())
}

/// The fetches that wait for jobs, by the buckets of their topics and then by their address.
#[derive(Default)]
pub(crate) struct WaitingWorkers(Mutex<BTreeMap<(u32, usize), Arc<Notify>>>);

/// One fetch's place among them.
pub(crate) struct JobSubscription<'a> {
    all: &'a WaitingWorkers,
    buckets: Vec<u32>,
    offered: Arc<Notify>,
}

impl WaitingWorkers {
    pub(crate) fn subscribe<'t>(
        &self,
        topics: impl Iterator<Item = &'t Name>,
    ) -> JobSubscription<'_> {
        let (buckets, offered): (Vec<_>, Arc<Notify>) =
            (topics.map(bucket_of).collect(), Arc::default());
        let address = Arc::as_ptr(&offered).addr();
        self.0.lock().extend(buckets.iter().map(|bucket| ((*bucket, address), offered.clone())));
        JobSubscription { all: self, buckets, offered }
    }

    pub(crate) fn wake(&self, bucket: u32) {
        self.0
            .lock()
            .range((bucket, 0)..=(bucket, usize::MAX))
            .for_each(|(_, it)| it.notify_waiters());
    }

    pub(crate) fn wake_all(&self) {
        self.0.lock().values().for_each(|offered| offered.notify_waiters());
    }
}

impl JobSubscription<'_> {
    /// Resolves at the first offer after this call.
    pub(crate) fn offered(&self) -> Notified<'_> {
        self.offered.notified()
    }
}

impl Drop for JobSubscription<'_> {
    fn drop(&mut self) {
        let (mut all, address) = (self.all.0.lock(), Arc::as_ptr(&self.offered).addr());
        self.buckets.iter().for_each(|bucket| drop(all.remove(&(*bucket, address))));
    }
}
