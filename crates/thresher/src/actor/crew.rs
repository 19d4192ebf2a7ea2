//! The handlers that work for one instance.

use std::collections::VecDeque;
use std::task::{Context, Poll};

use futures_util::future::{AbortHandle, Abortable, BoxFuture, FutureExt};
use futures_util::stream::{FuturesUnordered, StreamExt};
use rustc_hash::FxHashMap;
use thresher_runtime::{JobAction, JobId, JobQueue};
use tokio::sync::OwnedSemaphorePermit;

use crate::Limit;
use crate::handler::Attempt;

/// A job's share of its handler's limit.
pub(super) type Place = OwnedSemaphorePermit;

#[derive(Default)]
pub(super) struct Crew {
    /// Made on demand, since most instances never have a handler that waits.
    running: Option<FuturesUnordered<Running>>,
    shifts: FxHashMap<JobId, Shift>,
    answers: VecDeque<(JobId, JobAction, JobQueue, Place)>,
    /// The queues that running jobs and unapplied answers came from, with their numbers.
    busy: Vec<(JobQueue, usize)>,
    /// The places of applied answers, until those are committed.
    spent: Vec<Place>,
    wanted: Vec<(Limit, BoxFuture<'static, Option<Place>>)>,
    granted: Vec<(Limit, Place)>,
}

struct Running(JobId, Abortable<BoxFuture<'static, JobAction>>);

impl Future for Running {
    type Output = Option<(JobId, JobAction)>;

    fn poll(mut self: std::pin::Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.1.poll_unpin(cx).map(|action| Some((self.0, action.ok()?)))
    }
}

struct Shift {
    queue: JobQueue,
    place: Place,
    abort: AbortHandle,
}

impl Crew {
    pub(super) fn answers(&self) -> usize {
        self.answers.len()
    }

    pub(super) fn jobs_from(&self, queue: &JobQueue) -> usize {
        self.busy.iter().find(|(busy, _)| is_same(busy, queue)).map_or(0, |(_, jobs)| *jobs)
    }

    pub(super) fn has_answers(&self) -> bool {
        !self.answers.is_empty()
    }

    /// Whether it has jobs, or waits for a place for one.
    pub(super) fn is_engaged(&self) -> bool {
        !self.busy.is_empty() || !self.wanted.is_empty() || !self.granted.is_empty()
    }

    pub(super) fn queues(&self) -> impl Iterator<Item = JobQueue> {
        self.busy.iter().map(|(queue, _)| queue.clone())
    }

    /// Returns whether an answer or a place has come.
    pub(super) fn collect(&mut self, cx: &mut Context<'_>) -> bool {
        while let Some(running) = self.running.as_mut().filter(|running| !running.is_empty())
            && let Poll::Ready(Some(finished)) = running.poll_next_unpin(cx)
        {
            if let Some((id, action)) = finished
                && let Some(Shift { queue, place, .. }) = self.shifts.remove(&id)
            {
                self.answers.push_back((id, action, queue, place));
            }
        }
        self.wanted.retain_mut(|(limit, request)| match request.poll_unpin(cx) {
            Poll::Ready(place) => {
                self.granted.extend(place.map(|place| (limit.clone(), place)));
                false
            }
            Poll::Pending => true,
        });
        self.has_answers() || !self.granted.is_empty()
    }

    pub(super) fn awaits(&self, limit: &Limit) -> bool {
        self.wanted.iter().any(|(wanted, _)| wanted.is(limit))
    }

    /// Takes a free place, or else queues for one.
    pub(super) fn claim(&mut self, limit: &Limit) -> Option<Place> {
        if let Some(position) = self.granted.iter().position(|(granted, _)| granted.is(limit)) {
            return Some(self.granted.swap_remove(position).1);
        }
        let place = limit.try_acquire();
        if place.is_none() {
            self.wanted.push((limit.clone(), limit.clone().acquire().boxed()));
        }
        place
    }

    pub(super) fn return_unused_places(&mut self) {
        self.granted.clear();
    }

    pub(super) fn add(&mut self, id: JobId, queue: JobQueue, place: Place, attempt: Attempt) {
        match self.busy.iter_mut().find(|(busy, _)| is_same(busy, &queue)) {
            Some((_, jobs)) => *jobs += 1,
            None => self.busy.push((queue.clone(), 1)),
        }
        match attempt {
            Attempt::Done(action) => self.answers.push_back((id, action, queue, place)),
            Attempt::Running(work) => {
                let (abort, registration) = AbortHandle::new_pair();
                let running = Running(id, Abortable::new(work, registration));
                self.running.get_or_insert_default().push(running);
                self.shifts.insert(id, Shift { queue, place, abort });
            }
        }
    }

    pub(super) fn next_answer(&mut self) -> Option<(JobId, JobAction)> {
        let (id, action, queue, place) = self.answers.pop_front()?;
        self.finish(&queue, place);
        Some((id, action))
    }

    /// Stops a handler. An answer that it has given already will be refused.
    pub(super) fn abandon(&mut self, id: JobId) {
        if let Some(Shift { queue, place, abort }) = self.shifts.remove(&id) {
            abort.abort();
            self.finish(&queue, place);
        }
    }

    fn finish(&mut self, queue: &JobQueue, place: Place) {
        self.busy.retain_mut(|(busy, jobs)| {
            *jobs -= usize::from(is_same(busy, queue));
            *jobs > 0
        });
        match self.spent.last_mut() {
            // Giving back many places at once takes the limit's lock once.
            Some(last) if std::sync::Arc::ptr_eq(last.semaphore(), place.semaphore()) => {
                last.merge(place);
            }
            _ => self.spent.push(place),
        }
    }

    /// The answers so far are committed, so other jobs may have their places.
    pub(super) fn free_spent_places(&mut self) {
        self.spent.clear();
    }
}

fn is_same(one: &JobQueue, other: &JobQueue) -> bool {
    (one.node(), one.definition(), one.topic()) == (other.node(), other.definition(), other.topic())
}
