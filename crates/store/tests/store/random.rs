//! Random batches and queries over few keys, held against the contract written out naively.

use std::collections::BTreeMap;

use fastrand::Rng;
use futures_util::future::join_all;
use thresher_store::{
    Batch, ErrorKind, Lease, Order, Query, RecordChange, Row, RowChange, RowKey, Store, Table,
};

const INSTANCES: std::ops::Range<u64> = 0..6;

#[derive(Default)]
struct Model {
    instances: BTreeMap<u64, BTreeMap<Vec<u8>, Vec<u8>>>,
    rows: BTreeMap<RowKey, Row>,
}

impl Model {
    fn admits(&self, batch: &Batch) -> bool {
        batch.lease.is_none_or(|it| self.instances.contains_key(&it.instance) != batch.creates)
            && batch.rows.iter().all(|change| match change {
                RowChange::Insert(row) => !self.rows.contains_key(&row.key),
                RowChange::Take(key) => self.rows.contains_key(key),
                _ => true,
            })
    }

    fn apply(&mut self, batch: Batch) {
        if let Some(lease) = batch.lease {
            let records = self.instances.entry(lease.instance).or_default();
            for change in batch.records {
                match change {
                    RecordChange::Put(key, bytes) => drop(records.insert(key, bytes)),
                    RecordChange::Delete(key) => drop(records.remove(&key)),
                    RecordChange::DeletePrefix(it) => {
                        records.retain(|key, _| !key.starts_with(&it))
                    }
                }
            }
        }
        for change in batch.rows {
            match change {
                RowChange::Put(row) | RowChange::Insert(row) => {
                    self.rows.insert(row.key.clone(), row)
                }
                RowChange::Delete(key) | RowChange::Take(key) => self.rows.remove(&key),
            };
        }
        self.instances.retain(|instance, _| !batch.purged.contains(instance));
        self.rows.retain(|key, _| !batch.purged.contains(&key.instance));
    }

    fn matching(&self, query: &Query) -> Vec<Row> {
        let compare = |a: (i64, &RowKey), b: (i64, &RowKey)| match query.order {
            Order::Key => a.1.cmp(b.1),
            Order::KeyDescending => b.1.cmp(a.1),
            Order::Time => a.cmp(&b),
            Order::TimeDescending => b.cmp(&a),
        };
        let mut rows: Vec<_> = self.rows.values().cloned().collect();
        rows.retain(|Row { key, label, at, .. }| {
            key.table == query.table
                && query.instance.unwrap_or(key.instance) == key.instance
                && query.id.unwrap_or(key.id) == key.id
                && query.name.as_ref().unwrap_or(&key.name) == &key.name
                && query.label.as_ref().unwrap_or(label) == label
                && query.after.as_ref().is_none_or(|it| compare((*at, key), (it.0, &it.1)).is_gt())
        });
        rows.sort_by(|a, b| compare((a.at, &a.key), (b.at, &b.key)));
        rows
    }
}

fn bytes(random: &mut Rng) -> Vec<u8> {
    (0..random.usize(..4)).map(|_| [0, 1, 255][random.usize(..3)]).collect()
}

fn row(random: &mut Rng) -> Row {
    let table = [Table(7), Table(12)][random.usize(..2)];
    let key = RowKey::new(table, random.u64(INSTANCES), random.u64(..3));
    let [name, label] = [(); 2].map(|()| ["", "a"][random.usize(..2)]);
    Row::new(key.named(name), label, random.i64(-1..2), bytes(random))
}

fn batch(random: &mut Rng) -> Batch {
    let mut batch = Batch::default();
    if random.bool() {
        batch.lease = Some(Lease::first(random.u64(INSTANCES)));
        batch.creates = random.u8(..4) == 0;
        batch.records.resize_with(random.usize(..8), || match random.u8(..8) {
            0 => RecordChange::DeletePrefix(bytes(random)),
            1 | 2 => RecordChange::Delete(bytes(random)),
            _ => RecordChange::Put(bytes(random), bytes(random)),
        });
    }
    batch.rows.resize_with(random.usize(..6), || match random.u8(..8) {
        0 => RowChange::Insert(row(random)),
        1 => RowChange::Take(row(random).key),
        2 => RowChange::Delete(row(random).key),
        _ => RowChange::Put(row(random)),
    });
    batch.purged.extend((random.u8(..20) == 0).then(|| random.u64(INSTANCES)));
    batch
}

fn query(random: &mut Rng) -> Query {
    let (like, cursor) = (row(random), row(random));
    let mut query = Query::all(like.key.table).limit([0, 1, 3, usize::MAX][random.usize(..4)]);
    query.instance = random.bool().then_some(like.key.instance);
    query.id = (random.u8(..3) == 0).then_some(like.key.id);
    query.name = random.bool().then_some(like.key.name);
    query.label = random.bool().then_some(like.label);
    query.order =
        [Order::Key, Order::KeyDescending, Order::Time, Order::TimeDescending][random.usize(..4)];
    let mut key = cursor.key;
    key.table = query.table;
    query.after = random.bool().then_some((cursor.at, key));
    query
}

pub(crate) async fn agrees_with_a_plain_model(store: &dyn Store) {
    let (mut random, mut model) = (Rng::with_seed(1), Model::default());
    for _ in 0..150 {
        // Sent together, so that they share transactions. Each back end keeps their order.
        let batches: Vec<_> = (0..6).map(|_| batch(&mut random)).collect();
        let outcomes = join_all(batches.iter().map(|batch| store.commit(batch.clone()))).await;
        for (batch, outcome) in batches.into_iter().zip(outcomes) {
            let expected = if model.admits(&batch) { Ok(()) } else { Err(ErrorKind::Conflict) };
            assert_eq!(outcome.clone().map_err(|it| it.kind()), expected, "{outcome:?} {batch:?}");
            if expected.is_ok() {
                model.apply(batch);
            }
        }
        for instance in INSTANCES {
            let expected = model.instances.get(&instance).cloned().unwrap_or_default();
            assert_eq!(store.records(instance).await.unwrap(), Vec::from_iter(expected));
        }
        for query in (0..12).map(|_| query(&mut random)) {
            let mut expected = model.matching(&query);
            assert_eq!(store.count(&query).await.unwrap(), expected.len() as u64, "{query:?}");
            expected.truncate(query.limit);
            assert_eq!(store.rows(&query).await.unwrap(), expected, "{query:?}");
        }
    }
}
