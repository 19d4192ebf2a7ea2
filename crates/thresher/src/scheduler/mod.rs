//! Which jobs a fetch gets: the oldest, or those with the highest priority.

mod fetch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use thresher_data_plane::Name;
use thresher_runtime::InstanceId;
use thresher_store::Order;

pub use self::fetch::{Fetch, Topic};
use crate::actor::Actors;
use crate::error::{Error, ErrorKind, Result};
use crate::request::{JobFilter, LockJobs, Locked, LockedJob, OwnPriority};
use crate::routing::ask;
use crate::search::TreeSelector;
use crate::storage::Scan;
use crate::tables::{Jobs, ListedQueue, Row, Select};
use crate::tenants::Tenants;
use crate::topics::Refused;

/// How often, and for how long each time, a fetch waits past its deadline for a topic's gate.
const SYNCS_AWAITED: u32 = 3;
const SYNC_TIMEOUT: Duration = Duration::from_secs(1);

/// The weight of variables after which a fetch takes no further job.
const FETCH_WEIGHT: u64 = 16 << 20;
const REFUSALS_IN_A_CLUSTER: usize = 8;

pub(crate) async fn fetch_and_lock(
    actors: &Arc<Actors>,
    fetch: &Fetch,
    tenants: &Tenants,
) -> Result<Vec<LockedJob>> {
    let deadline = actors.clock.after(fetch.timeout);
    let mut syncs_to_await = SYNCS_AWAITED;
    let subscription = actors.notifier.jobs.subscribe(fetch.topics.iter().map(|it| &it.topic));
    loop {
        let offered = subscription.offered();
        if actors.shutdown.is_cancelled() {
            return Err(Error::stopped());
        }
        let mut pass = Pass {
            actors,
            fetch,
            tenants,
            locked: Vec::new(),
            room: FETCH_WEIGHT,
            refused: Vec::new(),
        };
        let outcome = match fetch.is_by_priority {
            true => pass.lock_by_priority().await,
            false => pass.lock_in_turn(&fetch.topics).await,
        };
        // Jobs that are locked already must reach the worker, whatever failed after them.
        if !pass.locked.is_empty() || fetch.most == 0 {
            return Ok(pass.locked);
        }
        outcome?;
        if syncs_to_await > 0 && pass.refused.iter().any(|(.., why)| *why == Refused::Undecided) {
            syncs_to_await -= 1;
            drop(tokio::time::timeout(SYNC_TIMEOUT, offered).await);
            continue;
        }
        tokio::select! {
            biased;
            () = actors.clock.sleep_until(Some(deadline)) => return Ok(Vec::new()),
            () = offered => {}
            () = actors.shutdown.cancelled() => {}
        }
    }
}

/// One look through the queues for one fetch.
struct Pass<'a> {
    actors: &'a Arc<Actors>,
    fetch: &'a Fetch,
    tenants: &'a Tenants,
    locked: Vec<LockedJob>,
    /// The weight of variables that it may still take.
    room: u64,
    /// The topics at whose gates it was turned away.
    refused: Vec<(Name, Refused)>,
}

/// One topic's rows, with the next of them read ahead.
struct TopicCursor<'a> {
    next: Option<Row<Jobs>>,
    rest: Scan<'a, Jobs>,
    filter: JobFilter,
}

impl TopicCursor<'_> {
    fn own_priority(&self) -> Option<i32> {
        match self.next.as_ref()?.queue() {
            ListedQueue::Priority(priority) => Some(priority),
            ListedQueue::Element(..) => None,
        }
    }
}

impl<'a> Pass<'a> {
    fn wants_more(&self) -> bool {
        self.locked.len() < self.fetch.most && self.room > 0
    }

    /// The next instance may be on another node, which has its own share of the topic's limits.
    fn may_ask_again(&self, topic: &Name) -> bool {
        let tries = if self.actors.storage.cluster().is_some() { REFUSALS_IN_A_CLUSTER } else { 1 };
        self.refused.iter().filter(|(refused, _)| refused == topic).count() < tries
    }

    fn selector(&self, filter: &JobFilter) -> TreeSelector<'a> {
        TreeSelector::new(self.actors, filter.business_key.as_ref(), &filter.having)
    }

    async fn cursor(&self, select: Select<Jobs>, filter: &JobFilter) -> Result<TopicCursor<'a>> {
        let storage = &self.actors.storage;
        let mut rest = match self.selector(filter).roots(true).await? {
            Some(roots) => {
                let mut rows = Vec::new();
                for root in roots {
                    rows.extend(storage.rows(select.clone().of_root(Some(root))).await?);
                }
                rows.sort_by_key(|row| sign_of(select.0.order) * row.0.at);
                Scan::of_rows(&*storage.store, rows)
            }
            None => storage.scan(select.limit(self.fetch.most.max(8))),
        };
        Ok(TopicCursor { next: rest.next().await?, rest, filter: filter.clone() })
    }

    async fn lock_by_priority(&mut self) -> Result<()> {
        let catalog = self.actors.catalog.current().await?;
        let (mut declared, mut own) = (BTreeMap::<i64, Vec<JobFilter>>::new(), Vec::new());
        for filter in &self.fetch.topics {
            own.push(self.cursor(Jobs::by_priority(&filter.topic), filter).await?);
            let filter = JobFilter { own_priority: OwnPriority::Exactly(None), ..filter.clone() };
            let mut priorities = catalog.priorities(&filter.topic).into_iter();
            declared.entry(priorities.next().unwrap_or_default()).or_default().push(filter.clone());
            for priority in priorities {
                let above = JobFilter { least_priority: Some(priority), ..filter.clone() };
                declared.entry(priority).or_default().push(above);
            }
        }
        while self.wants_more()
            && let Some((priority, filters)) = declared.pop_last()
        {
            self.lock_by_own_priority(&mut own, priority).await?;
            self.lock_in_turn(&filters).await?;
        }
        self.lock_by_own_priority(&mut own, i64::MIN).await
    }

    async fn lock_by_own_priority(
        &mut self,
        topics: &mut [TopicCursor<'_>],
        least: i64,
    ) -> Result<()> {
        while self.wants_more()
            && let Some(topic) = topics.iter_mut().max_by_key(|it| it.own_priority())
            && let Some((row, priority)) = topic.next.as_ref().zip(topic.own_priority())
            && i64::from(priority) >= least
        {
            let own_priority = OwnPriority::Exactly(Some(priority));
            self.lock_in(row.root(), JobFilter { own_priority, ..topic.filter.clone() }).await?;
            topic.next = match self.may_ask_again(&topic.filter.topic) {
                true => topic.rest.next().await?,
                false => None,
            };
        }
        Ok(())
    }

    async fn lock_in_turn(&mut self, filters: &[JobFilter]) -> Result<()> {
        let (mut topics, sign) = (Vec::new(), sign_of(self.fetch.order));
        for filter in filters {
            let rows = Jobs::by_turn(&filter.topic).with(|query| query.order = self.fetch.order);
            topics.push(self.cursor(rows, filter).await?);
        }
        while self.wants_more()
            && let waiting = topics.iter_mut().filter(|it| it.next.is_some())
            && let Some(topic) =
                waiting.min_by_key(|it| it.next.as_ref().map(|row| sign * row.0.at))
            && let Some(row) = topic.next.take()
        {
            let catalog = &self.actors.catalog;
            if let ListedQueue::Element(id, node) = row.queue()
                && topic
                    .filter
                    .admits(id, || Some(catalog.cached().node(id, node)?.job()?.priority))
            {
                self.lock_in(row.root(), topic.filter.clone()).await?;
            }
            if self.wants_more() && self.may_ask_again(&topic.filter.topic) {
                topic.next = topic.rest.next().await?;
            }
        }
        Ok(())
    }

    async fn lock_in(&mut self, root: u64, filter: JobFilter) -> Result<()> {
        if !self.selector(&filter).may_admit(root).await?
            || !self.actors.catalog.admits_tree(self.tenants, root).await?
        {
            return Ok(());
        }
        let topic = filter.topic.clone();
        let (worker, most) = (self.fetch.worker.clone(), self.fetch.most - self.locked.len());
        let request = LockJobs { worker, filter, most, room: self.room };
        match ask(self.actors, InstanceId::of_root(root), request).await {
            Ok(Locked { jobs, weight, refusal }) => {
                self.room = self.room.saturating_sub(weight);
                self.locked.extend(jobs);
                self.refused.extend(refusal.map(|why| (topic, why)));
            }
            Err(error) if error.is_transient() => return Err(error),
            Err(error) if error.kind() == ErrorKind::Unknown => {}
            // One damaged instance must not keep workers from all those behind it.
            Err(error) => tracing::warn!(%error, "an instance's jobs cannot be locked"),
        }
        Ok(())
    }
}

fn sign_of(order: Order) -> i64 {
    if order == Order::TimeDescending { -1 } else { 1 }
}
