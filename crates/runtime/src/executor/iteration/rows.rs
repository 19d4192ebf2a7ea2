//! The row that each iteration leaves. The host keeps those that have ended, so the state of an
//! instance does not grow with them.

use thresher_data_plane::{Timestamp, Value};

use super::activation::{Activation, IterationSlot, activation, collection, find_iteration};
use super::inspect;
use crate::machine::prelude::*;
use crate::{
    Detail, Effect, FanOutRecord, Iteration, IterationRow, IterationState, RowState, RowUpdate,
    TokenId,
};

pub(super) fn are_kept(cx: &StepContext, at: ExecutionRef) -> bool {
    cx.env.rows >= if at.enclosing.in_iteration { Detail::Full } else { Detail::Outline }
}

/// Notes that an iteration's work begins, or begins again.
pub(super) fn note_start(cx: &mut StepContext, at: ExecutionRef, iteration: Id) -> StepResult {
    if are_kept(cx, at)
        && let Role::Iteration(slot) = &mut cx.tree.edit_unrecorded(iteration)?.role
    {
        slot.started_micros = cx.now.as_microsecond();
    }
    Ok(())
}

fn describe_activation(tree: &Tree, at: ExecutionRef, state: &Activation) -> FanOutRecord {
    FanOutRecord {
        number: state.base.get(),
        token: TokenId(tree.global_id(at.id)),
        place: describe::place(tree, at),
        total: state.total,
        started: state.started,
        ended: None,
        unstarted: Vec::new(),
    }
}

pub(super) fn emit_start(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if are_kept(cx, at) {
        let record = Box::new(describe_activation(cx.tree, at, activation(cx.tree, at.id)?));
        cx.outputs.effects.push(Effect::Rows(RowUpdate::FanOut(record, None)));
    }
    Ok(())
}

pub(super) fn emit_end(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if are_kept(cx, at) {
        let state = activation(cx.tree, at.id)?;
        let record = Box::new(FanOutRecord {
            total: Some(state.width()),
            ended: Some(cx.now),
            unstarted: state.window.untouched(0..state.width()).collect(),
            ..describe_activation(cx.tree, at, state)
        });
        let items = collection(cx.tree.get(at.id)?).cloned();
        cx.outputs.effects.push(Effect::Rows(RowUpdate::FanOut(record, items)));
    }
    Ok(())
}

/// Hands the host the row of an iteration that has ended. `slot` is `None` if it never started.
pub(super) fn emit_row(
    cx: &mut StepContext,
    at: ExecutionRef,
    (ordinal, slot): (u64, Option<IterationSlot>),
    state: RowState,
    error: Option<&str>,
) -> StepResult {
    if !are_kept(cx, at) {
        return Ok(());
    }
    let activity = cx.tree.get(at.id)?;
    let (activation, items) = (activity.activation()?, collection(activity));
    let item = items.and_then(|list| list.get(ordinal as usize)).cloned();
    let mut row = IterationRow::untried(ordinal, state, item);
    row.error = error.map(str::to_owned);
    if state == RowState::Completed {
        row.result = activation.results.slot(ordinal).cloned();
    }
    if let Some(slot) = slot {
        let has_run = matches!(state, RowState::Completed | RowState::Failed);
        add_attempts(&mut row, slot, has_run.then_some(cx.now));
    }
    let number = activation.base.get();
    let weight: u64 = [&row.item, &row.result].into_iter().flatten().map(Value::weight).sum();
    cx.tree.estimate_write(|estimate| estimate.add(weight));
    match cx.outputs.effects.last_mut() {
        Some(Effect::Rows(RowUpdate::Ended(fan_out, rows))) if *fan_out == number => rows.push(row),
        _ => cx.outputs.effects.push(Effect::Rows(RowUpdate::Ended(number, vec![row]))),
    }
    Ok(())
}

fn add_attempts(row: &mut IterationRow, slot: IterationSlot, ended: Option<Timestamp>) {
    row.attempts = match row.state {
        RowState::Completed | RowState::Running => slot.failed_attempts.saturating_add(1),
        RowState::Failed => slot.failed_attempts.max(1),
        _ => slot.failed_attempts,
    };
    let started = Some(slot.started_micros).filter(|micros| *micros != 0 && row.attempts > 0);
    row.started = started.and_then(|micros| Timestamp::from_microsecond(micros).ok());
    let time = row.started.zip(ended).map(|(started, ended)| ended.duration_since(started));
    row.duration = time.map(|time| time.try_into().unwrap_or_default());
}

pub(crate) fn running_record(cx: ReadContext, at: ExecutionRef) -> Option<FanOutRecord> {
    let state = activation(cx.tree, at.id).ok().filter(|state| !state.has_ended)?;
    Some(describe_activation(cx.tree, at, state))
}

/// The rows of a running activation. Of those that have ended, it knows less than the host does.
pub(crate) fn running_rows(
    cx: ReadContext,
    at: ExecutionRef,
    number: u64,
    from: u64,
    limit: usize,
) -> Option<Vec<IterationRow>> {
    activation(cx.tree, at.id).ok().filter(|state| state.base.get() == number)?;
    let iterations = inspect::page(cx, at, None, from, limit)?;
    Some(iterations.into_iter().map(|iteration| running_row(cx.tree, at, iteration)).collect())
}

fn running_row(tree: &Tree, at: ExecutionRef, iteration: Iteration) -> IterationRow {
    let Iteration { ordinal, state, item, result, failure, incident, .. } = iteration;
    let state = match state {
        IterationState::Queued => RowState::Queued,
        IterationState::Waiting => RowState::Waiting,
        IterationState::Running => RowState::Running,
        IterationState::Completed => RowState::Completed,
        IterationState::Terminated if failure.is_none() => RowState::Skipped,
        IterationState::Terminated | IterationState::Incident => RowState::Failed,
    };
    let mut row = IterationRow { result, ..IterationRow::untried(ordinal, state, item) };
    let open = find_iteration(tree, at.id, ordinal).map(|(_, execution)| execution);
    if let Some(Role::Iteration(slot)) = open.map(|execution| execution.role) {
        add_attempts(&mut row, slot, incident.as_ref().map(|it| it.opened));
    }
    let of_job = || Some(open?.job().ok()?.history.as_ref()?.failure.as_ref()?.message.clone());
    row.error = incident.map(|it| it.message).or(failure.map(Into::into)).or_else(of_job);
    row
}
