//! One topic on one node: whether a job may start now. It does no I/O.
//!
//! The node has a *share* of the concurrency limit, and *turns* in which it alone starts jobs at
//! the topic's rate. Both come from the topic's row, in a [`sync`](super::sync).

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp};
use thresher_model::Rate;
use tokio::sync::oneshot;

use crate::alarm::Alarm;
use crate::clock::{earlier, later};
use crate::tables::TopicSettings;

/// Starts that are late by this much are made up for, since timers and commits take time.
const CATCH_UP: Duration = Duration::from_millis(10);

/// Each period is stretched by this. It pays for catching up, and for the uneven time that
/// attempts take to reach the service whose limit the rate is.
const PERIOD_MARGIN: Duration = Duration::from_millis(30);

/// A node keeps its share, and takes turns, for this long after it last wanted a job.
const LINGER: Duration = Duration::from_millis(500);

/// Why a worker gets no job of a topic now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Refused {
    AtLimit,
    /// A sync is about to show whether there is room. Even a fetch that does not wait sees it out.
    Undecided,
}

pub(crate) struct Gate {
    pub(crate) topic: Name,
    state: Mutex<GateState>,
    /// Wakes the task that looks after all gates.
    alarm: Arc<Alarm>,
}

#[derive(Default)]
pub(super) struct GateState {
    pub(super) settings: TopicSettings,
    pub(super) version: u64,
    pub(super) has_unsaved_pause: bool,
    /// Handlers' jobs, and workers' locks that are not committed yet.
    pub(super) in_use: u32,
    /// How high `in_use` may go.
    pub(super) allowed: u32,
    /// All the locks that have left `in_use` by being committed. From then on their rows count.
    pub(super) committed_locks: u64,
    /// Whether the topic's row names this node.
    pub(super) has_share: bool,
    pub(super) turn: Option<RangeInclusive<Timestamp>>,
    pub(super) last_start: Option<Timestamp>,
    pub(super) next_sync: Option<Timestamp>,
    pub(super) is_syncing: bool,
    wanted_until: Option<Timestamp>,
    waiting_instances: VecDeque<oneshot::Sender<()>>,
    has_waiting_workers: bool,
    /// A worker was told to ask again after the sync.
    pub(super) owes_workers_a_sync: bool,
}

pub(super) fn interval(rate: Rate) -> Duration {
    rate.period().saturating_add(PERIOD_MARGIN) / rate.count()
}

impl GateState {
    pub(super) fn is_wanted(&self, now: Timestamp) -> bool {
        self.has_waiters() || self.wanted_until.is_some_and(|until| now < until)
    }

    fn has_waiters(&self) -> bool {
        self.has_waiting_workers || !self.waiting_instances.is_empty()
    }

    /// When it next has to read its row, if it has any reason to.
    pub(super) fn sync_time(&self, now: Timestamp) -> Option<Timestamp> {
        let is_needed =
            self.has_share || (self.is_wanted(now) && !self.settings.limits.is_unlimited());
        if self.has_unsaved_pause {
            Some(Timestamp::MIN)
        } else {
            self.next_sync.filter(|_| is_needed)
        }
    }

    pub(super) fn request_sync(&mut self) {
        self.next_sync = Some(Timestamp::MIN);
    }

    /// When the next job may start, unless that takes a release or a sync.
    fn opens_at(&self, now: Timestamp) -> Option<Timestamp> {
        let limits = self.settings.limits;
        if limits.concurrency.is_some() && self.in_use >= self.allowed {
            return None;
        }
        let earliest = now.checked_sub(CATCH_UP).unwrap_or(now);
        let earliest = self.settings.paused_until.map_or(earliest, |until| until.max(earliest));
        let Some(rate) = limits.rate else { return Some(earliest) };
        let turn = self.turn.as_ref()?;
        let spaced = self.last_start.map_or(earliest, |last| later(last, interval(rate)));
        Some(earliest.max(spaced).max(*turn.start())).filter(|at| *at.max(&now) <= *turn.end())
    }

    /// Takes over a row's settings, unless it has seen a later row.
    pub(super) fn adopt(&mut self, version: u64, mut settings: TopicSettings) {
        if version < self.version {
            return;
        }
        if self.has_unsaved_pause {
            settings.paused_until = settings.paused_until.max(self.settings.paused_until);
        }
        if settings.limits != self.settings.limits {
            // Jobs that began before there was a limit count against it too.
            self.has_share |= self.in_use > 0;
            self.allowed = 0;
            self.request_sync();
        }
        (self.version, self.settings) = (version, settings);
    }

    /// Wakes the instance that has waited longest, if a job can start. Returns whether workers are
    /// to be told, and when to look again.
    pub(super) fn wake(&mut self, now: Timestamp) -> (bool, Option<Timestamp>) {
        self.waiting_instances.retain(|waiter| !waiter.is_closed());
        let opening = self.opens_at(now).filter(|_| self.has_waiters());
        let is_open = opening.is_some_and(|at| at <= now);
        if is_open {
            self.wanted_until = Some(later(now, LINGER));
            while self.waiting_instances.pop_front().is_some_and(|it| it.send(()).is_err()) {}
        }
        let tells_workers = self.has_waiting_workers && (is_open || self.owes_workers_a_sync);
        if tells_workers {
            (self.has_waiting_workers, self.owes_workers_a_sync) = (false, false);
        }
        (tells_workers, earlier(opening.filter(|_| !is_open), self.sync_time(now)))
    }

    /// Whether forgetting it would lose nothing.
    pub(super) fn is_blank(&self) -> bool {
        self.version == 0 && !self.has_unsaved_pause && self.in_use == 0 && !self.has_waiters()
    }
}

impl Gate {
    pub(super) fn new(topic: Name, alarm: Arc<Alarm>) -> Self {
        Self { topic, state: Mutex::default(), alarm }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, GateState> {
        self.state.lock()
    }

    /// Counts a job as started, if one may start. It is then released or committed as a lock.
    pub(crate) fn try_start(&self, now: Timestamp) -> bool {
        let mut state = self.lock();
        if !state.settings.limits.is_unlimited()
            || state.settings.paused_until.is_some_and(|it| now < it)
        {
            if !state.is_wanted(now) {
                state.request_sync();
                self.alarm.ring();
            }
            state.wanted_until = Some(later(now, LINGER));
            let Some(start) = state.opens_at(now).filter(|at| *at <= now) else { return false };
            state.last_start = Some(start);
        }
        state.in_use += 1;
        true
    }

    /// Resolves when it is this instance's turn to try again. The instance must then
    /// [pass the turn on](Self::poke), whether or not it starts a job.
    pub(crate) fn wait(&self) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        self.lock().waiting_instances.push_back(sender);
        self.alarm.ring();
        receiver
    }

    /// Has waiting workers woken once a job can start.
    pub(crate) fn turn_worker_away(&self, now: Timestamp) -> Refused {
        let mut state = self.lock();
        state.has_waiting_workers = true;
        let is_undecided = state.is_syncing || state.sync_time(now).is_some_and(|at| at <= now);
        state.owes_workers_a_sync |= is_undecided;
        self.alarm.ring();
        if is_undecided { Refused::Undecided } else { Refused::AtLimit }
    }

    pub(crate) fn poke(&self) {
        if self.lock().has_waiters() {
            self.alarm.ring();
        }
    }

    /// Handlers' jobs have ended, and locks have been committed.
    pub(crate) fn release(&self, ended: u32, locked: u32) {
        let mut state = self.lock();
        state.in_use = state.in_use.saturating_sub(ended + locked);
        state.allowed = state.allowed.saturating_sub(locked);
        state.committed_locks += u64::from(locked);
        if state.has_waiters() {
            self.alarm.ring();
        }
    }

    /// The rows of the topic's locks have changed.
    pub(crate) fn recount_locks(&self) {
        let mut state = self.lock();
        if state.settings.limits.concurrency.is_some() {
            state.request_sync();
            self.alarm.ring();
        }
    }

    pub(crate) fn pause(&self, until: Timestamp) {
        let mut state = self.lock();
        if state.settings.paused_until.is_none_or(|earlier| earlier < until) {
            (state.settings.paused_until, state.has_unsaved_pause) = (Some(until), true);
            self.alarm.ring();
        }
    }
}
