//! What is deployed, and starting it.

use std::collections::BTreeMap;

use axum::Extension;
use axum::Form;
use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use thresher::model::Process;
use thresher::{Definition, DefinitionId, InstanceId, Launch, Map};
use thresher::{Engine, Occupancy};
use thresher_diagram::Overlay;

use super::form::{self, Answers};
use super::models::element_name;
use super::models::process_name;
use super::page::Refusal;
use super::page::{Page, Result, Section, done};
use super::parts::once;
use super::parts::{address, alert, empty, instance_address, table};
use super::repair::controls;
use super::session::Visitor;
use super::start::start_form;
use super::words::{abridged, counted, prose, relative};
use super::{Console, decisions, upload};
use crate::form::Fields;

const BUSINESS_KEY: &str = "business-key";

/// The most other versions that a process's page links to.
const VERSIONS: usize = 10;

fn instances_of(process: &Process) -> String {
    address("/console/instances", [("process", process.id().as_str())])
}

pub(super) async fn list(console: Console) -> Result {
    let (deployments, now) = (console.engine.deployments().await?, console.engine.now());
    let versions =
        deployments.iter().flat_map(|it| it.definitions().iter().map(|one| (one, it.at())));
    let latest: BTreeMap<_, _> = versions.map(|it| (it.0.process_id(), it)).collect();
    let mut latest = Vec::from_iter(latest.into_values());
    latest.sort_by_cached_key(|(it, _)| process_name(it.process()).to_lowercase());
    let rows = html! {
        @for (definition, at) in &latest {
            @let process = definition.process();
            tr {
                td.lead { a href={ "/console/processes/" (definition.id().number()) } { (process_name(process)) } }
                td { code { (process.id()) } }
                td data-label="Version" { (definition.version()) }
                td data-label="Deployed" { (relative(*at, now)) }
                td.end { a href=(instances_of(process)) { "Instances" } }
            }
        }
    };
    let content = html! {
        header.title { h1 { "Processes" } }
        section.card {
            @if latest.is_empty() && !deployments.is_empty() {
                p.muted { "No process is deployed yet." }
            } @else if latest.is_empty() {
                (empty("Nothing is deployed yet", html! {
                    "Upload a BPMN file below, or deploy one from Camunda Modeler."
                }))
            } @else {
                (table(&["Process", "Id", "Version", "Deployed", ""], rows))
            }
        }
        (decisions::list(&deployments))
        (upload::form())
    };
    Ok(Page::new(Section::Processes, "Processes", content))
}

pub(super) async fn show(console: Console, Path(id): Path<DefinitionId>) -> Result {
    let definition = console.engine.definition(id).await?;
    let fields = Fields::of_start(&console.engine, &definition).await?;
    let answers = form::first_answers(start_form(&fields, &Map::new()));
    page(&console, &definition, &answers, None).await
}

pub(super) async fn start(
    console: Console,
    Path(id): Path<DefinitionId>,
    Extension(visitor): Extension<Visitor>,
    Form(answers): Form<Answers>,
) -> Result<Response> {
    let definition = console.engine.definition(id).await?;
    Ok(match launch(&console, &visitor, &definition, &answers).await {
        Ok(id) => done(&format!("Started instance {}.", id.short()), &instance_address(id)),
        Err(refusal) => {
            let again = page(&console, &definition, &answers, Some(&refusal)).await?;
            again.with_answers(true).status(refusal.status).into_response()
        }
    })
}

async fn launch(
    console: &Console,
    visitor: &Visitor,
    definition: &Definition,
    answers: &Answers,
) -> Result<InstanceId> {
    let mut variables = form::read_json(answers)?;
    let fields = Fields::of_start(&console.engine, definition).await?;
    for (name, value) in form::read(start_form(&fields, &Map::new()), answers)?.iter() {
        variables.insert(name.clone(), value.clone());
    }
    crate::form::add_initiator(definition.process(), visitor.name(), &mut variables);
    let mut launch = Launch::new(definition.id(), variables);
    if let Some(key) = answers.get(BUSINESS_KEY).map(|it| it.trim()).filter(|it| !it.is_empty()) {
        launch = launch.business_key(key);
    }
    Ok(console.engine.launch(launch).await?.id())
}

async fn page(
    console: &Console,
    definition: &Definition,
    answers: &Answers,
    fault: Option<&Refusal>,
) -> Result {
    let (process, drawing) = (definition.process(), console.drawings.of(definition).await?);
    let (overlay, standing) = standing(&console.engine, definition).await?;
    let mut others = console.engine.definitions().await?;
    others.retain(|it| it.process_id() == process.id() && it.id() != definition.id());
    let name = process_name(process);
    let content = html! {
        header.title {
            div {
                h1 { (name) }
                p.facts {
                    span { code { (process.id()) } }
                    span { "Version " (definition.version()) }
                    @if let Some(tenant) = definition.tenant() { span { "Tenant " (abridged(tenant, 60)) } }
                    span { (abridged(definition.resource(), 120)) }
                    @if !others.is_empty() {
                        span { "Other versions:"
                            @for other in others.iter().rev().take(VERSIONS) {
                                " " a href={ "/console/processes/" (other.id().number()) } { (other.version()) }
                            }
                        }
                    }
                }
            }
            a.button href=(instances_of(process)) { "Instances" }
            (controls::for_definition(&console.engine, definition))
        }
        (alert(fault.map(Refusal::for_form).as_deref()))
        @if let Some(text) = &process.declared().documentation { p.text { (prose(&abridged(text, 2000))) } }
        (drawing.figure(&overlay))
        (standing)
        (start_card(definition, &Fields::of_start(&console.engine, definition).await?, answers, fault))
        @if !drawing.warnings.is_empty() {
            section.card {
                h2 { (counted(drawing.warnings.len() as u64, "warning")) " about its file" }
                (upload::diagnostics(&drawing.warnings, ""))
            }
        }
    };
    Ok(Page::new(Section::Processes, &name, content))
}

/// Where the running instances stand: as marks on the diagram, and as a table.
async fn standing(engine: &Engine, definition: &Definition) -> Result<(Overlay, Markup)> {
    let (process, version) = (definition.process(), definition.id().number().to_string());
    let (mut overlay, mut rows) = (Overlay::new(), Vec::new());
    for (element, Occupancy { tokens, incidents, .. }) in engine.occupancy(definition.id()).await? {
        // What is inside iterations is not indexed, so its instances are found by the outermost fan-out.
        let around = process.find(&element).into_iter().flat_map(|node| process.around(node));
        let repeated = around
            .map(|id| &process[id])
            .filter(|it| it.activity().is_some_and(|it| it.marker().is_some()));
        let indexed = repeated.last().map_or(&element, |node| &node.id);
        let running =
            address("/console/instances", [("definition", &*version), ("element", indexed)]);
        let failed =
            address("/console/incidents", [("definition", &*version), ("element", &element)]);
        overlay = overlay
            .tokens(&*element, tokens)
            .incidents(&*element, incidents)
            .link(&*element, &running)
            .badge_link(&*element, if incidents > 0 { &failed } else { &running });
        rows.push(html! {
            tr {
                td.lead { (element_name(process, &element)) }
                td { a href=(running) { (counted(tokens, "token")) } }
                td { @if incidents > 0 { a.cause href=(failed) { (counted(incidents, "incident")) } } }
            }
        });
    }
    let card = html! {
        @if !rows.is_empty() {
            section.card { h2 { "Where its instances stand" } (table(&["Step", "Running", "Failed"], html! { @for row in rows { (row) } })) }
        }
    };
    Ok((overlay, card))
}

fn start_card(
    definition: &Definition,
    fields: &Fields,
    answers: &Answers,
    fault: Option<&Refusal>,
) -> Markup {
    let nothing = Map::new();
    let asked = start_form(fields, &nothing);
    html! {
        section.card {
            h2 { "Start an instance" }
            form.fields method="post" action={ "/console/processes/" (definition.id().number()) } {
                (once())
                label {
                    span { "Business key" small { " (optional, your own name for it)" } }
                    input name=(BUSINESS_KEY) value=[answers.get(BUSINESS_KEY)];
                }
                (form::inputs(asked, answers, fault))
                (form::json_input(if asked.fields.is_empty() { "Variables" } else { "Other variables" }, answers, fault))
                button.primary { "Start" }
            }
        }
    }
}
