use thresher_store::{
    Acquired, Batch, Error, ErrorKind, Lease, Query, RecordChange, Row, RowChange, RowKey, Store,
    Table,
};

pub(crate) const TASKS: Table = Table(7);

pub(crate) fn put(key: &[u8], bytes: &[u8]) -> RecordChange {
    RecordChange::Put(key.to_vec(), bytes.to_vec())
}

pub(crate) fn task(instance: u64, id: u64) -> Row {
    Row::new(RowKey::new(TASKS, instance, id), "open", 0, vec![])
}

pub(crate) fn under(lease: Lease, records: Vec<RecordChange>) -> Batch {
    let mut batch = Batch::default();
    batch.lease = Some(lease);
    batch.records = records;
    batch
}

/// Makes an instance with one record and one task.
pub(crate) fn creation(instance: u64) -> Batch {
    let mut batch = under(Lease::first(instance), vec![put(b"state", b"new")]);
    batch.creates = true;
    batch.rows.push(RowChange::Put(task(instance, 1)));
    batch
}

pub(crate) async fn own(store: &dyn Store, instance: u64) -> Lease {
    match store.acquire(instance).await.unwrap() {
        Acquired::Owned(lease, _) => lease,
        other => panic!("instance {instance} is {other:?}"),
    }
}

/// The instance and id of every task.
pub(crate) async fn tasks(store: &dyn Store) -> Vec<(u64, u64)> {
    let rows = store.rows(&Query::all(TASKS)).await.unwrap();
    rows.iter().map(|row| (row.key.instance, row.key.id)).collect()
}

/// Asserts a failure of this kind, whose message has each of the words.
#[track_caller]
pub(crate) fn assert_fails<T>(outcome: Result<T, Error>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = outcome.err().expect("it succeeded");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no `{word}` in: {error}");
    }
    error
}

#[track_caller]
pub(crate) fn assert_conflict<T>(outcome: Result<T, Error>) {
    assert_fails(outcome, ErrorKind::Conflict, &[]);
}
