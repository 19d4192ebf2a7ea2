//! An activation as an observer sees it. Nothing here visits every iteration to show some.

use std::collections::BTreeMap;
use std::ops::Range;

use thresher_data_plane::scope::{self, Scopes};
use thresher_data_plane::{Frame, Map, Name, Value};

use super::activation::{
    Activation, activation, collection, element, find_iteration, marker, opening_frame,
};
use super::{attributes, dormant, latest, results, window};
use crate::executor::task::job::Status;
use crate::machine::prelude::*;
use crate::{
    Band, FailedAttempts, FailedIteration, FanOutProgress, Iteration, IterationState, TaskState,
    TokenId,
};

/// The most that the items and results of one page of iterations weigh, beside the last.
const PAGE_WEIGHT: u64 = 8 << 20;

fn running<'s>(cx: ReadContext<'_, 's>, activity: Id) -> Option<&'s Activation> {
    activation(cx.tree, activity).ok().filter(|state| !state.has_ended)
}

fn untouched(state: &Activation, range: Range<u64>) -> u64 {
    state.window.untouched(range).map(|it| it.end - it.start).sum()
}

fn terminated_in(state: &Activation, ordinals: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let Range { start, end } = ordinals;
    let overlapping = state.results.terminated().overlapping(start..end.max(start));
    overlapping.map(move |it| it.start.max(start)..it.end.min(end))
}

pub(crate) fn summary(cx: ReadContext, at: ExecutionRef) -> Option<FanOutProgress> {
    let (state, marker) = (running(cx, at.id)?, marker(at).ok()?);
    let (counts, failed) = (state.counts(marker), state.stopped.incidents.len() as u64);
    let queued = if marker.is_parallel() {
        counts.active.saturating_sub(state.window.occupied() + failed)
    } else {
        untouched(state, state.window.next()..state.width())
    };
    let last_cause = state.last_cause.clone();
    Some(FanOutProgress {
        token: TokenId(cx.tree.global_id(at.id)),
        place: describe::place(cx.tree, at),
        counts,
        queued,
        failed,
        failed_attempts: FailedAttempts { count: state.failed_attempts, last_cause },
        limit: state.window.limit.filter(|_| marker.is_parallel()),
        is_halted: state.window.is_halted && queued > 0,
        started: state.started,
    })
}

/// The ordinals of the iterations that an execution is or is in, outermost first.
pub(crate) fn ordinals(tree: &Tree, id: Id) -> Vec<u64> {
    let mut ordinals: Vec<_> = enclosing_iterations(tree, id).map(|(_, ordinal)| ordinal).collect();
    ordinals.reverse();
    ordinals
}

/// The iterations around an execution, innermost first: each one's activity and ordinal.
pub(crate) fn enclosing_iterations(tree: &Tree, id: Id) -> impl Iterator<Item = (Id, u64)> {
    let around = tree.lineage(id).take_while(|(_, execution)| execution.enclosing.in_iteration);
    around.filter_map(|(_, execution)| match execution.role {
        Role::Iteration(slot) => Some((execution.parent?, slot.ordinal)),
        _ => None,
    })
}

/// The nearest iteration around something that failed.
pub(crate) fn failed_iteration(cx: ReadContext, id: Id) -> Option<FailedIteration> {
    let (activity, ordinal) = enclosing_iterations(cx.tree, id).next()?;
    let at = cx.locate(activity).ok()?;
    let counts = activation(cx.tree, activity).ok()?.counts(marker(at).ok()?);
    let token = TokenId(cx.tree.global_id(activity));
    Some(FailedIteration { token, activity: at.node.id.clone(), ordinal, counts })
}

pub(crate) fn lazy_count(activity: &Execution) -> u64 {
    if let ExecutorState::Activation(state) = &activity.state { state.window.lazy() } else { 0 }
}

/// The id and the ordinal of each of an activity's lazy iterations.
pub(crate) fn lazy(activity: &Execution) -> impl Iterator<Item = (Id, u64)> {
    let state =
        if let ExecutorState::Activation(state) = &activity.state { Some(state) } else { None };
    state.filter(|state| state.window.lazy() > 0).into_iter().flat_map(|state| {
        let ordinals = state.window.untouched(0..state.window.next()).flatten();
        ordinals.map(|ordinal| (state.base.plus(ordinal), ordinal))
    })
}

/// The activity and the ordinal of a lazy iteration.
pub(crate) fn find_lazy<'e>(cx: ReadContext<'e, '_>, id: Id) -> Option<(ExecutionRef<'e>, u64)> {
    let (activity, ordinal) = window::find_lazy(cx, id)?;
    Some((cx.locate(activity).ok()?, ordinal))
}

/// The tree's frames, and as `None` that of a lazy iteration.
struct WithLazy<'a> {
    tree: &'a Tree,
    activity: Id,
    frame: Frame,
}

impl Scopes for WithLazy<'_> {
    type Id = Option<Id>;

    fn level(&self, id: Option<Id>) -> Option<(&Frame, Option<Option<Id>>)> {
        let Some(id) = id else { return Some((&self.frame, Some(Some(self.activity)))) };
        self.tree.level(id).map(|(frame, outer)| (frame, outer.map(Some)))
    }
}

/// What a lazy iteration would read.
pub(crate) fn lazy_variables(cx: ReadContext, activity: ExecutionRef, ordinal: u64) -> Option<Map> {
    let frame = opening_frame(cx, activity, ordinal).ok()?;
    let mut seen = scope::visible(&WithLazy { tree: cx.tree, activity: activity.id, frame }, None);
    let around = attributes::all_attributes(cx, activity.id);
    let attributes = around.chain(attributes::of_lazy(cx, activity, ordinal));
    attributes.for_each(|(name, value)| seen.insert(name, value));
    Some(seen)
}

/// The variables that the activities around an execution iterate over, and a caller's where this
/// instance was passed the very list under the same name.
pub(crate) fn collections(cx: ReadContext, reader: Id) -> impl Iterator<Item = Name> {
    let own_scope = cx.tree.find(reader).map(|it| it.enclosing.instance);
    cx.tree.lineage(reader).filter_map(move |(id, execution)| {
        let list = collection(execution)
            .filter(|_| matches!(execution.state, ExecutorState::Activation(_)))?;
        let declared = marker(cx.resolve(id, execution).ok()?).ok()?.multi_instance()?;
        let name = declared.collection.as_ref()?.as_variable()?;
        // A list that was in memory may have been paged for the activity.
        let was_passed = || match (scope::read(cx.tree, reader, name), list) {
            (Some(passed), Value::Paged(_)) => passed.list_length() == list.list_length(),
            (passed, _) => passed == Some(list),
        };
        (Some(execution.enclosing.instance) == own_scope || was_passed()).then(|| name.clone())
    })
}

fn state_of(cx: ReadContext, activity: Id, state: &Activation, ordinal: u64) -> IterationState {
    let tree = cx.tree;
    if let Some(block) = dormant::of_iteration(cx, activity, ordinal) {
        return block.state();
    }
    if state.window.is_untouched(ordinal) {
        let has_started = ordinal < state.window.next();
        return if has_started { IterationState::Waiting } else { IterationState::Queued };
    }
    if state.stopped.incidents.contains_key(&ordinal) {
        return IterationState::Incident;
    }
    let Some((_, open)) =
        find_iteration(tree, activity, ordinal).filter(|(_, it)| !it.phase.has_completed())
    else {
        let is_terminated = state.results.terminated().contains(&ordinal);
        return if is_terminated { IterationState::Terminated } else { IterationState::Completed };
    };
    match (&open.state, open.role) {
        (_, Role::Iteration(slot)) if slot.is_outside_window => IterationState::Queued,
        (ExecutorState::Job(job), _) if matches!(job.status, Status::Ready | Status::Paused(_)) => {
            IterationState::Waiting
        }
        (ExecutorState::UserTask(_) | ExecutorState::Wait(_), _) => IterationState::Waiting,
        _ => IterationState::Running,
    }
}

/// The ordinals from one on that can have an execution.
fn open<'s>(
    cx: ReadContext<'_, 's>,
    state: &Activation,
    from: u64,
) -> Box<dyn Iterator<Item = u64> + 's> {
    let (base, width) = (state.base.get(), state.width());
    match state.total {
        Some(_) => {
            let ids = base + from.min(width)..base + width;
            let all = dormant::with_dormant_ids(cx, ids.clone(), cx.tree.ids_in(ids));
            Box::new(all.map(move |id| id - base))
        }
        None => Box::new(from.max(width.saturating_sub(1))..width),
    }
}

/// Iterations from an ordinal on, all or those in one state.
pub(crate) fn page(
    cx: ReadContext,
    at: ExecutionRef,
    only: Option<IterationState>,
    from: u64,
    limit: usize,
) -> Option<Vec<Iteration>> {
    let state = running(cx, at.id)?;
    let (next, width) = (state.window.next(), state.width());
    let candidates: Box<dyn Iterator<Item = u64>> = match only {
        Some(IterationState::Incident) => {
            Box::new(state.stopped.incidents.range(from..).map(|it| *it.0))
        }
        Some(IterationState::Terminated) => Box::new(terminated_in(state, from..width).flatten()),
        Some(IterationState::Queued) if !state.stopped.withheld_blocks.is_empty() => {
            Box::new(from..width)
        }
        Some(IterationState::Queued) => {
            let started = state.stopped.queued(from).take_while(move |it| *it < next);
            Box::new(started.chain(from.max(next)..width))
        }
        Some(IterationState::Running) => open(cx, state, from),
        Some(IterationState::Waiting) => {
            let materialized = state.window.materialized();
            Box::new(
                open(cx, state, from)
                    .take_while(move |it| *it < materialized)
                    .chain(from.max(materialized)..next)
                    .chain(open(cx, state, from.max(next))),
            )
        }
        Some(IterationState::Completed) => Box::new(state.window.touched(from)),
        _ => Box::new(from..width),
    };
    let states = candidates.map(|ordinal| (ordinal, state_of(cx, at.id, state, ordinal)));
    let chosen = states.filter(|(_, state)| only.is_none_or(|only| only == *state)).take(limit);
    let described = chosen.map(|(ordinal, now)| describe_one(cx, at, state, ordinal, now));
    let mut weight = 0;
    let fitting = described.take_while(|it| {
        let has_room = weight <= PAGE_WEIGHT;
        weight += it.item.iter().chain(&it.result).map(Value::weight).sum::<u64>();
        has_room
    });
    Some(fitting.collect())
}

fn describe_one(
    cx: ReadContext,
    at: ExecutionRef,
    activation: &Activation,
    ordinal: u64,
    state: IterationState,
) -> Iteration {
    dormant::want(cx, activation.base.plus(ordinal));
    let open = find_iteration(cx.tree, at.id, ordinal);
    let first = |wanted: fn(&Execution) -> bool| {
        let (id, execution) = open?;
        let mut inside = std::iter::once((id, execution)).chain(cx.tree.descendants(id, |_| true));
        cx.locate(inside.find(|(_, it)| wanted(it))?.0).ok()
    };
    let failed =
        (state == IterationState::Incident).then(|| first(|it| it.incident.is_some())).flatten();
    let offered = open
        .filter(|(_, it)| matches!(it.state, ExecutorState::UserTask(_)))
        .and_then(|(id, _)| cx.locate(id).ok());
    let elements = cx.tree.find(at.id).and_then(collection);
    Iteration {
        ordinal,
        state,
        item: element(cx, elements, ordinal).ok().flatten(),
        result: (state == IterationState::Completed)
            .then(|| results::slot(cx, at.id, ordinal))
            .flatten(),
        failure: activation.results.cause(ordinal).cloned(),
        incident: failed.and_then(|at| describe::incident(cx, at, crate::IncidentState::Open)),
        owner: latest::owner(cx, at, ordinal),
        task: offered.and_then(|at| describe::task(cx, at, TaskState::Open, None)),
        child: open.and_then(|(id, _)| describe::child(cx.tree, id)),
    }
}

/// How many iterations have an open execution, in each band of `size` ordinals.
fn open_by(cx: ReadContext, at: ExecutionRef, state: &Activation, size: u64) -> Vec<u64> {
    let (base, width) = (state.base.get(), state.width());
    if state.total.is_some() && at.node.compensable.is_none() {
        let mut counts = cx.tree.count_by(base..base + width, size);
        let counted = state.completions.counted().and_then(|id| id.get().checked_sub(base));
        if let Some(count) = counted.and_then(|it| counts.get_mut((it / size) as usize)) {
            *count = count.saturating_sub(1);
        }
        return counts;
    }
    // Compensable iterations are in the tree too, so each must be looked at.
    let is_open = |it: &u64| {
        find_iteration(cx.tree, at.id, *it).is_some_and(|it| !it.1.phase.has_completed())
    };
    let mut counts = vec![0; width.div_ceil(size) as usize];
    open(cx, state, 0).filter(is_open).for_each(|it| counts[(it / size) as usize] += 1);
    counts
}

/// The ordinals in up to `count` equal bands, with how many of each band are in each state.
pub(crate) fn bands(cx: ReadContext, at: ExecutionRef, count: u64) -> Option<Vec<Band>> {
    let state = running(cx, at.id)?;
    let (width, next) = (state.width(), state.window.next());
    let size = width.div_ceil(count.max(1)).max(1);
    let (mut open_iterations, mut withheld) = (open_by(cx, at, state, size), BTreeMap::new());
    for block in dormant::blocks_of(cx, at.id) {
        for band in block.sleepers().map(|(_, ordinal)| ordinal / size) {
            open_iterations.get_mut(band as usize).into_iter().for_each(|count| *count += 1);
            if block.is_withheld {
                *withheld.entry(band * size).or_default() += 1;
            }
        }
    }
    let band = |(start, open_iterations): (u64, u64)| {
        let ordinals = start..width.min(start + size);
        let queued = untouched(state, ordinals.start.max(next)..ordinals.end);
        let open = open_iterations + untouched(state, ordinals.clone()) - queued;
        let failed = state.stopped.incidents.range(ordinals.clone()).count() as u64;
        // An entry is made when a teardown begins, and its iteration is open until that ends.
        let entries = terminated_in(state, ordinals.clone()).flatten();
        let terminated =
            entries.filter(|it| find_iteration(cx.tree, at.id, *it).is_none()).count() as u64;
        let completed = (ordinals.end - ordinals.start).saturating_sub(queued + open + terminated);
        let stopped = state.stopped.queued(ordinals.start).take_while(|it| *it < ordinals.end);
        let stopped = stopped.filter(|it| !state.stopped.incidents.contains_key(it)).count() as u64;
        let stopped = stopped + withheld.get(&start).unwrap_or(&0);
        Band {
            ordinals,
            queued: queued + stopped,
            active: open.saturating_sub(failed + stopped),
            failed,
            completed,
            terminated,
        }
    };
    Some((0..width).step_by(size as usize).zip(open_iterations).map(band).collect())
}
