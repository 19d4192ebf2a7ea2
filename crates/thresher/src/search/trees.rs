//! What the indexes know of one call tree, and which trees may have a key or a variable.
//!
//! An engine without a store writes none of these indexes. All its instances are in memory, so it
//! asks them.

use std::collections::BTreeSet;
use std::sync::Arc;

use thresher_data_plane::{Map, Name, Value};
use thresher_runtime::{InstanceId, InstanceState, Inventory};
use thresher_store::Query;

use super::{Direction, Intersection, Sequence};
use crate::actor::Actors;
use crate::error::Result;
use crate::request::{Forwardable, ReadInventory, ReadVariable};
use crate::routing::ask;
use crate::tables::{BusinessKeys, Field, Instances, Select, Variables};

/// With more candidates than this, it is cheaper to test those that come along.
const MOST_CANDIDATES: usize = 256;

/// Asks a tree that may be gone by now. One that is not in memory is read, and not taken over.
pub(crate) async fn read<R: Forwardable>(
    actors: &Arc<Actors>,
    root: InstanceId,
    request: R,
) -> Result<Option<R::Answer>> {
    let answer = match actors.settings.is_volatile || actors.registry.contains(root.numbers().0) {
        true => ask(actors, root, request).await,
        false => actors.ask_committed(root, request).await,
    };
    match answer {
        Err(error) if error.is_gone() => Ok(None),
        answer => answer.map(Some),
    }
}

pub(crate) async fn inventory(actors: &Arc<Actors>, root: u64) -> Result<Inventory> {
    Ok(read(actors, InstanceId::of_root(root), ReadInventory {}).await?.unwrap_or_default())
}

async fn has_repeated_calls(actors: &Actors, root: u64) -> Result<bool> {
    let marker = Field::RepeatedCalls.all().of_root(Some(root)).with(|query| query.id = Some(0));
    Ok(actors.storage.first(marker).await?.is_some())
}

/// One of an instance's own variables. The instance is read only where the index lacks the value.
pub(crate) async fn variable(
    actors: &Arc<Actors>,
    instance: InstanceId,
    name: &Name,
) -> Result<Option<Value>> {
    let (storage, is_volatile) = (&actors.storage, actors.settings.is_volatile);
    if !is_volatile {
        let row = storage.first(Select::<Variables>::of_instance(instance, name.clone())).await?;
        match row.map(|row| row.body()).transpose()? {
            Some(value) if Variables::can_hold(&value) => return Ok(Some(value)),
            None if instance.is_root()
                || !has_repeated_calls(actors, instance.numbers().0).await? =>
            {
                return Ok(None);
            }
            _ => {}
        }
    }
    let running =
        read(actors, instance.root(), ReadVariable { id: instance, name: name.clone() }).await?;
    Ok(match running.flatten() {
        Some(own) => own.get(name).cloned(),
        None => storage
            .find::<Instances>(instance.numbers())
            .await?
            .and_then(|it| it.variables.get(name).cloned()),
    })
}

/// Narrows work down to the call trees in which some instance may have a key and these variables.
pub(crate) struct TreeSelector<'a> {
    actors: &'a Actors,
    conditions: Vec<Query>,
}

impl<'a> TreeSelector<'a> {
    pub(crate) fn new(actors: &'a Actors, business_key: Option<&Name>, having: &Map) -> Self {
        let variables = having.iter().map(|(name, value)| Variables::with(name, value).0.0);
        let all = business_key.map(|key| BusinessKeys::select(key).0).into_iter().chain(variables);
        Self { actors, conditions: all.filter(|_| !actors.settings.is_volatile).collect() }
    }

    /// All such trees, if they are few.
    pub(crate) async fn roots(&self, only_running: bool) -> Result<Option<BTreeSet<u64>>> {
        let active = InstanceState::Active;
        let running = only_running
            .then(|| vec![Instances::select(Some(active), false).0, Instances::called(active).0]);
        for condition in &self.conditions {
            let conditions = [vec![condition.clone()]].into_iter().chain(running.clone()).collect();
            if let Some(mut roots) = self.few(conditions).await? {
                let Some(others) = self.few(vec![vec![Field::RepeatedCalls.all().0]]).await? else {
                    break;
                };
                roots.extend(others);
                return Ok(Some(roots));
            }
        }
        Ok(None)
    }

    async fn few(&self, conditions: Vec<Vec<Query>>) -> Result<Option<BTreeSet<u64>>> {
        let store = &*self.actors.storage.store;
        let mut found =
            Intersection::new(store, conditions, Sequence::Time, Direction::Ascending, None);
        let mut roots = BTreeSet::new();
        for _ in 0..=MOST_CANDIDATES {
            let Some((_, root, _)) = found.next().await? else { return Ok(Some(roots)) };
            roots.insert(root);
        }
        Ok(None)
    }

    pub(crate) async fn may_admit(&self, root: u64) -> Result<bool> {
        for condition in &self.conditions {
            let mut query = Query::of(condition.table, root);
            query.name.clone_from(&condition.name);
            let rows = self.actors.storage.store.rows(&query.limit(MOST_CANDIDATES)).await?;
            if rows.len() < MOST_CANDIDATES
                && !rows.iter().any(|row| Some(&row.label) == condition.label.as_ref())
            {
                return has_repeated_calls(self.actors, root).await;
            }
        }
        Ok(true)
    }
}
