//! An instance in memory, with its handlers and the rows that it is about to write.

mod derived_rows;
mod effects;
mod running_handlers;
mod topic_permits;

use std::sync::Arc;
use std::task::Context;

use thresher_data_plane::{Name, Timestamp};
use thresher_model::Node;
use thresher_runtime::{
    Claimant, Command, Environment, Failure, Instance, InstanceId, InstanceState, JobAction,
    JobQueue, RefusalKind, View,
};
use thresher_store::{ClusterNodeId, RowChange};

pub(crate) use self::derived_rows::DerivedRows;
pub(crate) use self::effects::RoundOutput;
use self::running_handlers::RunningHandlers;
use self::topic_permits::TopicPermits;
use crate::error::{Error, Result};
use crate::handler::{Handler, Handlers, Input};
use crate::settings::{SLICE, Settings};
use crate::topics::Topics;

/// Where commits cost nothing, answers are applied in lots whose jobs are still in the cache.
const ANSWERS_IN_CACHE: usize = 32;

pub(crate) struct LoadedInstance {
    pub(crate) instance: Instance,
    /// The time of this round.
    pub(crate) now: Timestamp,
    /// What goes into the next commit.
    pub(crate) rows: Vec<RowChange>,
    pub(crate) derived_rows: DerivedRows,
    pub(crate) running: RunningHandlers,
    pub(crate) permits: TopicPermits,
    /// The node that has asked for the instance in this round.
    pub(crate) wanted_by: Option<ClusterNodeId>,
    pub(crate) environment: Arc<Environment>,
    handlers: Arc<Handlers>,
    settings: Settings,
    /// The steps that are left of this round's slice.
    budget: u32,
}

impl LoadedInstance {
    pub(crate) fn new(
        (instance, derived_rows): (Instance, DerivedRows),
        environment: Arc<Environment>,
        handlers: Arc<Handlers>,
        topics: Arc<Topics>,
        settings: Settings,
        now: Timestamp,
    ) -> Box<Self> {
        let (rows, running, wanted_by, budget) = Default::default();
        // It is large, and every future that it passes through would copy it.
        Box::new(Self {
            instance,
            now,
            rows,
            derived_rows,
            running,
            permits: TopicPermits::new(topics),
            wanted_by,
            environment,
            handlers,
            settings,
            budget,
        })
    }

    pub(crate) fn begin_round(&mut self, now: Timestamp, newer: Option<Arc<Environment>>) {
        (self.now, self.budget) = (now, self.settings.slice);
        if let Some(environment) = newer {
            self.instance.set_environment(environment.clone());
            self.environment = environment;
        }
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
        self.instance.is_idle()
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
            && self.view().waits().next().is_none()
    }

    /// Whether this node has steps to take in it, or jobs to do.
    pub(crate) fn has_local_work(&self) -> bool {
        !self.instance.is_idle()
            || self.running.queues().next().is_some()
            || self.instance.job_queues().any(|queue| self.has_handler(&queue))
    }

    pub(crate) fn has_handler(&self, queue: &JobQueue) -> bool {
        handler_of(&self.handlers, &self.environment, queue).is_some()
    }

    /// The priority that a queue's task declares.
    pub(crate) fn priority(&self, queue: &JobQueue) -> Option<i64> {
        Some(self.environment.process(queue.definition())?.get(queue.node())?.job()?.priority)
    }

    /// Hands out ready jobs, oldest first, as far as limits allow. Returns how many. `in_place`
    /// is as for [`Handler::attempt`].
    pub(crate) fn start_handlers(&mut self, in_place: bool) -> u32 {
        let Self { handlers, environment, instance, running, permits, now, settings, .. } = self;
        // An answer that is still queued could be taken for that of a newer attempt.
        if handlers.is_empty() || running.has_answers() || !instance.is_idle() {
            return 0;
        }
        let most_answers = if settings.is_volatile { ANSWERS_IN_CACHE } else { usize::MAX };
        let mut started = 0;
        while started < SLICE {
            let queues = instance.job_queues().filter(|queue| {
                running.answers() < most_answers || running.jobs_from(queue) < most_answers
            });
            let startable = queues.filter_map(|queue| {
                let (handler, node) = handler_of(handlers, environment, &queue)?;
                let is_waiting = running.awaits(&handler.limit) || permits.awaits(queue.topic());
                (!is_waiting).then_some((queue, handler, node))
            });
            let Some((queue, handler, node)) = startable.min_by_key(|(queue, ..)| queue.since())
            else {
                break;
            };
            let Some(permit) = running.acquire(&handler.limit) else { continue };
            if !permits.start(queue.topic(), *now) {
                continue;
            }
            let Some(id) = instance.take_job(&queue, *now) else {
                permits.end(queue.topic());
                break;
            };
            let input = Input { view: instance.view(*now), id, node, topic: queue.topic() };
            let attempt = handler.attempt(&input, in_place);
            running.add(id, queue, permit, attempt);
            started += 1;
        }
        running.release_unused_permits();
        permits.pass_turns_on(|topic| instance.job_queues().any(|queue| queue.topic() == topic));
        started
    }
}

fn handler_of<'a>(
    handlers: &'a Handlers,
    environment: &'a Environment,
    queue: &JobQueue,
) -> Option<(&'a Handler, &'a Node)> {
    let node = environment.process(queue.definition())?.get(queue.node())?;
    Some((handlers.find(node, queue.topic())?, node))
}
