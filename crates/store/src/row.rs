//! The index that makes things findable across instances.

use smol_str::SmolStr;

/// A set of rows, by the number that its user has given it. It needs no creating.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Table(pub u8);

/// What tells one row from all others. Numbers are below 2⁶³. Text is any Unicode, NUL too, of
/// up to a kilobyte, and compares by its bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct RowKey {
    /// The table that it is in.
    pub table: Table,
    /// The root instance that it belongs to and is purged with; 0 for none.
    pub instance: u64,
    /// A number within that instance.
    pub id: u64,
    /// The first thing that it is looked up by.
    pub name: SmolStr,
}

impl RowKey {
    /// A key with no name.
    pub fn new(table: impl Into<Table>, instance: u64, id: u64) -> Self {
        Self { table: table.into(), instance, id, name: SmolStr::default() }
    }

    /// Sets the name.
    #[must_use]
    pub fn named(self, name: impl Into<SmolStr>) -> Self {
        Self { name: name.into(), ..self }
    }
}

/// One entry of a [`Table`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// What tells it from all others.
    pub key: RowKey,
    /// The second thing that it is looked up by: a state, or a correlation key.
    pub label: SmolStr,
    /// The time that it is ordered by, in microseconds since 1970.
    pub at: i64,
    /// Bytes that the store never looks into.
    pub body: Vec<u8>,
    /// Whether a query may ask for it by its label. If not, a store need not index it for that.
    pub(crate) has_label: bool,
}

impl Row {
    /// A row with these parts.
    pub fn new(key: RowKey, label: impl Into<SmolStr>, at: i64, body: Vec<u8>) -> Self {
        Self { key, label: label.into(), at, body, has_label: true }
    }

    /// A row that is cheaper to write, since no query with a label is to find it. It is read back
    /// with an empty label.
    pub fn unlabelled(key: RowKey, at: i64, body: Vec<u8>) -> Self {
        Self { has_label: false, ..Self::new(key, "", at, body) }
    }

    /// Its label, unless it is [unlabelled](Self::unlabelled).
    pub(crate) fn stored_label(&self) -> Option<&SmolStr> {
        Some(&self.label).filter(|label| self.has_label || !label.is_empty())
    }

    /// A row from what a database holds.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn from_stored(key: RowKey, label: Option<SmolStr>, at: i64, body: Vec<u8>) -> Self {
        Self { key, has_label: label.is_some(), label: label.unwrap_or_default(), at, body }
    }
}

/// The order of a query's rows. It is closed: a store must know every one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// By instance, id and name.
    Key,
    /// The reverse of that.
    KeyDescending,
    /// By time, then as [`Order::Key`].
    Time,
    /// The reverse of that.
    TimeDescending,
}

/// Which rows of a table to read.
///
/// Two shapes cost only what they return: by key with no filter but `instance` and `id`, and
/// by time with a `name` and a `label`. Others may scan the table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Query {
    /// The table to read.
    pub table: Table,
    /// Only this instance's.
    pub instance: Option<u64>,
    /// Only those with this id.
    pub id: Option<u64>,
    /// Only those with this name.
    pub name: Option<SmolStr>,
    /// Only those with this label.
    pub label: Option<SmolStr>,
    /// How the rows are sorted.
    pub order: Order,
    /// Only those that come after the row with this time and key, which need no longer exist.
    pub after: Option<(i64, RowKey)>,
    /// At most this many.
    pub limit: usize,
}

impl Query {
    /// A whole table, by key.
    pub fn all(table: impl Into<Table>) -> Self {
        Self {
            table: table.into(),
            instance: None,
            id: None,
            name: None,
            label: None,
            order: Order::Key,
            after: None,
            limit: usize::MAX,
        }
    }

    /// One instance's rows, by key.
    pub fn of(table: impl Into<Table>, instance: u64) -> Self {
        Self { instance: Some(instance), ..Self::all(table) }
    }

    /// The rows with one instance and id.
    pub fn one(table: impl Into<Table>, instance: u64, id: u64) -> Self {
        Self { id: Some(id), ..Self::of(table, instance) }
    }

    /// The rows with a name and a label, oldest first.
    pub fn oldest(
        table: impl Into<Table>,
        name: impl Into<SmolStr>,
        label: impl Into<SmolStr>,
    ) -> Self {
        let (name, label) = (Some(name.into()), Some(label.into()));
        Self { name, label, order: Order::Time, ..Self::all(table) }
    }

    /// Sets the limit.
    #[must_use]
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }
}
