//! Iterations that end without completing, and what an operator can do to a running activation.

use super::activation::{
    Activation, IterationSlot, activation, activation_mut, find_iteration, marker, slot_mut,
};
use super::results::{KeptForRetry, ResultEntry};
use super::{
    IterationRef, attributes, dormant, halt, report_failure, results, rows, throttle, window,
};
use crate::machine::prelude::*;
use crate::{FactKind, IncidentState, RefusalKind, RowState};

/// An iteration has ended without completing.
pub(super) fn count_terminated(
    cx: &mut StepContext,
    at: ExecutionRef,
    iteration: Id,
    slot: IterationSlot,
) -> StepResult {
    let state = activation_mut(cx.tree, at.id)?;
    state.window.release(slot);
    // The activity's incident was about this iteration's completion, so nothing is left to retry.
    if state.completions.forget(iteration, slot) {
        incident::close(cx, at, IncidentState::Cancelled)?;
    }
    // One that was cut off has no entry yet, and a teardown can outlast a slice.
    record_termination(cx, at, slot, RowState::Cancelled, None)?;
    count(cx, at, slot.ordinal)
}

/// Keeps in the row of an iteration that is about to be terminated what had gone wrong in it.
pub(crate) fn keep_fault(
    cx: &mut StepContext,
    iteration: ExecutionRef,
    state: RowState,
    cause: &str,
) -> StepResult {
    let Role::Iteration(slot) = iteration.role else { return Ok(()) };
    let at = cx.locate(iteration.parent()?)?;
    let stopped = &activation(cx.tree, at.id)?.stopped;
    let has_worse = state != RowState::Failed && stopped.incidents.contains_key(&slot.ordinal);
    if has_worse || cx.tree.get(iteration.id)?.phase.has_completed() {
        return Ok(());
    }
    record_termination(cx, at, slot, state, Some(cause))
}

/// Writes the entry and the row of a terminated iteration, unless it has them already.
fn record_termination(
    cx: &mut StepContext,
    at: ExecutionRef,
    slot: IterationSlot,
    state: RowState,
    cause: Option<&str>,
) -> StepResult {
    if activation(cx.tree, at.id)?.results.terminated().contains(&slot.ordinal) {
        return Ok(());
    }
    results::log(cx.tree, at.id, ResultEntry::Cancelled(slot.ordinal..slot.ordinal + 1))?;
    rows::emit_row(cx, at, (slot.ordinal, Some(slot)), state, cause)
}

fn count(cx: &mut StepContext, at: ExecutionRef, ordinal: u64) -> StepResult {
    activation_mut(cx.tree, at.id)?.terminated += 1;
    emit::in_detail(cx, at, || FactKind::IterationsTerminated { ordinals: ordinal..ordinal + 1 });
    attributes::notify_count_watchers(cx, at)
}

/// Lets an iteration fail for good, if the tolerance is not used up.
pub(super) fn tolerate(
    cx: &mut StepContext,
    at: ExecutionRef,
    IterationRef { id, slot }: IterationRef,
    cause: &str,
) -> StepResult<bool> {
    if activation(cx.tree, at.id)?.tolerance == 0 {
        return Ok(false);
    }
    activation_mut(cx.tree, at.id)?.tolerance -= 1;
    report_failure(cx, at, slot.ordinal, cause);
    let changes = cx.tree.get(id)?.operator_changes.as_ref();
    let mended = changes.map(|it| it.mended.clone()).unwrap_or_default();
    let kept = KeptForRetry { attempts: slot.failed_attempts.max(1), mended };
    results::log(cx.tree, at.id, ResultEntry::Terminated(slot.ordinal, Some(cause.into()), kept))?;
    rows::emit_row(cx, at, (slot.ordinal, Some(slot)), RowState::Failed, Some(cause))?;
    halt::on_iteration_failed(cx, at)?;
    teardown::terminate(cx, id).map(|()| true)
}

pub(super) fn running<'t>(tree: &'t Tree, at: ExecutionRef) -> CommandResult<&'t Activation> {
    activation(tree, at.id).ok().filter(|state| !state.has_ended).ok_or_else(|| {
        RefusalKind::Closed.because(format!("`{}` is no running loop or fan-out", at.node.id))
    })
}

pub(crate) fn skip(cx: &mut StepContext, at: ExecutionRef, ordinal: u64) -> CommandResult {
    dormant::wake_by_id(cx, running(cx.tree, at)?.base.plus(ordinal))?;
    let state = running(cx.tree, at)?;
    let refuse = |kind: RefusalKind, why: &str| {
        Err(kind.because(format!("iteration {ordinal} of `{}` {why}", at.node.id)))
    };
    if ordinal >= state.width() {
        return refuse(RefusalKind::Unknown, "does not exist");
    }
    let open = find_iteration(cx.tree, at.id, ordinal).filter(|(_, it)| !it.phase.has_completed());
    let open = open.map(|(id, _)| id);
    if open.is_none() && !state.window.is_untouched(ordinal) {
        return refuse(RefusalKind::Closed, "has already ended");
    }
    let error = open.and_then(|_| rows::latest_error(cx.read(), at, ordinal));
    results::log(cx.tree, at.id, ResultEntry::Terminated(ordinal, None, KeptForRetry::default()))?;
    let slot = open.map(|id| slot_mut(cx.tree, id).copied()).transpose()?;
    rows::emit_row(cx, at, (ordinal, slot), RowState::Skipped, error.as_deref())?;
    if let Some(iteration) = open {
        return Ok(teardown::terminate(cx, iteration)?);
    }
    window::skip_untouched(cx, at, ordinal)?;
    count(cx, at, ordinal)?;
    Ok(cx.schedule(at.id, Priority::Normal)?)
}

pub(crate) fn proceed(cx: &mut StepContext, at: ExecutionRef) -> CommandResult {
    running(cx.tree, at)?;
    Ok(halt::proceed(cx, at)?)
}

pub(crate) fn set_limit(
    cx: &mut StepContext,
    at: ExecutionRef,
    limit: Option<u64>,
) -> CommandResult {
    running(cx.tree, at)?;
    if !marker(at)?.is_parallel() {
        let message = format!("`{}` runs its iterations one after another", at.node.id);
        return Err(RefusalKind::Invalid.because(message));
    }
    if limit == Some(0) {
        return Err(RefusalKind::Invalid.because("a concurrency limit must be at least 1"));
    }
    activation_mut(cx.tree, at.id)?.window.limit = limit;
    throttle::begin(cx, at)?;
    Ok(cx.schedule(at.id, Priority::Normal)?)
}
