//! The variables of an instance.

use std::collections::BTreeMap;

use axum::Extension;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use serde::Deserialize;
use serde::de::IgnoredAny;
use thresher::JobFilter;
use thresher::{InstanceId, JobStatus, Map, Name, TokenId, Value};
use utoipa::{IntoParams, ToSchema};

use super::lists::{Loader, Room};
use super::problem::{Problem, Result};
use super::search::source;
use super::wire::{At, Body, Flag, Given, Id, Params, Shown, Style, Variables, notes};
use crate::access::{Identity, Role};
use crate::memory::{self, Json};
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

pub(super) type Answer<T> = (Room, Json<T>);

pub(super) fn route_of(instance: InstanceId) -> String {
    format!("/process-instance/{instance}/variables")
}

impl Reading {
    /// `route` is where these variables are.
    pub(super) async fn show(
        &self,
        app: &App,
        route: &str,
        variables: Map,
    ) -> Result<Answer<BTreeMap<String, Shown>>> {
        let named = self.variable_names.iter().flat_map(|names| names.split(','));
        let named = named.filter_map(|name| Some((name, variables.get(name)?.clone()))).collect();
        let wanted = if self.variable_names.is_some() { named } else { variables };
        let mut loader = Loader::new(&app.engine);
        let shown =
            style(app, self.deserialize_values).show_all(&loader.all(route, &wanted).await?);
        Ok((loader.into_room(), Json(shown)))
    }
}

fn style(app: &App, deserialize: Option<Flag>) -> Style {
    Style::deserialized(&app.engine, deserialize.is_none_or(|Flag(is_wanted)| is_wanted))
}

/// The variables of an instance, also after its end.
#[utoipa::path(get, path = "/process-instance/{id}/variables", params(Reading),
    responses(
        (status = 200, body = BTreeMap<String, Shown>),
        (status = 500, body = Problem, description = "There is no such instance."),
    ))]
pub(super) async fn all(
    app: App,
    id: Result<Id<InstanceId>>,
    Params(reading): Params<Reading>,
) -> Result<Answer<BTreeMap<String, Shown>>> {
    let Id(id) = id.map_err(Problem::missing_as_500)?;
    let variables = app.engine.instance(id).paged().variables().await;
    let variables = variables.map_err(|error| Problem::from(error).missing_as_500())?;
    reading.show(&app, &route_of(id), variables).await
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
    pub(super) async fn show(
        &self,
        app: &App,
        route: &str,
        variables: &Map,
        name: &str,
    ) -> Result<Answer<Shown>> {
        let mut loader = Loader::new(&app.engine);
        let value = loader.value(route, name, among(variables, name)?).await?;
        Ok((loader.into_room(), Json(style(app, self.deserialize_value).show(&value))))
    }
}

pub(super) fn among<'a>(variables: &'a Map, name: &str) -> Result<&'a Value> {
    variables.get(name).ok_or_else(|| Problem::not_found(format!("there is no variable `{name}`")))
}

/// One variable of an instance.
#[utoipa::path(get, path = "/process-instance/{id}/variables/{name}", params(ReadingOne),
    responses((status = 200, body = Shown)))]
pub(super) async fn get(
    app: App,
    At((id, name)): At<(InstanceId, String)>,
    Params(reading): Params<ReadingOne>,
) -> Result<Answer<Shown>> {
    reading
        .show(&app, &route_of(id), &app.engine.instance(id).paged().variables().await?, &name)
        .await
}

/// The content of an instance's `File` or `Bytes` variable.
#[utoipa::path(get, path = "/process-instance/{id}/variables/{name}/data",
    responses((status = 200, content_type = "application/octet-stream")))]
pub(super) async fn data(app: App, At((id, name)): At<(InstanceId, String)>) -> Result<Response> {
    download(&app.engine.instance(id).paged().variables().await?, &name)
}

/// The content of a `File` or `Bytes` variable that a running instance or an open task sees.
#[utoipa::path(get, path = "/execution/{id}/localVariables/{name}/data",
    responses((status = 200, content_type = "application/octet-stream")))]
pub(super) async fn data_of_execution(
    app: App,
    At((id, name)): At<(TokenId, String)>,
) -> Result<Response> {
    download(&app.engine.paged_variables_at(id).await?, &name)
}

pub(super) fn download(variables: &Map, name: &str) -> Result<Response> {
    let bytes = among(variables, name)?.as_bytes().cloned();
    let refusal = || Problem::invalid(format!("variable `{name}` is neither `File` nor `Bytes`"));
    let headers = [(CONTENT_DISPOSITION, "attachment"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, memory::binary(bytes.ok_or_else(refusal)?)).into_response())
}

/// A worker could set the same with its answer, so it may while it has a task of the instance.
async fn check_writer(app: &App, caller: &Identity, id: InstanceId) -> Result<()> {
    if caller.has(Role::Administrator) {
        return Ok(());
    }
    let id = app.engine.instance(id).summary().await?.id;
    let mut jobs = source::jobs(&app.engine, JobFilter::default().in_tree(id).held(true));
    while let Some(job) = jobs.try_next().await? {
        if job.place.instance == id && matches!(job.status, JobStatus::Locked(_)) {
            return Ok(());
        }
    }
    Err(Problem::forbidden(format!(
        "this needs the role administrator, unless an external task of instance {id} is locked"
    )))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Modification {
    #[serde(default)]
    modifications: Variables,
    #[schema(value_type = Option<Vec<String>>)]
    deletions: Option<Vec<Name>>,
    /// These show that variables were sent without their wrapper.
    #[serde(flatten)]
    #[schema(ignore)]
    other_keys: BTreeMap<String, IgnoredAny>,
}

impl Modification {
    /// What is written, and what is removed.
    pub(super) fn into_parts(self) -> Result<(Map, Vec<Name>)> {
        let (Variables(mut written), removed) =
            (self.modifications, self.deletions.unwrap_or_default());
        if let Some(key) = self.other_keys.keys().next()
            && written.is_empty()
            && removed.is_empty()
        {
            let hint = "put variables under `modifications`, and names under `deletions`";
            return Err(Problem::invalid(format!("the body has the unknown key `{key}`; {hint}")));
        }
        removed.iter().for_each(|name| drop(written.remove(name)));
        Ok((written, removed))
    }
}

/// Camunda's answer has no body, so a header names each variable that a retry will not read.
async fn write(
    app: &App,
    id: InstanceId,
    (written, removed): (Map, Vec<Name>),
) -> Result<Response> {
    let (instance, names) =
        (app.engine.instance(id), written.iter().map(|(name, _)| name.clone()).collect());
    instance.modify(written, removed).await?;
    let unread = instance.unread_variables(names).await.unwrap_or_default();
    let warnings = unread.iter().map(|it| {
        format!(
            "the failed step `{}` does not read `{}` again; PUT /execution/{}/localVariables/{}",
            it.place.element, it.name, it.token, it.local
        )
    });
    Ok((StatusCode::NO_CONTENT, notes("thresher-warning", warnings), ()).into_response())
}

/// Removes one variable.
#[utoipa::path(delete, path = "/process-instance/{id}/variables/{name}", responses((status = 204)))]
pub(super) async fn remove(app: App, At((id, name)): At<(InstanceId, Name)>) -> Result<Response> {
    write(&app, id, (Map::new(), vec![name])).await
}

/// Writes and removes variables in one step. A name that is in both is removed.
#[utoipa::path(post, path = "/process-instance/{id}/variables", request_body = Modification,
    responses((status = 204)))]
pub(super) async fn modify(
    app: App,
    Extension(caller): Extension<Identity>,
    Id(id): Id<InstanceId>,
    Body(change): Body<Modification>,
) -> Result<Response> {
    check_writer(&app, &caller, id).await?;
    write(&app, id, change.into_parts()?).await
}

/// Writes one variable.
#[utoipa::path(put, path = "/process-instance/{id}/variables/{name}", request_body = Given,
    responses((status = 204)))]
pub(super) async fn put(
    app: App,
    At((id, name)): At<(InstanceId, String)>,
    Extension(caller): Extension<Identity>,
    Body(Given(value)): Body<Given>,
) -> Result<Response> {
    check_writer(&app, &caller, id).await?;
    write(&app, id, (Map::from_iter([(name, value)]), Vec::new())).await
}
