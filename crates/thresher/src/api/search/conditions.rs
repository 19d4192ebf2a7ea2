//! The conditions that several filters have: on times, and on an instance's variables.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use thresher_data_plane::{Map, Name, Timestamp, Value};
use thresher_runtime::InstanceId;

use crate::actor::Actors;
use crate::error::Result;
use crate::search;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Period(Bound<Timestamp>, Bound<Timestamp>);

impl Default for Period {
    fn default() -> Self {
        Self::new(..)
    }
}

impl Period {
    pub(super) fn new(range: impl RangeBounds<Timestamp>) -> Self {
        Self(range.start_bound().cloned(), range.end_bound().cloned())
    }

    pub(super) fn is_unbounded(self) -> bool {
        self == Self::default()
    }

    /// What has no such time is only in a period without bounds.
    pub(super) fn admits(self, time: Option<Timestamp>) -> bool {
        time.map_or(self.is_unbounded(), |time| (self.0, self.1).contains(&time))
    }

    /// The least and the greatest time that a row of it may have.
    pub(super) fn microseconds(self) -> (Option<i64>, Option<i64>) {
        let of = |bound| match bound {
            Bound::Included(time) | Bound::Excluded(time) => Some(Timestamp::as_microsecond(time)),
            Bound::Unbounded => None,
        };
        (of(self.0), of(self.1))
    }
}

type Test = Arc<dyn Fn(&Value) -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct VariableConditions {
    pub(super) equal: Vec<(Name, Value)>,
    pub(super) tests: Vec<(Name, Test)>,
}

impl VariableConditions {
    pub(super) fn is_empty(&self) -> bool {
        self.equal.is_empty() && self.tests.is_empty()
    }

    pub(super) fn values(&self) -> Map {
        self.equal.iter().cloned().collect()
    }

    pub(super) async fn admit(&self, actors: &Arc<Actors>, instance: InstanceId) -> Result<bool> {
        for (name, wanted) in &self.equal {
            if search::variable(actors, instance, name).await?.as_ref() != Some(wanted) {
                return Ok(false);
            }
        }
        for (name, test) in &self.tests {
            if !search::variable(actors, instance, name).await?.is_some_and(|it| test(&it)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl fmt::Debug for VariableConditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(&self.equal)
            .entries(self.tests.iter().map(|(name, _)| name))
            .finish()
    }
}
