//! Lets the instances that neighbouring outbox entries start share their commits.
//!
//! Each delivery first reads the store, so their starts would come one by one, and each small
//! transaction would write the last pages of every index again.

use std::time::Duration;

use tokio::sync::watch;

/// How long a start waits for a neighbour that is held up.
const PATIENCE: Duration = Duration::from_millis(250);

/// How many deliveries have neither ended nor come to their start.
#[derive(Default)]
pub(crate) struct StartBarrier(watch::Sender<usize>);

impl StartBarrier {
    pub(crate) fn expect(&self, deliveries: usize) {
        self.0.send_replace(deliveries);
    }

    /// Returns whether it was the last.
    pub(crate) fn arrive(&self) -> bool {
        self.0.send_if_modified(|left| {
            *left = left.saturating_sub(1);
            *left == 0
        })
    }

    pub(crate) async fn wait(&self) {
        if !self.arrive() {
            let mut left = self.0.subscribe();
            drop(tokio::time::timeout(PATIENCE, left.wait_for(|left| *left == 0)).await);
        }
    }
}
