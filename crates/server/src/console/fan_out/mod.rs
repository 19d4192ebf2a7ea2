//! One loop or fan-out: how far it is, what failed, and an operator's controls.
//!
//! The page reads a fixed number of bands and rows, so it costs the same at any width.

mod ended;
mod strip;
mod table;
mod throughput;

use axum::Form;
use axum::extract::{Path, Query};
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use thresher::IncidentId;
use thresher::{
    Band, Engine, ErrorKind, FactKind, FanOutProgress, Iteration, IterationKind, Paging, TokenId,
};

use self::strip::Tally;
use self::table::{Listing, Tab};
use self::throughput::Throughput;
use super::models::{element_name, names};
use super::page::{Page, Refusal, Result, Section, conclude};
use super::parts::{action, empty, instance_address, main_action};
use super::repair::{controls, editor};
use super::words::{counted, number, relative};
use super::{Console, history};
use crate::console::parts::once;

/// The facts among which the end of a fan-out is looked for.
const SEARCHED: usize = 2000;

pub(super) fn address_of(id: TokenId) -> String {
    format!("/console/fan-outs/{id}")
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct View {
    state: Option<Tab>,
    from: u64,
    throughput: String,
    /// The incident whose editor is open.
    mend: Option<IncidentId>,
}

impl View {
    fn listing(&self, id: TokenId, otherwise: Tab) -> Listing {
        Listing { id, tab: self.state.unwrap_or(otherwise), from: self.from }
    }
}

struct Reading {
    progress: FanOutProgress,
    bands: Vec<Band>,
    listing: Listing,
    iterations: Vec<Iteration>,
    /// Where the next page begins.
    next: Option<u64>,
}

impl Reading {
    async fn take(engine: &Engine, id: TokenId, view: &View) -> thresher::Result<Self> {
        let fan_out = engine.fan_out(id);
        let (progress, bands) = tokio::try_join!(fan_out.progress(), fan_out.bands(strip::BANDS))?;
        let listing = view.listing(id, if progress.failed > 0 { Tab::Failed } else { Tab::All });
        let iterations = fan_out.iterations(listing.tab.state(), view.from, table::ROWS).await?;
        // Large items make for a shorter page, so its length does not tell whether it is the last.
        let next = match iterations.last() {
            Some(last) => fan_out.iterations(listing.tab.state(), last.ordinal + 1, 1).await?.pop(),
            None => None,
        };
        Ok(Self { progress, bands, listing, iterations, next: next.map(|it| it.ordinal) })
    }
}

pub(super) async fn show(
    Console { engine, .. }: Console,
    Path(id): Path<TokenId>,
    Query(view): Query<View>,
) -> Result {
    let Reading { progress, bands, listing, iterations, next } =
        match Reading::take(&engine, id, &view).await {
            Err(error) if error.kind() == ErrorKind::Unknown => {
                return show_ended(&engine, id, view.from).await;
            }
            reading => reading?,
        };
    let (tally, now, place) = (Tally::of(&bands), engine.now(), &progress.place);
    let throughput = Throughput::new(
        progress.started,
        engine.clock().now(),
        tally.completed + tally.skipped,
        Throughput::parse(&view.throughput),
    );
    let (process, element) = names(&engine, place).await?;
    let link = |band: &Band| {
        let tab = if band.failed > 0 { Tab::Failed } else { Tab::All };
        Listing { id, tab, from: band.ordinals.start }.address("")
    };
    let content = html! {
        header.title {
            div {
                h1 { (element) }
                p.facts {
                    span { a href=(instance_address(place.instance)) { (process) " #" (place.instance.short()) } }
                    span {
                        @match progress.counts.kind {
                            IterationKind::Loop => "Loop",
                            IterationKind::MiSequential => "One after another",
                            IterationKind::MiParallel => "In parallel",
                            other => (other.as_str()),
                        }
                    }
                    span { "Began " (relative(progress.started, now)) }
                }
            }
            @if tally.failed > 0 {
                (main_action(&format!("{}/retry", address_of(id)), &format!("Retry {} failed", number(tally.failed))))
            }
        }
        @if progress.is_halted {
            section.card {
                p { "Its failures have halted it, so no further iteration starts." }
                (action(&format!("{}/proceed", address_of(id)), "Go on"))
            }
        }
        section.card {
            .figures { (figures(&progress, tally, throughput)) (limit_form(&progress, listing)) }
            (strip::draw(&bands, link))
        }
        section.card #iterations { (listing.draw(&iterations, next, tally)) }
        @if let Some(incident) = view.mend { (editor::card(&engine, &engine.incident(incident).await?, None).await?) }
        (controls::for_failures(id, tally.failed, tally.skipped))
    };
    let refresh = format!("{}&throughput={throughput}", listing.address(""));
    Ok(Page::new(Section::Instances, &element, content).live_from(refresh))
}

fn figures(progress: &FanOutProgress, tally: Tally, throughput: Throughput) -> Markup {
    let (total, remaining) = (progress.counts.total, tally.active + tally.queued);
    let is_stuck = progress.is_halted
        || (tally.failed > 0
            && (remaining == 0 || progress.counts.kind != IterationKind::MiParallel));
    let (rate, left) =
        (throughput.rate().filter(|_| !is_stuck), total.and(throughput.time_for(remaining)));
    html! {
        dl {
            div {
                dt { "Completed" }
                dd { (number(tally.completed)) @if let Some(total) = total { small { " of " (number(total)) } } }
            }
            div.failing[tally.failed > 0] { dt { "Failed" } dd { (number(tally.failed)) } }
            div { dt { "Rate" } dd { (rate.as_deref().unwrap_or("–")) } }
            div {
                dt { "Time left" }
                dd { @if is_stuck { small { "Waits for a retry or a skip" } } @else { (left.as_deref().unwrap_or("–")) } }
            }
        }
    }
}

fn limit_form(progress: &FanOutProgress, listing: Listing) -> Markup {
    html! {
        @if progress.counts.kind == IterationKind::MiParallel {
            form.compact method="post" action=(listing.address("/limit")) {
                (once())
                label { "At once"
                    input type="number" name="limit" min="1" value=[progress.limit] placeholder="All";
                }
                button { "Set limit" }
            }
        }
    }
}

/// Its last counts and its rows, as far as the history has them.
async fn show_ended(engine: &Engine, id: TokenId, from: u64) -> Result {
    let root = engine.instance(id.root());
    let (_, facts) = tokio::try_join!(root.summary(), root.history(Paging::first(SEARCHED)))?;
    let end = facts.items.iter().find_map(|fact| match &fact.kind {
        FactKind::ActivationEnded { counts, .. } if id.refers_to(fact.token) => {
            Some((fact, counts))
        }
        _ => None,
    });
    let (title, instance) = match end {
        Some((fact, _)) => {
            let definition = engine.definition(fact.definition).await?;
            (
                format!("{} has ended", element_name(definition.process(), &fact.element)),
                fact.instance,
            )
        }
        None => ("This fan-out is not running".to_owned(), id.root()),
    };
    let advice = html! {
        @if let Some((_, counts)) = end { (history::tally(counts)) ". " }
        "Any results are among the variables of "
        a href=(instance_address(instance)) { "instance #" (instance.short()) } "."
    };
    let rows = ended::rows(engine, id, from).await?.unwrap_or_default();
    let content = html! { section.card { (empty(&title, advice)) } (rows) };
    Ok(Page::new(Section::Instances, &title, content))
}

pub(super) async fn proceed(console: Console, Path(id): Path<TokenId>) -> Result<Response> {
    let proceeded = console.engine.fan_out(id).proceed().await;
    conclude(proceeded.map(|()| "It goes on.".to_owned()), &address_of(id))
}

pub(super) async fn retry_all(console: Console, Path(id): Path<TokenId>) -> Result<Response> {
    let retried = console.engine.fan_out(id).retry_failed().await;
    conclude(
        retried.map(|count| format!("Retried {}.", counted(count, "failure"))),
        &address_of(id),
    )
}

pub(super) async fn retry(
    console: Console,
    Path((id, ordinal)): Path<(TokenId, u64)>,
    Query(view): Query<View>,
) -> Result<Response> {
    let retried = console.engine.fan_out(id).retry(ordinal).await;
    let page = view.listing(id, Tab::Failed).address("");
    conclude(retried.map(|()| format!("Retried iteration {ordinal}.")), &page)
}

pub(super) async fn skip(
    console: Console,
    Path((id, ordinal)): Path<(TokenId, u64)>,
    Query(view): Query<View>,
) -> Result<Response> {
    let skipped = console.engine.fan_out(id).skip(ordinal).await;
    let page = view.listing(id, Tab::All).address("");
    conclude(skipped.map(|()| format!("Skipped iteration {ordinal}.")), &page)
}

#[derive(Deserialize)]
pub(super) struct Limit {
    limit: String,
}

pub(super) async fn limit(
    console: Console,
    Path(id): Path<TokenId>,
    Query(view): Query<View>,
    Form(Limit { limit }): Form<Limit>,
) -> Result<Response> {
    let (text, page) = (limit.trim(), view.listing(id, Tab::All).address(""));
    let limit = (!text.is_empty()).then(|| text.parse()).transpose().map_err(|_| {
        let why = format!("a limit is a whole number from 1, or empty for none, and not `{text}`");
        Refusal::invalid(why).back_to(&page)
    })?;
    let notice = match limit {
        Some(limit) => format!("Set the limit to {} at once.", number(limit)),
        None => "Lifted the limit.".to_owned(),
    };
    conclude(console.engine.fan_out(id).limit(limit).await.map(|()| notice), &page)
}
