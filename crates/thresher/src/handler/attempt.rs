//! One call of a handler: where it runs, and what becomes of a panic.
//!
//! A task of its own costs more than many handlers do. So a handler that has been quick is first
//! polled in place, and gets a task only if it then has to wait.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use thresher_runtime::{Failure, JobAction};

use super::{Handler, HandlerError, HandlerFuture, Input};

/// A handler that computes for longer than this deserves a thread.
const QUICK: Duration = Duration::from_micros(50);
/// Reading the clock costs as much as a quick handler does.
const POLLS_TO_A_MEASUREMENT: u32 = 8;

pub(crate) enum Attempt {
    Done(JobAction),
    Waiting(WaitingHandler),
}

/// A handler that has yet to answer. Dropping it stops the handler.
pub(crate) struct WaitingHandler {
    work: HandlerFuture,
    /// Set until its first poll, which is to be measured.
    first_poll: Option<Arc<FirstPoll>>,
}

impl Future for WaitingHandler {
    type Output = JobAction;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<JobAction> {
        match self.first_poll.take() {
            Some(first_poll) => first_poll.measure(|| poll(&mut self.work, cx)),
            None => poll(&mut self.work, cx),
        }
    }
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
    /// `in_place` has it polled here, however slow it has been. `earlier` is the number of its
    /// jobs that have just been started in a row.
    pub(crate) fn attempt(&self, input: &Input<'_>, in_place: bool, earlier: u32) -> Attempt {
        let mut work = match catch_unwind(AssertUnwindSafe(|| (self.begin)(input))) {
            Ok(work) => work,
            Err(panic) => return Attempt::Done(panicked(&*panic)),
        };
        if !in_place && !self.first_poll.is_quick() {
            let first_poll = Some(self.first_poll.clone());
            return Attempt::Waiting(WaitingHandler { work, first_poll });
        }
        let mut first_poll = || poll(&mut work, &mut Context::from_waker(Waker::noop()));
        let is_measured = earlier.is_multiple_of(POLLS_TO_A_MEASUREMENT);
        match if is_measured { self.first_poll.measure(first_poll) } else { first_poll() } {
            Poll::Ready(action) => Attempt::Done(action),
            Poll::Pending => Attempt::Waiting(WaitingHandler { work, first_poll: None }),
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

fn panicked(panic: &(dyn Any + Send)) -> JobAction {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    JobAction::Fail(Failure::new(format!("the handler panicked: {text}")))
}
