//! Steps that failed, and wait for an operator.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Timestamp};

use super::prelude::*;
use super::read;
use crate::executor::task::callout;
use crate::{Failure, Incident, IncidentState};

/// The most bytes that an incident keeps of one value, and of all.
const VALUE_KEPT: u64 = 2_000;
const DATA_KEPT: u64 = 16_000;

const MESSAGE_KEPT: usize = 4_000;
const DETAILS_KEPT: usize = 64_000;

/// An open incident, as its execution holds it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct OpenIncident {
    pub(crate) id: Id,
    pub(crate) message: String,
    pub(crate) details: Option<String>,
    pub(crate) attempts: u32,
    pub(crate) opened: Timestamp,
    pub(crate) data: Map,
}

/// Cuts a failure's texts to what is worth storing.
pub(crate) fn truncated(mut failure: Failure) -> Failure {
    let cut = |text: &mut String, most: usize| text.truncate(text.floor_char_boundary(most));
    cut(&mut failure.message, MESSAGE_KEPT);
    failure.details.iter_mut().for_each(|details| cut(details, DETAILS_KEPT));
    failure
}

/// Makes an incident of a step of `id` that did not go through.
#[inline]
pub(crate) fn on_error(cx: &mut StepContext, id: Id, outcome: StepResult) {
    if let Err(error) = outcome {
        handle_error(cx, id, error);
    }
}

#[cold]
fn handle_error(cx: &mut StepContext, id: Id, error: StepError) {
    cx.host.code.discard_changes();
    let outcome = match error {
        StepError::Failed(_) if cx.host.is_interrupted() => park(cx, id),
        StepError::Failed(_) if cx.host.code.wants_answer() => callout::wait(cx, id),
        StepError::Failed(message) => {
            // A retry asks workers again, since their answers may be what was wrong.
            if let Some(code) = cx.tree.edit(id).ok().and_then(|it| it.code.as_mut()) {
                code.answers.clear();
            }
            dispatch::notify(cx, id, id, EventKind::StepFailed)
                .and_then(|_| raise(cx, id, truncated(Failure::new(message)), 1))
        }
        other => Err(other),
    };
    match outcome {
        Ok(()) => {}
        Err(StepError::Gone(removed)) if removed == id => {}
        Err(error) => on_broken_invariant(cx, id, &error),
    }
}

fn park(cx: &mut StepContext, id: Id) -> StepResult {
    match cx.tree.get(id)?.teardown {
        Teardown::None => cx.schedule(id, Priority::Normal),
        begun => teardown::begin(cx, id, begun),
    }
}

/// Logs a fault of this crate, and opens an incident that no tolerance hides: at `id`, or at the
/// root if that fails.
pub(crate) fn on_broken_invariant(cx: &mut StepContext, id: Id, finding: &dyn Display) {
    let message = format!("{}: {finding}", Incident::BROKEN_INVARIANT);
    tracing::error!(execution = %cx.tree.global_id(id), "{message}");
    let mut open_at = |id| open(cx, id, Failure::new(&message), 1);
    if let Err(error) = open_at(id).or_else(|_| open_at(Id::ROOT)) {
        tracing::error!("no incident could be opened for it: {error}");
    }
}

/// Opens an incident, unless an activity around the execution tolerates the failure.
pub(crate) fn raise(cx: &mut StepContext, id: Id, failure: Failure, attempts: u32) -> StepResult {
    match dispatch::notify(cx, id, id, EventKind::Failed(&failure.message))? {
        Some(_) => Ok(()),
        None => open(cx, id, failure, attempts),
    }
}

pub(crate) fn open(cx: &mut StepContext, id: Id, failure: Failure, attempts: u32) -> StepResult {
    let (at, Failure { message, details, .. }) = (cx.locate(id)?, failure);
    close(cx, at, IncidentState::Cancelled)?;
    unblock(cx, id)?;
    notify_enclosing(cx, id, IncidentChange::Opened(&message))?;
    let mut room = DATA_KEPT;
    let seen = read::all_variables(cx.read(), id);
    let small = seen.iter().filter(|(name, value)| {
        let weight = value.weight() + name.len() as u64;
        let fits = weight <= VALUE_KEPT.min(room);
        room -= if fits { weight } else { 0 };
        fits
    });
    let evaluator = cx.evaluator(id);
    let data =
        small.filter_map(|(name, it)| Some((name.clone(), evaluator.resident(it.clone()).ok()?)));
    let data = data.collect();
    // It is stored with its execution, and again as the host's row.
    let texts = message.len() + details.as_ref().map_or(0, String::len);
    cx.tree.estimate_write(|backlog| backlog.add(2 * (texts as u64 + DATA_KEPT - room)));
    let (incident, opened) = (cx.tree.reserve(1), cx.now);
    let open = OpenIncident { id: incident, message, details, attempts, opened, data };
    cx.indexes.incidents.insert(incident, id);
    cx.tree.edit(id)?.incident = Some(Box::new(open));
    emit::incident(cx, at, IncidentState::Open)
}

fn notify_enclosing(cx: &mut StepContext, id: Id, change: IncidentChange) -> StepResult {
    dispatch::notify(cx, id, id, EventKind::Incident(change)).map(drop)
}

/// Takes an execution out of the queue in which it waits to be readmitted, if it is in one.
pub(super) fn unblock(cx: &mut StepContext, id: Id) -> StepResult {
    if cx.tree.get(id)?.blocked_at.is_none() {
        return Ok(());
    }
    cx.tree.edit(id)?.blocked_at = None;
    notify_enclosing(cx, id, IncidentChange::Withdrawn)
}

/// Closes an execution's incident, if it has one.
pub(crate) fn close(cx: &mut StepContext, at: ExecutionRef, state: IncidentState) -> StepResult {
    let Some(open) = &cx.tree.get(at.id)?.incident else { return Ok(()) };
    cx.indexes.incidents.remove(&open.id);
    emit::incident(cx, at, state)?;
    cx.tree.edit(at.id)?.incident = None;
    let is_retried = state == IncidentState::Resolved;
    let change = if is_retried { IncidentChange::Retried } else { IncidentChange::Cancelled };
    notify_enclosing(cx, at.id, change)
}

/// Closes the incidents of these executions, and lets each take its failed step again.
pub(crate) fn retry(cx: &mut StepContext, failed: &[Id]) -> StepResult {
    // All close first, since what is around one may ask whether others are open.
    for &id in failed {
        close(cx, cx.locate(id)?, IncidentState::Resolved)?;
        cx.tree.edit(id)?.step_count = StepCount::AFTER_WAIT;
    }
    failed.iter().try_for_each(|id| readmit(cx, *id))
}

/// Schedules a retried or blocked execution, if everything around it has room. The parents that
/// have admitted it before are not asked again.
pub(crate) fn readmit(cx: &mut StepContext, id: Id) -> StepResult {
    let from = cx.tree.get(id)?.blocked_at.map_or(Ok(id), |child| cx.locate(child)?.parent())?;
    let blocked_at = dispatch::notify(cx, from, id, EventKind::Resuming)?;
    cx.tree.edit(id)?.blocked_at = blocked_at;
    if blocked_at.is_some() { Ok(()) } else { cx.schedule(id, Priority::Normal) }
}
