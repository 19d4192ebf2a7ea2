use async_trait::async_trait;

use crate::{Batch, Cluster, ClusterNodeId, Error, Lease, Query, Row};

/// One piece of an instance's state: its key and its bytes.
pub type Record = (Vec<u8>, Vec<u8>);

/// What a back end provides. Every read sees whole batches only, and every batch that was
/// acknowledged before the read began.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Applies a batch, all or nothing, and returns once it is durable. Batches that arrive
    /// together may share one transaction; the conflict of one does not fail the others.
    ///
    /// # Errors
    /// [`Conflict`](crate::ErrorKind::Conflict) where a guard of the batch does not hold. Only
    /// after [`Uncertain`](crate::ErrorKind::Uncertain) may the batch have been applied. It is then
    /// applied within two minutes or never, and so is one whose caller has stopped waiting.
    async fn commit(&self, batch: Batch) -> Result<(), Error>;

    /// Becomes the owner of an instance, unless a live node other than this one is. It raises
    /// the fence, so that no batch under an earlier lease can land after the records are read.
    async fn acquire(&self, instance: u64) -> Result<Acquired, Error>;

    /// Lets other nodes have an instance. A stale lease changes nothing.
    async fn release(&self, lease: Lease) -> Result<(), Error>;

    /// An instance's records in the order of their keys, without owning it; none if unknown.
    async fn records(&self, instance: u64) -> Result<Vec<Record>, Error>;

    /// The rows that match.
    async fn rows(&self, query: &Query) -> Result<Vec<Row>, Error>;

    /// How many rows match, whatever the query's limit.
    async fn count(&self, query: &Query) -> Result<u64, Error>;

    /// Reserves `count` consecutive numbers that nobody got before, and returns the first.
    /// Numbers start at 1.
    async fn reserve(&self, count: u64) -> Result<u64, Error>;

    /// Finishes what was begun, and gives up files, locks and leases. Later calls may fail.
    async fn close(&self) {}

    /// What it does with batches.
    fn durability(&self) -> Durability {
        Durability::Durable
    }

    /// The way to the other nodes, where several can share this store.
    #[doc(hidden)]
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }
}

/// What a store does with batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// It keeps them for the next engine.
    Durable,
    /// It ends with its engine, which therefore writes rows but no records.
    Volatile,
    /// It refuses them, and shows what another process commits.
    ReadOnly,
}

/// The answer to [`Store::acquire`]. It is closed: an engine must know every kind.
#[derive(Debug, PartialEq, Eq)]
pub enum Acquired {
    /// The caller is the owner now. The records are in the order of their keys.
    Owned(Lease, Vec<Record>),
    /// Another node owns it, and is alive.
    Elsewhere(ClusterNodeId),
    /// There is no such instance.
    Unknown,
}
