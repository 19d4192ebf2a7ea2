//! Long lists, a part at a time.

use std::fmt;
use std::future::ready;
use std::str::FromStr;

use thresher_store::{Order, RowKey};

use crate::error::{Error, ErrorKind, Result};
use crate::search::Position;
use crate::storage::Storage;
use crate::tables::{Row, Select, Table};

/// Which part of a list to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Paging {
    after: Option<Cursor>,
    pub(super) limit: usize,
}

impl Paging {
    /// The whole list.
    pub const ALL: Self = Self::first(usize::MAX);

    /// At most this many items, from the start.
    pub const fn first(limit: usize) -> Self {
        Self { after: None, limit }
    }

    /// Goes on where an earlier page ended.
    #[must_use]
    pub fn after(self, cursor: impl Into<Option<Cursor>>) -> Self {
        Self { after: cursor.into(), ..self }
    }

    pub(super) fn position(self) -> Option<Position> {
        self.after.map(|it| (it.at, it.instance, it.id))
    }

    pub(super) fn applied_to<T: Table>(self, select: Select<T>) -> Select<T> {
        // A cursor has no name, so it stands for the last row with its numbers.
        let name = if select.0.order == Order::KeyDescending { "" } else { "\u{10ffff}" };
        let key = |it: Cursor| RowKey::new(T::NAME, it.instance, it.id).named(name);
        let after = self.after.map(|cursor| (cursor.at, key(cursor)));
        select.with(|query| query.after = after).limit(self.limit.saturating_add(1))
    }

    /// The items that `read` makes of a query's rows, and that are `wanted`.
    pub(super) async fn collect_if<T: Table, I>(
        self,
        storage: &Storage,
        select: Select<T>,
        read: impl Fn(Row<T>) -> Result<I>,
        wanted: impl Fn(&I) -> bool,
    ) -> Result<Page<I>> {
        let read = |row| ready(read(row).map(|item| Some(item).filter(&wanted)));
        self.collect(storage, select, read).await
    }

    /// The items that `read` finds for a query's rows.
    pub(super) async fn collect<T: Table, I, F: Future<Output = Result<Option<I>>>>(
        self,
        storage: &Storage,
        select: Select<T>,
        read: impl Fn(Row<T>) -> F,
    ) -> Result<Page<I>> {
        let mut scan = storage.scan(self.applied_to(select));
        let mut builder = PageBuilder::new(self);
        while let Some(row) = scan.next().await? {
            let cursor = Cursor::at(&row);
            if !builder.offer(cursor, read(row).await)? {
                break;
            }
        }
        Ok(builder.page)
    }
}

pub(super) struct PageBuilder<T> {
    pub(super) page: Page<T>,
    paging: Paging,
}

impl<T> PageBuilder<T> {
    pub(super) fn new(paging: Paging) -> Self {
        Self { page: Page { items: Vec::new(), next: None, damaged: Vec::new() }, paging }
    }

    /// [Adds](Self::add) what was read, if anything. What is damaged is named, and passed over.
    pub(super) fn offer(&mut self, cursor: Cursor, read: Result<Option<T>>) -> Result<bool> {
        match read {
            Err(error) if error.kind() == ErrorKind::Unusable && !self.is_full() => {
                self.page.damaged.push(error);
                self.paging.after = Some(cursor);
                Ok(true)
            }
            Err(error) if error.kind() == ErrorKind::Unusable => {
                self.page.next = self.paging.after;
                Ok(false)
            }
            read => Ok(read?.is_none_or(|item| self.add(cursor, item))),
        }
    }

    fn is_full(&self) -> bool {
        self.page.items.len() >= self.paging.limit
    }

    /// Returns false where the page was full, and so has a next.
    pub(super) fn add(&mut self, cursor: Cursor, item: T) -> bool {
        if self.is_full() {
            self.page.next = self.paging.after;
            return false;
        }
        self.page.items.push(item);
        self.paging.after = Some(cursor);
        true
    }
}

/// A part of a list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page<T> {
    /// The items, in the list's order.
    pub items: Vec<T>,
    /// Where the list goes on; `None` at its end.
    pub next: Option<Cursor>,
    /// The entries that could not be read. Each error names its entry.
    pub damaged: Vec<Error>,
}

impl<T> Page<T> {
    pub(super) fn map<U>(self, convert: impl Fn(T) -> U) -> Page<U> {
        Page {
            items: self.items.into_iter().map(convert).collect(),
            next: self.next,
            damaged: self.damaged,
        }
    }
}

/// A place in a list. It converts to and from text, so it can go into a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    at: i64,
    instance: u64,
    id: u64,
}

impl From<Position> for Cursor {
    fn from((at, instance, id): Position) -> Self {
        Self { at, instance, id }
    }
}

impl Cursor {
    pub(super) fn at<T: Table>(row: &Row<T>) -> Self {
        Self { at: row.0.at, instance: row.root(), id: row.id() }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.at, self.instance, self.id)
    }
}

/// Text that is no [`Cursor`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("that is no place in a list")]
#[non_exhaustive]
pub struct ParseCursorError;

impl FromStr for Cursor {
    type Err = ParseCursorError;

    fn from_str(text: &str) -> Result<Self, ParseCursorError> {
        let numbers: Result<Vec<i64>, _> = text.splitn(3, '.').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[at, instance, id]) if instance >= 0 && id >= 0 => {
                Ok(Self { at, instance: instance.unsigned_abs(), id: id.unsigned_abs() })
            }
            _ => Err(ParseCursorError),
        }
    }
}
