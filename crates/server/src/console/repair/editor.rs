//! The data that a failed step saw, to be corrected and tried again.

use axum::Form;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use thresher::data::json;
use thresher::model::reserved::Attribute;
use thresher::{
    Engine, ErrorKind, Incident, IncidentChoice, IncidentId, IncidentState, InstanceHandle, Map,
    Name, Repair, TokenId, Value,
};

use crate::console::form::Answers;
use crate::console::page::{Page, Refusal, Result, Section, done};
use crate::console::parts::{alert, instance_address, once};
use crate::console::words::abridged;
use crate::console::{Console, fan_out};

/// The most variables that get an input, and the heaviest.
const INPUTS: usize = 30;
const HEAVIEST: u64 = 20_000;

/// The prefixes of an input, and of the text that it was filled with. Only what differs is written,
/// so a variable that has changed meanwhile is not set back.
const EDITED: &str = "field.";
const ORIGINAL: &str = "was.";

/// The step's own variables come first, and those of the instance are folded away.
pub(in crate::console) async fn card(
    engine: &Engine,
    incident: &Incident,
    refused: Option<(&Answers, &Refusal)>,
) -> Result<Markup> {
    if incident.state != IncidentState::Open {
        return Ok(html! {});
    }
    let instance = engine.instance(incident.place.instance).paged();
    let (seen, outer) =
        match tokio::try_join!(engine.paged_variables_at(incident.token), instance.variables()) {
            Err(error) if error.kind() == ErrorKind::Unknown => return Ok(html! {}),
            variables => variables?,
        };
    let fits = |(name, value): &(&Name, &Value)| {
        let is_whole = !matches!(value, Value::Paged(_)) && value.as_bytes().is_none();
        is_whole && value.weight() <= HEAVIEST && Attribute::named(name).is_none()
    };
    let (own, shared): (Vec<_>, Vec<_>) =
        seen.iter().filter(fits).partition(|(name, value)| outer.get(name) != Some(value));
    let faulty = refused.and_then(|(_, refusal)| refusal.input.as_deref());
    let input = |(name, value): &(&Name, &Value)| {
        let (edited, original) = (format!("{EDITED}{name}"), format!("{ORIGINAL}{name}"));
        let sent = |input: &String| refused?.0.get(input).cloned();
        let first = sent(&original).unwrap_or_else(|| json::to_string(value));
        let is_faulty = faulty == Some(&edited);
        html! {
            label {
                span { (abridged(name, 120)) }
                textarea.code name=(edited) rows=((first.len() / 70 + 1).min(10)) spellcheck="false"
                    aria-invalid=[is_faulty.then_some("true")] autofocus[is_faulty] {
                    (sent(&edited).as_ref().unwrap_or(&first))
                }
            }
            input type="hidden" name=(original) value=(first);
        }
    };
    Ok(html! {
        @if !own.is_empty() || !shared.is_empty() {
            section.card id={ "mend-" (incident.id) } data-keep {
                h2 { "Mend the data" @if let Some(ordinal) = incident.place.ordinal() { " of iteration " (ordinal) } }
                (alert(refused.map(|(_, refusal)| refusal.for_form()).as_deref()))
                p.muted { "Values are in JSON, so text has quotes. Only those that you change are saved." }
                form.fields method="post" action={ "/console/incidents/" (incident.id) "/mend" } {
                    (once())
                    @for variable in own.iter().take(INPUTS) { (input(variable)) }
                    @if !shared.is_empty() {
                        details open[own.is_empty() || refused.is_some()] {
                            summary { "Variables of the whole instance" }
                            .fields { @for variable in shared.iter().take(INPUTS) { (input(variable)) } }
                        }
                    }
                    button.primary { "Save and retry" }
                }
            }
        }
    })
}

fn changes(answers: &Answers, seen: &Map) -> Result<Map> {
    let mut written = Map::new();
    for (input, text) in answers {
        let Some(name) = input.strip_prefix(EDITED) else { continue };
        if answers.get(&format!("{ORIGINAL}{name}")) != Some(text) {
            let refusal = |cause| {
                Refusal::invalid(format!("“{name}” is not valid JSON: {cause}")).at_input(input)
            };
            let value = json::parse(text).map_err(refusal)?;
            written.insert(name, value);
        }
    }
    // A time that was shown as text is a time again, also inside a map.
    Ok(written.answering(seen))
}

pub(in crate::console) async fn save_and_retry(
    console: Console,
    Path(id): Path<IncidentId>,
    Form(answers): Form<Answers>,
) -> Result<Response> {
    let (engine, incident) = (&console.engine, console.engine.incident(id).await?);
    if incident.state != IncidentState::Open {
        return Err(Refusal::new(StatusCode::CONFLICT, "the incident is no longer open"));
    }
    let instance = engine.instance(incident.place.instance);
    let save = async {
        let written = changes(&answers, &engine.paged_variables_at(incident.token).await?)?;
        let names = Vec::from_iter(written.iter().map(|(name, _)| name.clone()));
        if !names.is_empty() {
            instance.repair(Repair::set_local(incident.token, written)).await?;
        }
        Result::Ok(names)
    };
    let names = match save.await {
        Ok(names) => names,
        Err(refusal) => {
            let content = card(engine, &incident, Some((&answers, &refusal))).await?;
            let page = Page::new(Section::Incidents, "Mend the data", content);
            return Ok(page.with_answers(true).status(refusal.status).into_response());
        }
    };
    let saved = if names.is_empty() {
        "Changed nothing".to_owned()
    } else {
        format!("Saved “{}”", names.join("”, “"))
    };
    let advice = unread(&instance, names, Some(incident.token)).await;
    instance.retry(IncidentChoice::one(id)).await?;
    let next = incident
        .iteration
        .map_or_else(|| instance_address(instance.id()), |it| fan_out::address_of(it.token));
    Ok(done(&format!("{saved}, and retried.{advice}"), &next))
}

/// Says which variable that was just written a failed step will not read, if there is one.
pub(in crate::console) async fn unread(
    instance: &InstanceHandle,
    names: Vec<Name>,
    step: Option<TokenId>,
) -> String {
    let all = instance.unread_variables(names).await.unwrap_or_default();
    let first = all.iter().find(|it| step.is_none_or(|step| step == it.token));
    first.map_or_else(String::new, |it| {
        let (element, local, name) = (&it.place.element, &it.local, &it.name);
        format!(" The failed step “{element}” does not read “{name}” again, but its own “{local}”. Mend that on its incident’s page.")
    })
}
