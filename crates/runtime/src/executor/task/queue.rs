//! The jobs that are ready to be taken.

use std::collections::{BTreeMap, BTreeSet};

use thresher_data_plane::Name;
use thresher_model::NodeId;

use crate::DefinitionId;
use crate::machine::prelude::*;

/// What the jobs of one queue have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueKey {
    pub(crate) node: NodeId,
    pub(crate) definition: DefinitionId,
    pub(crate) topic: Name,
    pub(crate) own_priority: Option<i64>,
}

impl QueueKey {
    pub(crate) fn new(at: ExecutionRef, topic: Name) -> Self {
        Self { node: at.node_id, definition: at.enclosing.definition, topic, own_priority: None }
    }
}

/// Each queue is ordered by the step since which its entries wait. An entry is a job, or an
/// execution that makes jobs on demand.
#[derive(Debug, Default)]
pub(crate) struct Queues(BTreeMap<QueueKey, BTreeSet<(u64, Id)>>);

impl Queues {
    pub(crate) fn insert(&mut self, key: QueueKey, since: u64, id: Id) {
        self.0.entry(key).or_default().insert((since, id));
    }

    pub(crate) fn remove(&mut self, key: &QueueKey, since: u64, id: Id) {
        if let Some(queue) = self.0.get_mut(key) {
            queue.remove(&(since, id));
            if queue.is_empty() {
                self.0.remove(key);
            }
        }
    }

    /// The oldest entry, or the one that is wanted if it is still there.
    pub(crate) fn next(&self, key: &QueueKey, wanted: Option<(u64, Id)>) -> Option<Id> {
        let queue = self.0.get(key)?;
        wanted.map_or(queue.first(), |entry| queue.get(&entry)).map(|(_, id)| *id)
    }

    pub(crate) fn entries(&self, key: &QueueKey) -> impl Iterator<Item = (u64, Id)> + use<'_> {
        self.0.get(key).into_iter().flatten().copied()
    }

    /// Each queue, with the step since which its oldest entry waits.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&QueueKey, u64)> {
        self.0.iter().filter_map(|(key, queue)| Some((key, queue.first()?.0)))
    }
}
