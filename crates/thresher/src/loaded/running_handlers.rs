//! The handlers that work for one instance.

use std::collections::VecDeque;
use std::task::{Context, Poll};

use futures_util::future::{AbortHandle, Abortable, BoxFuture, FutureExt};
use futures_util::stream::{FuturesUnordered, StreamExt};
use rustc_hash::FxHashMap;
use thresher_runtime::{JobAction, JobId, JobQueue};
use tokio::sync::OwnedSemaphorePermit;

use crate::handler::{Attempt, Limit};

/// A job's share of its handler's limit.
type Permit = OwnedSemaphorePermit;

#[derive(Default)]
pub(crate) struct RunningHandlers {
    /// Made on demand, since most instances never have a handler that waits.
    running: Option<FuturesUnordered<HandlerFuture>>,
    in_flight: FxHashMap<JobId, JobInFlight>,
    answers: VecDeque<(JobId, JobAction, JobQueue, Permit)>,
    /// The queues that running jobs and unapplied answers came from, with their numbers.
    busy: Vec<(JobQueue, usize)>,
    /// The permits of applied answers, until those are committed.
    spent: Vec<Permit>,
    wanted: Vec<(Limit, BoxFuture<'static, Option<Permit>>)>,
    granted: Vec<(Limit, Permit)>,
}

struct HandlerFuture(JobId, Abortable<BoxFuture<'static, JobAction>>);

impl Future for HandlerFuture {
    type Output = Option<(JobId, JobAction)>;

    fn poll(mut self: std::pin::Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.1.poll_unpin(cx).map(|action| Some((self.0, action.ok()?)))
    }
}

struct JobInFlight {
    queue: JobQueue,
    permit: Permit,
    abort: AbortHandle,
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

    /// Moves its jobs to the queues that they have now, and returns those.
    pub(crate) fn follow_jobs(
        &mut self,
        queue_of: impl Fn(JobId) -> Option<JobQueue>,
    ) -> Vec<JobQueue> {
        let running = self.in_flight.iter_mut().map(|(id, job)| (*id, &mut job.queue));
        self.busy.clear();
        for (id, queue) in
            running.chain(self.answers.iter_mut().map(|(id, _, queue, _)| (*id, queue)))
        {
            *queue = queue_of(id).unwrap_or_else(|| queue.clone());
            match self.busy.iter_mut().find(|(busy, _)| is_same(busy, queue)) {
                Some((_, jobs)) => *jobs += 1,
                None => self.busy.push((queue.clone(), 1)),
            }
        }
        self.busy.iter().map(|(queue, _)| queue.clone()).collect()
    }

    /// Returns whether an answer or a permit has come.
    pub(crate) fn collect(&mut self, cx: &mut Context<'_>) -> bool {
        while let Some(running) = self.running.as_mut().filter(|running| !running.is_empty())
            && let Poll::Ready(Some(finished)) = running.poll_next_unpin(cx)
        {
            if let Some((id, action)) = finished
                && let Some(JobInFlight { queue, permit, .. }) = self.in_flight.remove(&id)
            {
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

    pub(crate) fn add(&mut self, id: JobId, queue: JobQueue, permit: Permit, attempt: Attempt) {
        match self.busy.iter_mut().find(|(busy, _)| is_same(busy, &queue)) {
            Some((_, jobs)) => *jobs += 1,
            None => self.busy.push((queue.clone(), 1)),
        }
        match attempt {
            Attempt::Done(action) => self.answers.push_back((id, action, queue, permit)),
            Attempt::Running(work) => {
                let (abort, registration) = AbortHandle::new_pair();
                let running = HandlerFuture(id, Abortable::new(work, registration));
                self.running.get_or_insert_default().push(running);
                self.in_flight.insert(id, JobInFlight { queue, permit, abort });
            }
        }
    }

    pub(crate) fn next_answer(&mut self) -> Option<(JobId, JobAction, JobQueue)> {
        let (id, action, queue, permit) = self.answers.pop_front()?;
        self.finish(&queue, permit);
        Some((id, action, queue))
    }

    /// Stops a handler, and returns its job's queue. An answer that it has given already is
    /// dropped, or the queue would keep a row that nothing deletes after a crash.
    pub(crate) fn abort(&mut self, id: JobId) -> Option<JobQueue> {
        let (queue, permit) = match self.in_flight.remove(&id) {
            Some(JobInFlight { queue, permit, abort }) => {
                abort.abort();
                (queue, permit)
            }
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
            Some(last) if std::sync::Arc::ptr_eq(last.semaphore(), permit.semaphore()) => {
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
    (one.node(), one.definition(), one.topic()) == (other.node(), other.definition(), other.topic())
}
