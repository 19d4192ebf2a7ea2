//! Numbers for instances and outbox entries, reserved from the store in blocks.

use std::ops::Range;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use thresher_store::Store;

use crate::error::Result;

const LARGEST_BLOCK: u64 = 4096;

/// Lists go by number, so no node of a cluster may fall far behind the others.
const BLOCK_LIFETIME: Duration = Duration::from_secs(1);

/// Blocks start at one and double, so that a short-lived engine leaves few gaps.
#[derive(Debug, Default)]
pub(super) struct Numbers {
    block: Mutex<Block>,
    /// Held while the store is asked. Were it held for every number, callers would queue.
    refill: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct Block {
    left: Range<u64>,
    size: u64,
    /// Only in a cluster.
    expires: Option<Instant>,
}

impl Block {
    /// The first of `count` numbers, or else the size that the next block should have.
    fn take(&mut self, count: u64) -> Result<u64, u64> {
        let left = self.left.end - self.left.start;
        let has_expired = self.expires.is_some_and(|at| at <= Instant::now());
        if left < count || has_expired {
            let wanted = if has_expired { self.size - left } else { self.size * 2 };
            return Err(wanted.clamp(1, LARGEST_BLOCK).max(count));
        }
        self.left.start += count;
        Ok(self.left.start - count)
    }
}

impl Numbers {
    /// Returns the first of `count` consecutive numbers.
    pub(super) async fn take(&self, store: &dyn Store, count: u64) -> Result<u64> {
        if let Ok(first) = self.block.lock().take(count) {
            return Ok(first);
        }
        let _refilling = self.refill.lock().await;
        let size = match self.block.lock().take(count) {
            Ok(first) => return Ok(first),
            Err(size) => size,
        };
        let first = store.reserve(size).await?;
        let expires = store.cluster().map(|_| Instant::now() + BLOCK_LIFETIME);
        *self.block.lock() = Block { left: first + count..first + size, size, expires };
        Ok(first)
    }
}
