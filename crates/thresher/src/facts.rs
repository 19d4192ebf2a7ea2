//! Hands facts to subscribers and to `tracing`, without ever waiting for them.

use std::sync::Arc;

use thresher_runtime::{Detail, Fact};
use tokio::sync::broadcast::{self, error::RecvError};

use crate::sync::Mutex;

/// How many commits a subscriber may lag behind.
const BACKLOG: usize = 256;

/// The facts of one commit, and how many came before them.
type Parcel = (u64, Arc<[Fact]>);

#[derive(Debug)]
struct Channel {
    sender: broadcast::Sender<Parcel>,
    sent: Mutex<u64>,
    /// Each subscriber has a clone. Counting the sender's receivers would take a lock.
    audience: Arc<()>,
}

impl Default for Channel {
    fn default() -> Self {
        Self {
            sender: broadcast::Sender::new(BACKLOG),
            sent: Mutex::new(0),
            audience: Arc::new(()),
        }
    }
}

impl Channel {
    fn is_heard(&self) -> bool {
        Arc::strong_count(&self.audience) > 1
    }

    fn send<'a>(&self, facts: impl Iterator<Item = &'a Fact>) {
        if !self.is_heard() {
            return;
        }
        let facts: Arc<[Fact]> = facts.cloned().collect();
        if !facts.is_empty() {
            let mut sent = self.sent.lock();
            let before = *sent;
            *sent += facts.len() as u64;
            // It fails only where the last subscriber has just left.
            let _ = self.sender.send((before, facts));
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Broadcaster {
    outline: Channel,
    full: Channel,
}

impl Broadcaster {
    /// The most that anyone listens to.
    pub(crate) fn wanted(&self) -> Detail {
        if self.full.is_heard()
            || tracing::enabled!(target: "thresher::facts", tracing::Level::DEBUG)
        {
            Detail::Full
        } else if self.outline.is_heard() {
            Detail::Outline
        } else {
            Detail::Off
        }
    }

    pub(crate) fn publish(&self, facts: &[Fact]) {
        if facts.is_empty() {
            return;
        }
        for Fact { instance, element, within, kind, .. } in facts {
            tracing::debug!(target: "thresher::facts", %instance, %element, within, ?kind);
        }
        self.outline.send(facts.iter().filter(|fact| fact.is_outline()));
        self.full.send(facts.iter());
    }

    pub(crate) fn subscribe(&self, detail: Detail) -> Facts {
        let channel = if detail == Detail::Full { &self.full } else { &self.outline };
        let sent = channel.sent.lock();
        let (receiver, _seat) = (channel.sender.subscribe(), channel.audience.clone());
        Facts { receiver, _seat, parcel: (*sent, Arc::new([])), next: *sent }
    }
}

/// A subscription to the facts that this engine commits.
#[derive(Debug)]
pub struct Facts {
    receiver: broadcast::Receiver<Parcel>,
    _seat: Arc<()>,
    parcel: Parcel,
    next: u64,
}

/// What a subscriber hears next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "nearly every one is a fact")]
pub enum Heard {
    /// The next fact.
    Fact(Fact),
    /// The subscriber was too slow, and this many facts are lost to it.
    Missed(u64),
}

impl Facts {
    /// Awaits the next fact; `None` once the engine is gone. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Option<Heard> {
        loop {
            let (first, facts) = &self.parcel;
            let Some(position) = self.next.checked_sub(*first) else {
                return Some(Heard::Missed(first - std::mem::replace(&mut self.next, *first)));
            };
            if let Some(fact) = facts.get(position as usize) {
                self.next += 1;
                return Some(Heard::Fact(fact.clone()));
            }
            match self.receiver.recv().await {
                Ok(parcel) => self.parcel = parcel,
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return None,
            }
        }
    }
}
