//! The right to be a file's one writer. The system drops it with its process.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

pub(super) use self::inode::Inode;

pub(super) struct WriteLock {
    beside: File,
    inode: Inode,
}

impl WriteLock {
    /// Locks a file beside the store, where that cannot disturb the locks that SQLite takes, and
    /// the store's inode, which its other names share.
    pub(super) fn take(store: &Path, inode: &Inode) -> Result<Self, TryLockError> {
        let mut path = store.to_owned().into_os_string();
        path.push("-lock");
        let mut options = File::options();
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
            options.mode(store.metadata().map_err(TryLockError::Error)?.mode() & 0o666);
        }
        let beside = options.create(true).append(true).open(path).map_err(TryLockError::Error)?;
        beside.try_lock()?;
        match inode.try_lock() {
            Ok(()) => Ok(Self { beside, inode: inode.clone() }),
            Err(error) => {
                let _ = beside.unlock();
                Err(error)
            }
        }
    }
}

impl Drop for WriteLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being spawned shares the descriptors.
        self.inode.unlock();
        let _ = self.beside.unlock();
    }
}

#[cfg(unix)]
mod inode {
    use std::collections::BTreeMap;
    use std::collections::btree_map::Entry;
    use std::os::unix::fs::{FileExt, MetadataExt};
    use std::sync::{Mutex, MutexGuard, PoisonError};

    use super::{File, Path, TryLockError, io};

    /// Closing any descriptor of a file drops all of the process's POSIX locks on it, SQLite's
    /// included. So a process has one for each file, until its last store on that file is gone.
    static OPEN_FILES: Mutex<BTreeMap<(u64, u64), OpenFile>> = Mutex::new(BTreeMap::new());

    struct OpenFile {
        file: File,
        handles: usize,
        is_locked: bool,
    }

    fn open_files() -> MutexGuard<'static, BTreeMap<(u64, u64), OpenFile>> {
        OPEN_FILES.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A file under all of its names.
    pub(in crate::sqlite) struct Inode((u64, u64));

    impl Inode {
        pub(in crate::sqlite) fn of(path: &Path) -> io::Result<Self> {
            let metadata = path.metadata()?;
            let key = (metadata.dev(), metadata.ino());
            match open_files().entry(key) {
                Entry::Occupied(mut open) => open.get_mut().handles += 1,
                Entry::Vacant(place) => {
                    place.insert(OpenFile {
                        file: File::open(path)?,
                        handles: 1,
                        is_locked: false,
                    });
                }
            }
            Ok(Self(key))
        }

        /// Whether the header says that the file is in write-ahead mode.
        pub(in crate::sqlite) fn has_log(&self) -> io::Result<bool> {
            let mut version = [0];
            open_files()
                .get(&self.0)
                .map(|open| open.file.read_at(&mut version, 18))
                .transpose()?;
            Ok(version == [2])
        }

        pub(super) fn try_lock(&self) -> Result<(), TryLockError> {
            let mut files = open_files();
            let free = files.get_mut(&self.0).filter(|open| !open.is_locked);
            let open = free.ok_or(TryLockError::WouldBlock)?;
            // Other systems would hold this lock against SQLite's own.
            if cfg!(target_os = "linux") {
                open.file.try_lock()?;
            }
            open.is_locked = true;
            Ok(())
        }

        pub(super) fn unlock(&self) {
            open_files().entry(self.0).and_modify(|open| {
                if cfg!(target_os = "linux") {
                    let _ = open.file.unlock();
                }
                open.is_locked = false;
            });
        }
    }

    impl Clone for Inode {
        fn clone(&self) -> Self {
            open_files().entry(self.0).and_modify(|open| open.handles += 1);
            Self(self.0)
        }
    }

    impl Drop for Inode {
        fn drop(&mut self) {
            if let Entry::Occupied(mut open) = open_files().entry(self.0) {
                open.get_mut().handles -= 1;
                if open.get().handles == 0 {
                    open.remove();
                }
            }
        }
    }
}

#[cfg(not(unix))]
mod inode {
    use super::{Path, TryLockError, io};

    #[derive(Clone)]
    pub(in crate::sqlite) struct Inode;

    impl Inode {
        pub(in crate::sqlite) fn of(_: &Path) -> io::Result<Self> {
            Ok(Self)
        }

        pub(super) fn try_lock(&self) -> Result<(), TryLockError> {
            Ok(())
        }

        pub(super) fn unlock(&self) {}
    }
}
