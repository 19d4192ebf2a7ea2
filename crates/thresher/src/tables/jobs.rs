//! The queues of jobs that are ready for workers. A queue is one row, however many jobs it has.
//!
//! Handlers' jobs have none. Their instance is at work, so it is loaded after a crash and lists them
//! then if they have no handler any more.

use thresher_data_plane::{Name, Timestamp};
use thresher_runtime::{DefinitionId, JobQueue};
use thresher_store::{self as store, RowChange, RowKey};

use super::{Jobs, Row, Select, key, oldest, put_key};

/// The id of an element's row is its definition, and then this many bits of its node.
const NODE_BITS: u32 = 16;

/// Jobs with a priority of their own have a second row, whose id is this bit and the priority,
const PRIORITY_BIT: u64 = 1 << 62;

/// and which sorts by the priority under this label.
const PRIORITY_LABEL: &str = "ranked";

/// A row's id and topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct JobQueueKey(u64, Name);

/// What a row's id stands for.
#[derive(Clone, Copy)]
pub(crate) enum ListedQueue {
    /// The jobs of the node with this index.
    Element(DefinitionId, usize),
    /// The jobs on which this priority was set.
    Priority(i32),
}

/// A queue's own priority, as far as a row can hold it.
pub(crate) fn listed_priority(queue: &JobQueue) -> Option<i32> {
    queue.own_priority().map(|it| it.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
}

fn unpack(id: u64) -> ListedQueue {
    let node = (id & ((1 << NODE_BITS) - 1)) as usize;
    match id & PRIORITY_BIT {
        0 => ListedQueue::Element(DefinitionId::new(id >> NODE_BITS), node),
        _ => ListedQueue::Priority(id as i32),
    }
}

impl JobQueueKey {
    pub(crate) fn of_element(queue: &JobQueue) -> Self {
        let id = queue.definition().number() << NODE_BITS | u64::from(queue.node().index());
        Self(id, queue.topic().clone())
    }

    /// The one or two rows that a queue has.
    pub(crate) fn all(queue: &JobQueue) -> impl Iterator<Item = Self> + use<> {
        let id = listed_priority(queue).map(|it| PRIORITY_BIT | u64::from(it.cast_unsigned()));
        id.map(|id| Self(id, queue.topic().clone())).into_iter().chain([Self::of_element(queue)])
    }

    pub(crate) fn into_topic(self) -> Name {
        self.1
    }

    fn in_root(&self, root: u64) -> RowKey {
        key::<Jobs>((root, self.0)).named(self.1.clone())
    }
}

impl Jobs {
    pub(crate) fn put(root: u64, queue: &JobQueueKey, last_served: Timestamp) -> RowChange {
        match unpack(queue.0) {
            ListedQueue::Element(..) => put_key(queue.in_root(root), last_served),
            ListedQueue::Priority(priority) => {
                let (key, at) = (queue.in_root(root), -i64::from(priority));
                RowChange::Put(store::Row::new(key, PRIORITY_LABEL, at, Vec::new()))
            }
        }
    }

    pub(crate) fn delete(root: u64, queue: &JobQueueKey) -> RowChange {
        RowChange::Delete(queue.in_root(root))
    }

    /// A topic's rows of elements, the one served longest ago first.
    pub(crate) fn by_turn(topic: &Name) -> Select<Self> {
        oldest(topic.clone(), "")
    }

    /// A topic's rows of priorities, highest first.
    pub(crate) fn by_priority(topic: &Name) -> Select<Self> {
        oldest(topic.clone(), PRIORITY_LABEL)
    }
}

impl Row<Jobs> {
    pub(crate) fn queue(&self) -> ListedQueue {
        unpack(self.id())
    }
}
