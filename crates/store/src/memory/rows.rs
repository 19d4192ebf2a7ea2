//! One table's rows, with the two orders that a database would have indexes for.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Bound::{Excluded, Included, Unbounded};

use smol_str::SmolStr;

use super::time_index::TimeIndex;
use crate::{Order, Query, Row, RowKey, Table};

#[derive(Default)]
pub(super) struct Rows {
    by_key: BTreeMap<RowKey, Row>,
    by_time: TimeIndex,
}

impl Rows {
    pub(super) fn contains(&self, key: &RowKey) -> bool {
        self.by_key.contains_key(key)
    }

    pub(super) fn put(&mut self, row: Row) {
        match self.by_key.entry(row.key.clone()) {
            Entry::Occupied(mut entry) => {
                self.by_time.remove(&entry.insert(row));
                self.by_time.add(entry.get());
            }
            Entry::Vacant(entry) => self.by_time.add(entry.insert(row)),
        }
    }

    pub(super) fn delete(&mut self, key: &RowKey) {
        self.by_key.remove(key).iter().for_each(|row| self.by_time.remove(row));
    }

    pub(super) fn purge(&mut self, table: Table, instance: u64) {
        let keys =
            RowKey::new(table, instance, 0)..RowKey::new(table, instance.saturating_add(1), 0);
        self.by_key.extract_if(keys, |_, _| true).for_each(|(_, row)| self.by_time.remove(&row));
    }

    pub(super) fn matching<'a>(&'a self, query: &'a Query) -> impl Iterator<Item = &'a Row> {
        let candidates = match (query.order, &query.name, &query.label) {
            (Order::Time | Order::TimeDescending, Some(name), Some(label)) => {
                self.group(query, name, label)
            }
            (order @ (Order::Time | Order::TimeDescending), ..) => {
                let mut rows: Vec<_> = self.span(query).collect();
                rows.sort_by_key(|row| row.at);
                if order == Order::TimeDescending {
                    rows.reverse();
                }
                Box::new(rows.into_iter())
            }
            (Order::Key, ..) => Box::new(self.span(query)),
            (Order::KeyDescending, ..) => Box::new(self.span(query).rev()),
        };
        candidates.filter(|row| {
            let is_after = |(at, key): &(i64, RowKey)| match query.order {
                Order::Key => row.key > *key,
                Order::KeyDescending => row.key < *key,
                Order::Time => (row.at, &row.key) > (*at, key),
                Order::TimeDescending => (row.at, &row.key) < (*at, key),
            };
            query.instance.is_none_or(|instance| instance == row.key.instance)
                && query.id.is_none_or(|id| id == row.key.id)
                && query.name.as_ref().is_none_or(|name| *name == row.key.name)
                && query.label.as_ref().is_none_or(|label| Some(label) == row.stored_label())
                && query.after.as_ref().is_none_or(is_after)
        })
    }

    fn group<'a>(
        &'a self,
        query: &'a Query,
        name: &'a SmolStr,
        label: &SmolStr,
    ) -> Box<dyn Iterator<Item = &'a Row> + 'a> {
        let cursor = query.after.as_ref().map(|(at, key)| (*at, key.instance, key.id));
        let cursor = cursor.map_or(Unbounded, Included);
        let row = |&(_, instance, id): &_| {
            self.by_key.get(&RowKey::new(query.table, instance, id).named(name.clone()))
        };
        match query.order {
            Order::TimeDescending => {
                Box::new(self.by_time.range(name, label, (Unbounded, cursor)).rev().filter_map(row))
            }
            _ => Box::new(self.by_time.range(name, label, (cursor, Unbounded)).filter_map(row)),
        }
    }

    /// The rows between the keys that the query's instance, id and cursor allow.
    fn span(&self, query: &Query) -> impl DoubleEndedIterator<Item = &Row> + use<'_> {
        let key = |instance, id| RowKey::new(query.table, instance, id);
        let (first, end) = match (query.instance, query.id) {
            (Some(instance), Some(id)) => (key(instance, id), key(instance, id.saturating_add(1))),
            (Some(instance), None) => (key(instance, 0), key(instance.saturating_add(1), 0)),
            (None, _) => (key(0, 0), key(u64::MAX, 0)),
        };
        let cursor = query.after.as_ref().map(|(_, key)| key.clamp(&first, &end));
        let (first, end) = match (query.order, cursor) {
            (Order::Key, Some(cursor)) => (cursor, &end),
            (Order::KeyDescending, Some(cursor)) => (&first, cursor),
            _ => (&first, &end),
        };
        self.by_key.range((Included(first), Excluded(end))).map(|(_, row)| row)
    }
}
