//! Why an instance stands still, where it is not for a person or an incident.

use std::collections::BTreeMap;

use maud::{Markup, html};
use thresher::data::Time;
use thresher::model::{Formula, Node, Process, Trigger};
use thresher::{InstanceHandle, Job, JobStatus, Name, Occupancy};

use super::models::{element_name, node};
use super::page::Result;
use super::words::{abridged, relative};

/// The most elements that are listed, and the jobs among which a failed attempt is looked for.
const LISTED: usize = 20;
const SEARCHED: usize = 100;

pub(super) async fn card(
    instance: &InstanceHandle,
    process: &Process,
    occupancy: &BTreeMap<Name, Occupancy>,
    now: Time,
) -> Result<Markup> {
    let (waiting, mut jobs) = tokio::try_join!(instance.waiting(), instance.jobs(0, SEARCHED))?;
    jobs.retain(|job| job.place.instance == instance.id());
    // Those are of the whole call tree. An event behind a gateway has no token of its own.
    let is_occupied = |node: &Node| occupancy.contains_key(&node.id);
    let is_own = |node: &&Node| {
        let mut sources = node.incoming.iter().map(|edge| &process[process[*edge].source]);
        is_occupied(node) || sources.any(|it| it.gateway().is_some() && is_occupied(it))
    };
    let nodes = waiting.keys().filter_map(|element| node(process, element)).filter(is_own);
    let waits = Vec::from_iter(nodes.filter_map(|it| Some((it, awaited(it)?))).take(LISTED));
    Ok(html! {
        @if !waits.is_empty() {
            section.card #waits {
                h2 { "Waits for" }
                ul.entries {
                    @for (node, awaited) in waits {
                        @let mut own = jobs.iter().filter(|job| job.place.element == node.id);
                        li.spread {
                            span { (element_name(process, &node.id)) }
                            span.muted { (awaited) }
                            @if let Some(pause) = own.find_map(|job| pause(job, now)) { (pause) }
                        }
                    }
                }
            }
        }
    })
}

fn awaited(node: &Node) -> Option<Markup> {
    if let Some(job) = node.job() {
        let own = Formula::constant(node.id.as_str());
        return Some(named("A worker", "on the topic", job.topic.as_ref().unwrap_or(&own)));
    }
    if let Some(message) = node.messages().next() {
        return Some(named("A message", "named", &message.name));
    }
    match node.triggers().first()? {
        Trigger::Signal(name) => Some(named("A signal", "named", name)),
        Trigger::Timer(timer) => Some(named("A timer", "set to", &timer.formula)),
        Trigger::Conditional(_) => Some(html! { "A condition" }),
        _ => None,
    }
}

/// A name that is computed can differ from one token to the next, and is left out.
fn named(what: &str, link: &str, name: &Formula) -> Markup {
    html! {
        (what)
        @if let Some(name) = name.as_constant() { " " (link) " " code { (abridged(name, 120)) } }
    }
}

fn pause(job: &Job, now: Time) -> Option<Markup> {
    let (JobStatus::Paused(until), Some(failure)) = (job.status, &job.failure) else { return None };
    Some(html! {
        span.cause { "Attempt " (job.failures) " failed: " (abridged(&failure.message, 160)) }
        span.muted { "The next is " (relative(until, now)) }
    })
}
