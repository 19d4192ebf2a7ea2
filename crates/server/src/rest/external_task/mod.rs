//! Jobs, which Camunda calls external tasks.

pub(super) mod actions;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use thresher::{Definition, InstanceId, InstanceState, Job, JobId, JobStatus};
use utoipa::ToSchema;

use super::instance;
use super::problem::Result;
use super::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use super::wire::{Id, Null, Stamp, text};
use super::{definition, incident};
use crate::access::Identity;
use crate::memory::Json;
use crate::state::App;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExternalTask {
    /// It stays the same across attempts and restarts, so it is an idempotency key.
    id: String,
    topic_name: String,
    worker_id: Option<String>,
    /// The end of its lock, or of the pause before its next attempt.
    lock_expiration_time: Option<Stamp>,
    /// The attempts that are left; null until the first failure.
    retries: Option<u32>,
    error_message: Option<String>,
    priority: i64,
    activity_id: String,
    activity_instance_id: String,
    execution_id: String,
    process_instance_id: String,
    process_definition_id: String,
    process_definition_key: String,
    process_definition_version_tag: Option<String>,
    business_key: Option<String>,
    suspended: bool,
    tenant_id: Null,
    create_time: Null,
    /// The nearest iteration that it is, or is in.
    ordinal: Option<u64>,
}

impl ExternalTask {
    pub(super) fn new(job: &Job, definition: &Definition) -> Self {
        let tag = definition.process().declared().version_tag.as_ref();
        Self {
            id: job.id.to_string(),
            topic_name: job.topic.to_string(),
            worker_id: text(job.worker.as_ref()),
            lock_expiration_time: match job.status {
                JobStatus::Locked(until) | JobStatus::Paused(until) => Some(Stamp(until)),
                _ => None,
            },
            retries: job.retries,
            error_message: job.failure.as_ref().map(|failure| failure.message.clone()),
            priority: job.priority,
            activity_id: job.place.element.to_string(),
            activity_instance_id: job.id.to_string(),
            execution_id: job.id.to_string(),
            process_instance_id: job.place.instance.to_string(),
            process_definition_id: definition::id_of(definition),
            process_definition_key: definition::key_of(definition),
            process_definition_version_tag: text(tag),
            business_key: text(job.business_key.as_ref()),
            suspended: false,
            tenant_id: Null,
            create_time: Null,
            ordinal: job.place.ordinal(),
        }
    }

    async fn of(app: &App, job: Job) -> Result<Self> {
        let suspended = instance::is_suspended(app, job.place.instance).await?;
        Ok(Self {
            suspended,
            ..Self::new(&job, &app.engine.definition(job.place.definition).await?)
        })
    }
}

impl Listed for ExternalTask {
    const PATH: &str = "/external-task";
    const ABOUT: &str = "external tasks, instance by instance";
    const FILTERS: Filters<Self> = &[
        ("externalTaskId", Filter::Id(|it| Some(&it.id))),
        ("topicName", Filter::Is(|it| Some(&it.topic_name))),
        ("workerId", Filter::Is(|it| it.worker_id.as_deref())),
        ("activityId", Filter::Is(|it| Some(&it.activity_id))),
        ("activityIdIn", Filter::In(|it| Some(&it.activity_id))),
        ("executionId", Filter::Id(|it| Some(&it.execution_id))),
        ("processInstanceId", Filter::Id(|it| Some(&it.process_instance_id))),
        ("processDefinitionId", Filter::Is(|it| Some(&it.process_definition_id))),
        ("locked", Filter::Only(|it| it.lock_expiration_time.is_some())),
        ("notLocked", Filter::Only(|it| it.lock_expiration_time.is_none())),
        ("withRetriesLeft", Filter::Only(|it| it.retries != Some(0))),
        ("noRetriesLeft", Filter::Only(|it| it.retries == Some(0))),
        ("lockExpirationBefore", Filter::Before(|it| it.lock_expiration_time)),
        ("lockExpirationAfter", Filter::After(|it| it.lock_expiration_time)),
        ("active", Filter::Only(|it| !it.suspended)),
        ("suspended", Filter::Only(|it| it.suspended)),
    ];
    const ORDERS: Orders<Self> = &[
        ("id", |a, b| a.id.cmp(&b.id)),
        ("lockExpirationTime", |a, b| a.lock_expiration_time.cmp(&b.lock_expiration_time)),
        ("processInstanceId", |a, b| a.process_instance_id.cmp(&b.process_instance_id)),
        ("processDefinitionKey", |a, b| a.process_definition_key.cmp(&b.process_definition_key)),
        ("taskPriority", |a, b| a.priority.cmp(&b.priority)),
    ];

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let jobs = if let Some(id) = search.text("externalTaskId") {
            source::all([id.parse().ok()]).try_filter_map(|id| job(app, id)).boxed()
        } else if search.is_on("noRetriesLeft") {
            incident::open(app, search.instance()).try_filter_map(|it| job(app, it.job)).boxed()
        } else {
            let trees = source::trees(&app.engine, search.instance(), Some(InstanceState::Active));
            source::inside(trees, |root| jobs_of(app, root)).try_flatten().boxed()
        };
        Ok(jobs.and_then(|job| Self::of(app, job)).boxed())
    }
}

async fn job(app: &App, id: Option<JobId>) -> Result<Option<Job>> {
    let Some(id) = id else { return Ok(None) };
    source::entry(id.root(), app.engine.job(id).get().await)
}

/// Each page is twice the last, since the instance walks past all that went before it.
pub(super) async fn jobs_of(app: &App, root: InstanceId) -> Result<Items<'_, Job>> {
    let page = move |seen: usize| async move {
        let most = seen.max(256);
        let page = source::entry(root, app.engine.instance(root).jobs(seen, most).await)?;
        let page = page.unwrap_or_default();
        let next = (page.len() == most).then_some(seen + most);
        Result::<_>::Ok((source::all(page), next))
    };
    let (first, next) = page(0).await?;
    let rest = stream::try_unfold(next, move |seen| async move {
        let Some(seen) = seen else { return Ok(None) };
        page(seen).await.map(Some)
    });
    Ok(first.chain(rest.try_flatten()).boxed())
}

/// One external task.
#[utoipa::path(get, path = "/external-task/{id}", responses((status = 200, body = ExternalTask)))]
pub(super) async fn get(app: App, Id(id): Id<JobId>) -> Result<Json<ExternalTask>> {
    ExternalTask::of(&app, app.engine.job(id).get().await?).await.map(Json)
}

/// The details of an external task's last failure.
#[utoipa::path(get, path = "/external-task/{id}/errorDetails",
    responses((status = 200, body = String), (status = 204, description = "There are none.")))]
pub(super) async fn error_details(app: App, Id(id): Id<JobId>) -> Result<Response> {
    Ok(match app.engine.job(id).get().await?.failure.and_then(|failure| failure.details) {
        Some(details) => details.into_response(),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}
