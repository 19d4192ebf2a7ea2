//! A store that drops the rows of the indexes for searches, which shows what they cost.

use thresher::TableName;
use thresher::store::{
    Acquired, Batch, Error, Lease, Query, Record, Row, RowChange, RowKey, Store, async_trait,
};

pub(crate) struct WithoutIndexes(pub(crate) crate::Store);

fn is_of_an_index(key: &RowKey) -> bool {
    use TableName::{Elements, HeldJobs, OpenJobs, Terms, Variables};
    matches!(TableName::of(key), Some(Terms | Variables | Elements | OpenJobs | HeldJobs))
}

#[async_trait]
impl Store for WithoutIndexes {
    async fn commit(&self, mut batch: Batch) -> Result<(), Error> {
        batch.rows.retain(|change| match change {
            RowChange::Put(row) | RowChange::Insert(row) => !is_of_an_index(&row.key),
            RowChange::Delete(key) | RowChange::Take(key) => !is_of_an_index(key),
        });
        self.0.commit(batch).await
    }

    async fn acquire(&self, instance: u64) -> Result<Acquired, Error> {
        self.0.acquire(instance).await
    }

    async fn release(&self, lease: Lease) -> Result<(), Error> {
        self.0.release(lease).await
    }

    async fn records(&self, instance: u64) -> Result<Vec<Record>, Error> {
        self.0.records(instance).await
    }

    async fn rows(&self, query: &Query) -> Result<Vec<Row>, Error> {
        self.0.rows(query).await
    }

    async fn count(&self, query: &Query) -> Result<u64, Error> {
        self.0.count(query).await
    }

    async fn reserve(&self, count: u64) -> Result<u64, Error> {
        self.0.reserve(count).await
    }

    async fn close(&self) {
        self.0.close().await;
    }
}
