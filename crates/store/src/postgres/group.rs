//! Batches as the arrays that one statement applies.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound::{Excluded, Included};

use super::database::{Database, Failure, Parameters};
use crate::{Batch, RecordChange, Row, RowKey, sql};

const COMMIT: &str = "SELECT commit_batches($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, \
    $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24)";

/// How many of the first batches can share a statement, which tests all guards before any change.
pub(super) fn independent<'a>(batches: impl Iterator<Item = &'a Batch>) -> usize {
    let mut seen = Footprint::default();
    batches.take_while(|batch| seen.try_add(batch)).count()
}

#[derive(Default)]
struct Footprint<'a> {
    leased: HashSet<u64>,
    rows: HashSet<&'a RowKey>,
    /// The instances that are leased or have rows changed.
    touched: HashSet<u64>,
    purged: HashSet<u64>,
}

impl<'a> Footprint<'a> {
    fn try_add(&mut self, batch: &'a Batch) -> bool {
        let leased = batch.lease.map(|lease| lease.instance);
        let rows = || batch.rows.iter().map(|change| change.key());
        let touched = || rows().map(|key| key.instance).chain(leased);
        let overlaps = leased.is_some_and(|instance| self.leased.contains(&instance))
            || rows().any(|key| self.rows.contains(key))
            || touched().any(|instance| self.purged.contains(&instance))
            || batch.purged.iter().any(|instance| self.touched.contains(instance));
        if !overlaps {
            self.leased.extend(leased);
            self.rows.extend(rows());
            self.touched.extend(touched());
            self.purged.extend(&batch.purged);
        }
        !overlaps
    }
}

/// What a batch's changes of one row come to.
struct NetChange<'a> {
    batch: i32,
    must_exist: Option<bool>,
    row: Option<&'a Row>,
}

/// The net effect of independent batches. Each entry starts with the number of its batch.
#[derive(Default)]
pub(super) struct Group<'a> {
    /// Batches that need one row both to exist and not to.
    impossible: Vec<i32>,
    /// Sorted, like `rows`, so that nodes lock in one order.
    leases: BTreeMap<i64, (i32, i64, bool)>,
    /// Ranges of records to delete before `puts`.
    deletions: Vec<(i32, i64, &'a [u8], Vec<u8>)>,
    puts: Vec<(i32, i64, &'a [u8], &'a [u8])>,
    rows: BTreeMap<&'a RowKey, NetChange<'a>>,
    purges: Vec<(i32, i64)>,
}

impl<'a> Group<'a> {
    pub(super) fn of(batches: impl Iterator<Item = &'a Batch>) -> Self {
        let mut group = Self::default();
        for (number, batch) in (0..).zip(batches) {
            let Some(rows) = net_rows(number, batch) else {
                group.impossible.push(number);
                continue;
            };
            group.rows.extend(rows);
            if let Some(lease) = batch.lease {
                let instance = lease.instance.cast_signed();
                group.leases.insert(instance, (number, lease.fence.cast_signed(), batch.creates));
                group.add_records(number, instance, &batch.records);
            }
            group.purges.extend(batch.purged.iter().map(|it| (number, it.cast_signed())));
        }
        group
    }

    fn add_records(&mut self, batch: i32, instance: i64, changes: &'a [RecordChange]) {
        let mut puts = BTreeMap::<&[u8], &[u8]>::new();
        for change in changes {
            match change {
                RecordChange::Put(key, bytes) => drop(puts.insert(key, bytes)),
                RecordChange::Delete(key) => {
                    puts.remove(&key[..]);
                    self.deletions.push((batch, instance, key, [key, &[0][..]].concat()));
                }
                RecordChange::DeletePrefix(prefix) => {
                    let end = sql::prefix_end(prefix);
                    let range = (Included(&prefix[..]), Excluded(&end[..]));
                    let deleted: Vec<_> = puts.range::<[u8], _>(range).map(|it| *it.0).collect();
                    for key in deleted {
                        puts.remove(key);
                    }
                    self.deletions.push((batch, instance, prefix, end));
                }
            }
        }
        self.puts.extend(puts.into_iter().map(|(key, bytes)| (batch, instance, key, bytes)));
    }

    /// The numbers of the batches that were refused, or `None` where the node's lease is over.
    pub(super) async fn commit(
        &self,
        database: &Database,
        node: i32,
    ) -> Result<Option<HashSet<i32>>, Failure> {
        type Columns<A, B, C, D> = (Vec<A>, Vec<B>, Vec<C>, Vec<D>);
        let leases: Columns<_, _, _, _> =
            self.leases.iter().map(|(instance, it)| (it.0, *instance, it.1, it.2)).collect();
        let deletions: Columns<_, _, _, _> =
            self.deletions.iter().map(|it| (it.0, it.1, it.2, &it.3)).collect();
        let puts: Columns<_, _, _, _> = self.puts.iter().copied().collect();
        let keys: Columns<_, _, _, _> = self.rows.keys().map(|key| sql::key_columns(key)).collect();
        let guards: (Vec<_>, Vec<_>) =
            self.rows.values().map(|change| (change.batch, change.must_exist)).collect();
        let contents: (Vec<_>, Vec<_>, Vec<_>) =
            self.rows.values().map(|change| content_columns(change.row)).collect();
        let purges: (Vec<_>, Vec<_>) = self.purges.iter().copied().collect();
        #[rustfmt::skip]
        let parameters: &Parameters = &[
            &node,
            &leases.0, &leases.1, &leases.2, &leases.3,
            &deletions.0, &deletions.1, &deletions.2, &deletions.3,
            &puts.0, &puts.1, &puts.2, &puts.3,
            &guards.0, &keys.0, &keys.1, &keys.2, &keys.3, &guards.1,
            &contents.0, &contents.1, &contents.2,
            &purges.0, &purges.1,
        ];
        let refused = database.value::<Option<Vec<i32>>>(COMMIT, parameters).await?.flatten();
        Ok(refused.map(|refused| refused.iter().chain(&self.impossible).copied().collect()))
    }
}

fn net_rows(number: i32, batch: &Batch) -> Option<BTreeMap<&RowKey, NetChange<'_>>> {
    let mut rows = BTreeMap::new();
    for change in &batch.rows {
        let blank = NetChange { batch: number, must_exist: None, row: None };
        let net = rows.entry(change.key()).or_insert(blank);
        net.row = change.row();
        if let Some(guard) = change.must_exist()
            && net.must_exist.replace(guard) == Some(!guard)
        {
            return None;
        }
    }
    Some(rows)
}

/// A null time stands for a deletion.
fn content_columns(row: Option<&Row>) -> (Option<&[u8]>, Option<i64>, Option<&[u8]>) {
    (
        row.and_then(Row::stored_label).map(|it| it.as_bytes()),
        row.map(|it| it.at),
        row.map(|it| &it.body[..]),
    )
}
