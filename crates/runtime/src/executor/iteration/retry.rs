//! Iterations that fail give up their place in the window, and their retries queue for one.

use std::collections::{BTreeMap, BTreeSet};

use super::activation::{activation, activation_mut, find_iteration, marker};
use super::window::set_in_window;
use super::{IterationRef, halt, report_failure};
use crate::machine::prelude::*;

/// The iterations that cannot go on. It is derived from the executions, and not stored.
#[derive(Debug, Default)]
pub(super) struct StoppedIterations {
    /// The open incidents in each iteration that has some.
    pub(super) incidents: BTreeMap<u64, u32>,
    /// Blocked executions, by the ordinal of their iteration, which holds no place in the window.
    queue: BTreeSet<(u64, Id)>,
    /// Dormant blocks whose iterations hold no places.
    pub(super) withheld_blocks: BTreeSet<Id>,
}

impl StoppedIterations {
    pub(super) fn is_empty(&self) -> bool {
        self.incidents.is_empty() && self.queue.is_empty() && self.withheld_blocks.is_empty()
    }

    /// The ordinals from one on that wait for a place.
    pub(super) fn queued(&self, from: u64) -> impl Iterator<Item = u64> {
        let mut last = None;
        let ordinals = self.queue.range((from, Id::ROOT)..).map(|(ordinal, _)| *ordinal);
        ordinals.filter(move |ordinal| last.replace(*ordinal) != Some(*ordinal))
    }

    pub(super) fn enqueue(&mut self, ordinal: u64, id: Id) {
        self.queue.insert((ordinal, id));
    }

    pub(super) fn is_queued(&self, ordinal: u64) -> bool {
        self.queued(ordinal).next() == Some(ordinal)
    }

    fn is_stopped(&self, ordinal: u64) -> bool {
        self.incidents.contains_key(&ordinal) || self.is_queued(ordinal)
    }

    fn note(&mut self, ordinal: u64, source: Id, how: IncidentChange) {
        match how {
            IncidentChange::Opened(_) => *self.incidents.entry(ordinal).or_default() += 1,
            IncidentChange::Retried | IncidentChange::Cancelled => {
                let others = self.incidents.remove(&ordinal).unwrap_or(0).saturating_sub(1);
                self.incidents.extend((others > 0).then_some((ordinal, others)));
            }
            IncidentChange::Withdrawn => drop(self.queue.remove(&(ordinal, source))),
        }
    }
}

pub(super) fn on_incident(
    cx: &mut StepContext,
    at: ExecutionRef,
    IterationRef { id: iteration, slot }: IterationRef,
    source: Id,
    how: IncidentChange,
) -> StepResult {
    if let IncidentChange::Opened(cause) = how {
        report_failure(cx, at, slot.ordinal, cause);
    }
    let state = activation(cx.tree, at.id)?;
    match how {
        IncidentChange::Opened(_) if !state.stopped.incidents.contains_key(&slot.ordinal) => {
            halt::on_iteration_failed(cx, at)?;
        }
        IncidentChange::Retried if state.window.is_halted => halt::proceed(cx, at)?,
        _ => {}
    }
    let stopped = &mut activation_mut(cx.tree, at.id)?.stopped;
    stopped.note(slot.ordinal, source, how);
    let (is_stopped, execution) = (stopped.is_stopped(slot.ordinal), cx.tree.get(iteration)?);
    let goes_on =
        !is_stopped && execution.teardown == Teardown::None && !execution.phase.has_completed();
    match how {
        // A sequential activity stops at the failure, so there the place is kept.
        IncidentChange::Opened(_) if marker(at)?.is_parallel() => {
            set_in_window(cx.tree, at.id, iteration, false)?;
            cx.schedule(at.id, Priority::Normal)
        }
        // What failed was interrupted, and the rest of the iteration goes on.
        IncidentChange::Cancelled | IncidentChange::Withdrawn if goes_on => {
            set_in_window(cx.tree, at.id, iteration, true)
        }
        _ => Ok(()),
    }
}

/// Lets a retried execution back into the window, or says that it has to queue for a place.
pub(super) fn must_queue(
    cx: &mut StepContext,
    at: ExecutionRef,
    IterationRef { id, slot }: IterationRef,
    retried: Id,
) -> StepResult<bool> {
    if !slot.is_outside_window {
        return Ok(false);
    }
    let state = activation_mut(cx.tree, at.id)?;
    if state.window.free_places() > 0
        && state.stopped.queue.is_empty()
        && state.completions.is_open()
    {
        return enter_window(cx.tree, at, id, slot.ordinal).map(|()| false);
    }
    state.stopped.enqueue(slot.ordinal, retried);
    cx.schedule(at.id, Priority::Normal).map(|()| true)
}

/// With another incident still open it takes no place, which it would never give up.
fn enter_window(tree: &mut Tree, at: ExecutionRef, iteration: Id, ordinal: u64) -> StepResult {
    let has_incident = activation(tree, at.id)?.stopped.incidents.contains_key(&ordinal);
    set_in_window(tree, at.id, iteration, !has_incident)
}

/// Gives a free place to the first iteration that queues for one, and says whether any did.
pub(super) fn admit_next(cx: &mut StepContext, at: ExecutionRef) -> StepResult<bool> {
    let Some(ordinal) = activation(cx.tree, at.id)?.stopped.queued(0).next() else {
        return Ok(false);
    };
    if let Some((id, _)) = find_iteration(cx.tree, at.id, ordinal) {
        enter_window(cx.tree, at, id, ordinal)?;
    }
    // All its retries share the one place.
    let queue = &mut activation_mut(cx.tree, at.id)?.stopped.queue;
    let own: Vec<_> = queue.extract_if(..=(ordinal, Id::MAX), |_| true).collect();
    own.into_iter().try_for_each(|(_, retried)| incident::readmit(cx, retried))?;
    Ok(true)
}

/// Tells the activations around a restored execution of its incident, or that it is blocked.
pub(crate) fn restore_retry(tree: &mut Tree, id: Id, blocked_at: Option<Id>) -> StepResult {
    let around = tree.lineage(id).filter_map(|(id, it)| match it.role {
        Role::Iteration(slot) => Some((it.parent?, id, slot)),
        _ => None,
    });
    for (activity, iteration, slot) in around.collect::<Vec<_>>() {
        let state = tree.edit_unrecorded(activity)?.activation_mut()?;
        match blocked_at {
            None if !state.has_ended => {
                state.stopped.note(slot.ordinal, id, IncidentChange::Opened(""))
            }
            Some(at) if at == iteration => drop(state.stopped.queue.insert((slot.ordinal, id))),
            _ => {}
        }
    }
    Ok(())
}
