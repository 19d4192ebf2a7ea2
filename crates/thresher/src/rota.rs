//! Brings back the instances that need attention, and forgets those that ended long enough ago.
//!
//! An instance in memory minds its own timers. The rota is for the others: those that were
//! evicted, those of an engine that crashed, and those of a node that died.

use std::sync::Arc;

use futures_util::future::join_all;
use rustc_hash::FxHashSet;
use thresher_data_plane::Timestamp;
use thresher_runtime::InstanceId;
use thresher_store::{Batch, List, NodeId, Query, Row};

use crate::activity::{Level, Presence};
use crate::actor::Miss;
use crate::alarm::Alarm;
use crate::catalog::Edition;
use crate::request::{Cede, ReadSummary, ask};
use crate::rows::{self, Scan};
use crate::shared::{RETRY_PAUSE, Shared};
use crate::{Result, actor, clock, cluster};

#[derive(Debug, Default)]
pub(crate) struct Rota(Alarm);

impl Rota {
    /// Has it look at the store no later than this.
    pub(crate) fn expect(&self, at: Timestamp) {
        self.0.set(at);
    }

    pub(crate) fn note_ending(&self, shared: &Shared, at: Timestamp) {
        shared.settings.retention.inspect(|retention| self.expect(clock::later(at, *retention)));
    }
}

pub(crate) async fn run(shared: Arc<Shared>, presence: Presence) {
    let mut has_found_jobs = shared.handlers.is_empty();
    let mut patrol = job_rows(&shared);
    loop {
        let round = async {
            let due = wake_due(&shared).await?;
            if !has_found_jobs {
                has_found_jobs = wake_for_handlers(&shared).await?;
            } else if let Some(cluster) = shared.store.cluster()
                && !shared.handlers.is_empty()
            {
                go_on_patrol(&shared, &mut patrol, cluster.id(), due).await?;
            }
            forget_ended(&shared).await
        };
        if let Err(error) = round.await {
            tracing::warn!(%error, "timers and recovery have to wait for the store");
            shared.rota.expect(shared.clock.after(RETRY_PAUSE));
        }
        presence.rest(Level::Resting, shared.rota.0.wait(&shared.clock)).await;
    }
}

/// A page at a time, so that a backlog does not all come into memory at once.
/// Returns false where one of them is worth another try.
async fn wake(shared: &Arc<Shared>, rows: impl Iterator<Item = &Row>) -> Result<bool> {
    let mut roots: Vec<_> = rows.map(|row| row.key.instance).collect();
    if let Some(cluster) = shared.store.cluster().filter(|_| !roots.is_empty()) {
        roots = cluster.attainable(roots).await?;
    }
    let loads = roots.into_iter().map(|root| {
        // An actor that cannot be loaded says so itself, and asks for another visit.
        let id = InstanceId::of_root(root);
        actor::send(shared, id, ReadSummary { id })
    });
    Ok(join_all(loads).await.iter().all(|answer| match answer {
        Ok(_) | Err(Miss::Elsewhere(_)) => true,
        Err(Miss::Failed(error)) => !error.is_passing(),
        Err(Miss::Again | Miss::Conflict) => false,
    }))
}

/// Returns the instances that were due.
async fn wake_due(shared: &Arc<Shared>) -> Result<FxHashSet<u64>> {
    let mut roots = FxHashSet::default();
    let mut scan = Scan::new(&*shared.store, rows::by_time(List::Due));
    loop {
        let (page, now) = (scan.next_page().await?, shared.clock.now());
        let due = page.iter().take_while(|row| rows::time(row) <= now);
        roots.extend(due.clone().map(|row| row.key.instance));
        wake(shared, due.filter(|row| !shared.registry.contains(row.key.instance))).await?;
        match page.iter().map(rows::time).find(|due| *due > now) {
            Some(next) => {
                shared.rota.expect(next);
                return Ok(roots);
            }
            None if page.is_empty() => return Ok(roots),
            None => {}
        }
    }
}

/// Jobs that waited for workers under an earlier engine may have handlers under this one. Returns
/// whether all their instances have committed that, and so are due from now on.
async fn wake_for_handlers(shared: &Arc<Shared>) -> Result<bool> {
    let (edition, mut scan) = (shared.edition().await?, job_rows(shared));
    let mut are_awake = true;
    while let page @ [_, ..] = &scan.next_page().await?[..] {
        are_awake &=
            wake(shared, page.iter().filter(|it| is_handled(shared, &edition, it))).await?;
    }
    Ok(are_awake)
}

/// Brings here the instances whose jobs this node has handlers for, and their owners have not. One
/// page a visit keeps the search cheap, however many jobs wait for workers. An instance whose owner
/// has the handlers is among the `due`.
async fn go_on_patrol<'a>(
    shared: &'a Arc<Shared>,
    scan: &mut Scan<'a>,
    own: NodeId,
    due: FxHashSet<u64>,
) -> Result<()> {
    // A scan ends with its last page, and also with an error.
    let mut page = scan.next_page().await?;
    if page.is_empty() {
        *scan = job_rows(shared);
        page = scan.next_page().await?;
    }
    let edition = shared.catalog.edition();
    let handled = page.iter().filter(|row| is_handled(shared, &edition, row));
    let mut roots: Vec<_> = handled.map(|row| row.key.instance).collect();
    roots.dedup();
    roots.retain(|root| !due.contains(root) && !shared.registry.contains(*root));
    let claims = join_all(roots.into_iter().map(|root| bring_here(shared, root, own)));
    // A silent owner must not hold up the timers, and what fails now is found again.
    drop(tokio::time::timeout(cluster::POLL, claims).await);
    Ok(())
}

async fn bring_here(shared: &Arc<Shared>, root: u64, own: NodeId) {
    let id = InstanceId::of_root(root);
    if let Err(Miss::Elsewhere(owner)) = actor::send(shared, id, ReadSummary { id }).await
        && cluster::forward(shared, owner, id, &Cede { heir: own.0 }).await.is_ok()
    {
        drop(ask(shared, id, ReadSummary { id }).await);
    }
}

fn job_rows(shared: &Shared) -> Scan<'_> {
    Scan::new(&*shared.store, Query::all(List::Jobs))
}

fn is_handled(shared: &Shared, edition: &Edition, row: &Row) -> bool {
    let (definition, node) = actor::listed_element(&row.key);
    let node = edition.definition(definition).and_then(|it| it.process().nodes().nth(node));
    node.is_some_and(|(_, node)| shared.handlers.find(node, &row.key.name).is_some())
}

async fn forget_ended(shared: &Shared) -> Result<()> {
    let Some(retention) = shared.settings.retention else { return Ok(()) };
    loop {
        let oldest = shared.store.rows(&rows::by_time(List::Ended).limit(rows::PAGE)).await?;
        let (now, expiry) = (shared.clock.now(), |row| clock::later(rows::time(row), retention));
        let mut batch = Batch::default();
        batch.purged.extend(oldest.iter().filter(|it| expiry(it) <= now).map(|it| it.key.instance));
        if batch.is_empty() {
            oldest.first().inspect(|row| shared.rota.expect(expiry(row)));
            return Ok(());
        }
        shared.store.commit(batch).await?;
    }
}
