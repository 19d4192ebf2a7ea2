//! The engine's budget of memory, and who has how much of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::Notify;

use crate::error::{ErrorKind, Result};

/// How long new work waits for room before it is refused.
const PATIENCE: Duration = Duration::from_secs(5);
/// What is counted is an estimate, and the allocator keeps some of what is freed.
const SHARE_OF_THE_MACHINE: u64 = 4;
const ASSUMED_MACHINE: u64 = 8 << 30;

/// A share of the least that the machine, the container and the limit of address space allow.
pub(crate) fn default_budget() -> u64 {
    let number_after = |path: &str, label: &str| {
        let text = std::fs::read_to_string(path).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
    };
    let limits: [Option<u64>; 4] = [
        number_after("/proc/meminfo", "MemTotal:").map(|kibibytes: u64| kibibytes << 10),
        number_after("/sys/fs/cgroup/memory.max", ""),
        number_after("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""),
        // Threads' stacks and the allocator's arenas take address space that they never fill.
        number_after("/proc/self/limits", "Max address space").map(|bytes| bytes / 2),
    ];
    limits.into_iter().flatten().min().unwrap_or(ASSUMED_MACHINE) / SHARE_OF_THE_MACHINE
}

#[derive(Debug)]
pub(crate) struct Memory {
    pub(crate) budget: u64,
    used: AtomicU64,
    freed: Notify,
}

/// A part of an engine's [budget of memory](crate::Builder::memory), until it is dropped.
#[derive(Debug)]
pub struct Reservation {
    memory: Arc<Memory>,
    bytes: u64,
}

impl Memory {
    pub(crate) fn new(budget: u64) -> Arc<Self> {
        Arc::new(Self { budget, used: AtomicU64::new(0), freed: Notify::new() })
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    /// Whether what only waits should leave.
    pub(crate) fn is_short(&self) -> bool {
        self.used() > self.budget / 2
    }

    /// Counts what is there already, whether or not it fits.
    pub(crate) fn count(self: &Arc<Self>, bytes: u64) -> Reservation {
        self.used.fetch_add(bytes, Ordering::Relaxed);
        Reservation { memory: self.clone(), bytes }
    }

    /// Waits for room, after asking `evict` to make some. What is larger than half the budget gets
    /// it once the other half is free.
    pub(crate) async fn reserve(
        self: &Arc<Self>,
        bytes: u64,
        evict: impl Fn(),
    ) -> Result<Reservation> {
        let fits =
            |used: u64| (used + bytes.min(self.budget / 2) <= self.budget).then_some(used + bytes);
        let take = || self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fits).is_ok();
        if !take() {
            evict();
            let wait = async {
                loop {
                    let freed = self.freed.notified();
                    if take() {
                        return;
                    }
                    freed.await;
                }
            };
            tokio::time::timeout(PATIENCE, wait).await.map_err(|_| {
                let budget = self.budget >> 20;
                ErrorKind::Unavailable
                    .because(format!("the budget of {budget} MiB of memory is in use; try again"))
            })?;
        }
        Ok(Reservation { memory: self.clone(), bytes })
    }
}

impl Reservation {
    /// Changes its size, whether or not that fits.
    pub fn resize(&mut self, bytes: u64) {
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes > before {
            self.memory.used.fetch_add(bytes - before, Ordering::Relaxed);
        } else if bytes < before
            && self.memory.used.fetch_sub(before - bytes, Ordering::Relaxed)
                > self.memory.budget / 2
        {
            self.memory.freed.notify_waiters();
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}
