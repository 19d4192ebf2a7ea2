//! The tasks that wait for a person.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use axum::Extension;
use axum::extract::Query;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use thresher::model::{Node, Work};
use thresher::{Direction, InstanceFilter, Name, Summary, TaskOrder, User};
use thresher::{Engine, ErrorKind, FanOutProgress, Paging, Task, TaskFilter, TaskState, TokenId};

use super::models::{element_name, names, node};
use super::page::{Page, Result, Section};
use super::parts::{Tone, action, address, badge, damage, empty, page_before, paging, trail_pager};
use super::search::{self, Typed};
use super::session::Visitor;
use super::words::counted;
use super::words::{abridged, exact, listed, number};
use super::{Console, sign_in};
use crate::form;

const ROWS: usize = 25;

/// The most people that are named, and the open tasks among which they are looked for.
const NAMED: usize = 5;
const SEARCHED: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct View {
    all: bool,
    mine: bool,
    search: String,
    order: String,
    after: String,
    /// Whether the search is a business key, although it has the form of a variable's.
    #[serde(skip)]
    is_key: bool,
}

/// Each with its name in an address, and in the form.
const ORDERS: [(&str, &str, TaskOrder, Direction); 4] = [
    ("", "Oldest first", TaskOrder::Creation, Direction::Ascending),
    ("newest", "Newest first", TaskOrder::Creation, Direction::Descending),
    ("due", "Due first", TaskOrder::Due, Direction::Ascending),
    ("priority", "Highest priority first", TaskOrder::Priority, Direction::Descending),
];

impl View {
    fn address(&self, (all, mine): (bool, bool), after: &str) -> String {
        let flag = |is_on| if is_on { "true" } else { "" };
        let parameters = [
            ("all", flag(all)),
            ("mine", flag(mine)),
            ("search", &self.search),
            ("order", &self.order),
            ("after", after),
        ];
        address("/console/inbox", parameters)
    }

    fn variable(&self) -> Option<(&str, &str)> {
        self.search
            .split_once('=')
            .filter(|_| !self.is_key)
            .map(|(name, value)| (name.trim(), value.trim()))
    }

    async fn filter(&self, engine: &Engine, owner: Option<&User>) -> Result<TaskFilter> {
        let (_, _, order, direction) =
            ORDERS.into_iter().find(|it| it.0 == self.order).unwrap_or(ORDERS[0]);
        let mut filter = TaskFilter::default().state(TaskState::Open).sorted(order, direction);
        if let Some((name, value)) = self.variable() {
            filter = match Typed::read(engine, name, value).await? {
                Typed::Exactly(value) => filter.having(name, value),
                Typed::Either(one, other) => {
                    filter.having_such(name, move |it| *it == one || *it == other)
                }
            };
        }
        Ok(match owner {
            Some(person) if self.mine => filter.offered_to(person).holder(person.name.clone()),
            Some(person) => filter.offered_to(person),
            None => filter,
        })
    }

    async fn if_wanted(
        &self,
        engine: &Engine,
        visitor: &Visitor,
        task: Task,
    ) -> Result<Option<Task>> {
        let part = self.search.trim();
        let is_wanted = match self.variable() {
            Some((name, _)) => visitor.is_operator() || !form::hides(engine, &task, name).await?,
            None => {
                search::contains(&task.title, part)
                    || business_key(engine, &task)
                        .await?
                        .is_some_and(|key| search::contains(&key, part))
            }
        };
        Ok(is_wanted.then_some(task))
    }

    fn controls(&self, visitor: &Visitor) -> Markup {
        let tabs =
            [("For me", (false, false)), ("Mine", (false, true)), ("Everyone’s", (true, false))];
        html! {
            @if visitor.person().is_some() {
                nav.tabs aria-label="Whose tasks" {
                    @for (name, tab) in tabs.into_iter().filter(|(_, (all, _))| !all || visitor.is_operator()) {
                        a href=(self.address(tab, "")) aria-current=[(tab == (self.all, self.mine)).then_some("page")] { (name) }
                    }
                }
            }
            form.inline #search action="/console/inbox" role="search" {
                @if self.all { input type="hidden" name="all" value="true"; }
                @if self.mine { input type="hidden" name="mine" value="true"; }
                label { "Title, business key or variable"
                    input type="search" name="search" value=(self.search) placeholder="A-17, or order=17";
                }
                label { "Order"
                    select name="order" { @for (name, words, ..) in ORDERS { option value=(name) selected[name == self.order] { (words) } } }
                }
                button { "Search" }
            }
        }
    }
}

/// That of its instance, or else of the nearest caller that has one.
async fn business_key(engine: &Engine, task: &Task) -> Result<Option<Name>> {
    let mut next = Some(task.place.instance);
    while let Some(id) = next {
        next = match engine.instance(id).summary().await {
            Ok(Summary { business_key: key @ Some(_), .. }) => return Ok(key),
            Ok(summary) => summary.caller,
            Err(error) if error.kind() == ErrorKind::Unusable => {
                return Ok(Some("its instance is damaged".into()));
            }
            Err(error) if error.kind() == ErrorKind::Unknown && !id.is_root() => Some(id.root()),
            Err(error) => return Err(error.into()),
        };
    }
    Ok(None)
}

async fn is_suspended(engine: &Engine, task: &Task) -> bool {
    engine.instance(task.id.root()).summary().await.is_ok_and(|root| root.is_suspended)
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
    Query(mut view): Query<View>,
) -> Result<Response> {
    let (engine, paging) = (&console.engine, paging(ROWS, &view.after)?);
    let by_key = InstanceFilter::default().with_called().business_key(view.search.trim());
    view.is_key = view.search.contains('=')
        && !engine.instances(&by_key, Paging::first(1)).await?.items.is_empty();
    let owner = visitor.person().filter(|_| !(view.all && visitor.is_operator()));
    let (filter, is_search) = (view.filter(engine, owner).await?, !view.search.trim().is_empty());
    let keep = |task| view.if_wanted(engine, &visitor, task);
    let tasks = search::scan(paging, ROWS, |paging| engine.tasks(&filter, paging), keep).await?;
    let link = |after: &str| view.address((view.all, view.mine), after);
    if tasks.items.is_empty() && !view.after.is_empty() && !is_search {
        return Ok(Redirect::to(&link(page_before(&view.after))).into_response());
    }
    let count = match is_search {
        true => {
            format!("{} found", number(tasks.items.len() as u64))
                + match (view.after.is_empty(), &tasks.next) {
                    (true, None) => "",
                    (true, Some(_)) => " so far",
                    (false, _) => " on this page",
                }
        }
        false => counted(engine.count_tasks(&filter).await?, "task"),
    };
    let mut standings = HashMap::new();
    for activity in tasks.items.iter().filter_map(|task| task.activity) {
        if let Entry::Vacant(place) = standings.entry(activity) {
            place.insert(standing(engine, activity).await?);
        }
    }
    let content = html! {
        header.title { div { h1 { "Inbox" } p.facts { span { (count) } } } }
        (damage(&tasks.damaged))
        section.card {
            (view.controls(&visitor))
            @if tasks.items.is_empty() && is_search && tasks.next.is_some() {
                (empty("None so far", html! { "The next page looks through further tasks." }))
            } @else if tasks.items.is_empty() && is_search {
                (empty("No task matches", html! { "Try a shorter part of its title or its business key." }))
            } @else if tasks.items.is_empty() && view.mine {
                (empty("You hold no task", html! { "A task appears here when you claim it." }))
            } @else if tasks.items.is_empty() {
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
    let page = Page::new(Section::Inbox, "Inbox", content);
    Ok(if is_search { page } else { page.live() }.into_response())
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
            @if task.holder.is_none() && visitor.person().is_some_and(|it| task.admits(it)) && !is_suspended(engine, task).await {
                (action(&format!("{address}/claim"), "Claim"))
            }
        }
    })
}

/// Who holds a task, what it belongs to, and its times.
pub(super) async fn facts(engine: &Engine, visitor: &Visitor, task: &Task) -> Result<Markup> {
    let (process, now) = (names(engine, &task.place).await?.0, engine.now());
    let key = business_key(engine, task).await?;
    let is_open = task.state == TaskState::Open;
    Ok(html! {
        @if is_open && is_suspended(engine, task).await {
            (badge(Tone::Waiting, "Suspended"))
        } @else if is_open {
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
        @if let Some(priority) = task.priority { span { "Priority " (priority) } }
        span { "Offered " (exact(task.created, now)) }
        @if let Some(due) = task.due.filter(|_| is_open) {
            span { "Due " (exact(due, now)) }
            @if due < now.timestamp() { (badge(Tone::Bad, "Overdue")) }
        }
    })
}
