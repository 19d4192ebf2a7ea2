//! What [`Store`] promises.

use futures_util::future::{join, join_all};
use thresher_store::{
    Acquired, Batch, ErrorKind, Lease, Order, Query, RecordChange, Row, RowChange, RowKey, Store,
    Table,
};

use crate::support::{
    TASKS, assert_conflict, assert_fails, creation, own, put, task, tasks, under,
};

/// Declares the suite in a module whose `fresh()` gives an empty store and what it lives on.
macro_rules! contract_tests {
    () => {
        contract_tests!(
            contract::an_instance_is_created_once,
            contract::acquiring_shuts_out_earlier_leases,
            contract::records_change_in_order_and_sort_by_bytes,
            contract::a_failed_guard_changes_nothing,
            contract::guards_see_the_state_before_the_batch,
            contract::a_conflict_spares_the_batches_beside_it,
            contract::a_row_is_taken_and_inserted_once,
            contract::purging_forgets_one_instance,
            contract::text_is_kept_whole_and_sorts_by_bytes,
            contract::pages_follow_each_order,
            contract::large_values_and_wide_batches_come_back,
            contract::what_is_past_a_limit_is_refused,
            contract::numbers_are_given_out_once,
            contract::reads_see_whole_batches,
            random::agrees_with_a_plain_model
        );
    };
    ($($module:ident::$name:ident),+) => {$(
        #[tokio::test]
        async fn $name() {
            let Some((store, _home)) = fresh().await else { return };
            crate::$module::$name(&store).await;
            thresher_store::Store::close(&store).await;
        }
    )+};
}

async fn change(store: &dyn Store, rows: Vec<RowChange>) {
    store.commit(Batch::of_rows(rows)).await.unwrap();
}

pub(crate) async fn an_instance_is_created_once(store: &dyn Store) {
    assert_eq!(store.acquire(1).await.unwrap(), Acquired::Unknown);
    assert_eq!(store.records(1).await.unwrap(), []);
    assert_conflict(store.commit(under(Lease::first(1), vec![put(b"a", b"")])).await);
    store.commit(creation(1)).await.unwrap();
    assert_conflict(store.commit(creation(1)).await);
    assert_eq!(store.records(1).await.unwrap(), [(b"state".to_vec(), b"new".to_vec())]);
}

pub(crate) async fn acquiring_shuts_out_earlier_leases(store: &dyn Store) {
    store.commit(creation(1)).await.unwrap();
    store.commit(under(Lease::first(1), vec![put(b"state", b"first")])).await.unwrap();
    let lease = Lease::new(1, 1);
    let records = vec![(b"state".to_vec(), b"first".to_vec())];
    assert_eq!(store.acquire(1).await.unwrap(), Acquired::Owned(lease, records));

    assert_conflict(store.commit(under(Lease::first(1), vec![put(b"state", b"stale")])).await);
    assert_conflict(store.commit(under(Lease::first(1), vec![])).await);
    store.release(Lease::first(1)).await.unwrap();
    store.commit(under(lease, vec![put(b"state", b"second")])).await.unwrap();
    store.release(lease).await.unwrap();
    assert_eq!(own(store, 1).await.fence, 2);
    assert_eq!(store.records(1).await.unwrap()[0].1, b"second");
}

pub(crate) async fn records_change_in_order_and_sort_by_bytes(store: &dyn Store) {
    let keys: [&[u8]; 8] = [b"\xff\xff", b"b", b"a\xff\x01", b"a\xff", b"a\0", b"a", b"", b"\xff"];
    let keys_of = async |instance| -> Vec<_> {
        store.records(instance).await.unwrap().into_iter().map(|(key, _)| key).collect()
    };
    for instance in [1, 2] {
        store.commit(creation(instance)).await.unwrap();
        let puts = keys.iter().map(|key| put(key, b"")).collect();
        store.commit(under(Lease::first(instance), puts)).await.unwrap();
    }
    let changes = vec![
        put(b"a\xff\x02", b"lost"),
        RecordChange::DeletePrefix(b"a\xff".to_vec()),
        put(b"a\xff\x03", b"kept"),
        RecordChange::DeletePrefix(b"\xff".to_vec()),
        RecordChange::Delete(b"a".to_vec()),
        RecordChange::Delete(b"absent".to_vec()),
    ];
    store.commit(under(Lease::first(1), changes)).await.unwrap();
    assert_eq!(keys_of(1).await, [&b""[..], b"a\0", b"a\xff\x03", b"b", b"state"]);

    store.commit(under(Lease::first(1), vec![RecordChange::DeletePrefix(vec![])])).await.unwrap();
    assert!(keys_of(1).await.is_empty());
    assert_eq!(keys_of(2).await.len(), keys.len() + 1);
}

pub(crate) async fn a_failed_guard_changes_nothing(store: &dyn Store) {
    store.commit(creation(1)).await.unwrap();
    for guard in [RowChange::Insert(task(1, 1)), RowChange::Take(task(1, 2).key)] {
        let mut batch = creation(2);
        batch.rows.push(guard);
        batch.purged.push(1);
        assert_conflict(store.commit(batch).await);
    }
    assert_eq!(store.acquire(2).await.unwrap(), Acquired::Unknown);
    assert_eq!(store.records(2).await.unwrap(), []);
    assert_eq!(tasks(store).await, [(1, 1)]);
}

pub(crate) async fn guards_see_the_state_before_the_batch(store: &dyn Store) {
    use RowChange::{Delete, Insert, Put, Take};
    let (old, new) = (task(1, 1), task(1, 2));
    change(store, vec![Put(old.clone())]).await;
    for rows in [
        vec![Put(new.clone()), Take(new.key.clone())],
        vec![Delete(old.key.clone()), Insert(old.clone())],
        vec![Take(old.key.clone()), Insert(old.clone())],
    ] {
        assert_conflict(store.commit(Batch::of_rows(rows)).await);
    }
    change(store, vec![Insert(new.clone()), Insert(new.clone()), Delete(new.key)]).await;
    change(store, vec![Take(old.key.clone()), Take(old.key.clone()), Put(old)]).await;
    assert_eq!(tasks(store).await, [(1, 1)]);
}

pub(crate) async fn a_conflict_spares_the_batches_beside_it(store: &dyn Store) {
    let commits = (1..=200).map(|instance| {
        let mut batch = creation(instance);
        if instance % 2 == 1 {
            batch.rows.push(RowChange::Take(task(instance, 9).key));
        }
        store.commit(batch)
    });
    let kinds = join_all(commits).await.into_iter().map(|it| it.err().map(|error| error.kind()));
    assert_eq!(kinds.collect::<Vec<_>>(), [Some(ErrorKind::Conflict), None].repeat(100));
    assert_eq!(tasks(store).await, (1..=100).map(|half| (half * 2, 1)).collect::<Vec<_>>());
}

pub(crate) async fn a_row_is_taken_and_inserted_once(store: &dyn Store) {
    for contested in [RowChange::Insert(task(1, 1)), RowChange::Take(task(1, 1).key)] {
        let rivals = (0..20).map(|_| store.commit(Batch::of_rows(vec![contested.clone()])));
        let (won, lost): (Vec<_>, _) = join_all(rivals).await.into_iter().partition(Result::is_ok);
        assert_eq!(won.len(), 1);
        lost.into_iter().for_each(assert_conflict);
    }
}

pub(crate) async fn purging_forgets_one_instance(store: &dyn Store) {
    let tables = [Table(0), TASKS, Table(u8::MAX)];
    for instance in [1, 2] {
        let mut batch = creation(instance);
        let row = |table| Row::new(RowKey::new(table, instance, 1), "open", 0, vec![]);
        batch.rows = tables.map(row).map(RowChange::Put).into();
        store.commit(batch).await.unwrap();
    }
    let mut batch = under(Lease::first(1), vec![put(b"last", b"")]);
    batch.rows.push(RowChange::Put(task(1, 2)));
    batch.purged = vec![1, 3];
    store.commit(batch).await.unwrap();

    assert_eq!(store.acquire(1).await.unwrap(), Acquired::Unknown);
    assert_eq!(store.records(1).await.unwrap(), []);
    assert_eq!(store.records(2).await.unwrap().len(), 1);
    for table in tables {
        let rows = store.rows(&Query::all(table)).await.unwrap();
        assert_eq!(rows.iter().map(|row| row.key.instance).collect::<Vec<_>>(), [2]);
    }
}

pub(crate) async fn text_is_kept_whole_and_sorts_by_bytes(store: &dyn Store) {
    let texts =
        ["", "\0", "%", "'; DROP TABLE records; --", "B", "a", "a\0b", "é", "\u{ffff}", "🌾"];
    let rows = texts.map(|text| {
        Row::new(RowKey::new(Table(13), 0, 0).named(text), text, i64::MIN, text.into())
    });
    change(store, rows.iter().rev().cloned().map(RowChange::Insert).collect()).await;
    assert_eq!(store.rows(&Query::all(Table(13))).await.unwrap(), rows);
    for (text, row) in texts.into_iter().zip(rows) {
        assert_eq!(store.rows(&Query::oldest(Table(13), text, text)).await.unwrap(), [row]);
    }
}

pub(crate) async fn pages_follow_each_order(store: &dyn Store) {
    let rows = [(1, 5), (2, -3), (3, 5), (4, 0), (5, 5)]
        .map(|(id, at)| Row::new(task(1, id).key, "open", at, vec![]));
    change(store, rows.map(RowChange::Put).into()).await;
    for (order, expected) in [
        (Order::Key, [1, 2, 3, 4, 5]),
        (Order::KeyDescending, [5, 4, 3, 2, 1]),
        (Order::Time, [2, 4, 1, 3, 5]),
        (Order::TimeDescending, [5, 3, 1, 4, 2]),
    ] {
        let mut query = Query::oldest(TASKS, "", "open").limit(2);
        query.order = order;
        assert_eq!(store.count(&query).await.unwrap(), 5);
        for ids in expected.chunks(2) {
            let page = store.rows(&query).await.unwrap();
            assert_eq!(page.iter().map(|row| row.key.id).collect::<Vec<_>>(), ids);
            query.after = page.last().map(|row| (row.at, row.key.clone()));
        }
        assert_eq!(store.rows(&query).await.unwrap(), []);
    }
}

pub(crate) async fn large_values_and_wide_batches_come_back(store: &dyn Store) {
    let large: Vec<_> = (0..5_000_000_u32).map(|index| (index % 251) as u8).collect();
    let mut batch = creation(1);
    batch.records = (0..10_000_u32).map(|index| put(&index.to_be_bytes(), b"small")).collect();
    batch.records.push(put(b"large", &large));
    batch.rows = (0..10_000).map(|id| RowChange::Insert(task(1, id))).collect();
    batch.rows.push(RowChange::Put(Row::new(task(1, 7).key, "open", 0, large.clone())));
    store.commit(batch).await.unwrap();

    let records = store.records(1).await.unwrap();
    assert_eq!(records.len(), 10_001);
    assert!(records[10_000].1 == large);
    assert_eq!(store.count(&Query::of(TASKS, 1)).await.unwrap(), 10_000);
    assert!(store.rows(&Query::one(TASKS, 1, 7)).await.unwrap()[0].body == large);
}

pub(crate) async fn what_is_past_a_limit_is_refused(store: &dyn Store) {
    const LAST: u64 = i64::MAX as u64;
    // Random, because a database would compress a repeated letter.
    let text = |length| -> String {
        let mut random = fastrand::Rng::with_seed(length);
        (0..length).map(|_| random.alphanumeric()).collect()
    };
    let batch = |key, name, label, id| {
        let mut batch = creation(LAST);
        batch.records = vec![put(text(key).as_bytes(), b"")];
        let key = RowKey::new(TASKS, LAST, id).named(text(name));
        let label: String = text(label).chars().rev().collect();
        batch.rows = vec![RowChange::Put(Row::new(key, label, i64::MAX, vec![]))];
        batch
    };
    let mut heavy = creation(1);
    heavy.records = vec![RecordChange::Put(vec![], vec![0; 512 << 20])];
    for (batch, word) in [
        (heavy, "a store takes 536870912"),
        (batch(2049, 0, 0, 0), "key has 2049 bytes"),
        (batch(0, 1025, 0, 0), "name has 1025 bytes"),
        (batch(0, 0, 1025, 0), "label has 1025 bytes"),
        (batch(0, 0, 0, LAST + 1), "9223372036854775808"),
    ] {
        assert_fails(store.commit(batch).await, ErrorKind::Unusable, &[word]);
    }
    store.commit(batch(2048, 1024, 1024, LAST)).await.unwrap();
    assert_eq!(tasks(store).await, [(LAST, LAST)]);
    assert_eq!(store.acquire(u64::MAX).await.unwrap(), Acquired::Unknown);
    assert_eq!(store.rows(&Query::of(TASKS, u64::MAX)).await.unwrap(), []);
}

pub(crate) async fn numbers_are_given_out_once(store: &dyn Store) {
    let firsts = join_all((0..20).map(|_| store.reserve(10))).await;
    let mut firsts: Vec<_> = firsts.into_iter().map(Result::unwrap).collect();
    firsts.sort_unstable();
    assert_eq!(firsts, (1..200).step_by(10).collect::<Vec<_>>());
    assert_fails(store.reserve(i64::MAX as u64).await, ErrorKind::Unusable, &["numbers left"]);
    assert_fails(store.reserve(u64::MAX).await, ErrorKind::Unusable, &[]);
    assert_eq!(store.reserve(1).await.unwrap(), 201);
}

pub(crate) async fn reads_see_whole_batches(store: &dyn Store) {
    for round in 0..20 {
        let rows = (0..100).map(|id| RowChange::Put(task(round, id))).collect();
        let query = Query::of(TASKS, round);
        let ((), counts) =
            join(change(store, rows), join_all((0..8).map(|_| store.count(&query)))).await;
        assert!(counts.into_iter().all(|count| matches!(count, Ok(0 | 100))));
        assert_eq!(store.count(&query).await.unwrap(), 100);
    }
}
