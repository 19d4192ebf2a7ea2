//! Lists of any length, in and out as JSON Lines, with no whole list in memory.

mod loading;
mod upload;

use axum::Extension;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use thresher::{Definition, InstanceId, Map, TokenId, Value};
use utoipa::IntoParams;

pub(super) use self::loading::{Loader, Room};
use super::instance::{self, ProcessInstance, Start};
use super::problem::{Problem, Result};
use super::wire::{At, Params, Payload};
use super::{definition, variable};
use crate::access::Identity;
use crate::memory::{self, Json};
use crate::pages;
use crate::state::App;

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct StartWithItems {
    /// The name of the variable that gets the list.
    variable: String,
    business_key: Option<String>,
    /// Further variables, in JSON, as the body of a start has them under `variables`.
    variables: Option<String>,
}

/// Starts one version of a process with a list, of which each line of the body is an item.
#[utoipa::path(post, path = "/process-definition/{id}/start-with-items", params(StartWithItems),
    request_body(content = String, content_type = "application/x-ndjson"),
    responses((status = 200, body = ProcessInstance)))]
pub(super) async fn start(
    app: App,
    Extension(caller): Extension<Identity>,
    At(id): At<String>,
    Params(start): Params<StartWithItems>,
    body: Body,
) -> Result<Json<ProcessInstance>> {
    launch(&app, &caller, &definition::named(&app, &id).await?, start, body).await
}

/// Starts the latest version of a process with a list, of which each line of the body is an item.
#[utoipa::path(post, path = "/process-definition/key/{key}/start-with-items", params(StartWithItems),
    request_body(content = String, content_type = "application/x-ndjson"),
    responses((status = 200, body = ProcessInstance)))]
pub(super) async fn start_latest(
    app: App,
    Extension(caller): Extension<Identity>,
    At(key): At<String>,
    Params(start): Params<StartWithItems>,
    body: Body,
) -> Result<Json<ProcessInstance>> {
    launch(&app, &caller, &app.engine.latest(&key).await?, start, body).await
}

async fn launch(
    app: &App,
    caller: &Identity,
    definition: &Definition,
    start: StartWithItems,
    body: Body,
) -> Result<Json<ProcessInstance>> {
    let others = serde_json::from_str::<Payload>(start.variables.as_deref().unwrap_or("{}"));
    let mut variables =
        others.map_err(|cause| Problem::invalid(format!("parameter `variables`: {cause}")))?;
    let unset = definition.process().lists_meant_by(&start.variable, &variables.stored);
    if let Some(meant) = unset.first() {
        return Err(Problem::invalid(format!(
            "the process never reads `{}`, and nothing sets its list `{meant}`",
            start.variable
        )));
    }
    let launch = async |list: Value| {
        variables.stored.insert(start.variable, list);
        instance::launch(app, caller, definition, Start::new(variables, start.business_key)).await
    };
    upload::give(&app.engine, body, launch).await.map(|(_, instance)| instance)
}

/// Writes a list, of which each line of the body is an item.
#[utoipa::path(put, path = "/process-instance/{id}/variables/{name}/items",
    request_body(content = String, content_type = "application/x-ndjson"),
    responses((status = 204)))]
pub(super) async fn put(
    app: App,
    At((id, name)): At<(InstanceId, String)>,
    body: Body,
) -> Result<StatusCode> {
    let instance = app.engine.instance(id);
    instance.summary().await?;
    let write =
        async |list: Value| Ok(instance.modify(Map::from_iter([(name, list)]), Vec::new()).await?);
    upload::give(&app.engine, body, write).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Offset {
    /// How many to leave out, so that a download that broke off can go on.
    pub(super) first_result: Option<u64>,
}

impl Offset {
    pub(super) fn stream(
        self,
        app: &App,
        caller: &Identity,
        all: &Map,
        name: &str,
    ) -> Result<Response> {
        let list = variable::among(all, name)?.plain();
        let Some(length) = list.list_length() else {
            return Err(Problem::invalid(format!(
                "variable `{name}` is {}, not a list",
                list.kind()
            )));
        };
        let first = self.first_result.unwrap_or_default().min(length);
        Ok(memory::json_lines(
            &app.engine,
            pages::of_list(&app.engine, caller, list.clone(), first),
        ))
    }
}

/// The items of an instance's list, one on each line.
#[utoipa::path(get, path = "/process-instance/{id}/variables/{name}/items", params(Offset),
    responses((status = 200, content_type = "application/x-ndjson")))]
pub(super) async fn of_instance(
    app: App,
    Extension(caller): Extension<Identity>,
    At((id, name)): At<(InstanceId, String)>,
    Params(offset): Params<Offset>,
) -> Result<Response> {
    offset.stream(&app, &caller, &app.engine.instance(id).paged().variables().await?, &name)
}

/// The items of a list that a running instance or an open task sees, one on each line.
#[utoipa::path(get, path = "/execution/{id}/localVariables/{name}/items", params(Offset),
    responses((status = 200, content_type = "application/x-ndjson")))]
pub(super) async fn of_execution(
    app: App,
    Extension(caller): Extension<Identity>,
    At((id, name)): At<(TokenId, String)>,
    Params(offset): Params<Offset>,
) -> Result<Response> {
    offset.stream(&app, &caller, &app.engine.paged_variables_at(id).await?, &name)
}
