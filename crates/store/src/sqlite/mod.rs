//! The back end for one process: an SQLite file.

mod file;
mod lock;
mod readers;
mod statements;
mod temporary;
mod writer;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use self::file::StoreFile;
use self::readers::Readers;
use self::writer::{Request, Writer};
use crate::limits::{check_number, numbers_exhausted};
use crate::location::Access;
use crate::sql::{self, Select};
use crate::{
    Acquired, Batch, Durability, Error, ErrorKind, Lease, Query, Record, Row, Store,
    display_location,
};

/// A store in an SQLite file, which one process writes and any number read.
///
/// Dropping it waits for the batches that it has accepted, as [`Store::close`] does.
pub struct SqliteStore {
    place: String,
    // The readers go first, so that the writer can leave a single file behind.
    readers: Arc<Readers>,
    writer: Option<Writer>,
}

impl SqliteStore {
    /// Opens a file for writing. One that is missing or empty becomes a new store.
    ///
    /// # Errors
    /// [`Locked`](ErrorKind::Locked) while it has another writer, and
    /// [`Unusable`](ErrorKind::Unusable) where it is read-only, is no store, or comes from a newer
    /// release. Such a file is left as it is.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::start(path.as_ref(), Access::Write).await
    }

    /// Opens an existing store for reading, whether or not it has a writer.
    ///
    /// # Errors
    /// [`Unusable`](ErrorKind::Unusable) where the file is missing, is no store, or comes from a
    /// newer release.
    pub async fn open_read_only(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::start(path.as_ref(), Access::Read).await
    }

    /// Makes a store that ends when it is dropped. What does not fit in 32 MiB goes to an unlinked
    /// file in `TMPDIR`, so an engine on it pages as it does on any other.
    ///
    /// # Errors
    /// [`Unavailable`](ErrorKind::Unavailable) where SQLite cannot make it.
    pub async fn temporary() -> Result<impl Store, Error> {
        temporary::TemporaryStore::open().await
    }

    pub(crate) async fn start(path: &Path, access: Access) -> Result<Self, Error> {
        let place = display_location(&path.to_string_lossy());
        let (path, shown) = (path.to_owned(), place.clone());
        blocking(&shown, move || {
            let file = StoreFile::find(&path, place.clone(), access)?;
            let writer = (access == Access::Write).then(|| Writer::start(&file)).transpose()?;
            Ok(Self { place, readers: Arc::new(Readers::start(file)?), writer })
        })
        .await
    }

    async fn write(&self, request: Request) -> Result<Option<u64>, Error> {
        self.writer.as_ref().ok_or_else(|| sql::read_only(&self.place))?.submit(request).await
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn commit(&self, batch: Batch) -> Result<(), Error> {
        let size = batch.checked_size()?;
        self.write(Request::Commit { batch, size }).await?.map(drop).ok_or_else(Error::conflict)
    }

    async fn acquire(&self, instance: u64) -> Result<Acquired, Error> {
        Ok(match self.write(Request::RaiseFence(instance)).await? {
            Some(fence) => {
                Acquired::Owned(Lease { instance, fence }, self.records(instance).await?)
            }
            None => Acquired::Unknown,
        })
    }

    async fn release(&self, _: Lease) -> Result<(), Error> {
        Ok(())
    }

    async fn records(&self, instance: u64) -> Result<Vec<Record>, Error> {
        self.readers.read(move |connection| statements::records(connection, instance)).await
    }

    async fn rows(&self, query: &Query) -> Result<Vec<Row>, Error> {
        let (table, select) = (query.table, Select::rows(query));
        self.readers.read(move |connection| statements::rows(connection, table, &select)).await
    }

    async fn count(&self, query: &Query) -> Result<u64, Error> {
        let select = Select::count(query);
        self.readers.read(move |connection| statements::count(connection, &select)).await
    }

    async fn reserve(&self, count: u64) -> Result<u64, Error> {
        check_number(count)?;
        self.write(Request::Reserve(count)).await?.ok_or_else(|| numbers_exhausted(count))
    }

    async fn close(&self) {
        self.readers.close().await;
        if let Some(writer) = &self.writer {
            writer.close().await;
        }
    }

    fn durability(&self) -> Durability {
        if self.writer.is_some() { Durability::Durable } else { Durability::ReadOnly }
    }
}

async fn blocking<T: Send + 'static>(
    place: &str,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Error::at(ErrorKind::Unavailable, place, error))?
}
