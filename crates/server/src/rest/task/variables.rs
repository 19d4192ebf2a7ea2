//! The variables that a user task sees, and those of its own.

use std::collections::BTreeMap;

use axum::Extension;
use axum::http::StatusCode;
use axum::response::Response;
use thresher::{Map, Name, Repair, TaskId};

use super::{TaskData, open};
use crate::access::{Identity, Role};
use crate::form::{self, Extent};
use crate::rest::lists::Offset;
use crate::rest::problem::{Problem, Result};
use crate::rest::variable::{Answer, Modification, Reading, ReadingOne, download};
use crate::rest::wire::{At, Body, Given, Id, Params, Shown};
use crate::state::App;

/// The variables that a task sees.
#[utoipa::path(get, path = "/task/{id}/variables", params(Reading),
    responses((status = 200, body = BTreeMap<String, Shown>)))]
pub(in crate::rest) async fn all(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Params(reading): Params<Reading>,
) -> Result<Answer<BTreeMap<String, Shown>>> {
    reading.show(&app, &route_of(id), TaskData::read(&app, &asker, id).await?.variables()).await
}

/// One variable that a task sees.
#[utoipa::path(get, path = "/task/{id}/variables/{name}", params(ReadingOne),
    responses((status = 200, body = Shown)))]
pub(in crate::rest) async fn get(
    app: App,
    Extension(asker): Extension<Identity>,
    At((id, name)): At<(TaskId, String)>,
    Params(reading): Params<ReadingOne>,
) -> Result<Answer<Shown>> {
    let variables = TaskData::read(&app, &asker, id).await?.variables();
    reading.show(&app, &route_of(id), &variables, &name).await
}

/// The content of a `File` or `Bytes` variable that a task sees.
#[utoipa::path(get, path = "/task/{id}/variables/{name}/data",
    responses((status = 200, content_type = "application/octet-stream")))]
pub(in crate::rest) async fn data(
    app: App,
    Extension(asker): Extension<Identity>,
    At((id, name)): At<(TaskId, String)>,
) -> Result<Response> {
    download(&TaskData::read(&app, &asker, id).await?.variables(), &name)
}

/// The variables that a task sees, and the defaults of its form's other fields.
#[utoipa::path(get, path = "/task/{id}/form-variables", params(Reading),
    responses((status = 200, body = BTreeMap<String, Shown>)))]
pub(in crate::rest) async fn of_form(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Params(reading): Params<Reading>,
) -> Result<Answer<BTreeMap<String, Shown>>> {
    let data = TaskData::read(&app, &asker, id).await?;
    let mut seen = data.seen.clone();
    let form = form::Form { is_repeated: false, ..data.form() };
    for field in data.fields.iter().filter(|field| form.known(field).is_none()) {
        form.put(&mut seen, field, form::default_of(field, &data.seen).unwrap_or_default());
    }
    reading.show(&app, &route_of(id), data.shown(&seen)).await
}

fn route_of(task: TaskId) -> String {
    format!("/task/{task}/variables")
}

/// The items of a list that a task sees, one on each line.
#[utoipa::path(get, path = "/task/{id}/variables/{name}/items", params(Offset),
    responses((status = 200, content_type = "application/x-ndjson")))]
pub(in crate::rest) async fn items(
    app: App,
    Extension(asker): Extension<Identity>,
    At((id, name)): At<(TaskId, String)>,
    Params(offset): Params<Offset>,
) -> Result<Response> {
    offset.stream(&app, &asker, &TaskData::read(&app, &asker, id).await?.variables(), &name)
}

async fn shown_locals(app: &App, asker: &Identity, id: TaskId) -> Result<Map> {
    Ok(TaskData::read(app, asker, id).await?.shown(&app.engine.locals_at(id).await?))
}

/// The variables of a task's own scope.
#[utoipa::path(get, path = "/task/{id}/localVariables", params(Reading),
    responses((status = 200, body = BTreeMap<String, Shown>)))]
pub(in crate::rest) async fn locals(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Params(reading): Params<Reading>,
) -> Result<Answer<BTreeMap<String, Shown>>> {
    reading.show(&app, &route_of(id), shown_locals(&app, &asker, id).await?).await
}

/// One variable of a task's own scope.
#[utoipa::path(get, path = "/task/{id}/localVariables/{name}", params(ReadingOne),
    responses((status = 200, body = Shown)))]
pub(in crate::rest) async fn local(
    app: App,
    Extension(asker): Extension<Identity>,
    At((id, name)): At<(TaskId, String)>,
    Params(reading): Params<ReadingOne>,
) -> Result<Answer<Shown>> {
    reading.show(&app, &route_of(id), &shown_locals(&app, &asker, id).await?, &name).await
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Task,
    /// The nearest that has the name, or else the instance.
    Visible,
}

/// A user writes only to the task that they hold, and nobody against its form.
pub(super) async fn write(
    app: &App,
    asker: &Identity,
    id: TaskId,
    scope: Scope,
    (mut written, removed): (Map, Vec<Name>),
) -> Result<StatusCode> {
    let task = open(app, asker, id).await?;
    if asker.confined_to().is_some_and(|user| task.holder.as_ref() != Some(&user.name)) {
        return Err(Problem::forbidden(format!("claim task {id} before you change its variables")));
    }
    let data = TaskData::to_answer(app, asker, &task).await?;
    let (form, is_administrator) = (data.form(), asker.has(Role::Administrator));
    data.check(asker, &mut written)?;
    form.complete(&mut written, Extent::Given)?;
    let is_rule = |name: &&Name| !is_administrator && data.fields.is_governed_by(name);
    let rule = written.iter().map(|(name, _)| name).chain(&removed).find(is_rule);
    if let Some(name) = removed.iter().find(|name| form.protects(name)).or(rule) {
        return Err(Problem::invalid(format!("the form does not let `{name}` be changed")));
    }
    let (mut seen, mut new) = (Map::new(), Map::new());
    for (name, value) in written.iter() {
        let is_seen = scope == Scope::Task || data.seen.get(name).is_some();
        if is_seen { &mut seen } else { &mut new }.insert(name.clone(), value.clone());
    }
    let instance = app.engine.instance(task.place.instance);
    if !seen.is_empty() || !removed.is_empty() {
        instance
            .repair(Repair::SetLocal {
                step: id.into(),
                written: seen,
                removed,
                is_exact: scope == Scope::Task,
            })
            .await?;
    }
    if !new.is_empty() {
        instance.modify(new, Vec::new()).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

/// Writes and removes variables of a task's own scope, within its form's rules.
#[utoipa::path(post, path = "/task/{id}/localVariables", request_body = Modification, responses((status = 204)))]
pub(in crate::rest) async fn modify_locals(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Body(change): Body<Modification>,
) -> Result<StatusCode> {
    write(&app, &asker, id, Scope::Task, change.into_parts()?).await
}

/// Writes one variable of a task's own scope, within its form's rules.
#[utoipa::path(put, path = "/task/{id}/localVariables/{name}", request_body = Given, responses((status = 204)))]
pub(in crate::rest) async fn put_local(
    app: App,
    Extension(asker): Extension<Identity>,
    At((id, name)): At<(TaskId, Name)>,
    Body(Given(value)): Body<Given>,
) -> Result<StatusCode> {
    write(&app, &asker, id, Scope::Task, (Map::from_iter([(name, value)]), Vec::new())).await
}

/// Removes one variable of a task's own scope, within its form's rules.
#[utoipa::path(delete, path = "/task/{id}/localVariables/{name}", responses((status = 204)))]
pub(in crate::rest) async fn remove_local(
    app: App,
    Extension(asker): Extension<Identity>,
    At((id, name)): At<(TaskId, Name)>,
) -> Result<StatusCode> {
    write(&app, &asker, id, Scope::Task, (Map::new(), vec![name])).await
}

/// Writes and removes variables where a task sees them, or else in its instance, within its form's rules.
#[utoipa::path(post, path = "/task/{id}/variables", request_body = Modification, responses((status = 204)))]
pub(in crate::rest) async fn modify(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Body(change): Body<Modification>,
) -> Result<StatusCode> {
    write(&app, &asker, id, Scope::Visible, change.into_parts()?).await
}

/// Writes one variable where a task sees it, or else in its instance, within its form's rules.
#[utoipa::path(put, path = "/task/{id}/variables/{name}", request_body = Given, responses((status = 204)))]
pub(in crate::rest) async fn put(
    app: App,
    Extension(asker): Extension<Identity>,
    At((id, name)): At<(TaskId, Name)>,
    Body(Given(value)): Body<Given>,
) -> Result<StatusCode> {
    write(&app, &asker, id, Scope::Visible, (Map::from_iter([(name, value)]), Vec::new())).await
}

/// Removes one variable where a task sees it, or else in its instance, within its form's rules.
#[utoipa::path(delete, path = "/task/{id}/variables/{name}", responses((status = 204)))]
pub(in crate::rest) async fn remove(
    app: App,
    Extension(asker): Extension<Identity>,
    At((id, name)): At<(TaskId, Name)>,
) -> Result<StatusCode> {
    write(&app, &asker, id, Scope::Visible, (Map::new(), vec![name])).await
}
