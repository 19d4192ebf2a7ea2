//! What nodes tell each other through `NOTIFY`. Nothing depends on its arriving.

use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use tokio::sync::Notify;

use crate::Hint;

const HINTS: [(Hint, &str); 2] = [(Hint::Jobs, "jobs"), (Hint::Outbox, "outbox")];

/// Followed by the node that should look at the table of calls.
const CALLS: &str = "calls";

/// A set of hints, as bits in the order of [`HINTS`].
#[derive(Default)]
struct Hints(AtomicU8);

impl Hints {
    fn add(&self, wanted: impl Fn(Hint, &str) -> bool) {
        let places = HINTS.iter().enumerate().filter(|(_, (hint, word))| wanted(*hint, word));
        self.0.fetch_or(places.map(|(place, _)| 1 << place).sum(), SeqCst);
    }

    fn pop(&self) -> Option<(Hint, &'static str)> {
        let before = self.0.fetch_update(SeqCst, SeqCst, |bits| Some(bits & bits.checked_sub(1)?));
        HINTS.get(before.ok()?.trailing_zeros() as usize).copied()
    }
}

#[derive(Default)]
pub(super) struct Notifications {
    /// The table of calls may have something for this node.
    pub(super) calls: Notify,
    /// There are hints to send.
    pub(super) to_send: Notify,
    outgoing: Hints,
    incoming: Hints,
    arrived: Notify,
}

impl Notifications {
    /// A payload is a word and a node: the sender of a hint, or the addressee of calls.
    pub(super) fn receive(&self, payload: &str, own: i32) {
        let Some((word, node)) = payload.split_once(' ') else { return };
        match (word, node.parse() == Ok(own)) {
            (CALLS, true) => self.calls.notify_one(),
            (CALLS, false) | (_, true) => {}
            (_, false) => {
                self.incoming.add(|_, known| known == word);
                self.arrived.notify_waiters();
            }
        }
    }

    /// For when the connection that listens was down.
    pub(super) fn assume_missed(&self) {
        self.incoming.add(|_, _| true);
        self.arrived.notify_waiters();
        self.calls.notify_one();
    }

    pub(super) async fn next_hint(&self) -> Hint {
        loop {
            let arrived = self.arrived.notified();
            match self.incoming.pop() {
                Some((hint, _)) => return hint,
                None => arrived.await,
            }
        }
    }

    pub(super) fn send(&self, hint: Hint) {
        self.outgoing.add(|known, _| known == hint);
        self.to_send.notify_one();
    }

    /// The payloads of the hints that are waiting to be sent.
    pub(super) fn take_payloads(&self, own: i32) -> Vec<String> {
        let waiting = std::iter::from_fn(|| self.outgoing.pop()).take(HINTS.len());
        waiting.map(|(_, word)| format!("{word} {own}")).collect()
    }
}
