//! Operations that go on in the background.

use axum::Extension;
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use thresher::{BatchOperation, BatchProgress, IncidentChoice, InstanceId, Paging, Repair};
use utoipa::ToSchema;

use super::selection::{Selection, WithSelection};
use crate::access::Identity;
use crate::memory::Json;
use crate::rest::problem::{Problem, Result, unsupported};
use crate::rest::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use crate::rest::wire::{Body, Id, Null, Stamp, Variables, coerced, text};
use crate::state::App;

/// A job of a batch is one instance.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Batch {
    id: String,
    r#type: &'static str,
    total_jobs: u64,
    jobs_created: u64,
    /// Those that are to come, and those that failed.
    remaining_jobs: u64,
    completed_jobs: u64,
    failed_jobs: u64,
    suspended: bool,
    create_user_id: Option<String>,
    start_time: Stamp,
    tenant_id: Null,
}

impl From<BatchProgress> for Batch {
    fn from(batch: BatchProgress) -> Self {
        let kind = match &batch.operation {
            BatchOperation::Repair(repair) => match **repair {
                Repair::Migrate(_) => "instance-migration",
                Repair::Suspend | Repair::Activate => "instance-update-suspension-state",
                _ => "instance-modification",
            },
            BatchOperation::Modify(..) => "set-variables",
            BatchOperation::Retry(_) => "set-job-retries",
            BatchOperation::Cancel => "instance-deletion",
            BatchOperation::Delete => "historic-instance-deletion",
        };
        Self {
            id: batch.number.to_string(),
            r#type: kind,
            total_jobs: batch.total,
            jobs_created: batch.total,
            remaining_jobs: batch.pending + batch.failed,
            completed_jobs: batch.total.saturating_sub(batch.pending + batch.failed),
            failed_jobs: batch.failed,
            suspended: false,
            create_user_id: text(batch.by.as_ref()),
            start_time: Stamp(batch.started),
            tenant_id: Null,
        }
    }
}

pub(super) async fn start(
    app: &App,
    operation: BatchOperation,
    ids: Vec<InstanceId>,
) -> Result<Json<Batch>> {
    let number = app.engine.start_batch(operation, ids).await?;
    Ok(Json(app.engine.batch(number).await?.into()))
}

fn unfinished(app: &App) -> Items<'_, Batch> {
    let all = source::paged(|paging| app.engine.batches(paging)).map_ok(Batch::from);
    all.try_filter(|batch| std::future::ready(batch.remaining_jobs > 0)).boxed()
}

impl Listed for Batch {
    const PATH: &str = "/batch";
    const ABOUT: &str = "the batches that run or have failures, oldest first";
    const FILTERS: Filters<Self> =
        &[("batchId", Filter::Is(|it| Some(&it.id))), ("type", Filter::Is(|it| Some(it.r#type)))];
    const ORDERS: Orders<Self> = &[("batchId", |a, b| a.id.cmp(&b.id))];

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        _: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        Ok(unfinished(app))
    }
}

#[derive(Serialize, ToSchema)]
pub(in crate::rest) struct BatchStatistics(#[schema(inline)] Batch);

impl Listed for BatchStatistics {
    const PATH: &str = "/batch/statistics";
    const ABOUT: &str = Batch::ABOUT;
    const FILTERS: Filters<Self> = &[
        ("batchId", Filter::Is(|it| Some(&it.0.id))),
        ("type", Filter::Is(|it| Some(it.0.r#type))),
    ];
    const ORDERS: Orders<Self> = &[("batchId", |a, b| a.0.id.cmp(&b.0.id))];

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        _: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        Ok(unfinished(app).map_ok(Self).boxed())
    }
}

/// One batch that runs or has failures. One that has changed every instance is in the history.
#[utoipa::path(get, path = "/batch/{id}", responses((status = 200, body = Batch)))]
pub(in crate::rest) async fn get(app: App, Id(id): Id<u64>) -> Result<Json<Batch>> {
    let batch = Some(Batch::from(app.engine.batch(id).await?)).filter(|it| it.remaining_jobs > 0);
    batch
        .map(Json)
        .ok_or_else(|| Problem::not_found(format!("batch {id} is over; see /history/batch/{id}")))
}

/// One batch, over or not.
#[utoipa::path(get, path = "/history/batch/{id}", responses((status = 200, body = Batch)))]
pub(in crate::rest) async fn get_historic(app: App, Id(id): Id<u64>) -> Result<Json<Batch>> {
    Ok(Json(app.engine.batch(id).await?.into()))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct BatchFailure {
    process_instance_id: String,
    reason: String,
}

/// The instances that a batch could not change.
#[utoipa::path(get, path = "/batch/{id}/failures", responses((status = 200, body = Vec<BatchFailure>)))]
pub(in crate::rest) async fn failures(
    app: App,
    Id(id): Id<u64>,
) -> Result<Json<Vec<BatchFailure>>> {
    app.engine.batch(id).await?;
    let all = app.engine.batch_failures(id, Paging::ALL).await?.items.into_iter();
    Ok(Json(
        all.map(|it| BatchFailure {
            process_instance_id: it.instance.to_string(),
            reason: it.reason,
        })
        .collect(),
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Cancellation {
    #[schema(ignore)]
    skip_subprocesses: Option<bool>,
}

/// Cancels many instances.
#[utoipa::path(post, path = "/process-instance/delete", request_body = WithSelection<Cancellation>,
    responses((status = 200, body = Batch)))]
pub(in crate::rest) async fn cancel(
    app: App,
    Extension(caller): Extension<Identity>,
    Body(WithSelection { selection, change: body }): Body<WithSelection<Cancellation>>,
) -> Result<Json<Batch>> {
    unsupported(
        body.skip_subprocesses == Some(true),
        "skipSubprocesses",
        "a called instance ends with its caller",
    )?;
    start(&app, BatchOperation::Cancel, selection.ids(&app, &caller).await?).await
}

/// Deletes many instances that have ended.
#[utoipa::path(post, path = "/history/process-instance/delete", request_body = Selection,
    responses((status = 200, body = Batch)))]
pub(in crate::rest) async fn delete(
    app: App,
    Extension(caller): Extension<Identity>,
    Body(selection): Body<Selection>,
) -> Result<Json<Batch>> {
    start(&app, BatchOperation::Delete, selection.ids(&app, &caller).await?).await
}

#[derive(Deserialize, ToSchema)]
pub(in crate::rest) struct VariablesForMany {
    #[serde(default)]
    variables: Variables,
}

/// Writes variables to many instances.
#[utoipa::path(post, path = "/process-instance/variables-async", request_body = WithSelection<VariablesForMany>,
    responses((status = 200, body = Batch)))]
pub(in crate::rest) async fn set_variables(
    app: App,
    Extension(caller): Extension<Identity>,
    Body(WithSelection { selection, change: body }): Body<WithSelection<VariablesForMany>>,
) -> Result<Json<Batch>> {
    let operation = BatchOperation::Modify(body.variables.0, Vec::new());
    start(&app, operation, selection.ids(&app, &caller).await?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct RetriesForMany {
    #[serde(default)]
    #[schema(value_type = Option<Vec<String>>)]
    process_instances: Option<Vec<InstanceId>>,
    #[serde(deserialize_with = "coerced")]
    #[schema(value_type = u32, minimum = 1)]
    #[serde(rename = "retries")]
    _retries: std::num::NonZeroU32,
}

/// Runs again, once, all that has failed in many instances.
#[utoipa::path(post, path = "/process-instance/job-retries", request_body = WithSelection<RetriesForMany>,
    responses((status = 200, body = Batch)))]
pub(in crate::rest) async fn retry(
    app: App,
    Extension(caller): Extension<Identity>,
    Body(WithSelection { selection, change: body }): Body<WithSelection<RetriesForMany>>,
) -> Result<Json<Batch>> {
    let mut ids = body.process_instances.unwrap_or_default();
    if ids.is_empty() || selection.is_given() {
        ids.extend(selection.ids(&app, &caller).await?);
    }
    start(&app, BatchOperation::Retry(IncidentChoice::default()), ids).await
}
