//! The variables of an instance.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use thresher::{InstanceId, Map, Name, TokenId, Value};
use utoipa::{IntoParams, ToSchema};

use super::problem::{Problem, Result};
use super::wire::{At, Body, Flag, Given, Id, Params, Shown, Style, Variables};
use crate::state::App;

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Reading {
    /// Lists and maps come as `Object` trees, or with `false` as `Json` strings.
    #[param(value_type = Option<bool>)]
    deserialize_values: Option<Flag>,
    /// Only these, with commas between them.
    variable_names: Option<String>,
}

impl Reading {
    pub(super) fn show(&self, variables: &Map) -> Json<BTreeMap<String, Shown>> {
        let style = style(self.deserialize_values);
        let Some(names) = &self.variable_names else { return Json(style.show_all(variables)) };
        let named = names.split(',').filter_map(|name| Some((name, variables.get(name)?.clone())));
        Json(style.show_all(&named.collect()))
    }
}

fn style(deserialize: Option<Flag>) -> Style {
    Style::deserialized(deserialize.is_none_or(|Flag(is_wanted)| is_wanted))
}

/// The variables of an instance, also after its end.
#[utoipa::path(get, path = "/process-instance/{id}/variables", params(Reading),
    responses(
        (status = 200, body = BTreeMap<String, Shown>),
        (status = 500, body = Problem, description = "There is no such instance."),
    ))]
pub(super) async fn all(
    State(app): State<App>,
    id: Result<Id<InstanceId>>,
    Params(reading): Params<Reading>,
) -> Result<Json<BTreeMap<String, Shown>>> {
    let variables = async { Ok(app.engine.instance(id?.0).variables().await?) };
    Ok(reading.show(&variables.await.map_err(Problem::missing_as_500)?))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ReadingOne {
    /// A list or a map comes as an `Object` tree, or with `false` as a `Json` string.
    #[param(value_type = Option<bool>)]
    deserialize_value: Option<Flag>,
}

impl ReadingOne {
    pub(super) fn show(&self, variables: &Map, name: &str) -> Result<Json<Shown>> {
        Ok(Json(style(self.deserialize_value).show(among(variables, name)?)))
    }
}

fn among<'a>(variables: &'a Map, name: &str) -> Result<&'a Value> {
    variables.get(name).ok_or_else(|| Problem::not_found(format!("there is no variable `{name}`")))
}

/// One variable of an instance.
#[utoipa::path(get, path = "/process-instance/{id}/variables/{name}", params(ReadingOne),
    responses((status = 200, body = Shown)))]
pub(super) async fn get(
    State(app): State<App>,
    At((id, name)): At<(InstanceId, String)>,
    Params(reading): Params<ReadingOne>,
) -> Result<Json<Shown>> {
    reading.show(&app.engine.instance(id).variables().await?, &name)
}

/// The content of an instance's `File` or `Bytes` variable.
#[utoipa::path(get, path = "/process-instance/{id}/variables/{name}/data",
    responses((status = 200, content_type = "application/octet-stream")))]
pub(super) async fn data(
    State(app): State<App>,
    At((id, name)): At<(InstanceId, String)>,
) -> Result<Response> {
    download(&app.engine.instance(id).variables().await?, &name)
}

/// The content of a `File` or `Bytes` variable that a running instance or an open task sees.
#[utoipa::path(get, path = "/execution/{id}/localVariables/{name}/data",
    responses((status = 200, content_type = "application/octet-stream")))]
pub(super) async fn data_of_execution(
    State(app): State<App>,
    At((id, name)): At<(TokenId, String)>,
) -> Result<Response> {
    download(&app.engine.variables_at(id).await?, &name)
}

/// Never under the file's own type: a browser would run an HTML file as one of the console's pages.
pub(super) fn download(variables: &Map, name: &str) -> Result<Response> {
    let bytes = among(variables, name)?.as_bytes().map(|bytes| bytes.to_vec());
    let refusal = || Problem::invalid(format!("variable `{name}` is neither `File` nor `Bytes`"));
    let headers = [
        (CONTENT_TYPE, "application/octet-stream"),
        (CONTENT_DISPOSITION, "attachment"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, bytes.ok_or_else(refusal)?).into_response())
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Modification {
    #[serde(default)]
    modifications: Variables,
    #[schema(value_type = Option<Vec<String>>)]
    deletions: Option<Vec<Name>>,
}

/// Writes and removes variables in one step. A name that is in both is removed.
#[utoipa::path(post, path = "/process-instance/{id}/variables", request_body = Modification,
    responses((status = 204)))]
pub(super) async fn modify(
    State(app): State<App>,
    Id(id): Id<InstanceId>,
    Body(change): Body<Modification>,
) -> Result<StatusCode> {
    let (Variables(mut written), removed) = (change.modifications, change.deletions);
    for name in removed.iter().flatten() {
        written.remove(name);
    }
    app.engine.instance(id).modify(written, removed.unwrap_or_default()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Writes one variable.
#[utoipa::path(put, path = "/process-instance/{id}/variables/{name}", request_body = Given,
    responses((status = 204)))]
pub(super) async fn put(
    State(app): State<App>,
    At((id, name)): At<(InstanceId, String)>,
    Body(Given(value)): Body<Given>,
) -> Result<StatusCode> {
    app.engine.instance(id).modify(Map::from_iter([(name, value)]), Vec::new()).await?;
    Ok(StatusCode::NO_CONTENT)
}
