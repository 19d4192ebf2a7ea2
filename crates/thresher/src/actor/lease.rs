//! An actor's right to write its instance.

use thresher_store::{Batch, Cluster, ClusterNodeId, Lease};

use crate::error::RequestError;
use crate::storage::Storage;

pub(super) struct InstanceLease {
    lease: Lease,
    is_new: bool,
    /// This node's id when the lease was got. It changes when the node has to rejoin.
    node: Option<ClusterNodeId>,
}

/// To be read before the instance is acquired, so that a lapse meanwhile is noticed.
pub(super) fn node_id(storage: &Storage) -> Option<ClusterNodeId> {
    storage.cluster().map(Cluster::id)
}

impl InstanceLease {
    pub(super) fn of_new(root: u64, node: Option<ClusterNodeId>) -> Self {
        Self { lease: Lease::first(root), is_new: true, node }
    }

    pub(super) fn acquired(lease: Lease, node: Option<ClusterNodeId>) -> Self {
        Self { lease, is_new: false, node }
    }

    /// Commits under the fence. An empty batch is sent only where the lease may have run out, so
    /// that nothing is read from an instance that has gone on elsewhere.
    pub(super) async fn commit(
        &mut self,
        storage: &Storage,
        mut batch: Batch,
        is_volatile: bool,
    ) -> Result<(), RequestError> {
        let is_leased = storage.cluster().is_none_or(Cluster::is_leased);
        if node_id(storage) != self.node {
            return Err(RequestError::Conflict);
        }
        if batch.is_empty() && is_leased {
            return Ok(());
        }
        if !is_volatile {
            (batch.lease, batch.creates) = (Some(self.lease), std::mem::take(&mut self.is_new));
        }
        Ok(storage.commit(batch).await?)
    }

    pub(super) async fn hand_over(&self, storage: &Storage, new_owner: ClusterNodeId) {
        if let Some(cluster) = storage.cluster() {
            // Where this fails, the other node asks again.
            drop(cluster.hand_over(self.lease, new_owner).await);
        }
    }

    pub(super) async fn release(self, storage: &Storage) {
        if storage.cluster().is_some() {
            // Where this fails, other nodes go on sending their requests here.
            drop(storage.store.release(self.lease).await);
        }
    }
}
