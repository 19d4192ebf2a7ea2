//! Turns what one round changed into a batch, and into what must follow its commit.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use thresher_data_plane::ListId;
use thresher_data_plane::{Map, Name, Timestamp, Value};
use thresher_runtime::PageUpdate;
use thresher_runtime::{
    Change, Detail, Effect, Fact, InstanceState, RowUpdate, Summary, TaskState,
};
use thresher_runtime::{JobQueue, Place, Task};
use thresher_store::{Batch, RecordChange};

use super::LoadedInstance;
use super::search_rows::Indexing;
use crate::clock::later;
use crate::error::Result;
use crate::outcome::Outcome;
use crate::tables::StartClaims;
use crate::tables::{AdoptedLists, LooseLists, Pages};
use crate::tables::{Attempts, Chain, Field, Terms};
use crate::tables::{
    Audiences, BusinessKeys, DataStores, Ended, FanOuts, History, Incidents, Instances, Iterations,
    OutboxEntry, StoredMessage, Subscriptions, Tasks,
};
use crate::tenants::Tenants;

/// Somebody may still be reading a list that an instance has let go of.
const RELEASED_LIST_LIFETIME: Duration = Duration::from_secs(60);
const MOST_ROWS_PURGED_AT_ONCE: u64 = 64;
/// An outline keeps the first and the last rows of a call tree's history.
const EARLIEST_HISTORY_ROWS: u64 = 128;
const RECENT_HISTORY_ROWS: u64 = 512;

/// All that one round has to show.
#[derive(Default)]
pub(crate) struct RoundOutput {
    pub(crate) batch: Batch,
    /// They belong in the batch, once they have numbers. Each has the time of its turn.
    pub(crate) outbox_entries: Vec<(Timestamp, OutboxEntry)>,
    pub(crate) data_stores: Vec<(Name, Value)>,
    pub(crate) facts: Vec<Fact>,
    /// The topics that have new jobs for workers.
    pub(crate) offered_topics: Vec<Name>,
    /// When lists that it has let go of are to be deleted.
    pub(crate) deletes_lists: Option<Timestamp>,
    /// The topics of which workers now hold another number of jobs.
    pub(crate) recounted_topics: Vec<Name>,
    /// The rows of history that it deletes.
    pub(crate) trimmed_history: Vec<(u64, u64)>,
    pub(crate) outcome: Option<Outcome>,
    /// When its ended instance is to be deleted.
    pub(crate) expires: Option<Timestamp>,
}

impl LoadedInstance {
    pub(crate) fn poll_output(&mut self) -> Result<RoundOutput> {
        let written = self.end_round()?;
        let mut output = RoundOutput { facts: self.instance.poll_facts(), ..Default::default() };
        // The records come first, since they give new lists their ids.
        let changes = self.instance.poll_changes()?;
        if self.instance.has_pages() {
            self.derived_rows.note_pages();
        }
        let effects = self.instance.poll_effects();
        // Most rounds of a fan-out or a sequence of jobs have none.
        if !effects.is_empty() || !written.is_empty() {
            self.write_effects(effects, written, &mut output)?;
        }
        if self.instance.is_idle() {
            self.chain = Chain::default();
        }
        output.trimmed_history = self.write_history(&output.facts)?;
        output.offered_topics = self.write_derived_rows();
        output.recounted_topics =
            self.derived_rows.set_locks(self.instance.locks(), &mut self.rows)?;
        if !self.settings.is_volatile {
            self.write_index_rows(!changes.is_empty())?;
        }
        if self.has_attempts && (self.steps_taken() > 0 || self.instance.is_idle()) {
            self.rows.push(Attempts::set(self.instance.id().numbers().0, 0)?);
            self.has_attempts = false;
        }
        output.batch.rows = std::mem::take(&mut self.rows);
        let changes = changes.into_iter().map(|change| match change {
            Change::Put(key, body) => RecordChange::Put(key, body),
            Change::Delete(key) => RecordChange::Delete(key),
            Change::DeletePrefix(prefix) => RecordChange::DeletePrefix(prefix),
        });
        if !self.settings.is_volatile {
            let changes = changes.chain(self.derived_rows.poll_change()?).collect();
            output.batch.records = self.packed_records.apply(changes);
        }
        Ok(output)
    }

    fn write_index_rows(&mut self, has_changed: bool) -> Result<()> {
        let indexing = Indexing::of(&self.instance, self.has_local_work());
        if has_changed || indexing != self.derived_rows.indexing() {
            self.search_rows.update(&self.instance, indexing, &mut self.rows)?;
            self.derived_rows.set_indexing(indexing);
        }
        // One that is at work is loaded after a crash, whatever its deadline.
        let due = self.instance.next_deadline().filter(|_| indexing != Indexing::AtWork);
        self.derived_rows.set_due(due, &mut self.rows);
        if !self.view().is_iterating() {
            self.derived_rows.set_repeated_calls(false, &mut self.rows);
        }
        Ok(())
    }

    /// Writes the rows by which what an effect reports is searched.
    fn write_terms(&mut self, effect: &Effect) -> Result<()> {
        let history = self.settings.history;
        let process_of =
            |place: &Place| self.environment.process(place.definition).map_or("", |it| it.id());
        match effect {
            Effect::Instance { summary, .. } if summary.repeated => {
                self.derived_rows.set_repeated_calls(true, &mut self.rows);
                if is_listed(summary, history) {
                    Terms::of_instance(summary, &mut self.rows);
                }
            }
            Effect::Instance { summary, variables, .. } => {
                Terms::of_instance(summary, &mut self.rows);
                if summary.state != InstanceState::Active && !summary.id.is_root() {
                    let kept = variables.iter().filter(|_| history != Detail::Off);
                    self.search_rows.end_call(
                        summary.id.numbers(),
                        summary.started,
                        kept,
                        &mut self.rows,
                    )?;
                }
            }
            Effect::BusinessKey { summary, .. } if is_listed(summary, history) => {
                Terms::of_instance(summary, &mut self.rows);
            }
            Effect::Task { task, .. } if is_kept(task, history) => {
                Terms::of_task(task, process_of(&task.place), &mut self.rows)
            }
            Effect::Task { task, .. } => Terms::delete_task(task, &mut self.rows),
            Effect::Incident(incident) => {
                Terms::of_incident(incident, process_of(&incident.place), &mut self.rows)
            }
            _ => {}
        }
        Ok(())
    }

    /// `written` are the lists that expressions have written in this round.
    fn write_effects(
        &mut self,
        effects: Vec<Effect>,
        mut written: Vec<ListId>,
        output: &mut RoundOutput,
    ) -> Result<()> {
        let (history, now, mut entries) = (self.settings.history, self.now, Vec::new());
        let mut subscribed = BTreeMap::<Name, BTreeSet<Option<Name>>>::new();
        let mut ended = BTreeMap::<_, Vec<_>>::new();
        for effect in effects {
            if !self.settings.is_volatile {
                self.write_terms(&effect)?;
            }
            match effect {
                Effect::Instance { summary, variables, .. } if summary.id.is_root() => {
                    self.write_root(*summary, variables, output)?;
                }
                Effect::Instance { summary, .. } if !is_listed(&summary, history) => {}
                Effect::Instance { summary, variables, .. } => {
                    let kept = if history == Detail::Off { Map::new() } else { variables };
                    self.rows.extend(BusinessKeys::put(&summary));
                    self.rows.push(Instances::put(*summary, kept)?);
                }
                Effect::Task { task, former, .. } => {
                    self.rows.push(if is_kept(&task, history) {
                        Tasks::put(&task)?
                    } else {
                        Tasks::delete(&task)
                    });
                    Audiences::update(&task, &former, &mut self.rows);
                }
                Effect::BusinessKey { summary, former, .. } if !is_listed(&summary, history) => {
                    self.rows.extend(former.map(|key| BusinessKeys::delete(summary.id, key)));
                    self.rows.push(Instances::delete_called(summary.id));
                    self.rows.push(Field::InstanceProcess.set(summary.id.numbers(), None));
                }
                Effect::BusinessKey { summary, former, .. } => {
                    self.rows.extend(former.map(|key| BusinessKeys::delete(summary.id, key)));
                    self.rows.extend(BusinessKeys::put(&summary));
                    self.rows.push(Instances::put(*summary, Map::new())?);
                }
                Effect::Incident(incident) => self.rows.push(Incidents::put(&incident)?),
                Effect::Subscribe(it) => {
                    subscribed.entry(it.name.clone()).or_default().insert(it.key.clone());
                    self.rows.push(Subscriptions::put(it, now)?);
                }
                Effect::Release(process, key) => {
                    self.rows.push(StartClaims::delete(&process, &key));
                    for name in self.start_messages() {
                        subscribed.entry(name).or_default().insert(Some(key.clone()));
                    }
                }
                Effect::Unsubscribe(it) => self.rows.push(Subscriptions::delete(&it)),
                Effect::Publish { name, key, payload, .. } => {
                    let message = StoredMessage::new(name, key, payload);
                    entries.push(OutboxEntry::Message(StoredMessage {
                        tenants: self.reached_tenants(),
                        ..message
                    }));
                }
                Effect::Signal(name, payload) => {
                    let from = Some(self.instance.id());
                    entries.push(OutboxEntry::Broadcast {
                        name,
                        payload,
                        from,
                        tenants: self.reached_tenants(),
                        chain: Chain::default(),
                    });
                }
                Effect::Abandon(job) => {
                    self.running.abort(job).inspect(|queue| self.permits.end(queue.topic()));
                }
                Effect::PauseTopic(topic, until) => self.permits.pause(&topic, until),
                Effect::Rows(RowUpdate::FanOut(record)) => self.rows.push(FanOuts::put(&record)?),
                Effect::Rows(RowUpdate::EndedAgain(number, revision, ended)) => {
                    let numbers = (self.instance.id().numbers().0, number);
                    self.rows.push(Iterations::put_again(numbers, revision, *ended)?);
                }
                Effect::Activated => {
                    self.derived_rows.rewrite_jobs();
                    entries.push(OutboxEntry::MatchInstance(self.instance.id()));
                }
                Effect::Pages(update) => self.write_pages(update, &mut written, output)?,
                Effect::Rows(RowUpdate::Ended(number, rows)) => {
                    ended.entry(number).or_default().extend(rows);
                }
                Effect::Store(name, value) => {
                    self.rows.push(DataStores::put(&name, &value, now)?);
                    output.data_stores.push((name, value));
                }
                _ => {}
            }
        }
        for (number, runs) in ended {
            Iterations::put((self.instance.id().numbers().0, number), runs, &mut self.rows)?;
        }
        // What is buffered was sent before this round's messages, so it goes first.
        let matches = subscribed.into_iter().map(|(name, keys)| OutboxEntry::Match { name, keys });
        let chain = self.chain.times(entries.len());
        for mut entry in matches.chain(entries) {
            entry.set_chain(chain);
            output.outbox_entries.push((self.derived_rows.next_outbox_turn(now), entry));
        }
        for list in written {
            self.rows.extend([LooseLists::take_upload(list), LooseLists::put_released(list, now)]);
            output.deletes_lists = Some(now);
        }
        Ok(())
    }

    fn reached_tenants(&self) -> Tenants {
        let root = self.view().summary(self.instance.id());
        Tenants::reached_by(root.and_then(|it| self.environment.tenant(it.definition)))
    }

    /// The messages that start the root's process.
    fn start_messages(&self) -> Vec<Name> {
        let summary = self.view().summary(self.instance.id());
        let process = summary.and_then(|it| self.environment.process(it.definition));
        let messages =
            process.into_iter().flat_map(|it| it.starts().flat_map(|node| it[node].messages()));
        messages
            .filter_map(|it| Some(it.name.evaluate(&Map::new()).ok()?.to_string().into()))
            .collect()
    }

    fn write_pages(
        &mut self,
        update: PageUpdate,
        written: &mut Vec<ListId>,
        output: &mut RoundOutput,
    ) -> Result<()> {
        let root = self.instance.id().numbers().0;
        match update {
            PageUpdate::Hold(list) => match list.id() {
                Some(id) if id.owner != root => {
                    written.retain(|it| *it != id);
                    self.rows.extend([LooseLists::take_upload(id), AdoptedLists::put(root, id)]);
                }
                id => self.rows.extend(id.filter(|_| list.is_sparse()).map(Pages::put_marker)),
            },
            PageUpdate::Write(list, runs) => {
                let runs = runs.iter().map(|(first, items)| (*first, &items[..]));
                let put = |id| Pages::put(id, list.page_length(), runs, &mut self.rows);
                list.id().map_or(Ok(()), put)?;
            }
            PageUpdate::Release(id) => {
                let due = later(self.now, RELEASED_LIST_LIFETIME);
                self.rows.extend((id.owner != root).then(|| AdoptedLists::delete(root, id)));
                self.rows.push(LooseLists::put_released(id, due));
                output.deletes_lists = output.deletes_lists.or(Some(due));
            }
        }
        Ok(())
    }

    fn write_root(
        &mut self,
        summary: Summary,
        variables: Map,
        output: &mut RoundOutput,
    ) -> Result<()> {
        let (root, _) = summary.id.numbers();
        self.rows.push(Instances::put(summary.clone(), Map::new())?);
        if summary.state == InstanceState::Active {
            self.rows.extend(BusinessKeys::put(&summary));
            return Ok(());
        }
        let is_large = self.derived_rows.has_pages()
            || self.derived_rows.history_rows() > MOST_ROWS_PURGED_AT_ONCE
            || self.instance.ids_used() > MOST_ROWS_PURGED_AT_ONCE * 4;
        let process = self.environment.process(summary.definition);
        let days = process.and_then(|it| it.declared().history_time_to_live);
        if !self.settings.is_volatile {
            self.rows.push(Ended::put(root, is_large, summary.ended.unwrap_or(self.now), days)?);
        }
        output.expires = self.settings.retention.of(days).map(|kept| later(self.now, kept));
        output.outcome = Some(Outcome { summary, variables });
        Ok(())
    }

    /// Returns the rows that it deletes.
    fn write_history(&mut self, facts: &[Fact]) -> Result<Vec<(u64, u64)>> {
        let (level, mut trimmed) = (self.settings.history, Vec::new());
        let least = |fact: &Fact| if fact.is_outline() { Detail::Outline } else { Detail::Full };
        let mut kept = facts.iter().filter(|fact| least(fact) <= level).cloned().peekable();
        while kept.peek().is_some() {
            let chunk = kept.by_ref().take(History::ROW_LENGTH).collect();
            let (root, number) = self.derived_rows.next_history_row();
            self.rows.push(History::put((root, number), chunk, self.now)?);
            let dropped = number.saturating_sub(self.recent_history_rows());
            if level == Detail::Outline && dropped > EARLIEST_HISTORY_ROWS {
                self.rows.push(History::delete((root, dropped)));
                trimmed.push((root, dropped));
            }
        }
        Ok(trimmed)
    }

    /// Only a call tree that goes round and round writes more rows than this.
    fn recent_history_rows(&self) -> u64 {
        let root = self
            .view()
            .summary(self.instance.id())
            .and_then(|it| self.environment.process(it.definition));
        RECENT_HISTORY_ROWS + 4 * root.map_or(0, |process| process.nodes().size_hint().0 as u64)
    }

    /// Returns the topics that have new jobs for workers.
    fn write_derived_rows(&mut self) -> Vec<Name> {
        let mut changed = Vec::new();
        let (assumed, polled) =
            (self.derived_rows.take_assumed(), self.instance.poll_queue_changes());
        let mut follow = |queue: JobQueue| {
            let is_offered = self.instance.has_job(&queue) && !self.note_if_handled(&queue);
            if is_offered || self.derived_rows.is_listed(&queue) {
                changed.push((queue, is_offered));
            }
        };
        assumed.into_iter().for_each(&mut follow);
        polled.for_each(follow);
        self.derived_rows.set_signals(&mut self.instance, &mut self.rows);
        self.derived_rows.set_jobs(changed, self.now, &mut self.rows)
    }
}

/// A withdrawn task is kept at every level, so that a latecomer can be told.
fn is_kept(task: &Task, history: Detail) -> bool {
    task.state != TaskState::Completed || history != Detail::Off
}

/// A fan-out would write a row for each call, so only those have one that can be found by a key.
fn is_listed(summary: &Summary, history: Detail) -> bool {
    !summary.repeated || history == Detail::Full || summary.business_key.is_some()
}
