//! The jobs that workers hold, by topic.

use std::collections::{BTreeMap, BTreeSet};

use thresher_data_plane::{Name, Timestamp};

use crate::id::Id;

#[derive(Debug, Default)]
pub(crate) struct Locks(BTreeMap<Name, BTreeSet<(Timestamp, Id)>>);

impl Locks {
    pub(super) fn insert(&mut self, topic: &Name, until: Timestamp, job: Id) {
        self.0.entry(topic.clone()).or_default().insert((until, job));
    }

    pub(super) fn remove(&mut self, topic: &Name, until: Timestamp, job: Id) {
        if self
            .0
            .get_mut(topic)
            .is_some_and(|locks| locks.remove(&(until, job)) && locks.is_empty())
        {
            self.0.remove(topic);
        }
    }

    /// Each topic, with its number of locks and the end of the last.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Name, usize, Timestamp)> {
        self.0.iter().filter_map(|(topic, locks)| Some((topic, locks.len(), locks.last()?.0)))
    }
}
