//! How much the next records will weigh, so that a slice ends before it outgrows a commit.

use rustc_hash::FxHashSet;
use thresher_data_plane::Value;

/// A commit is in memory a few times over on its way to the store.
const FULL: u64 = 8 << 20;

/// The weight from which a value is stored once, however many records refer to it.
const LARGE: u64 = 400;

/// What a large value shares with its clones, and with no other value.
pub(crate) fn shared_identity(value: &Value) -> Option<usize> {
    value.identity().filter(|_| value.weight() >= LARGE)
}

/// An estimate from above, of what has been written since the records were last taken.
#[derive(Debug, Default)]
pub(crate) struct WriteEstimate {
    weight: u64,
    heaviest: u64,
    counted: FxHashSet<usize>,
}

impl WriteEstimate {
    /// A value that goes into a frame. A large one is stored once, however many hold it.
    pub(crate) fn add_shared(&mut self, value: &Value) {
        if matches!(value, Value::Paged(_)) {
            return;
        }
        if shared_identity(value).is_none_or(|address| self.counted.insert(address)) {
            self.add(value.weight());
        }
    }

    pub(crate) fn add(&mut self, weight: u64) {
        self.weight = self.weight.saturating_add(weight);
        self.heaviest = self.heaviest.max(weight);
    }

    /// The heaviest is left out: a huge value that each iteration is given is stored already, and
    /// must not cost each a commit.
    pub(crate) fn is_full(&self) -> bool {
        self.weight - self.heaviest > FULL
    }
}
