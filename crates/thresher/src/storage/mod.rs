//! The engine's way to its store: typed reads, commits, and numbers.

mod lists;
mod numbers;
mod scan;
mod uncertain_commits;

use std::sync::Arc;
use std::time::Duration;

use thresher_data_plane::Timestamp;
use thresher_store::{
    self as store, Acquired, Batch, Cluster, ClusterNodeId, Durability, Lease, RowChange, Store,
};
use tracing::Instrument;

pub(crate) use self::lists::UPLOAD_LIFETIME;
use self::numbers::Numbers;
pub(crate) use self::scan::{PAGE, Scan};
use self::uncertain_commits::UncertainCommits;
use crate::clock::Clock;
use crate::error::Result;
use crate::tables::{Audit, AuditEntry};
use crate::tables::{Outbox, OutboxEntry, Row, Select, Table};

/// The pause before work that the store refused is tried again.
pub(crate) const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The work that one node does for a whole cluster. Each is the lease of a number that no instance gets.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Leader {
    Outbox = 1 << 62,
    Upgrade,
    Batches,
}

pub(crate) struct Storage {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) uncertain_commits: UncertainCommits,
    numbers: Numbers,
}

impl Storage {
    pub(crate) fn new(store: Arc<dyn Store>, clock: Clock) -> Self {
        Self { store, uncertain_commits: UncertainCommits::new(clock), numbers: Numbers::default() }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.store.durability() == Durability::ReadOnly
    }

    pub(crate) fn cluster(&self) -> Option<&dyn Cluster> {
        self.store.cluster()
    }

    /// Returns the first of `count` consecutive numbers that nobody got before.
    pub(crate) async fn reserve(&self, count: u64) -> Result<u64> {
        self.numbers.take(&*self.store, count).await
    }

    /// The way for every batch that a background task may have to hear of.
    pub(crate) async fn commit(&self, batch: Batch) -> Result<(), store::Error> {
        let (records, rows) = (batch.records.len(), batch.rows.len());
        let commit = self.uncertain_commits.track(self.store.commit(batch));
        commit.instrument(tracing::debug_span!("commit", records, rows)).await
    }

    /// Takes a leader's lease, or else names the node that has it.
    pub(crate) async fn elect(&self, leader: Leader) -> Result<Result<Lease, ClusterNodeId>> {
        let key = leader as u64;
        loop {
            match self.store.acquire(key).await? {
                Acquired::Owned(lease, _) => return Ok(Ok(lease)),
                Acquired::Elsewhere(leader) => return Ok(Err(leader)),
                Acquired::Unknown => {}
            }
            let mut batch = Batch::default();
            (batch.lease, batch.creates) = (Some(Lease::first(key)), true);
            match self.store.commit(batch).await {
                Err(error) if error.kind() != store::ErrorKind::Conflict => Err(error)?,
                _ => {}
            }
        }
    }

    /// Numbers the entries, and returns the changes that put them in the outbox.
    pub(crate) async fn enqueue(
        &self,
        entries: &[OutboxEntry],
        due: Timestamp,
    ) -> Result<Vec<RowChange>> {
        let first = self.reserve(entries.len() as u64).await?;
        entries.iter().zip(first..).map(|(entry, number)| Outbox::put(number, entry, due)).collect()
    }

    /// The row that records a change which is to no instance that stays.
    pub(crate) async fn audit(&self, entry: &AuditEntry) -> Result<RowChange> {
        Audit::put((0, self.reserve(1).await?), entry)
    }

    pub(crate) async fn rows<T: Table>(&self, select: Select<T>) -> Result<Vec<Row<T>>> {
        Ok(self.store.rows(&select.0).await?.into_iter().map(Row::new).collect())
    }

    pub(crate) async fn first<T: Table>(&self, select: Select<T>) -> Result<Option<Row<T>>> {
        Ok(self.rows(select.limit(1)).await?.pop())
    }

    /// The body of the row with these numbers.
    pub(crate) async fn find<T: Table>(&self, (root, id): (u64, u64)) -> Result<Option<T::Body>> {
        let select = T::all().of_root(Some(root)).with(|query| query.id = Some(id));
        self.first(select).await?.as_ref().map(Row::body).transpose()
    }

    pub(crate) async fn count<T: Table>(&self, select: Select<T>) -> Result<u64> {
        Ok(self.store.count(&select.0).await?)
    }

    pub(crate) fn scan<T: Table>(&self, select: Select<T>) -> Scan<'_, T> {
        Scan::new(&*self.store, select)
    }
}
