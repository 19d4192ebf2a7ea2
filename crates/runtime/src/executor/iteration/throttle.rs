//! Keeps to a concurrency limit that is below the number of iterations which have started.
//!
//! An iteration with a taken job or a held task runs on. Any other gives up its place as soon as
//! it has work on offer: that work is withheld, and the iteration queues as a retry does.

use super::activation::{activation, activation_mut};
use super::{IterationRef, dormant, window};
use crate::executor::task;
use crate::executor::task::job::Status;
use crate::machine::prelude::*;

const ITERATIONS_PER_STEP: usize = 256;

fn is_taken(execution: &Execution) -> bool {
    match &execution.state {
        ExecutorState::Job(job) => matches!(job.status, Status::Running(_) | Status::Locked(_)),
        ExecutorState::UserTask(offer) => offer.holder.is_some(),
        _ => false,
    }
}

fn is_available(execution: &Execution) -> bool {
    match &execution.state {
        ExecutorState::Job(job) => job.status == Status::Ready,
        ExecutorState::UserTask(offer) => offer.holder.is_none(),
        ExecutorState::Activation(state) => state.window.lazy() > 0 && execution.is_runnable(),
        _ => false,
    }
}

/// Begins to take the places beyond a new limit away, from the highest ordinal down.
pub(super) fn begin(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    window::requeue_lazy(cx, at, activation(cx.tree, at.id)?.window.excess())?;
    let last = cx.tree.get(at.id)?.links.last_child();
    let window = &mut activation_mut(cx.tree, at.id)?.window;
    window.throttle_from = last.filter(|_| window.excess() > 0);
    Ok(())
}

/// Goes on with that, and says whether it is done.
pub(super) fn proceed(cx: &mut StepContext, at: ExecutionRef) -> StepResult<bool> {
    let Some(from) = activation(cx.tree, at.id)?.window.throttle_from else { return Ok(true) };
    let from = cx.tree.find(from).map_or(cx.tree.get(at.id)?.links.last_child(), |_| Some(from));
    let children = cx.tree.siblings_backward(from).take(ITERATIONS_PER_STEP + 1);
    let mut children: Vec<_> = children.map(|(id, child)| (id, child.role)).collect();
    let rest = children.drain(ITERATIONS_PER_STEP.min(children.len())..).next();
    for (id, role) in children {
        let iterations = match role {
            _ if activation(cx.tree, at.id)?.window.excess() == 0 => break,
            Role::Dormant => dormant::withhold_or_wake(cx, cx.locate(id)?)?,
            _ => vec![id],
        };
        for id in iterations.into_iter().rev() {
            if let Role::Iteration(slot) = cx.tree.get(id)?.role
                && !slot.is_outside_window
                && activation(cx.tree, at.id)?.window.excess() > 0
            {
                displace(cx, at, IterationRef { id, slot }, false)?;
            }
        }
    }
    let window = &mut activation_mut(cx.tree, at.id)?.window;
    window.throttle_from = rest.map(|(id, _)| id).filter(|_| window.excess() > 0);
    if window.throttle_from.is_none() {
        return Ok(true);
    }
    cx.schedule(at.id, Priority::Normal).map(|()| false)
}

/// Whether `worker` has to queue for a place before it may offer work.
pub(super) fn must_queue(
    cx: &mut StepContext,
    at: ExecutionRef,
    iteration: IterationRef,
    worker: Id,
) -> StepResult<bool> {
    let slot = iteration.slot;
    let state = activation(cx.tree, at.id)?;
    let must_queue = if slot.is_outside_window {
        state.stopped.is_queued(slot.ordinal)
    } else {
        state.window.excess() > 0 && displace(cx, at, iteration, true)?
    };
    if must_queue {
        activation_mut(cx.tree, at.id)?.stopped.enqueue(slot.ordinal, worker);
    }
    Ok(must_queue)
}

/// Takes an iteration's place away and withholds its work, unless somebody has taken some of that
/// or it has none and is not about to. Says whether it did.
fn displace(
    cx: &mut StepContext,
    at: ExecutionRef,
    IterationRef { id: iteration, slot }: IterationRef,
    is_offering: bool,
) -> StepResult<bool> {
    if slot.failed_attempts > 0 && activation(cx.tree, at.id)?.window.is_halted {
        return Ok(false);
    }
    let blocks =
        cx.tree.descendants(iteration, |_| true).filter(|(_, it)| it.role == Role::Dormant);
    for block in blocks.map(|(id, _)| id).collect::<Vec<_>>() {
        dormant::wake_all(cx, cx.locate(block)?)?;
    }
    let own = [(iteration, cx.tree.get(iteration)?)];
    let inside = || own.into_iter().chain(cx.tree.descendants(iteration, |_| true));
    let taken = inside().find(|(_, it)| is_taken(it)).map(|(id, _)| id);
    if let Some(taken) = taken {
        // Once its record says that it is running, a restart holds it against the limit.
        return cx.tree.edit(taken).map(|_| false);
    }
    let available: Vec<_> = inside().filter(|(_, it)| is_available(it)).map(|(id, _)| id).collect();
    if available.is_empty() && !is_offering {
        return Ok(false);
    }
    window::set_in_window(cx.tree, at.id, iteration, false)?;
    for id in available {
        let inner = cx.locate(id)?;
        match cx.tree.get(id)?.state {
            ExecutorState::Activation(_) => window::requeue_lazy(cx, inner, u64::MAX)?,
            _ => task::withhold(cx, inner)?,
        }
        cx.tree.edit(id)?.blocked_at = Some(iteration);
        activation_mut(cx.tree, at.id)?.stopped.enqueue(slot.ordinal, id);
    }
    Ok(true)
}
