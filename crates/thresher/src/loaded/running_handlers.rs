//! The handlers that work for one instance.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::{BoxFuture, FutureExt};
use rustc_hash::FxHashMap;
use thresher_runtime::{JobAction, JobId, JobQueue};
use tokio::sync::OwnedSemaphorePermit;

use super::waiting_handlers::{HandlerGuard, WaitingHandlers};
use crate::handler::{Attempt, Limit};

/// A job's share of its handler's limit.
type Permit = OwnedSemaphorePermit;

#[derive(Default)]
pub(crate) struct RunningHandlers {
    waiting: WaitingHandlers,
    /// How many attempts have had to wait.
    attempts: u64,
    in_flight: FxHashMap<JobId, JobInFlight>,
    answers: VecDeque<(JobId, JobAction, Arc<JobQueue>, Permit)>,
    /// The queues that running jobs and unapplied answers came from, with their numbers.
    busy: Vec<(Arc<JobQueue>, usize)>,
    /// The permits of applied answers, until those are committed.
    spent: Vec<Permit>,
    wanted: Vec<(Limit, BoxFuture<'static, Option<Permit>>)>,
    granted: Vec<(Limit, Permit)>,
}

struct JobInFlight {
    queue: Arc<JobQueue>,
    permit: Permit,
    attempt: u64,
    _guard: HandlerGuard,
}

impl RunningHandlers {
    pub(crate) fn answers(&self) -> usize {
        self.answers.len()
    }

    pub(crate) fn jobs_from(&self, queue: &JobQueue) -> usize {
        self.busy.iter().find(|(busy, _)| is_same(busy, queue)).map_or(0, |(_, jobs)| *jobs)
    }

    pub(crate) fn has_answers(&self) -> bool {
        !self.answers.is_empty()
    }

    /// Whether it has no job, and waits for no permit for one.
    pub(crate) fn is_idle(&self) -> bool {
        self.busy.is_empty() && self.wanted.is_empty() && self.granted.is_empty()
    }

    pub(crate) fn has_jobs(&self) -> bool {
        !self.busy.is_empty()
    }

    /// Moves its jobs to the queues that they have now.
    pub(crate) fn follow_jobs(&mut self, queue_of: impl Fn(JobId) -> Option<JobQueue>) {
        let running = self.in_flight.iter_mut().map(|(id, job)| (*id, &mut job.queue));
        self.busy.clear();
        for (id, queue) in
            running.chain(self.answers.iter_mut().map(|(id, _, queue, _)| (*id, queue)))
        {
            *queue = queue_of(id).map_or_else(|| queue.clone(), Arc::new);
            match self.busy.iter_mut().find(|(busy, _)| is_same(busy, queue)) {
                Some((_, jobs)) => *jobs += 1,
                None => self.busy.push((queue.clone(), 1)),
            }
        }
    }

    /// Returns whether an answer or a permit has come.
    pub(crate) fn collect(&mut self, cx: &mut Context<'_>) -> bool {
        for ((id, attempt), action) in self.waiting.collect(cx) {
            if let Entry::Occupied(job) = self.in_flight.entry(id)
                && job.get().attempt == attempt
            {
                let JobInFlight { queue, permit, .. } = job.remove();
                self.answers.push_back((id, action, queue, permit));
            }
        }
        self.wanted.retain_mut(|(limit, request)| match request.poll_unpin(cx) {
            Poll::Ready(permit) => {
                self.granted.extend(permit.map(|permit| (limit.clone(), permit)));
                false
            }
            Poll::Pending => true,
        });
        self.has_answers() || !self.granted.is_empty()
    }

    pub(crate) fn awaits(&self, limit: &Limit) -> bool {
        self.wanted.iter().any(|(wanted, _)| wanted.is(limit))
    }

    /// Takes a free permit, or else queues for one.
    pub(crate) fn acquire(&mut self, limit: &Limit) -> Option<Permit> {
        if let Some(position) = self.granted.iter().position(|(granted, _)| granted.is(limit)) {
            return Some(self.granted.swap_remove(position).1);
        }
        let permit = limit.try_acquire();
        if permit.is_none() {
            self.wanted.push((limit.clone(), limit.clone().acquire().boxed()));
        }
        permit
    }

    pub(crate) fn release_unused_permits(&mut self) {
        self.granted.clear();
    }

    pub(crate) fn add(
        &mut self,
        id: JobId,
        queue: Arc<JobQueue>,
        permit: Permit,
        attempt: Attempt,
        in_place: bool,
    ) {
        match self.busy.iter_mut().find(|(busy, _)| is_same(busy, &queue)) {
            Some((_, jobs)) => *jobs += 1,
            None => self.busy.push((queue.clone(), 1)),
        }
        match attempt {
            Attempt::Done(action) => self.answers.push_back((id, action, queue, permit)),
            Attempt::Waiting(handler) => {
                self.attempts += 1;
                let attempt = self.attempts;
                let _guard = self.waiting.add((id, attempt), handler, in_place);
                self.in_flight.insert(id, JobInFlight { queue, permit, attempt, _guard });
            }
        }
    }

    pub(crate) fn next_answer(&mut self) -> Option<(JobId, JobAction, Arc<JobQueue>)> {
        let (id, action, queue, permit) = self.answers.pop_front()?;
        self.finish(&queue, permit);
        Some((id, action, queue))
    }

    /// Stops a handler, and returns its job's queue. An answer that it has given already is dropped.
    pub(crate) fn abort(&mut self, id: JobId) -> Option<Arc<JobQueue>> {
        let (queue, permit) = match self.in_flight.remove(&id) {
            Some(JobInFlight { queue, permit, .. }) => (queue, permit),
            None => {
                let position = self.answers.iter().position(|(answered, ..)| *answered == id)?;
                self.answers.remove(position).map(|(_, _, queue, permit)| (queue, permit))?
            }
        };
        self.finish(&queue, permit);
        Some(queue)
    }

    fn finish(&mut self, queue: &JobQueue, permit: Permit) {
        self.busy.retain_mut(|(busy, jobs)| {
            *jobs -= usize::from(is_same(busy, queue));
            *jobs > 0
        });
        match self.spent.last_mut() {
            // Giving back many permits at once takes the limit's lock once.
            Some(last) if Arc::ptr_eq(last.semaphore(), permit.semaphore()) => {
                last.merge(permit);
            }
            _ => self.spent.push(permit),
        }
    }

    /// The answers so far are committed, so other jobs may have their permits.
    pub(crate) fn release_spent_permits(&mut self) {
        self.spent.clear();
    }
}

fn is_same(one: &JobQueue, other: &JobQueue) -> bool {
    std::ptr::eq(one, other)
        || (one.node(), one.definition(), one.topic())
            == (other.node(), other.definition(), other.topic())
}
