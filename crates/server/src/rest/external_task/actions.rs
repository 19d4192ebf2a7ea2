//! What workers and operators do with an external task.

use std::num::NonZeroU64;
use std::time::Duration;

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use thresher::{BpmnError, ErrorKind, Failure, JobId};
use utoipa::ToSchema;

use crate::memory::Json;
use crate::rest::limits;
use crate::rest::problem::{Problem, Result, at_most, unsupported};
use crate::rest::wire::coerced;
use crate::rest::wire::{Body, Id, Payload, Variables};
use crate::state::App;

const DONE: Result<StatusCode> = Ok(StatusCode::NO_CONTENT);

/// A task that has no attempt left is closed to workers, but it is not unknown.
async fn has_failed(app: &App, id: JobId, error: &thresher::Error) -> bool {
    error.kind() == ErrorKind::Closed && app.engine.job(id).get().await.is_ok()
}

async fn as_worker(app: &App, id: JobId, outcome: thresher::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if has_failed(app, id, &error).await => Err(Problem::invalid(error)),
        outcome => Ok(outcome?),
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Completion {
    #[serde(deserialize_with = "coerced")]
    worker_id: String,
    #[serde(default)]
    variables: Payload,
    /// Results that only the task's output mappings read.
    #[serde(default)]
    local_variables: Variables,
}

/// Completes an external task. A lock that has run out will do, if nobody else has taken it.
#[utoipa::path(post, path = "/external-task/{id}/complete", request_body = Completion,
    responses((status = 204)))]
pub(in crate::rest) async fn complete(
    app: App,
    Id(id): Id<JobId>,
    Body(body): Body<Completion>,
) -> Result<StatusCode> {
    let job = app.engine.job(id).by(body.worker_id).transient(body.variables.transient);
    let outcome = job.complete_with_locals(body.variables.stored, body.local_variables.0).await;
    as_worker(&app, id, outcome).await?;
    app.metrics.jobs_completed.inc();
    DONE
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Completions {
    #[serde(deserialize_with = "coerced")]
    worker_id: String,
    #[schema(max_items = 10_000)]
    tasks: Vec<TaskResult>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TaskResult {
    #[schema(value_type = String, pattern = "^[0-9]{1,18}(-[1-9][0-9]{0,17})?$")]
    id: JobId,
    #[serde(default)]
    variables: Variables,
    #[serde(default)]
    #[schema(ignore)]
    local_variables: Variables,
}

/// What completing the task alone would have answered.
#[derive(Serialize, ToSchema)]
pub(in crate::rest) struct Receipt {
    id: String,
    status: u16,
    error: Option<Problem>,
}

/// Completes many external tasks in few commits. Each succeeds or fails by itself.
#[utoipa::path(post, path = "/external-task/complete", request_body = Completions,
    responses((status = 200, body = Vec<Receipt>, description = "One for each, in order.")))]
pub(in crate::rest) async fn complete_many(
    app: App,
    Body(body): Body<Completions>,
) -> Result<Json<Vec<Receipt>>> {
    at_most(limits::BATCH, "the number of tasks", body.tasks.len())?;
    let has_locals = body.tasks.iter().any(|task| !task.local_variables.0.is_empty());
    unsupported(has_locals, "localVariables", "complete such tasks one by one")?;
    let ids: Vec<_> = body.tasks.iter().map(|task| task.id).collect();
    let results = body.tasks.into_iter().map(|task| (task.id, task.variables.0)).collect();
    let answers = app.engine.complete_jobs(&body.worker_id, results).await;
    app.metrics.jobs_completed.inc_by(answers.iter().flatten().count() as u64);
    let mut receipts = Vec::with_capacity(ids.len());
    for (id, answer) in ids.into_iter().zip(answers) {
        let error = as_worker(&app, id, answer).await.err();
        let status = error.as_ref().map_or(StatusCode::NO_CONTENT, Problem::status).as_u16();
        receipts.push(Receipt { id: id.to_string(), status, error });
    }
    Ok(Json(receipts))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct FailureReport {
    #[serde(deserialize_with = "coerced")]
    worker_id: String,
    #[serde(default, deserialize_with = "coerced")]
    error_message: Option<String>,
    #[serde(default, deserialize_with = "coerced")]
    error_details: Option<String>,
    /// The attempts that are left. Without it there are none, and an incident opens.
    #[serde(default, deserialize_with = "coerced")]
    retries: Option<u32>,
    /// The milliseconds before the next attempt.
    #[serde(default, deserialize_with = "coerced")]
    retry_timeout: Option<u64>,
    /// In place of those two: the milliseconds for which a service has asked to be left alone. The
    /// whole topic pauses, and the attempt does not count.
    #[serde(default, deserialize_with = "coerced")]
    retry_after: Option<u32>,
    #[serde(default)]
    variables: Variables,
    /// Variables that only the task's later attempts and its output mappings read.
    #[serde(default)]
    local_variables: Variables,
}

/// Reports that an attempt failed.
#[utoipa::path(post, path = "/external-task/{id}/failure", request_body = FailureReport,
    responses((status = 204)))]
pub(in crate::rest) async fn fail(
    app: App,
    Id(id): Id<JobId>,
    Body(body): Body<FailureReport>,
) -> Result<StatusCode> {
    let message = body.error_message.as_deref().unwrap_or("the worker failed");
    let mut failure = match body.retry_after {
        Some(millis) => Failure::retry_after(message, Duration::from_millis(millis.into())),
        None => Failure::new(message)
            .with_retries(body.retries.unwrap_or_default())
            .with_delay(Duration::from_millis(body.retry_timeout.unwrap_or_default())),
    };
    failure.details = body.error_details;
    let job = app.engine.job(id).by(body.worker_id);
    let outcome = job.fail_with(failure, body.variables.0, body.local_variables.0).await;
    as_worker(&app, id, outcome).await?;
    app.metrics.jobs_failed.inc();
    DONE
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct ErrorReport {
    #[serde(deserialize_with = "coerced")]
    worker_id: String,
    #[serde(deserialize_with = "coerced")]
    error_code: String,
    #[serde(default, deserialize_with = "coerced")]
    error_message: Option<String>,
    #[serde(default)]
    variables: Payload,
}

/// Ends an external task in a BPMN error. One that nothing catches is an incident.
#[utoipa::path(post, path = "/external-task/{id}/bpmnError", request_body = ErrorReport,
    responses((status = 204)))]
pub(in crate::rest) async fn throw(
    app: App,
    Id(id): Id<JobId>,
    Body(body): Body<ErrorReport>,
) -> Result<StatusCode> {
    let mut error = BpmnError::new(body.error_code).with_variables(body.variables.stored);
    error.message = body.error_message.map(Into::into);
    let outcome = app
        .engine
        .job(id)
        .by(body.worker_id)
        .transient(body.variables.transient)
        .throw(error)
        .await;
    as_worker(&app, id, outcome).await?;
    DONE
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Lock {
    #[serde(deserialize_with = "coerced")]
    worker_id: String,
    /// In milliseconds.
    #[schema(value_type = u64, minimum = 1)]
    #[serde(deserialize_with = "coerced")]
    lock_duration: NonZeroU64,
}

/// Locks an external task, unless another worker's lock is running.
#[utoipa::path(post, path = "/external-task/{id}/lock", request_body = Lock,
    responses((status = 204)))]
pub(in crate::rest) async fn lock(
    app: App,
    Id(id): Id<JobId>,
    Body(body): Body<Lock>,
) -> Result<StatusCode> {
    let time = Duration::from_millis(body.lock_duration.get());
    let outcome = app.engine.job(id).by(body.worker_id).lock(time).await;
    as_worker(&app, id, outcome).await?;
    DONE
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Extension {
    #[serde(deserialize_with = "coerced")]
    worker_id: String,
    /// In milliseconds from now.
    #[schema(value_type = u64, minimum = 1)]
    #[serde(deserialize_with = "coerced")]
    new_duration: NonZeroU64,
}

/// Moves the end of a running lock.
#[utoipa::path(post, path = "/external-task/{id}/extendLock", request_body = Extension,
    responses((status = 204)))]
pub(in crate::rest) async fn extend(
    app: App,
    Id(id): Id<JobId>,
    Body(body): Body<Extension>,
) -> Result<StatusCode> {
    let time = Duration::from_millis(body.new_duration.get());
    let outcome = app.engine.job(id).by(body.worker_id).extend(time).await;
    as_worker(&app, id, outcome).await?;
    DONE
}

/// Frees an external task for any worker.
#[utoipa::path(post, path = "/external-task/{id}/unlock", responses((status = 204)))]
pub(in crate::rest) async fn unlock(app: App, Id(id): Id<JobId>) -> Result<StatusCode> {
    match app.engine.job(id).unlock().await {
        Err(error) if !has_failed(&app, id, &error).await => Err(error.into()),
        _ => DONE,
    }
}

#[derive(Deserialize, ToSchema)]
pub(in crate::rest) struct Retries {
    #[serde(deserialize_with = "coerced")]
    pub retries: u32,
}

/// Sets the attempts that are left. Zero opens an incident, and more resolves one.
#[utoipa::path(put, path = "/external-task/{id}/retries", request_body = Retries,
    responses((status = 204)))]
pub(in crate::rest) async fn set_retries(
    app: App,
    Id(id): Id<JobId>,
    Body(body): Body<Retries>,
) -> Result<StatusCode> {
    app.engine.job(id).set_retries(body.retries).await?;
    DONE
}

#[derive(Deserialize, ToSchema)]
pub(in crate::rest) struct Priority {
    #[serde(deserialize_with = "coerced")]
    priority: i64,
}

/// Sets the priority by which a fetch with `usePriority` takes it.
#[utoipa::path(put, path = "/external-task/{id}/priority", request_body = Priority,
    responses((status = 204)))]
pub(in crate::rest) async fn set_priority(
    app: App,
    Id(id): Id<JobId>,
    Body(body): Body<Priority>,
) -> Result<StatusCode> {
    app.engine.job(id).set_priority(body.priority).await?;
    DONE
}
