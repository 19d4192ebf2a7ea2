//! The machine's inputs and outputs.

use std::sync::Arc;

use thresher_data_plane::{Map, Name, Timestamp};

use crate::executor::process;
use crate::executor::task::{QueueKey, job};
use crate::host::Host;
use crate::id::nonce::NonceRanges;
use crate::machine::commands;
use crate::machine::context::State;
use crate::machine::prelude::*;
use crate::record::Blobs;
use crate::{
    Change, Command, DefinitionId, Effect, Environment, Fact, InstanceId, InstanceState, JobId,
    Refusal, RefusalKind, RestoreError, Start, View, check_variables, record,
};

/// A root instance and all the instances that it calls, as one state machine.
///
/// Its host loops: give it a command, let it [advance](Self::advance), store its
/// [changes](Self::poll_changes), and only then carry out its [effects](Self::poll_effects) and
/// [take its jobs](Self::take_job).
#[derive(Debug)]
pub struct Instance {
    env: Arc<Environment>,
    /// It has about a kilobyte, which every move of the instance would copy.
    state: Box<State>,
    blobs: Blobs,
    /// Why its changes could not be encoded. From then on, nothing that it does is let out.
    encoding_error: Option<Refusal>,
}

impl Instance {
    /// Starts an instance under a number that no other root has. It takes no step yet.
    ///
    /// # Errors
    /// Where the definition is unknown or cannot start so, or a variable is refused.
    pub fn start(
        env: Arc<Environment>,
        number: u64,
        start: Start,
        now: Timestamp,
    ) -> Result<Self, Refusal> {
        match start.triggered {
            Some(_) => write::check_sizes(&start.variables)?,
            None => check_variables(&start.variables)?,
        }
        check_variables(&start.transient)?;
        let mut state = Box::new(State::new(Tree::new(number, Id::ROOT, env.keeps_records)));
        state.tree.nonces = NonceRanges::new(env.draw_nonce());
        state.overrides.transient = start.transient.clone();
        let mut instance = Self { env, state, blobs: Blobs::default(), encoding_error: None };
        process::open(&mut instance.begin_step(now), None, 0, start)?;
        Ok(instance)
    }

    /// Brings an instance back from all its records.
    ///
    /// # Errors
    /// Where they are damaged or too new, or the environment lacks a definition.
    pub fn restore(
        env: Arc<Environment>,
        number: u64,
        records: Vec<(Vec<u8>, Vec<u8>)>,
    ) -> Result<Self, RestoreError> {
        Self::restore_with_host(env, number, records, None)
    }

    #[doc(hidden)]
    pub fn restore_with_host(
        env: Arc<Environment>,
        number: u64,
        records: Vec<(Vec<u8>, Vec<u8>)>,
        host: Option<Arc<dyn Host>>,
    ) -> Result<Self, RestoreError> {
        let (state, blobs) = record::restore(&env, number, records, host)?;
        Ok(Self { env, state: Box::new(state), blobs, encoding_error: None })
    }

    /// Lets a new instance park its steps and, if it keeps records, page what it holds.
    #[doc(hidden)]
    pub fn set_host(&mut self, host: Arc<dyn Host>) {
        self.state.host.host = Some(host);
        self.state.host.is_paging = self.state.tree.is_journalled();
    }

    /// Lets go of its host, and of the memory that only steps need, once it has ended.
    #[doc(hidden)]
    pub fn shrink(&mut self) {
        self.state.host = Default::default();
        self.state.agenda.shrink();
        self.state.indexes.queues.shrink();
    }

    /// Whether its steps, commands and views may ask the host for pages.
    #[doc(hidden)]
    pub fn has_pages(&self) -> bool {
        self.state.host.is_paging && self.state.host.has_pages()
    }

    fn begin_step(&mut self, now: Timestamp) -> StepContext<'_> {
        self.state.agenda.begin_step();
        self.state.host.resume();
        self.state.step(&self.env, now)
    }

    /// Gives it a newer environment, which must have all the definitions that it runs.
    pub fn set_environment(&mut self, env: Arc<Environment>) {
        self.env = env;
    }

    /// The root instance's id.
    pub fn id(&self) -> InstanceId {
        self.state.tree.instance_id(Id::ROOT)
    }

    /// Where the root instance stands.
    pub fn state(&self) -> InstanceState {
        self.state.tree.find(Id::ROOT).map_or(InstanceState::Active, |it| it.phase.instance_state())
    }

    /// How many executions it holds, which is a measure of its memory.
    pub fn size(&self) -> u64 {
        self.state.tree.len()
    }

    /// How many ids it has given out, which bounds its tasks, incidents and called instances.
    pub fn ids_used(&self) -> u64 {
        self.state.tree.next_id().get()
    }

    /// About how many bytes of memory it takes. Large values count once they have been stored.
    pub fn weight(&self) -> u64 {
        self.size() * lifecycle::EXECUTION_WEIGHT + self.blobs.weight * 2
    }

    /// Whether it has no step to take but for timers.
    pub fn is_idle(&self) -> bool {
        match self.state.overrides.is_suspended {
            true => !self.state.agenda.has_urgent(),
            false => self.state.agenda.is_empty(),
        }
    }

    /// Whether it takes any command: it is idle, or a [pause](Self::pause) has brought it to rest.
    pub fn takes_commands(&self) -> bool {
        self.is_idle() || self.state.agenda.is_paused()
    }

    /// Has [`Self::advance`] hold each loop and fan-out before it starts more, so that a long
    /// computation need not keep commands waiting. The steps that follow from those commands are
    /// taken as usual. Nothing is held while one command's transient variables are in force, since
    /// the next must not see them.
    pub fn pause(&mut self) {
        if self.state.overrides.transient.is_empty() {
            self.state.agenda.begin_pause();
        }
    }

    /// Lets go on what a [pause](Self::pause) has held.
    pub fn unpause(&mut self) {
        self.state.agenda.end_pause();
    }

    /// Whether an operator has stopped it.
    pub fn is_suspended(&self) -> bool {
        self.state.overrides.is_suspended
    }

    /// Applies a command, and returns how many things it reached: incidents for a retry, waits
    /// for a signal, else one. The steps that follow from it are taken by [`Self::advance`].
    ///
    /// # Errors
    /// With the reason, and nothing has changed. Until it [takes any](Self::takes_commands), it takes
    /// only what [interrupts](Command::interrupts).
    pub fn handle(&mut self, command: Command, now: Timestamp) -> Result<u64, Refusal> {
        if !self.takes_commands() && !command.interrupts() {
            return Err(RefusalKind::Busy.because("the instance has steps to take first"));
        }
        self.state.agenda.stop_holding_more();
        let mut cx = self.begin_step(now);
        let outcome = commands::apply(&mut cx, command);
        if let Err(refusal) = &outcome
            && refusal.kind() == RefusalKind::Internal
        {
            incident::on_broken_invariant(&mut cx, Id::ROOT, refusal);
        }
        self.forget_transient();
        outcome
    }

    /// Takes about `budget` steps at most, timers that are due included, and returns how many.
    /// Wherever it stops, it can be stored and restored. Once its [changes](Self::poll_changes)
    /// weigh about 8 MiB, a step uses up the budget.
    pub fn advance(&mut self, budget: u32, now: Timestamp) -> u32 {
        self.take_steps(budget, now, Some(now))
    }

    /// Like [`Self::advance`], but no timer fires. It is for a host that holds a job's answer which
    /// came in time, and must get the instance idle to give it.
    pub fn advance_without_timers(&mut self, budget: u32, now: Timestamp) -> u32 {
        self.take_steps(budget, now, None)
    }

    fn take_steps(&mut self, budget: u32, now: Timestamp, timers_until: Option<Timestamp>) -> u32 {
        self.state.host.may_park = true;
        let steps = lifecycle::advance(&mut self.begin_step(now), budget, timers_until);
        self.state.host.may_park = false;
        self.state.host.resume();
        self.forget_transient();
        steps
    }

    fn forget_transient(&mut self) {
        if !self.state.overrides.transient.is_empty() && self.is_idle() {
            self.state.overrides.transient = Map::new();
        }
    }

    /// When it next needs [`Self::advance`], if no command comes.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.state.indexes.timers.first().map(|(due, _)| *due).filter(|_| !self.is_suspended())
    }

    /// The names of the signals that something in it awaits.
    pub fn signals(&self) -> impl Iterator<Item = &Name> {
        self.state.indexes.signals.names()
    }

    /// The signals that have come to be awaited or have ceased to be, since the last call.
    pub fn poll_signal_changes(&mut self) -> impl Iterator<Item = Name> + use<> {
        std::mem::take(&mut self.state.indexes.signals.changed).into_iter()
    }

    /// Whether something in it awaits a signal.
    pub fn awaits_signal(&self, name: &str) -> bool {
        self.state.indexes.signals.of(name).is_some()
    }

    /// Each topic of which workers hold jobs, with their number and the end of the last lock.
    pub fn locks(&self) -> impl Iterator<Item = (&Name, usize, Timestamp)> {
        self.state.indexes.locks.iter()
    }

    /// The queues in which a job is ready.
    pub fn job_queues(&self) -> impl Iterator<Item = JobQueue> {
        self.job_queues_from(Name::default())
    }

    /// Those of one topic.
    pub fn job_queues_of(&self, topic: &Name) -> impl Iterator<Item = JobQueue> {
        self.job_queues_from(topic.clone()).take_while(move |queue| queue.topic() == topic)
    }

    fn job_queues_from(&self, topic: Name) -> impl Iterator<Item = JobQueue> {
        let queues = self.state.indexes.queues.from(topic).take_while(|_| !self.is_suspended());
        queues.map(|(key, since)| JobQueue { key: key.clone(), since, part: None })
    }

    /// The queues that have got a first job or lost their last, since the last call.
    pub fn poll_queue_changes(&mut self) -> impl Iterator<Item = JobQueue> + use<> {
        let changed = self.state.indexes.queues.take_changed().into_iter();
        changed.map(|key| JobQueue { key, since: 0, part: None })
    }

    /// A queue's present [position](JobQueue::since); `None` where it has no job.
    pub fn position(&self, queue: &JobQueue) -> Option<u64> {
        let wanted = queue.part.map(|id| (queue.since, id));
        self.state
            .indexes
            .queues
            .next(&queue.key, wanted)
            .map(|(since, _)| since)
            .filter(|_| !self.is_suspended())
    }

    /// The queue that a job has been taken from, or would be put back in.
    pub fn queue_of(&self, job: JobId) -> Option<JobQueue> {
        let cx = self.state.read(&self.env, Timestamp::UNIX_EPOCH);
        let key = cx.tree.find(job.0.local)?.job().ok()?.queue(cx.locate(job.0.local).ok()?);
        Some(JobQueue { key, since: 0, part: None })
    }

    /// Wakes the called instances that have jobs in a queue, so that it can be split by instance.
    #[doc(hidden)]
    pub fn wake_calls(&mut self, queue: &JobQueue, now: Timestamp) -> Result<(), Refusal> {
        let cx = &mut self.begin_step(now);
        for (_, id) in cx.indexes.queues.entries(&queue.key).collect::<Vec<_>>() {
            if cx.tree.get(id)?.dormant_block().is_ok_and(|block| block.has_calls()) {
                dispatch::wake_all(cx, cx.locate(id)?)?;
            }
        }
        Ok(())
    }

    /// A queue in parts, oldest first, each with the one instance that its jobs are in.
    pub fn split_queue<'a>(
        &'a self,
        queue: &'a JobQueue,
    ) -> impl Iterator<Item = (InstanceId, JobQueue)> {
        self.state.indexes.queues.entries(&queue.key).filter_map(|(since, id)| {
            let instance =
                self.state.tree.instance_id(self.state.tree.find(id)?.enclosing.instance);
            Some((instance, JobQueue { key: queue.key.clone(), since, part: Some(id) }))
        })
    }

    /// Whether a queue, or a part of one, still has a job.
    pub fn has_job(&self, queue: &JobQueue) -> bool {
        self.position(queue).is_some()
    }

    /// Takes a queue's first job for the host, which answers as [`Claimant::Host`](crate::Claimant::Host).
    /// That is not stored: after a restart the job is ready again. `None` unless it is idle.
    pub fn take_job(&mut self, queue: &JobQueue, now: Timestamp) -> Option<JobId> {
        self.take(queue, None, now)
    }

    /// Locks a queue's first job for a worker. `None` unless it is idle.
    pub fn lock_job(
        &mut self,
        queue: &JobQueue,
        worker: &Name,
        until: Timestamp,
        now: Timestamp,
    ) -> Option<JobId> {
        self.take(queue, Some((worker, until)), now)
    }

    fn take(
        &mut self,
        queue: &JobQueue,
        lock: Option<(&Name, Timestamp)>,
        now: Timestamp,
    ) -> Option<JobId> {
        let (_, entry) =
            self.state.indexes.queues.next(&queue.key, queue.part.map(|id| (queue.since, id)))?;
        if !self.is_idle() || self.is_suspended() || self.encoding_error.is_some() {
            return None;
        }
        let cx = &mut self.begin_step(now);
        let taken =
            dispatch::dequeue_job(cx, entry, &queue.key).and_then(|at| job::take(cx, at, lock));
        match taken {
            Ok(local) => return Some(JobId(cx.tree.global_id(local))),
            Err(_) if cx.host.is_interrupted() => {}
            Err(_) if cx.tree.find(entry).is_some_and(|it| it.incident.is_some()) => {}
            Err(error) => incident::on_error(cx, entry, Err(error)),
        }
        None
    }

    /// The records that have changed since the last call; none unless it was restored, or its
    /// environment [keeps records](Environment::keeps_records).
    ///
    /// # Errors
    /// Where a record cannot be encoded. The instance then gives out no change, effect or job any
    /// more, and must be restored from the records that are stored.
    pub fn poll_changes(&mut self) -> Result<Vec<Change>, Refusal> {
        self.encoding_error.clone().map_or(Ok(()), Err)?;
        let cx = &mut self.state.step(&self.env, Timestamp::UNIX_EPOCH);
        record::changes(cx, &mut self.blobs).map_err(|error| {
            tracing::error!(instance = %cx.tree.instance_id(Id::ROOT), "{error}");
            self.encoding_error.insert(RefusalKind::Internal.because(error.to_string())).clone()
        })
    }

    /// The effects since the last call, in order.
    pub fn poll_effects(&mut self) -> Vec<Effect> {
        self.state.overrides.store_writes = Map::new();
        let effects = std::mem::take(&mut self.state.outputs.effects);
        if self.encoding_error.is_some() { Vec::new() } else { effects }
    }

    /// The facts since the last call, in order, in the environment's [detail](Environment::detail).
    pub fn poll_facts(&mut self) -> Vec<Fact> {
        std::mem::take(&mut self.state.outputs.facts)
    }

    /// A read-only view of the instance at a time.
    pub fn view(&self, now: Timestamp) -> View<'_> {
        View(self.state.read(&self.env, now))
    }

    /// Reads a view that has the dormant iterations too. `read` is called again once those that it
    /// asks for are in memory.
    ///
    /// # Errors
    /// Where they cannot be read.
    #[doc(hidden)]
    pub fn inspect<T>(
        &mut self,
        now: Timestamp,
        read: impl Fn(View<'_>) -> T,
    ) -> Result<T, Refusal> {
        Ok(dispatch::inspect(&mut self.state.step(&self.env, now), |cx| read(View(cx)))?)
    }
}

/// The ready jobs of one element, one topic and one priority.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobQueue {
    key: QueueKey,
    since: u64,
    /// The one entry that it stands for, where it is a part of a queue.
    part: Option<Id>,
}

impl JobQueue {
    /// What workers ask for.
    pub fn topic(&self) -> &Name {
        &self.key.topic
    }

    /// The other topic under which its jobs can be taken.
    pub fn alias(&self) -> Option<&Name> {
        self.key.alias.as_ref()
    }

    /// What its jobs are for.
    pub fn kind(&self) -> crate::JobKind {
        self.key.kind
    }

    /// The process that the element is in.
    pub fn definition(&self) -> DefinitionId {
        self.key.definition
    }

    /// The element whose jobs are in the queue.
    pub fn node(&self) -> thresher_model::NodeId {
        self.key.node
    }

    /// The priority that was [set](crate::JobAction::SetPriority) on its jobs, if any was.
    pub fn own_priority(&self) -> Option<i64> {
        self.key.own_priority
    }

    /// A number that is lower the sooner its first job is due to be taken, within one instance:
    /// retries first, and then the jobs that have waited longest.
    pub fn since(&self) -> u64 {
        self.since
    }
}
