//! The jobs that are ready to be taken.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use thresher_data_plane::Name;
use thresher_model::NodeId;

use super::queue_entries::QueueEntries;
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
    entries: BTreeMap<QueueKey, QueueEntries>,
    /// Those that have come or gone since the host last asked, some perhaps more than once.
    changed: Vec<QueueKey>,
}

impl Queues {
    pub(crate) fn insert(&mut self, key: QueueKey, since: u64, id: Id) {
        let queue = self.entries.entry(key).or_insert_with_key(|key| {
            note_change(&mut self.changed, key.clone());
            QueueEntries::default()
        });
        queue.insert((since, id));
    }

    pub(crate) fn remove(&mut self, key: QueueKey, since: u64, id: Id) {
        if let Entry::Occupied(mut queue) = self.entries.entry(key) {
            queue.get_mut().remove((since, id));
            if queue.get().first().is_none() {
                note_change(&mut self.changed, queue.remove_entry().0);
            }
        }
    }

    /// An empty map keeps its first node, which has a kilobyte.
    pub(crate) fn shrink(&mut self) {
        if self.entries.is_empty() {
            self.entries.clear();
        }
    }

    pub(crate) fn mark_all_changed(&mut self) {
        self.entries.keys().for_each(|key| note_change(&mut self.changed, key.clone()));
    }

    /// Each comes once, in order.
    pub(crate) fn take_changed(&mut self) -> Vec<QueueKey> {
        deduplicate(&mut self.changed);
        std::mem::take(&mut self.changed)
    }

    /// The oldest entry, or the one that is wanted if it is still there.
    pub(crate) fn next(&self, key: &QueueKey, wanted: Option<(u64, Id)>) -> Option<(u64, Id)> {
        let queue = self.entries.get(key)?;
        wanted.map_or_else(|| queue.first(), |entry| queue.contains(entry).then_some(entry))
    }

    pub(crate) fn entries(&self, key: &QueueKey) -> impl Iterator<Item = (u64, Id)> + use<'_> {
        self.entries.get(key).into_iter().flat_map(QueueEntries::iter)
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

/// A host need never ask, so repeats are dropped before the list grows.
fn note_change(changed: &mut Vec<QueueKey>, key: QueueKey) {
    if changed.len() == changed.capacity() {
        deduplicate(changed);
        changed.reserve(changed.len());
    }
    changed.push(key);
}

fn deduplicate(keys: &mut Vec<QueueKey>) {
    keys.sort_unstable();
    keys.dedup();
}
