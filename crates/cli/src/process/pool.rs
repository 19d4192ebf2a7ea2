//! The long-lived workers of one command.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use thresher::{JobId, Map};
use tokio::process::Command;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::Supervisor;
use super::worker::{Request, Worker, WorkerError};

#[derive(Clone, Copy, Debug)]
pub(crate) struct PoolSettings {
    pub(crate) workers: usize,
    /// How many jobs a worker holds at once.
    pub(crate) prefetch: usize,
    pub(crate) timeout: Option<Duration>,
}

/// A worker starts when it first gets a job, and is stopped with its [`Supervisor`].
#[derive(Clone)]
pub(crate) struct WorkerPool(Arc<State>);

struct State {
    workers: Mutex<Vec<Entry>>,
    slots: Arc<Semaphore>,
}

struct Entry {
    requests: mpsc::UnboundedSender<Request>,
    /// Each job that the worker holds has a clone.
    load: Arc<()>,
}

pub(super) struct Slot {
    // It is dropped first, so that a free permit always stands for a worker with room.
    _load: Arc<()>,
    _permit: OwnedSemaphorePermit,
}

impl WorkerPool {
    pub(crate) fn start(
        supervisor: &Supervisor,
        settings: PoolSettings,
        command: impl Fn() -> Command + Clone + Send + Sync + 'static,
    ) -> Self {
        let PoolSettings { workers, prefetch, timeout } = settings;
        let entries = (0..workers).map(|_| {
            let (sender, requests) = mpsc::unbounded_channel();
            let worker = Worker { requests, timeout, held: VecDeque::new() };
            tokio::spawn(worker.run(supervisor.clone(), command.clone()));
            Entry { requests: sender, load: Arc::new(()) }
        });
        let slots = Semaphore::new(workers.saturating_mul(prefetch).min(Semaphore::MAX_PERMITS));
        Self(Arc::new(State { workers: Mutex::new(entries.collect()), slots: Arc::new(slots) }))
    }

    /// Sends a job's line to the worker that holds the fewest, and awaits its answer.
    pub(crate) async fn call(
        &self,
        job: JobId,
        id: String,
        line: Vec<u8>,
    ) -> Result<Map, WorkerError> {
        let stopped = || WorkerError::Broken("the workers have been stopped".to_owned());
        let _permit = self.0.slots.clone().acquire_owned().await.map_err(|_| stopped())?;
        let (reply, answer) = oneshot::channel();
        if let Some(worker) =
            self.0.workers.lock().iter().min_by_key(|it| Arc::strong_count(&it.load))
        {
            let _slot = Slot { _load: worker.load.clone(), _permit };
            drop(worker.requests.send(Request { job, id, line, reply, _slot }));
        }
        answer.await.map_err(|_| stopped())?
    }

    /// Closes the input of idle workers, and ends the others.
    pub(crate) fn stop(&self) {
        self.0.workers.lock().clear();
    }
}
