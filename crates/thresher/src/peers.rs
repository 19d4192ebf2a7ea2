//! What one node asks of another. The other end is in `cluster`.

use std::time::Duration;

use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use thresher_runtime::InstanceId;
use thresher_store::ClusterNodeId;

use crate::error::{Error, ErrorKind, RequestError};
use crate::storage::Storage;
use crate::tables::{decode, encode};

/// How often a node looks for instances and outbox entries that another has left behind.
pub(crate) const POLL: Duration = Duration::from_millis(500);

/// How long a change of the catalog waits for a node that is silent.
const CATALOG_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub(crate) enum PeerRequest<R = ()> {
    /// For an instance that the callee owns.
    Instance(InstanceId, R),
    /// The callee is to read the deployments and data stores again.
    RefreshCatalog,
    /// The callee is the outbox's dispatcher, and is to deliver what is due.
    FlushOutbox,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum PeerReply<A> {
    Answered(A),
    Failed(Error),
    /// The commit was refused.
    Conflict,
    /// Nothing was done, and another node may now be the one to ask.
    Moved,
}

impl<A: DeserializeOwned> PeerReply<A> {
    pub(crate) fn decode(reply: &[u8]) -> Result<A, RequestError> {
        match decode(reply, || "another node's reply".to_owned())? {
            Self::Answered(answer) => Ok(answer),
            Self::Failed(error) => Err(RequestError::Failed(error)),
            Self::Conflict => Err(RequestError::Conflict),
            Self::Moved => Err(RequestError::NotAttempted),
        }
    }
}

/// Sends an encoded [`PeerRequest`], and returns the encoded [`PeerReply`].
pub(crate) async fn call(
    storage: &Storage,
    node: ClusterNodeId,
    request: Vec<u8>,
) -> Result<Vec<u8>, RequestError> {
    let cluster = storage.cluster().ok_or(RequestError::NotAttempted)?;
    match cluster.call(node, request).await.map_err(RequestError::from) {
        Err(RequestError::Conflict) => Err(RequestError::NotAttempted),
        reply => reply,
    }
}

async fn tell(
    storage: &Storage,
    node: ClusterNodeId,
    request: PeerRequest,
) -> Result<(), RequestError> {
    PeerReply::decode(&call(storage, node, encode(&request)?).await?)
}

/// Has the other nodes read a change of the catalog before anyone is told of it. Their instances
/// call processes and read data stores without asking the store.
pub(crate) async fn share_catalog(storage: &Storage) {
    let Some(cluster) = storage.cluster() else { return };
    // The change is stored, and a node that misses it now finds it at its next poll.
    let peers = cluster.peers().await.unwrap_or_default();
    let calls = peers.into_iter().map(|node| tell(storage, node, PeerRequest::RefreshCatalog));
    drop(tokio::time::timeout(CATALOG_TIMEOUT, join_all(calls)).await);
}

/// Returns false where the node is no longer the dispatcher, or has died at it.
pub(crate) async fn flush_outbox(storage: &Storage, dispatcher: ClusterNodeId) -> bool {
    match tell(storage, dispatcher, PeerRequest::FlushOutbox).await {
        Ok(()) => true,
        Err(RequestError::Failed(error)) => error.kind() != ErrorKind::Uncertain,
        Err(_) => false,
    }
}
