//! Remembers for a moment which other node owns an instance, so that the store is not asked
//! for every request. An entry is forgotten when a request to that node fails.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use thresher_store::ClusterNodeId;

const LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct KnownOwners(Mutex<FxHashMap<u64, (ClusterNodeId, Instant)>>);

impl KnownOwners {
    pub(crate) fn get(&self, root: u64) -> Option<ClusterNodeId> {
        let (owner, since) = *self.0.lock().get(&root)?;
        (since.elapsed() < LIFETIME).then_some(owner)
    }

    pub(crate) fn remember(&self, root: u64, owner: ClusterNodeId) {
        let mut owners = self.0.lock();
        if owners.len() == owners.capacity() {
            owners.retain(|_, (_, since)| since.elapsed() < LIFETIME);
            let kept = owners.len();
            owners.reserve(kept);
        }
        owners.insert(root, (owner, Instant::now()));
    }

    pub(crate) fn forget(&self, root: u64) {
        self.0.lock().remove(&root);
    }
}
