//! Lets the instances that neighbouring outbox entries start share their commits.
//!
//! They would come to their first commits one by one, and each small transaction would write the
//! last pages of every index again.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::sync::watch;

/// How long a start waits for a neighbour that is held up.
const PATIENCE: Duration = Duration::from_secs(2);

/// The numbers of the entries whose deliveries have neither ended nor come to their commit.
#[derive(Default)]
pub(crate) struct StartBarrier(watch::Sender<BTreeSet<u64>>);

impl StartBarrier {
    pub(crate) fn expect(&self, entries: impl Iterator<Item = u64>) {
        self.0.send_replace(entries.collect());
    }

    /// Returns whether it was expected, and others still are.
    pub(crate) fn arrive(&self, entry: u64) -> bool {
        let mut was_expected = false;
        let is_last = self.0.send_if_modified(|left| {
            was_expected = left.remove(&entry);
            was_expected && left.is_empty()
        });
        was_expected && !is_last
    }

    pub(crate) async fn wait(&self, entry: u64) {
        if self.arrive(entry) {
            let mut left = self.0.subscribe();
            drop(tokio::time::timeout(PATIENCE, left.wait_for(BTreeSet::is_empty)).await);
        }
    }
}
