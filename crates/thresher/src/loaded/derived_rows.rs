//! The rows that follow from an instance's whole state, and not from one effect.
//!
//! Their keys are kept in one of the instance's records, so a reload knows which rows there are
//! without reading them, and a round writes only the difference.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp};
use thresher_runtime::JobQueue;
use thresher_store::{Record, RecordChange, RowChange};

use crate::error::Result;
use crate::tables::{Due, JobQueueKey, Jobs, LockCount, Locks, Signals, decode, encode};

/// It sorts before the runtime's keys, which begin with letters.
const KEY: &[u8] = b"#";

#[derive(Debug, Default)]
pub(crate) struct DerivedRows {
    root: u64,
    stored: StoredKeys,
    has_changed: bool,
    served: Vec<JobQueueKey>,
    scratch: Vec<JobQueueKey>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredKeys {
    #[serde(skip_serializing_if = "Option::is_none")]
    due: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    jobs: Vec<JobQueueKey>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    signals: Vec<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    locks: Vec<LockCount>,
    /// How many rows of history there are.
    history: u64,
}

impl DerivedRows {
    pub(crate) fn new(root: u64) -> Self {
        Self { root, ..Self::default() }
    }

    /// Takes its record from among the runtime's.
    pub(crate) fn extract(root: u64, records: &mut Vec<Record>) -> Result<Self> {
        let Some(position) = records.iter().position(|(key, _)| key == KEY) else {
            return Ok(Self::new(root));
        };
        let stored = decode(&records.remove(position).1, || format!("instance {root}"))?;
        Ok(Self { stored, ..Self::new(root) })
    }

    pub(super) fn poll_change(&mut self) -> Result<Option<RecordChange>> {
        let body = std::mem::take(&mut self.has_changed).then(|| encode(&self.stored));
        Ok(body.transpose()?.map(|body| RecordChange::Put(KEY.to_vec(), body)))
    }

    pub(super) fn next_history_row(&mut self) -> (u64, u64) {
        (self.stored.history, self.has_changed) = (self.stored.history + 1, true);
        (self.root, self.stored.history)
    }

    pub(super) fn set_due(&mut self, due: Option<Timestamp>, rows: &mut Vec<RowChange>) {
        if due != self.stored.due {
            rows.push(Due::set(self.root, due));
            (self.stored.due, self.has_changed) = (due, true);
        }
    }

    /// Puts a queue behind its topic's others, so that one wide fan-out cannot hold all workers.
    pub(crate) fn note_served(&mut self, queue: &JobQueue) {
        let served = JobQueueKey::of_element(queue);
        if !self.served.contains(&served) {
            self.served.push(served);
        }
    }

    /// Returns whether it wrote a row, which waiting workers must hear of.
    pub(super) fn set_jobs(
        &mut self,
        queues: impl Iterator<Item = JobQueue>,
        now: Timestamp,
        rows: &mut Vec<RowChange>,
    ) -> bool {
        let Self { root, stored, has_changed, served, scratch: current } = self;
        current.clear();
        current.extend(queues.flat_map(JobQueueKey::all));
        current.sort_unstable();
        current.dedup();
        rows.extend(difference(&stored.jobs, current).map(|gone| Jobs::delete(*root, gone)));
        let still_ready = served.iter().filter(|it| current.binary_search(it).is_ok());
        let (written, length) = (still_ready.chain(difference(current, &stored.jobs)), rows.len());
        rows.extend(written.map(|queue| Jobs::put(*root, queue, now)));
        served.clear();
        *has_changed |= *current != stored.jobs;
        std::mem::swap(&mut stored.jobs, current);
        rows.len() > length
    }

    /// `current` is sorted by topic. Returns the topics whose rows have changed.
    pub(super) fn set_locks<'a>(
        &mut self,
        current: impl Iterator<Item = (&'a Name, usize, Timestamp)>,
        rows: &mut Vec<RowChange>,
    ) -> Result<Vec<Name>> {
        let current = current.map(|(topic, count, until)| LockCount {
            topic: topic.clone(),
            count: count.try_into().unwrap_or(u32::MAX),
            until,
        });
        let before = std::mem::replace(&mut self.stored.locks, current.collect());
        let find = |all: &[LockCount], topic| all.binary_search_by(|it| it.topic.cmp(topic)).ok();
        let mut changed = Vec::new();
        for gone in before.iter().filter(|it| find(&self.stored.locks, &it.topic).is_none()) {
            rows.push(Locks::delete(self.root, &gone.topic));
            changed.push(gone.topic.clone());
        }
        for locks in &self.stored.locks {
            if find(&before, &locks.topic).is_none_or(|position| before[position] != *locks) {
                rows.push(Locks::put(self.root, locks)?);
                changed.push(locks.topic.clone());
            }
        }
        self.has_changed |= !changed.is_empty();
        Ok(changed)
    }

    /// A row goes only when the instance is idle: until then, a wait that is reacting to one
    /// signal may be about to await the next.
    pub(super) fn set_signals<'a>(
        &mut self,
        names: impl Iterator<Item = &'a Name>,
        is_idle: bool,
        rows: &mut Vec<RowChange>,
    ) {
        let Self { root, stored, has_changed, .. } = self;
        let mut current = if is_idle { Vec::new() } else { stored.signals.clone() };
        current.extend(names.cloned());
        current.sort_unstable();
        current.dedup();
        rows.extend(difference(&stored.signals, &current).map(|gone| Signals::delete(*root, gone)));
        rows.extend(difference(&current, &stored.signals).map(|new| Signals::put(*root, new)));
        *has_changed |= current != stored.signals;
        stored.signals = current;
    }
}

/// Both lists are sorted.
fn difference<'a, T: Ord>(these: &'a [T], others: &'a [T]) -> impl Iterator<Item = &'a T> {
    these.iter().filter(|it| others.binary_search(it).is_err())
}
