//! The form of a process's start event.

use std::collections::BTreeMap;

use axum::Extension;
use axum::response::Response;
use serde::Deserialize;
use thresher::Name;
use thresher::{Definition, Map};
use utoipa::ToSchema;

use super::definition;
use super::form::{self as forms, FormKey};
use super::instance::{self, ProcessInstance, Start};
use super::problem::Result;
use super::variable::{Answer, Reading};
use super::wire::text;
use super::wire::{At, Body, Params, Payload, Shown, coerced};
use crate::access::{Identity, Role};
use crate::form::{self, Form};
use crate::memory::Json;
use crate::state::App;

type Variables = Answer<BTreeMap<String, Shown>>;

async fn defaults(
    app: &App,
    caller: &Identity,
    definition: &Definition,
    reading: Reading,
) -> Result<Variables> {
    definition::check_starter(app, caller, definition).await?;
    let fields = form::Fields::of_start(&app.engine, definition).await?;
    let shown =
        fields.iter().filter(|field| !field.rules.hidden || caller.has(Role::Administrator));
    let defaults: Map =
        shown.map(|it| (it.name.clone(), form::default_of(it, &Map::new()))).collect();
    reading.show(app, "", defaults).await
}

/// The fields of one version's start form, with their defaults.
#[utoipa::path(get, path = "/process-definition/{id}/form-variables", params(Reading),
    responses((status = 200, body = BTreeMap<String, Shown>)))]
pub(super) async fn variables(
    app: App,
    Extension(caller): Extension<Identity>,
    At(id): At<String>,
    Params(reading): Params<Reading>,
) -> Result<Variables> {
    defaults(&app, &caller, &definition::named(&app, &id).await?, reading).await
}

/// The fields of the latest version's start form, with their defaults.
#[utoipa::path(get, path = "/process-definition/key/{key}/form-variables", params(Reading),
    responses((status = 200, body = BTreeMap<String, Shown>)))]
pub(super) async fn variables_of_latest(
    app: App,
    Extension(caller): Extension<Identity>,
    At(key): At<String>,
    Params(reading): Params<Reading>,
) -> Result<Variables> {
    defaults(&app, &caller, &app.engine.latest(&key).await?, reading).await
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Submission {
    #[serde(default)]
    variables: Payload,
    #[serde(default, deserialize_with = "coerced")]
    business_key: Option<String>,
}

async fn launch(
    app: &App,
    caller: &Identity,
    definition: &Definition,
    Submission { mut variables, business_key }: Submission,
) -> Result<Answer<ProcessInstance>> {
    // Anyone else's start goes through the form anyway.
    if caller.has(Role::Worker) {
        let fields = &form::Fields::of_start(&app.engine, definition).await?;
        let form = Form { fields, seen: &Map::new(), is_repeated: false };
        form.convert(&mut variables.transient)?;
        form.check(&mut variables.transient)?;
        form.submit(&mut variables.stored)?;
    }
    instance::launch(app, caller, definition, Start::new(variables, business_key)).await
}

/// Starts one version of a process, with its form's defaults and within its rules.
#[utoipa::path(post, path = "/process-definition/{id}/submit-form", request_body = Option<Submission>,
    responses((status = 200, body = ProcessInstance)))]
pub(super) async fn submit(
    app: App,
    Extension(caller): Extension<Identity>,
    At(id): At<String>,
    Body(submission): Body<Submission>,
) -> Result<Answer<ProcessInstance>> {
    launch(&app, &caller, &definition::named(&app, &id).await?, submission).await
}

/// Starts the latest version of a process, with its form's defaults and within its rules.
#[utoipa::path(post, path = "/process-definition/key/{key}/submit-form",
    request_body = Option<Submission>, responses((status = 200, body = ProcessInstance)))]
pub(super) async fn submit_to_latest(
    app: App,
    Extension(caller): Extension<Identity>,
    At(key): At<String>,
    Body(submission): Body<Submission>,
) -> Result<Answer<ProcessInstance>> {
    launch(&app, &caller, &app.engine.latest(&key).await?, submission).await
}

fn key_of(definition: &Definition) -> Option<&Name> {
    form::start_event(definition.process())?.form_key.as_ref()
}

/// The key of the start form of one version.
#[utoipa::path(get, path = "/process-definition/{id}/startForm",
    responses((status = 200, body = FormKey)))]
pub(super) async fn key(
    app: App,
    Extension(caller): Extension<Identity>,
    At(id): At<String>,
) -> Result<Json<FormKey>> {
    let definition = definition::named(&app, &id).await?;
    definition::check_starter(&app, &caller, &definition).await?;
    Ok(Json(FormKey::new(text(key_of(&definition)))))
}

/// The key of the start form of the latest version.
#[utoipa::path(get, path = "/process-definition/key/{key}/startForm",
    responses((status = 200, body = FormKey)))]
pub(super) async fn key_of_latest(
    app: App,
    Extension(caller): Extension<Identity>,
    At(key): At<String>,
) -> Result<Json<FormKey>> {
    let definition = app.engine.latest(&key).await?;
    definition::check_starter(&app, &caller, &definition).await?;
    Ok(Json(FormKey::new(text(key_of(&definition)))))
}

/// The file of the start form of one version.
#[utoipa::path(get, path = "/process-definition/{id}/deployed-start-form",
    responses((status = 200, content(("application/json"), ("application/octet-stream")))))]
pub(super) async fn deployed(
    app: App,
    Extension(caller): Extension<Identity>,
    At(id): At<String>,
) -> Result<Response> {
    let definition = definition::named(&app, &id).await?;
    definition::check_starter(&app, &caller, &definition).await?;
    forms::deployed(&app, &definition, key_of(&definition)).await
}

/// The file of the start form of the latest version.
#[utoipa::path(get, path = "/process-definition/key/{key}/deployed-start-form",
    responses((status = 200, content(("application/json"), ("application/octet-stream")))))]
pub(super) async fn deployed_of_latest(
    app: App,
    Extension(caller): Extension<Identity>,
    At(key): At<String>,
) -> Result<Response> {
    let definition = app.engine.latest(&key).await?;
    definition::check_starter(&app, &caller, &definition).await?;
    forms::deployed(&app, &definition, key_of(&definition)).await
}

/// In HTML, the fields of the start form of one version.
#[utoipa::path(get, path = "/process-definition/{id}/rendered-form",
    responses((status = 200, content_type = "text/html")))]
pub(super) async fn rendered(
    app: App,
    Extension(caller): Extension<Identity>,
    At(id): At<String>,
) -> Result<Response> {
    let definition = definition::named(&app, &id).await?;
    definition::check_starter(&app, &caller, &definition).await?;
    forms::rendered(&form::Fields::of_start(&app.engine, &definition).await?)
}

/// In HTML, the fields of the start form of the latest version.
#[utoipa::path(get, path = "/process-definition/key/{key}/rendered-form",
    responses((status = 200, content_type = "text/html")))]
pub(super) async fn rendered_of_latest(
    app: App,
    Extension(caller): Extension<Identity>,
    At(key): At<String>,
) -> Result<Response> {
    let definition = app.engine.latest(&key).await?;
    definition::check_starter(&app, &caller, &definition).await?;
    forms::rendered(&form::Fields::of_start(&app.engine, &definition).await?)
}
