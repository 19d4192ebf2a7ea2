//! A model's form fields as inputs, and the answers as variables.

use std::collections::HashMap;

use maud::{Markup, html};
use thresher::data::{Number, Time, json};
use thresher::model::{FieldKind, FormField};
use thresher::{Map, Name, Value};

use super::page::{Refusal, Result};
use super::words::abridged;
use super::words::{listed, prose};
use crate::form::{Extent, Form, Violation, Widget, default_of, is_editable};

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

/// The name of the input for one of several choices.
fn choice_name(field: &FormField, position: usize) -> String {
    format!("choice.{position}.{}", field.name)
}

/// The answers at first: what is known under each field's name, or else its default.
pub(super) fn first_answers(form: Form<'_>) -> Answers {
    let mut answers = Answers::new();
    for field in form.fields.iter() {
        let fits = |value: &Value| !value.is_null() && value.weight() < MAX_PREFILLED;
        let own = form.known(field).filter(fits);
        let Some(value) = own.clone().or_else(|| default_of(field, form.seen).filter(fits)) else {
            continue;
        };
        if let Widget::Several(choices) = form.fields.widget(field) {
            let is_chosen = |choice: &Name| {
                value.as_list().is_some_and(|all| all.iter().any(|it| *choice == it.to_string()))
            };
            let chosen = choices.iter().enumerate().filter(|(_, (choice, _))| is_chosen(choice));
            answers.extend(
                chosen.map(|(position, _)| (choice_name(field, position), "on".to_owned())),
            );
        }
        let text = match value.as_str() {
            Some(default) if own.is_none() => default.to_owned(),
            _ => input_text(field, &value),
        };
        answers.insert(input_name(field), text);
    }
    answers
}

fn input_text(field: &FormField, value: &Value) -> String {
    match &field.kind {
        FieldKind::Date => match crate::form::answer(field, value).as_ref().map(Value::plain) {
            Some(Value::Time(time)) => time.clock().date().to_string(),
            _ => value.to_string(),
        },
        FieldKind::Any => json::to_string(value),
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
            } @else if let Widget::Several(choices) = form.fields.widget(field) {
                fieldset {
                    legend { (caption(form, field)) }
                    @for (position, (_, text)) in choices.iter().enumerate() {
                        @let name = choice_name(field, position);
                        label.option { input type="checkbox" name=(name) checked[answers.contains_key(&name)]; (text) }
                    }
                }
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

/// A form's text is Markdown, of which only headings are set apart.
fn remark(text: &str) -> Markup {
    let text = abridged(text.trim(), 4000).replace("**", "");
    let lines = Vec::from_iter(text.lines());
    let is_heading =
        |line: &str| line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
    html! {
        @for block in lines.chunk_by(|line, next| !is_heading(line) && !is_heading(next)) {
            @let block = block.join("\n");
            @if is_heading(&block) { h3 { (block.trim_start_matches(['#', ' '])) } }
            @else if !block.trim().is_empty() { p.text { (block.trim()) } }
        }
    }
}

fn caption(form: Form<'_>, field: &FormField) -> Markup {
    let remark = match (field.required, form.fields.is_always_required(field)) {
        (false, _) => Some(" (optional)"),
        (true, false) => Some(" (where it applies)"),
        (true, true) => None,
    };
    html! { span { (label(field)) @if let Some(remark) = remark { small { (remark) } } } }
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
    let (name, required) = (input_name(field), form.fields.is_always_required(field));
    let (caption, widget) = (caption(form, field), form.fields.widget(field));
    let placeholder = match (widget, &field.kind) {
        (Widget::TimeLike(example), _) => Some(*example),
        (_, FieldKind::Any) => Some("JSON, or plain text"),
        _ => None,
    };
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
            _ if answer.contains('\n') || *widget == Widget::Multiline => label {
                (caption) textarea name=(name) rows="4" required[required]
                    aria-invalid=[invalid] autofocus[is_faulty] { (answer) }
            },
            _ => label {
                (caption)
                input name=(name) value=(answer) required[required]
                    aria-invalid=[invalid] autofocus[is_faulty] minlength=[shortest]
                    placeholder=[placeholder];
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
    // An answer that is a part of a variable brings the other parts with it, but for hidden ones.
    let (mut variables, shown) = (Map::new(), form.shown());
    for field in form.fields.iter() {
        if let Some(value) = read_field(form, field, answers)? {
            Form { seen: &shown, ..form }.put(&mut variables, field, value);
        }
    }
    form.check(&mut variables)?;
    form.add_defaults(&mut variables, |field| !is_editable(field));
    form.complete(&mut variables, Extent::Whole)?;
    Ok(variables)
}

fn read_field(form: Form<'_>, field: &FormField, answers: &Answers) -> Result<Option<Value>> {
    let refuse = |why: &str| {
        Refusal::invalid(format!("“{}” {why}", label(field))).at_input(input_name(field))
    };
    if let Widget::Several(choices) = form.fields.widget(field) {
        let chosen = choices
            .iter()
            .enumerate()
            .filter(|(it, _)| answers.contains_key(&choice_name(field, *it)));
        return Ok(is_editable(field)
            .then(|| Value::List(chosen.map(|(_, (value, _))| value.clone()).collect())));
    }
    let former = form.known(field).filter(|it| !it.is_null() && it.weight() < MAX_PREFILLED);
    let shown = former.as_ref().map(|it| input_text(field, it));
    let Some(answer) = answers.get(&input_name(field)).filter(|it| !it.trim().is_empty()) else {
        if form.fields.is_always_required(field) && is_editable(field) {
            return Err(refuse("needs an answer"));
        }
        // An input is also empty where it cannot show the value that it was given.
        let was_shown = shown.is_some_and(|it| !it.trim().is_empty() && can_show(&field.kind, &it));
        return Ok((was_shown && answers.contains_key(&input_name(field))).then_some(Value::Null));
    };
    let value = parse(&field.kind, answer).map_err(|wanted| {
        refuse(&format!("needs {wanted}, and “{}” is none", abridged(answer, 60)))
    })?;
    let is_untouched =
        shown.is_some_and(|it| it.replace("\r\n", "\n") == answer.replace("\r\n", "\n"));
    Ok(Some(match former {
        Some(former) if is_untouched => former,
        Some(former) if field.kind == FieldKind::Any => value.replacing(&former),
        _ => value,
    }))
}

/// A browser empties an input for a number or a date that is given anything but its own notation.
fn can_show(kind: &FieldKind, text: &str) -> bool {
    text.trim() == text && parse(kind, text).is_ok()
        || matches!(kind, FieldKind::Text | FieldKind::Any)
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
