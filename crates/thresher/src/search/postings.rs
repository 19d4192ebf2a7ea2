//! Unions and intersections of rows that come in one order.
//!
//! Each list seeks to the furthest position that another has reached, so a rare condition keeps
//! a common one from being read.

use std::collections::VecDeque;

use thresher_store::{Order, Query, Row, RowKey, Store};

use crate::error::Result;

const FIRST_PAGE: usize = 32;
const LARGEST_PAGE: usize = 512;

/// Which way a list is sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The earliest or the least comes first.
    Ascending,
    /// The latest or the greatest comes first.
    Descending,
}

/// A row's time, root and id.
pub(crate) type Position = (i64, u64, u64);

/// What orders the rows of a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sequence {
    Time,
    /// Their numbers alone.
    Key,
    /// Their roots alone, each of which comes once.
    Root,
}

/// All of these must hold, and each holds for the rows of any of its queries.
pub(crate) type Conditions = Vec<Vec<Query>>;

/// A position that grows in the direction of the search.
type Rank = (i128, i128, i128);

#[derive(Clone, Copy)]
struct Ordering(Sequence, Direction);

impl Ordering {
    fn position(self, row: &Row) -> Position {
        match self.0 {
            Sequence::Time => (row.at, row.key.instance, row.key.id),
            Sequence::Key => (0, row.key.instance, row.key.id),
            Sequence::Root => (0, row.key.instance, 0),
        }
    }

    fn rank(self, (at, root, id): Position) -> Rank {
        let sign = if self.1 == Direction::Ascending { 1 } else { -1 };
        (sign * i128::from(at), sign * i128::from(root), sign * i128::from(id))
    }

    /// Has a query return the rows from a position on, with or without those at it.
    fn seek(self, query: &mut Query, (at, root, id): Position, is_included: bool) {
        const MOST: u64 = i64::MAX as u64;
        let is_ascending = self.1 == Direction::Ascending;
        let (at, root, id, name) = match (is_ascending == is_included, id) {
            // The cursor goes before the rows of the position, in ascending order.
            (true, id) if !is_ascending => (at, root, id, ""),
            (true, 0) if root == 0 => (at.saturating_sub(1), MOST, MOST, "\u{10ffff}"),
            (true, 0) => (at, root - 1, MOST, "\u{10ffff}"),
            (true, id) => (at, root, id - 1, "\u{10ffff}"),
            (false, _) if self.0 == Sequence::Root => (at, root, MOST, "\u{10ffff}"),
            (false, id) if is_ascending => (at, root, id, "\u{10ffff}"),
            (false, id) => (at, root, id.saturating_add(1), ""),
        };
        query.after = Some((at, RowKey::new(query.table, root, id).named(name)));
    }
}

struct List {
    query: Query,
    buffer: VecDeque<Row>,
    is_exhausted: bool,
}

impl List {
    /// Drops the rows before a bound, so that the first that is left is the next.
    async fn seek(
        &mut self,
        store: &dyn Store,
        order: Ordering,
        from: Option<(Position, bool)>,
    ) -> Result<()> {
        let is_before = |row: &Row| {
            let rank = order.rank(order.position(row));
            from.is_some_and(|(bound, is_included)| {
                rank < order.rank(bound) || (rank == order.rank(bound) && !is_included)
            })
        };
        while self.buffer.front().is_some_and(is_before) {
            self.buffer.pop_front();
        }
        if self.buffer.is_empty() && !self.is_exhausted {
            if let Some((bound, is_included)) = from {
                order.seek(&mut self.query, bound, is_included);
            }
            self.buffer = store.rows(&self.query).await?.into();
            self.is_exhausted = self.buffer.len() < self.query.limit;
            self.query.limit = (self.query.limit * 2).min(LARGEST_PAGE);
        }
        Ok(())
    }
}

/// The positions at which all conditions have a row.
pub(crate) struct Intersection<'a> {
    store: &'a dyn Store,
    order: Ordering,
    conditions: Vec<Vec<List>>,
    /// The next position is at or after this one, and whether it may be at it.
    from: Option<(Position, bool)>,
}

impl<'a> Intersection<'a> {
    /// It begins after a position, if one is given.
    pub(crate) fn new(
        store: &'a dyn Store,
        conditions: Conditions,
        sequence: Sequence,
        direction: Direction,
        after: Option<Position>,
    ) -> Self {
        let list = |mut query: Query| {
            // Rows with one name and no time are in the index of times by their keys.
            let is_timed = sequence == Sequence::Time
                || (sequence == Sequence::Root && query.order == Order::Time);
            query.order = match (is_timed, direction) {
                (true, Direction::Ascending) => Order::Time,
                (true, Direction::Descending) => Order::TimeDescending,
                (false, Direction::Ascending) => Order::Key,
                (false, Direction::Descending) => Order::KeyDescending,
            };
            List { query: query.limit(FIRST_PAGE), buffer: VecDeque::new(), is_exhausted: false }
        };
        let conditions =
            conditions.into_iter().map(|any| any.into_iter().map(list).collect()).collect();
        Self {
            store,
            order: Ordering(sequence, direction),
            conditions,
            from: after.map(|it| (it, false)),
        }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Position>> {
        let (order, mut agreed) = (self.order, 0);
        for turn in (0..self.conditions.len()).cycle() {
            for list in &mut self.conditions[turn] {
                list.seek(self.store, order, self.from).await?;
            }
            let heads = self.conditions[turn].iter().filter_map(|list| list.buffer.front());
            let Some(first) = heads.map(|row| order.position(row)).min_by_key(|it| order.rank(*it))
            else {
                break;
            };
            agreed = if self.from == Some((first, true)) { agreed + 1 } else { 1 };
            let is_match = agreed == self.conditions.len();
            self.from = Some((first, !is_match));
            if is_match {
                return Ok(Some(first));
            }
        }
        Ok(None)
    }

    /// Some of the rows at the position that was last returned: one of each list that has any.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &Row> {
        let heads = self.conditions.iter().flatten().filter_map(|list| list.buffer.front());
        heads.filter(|row| self.from == Some((self.order.position(row), false)))
    }
}
