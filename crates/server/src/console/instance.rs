//! One instance: where it stands, what it holds, and what has happened.

use std::collections::BTreeMap;

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::{Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use thresher::model::Process;
use thresher::{
    Engine, FanOutProgress, Incident, IncidentChoice, InstanceHandle, InstanceId, InstanceState,
    Name, Occupancy, Paging, Summary, Task, TaskFilter, TaskState, Token,
};
use thresher_diagram::Overlay;

use super::audit;
use super::models::{element_name, names, process_name};
use super::page::Refusal;
use super::page::{Page, Result, Section, conclude};
use super::parts::alert;
use super::parts::{
    Tone, action, address, badge, final_action, instance_address, instance_badge, pager, paging,
};
use super::repair::controls;
use super::words::{abridged, between, counted, number, relative};
use super::{Console, fan_out, history, inbox, variables, waits};

/// The most fan-outs, incidents and tasks that are listed, each.
const LISTED: usize = 5;

/// The most running fan-outs that the diagram sums up, and the open tasks of a call tree among
/// which a called instance's are looked for.
const SEARCHED: usize = 1000;

/// The facts on a page of history, and those that the diagram's marks come from.
const FACTS: usize = 100;
const MARKED: usize = 2000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct View {
    history: String,
    changes: String,
}

/// What is open in an instance. A root's lists cover its whole call tree.
#[derive(Default)]
struct Open {
    occupancy: BTreeMap<Name, Occupancy>,
    tokens: Vec<Token>,
    fan_outs: Vec<FanOutProgress>,
    incidents: Vec<Incident>,
    tasks: Vec<Task>,
}

impl Open {
    async fn read(engine: &Engine, instance: &InstanceHandle) -> Result<Self> {
        let id = instance.id();
        let open_tasks = TaskFilter::default().state(TaskState::Open).in_tree(id);
        let (occupancy, tokens, mut fan_outs, incidents, mut tasks) = tokio::try_join!(
            instance.occupancy(),
            instance.tokens(),
            instance.fan_outs(SEARCHED),
            instance.incidents(IncidentChoice::of(id), LISTED + 1),
            engine.tasks(
                &open_tasks,
                Paging::first(if id.is_root() { LISTED + 1 } else { SEARCHED })
            ),
        )?;
        if !id.is_root() {
            fan_outs.retain(|it| it.place.instance == id);
            tasks.items.retain(|it| it.place.instance == id);
        }
        Ok(Self { occupancy, tokens, fan_outs, incidents, tasks: tasks.items })
    }

    fn mark(&self, id: InstanceId, mut overlay: Overlay) -> Overlay {
        for (element, Occupancy { tokens, incidents, .. }) in &self.occupancy {
            overlay = overlay.tokens(&**element, *tokens).incidents(&**element, *incidents);
        }
        for token in &self.tokens {
            if let Some(child) = token.child {
                overlay = overlay.link(&*token.place.element, instance_address(child));
            }
        }
        // An activity inside a fan-out runs many times at once. It links to the oldest of those.
        let mut sums = BTreeMap::new();
        for it in self.fan_outs.iter().filter(|it| it.place.instance == id) {
            let (_, sum) = sums.entry(&*it.place.element).or_insert((it.token, [0; 3]));
            let counts = [it.counts.completed, it.failed, it.counts.total.unwrap_or(0)];
            sum.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
        for (element, (token, [completed, failed, total])) in sums {
            overlay = overlay.link(element, fan_out::address_of(token));
            if total > 0 {
                overlay = overlay.progress(element, completed, failed, total);
            }
        }
        overlay
    }

    async fn fan_outs(&self, engine: &Engine) -> Result<Markup> {
        Ok(html! {
            section.card #fan-outs {
                h2 { "Loops and fan-outs" }
                ul.entries {
                    @for it in self.fan_outs.iter().take(LISTED) {
                        li.spread {
                            a.lead href=(fan_out::address_of(it.token)) {
                                (names(engine, &it.place).await?.1)
                                @for ordinal in &it.place.ordinals { " " span.muted { "#" (ordinal) } }
                            }
                            span {
                                (number(it.counts.completed))
                                @if let Some(total) = it.counts.total { " of " (number(total)) }
                                " completed"
                            }
                            @if it.failed > 0 { (badge(Tone::Bad, &format!("{} failed", number(it.failed)))) }
                        }
                    }
                }
                @if self.fan_outs.len() > LISTED { p.muted { "These are the oldest; more are running." } }
            }
        })
    }

    async fn incidents(&self, engine: &Engine, id: InstanceId) -> Result<Markup> {
        Ok(html! {
            section.card #incidents {
                header {
                    h2 { "Incidents" }
                    (action(&format!("{}/retry", instance_address(id)), "Retry all"))
                }
                ul.entries {
                    @for it in self.incidents.iter().take(LISTED) {
                        li.spread {
                            a href={ "/console/incidents/" (it.id) } {
                                (names(engine, &it.place).await?.1)
                                @for ordinal in &it.place.ordinals { " #" (ordinal) }
                            }
                            span.cause { (abridged(&it.message, 160)) }
                        }
                    }
                }
                @if self.incidents.len() > LISTED {
                    p { a href={ "/console/incidents?instance=" (id.root()) } { "All its incidents, by cause" } }
                }
            }
        })
    }

    /// Those that no other list has.
    fn calls(&self, process: &Process) -> Markup {
        let calls = self.tokens.iter().filter_map(|it| Some((&it.place.element, it.child?)));
        html! {
            @for (element, child) in calls.take(LISTED) {
                span { (element_name(process, element)) " calls " a href=(instance_address(child)) { "#" (child.short()) } }
            }
        }
    }

    fn tasks(&self) -> Markup {
        html! {
            section.card #tasks {
                h2 { "Open tasks" }
                ul.entries {
                    @for task in self.tasks.iter().take(LISTED) {
                        li.spread {
                            a href={ "/console/tasks/" (task.id) } { (inbox::numbered_title(task)) }
                            span.muted { "Waits on " (inbox::awaited(task)) }
                        }
                    }
                }
                @if self.tasks.len() > LISTED {
                    p { a href="/console/inbox?all=true" { "All open tasks" } }
                }
            }
        }
    }
}

pub(super) async fn show(
    console: Console,
    Path(id): Path<InstanceId>,
    Query(view): Query<View>,
) -> Result {
    match page(&console, id, &view).await {
        Err(refusal) if refusal.status == StatusCode::INTERNAL_SERVER_ERROR && id.is_root() => {
            Ok(damaged(id, &refusal))
        }
        page => page,
    }
}

/// It cannot be shown, and an operator must still be able to get rid of it.
fn damaged(id: InstanceId, refusal: &Refusal) -> Page {
    let (page, title) = (instance_address(id), format!("Instance #{} cannot be read", id.short()));
    let content = html! {
        header.title {
            div { h1 { (title) } }
            (final_action(&format!("{page}/cancel"), "Cancel instance", "Cancel it? That cannot be undone."))
            (final_action(&format!("{page}/delete"), "Delete instance", "Delete it? That cannot be undone."))
        }
        (alert(Some(&refusal.message)))
    };
    Page::new(Section::Instances, &title, content).status(refusal.status)
}

async fn page(console: &Console, id: InstanceId, view: &View) -> Result {
    let summary = console.engine.instance(id).summary().await?;
    let (engine, id) = (&console.engine, summary.id);
    let instance = engine.instance(id).paged();
    let is_active = summary.state == InstanceState::Active;
    let open = if is_active { Open::read(engine, &instance).await? } else { Open::default() };
    let (definition, values, past, shown) = tokio::try_join!(
        engine.definition(summary.definition),
        instance.variables(),
        instance.history(Paging::first(MARKED)),
        instance.history(paging(FACTS, &view.history)?),
    )?;
    let (process, drawing) = (definition.process(), console.drawings.of(&definition).await?);
    let (name, page) = (process_name(process), instance_address(id));
    let content = html! {
        header.title {
            div {
                h1 { (name) " " span.muted { "#" (id.short()) } }
                p.facts {
                    @if summary.is_suspended && is_active { (badge(Tone::Waiting, "Suspended")) }
                    @else { (instance_badge(summary.state)) }
                    (facts(engine, &summary, definition.version()))
                    (open.calls(process))
                    @if summary.state == InstanceState::Cancelled { (history::stopped_at(&past.items, id, process)) }
                }
            }
            @if is_active {
                @let question = format!("Cancel instance {}? That cannot be undone.", id.short());
                (final_action(&format!("{page}/cancel"), "Cancel instance", &question))
            } @else if id.is_root() {
                @let question = format!("Delete instance {} with its history? That cannot be undone.", id.short());
                (final_action(&format!("{page}/delete"), "Delete instance", &question))
            }
        }
        (drawing.figure(&open.mark(id, history::marks(&past.items, id, process))))
        @if !open.fan_outs.is_empty() { (open.fan_outs(engine).await?) }
        @if !open.incidents.is_empty() { (open.incidents(engine, id).await?) }
        @if !open.tasks.is_empty() { (open.tasks()) }
        @if is_active { (waits::card(&instance, process, &open.occupancy, engine.now()).await?) }
        @if is_active { (controls::timers(engine, id).await?) }
        section.card #variables {
            h2 { "Variables" }
            @if values.is_empty() { p.muted { "It has none." } }
            (variables::list(&values, variables::Owner::Instance(id)))
            @if is_active { (variables::editor(id)) }
        }
        @if is_active { (controls::card(&summary, process, &Vec::from_iter(open.occupancy.keys()))) }
        section.card #history {
            h2 { "History" }
            (audit::list(engine, id, &view.changes).await?)
            @if past.items.is_empty() { p.muted { "This server keeps no history." } }
            @else if past.next.is_none() && past.items.iter().all(|fact| fact.instance != id) {
                p.muted { "What runs inside a loop or a fan-out is kept only with a full history." }
            }
            @else { (history::list(&shown.items, id, process, engine.zone())) }
            (pager(view.history.is_empty(), shown.next, |after| {
                address(&page, [("history", after)]) + "#history"
            }))
        }
    };
    let page = Page::new(Section::Instances, &format!("{name} #{}", id.short()), content);
    Ok(if is_active { page.live() } else { page })
}

fn facts(engine: &Engine, summary: &Summary, version: u32) -> Markup {
    html! {
        @if let Some(key) = &summary.business_key { span { "Business key " strong { (key) } } }
        span { a href={ "/console/processes/" (summary.definition.number()) } { "Version " (version) } }
        span { "Started " (relative(summary.started, engine.now())) }
        @if let Some(ended) = summary.ended { span { "Took " (between(summary.started, ended)) } }
        @if let Some(caller) = summary.caller {
            span { "Called by " a href=(instance_address(caller)) { "#" (caller.short()) } }
        }
    }
}

pub(super) async fn from_modeler(Path(id): Path<InstanceId>) -> Redirect {
    Redirect::to(&instance_address(id))
}

pub(super) async fn cancel(console: Console, Path(id): Path<InstanceId>) -> Result<Response> {
    let cancelled = console.engine.instance(id).cancel().await;
    conclude(
        cancelled.map(|()| format!("Cancelled instance {}.", id.short())),
        &instance_address(id),
    )
}

pub(super) async fn retry(console: Console, Path(id): Path<InstanceId>) -> Result<Response> {
    let retried = console.engine.instance(id).retry(IncidentChoice::of(id)).await;
    let notice = retried.map(|count| format!("Retried {}.", counted(count, "incident")));
    conclude(notice, &instance_address(id))
}
