//! A model's form fields as inputs, and the answers as variables.

use std::collections::HashMap;

use maud::{Markup, html};
use thresher::data::{Number, Time, json};
use thresher::model::{FieldKind, FormField};
use thresher::{Map, Value};

use super::page::{Refusal, Result};
use super::words::abridged;
use super::words::{listed, prose};
use crate::form::{Form, Violation, default_of, is_editable};

/// What a browser sent, by the names of the inputs.
pub(super) type Answers = HashMap<String, String>;

/// The input that takes further variables, as a JSON object.
const JSON: &str = "variables";

/// The heaviest value that is filled in as a first answer.
const MAX_PREFILLED: u64 = 10_000;

/// The prefix keeps a model's names apart from the form's own.
fn input_name(field: &FormField) -> String {
    format!("field.{}", field.name)
}

fn label(field: &FormField) -> &str {
    field.label.as_ref().unwrap_or(&field.name)
}

/// The answers at first: what is known under each field's name, or else its default.
pub(super) fn first_answers(form: Form<'_>) -> Answers {
    let answer = |field: &FormField| {
        let fits = |value: &Value| !value.is_null() && value.weight() < MAX_PREFILLED;
        let own = form.known(field).filter(|it| fits(it));
        let value = own.cloned().or_else(|| default_of(field, form.seen).filter(fits))?;
        let text = match value.as_str() {
            Some(default) if own.is_none() => default.to_owned(),
            _ => input_text(field, &value),
        };
        Some((input_name(field), text))
    };
    form.fields.iter().filter_map(answer).collect()
}

fn input_text(field: &FormField, value: &Value) -> String {
    match (value.plain(), &field.kind) {
        (Value::Time(time), FieldKind::Date) => time.clock().date().to_string(),
        (_, FieldKind::Any) => json::to_string(value),
        _ => value.to_string(),
    }
}

pub(super) fn inputs(form: Form<'_>, answers: &Answers, fault: Option<&Refusal>) -> Markup {
    let first = first_answers(form);
    html! {
        @for field in form.fields.iter().filter(|field| !field.rules.hidden) {
            @let shown = if field.rules.read_only { &first } else { answers };
            @let answer = shown.get(&input_name(field)).map_or("", String::as_str);
            @let details = form.fields.details(field);
            (remark(details.map_or("", |it| &it.text_before)))
            @if field.rules.read_only {
                .fixed { span { (label(field)) } p.text { (fixed(field, answer)) } }
            } @else {
                (input(form, field, answer, is_at(fault, &input_name(field))))
            }
            @if let Some(it) = details.filter(|it| !it.description.is_empty()) { small.hint { (abridged(&it.description, 1000)) } }
        }
        (remark(&form.fields.closing_text))
        @if !form.fields.lacking.is_empty() {
            p.notice { "The console cannot show " (prose(&listed(&form.fields.lacking, form.fields.lacking.len() as u64, 10))) "." }
        }
    }
}

fn remark(text: &str) -> Markup {
    html! { @if !text.trim().is_empty() { p.text { (abridged(text.trim(), 4000)) } } }
}

fn is_at(fault: Option<&Refusal>, input: &str) -> bool {
    fault.is_some_and(|it| it.input.as_deref() == Some(input))
}

/// A read-only value as its input would show it.
fn fixed<'a>(field: &'a FormField, answer: &'a str) -> &'a str {
    match (&field.kind, answer) {
        (_, "") => "–",
        (FieldKind::Boolean, "true") => "Yes",
        (FieldKind::Boolean, "false") => "No",
        (FieldKind::Choice(choices), _) => {
            choices.iter().find(|(value, _)| value == answer).map_or(answer, |(_, text)| text)
        }
        _ => answer,
    }
}

fn input(form: Form<'_>, field: &FormField, answer: &str, is_faulty: bool) -> Markup {
    let invalid = is_faulty.then_some("true");
    let rules = &field.rules;
    let [min, max, shortest] = [&rules.min, &rules.max, &rules.min_length]
        .map(|bound| Some(form.bound(bound.as_ref()?)?.to_string()));
    let (name, required) = (input_name(field), field.required);
    let caption = html! { span { (label(field)) @if !required { small { " (optional)" } } } };
    html! {
        @match &field.kind {
            FieldKind::Boolean => fieldset {
                legend { (caption) }
                @for (value, text) in [("true", "Yes"), ("false", "No")] {
                    label.option {
                        input type="radio" name=(name) value=(value) checked[answer == value]
                            required[required]
                                aria-invalid=[invalid] autofocus[is_faulty];
                        (text)
                    }
                }
            },
            FieldKind::Choice(choices) if !choices.is_empty() => label {
                (caption)
                select name=(name) required[required]
                    aria-invalid=[invalid] autofocus[is_faulty] {
                    option value="" { "Choose…" }
                    @for (value, text) in choices {
                        option value=(value) selected[value == answer] { (text) }
                    }
                }
            },
            FieldKind::Number => label {
                (caption) input type="number" step=(if rules.whole { "1" } else { "any" }) min=[min] max=[max]
                    name=(name) value=(answer) required[required]
                        aria-invalid=[invalid] autofocus[is_faulty];
            },
            FieldKind::Date => label {
                (caption) input type="date" name=(name) value=(answer) required[required]
                    aria-invalid=[invalid] autofocus[is_faulty];
            },
            // A single line would lose the breaks.
            _ if answer.contains('\n') || form.fields.details(field).is_some_and(|it| it.is_multiline) => label {
                (caption) textarea name=(name) rows="4" required[required]
                    aria-invalid=[invalid] autofocus[is_faulty] { (answer) }
            },
            kind => label {
                (caption)
                input name=(name) value=(answer) required[required]
                    aria-invalid=[invalid] autofocus[is_faulty] minlength=[shortest]
                    placeholder=[(*kind == FieldKind::Any).then_some("JSON, or plain text")];
            },
        }
    }
}

pub(super) fn json_input(caption: &str, answers: &Answers, fault: Option<&Refusal>) -> Markup {
    let is_faulty = is_at(fault, JSON);
    html! {
        label {
            span { (caption) small { " (optional, a JSON object)" } }
            textarea.code aria-invalid=[is_faulty.then_some("true")] autofocus[is_faulty]
                name=(JSON) rows="4" spellcheck="false" placeholder=r#"{"name": "value"}"# {
                (answers.get(JSON).map_or("", String::as_str))
            }
        }
    }
}

/// The variables in [`json_input`].
pub(super) fn read_json(answers: &Answers) -> Result<Map> {
    let text = answers.get(JSON).map_or("", |text| text.trim_start_matches('\u{feff}'));
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    match serde_json::from_str(text) {
        Ok(Value::Map(variables)) => Ok(variables),
        Ok(other) => Err(format!("the variables must be a JSON object, not {}", other.kind())),
        Err(cause) => Err(format!("the variables are not valid JSON: {cause}")),
    }
    .map_err(|cause| Refusal::invalid(cause).at_input(JSON))
}

/// The answers to [`inputs`]. A field that was emptied is cleared, and one that was left as it was
/// keeps its value whole: an input cannot show a zone or a declared type.
pub(super) fn read(form: Form<'_>, answers: &Answers) -> Result<Map> {
    let mut variables = Map::new();
    for field in form.fields.iter() {
        let refuse = |why: &str| {
            Refusal::invalid(format!("“{}” {why}", label(field))).at_input(input_name(field))
        };
        let former = form.known(field).filter(|it| it.weight() < MAX_PREFILLED);
        let Some(answer) = answers.get(&input_name(field)).filter(|it| !it.trim().is_empty())
        else {
            if field.required && is_editable(field) {
                return Err(refuse("needs an answer"));
            }
            // An input is also empty where it cannot show the value that it was given.
            let was_shown = former.is_some_and(|it| {
                let text = input_text(field, it);
                !it.is_null() && !text.trim().is_empty() && parse(&field.kind, &text).is_ok()
            });
            if was_shown && answers.contains_key(&input_name(field)) {
                variables.insert(field.name.clone(), Value::Null);
            }
            continue;
        };
        let value = parse(&field.kind, answer).map_err(|wanted| {
            refuse(&format!("needs {wanted}, and “{}” is none", abridged(answer, 60)))
        })?;
        let value = match (former, &field.kind) {
            (Some(former), FieldKind::Any) => value.replacing(former),
            (Some(former), _)
                if former.kind() == value.kind() && input_text(field, former) == *answer =>
            {
                former.clone()
            }
            _ => value,
        };
        variables.insert(field.name.clone(), value);
    }
    form.check(&mut variables)?;
    form.add_defaults(&mut variables, |field| !is_editable(field));
    Ok(variables)
}

impl From<Violation<'_>> for Refusal {
    fn from(Violation { field, cause }: Violation<'_>) -> Self {
        Self::invalid(format!("“{}” {cause}", label(field))).at_input(input_name(field))
    }
}

/// The error says what was wanted.
fn parse(kind: &FieldKind, answer: &str) -> std::result::Result<Value, &'static str> {
    match kind {
        FieldKind::Number => Number::parse(answer.trim()).map(Value::from).ok_or("a number"),
        FieldKind::Boolean => answer.parse::<bool>().map(Value::from).map_err(|_| "a yes or a no"),
        FieldKind::Date => answer.parse::<Time>().map(Value::from).map_err(|_| "a date"),
        FieldKind::Choice(choices) if !choices.is_empty() => {
            let is_offered = choices.iter().any(|(value, _)| value == answer);
            is_offered.then(|| answer.into()).ok_or("one of its choices")
        }
        FieldKind::Any => Ok(json_or_text(answer)),
        // Browsers send every line break as CRLF.
        _ => Ok(answer.replace("\r\n", "\n").into()),
    }
}

fn json_or_text(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}
