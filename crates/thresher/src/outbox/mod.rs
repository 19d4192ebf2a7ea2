//! What crosses from one instance to another: messages, signals, and the starts that they and
//! timers cause.
//!
//! A sender commits an entry to the outbox together with its own state. The dispatcher delivers
//! it, and the receiver's commit takes it out, so it has its effect exactly once.

mod delivery;
mod independent;
mod message;
mod multicast;
mod signal;

use std::sync::Arc;

use futures_util::future::try_join_all;
use rustc_hash::FxHashSet;
use thresher_data_plane::Map;
use thresher_store::{Batch, ClusterNodeId, Lease, RowChange};

pub(crate) use self::delivery::timer_starts;
pub use self::message::{Delivery, Message, Receiver};
pub(crate) use self::message::{send, start_by_message};
pub(crate) use self::multicast::send_to_all;
pub(crate) use self::signal::broadcast;
use crate::actor::Actors;
use crate::error::{ErrorKind, Result};
use crate::idle::{TaskState, TrackedTask};
use crate::peers;
use crate::storage::Leader;
use crate::storage::{PAGE, RETRY_PAUSE};
use crate::tables::{Outbox, OutboxEntry, Row};

/// So many entries of senders with a backlog are delivered in one pass.
const DEFERRED_PAGE: usize = 2048;

pub(crate) struct Dispatcher {
    actors: Arc<Actors>,
    /// Locked while it dispatches. In a cluster, it holds the leader's lease, and the id under
    /// which this node got it.
    leadership: tokio::sync::Mutex<Option<(Lease, ClusterNodeId)>>,
    /// The numbers of the entries that cannot be delivered.
    stuck: parking_lot::Mutex<FxHashSet<u64>>,
}

impl Dispatcher {
    pub(crate) fn new(actors: Arc<Actors>) -> Self {
        Self { actors, leadership: Default::default(), stuck: Default::default() }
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
            match storage.elect(Leader::Outbox).await? {
                Ok(lease) => *leadership = Some((lease, this_node)),
                Err(leader) => return Ok(Some(leader)),
            }
        }
        Ok(None)
    }

    /// Delivers what was due when it began, and one page of what is deferred, so that a caller
    /// who waits for it does not wait for another's backlog.
    async fn deliver_due(&self) -> Result<()> {
        let Actors { storage, notifier, clock, .. } = &*self.actors;
        self.yield_in_virtual_time().await;
        let (now, mut scan) = (clock.now(), storage.scan(Outbox::earliest()));
        let stuck = self.stuck.lock().clone();
        let mut deferred =
            storage.rows(Outbox::deferred().limit(DEFERRED_PAGE + stuck.len())).await?;
        let horizon = deferred
            .last()
            .filter(|_| deferred.len() >= DEFERRED_PAGE + stuck.len())
            .map(Row::time);
        deferred.retain(|row| !stuck.contains(&row.id()));
        if !deferred.is_empty() {
            notifier.outbox.ring();
        }
        loop {
            let mut page = scan.next_page().await?;
            // An entry must not overtake its sender's earlier ones, which may not have been read.
            let end = horizon.map_or(now, |horizon| horizon.min(now));
            let next = page.iter().map(Row::time).find(|due| *due > end);
            let is_last =
                next.inspect(|next| notifier.outbox.set(*next)).is_some() || page.len() < PAGE;
            page.retain(|row| row.time() <= end);
            let last = page.last().filter(|_| !is_last).map(Row::time);
            let has_turn =
                deferred.partition_point(|row| last.is_none_or(|last| row.time() <= last));
            page.extend(deferred.drain(..has_turn));
            page.sort_by_key(|row| (row.time(), row.id()));
            self.deliver_page(page).await?;
            if is_last {
                return Ok(());
            }
        }
    }

    /// In order, except that neighbours whose order does not matter share their commits.
    async fn deliver_page(&self, page: Vec<Row<Outbox>>) -> Result<()> {
        let (mut entries, mut shared) = (Vec::new(), None);
        for row in page {
            let entry = self.read(&row, &mut shared).await;
            entries.extend(self.unless_stuck(row.id(), entry)?.map(|entry| (row.id(), entry)));
        }
        let (mut rest, mut deletions) = (&entries[..], Vec::new());
        while !rest.is_empty() {
            self.yield_in_virtual_time().await;
            let together;
            (together, rest) = rest.split_at(independent::count(&self.actors, rest).await?);
            self.actors.start_barrier.expect(together.iter().map(|(number, _)| *number));
            let deliveries = together.iter().map(|(number, entry)| self.deliver(*number, entry));
            deletions.extend(try_join_all(deliveries).await?.into_iter().flatten());
        }
        if !deletions.is_empty() {
            self.actors.storage.store.commit(Batch::of_rows(deletions)).await?;
        }
        Ok(())
    }

    /// An entry with its payload. `shared` is the last payload that was read, with its number.
    async fn read(
        &self,
        row: &Row<Outbox>,
        shared: &mut Option<(u64, Map)>,
    ) -> Result<OutboxEntry> {
        let (number, mut copy) = match row.body()? {
            OutboxEntry::Sharing(number, copy) => (number, *copy),
            whole => return Ok(whole),
        };
        if shared.as_ref().is_none_or(|(known, _)| *known != number) {
            let Some(OutboxEntry::Payload(payload)) =
                self.actors.storage.find::<Outbox>((0, number)).await?
            else {
                return Err(
                    ErrorKind::Unusable.because(format!("its payload, entry {number}, is gone"))
                );
            };
            *shared = Some((number, payload));
        }
        if let Some((own, (_, payload))) = copy.payload_mut().zip(shared.as_ref()) {
            own.clone_from(payload);
        }
        Ok(copy)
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
        let outcome = delivery::deliver(&self.actors, number, entry.clone()).await;
        self.actors.start_barrier.arrive(number);
        Ok(self.unless_stuck(number, outcome)?.flatten())
    }

    /// An entry that can never be delivered stays in the outbox, and does not hold up the others.
    fn unless_stuck<T>(&self, number: u64, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if !error.is_transient() => {
                if self.stuck.lock().insert(number) {
                    tracing::error!(number, %error, "an outbox entry is stuck");
                }
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}
