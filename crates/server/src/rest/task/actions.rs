//! What people do with a user task. Only administrators and services act for others.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use thresher::{BpmnError, ErrorKind, Map, Principal, TaskId, Value};
use utoipa::ToSchema;

use super::{TaskData, open, user_named};
use crate::access::{Identity, Role};
use crate::form::{self, Extent};
use crate::memory::Json;
use crate::rest::instance;
use crate::rest::lists::Loader;
use crate::rest::problem::{Problem, Result};
use crate::rest::wire::Variables;
use crate::rest::wire::coerced;
use crate::rest::wire::{Body, Id, Payload, Shown, Style};
use crate::state::App;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Person {
    /// Null gives the task back.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    user_id: Option<Option<String>>,
}

fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Option<String>>, D::Error> {
    coerced(from).map(Some)
}

/// For a claim that an eligible user is refused only because another holds the task.
fn held(error: thresher::Error) -> Problem {
    match error.kind() {
        ErrorKind::NotYours => {
            Problem::new(StatusCode::CONFLICT, "TaskAlreadyClaimedException", error).with_500()
        }
        _ => error.into(),
    }
}

pub(super) fn forbidden(error: thresher::Error) -> Problem {
    if error.kind() == ErrorKind::NotYours { Problem::forbidden(error) } else { error.into() }
}

/// Takes a task that nobody else holds, for the caller, or for whom an administrator or a service names.
#[utoipa::path(post, path = "/task/{id}/claim", request_body = Option<Person>,
    responses((status = 204), (status = 500, body = Problem, description = "Another holds it.")))]
pub(in crate::rest) async fn claim(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Body(person): Body<Person>,
) -> Result<StatusCode> {
    if person.user_id == Some(None) {
        return unclaim(app, Extension(asker), Id(id)).await;
    }
    let principal = match (asker.principal(), person.user_id.flatten()) {
        (Principal::Administrator(_), Some(name)) => Principal::Administrator(Some(name.into())),
        (Principal::User(user), Some(name)) if user.name != name => {
            return Err(Problem::forbidden(format!("{} cannot claim for {name}", user.name)));
        }
        (_, None) if !asker.has(Role::User) => {
            return Err(Problem::invalid("a service claims for a user; name one in `userId`"));
        }
        (principal, _) => principal,
    };
    open(&app, &asker, id).await?;
    app.engine.task(id).by(principal).claim().await.map_err(held)?;
    Ok(StatusCode::NO_CONTENT)
}

/// Gives a task back.
#[utoipa::path(post, path = "/task/{id}/unclaim", responses((status = 204)))]
pub(in crate::rest) async fn unclaim(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
) -> Result<StatusCode> {
    open(&app, &asker, id).await?;
    app.engine.task(id).by(asker.principal()).unclaim().await.map_err(forbidden)?;
    Ok(StatusCode::NO_CONTENT)
}

/// Hands a task on: its holder to an eligible user, an administrator or a service to anyone.
#[utoipa::path(post, path = "/task/{id}/assignee", request_body = Person,
    responses((status = 204)))]
pub(in crate::rest) async fn assign(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Body(person): Body<Person>,
) -> Result<StatusCode> {
    open(&app, &asker, id).await?;
    let task = app.engine.task(id).by(asker.principal());
    let outcome = match (asker.principal(), person.user_id.flatten()) {
        (_, None) => task.unclaim().await,
        (Principal::Administrator(_), Some(name)) => task.assign(name).await,
        (_, Some(name)) => task.reassign(user_named(&app, &name)).await,
    };
    outcome.map_err(forbidden)?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Answer {
    #[serde(default)]
    variables: Payload,
    /// Answers with the variables that the task saw, and these over them.
    #[serde(default, deserialize_with = "coerced")]
    with_variables_in_return: Option<bool>,
}

/// Completes a task, within its form's rules. A user who is eligible need not claim it first.
#[utoipa::path(post, path = "/task/{id}/complete", request_body = Option<Answer>,
    responses(
        (status = 204),
        (status = 200, body = std::collections::BTreeMap<String, Shown>),
        (status = 500, body = Problem, description = "There is no such open task."),
    ))]
pub(in crate::rest) async fn complete(
    app: App,
    Extension(asker): Extension<Identity>,
    id: Result<Id<TaskId>>,
    Body(mut answer): Body<Answer>,
) -> Result<Response> {
    let (task, data) = to_finish(&app, &asker, id).await?;
    let (form, answers) = (data.form(), &mut answer.variables.stored);
    data.check(&asker, answers)?;
    // As in Camunda, an administrator may finish a task without filling in its form.
    let extent = if asker.has(Role::Administrator) { Extent::Optional } else { Extent::Whole };
    form.add_defaults(answers, |field| field.required && extent == Extent::Whole);
    form.complete(answers, extent)?;
    finish(&app, &asker, (task, data), answer).await
}

/// Completes a task, with its form's defaults, unless an answer breaks the form's rules.
#[utoipa::path(post, path = "/task/{id}/submit-form", request_body = Option<Answer>,
    responses(
        (status = 204),
        (status = 200, body = std::collections::BTreeMap<String, Shown>),
        (status = 500, body = Problem, description = "There is no such open task."),
    ))]
pub(in crate::rest) async fn submit_form(
    app: App,
    Extension(asker): Extension<Identity>,
    id: Result<Id<TaskId>>,
    Body(mut answer): Body<Answer>,
) -> Result<Response> {
    let (task, data) = to_finish(&app, &asker, id).await?;
    data.form().submit(&mut answer.variables.stored)?;
    finish(&app, &asker, (task, data), answer).await
}

async fn to_finish(
    app: &App,
    asker: &Identity,
    id: Result<Id<TaskId>>,
) -> Result<(thresher::Task, TaskData)> {
    let read = async {
        let task = open(app, asker, id?.0).await?;
        TaskData::to_answer(app, asker, &task).await.map(|data| (task, data))
    };
    read.await.map_err(Problem::missing_as_500)
}

/// Who completes a task. A service does it for the holder, and so does a client without a name.
fn completer(asker: &Identity, task: &thresher::Task) -> Result<Principal> {
    let is_service = asker.has(Role::Service) && !asker.has(Role::Administrator);
    match task.holder.clone() {
        Some(holder) if is_service || asker.name().is_none() => {
            Ok(Principal::Delegate { holder, caller: asker.name().cloned() })
        }
        None if is_service => Err(Problem::forbidden(format!(
            "a service completes a task for its holder; claim task {} for a user first",
            task.id
        ))),
        _ => Ok(asker.principal()),
    }
}

/// Makes answers of the task's own variables that its form has shown as such. They would end with
/// the task, though they have counted for its required fields.
async fn add_drafts(app: &App, id: TaskId, data: &TaskData, answers: &mut Map) -> Result<()> {
    if !data.fields.is_empty() && !data.is_repeated {
        let locals = app.engine.locals_at(id).await?;
        let fields = data.fields.iter().filter(|field| form::is_editable(field));
        for name in fields.map(|field| data.fields.variable_of(field)) {
            match (answers.get(name), locals.get(name)) {
                (Some(_), _) | (_, None | Some(Value::Paged(_))) => {}
                (None, Some(draft)) => answers.insert(name.clone(), draft.clone()),
            }
        }
    }
    Ok(())
}

async fn finish(
    app: &App,
    asker: &Identity,
    (task, data): (thresher::Task, TaskData),
    answer: Answer,
) -> Result<Response> {
    let (id, Payload { stored: mut results, mut transient }) = (task.id, answer.variables);
    data.check(asker, &mut transient)?;
    // It would decide what happens next, while the record showed another answer.
    if let Some((name, _)) = transient.iter().find(|(name, _)| data.fields.asks_for(name))
        && !asker.has(Role::Administrator)
    {
        return Err(Problem::invalid(format!("the form's field `{name}` cannot be transient")));
    }
    data.check_rules_stay(asker, &results)?;
    add_drafts(app, id, &data, &mut results).await.map_err(Problem::missing_as_500)?;
    let principal = completer(asker, &task)?;
    let must_claim = task.holder.is_none() && matches!(principal, Principal::User(_));
    let handle = app.engine.task(id).by(principal);
    let refusal = |error| forbidden(error).missing_as_500();
    if must_claim {
        handle.claim().await.map_err(refusal)?;
    }
    handle.transient(transient).complete(&results).await.map_err(refusal)?;
    instance::rest(&app.engine.instance(id.root())).await;
    if answer.with_variables_in_return != Some(true) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let mut variables = data.seen.clone();
    for (name, value) in results.iter() {
        variables.insert(name.clone(), value.clone());
    }
    let mut loader = Loader::new(&app.engine);
    let shown = Style::text(&app.engine)
        .show_all(&loader.as_far_as_possible(&data.shown(&variables)).await);
    Ok((loader.into_room(), Json(shown)).into_response())
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct TaskError {
    #[serde(deserialize_with = "coerced")]
    error_code: String,
    #[serde(default, deserialize_with = "coerced")]
    error_message: Option<String>,
    #[serde(default)]
    variables: Variables,
}

/// Ends a task in a BPMN error. One that nothing catches is an incident.
#[utoipa::path(post, path = "/task/{id}/bpmnError", request_body = TaskError,
    responses((status = 204)))]
pub(in crate::rest) async fn throw(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
    Body(body): Body<TaskError>,
) -> Result<StatusCode> {
    let (task, Variables(mut variables)) = (open(&app, &asker, id).await?, body.variables);
    let data = TaskData::to_answer(&app, &asker, &task).await?;
    data.check(&asker, &mut variables)?;
    data.form().complete(&mut variables, Extent::Given)?;
    data.check_rules_stay(&asker, &variables)?;
    let mut error = BpmnError::new(body.error_code).with_variables(variables);
    error.message = body.error_message.map(Into::into);
    app.engine.task(id).by(completer(&asker, &task)?).throw(error).await.map_err(forbidden)?;
    instance::rest(&app.engine.instance(id.root())).await;
    Ok(StatusCode::NO_CONTENT)
}
