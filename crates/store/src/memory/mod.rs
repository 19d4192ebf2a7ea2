mod rows;
mod time_index;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use self::rows::Rows;
use crate::limits::{MAX_NUMBER, check_number, numbers_exhausted};
use crate::{
    Acquired, Batch, Durability, Error, Lease, Query, Record, RecordChange, Row, RowChange, RowKey,
    Store, Table,
};

/// A store in this process's memory. Clones share their content, so one engine can be dropped
/// and the next opened on it.
#[derive(Clone, Default)]
pub struct MemoryStore {
    content: Arc<Mutex<Content>>,
    volatile: bool,
}

impl MemoryStore {
    /// An empty store that keeps all that it is given.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty store for one engine alone, which spares that engine the writing of records.
    #[doc(hidden)]
    pub fn volatile() -> Self {
        Self { volatile: true, ..Self::default() }
    }
}

#[derive(Default)]
struct Content {
    instances: HashMap<u64, Instance>,
    tables: BTreeMap<Table, Rows>,
    reserved: u64,
}

#[derive(Default)]
struct Instance {
    fence: u64,
    records: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Instance {
    fn records(&self) -> Vec<Record> {
        self.records.clone().into_iter().collect()
    }

    fn change(&mut self, change: RecordChange) {
        match change {
            RecordChange::Put(key, bytes) => drop(self.records.insert(key, bytes)),
            RecordChange::Delete(key) => drop(self.records.remove(&key)),
            RecordChange::DeletePrefix(prefix) => {
                let later = self.records.range(prefix.clone()..).map(|(key, _)| key);
                let deleted: Vec<_> =
                    later.take_while(|key| key.starts_with(&prefix)).cloned().collect();
                for key in deleted {
                    self.records.remove(&key);
                }
            }
        }
    }
}

impl Content {
    fn admits(&self, batch: &Batch) -> bool {
        let exists = |key: &RowKey| self.tables.get(&key.table).is_some_and(|it| it.contains(key));
        let is_leased = batch.lease.is_none_or(|lease| match self.instances.get(&lease.instance) {
            Some(instance) => !batch.creates && instance.fence == lease.fence,
            None => batch.creates,
        });
        is_leased
            && batch.rows.iter().all(|change| {
                change.must_exist().is_none_or(|expected| exists(change.key()) == expected)
            })
    }

    fn apply(&mut self, batch: Batch) {
        if let Some(lease) = batch.lease {
            let instance = self.instances.entry(lease.instance).or_default();
            instance.fence = lease.fence;
            batch.records.into_iter().for_each(|change| instance.change(change));
        }
        for change in batch.rows {
            match change {
                RowChange::Put(row) | RowChange::Insert(row) => {
                    self.tables.entry(row.key.table).or_default().put(row);
                }
                RowChange::Delete(key) | RowChange::Take(key) => {
                    self.tables.entry(key.table).or_default().delete(&key);
                }
            }
        }
        for instance in batch.purged {
            self.instances.remove(&instance);
            self.tables.iter_mut().for_each(|(table, rows)| rows.purge(*table, instance));
        }
    }

    fn matching<'a>(&'a self, query: &'a Query) -> impl Iterator<Item = &'a Row> {
        self.tables.get(&query.table).into_iter().flat_map(|rows| rows.matching(query))
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn commit(&self, batch: Batch) -> Result<(), Error> {
        batch.checked_size()?;
        let mut content = self.content.lock();
        if !content.admits(&batch) {
            return Err(Error::conflict());
        }
        content.apply(batch);
        Ok(())
    }

    async fn acquire(&self, instance: u64) -> Result<Acquired, Error> {
        Ok(self.content.lock().instances.get_mut(&instance).map_or(Acquired::Unknown, |found| {
            found.fence += 1;
            Acquired::Owned(Lease { instance, fence: found.fence }, found.records())
        }))
    }

    async fn release(&self, _: Lease) -> Result<(), Error> {
        Ok(())
    }

    async fn records(&self, instance: u64) -> Result<Vec<Record>, Error> {
        Ok(self.content.lock().instances.get(&instance).map(Instance::records).unwrap_or_default())
    }

    async fn rows(&self, query: &Query) -> Result<Vec<Row>, Error> {
        Ok(self.content.lock().matching(query).take(query.limit).cloned().collect())
    }

    async fn count(&self, query: &Query) -> Result<u64, Error> {
        Ok(self.content.lock().matching(query).count() as u64)
    }

    async fn reserve(&self, count: u64) -> Result<u64, Error> {
        check_number(count)?;
        let mut content = self.content.lock();
        if content.reserved + count >= MAX_NUMBER {
            return Err(numbers_exhausted(count));
        }
        let first = content.reserved + 1;
        content.reserved += count;
        Ok(first)
    }

    fn durability(&self) -> Durability {
        if self.volatile { Durability::Volatile } else { Durability::Durable }
    }
}
