use async_trait::async_trait;

use crate::{Error, Lease};

/// One engine among those that share a store. A restarted engine is a new node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClusterNodeId(pub u64);

/// A request from another node, taken so that no one else will see it.
#[derive(Debug)]
pub struct Call {
    /// What [`Cluster::reply`] needs to find the caller.
    pub ticket: u64,
    /// The bytes that the caller sent.
    pub request: Vec<u8>,
}

/// A reason to look at the store sooner than otherwise. Hints may be lost, merged or spurious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Hint {
    /// There are new jobs of a topic whose hash is this.
    Jobs(u32),
    /// Hints may have been lost, so there may be anything.
    All,
    /// There is something new in the outbox.
    Outbox,
}

/// How nodes reach each other, always through the store.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// Whether this node's lease is certain to be running, so that what it holds in memory is
    /// current.
    fn is_leased(&self) -> bool;

    /// This node. Having lost its lease, it rejoins as another. Whatever it acquired under an
    /// earlier id may have a new owner, even if no one saw [`is_leased`](Self::is_leased) fail.
    fn id(&self) -> ClusterNodeId;

    /// The other nodes whose leases are running.
    async fn peers(&self) -> Result<Vec<ClusterNodeId>, Error>;

    /// Those of the instances that no such node owns.
    async fn acquirable(&self, instances: Vec<u64>) -> Result<Vec<u64>, Error>;

    /// Makes another node the owner of an instance, so that no third can come between. That node
    /// still has to acquire it. A stale lease changes nothing.
    async fn hand_over(&self, lease: Lease, new_owner: ClusterNodeId) -> Result<(), Error>;

    /// Hands a request to a node, at most once, and awaits its reply.
    ///
    /// # Errors
    /// [`Conflict`](crate::ErrorKind::Conflict) where the node's lease ended before it took the
    /// request, and [`Uncertain`](crate::ErrorKind::Uncertain) where it may have taken it.
    async fn call(&self, node: ClusterNodeId, request: Vec<u8>) -> Result<Vec<u8>, Error>;

    /// Awaits requests to this node, through outages too. It is empty only once the store is
    /// closed. A request that it never returned counts as not taken.
    async fn next_calls(&self) -> Vec<Call>;

    /// Answers a request. Where that fails, the caller learns that the outcome is uncertain.
    async fn reply(&self, ticket: u64, reply: Vec<u8>);

    /// Tells the other nodes, without waiting.
    fn hint(&self, hint: Hint);

    /// Awaits another node's hint; `None` once the store is closed.
    async fn next_hint(&self) -> Option<Hint>;
}
