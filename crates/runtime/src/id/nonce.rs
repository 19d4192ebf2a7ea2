//! The random parts of ids.
//!
//! Numbers repeat: in another store, and in the same one after a backup is restored. So a call
//! tree draws a nonce when it starts and another each time that it is restored, and an id carries
//! the nonce under which its number was given out.

use std::collections::BTreeMap;

use super::Id;

/// The nonces in one id. Both are zero in a short id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Nonces {
    pub(crate) root: u64,
    pub(crate) own: u64,
}

/// The nonce of each range of a call tree's numbers.
#[derive(Debug, Default)]
pub(crate) struct NonceRanges {
    /// For the numbers before the first of `later`, the root's among them.
    pub(crate) root: u64,
    /// By the first number that each is for.
    later: BTreeMap<Id, u64>,
    /// The range that this restore began, until it has a record.
    unstored: Option<Id>,
    /// The ranges that were dropped, until their records are deleted.
    dropped: Vec<Id>,
}

impl NonceRanges {
    pub(crate) fn new(root: u64) -> Self {
        Self { root, ..Self::default() }
    }

    /// Keeps the stored ranges that still have a number in use, and begins one at `next`.
    pub(crate) fn restore(
        root: u64,
        stored: &[(Id, u64)],
        is_in_use: impl Fn(Id, Id) -> bool,
        (next, nonce): (Id, u64),
    ) -> Self {
        let mut ranges = Self::new(root);
        let ends = stored.iter().skip(1).map(|(first, _)| *first).chain([next]);
        for (&(first, nonce), end) in stored.iter().zip(ends) {
            if first < end && is_in_use(first, end) {
                ranges.later.insert(first, nonce);
            } else {
                ranges.dropped.push(first);
            }
        }
        if ranges.of(next).own != nonce {
            ranges.later.insert(next, nonce);
            ranges.unstored = Some(next);
        }
        ranges
    }

    #[inline]
    pub(crate) fn of(&self, id: Id) -> Nonces {
        let later = (!self.later.is_empty()).then(|| self.later.range(..=id).next_back());
        Nonces { root: self.root, own: later.flatten().map_or(self.root, |(_, nonce)| *nonce) }
    }

    /// The records to delete, and the one to write once a number of the new range is given out.
    pub(crate) fn take_changes(&mut self, next: Id) -> (Vec<Id>, Option<(Id, u64)>) {
        let begun = self.unstored.take_if(|first| *first < next);
        (std::mem::take(&mut self.dropped), begun.map(|first| (first, self.of(first).own)))
    }

    /// How many ranges have a record, once the changes are taken.
    pub(crate) fn stored_count(&self) -> u64 {
        self.later.len() as u64 - u64::from(self.unstored.is_some())
    }
}
