//! One job queue's entries, in order.

use std::collections::{BTreeSet, VecDeque};

use crate::id::Id;

/// The step since which an execution waits, and its id.
type QueueEntry = (u64, Id);

/// An ordered set. Most entries come last and leave first, and those never enter a tree.
#[derive(Debug, Default)]
pub(super) struct QueueEntries {
    /// Each of these was greater than all others when it came.
    latest: VecDeque<QueueEntry>,
    /// These are all less than the first of `latest`.
    earlier: BTreeSet<QueueEntry>,
}

impl QueueEntries {
    pub(super) fn insert(&mut self, entry: QueueEntry) {
        if self.latest.back().or_else(|| self.earlier.last()).is_none_or(|last| *last < entry) {
            self.latest.push_back(entry);
        } else {
            self.move_to_tree_up_to(entry);
            self.earlier.insert(entry);
        }
    }

    pub(super) fn remove(&mut self, entry: QueueEntry) {
        if self.latest.front() == Some(&entry) {
            self.latest.pop_front();
        } else if self.latest.back() == Some(&entry) {
            self.latest.pop_back();
        } else {
            self.move_to_tree_up_to(entry);
            self.earlier.remove(&entry);
        }
    }

    fn move_to_tree_up_to(&mut self, entry: QueueEntry) {
        let count = self.latest.partition_point(|it| *it <= entry);
        self.earlier.extend(self.latest.drain(..count));
    }

    pub(super) fn first(&self) -> Option<QueueEntry> {
        self.earlier.first().or_else(|| self.latest.front()).copied()
    }

    pub(super) fn contains(&self, entry: QueueEntry) -> bool {
        self.earlier.contains(&entry) || self.latest.binary_search(&entry).is_ok()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = QueueEntry> {
        self.earlier.iter().chain(&self.latest).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_sequence_of_changes_leaves_what_a_set_would_have() {
        const ENTRIES: u64 = 4;
        const CHANGES: u32 = 6;
        for sequence in 0..(2 * ENTRIES).pow(CHANGES) / 4 {
            let (mut entries, mut set) = (QueueEntries::default(), BTreeSet::new());
            for change in (0..CHANGES).rev().map(|it| sequence / (2 * ENTRIES).pow(it)) {
                let entry = (change % ENTRIES, Id::ROOT);
                if change % (2 * ENTRIES) < ENTRIES {
                    entries.insert(entry);
                    set.insert(entry);
                } else {
                    entries.remove(entry);
                    set.remove(&entry);
                }
                assert_eq!(entries.contains(entry), set.contains(&entry));
                assert_eq!(entries.first(), set.first().copied());
            }
            assert!(entries.iter().eq(set));
        }
    }
}
