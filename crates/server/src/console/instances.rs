//! Finding instances.

use std::collections::BTreeMap;
use std::future::ready;

use axum::extract::Query;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use thresher::DefinitionId;
use thresher::{
    Engine, IncidentFilter, IncidentState, InstanceFilter, InstanceState, Paging, Summary,
};

use super::Console;
use super::models::element_name;
use super::models::process_name;
use super::page::{Page, Refusal, Result, Section};
use super::parts::damage;
use super::parts::{Tone, address, badge, empty, instance_address, instance_badge, paging, table};
use super::parts::{page_before, pager, trail_pager};
use super::search::{self, Typed};
use super::words::{abridged, between, relative, sentence};

const ROWS: usize = 50;
/// Each page of calls reads all that come before it.
const MOST_CALLS: usize = 100_000;

const STATES: [InstanceState; 4] = [
    InstanceState::Active,
    InstanceState::Completed,
    InstanceState::Terminated,
    InstanceState::Cancelled,
];

/// What is empty is not asked for.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Search {
    state: String,
    key: String,
    /// Whether longer keys are wanted too, where one matches in full.
    part: String,
    process: String,
    variable: String,
    value: String,
    definition: Option<DefinitionId>,
    element: String,
    after: String,
    /// How many calls of loops and fan-outs the pages before have shown.
    calls: usize,
}

impl Search {
    /// All but the business key.
    async fn filter(&self, engine: &Engine) -> Result<InstanceFilter> {
        let mut filter = InstanceFilter::default();
        if !self.state.is_empty() {
            let state = STATES.into_iter().find(|state| state.as_str() == self.state);
            let unknown =
                || Refusal::invalid(format!("`{}` is no state of an instance", self.state));
            filter = filter.state(state.ok_or_else(unknown)?);
        }
        match (self.variable.trim(), self.value.trim()) {
            ("", "") => {}
            ("", _) => {
                return Err(Refusal::invalid("name the variable that is to have this value"));
            }
            (name, "") => filter = filter.with_called().having_such(name, |_| true),
            (name, text) => {
                filter = match Typed::read(engine, name, text).await? {
                    Typed::Exactly(value) => filter.having(name, value),
                    Typed::Either(one, other) => {
                        filter.having_such(name, move |it| *it == one || *it == other)
                    }
                }
                .with_called()
            }
        }
        if !self.key.trim().is_empty() {
            filter = filter.with_called();
        }
        if let Some(definition) = self.definition {
            filter = filter.with_called().definition(definition);
        }
        if !self.element.is_empty() {
            filter = filter.with_called().at_elements([&self.element]);
        }
        if !self.process.is_empty() {
            // A process may run only ever as the child of another.
            filter = filter.process(self.process.as_str()).with_called();
        }
        Ok(filter)
    }

    fn link(&self, after: &str) -> String {
        let definition = self.definition.map(|id| id.number().to_string()).unwrap_or_default();
        let parameters = [
            ("state", &*self.state),
            ("key", &self.key),
            ("part", &self.part),
            ("process", &self.process),
            ("variable", &self.variable),
            ("value", &self.value),
            ("definition", &definition),
            ("element", &self.element),
            ("after", after),
        ];
        address("/console/instances", parameters)
    }

    async fn form(&self, engine: &Engine) -> Result<Markup> {
        let definitions = engine.definitions().await?;
        let processes: BTreeMap<_, _> =
            definitions.iter().map(|it| (it.process_id(), it)).collect();
        Ok(html! {
            form.inline action="/console/instances" role="search" {
                label { "Business key, or a part" input type="search" name="key" value=(self.key); }
                label { "State"
                    select name="state" {
                        option value="" { "Any" }
                        @for state in STATES.map(InstanceState::as_str) {
                            option value=(state) selected[state == self.state] {
                                (sentence(state).trim_end_matches('.'))
                            }
                        }
                    }
                }
                label { "Process"
                    select name="process" {
                        option value="" { "Any" }
                        @for (id, latest) in processes {
                            option value=(id) selected[*id == self.process] { (process_name(latest.process())) }
                        }
                    }
                }
                label { "Variable" input name="variable" value=(self.variable) autocapitalize="none"; }
                label { "Its value" input name="value" value=(self.value) autocapitalize="none"; }
                button { "Search" }
            }
        })
    }
}

pub(super) async fn list(console: Console, Query(search): Query<Search>) -> Result<Response> {
    let engine = &console.engine;
    let (filter, key) = (search.filter(engine).await?, search.key.trim());
    let by_whole_key = filter.clone().business_key(key);
    let is_whole_key = !key.is_empty()
        && search.part.is_empty()
        && !engine.instances(&by_whole_key, Paging::first(1)).await?.items.is_empty();
    let filter = if is_whole_key { by_whole_key } else { filter };
    let keep = |it: Summary| {
        ready(Ok(
            search::contains(it.business_key.as_deref().unwrap_or_default(), key).then_some(it)
        ))
    };
    let mut found = search::scan(
        paging(ROWS, &search.after)?,
        ROWS,
        |paging| engine.instances(&filter, paging),
        keep,
    )
    .await?;
    // What loops and fan-outs have called is in no index, and comes after the last page.
    let mut further_calls = None;
    if found.next.is_none() && key.is_empty() {
        let end = search.calls.min(MOST_CALLS) + ROWS;
        let calls = engine.repeated_calls(&filter, end + 1).await?;
        further_calls = (calls.len() > end && end <= MOST_CALLS).then_some(end);
        found.items.retain(|_| search.calls == 0);
        found.items.extend(calls.into_iter().take(end).skip(search.calls));
    }
    let is_scan = (!key.is_empty() && !is_whole_key)
        || (!search.variable.is_empty() && search.value.is_empty());
    if found.items.is_empty() && !search.after.is_empty() && !is_scan {
        return Ok(Redirect::to(&search.link(page_before(&search.after))).into_response());
    }
    let place = match search.definition {
        Some(id) => Some(engine.definition(id).await?),
        None => None,
    };
    let mut rows = Vec::new();
    for summary in &found.items {
        rows.push(row(engine, summary).await?);
    }
    let is_narrowed = search.link(&search.after).contains('?');
    let content = html! {
        header.title { h1 { "Instances" } }
        (damage(&found.damaged))
        section.card {
            (search.form(engine).await?)
            @if let Some(it) = &place {
                p.muted {
                    "Only " (process_name(it.process())) ", version " (it.version())
                    @if !search.element.is_empty() { ", at “" (element_name(it.process(), &search.element)) "”" } "."
                }
            }
            @if is_whole_key {
                p.muted { "These have just that key. " a href={ (search.link("")) "&part=true" } { "Show all whose key contains it" } "." }
            }
        }
        section.card {
            @if !rows.is_empty() {
                (table(
                    &["Instance", "Business key", "State", "Started", "Took"],
                    html! { @for row in rows { (row) } },
                ))
                @if search.calls > 0 || further_calls.is_some() {
                    (pager(search.calls == 0 && search.after.is_empty(), further_calls, |calls| match calls {
                        "" => search.link(""),
                        calls => format!("{}&calls={calls}", search.link(&search.after)),
                    }))
                } @else {
                    (trail_pager(&search.after, found.next, |after| search.link(after)))
                }
            } @else if found.next.is_some() {
                (empty("None so far", html! { "The next page looks through older instances." }))
                (trail_pager(&search.after, found.next, |after| search.link(after)))
            } @else if is_narrowed {
                (empty("No instance matches", html! {
                    @if !search.variable.is_empty() && search.value.is_empty() {
                        "A name alone finds single values, and no lists or maps. "
                    }
                    a href="/console/instances" { "Show all instances" } "."
                }))
            } @else {
                (empty("Nothing has run yet", html! {
                    "Open a " a href="/console/processes" { "process" } " and start it."
                }))
            }
        }
    };
    let page = Page::new(Section::Instances, "Instances", content);
    Ok(if is_scan { page } else { page.live() }.into_response())
}

async fn row(engine: &Engine, summary: &Summary) -> Result<Markup> {
    let definition = engine.definition(summary.definition).await?;
    let open = IncidentFilter::default().state(IncidentState::Open).in_tree(summary.id);
    let is_ailing = summary.id.is_root()
        && summary.state == InstanceState::Active
        && !engine.incidents(&open, Paging::first(1)).await?.items.is_empty();
    Ok(html! {
        tr id={ "instance-" (summary.id) } {
            td.lead {
                a href=(instance_address(summary.id)) {
                    (process_name(definition.process())) " " span.muted { "#" (summary.id.short()) }
                }
            }
            td { @if let Some(key) = &summary.business_key { (abridged(key, 40)) } }
            td {
                @if summary.is_suspended && summary.ended.is_none() { (badge(Tone::Waiting, "Suspended")) }
                @else { (instance_badge(summary.state)) }
                @if is_ailing { " " (badge(Tone::Bad, "Incidents")) }
            }
            td data-label="Started" { (relative(summary.started, engine.now())) }
            td.took data-label="Took" {
                @if let Some(ended) = summary.ended { (between(summary.started, ended)) }
            }
        }
    })
}
