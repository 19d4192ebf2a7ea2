//! An instance, with what a request may need beside it.

use std::sync::Arc;

use thresher_data_plane::Timestamp;
use thresher_model::Node;
use thresher_runtime::{Environment, Instance, InstanceId, InstanceState, JobQueue, View};
use thresher_store::{NodeId, RowChange};

use super::SLICE;
use super::crew::Crew;
use super::index::Index;
use crate::Handler;
use crate::handler::Input;
use crate::shared::Shared;

/// Where commits cost nothing, answers are applied in lots whose jobs are still in the cache.
const IN_CACHE: usize = 32;

pub(crate) struct Desk {
    pub(crate) instance: Instance,
    /// The time of this round.
    pub(crate) now: Timestamp,
    /// What requests add to the next commit.
    pub(crate) rows: Vec<RowChange>,
    pub(crate) index: Index,
    /// The node that has asked for the instance in this round.
    pub(crate) heir: Option<NodeId>,
    pub(super) shared: Arc<Shared>,
    pub(super) crew: Crew,
    environment: Arc<Environment>,
    /// The steps that are left of this round's slice.
    budget: u32,
}

impl Desk {
    pub(super) fn new(
        shared: Arc<Shared>,
        environment: Arc<Environment>,
        instance: Instance,
        index: Index,
    ) -> Box<Self> {
        let (now, crew, rows) = (shared.clock.now(), Crew::default(), Vec::new());
        let (heir, budget) = (None, 0);
        // It is large, and every future that it passes through would copy it.
        Box::new(Self { instance, now, rows, index, heir, shared, crew, environment, budget })
    }

    pub(super) fn begin_round(&mut self) {
        (self.now, self.budget) = (self.shared.clock.now(), self.shared.settings.slice);
        if let Some(newer) = self.shared.catalog.newer(&self.environment, self.shared.detail()) {
            self.instance.set_environment(newer.clone());
            self.environment = newer;
        }
    }

    pub(super) fn steps_taken(&self) -> u32 {
        self.shared.settings.slice - self.budget
    }

    /// Takes the steps that are due, and returns whether this round has room for another command.
    pub(crate) fn catch_up(&mut self) -> bool {
        if self.budget == 0 {
            return false;
        }
        // An answer that has come must not be timed out because its instance was busy.
        let steps = match self.crew.has_answers() {
            true => self.instance.advance_without_timers(self.budget, self.now),
            false => self.instance.advance(self.budget, self.now),
        };
        self.budget = self.budget.saturating_sub(steps.max(1));
        self.instance.is_idle()
    }

    /// Refuses the id of an instance that had the same number in another store, or before a restore.
    pub(crate) fn check_id(&self, root: InstanceId) -> crate::Result<()> {
        let is_ours = root.refers_to(self.instance.id());
        is_ours.then_some(()).ok_or_else(|| crate::Error::unknown("instance", root))
    }

    pub(crate) fn view(&self) -> View<'_> {
        self.instance.view(self.now)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.instance.state() != InstanceState::Active
    }

    /// Whether nothing is left of it but incidents.
    pub(crate) fn is_stalled(&self) -> bool {
        self.view().incident_count() > 0
            && self.instance.is_idle()
            && !self.crew.is_engaged()
            && self.instance.next_deadline().is_none()
            && self.view().waits().next().is_none()
    }

    /// Whether this node has steps to take in it, or jobs to do.
    pub(super) fn is_pressing(&self) -> bool {
        !self.instance.is_idle()
            || self.crew.queues().next().is_some()
            || self.instance.job_queues().any(|queue| self.handler(&queue).is_some())
    }

    pub(crate) fn handler(&self, queue: &JobQueue) -> Option<&Handler> {
        assignment(&self.shared, &self.environment, queue).map(|(handler, _)| handler)
    }

    /// The priority that a queue's task declares.
    pub(crate) fn priority(&self, queue: &JobQueue) -> Option<i64> {
        Some(self.environment.process(queue.definition())?.get(queue.node())?.job()?.priority)
    }

    /// Brings the index up to date with the instance, and notes the rows that change.
    pub(super) fn reindex(&mut self) {
        let is_pressing = !self.shared.is_volatile() && self.is_pressing();
        let Self { shared, environment, instance, crew, index, rows, now, .. } = self;
        let is_handled = |queue: &JobQueue| assignment(shared, environment, queue).is_some();
        if shared.is_volatile() {
            let for_workers = instance.job_queues().filter(|queue| !is_handled(queue));
            index.set_jobs(for_workers, *now, rows);
        } else {
            // After a crash the handlers' jobs are ready again, so they stay listed.
            index.set_jobs(instance.job_queues().chain(crew.queues()), *now, rows);
            let due =
                if is_pressing { Some(Timestamp::UNIX_EPOCH) } else { instance.next_deadline() };
            index.set_due(due, rows);
        }
        index.set_signals(instance.signals(), instance.is_idle(), rows);
    }

    /// Hands out ready jobs, oldest first, as far as limits allow. Returns how many.
    pub(super) fn start_handlers(&mut self) -> u32 {
        let Self { shared, environment, instance, crew, now, .. } = self;
        // An answer that is still queued could be taken for that of a newer attempt.
        if shared.handlers.is_empty() || crew.has_answers() || !instance.is_idle() {
            return 0;
        }
        let answers_at_once = if shared.is_volatile() { IN_CACHE } else { usize::MAX };
        let mut started = 0;
        while started < SLICE {
            let queues = instance.job_queues().filter(|queue| {
                crew.answers() < answers_at_once || crew.jobs_from(queue) < answers_at_once
            });
            let startable = queues.filter_map(|queue| {
                let (handler, node) = assignment(shared, environment, &queue)?;
                (!crew.awaits(&handler.limit)).then_some((queue, handler, node))
            });
            let Some((queue, handler, node)) = startable.min_by_key(|(queue, ..)| queue.since())
            else {
                break;
            };
            let Some(place) = crew.claim(&handler.limit) else { continue };
            let Some(id) = instance.take_job(&queue, *now) else { break };
            let input = Input { view: instance.view(*now), id, node, topic: queue.topic() };
            let attempt = handler.attempt(&input, shared.clock.is_manual());
            crew.add(id, queue, place, attempt);
            started += 1;
        }
        crew.return_unused_places();
        started
    }
}

fn assignment<'a>(
    shared: &'a Shared,
    environment: &'a Environment,
    queue: &JobQueue,
) -> Option<(&'a Handler, &'a Node)> {
    let node = environment.process(queue.definition())?.get(queue.node())?;
    Some((shared.handlers.find(node, queue.topic())?, node))
}
