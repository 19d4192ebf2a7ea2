//! The form of a process's start event.

use std::collections::BTreeMap;

use axum::Extension;
use serde::Deserialize;
use thresher::{Definition, Map};
use utoipa::ToSchema;

use super::definition;
use super::instance::{self, ProcessInstance, Start};
use super::problem::Result;
use super::variable::{Answer, Reading};
use super::wire::{At, Body, Params, Payload, Shown, coerced};
use crate::access::{Identity, Role};
use crate::form::{self, Form};
use crate::state::App;

type Variables = Answer<BTreeMap<String, Shown>>;

async fn defaults(
    app: &App,
    caller: &Identity,
    definition: &Definition,
    reading: Reading,
) -> Result<Variables> {
    definition::check_starter(app, caller, definition).await?;
    let fields = form::start_fields(definition.process()).iter();
    let shown = fields.filter(|field| !field.rules.hidden || caller.has(Role::Administrator));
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
        let fields = form::start_fields(definition.process());
        let form = Form { fields, seen: &Map::new(), is_repeated: false };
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
