//! The decorator's part in an operator's repairs.

use std::mem::discriminant;

use thresher_data_plane::{Hold, Name};
use thresher_model::{Marker, Node};

use super::activation::{activation, activation_mut, kind, marker, opening_frame, slot_mut};
use super::results::{self, ResultEntry};
use super::{control, dormant, rows, window};
use crate::RefusalKind;
use crate::machine::prelude::*;

/// Gives an execution to each dormant or lazy iteration of an instance's call tree that has one of
/// these ordinals. A lazy one gets it only where it is at `element`.
pub(crate) fn bring_in(cx: &mut StepContext, element: &Name, ordinals: &[u64]) -> CommandResult {
    let activities: Vec<_> =
        cx.indexes.activations.running.iter().map(|(base, id)| (*base, *id)).collect();
    for (base, activity) in activities {
        let width = activation(cx.tree, activity)?.total.unwrap_or(0);
        for id in ordinals.iter().filter(|it| **it < width).map(|it| base.plus(*it)) {
            dormant::wake_by_id(cx, id)?;
            if cx.locate(activity)?.node.id == *element {
                window::materialize_by_id(cx, id, || Ok(()))?;
            }
        }
    }
    Ok(())
}

/// Returns how many it reopens. All of them may be too many for one commit, so the activity takes
/// a step for each.
pub(crate) fn retry_tolerated(
    cx: &mut StepContext,
    at: ExecutionRef,
    only: Option<u64>,
) -> CommandResult<u64> {
    let state = control::running(cx.tree, at)?;
    let count = state.results.tolerated(only.map_or(0..=u64::MAX, |it| it..=it)).count() as u64;
    if count == 0 || state.is_closing {
        let message =
            format!("no such iteration of `{}` has failed within the tolerance", at.node.id);
        return Err(RefusalKind::Unknown.because(message));
    }
    match only {
        Some(ordinal) => reopen(cx, at, ordinal)?,
        None => {
            activation_mut(cx.tree, at.id)?.reopen_from = Some(0);
            cx.schedule(at.id, Priority::Normal)?;
        }
    }
    Ok(count)
}

/// Reopens the first tolerated failure from an ordinal on, and leaves the rest to the next step.
pub(super) fn reopen_next(cx: &mut StepContext, at: ExecutionRef, from: u64) -> StepResult {
    let next = activation(cx.tree, at.id)?.results.tolerated(from..=u64::MAX).next();
    next.map_or(Ok(()), |ordinal| reopen(cx, at, ordinal))?;
    activation_mut(cx.tree, at.id)?.reopen_from = next.map(|ordinal| ordinal + 1);
    cx.schedule(at.id, Priority::Normal)
}

fn reopen(cx: &mut StepContext, at: ExecutionRef, ordinal: u64) -> StepResult {
    let frame = opening_frame(cx.read(), at, ordinal)?;
    results::log(cx.tree, at.id, ResultEntry::Reopened(ordinal))?;
    let state = activation_mut(cx.tree, at.id)?;
    (state.terminated, state.tolerance) = (state.terminated.saturating_sub(1), state.tolerance + 1);
    let id = window::add_iteration(cx.tree, at, (ordinal, frame), Phase::Entering, 0)?;
    slot_mut(cx.tree, id)?.is_reopened = true;
    rows::note_start(cx, at, id)?;
    window::set_in_window(cx.tree, at.id, id, false)?;
    incident::readmit(cx, id)?;
    super::attributes::notify_count_watchers(cx, at)
}

/// Why what runs under one node's marker cannot go on under another's.
pub(crate) fn marker_mismatch(old: &Node, new: &Node) -> Option<&'static str> {
    let [old, new] = [old, new].map(|node| node.activity().and_then(|it| it.marker()));
    let results = |marker: Option<&Marker>| marker?.results().map(discriminant);
    let has_items =
        |marker: Option<&Marker>| marker?.multi_instance().map(|it| it.collection.is_some());
    if old.map(kind) != new.map(kind) || has_items(old) != has_items(new) {
        return Some("repeats in another way");
    }
    (results(old) != results(new)).then_some("gathers its results in another way")
}

/// Queues a running activity's lazy iterations again, so that they start under the new model.
pub(crate) fn before_migration(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    match activation(cx.tree, at.id) {
        Ok(state) if !state.has_ended => window::requeue_lazy(cx, at, u64::MAX),
        _ => Ok(()),
    }
}

/// The names of an iteration's item, its index and its output items.
fn iteration_names(node: &Node) -> impl Iterator<Item = Option<&Name>> {
    let marker = node.activity().and_then(|it| it.marker());
    let declared = marker.and_then(Marker::multi_instance);
    let outputs = marker.and_then(Marker::results).map_or(&[][..], |it| it.items());
    let inputs =
        [declared.and_then(|it| it.item.as_ref()), declared.and_then(|it| it.index.as_ref())];
    inputs.into_iter().chain(outputs.iter().map(Some))
}

/// `old` is the node that the execution was on.
pub(crate) fn after_migration(cx: &mut StepContext, at: ExecutionRef, old: &Node) -> StepResult {
    if let Role::Iteration(slot) = at.role {
        // A restore derives the opening frame from the new marker, so it must be there now too.
        let mut frame = opening_frame(cx.read(), cx.locate(at.parent()?)?, slot.ordinal)?;
        let execution = cx.tree.edit(at.id)?;
        execution.frame.slots().iter().for_each(|it| *frame.entry(&it.name, it.hold) = it.clone());
        let pairs = iteration_names(old).zip(iteration_names(at.node));
        for (old, new) in
            pairs.filter_map(|(old, new)| old.zip(new)).filter(|(old, new)| old != new)
        {
            if let Some(value) = execution.frame.get(old) {
                frame.entry(new, Hold::Pinned).value = Some(value.clone());
            }
            let mended = execution.mended(old).map(|value| (new.clone(), value.clone()));
            execution
                .operator_changes
                .iter_mut()
                .for_each(|operator_changes| operator_changes.mended.extend(mended.clone()));
        }
        execution.frame = frame;
    }
    if activation(cx.tree, at.id).is_ok_and(|state| !state.has_ended) {
        window::reconsider_laziness(cx, at, marker(at)?)?;
        rows::emit_record(cx, at)?;
        cx.schedule(at.id, Priority::Normal)?;
    }
    Ok(())
}
