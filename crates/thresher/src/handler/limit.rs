//! The bound on a handler's jobs in flight.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A bound on jobs in flight. Handlers that are given clones of one limit share it.
///
/// A job holds its place until its outcome is stored, so this also bounds the work that a crash
/// can repeat. Instances get places in the order in which they asked.
#[derive(Clone, Debug)]
pub struct Limit {
    permits: Arc<Semaphore>,
    size: u32,
    is_draining: Arc<AtomicBool>,
}

impl Limit {
    /// A limit of that many, and at least one.
    pub fn new(jobs: usize) -> Self {
        let size = u32::try_from(jobs.clamp(1, Semaphore::MAX_PERMITS)).unwrap_or(u32::MAX);
        let permits = Arc::new(Semaphore::new(size as usize));
        Self { permits, size, is_draining: Arc::default() }
    }

    /// Starts no further job, for good. The future resolves once the outcomes of the jobs in
    /// flight are stored, so a [shutdown](crate::Engine::shutdown) after it repeats no work.
    pub fn drain(&self) -> impl Future<Output = ()> + Send + use<> {
        self.is_draining.store(true, Ordering::Relaxed);
        let all = self.permits.clone().acquire_many_owned(self.size);
        async { drop(all.await) }
    }

    /// How many jobs hold a place.
    pub fn in_flight(&self) -> usize {
        (self.size as usize).saturating_sub(self.permits.available_permits())
    }

    /// Waits until no job is in flight, and starts none for as long as the result is kept.
    pub async fn hold(&self) -> impl Send + use<> {
        self.permits.clone().acquire_many_owned(self.size).await
    }

    fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed)
    }

    pub(crate) fn try_acquire(&self) -> Option<OwnedSemaphorePermit> {
        self.permits.clone().try_acquire_owned().ok().filter(|_| !self.is_draining())
    }

    /// It never resolves while the limit drains.
    pub(crate) async fn acquire(self) -> Option<OwnedSemaphorePermit> {
        let permit = self.permits.clone().acquire_owned().await.ok();
        match permit.filter(|_| !self.is_draining()) {
            None => std::future::pending().await,
            permit => permit,
        }
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.permits, &other.permits)
    }
}

impl From<usize> for Limit {
    fn from(jobs: usize) -> Self {
        Self::new(jobs)
    }
}
