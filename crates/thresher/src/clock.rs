//! The engine's time: the system's, or one that a test moves.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use thresher_data_plane::Timestamp;

/// The system's time can jump, or go on while the machine sleeps, so long waits look again.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

/// Where an engine gets the time. Clones show the same time.
#[derive(Clone, Debug, Default)]
pub struct Clock(Option<Arc<Mutex<ManualClock>>>);

#[derive(Debug)]
struct ManualClock {
    now: Timestamp,
    sleepers: BTreeMap<(Timestamp, u64), Waker>,
    sleeper_count: u64,
}

impl Clock {
    /// The system's clock, which is the default.
    pub fn system() -> Self {
        Self(None)
    }

    /// A clock that stands still until [`Engine::advance_to`](crate::Engine::advance_to) or
    /// [`Self::set`] moves it.
    pub fn manual(now: Timestamp) -> Self {
        Self(Some(Arc::new(Mutex::new(ManualClock {
            now,
            sleepers: BTreeMap::new(),
            sleeper_count: 0,
        }))))
    }

    /// The time.
    pub fn now(&self) -> Timestamp {
        self.0.as_ref().map_or_else(Timestamp::now, |manual| manual.lock().now)
    }

    /// Moves a manual clock forward in one jump, as time passes while an engine is down.
    pub fn set(&self, to: Timestamp) {
        let Some(manual) = &self.0 else { return };
        let due = {
            let mut manual = manual.lock();
            manual.now = manual.now.max(to);
            let later = manual.sleepers.split_off(&(to, u64::MAX));
            std::mem::replace(&mut manual.sleepers, later)
        };
        due.into_values().for_each(Waker::wake);
    }

    pub(crate) fn is_manual(&self) -> bool {
        self.0.is_some()
    }

    /// The earliest time that something awaits on a manual clock.
    pub(crate) fn next_wakeup(&self) -> Option<Timestamp> {
        self.0.as_ref()?.lock().sleepers.keys().next().map(|(due, _)| *due)
    }

    pub(crate) fn after(&self, pause: Duration) -> Timestamp {
        later(self.now(), pause)
    }

    /// With no time, it sleeps for ever.
    pub(crate) async fn sleep_until(&self, due: Option<Timestamp>) {
        match (due, &self.0) {
            (None, _) => std::future::pending().await,
            (Some(due), Some(manual)) => Sleeper::new(manual, due).sleep().await,
            (Some(due), None) => {
                while let Ok(left) = Duration::try_from(due.duration_since(Timestamp::now())) {
                    tokio::time::sleep(left.min(LONGEST_SLEEP)).await;
                }
            }
        }
    }
}

pub(crate) fn later(start: Timestamp, pause: Duration) -> Timestamp {
    start.checked_add(pause).unwrap_or(Timestamp::MAX)
}

/// The earlier of two times, where `None` is never.
pub(crate) fn earlier(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}

struct Sleeper<'a> {
    manual: &'a Mutex<ManualClock>,
    key: (Timestamp, u64),
}

impl<'a> Sleeper<'a> {
    fn new(manual: &'a Mutex<ManualClock>, due: Timestamp) -> Self {
        let mut locked = manual.lock();
        locked.sleeper_count += 1;
        Self { manual, key: (due, locked.sleeper_count) }
    }

    async fn sleep(self) {
        poll_fn(|cx| {
            let mut manual = self.manual.lock();
            if manual.now >= self.key.0 {
                return Poll::Ready(());
            }
            manual.sleepers.insert(self.key, cx.waker().clone());
            Poll::Pending
        })
        .await;
    }
}

impl Drop for Sleeper<'_> {
    fn drop(&mut self) {
        self.manual.lock().sleepers.remove(&self.key);
    }
}
