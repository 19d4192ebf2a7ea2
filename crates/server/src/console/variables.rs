//! Variables: shown in brief, read whole, and set.

use axum::Form;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde::Deserialize;
use thresher::model::reserved::Attribute;
use thresher::{InstanceId, Map, Value};

use super::Console;
use super::page::{Refusal, Result, conclude};
use super::parts::{address, instance_address};
use super::words::{abridged, counted};

/// The most variables that are listed, and the most characters of each.
const ROWS: usize = 200;
const BRIEF: usize = 240;

fn size(value: &Value) -> Option<String> {
    match value.plain() {
        Value::List(list) => Some(counted(list.len() as u64, "item")),
        Value::Map(map) => Some(counted(map.len() as u64, "key")),
        Value::Text(text) => Some(counted(text.len() as u64, "byte")),
        other => other.as_bytes().map(|bytes| counted(bytes.len() as u64, "byte")),
    }
}

/// Where they are an instance's, a value that is cut short links to the whole.
pub(super) fn list(variables: &Map, of: Option<InstanceId>) -> Markup {
    // Elsewhere than in an instance's own scope, those names are the counters of an iteration.
    let mut own = variables.iter().filter(|it| of.is_some() || Attribute::named(it.0).is_none());
    html! {
        dl.variables {
            @for (name, value) in own.by_ref().take(ROWS) {
                @let brief = abridged(value, BRIEF);
                dt { (abridged(name, BRIEF)) }
                dd {
                    @if value.as_str().is_some() { span.text { (brief) } } @else { code { (brief) } }
                    @let is_cut = brief.chars().count() > BRIEF;
                    @if let Some(size) = size(value).filter(|_| is_cut) { " " small { (size) } }
                    @if let Some(id) = of.filter(|_| is_cut) {
                        @let path = format!("{}/variable", instance_address(id));
                        " " a href=(address(&path, [("name", name.as_str())])) { "Whole value" }
                    }
                }
            }
        }
        @let others = own.count() as u64;
        @if others > 0 { p.muted { "And " (counted(others, "other variable")) "." } }
    }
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
    name: String,
    #[serde(default)]
    value: String,
}

pub(super) async fn whole(
    State(console): State<Console>,
    Path(id): Path<InstanceId>,
    Query(Variable { name, .. }): Query<Variable>,
) -> Result<Response> {
    let value = console.engine.instance(id).variables().await?.get(&name).cloned();
    let value = value.ok_or_else(|| {
        Refusal::new(StatusCode::NOT_FOUND, format!("instance {id} has no variable `{name}`"))
    })?;
    Ok(tokio::task::spawn_blocking(move || axum::Json(value).into_response()).await?)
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
