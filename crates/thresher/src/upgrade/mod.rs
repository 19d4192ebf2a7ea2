//! Brings the content of a format 1 store up to date. No other code knows that format.
//!
//! It goes in small commits, each of which leaves a store that can be migrated again, and it ends
//! by noting that it is done. Until then no engine serves from the store.

mod indexes;
mod tasks;
mod values;

use thresher_store::{Acquired, Batch, Lease, RowChange};

use crate::actor::Actors;
use crate::error::{ErrorKind, Result};
use crate::peers;
use crate::storage::Leader;
use crate::storage::Storage;
use crate::tables::{Buffer, DataStores, Incidents, Instances, Migrations, Outbox, Table};

/// The stages, as [`Migrations`] records them.
const REWRITTEN: u32 = 1;
const INDEXED: u32 = 2;

/// Rewrites values and tasks. It comes before the catalog is read.
pub(crate) async fn run(storage: &Storage) -> Result<()> {
    while let Some(migration) = Upgrade::begin(storage, REWRITTEN).await? {
        migration.rewrite().await?;
        migration.end(REWRITTEN).await?;
    }
    Ok(())
}

/// Writes the indexes of searches, for which instances have to be restored.
pub(crate) async fn index(actors: &Actors) -> Result<()> {
    while let Some(migration) = Upgrade::begin(&actors.storage, INDEXED).await? {
        migration.index(actors).await?;
        migration.end(INDEXED).await?;
    }
    Ok(())
}

struct Upgrade<'a> {
    storage: &'a Storage,
    /// In a cluster, it keeps a node that froze while migrating from writing later.
    lease: Option<Lease>,
}

impl<'a> Upgrade<'a> {
    /// `None` once the stage is done, by whichever node.
    async fn begin(storage: &'a Storage, stage: u32) -> Result<Option<Self>> {
        let mut lease = None;
        while storage.first(Migrations::of(stage)).await?.is_none() {
            if storage.cluster().is_none() || lease.is_some() {
                return Ok(Some(Self { storage, lease }));
            } else if let Ok(won) = storage.elect(Leader::Upgrade).await? {
                lease = Some(won);
            } else {
                tokio::time::sleep(peers::POLL / 5).await;
            }
        }
        Self { storage, lease }.release().await.map(|()| None)
    }

    async fn end(&self, stage: u32) -> Result<()> {
        self.commit(vec![Migrations::put(stage)]).await?;
        self.release().await
    }

    async fn release(&self) -> Result<()> {
        if let Some(lease) = self.lease {
            self.storage.store.release(lease).await?;
        }
        Ok(())
    }

    async fn rewrite(&self) -> Result<()> {
        let mut roots = self.storage.scan(Instances::select(None, false));
        while let Some(row) = roots.next().await? {
            self.rewrite_records(row.root()).await?;
        }
        self.rewrite_rows::<Instances>().await?;
        self.rewrite_rows::<Incidents>().await?;
        self.rewrite_rows::<Outbox>().await?;
        self.rewrite_rows::<Buffer>().await?;
        self.rewrite_rows::<DataStores>().await?;
        self.rewrite_tasks().await
    }

    async fn commit(&self, rows: Vec<RowChange>) -> Result<()> {
        let mut batch = Batch::of_rows(rows);
        batch.lease = self.lease;
        Ok(self.storage.store.commit(batch).await?)
    }

    async fn rewrite_rows<T: Table>(&self) -> Result<()> {
        let mut rows = self.storage.scan(T::all());
        while let Some(row) = rows.next().await? {
            let mut row = row.0;
            if let Some(body) = values::rewrite_body(&row.body) {
                row.body = body;
                self.commit(vec![RowChange::Put(row)]).await?;
            }
        }
        Ok(())
    }

    async fn rewrite_records(&self, root: u64) -> Result<()> {
        let store = &self.storage.store;
        if values::rewrite_records(&store.records(root).await?).is_empty() {
            return Ok(());
        }
        let Acquired::Owned(lease, records) = store.acquire(root).await? else {
            let cause = format!("instance {root} cannot be migrated while another node has it");
            return Err(ErrorKind::Unavailable.because(cause));
        };
        let mut batch = Batch::default();
        (batch.lease, batch.records) = (Some(lease), values::rewrite_records(&records));
        store.commit(batch).await?;
        Ok(store.release(lease).await?)
    }
}
