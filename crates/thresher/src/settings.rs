//! What the builder has fixed.

use std::time::Duration;

use thresher_data_plane::PageSizes;
use thresher_data_plane::Zone;
use thresher_runtime::Detail;

/// The most steps between two commits.
pub(crate) const SLICE: u32 = 8192;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    /// The store ends with the engine, so instances write no records and never leave memory.
    pub(crate) is_volatile: bool,
    pub(crate) history: Detail,
    pub(crate) zone: Zone,
    pub(crate) retention: Retention,
    pub(crate) idle_time: Duration,
    pub(crate) residents: usize,
    pub(crate) slice: u32,
    pub(crate) on_demand: bool,
    pub(crate) page_sizes: PageSizes,
    /// Everything stays on the caller's thread, so that a run can be replayed.
    pub(crate) is_simulated: bool,
}

/// How long ended instances are kept.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Retention {
    pub(crate) time: Option<Duration>,
    pub(crate) follows_models: bool,
}

impl Retention {
    pub(crate) fn deletes_any(self) -> bool {
        self.time.is_some() || self.follows_models
    }

    /// For an instance whose process declares this time to live, in days.
    pub(crate) fn of(self, days: Option<u32>) -> Option<Duration> {
        let declared = days.filter(|_| self.follows_models);
        declared.map(|days| Duration::from_secs(u64::from(days) * 86_400)).or(self.time)
    }
}
