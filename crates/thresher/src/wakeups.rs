//! Loads the instances that have something to do.
//!
//! An instance in memory minds its own timers. This is for the others: those that were evicted,
//! those of an engine that crashed, and those of a node that died.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use rustc_hash::FxHashSet;
use thresher_data_plane::Timestamp;
use thresher_runtime::InstanceId;

use crate::actor::Actors;
use crate::error::{RequestError, Result};
use crate::idle::{TaskState, TrackedTask};
use crate::rebalance::{Rebalancer, has_handler};
use crate::request::ReadSummary;
use crate::storage::RETRY_PAUSE;
use crate::tables::{Due, Jobs, Row, Table, Unindexed};

/// How often timers are looked for while a backlog is being loaded.
const TIMER_POLL: Duration = Duration::from_millis(250);

pub(crate) async fn run(actors: Arc<Actors>, task: TrackedTask) {
    let Actors { notifier, clock, .. } = &*actors;
    let mut has_found_jobs = actors.handlers.is_empty();
    let mut rebalancer = Rebalancer::new(&actors);
    loop {
        let pass = async {
            let due = wake_due(&actors).await?;
            if has_found_jobs {
                return rebalancer.claim_some(&due).await;
            }
            wake_for_handlers(&actors).await.map(|are_loaded| has_found_jobs = are_loaded)
        };
        if let Err(error) = pass.await {
            tracing::warn!(%error, "timers and recovery have to wait for the store");
            notifier.wakeups.set(clock.after(RETRY_PAUSE));
        }
        task.wait(TaskState::Idle, notifier.wakeups.wait(clock)).await;
    }
}

/// Returns false where one of them is worth another try.
async fn wake(actors: &Arc<Actors>, mut roots: Vec<u64>) -> Result<bool> {
    if let Some(cluster) = actors.storage.cluster().filter(|_| !roots.is_empty()) {
        roots = cluster.acquirable(roots).await?;
    }
    // An actor that cannot be loaded says so itself, and asks for another wakeup.
    let ids = roots.into_iter().map(InstanceId::of_root);
    let answers = join_all(ids.map(|id| actors.send(id, ReadSummary { id }))).await;
    Ok(answers.iter().all(|answer| match answer {
        Ok(_) | Err(RequestError::OwnedBy(_)) => true,
        Err(RequestError::Failed(error)) => !error.is_transient(),
        Err(RequestError::NotAttempted | RequestError::Conflict) => false,
    }))
}

/// Returns the instances that were at work or due. Those that a crash interrupted come first, and then the
/// oldest timers. Either can take long to load, so the timers behind them are looked after meanwhile.
async fn wake_due(actors: &Arc<Actors>) -> Result<FxHashSet<u64>> {
    let pause = || actors.clock.sleep_until(Some(actors.clock.after(TIMER_POLL)));
    let overdue_timers = async {
        loop {
            pause().await;
            wake_in_order(actors).await?;
        }
    };
    let mut since = actors.clock.now();
    let new_timers = async {
        loop {
            pause().await;
            let mut scan = actors.storage.scan(Due::later_than(since));
            since = actors.clock.now();
            wake(actors, unloaded(actors, &scan.next_page().await?, since)).await?;
        }
    };
    let all = async {
        let mut roots = wake_at_work(actors).await?;
        roots.extend(wake_in_order(actors).await?);
        Ok(roots)
    };
    tokio::select! {
        biased;
        roots = all => roots,
        failure = overdue_timers => failure,
        failure = new_timers => failure,
    }
}

/// The instances of these rows that are due and not in memory.
fn unloaded(actors: &Actors, page: &[Row<Due>], now: Timestamp) -> Vec<u64> {
    let due = page.iter().take_while(|row| row.time() <= now).map(Row::root);
    due.filter(|root| !actors.registry.contains(*root)).collect()
}

/// A page at a time, so that a backlog does not all come into memory at once.
async fn wake_at_work(actors: &Arc<Actors>) -> Result<FxHashSet<u64>> {
    let (mut roots, mut scan) = (FxHashSet::default(), actors.storage.scan(Unindexed::at_work()));
    while let page @ [_, ..] = &scan.next_page().await?[..] {
        roots.extend(page.iter().map(Row::root));
        let unloaded = page.iter().map(Row::root).filter(|root| !actors.registry.contains(*root));
        wake(actors, unloaded.collect()).await?;
    }
    Ok(roots)
}

/// The same for the instances whose deadlines have come.
async fn wake_in_order(actors: &Arc<Actors>) -> Result<FxHashSet<u64>> {
    let (mut roots, mut scan) = (FxHashSet::default(), actors.storage.scan(Due::earliest()));
    loop {
        let (page, now) = (scan.next_page().await?, actors.clock.now());
        roots.extend(page.iter().take_while(|row| row.time() <= now).map(Row::root));
        wake(actors, unloaded(actors, &page, now)).await?;
        let next = page.iter().map(Row::time).find(|due| *due > now);
        if next.inspect(|next| actors.notifier.wakeups.set(*next)).is_some() || page.is_empty() {
            return Ok(roots);
        }
    }
}

/// Jobs that waited for workers under an earlier engine may have handlers under this one. Returns
/// whether all their instances have committed that, and so are at work from now on.
async fn wake_for_handlers(actors: &Arc<Actors>) -> Result<bool> {
    let (catalog, mut scan) = (actors.catalog.current().await?, actors.storage.scan(Jobs::all()));
    let mut are_loaded = true;
    while let page @ [_, ..] = &scan.next_page().await?[..] {
        let handled = page.iter().filter(|row| has_handler(&actors.handlers, &catalog, row));
        are_loaded &= wake(actors, handled.map(Row::root).collect()).await?;
    }
    Ok(are_loaded)
}
