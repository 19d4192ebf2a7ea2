//! What Camunda calls jobs: timers, and steps of the engine's own that have failed.

use std::future::ready;

use axum::http::StatusCode;
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use thresher::{IncidentChoice, IncidentId, InstanceId, Repair, Timer, Timestamp, TokenId};
use thresher::{IncidentFilter, InstanceFilter};
use utoipa::ToSchema;

use super::external_task::actions::Retries;
use super::incident::{Incident, if_open, within};
use super::lists::Loader;
use super::problem::{Problem, Result, unsupported};
use super::search::{Filter, Filters, Items, Listed, Orders, Search, instance_named, source};
use super::wire::{At, Body, Id, Null, Stamp, timestamp};
use super::{definition, instance, limits};
use crate::access::Identity;
use crate::state::App;

/// A timer, or a step of the engine's own that failed, such as an expression.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Job {
    id: String,
    exception_message: Option<String>,
    failed_activity_id: Option<String>,
    activity_id: String,
    execution_id: String,
    process_instance_id: String,
    process_definition_id: String,
    create_time: Option<Stamp>,
    retries: u32,
    priority: i64,
    suspended: bool,
    due_date: Option<Stamp>,
    job_definition_id: Null,
    tenant_id: Option<String>,
}

impl From<Incident> for Job {
    fn from(incident: Incident) -> Self {
        Self {
            id: incident.id,
            exception_message: Some(incident.incident_message),
            activity_id: incident.activity_id,
            failed_activity_id: Some(incident.failed_activity_id),
            execution_id: incident.execution_id,
            process_instance_id: incident.process_instance_id,
            process_definition_id: incident.process_definition_id,
            create_time: Some(incident.incident_timestamp),
            retries: 0,
            priority: 0,
            suspended: false,
            due_date: None,
            job_definition_id: Null,
            tenant_id: incident.tenant_id,
        }
    }
}

impl Listed for Job {
    const PATH: &str = "/job";
    const ABOUT: &str = "the engine's own steps that have failed, oldest first, and then timers";
    const FILTERS: Filters<Self> = &[
        ("jobId", Filter::Id(|it| Some(&it.id))),
        ("processInstanceId", Filter::Id(|it| Some(&it.process_instance_id))),
        ("processDefinitionId", Filter::Is(|it| Some(&it.process_definition_id))),
        ("failedActivityId", Filter::Is(|it| it.failed_activity_id.as_deref())),
        ("activityId", Filter::Is(|it| Some(&it.activity_id))),
        ("timers", Filter::Only(|it| it.due_date.is_some())),
        ("messages", Filter::Only(|it| it.due_date.is_none())),
        ("withException", Filter::Only(|it| it.exception_message.is_some())),
        ("noRetriesLeft", Filter::Only(|it| it.retries == 0)),
        ("withRetriesLeft", Filter::Only(|it| it.retries > 0)),
    ];
    const ORDERS: Orders<Self> = &[
        ("jobId", |a, b| a.id.cmp(&b.id)),
        ("jobDueDate", |a, b| (a.due_date, a.create_time).cmp(&(b.due_date, b.create_time))),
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
        let own = within(app, search.instance(), IncidentFilter::default())
            .try_filter(|incident| ready(incident.job.is_none()));
        let failed = own.and_then(|incident| Incident::of(app, incident)).map_ok(Self::from);
        let is_for_failures =
            ["withException", "noRetriesLeft", "messages"].into_iter().any(|it| search.is_on(it));
        if is_for_failures || search.text("failedActivityId").is_some() {
            return Ok(failed.boxed());
        }
        let tree = search
            .instance()
            .or(search.text("jobId").and_then(|id| Some(id.parse::<TokenId>().ok()?.root())));
        let trees = source::trees(&app.engine, tree, InstanceFilter::default().with_timers());
        let timers = source::inside(trees, |root| timers_of(app, root)).try_flatten();
        Ok(failed.chain(timers.and_then(|timer| Self::of_timer(app, timer))).boxed())
    }

    async fn load(&mut self, app: &App, _: &mut Loader<'_>) -> Result<()> {
        self.suspended =
            instance::is_suspended(app, instance_named(&self.process_instance_id)).await?;
        Ok(())
    }
}

/// With more than zero, runs a failed step again, once.
#[utoipa::path(put, path = "/job/{id}/retries", request_body = Retries, responses((status = 204)))]
pub(super) async fn retry_job(
    app: App,
    Id(id): Id<IncidentId>,
    Body(body): Body<Retries>,
) -> Result<StatusCode> {
    if_open(&app, id).await?;
    if body.retries > 0 {
        app.engine.instance(id.root()).retry(IncidentChoice::one(id)).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

impl Job {
    async fn of_timer(app: &App, timer: Timer) -> Result<Self> {
        let definition = app.engine.definition(timer.place.definition).await?;
        Ok(Self {
            id: timer.id.to_string(),
            exception_message: None,
            failed_activity_id: None,
            activity_id: timer.place.element.to_string(),
            execution_id: timer.id.to_string(),
            process_instance_id: timer.place.instance.to_string(),
            process_definition_id: definition::id_of(&definition),
            create_time: None,
            retries: 1,
            priority: 0,
            suspended: false,
            due_date: Some(Stamp(timer.due)),
            job_definition_id: Null,
            tenant_id: definition.tenant().map(Into::into),
        })
    }
}

async fn timers_of(app: &App, root: InstanceId) -> Result<Items<'_, Timer>> {
    let timers = app.engine.instance(root).timers(0, limits::HELD + 1).await;
    Ok(source::bounded(
        source::all(source::entry(root, timers)?.unwrap_or_default()),
        "timers in one instance",
    ))
}

async fn set_timer(app: &App, id: TokenId, due: Option<Timestamp>) -> Result<StatusCode> {
    let root = app.engine.instance(id.root());
    root.repair(Repair::SetTimer { step: id.into(), due }).await?;
    instance::rest(&root).await;
    Ok(StatusCode::NO_CONTENT)
}

/// Fires a timer now, or runs a failed step again.
#[utoipa::path(post, path = "/job/{id}/execute", responses((status = 204)))]
pub(super) async fn execute(app: App, At(id): At<String>) -> Result<StatusCode> {
    let (incident, timer) =
        id.parse().and_then(|incident| Ok((incident, id.parse()?))).map_err(Problem::not_found)?;
    match if_open(&app, incident).await {
        Ok(_) => retry_job(app, Id(incident), Body(Retries { retries: 1 })).await,
        Err(problem) if problem.status() == StatusCode::NOT_FOUND => {
            set_timer(&app, timer, None).await
        }
        Err(problem) => Err(problem),
    }
}

#[derive(Deserialize, ToSchema)]
pub(super) struct DueDate {
    /// Null is now.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    duedate: Option<String>,
    #[schema(ignore)]
    cascade: Option<bool>,
}

/// Moves the next ring of a timer.
#[utoipa::path(put, path = "/job/{id}/duedate", request_body = DueDate, responses((status = 204)))]
pub(super) async fn set_due_date(
    app: App,
    Id(id): Id<TokenId>,
    Body(body): Body<DueDate>,
) -> Result<StatusCode> {
    unsupported(body.cascade == Some(true), "cascade", "only the next ring of a timer is moved")?;
    set_timer(
        &app,
        id,
        body.duedate.map(|text| timestamp("duedate", &text, app.engine.zone())).transpose()?,
    )
    .await
}
