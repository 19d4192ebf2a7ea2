//! The processes that name a user as a starter, and starting one.

use std::collections::BTreeMap;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Form};
use maud::html;
use thresher::{Definition, DefinitionId, Launch, Map};

use super::Console;
use super::form::{self, Answers};
use super::models::process_name;
use super::page::{Page, Refusal, Result, Section, done};
use super::parts::once;
use super::parts::{alert, empty};
use super::session::Visitor;
use super::words::{abridged, prose};
use crate::form as rules;
use crate::form::Fields;

pub(super) fn start_form<'a>(fields: &'a Fields, nothing: &'a Map) -> rules::Form<'a> {
    rules::Form { fields, seen: nothing, is_repeated: false }
}

fn address(definition: &Definition) -> String {
    format!("/console/start/{}", definition.id().number())
}

pub(super) async fn list(console: Console, Extension(visitor): Extension<Visitor>) -> Result {
    let all = console.engine.definitions().await?;
    let latest: BTreeMap<_, _> = all.iter().map(|it| (it.process_id(), it)).collect();
    let mut own = Vec::from_iter(latest.into_values());
    own.retain(|it| !it.process().declared().is_hidden_from_task_lists);
    own.retain(|it| visitor.identity.is_starter_of(it.process()));
    own.sort_by_cached_key(|it| process_name(it.process()).to_lowercase());
    let content = html! {
        header.title { h1 { "Start a process" } }
        section.card {
            @if own.is_empty() {
                (empty("There is nothing for you to start", html! {
                    "A process appears here when it names you or a group of yours as a starter."
                }))
            }
            ul.entries {
                @for definition in own {
                    li { a.lead href=(address(definition)) { (process_name(definition.process())) } }
                }
            }
        }
    };
    Ok(Page::new(Section::Start, "Start a process", content))
}

/// The latest version of a process, which alone says who may start it.
async fn startable(console: &Console, visitor: &Visitor, id: DefinitionId) -> Result<Definition> {
    let asked = console.engine.definition(id).await?;
    let latest = console.engine.latest(asked.process_id()).await?;
    let refusal = "This process does not name you or a group of yours as a starter.";
    match visitor.identity.is_starter_of(latest.process()) {
        true => Ok(latest),
        false => Err(Refusal::new(StatusCode::FORBIDDEN, refusal)),
    }
}

pub(super) async fn show(
    console: Console,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<DefinitionId>,
) -> Result {
    let definition = startable(&console, &visitor, id).await?;
    let fields = Fields::of_start(&console.engine, &definition).await?;
    Ok(page(&definition, &fields, &form::first_answers(start_form(&fields, &Map::new())), None))
}

pub(super) async fn start(
    console: Console,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<DefinitionId>,
    Form(answers): Form<Answers>,
) -> Result<Response> {
    let definition = startable(&console, &visitor, id).await?;
    let fields = Fields::of_start(&console.engine, &definition).await?;
    let launch = async {
        if definition.id() != id {
            let cause = "The process has changed, so nothing was started. Check the form again.";
            return Err(Refusal::new(StatusCode::CONFLICT, cause));
        }
        let mut variables = form::read(start_form(&fields, &Map::new()), &answers)?;
        rules::add_initiator(definition.process(), visitor.name(), &mut variables);
        Ok(console.engine.launch(Launch::new(id, variables)).await?)
    };
    Ok(match launch.await {
        Ok(_) => {
            done(&format!("Started “{}”.", process_name(definition.process())), "/console/inbox")
        }
        Err(refusal) => page(&definition, &fields, &answers, Some(&refusal))
            .with_answers(true)
            .status(refusal.status)
            .into_response(),
    })
}

fn page(
    definition: &Definition,
    fields: &Fields,
    answers: &Answers,
    fault: Option<&Refusal>,
) -> Page {
    let (process, name) = (definition.process(), process_name(definition.process()));
    let content = html! {
        header.title { h1 { (name) } }
        (alert(fault.map(Refusal::for_form).as_deref()))
        section.card {
            @if let Some(text) = &process.declared().documentation { p.text { (prose(&abridged(text, 2000))) } }
            form.fields method="post" action=(address(definition)) {
                (once())
                (form::inputs(start_form(fields, &Map::new()), answers, fault))
                button.primary { "Start" }
            }
        }
    };
    Page::new(Section::Start, &name, content)
}
