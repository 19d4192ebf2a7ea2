//! Operations on many instances. A batch's rows are under its own number, which no instance has.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name, Timestamp};
use thresher_runtime::{IncidentChoice, InstanceId, Repair};
use thresher_store::{RowChange, RowKey};

use super::{BatchItems, Batches, Select, key, oldest, row};
use crate::error::Result;

const PENDING: &str = "pending";
const FAILED: &str = "failed";

/// What a [batch](crate::Engine::start_batch) does to each of its instances.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BatchOperation {
    /// As [`InstanceHandle::repair`](crate::InstanceHandle::repair).
    Repair(Box<Repair>),
    /// As [`InstanceHandle::modify`](crate::InstanceHandle::modify).
    Modify(Map, Vec<Name>),
    /// As [`InstanceHandle::retry`](crate::InstanceHandle::retry).
    Retry(IncidentChoice),
    /// As [`InstanceHandle::cancel`](crate::InstanceHandle::cancel).
    Cancel,
    /// As [`InstanceHandle::delete`](crate::InstanceHandle::delete).
    Delete,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredBatch {
    pub(crate) operation: BatchOperation,
    pub(crate) by: Option<Name>,
    pub(crate) total: u64,
}

/// An instance that a batch could not change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BatchFailure {
    /// The instance.
    pub instance: InstanceId,
    /// The reason for which it was refused.
    pub reason: String,
}

impl Batches {
    pub(crate) fn put(number: u64, batch: &StoredBatch, started: Timestamp) -> Result<RowChange> {
        row::<Self>(key::<Self>((number, 0)), "", started, batch).map(RowChange::Put)
    }
}

impl BatchItems {
    fn key((batch, position): (u64, u64), state: &str) -> RowKey {
        key::<Self>((batch, position)).named(state)
    }

    /// They are ordered by their positions, so that batches take turns.
    fn put(item: (u64, u64), state: &str, body: &BatchFailure) -> Result<RowChange> {
        let turn = Timestamp::from_microsecond(item.1.cast_signed()).unwrap_or(Timestamp::MAX);
        row::<Self>(Self::key(item, state), "", turn, body).map(RowChange::Put)
    }

    pub(crate) fn put_pending(item: (u64, u64), instance: InstanceId) -> Result<RowChange> {
        Self::put(item, PENDING, &BatchFailure { instance, reason: String::new() })
    }

    pub(crate) fn put_failed(item: (u64, u64), failure: &BatchFailure) -> Result<RowChange> {
        Self::put(item, FAILED, failure)
    }

    pub(crate) fn take_pending(item: (u64, u64)) -> RowChange {
        RowChange::Take(Self::key(item, PENDING))
    }

    pub(crate) fn pending(batch: Option<u64>) -> Select<Self> {
        oldest(PENDING, "").of_root(batch)
    }

    pub(crate) fn failed(batch: u64) -> Select<Self> {
        oldest(FAILED, "").of_root(Some(batch))
    }
}
