//! What one instance has taken from the gates of topics.

use std::sync::Arc;
use std::task::Context;

use futures_util::FutureExt;
use thresher_data_plane::{Name, Timestamp};
use tokio::sync::oneshot;

use crate::topics::{Gate, Refused, Topics};

pub(crate) struct TopicPermits {
    topics: Arc<Topics>,
    held: Vec<Held>,
}

struct Held {
    gate: Arc<Gate>,
    /// Handlers' jobs that have not ended.
    running: u32,
    /// Those that have ended in this round, and the jobs that workers have locked in it.
    ended: u32,
    locked: u32,
    waiting: Option<oneshot::Receiver<()>>,
    is_woken: bool,
}

impl TopicPermits {
    pub(super) fn new(topics: Arc<Topics>) -> Self {
        Self { topics, held: Vec::new() }
    }

    #[inline]
    fn of(&mut self, topic: &Name) -> &mut Held {
        let position = self.held.iter().position(|held| held.gate.topic == *topic);
        let position = position.unwrap_or_else(|| {
            let (running, ended, locked, waiting, is_woken) = Default::default();
            let gate = self.topics.gate(topic);
            self.held.push(Held { gate, running, ended, locked, waiting, is_woken });
            self.held.len() - 1
        });
        &mut self.held[position]
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.held.iter().any(|held| held.waiting.is_some() || held.is_woken)
    }

    pub(super) fn awaits(&self, topic: &Name) -> bool {
        self.held.iter().any(|held| held.waiting.is_some() && held.gate.topic == *topic)
    }

    /// Takes a permit for a handler's job, or else queues for one.
    pub(super) fn start(&mut self, topic: &Name, now: Timestamp) -> bool {
        let held = self.of(topic);
        let may_start = held.gate.try_start(now);
        held.running += u32::from(may_start);
        held.waiting = (!may_start).then(|| held.gate.wait());
        may_start
    }

    pub(super) fn end(&mut self, topic: &Name) {
        let held = self.of(topic);
        (held.running, held.ended) = (held.running.saturating_sub(1), held.ended + 1);
    }

    /// Takes a permit for a worker's job.
    pub(crate) fn lock(&mut self, topic: &Name, now: Timestamp) -> Result<(), Refused> {
        let held = self.of(topic);
        if !held.gate.try_start(now) {
            return Err(held.gate.turn_worker_away(now));
        }
        held.locked += 1;
        Ok(())
    }

    pub(super) fn pause(&mut self, topic: &Name, until: Timestamp) {
        self.of(topic).gate.pause(until);
    }

    /// Returns whether a gate has woken the instance.
    pub(super) fn collect(&mut self, cx: &mut Context<'_>) -> bool {
        for held in &mut self.held {
            held.is_woken |= held.waiting.take_if(|it| it.poll_unpin(cx).is_ready()).is_some();
        }
        self.held.iter().any(|held| held.is_woken)
    }

    /// The instance has started what it could. It leaves the queues of topics that have no job ready.
    pub(super) fn pass_turns_on(&mut self, has_jobs: impl Fn(&Name) -> bool) {
        for held in &mut self.held {
            let has_left = held.waiting.take_if(|_| !has_jobs(&held.gate.topic)).is_some();
            if std::mem::take(&mut held.is_woken) || has_left {
                held.gate.poke();
            }
        }
    }

    /// The round is committed, and with it the rows of these topics' locks.
    pub(super) fn release(&mut self, recounted: &[Name]) {
        self.held.retain_mut(|held| {
            // A gate that was used in this round is likely to be in the next.
            let was_used = held.ended + held.locked > 0;
            if was_used {
                held.gate
                    .release(std::mem::take(&mut held.ended), std::mem::take(&mut held.locked));
            }
            was_used || held.running > 0 || held.waiting.is_some() || held.is_woken
        });
        recounted.iter().for_each(|topic| self.topics.gate(topic).recount_locks());
    }
}

/// After a failed commit, locks may have been stored or not, so they are counted again.
impl Drop for Held {
    fn drop(&mut self) {
        let is_clear = self.running + self.ended + self.locked == 0;
        if !is_clear || self.waiting.take().is_some() || self.is_woken {
            self.gate.release(self.running + self.ended, self.locked);
            self.gate.recount_locks();
        }
    }
}
