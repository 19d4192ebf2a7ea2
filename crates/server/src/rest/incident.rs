//! Open incidents, and as Camunda's failed jobs those that no external task caused.

use std::future::ready;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use thresher::{IncidentChoice, IncidentFilter, IncidentId, IncidentState, InstanceId};
use utoipa::ToSchema;

use super::definition;
use super::external_task::actions::Retries;
use super::problem::{Problem, Result};
use super::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use super::wire::{Body, Id, Null, Stamp};
use crate::access::Identity;
use crate::state::App;

const OF_EXTERNAL_TASK: &str = "failedExternalTask";
const OF_JOB: &str = "failedJob";

/// The open incidents of one call tree, or of all.
pub(super) fn open(app: &App, tree: Option<InstanceId>) -> Items<'_, thresher::Incident> {
    source::paged(move |paging| async move {
        let filter = IncidentFilter::default().state(IncidentState::Open);
        app.engine.incidents(&tree.into_iter().fold(filter, IncidentFilter::in_tree), paging).await
    })
}

/// An instance has the incidents of all that it called, as it has in Camunda.
pub(super) fn within(app: &App, named: Option<InstanceId>) -> Items<'_, thresher::Incident> {
    let is_its = move |incident: thresher::Incident| async move {
        let Some(named) = named.filter(|id| !id.is_root()) else { return Ok(Some(incident)) };
        let mut next = Some(incident.place.instance);
        while let Some(id) = next.filter(|id| !named.refers_to(*id)) {
            next =
                source::existing(app.engine.instance(id).summary().await)?.and_then(|it| it.caller);
        }
        Ok(next.map(|_| incident))
    };
    open(app, named).try_filter_map(is_its).boxed()
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Incident {
    id: String,
    /// `failedExternalTask` or `failedJob`.
    incident_type: &'static str,
    incident_message: String,
    incident_timestamp: Stamp,
    /// The id of the external task or the job whose retries resolve it.
    configuration: String,
    activity_id: String,
    failed_activity_id: String,
    execution_id: String,
    process_instance_id: String,
    process_definition_id: String,
    cause_incident_id: String,
    root_cause_incident_id: String,
    job_definition_id: Null,
    annotation: Null,
    tenant_id: Null,
    /// The nearest loop or fan-out that it is in.
    fan_out_id: Option<String>,
    /// The iteration of that.
    ordinal: Option<u64>,
}

impl Incident {
    pub(super) async fn of(app: &App, incident: thresher::Incident) -> Result<Self> {
        let thresher::Incident { id, place, job, iteration, .. } = incident;
        Ok(Self {
            id: id.to_string(),
            incident_type: if job.is_some() { OF_EXTERNAL_TASK } else { OF_JOB },
            incident_message: incident.message,
            incident_timestamp: Stamp(incident.opened),
            configuration: job.map_or_else(|| id.to_string(), |job| job.to_string()),
            activity_id: place.element.to_string(),
            failed_activity_id: place.element.to_string(),
            execution_id: incident.token.to_string(),
            process_instance_id: place.instance.to_string(),
            process_definition_id: definition::id_of(
                &app.engine.definition(place.definition).await?,
            ),
            cause_incident_id: id.to_string(),
            root_cause_incident_id: id.to_string(),
            job_definition_id: Null,
            annotation: Null,
            tenant_id: Null,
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

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        Ok(within(app, search.instance()).and_then(|incident| Self::of(app, incident)).boxed())
    }
}

async fn if_open(app: &App, id: IncidentId) -> Result<thresher::Incident> {
    let incident =
        Some(app.engine.incident(id).await?).filter(|it| it.state == IncidentState::Open);
    incident.ok_or_else(|| Problem::not_found(format!("incident {id} is closed")))
}

/// One open incident.
#[utoipa::path(get, path = "/incident/{id}", responses((status = 200, body = Incident)))]
pub(super) async fn get(State(app): State<App>, Id(id): Id<IncidentId>) -> Result<Json<Incident>> {
    Incident::of(&app, if_open(&app, id).await?).await.map(Json)
}

/// Refuses, as Camunda does for these types, and says how to resolve the incident.
#[utoipa::path(delete, path = "/incident/{id}", responses())]
pub(super) async fn delete(State(app): State<App>, Id(id): Id<IncidentId>) -> Result<()> {
    let route = match if_open(&app, id).await?.job {
        Some(job) => format!("/external-task/{job}/retries"),
        None => format!("/job/{id}/retries"),
    };
    Err(Problem::invalid(format!("an incident is resolved by a retry: PUT {route}")))
}

/// A step of the engine's own that failed, such as an expression.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Job {
    id: String,
    exception_message: String,
    failed_activity_id: String,
    execution_id: String,
    process_instance_id: String,
    process_definition_id: String,
    create_time: Stamp,
    retries: u32,
    priority: i64,
    suspended: bool,
    due_date: Null,
    job_definition_id: Null,
    tenant_id: Null,
}

impl From<Incident> for Job {
    fn from(incident: Incident) -> Self {
        Self {
            id: incident.id,
            exception_message: incident.incident_message,
            failed_activity_id: incident.failed_activity_id,
            execution_id: incident.execution_id,
            process_instance_id: incident.process_instance_id,
            process_definition_id: incident.process_definition_id,
            create_time: incident.incident_timestamp,
            retries: 0,
            priority: 0,
            suspended: false,
            due_date: Null,
            job_definition_id: Null,
            tenant_id: Null,
        }
    }
}

impl Listed for Job {
    const PATH: &str = "/job";
    const ABOUT: &str =
        "the engine's own steps that have failed, oldest first; timers are not jobs";
    const FILTERS: Filters<Self> = &[
        ("jobId", Filter::Id(|it| Some(&it.id))),
        ("processInstanceId", Filter::Id(|it| Some(&it.process_instance_id))),
        ("processDefinitionId", Filter::Is(|it| Some(&it.process_definition_id))),
        ("failedActivityId", Filter::Is(|it| Some(&it.failed_activity_id))),
        ("withException", Filter::Only(|_| true)),
        ("noRetriesLeft", Filter::Only(|it| it.retries == 0)),
        ("withRetriesLeft", Filter::Only(|it| it.retries > 0)),
    ];
    const ORDERS: Orders<Self> = &[
        ("jobId", |a, b| a.id.cmp(&b.id)),
        ("jobDueDate", |a, b| a.create_time.cmp(&b.create_time)),
        ("processInstanceId", |a, b| a.process_instance_id.cmp(&b.process_instance_id)),
    ];

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let own =
            within(app, search.instance()).try_filter(|incident| ready(incident.job.is_none()));
        Ok(own.and_then(|incident| Incident::of(app, incident)).map_ok(Self::from).boxed())
    }
}

/// With more than zero, runs a failed step again, once.
#[utoipa::path(put, path = "/job/{id}/retries", request_body = Retries, responses((status = 204)))]
pub(super) async fn retry_job(
    State(app): State<App>,
    Id(id): Id<IncidentId>,
    Body(body): Body<Retries>,
) -> Result<StatusCode> {
    if_open(&app, id).await?;
    if body.retries > 0 {
        app.engine.instance(id.root()).retry(IncidentChoice::one(id)).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}
