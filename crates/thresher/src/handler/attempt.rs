//! One call of a handler: where it runs, and what becomes of a panic.
//!
//! A task of its own costs more than many handlers do. So a handler that has been quick is first
//! polled in place, and gets a task only if it then has to wait.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, FutureExt};
use thresher_runtime::{Failure, JobAction};
use tokio_util::task::AbortOnDropHandle;

use super::{Handler, HandlerError, HandlerFuture, Input};

/// A handler that computes for longer than this deserves a thread.
const QUICK: Duration = Duration::from_micros(50);

pub(crate) enum Attempt {
    Done(JobAction),
    /// Dropping it stops the handler.
    Running(BoxFuture<'static, JobAction>),
}

/// Whether a handler's latest first poll was quick.
#[derive(Debug, Default)]
pub(super) struct FirstPoll(AtomicBool);

impl FirstPoll {
    fn is_quick(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    fn measure<T>(&self, poll: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let polled = poll();
        let is_quick = start.elapsed() < QUICK;
        // Threads share the flag, and writing it each time would make them contend.
        if is_quick != self.is_quick() {
            self.0.store(is_quick, Ordering::Relaxed);
        }
        polled
    }
}

impl Handler {
    /// `in_place` keeps it off other tasks, so that the order of events is the same on each run.
    pub(crate) fn attempt(&self, input: &Input<'_>, in_place: bool) -> Attempt {
        let mut work = match catch_unwind(AssertUnwindSafe(|| (self.begin)(input))) {
            Ok(work) => work,
            Err(panic) => return Attempt::Done(panicked(&*panic)),
        };
        if !in_place && !self.first_poll.is_quick() {
            return spawn(measured(work, self.first_poll.clone()));
        }
        match self.first_poll.measure(|| poll(&mut work, &mut Context::from_waker(Waker::noop()))) {
            Poll::Ready(action) => Attempt::Done(action),
            Poll::Pending if in_place => Attempt::Running(finish(work).boxed()),
            Poll::Pending => spawn(finish(work)),
        }
    }
}

fn poll(work: &mut HandlerFuture, cx: &mut Context<'_>) -> Poll<JobAction> {
    match catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx))) {
        Ok(polled) => {
            polled.map(|it| it.map_or_else(HandlerError::into_action, JobAction::Complete))
        }
        Err(panic) => Poll::Ready(panicked(&*panic)),
    }
}

fn finish(mut work: HandlerFuture) -> impl Future<Output = JobAction> {
    poll_fn(move |cx| poll(&mut work, cx))
}

fn measured(
    mut work: HandlerFuture,
    first_poll: Arc<FirstPoll>,
) -> impl Future<Output = JobAction> {
    let mut first_poll = Some(first_poll);
    poll_fn(move |cx| match first_poll.take() {
        Some(first_poll) => first_poll.measure(|| poll(&mut work, cx)),
        None => poll(&mut work, cx),
    })
}

fn panicked(panic: &(dyn Any + Send)) -> JobAction {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    JobAction::Fail(Failure::new(format!("the handler panicked: {text}")))
}

fn spawn(work: impl Future<Output = JobAction> + Send + 'static) -> Attempt {
    let failed = |cause: tokio::task::JoinError| JobAction::Fail(Failure::new(cause.to_string()));
    let task = AbortOnDropHandle::new(tokio::spawn(work));
    Attempt::Running(task.map(move |joined| joined.unwrap_or_else(failed)).boxed())
}
