//! The machine's inputs and outputs.

use std::sync::Arc;

use thresher_data_plane::{Map, Name, Timestamp};

use crate::id::Id;
use crate::machine::tree::Tree;
use crate::machine::{Effort, Look, Phase, Run, State, commands, lifecycle, write};
use crate::nonce::NonceRanges;
use crate::record::{self, Blobs};
use crate::task::{QueueKey, job};
use crate::{
    Change, Command, DefinitionId, Effect, Environment, Fact, InstanceId, InstanceState, JobId,
    Refusal, RefusalKind, RestoreError, Start, View, check_variables, container,
};

/// A root instance and all the instances that it calls, as one state machine.
///
/// Its host loops: give it a command, let it [advance](Self::advance), store its
/// [changes](Self::poll_changes), and only then carry out its [effects](Self::poll_effects) and
/// [take its jobs](Self::take_job).
#[derive(Debug)]
pub struct Instance {
    env: Arc<Environment>,
    state: State,
    blobs: Blobs,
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
        let mut state = State::new(number, Tree::new(Id::ROOT, env.keeps_records));
        state.nonces = NonceRanges::new(env.draw_nonce());
        state.transient = start.transient.clone();
        let mut instance = Self { env, state, blobs: Blobs::default() };
        container::open_root(&mut instance.run(now), start)?;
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
        let (state, blobs) = record::restore(&env, number, records)?;
        Ok(Self { env, state, blobs })
    }

    fn run(&mut self, now: Timestamp) -> Run<'_> {
        self.state.agenda.begin_step();
        Run { env: &self.env, state: &mut self.state, now, cause: Effort::RESTED }
    }

    /// Gives it a newer environment, which must have all the definitions that it runs.
    pub fn set_environment(&mut self, env: Arc<Environment>) {
        self.env = env;
    }

    /// The root instance's id.
    pub fn id(&self) -> InstanceId {
        self.state.instance_id(Id::ROOT)
    }

    /// Where the root instance stands.
    pub fn state(&self) -> InstanceState {
        match self.state.tree.find(Id::ROOT).map(|root| root.phase) {
            Some(Phase::Ended(state)) => state,
            _ => InstanceState::Active,
        }
    }

    /// How many executions it holds, which is a measure of its memory.
    pub fn size(&self) -> u64 {
        self.state.tree.len()
    }

    /// Whether it has no step to take but for timers.
    pub fn is_idle(&self) -> bool {
        self.state.agenda.is_empty()
    }

    /// Applies a command, and returns how many things it reached: incidents for a retry, waits
    /// for a signal, else one. The steps that follow from it are taken by [`Self::advance`].
    ///
    /// # Errors
    /// With the reason, and nothing has changed. Until it [is idle](Self::is_idle), it takes
    /// nothing but the root's cancellation.
    pub fn handle(&mut self, command: Command, now: Timestamp) -> Result<u64, Refusal> {
        if !self.is_idle() && !matches!(command, Command::Cancel(id) if id.is_root()) {
            return Err(RefusalKind::Busy.because("the instance has steps to take first"));
        }
        let verdict = commands::apply(&mut self.run(now), command);
        self.forget_transient();
        verdict
    }

    /// Takes about `budget` steps at most, timers that are due included, and returns how many.
    /// Wherever it stops, it can be stored and restored. Once its [changes](Self::poll_changes)
    /// weigh about 64 MiB, a step uses up the budget.
    pub fn advance(&mut self, budget: u32, now: Timestamp) -> u32 {
        self.take_steps(budget, now, Some(now))
    }

    /// Like [`Self::advance`], but no timer rings. It is for a host that holds a job's answer
    /// which came in time, and must get the instance idle to give it.
    pub fn advance_without_timers(&mut self, budget: u32, now: Timestamp) -> u32 {
        self.take_steps(budget, now, None)
    }

    fn take_steps(&mut self, budget: u32, now: Timestamp, ring_until: Option<Timestamp>) -> u32 {
        let steps = lifecycle::advance(&mut self.run(now), budget, ring_until);
        self.forget_transient();
        steps
    }

    fn forget_transient(&mut self) {
        if !self.state.transient.is_empty() && self.is_idle() {
            self.state.transient = Map::new();
        }
    }

    /// When it next needs [`Self::advance`], if no command comes.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.state.timers.first().map(|(due, _)| *due)
    }

    /// The names of the signals that something in it awaits.
    pub fn signals(&self) -> impl Iterator<Item = &Name> {
        self.state.signals.names()
    }

    /// The queues in which a job is ready.
    pub fn job_queues(&self) -> impl Iterator<Item = JobQueue> {
        self.state.queues.iter().map(|(key, since)| JobQueue {
            key: key.clone(),
            since,
            part: None,
        })
    }

    /// A queue in parts, oldest first, each with the one instance that its jobs are in.
    pub fn split_queue<'a>(
        &'a self,
        queue: &'a JobQueue,
    ) -> impl Iterator<Item = (InstanceId, JobQueue)> {
        self.state.queues.entries(&queue.key).filter_map(|(since, id)| {
            let instance = self.state.instance_id(self.state.tree.find(id)?.home.scope);
            Some((instance, JobQueue { key: queue.key.clone(), since, part: Some(id) }))
        })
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
        let entry = self.state.queues.next(&queue.key, queue.part.map(|id| (queue.since, id)))?;
        let local = self.is_idle().then(|| job::take(&mut self.run(now), entry, lock))?.ok()?;
        Some(JobId(self.state.global_id(local)))
    }

    /// The records that have changed since the last call; none unless it was restored, or its
    /// environment [keeps records](Environment::keeps_records).
    pub fn poll_changes(&mut self) -> Vec<Change> {
        let Self { env, state, blobs } = self;
        record::changes(
            &mut Run { env, state, now: Timestamp::UNIX_EPOCH, cause: Effort::RESTED },
            blobs,
        )
    }

    /// The effects since the last call, in order.
    pub fn poll_effects(&mut self) -> Vec<Effect> {
        self.state.store_writes = Map::new();
        std::mem::take(&mut self.state.effects)
    }

    /// The facts since the last call, in order, in the environment's [detail](Environment::detail).
    pub fn poll_facts(&mut self) -> Vec<Fact> {
        std::mem::take(&mut self.state.facts)
    }

    /// Reads it.
    pub fn view(&self, now: Timestamp) -> View<'_> {
        View(Look { env: &self.env, state: &self.state, now })
    }
}

/// The ready jobs of one element, one topic and one priority.
#[derive(Clone, Debug, PartialEq, Eq)]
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

    /// The process that the element is in.
    pub fn definition(&self) -> DefinitionId {
        self.key.definition
    }

    /// The element.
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
