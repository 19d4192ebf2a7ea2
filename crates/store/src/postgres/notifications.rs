//! What nodes tell each other through `NOTIFY`. Nothing depends on its arriving.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::Hint;

const OUTBOX: &str = "outbox";
const ALL: &str = "all";
/// More hints than this that wait are merged into one.
const MOST_HINTS: usize = 64;
/// Each is followed by the node that should look at the table of calls.
const REQUESTS: &str = "requests";
const REPLIES: &str = "replies";

#[derive(Default)]
struct Hints(Mutex<BTreeSet<Hint>>);

impl Hints {
    fn add(&self, hint: Hint) {
        let mut hints = self.0.lock();
        hints.insert(hint);
        if hints.len() > MOST_HINTS {
            *hints = [Hint::All].into();
        }
    }
}

fn word_of(hint: Hint) -> String {
    match hint {
        Hint::Jobs(topic) => topic.to_string(),
        Hint::Outbox => OUTBOX.to_owned(),
        Hint::All => ALL.to_owned(),
    }
}

fn hint_of(word: &str) -> Hint {
    if word == OUTBOX { Hint::Outbox } else { word.parse().map_or(Hint::All, Hint::Jobs) }
}

#[derive(Default)]
pub(super) struct Notifications {
    /// The table of calls may have requests to this node.
    pub(super) requests: Notify,
    /// It may have replies to this node's.
    pub(super) replies: Notify,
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
            (REQUESTS, true) => self.requests.notify_one(),
            (REPLIES, true) => self.replies.notify_one(),
            (REQUESTS | REPLIES, false) | (_, true) => {}
            (_, false) => {
                self.incoming.add(hint_of(word));
                self.arrived.notify_waiters();
            }
        }
    }

    /// For when the connection that listens was down.
    pub(super) fn assume_missed(&self) {
        self.incoming.add(Hint::All);
        self.arrived.notify_waiters();
        self.requests.notify_one();
        self.replies.notify_one();
    }

    pub(super) async fn next_hint(&self) -> Hint {
        loop {
            let arrived = self.arrived.notified();
            let next = self.incoming.0.lock().pop_first();
            match next {
                Some(hint) => return hint,
                None => arrived.await,
            }
        }
    }

    pub(super) fn send(&self, hint: Hint) {
        self.outgoing.add(hint);
        self.to_send.notify_one();
    }

    /// The payloads of the hints that are waiting to be sent.
    pub(super) fn take_payloads(&self, own: i32) -> Vec<String> {
        let waiting = std::mem::take(&mut *self.outgoing.0.lock());
        waiting.into_iter().map(|hint| format!("{} {own}", word_of(hint))).collect()
    }
}
