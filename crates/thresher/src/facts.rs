//! Hands facts to subscribers and to `tracing`, without ever waiting for them.

use std::sync::Arc;

use parking_lot::Mutex;
use thresher_runtime::{Detail, Fact};
use tokio::sync::broadcast::{self, error::RecvError};

/// How many chunks of facts a subscriber may lag behind.
const BACKLOG: usize = 1024;
/// A commit with more facts is several chunks, so the backlog is bounded in bytes.
const CHUNK_LENGTH: usize = 256;

/// A chunk of facts, and how many came before them.
type Chunk = (u64, Arc<[Fact]>);

#[derive(Debug)]
struct Channel {
    sender: broadcast::Sender<Chunk>,
    sent: Mutex<u64>,
    /// Each subscriber has a clone. Counting the sender's receivers would take a lock.
    subscribers: Arc<()>,
}

impl Default for Channel {
    fn default() -> Self {
        Self {
            sender: broadcast::Sender::new(BACKLOG),
            sent: Mutex::new(0),
            subscribers: Arc::new(()),
        }
    }
}

impl Channel {
    fn has_subscribers(&self) -> bool {
        Arc::strong_count(&self.subscribers) > 1
    }

    fn send<'a>(&self, facts: impl Iterator<Item = &'a Fact>) {
        if !self.has_subscribers() {
            return;
        }
        let (mut rest, mut sent) = (facts.cloned().peekable(), self.sent.lock());
        while rest.peek().is_some() {
            let facts: Arc<[Fact]> = rest.by_ref().take(CHUNK_LENGTH).collect();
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
    /// The most that anyone has subscribed to.
    pub(crate) fn wanted(&self) -> Detail {
        if self.full.has_subscribers()
            || tracing::enabled!(target: "thresher::facts", tracing::Level::DEBUG)
        {
            Detail::Full
        } else if self.outline.has_subscribers() {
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
        let (receiver, _subscribed) = (channel.sender.subscribe(), channel.subscribers.clone());
        Facts { receiver, _subscribed, current: (*sent, Arc::new([])), next: *sent }
    }
}

/// A subscription to the facts that this engine commits.
#[derive(Debug)]
pub struct Facts {
    receiver: broadcast::Receiver<Chunk>,
    _subscribed: Arc<()>,
    current: Chunk,
    next: u64,
}

/// What a subscriber receives next.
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
            let (first, facts) = &self.current;
            let Some(position) = self.next.checked_sub(*first) else {
                return Some(Heard::Missed(first - std::mem::replace(&mut self.next, *first)));
            };
            if let Some(fact) = facts.get(position as usize) {
                self.next += 1;
                return Some(Heard::Fact(fact.clone()));
            }
            match self.receiver.recv().await {
                Ok(current) => self.current = current,
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return None,
            }
        }
    }
}
