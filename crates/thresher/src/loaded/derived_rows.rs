//! The rows that follow from an instance's whole state, and not from one effect.
//!
//! A round writes only the difference. A reload knows which rows there are without reading them:
//! from the instance's state, and from one record for what does not follow from that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp};
use thresher_runtime::Instance;
use thresher_runtime::JobQueue;
use thresher_store::{Record, RecordChange, RowChange};

use super::search_rows::Indexing;
use crate::clock::later;
use crate::error::Result;
use crate::tables::{Due, Field, JobQueueKey, Jobs, LockCount, Locks, Signals, decode, encode};

/// It sorts before the runtime's keys, which begin with letters.
const KEY: &[u8] = b"#";
/// So many names that cease together are computed ones, which no wait is about to take up again.
const MOST_LINGERING_SIGNALS: usize = 4096;
/// It is longer than a delivery takes, so a sender with a backlog stays behind the others.
const OUTBOX_SPACING: Duration = Duration::from_millis(10);
const OUTBOX_BURST: u32 = 256;

#[derive(Debug, Default)]
pub(crate) struct DerivedRows {
    root: u64,
    stored: StoredKeys,
    has_changed: bool,
    served: BTreeSet<JobQueueKey>,
    /// The queues that have rows, and how many queues each row stands for.
    listed: BTreeSet<JobQueue>,
    rows_of_jobs: BTreeMap<JobQueueKey, u32>,
    /// The queues that were taken to have rows at the load, until the first round has looked at them.
    assumed: Vec<JobQueue>,
    signals: BTreeSet<Name>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredKeys {
    #[serde(skip_serializing_if = "Option::is_none")]
    due: Option<Timestamp>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_pages: bool,
    /// Signals that have rows, and may no longer be awaited.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    signals: BTreeSet<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    locks: Vec<LockCount>,
    /// How many rows of history there are.
    history: u64,
    /// The same for the audit.
    #[serde(skip_serializing_if = "is_default")]
    audit: u64,
    #[serde(skip_serializing_if = "is_default")]
    indexing: Indexing,
    /// Whether searches are told that its iterations have called instances.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_repeated_calls: bool,
    /// The time up to which it has had its turns at the outbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    outbox_turn: Option<Timestamp>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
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

    /// Takes what a restored instance has, or had when it was stored, to have its rows.
    pub(super) fn assume_rows(&mut self, instance: &mut Instance) {
        for queue in instance.poll_queue_changes() {
            self.list(&queue, &mut |_| {});
            self.assumed.push(queue);
        }
        // Handlers' jobs have no rows, and this engine may have other handlers than the last.
        if self.stored.indexing == Indexing::AtWork {
            self.rewrite_jobs();
        }
        self.signals =
            instance.poll_signal_changes().chain(self.stored.signals.iter().cloned()).collect();
    }

    pub(super) fn take_assumed(&mut self) -> Vec<JobQueue> {
        std::mem::take(&mut self.assumed)
    }

    pub(crate) fn has_pages(&self) -> bool {
        self.stored.has_pages
    }

    pub(super) fn note_pages(&mut self) {
        self.has_changed |= !std::mem::replace(&mut self.stored.has_pages, true);
    }

    pub(super) fn indexing(&self) -> Indexing {
        self.stored.indexing
    }

    pub(super) fn set_indexing(&mut self, indexing: Indexing) {
        self.has_changed |= std::mem::replace(&mut self.stored.indexing, indexing) != indexing;
    }

    pub(super) fn set_repeated_calls(&mut self, has_any: bool, rows: &mut Vec<RowChange>) {
        if std::mem::replace(&mut self.stored.has_repeated_calls, has_any) != has_any {
            rows.push(Field::RepeatedCalls.set((self.root, 0), has_any.then_some(0)));
            self.has_changed = true;
        }
    }

    /// The place in the outbox of the next entry that it sends. After a burst each entry gets a
    /// later time than the last, so that those of other senders come in between.
    pub(crate) fn next_outbox_turn(&mut self, now: Timestamp) -> Timestamp {
        let turn = later(self.stored.outbox_turn.map_or(now, |last| last.max(now)), OUTBOX_SPACING);
        (self.stored.outbox_turn, self.has_changed) = (Some(turn), true);
        turn.checked_sub(OUTBOX_SPACING * OUTBOX_BURST).map_or(now, |turn| turn.max(now))
    }

    pub(super) fn history_rows(&self) -> u64 {
        self.stored.history
    }

    pub(super) fn poll_change(&mut self) -> Result<Option<RecordChange>> {
        let body = std::mem::take(&mut self.has_changed).then(|| encode(&self.stored));
        Ok(body.transpose()?.map(|body| RecordChange::Put(KEY.to_vec(), body)))
    }

    pub(super) fn next_history_row(&mut self) -> (u64, u64) {
        (self.stored.history, self.has_changed) = (self.stored.history + 1, true);
        (self.root, self.stored.history)
    }

    pub(super) fn next_audit_row(&mut self) -> (u64, u64) {
        (self.stored.audit, self.has_changed) = (self.stored.audit + 1, true);
        (self.root, self.stored.audit)
    }

    pub(super) fn set_due(&mut self, due: Option<Timestamp>, rows: &mut Vec<RowChange>) {
        if due != self.stored.due {
            rows.push(Due::set(self.root, due));
            (self.stored.due, self.has_changed) = (due, true);
        }
    }

    /// Puts a queue behind its topic's others, so that one wide fan-out cannot hold all workers.
    pub(crate) fn note_served(&mut self, queue: &JobQueue) {
        self.served.insert(JobQueueKey::of_element(queue));
    }

    /// Writes the rows of all listed queues in this round, since some may be missing.
    pub(super) fn rewrite_jobs(&mut self) {
        self.served.extend(self.rows_of_jobs.keys().cloned());
    }

    pub(super) fn is_listed(&self, queue: &JobQueue) -> bool {
        self.listed.contains(queue)
    }

    fn list(&mut self, queue: &JobQueue, new_row: &mut impl FnMut(JobQueueKey)) {
        if self.listed.insert(queue.clone()) {
            for key in JobQueueKey::all(queue) {
                let queues = self.rows_of_jobs.entry(key.clone()).or_default();
                *queues += 1;
                if *queues == 1 {
                    new_row(key);
                }
            }
        }
    }

    /// Follows the queues that have changed, each with whether it has jobs for workers. Returns the
    /// topics that waiting workers must hear of.
    pub(super) fn set_jobs(
        &mut self,
        changed: Vec<(JobQueue, bool)>,
        now: Timestamp,
        rows: &mut Vec<RowChange>,
    ) -> Vec<Name> {
        if changed.is_empty() && self.served.is_empty() {
            return Vec::new();
        }
        let mut written = std::mem::take(&mut self.served);
        for (queue, is_offered) in changed {
            if is_offered {
                self.list(&queue, &mut |key| written.extend([key]));
            } else if self.listed.remove(&queue) {
                for key in JobQueueKey::all(&queue) {
                    let others = self.rows_of_jobs.remove(&key).unwrap_or(0).saturating_sub(1);
                    match others {
                        0 => rows.push(Jobs::delete(self.root, &key)),
                        _ => drop(self.rows_of_jobs.insert(key, others)),
                    }
                }
            }
        }
        written.retain(|key| self.rows_of_jobs.contains_key(key));
        rows.extend(written.iter().map(|key| Jobs::put(self.root, key, now)));
        written.into_iter().map(JobQueueKey::into_topic).collect()
    }

    /// `current` is sorted by topic. Returns the topics whose rows have changed.
    pub(super) fn set_locks<'a>(
        &mut self,
        current: impl Iterator<Item = (&'a Name, usize, Timestamp)>,
        rows: &mut Vec<RowChange>,
    ) -> Result<Vec<Name>> {
        let mut current = current.peekable();
        if current.peek().is_none() && self.stored.locks.is_empty() {
            return Ok(Vec::new());
        }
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
    pub(super) fn set_signals(&mut self, instance: &mut Instance, rows: &mut Vec<RowChange>) {
        for name in instance.poll_signal_changes() {
            if !instance.awaits_signal(&name) {
                self.has_changed |=
                    self.signals.contains(&name) && self.stored.signals.insert(name);
            } else if self.signals.insert(name.clone()) {
                rows.push(Signals::put(self.root, &name));
            }
        }
        let lingering = self.stored.signals.len();
        if lingering > if instance.is_idle() { 0 } else { MOST_LINGERING_SIGNALS } {
            for name in std::mem::take(&mut self.stored.signals) {
                self.has_changed = true;
                if !instance.awaits_signal(&name) && self.signals.remove(&name) {
                    rows.push(Signals::delete(self.root, &name));
                }
            }
        }
    }
}
