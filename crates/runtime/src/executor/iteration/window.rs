//! Which ordinals are open.
//!
//! Two cursors cut the ordinals in three. Those below `materialized` have had an execution. Those
//! from there to `next` are *lazy*: job iterations that have started and count as waiting, but are
//! only numbers until somebody takes or addresses one. The rest are queued. Sequential is a window
//! of one.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Frame, Name};
use thresher_model::Marker;

use super::activation::{
    IterationSlot, activation, activation_mut, find_iteration, opening_frame, slot_mut,
};
use super::{completion, dormant, retry, rows};
use crate::FactKind;
use crate::executor::task;
use crate::executor::task::{QueueKey, job};
use crate::machine::prelude::*;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Window {
    #[serde(rename = "real")]
    materialized: u64,
    next: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) limit: Option<u64>,
    /// A halt leaves no room, whatever the limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_halted: bool,
    /// Whether iterations start without an execution.
    #[serde(default, skip_serializing_if = "is_default")]
    is_lazy: bool,
    #[serde(rename = "dormant", default, skip_serializing_if = "is_default")]
    lazy: u64,
    /// The step since which the activity is in the job queue for its lazy iterations.
    #[serde(default, skip_serializing_if = "is_default")]
    since: u64,
    /// Ordinals below this have been reported as started, also those that are queued again.
    #[serde(default, skip_serializing_if = "is_default")]
    reported: u64,
    /// The next child to check against a limit that was lowered, going backward.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) throttle_from: Option<Id>,
    /// The iterations that hold a place and are not lazy.
    #[serde(skip)]
    pub(super) open_iterations: u64,
    /// Ordinals from `materialized` on that were materialized or skipped out of order.
    #[serde(skip)]
    ahead: BTreeSet<u64>,
    /// Those of them that were materialized, some of which may have ended since.
    #[serde(skip)]
    out_of_order: BTreeSet<u64>,
}

impl Window {
    pub(super) fn new(
        cx: &mut StepContext,
        at: ExecutionRef,
        marker: &Marker,
        limit: Option<u64>,
    ) -> Self {
        let is_lazy = can_be_lazy(cx, at, marker);
        let limit = if marker.is_parallel() { limit } else { Some(1) };
        Self { limit, is_lazy, ..Self::default() }
    }

    /// Whether its cursors are in order, within so many ordinals.
    pub(super) fn fits(&self, width: u64) -> bool {
        self.materialized <= self.next
            && self.next <= width
            && self.lazy <= self.next - self.materialized
    }

    pub(super) fn occupied(&self) -> u64 {
        self.open_iterations + self.lazy
    }

    pub(super) fn lazy(&self) -> u64 {
        self.lazy
    }

    /// The first ordinal that has never had an execution.
    pub(super) fn materialized(&self) -> u64 {
        self.materialized
    }

    /// The ordinals from one on that are not untouched.
    pub(super) fn touched(&self, from: u64) -> impl Iterator<Item = u64> {
        (from..self.materialized).chain(self.ahead.range(from..).copied())
    }

    /// The first ordinal that has not started.
    pub(super) fn next(&self) -> u64 {
        self.next
    }

    fn size(&self) -> Option<u64> {
        if self.is_halted { Some(0) } else { self.limit }
    }

    pub(super) fn free_places(&self) -> u64 {
        self.size().map_or(u64::MAX, |limit| limit.saturating_sub(self.occupied()))
    }

    /// How many more hold a place than the limit allows.
    pub(super) fn excess(&self) -> u64 {
        self.size().map_or(0, |limit| self.occupied().saturating_sub(limit))
    }

    /// Whether it has never had an execution, and was not skipped.
    pub(super) fn is_untouched(&self, ordinal: u64) -> bool {
        ordinal >= self.materialized && !self.ahead.contains(&ordinal)
    }

    pub(super) fn is_lazy_iteration(&self, ordinal: u64) -> bool {
        ordinal < self.next && self.is_untouched(ordinal)
    }

    /// The untouched ordinals of a range, as ranges.
    pub(super) fn untouched(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let mut start = range.start.max(self.materialized).min(range.end);
        let stops = self.ahead.range(start..range.end).copied().chain([range.end]);
        stops
            .map(move |stop| std::mem::replace(&mut start, stop + 1)..stop)
            .filter(|ordinals| !ordinals.is_empty())
    }

    /// Whether only a log entry will show, after a restart, that this ordinal is finished.
    pub(super) fn is_ahead(&self, ordinal: u64) -> bool {
        ordinal >= self.materialized
    }

    pub(super) fn mark_ahead(&mut self, ordinals: Range<u64>) {
        self.ahead.extend(ordinals.start.max(self.materialized)..ordinals.end);
    }

    /// An untouched ordinal gets an execution, or is skipped.
    fn touch(&mut self, ordinal: u64) {
        if ordinal == self.materialized {
            self.materialized += 1;
        } else {
            self.ahead.insert(ordinal);
        }
        while self.ahead.first() == Some(&self.materialized) {
            self.ahead.pop_first();
            self.materialized += 1;
        }
        self.next = self.next.max(self.materialized);
    }

    pub(super) fn release(&mut self, slot: IterationSlot) {
        self.open_iterations =
            self.open_iterations.saturating_sub(u64::from(!slot.is_outside_window));
    }

    pub(super) fn restore_iteration(&mut self, slot: IterationSlot) {
        self.open_iterations += u64::from(!slot.is_outside_window);
        self.mark_ahead(slot.ordinal..slot.ordinal + 1);
        self.out_of_order.extend(Some(slot.ordinal).filter(|ordinal| *ordinal > self.materialized));
    }
}

fn can_be_lazy(cx: &mut StepContext, at: ExecutionRef, marker: &Marker) -> bool {
    // Inputs are read when an iteration starts, so one that has any cannot be put off.
    let io = at.node.io();
    let is_lazy = marker.is_parallel()
        && (io.inputs.is_empty() && io.data.is_empty())
        && at.node.listeners().is_empty()
        && at.node.activity().is_some_and(|activity| activity.skip.is_none())
        && at.node.job().is_none_or(|job| !job.has_computed_settings())
        && task::is_job(cx.read(), at)
        && !task::decision::is_deployed(cx.read(), at)
        && job::fixed_topic(at).is_some();
    if is_lazy {
        job::remember_delegation(cx, at);
    }
    is_lazy
}

/// Decides anew whether iterations start lazily, while none is lazy.
pub(super) fn reconsider_laziness(
    cx: &mut StepContext,
    at: ExecutionRef,
    marker: &Marker,
) -> StepResult {
    let is_lazy = can_be_lazy(cx, at, marker);
    activation_mut(cx.tree, at.id).map(|state| state.window.is_lazy = is_lazy)
}

/// Starts what there is room for, and says whether the activation is over.
pub(super) fn fill(cx: &mut StepContext, at: ExecutionRef) -> StepResult<bool> {
    let state = activation(cx.tree, at.id)?;
    let total = state.total;
    if total == Some(state.completed + state.terminated) {
        return Ok(true);
    }
    if state.window.free_places() == 0 {
        return Ok(false);
    }
    if retry::admit_next(cx, at)? || dormant::admit_next(cx, at)? {
        return cx.schedule(at.id, Priority::Normal).map(|()| false);
    }
    let window = &activation(cx.tree, at.id)?.window;
    let Some(total) = total else { return next_pass(cx, at) };
    let Some(queued) = window.untouched(window.next..total).next() else { return Ok(false) };
    if window.is_lazy {
        let count = window.free_places().min(queued.end - queued.start);
        if !lifecycle::may_offer(cx, at)? {
            return Ok(false);
        }
        start_lazy(cx, at, queued.start..queued.start + count)?;
    } else {
        let steps = cx.tree.get(at.id)?.step_count.steps;
        start_iteration(cx, at, queued.start, steps)?;
    }
    let window = &activation(cx.tree, at.id)?.window;
    if window.free_places() > 0 && window.next < total {
        cx.schedule(at.id, Priority::Normal)?;
    }
    Ok(false)
}

fn next_pass(cx: &mut StepContext, at: ExecutionRef) -> StepResult<bool> {
    if !completion::loop_goes_on(cx, at)? {
        return Ok(true);
    }
    lifecycle::check_budget(cx, cx.tree.get(at.id)?.step_count)?;
    let state = activation_mut(cx.tree, at.id)?;
    state.completions.may_repeat = false;
    let ordinal = state.window.next;
    // The pass's own steps are added to the activity's when it ends, so an endless loop is the
    // activity's incident, and not that of some element inside it.
    start_iteration(cx, at, ordinal, 0)?;
    Ok(false)
}

fn start_iteration(cx: &mut StepContext, at: ExecutionRef, ordinal: u64, steps: u32) -> StepResult {
    lifecycle::check_budget(cx, StepCount::default())?;
    let frame = opening_frame(cx.read(), at, ordinal)?;
    emit::in_detail(cx, at, || FactKind::IterationsStarted { ordinals: ordinal..ordinal + 1 });
    let id = add_iteration(cx.tree, at, (ordinal, frame), Phase::Entering, steps)?;
    rows::note_start(cx, at, id)?;
    cx.schedule(id, Priority::Normal)
}

pub(super) fn add_iteration(
    tree: &mut Tree,
    at: ExecutionRef,
    (ordinal, frame): (u64, Frame),
    phase: Phase,
    steps: u32,
) -> StepResult<Id> {
    let state = activation_mut(tree, at.id)?;
    if state.window.is_untouched(ordinal) {
        state.window.touch(ordinal);
    }
    state.window.open_iterations += 1;
    let reserved = state.total.map(|_| state.base.plus(ordinal));
    let id = reserved.unwrap_or_else(|| tree.reserve(1));
    let role = Role::Iteration(IterationSlot {
        ordinal,
        is_outside_window: false,
        queued_at: None,
        failed_attempts: 0,
        is_reopened: false,
        started_micros: 0,
    });
    let (parent, step_count) = (Some(at.id), StepCount { steps, has_waited: false });
    tree.insert(
        id,
        Execution { parent, frame, step_count, ..Execution::new(at.node_id, role, phase) },
    )?;
    Ok(id)
}

fn topic(at: ExecutionRef) -> StepResult<Name> {
    job::fixed_topic(at).ok_or(broken("a lazy job has no fixed topic"))
}

fn queue(at: ExecutionRef) -> StepResult<QueueKey> {
    Ok(QueueKey::new(at, topic(at)?))
}

fn start_lazy(cx: &mut StepContext, at: ExecutionRef, ordinals: Range<u64>) -> StepResult {
    let step = cx.agenda.step();
    let window = &mut activation_mut(cx.tree, at.id)?.window;
    let was_empty = window.lazy == 0;
    window.lazy += ordinals.end - ordinals.start;
    window.next = ordinals.end;
    let ordinals = ordinals.start.max(window.reported)..ordinals.end;
    if was_empty {
        window.since = step;
        cx.indexes.queues.insert(queue(at)?, step, at.id);
    }
    if !ordinals.is_empty() {
        emit::in_detail(cx, at, || FactKind::IterationsStarted { ordinals });
    }
    Ok(())
}

/// Queues up to `most` lazy iterations again, from the highest ordinal down.
pub(super) fn requeue_lazy(cx: &mut StepContext, at: ExecutionRef, most: u64) -> StepResult {
    let window = &mut activation_mut(cx.tree, at.id)?.window;
    let count = most.min(window.lazy);
    let (mut left, runs) = (count, window.untouched(0..window.next).collect::<Vec<_>>());
    for ordinals in runs.into_iter().rev() {
        let taken = left.min(ordinals.end - ordinals.start);
        if taken > 0 {
            window.reported = window.reported.max(window.next);
            (window.next, left) = (ordinals.end - taken, left - taken);
        }
    }
    reduce_lazy(cx, at, count)
}

pub(super) fn restore_queue_entry(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let &Window { lazy, since, .. } = &activation(cx.tree, at.id)?.window;
    if lazy > 0 {
        cx.indexes.queues.insert(queue(at)?, since, at.id);
    }
    Ok(())
}

fn reduce_lazy(cx: &mut StepContext, at: ExecutionRef, count: u64) -> StepResult {
    let window = &mut activation_mut(cx.tree, at.id)?.window;
    let (had_some, since) = (window.lazy > 0, window.since);
    window.lazy = window.lazy.saturating_sub(count);
    if had_some && window.lazy == 0 {
        cx.indexes.queues.remove(queue(at)?, since, at.id);
    }
    Ok(())
}

/// Gives a lazy iteration an execution, whose job is in no queue.
fn materialize<'e>(
    cx: &mut StepContext<'e>,
    at: ExecutionRef,
    ordinal: u64,
) -> StepResult<ExecutionRef<'e>> {
    let frame = opening_frame(cx.read(), at, ordinal)?;
    reduce_lazy(cx, at, 1)?;
    let id = add_iteration(cx.tree, at, (ordinal, frame), Phase::Working, 0)?;
    let window = &activation(cx.tree, at.id)?.window;
    // If it comes back untried, as after a restart, it goes before those that are still lazy.
    let since = window.since.saturating_sub(1);
    if window.is_ahead(ordinal) || !window.out_of_order.is_empty() {
        keep_in_order(cx.tree, at.id, id, ordinal)?;
    }
    let iteration = cx.locate(id)?;
    job::prepare(cx, iteration, topic(at)?, since)?;
    Ok(iteration)
}

/// Puts a new iteration before those with higher ordinals that were materialized earlier.
fn keep_in_order(tree: &mut Tree, activity: Id, id: Id, ordinal: u64) -> StepResult {
    while let Some(&above) = activation(tree, activity)?.window.out_of_order.range(ordinal..).next()
    {
        if let Some((sibling, _)) = find_iteration(tree, activity, above) {
            tree.move_before(id, sibling)?;
            break;
        }
        activation_mut(tree, activity)?.window.out_of_order.remove(&above);
    }
    let window = &mut activation_mut(tree, activity)?.window;
    window.out_of_order.extend(window.is_ahead(ordinal).then_some(ordinal));
    Ok(())
}

/// The next job of an activity that is in a job queue.
pub(crate) fn next_job<'e>(
    cx: &mut StepContext<'e>,
    activity: ExecutionRef,
) -> StepResult<ExecutionRef<'e>> {
    let window = &activation(cx.tree, activity.id)?.window;
    if !window.is_lazy_iteration(window.materialized) {
        return Err(broken("an activity with no lazy iteration is in a job queue"));
    }
    materialize(cx, activity, window.materialized)
}

/// The activity and the ordinal of the lazy iteration that has this id.
pub(super) fn find_lazy(cx: ReadContext, id: Id) -> Option<(Id, u64)> {
    let (base, activity) = cx.indexes.activations.running.range(..=id).next_back()?;
    let ordinal = id.get() - base.get();
    activation(cx.tree, *activity)
        .ok()?
        .window
        .is_lazy_iteration(ordinal)
        .then_some((*activity, ordinal))
}

/// Lets a command address a lazy iteration by its id, unless `check` refuses it.
pub(crate) fn materialize_by_id(
    cx: &mut StepContext,
    id: Id,
    check: impl FnOnce() -> CommandResult,
) -> CommandResult {
    if cx.tree.find(id).is_some() {
        return Ok(());
    }
    let Some((activity, ordinal)) = find_lazy(cx.read(), id) else { return Ok(()) };
    check()?;
    let iteration = materialize(cx, cx.locate(activity)?, ordinal)?;
    Ok(job::index(cx, iteration)?)
}

/// Takes an untouched ordinal out, without running it.
pub(super) fn skip_untouched(cx: &mut StepContext, at: ExecutionRef, ordinal: u64) -> StepResult {
    if activation(cx.tree, at.id)?.window.is_lazy_iteration(ordinal) {
        reduce_lazy(cx, at, 1)?;
    }
    activation_mut(cx.tree, at.id)?.window.touch(ordinal);
    Ok(())
}

/// Terminates all that is untouched.
pub(super) fn close(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    reduce_lazy(cx, at, u64::MAX)?;
    let state = activation_mut(cx.tree, at.id)?;
    let rest: Vec<_> = state.window.untouched(0..state.total.unwrap_or(0)).collect();
    (state.window.ahead, state.window.out_of_order, state.stopped) = Default::default();
    for ordinals in rest {
        emit::in_detail(cx, at, || FactKind::IterationsTerminated { ordinals });
    }
    Ok(())
}

pub(super) fn set_in_window(
    tree: &mut Tree,
    activity: Id,
    iteration: Id,
    occupied: bool,
) -> StepResult {
    if std::mem::replace(&mut slot_mut(tree, iteration)?.is_outside_window, !occupied) == occupied {
        let open_iterations = &mut activation_mut(tree, activity)?.window.open_iterations;
        *open_iterations =
            if occupied { *open_iterations + 1 } else { open_iterations.saturating_sub(1) };
    }
    Ok(())
}
