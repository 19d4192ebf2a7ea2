//! Incidents: grouped by cause, and one at a time.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::{StreamExt, TryStreamExt, stream};
use maud::{Markup, html};
use serde::Deserialize;
use thresher::{
    DefinitionId, Engine, ErrorKind, Incident, IncidentChoice, IncidentFilter, IncidentId,
    IncidentState, InstanceId, Name, Paging,
};

use super::models::names;
use super::page::{Page, Result, Section, conclude};
use super::parts::address;
use super::parts::damage;
use super::parts::{Tone, action, badge, empty, instance_address, main_action};
use super::repair::editor;
use super::words::{abridged, counted, number, relative};
use super::{Console, fan_out, variables};

/// The most open incidents that are grouped, the most causes, and the examples of each.
const GROUPED: usize = 5000;
const CAUSES: usize = 50;
const EXAMPLES: usize = 5;

/// How many retries are under way at once, so that they share commits.
const AT_ONCE: usize = 64;

/// An element, and a message less whatever tells one item from the next.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cause(DefinitionId, Name, String);

impl Cause {
    fn of(incident: &Incident) -> Self {
        let place = &incident.place;
        Self(place.definition, place.element.clone(), pattern(&incident.message))
    }
}

/// The words after which a number tells one cause from another.
const BEFORE_A_CODE: [&str; 9] =
    ["http", "status", "statuscode", "code", "error", "errno", "sqlstate", "exit", "signal"];

/// A message's first line, with "…" for each word that has a digit and is no code: those are
/// mostly ids.
fn pattern(message: &str) -> String {
    let line = abridged(message.lines().next().unwrap_or_default(), 200);
    let words = Vec::from_iter(line.split_whitespace());
    let is_label = |word: &str| {
        let letters = word.to_lowercase().replace(|it: char| !it.is_alphabetic(), "");
        BEFORE_A_CODE.contains(&&*letters)
    };
    let is_kept = |position: usize, word: &str| {
        let status = word.trim_matches(|it: char| !it.is_alphanumeric()).parse::<StatusCode>();
        let reason = status.ok().and_then(|status| status.canonical_reason());
        let is_short = word.chars().filter(char::is_ascii_digit).count() <= 5;
        !word.contains(|it: char| it.is_ascii_digit())
            || (is_short
                && words[position.saturating_sub(1)..=position].iter().any(|it| is_label(it)))
            || reason
                .is_some_and(|it| position == 0 || words[position + 1..].join(" ").starts_with(it))
    };
    let shown =
        words.iter().enumerate().map(|(at, word)| if is_kept(at, word) { *word } else { "…" });
    Vec::from_iter(shown).join(" ")
}

/// All incidents, or those of one call tree, or those at one element.
#[derive(Deserialize)]
pub(super) struct Scope {
    instance: Option<InstanceId>,
    definition: Option<DefinitionId>,
    element: Option<String>,
}

impl Scope {
    fn filter(&self) -> IncidentFilter {
        let open = IncidentFilter::default().state(IncidentState::Open);
        let open = self.definition.into_iter().fold(open, IncidentFilter::definition);
        let open = self.element.iter().fold(open, IncidentFilter::element);
        self.instance.into_iter().fold(open, IncidentFilter::in_tree)
    }

    fn query(&self) -> String {
        let instance = self.instance.map(|id| id.to_string()).unwrap_or_default();
        let definition = self.definition.map(|id| id.number().to_string()).unwrap_or_default();
        let element = self.element.as_deref().unwrap_or_default();
        address("", [("instance", &*instance), ("definition", &definition), ("element", element)])
    }
}

pub(super) async fn list(console: Console, Query(scope): Query<Scope>) -> Result {
    let engine = &console.engine;
    let open = engine.incidents(&scope.filter(), Paging::first(GROUPED)).await?;
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for incident in &open.items {
        by_cause.entry(Cause::of(incident)).or_default().push(incident);
    }
    let mut groups = Vec::from_iter(by_cause);
    groups.sort_by_key(|(_, incidents)| std::cmp::Reverse(incidents.len()));
    let content = html! {
        header.title {
            div {
                h1 { "Incidents" }
                p.facts {
                    @if let Some(id) = scope.instance {
                        span { "Of instance " a href=(instance_address(id)) { "#" (id.short()) } }
                    }
                    @if let Some(element) = &scope.element { span { "At " code { (abridged(element, 100)) } } }
                    @if open.next.is_some() {
                        span { "More are open than the oldest " (number(GROUPED as u64)) " that are counted here" }
                    } @else if !groups.is_empty() {
                        span { (number(open.items.len() as u64)) " open" }
                    }
                    @if !groups.is_empty() { span { (counted(groups.len() as u64, "cause")) } }
                }
            }
        }
        (damage(&open.damaged))
        @if groups.is_empty() {
            section.card {
                (empty("Nothing has failed", html! {
                    "A step that fails for good waits here for a retry. Meanwhile, see "
                    a href="/console/instances?state=active" { "what is running" } "."
                }))
            }
        }
        @for (cause, incidents) in groups.iter().take(CAUSES) {
            (group(engine, cause, incidents, &scope).await?)
        }
        @if groups.len() > CAUSES { p.muted { "These are the " (CAUSES) " most frequent causes." } }
    };
    Ok(Page::new(Section::Incidents, "Incidents", content).live())
}

async fn group(engine: &Engine, cause: &Cause, all: &[&Incident], scope: &Scope) -> Result<Markup> {
    let Some(first) = all.first() else { return Ok(html! {}) };
    let ((process, element), now) = (names(engine, &first.place).await?, engine.now());
    let roots = BTreeSet::from_iter(all.iter().map(|it| it.id.root()));
    let is_uniform = all.iter().all(|it| it.message == first.message);
    Ok(html! {
        section.card id={ "cause-" (first.id) } {
            header {
                div {
                    h2 { @if is_uniform { (abridged(&first.message, 200)) } @else { (cause.2) } }
                    p.facts {
                        (badge(Tone::Bad, &counted(all.len() as u64, "incident")))
                        span { (element) " in " (process) }
                        span { (counted(roots.len() as u64, "instance")) }
                        span { "First " (relative(first.opened, now)) }
                    }
                }
                @let address = format!("/console/incidents/{}/retry-alike{}", first.id, scope.query());
                (action(&address, if all.len() == 1 { "Retry" } else { "Retry all" }))
            }
            ul.entries {
                @for it in all.iter().take(EXAMPLES) {
                    li.spread {
                        a href={ "/console/incidents/" (it.id) } {
                            "Instance #" (it.place.instance.short())
                            @if let Some(ordinal) = it.place.ordinal() { ", iteration " (ordinal) }
                        }
                        @if !is_uniform { span.cause { (abridged(&it.message, 160)) } }
                    }
                }
            }
            @if all.len() > EXAMPLES {
                p.muted {
                    "And " (number((all.len() - EXAMPLES) as u64)) " more. "
                    @if let Some(failing) = &first.iteration {
                        a href=(fan_out::address_of(failing.token)) { "Open the fan-out" }
                    }
                }
            }
        }
    })
}

pub(super) async fn show(console: Console, Path(id): Path<IncidentId>) -> Result {
    let (incident, now) = (console.engine.incident(id).await?, console.engine.now());
    let (place, is_open) = (&incident.place, incident.state == IncidentState::Open);
    let (process, element) = names(&console.engine, place).await?;
    let title = format!("Incident at {element}");
    let content = html! {
        header.title {
            div {
                h1 { (title) }
                p.facts {
                    @match incident.state {
                        IncidentState::Open => (badge(Tone::Bad, "Open")),
                        IncidentState::Resolved => (badge(Tone::Good, "Retried")),
                        _ => (badge(Tone::Stopped, "Cancelled")),
                    }
                    span { a href=(instance_address(place.instance)) { (process) " #" (place.instance.short()) } }
                    @if let Some(failing) = &incident.iteration {
                        span { a href=(fan_out::address_of(failing.token)) { "Iteration " (failing.ordinal) } }
                    }
                    span { (counted(incident.attempts.into(), "attempt")) }
                    span { "Opened " (relative(incident.opened, now)) }
                }
            }
            @if is_open { (main_action(&format!("/console/incidents/{id}/retry"), "Retry")) }
        }
        section.card {
            h2 { "Cause" }
            p.text { (abridged(&incident.message, 4000)) }
            @if let Some(details) = &incident.details { pre { (abridged(details, 20_000)) } }
        }
        (editor::card(&console.engine, &incident, None).await?)
        @if !incident.data.is_empty() {
            section.card { h2 { "What the step saw" } (variables::list(&incident.data, variables::Owner::Incident)) }
        }
    };
    Ok(Page::new(Section::Incidents, &title, content))
}

pub(super) async fn retry(console: Console, Path(id): Path<IncidentId>) -> Result<Response> {
    let retried = console.engine.instance(id.root()).retry(IncidentChoice::one(id)).await;
    conclude(retried.map(|_| "Retried 1 incident.".to_owned()), &instance_address(id.root()))
}

/// Retries every open incident that has this one's cause.
pub(super) async fn retry_alike(
    console: Console,
    Path(id): Path<IncidentId>,
    Query(scope): Query<Scope>,
) -> Result<Response> {
    let engine = &console.engine;
    let cause = Cause::of(&engine.incident(id).await?);
    let filter = scope.filter().definition(cause.0).element(cause.1.clone());
    // All are found before any is retried, or one that fails again would be found again.
    let (mut alike, mut paging) = (Vec::new(), Some(Paging::first(GROUPED)));
    while let Some(current) = paging {
        let page = engine.incidents(&filter, current).await?;
        alike.extend(page.items.iter().filter(|it| Cause::of(it) == cause).map(|it| it.id));
        paging = page.next.map(|cursor| current.after(cursor));
    }
    let retries = stream::iter(alike).map(|id| retry_if_open(engine.clone(), id));
    let count = retries.buffer_unordered(AT_ONCE).try_fold(0, async |sum, one| Ok(sum + one));
    let notice = count.await.map(|count| format!("Retried {}.", counted(count, "incident")));
    conclude(notice, &format!("/console/incidents{}", scope.query()))
}

async fn retry_if_open(engine: Engine, id: IncidentId) -> thresher::Result<u64> {
    match engine.instance(id.root()).retry(IncidentChoice::one(id)).await {
        Err(error) if matches!(error.kind(), ErrorKind::Unknown | ErrorKind::Closed) => Ok(0),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::pattern;

    #[test]
    fn codes_tell_causes_apart_and_ids_do_not() {
        for (message, cause) in [
            ("HTTP 404", "HTTP 404"),
            ("GET /orders/17: HTTP/1.1 500", "GET … HTTP/1.1 500"),
            ("order 404 failed with status=503", "order … failed with status=503"),
            ("order 17 got 404 Not Found", "order … got 404 Not Found"),
            ("exit status: 3", "exit status: 3"),
            ("order A-17 was declined", "order … was declined"),
            ("error 9f3ab2c41d07e655", "error …"),
        ] {
            assert_eq!(pattern(message), cause);
        }
    }
}
