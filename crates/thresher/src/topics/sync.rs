//! Brings a gate and its topic's row up to date with each other.
//!
//! The concurrency limit is cut into the nodes' shares and the workers' locks. A share ends with
//! its node, as that node's handlers do. A lock outlives it, so locks are counted in rows that
//! their instances commit. A node shrinks its share only after such a commit, and a sync reads the
//! shares before the locks, so it never counts too few.

use std::ops::RangeInclusive;
use std::time::Duration;

use thresher_data_plane::Timestamp;
use thresher_model::Rate;

use super::Topics;
use super::gate::{Gate, GateState, interval};
use crate::clock::{earlier, later};
use crate::error::Result;
use crate::peers;
use crate::tables::{Locks, StoredTopic};

/// How often a node that has or wants a share looks at what the others hold.
const SHARE_POLL: Duration = Duration::from_millis(100);

/// How long a turn is. It is renewed when half of it is left.
const TURN: Duration = Duration::from_millis(500);

/// What a gate may do once the row that was planned with it is stored.
#[derive(Default)]
struct Grant {
    allowed: u32,
    turn: Option<RangeInclusive<Timestamp>>,
    next_sync: Option<Timestamp>,
    /// The row must be written even if it reads the same, so that a rival's plan conflicts.
    needs_write: bool,
}

/// The workers' locks on a topic.
#[derive(Clone, Copy, Default)]
struct LockTotal {
    count: u32,
    first_expiry: Option<Timestamp>,
}

impl Topics {
    pub(super) async fn sync(&self, gate: &Gate) -> Result<()> {
        loop {
            let committed_before = {
                let mut state = gate.lock();
                state.next_sync = None;
                state.committed_locks
            };
            let (version, before) = self.read(&gate.topic).await?;
            let mut row = before.clone();
            self.forget_dead_nodes(&mut row).await?;
            let locks = self.count_locks(gate, &row).await?;
            let node = self.storage.cluster().map(|cluster| cluster.id().0);
            let grant = {
                let mut state = gate.lock();
                state.adopt(version, row.settings);
                if state.version > version {
                    continue;
                }
                row.settings.paused_until = state.settings.paused_until;
                let newly_locked = (state.committed_locks - committed_before) as u32;
                let locks = LockTotal { count: locks.count.saturating_add(newly_locked), ..locks };
                (plan(&mut state, &mut row, locks, node, self.clock.now()), state.committed_locks)
            };
            let (grant, committed_at_plan) = grant;
            let is_written = grant.needs_write || row != before;
            if is_written && !self.write(&gate.topic, version, &row, None).await? {
                continue;
            }
            {
                let mut state = gate.lock();
                if state.settings.limits == row.settings.limits {
                    let newly_locked = (state.committed_locks - committed_at_plan) as u32;
                    state.allowed = grant.allowed.saturating_sub(newly_locked);
                }
                state.version = state.version.max(version + u64::from(is_written));
                state.has_unsaved_pause &= state.settings.paused_until > row.settings.paused_until;
                state.has_share = node.is_some_and(|node| row.shares.contains_key(&node));
                state.turn = grant.turn.or(state.turn.take());
                state.next_sync = earlier(state.next_sync, grant.next_sync);
            }
            if row.settings.paused_until != before.settings.paused_until {
                peers::share_catalog(&self.storage).await;
            }
            return Ok(());
        }
    }

    async fn forget_dead_nodes(&self, row: &mut StoredTopic) -> Result<()> {
        if let Some(cluster) = self.storage.cluster()
            && row.shares.keys().any(|node| *node != cluster.id().0)
        {
            let mut alive = cluster.peers().await?;
            alive.push(cluster.id());
            row.shares.retain(|node, _| alive.iter().any(|it| it.0 == *node));
        }
        Ok(())
    }

    async fn count_locks(&self, gate: &Gate, row: &StoredTopic) -> Result<LockTotal> {
        let (mut total, now) = (LockTotal::default(), self.clock.now());
        if row.settings.limits.concurrency.is_some() {
            // In one read, so that a row which moves to a later time is not missed.
            let rows = self.storage.rows(Locks::of_topic(&gate.topic)).await?;
            for locks in rows.iter().filter(|it| it.time() > now) {
                total.count = total.count.saturating_add(locks.body()?);
                total.first_expiry = earlier(total.first_expiry, Some(locks.time()));
            }
        }
        Ok(total)
    }
}

/// `node` is `None` where no other can share the store.
fn plan(
    state: &mut GateState,
    row: &mut StoredTopic,
    locks: LockTotal,
    node: Option<u64>,
    now: Timestamp,
) -> Grant {
    let (limits, is_wanted) = (row.settings.limits, state.is_wanted(now));
    let mut grant = Grant::default();
    node.and_then(|node| row.shares.remove(&node));
    if let Some(limit) = limits.concurrency {
        let for_nodes = limit.get().saturating_sub(locks.count);
        let free = row.shares.values().fold(for_nodes, |left, share| left.saturating_sub(*share));
        let fair = for_nodes.div_ceil(row.shares.len() as u32 + 1);
        grant.allowed = if is_wanted || node.is_none() { free.min(fair) } else { 0 };
        grant.next_sync = locks.first_expiry;
        if let Some(node) = node {
            grant.needs_write = grant.allowed > state.allowed;
            grant.next_sync = Some(later(now, SHARE_POLL));
            if is_wanted || state.in_use > 0 {
                row.shares.insert(node, grant.allowed.max(state.in_use));
            }
        }
        // What is given up is gone before the others can see that.
        state.allowed = state.allowed.min(grant.allowed);
    }
    if let Some(rate) = limits.rate.filter(|_| is_wanted) {
        let (turn, next) = plan_turn(state, row, rate, now);
        (grant.turn, grant.next_sync) = (turn, earlier(grant.next_sync, Some(next)));
    }
    grant
}

/// Returns a new turn, if it is time for one, and when to plan again.
fn plan_turn(
    state: &GateState,
    row: &mut StoredTopic,
    rate: Rate,
    now: Timestamp,
) -> (Option<RangeInclusive<Timestamp>>, Timestamp) {
    let before = |time: Timestamp, lead: Duration| time.checked_sub(lead).unwrap_or(now);
    let own = state.turn.as_ref();
    let is_latest = own.is_some_and(|turn| Some(*turn.end()) == row.turn_end);
    if let Some(running) = own.filter(|turn| !is_latest && now <= *turn.end()) {
        return (None, later(*running.end(), Duration::from_millis(1)));
    }
    // No other node has come between, so its own last start is the one to keep a distance from.
    let previous = if is_latest { state.last_start } else { row.turn_end };
    let spaced = previous.map_or(now, |time| later(time, interval(rate)));
    let own_start = own.filter(|_| is_latest).map(|turn| *turn.start());
    let first = [Some(now), Some(spaced), own_start, row.settings.paused_until]
        .into_iter()
        .flatten()
        .max()
        .unwrap_or(now);
    // A turn is not taken far ahead, since the rate may change by then.
    let lead = if is_latest { TURN / 2 } else { TURN * 2 };
    if now < before(first, lead) {
        return (None, before(first, lead));
    }
    let end = row.turn_end.map_or(later(first, TURN), |end| end.max(later(first, TURN)));
    row.turn_end = Some(end);
    (Some(own_start.unwrap_or(first)..=end), before(end, TURN / 2))
}
