//! The decorator's part in an operator's repairs.

use std::mem::discriminant;

use thresher_data_plane::{Hold, Name, Value};
use thresher_model::{Marker, Node};

use super::activation::{activation, activation_mut, kind, marker, opening_frame, slot_mut};
use super::results::{self, KeptForRetry, ResultEntry};
use super::{control, dormant, inspect, rows, window};
use crate::RefusalKind;
use crate::executor::mend::mend;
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

/// The tolerated failures inside an instance that are at an element, and whose ordinals end in
/// these: each as its activity and its ordinal there.
pub(crate) fn find_tolerated(
    cx: ReadContext,
    instance: Id,
    element: &Name,
    ordinals: &[u64],
) -> Vec<(Id, u64)> {
    let Some((&ordinal, outer)) = ordinals.split_last() else { return Vec::new() };
    let has_it = |activity: &Id| {
        activation(cx.tree, *activity).is_ok_and(|it| it.results.cause(ordinal).is_some())
            && cx.locate(*activity).is_ok_and(|at| at.node.id == *element)
            && cx.tree.lineage(*activity).any(|(id, _)| id == instance)
            && inspect::ordinals(cx.tree, *activity).ends_with(outer)
    };
    cx.indexes
        .activations
        .running
        .values()
        .copied()
        .filter(has_it)
        .map(|it| (it, ordinal))
        .collect()
}

/// Sets and removes variables of a tolerated failure, for its retry.
pub(crate) fn mend_tolerated<'a>(
    tree: &mut Tree,
    (activity, ordinal): (Id, u64),
    changes: impl Iterator<Item = (&'a Name, Option<Value>)>,
) -> StepResult {
    let failure = activation(tree, activity)?.results.failure(ordinal);
    let (cause, mut kept) = failure.cloned().ok_or(broken("a tolerated failure has no entry"))?;
    for (name, value) in changes {
        kept.mended.retain(|(earlier, _)| earlier != name);
        kept.mended.push((name.clone(), value));
    }
    results::log(tree, activity, ResultEntry::Terminated(ordinal, Some(cause), kept))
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
    let failure = activation(cx.tree, at.id)?.results.failure(ordinal);
    let KeptForRetry { attempts, mended } = failure.map(|it| it.1.clone()).unwrap_or_default();
    results::log(cx.tree, at.id, ResultEntry::Reopened(ordinal))?;
    let state = activation_mut(cx.tree, at.id)?;
    (state.terminated, state.tolerance) = (state.terminated.saturating_sub(1), state.tolerance + 1);
    let id = window::add_iteration(cx.tree, at, (ordinal, frame), Phase::Entering, 0)?;
    let slot = slot_mut(cx.tree, id)?;
    (slot.is_reopened, slot.failed_attempts) = (true, attempts);
    mended.into_iter().try_for_each(|(name, value)| mend(cx, id, &name, value))?;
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

/// Those of them that differ between two nodes, each as the old name and the new.
fn renamed_names<'a>(old: &'a Node, new: &'a Node) -> impl Iterator<Item = (&'a Name, &'a Name)> {
    let pairs = iteration_names(old).zip(iteration_names(new));
    pairs.filter_map(|(old, new)| old.zip(new)).filter(|(old, new)| old != new)
}

/// `old` is the node that the execution was on.
pub(crate) fn after_migration(cx: &mut StepContext, at: ExecutionRef, old: &Node) -> StepResult {
    if let Role::Iteration(slot) = at.role {
        // A restore derives the opening frame from the new marker, so it must be there now too.
        let mut frame = opening_frame(cx.read(), cx.locate(at.parent()?)?, slot.ordinal)?;
        let execution = cx.tree.edit(at.id)?;
        execution.frame.slots().iter().for_each(|it| *frame.entry(&it.name, it.hold) = it.clone());
        for (old, new) in renamed_names(old, at.node) {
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
        for (old, new) in renamed_names(old, at.node) {
            let results = &activation(cx.tree, at.id)?.results;
            for (ordinal, value) in results.mended_failures(old).collect::<Vec<_>>() {
                mend_tolerated(cx.tree, (at.id, ordinal), [(new, value)].into_iter())?;
            }
        }
        window::reconsider_laziness(cx, at, marker(at)?)?;
        rows::emit_record(cx, at)?;
        cx.schedule(at.id, Priority::Normal)?;
    }
    Ok(())
}
