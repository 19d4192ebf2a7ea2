//! A page of iterations, with their items and what came of them.

use maud::{Markup, html};
use serde::Deserialize;
use thresher::{Iteration, IterationState, TokenId};

use super::address_of;
use super::strip::Tally;
use crate::console::inbox;
use crate::console::parts::{self, Tone, action, address, badge, empty, final_action, pager};
use crate::console::words::{abridged, number};

pub(super) const ROWS: usize = 25;

/// The most characters of an item, a result or an error.
const BRIEF: usize = 160;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tab {
    All,
    Failed,
    Running,
    Waiting,
    Queued,
    Completed,
    Skipped,
}

impl Tab {
    const EACH: [Self; 7] = [
        Self::All,
        Self::Failed,
        Self::Running,
        Self::Waiting,
        Self::Queued,
        Self::Completed,
        Self::Skipped,
    ];

    pub(super) fn state(self) -> Option<IterationState> {
        match self {
            Self::All => None,
            Self::Failed => Some(IterationState::Incident),
            Self::Running => Some(IterationState::Running),
            Self::Waiting => Some(IterationState::Waiting),
            Self::Queued => Some(IterationState::Queued),
            Self::Completed => Some(IterationState::Completed),
            Self::Skipped => Some(IterationState::Terminated),
        }
    }

    fn label(self) -> &'static str {
        self.state().map_or("All", |state| look(state).1)
    }
}

fn look(state: IterationState) -> (Tone, &'static str) {
    match state {
        IterationState::Incident => (Tone::Bad, "Failed"),
        IterationState::Running => (Tone::Active, "Running"),
        IterationState::Waiting => (Tone::Waiting, "Waiting"),
        IterationState::Queued => (Tone::Queued, "Queued"),
        IterationState::Completed => (Tone::Good, "Completed"),
        _ => (Tone::Stopped, "Skipped"),
    }
}

/// Which iterations of which fan-out are listed.
#[derive(Clone, Copy)]
pub(super) struct Listing {
    pub(super) id: TokenId,
    pub(super) tab: Tab,
    pub(super) from: u64,
}

impl Listing {
    /// Its own address, or that of an action which comes back to it.
    pub(super) fn address(self, action: &str) -> String {
        let from = if self.from == 0 { String::new() } else { self.from.to_string() };
        let parameters = [("state", &*self.tab.label().to_lowercase()), ("from", &from)];
        address(&(address_of(self.id) + action), parameters)
    }

    pub(super) fn draw(self, found: &[Iteration], next: Option<u64>, tally: Tally) -> Markup {
        let rows = html! { @for it in found { (self.row(it)) } };
        html! {
            header {
                nav.tabs aria-label="States" {
                    @for tab in Tab::EACH {
                        a href=(Self { tab, from: 0, ..self }.address(""))
                            aria-current=[(tab == self.tab).then_some("page")] {
                            (tab.label())
                            @if tab == Tab::Failed && tally.failed > 0 {
                                " " span.count { (number(tally.failed)) }
                            }
                        }
                    }
                }
                form.compact action=(address_of(self.id)) {
                    input type="hidden" name="state" value="all";
                    label { "Go to #" input type="number" name="from" min="0" required; }
                    button { "Go" }
                }
            }
            @if found.is_empty() {
                (empty("No iteration is here", html! { "Choose another state above, or a column of the strip." }))
            } @else {
                (parts::table(&["#", "State", "Item", "Result or error", ""], rows))
            }
            (pager(self.from == 0, next, |from| {
                Self { from: from.parse().unwrap_or(0), ..self }.address("")
            }))
        }
    }

    fn row(self, it: &Iteration) -> Markup {
        let ((tone, label), ordinal) = (look(it.state), it.ordinal);
        let has_ended = matches!(it.state, IterationState::Completed | IterationState::Terminated);
        html! {
            tr id={ "iteration-" (ordinal) } {
                td.ordinal data-label="#" { (ordinal) }
                td { (badge(tone, label)) }
                td.wide { @if let Some(item) = &it.item { code { (abridged(item, BRIEF)) } } }
                td.wide { (outcome(it)) }
                td.end {
                    @if it.state == IterationState::Incident {
                        (action(&self.address(&format!("/{ordinal}/retry")), "Retry"))
                        @if let Some(incident) = &it.incident {
                            a.button href={ (self.address("")) "&mend=" (incident.id) "#mend-" (incident.id) } { "Mend" }
                        }
                    } @else if it.failure.is_some() {
                        (action(&self.address(&format!("/{ordinal}/retry")), "Retry"))
                    }
                    @if !has_ended {
                        @let question = format!("Skip iteration {ordinal}? It will have no result.");
                        (final_action(&self.address(&format!("/{ordinal}/skip")), "Skip", &question))
                    }
                }
            }
        }
    }
}

fn outcome(it: &Iteration) -> Markup {
    html! {
        @if let Some(incident) = &it.incident {
            a.cause href={ "/console/incidents/" (incident.id) } { (abridged(&incident.message, BRIEF)) }
        } @else if let Some(cause) = &it.failure {
            span.cause { "Tolerated: " (abridged(cause, BRIEF)) }
        } @else if let Some(task) = &it.task {
            a href={ "/console/tasks/" (task.id) } { "Waits on " (inbox::awaited(task)) }
        } @else if let Some(child) = it.child {
            a href=(parts::instance_address(child)) { "Instance #" (child.short()) }
        } @else {
            @if let Some(result) = &it.result { code { (abridged(result, BRIEF)) } }
            @if let Some(owner) = &it.owner { " " span.muted { "by " (abridged(owner, 60)) } }
        }
    }
}
