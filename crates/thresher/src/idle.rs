//! Knows whether any of the engine's tasks has work, so that a caller can wait until none has.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Wake, Waker};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// How much a task has to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TaskState {
    Exited,
    /// Only a caller can give it work.
    Idle,
    /// A handler or a timer will give it work.
    Waiting,
    Busy,
}

/// For each state but the last, the number of tasks above it.
#[derive(Debug, Default)]
pub(crate) struct IdleTracker([Gauge; 3]);

#[derive(Debug, Default)]
struct Gauge {
    tasks: AtomicUsize,
    /// One task is left, or none.
    nearly_empty: Notify,
}

impl IdleTracker {
    /// Counts a task that is about to be spawned. Only a shutdown waits for one that begins idle.
    pub(crate) fn track(self: &Arc<Self>, state: TaskState) -> TrackedTask {
        let mut progress = Progress { state: TaskState::Exited, woken: false, task: None };
        progress.move_to(state, self);
        TrackedTask(Arc::new(TaskEntry { tracker: self.clone(), progress: Mutex::new(progress) }))
    }

    /// Waits until no task is above a state.
    pub(crate) async fn until(&self, state: TaskState) {
        self.until_at_most(0, state).await;
    }

    /// Lets a busy task wait until no other is.
    pub(crate) async fn until_alone(&self) {
        self.until_at_most(1, TaskState::Waiting).await;
    }

    async fn until_at_most(&self, tasks: usize, above: TaskState) {
        let Some(gauge) = self.0.get(above as usize) else { return };
        loop {
            let nearly_empty = gauge.nearly_empty.notified();
            if gauge.tasks.load(Ordering::SeqCst) <= tasks {
                return;
            }
            nearly_empty.await;
        }
    }
}

/// One task's place in the count. The task is busy except while it [waits](Self::wait).
#[derive(Debug)]
pub(crate) struct TrackedTask(Arc<TaskEntry>);

#[derive(Debug)]
struct TaskEntry {
    tracker: Arc<IdleTracker>,
    progress: Mutex<Progress>,
}

#[derive(Debug)]
struct Progress {
    state: TaskState,
    woken: bool,
    task: Option<Waker>,
}

impl Progress {
    fn move_to(&mut self, state: TaskState, tracker: &IdleTracker) {
        let (from, to) = (std::mem::replace(&mut self.state, state) as usize, state as usize);
        for gauge in tracker.0.iter().take(to).skip(from) {
            gauge.tasks.fetch_add(1, Ordering::SeqCst);
        }
        for gauge in tracker.0.iter().take(from).skip(to) {
            if gauge.tasks.fetch_sub(1, Ordering::SeqCst) <= 2 {
                gauge.nearly_empty.notify_waiters();
            }
        }
    }
}

impl TrackedTask {
    /// Awaits new work. Whoever wakes the task makes it busy in that same moment, so the count
    /// never reads zero while work passes from one task to another.
    pub(crate) async fn wait<T>(&self, state: TaskState, work: impl Future<Output = T>) -> T {
        let (entry, mut work) = (&self.0, pin!(work));
        let waker = Waker::from(entry.clone());
        poll_fn(|cx| {
            let mut progress = entry.progress.lock();
            progress.move_to(TaskState::Busy, &entry.tracker);
            (progress.woken, progress.task) = (false, Some(cx.waker().clone()));
            drop(progress);
            let polled = work.as_mut().poll(&mut Context::from_waker(&waker));
            let mut progress = entry.progress.lock();
            // A task that has used up its turn is woken only after this poll.
            if polled.is_pending() && !progress.woken && tokio::task::coop::has_budget_remaining() {
                progress.move_to(state, &entry.tracker);
            }
            polled
        })
        .await
    }
}

impl Drop for TrackedTask {
    fn drop(&mut self) {
        let mut progress = self.0.progress.lock();
        progress.task = None;
        progress.move_to(TaskState::Exited, &self.0.tracker);
    }
}

impl Wake for TaskEntry {
    fn wake(self: Arc<Self>) {
        let mut progress = self.progress.lock();
        let Some(task) = progress.task.take() else { return };
        progress.woken = true;
        progress.move_to(TaskState::Busy, &self.tracker);
        drop(progress);
        task.wake();
    }
}
