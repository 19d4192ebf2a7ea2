//! Where handlers wait, and how their answers come back to the actor.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_util::future::{AbortHandle, Abortable, BoxFuture, FutureExt};
use futures_util::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use thresher_runtime::{JobAction, JobId};

use crate::handler::WaitingHandler;

/// A job, and which of the instance's attempts this is. One that was stopped may still answer.
pub(super) type AttemptId = (JobId, u64);

pub(super) type Answer = (AttemptId, JobAction);

/// Both parts are made on demand, since most instances never have a handler that waits.
#[derive(Default)]
pub(super) struct WaitingHandlers {
    in_place: Option<FuturesUnordered<Abortable<BoxFuture<'static, Answer>>>>,
    of_tasks: Option<Arc<Mutex<TaskAnswers>>>,
}

#[derive(Default)]
struct TaskAnswers {
    answers: Vec<Answer>,
    actor: Option<Waker>,
}

/// Stops its handler when it is dropped.
pub(super) enum HandlerGuard {
    InPlace(AbortHandle),
    Task(tokio::task::JoinHandle<()>),
}

impl Drop for HandlerGuard {
    fn drop(&mut self) {
        match self {
            Self::InPlace(handle) => handle.abort(),
            Self::Task(task) => task.abort(),
        }
    }
}

impl WaitingHandlers {
    /// `in_place` keeps it off other tasks, so that the order of events is the same on each run.
    pub(super) fn add(
        &mut self,
        id: AttemptId,
        handler: WaitingHandler,
        in_place: bool,
    ) -> HandlerGuard {
        if in_place {
            let (handle, registration) = AbortHandle::new_pair();
            let work =
                Abortable::new(handler.map(move |action| (id, action)).boxed(), registration);
            self.in_place.get_or_insert_default().push(work);
            return HandlerGuard::InPlace(handle);
        }
        let shared = self.of_tasks.get_or_insert_default().clone();
        HandlerGuard::Task(tokio::spawn(handler.map(move |action| {
            let mut shared = shared.lock();
            shared.answers.push((id, action));
            let actor = shared.actor.take();
            drop(shared);
            actor.into_iter().for_each(Waker::wake);
        })))
    }

    /// The answers since the last call. The next one wakes the caller.
    pub(super) fn collect(&mut self, cx: &mut Context<'_>) -> Vec<Answer> {
        let mut answers = Vec::new();
        if let Some(mut shared) = self.of_tasks.as_ref().map(|it| it.lock()) {
            answers = std::mem::take(&mut shared.answers);
            shared.actor = Some(cx.waker().clone());
        }
        while let Some(waiting) = self.in_place.as_mut().filter(|it| !it.is_empty())
            && let Poll::Ready(Some(finished)) = waiting.poll_next_unpin(cx)
        {
            answers.extend(finished.ok());
        }
        answers
    }
}
