//! A form as a task list asks for it: by its key, as its file, or as HTML.

use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use maud::html;
use serde::Serialize;
use thresher::model::{FieldKind, FormField};
use thresher::{Definition, Name};
use utoipa::ToSchema;

use super::problem::{Problem, Result};
use super::wire::Null;
use crate::state::App;
use crate::{form, memory};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct FormKey {
    key: Option<String>,
    context_path: Null,
}

impl FormKey {
    pub(super) fn new(key: Option<String>) -> Self {
        Self { key, context_path: Null }
    }
}

/// A file is its uploader's, so no browser may run it as one of the console's pages.
pub(super) fn file(name: &str, content: Vec<u8>) -> Response {
    let kind =
        if name.ends_with(".form") { "application/json" } else { "application/octet-stream" };
    ([(CONTENT_TYPE, kind), (CONTENT_SECURITY_POLICY, "sandbox")], memory::binary(content.into()))
        .into_response()
}

pub(super) async fn deployed(
    app: &App,
    definition: &Definition,
    key: Option<&Name>,
) -> Result<Response> {
    let key = key.ok_or_else(|| Problem::invalid("the model names no form for this"))?;
    let found = form::deployed(&app.engine, definition, key).await?;
    found
        .map(|(name, content)| file(&name, content))
        .ok_or_else(|| Problem::not_found(format!("the form `{key}` is not deployed")))
}

/// Inputs with the attributes by which Camunda's forms SDK binds them to variables.
pub(super) fn rendered(fields: &[FormField]) -> Result<Response> {
    if fields.is_empty() {
        return Err(Problem::not_found("the model gives no fields for this"));
    }
    let form = html! {
        form name="generatedForm" role="form" {
            @for field in fields.iter().filter(|field| !field.rules.hidden) {
                @let (input, variable) = match field.kind {
                    FieldKind::Boolean => ("checkbox", "Boolean"),
                    FieldKind::Number if field.rules.whole => ("text", "Long"),
                    FieldKind::Number => ("text", "Double"),
                    _ => ("text", "String"),
                };
                .form-group {
                    label for=(field.name) { (field.label.as_ref().unwrap_or(&field.name)) }
                    @if let FieldKind::Choice(choices) = &field.kind {
                        select.form-control id=(field.name) name=(field.name) cam-variable-name=(field.name)
                            cam-variable-type=(variable) required[field.required] disabled[field.rules.read_only] {
                            @for (value, text) in choices { option value=(value) { (text) } }
                        }
                    } @else {
                        input.form-control type=(input) id=(field.name) name=(field.name) cam-variable-name=(field.name)
                            cam-variable-type=(variable) required[field.required] disabled[field.rules.read_only];
                    }
                }
            }
        }
    };
    Ok(Html(form.into_string()).into_response())
}
