//! What a model's texts and form fields come to, given the variables that a person sees.

mod camunda;
mod completion;
mod computed;
mod fields;
mod files;
mod rows;
mod rules;

use thresher::Name;
use thresher::data::Number;
use thresher::expression::{Expression, Language};
use thresher::model::{FieldKind, FormField, Process};
use thresher::{Engine, ErrorKind, Map, Task, Value};

pub(crate) use self::completion::Extent;
pub(crate) use self::fields::{Fields, Widget, key_of_task, start_event};
pub(crate) use self::files::deployed;
pub(crate) use self::rules::{Form, Violation, is_editable};
use crate::date_pattern;

/// Gives the variable that a model names as its initiator the starter's name, whatever was sent.
pub(crate) fn add_initiator(process: &Process, starter: Option<&Name>, variables: &mut Map) {
    if let Some(variable) = &process.declared().initiator
        && (starter.is_some() || variables.get(variable).is_none())
    {
        variables.insert(variable.clone(), starter.cloned());
    }
}

/// Whether a task's form hides a variable, or a part of it. Finding the task by that would let its
/// value be guessed.
pub(crate) async fn hides(engine: &Engine, task: &Task, variable: &str) -> thresher::Result<bool> {
    let (definition, element) =
        (engine.definition(task.place.definition).await?, &task.place.element);
    let mut fields = Fields::of_task(engine, &definition, element, &Map::new()).await?;
    if !fields.read_by_rules.is_empty() {
        let seen = match engine.paged_variables_at(task.id).await {
            // Nothing tells any more what its conditions came to.
            Err(error) if matches!(error.kind(), ErrorKind::Unknown | ErrorKind::Closed) => {
                return Ok(fields.asks_for(variable));
            }
            seen => seen?,
        };
        fields = Fields::of_task(engine, &definition, element, &seen).await?;
    }
    Ok(fields.iter().any(|field| field.rules.hidden && fields.variable_of(field) == variable))
}

pub(crate) fn has_expression(text: &str) -> bool {
    text.contains("${") || text.contains("#{")
}

/// Text with its `${…}` evaluated; `None` where that fails.
pub(crate) fn evaluated(text: &str, seen: &Map) -> Option<Value> {
    if !has_expression(text) {
        return Some(text.into());
    }
    Expression::parse_as(text, Language::Juel).ok()?.evaluate(seen).ok()
}

pub(crate) fn default_of(field: &FormField, seen: &Map) -> Option<Value> {
    answer(field, &evaluated(field.default.as_ref()?, seen)?)
}

/// A value as the field's kind, if it makes one. Text is converted, as forms send only that.
pub(crate) fn answer(field: &FormField, given: &Value) -> Option<Value> {
    match (&field.kind, given.plain()) {
        (_, Value::Null)
        | (FieldKind::Number, Value::Number(_))
        | (FieldKind::Boolean, Value::Bool(_))
        | (FieldKind::Date, Value::Time(_)) => Some(given.clone()),
        (FieldKind::Number, _) => Number::parse(given.as_str()?.trim()).map(Value::Number),
        (FieldKind::Boolean, _) => given.as_str()?.parse().ok().map(Value::Bool),
        (FieldKind::Date, _) => {
            let text = given.as_str()?.trim();
            let pattern = field.date_pattern.as_deref().unwrap_or(date_pattern::DEFAULT);
            let time = date_pattern::parse(pattern, text).or_else(|| text.parse().ok());
            time.map(Value::Time).or(text.is_empty().then_some(Value::Null))
        }
        (FieldKind::Text, Value::List(_) | Value::Paged(_) | Value::Map(_) | Value::File(_)) => {
            None
        }
        (FieldKind::Choice(choices), _) if !choices.is_empty() => {
            let chosen = given.to_string();
            choices.iter().any(|(id, _)| *id == chosen).then(|| given.clone())
        }
        _ => Some(given.clone()),
    }
}
