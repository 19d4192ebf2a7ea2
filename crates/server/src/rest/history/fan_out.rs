//! Loops and fan-outs, running or ended, and the rows that their iterations leave.

use axum::Extension;
use axum::response::Response;
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use thresher::InstanceFilter;
use thresher::{FanOutRecord, IterationRow, RowState, Timestamp, TokenId, Value};
use utoipa::{IntoParams, ToSchema};

use crate::access::Identity;
use crate::rest::problem::{Problem, Result};
use crate::rest::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use crate::rest::wire::{Id, Params, Stamp};
use crate::state::App;
use crate::{memory, pages};

const ROWS_PER_READ: usize = 4096;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct HistoricFanOut {
    id: String,
    activity_id: String,
    process_instance_id: String,
    /// Null for a standard loop that runs.
    total: Option<u64>,
    start_time: Stamp,
    end_time: Option<Stamp>,
    tenant_id: Option<String>,
}

impl HistoricFanOut {
    async fn of(app: &App, record: FanOutRecord) -> Result<Self> {
        Ok(Self {
            tenant_id: app
                .engine
                .definition(record.place.definition)
                .await?
                .tenant()
                .map(Into::into),
            id: record.token.to_string(),
            activity_id: record.place.element.to_string(),
            process_instance_id: record.place.instance.to_string(),
            total: record.total,
            start_time: Stamp(record.started),
            end_time: record.ended.map(Stamp),
        })
    }
}

impl Listed for HistoricFanOut {
    const PATH: &str = "/history/fan-out";
    const ABOUT: &str = "loops and fan-outs that have rows, running or ended, instance by instance";
    const FILTERS: Filters<Self> = &[
        ("processInstanceId", Filter::Id(|it| Some(&it.process_instance_id))),
        ("activityId", Filter::Is(|it| Some(&it.activity_id))),
        ("finished", Filter::Only(|it| it.end_time.is_some())),
        ("unfinished", Filter::Only(|it| it.end_time.is_none())),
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
            let records = source::entry(root, app.engine.instance(root).fan_out_records().await)?;
            Ok(source::all(records.unwrap_or_default()))
        };
        let trees = source::trees(&app.engine, search.instance(), InstanceFilter::default());
        Ok(source::inside(trees, all_of).try_flatten().and_then(|it| Self::of(app, it)).boxed())
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(in crate::rest) struct Selection {
    /// Only those in this state.
    #[param(value_type = Option<String>,
        pattern = "^(queued|waiting|running|completed|failed|skipped|cancelled)$")]
    state: Option<RowState>,
    /// Only those whose item, result or error contains this, in any case.
    contains: Option<String>,
    /// Where to begin.
    first_ordinal: Option<u64>,
}

#[derive(Serialize)]
struct Row {
    ordinal: u64,
    state: RowState,
    item: Option<Value>,
    result: Option<Value>,
    error: Option<String>,
    attempts: u32,
    started: Option<Timestamp>,
    seconds: Option<f64>,
}

impl From<IterationRow> for Row {
    fn from(row: IterationRow) -> Self {
        let IterationRow { ordinal, state, item, result, error, attempts, started, .. } = row;
        let seconds = row.duration.map(|duration| duration.as_secs_f64());
        Self { ordinal, state, item, result, error, attempts, started, seconds }
    }
}

/// A line for each iteration, with its `ordinal`, `state`, `item`, `result`, `error`, `attempts`,
/// `started` and `seconds`, while the fan-out runs and after its end.
#[utoipa::path(get, path = "/fan-out/{id}/rows", params(Selection),
    responses((status = 200, content_type = "application/x-ndjson")))]
pub(in crate::rest) async fn rows(
    app: App,
    Extension(caller): Extension<Identity>,
    Id(id): Id<TokenId>,
    Params(Selection { state, contains, first_ordinal }): Params<Selection>,
) -> Result<Response> {
    let records = app.engine.instance(id.root()).fan_out_records().await?;
    let record = records.into_iter().rfind(|record| id.refers_to(record.token));
    let record = record.ok_or_else(|| Problem::not_found(format!("no fan-out {id} has rows")))?;
    let engine = app.engine.clone();
    let pages = pages::read_from(&caller, first_ordinal.unwrap_or_default(), move |ordinal| {
        let (engine, record) = (engine.clone(), record.clone());
        async move { engine.iteration_rows(&record, ordinal, ROWS_PER_READ).await }
    });
    let selected = pages.map_ok(move |page| {
        let wanted = page.into_iter().filter(|row| state.is_none_or(|state| state == row.state));
        let wanted = wanted.filter(|row| contains.as_ref().is_none_or(|part| row.contains(part)));
        Vec::from_iter(wanted.map(Row::from))
    });
    Ok(memory::json_lines(&app.engine, selected))
}
