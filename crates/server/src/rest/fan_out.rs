//! Running loops and fan-outs: watching them, and steering them.

use std::num::NonZeroU64;

use axum::http::StatusCode;
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use thresher::InstanceFilter;
use thresher::{FanOutProgress, IterationState, TokenId, Value};
use thresher::{IncidentChoice, Repair};
use utoipa::{IntoParams, ToSchema};

use super::problem::{Result, at_most};
use super::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use super::wire::{At, Body, Count, Id, Params, Stamp, text};
use super::{definition, limits};
use crate::access::Identity;
use crate::memory::Json;
use crate::state::App;

const USUAL_PAGE: usize = 100;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct FanOut {
    id: String,
    activity_id: String,
    process_instance_id: String,
    process_definition_id: String,
    /// `loop`, `mi_sequential` or `mi_parallel`.
    kind: &'static str,
    /// Null for a standard loop.
    total: Option<u64>,
    /// Side by side, all that have not ended: the queued and the failed too.
    active: u64,
    completed: u64,
    /// Skipped, or failed within the tolerance.
    terminated: u64,
    queued: u64,
    /// With an open incident.
    failed: u64,
    /// Whether its failures have halted it.
    halted: bool,
    max_concurrency: Option<u64>,
    start_time: Stamp,
    tenant_id: Option<String>,
}

impl FanOut {
    async fn of(app: &App, progress: FanOutProgress) -> Result<Self> {
        let FanOutProgress { place, counts, .. } = progress;
        let definition = app.engine.definition(place.definition).await?;
        Ok(Self {
            id: progress.token.to_string(),
            activity_id: place.element.to_string(),
            process_instance_id: place.instance.to_string(),
            process_definition_id: definition::id_of(&definition),
            tenant_id: definition.tenant().map(Into::into),
            kind: counts.kind.as_str(),
            total: counts.total,
            active: counts.active,
            completed: counts.completed,
            terminated: counts.terminated,
            queued: progress.queued,
            failed: progress.failed,
            halted: progress.is_halted,
            max_concurrency: progress.limit,
            start_time: Stamp(progress.started),
        })
    }
}

impl Listed for FanOut {
    const PATH: &str = "/fan-out";
    const ABOUT: &str = "running loops and fan-outs, instance by instance";
    const FILTERS: Filters<Self> = &[
        ("processInstanceId", Filter::Id(|it| Some(&it.process_instance_id))),
        ("processDefinitionId", Filter::Is(|it| Some(&it.process_definition_id))),
        ("activityId", Filter::Is(|it| Some(&it.activity_id))),
        ("withIncident", Filter::Only(|it| it.failed > 0)),
    ];
    const ORDERS: Orders<Self> = &[("startTime", |a, b| a.start_time.cmp(&b.start_time))];

    fn tenant(&self) -> Option<&str> {
        self.tenant_id.as_deref()
    }

    async fn candidates<'a>(
        app: &'a App,
        _: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let all_of = move |root| async move {
            let running = app.engine.instance(root).fan_outs(limits::HELD + 1).await;
            let running = source::all(source::entry(root, running)?.unwrap_or_default());
            Ok(source::bounded(running, "fan-outs in one instance"))
        };
        let trees =
            source::trees(&app.engine, search.instance(), InstanceFilter::default().iterating());
        Ok(source::inside(trees, all_of).try_flatten().and_then(|it| Self::of(app, it)).boxed())
    }
}

/// The counts of a running loop or fan-out.
#[utoipa::path(get, path = "/fan-out/{id}", responses((status = 200, body = FanOut)))]
pub(super) async fn get(app: App, Id(id): Id<TokenId>) -> Result<Json<FanOut>> {
    FanOut::of(&app, app.engine.fan_out(id).progress().await?).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Slice {
    /// Only those in this state.
    #[param(value_type = Option<String>,
        pattern = "^(queued|running|waiting|incident|completed|terminated)$")]
    state: Option<IterationState>,
    /// Where to begin. The next page begins one past the last ordinal of this one.
    first_ordinal: Option<u64>,
    /// By default 100.
    #[param(maximum = 10_000)]
    max_results: Option<usize>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Iteration {
    ordinal: u64,
    /// `queued`, `running`, `waiting`, `incident`, `completed` or `terminated`.
    #[schema(value_type = String)]
    state: IterationState,
    /// Its element of the input collection, as plain JSON.
    #[schema(value_type = serde_json::Value)]
    item: Option<Value>,
    /// Its slot of the output collection, as plain JSON.
    #[schema(value_type = serde_json::Value)]
    result: Option<Value>,
    /// The cause of its incident, or of its tolerated failure.
    error_message: Option<String>,
    incident_id: Option<String>,
    /// Its open user task.
    task_id: Option<String>,
    /// Who holds that task, or has answered it.
    owner: Option<String>,
}

impl From<thresher::Iteration> for Iteration {
    fn from(iteration: thresher::Iteration) -> Self {
        let thresher::Iteration { ordinal, state, item, result, incident, .. } = iteration;
        Self {
            ordinal,
            state,
            item,
            result,
            incident_id: incident.as_ref().map(|it| it.id.to_string()),
            error_message: incident.map(|it| it.message).or(text(iteration.failure.as_ref())),
            task_id: iteration.task.map(|task| task.id.to_string()),
            owner: text(iteration.owner.as_ref()),
        }
    }
}

/// A page of iterations, in the order of their ordinals. Large items make for fewer, and only an
/// empty page is the end.
#[utoipa::path(get, path = "/fan-out/{id}/iteration", params(Slice),
    responses((status = 200, body = Vec<Iteration>)))]
pub(super) async fn iterations(
    app: App,
    Id(id): Id<TokenId>,
    Params(slice): Params<Slice>,
) -> Result<Json<Vec<Iteration>>> {
    let most = at_most(limits::PAGE, "`maxResults`", slice.max_results.unwrap_or(USUAL_PAGE))?;
    let from = slice.first_ordinal.unwrap_or_default();
    let page = app.engine.fan_out(id).iterations(slice.state, from, most).await?;
    Ok(Json(page.into_iter().map(Iteration::from).collect()))
}

/// Retries every failed iteration, and counts the incidents that this resolved.
#[utoipa::path(post, path = "/fan-out/{id}/retry", responses((status = 200, body = Count)))]
pub(super) async fn retry_all(app: App, Id(id): Id<TokenId>) -> Result<Json<Count>> {
    let fan_out = app.engine.fan_out(id);
    fan_out.progress().await?;
    Ok(Json(Count { count: source::existing(fan_out.retry_failed().await)?.unwrap_or_default() }))
}

/// Lets a fan-out that has halted go on, and count its failures anew.
#[utoipa::path(post, path = "/fan-out/{id}/proceed", responses((status = 204)))]
pub(super) async fn proceed(app: App, Id(id): Id<TokenId>) -> Result<StatusCode> {
    app.engine.fan_out(id).proceed().await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Retries one failed iteration.
#[utoipa::path(post, path = "/fan-out/{id}/iteration/{ordinal}/retry", responses((status = 204)))]
pub(super) async fn retry(app: App, At((id, ordinal)): At<(TokenId, u64)>) -> Result<StatusCode> {
    app.engine.fan_out(id).retry(ordinal).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Gives up one iteration, queued, live or failed. Its slot of the results stays null.
#[utoipa::path(post, path = "/fan-out/{id}/iteration/{ordinal}/skip", responses((status = 204)))]
pub(super) async fn skip(app: App, At((id, ordinal)): At<(TokenId, u64)>) -> Result<StatusCode> {
    app.engine.fan_out(id).skip(ordinal).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Concurrency {
    /// Null lifts the limit. The key is required, so that a misspelt one does not.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(value_type = Option<u64>, minimum = 1, required)]
    max_concurrency: Option<NonZeroU64>,
}

/// Changes how many iterations run at once.
#[utoipa::path(put, path = "/fan-out/{id}/concurrency", request_body = Concurrency,
    responses((status = 204)))]
pub(super) async fn limit(
    app: App,
    Id(id): Id<TokenId>,
    Body(body): Body<Concurrency>,
) -> Result<StatusCode> {
    app.engine.fan_out(id).limit(body.max_concurrency.map(NonZeroU64::get)).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cause {
    /// Only those whose error contains this.
    cause: Option<String>,
}

/// Gives up every failed iteration, or those of one cause, and counts them.
#[utoipa::path(post, path = "/fan-out/{id}/skip", request_body = Option<Cause>,
    responses((status = 200, body = Count)))]
pub(super) async fn skip_failed(
    app: App,
    Id(id): Id<TokenId>,
    Body(body): Body<Cause>,
) -> Result<Json<Count>> {
    let choice = body.cause.into_iter().fold(IncidentChoice::under(id), IncidentChoice::cause);
    count_reached(&app, id, Repair::SkipFailed(choice)).await
}

/// Runs the iterations again that failed within the tolerance, and counts them.
#[utoipa::path(post, path = "/fan-out/{id}/retry-tolerated", responses((status = 200, body = Count)))]
pub(super) async fn retry_tolerated(app: App, Id(id): Id<TokenId>) -> Result<Json<Count>> {
    count_reached(&app, id, Repair::RetryTolerated { step: id.into(), ordinal: None }).await
}

async fn count_reached(app: &App, id: TokenId, repair: Repair) -> Result<Json<Count>> {
    let instance = app.engine.instance(app.engine.fan_out(id).progress().await?.place.instance);
    Ok(Json(Count { count: source::existing(instance.repair(repair).await)?.unwrap_or_default() }))
}
