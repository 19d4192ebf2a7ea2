//! Turns what one round changed into a batch, and into what must follow its commit.

use std::collections::{BTreeMap, BTreeSet};

use thresher_data_plane::{Map, Name, Timestamp, Value};
use thresher_runtime::{
    Change, Detail, Effect, Fact, InstanceState, RowUpdate, Summary, TaskState,
};
use thresher_store::{Batch, RecordChange};

use super::{LoadedInstance, handler_of};
use crate::error::Result;
use crate::outcome::Outcome;
use crate::tables::{
    Audiences, BusinessKeys, DataStores, Ended, FanOuts, History, Incidents, Instances, Iterations,
    OutboxEntry, StoredMessage, Subscriptions, Tasks,
};

/// All that one round has to show.
#[derive(Default)]
pub(crate) struct RoundOutput {
    pub(crate) batch: Batch,
    /// They belong in the batch, once they have numbers.
    pub(crate) outbox_entries: Vec<OutboxEntry>,
    pub(crate) data_stores: Vec<(Name, Value)>,
    pub(crate) facts: Vec<Fact>,
    pub(crate) offers_jobs: bool,
    /// The topics of which workers now hold another number of jobs.
    pub(crate) recounted_topics: Vec<Name>,
    pub(crate) outcome: Option<Outcome>,
}

impl LoadedInstance {
    pub(crate) fn poll_output(&mut self) -> Result<RoundOutput> {
        let mut output = RoundOutput { facts: self.instance.poll_facts(), ..Default::default() };
        self.write_effects(&mut output)?;
        self.write_history(&output.facts)?;
        output.offers_jobs = self.write_derived_rows();
        output.recounted_topics =
            self.derived_rows.set_locks(self.instance.locks(), &mut self.rows)?;
        output.batch.rows = std::mem::take(&mut self.rows);
        let changes = self.instance.try_poll_changes()?.into_iter().map(|change| match change {
            Change::Put(key, body) => RecordChange::Put(key, body),
            Change::Delete(key) => RecordChange::Delete(key),
            Change::DeletePrefix(prefix) => RecordChange::DeletePrefix(prefix),
        });
        if !self.settings.is_volatile {
            output.batch.records = changes.chain(self.derived_rows.poll_change()?).collect();
        }
        Ok(output)
    }

    fn write_effects(&mut self, output: &mut RoundOutput) -> Result<()> {
        let (history, now, entries) = (self.settings.history, self.now, &mut output.outbox_entries);
        let mut subscribed = BTreeMap::<Name, BTreeSet<Option<Name>>>::new();
        for effect in self.instance.poll_effects() {
            match effect {
                Effect::Instance { summary, variables, .. } if summary.id.is_root() => {
                    output.outcome = self.write_root(*summary, variables)?;
                }
                Effect::Instance { summary, .. } if summary.repeated && history < Detail::Full => {}
                Effect::Instance { summary, variables, .. } => {
                    let kept = if history == Detail::Off { Map::new() } else { variables };
                    self.rows.push(Instances::put(*summary, kept)?);
                }
                Effect::Task { task, former, .. } => {
                    // A withdrawn task is kept at every level, so that a latecomer can be told.
                    let is_kept = task.state != TaskState::Completed || history != Detail::Off;
                    self.rows.push(if is_kept { Tasks::put(&task)? } else { Tasks::delete(&task) });
                    Audiences::update(&task, &former, &mut self.rows);
                }
                Effect::Incident(incident) => self.rows.push(Incidents::put(&incident)?),
                Effect::Subscribe(it) => {
                    subscribed.entry(it.name.clone()).or_default().insert(it.key.clone());
                    self.rows.push(Subscriptions::put(it, now)?);
                }
                Effect::Unsubscribe(it) => self.rows.push(Subscriptions::delete(&it)),
                Effect::Publish { name, key, payload, .. } => {
                    entries.push(OutboxEntry::Message(StoredMessage::new(name, key, payload)));
                }
                Effect::Signal(name, payload) => {
                    let from = Some(self.instance.id());
                    entries.push(OutboxEntry::Broadcast { name, payload, from });
                }
                Effect::Abandon(job) => {
                    self.running.abort(job).inspect(|queue| self.permits.end(queue.topic()));
                }
                Effect::PauseTopic(topic, until) => self.permits.pause(&topic, until),
                Effect::Rows(RowUpdate::FanOut(record, items)) => {
                    self.rows.push(FanOuts::put(&record)?);
                    items.map_or(Ok(()), |it| {
                        Iterations::put_unstarted(&record, &it, &mut self.rows)
                    })?;
                }
                Effect::Rows(RowUpdate::Ended(number, mut ended)) => {
                    ended.sort_unstable_by_key(|row| row.ordinal);
                    let numbers = (self.instance.id().numbers().0, number);
                    Iterations::put(numbers, ended.into_iter(), &mut self.rows)?;
                }
                Effect::Store(name, value) => {
                    self.rows.push(DataStores::put(&name, &value, now)?);
                    output.data_stores.push((name, value));
                }
                _ => {}
            }
        }
        // What is buffered was sent before this round's messages, so it goes first.
        let matches = subscribed.into_iter().map(|(name, keys)| OutboxEntry::Match { name, keys });
        entries.splice(..0, matches);
        Ok(())
    }

    fn write_root(&mut self, summary: Summary, variables: Map) -> Result<Option<Outcome>> {
        let (root, _) = summary.id.numbers();
        self.rows.push(Instances::put(summary.clone(), Map::new())?);
        if summary.state == InstanceState::Active {
            let Summary { business_key, started, .. } = summary;
            self.rows.extend(business_key.map(|key| BusinessKeys::put(root, key, started)));
            return Ok(None);
        }
        self.rows.extend((!self.settings.is_volatile).then(|| Ended::put(root, self.now)));
        Ok(Some(Outcome { summary, variables }))
    }

    fn write_history(&mut self, facts: &[Fact]) -> Result<()> {
        let level = self.settings.history;
        let least = |fact: &Fact| if fact.is_outline() { Detail::Outline } else { Detail::Full };
        let mut kept = facts.iter().filter(|fact| least(fact) <= level).cloned().peekable();
        while kept.peek().is_some() {
            let chunk = kept.by_ref().take(History::ROW_LENGTH).collect();
            self.rows.push(History::put(self.derived_rows.next_history_row(), chunk, self.now)?);
        }
        Ok(())
    }

    /// Returns whether there are new jobs for workers.
    fn write_derived_rows(&mut self) -> bool {
        let is_due_now = !self.settings.is_volatile && self.has_local_work();
        let Self { handlers, environment, instance, running, derived_rows, rows, now, .. } = self;
        derived_rows.set_signals(instance.signals(), instance.is_idle(), rows);
        if self.settings.is_volatile {
            let for_workers = |queue: &_| handler_of(handlers, environment, queue).is_none();
            return derived_rows.set_jobs(instance.job_queues().filter(for_workers), *now, rows);
        }
        let due = if is_due_now { Some(Timestamp::UNIX_EPOCH) } else { instance.next_deadline() };
        derived_rows.set_due(due, rows);
        // After a crash the handlers' jobs are ready again, so they stay listed.
        derived_rows.set_jobs(instance.job_queues().chain(running.queues()), *now, rows)
    }
}
