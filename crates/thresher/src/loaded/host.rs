//! Gives an instance pages and time in the middle of its steps.
//!
//! On a thread that serves, an instance gets about a millisecond for its expressions. A step that
//! needs more is parked, and its actor takes it again on the blocking pool. A step that needs a page
//! is parked too, unless its round has a permit to wait. It then waits in place, and the thread's
//! other tasks move to another.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use thresher_data_plane::{List, ListId, PageError, PageSizes, PageStore, PagedList};
use thresher_runtime::{Host, TimeLeft};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::clock::Clock;
use crate::error::{Error, Result};
use crate::settings::Settings;
use crate::storage::Storage;

/// How often a round may ask for time without having a processor.
const QUICK_CHECKS: u32 = 400;
/// After this, a round on a processor ends with its step, so that others get their turn.
const TURN: Duration = Duration::from_millis(50);

/// What an actor and those who send to it tell each other without waiting for a round.
#[derive(Debug, Default)]
pub(crate) struct ActorFlags {
    /// It has had steps to take for several rounds.
    pub(crate) is_busy: AtomicBool,
    /// A cancellation or a shutdown waits for it.
    pub(crate) is_interrupted: AtomicBool,
}

/// Where a round runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Thread {
    #[default]
    Serving,
    /// It may wait for the store.
    Blocking,
    /// It may also compute, since this time.
    Computing(Instant),
}

pub(crate) struct InstanceHost {
    storage: Arc<Storage>,
    clock: Clock,
    sizes: PageSizes,
    is_simulated: bool,
    flags: Arc<ActorFlags>,
    round: Mutex<Round>,
    next_pages: Mutex<Option<NextPages>>,
}

/// The pages that follow those last read, which another task is reading meanwhile.
struct NextPages {
    from: (Option<ListId>, u64),
    task: AbortOnDropHandle<Result<(u64, List)>>,
}

/// What has happened in the present round.
#[derive(Default)]
pub(crate) struct Round {
    thread: Thread,
    checks: u32,
    pub(crate) is_parked: bool,
    /// The instance's state in memory is not to be committed.
    pub(crate) failure: Option<Error>,
    /// The lists that expressions have written.
    pub(crate) written: Vec<ListId>,
}

impl InstanceHost {
    pub(crate) fn new(
        storage: Arc<Storage>,
        clock: Clock,
        settings: &Settings,
        flags: Arc<ActorFlags>,
    ) -> Self {
        let (sizes, is_simulated) = (settings.page_sizes, settings.is_simulated);
        let (round, next_pages) = Default::default();
        Self { storage, clock, sizes, is_simulated, flags, round, next_pages }
    }

    pub(crate) fn set_thread(&self, thread: Thread) {
        self.round.lock().thread = thread;
    }

    pub(crate) fn may_block(&self) -> bool {
        self.is_simulated || self.round.lock().thread != Thread::Serving
    }

    pub(crate) fn end_round(&self) -> Round {
        std::mem::take(&mut *self.round.lock())
    }

    /// What was read ahead from an index, unless that failed.
    fn take_next_pages(&self, list: &PagedList, index: u64) -> Option<(u64, List)> {
        let mut task = self.next_pages.lock().take_if(|it| it.from == (list.id(), index))?.task;
        let joined = match (&mut task).now_or_never() {
            None if self.may_block() => self.block_on(task.map(Ok)).ok()?,
            finished => finished?,
        };
        joined.ok()?.ok()
    }

    fn read_next_pages(&self, list: &PagedList, index: u64) {
        let (storage, from, list) = (self.storage.clone(), (list.id(), index), list.clone());
        let task = tokio::spawn(async move { read_as_list(&storage, &list, index).await });
        *self.next_pages.lock() = Some(NextPages { from, task: AbortOnDropHandle::new(task) });
    }

    fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T, PageError> {
        let outcome = if self.is_simulated {
            // A simulated store needs nothing but to be polled.
            let (mut work, cx) = (pin!(work), &mut Context::from_waker(Waker::noop()));
            loop {
                if let Poll::Ready(outcome) = work.as_mut().poll(cx) {
                    break outcome;
                }
            }
        } else if self.may_block() {
            tokio::task::block_in_place(|| Handle::current().block_on(work))
        } else {
            self.round.lock().is_parked = true;
            return Err(PageError::Later);
        };
        outcome.map_err(|error| match error.is_transient() {
            true => {
                self.round.lock().failure = Some(error);
                PageError::Later
            }
            false => PageError::Unusable(error.to_string()),
        })
    }
}

async fn read_as_list(storage: &Storage, list: &PagedList, index: u64) -> Result<(u64, List)> {
    storage.read_page(list, index).await.map(|(first, items)| (first, items.into()))
}

impl PageStore for InstanceHost {
    fn sizes(&self) -> PageSizes {
        self.sizes
    }

    fn read(&self, list: &PagedList, index: u64) -> Result<(u64, List), PageError> {
        let (first, items) = match self.take_next_pages(list, index) {
            Some(pages) => pages,
            None => self.block_on(read_as_list(&self.storage, list, index))?,
        };
        // Only one who goes through a list gets several pages. A sparse list's may yet change.
        let (length, next) = (items.len() as u64, first + items.len() as u64);
        if length > list.page_length()
            && next < list.len()
            && !list.is_sparse()
            && !self.is_simulated
        {
            self.read_next_pages(list, next);
        }
        Ok((first, items))
    }

    fn write(
        &self,
        list: Option<ListId>,
        first: u64,
        items: &List,
    ) -> Result<Option<ListId>, PageError> {
        // A simulated commit may never be answered.
        if self.is_simulated {
            return Ok(None);
        }
        let id = self.block_on(self.storage.upload(
            (list, first, &items[..]),
            self.sizes.page,
            self.clock.now(),
        ))?;
        self.round.lock().written.extend(list.is_none().then_some(id));
        Ok(Some(id))
    }
}

impl Host for InstanceHost {
    fn check_time(&self) -> TimeLeft {
        let round = &mut *self.round.lock();
        round.checks = round.checks.saturating_add(1);
        let left = match round.thread {
            _ if self.is_simulated => TimeLeft::Plenty,
            Thread::Computing(_) if self.flags.is_interrupted.load(Ordering::Relaxed) => {
                TimeLeft::None
            }
            Thread::Computing(since) if since.elapsed() > TURN => TimeLeft::ThisStep,
            Thread::Computing(_) => TimeLeft::Plenty,
            _ if round.checks > QUICK_CHECKS => TimeLeft::None,
            _ => TimeLeft::Plenty,
        };
        round.is_parked |= left != TimeLeft::Plenty;
        left
    }
}
