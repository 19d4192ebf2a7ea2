//! A store that ends with its process, and takes little memory however much it holds.
//!
//! SQLite keeps it in its cache, and what does not fit in a file that it has unlinked. So nothing
//! is left behind, even after `kill -9`.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};

use super::{blocking, file, statements};
use crate::limits::{check_number, numbers_exhausted};
use crate::sql::Select;
use crate::{Acquired, Batch, Error, ErrorKind, Lease, Query, Record, Row, Store};

const PLACE: &str = "in the folder for temporary files";
const SETTINGS: &str = "
    PRAGMA temp_store = FILE;
    PRAGMA journal_mode = MEMORY;
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -32768;";

pub(super) struct TemporaryStore(Arc<Mutex<Connection>>);

fn failed(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Error::at(ErrorKind::Unavailable, PLACE, "the disk is full"),
        _ => Error::at(ErrorKind::Unavailable, PLACE, error),
    }
}

impl TemporaryStore {
    pub(super) async fn open() -> Result<Self, Error> {
        let open = || {
            let connection = Connection::open("")?;
            connection.set_prepared_statement_cache_capacity(64);
            [SETTINGS].iter().chain(file::STEPS).try_for_each(|it| connection.execute_batch(it))?;
            Ok(Self(Arc::new(Mutex::new(connection))))
        };
        blocking(PLACE, move || open().map_err(failed)).await
    }

    async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let connection = self.0.clone();
        let transact = move || {
            let mut connection = connection.lock();
            let transaction = connection.transaction()?;
            let answer = work(&transaction)?;
            transaction.commit().map(|()| answer)
        };
        blocking(PLACE, move || transact().map_err(failed)).await
    }
}

#[async_trait]
impl Store for TemporaryStore {
    async fn commit(&self, batch: Batch) -> Result<(), Error> {
        batch.checked_size()?;
        let is_applied =
            self.transact(move |it| statements::Committer::new(it)?.commit(&batch)).await?;
        is_applied.then_some(()).ok_or_else(Error::conflict)
    }

    async fn acquire(&self, instance: u64) -> Result<Acquired, Error> {
        self.transact(move |it| {
            let Some(fence) = statements::raise_fence(it, instance)? else {
                return Ok(Acquired::Unknown);
            };
            Ok(Acquired::Owned(Lease { instance, fence }, statements::records(it, instance)?))
        })
        .await
    }

    async fn release(&self, _: Lease) -> Result<(), Error> {
        Ok(())
    }

    async fn records(&self, instance: u64) -> Result<Vec<Record>, Error> {
        self.transact(move |it| statements::records(it, instance)).await
    }

    async fn rows(&self, query: &Query) -> Result<Vec<Row>, Error> {
        let (table, select) = (query.table, Select::rows(query));
        self.transact(move |it| statements::rows(it, table, &select)).await
    }

    async fn count(&self, query: &Query) -> Result<u64, Error> {
        let select = Select::count(query);
        self.transact(move |it| statements::count(it, &select)).await
    }

    async fn reserve(&self, count: u64) -> Result<u64, Error> {
        check_number(count)?;
        let first = self.transact(move |it| statements::reserve(it, count)).await?;
        first.ok_or_else(|| numbers_exhausted(count))
    }
}
