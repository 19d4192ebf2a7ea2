//! Lists and counts of instances, tasks, incidents, jobs and receivers.

mod conditions;
mod incidents;
mod instances;
mod jobs;
mod plan;
mod receivers;
mod tasks;

use std::sync::Arc;

use thresher_data_plane::Name;
use thresher_runtime::{DefinitionId, InstanceId, Place};

pub use self::incidents::IncidentFilter;
pub use self::instances::{InstanceFilter, InstanceOrder};
pub use self::jobs::JobFilter;
pub use self::tasks::{TaskFilter, TaskOrder};
use crate::actor::Actors;
use crate::error::Result;
use crate::request::ReadSummary;
use crate::search;
use crate::tables::Instances;

/// Whether an instance is in the call tree that a filter names, if it names one.
pub(super) fn is_in(tree: Option<InstanceId>, instance: InstanceId) -> bool {
    tree.is_none_or(|tree| tree.root().refers_to(instance.root()))
}

pub(super) fn root_number(tree: Option<InstanceId>) -> Option<u64> {
    tree.map(|id| id.numbers().0)
}

/// The process that a filter names, itself or by one of its versions.
async fn process_of(
    actors: &Actors,
    process: Option<&Name>,
    definition: Option<DefinitionId>,
) -> Result<Option<Name>> {
    let Some(definition) = definition.filter(|_| process.is_none()) else {
        return Ok(process.cloned());
    };
    let catalog = actors.catalog.current().await?;
    Ok(Some(catalog.definition(definition).map(|it| it.process_id().clone()).unwrap_or_default()))
}

/// Whether a task or an incident is where a filter asks for.
async fn is_at(
    actors: &Actors,
    place: &Place,
    process: Option<&Name>,
    definition: Option<DefinitionId>,
    element: Option<&Name>,
) -> Result<bool> {
    Ok(definition.is_none_or(|it| it == place.definition)
        && element.is_none_or(|it| *it == place.element)
        && (process.is_none()
            || process_of(actors, None, Some(place.definition)).await?.as_ref() == process))
}

/// Whether the nearest instance that has a business key, from this one outwards, has the one given.
async fn has_business_key(
    actors: &Arc<Actors>,
    instance: InstanceId,
    key: Option<&Name>,
) -> Result<bool> {
    let mut next = key.map(|_| instance);
    while let Some(id) = next {
        let summary = match actors.storage.find::<Instances>(id.numbers()).await? {
            Some(stored) => Some(stored.summary),
            None => search::read(actors, id.root(), ReadSummary { id }).await?.flatten(),
        };
        next = match summary {
            Some(summary) if summary.business_key.is_some() => {
                return Ok(summary.business_key.as_ref() == key);
            }
            Some(summary) => summary.caller,
            None => (!id.is_root()).then(|| id.root()),
        };
    }
    Ok(key.is_none())
}
