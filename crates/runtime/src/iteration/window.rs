//! Which ordinals are open.
//!
//! Two cursors cut the ordinals in three. Those below `real` have been members. Those from there
//! to `next` are *dormant*: job iterations that have started and count as waiting, but are only
//! numbers until somebody takes or addresses one. The rest are queued. Sequential is a window of
//! one.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use thresher_model::Marker;

use super::activation::{Seat, activation, activation_mut, member, opening_frame, seat_mut};
use super::{recovery, settle};
use crate::FactKind;
use crate::id::Id;
use crate::machine::agenda::Lane;
use crate::machine::commands::Verdict;
use crate::machine::execution::is_default;
use crate::machine::lifecycle;
use crate::machine::{At, Effort, Execution, Fault, Phase, Role, Run, State, Step};
use crate::task::{self, QueueKey, job};
use crate::view::report;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Window {
    real: u64,
    next: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) limit: Option<u64>,
    /// Whether iterations start dormant.
    #[serde(default, skip_serializing_if = "is_default")]
    is_lazy: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    dormant: u64,
    /// The step since which the host stands in the job queue for its dormant iterations.
    #[serde(default, skip_serializing_if = "is_default")]
    since: u64,
    /// Ordinals below this have been reported as started, also those that are queued again.
    #[serde(default, skip_serializing_if = "is_default")]
    reported: u64,
    /// The next child to hold against a limit that was lowered, going backward.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) throttle_from: Option<Id>,
    /// The members that hold a place.
    #[serde(skip)]
    members: u64,
    /// Ordinals from `real` on that were made real or skipped out of turn.
    #[serde(skip)]
    ahead: BTreeSet<u64>,
    /// Those of them that were made real, some of which may have left since.
    #[serde(skip)]
    early: BTreeSet<u64>,
}

impl Window {
    pub(super) fn new(run: &mut Run<'_>, at: At<'_>, marker: &Marker, limit: Option<u64>) -> Self {
        // Inputs are read when an iteration starts, so one that has any cannot be put off.
        let io = at.node.io();
        let is_lazy = marker.is_parallel()
            && (io.inputs.is_empty() && io.data.is_empty())
            && task::is_job(run.look(), at)
            && job::fixed_topic(at).is_some();
        if is_lazy {
            job::remember_delegation(run, at);
        }
        let limit = if marker.is_parallel() { limit } else { Some(1) };
        Self { limit, is_lazy, ..Self::default() }
    }

    /// Whether its cursors are in order, within so many ordinals.
    pub(super) fn fits(&self, width: u64) -> bool {
        self.real <= self.next && self.next <= width && self.dormant <= self.next - self.real
    }

    pub(super) fn placed(&self) -> u64 {
        self.members + self.dormant
    }

    pub(super) fn dormant(&self) -> u64 {
        self.dormant
    }

    /// The first ordinal that has never been a member.
    pub(super) fn real(&self) -> u64 {
        self.real
    }

    /// The ordinals from one on that are not untouched.
    pub(super) fn touched(&self, from: u64) -> impl Iterator<Item = u64> {
        (from..self.real).chain(self.ahead.range(from..).copied())
    }

    /// The first ordinal that has not started.
    pub(super) fn next(&self) -> u64 {
        self.next
    }

    pub(super) fn room(&self) -> u64 {
        self.limit.map_or(u64::MAX, |limit| limit.saturating_sub(self.placed()))
    }

    /// How many more hold a place than the limit allows.
    pub(super) fn excess(&self) -> u64 {
        self.limit.map_or(0, |limit| self.placed().saturating_sub(limit))
    }

    /// Whether it has never been a member, and was not skipped.
    pub(super) fn is_untouched(&self, ordinal: u64) -> bool {
        ordinal >= self.real && !self.ahead.contains(&ordinal)
    }

    pub(super) fn is_dormant(&self, ordinal: u64) -> bool {
        ordinal < self.next && self.is_untouched(ordinal)
    }

    /// The untouched ordinals of a range, as runs.
    pub(super) fn untouched(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let mut start = range.start.max(self.real).min(range.end);
        let stops = self.ahead.range(start..range.end).copied().chain([range.end]);
        stops
            .map(move |stop| std::mem::replace(&mut start, stop + 1)..stop)
            .filter(|run| !run.is_empty())
    }

    /// Whether only a log entry will show, after a restart, that this ordinal is finished.
    pub(super) fn is_ahead(&self, ordinal: u64) -> bool {
        ordinal >= self.real
    }

    pub(super) fn note_ahead(&mut self, ordinal: u64) {
        if self.is_ahead(ordinal) {
            self.ahead.insert(ordinal);
        }
    }

    /// An untouched ordinal becomes a member, or is skipped.
    fn touch(&mut self, ordinal: u64) {
        if ordinal == self.real {
            self.real += 1;
        } else {
            self.ahead.insert(ordinal);
        }
        while self.ahead.first() == Some(&self.real) {
            self.ahead.pop_first();
            self.real += 1;
        }
        self.next = self.next.max(self.real);
    }

    pub(super) fn release(&mut self, seat: Seat) {
        self.members = self.members.saturating_sub(u64::from(!seat.unplaced));
    }

    pub(super) fn restore_member(&mut self, seat: Seat) {
        self.members += u64::from(!seat.unplaced);
        self.note_ahead(seat.ordinal);
        self.early.extend(Some(seat.ordinal).filter(|ordinal| *ordinal > self.real));
    }
}

/// Starts what there is room for, and says whether the activation is over.
pub(super) fn fill(run: &mut Run<'_>, at: At<'_>) -> Step<bool> {
    let state = activation(run, at.id)?;
    let total = state.total;
    if total == Some(state.completed + state.terminated) {
        return Ok(true);
    }
    if state.window.room() == 0 {
        return Ok(false);
    }
    if recovery::place_next(run, at)? {
        return run.schedule(at.id, Lane::Normal).map(|()| false);
    }
    let window = &activation(run, at.id)?.window;
    let Some(total) = total else { return next_pass(run, at) };
    let Some(queued) = window.untouched(window.next..total).next() else { return Ok(false) };
    if window.is_lazy {
        let count = window.room().min(queued.end - queued.start);
        if !lifecycle::may_offer(run, at)? {
            return Ok(false);
        }
        start_dormant(run, at, queued.start..queued.start + count)?;
    } else {
        let steps = run.tree.get(at.id)?.effort.steps;
        start_member(run, at, queued.start, steps)?;
    }
    let window = &activation(run, at.id)?.window;
    if window.room() > 0 && window.next < total {
        run.schedule(at.id, Lane::Normal)?;
    }
    Ok(false)
}

fn next_pass(run: &mut Run<'_>, at: At<'_>) -> Step<bool> {
    if !settle::loop_goes_on(run, at)? {
        return Ok(true);
    }
    lifecycle::check_budget(run, run.tree.get(at.id)?.effort)?;
    let state = activation_mut(run, at.id)?;
    state.barrier.is_cleared = false;
    let ordinal = state.window.next;
    // The pass's own steps are added to the host's when it ends, so an endless loop is the
    // activity's incident, and not that of some element inside it.
    start_member(run, at, ordinal, 0)?;
    Ok(false)
}

fn start_member(run: &mut Run<'_>, at: At<'_>, ordinal: u64, steps: u32) -> Step {
    lifecycle::check_budget(run, Effort::default())?;
    report::in_detail(run, at, || FactKind::IterationsStarted { ordinals: ordinal..ordinal + 1 });
    let id = add_member(run, at, ordinal, Phase::Entering, steps)?;
    run.schedule(id, Lane::Normal)
}

fn add_member(run: &mut Run<'_>, at: At<'_>, ordinal: u64, phase: Phase, steps: u32) -> Step<Id> {
    let frame = opening_frame(at, run.tree.get(at.id)?, ordinal);
    let state = activation_mut(run, at.id)?;
    state.window.touch(ordinal);
    state.window.members += 1;
    let reserved = state.total.map(|_| state.base.plus(ordinal));
    let id = reserved.unwrap_or_else(|| run.tree.reserve(1));
    let role = Role::Member(Seat { ordinal, unplaced: false, queued_at: None });
    let (parent, effort) = (Some(at.id), Effort { steps, rested: false });
    run.tree.insert(
        id,
        Execution { parent, frame, effort, ..Execution::new(at.node_id, role, phase) },
    )?;
    Ok(id)
}

fn queue(at: At<'_>) -> Step<QueueKey> {
    Ok(QueueKey::new(at, job::fixed_topic(at).ok_or(Fault::Gone)?))
}

fn start_dormant(run: &mut Run<'_>, at: At<'_>, ordinals: Range<u64>) -> Step {
    let step = run.agenda.step();
    let window = &mut activation_mut(run, at.id)?.window;
    let was_empty = window.dormant == 0;
    window.dormant += ordinals.end - ordinals.start;
    window.next = ordinals.end;
    let ordinals = ordinals.start.max(window.reported)..ordinals.end;
    if was_empty {
        window.since = step;
        run.queues.insert(queue(at)?, step, at.id);
    }
    if !ordinals.is_empty() {
        report::in_detail(run, at, || FactKind::IterationsStarted { ordinals });
    }
    Ok(())
}

/// Queues up to `most` dormant iterations again, from the highest ordinal down.
pub(super) fn requeue_dormant(run: &mut Run<'_>, at: At<'_>, most: u64) -> Step {
    let window = &mut activation_mut(run, at.id)?.window;
    let count = most.min(window.dormant);
    let (mut left, runs) = (count, window.untouched(0..window.next).collect::<Vec<_>>());
    for ordinals in runs.into_iter().rev() {
        let taken = left.min(ordinals.end - ordinals.start);
        if taken > 0 {
            window.reported = window.reported.max(window.next);
            (window.next, left) = (ordinals.end - taken, left - taken);
        }
    }
    reduce_dormant(run, at, count)
}

pub(super) fn restore_supply(run: &mut Run<'_>, at: At<'_>) -> Step {
    let &Window { dormant, since, .. } = &activation(run, at.id)?.window;
    if dormant > 0 {
        run.queues.insert(queue(at)?, since, at.id);
    }
    Ok(())
}

fn reduce_dormant(run: &mut Run<'_>, at: At<'_>, count: u64) -> Step {
    let window = &mut activation_mut(run, at.id)?.window;
    let (had_some, since) = (window.dormant > 0, window.since);
    window.dormant = window.dormant.saturating_sub(count);
    if had_some && window.dormant == 0 {
        run.queues.remove(&queue(at)?, since, at.id);
    }
    Ok(())
}

/// Makes a dormant iteration a member whose job is in no queue.
fn wake<'e>(run: &mut Run<'e>, at: At<'_>, ordinal: u64) -> Step<At<'e>> {
    reduce_dormant(run, at, 1)?;
    let id = add_member(run, at, ordinal, Phase::Working, 0)?;
    keep_in_order(run, at.id, id, ordinal)?;
    let member = run.at(id)?;
    // If it comes back untried, as after a restart, it goes before those that are still dormant.
    let since = activation(run, at.id)?.window.since.saturating_sub(1);
    job::prepare(run, member, job::fixed_topic(at).ok_or(Fault::Gone)?, since)?;
    Ok(member)
}

/// Puts a new member before those with higher ordinals, which were made real out of turn.
fn keep_in_order(run: &mut Run<'_>, host: Id, id: Id, ordinal: u64) -> Step {
    while let Some(&above) = activation(run, host)?.window.early.range(ordinal..).next() {
        if let Some((sibling, _)) = member(run, host, above) {
            run.tree.move_before(id, sibling)?;
            break;
        }
        activation_mut(run, host)?.window.early.remove(&above);
    }
    let window = &mut activation_mut(run, host)?.window;
    window.early.extend(window.is_ahead(ordinal).then_some(ordinal));
    Ok(())
}

/// The next job of a host that stands in a job queue.
pub(super) fn supply_job<'e>(run: &mut Run<'e>, host: At<'_>) -> Step<At<'e>> {
    let window = &activation(run, host.id)?.window;
    let ordinal = Some(window.real).filter(|real| window.is_dormant(*real)).ok_or(Fault::Gone)?;
    wake(run, host, ordinal)
}

/// The host and the ordinal of the dormant iteration that has this id.
pub(super) fn find_dormant(state: &State, id: Id) -> Option<(Id, u64)> {
    let (base, host) = state.decorators.hosts.range(..=id).next_back()?;
    let ordinal = id.get() - base.get();
    activation(state, *host).ok()?.window.is_dormant(ordinal).then_some((*host, ordinal))
}

/// Lets a command address a dormant iteration by its id, unless `check` refuses it.
pub(crate) fn make_real(run: &mut Run<'_>, id: Id, check: impl FnOnce() -> Verdict) -> Verdict {
    let Some((host, ordinal)) = find_dormant(run, id) else { return Ok(()) };
    check()?;
    let member = wake(run, run.at(host)?, ordinal)?;
    Ok(job::index(run, member)?)
}

/// Takes an untouched ordinal out, without running it.
pub(super) fn pass_over(run: &mut Run<'_>, at: At<'_>, ordinal: u64) -> Step {
    if activation(run, at.id)?.window.is_dormant(ordinal) {
        reduce_dormant(run, at, 1)?;
    }
    activation_mut(run, at.id)?.window.touch(ordinal);
    Ok(())
}

/// Terminates all that is untouched.
pub(super) fn close(run: &mut Run<'_>, at: At<'_>) -> Step {
    reduce_dormant(run, at, u64::MAX)?;
    let state = activation_mut(run, at.id)?;
    let rest: Vec<_> = state.window.untouched(0..state.total.unwrap_or(0)).collect();
    (state.window.ahead, state.window.early, state.recovery) = Default::default();
    for ordinals in rest {
        report::in_detail(run, at, || FactKind::IterationsTerminated { ordinals });
    }
    Ok(())
}

pub(super) fn set_placed(run: &mut Run<'_>, host: Id, member: Id, placed: bool) -> Step {
    if std::mem::replace(&mut seat_mut(run, member)?.unplaced, !placed) == placed {
        let members = &mut activation_mut(run, host)?.window.members;
        *members = if placed { *members + 1 } else { members.saturating_sub(1) };
    }
    Ok(())
}
