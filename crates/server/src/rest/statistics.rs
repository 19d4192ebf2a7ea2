//! Where the running instances stand.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use thresher::{Definition, Incident, IncidentFilter, InstanceFilter, InstanceState};
use utoipa::{IntoParams, ToSchema};

use super::definition::{self, ProcessDefinition};
use super::problem::Result;
use super::search::source;
use super::wire::{At, Flag, Params};
use super::{incident, instance_search};
use crate::memory::Json;
use crate::state::App;

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Wanted {
    /// Counts the engine's own steps that have failed.
    #[param(value_type = Option<bool>)]
    failed_jobs: Option<Flag>,
    /// Counts the open incidents of each type.
    #[serde(alias = "rootIncidents")]
    #[param(value_type = Option<bool>)]
    incidents: Option<Flag>,
    /// Counts the open incidents of this type.
    incidents_for_type: Option<String>,
}

#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Failures {
    failed_jobs: u64,
    incidents: Vec<IncidentCount>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct IncidentCount {
    incident_type: &'static str,
    incident_count: u64,
}

impl Wanted {
    async fn failures<K: Ord>(
        &self,
        app: &App,
        filter: IncidentFilter,
        key: fn(&Incident) -> K,
    ) -> Result<BTreeMap<K, Failures>> {
        let [of_jobs, of_all] =
            [self.failed_jobs, self.incidents].map(|flag| matches!(flag, Some(Flag(true))));
        let (mut all, mut open) =
            (BTreeMap::<K, Failures>::new(), incident::within(app, None, filter));
        while (of_jobs || of_all || self.incidents_for_type.is_some())
            && let Some(it) = open.next().await
        {
            let it = match it {
                Err(problem) if problem.damage().is_some() => continue,
                it => it?,
            };
            let (failures, incident_type) =
                (all.entry(key(&it)).or_default(), incident::type_of(&it));
            failures.failed_jobs += u64::from(of_jobs && it.job.is_none());
            if of_all || self.incidents_for_type.as_deref() == Some(incident_type) {
                match failures
                    .incidents
                    .iter_mut()
                    .find(|count| count.incident_type == incident_type)
                {
                    Some(count) => count.incident_count += 1,
                    None => {
                        failures.incidents.push(IncidentCount { incident_type, incident_count: 1 })
                    }
                }
            }
        }
        Ok(all)
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct DefinitionStatistics {
    id: String,
    instances: u64,
    #[serde(flatten)]
    failures: Failures,
    definition: ProcessDefinition,
}

/// The running instances of each version of each process.
#[utoipa::path(get, path = "/process-definition/statistics", params(Wanted),
    responses((status = 200, body = Vec<DefinitionStatistics>)))]
pub(super) async fn of_definitions(
    app: App,
    Params(wanted): Params<Wanted>,
) -> Result<Json<Vec<DefinitionStatistics>>> {
    let mut failures =
        wanted.failures(&app, IncidentFilter::default(), |it| it.place.definition).await?;
    let running = InstanceFilter::default().state(InstanceState::Active).with_called();
    let called = instance_search::repeated_calls(&app, running.clone());
    let mut instances = source::instances(&app.engine, running).chain(called);
    let mut counts = BTreeMap::<_, u64>::new();
    while let Some(summary) = instances.next().await {
        match summary {
            Err(problem) if problem.damage().is_some() => {}
            summary => *counts.entry(summary?.definition).or_default() += 1,
        }
    }
    let each = app.engine.definitions().await?.into_iter().map(|it| DefinitionStatistics {
        id: definition::id_of(&it),
        instances: counts.get(&it.id()).copied().unwrap_or_default(),
        failures: failures.remove(&it.id()).unwrap_or_default(),
        definition: ProcessDefinition::new(&app, &it),
    });
    Ok(Json(each.collect()))
}

#[derive(Serialize, ToSchema)]
pub(super) struct ActivityStatistics {
    id: String,
    /// The tokens on it.
    instances: u64,
    #[serde(flatten)]
    failures: Failures,
}

async fn elements(
    app: &App,
    definition: &Definition,
    wanted: &Wanted,
) -> Result<Json<Vec<ActivityStatistics>>> {
    let filter = IncidentFilter::default().definition(definition.id());
    let mut failures = wanted.failures(app, filter, |it| it.place.element.clone()).await?;
    let each =
        app.engine.occupancy(definition.id()).await?.into_iter().map(|(element, occupancy)| {
            ActivityStatistics {
                failures: failures.remove(&element).unwrap_or_default(),
                id: element.into(),
                instances: occupancy.tokens,
            }
        });
    Ok(Json(each.collect()))
}

/// What stands on each element of one version of a process.
#[utoipa::path(get, path = "/process-definition/{id}/statistics", params(Wanted),
    responses((status = 200, body = Vec<ActivityStatistics>)))]
pub(super) async fn of_elements(
    app: App,
    At(id): At<String>,
    Params(wanted): Params<Wanted>,
) -> Result<Json<Vec<ActivityStatistics>>> {
    elements(&app, &definition::named(&app, &id).await?, &wanted).await
}

/// What stands on each element of the latest version of a process.
#[utoipa::path(get, path = "/process-definition/key/{key}/statistics", params(Wanted),
    responses((status = 200, body = Vec<ActivityStatistics>)))]
pub(super) async fn of_latest_elements(
    app: App,
    At(key): At<String>,
    Params(wanted): Params<Wanted>,
) -> Result<Json<Vec<ActivityStatistics>>> {
    elements(&app, &app.engine.latest(&key).await?, &wanted).await
}
