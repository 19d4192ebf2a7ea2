//! Variables: shown in brief, read whole, and set.

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::http::header::CONTENT_DISPOSITION;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Form};
use maud::{Markup, html};
use serde::Deserialize;
use thresher::model::reserved::Attribute;
use thresher::{Engine, InstanceId, Map, TaskId, Value};

use super::Console;
use super::page::{Refusal, Result, conclude};
use super::parts::once;
use super::parts::{address, instance_address};
use super::repair::editor;
use super::session::Visitor;
use super::words::{abridged, counted};
use crate::memory::{self, Json};
use crate::pages;

/// The most variables that are listed, and the most characters of each.
const ROWS: usize = 200;
const BRIEF: usize = 240;
/// The most characters of a value on a task's page, where someone decides on what it says.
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
                @let most = if matches!(owner, Owner::Task(_)) { READABLE } else { BRIEF };
                dt { (abridged(name, BRIEF)) }
                dd {
                    @if let Some(bytes) = value.as_bytes() {
                        (abridged(file_name(name, value), BRIEF))
                        " " small { (counted(bytes.len() as u64, "byte")) } (link(name, "Download"))
                    } @else {
                        @let brief = abridged(value, most);
                        @if is_text { span.text { (brief) } } @else { code { (brief) } }
                        @if brief.chars().count() > most || matches!(value, Value::Paged(_)) {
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
pub(super) fn respond_with(
    engine: &Engine,
    visitor: &Visitor,
    variables: &Map,
    name: &str,
) -> Result<Response> {
    let missing = || Refusal::new(StatusCode::NOT_FOUND, format!("there is no variable `{name}`"));
    let value = variables.get(name).cloned().ok_or_else(missing)?;
    if let Value::Paged(_) = value {
        return Ok(memory::json_array(engine, pages::of_list(engine, &visitor.identity, value, 0)));
    }
    let Some(bytes) = value.as_bytes() else { return Ok(Json(value).into_response()) };
    let encoded =
        String::from_iter(file_name(name, &value).bytes().take(255).map(|it| format!("%{it:02X}")));
    let disposition = format!("attachment; filename*=UTF-8''{encoded}");
    Ok(([(CONTENT_DISPOSITION, disposition)], memory::binary(bytes.clone())).into_response())
}

pub(super) fn editor(id: InstanceId) -> Markup {
    html! {
        details {
            summary { "Set a variable" }
            form.inline method="post" action={ (instance_address(id)) "/variable" } {
                (once())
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
    console: Console,
    Path(id): Path<InstanceId>,
    Extension(visitor): Extension<Visitor>,
    Query(Variable { name, .. }): Query<Variable>,
) -> Result<Response> {
    let variables = console.engine.instance(id).paged().variables().await?;
    respond_with(&console.engine, &visitor, &variables, &name)
}

pub(super) async fn set(
    console: Console,
    Path(id): Path<InstanceId>,
    Form(Variable { name, value }): Form<Variable>,
) -> Result<Response> {
    let (name, page) = (name.trim(), instance_address(id));
    let refuse = |why: &str| Refusal::invalid(why).back_to(&page);
    if name.is_empty() {
        return Err(refuse("a variable needs a name").at_input("name"));
    }
    let value: Value = serde_json::from_str(&value).map_err(|cause| {
        refuse(&format!("the value is not valid JSON, in which text has quotes: {cause}"))
            .at_input("value")
    })?;
    let instance = console.engine.instance(id).paged();
    let value = instance.variables().await?.get(name).into_iter().fold(value, Value::replacing);
    let written = instance.set(Map::from_iter([(name, value)])).await;
    let advice = editor::unread(&instance, vec![name.into()], None).await;
    conclude(written.map(|()| format!("Set “{name}”.{advice}")), &page)
}
