//! The jobs that are ready to be taken.

use std::collections::{BTreeMap, BTreeSet};

use thresher_data_plane::Name;
use thresher_model::NodeId;

use crate::DefinitionId;
use crate::JobKind;
use crate::machine::prelude::*;

/// What the jobs of one queue have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) struct QueueKey {
    pub(crate) topic: Name,
    pub(crate) node: NodeId,
    pub(crate) definition: DefinitionId,
    pub(crate) own_priority: Option<i64>,
    /// The topic of the other queue that its jobs are in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) alias: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) kind: JobKind,
}

impl QueueKey {
    pub(crate) fn new(at: ExecutionRef, topic: Name) -> Self {
        Self {
            node: at.node_id,
            definition: at.enclosing.definition,
            topic,
            own_priority: None,
            alias: None,
            kind: JobKind::Task,
        }
    }
}

/// Each queue is ordered by the step since which its entries wait. An entry is a job, or an
/// execution that makes jobs on demand.
#[derive(Debug, Default)]
pub(crate) struct Queues {
    entries: BTreeMap<QueueKey, BTreeSet<(u64, Id)>>,
    /// Those that have come or gone since the host last asked.
    pub(crate) changed: BTreeSet<QueueKey>,
}

impl Queues {
    pub(crate) fn insert(&mut self, key: QueueKey, since: u64, id: Id) {
        let queue = self.entries.entry(key).or_insert_with_key(|key| {
            note_change(&mut self.changed, key);
            BTreeSet::new()
        });
        queue.insert((since, id));
    }

    pub(crate) fn remove(&mut self, key: &QueueKey, since: u64, id: Id) {
        if let Some(queue) = self.entries.get_mut(key) {
            queue.remove(&(since, id));
            if queue.is_empty() {
                self.entries.remove(key);
                note_change(&mut self.changed, key);
            }
        }
    }

    pub(crate) fn mark_all_changed(&mut self) {
        self.changed.extend(self.entries.keys().cloned());
    }

    /// The oldest entry, or the one that is wanted if it is still there.
    pub(crate) fn next(&self, key: &QueueKey, wanted: Option<(u64, Id)>) -> Option<(u64, Id)> {
        let queue = self.entries.get(key)?;
        wanted.map_or(queue.first(), |entry| queue.get(&entry)).copied()
    }

    pub(crate) fn entries(&self, key: &QueueKey) -> impl Iterator<Item = (u64, Id)> + use<'_> {
        self.entries.get(key).into_iter().flatten().copied()
    }

    /// Each queue from a topic on, with the step since which its oldest entry waits.
    pub(crate) fn from(&self, topic: Name) -> impl Iterator<Item = (&QueueKey, u64)> {
        let definition = DefinitionId::default();
        let first = QueueKey {
            topic,
            node: NodeId::PROCESS,
            definition,
            own_priority: None,
            alias: None,
            kind: JobKind::Task,
        };
        self.entries.range(first..).filter_map(|(key, queue)| Some((key, queue.first()?.0)))
    }
}

fn note_change(changed: &mut BTreeSet<QueueKey>, key: &QueueKey) {
    if !changed.contains(key) {
        changed.insert(key.clone());
    }
}
