//! An instance in memory, with its handlers and the rows that it is about to write.

mod derived_rows;
mod effects;
mod handled_queues;
mod host;
mod packed_records;
mod running_handlers;
mod search_rows;
mod topic_permits;
mod waiting_handlers;

use std::sync::Arc;
use std::task::Context;

use thresher_data_plane::ListId;
use thresher_data_plane::{Name, Timestamp};
use thresher_model::Node;
use thresher_runtime::{
    Claimant, Command, Environment, Failure, Instance, InstanceId, InstanceState, JobAction,
    JobQueue, RefusalKind, View,
};
use thresher_store::{ClusterNodeId, RowChange};

pub(crate) use self::derived_rows::DerivedRows;
pub(crate) use self::effects::RoundOutput;
use self::handled_queues::HandledQueues;
pub(crate) use self::host::{ActorFlags, InstanceHost, Thread};
pub(crate) use self::packed_records::PackedRecords;
pub use self::packed_records::unpack_records;
use self::running_handlers::RunningHandlers;
use self::search_rows::{Indexing, SearchRows};
use self::topic_permits::TopicPermits;
use crate::error::{Error, Result};
use crate::handler::{Handler, Handlers, Input};
use crate::settings::{SLICE, Settings};
use crate::tables::Chain;
use crate::tables::{Audit, AuditEntry};
use crate::topics::Topics;

/// Where commits cost nothing, answers are applied in chunks whose jobs are still in the cache.
const ANSWERS_IN_CACHE: usize = 32;

/// After so many rounds without being idle, an instance takes turns with the other busy ones.
const BUSY_ROUNDS: u32 = 2;

pub(crate) struct LoadedInstance {
    pub(crate) instance: Instance,
    /// The time of this round.
    pub(crate) now: Timestamp,
    /// What goes into the next commit.
    pub(crate) rows: Vec<RowChange>,
    pub(crate) derived_rows: DerivedRows,
    pub(crate) packed_records: PackedRecords,
    pub(crate) running: RunningHandlers,
    pub(crate) permits: TopicPermits,
    /// The node that has asked for the instance in this round.
    pub(crate) wanted_by: Option<ClusterNodeId>,
    pub(crate) environment: Arc<Environment>,
    pub(crate) host: Arc<InstanceHost>,
    /// The starts by events that have led to it, until it first waits.
    pub(crate) chain: Chain,
    /// Whether the store counts the engines that have tried its next step.
    pub(crate) has_attempts: bool,
    search_rows: SearchRows,
    handlers: Arc<Handlers>,
    handled: HandledQueues,
    settings: Settings,
    /// The steps that are left of this round's slice.
    budget: u32,
    /// How many rounds have ended since it was last idle.
    busy_rounds: u32,
}

/// What is left of an instance that has ended, and that has no store to be loaded from.
pub(crate) struct EndedInstance {
    pub(crate) instance: Instance,
    pub(crate) derived_rows: DerivedRows,
    pub(crate) environment: Arc<Environment>,
}

impl EndedInstance {
    pub(crate) fn root(&self) -> u64 {
        self.instance.id().numbers().0
    }
}

impl LoadedInstance {
    pub(crate) fn new(
        (mut instance, mut derived_rows, host): (Instance, DerivedRows, Arc<InstanceHost>),
        environment: Arc<Environment>,
        handlers: Arc<Handlers>,
        topics: Arc<Topics>,
        settings: Settings,
        now: Timestamp,
    ) -> Box<Self> {
        let (rows, running, wanted_by, budget) = Default::default();
        derived_rows.assume_rows(&mut instance);
        // It is large, and every future that it passes through would copy it.
        Box::new(Self {
            instance,
            now,
            rows,
            derived_rows,
            packed_records: PackedRecords::default(),
            running,
            permits: TopicPermits::new(topics),
            wanted_by,
            environment,
            handlers,
            settings,
            budget,
            host,
            handled: HandledQueues::default(),
            chain: Chain::default(),
            has_attempts: false,
            search_rows: SearchRows::default(),
            busy_rounds: 0,
        })
    }

    pub(crate) fn into_ended(self: Box<Self>) -> Box<EndedInstance> {
        let Self { instance, derived_rows, environment, .. } = *self;
        let mut ended = Box::new(EndedInstance { instance, derived_rows, environment });
        ended.instance.shrink();
        ended
    }

    /// All the rows by which a restored instance is searched. From now on it takes them as stored.
    pub(crate) fn assume_search_rows(&mut self) -> Result<Vec<RowChange>> {
        // Format 1 does not say that an instance is wide.
        if self.derived_rows.indexing() == Indexing::Whole {
            self.derived_rows.set_indexing(Indexing::of(&self.instance, false));
        }
        let mut rows = Vec::new();
        self.search_rows.update(&self.instance, self.derived_rows.indexing(), &mut rows)?;
        Ok(rows)
    }

    /// Whether its next round needs a processor of its own.
    pub(crate) fn is_busy(&self) -> bool {
        self.busy_rounds >= BUSY_ROUNDS
    }

    /// A simulated instance is never busy, and pauses whenever it has steps left.
    pub(crate) fn may_pause(&self) -> bool {
        self.is_busy() || (self.settings.is_simulated && !self.instance.is_idle())
    }

    /// One that is loaded with steps to take has been busy before.
    pub(crate) fn note_loaded(&mut self) {
        if !self.instance.is_idle() && !self.settings.is_simulated {
            self.busy_rounds = BUSY_ROUNDS;
        }
    }

    /// Returns the lists that expressions have written, unless the store has failed the round.
    pub(crate) fn end_round(&mut self) -> Result<Vec<ListId>> {
        let round = self.host.end_round();
        self.busy_rounds = match self.instance.is_idle() || self.settings.is_simulated {
            true => 0,
            false if round.is_parked => BUSY_ROUNDS,
            false => self.busy_rounds.saturating_add(1),
        };
        round.failure.map_or(Ok(round.written), Err)
    }

    /// Whether it has come to have pages, on a thread that cannot wait for them.
    pub(crate) fn must_change_threads(&self) -> bool {
        self.instance.has_pages() && !self.host.may_block()
    }

    /// Records a change in this round's commit.
    pub(crate) fn audit(&mut self, entry: &AuditEntry) -> Result<()> {
        self.rows.push(Audit::put(self.derived_rows.next_audit_row(), entry)?);
        Ok(())
    }

    pub(crate) fn note_migrated(&mut self) {
        self.running.follow_jobs(|job| self.instance.queue_of(job));
    }

    /// Reads a view that has the dormant iterations too.
    pub(crate) fn inspect<T>(&mut self, read: impl Fn(View<'_>) -> T) -> Result<T> {
        Ok(self.instance.inspect(self.now, read)?)
    }

    /// Returns whether a handler does the queue's jobs.
    fn note_if_handled(&mut self, queue: &JobQueue) -> bool {
        let handler = handler_of(&self.handlers, &self.environment, queue);
        handler.inspect(|(handler, _)| self.handled.add(queue, &handler.limit)).is_some()
    }

    /// A busy instance that has no processor only attends to what cannot wait.
    pub(crate) fn begin_round(
        &mut self,
        now: Timestamp,
        newer: Option<Arc<Environment>>,
        thread: Thread,
    ) {
        let may_step = !self.is_busy() || matches!(thread, Thread::Computing(_));
        (self.now, self.budget) = (now, if may_step { self.settings.slice } else { 0 });
        self.host.set_thread(thread);
        if let Some(environment) = newer {
            self.instance.set_environment(environment.clone());
            self.environment = environment;
        }
    }

    /// An instance that is cancelled or suspended comes to rest without waiting for a processor.
    pub(crate) fn note_interrupted(&mut self) {
        (self.budget, self.busy_rounds) = (self.settings.slice, 0);
    }

    pub(crate) fn steps_taken(&self) -> u32 {
        self.settings.slice - self.budget
    }

    /// Takes the steps that are due, and returns whether this round has room for another command.
    pub(crate) fn advance(&mut self) -> bool {
        if self.budget == 0 {
            return false;
        }
        // An answer that has come must not be timed out because its instance was busy.
        let steps = match self.running.has_answers() {
            true => self.instance.advance_without_timers(self.budget, self.now),
            false => self.instance.advance(self.budget, self.now),
        };
        self.budget = self.budget.saturating_sub(steps.max(1));
        if self.instance.is_idle() {
            self.busy_rounds = 0;
        }
        self.instance.takes_commands() && !self.must_change_threads()
    }

    /// Returns false where no handler has answered. An answer for a job that was withdrawn
    /// meanwhile is dropped, and one that is too large is a failure.
    pub(crate) fn apply_next_answer(&mut self) -> bool {
        let Some((job, action, queue)) = self.running.next_answer() else { return false };
        self.permits.end(queue.topic());
        let mut apply =
            |action| self.instance.handle(Command::Job(job, Claimant::Host, action), self.now);
        if let Err(refusal) = apply(action)
            && refusal.kind() == RefusalKind::Invalid
        {
            drop(apply(JobAction::Fail(Failure::fatal(refusal.to_string()))));
        }
        true
    }

    /// Refuses the id of an instance that had the same number in another store, or before a restore.
    pub(crate) fn check_id(&self, root: InstanceId) -> Result<()> {
        let is_ours = root.refers_to(self.instance.id());
        is_ours.then_some(()).ok_or_else(|| Error::unknown("instance", root))
    }

    pub(crate) fn view(&self) -> View<'_> {
        self.instance.view(self.now)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.instance.state() != InstanceState::Active
    }

    /// Whether no handler has a job of it, or waits for its turn at one.
    pub(crate) fn are_handlers_idle(&self) -> bool {
        self.running.is_idle() && !self.permits.is_waiting()
    }

    /// Returns whether a handler has answered, or a job may start.
    pub(crate) fn collect(&mut self, cx: &mut Context<'_>) -> bool {
        self.running.collect(cx) | self.permits.collect(cx)
    }

    /// The round is committed, so other jobs may have the permits of those that ended in it.
    pub(crate) fn release_permits(&mut self, recounted_topics: &[Name]) {
        self.running.release_spent_permits();
        self.permits.release(recounted_topics);
    }

    /// Whether nothing is left of it but incidents.
    pub(crate) fn is_stalled(&self) -> bool {
        self.view().incident_count() > 0
            && self.instance.is_idle()
            && self.are_handlers_idle()
            && self.instance.next_deadline().is_none()
            && !self.view().has_waits()
    }

    /// Whether this node has steps to take in it, or jobs to do.
    pub(crate) fn has_local_work(&self) -> bool {
        !self.instance.is_idle() || self.running.has_jobs() || self.handled.has_any(&self.instance)
    }

    pub(crate) fn has_handler(&self, queue: &JobQueue) -> bool {
        handler_of(&self.handlers, &self.environment, queue).is_some()
    }

    /// The priority that a queue's task declares.
    pub(crate) fn priority(&self, queue: &JobQueue) -> Option<i64> {
        Some(self.environment.process(queue.definition())?.get(queue.node())?.job()?.priority)
    }

    /// Hands out ready jobs, oldest first, as far as limits allow. Returns how many. `in_place`
    /// keeps the handlers on the actor's task.
    pub(crate) fn start_handlers(&mut self, in_place: bool) -> u32 {
        let Self {
            handlers, handled, environment, instance, running, permits, now, settings, ..
        } = self;
        // An answer that is still queued could be taken for that of a newer attempt.
        if handlers.is_empty() || running.has_answers() || !instance.is_idle() {
            return 0;
        }
        let most_answers = if settings.is_volatile { ANSWERS_IN_CACHE } else { usize::MAX };
        let fits_cache = |running: &RunningHandlers, queue: &JobQueue| {
            running.answers() < most_answers || running.jobs_from(queue) < most_answers
        };
        let mut started = 0;
        'queues: while started < SLICE {
            let may_start =
                |queue: &JobQueue| fits_cache(running, queue) && !permits.awaits(queue.topic());
            let oldest = handled.oldest(instance, |limit| !running.awaits(limit), may_start);
            let Some((queue, runner_up)) = oldest else { break };
            let Some((handler, node)) = handler_of(handlers, environment, &queue) else { break };
            let before = started;
            while let Some(permit) = running.acquire(&handler.limit)
                && permits.start(queue.topic(), *now)
            {
                let Some(id) = instance.take_job(&queue, *now) else {
                    permits.end(queue.topic());
                    break 'queues;
                };
                let input = Input { view: instance.view(*now), id, node, topic: queue.topic() };
                let attempt = handler.attempt(&input, in_place, started - before);
                running.add(id, queue.clone(), permit, attempt, in_place);
                started += 1;
                let is_still_oldest = instance.position(&queue).is_some_and(|it| it <= runner_up);
                if !is_still_oldest || started == SLICE || !fits_cache(running, &queue) {
                    break;
                }
            }
        }
        running.release_unused_permits();
        permits.pass_turns_on(|topic| instance.job_queues_of(topic).next().is_some());
        started
    }
}

fn handler_of<'a>(
    handlers: &'a Handlers,
    environment: &'a Environment,
    queue: &JobQueue,
) -> Option<(&'a Handler, &'a Node)> {
    let node = environment.process(queue.definition())?.get(queue.node())?;
    Some((handlers.of_queue(node, queue)?, node))
}
