//! An instance's history: as a table, and as marks on its diagram.

use std::collections::BTreeSet;
use std::collections::HashSet;

use maud::{Markup, html};
use thresher::data::Zone;
use thresher::model::Process;
use thresher::{Counts, Fact, FactKind, IncidentState, InstanceId};
use thresher_diagram::Overlay;

use super::decisions;
use super::models::{element_name, process_name};
use super::parts::{instance_address, table};
use super::words::listed;
use super::words::{abridged, clock, counted, number};

/// What has completed, the flows that must have been taken, and how fan-outs ended.
pub(super) fn marks(facts: &[Fact], id: InstanceId, process: &Process) -> Overlay {
    let (mut overlay, mut entered, mut left) = (Overlay::new(), HashSet::new(), HashSet::new());
    for fact in facts.iter().filter(|fact| fact.instance == id && fact.within.is_none()) {
        let element = fact.element.as_str();
        match fact.kind {
            FactKind::ElementStarted => drop(entered.insert(element)),
            FactKind::ElementCompleted { .. } => {
                left.insert(element);
                overlay = overlay.completed(element);
            }
            FactKind::ActivationEnded {
                counts: Counts { total: Some(total), completed, .. },
                ..
            } => {
                overlay = overlay.progress(element, completed, 0, total);
            }
            _ => {}
        }
    }
    let sources = process.nodes().map(|(_, node)| node).filter(|it| left.contains(it.id.as_str()));
    for (source, edge) in sources.flat_map(|it| it.outgoing.iter().map(move |edge| (it, *edge))) {
        let (flow, target) = (&process[edge].flow, &process[process[edge].target]);
        // Facts name no flows. From a split straight to a merge, the token may have gone round.
        let is_only_way = source.outgoing.len() == 1 || target.incoming.len() == 1;
        if let Some(flow) = flow.id.as_ref().filter(|_| is_only_way)
            && entered.contains(target.id.as_str())
        {
            overlay = overlay.completed(flow.as_str());
        }
    }
    overlay
}

/// The elements that a cancellation interrupted: those whose ends lead up to the instance's.
pub(super) fn stopped_at(facts: &[Fact], id: InstanceId, process: &Process) -> Markup {
    let mut own = facts.iter().rev().filter(|fact| fact.instance == id && fact.within.is_none());
    own.find(|fact| matches!(fact.kind, FactKind::InstanceEnded { .. }));
    let last = own.take_while(|fact| {
        !matches!(fact.kind, FactKind::ElementStarted | FactKind::ElementCompleted { .. })
    });
    let interrupted = last.filter(|fact| fact.kind == FactKind::ElementTerminated);
    let names = BTreeSet::from_iter(interrupted.map(|fact| element_name(process, &fact.element)));
    let names = Vec::from_iter(names);
    html! { @if !names.is_empty() { span { "Stopped at " strong { (listed(&names, names.len() as u64, 5)) } } } }
}

/// The facts of an instance, and the starts of those that it may have called.
pub(super) fn list(facts: &[Fact], id: InstanceId, process: &Process, zone: Zone) -> Markup {
    let rows = html! {
        @for (index, fact) in facts.iter().enumerate() {
            @if fact.instance == id && !is_implied(fact, facts.get(index + 1)) {
                tr {
                    td.time { (clock(fact.at, zone)) }
                    td {
                        @if fact.element == *process.id() { (process_name(process)) }
                        @else { (element_name(process, &fact.element)) }
                        @if let Some(ordinal) = fact.within { " " span.muted { "#" (ordinal) } }
                    }
                    @if let FactKind::DecisionEvaluated { decision, version, matched, .. } = &fact.kind {
                        td { (decisions::evaluated(decision, *version, matched)) }
                    } @else { td { (describe(&fact.kind)) } }
                }
            } @else if id.is_root() && fact.instance != id && fact.kind == FactKind::InstanceStarted {
                tr {
                    td.time { (clock(fact.at, zone)) }
                    td { a href=(instance_address(fact.instance)) { (fact.element) " #" (fact.instance.short()) } }
                    td { "Called" }
                }
            }
        }
    };
    table(&[&format!("Time ({zone})"), "Element", "What happened"], rows)
}

/// Whether the next line says all that this one would.
fn is_implied(fact: &Fact, next: Option<&Fact>) -> bool {
    fact.kind == FactKind::ElementStarted
        && next.is_some_and(|next| {
            next.token == fact.token
                && matches!(
                    next.kind,
                    FactKind::ElementCompleted { .. } | FactKind::Activated { .. }
                )
        })
}

fn describe(kind: &FactKind) -> String {
    let run = |ordinals: &std::ops::Range<u64>| match ordinals.end.saturating_sub(1) {
        last if last == ordinals.start => format!("Iteration {last}"),
        last => format!("Iterations {} to {last}", ordinals.start),
    };
    match kind {
        FactKind::InstanceStarted => "Instance started".to_owned(),
        FactKind::InstanceEnded { state, .. } => format!("Instance {}", state.as_str()),
        FactKind::ElementStarted => "Entered".to_owned(),
        FactKind::ElementCompleted { .. } => "Completed".to_owned(),
        FactKind::ElementTerminated => "Interrupted".to_owned(),
        FactKind::Activated { total: Some(total), .. } => {
            format!("Began {}", counted(*total, "iteration"))
        }
        FactKind::Activated { .. } => "Began to loop".to_owned(),
        FactKind::IterationsStarted { ordinals, .. } => format!("{} started", run(ordinals)),
        FactKind::IterationCompleted { ordinal, .. } => format!("Iteration {ordinal} completed"),
        FactKind::IterationFailed { ordinal, message, .. } => {
            format!("Iteration {ordinal} failed: {}", abridged(message, 160))
        }
        FactKind::IterationsTerminated { ordinals, .. } => format!("{} terminated", run(ordinals)),
        FactKind::ActivationEnded { counts, .. } => format!("Ended with {}", tally(counts)),
        FactKind::Incident { state: IncidentState::Open, message, .. } => {
            format!("Incident: {}", abridged(message, 160))
        }
        FactKind::Incident { state: IncidentState::Resolved, .. } => "Retried".to_owned(),
        FactKind::Incident { .. } => "Incident cancelled".to_owned(),
        FactKind::EscalationUncaught { code, .. } => {
            format!("Nothing caught the escalation {}", code.as_deref().unwrap_or_default())
        }
        other => abridged(format_args!("{other:?}"), 160),
    }
}

pub(super) fn tally(counts: &Counts) -> String {
    let completed = format!("{} completed", counted(counts.completed, "iteration"));
    match counts.terminated {
        0 => completed,
        terminated => format!("{completed} and {} terminated", number(terminated)),
    }
}
