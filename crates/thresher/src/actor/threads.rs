//! Keeps long work off the threads that serve.
//!
//! A busy instance runs on the blocking pool, and takes turns with the other busy ones, so that no
//! more compute at once than there are processors. On a runtime with one thread, so does any round
//! that may have to wait for pages.

use std::future::poll_fn;
use std::sync::atomic::Ordering;
use std::task::Poll;
use std::time::Instant;

use futures_util::FutureExt;
use tokio::sync::OwnedSemaphorePermit;

use super::Actor;
use crate::loaded::Thread;

impl Actor {
    /// `None` where it needs none, or where something has come that cannot wait for one.
    pub(super) async fn await_processor(&mut self) -> Option<OwnedSemaphorePermit> {
        if !self.loaded.is_busy() {
            self.awaited_processor = None;
            return None;
        }
        poll_fn(|cx| {
            self.gather(cx);
            let acquire = || self.actors.processors.clone().acquire_owned().map(Result::ok).boxed();
            match self.awaited_processor.get_or_insert_with(acquire).poll_unpin(cx) {
                Poll::Ready(permit) => {
                    self.awaited_processor = None;
                    Poll::Ready(permit)
                }
                Poll::Pending if self.inbox.now.is_empty() && !self.mailbox.is_stopped() => {
                    Poll::Pending
                }
                Poll::Pending => Poll::Ready(None),
            }
        })
        .await
    }

    pub(super) fn thread_for(&self, has_processor: bool) -> Thread {
        match has_processor {
            true => Thread::Computing(Instant::now()),
            false if self.loaded.must_change_threads() => Thread::Blocking,
            false => Thread::Serving,
        }
    }

    pub(super) async fn on_thread<T: Send + 'static>(
        mut self: Box<Self>,
        thread: Thread,
        work: impl FnOnce(&mut Self) -> T + Send + 'static,
    ) -> (Box<Self>, T) {
        let run = move || {
            let outcome = work(&mut self);
            (self, outcome)
        };
        if thread == Thread::Serving { run() } else { on_blocking_pool(run).await }
    }

    /// Workers pass a busy instance by, and so must hear when it is idle again.
    pub(super) fn show_whether_busy(&mut self) {
        let is_busy = self.loaded.is_busy();
        let was_busy = self.mailbox.attention.is_busy.swap(is_busy, Ordering::Relaxed);
        if is_busy && !was_busy {
            self.mailbox.collect(
                &mut self.inbox,
                &mut std::task::Context::from_waker(std::task::Waker::noop()),
            );
            self.inbox.turn_impatient_away();
        } else if was_busy && !is_busy {
            let queues: Vec<_> = self.loaded.instance.job_queues().collect();
            self.actors.notifier.announce_jobs(queues.iter().map(|queue| queue.topic()));
        }
    }
}

/// A panic goes on in the caller. Where the runtime shuts down first, the caller ends with it.
pub(crate) async fn on_blocking_pool<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => std::future::pending().await,
    }
}
