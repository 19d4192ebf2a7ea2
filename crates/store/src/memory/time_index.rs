//! The rows of a table by their name and label, and then by time.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::ops::{Bound, RangeBounds};

use smol_str::SmolStr;

use crate::Row;

/// A row's time, instance and id.
type Position = (i64, u64, u64);

/// Correlation keys and business keys mostly have one row each, which needs no tree.
enum Group {
    One(Position),
    Many(BTreeSet<Position>),
}

#[derive(Default)]
pub(super) struct TimeIndex(HashMap<(SmolStr, SmolStr), Group>);

fn locate(row: &Row) -> Option<((SmolStr, SmolStr), Position)> {
    let group = (row.key.name.clone(), row.stored_label()?.clone());
    Some((group, (row.at, row.key.instance, row.key.id)))
}

impl TimeIndex {
    pub(super) fn add(&mut self, row: &Row) {
        let Some((group, position)) = locate(row) else { return };
        let join = |entries: &mut Group| match entries {
            Group::One(only) => *entries = Group::Many([*only, position].into()),
            Group::Many(positions) => drop(positions.insert(position)),
        };
        self.0.entry(group).and_modify(join).or_insert(Group::One(position));
    }

    /// The row must have been added.
    pub(super) fn remove(&mut self, row: &Row) {
        let Some((group, position)) = locate(row) else { return };
        let Entry::Occupied(mut entries) = self.0.entry(group) else { return };
        match entries.get_mut() {
            Group::Many(positions) if positions.len() > 1 => drop(positions.remove(&position)),
            _ => drop(entries.remove()),
        }
    }

    pub(super) fn range(
        &self,
        name: &SmolStr,
        label: &SmolStr,
        bounds: (Bound<Position>, Bound<Position>),
    ) -> impl DoubleEndedIterator<Item = &Position> + use<'_> {
        let (one, many) = match self.0.get(&(name.clone(), label.clone())) {
            Some(Group::One(only)) => (Some(only).filter(|it| bounds.contains(*it)), None),
            Some(Group::Many(positions)) => (None, Some(positions.range(bounds))),
            None => (None, None),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }
}
