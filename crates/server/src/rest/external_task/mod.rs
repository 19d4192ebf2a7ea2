//! Jobs, which Camunda calls external tasks.

pub(super) mod actions;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use std::cmp::Ordering;
use thresher::{Definition, InstanceId, Job, JobId, JobStatus};
use thresher::{IncidentFilter, JobFilter};
use utoipa::ToSchema;

use super::instance;
use super::lists::Loader;
use super::problem::Result;
use super::search::instance_named;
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
    tenant_id: Option<String>,
    create_time: Null,
    /// The nearest iteration that it is, or is in.
    ordinal: Option<u64>,
}

impl ExternalTask {
    pub(super) fn new(job: &Job, definition: &Definition) -> Self {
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
            process_definition_version_tag: definition.version_tag().map(Into::into),
            business_key: text(job.business_key.as_ref()),
            suspended: false,
            tenant_id: definition.tenant().map(Into::into),
            create_time: Null,
            ordinal: job.place.ordinal(),
        }
    }

    async fn of(app: &App, job: Job, reads_suspension: bool) -> Result<Self> {
        let suspended = reads_suspension && instance::is_suspended(app, job.place.instance).await?;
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
        ("priorityHigherThanOrEquals", Filter::Number(Ordering::is_ge, |it| it.priority)),
        ("priorityLowerThanOrEquals", Filter::Number(Ordering::is_le, |it| it.priority)),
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

    fn tenant(&self) -> Option<&str> {
        self.tenant_id.as_deref()
    }

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let jobs = if let Some(id) = search.text("externalTaskId") {
            source::all([id.parse().ok()]).try_filter_map(|id| job(app, id)).boxed()
        } else if search.is_on("noRetriesLeft") {
            failed_jobs(app, search.instance())
        } else {
            // The engine's filter has tested their suspension, once for each instance.
            let tasks = source::jobs(&app.engine, filter(app, search).await?)
                .and_then(|job| Self::of(app, job, false));
            return Ok(tasks
                .map_ok(|it| Self { suspended: search.is_on("suspended"), ..it })
                .boxed());
        };
        Ok(jobs.and_then(|job| Self::of(app, job, search.tests_suspension())).boxed())
    }

    async fn count(app: &App, _: &Identity, search: &Search<Self>) -> Result<Option<u64>> {
        let indexed = [
            "topicName",
            "activityId",
            "activityIdIn",
            "processDefinitionId",
            "locked",
            "notLocked",
            "withRetriesLeft",
            "active",
            "suspended",
        ];
        let has_both = |one, other| search.text(one).and(search.text(other)).is_some();
        if !search.has_only(&indexed)
            || has_both("activityId", "activityIdIn")
            || has_both("locked", "notLocked")
            || has_both("active", "suspended")
        {
            return Ok(None);
        }
        let mut count = app.engine.count_jobs(&filter(app, search).await?).await?;
        // The index counts those that have failed too, and they are few.
        let mut failed = failed_jobs(app, None);
        while search.is_on("withRetriesLeft")
            && let Some(job) = failed.next().await
        {
            let job = match job {
                Err(problem) if problem.damage().is_some() => continue,
                job => job?,
            };
            let task =
                Self { retries: None, ..Self::of(app, job, search.tests_suspension()).await? };
            count = count.saturating_sub(search.admits(&task).into());
        }
        Ok(Some(count))
    }

    async fn load(&mut self, app: &App, _: &mut Loader<'_>) -> Result<()> {
        self.suspended =
            instance::is_suspended(app, instance_named(&self.process_instance_id)).await?;
        Ok(())
    }
}

async fn filter(app: &App, search: &Search<ExternalTask>) -> Result<JobFilter> {
    let is_held =
        [("locked", true), ("notLocked", false)].into_iter().filter(|(flag, _)| search.is_on(flag));
    let mut filter =
        is_held.fold(JobFilter::default(), |filter, (_, is_held)| filter.held(is_held));
    if search.tests_suspension() {
        filter = filter.suspended(search.is_on("suspended"));
    }
    filter = search.text("topicName").into_iter().fold(filter, JobFilter::topic);
    filter = search
        .list("activityId")
        .or(search.list("activityIdIn"))
        .into_iter()
        .fold(filter, JobFilter::elements);
    filter = search.definition(app).await?.into_iter().fold(filter, JobFilter::definition);
    Ok(search.instance().into_iter().fold(filter, JobFilter::in_tree))
}

fn failed_jobs(app: &App, tree: Option<InstanceId>) -> Items<'_, Job> {
    let incidents = incident::within(app, tree.map(InstanceId::root), IncidentFilter::default());
    incidents.try_filter_map(|it| job(app, it.job)).boxed()
}

async fn job(app: &App, id: Option<JobId>) -> Result<Option<Job>> {
    let Some(id) = id else { return Ok(None) };
    source::entry(id.root(), app.engine.job(id).get().await)
}

/// One external task.
#[utoipa::path(get, path = "/external-task/{id}", responses((status = 200, body = ExternalTask)))]
pub(super) async fn get(app: App, Id(id): Id<JobId>) -> Result<Json<ExternalTask>> {
    ExternalTask::of(&app, app.engine.job(id).get().await?, true).await.map(Json)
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
