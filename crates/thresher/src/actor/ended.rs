//! The instances that have ended in an engine without a store, which keeps the latest for reading.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::loaded::EndedInstance;

/// So many are kept,
const MOST_KEPT: usize = 1000;

/// and fewer where the variables of all but the newest weigh more than this.
const MOST_WEIGHT: u64 = 1 << 22;

#[derive(Default)]
pub(super) struct EndedInstances {
    /// Their roots, oldest first, each with its weight.
    order: VecDeque<(u64, u64)>,
    weight: u64,
    /// Those that no actor has.
    pub(super) at_rest: FxHashMap<u64, Box<EndedInstance>>,
}

impl EndedInstances {
    /// Returns the root of one that has to make room for another.
    pub(super) fn displace(&mut self) -> Option<u64> {
        let is_full = self.order.len() >= MOST_KEPT || self.weight > MOST_WEIGHT;
        let (root, weight) = self.order.pop_front_if(|_| is_full)?;
        self.weight -= weight;
        Some(root)
    }

    pub(super) fn add(&mut self, root: u64, weight: u64) {
        self.order.push_back((root, weight));
        self.weight += weight;
    }
}
