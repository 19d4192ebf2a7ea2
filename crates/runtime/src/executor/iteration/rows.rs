//! The row that each iteration leaves. The host keeps those that have ended, so the state of an
//! instance does not grow with them.

use std::ops::Range;
use std::time::Duration;

use thresher_data_plane::{Timestamp, Value};

use super::activation::{IterationSlot, activation, collection, find_iteration};
use super::{inspect, results};
use crate::machine::prelude::*;
use crate::{
    Effect, FanOutRecord, Iteration, IterationRow, IterationState, RowRun, RowState, RowUpdate,
    TokenId,
};

/// Notes that an iteration's work begins, or begins again.
pub(crate) fn note_start(cx: &mut StepContext, at: ExecutionRef, iteration: Id) -> StepResult {
    if activation(cx.tree, at.id)?.has_rows
        && let Role::Iteration(slot) = &mut cx.tree.edit_unrecorded(iteration)?.role
    {
        slot.started_micros = cx.now.as_microsecond();
    }
    Ok(())
}

fn describe_activation(tree: &Tree, at: ExecutionRef) -> StepResult<FanOutRecord> {
    let activity = tree.get(at.id)?;
    let state = activity.activation()?;
    Ok(FanOutRecord {
        number: state.base.get(),
        token: TokenId(tree.global_id(at.id)),
        place: describe::place(tree, at),
        total: state.total,
        started: state.started,
        ended: None,
        items: collection(activity).filter(|it| matches!(it, Value::Paged(_))).cloned(),
        results: results::for_rows(activity),
    })
}

fn emit(cx: &mut StepContext, record: FanOutRecord) {
    record.items.iter().chain(&record.results).for_each(|list| emit::pin(cx, list));
    cx.outputs.effects.push(Effect::Rows(RowUpdate::FanOut(Box::new(record))));
}

pub(super) fn emit_record(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if activation(cx.tree, at.id)?.has_rows {
        emit(cx, describe_activation(cx.tree, at)?);
    }
    Ok(())
}

pub(super) fn emit_end(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if activation(cx.tree, at.id)?.has_rows {
        let state = activation(cx.tree, at.id)?;
        let (width, record) = (state.width(), describe_activation(cx.tree, at)?);
        for ordinals in state.window.untouched(0..width).collect::<Vec<_>>() {
            emit_untried(cx, at, ordinals)?;
        }
        emit(cx, FanOutRecord { total: Some(width), ended: Some(cx.now), ..record });
    }
    Ok(())
}

/// Iterations that were cancelled before any attempt need rows only to keep their items.
pub(super) fn emit_untried(
    cx: &mut StepContext,
    at: ExecutionRef,
    ordinals: Range<u64>,
) -> StepResult {
    if let Some(Value::List(_)) = collection(cx.tree.get(at.id)?) {
        for ordinal in ordinals {
            emit_row(cx, at, (ordinal, None), RowState::Cancelled, None)?;
        }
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
    if !activation(cx.tree, at.id)?.has_rows {
        return Ok(());
    }
    let activity = cx.tree.get(at.id)?;
    let (activation, items) = (activity.activation()?, collection(activity));
    let item = items.and_then(|it| it.as_list()?.get(ordinal as usize)).cloned();
    let mut row = IterationRow::untried(ordinal, state, item);
    row.error = error.map(str::to_owned);
    show_mended_item(cx.tree, at, &mut row);
    if state == RowState::Completed {
        row.result = activation.results.resident_slot(ordinal).cloned();
    }
    if let Some(slot) = slot {
        let has_run = matches!(state, RowState::Completed | RowState::Failed);
        add_attempts(&mut row, slot, has_run.then_some(cx.now));
    }
    let number = activation.base.get();
    let weight: u64 = [&row.item, &row.result].into_iter().flatten().map(Value::weight).sum();
    cx.tree.estimate_write(|estimate| estimate.add(weight));
    match cx.outputs.effects.last_mut() {
        _ if slot.is_some_and(|slot| slot.is_reopened) => {
            let update = RowUpdate::EndedAgain(number, cx.agenda.step(), Box::new(row));
            cx.outputs.effects.push(Effect::Rows(update));
        }
        Some(Effect::Rows(RowUpdate::Ended(fan_out, runs))) if *fan_out == number => {
            match runs.last_mut() {
                Some(run) if run.is_continued_by(&row) => run.length += 1,
                _ => runs.push(RowRun { first: row, length: 1 }),
            }
        }
        _ => {
            let update = RowUpdate::Ended(number, vec![RowRun { first: row, length: 1 }]);
            cx.outputs.effects.push(Effect::Rows(update));
        }
    }
    Ok(())
}

fn show_mended_item(tree: &Tree, at: ExecutionRef, row: &mut IterationRow) {
    let mended = || {
        let (_, iteration) = find_iteration(tree, at.id, row.ordinal)?;
        iteration.operator_changes.as_ref()?;
        iteration.mended(at.node.activity()?.marker()?.multi_instance()?.item.as_ref()?)
    };
    if let Some(item) = mended() {
        (row.item, row.is_mended) = (Some(item.clone().unwrap_or_default()), true);
    }
}

fn add_attempts(row: &mut IterationRow, slot: IterationSlot, ended: Option<Timestamp>) {
    row.attempts = match row.state {
        RowState::Completed | RowState::Running => slot.failed_attempts.saturating_add(1),
        RowState::Failed => slot.failed_attempts.max(1),
        _ => slot.failed_attempts.max(row.error.is_some().into()),
    };
    let started = Some(slot.started_micros).filter(|micros| *micros != 0 && row.attempts > 0);
    row.started = started.and_then(|micros| Timestamp::from_microsecond(micros).ok());
    let micros =
        started.zip(ended).map(|(started, ended)| ended.as_microsecond().saturating_sub(started));
    row.duration = micros.map(|micros| Duration::from_micros(micros.try_into().unwrap_or(0)));
}

pub(crate) fn running_record(cx: ReadContext, at: ExecutionRef) -> Option<FanOutRecord> {
    activation(cx.tree, at.id).ok().filter(|state| !state.has_ended)?;
    describe_activation(cx.tree, at).ok()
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

/// What the row of an open iteration shows as its error.
pub(super) fn latest_error(cx: ReadContext, at: ExecutionRef, ordinal: u64) -> Option<String> {
    running_row(cx.tree, at, inspect::page(cx, at, None, ordinal, 1)?.pop()?).error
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
    show_mended_item(tree, at, &mut row);
    let open = find_iteration(tree, at.id, ordinal).map(|(_, execution)| execution);
    if let Some(Role::Iteration(slot)) = open.map(|execution| execution.role) {
        add_attempts(&mut row, slot, incident.as_ref().map(|it| it.opened));
    }
    let of_job = || Some(open?.job().ok()?.latest_failure()?.to_owned());
    row.error = incident.map(|it| it.message).or(failure.map(Into::into)).or_else(of_job);
    row
}
