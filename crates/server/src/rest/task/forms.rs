//! The form of a user task.

use axum::Extension;
use axum::response::Response;
use thresher::TaskId;

use super::{TaskData, filled_in, open};
use crate::access::Identity;
use crate::form;
use crate::memory::Json;
use crate::rest::definition;
use crate::rest::form::{self as forms, FormKey};
use crate::rest::problem::Result;
use crate::rest::wire::{Id, text};
use crate::state::App;

/// The key of a task's form.
#[utoipa::path(get, path = "/task/{id}/form", responses((status = 200, body = FormKey)))]
pub(in crate::rest) async fn key(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
) -> Result<Json<FormKey>> {
    let place = open(&app, &asker, id).await?.place;
    let definition = app.engine.definition(place.definition).await?;
    let key = text(form::key_of_task(definition::node_of(&definition, &place.element)));
    Ok(Json(FormKey::new(filled_in(&app, id, key).await?)))
}

/// The file of a task's form.
#[utoipa::path(get, path = "/task/{id}/deployed-form",
    responses((status = 200, content(("application/json"), ("application/octet-stream")))))]
pub(in crate::rest) async fn deployed(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
) -> Result<Response> {
    let place = open(&app, &asker, id).await?.place;
    let definition = app.engine.definition(place.definition).await?;
    let key = text(form::key_of_task(definition::node_of(&definition, &place.element)));
    forms::deployed(&app, &definition, filled_in(&app, id, key).await?.map(Into::into).as_ref())
        .await
}

/// In HTML, the fields of a task's form.
#[utoipa::path(get, path = "/task/{id}/rendered-form", responses((status = 200, content_type = "text/html")))]
pub(in crate::rest) async fn rendered(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
) -> Result<Response> {
    forms::rendered(&TaskData::read(&app, &asker, id).await?.fields)
}
