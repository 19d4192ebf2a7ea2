//! The settings of topics, what the nodes have agreed about each, and the locks that workers hold.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp};
use thresher_model::{RetryPolicy, TopicLimits};
use thresher_store::{RowChange, RowKey};

use super::{Locks, Select, Topics, key, oldest, row};
use crate::error::Result;

/// What an operator or a model has set for the jobs of one topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TopicSettings {
    /// How many run at once, and how many start in a time.
    pub limits: TopicLimits,
    /// How they are tried again. What is set here comes before what their tasks say.
    pub retries: RetryPolicy,
    /// None starts before this time. A failure with a time to try again sets it.
    pub paused_until: Option<Timestamp>,
}

/// A topic's row. Its id is a version, so a change takes one row and inserts the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StoredTopic {
    pub(crate) settings: TopicSettings,
    /// The end of the latest time in which one node alone may start jobs at the topic's rate.
    pub(crate) turn_end: Option<Timestamp>,
    /// For each node that has or wants jobs, the part of the concurrency limit that it holds.
    pub(crate) shares: BTreeMap<u64, u32>,
}

impl Topics {
    pub(crate) fn named(topic: &Name) -> Select<Self> {
        oldest(topic.clone(), "")
    }

    /// It conflicts unless the topic is at this version, where 0 is none.
    pub(crate) fn replace(
        topic: &Name,
        version: u64,
        next: &StoredTopic,
    ) -> Result<Vec<RowChange>> {
        let key = |version| key::<Self>((0, version)).named(topic.clone());
        let inserted = row::<Self>(key(version + 1), "", Timestamp::UNIX_EPOCH, next)?;
        // The first version's successors have other keys, so a marker shows that there has been one.
        let guard = match version {
            0 => RowChange::Insert(row::<Self>(
                key(0),
                FIRST,
                Timestamp::UNIX_EPOCH,
                &StoredTopic::default(),
            )?),
            _ => RowChange::Take(key(version)),
        };
        Ok(vec![guard, RowChange::Insert(inserted)])
    }
}

const FIRST: &str = "created";

/// How many jobs of a topic the workers hold in one call tree, and when the last lock runs out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LockCount {
    pub(crate) topic: Name,
    pub(crate) count: u32,
    pub(crate) until: Timestamp,
}

impl Locks {
    fn key(root: u64, topic: &Name) -> RowKey {
        key::<Self>((root, 0)).named(topic.clone())
    }

    pub(crate) fn put(root: u64, locks: &LockCount) -> Result<RowChange> {
        row::<Self>(Self::key(root, &locks.topic), "", locks.until, &locks.count)
            .map(RowChange::Put)
    }

    pub(crate) fn delete(root: u64, topic: &Name) -> RowChange {
        RowChange::Delete(Self::key(root, topic))
    }

    /// Those that run out first come first.
    pub(crate) fn of_topic(topic: &Name) -> Select<Self> {
        oldest(topic.clone(), "")
    }
}
