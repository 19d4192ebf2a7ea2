//! Deployed decisions, their tables, and the rules that matched in an instance.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;
use thresher::dmn::{Decision, DecisionTable};
use thresher::{DecisionDefinition, Deployment, MatchedRules};

use super::Console;
use super::page::{Page, Result, Section};
use super::parts::{Tone, address, badge, table};
use super::words::{abridged, counted, listed};

/// The most rules of a table that are shown, besides those that matched.
const RULES_SHOWN: usize = 500;
/// The most tables on a page, and the most other versions that it links to.
const TABLES_SHOWN: usize = 20;
const VERSIONS_SHOWN: usize = 10;
/// The most matched rules of one table that a link carries.
const MATCHES_LINKED: usize = 50;

fn page_of(id: &str, version: u32, matched: &str) -> String {
    address(
        "/console/decision",
        [("id", id), ("version", &version.to_string()), ("matched", matched)],
    )
}

/// The latest version of each decision, if there are any.
pub(super) fn list(deployments: &[Deployment]) -> Markup {
    let all = deployments.iter().flat_map(Deployment::decisions);
    let latest: BTreeMap<_, _> = all.map(|it| (it.decision().id(), it)).collect();
    let rows = html! {
        @for (id, it) in &latest {
            tr {
                td.lead { a href=(page_of(id, it.version(), "")) { (abridged(it.decision().name(), 200)) } }
                td { code { (abridged(id, 200)) } }
                td data-label="Version" { (it.version()) }
            }
        }
    };
    html! { @if !latest.is_empty() { section.card { (table(&["Decision", "Id", "Version"], rows)) } } }
}

/// A line of an instance's history, which links to the tables with their matching rules marked.
pub(super) fn evaluated(id: &str, version: u32, matched: &[MatchedRules]) -> Markup {
    let numbers = |it: &MatchedRules| {
        Vec::from_iter(it.rules.iter().take(MATCHES_LINKED).map(usize::to_string))
    };
    let tables = matched.iter().rev().take(TABLES_SHOWN);
    let marks: Vec<_> =
        tables.map(|it| format!("{}:{}", it.decision, numbers(it).join(","))).collect();
    html! {
        "Decided by " a href=(page_of(id, version, &marks.join(";"))) { (abridged(id, 100)) ", version " (version) }
        @match matched.last().filter(|own| own.decision == id).map(|own| (numbers(own), own.rules.len())) {
            None => {}
            Some((_, 0)) => ": no rule matched",
            Some((only, 1)) => { ": rule " (only[0]) " matched" }
            Some((several, count)) => { ": rules " (listed(&several, count as u64, 8)) " matched" }
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Wanted {
    id: String,
    version: Option<u32>,
    /// As in `discount:1,3;tier:2`.
    #[serde(default)]
    matched: String,
}

impl Wanted {
    fn matched_in(&self, decision: &Decision) -> BTreeSet<usize> {
        let tables = self.matched.split(';').filter_map(|table| table.rsplit_once(':'));
        let own = tables.filter(|(id, _)| decision.id() == id);
        own.flat_map(|(_, numbers)| numbers.split(',')).filter_map(|it| it.parse().ok()).collect()
    }
}

pub(super) async fn show(console: Console, Query(wanted): Query<Wanted>) -> Result {
    let definition = console.engine.decision(&wanted.id, wanted.version).await?;
    let latest = console.engine.decision(&wanted.id, None).await?.version();
    let others = (1..=latest).rev().filter(|version| *version != definition.version());
    let name = abridged(definition.decision().name(), 200);
    let content = html! {
        header.title { h1 { (name) } }
        p.muted {
            code { (abridged(&wanted.id, 200)) } " · Version " (definition.version())
            @if let Some(tag) = definition.decision().version_tag() { " (" (abridged(tag, 100)) ")" }
            " · " (abridged(definition.resource(), 200))
            @for version in others.take(VERSIONS_SHOWN) {
                " · " a href=(page_of(&wanted.id, version, "")) { "Version " (version) }
            }
        }
        @for decision in with_required(&definition) {
            section.card {
                h2 { (abridged(decision.name(), 200)) }
                @match decision.table() {
                    Some(it) => (rules(it, &wanted.matched_in(decision))),
                    None if decision.is_service() => p.muted { "This decision service gives the decisions below." },
                    None => p.muted { "Its logic is an expression, and no table." },
                }
            }
        }
    };
    Ok(Page::new(Section::Processes, &name, content))
}

/// A decision, and then those that it requires, nearest first.
fn with_required(definition: &DecisionDefinition) -> Vec<&Decision> {
    let mut all = vec![definition.decision()];
    for next in 0..TABLES_SHOWN {
        let Some(&decision) = all.get(next) else { break };
        for required in
            decision.required().take(TABLES_SHOWN).filter_map(|id| definition.related(id))
        {
            if all.len() < TABLES_SHOWN && all.iter().all(|it| it.id() != required.id()) {
                all.push(required);
            }
        }
    }
    all
}

fn rules(table: &DecisionTable, matched: &BTreeSet<usize>) -> Markup {
    let shown = (1..)
        .zip(&table.rules)
        .filter(|(number, _)| *number <= RULES_SHOWN || matched.contains(number));
    let has_notes = table.rules.iter().any(|rule| !rule.annotations.is_empty());
    let cell = |text: &str| abridged(if text.is_empty() { "-" } else { text }, 300);
    html! {
        p.muted { "Hit policy " (table.hit_policy) " · " (counted(table.rules.len() as u64, "rule")) }
        .rules tabindex="0" role="region" aria-label="Rules" { table {
            thead { tr {
                th scope="col" { "Rule" }
                @for input in &table.inputs { th scope="col" title=(cell(&input.expression)) { "When " (abridged(&input.label, 100)) } }
                @for output in &table.outputs { th.output scope="col" { "Then " (abridged(&output.label, 100)) } }
                @if has_notes { th scope="col" { "Notes" } }
            } }
            tbody { @for (number, rule) in shown {
                tr.matched[matched.contains(&number)] {
                    td.ordinal { (number) @if matched.contains(&number) { " " (badge(Tone::Good, "Matched")) } }
                    @for text in &rule.conditions { td { code { (cell(text)) } } }
                    @for text in &rule.conclusions { td.output { code { (cell(text)) } } }
                    @if has_notes { td.muted { (abridged(rule.annotations.join(" "), 300)) } }
                }
            } }
        } }
        @if table.rules.len() > RULES_SHOWN { p.muted { "Past rule " (RULES_SHOWN) ", only those that matched are shown." } }
    }
}
