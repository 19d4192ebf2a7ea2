use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use rusqlite::Connection;
use tempfile::TempDir;
use thresher_store::ErrorKind::{Locked, Unavailable, Unusable};
use thresher_store::{Durability, Lease, SqliteStore, Store, open, open_read_only};

use crate::support::{assert_conflict, assert_fails, creation, own, tasks, under};

fn place() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my store?#%é.db");
    (folder, path)
}

async fn fresh() -> Option<(SqliteStore, TempDir)> {
    let (folder, path) = place();
    Some((SqliteStore::open(path).await.unwrap(), folder))
}

contract_tests!();

/// A closed store with one instance.
async fn used() -> (TempDir, PathBuf) {
    let (folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    store.commit(creation(1)).await.unwrap();
    store.close().await;
    (folder, path)
}

fn files_beside(path: &Path) -> BTreeMap<OsString, Vec<u8>> {
    let entries = fs::read_dir(path.parent().unwrap()).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}

async fn assert_refused_untouched(path: &Path, cause: &str) {
    let (before, location) = (files_beside(path), path.to_str().unwrap());
    assert_fails(open(location).await, Unusable, &[location, cause]);
    assert_fails(open_read_only(location).await, Unusable, &[location, cause]);
    assert!(files_beside(path) == before);
}

#[cfg(unix)]
#[tokio::test]
async fn an_open_store_needs_to_open_nothing_more() {
    let (_folder, path) = used().await;
    let store = SqliteStore::open(&path).await.unwrap();
    fs::rename(&path, path.with_extension("moved")).unwrap();
    for rows in futures_util::future::join_all((0..200).map(|_| tasks(&store))).await {
        assert_eq!(rows, [(1, 1)]);
    }
}

#[tokio::test]
async fn everything_is_there_after_reopening() {
    let (_folder, path) = used().await;
    let store = SqliteStore::open(&path).await.unwrap();
    assert_eq!((own(&store, 1).await.fence, store.reserve(5).await.unwrap()), (1, 1));
    drop(store);

    let store = SqliteStore::open(&path).await.unwrap();
    assert_conflict(store.commit(under(Lease::first(1), vec![])).await);
    assert_eq!((own(&store, 1).await.fence, store.reserve(1).await.unwrap()), (2, 6));
    assert_eq!(tasks(&store).await, [(1, 1)]);
}

#[tokio::test]
async fn closing_finishes_what_was_begun_and_frees_the_file() {
    let (_folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    let _ = store.commit(creation(1)).now_or_never();
    store.close().await;
    assert_fails(store.commit(creation(2)).await, Unavailable, &["closed"]);
    assert_fails(store.records(1).await, Unavailable, &["closed"]);
    store.close().await;
    assert_eq!(tasks(&SqliteStore::open(&path).await.unwrap()).await, [(1, 1)]);
}

#[tokio::test]
async fn one_writes_and_others_read() {
    let (_folder, path) = used().await;
    let early = SqliteStore::open_read_only(&path).await.unwrap();
    let writer = SqliteStore::open(&path).await.unwrap();
    let words = [path.to_str().unwrap(), "another process is writing"];
    assert_fails(SqliteStore::open(&path).await, Locked, &words);

    let late = SqliteStore::open_read_only(&path).await.unwrap();
    writer.commit(creation(2)).await.unwrap();
    assert_eq!(tasks(&early).await, [(1, 1), (2, 1)]);
    writer.close().await;
    assert_eq!(tasks(&late).await, [(1, 1), (2, 1)]);
    assert_eq!(late.durability(), Durability::ReadOnly);
    assert_fails(late.commit(creation(3)).await, Unusable, &["only for reading"]);
    assert_fails(late.acquire(1).await, Unusable, &["only for reading"]);
}

#[cfg(unix)]
#[tokio::test]
async fn another_name_gives_no_second_writer() {
    let (folder, path) = used().await;
    let (link, moved) = (folder.path().join("link.db"), folder.path().join("moved.db"));
    let writer = SqliteStore::open(&path).await.unwrap();
    writer.commit(creation(2)).await.unwrap();
    fs::hard_link(&path, &link).unwrap();
    assert_fails(SqliteStore::open(&link).await, Locked, &["another hard link"]);
    assert_fails(SqliteStore::open_read_only(&link).await, Locked, &["another hard link"]);
    writer.close().await;

    let writer = SqliteStore::open(&link).await.unwrap();
    assert_eq!(tasks(&writer).await, [(1, 1), (2, 1)]);
    fs::remove_file(&path).unwrap();
    fs::rename(&link, &moved).unwrap();
    assert_fails(SqliteStore::open(&moved).await, Locked, &["another process is writing"]);
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_a_new_store() {
    use std::os::unix::fs::PermissionsExt;
    for is_provided in [false, true] {
        let (folder, path) = place();
        if is_provided {
            fs::write(&path, "").unwrap();
        }
        let store = SqliteStore::open(&path).await.unwrap();
        store.commit(creation(1)).await.unwrap();
        let files = fs::read_dir(folder.path()).unwrap().map(Result::unwrap);
        let modes = files.map(|it| it.metadata().unwrap().permissions().mode() & 0o777);
        assert_eq!(modes.collect::<Vec<_>>(), [0o600; 4]);
    }
}

#[tokio::test]
async fn reads_do_not_wait_for_a_transaction() {
    let (_folder, path) = used().await;
    let store = SqliteStore::open(&path).await.unwrap();
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE; DELETE FROM list_rows").unwrap();
    let mut commit = store.commit(creation(2));
    assert!((&mut commit).now_or_never().is_none());
    assert_eq!(tasks(&store).await, [(1, 1)]);
    drop(other);
    commit.await.unwrap();
}

#[tokio::test]
async fn reading_makes_no_file() {
    let (_folder, path) = place();
    let location = path.to_str().unwrap();
    assert_fails(open_read_only(location).await, Unusable, &[location, "no store"]);
    assert!(files_beside(&path).is_empty());

    fs::write(&path, "").unwrap();
    assert_fails(open_read_only(location).await, Unusable, &[location, "no store"]);
    open(location).await.unwrap().close().await;
    let before = files_beside(&path);
    assert_eq!(before.len(), 2, "a closed store is its file and its lock");
    assert_eq!(tasks(&*open_read_only(location).await.unwrap()).await, []);
    assert!(files_beside(&path) == before);
}

#[tokio::test]
async fn a_file_that_is_no_store_is_left_alone() {
    let (_folder, path) = place();
    for content in ["\n".to_owned(), "<definitions/>\n".repeat(1000)] {
        fs::write(&path, content).unwrap();
        assert_refused_untouched(&path, "not a Thresher store").await;
    }
}

#[tokio::test]
async fn another_programs_database_is_left_alone() {
    for mode in ["DELETE", "WAL"] {
        let (_folder, path) = place();
        let other = Connection::open(&path).unwrap();
        other.pragma_update(None, "journal_mode", mode).unwrap();
        other.execute_batch("CREATE TABLE records (title); PRAGMA user_version = 1").unwrap();
        assert_refused_untouched(&path, "not a Thresher store").await;
        drop(other);
        assert_refused_untouched(&path, "not a Thresher store").await;
    }
}

#[tokio::test]
async fn a_store_from_a_newer_release_is_left_alone() {
    let (_folder, path) = used().await;
    Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert_refused_untouched(&path, "newer release wrote it in format 99").await;
}

#[tokio::test]
async fn a_store_that_was_cut_short_is_called_damaged() {
    let (_folder, path) = used().await;
    fs::File::options().write(true).open(&path).unwrap().set_len(8192).unwrap();
    assert_refused_untouched(&path, "damaged").await;
}

#[tokio::test]
async fn a_read_only_file_can_only_be_read() {
    let (_folder, path) = used().await;
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    assert_fails(SqliteStore::open(&path).await, Unusable, &[path.to_str().unwrap(), "read-only"]);
    assert_eq!(tasks(&SqliteStore::open_read_only(&path).await.unwrap()).await, [(1, 1)]);
}

#[tokio::test]
async fn a_path_that_cannot_be_a_file_is_named() {
    let (folder, path) = place();
    assert_fails(SqliteStore::open(folder.path()).await, Unusable, &["not a file"]);
    assert_fails(SqliteStore::open(path.join("below.db")).await, Unusable, &["below.db"]);
    assert_fails(open("").await, Unusable, &[]);
    let error = assert_fails(open("password = secret host=db").await, Unusable, &["as a URL"]);
    assert!(!error.to_string().contains("secret"));
    assert_fails(open("postgress://ann:secret@db/x").await, Unusable, &["ann:***@db"]);
}

#[cfg(unix)]
mod processes {
    use std::io::{BufRead, BufReader};
    use std::process::{Child, Command, Stdio};

    use super::*;

    /// Commits instances until the store fails, and prints what happens.
    #[tokio::test]
    #[ignore = "the second process of the tests beside it"]
    async fn writer() {
        let Some(path) = std::env::var_os("WRITER_PATH") else { return };
        let store = SqliteStore::open(path).await.unwrap();
        for instance in 1.. {
            match store.commit(creation(instance)).await {
                Ok(()) => println!("\nwriter: {instance}"),
                Err(error) => return println!("\nwriter: {:?}: {error}", error.kind()),
            }
        }
    }

    /// Starts [`writer`] after a shell command, and gives its lines.
    fn spawn(path: &Path, setup: &str) -> (Child, impl Iterator<Item = String> + use<>) {
        let mut child = Command::new("sh")
            .args(["-c", &format!("{setup}; exec \"$0\" \"$@\"")])
            .arg(std::env::current_exe().unwrap())
            .args(["sqlite::processes::writer", "--exact", "--ignored", "--nocapture"])
            .env("WRITER_PATH", path)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        (child, lines.filter_map(|line| Some(line.strip_prefix("writer: ")?.to_owned())))
    }

    #[tokio::test]
    async fn a_killed_writer_leaves_its_commits_and_no_lock() {
        let (folder, path) = place();
        let (mut child, mut lines) = spawn(&path, "true");
        assert_eq!(lines.nth(49).unwrap(), "50");
        let link = folder.path().join("link.db");
        std::os::unix::fs::symlink(&path, &link).unwrap();
        assert_fails(SqliteStore::open(&link).await, Locked, &["link.db"]);
        assert!(tasks(&SqliteStore::open_read_only(&path).await.unwrap()).await.len() >= 50);
        let moved = folder.path().join("moved.db");
        if cfg!(target_os = "linux") {
            fs::rename(&path, &moved).unwrap();
            assert_fails(SqliteStore::open(&moved).await, Locked, &["moved.db"]);
            fs::rename(&moved, &path).unwrap();
        }

        child.kill().unwrap();
        child.wait().unwrap();
        fs::hard_link(&path, &moved).unwrap();
        assert_fails(SqliteStore::open(&moved).await, Locked, &["another hard link"]);
        let acknowledged = 50 + lines.count();
        let read = tasks(&SqliteStore::open_read_only(&path).await.unwrap()).await;
        assert!((acknowledged..=acknowledged + 1).contains(&read.len()));
        assert_eq!(tasks(&SqliteStore::open(&path).await.unwrap()).await, read);
    }

    #[tokio::test]
    async fn a_file_that_cannot_grow_loses_nothing_acknowledged() {
        let (_folder, path) = place();
        let (mut child, lines) = spawn(&path, "trap '' XFSZ; ulimit -f 1024");
        let mut lines: Vec<_> = lines.collect();
        assert!(child.wait().unwrap().success());
        let failure = lines.pop().unwrap();
        assert!(
            failure.starts_with(&format!("Unavailable: store {}", path.display())),
            "{failure}"
        );
        assert!(!lines.is_empty());
        assert_eq!(tasks(&SqliteStore::open(&path).await.unwrap()).await.len(), lines.len());
    }
}
