//! Variables: shown in brief, read whole, and set.

use axum::Form;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde::Deserialize;
use thresher::model::reserved::Attribute;
use thresher::{InstanceId, Map, TaskId, Value};

use super::Console;
use super::page::{Refusal, Result, conclude};
use super::parts::{address, instance_address};
use super::words::{abridged, counted};

/// The most variables that are listed, and the most characters of each.
const ROWS: usize = 200;
const BRIEF: usize = 240;
/// The most characters of a text on a task's page, where someone decides on what it says.
const READABLE: usize = 10_000;

/// Whose variables a page lists.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    Instance(InstanceId),
    Task(TaskId),
    Incident,
}

fn size(value: &Value) -> Option<String> {
    match value.plain() {
        Value::List(list) => Some(counted(list.len() as u64, "item")),
        Value::Map(map) => Some(counted(map.len() as u64, "key")),
        Value::Text(text) => Some(counted(text.len() as u64, "byte")),
        other => other.as_bytes().map(|bytes| counted(bytes.len() as u64, "byte")),
    }
}

/// A file, and a value that is cut short, link to the whole.
pub(super) fn list(variables: &Map, owner: Owner) -> Markup {
    let path = match owner {
        Owner::Instance(id) => Some(format!("{}/variable", instance_address(id))),
        Owner::Task(id) => Some(format!("/console/tasks/{id}/variable")),
        Owner::Incident => None,
    };
    let link = |name: &str, text: &str| {
        html! {
            @if let Some(path) = &path { " " a href=(address(path, [("name", name)])) { (text) } }
        }
    };
    // Elsewhere than in an instance's own scope, those names are the counters of an iteration.
    let is_instance = matches!(owner, Owner::Instance(_));
    let mut own = variables.iter().filter(|it| is_instance || Attribute::named(it.0).is_none());
    html! {
        dl.variables {
            @for (name, value) in own.by_ref().take(ROWS) {
                @let is_text = value.as_str().is_some();
                @let most = if is_text && matches!(owner, Owner::Task(_)) { READABLE } else { BRIEF };
                dt { (abridged(name, BRIEF)) }
                dd {
                    @if let Some(bytes) = value.as_bytes() {
                        (abridged(file_name(name, value), BRIEF))
                        " " small { (counted(bytes.len() as u64, "byte")) } (link(name, "Download"))
                    } @else {
                        @let brief = abridged(value, most);
                        @if is_text { span.text { (brief) } } @else { code { (brief) } }
                        @if brief.chars().count() > most {
                            @if let Some(size) = size(value) { " " small { (size) } }
                            (link(name, "Whole value"))
                        }
                    }
                }
            }
        }
        @let others = own.count() as u64;
        @if others > 0 { p.muted { "And " (counted(others, "other variable")) "." } }
    }
}

fn file_name<'a>(variable: &'a str, value: &'a Value) -> &'a str {
    match value.plain() {
        Value::File(file) if !file.name().is_empty() => file.name(),
        _ => variable,
    }
}

/// A file as a download, and any other value as JSON.
pub(super) async fn respond_with(variables: &Map, name: &str) -> Result<Response> {
    let missing = || Refusal::new(StatusCode::NOT_FOUND, format!("there is no variable `{name}`"));
    let value = variables.get(name).cloned().ok_or_else(missing)?;
    let Some(bytes) = value.as_bytes() else {
        return Ok(tokio::task::spawn_blocking(move || axum::Json(value).into_response()).await?);
    };
    let encoded =
        String::from_iter(file_name(name, &value).bytes().take(255).map(|it| format!("%{it:02X}")));
    let disposition = format!("attachment; filename*=UTF-8''{encoded}");
    // Never its own type: a browser would run an HTML file as one of the console's pages.
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, &disposition)];
    Ok((headers, bytes.to_vec()).into_response())
}

pub(super) fn editor(id: InstanceId) -> Markup {
    html! {
        details {
            summary { "Set a variable" }
            form.inline method="post" action={ (instance_address(id)) "/variable" } {
                label { "Name" input name="name" required autocapitalize="none"; }
                label { "Value, as JSON" input.code name="value" required; }
                button { "Set" }
            }
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Variable {
    pub(super) name: String,
    #[serde(default)]
    value: String,
}

pub(super) async fn whole(
    State(console): State<Console>,
    Path(id): Path<InstanceId>,
    Query(Variable { name, .. }): Query<Variable>,
) -> Result<Response> {
    respond_with(&console.engine.instance(id).variables().await?, &name).await
}

pub(super) async fn set(
    State(console): State<Console>,
    Path(id): Path<InstanceId>,
    Form(Variable { name, value }): Form<Variable>,
) -> Result<Response> {
    let (name, page) = (name.trim(), instance_address(id));
    let refuse = |why: &str| Refusal::invalid(why).back_to(&page);
    if name.is_empty() {
        return Err(refuse("a variable needs a name"));
    }
    let value: Value = serde_json::from_str(&value).map_err(|cause| {
        refuse(&format!("the value is not valid JSON, in which text has quotes: {cause}"))
    })?;
    let instance = console.engine.instance(id);
    let value = instance.variables().await?.get(name).into_iter().fold(value, Value::replacing);
    let written = instance.set(Map::from_iter([(name, value)])).await;
    conclude(written.map(|()| format!("Set “{name}”.")), &page)
}
