//! Connections that read the last commit while the writer makes the next.

use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Semaphore;

use super::blocking;
use super::file::StoreFile;
use crate::{Error, sql};

const CONNECTIONS: u32 = 4;

pub(super) struct Readers {
    file: StoreFile,
    idle: Mutex<Vec<Connection>>,
    permits: Arc<Semaphore>,
}

impl Readers {
    /// Opens them all now, since a busy process may later have no file descriptor to spare.
    pub(super) fn start(file: StoreFile) -> Result<Self, Error> {
        let idle = (0..CONNECTIONS).map(|_| file.connect_reader()).collect::<Result<_, _>>()?;
        let idle = Mutex::new(idle);
        Ok(Self { file, idle, permits: Arc::new(Semaphore::new(CONNECTIONS as usize)) })
    }

    pub(super) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        statement: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let permit = Arc::clone(&self.permits).acquire_owned().await;
        let permit = permit.map_err(|_| sql::closed(&self.file.place))?;
        let readers = Arc::clone(self);
        blocking(&self.file.place, move || {
            let connection =
                readers.idle.lock().pop().ok_or_else(|| sql::closed(&readers.file.place))?;
            let outcome = statement(&connection).map_err(|error| readers.file.error(&error));
            readers.idle.lock().push(connection);
            drop(permit);
            outcome
        })
        .await
    }

    /// Waits for the reads that are under way.
    pub(super) async fn close(&self) {
        let _all = self.permits.acquire_many(CONNECTIONS).await;
        self.permits.close();
        self.idle.lock().clear();
    }
}
