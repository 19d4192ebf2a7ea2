//! One operation on many instances.

use std::collections::BTreeSet;

use thresher_data_plane::{Name, Timestamp, Value};
use thresher_runtime::{InstanceId, Repair};
use thresher_store::Batch;

use super::{Engine, Page, Paging};
use crate::error::{ErrorKind, Result, found};
use crate::tables::{
    BatchFailure, BatchItems, BatchOperation, Batches, Operation, Row, StoredBatch, Table,
};

/// They are written in one commit.
const MOST_INSTANCES: usize = 100_000;

/// How far a batch has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BatchProgress {
    /// What it is known by.
    pub number: u64,
    /// What it does.
    pub operation: BatchOperation,
    /// Who started it.
    pub by: Option<Name>,
    /// When they did.
    pub started: Timestamp,
    /// How many instances it has.
    pub total: u64,
    /// How many of them it has yet to reach. At zero it is over.
    pub pending: u64,
    /// How many it could not change.
    pub failed: u64,
}

impl Engine {
    /// Stores an operation for each of up to 100,000 instances, and returns the batch's number. It
    /// is carried out in the background, once for each, and goes on after a restart.
    pub async fn start_batch(
        &self,
        operation: BatchOperation,
        instances: Vec<InstanceId>,
    ) -> Result<u64> {
        let mut seen = BTreeSet::new();
        let instances: Vec<_> =
            instances.into_iter().filter(|it| seen.insert(it.numbers())).collect();
        if instances.len() > MOST_INSTANCES {
            return Err(ErrorKind::Invalid
                .because(format!("a batch takes at most {MOST_INSTANCES} instances")));
        }
        match &operation {
            BatchOperation::Repair(repair) if let Repair::Migrate(plan) = &**repair => {
                self.check_deployed(plan.to).await?
            }
            BatchOperation::Modify(written, _) => super::events::check_payload(written)?,
            _ => {}
        }
        let (storage, total) = (self.storage(), instances.len() as u64);
        let number = storage.reserve(1).await?;
        let entry =
            self.audit_entry(Operation::StartBatch, number).change("instances", Value::Null, total);
        let batch = StoredBatch { operation, by: self.by.clone(), total };
        let items = instances
            .into_iter()
            .zip(0..)
            .map(|(id, position)| BatchItems::put_pending((number, position), id));
        let mut rows = items.collect::<Result<Vec<_>>>()?;
        rows.extend([Batches::put(number, &batch, entry.at)?, storage.audit(&entry).await?]);
        storage.commit(Batch::of_rows(rows)).await?;
        self.actors().notifier.batches.ring();
        Ok(number)
    }

    /// How far a batch has come.
    pub async fn batch(&self, number: u64) -> Result<BatchProgress> {
        let row = self.storage().first(Batches::all().of_root(Some(number))).await?;
        self.batch_progress(found(row, "batch", number)?).await
    }

    /// Lists batches, oldest first.
    pub async fn batches(&self, paging: Paging) -> Result<Page<BatchProgress>> {
        let read = |row| async move { self.batch_progress(row).await.map(Some) };
        paging.collect(self.storage(), Batches::all(), read).await
    }

    /// The instances that a batch could not change, each with the reason.
    pub async fn batch_failures(&self, number: u64, paging: Paging) -> Result<Page<BatchFailure>> {
        paging
            .collect_if(self.storage(), BatchItems::failed(number), |row| row.body(), |_| true)
            .await
    }

    async fn batch_progress(&self, row: Row<Batches>) -> Result<BatchProgress> {
        let (StoredBatch { operation, by, total }, number) = (row.body()?, row.root());
        let pending = self.storage().count(BatchItems::pending(Some(number))).await?;
        let failed = self.storage().count(BatchItems::failed(number)).await?;
        Ok(BatchProgress { number, operation, by, started: row.time(), total, pending, failed })
    }
}
