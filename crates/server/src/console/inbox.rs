//! The tasks that wait for a person.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use axum::Extension;
use axum::extract::Query;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use thresher::model::{Node, Work};
use thresher::{Engine, ErrorKind, FanOutProgress, Paging, Task, TaskFilter, TaskState, TokenId};

use super::models::{element_name, names, node};
use super::page::{Page, Result, Section};
use super::parts::{Tone, action, address, badge, damage, empty, page_before, paging, trail_pager};
use super::session::Visitor;
use super::words::{abridged, exact, listed, number};
use super::{Console, sign_in};

const ROWS: usize = 25;

/// The most people that are named, and the open tasks among which they are looked for.
const NAMED: usize = 5;
const SEARCHED: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct View {
    all: bool,
    after: String,
}

pub(super) fn title(task: &Task) -> String {
    abridged(&task.title, 200)
}

/// With its iterations, which tell it from the other tasks of a fan-out.
pub(super) fn numbered_title(task: &Task) -> Markup {
    html! { (title(task)) @for ordinal in &task.place.ordinals { " " span.muted { "#" (ordinal) } } }
}

/// On whom a task waits.
pub(super) fn awaited(task: &Task) -> String {
    if let Some(person) = task.holder.as_ref().or(task.assignee.as_ref()) {
        return abridged(person, 60);
    }
    let users = task.users.iter().map(|user| abridged(user, 60));
    let groups = task.groups.iter().map(|group| format!("someone in {}", abridged(group, 60)));
    let candidates = Vec::from_iter(users.chain(groups).take(4));
    match candidates.len() {
        0 if task.is_for_anyone() => "anyone".to_owned(),
        0 => "someone to be assigned".to_owned(),
        1..4 => candidates.join(" or "),
        _ => format!("{} or others", candidates[..3].join(", ")),
    }
}

/// "2 of 5 answered, waiting on …", for as long as a task's fan-out runs.
pub(super) async fn standing(engine: &Engine, activity: TokenId) -> Result<Option<String>> {
    let FanOutProgress { counts, place, .. } = match engine.fan_out(activity).progress().await {
        Err(error) if matches!(error.kind(), ErrorKind::Unknown | ErrorKind::Unusable) => {
            return Ok(None);
        }
        progress => progress?,
    };
    let Some(total) = counts.total else { return Ok(None) };
    let share = format!("{} of {}", number(counts.completed), number(total));
    let definition = engine.definition(place.definition).await?;
    let process = definition.process();
    // The iterations of a sub-process or a call are no answers, and may never reach the task.
    if !matches!(node(process, &place.element).and_then(Node::work), Some(Work::User(_))) {
        return Ok(Some(format!("{}: {share} completed", element_name(process, &place.element))));
    }
    let filter = TaskFilter::default().state(TaskState::Open).in_tree(activity.root());
    let open = engine.tasks(&filter, Paging::first(SEARCHED)).await?;
    let mut people = Vec::new();
    for person in open.items.iter().filter(|it| it.activity == Some(activity)).map(awaited) {
        if !people.contains(&person) {
            people.push(person);
        }
    }
    let answered = format!("{share} answered");
    // Past the tasks that were searched, each iteration is taken to wait on someone else.
    let known = people.len() as u64;
    let waiting = if open.next.is_some() && people.len() > NAMED { counts.active } else { known };
    Ok(Some(match known {
        0 => answered,
        _ => format!("{answered}, waiting on {}", listed(&people, waiting, NAMED)),
    }))
}

pub(super) async fn list(
    console: Console,
    Extension(visitor): Extension<Visitor>,
    Query(view): Query<View>,
) -> Result<Response> {
    let (engine, paging) = (&console.engine, paging(ROWS, &view.after)?);
    let owner = visitor.person().filter(|_| !(view.all && visitor.is_operator()));
    let tasks = match owner {
        Some(person) => engine.inbox(person, paging).await?,
        None => engine.tasks(&TaskFilter::default().state(TaskState::Open), paging).await?,
    };
    let all = if view.all { "true" } else { "" };
    let link = |after: &str| address("/console/inbox", [("all", all), ("after", after)]);
    if tasks.items.is_empty() && !view.after.is_empty() {
        return Ok(Redirect::to(&link(page_before(&view.after))).into_response());
    }
    let mut standings = HashMap::new();
    for activity in tasks.items.iter().filter_map(|task| task.activity) {
        if let Entry::Vacant(place) = standings.entry(activity) {
            place.insert(standing(engine, activity).await?);
        }
    }
    let content = html! {
        header.title { h1 { "Inbox" } }
        (damage(&tasks.damaged))
        section.card {
            @if visitor.is_operator() && visitor.person().is_some() {
                nav.tabs aria-label="Whose tasks" {
                    a href="/console/inbox" aria-current=[owner.map(|_| "page")] { "Mine" }
                    a href="/console/inbox?all=true" aria-current=[owner.is_none().then_some("page")] { "Everyone’s" }
                }
            }
            @if tasks.items.is_empty() {
                (empty(if owner.is_some() { "Nothing waits for you" } else { "No task is open" }, html! {
                    "Leave this page open: a task appears here when a process reaches it."
                }))
            }
            ul.entries {
                @for task in &tasks.items {
                    @let standing = task.activity.and_then(|it| standings.get(&it)?.as_deref());
                    (entry(engine, &visitor, task, standing).await?)
                }
            }
            (trail_pager(&view.after, tasks.next, link))
        }
        @if console.access.is_open() { (sign_in::alias_form(visitor.alias.as_ref())) }
    };
    Ok(Page::new(Section::Inbox, "Inbox", content).live().into_response())
}

async fn entry(
    engine: &Engine,
    visitor: &Visitor,
    task: &Task,
    standing: Option<&str>,
) -> Result<Markup> {
    let address = format!("/console/tasks/{}", task.id);
    Ok(html! {
        li.spread id={ "task-" (task.id) } {
            div {
                a.lead href=(address) { (numbered_title(task)) }
                p.facts { (facts(engine, visitor, task).await?) }
                @if let Some(standing) = standing { p.muted { (standing) } }
            }
            @if task.holder.is_none() && visitor.person().is_some_and(|it| task.admits(it)) {
                (action(&format!("{address}/claim"), "Claim"))
            }
        }
    })
}

/// Who holds a task, what it belongs to, and its times.
pub(super) async fn facts(engine: &Engine, visitor: &Visitor, task: &Task) -> Result<Markup> {
    let (process, now) = (names(engine, &task.place).await?.0, engine.now());
    let key = match engine.instance(task.id.root()).summary().await {
        Err(error) if error.kind() == ErrorKind::Unusable => Some("its instance is damaged".into()),
        summary => summary?.business_key,
    };
    let is_open = task.state == TaskState::Open;
    Ok(html! {
        @if is_open {
            @match &task.holder {
                Some(holder) if visitor.person().is_some_and(|it| it.name == *holder) => {
                    (badge(Tone::Active, "Yours"))
                },
                Some(_) => (badge(Tone::Waiting, &format!("With {}", awaited(task)))),
                None if visitor.person().is_some_and(|it| task.admits(it)) => {
                    (badge(Tone::Queued, "Unclaimed"))
                },
                None if !task.names_somebody() && !task.is_for_anyone() => {
                    (badge(Tone::Doubtful, "Names nobody"))
                },
                None => (badge(Tone::Queued, &format!("For {}", awaited(task)))),
            }
        }
        span { (process) @if let Some(key) = key { ": " (key) } }
        span { "Offered " (exact(task.created, now)) }
        @if let Some(due) = task.due.filter(|_| is_open) {
            span { "Due " (exact(due, now)) }
            @if due < now.timestamp() { (badge(Tone::Bad, "Overdue")) }
        }
    })
}
