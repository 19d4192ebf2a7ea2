//! Removing executions, leaves first and a bounded number at a time.
//!
//! Teardown is urgent, so nothing inside a terminated execution ever takes another step.

use smallvec::SmallVec;

use super::prelude::*;
use crate::executor::flow;
use crate::executor::task::listeners;
use crate::{IncidentState, RowState};

const REMOVALS_PER_STEP: u32 = 256;

/// Removes an execution with all that is inside it: at once if that is nothing.
pub(crate) fn terminate(cx: &mut StepContext, id: Id) -> StepResult {
    match cx.tree.get(id)?.links.last_child() {
        None => remove(cx, id),
        Some(_) => begin(cx, id, Teardown::Whole),
    }
}

/// Removes all that is inside an execution, and then schedules it.
pub(crate) fn clear(cx: &mut StepContext, id: Id) -> StepResult {
    begin(cx, id, Teardown::Children)
}

/// Terminates the children that `chosen` picks.
pub(crate) fn terminate_children(
    cx: &mut StepContext,
    parent: Id,
    chosen: impl Fn(Id, &Execution) -> bool,
) -> StepResult {
    let children = cx.tree.children(parent).filter(|(id, child)| chosen(*id, child));
    let children: SmallVec<[Id; 4]> = children.map(|(id, _)| id).collect();
    children.into_iter().try_for_each(|id| terminate(cx, id))
}

pub(crate) fn remove_listeners(cx: &mut StepContext, parent: Id) -> StepResult {
    terminate_children(cx, parent, |_, child| child.role == Role::Listener)
}

pub(super) fn begin(cx: &mut StepContext, id: Id, teardown: Teardown) -> StepResult {
    let scheduled = cx.agenda.push(id, Priority::Urgent);
    let execution = cx.tree.edit(id)?;
    execution.scheduled = Some(scheduled);
    if execution.teardown != Teardown::Whole {
        execution.teardown = teardown;
    }
    Ok(())
}

/// Goes on with a teardown, and returns how many executions it removed.
pub(crate) fn proceed(cx: &mut StepContext, top: Id) -> StepResult<u32> {
    let (mut current, mut removed) = (top, 1);
    while removed < REMOVALS_PER_STEP {
        let execution = cx.tree.get(current)?;
        let (parent, teardown) = (execution.parent, execution.teardown);
        if let Some(child) = execution.links.last_child() {
            // After a restart the descent marks it again, before anything else can run.
            cx.tree.edit_unrecorded(child)?.teardown = Teardown::Whole;
            current = child;
        } else if execution.role == Role::Dormant && dispatch::wake_for_teardown(cx, current)? {
            current = parent.unwrap_or(top);
        } else if current != top {
            remove(cx, current)?;
            current = parent.unwrap_or(top);
            removed += 1;
        } else if teardown == Teardown::Whole {
            remove(cx, top)?;
            return Ok(removed);
        } else {
            cx.tree.edit(top)?.teardown = Teardown::None;
            cx.schedule(top, Priority::Urgent)?;
            return Ok(removed);
        }
    }
    begin(cx, top, cx.tree.get(top)?.teardown)?;
    Ok(removed)
}

fn remove(cx: &mut StepContext, id: Id) -> StepResult {
    let at = cx.locate(id)?;
    let execution = cx.tree.get(id)?;
    let phase = execution.phase;
    let is_runnable = execution.is_runnable();
    if let Some((state, cause)) = fault(execution) {
        let survives = |around, it: &Execution| around != id && it.teardown != Teardown::Whole;
        dispatch::report_fault(cx, id, survives, (state, &cause))?;
    }
    if !is_runnable {
        incident::unblock(cx, id)?;
        incident::close(cx, at, IncidentState::Cancelled)?;
    }
    if listeners::apply_to(at) {
        listeners::run_on_termination(cx, at)?;
    }
    dispatch::executor(cx.read(), at).cancel(cx, at)?;
    if !phase.has_completed() {
        emit::terminated(cx, at, phase);
    }
    flow::unregister_token(cx, at)?;
    let execution = cx.tree.remove(id)?;
    let ended = execution.keeps_parent_open().then(|| EndedChild::of(id, &execution));
    if dispatch::is_one_of_many(at) {
        cx.tree.recycle(execution);
    }
    let Some(ended) = ended else { return Ok(()) };
    let (hooks, parent) = dispatch::parent(cx.read(), at)?;
    hooks.child_ended(cx, parent, ended)
}

/// What had gone wrong in an execution, and whether for good.
fn fault(execution: &Execution) -> Option<(RowState, String)> {
    match (&execution.incident, &execution.state) {
        (Some(incident), _) => Some((RowState::Failed, incident.message.clone())),
        (None, ExecutorState::Job(job)) => {
            Some((RowState::Cancelled, job.latest_failure()?.into()))
        }
        _ => None,
    }
}
