//! The file itself: telling a store from other files, locking it, and connecting to it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::lock::{Inode, WriteLock};
use crate::location::Access;
use crate::{Error, ErrorKind, FORMAT_VERSION, sql};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Thrs");
pub(super) const STEPS: &[&str; FORMAT_VERSION as usize] =
    &[include_str!("format-1.sql"), include_str!("format-2.sql")];

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

const WRITER_SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA cache_size = -16384;
    PRAGMA wal_autocheckpoint = 4096;
    PRAGMA journal_size_limit = 33554432;";

/// A file that is a store, or is empty.
#[derive(Clone)]
pub(super) struct StoreFile {
    /// Canonical, so that its symbolic links share one log, and SQLite gives none a special meaning.
    path: PathBuf,
    inode: Inode,
    pub(super) place: String,
}

impl StoreFile {
    pub(super) fn find(path: &Path, place: String, access: Access) -> Result<Self, Error> {
        let failed = |error| io_error(&place, &error);
        match access {
            Access::Write => match create_private(path) {
                Err(error) if !path.exists() => return Err(failed(error)),
                _ => {}
            },
            Access::Read if !path.try_exists().map_err(failed)? => {
                return Err(sql::no_store(&place));
            }
            Access::Read => {}
        }
        let metadata = fs::metadata(path).map_err(failed)?;
        if !metadata.is_file() {
            return Err(Error::at(ErrorKind::Unusable, &place, "it is not a file"));
        }
        let (path, inode) =
            (path.canonicalize().map_err(failed)?, Inode::of(path).map_err(failed)?);
        let file = Self { path, inode, place };
        if metadata.len() > 0 {
            file.check_header()?;
        }
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, PermissionsExt};
            if metadata.nlink() > 1 {
                file.check_log_is_here()?;
            }
            if access == Access::Write && metadata.len() == 0 {
                // It fails for an empty file that another user provided, with a mode of their choice.
                let private = fs::Permissions::from_mode(metadata.mode() & 0o700);
                let _ = fs::set_permissions(&file.path, private);
            }
        }
        if access == Access::Write && metadata.permissions().readonly() {
            return Err(file.unusable("the file is read-only"));
        }
        Ok(file)
    }

    /// An ordinary connection would replay a foreign database's journal, or put files beside it.
    /// Reading the bytes directly would drop this process's POSIX locks on the file.
    fn check_header(&self) -> Result<(), Error> {
        let path = percent_encode(self.path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let header = Connection::open_with_flags(format!("file:{path}?immutable=1"), flags)
            .and_then(|connection| {
                // Tolerates a header that is ahead of the file, as it is during a checkpoint.
                connection.pragma_update(None, "writable_schema", true)?;
                let id = connection.pragma_query_value(None, "application_id", |row| row.get(0))?;
                Ok((id, format_of(&connection)?))
            });
        match header.map_err(|error| self.error(&error))? {
            (APPLICATION_ID, format) => sql::missing_steps(STEPS, format, &self.place).map(drop),
            _ => Err(self.not_a_store()),
        }
    }

    /// A log is named after the path by which the file was opened. Under another hard link, the
    /// commits in it would be missed, and then overwritten.
    #[cfg(unix)]
    fn check_log_is_here(&self) -> Result<(), Error> {
        let mut log = self.path.clone().into_os_string();
        log.push("-wal");
        match self.inode.has_log().map_err(|error| io_error(&self.place, &error))? {
            true if !Path::new(&log).exists() => {
                let cause = "another process is writing it, or last wrote it, through another \
                    hard link; use that path, or remove the other links";
                Err(Error::at(ErrorKind::Locked, &self.place, cause))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn lock(&self) -> Result<WriteLock, Error> {
        match WriteLock::take(&self.path, &self.inode) {
            Ok(lock) => Ok(lock),
            Err(TryLockError::Error(error)) => Err(io_error(&self.place, &error)),
            Err(TryLockError::WouldBlock) => {
                let cause = "another process is writing it, and an SQLite store has one writer";
                Err(Error::at(ErrorKind::Locked, &self.place, cause))
            }
        }
    }

    pub(super) fn connect_reader(&self) -> Result<Connection, Error> {
        match self.connect(OpenFlags::SQLITE_OPEN_READ_ONLY)? {
            (_, missing) if missing.len() == STEPS.len() => Err(sql::no_store(&self.place)),
            // Every format is read by the same statements.
            (connection, _) => Ok(connection),
        }
    }

    pub(super) fn connect_writer(&self, _: &WriteLock) -> Result<Connection, Error> {
        let (mut connection, steps) = self.connect(OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        if connection.is_readonly("main").map_err(|error| self.error(&error))? {
            return Err(self.unusable("the file is read-only"));
        }
        connection
            .busy_handler(Some(wait_for_readers))
            .and_then(|()| prepare_for_writing(&mut connection, steps))
            .and_then(|()| connection.busy_timeout(BUSY_TIMEOUT))
            .map_err(|error| self.error(&error))?;
        // SQLite reports no error where it cannot switch, and a journal in memory survives no crash.
        match has_log(&connection).map_err(|error| self.error(&error))? {
            true => Ok(connection),
            false => Err(self.unusable("its file system cannot keep a write-ahead log")),
        }
    }

    /// A connection, and the steps that the file's format lacks.
    fn connect(&self, flags: OpenFlags) -> Result<(Connection, &'static [&'static str]), Error> {
        let open = || {
            let flags = flags | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(&self.path, flags)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            // A container may have no folder for temporary files.
            connection.pragma_update(None, "temp_store", "MEMORY")?;
            connection.set_prepared_statement_cache_capacity(64);
            Ok((format_of(&connection)?, connection))
        };
        let (format, connection) = open().map_err(|error| self.error(&error))?;
        Ok((connection, sql::missing_steps(STEPS, format, &self.place)?))
    }

    pub(super) fn error(&self, error: &rusqlite::Error) -> Error {
        use ErrorCode as Code;
        let unavailable = |cause| Error::at(ErrorKind::Unavailable, &self.place, cause);
        match error.sqlite_error_code() {
            Some(Code::NotADatabase) => self.not_a_store(),
            Some(Code::DiskFull) => unavailable("the disk is full".to_owned()),
            // SQLite has no other word for a quota, or for no room for the log's index.
            Some(Code::SystemIoFailure) if is_failed_write(error) => {
                unavailable("a write failed; the disk may be full, or over a quota".to_owned())
            }
            Some(
                Code::DatabaseBusy
                | Code::DatabaseLocked
                | Code::FileLockingProtocolFailed
                | Code::OutOfMemory
                | Code::SystemIoFailure,
            ) => unavailable(error.to_string()),
            Some(Code::ReadOnly) => self.unusable("the file or its folder is read-only"),
            Some(Code::CannotOpen | Code::PermissionDenied) => self.unusable(&error.to_string()),
            _ => self.unusable(&format!("it is damaged: {error}")),
        }
    }

    fn not_a_store(&self) -> Error {
        self.unusable("the file is not a Thresher store")
    }

    fn unusable(&self, cause: &str) -> Error {
        Error::at(ErrorKind::Unusable, &self.place, cause)
    }
}

/// SQLite gives the log and its index the mode of the file.
fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

/// A closed store has no log, and starting one needs the file to itself for a moment.
fn wait_for_readers(attempts: i32) -> bool {
    if attempts == 20 {
        tracing::warn!(
            "waiting for another process, such as a backup, to finish reading the store"
        );
    }
    std::thread::sleep(Duration::from_millis(50));
    true
}

fn is_failed_write(error: &rusqlite::Error) -> bool {
    let code = error.sqlite_error().map(|cause| cause.extended_code.get());
    matches!(code, Some(ffi::SQLITE_IOERR_WRITE | ffi::SQLITE_IOERR_SHMSIZE))
}

fn format_of(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0).map(i32::cast_unsigned))
}

fn has_log(connection: &Connection) -> rusqlite::Result<bool> {
    connection.pragma_query_value(None, "journal_mode", |row| Ok(row.get::<_, String>(0)? == "wal"))
}

/// The schema comes before the log is switched on, so that the main file has the application id.
fn prepare_for_writing(connection: &mut Connection, steps: &[&str]) -> rusqlite::Result<()> {
    connection.execute_batch(WRITER_SETTINGS)?;
    if !steps.is_empty() {
        let transaction = connection.transaction()?;
        steps.iter().try_for_each(|step| transaction.execute_batch(step))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
        transaction.commit()?;
    }
    if !has_log(connection)? {
        // The switch changes only the header. A journal left by a crash would keep readers out.
        connection.pragma_update(None, "journal_mode", "MEMORY")?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
    }
    // The first read opens the log, and only a connection that has it open removes it.
    format_of(connection).map(drop)
}

/// Folds the log into the file, which can then be copied alone, or read in a read-only folder.
/// While a reader is connected this fails, and the log stays.
pub(super) fn disconnect_writer(connection: Connection) {
    let _ = connection
        .busy_timeout(Duration::ZERO)
        .and_then(|()| connection.pragma_update(None, "journal_mode", "MEMORY"));
}

fn io_error(place: &str, error: &io::Error) -> Error {
    let kind = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => ErrorKind::Unavailable,
        _ => ErrorKind::Unusable,
    };
    Error::at(kind, place, error)
}
