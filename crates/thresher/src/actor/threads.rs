//! Keeps long work off the threads that serve.
//!
//! A busy instance runs on the blocking pool, and takes turns with the other busy ones, so that no
//! more compute at once than there are processors. A round that may wait for pages holds a thread
//! meanwhile, so only a few run at once.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;
use std::time::Instant;

use futures_util::FutureExt;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Actor;
use crate::loaded::Thread;

/// Permits to hold a thread while waiting for pages. The store reads those on the blocking pool, and
/// would never answer if waiters held all of its threads.
pub(crate) struct PageWaits(Arc<Semaphore>);

impl Default for PageWaits {
    fn default() -> Self {
        Self(Semaphore::new(32).into())
    }
}

impl PageWaits {
    async fn permit(&self) -> Option<OwnedSemaphorePermit> {
        self.0.clone().acquire_owned().await.ok()
    }

    /// Runs work that may wait for pages on the blocking pool.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let _permit = self.permit().await;
        on_blocking_pool(work).await
    }
}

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
        let (_permit, is_in_place) = match thread {
            Thread::Serving => (None, true),
            Thread::Blocking => (
                self.actors.page_waits.permit().await,
                Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread,
            ),
            Thread::Computing(_) => (None, false),
        };
        let run = move || {
            let outcome = work(&mut self);
            (self, outcome)
        };
        if is_in_place { run() } else { on_blocking_pool(run).await }
    }

    /// Workers pass a busy instance by, and so must hear when it is idle again.
    pub(super) fn show_whether_busy(&mut self) {
        let is_busy = self.loaded.is_busy();
        let was_busy = self.mailbox.flags.is_busy.swap(is_busy, Ordering::Relaxed);
        if is_busy && !was_busy {
            self.mailbox.collect(
                &mut self.inbox,
                &mut std::task::Context::from_waker(std::task::Waker::noop()),
            );
            self.inbox.answer_as_busy();
        } else if was_busy && !is_busy {
            let queues: Vec<_> = self.loaded.instance.job_queues().collect();
            self.actors.notifier.announce_jobs(queues.iter().map(|queue| queue.topic()));
        }
    }
}

/// A panic goes on in the caller. Where the runtime shuts down first, the caller ends with it.
async fn on_blocking_pool<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => std::future::pending().await,
    }
}
