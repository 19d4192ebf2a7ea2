//! Brings to this node the instances whose jobs it has handlers for, and their owners have not.

use std::sync::Arc;

use futures_util::future::join_all;
use rustc_hash::FxHashSet;
use thresher_runtime::InstanceId;
use thresher_store::ClusterNodeId;

use crate::actor::Actors;
use crate::catalog::CatalogSnapshot;
use crate::error::{RequestError, Result};
use crate::handler::Handlers;
use crate::request::{HandOver, ReadSummary};
use crate::storage::Scan;
use crate::tables::{Jobs, ListedQueue, Row, Table};
use crate::{peers, routing};

pub(crate) struct Rebalancer<'a> {
    actors: &'a Arc<Actors>,
    queues: Scan<'a, Jobs>,
}

impl<'a> Rebalancer<'a> {
    pub(crate) fn new(actors: &'a Arc<Actors>) -> Self {
        Self { actors, queues: actors.storage.scan(Jobs::all()) }
    }

    /// One page of queues a call keeps the search cheap, however many jobs wait for workers. An
    /// instance whose owner has the handlers is among the `due`.
    pub(crate) async fn claim_some(&mut self, due: &FxHashSet<u64>) -> Result<()> {
        let Actors { storage, catalog, handlers, registry, .. } = &**self.actors;
        let Some(cluster) = storage.cluster().filter(|_| !handlers.is_empty()) else {
            return Ok(());
        };
        let mut page = self.queues.next_page().await?;
        if page.is_empty() {
            self.queues = storage.scan(Jobs::all());
            page = self.queues.next_page().await?;
        }
        let catalog = catalog.cached();
        let handled = page.iter().filter(|row| has_handler(handlers, &catalog, row));
        let mut roots: Vec<_> = handled.map(Row::root).collect();
        roots.dedup();
        roots.retain(|root| !due.contains(root) && !registry.contains(*root));
        let claims = join_all(roots.into_iter().map(|root| claim(self.actors, root, cluster.id())));
        // A silent owner must not hold up the timers, and what fails now is found again.
        drop(tokio::time::timeout(peers::POLL, claims).await);
        Ok(())
    }
}

async fn claim(actors: &Arc<Actors>, root: u64, this_node: ClusterNodeId) {
    let id = InstanceId::of_root(root);
    if let Err(RequestError::OwnedBy(owner)) = actors.send(id, ReadSummary { id }).await
        && routing::forward(&actors.storage, owner, id, HandOver { to: this_node.0 }).await.is_ok()
    {
        drop(actors.send(id, ReadSummary { id }).await);
    }
}

pub(crate) fn has_handler(handlers: &Handlers, catalog: &CatalogSnapshot, row: &Row<Jobs>) -> bool {
    let ListedQueue::Element(definition, node) = row.queue() else { return false };
    catalog.node(definition, node).is_some_and(|node| handlers.find(node, row.name()).is_some())
}
