//! What the engine keeps in the store beside instances' records: a type for each table.
//!
//! A row has a key of two numbers and a name, a label, a time and a body. The store finds rows by
//! their numbers, or by name and label in the order of their times. Each table's module says what
//! it puts where, and nothing else builds its keys.

mod audit;
mod batches;
mod compression;
mod deployments;
mod instances;
mod iterations;
mod jobs;
mod messages;
mod pages;
mod row;
mod search;
mod sessions;
mod tasks;
mod topics;

use serde::Serialize;
use thresher_data_plane::{Name, Timestamp, Value};
use thresher_runtime::{ElementGroup, FanOutRecord, Incident, JobGroup, Occupancy, Task};
use thresher_store::{self as store, Query, RowChange, RowKey};

pub use self::audit::{AuditEntry, AuditedChange, Operation};
pub(crate) use self::batches::StoredBatch;
pub use self::batches::{BatchFailure, BatchOperation};
pub(crate) use self::compression::{
    StoredFacts, compress, compress_against, decompress, decompress_against,
};
pub(crate) use self::deployments::{
    CatalogChange, Outline, ResourceKind, StoredDecisionFile, StoredDeployment, StoredResource,
    StoredVersion,
};
pub(crate) use self::instances::StoredInstance;
use self::iterations::StoredRun;
pub(crate) use self::jobs::{JobQueueKey, ListedQueue, listed_priority};
pub(crate) use self::messages::{
    Audience, BufferedMessage, Chain, ConsumedRow, OutboxEntry, StoredMessage, StoredSubscription,
};
pub(crate) use self::pages::Fragment;
pub(crate) use self::row::{Row, Select, decode, encode};
pub(crate) use self::search::Field;
pub use self::sessions::Session;
pub use self::topics::TopicSettings;
pub(crate) use self::topics::{LockCount, StoredTopic};
use crate::error::Result;

macro_rules! tables {
    ($($(#[$doc:meta])+ $table:ident = $number:literal, $body:ty;)+) => {
        /// The engine's tables. Their numbers are stored.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum TableName {
            $($(#[$doc])+ $table = $number),+
        }

        impl TableName {
            /// Every table.
            pub const ALL: &[Self] = &[$(Self::$table),+];

            /// The table that a row is in.
            pub fn of(key: &RowKey) -> Option<Self> {
                Self::ALL.iter().copied().find(|name| key.table == (*name).into())
            }
        }

        $($(#[$doc])+
        pub(crate) enum $table {}

        impl Table for $table {
            const NAME: TableName = TableName::$table;
            type Body = $body;

            fn decode_body(bytes: &[u8]) -> Result<$body, rmp_serde::decode::Error> {
                rmp_serde::from_slice(bytes)
            }
        })+
    };
}

tables! {
    /// Deployments, with their sources.
    Deployments = 1, StoredDeployment;
    /// Instances, by state.
    Instances = 2, StoredInstance;
    /// Instances, by business key.
    BusinessKeys = 3, ();
    /// Ended root instances, by the time of their end, and whether they have many rows.
    Ended = 4, bool;
    /// When each root instance next has something to do.
    Due = 5, ();
    /// The queues of ready jobs, by topic.
    Jobs = 6, ();
    /// User tasks, by state.
    Tasks = 7, Task;
    /// Open user tasks, by who may see them.
    Audiences = 8, ();
    /// Incidents, by state.
    Incidents = 9, Incident;
    /// Waits for messages, by name and correlation key.
    Subscriptions = 10, StoredSubscription;
    /// The root instances that wait for a signal, by its name.
    Signals = 11, ();
    /// What is on its way to an instance or a start event, by when it is due.
    Outbox = 12, OutboxEntry;
    /// Messages that found no receiver, by name and correlation key.
    Buffer = 13, BufferedMessage;
    /// What each element did.
    History = 14, StoredFacts;
    /// The values of data stores.
    DataStores = 15, Value;
    /// The stages of migration that the store's content has been through.
    Migrations = 16, ();
    /// Sign-ins to a server's console, by user.
    Sessions = 17, Session;
    /// The iterations that have ended.
    Iterations = 18, Vec<StoredRun>;
    /// The settings of topics, and the nodes' shares of their limits.
    Topics = 19, StoredTopic;
    /// How many jobs the workers hold, by topic.
    Locks = 20, u32;
    /// Loops and fan-outs, running and ended.
    FanOuts = 21, FanOutRecord;
    /// The items of long lists.
    Pages = 22, Fragment;
    /// Lists that no instance holds, by when they are deleted.
    LooseLists = 23, ();
    /// The lists that an instance holds, and that were written ahead of it.
    AdoptedLists = 24, ();
    /// Who changed what.
    Audit = 25, AuditEntry;
    /// Operations on many instances.
    Batches = 26, StoredBatch;
    /// The instances that a batch has yet to reach, and those that it could not change.
    BatchItems = 27, BatchFailure;
    /// Suspensions of definitions and deletions of deployments, in order.
    CatalogChanges = 28, CatalogChange;
    /// How often an instance has been loaded to take steps, without committing any.
    Attempts = 29, u32;
    /// Instances, tasks and incidents, by the fields that they are searched and sorted by.
    Terms = 30, ();
    /// Instances, by the names and values of their variables.
    Variables = 31, Value;
    /// Running instances, by the elements on which they have tokens or incidents.
    Elements = 32, Vec<(ElementGroup, Occupancy)>;
    /// How many jobs a call tree has that are not held, by topic.
    OpenJobs = 33, Vec<(JobGroup, u64)>;
    /// How many it has that are locked or pause, by topic.
    HeldJobs = 34, Vec<(JobGroup, u64)>;
    /// Running instances that have no rows of elements and jobs, and are asked for them instead.
    Unindexed = 35, ();
    /// The correlation keys with which a message has started an instance that still runs.
    StartClaims = 40, ();
}

impl From<TableName> for store::Table {
    fn from(name: TableName) -> Self {
        Self(name as u8)
    }
}

/// A table, with the type of its rows' bodies.
pub(crate) trait Table: Sized {
    const NAME: TableName;

    type Body: Serialize;

    /// It is not generic, so that the crates which use the engine do not compile it again.
    fn decode_body(bytes: &[u8]) -> Result<Self::Body, rmp_serde::decode::Error>;

    /// All its rows, by key.
    fn all() -> Select<Self> {
        Select::new(Query::all(Self::NAME))
    }
}

fn key<T: Table>((root, id): (u64, u64)) -> RowKey {
    RowKey::new(T::NAME, root, id)
}

fn row<T: Table>(
    key: RowKey,
    label: impl Into<Name>,
    at: Timestamp,
    body: &T::Body,
) -> Result<store::Row> {
    Ok(store::Row::new(key, label, at.as_microsecond(), encode(body)?))
}

/// Writes a row that is only ever found by its key.
fn put_unlabelled<T: Table>(key: RowKey, at: Timestamp, body: &T::Body) -> Result<RowChange> {
    Ok(RowChange::Put(store::Row::unlabelled(key, at.as_microsecond(), encode(body)?)))
}

/// Writes a row that has an empty label and no body.
fn put_key(key: RowKey, at: Timestamp) -> RowChange {
    RowChange::Put(store::Row::new(key, "", at.as_microsecond(), Vec::new()))
}

/// The rows with a name and a label, oldest first.
fn oldest<T: Table>(name: impl Into<Name>, label: impl Into<Name>) -> Select<T> {
    Select::new(Query::oldest(T::NAME, name, label))
}

/// Oldest first by the cheapest index: within a call tree by id, and across them by state and time.
fn by_state<T: Table>(state: Option<&str>, root: Option<u64>) -> Select<T> {
    let select = match (state, root) {
        (Some(state), None) => oldest("", state),
        _ => T::all().of_root(root),
    };
    select.with(|query| query.label = state.map(Into::into))
}
