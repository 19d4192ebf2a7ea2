//! One task for each root instance that is in memory. It is that instance's only writer.
//!
//! An actor goes in rounds: it gathers requests and handlers' answers, applies them within a
//! slice of steps, and commits once. Only then does it answer, publish facts and start handlers,
//! so nothing is seen that a crash could undo. Where a commit fails, the actor ends, and the next
//! request or wakeup loads the instance again.

mod attempts;
mod ended;
mod inbox;
mod lease;
mod load;
mod owners;
mod registry;
mod round;
mod start_barrier;
mod threads;

use std::future::poll_fn;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::future::{Either, select};
use thresher_data_plane::Timestamp;
use thresher_runtime::Detail;
use thresher_store::Batch;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::attempts::CountedAttempts;
use self::inbox::{Inbox, Reply};
use self::lease::InstanceLease;
pub(crate) use self::load::Origin;
use self::registry::Mailbox;
pub(crate) use self::registry::Registry;
use crate::catalog::Catalog;
use crate::clock::{Clock, earlier, later};
use crate::error::{Error, RequestError};
use crate::facts::Broadcaster;
use crate::handler::Handlers;
use crate::idle::{IdleTracker, TaskState, TrackedTask};
use crate::loaded::LoadedInstance;
use crate::loaded::Thread;
use crate::memory::{Memory, Reservation};
use crate::notifier::Notifier;
use crate::outcome::Outcome;
use crate::settings::Settings;
use crate::storage::{RETRY_PAUSE, Storage};

/// After a round that has brought its steps to this many, an actor lets other tasks run.
const STEPS_BEFORE_YIELD: u32 = 2048;

/// An instance of this many executions costs about as much to load as a request does.
const SMALL_INSTANCE: u64 = 1000;

/// Where the handle of a new instance finds its outcome, even after the engine has forgotten it.
pub(crate) type OutcomeCell = Arc<OnceLock<Outcome>>;

/// This node's actors, and what a round needs.
pub(crate) struct Actors {
    pub(crate) storage: Arc<Storage>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) notifier: Arc<Notifier>,
    pub(crate) handlers: Arc<Handlers>,
    pub(crate) clock: Clock,
    pub(crate) settings: Settings,
    pub(crate) memory: Arc<Memory>,
    /// A permit for each processor. Busy instances take turns at them.
    pub(crate) processors: Arc<Semaphore>,
    pub(crate) page_waits: threads::PageWaits,
    pub(crate) facts: Broadcaster,
    pub(crate) registry: Registry,
    pub(crate) owners: owners::KnownOwners,
    pub(crate) attempts: CountedAttempts,
    pub(crate) start_barrier: start_barrier::StartBarrier,
    pub(crate) idle: Arc<IdleTracker>,
    pub(crate) shutdown: CancellationToken,
}

impl Actors {
    /// How much instances must report now.
    fn detail(&self) -> Detail {
        self.settings.history.max(self.facts.wanted())
    }

    pub(crate) async fn reserve_memory(&self, bytes: u64) -> Result<Reservation, Error> {
        // Processes go early, since a caller that has to wait may itself be holding them.
        if self.memory.is_short() && self.catalog.unload_some() {
            self.registry.wake_all();
        }
        self.memory.reserve(bytes, || self.registry.wake_all()).await
    }

    /// Asks for a wakeup, where that can help.
    fn note_failure(&self, root: u64, failure: &RequestError) {
        if let RequestError::Failed(error) = failure {
            tracing::warn!(instance = root, %error, "the instance cannot go on for now");
        }
        if !matches!(failure, RequestError::Failed(error) if !error.is_transient()) {
            self.notifier.wakeups.set(self.clock.after(RETRY_PAUSE));
        }
    }
}

struct Actor {
    actors: Arc<Actors>,
    loaded: Box<LoadedInstance>,
    mailbox: Arc<Mailbox>,
    inbox: Inbox,
    /// The answers that wait for the next commit.
    replies: Vec<Reply>,
    lease: InstanceLease,
    outcome: Option<OutcomeCell>,
    memory: Reservation,
    /// The outbox entry that has started it, until its first commit.
    starting_entry: Option<u64>,
    /// Its place in the queue for a processor.
    awaited_processor: Option<BoxFuture<'static, Option<OwnedSemaphorePermit>>>,
}

impl Actor {
    async fn run(mut self: Box<Self>, task: TrackedTask) {
        let had_ended = self.loaded.has_ended();
        let mut steps = 0;
        let failure = loop {
            poll_fn(|cx| Poll::Ready(self.gather(cx))).await;
            let processor = self.await_processor().await;
            if self.mailbox.is_stopped() {
                break Error::stopped().into();
            }
            let had_attempts = self.loaded.has_attempts;
            let round = tracing::debug_span!("round", instance = self.mailbox.root);
            let (span, thread) = (round.clone(), self.thread_for(processor.is_some()));
            let work = move |actor: &mut Self| {
                let _processor = processor;
                span.in_scope(|| actor.work(thread))
            };
            let (taken, output);
            (self, (taken, output)) = self.on_thread(thread, work).await;
            steps += taken;
            // Without a store nothing can leave, so instances take none of the budget.
            if !self.actors.settings.is_volatile {
                self.memory.resize(self.loaded.instance.weight());
            }
            if let Some(entry) = self.starting_entry.take() {
                Box::pin(self.actors.start_barrier.wait(entry)).await;
            }
            let committed = match output {
                Ok(output) => self.commit(output).instrument(round).await,
                Err(error) => Err(error.into()),
            };
            if let Err(failure) = committed {
                if matches!(&failure, RequestError::Failed(error) if !error.is_transient()) {
                    // After a few more tries it is set aside, so that it does not stall unseen.
                    self.actors.attempts.forget(self.mailbox.root);
                    self.actors.notifier.wakeups.set(self.actors.clock.after(RETRY_PAUSE));
                }
                break failure;
            }
            if had_attempts && !self.loaded.has_attempts {
                self.actors.attempts.forget(self.mailbox.root);
            }
            self.show_whether_busy();
            if let Some(node) = self.loaded.wanted_by.take()
                && !self.loaded.has_local_work()
            {
                // While it still has its mailbox, no request can bring the instance back here.
                self.lease.hand_over(&self.actors.storage, node).await;
                break RequestError::NotAttempted;
            }
            // The commit took time, which counts for rates and time-outs.
            self.loaded.now = self.actors.clock.now();
            if !self.actors.handlers.is_empty() {
                let thread = self.thread_for(false);
                let outcome;
                (self, outcome) =
                    self.on_thread(thread, move |actor| actor.start_handlers(thread)).await;
                match outcome {
                    Ok(started) => steps += started,
                    Err(error) => break error.into(),
                }
            }
            if self.has_work() {
                if steps >= STEPS_BEFORE_YIELD {
                    steps = 0;
                    tokio::task::yield_now().await;
                }
            } else if self.may_retire() {
                return self.retire();
            } else if !self.wait_for_work(&task, self.loaded.has_ended() != had_ended).await {
                return self.unload().await;
            }
        };
        self.abort(&failure);
    }

    fn start_handlers(&mut self, thread: Thread) -> Result<u32, Error> {
        self.loaded.host.set_thread(thread);
        let started = self.loaded.start_handlers(self.actors.clock.is_manual());
        self.loaded.host.end_round().failure.map_or(Ok(started), Err)
    }

    fn has_work(&self) -> bool {
        let LoadedInstance { instance, running, .. } = &*self.loaded;
        !instance.is_idle() || running.has_answers() || self.inbox.has_work()
    }

    /// Returns whether anything has come.
    fn gather(&mut self, cx: &mut Context<'_>) -> bool {
        self.mailbox.collect(&mut self.inbox, cx) | self.loaded.collect(cx)
    }

    /// Awaits work, or else leaves the registry and returns false.
    async fn wait_for_work(&mut self, task: &TrackedTask, has_just_ended: bool) -> bool {
        let actors = self.actors.clone();
        let deadline = self.loaded.instance.next_deadline();
        let is_waiting = deadline.is_some() || !self.loaded.are_handlers_idle();
        let eviction = self.eviction_time(has_just_ended);
        if eviction.is_none_or(|at| at > self.loaded.now) {
            let state = if is_waiting { TaskState::Waiting } else { TaskState::Idle };
            let work = poll_fn(|cx| if self.gather(cx) { Poll::Ready(()) } else { Poll::Pending });
            let alarm = std::pin::pin!(actors.clock.sleep_until(earlier(deadline, eviction)));
            let has_come = matches!(task.wait(state, select(work, alarm)).await, Either::Left(_));
            let is_only_evicted =
                self.inbox.is_evicted && self.inbox.at_the_end.is_empty() && !self.has_work();
            if !is_only_evicted && (has_come || earlier(deadline, eviction) == deadline) {
                return true;
            }
        }
        !actors.registry.remove_if_idle(&self.mailbox)
    }

    /// When it leaves memory if nothing happens.
    fn eviction_time(&self, has_just_ended: bool) -> Option<Timestamp> {
        let LoadedInstance { instance, now, .. } = &*self.loaded;
        let Actors { settings, registry, .. } = &*self.actors;
        if settings.is_volatile {
            return self.inbox.is_evicted.then_some(*now);
        }
        if has_just_ended || self.inbox.is_evicted {
            return Some(*now);
        }
        let keeps_own_timers = settings.on_demand && instance.next_deadline().is_some();
        if keeps_own_timers || !self.loaded.are_handlers_idle() || self.inbox.is_end_awaited() {
            return None;
        }
        let is_one_too_many =
            instance.size() < SMALL_INSTANCE && registry.len() > settings.residents;
        if is_one_too_many || self.actors.memory.is_short() {
            return Some(*now);
        }
        let for_its_size = Duration::from_secs(instance.size() / SMALL_INSTANCE);
        Some(later(*now, settings.idle_time.saturating_add(for_its_size)))
    }

    /// Whether it has ended with no store to be loaded from, and need not keep its task.
    fn may_retire(&self) -> bool {
        self.actors.settings.is_volatile
            && self.loaded.has_ended()
            && self.loaded.are_handlers_idle()
            && !self.inbox.is_evicted
    }

    fn retire(self) {
        let Self { actors, loaded, mailbox, .. } = self;
        if let Some(instance) = actors.registry.retire(&mailbox, loaded.into_ended()) {
            actors.spawn_ended(mailbox, *instance);
        }
    }

    async fn unload(self) {
        let Actors { storage, notifier, settings, .. } = &*self.actors;
        self.loaded.instance.next_deadline().inspect(|deadline| notifier.wakeups.set(*deadline));
        if settings.is_volatile {
            // Rows that stay behind cost only memory.
            drop(storage.store.commit(Batch::of_purges(vec![self.mailbox.root])).await);
        }
        self.lease.release(storage).await;
    }

    /// Drops an instance whose state in memory is ahead of the store's, or may be.
    fn abort(mut self, failure: &RequestError) {
        self.actors.registry.remove(&self.mailbox, &mut self.inbox);
        self.replies.drain(..).for_each(|reply| reply(Some(failure)));
        self.inbox.refuse(&RequestError::NotAttempted, failure);
        if !self.actors.shutdown.is_cancelled() {
            self.actors.note_failure(self.mailbox.root, failure);
        }
    }
}
