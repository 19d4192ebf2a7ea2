//! The decorator's part in an operator's repairs.

use std::mem::discriminant;

use thresher_data_plane::Name;
use thresher_model::{Marker, Node};

use super::activation::{activation, activation_mut, kind, marker, opening_frame, slot_mut};
use super::results::{self, ResultEntry};
use super::{control, dormant, rows, window};
use crate::RefusalKind;
use crate::machine::prelude::*;

/// The most iterations that one command reopens, which bounds its commit.
const REOPENED_AT_ONCE: usize = 2048;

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

/// Returns how many it has reopened.
pub(crate) fn retry_tolerated(
    cx: &mut StepContext,
    at: ExecutionRef,
    only: Option<u64>,
) -> CommandResult<u64> {
    let state = control::running(cx.tree, at)?;
    let chosen = state.results.tolerated().filter(|it| only.is_none_or(|only| only == *it));
    let chosen: Vec<_> = chosen.take(REOPENED_AT_ONCE).collect();
    if chosen.is_empty() || state.is_closing {
        let message =
            format!("no such iteration of `{}` has failed within the tolerance", at.node.id);
        return Err(RefusalKind::Unknown.because(message));
    }
    let frames = chosen.iter().map(|ordinal| opening_frame(cx.read(), at, *ordinal));
    for (&ordinal, frame) in chosen.iter().zip(frames.collect::<StepResult<Vec<_>>>()?) {
        results::log(cx.tree, at.id, ResultEntry::Reopened(ordinal))?;
        let state = activation_mut(cx.tree, at.id)?;
        (state.terminated, state.tolerance) =
            (state.terminated.saturating_sub(1), state.tolerance + 1);
        let id = window::add_iteration(cx.tree, at, (ordinal, frame), Phase::Entering, 0)?;
        slot_mut(cx.tree, id)?.is_reopened = true;
        rows::note_start(cx, at, id)?;
        window::set_in_window(cx.tree, at.id, id, false)?;
        incident::readmit(cx, id)?;
    }
    super::attributes::notify_count_watchers(cx, at)?;
    Ok(chosen.len() as u64)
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

pub(crate) fn after_migration(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if let Role::Iteration(slot) = at.role {
        // A restore derives the opening frame from the new marker, so it must be there now too.
        let mut frame = opening_frame(cx.read(), cx.locate(at.parent()?)?, slot.ordinal)?;
        let execution = cx.tree.edit(at.id)?;
        execution.frame.slots().iter().for_each(|it| *frame.entry(&it.name, it.hold) = it.clone());
        execution.frame = frame;
    }
    if activation(cx.tree, at.id).is_ok_and(|state| !state.has_ended) {
        window::reconsider_laziness(cx, at, marker(at)?)?;
        rows::emit_record(cx, at)?;
        cx.schedule(at.id, Priority::Normal)?;
    }
    Ok(())
}
