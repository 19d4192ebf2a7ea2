//! Open incidents.

use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use thresher::{IncidentFilter, IncidentId, IncidentState, InstanceId};
use utoipa::ToSchema;

use super::definition;
use super::problem::{Problem, Result};
use super::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use super::wire::{Id, Null, Stamp};
use crate::access::Identity;
use crate::memory::Json;
use crate::state::App;

const OF_EXTERNAL_TASK: &str = "failedExternalTask";
const OF_JOB: &str = "failedJob";

/// An instance has the incidents of all that it called, as it has in Camunda.
pub(super) fn within(
    app: &App,
    named: Option<InstanceId>,
    filter: IncidentFilter,
) -> Items<'_, thresher::Incident> {
    let is_its = move |incident: thresher::Incident| async move {
        let Some(named) = named.filter(|id| !id.is_root()) else { return Ok(Some(incident)) };
        let mut next = Some(incident.place.instance);
        while let Some(id) = next.filter(|id| !named.refers_to(*id)) {
            next =
                source::existing(app.engine.instance(id).summary().await)?.and_then(|it| it.caller);
        }
        Ok(next.map(|_| incident))
    };
    let filter = named.into_iter().fold(filter.state(IncidentState::Open), IncidentFilter::in_tree);
    source::incidents(&app.engine, filter).try_filter_map(is_its).boxed()
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Incident {
    pub(super) id: String,
    /// `failedExternalTask` or `failedJob`.
    pub(super) incident_type: &'static str,
    pub(super) incident_message: String,
    pub(super) incident_timestamp: Stamp,
    /// The id of the external task or the job whose retries resolve it.
    configuration: String,
    pub(super) activity_id: String,
    pub(super) failed_activity_id: String,
    pub(super) execution_id: String,
    pub(super) process_instance_id: String,
    pub(super) process_definition_id: String,
    cause_incident_id: String,
    root_cause_incident_id: String,
    job_definition_id: Null,
    annotation: Null,
    pub(super) tenant_id: Option<String>,
    /// The nearest loop or fan-out that it is in.
    fan_out_id: Option<String>,
    /// The iteration of that.
    ordinal: Option<u64>,
}

impl Incident {
    pub(super) async fn of(app: &App, incident: thresher::Incident) -> Result<Self> {
        let definition = app.engine.definition(incident.place.definition).await?;
        let incident_type = type_of(&incident);
        let thresher::Incident { id, place, job, iteration, .. } = incident;
        Ok(Self {
            id: id.to_string(),
            incident_type,
            incident_message: incident.message,
            incident_timestamp: Stamp(incident.opened),
            configuration: job.map_or_else(|| id.to_string(), |job| job.to_string()),
            activity_id: place.element.to_string(),
            failed_activity_id: place.element.to_string(),
            execution_id: incident.token.to_string(),
            process_instance_id: place.instance.to_string(),
            process_definition_id: definition::id_of(&definition),
            cause_incident_id: id.to_string(),
            root_cause_incident_id: id.to_string(),
            job_definition_id: Null,
            annotation: Null,
            tenant_id: definition.tenant().map(Into::into),
            fan_out_id: iteration.as_ref().map(|it| it.token.to_string()),
            ordinal: iteration.map(|it| it.ordinal),
        })
    }
}

impl Listed for Incident {
    const PATH: &str = "/incident";
    const ABOUT: &str = "open incidents, oldest first";
    const FILTERS: Filters<Self> = &[
        ("incidentId", Filter::Id(|it| Some(&it.id))),
        ("incidentType", Filter::Is(|it| Some(it.incident_type))),
        ("incidentMessage", Filter::Is(|it| Some(&it.incident_message))),
        ("incidentMessageLike", Filter::Like(|it| Some(&it.incident_message))),
        ("configuration", Filter::Is(|it| Some(&it.configuration))),
        ("activityId", Filter::Is(|it| Some(&it.activity_id))),
        ("failedActivityId", Filter::Is(|it| Some(&it.failed_activity_id))),
        ("executionId", Filter::Id(|it| Some(&it.execution_id))),
        ("processInstanceId", Filter::Own("Of this instance, and those that it called.")),
        ("processDefinitionId", Filter::Is(|it| Some(&it.process_definition_id))),
        ("fanOutId", Filter::Id(|it| it.fan_out_id.as_deref())),
        ("incidentTimestampBefore", Filter::Before(|it| Some(it.incident_timestamp))),
        ("incidentTimestampAfter", Filter::After(|it| Some(it.incident_timestamp))),
    ];
    const ORDERS: Orders<Self> = &[
        ("incidentId", |a, b| a.id.cmp(&b.id)),
        ("incidentTimestamp", |a, b| a.incident_timestamp.cmp(&b.incident_timestamp)),
        ("incidentType", |a, b| a.incident_type.cmp(b.incident_type)),
        ("incidentMessage", |a, b| a.incident_message.cmp(&b.incident_message)),
        ("activityId", |a, b| a.activity_id.cmp(&b.activity_id)),
        ("processInstanceId", |a, b| a.process_instance_id.cmp(&b.process_instance_id)),
    ];

    fn tenant(&self) -> Option<&str> {
        self.tenant_id.as_deref()
    }

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let filter = filter(app, search, "incidentTimestamp").await?;
        Ok(within(app, search.instance(), filter)
            .and_then(|incident| Self::of(app, incident))
            .boxed())
    }

    async fn is_sorted(_: &App, search: &Search<Self>) -> Result<bool> {
        Ok(matches!(search.order(), Some(("incidentTimestamp", _))) && search.instance().is_none())
    }

    async fn count(app: &App, _: &Identity, search: &Search<Self>) -> Result<Option<u64>> {
        if !search.has_only(&[
            "activityId",
            "processDefinitionId",
            "incidentTimestampAfter",
            "incidentTimestampBefore",
        ]) {
            return Ok(None);
        }
        let filter = filter(app, search, "incidentTimestamp").await?.state(IncidentState::Open);
        Ok(Some(app.engine.count_incidents(&filter).await?))
    }
}

/// `time` is the list's name for when an incident opened.
pub(super) async fn filter<T: Listed>(
    app: &App,
    search: &Search<T>,
    time: &str,
) -> Result<IncidentFilter> {
    let mut filter = search
        .text("activityId")
        .into_iter()
        .fold(IncidentFilter::default(), IncidentFilter::element);
    filter = search.text("processDefinitionKey").into_iter().fold(filter, IncidentFilter::process);
    filter = search.definition(app).await?.into_iter().fold(filter, IncidentFilter::definition);
    filter = search
        .period(&format!("{time}After"), &format!("{time}Before"))
        .into_iter()
        .fold(filter, IncidentFilter::opened);
    Ok(search.order().into_iter().fold(filter, |filter, (_, direction)| filter.sorted(direction)))
}

pub(super) fn type_of(incident: &thresher::Incident) -> &'static str {
    if incident.job.is_some() { OF_EXTERNAL_TASK } else { OF_JOB }
}

pub(super) async fn if_open(app: &App, id: IncidentId) -> Result<thresher::Incident> {
    let incident =
        Some(app.engine.incident(id).await?).filter(|it| it.state == IncidentState::Open);
    incident.ok_or_else(|| Problem::not_found(format!("incident {id} is closed")))
}

/// One open incident.
#[utoipa::path(get, path = "/incident/{id}", responses((status = 200, body = Incident)))]
pub(super) async fn get(app: App, Id(id): Id<IncidentId>) -> Result<Json<Incident>> {
    Incident::of(&app, if_open(&app, id).await?).await.map(Json)
}

/// Refuses, as Camunda does for these types, and says how to resolve the incident.
#[utoipa::path(delete, path = "/incident/{id}", responses())]
pub(super) async fn delete(app: App, Id(id): Id<IncidentId>) -> Result<()> {
    let route = match if_open(&app, id).await?.job {
        Some(job) => format!("/external-task/{job}/retries"),
        None => format!("/job/{id}/retries"),
    };
    Err(Problem::invalid(format!("an incident is resolved by a retry: PUT {route}")))
}
