use crate::{Row, RowKey};

/// The right to write one instance, until someone acquires it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lease {
    /// The root instance.
    pub instance: u64,
    /// Grows with each acquisition.
    pub fence: u64,
}

impl Lease {
    /// A lease under a fence.
    pub fn new(instance: u64, fence: u64) -> Self {
        Self { instance, fence }
    }

    /// The lease of an instance that its first batch creates.
    pub fn first(instance: u64) -> Self {
        Self { instance, fence: 0 }
    }
}

/// One transaction. Its guards are tested against the state before it; then its changes apply
/// in order.
///
/// A record's key may have 2,048 bytes, a row's name and label 1,024 each, and the whole 512 MiB.
/// Every store refuses more as [`Unusable`](crate::ErrorKind::Unusable).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Batch {
    /// Guard: this must be the instance's current lease. `records` are that instance's.
    pub lease: Option<Lease>,
    /// Guard instead: the lease's instance must not exist. It is made, and owned by this node.
    pub creates: bool,
    /// Changes of the leased instance's records.
    pub records: Vec<RecordChange>,
    /// Changes of rows.
    pub rows: Vec<RowChange>,
    /// Instances to forget at the end, with their records, their leases and all their rows.
    pub purged: Vec<u64>,
}

impl Batch {
    /// A batch that changes only rows.
    pub fn of_rows(rows: Vec<RowChange>) -> Self {
        Self { rows, ..Self::default() }
    }

    /// A batch that only forgets instances.
    pub fn of_purges(purged: Vec<u64>) -> Self {
        Self { purged, ..Self::default() }
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        !self.creates && self.records.is_empty() && self.rows.is_empty() && self.purged.is_empty()
    }
}

/// A change of an instance's records. It is closed: a store must carry out every kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecordChange {
    /// Writes the bytes under the key.
    Put(Vec<u8>, Vec<u8>),
    /// Deletes the record with this key, if there is one.
    Delete(Vec<u8>),
    /// Deletes every record whose key starts with this.
    DeletePrefix(Vec<u8>),
}

/// A change of a row. It is closed: a store must carry out every kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RowChange {
    /// Writes the row, over any with its key.
    Put(Row),
    /// Writes the row. Guard: none has its key.
    Insert(Row),
    /// Deletes the row, if there is one.
    Delete(RowKey),
    /// Deletes the row. Guard: it exists. This is how something is consumed exactly once.
    Take(RowKey),
}

impl RowChange {
    pub(crate) fn key(&self) -> &RowKey {
        match self {
            Self::Put(row) | Self::Insert(row) => &row.key,
            Self::Delete(key) | Self::Take(key) => key,
        }
    }

    /// What it leaves under its key.
    pub(crate) fn row(&self) -> Option<&Row> {
        match self {
            Self::Put(row) | Self::Insert(row) => Some(row),
            Self::Delete(_) | Self::Take(_) => None,
        }
    }

    /// Its guard, if it has one: whether a row with its key must exist, or must not.
    pub(crate) fn must_exist(&self) -> Option<bool> {
        match self {
            Self::Take(_) => Some(true),
            Self::Insert(_) => Some(false),
            Self::Put(_) | Self::Delete(_) => None,
        }
    }
}
