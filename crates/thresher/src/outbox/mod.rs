//! What crosses from one instance to another: messages, signals, and the starts that they and
//! timers cause.
//!
//! A sender commits an entry to the outbox together with its own state. The dispatcher delivers
//! it, and the receiver's commit takes it out, so it has its effect exactly once.

mod delivery;
mod message;
mod multicast;
mod signal;

use std::sync::Arc;

use futures_util::future::try_join_all;
use thresher_store::{Batch, ClusterNodeId, Lease, RowChange};

pub(crate) use self::delivery::timer_starts;
pub use self::message::{Delivery, Message, Receiver};
pub(crate) use self::message::{send, start_by_message};
pub(crate) use self::multicast::send_to_all;
pub(crate) use self::signal::broadcast;
use crate::actor::Actors;
use crate::error::Result;
use crate::idle::{TaskState, TrackedTask};
use crate::peers;
use crate::storage::{PAGE, RETRY_PAUSE};
use crate::tables::{Outbox, OutboxEntry, Row};

/// The node that owns this number, which no instance gets, is the dispatcher of a cluster.
const LEADER_KEY: u64 = 1 << 62;

pub(crate) struct Dispatcher {
    actors: Arc<Actors>,
    /// Locked while it dispatches. In a cluster, it holds the leader's lease, and the id under
    /// which this node got it.
    leadership: tokio::sync::Mutex<Option<(Lease, ClusterNodeId)>>,
}

impl Dispatcher {
    pub(crate) fn new(actors: Arc<Actors>) -> Self {
        Self { actors, leadership: Default::default() }
    }

    pub(crate) async fn run(self: Arc<Self>, task: TrackedTask) {
        let Actors { settings, notifier, clock, .. } = &*self.actors;
        loop {
            if settings.on_demand {
                self.flush().await;
            } else if self.dispatch().await.is_some() {
                // Another node leads, so new entries are no reason to wake.
                task.wait(TaskState::Idle, tokio::time::sleep(peers::POLL)).await;
                continue;
            }
            task.wait(TaskState::Idle, notifier.outbox.wait(clock)).await;
        }
    }

    /// Returns once the dispatcher, on whichever node, has seen to the entries that are due.
    pub(crate) async fn flush(&self) {
        while let Some(leader) = self.dispatch().await
            && !self.actors.shutdown.is_cancelled()
            && !peers::flush_outbox(&self.actors.storage, leader).await
        {}
    }

    /// Delivers what is due, or else names the other node that leads.
    pub(crate) async fn dispatch(&self) -> Option<ClusterNodeId> {
        let Actors { storage, settings, notifier, clock, .. } = &*self.actors;
        let mut leadership = self.leadership.lock().await;
        let pass = async {
            if let Some(leader) = self.become_leader(&mut leadership).await? {
                return Ok(Some(leader));
            }
            let delivered = self.deliver_due().await;
            // Such a node starts no instance by timer, so it must not keep out one that does.
            if let Some((lease, _)) = leadership.take_if(|_| settings.on_demand) {
                storage.store.release(lease).await?;
            }
            delivered.map(|()| None)
        };
        pass.await.unwrap_or_else(|error| {
            tracing::warn!(%error, "messages and signals have to wait");
            notifier.outbox.set(clock.after(RETRY_PAUSE));
            None
        })
    }

    /// Becomes the leader, or else names the node that is. Two would do no harm, but each
    /// conflict between them would cost an instance a reload.
    async fn become_leader(
        &self,
        leadership: &mut Option<(Lease, ClusterNodeId)>,
    ) -> Result<Option<ClusterNodeId>> {
        let storage = &self.actors.storage;
        if let Some(this_node) = storage.cluster().map(|cluster| cluster.id())
            && leadership.is_none_or(|(_, node)| node != this_node)
        {
            match storage.elect(LEADER_KEY).await? {
                Ok(lease) => *leadership = Some((lease, this_node)),
                Err(leader) => return Ok(Some(leader)),
            }
        }
        Ok(None)
    }

    /// In order, except that the copies of a signal go out together.
    async fn deliver_due(&self) -> Result<()> {
        let Actors { storage, notifier, clock, .. } = &*self.actors;
        self.yield_in_virtual_time().await;
        let mut scan = storage.scan(Outbox::earliest());
        loop {
            let (page, now) = (scan.next_page().await?, clock.now());
            let due = page.iter().take_while(|row| row.time() <= now);
            let entries: Vec<_> =
                due.filter_map(|row| Some((row.id(), log_stuck(row.id(), row.body())?))).collect();
            let mut deletions = Vec::new();
            for together in entries.chunk_by(|(_, one), (_, next)| are_independent(one, next)) {
                self.yield_in_virtual_time().await;
                let deliveries =
                    together.iter().map(|(number, entry)| self.deliver(*number, entry));
                deletions.extend(try_join_all(deliveries).await?.into_iter().flatten());
            }
            if !deletions.is_empty() {
                storage.store.commit(Batch::of_rows(deletions)).await?;
            }
            let next = page.iter().map(Row::time).find(|due| *due > now);
            if next.inspect(|next| notifier.outbox.set(*next)).is_some() || page.len() < PAGE {
                return Ok(());
            }
        }
    }

    /// In virtual time an entry waits until the instances have done what they can, so that the
    /// order of events does not depend on how fast the store is.
    async fn yield_in_virtual_time(&self) {
        if self.actors.clock.is_manual() {
            self.actors.idle.until_alone().await;
        }
    }

    /// Returns the entry's deletion, where no commit has taken it.
    async fn deliver(&self, number: u64, entry: &OutboxEntry) -> Result<Option<RowChange>> {
        match delivery::deliver(&self.actors, number, entry.clone()).await {
            Err(error) if error.is_transient() => Err(error),
            outcome => Ok(log_stuck(number, outcome).flatten()),
        }
    }
}

/// An entry that can never be delivered stays in the outbox, and does not hold up the others.
fn log_stuck<T>(number: u64, outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| tracing::error!(number, %error, "an outbox entry is stuck")).ok()
}

/// Whether the order of two neighbours does not matter.
fn are_independent(one: &OutboxEntry, next: &OutboxEntry) -> bool {
    use OutboxEntry::Signal;
    matches!((one, next), (Signal { to, .. }, Signal { to: next, .. }) if to < next)
}
