//! Steps that failed, and wait for an operator.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name, Timestamp};

use super::agenda::Lane;
use super::executor::{self, Ailing, Executor};
use super::{At, Effort, Fault, Run, Step, read};
use crate::id::Id;
use crate::view::report;
use crate::{Failure, IncidentState};

/// The most bytes that an incident keeps of one value, and of all.
const VALUE_KEPT: u64 = 2_000;
const DATA_KEPT: u64 = 16_000;

const MESSAGE_KEPT: usize = 4_000;
const DETAILS_KEPT: usize = 64_000;

/// An open incident, as its execution holds it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Trouble {
    pub(crate) id: Id,
    pub(crate) message: String,
    pub(crate) details: Option<String>,
    pub(crate) attempts: u32,
    pub(crate) opened: Timestamp,
    pub(crate) data: Map,
}

/// Cuts a failure's texts to what is worth storing.
pub(crate) fn abridged(mut failure: Failure) -> Failure {
    let cut = |text: &mut String, most: usize| text.truncate(text.floor_char_boundary(most));
    cut(&mut failure.message, MESSAGE_KEPT);
    failure.details.iter_mut().for_each(|details| cut(details, DETAILS_KEPT));
    failure
}

/// Makes an incident of a step that failed.
pub(crate) fn on_fault(run: &mut Run<'_>, id: Id, outcome: Step) {
    if let Err(Fault::Failed(message)) = outcome {
        // This fails only where the execution has gone, and then there is nothing to stop.
        let _ = raise(run, id, abridged(Failure::new(message)), 1);
    }
}

/// Tells everything around an execution, innermost first, until one answers `true`.
pub(super) fn outward(
    run: &mut Run<'_>,
    id: Id,
    mut tell: impl FnMut(&mut Run<'_>, &dyn Executor, At<'_>, Id) -> Step<bool>,
) -> Step<bool> {
    let mut child = run.at(id)?;
    while child.parent.is_some() {
        let (holder, parent) = executor::around(run, child)?;
        if tell(run, holder, parent, child.id)? {
            return Ok(true);
        }
        child = parent;
    }
    Ok(false)
}

pub(crate) fn raise(run: &mut Run<'_>, id: Id, failure: Failure, attempts: u32) -> Step {
    let Failure { message, details, .. } = failure;
    if outward(run, id, |run, holder, at, child| holder.absorbs(run, at, child, &message))? {
        return Ok(());
    }
    let at = run.at(id)?;
    if run.tree.get(id)?.incident.is_some() {
        close(run, at, IncidentState::Cancelled)?;
    }
    if run.tree.edit(id)?.held_at.take().is_some() {
        ail(run, id, Ailing::Withdrawn(id))?;
    }
    ail(run, id, Ailing::Opened(&message))?;
    let mut room = DATA_KEPT;
    let seen = read::everything(run.look(), id);
    let small = seen.iter().filter(|(name, value)| {
        let weight = value.weight() + name.len() as u64;
        let fits = weight <= VALUE_KEPT.min(room);
        room -= if fits { weight } else { 0 };
        fits
    });
    let data = small.map(|(name, value)| (name.clone(), value.clone())).collect();
    // It is stored with its execution, and again as the host's row.
    let texts = message.len() + details.as_ref().map_or(0, String::len);
    run.tree.weigh(|backlog| backlog.add(2 * (texts as u64 + DATA_KEPT - room)));
    let (incident, opened) = (run.tree.reserve(1), run.now);
    let trouble = Trouble { id: incident, message, details, attempts, opened, data };
    run.incidents.insert(incident, id);
    run.tree.edit(id)?.incident = Some(Box::new(trouble));
    report::incident(run, at, IncidentState::Open)
}

pub(crate) fn note_failed_attempt(run: &mut Run<'_>, id: Id, cause: &Name) -> Step {
    outward(run, id, |run, holder, at, _| holder.attempt_failed(run, at, cause).map(|()| false))
        .map(drop)
}

pub(super) fn ail(run: &mut Run<'_>, id: Id, how: Ailing<'_>) -> Step {
    outward(run, id, |run, holder, at, child| {
        holder.child_ailing(run, at, child, how).map(|()| false)
    })
    .map(drop)
}

pub(crate) fn close(run: &mut Run<'_>, at: At<'_>, state: IncidentState) -> Step {
    report::incident(run, at, state)?;
    let trouble = run.tree.edit(at.id)?.incident.take().ok_or(Fault::Gone)?;
    run.incidents.remove(&trouble.id);
    let is_retried = state == IncidentState::Resolved;
    ail(run, at.id, if is_retried { Ailing::Retried } else { Ailing::Cancelled })
}

/// Closes the incidents of these executions, and lets each take its failed step again.
pub(crate) fn retry(run: &mut Run<'_>, failed: &[Id]) -> Step {
    // All close first, since what is around one may ask whether others are open.
    for &id in failed {
        close(run, run.at(id)?, IncidentState::Resolved)?;
        run.tree.edit(id)?.effort = Effort::RESTED;
    }
    failed.iter().try_for_each(|id| readmit(run, *id))
}

/// Gives a retried execution its turn, if everything around it has room. Those that have let it
/// pass before are not asked again.
pub(crate) fn readmit(run: &mut Run<'_>, id: Id) -> Step {
    let from = run.tree.get(id)?.held_at.map_or(Ok(id), |child| run.at(child)?.parent())?;
    let mut held_at = None;
    let is_held = outward(run, from, |run, holder, at, child| {
        held_at = (!holder.readmits(run, at, child, id)?).then_some(child);
        Ok(held_at.is_some())
    })?;
    run.tree.edit(id)?.held_at = held_at;
    if is_held { Ok(()) } else { run.schedule(id, Lane::Normal) }
}
