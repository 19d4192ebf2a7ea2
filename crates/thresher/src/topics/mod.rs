//! The limits of topics, which hold over all instances, handlers, workers and nodes.
//!
//! Each topic has a [`Gate`] on each node, through which every job starts. One task keeps the
//! gates in [sync] with the store, and wakes those who wait at them.

mod gate;
mod sync;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use thresher_data_plane::{Name, Timestamp, to_value};
use thresher_model::RetryPolicy;
use thresher_store::{Batch, RowChange};

pub(crate) use self::gate::{Gate, Refused};
use crate::alarm::Alarm;
use crate::clock::Clock;
use crate::error::{ErrorKind, Result};
use crate::idle::{TaskState, TrackedTask};
use crate::notifier::Notifier;
use crate::peers;
use crate::storage::{RETRY_PAUSE, Storage};
use crate::tables::{self, AuditEntry, StoredTopic, Table, TopicSettings};

pub(crate) struct Topics {
    storage: Arc<Storage>,
    clock: Clock,
    gates: Mutex<FxHashMap<Name, Arc<Gate>>>,
    alarm: Arc<Alarm>,
}

impl Topics {
    pub(crate) fn new(storage: Arc<Storage>, clock: Clock) -> Self {
        Self { storage, clock, gates: Mutex::default(), alarm: Arc::default() }
    }

    pub(crate) fn gate(&self, topic: &Name) -> Arc<Gate> {
        let mut gates = self.gates.lock();
        if let Some(gate) = gates.get(topic) {
            return gate.clone();
        }
        // A model can compute a new topic for each job.
        if gates.len() == gates.capacity() {
            gates.retain(|_, gate| Arc::strong_count(gate) > 1 || !gate.lock().is_blank());
            let kept = gates.len();
            gates.reserve(kept);
        }
        let gate = Arc::new(Gate::new(topic.clone(), self.alarm.clone()));
        gates.insert(topic.clone(), gate.clone());
        gate
    }

    pub(crate) fn retry_policy(&self, topic: &Name) -> RetryPolicy {
        self.gates.lock().get(topic).map(|gate| gate.lock().settings.retries).unwrap_or_default()
    }

    /// Reads the settings of all topics, and has the gates follow them.
    pub(crate) async fn refresh(&self) -> Result<BTreeMap<Name, TopicSettings>> {
        let mut all = BTreeMap::new();
        for row in self.storage.rows(tables::Topics::all()).await?.iter().filter(|it| it.id() > 0) {
            let settings = row.body()?.settings;
            self.gate(row.name()).lock().adopt(row.id(), settings);
            self.alarm.ring();
            all.insert(row.name().clone(), settings);
        }
        Ok(all)
    }

    pub(crate) async fn settings(&self, topic: &Name) -> Result<TopicSettings> {
        Ok(self.read(topic).await?.1.settings)
    }

    /// Returns once all nodes follow the new settings.
    pub(crate) async fn update(
        &self,
        topic: &Name,
        change: impl Fn(&mut TopicSettings),
        audit: Option<AuditEntry>,
    ) -> Result<TopicSettings> {
        loop {
            let (version, mut row) = self.read(topic).await?;
            let before = row.settings;
            change(&mut row.settings);
            row.settings.retries.check().map_err(|cause| ErrorKind::Invalid.because(cause))?;
            if row.settings == before {
                return Ok(before);
            }
            let recorded = match audit.clone() {
                Some(entry) => {
                    let (old, new) = (to_value(&before)?, to_value(&row.settings)?);
                    Some(self.storage.audit(&entry.change("settings", old, new)).await?)
                }
                None => None,
            };
            if self.write(topic, version, &row, recorded).await? {
                self.gate(topic).lock().adopt(version + 1, row.settings);
                self.alarm.ring();
                peers::share_catalog(&self.storage).await;
                return Ok(row.settings);
            }
        }
    }

    /// A topic's row, with its version.
    async fn read(&self, topic: &Name) -> Result<(u64, StoredTopic)> {
        match self.storage.first(tables::Topics::named(topic)).await? {
            Some(row) => Ok((row.id(), row.body()?)),
            None => Ok(Default::default()),
        }
    }

    /// Returns false where someone else has changed that version first.
    async fn write(
        &self,
        topic: &Name,
        version: u64,
        row: &StoredTopic,
        audit: Option<RowChange>,
    ) -> Result<bool> {
        let mut rows = tables::Topics::replace(topic, version, row)?;
        rows.extend(audit);
        let batch = Batch::of_rows(rows);
        match self.storage.commit(batch).await {
            Err(error) if error.kind() == thresher_store::ErrorKind::Conflict => Ok(false),
            committed => Ok(committed.map(|()| true)?),
        }
    }

    pub(crate) async fn run(&self, notifier: &Notifier, task: TrackedTask) {
        loop {
            task.wait(TaskState::Idle, self.alarm.wait(&self.clock)).await;
            let gates: Vec<_> = self.gates.lock().values().cloned().collect();
            for gate in gates {
                let retry = self.sync_if_due(&gate).await;
                let (tells_workers, next) = gate.lock().wake(self.clock.now());
                if tells_workers {
                    notifier.announce_jobs([&gate.topic]);
                }
                retry.or(next).inspect(|next| self.alarm.set(*next));
            }
        }
    }

    /// Returns when to try again, where the store is away.
    async fn sync_if_due(&self, gate: &Gate) -> Option<Timestamp> {
        let now = self.clock.now();
        {
            let mut state = gate.lock();
            state.sync_time(now).filter(|due| *due <= now)?;
            state.is_syncing = true;
        }
        let synced = self.sync(gate).await;
        let mut state = gate.lock();
        state.is_syncing = false;
        let error = synced.err()?;
        tracing::warn!(topic = %gate.topic, %error, "the limits of a topic have to wait for the store");
        // The other nodes may take its share for that of a dead node by now.
        (state.allowed, state.next_sync) = (0, Some(self.clock.after(RETRY_PAUSE)));
        state.next_sync
    }
}
