//! Iterations that only wait leave memory.
//!
//! Hundreds that wait for the same things are encoded into a paged list, and one execution, a
//! *block*, takes their place in the tree and in the indexes of jobs, timers and signals. An
//! iteration is woken when a command, a worker, a timer or a signal comes for it. A block's pages
//! never change: it only notes who has left.

mod codec;
mod inspection;
mod positions;
mod shape;
mod sleep;
mod wake;

use std::ops::Range;

use parking_lot::Mutex;
use rangemap::RangeMap;
use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp};

pub(crate) use self::inspection::{Inspection, want, want_block};
use self::positions::Positions;
pub(crate) use self::shape::Part;
pub(crate) use self::sleep::{postpone_sweep, sweep};
pub(super) use self::wake::{admit_next, withhold_or_wake};
pub(crate) use self::wake::{on_timer, wake_all, wake_by_id, wake_for_teardown, wake_next_job};
use super::activation::activation;
use super::{results, rows};
use crate::executor::iteration::ResultEntry;
use crate::machine::prelude::*;
use crate::{IterationState, TokenState};

const MOST_MEMBERS: usize = 4096;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DormantBlock {
    /// Those of its members, in order.
    ordinals: Vec<Range<u64>>,
    /// They cover the ids of its members' executions, and may cover others.
    ids: Vec<Range<u64>>,
    /// The members that have not been woken.
    asleep: Positions,
    /// What each member has open.
    shape: Vec<Part>,
    /// Its position in the queues of jobs.
    since: u64,
    /// No member's timer is due before this.
    due: Option<Timestamp>,
    /// Its members hold no places in the window, so their jobs are in no queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_withheld: bool,
    /// How many of its members are in the tree for a view.
    #[serde(skip)]
    shown: u64,
}

impl DormantBlock {
    pub(crate) fn offers_jobs(&self) -> bool {
        !self.is_withheld
    }

    /// The position and the ordinal of each member that has not been woken.
    pub(super) fn sleepers(&self) -> impl Iterator<Item = (usize, u64)> {
        let members = self.ordinals.iter().cloned().flatten().take(MOST_MEMBERS).enumerate();
        members.filter(|(position, _)| self.asleep.contains(*position))
    }

    /// The position of the member with this ordinal, unless it has been woken.
    fn position_of(&self, ordinal: u64) -> Option<usize> {
        let run = self.ordinals.iter().position(|it| it.contains(&ordinal))?;
        let lengths = self.ordinals[..run].iter().map(|it| it.end.saturating_sub(it.start));
        let position = lengths.fold(ordinal - self.ordinals[run].start, u64::saturating_add);
        usize::try_from(position).ok().filter(|position| self.asleep.contains(*position))
    }

    pub(crate) fn count(&self) -> u64 {
        self.asleep.len()
    }

    /// Each part of its members that a view does not find in the tree, with how many have it.
    pub(crate) fn hidden_parts(&self) -> impl Iterator<Item = (&Part, u64)> {
        let hidden = self.count().saturating_sub(self.shown);
        let is_hidden = move |part: &&Part| hidden > 0 && !(self.is_withheld && part.is_job());
        self.shape.iter().filter(is_hidden).map(move |part| (part, hidden))
    }

    pub(crate) fn waits_for(&self, signal: &Name) -> u64 {
        let waits =
            self.shape.iter().filter(|it| matches!(it, Part::Signal(name) if name == signal));
        waits.count() as u64 * self.count()
    }

    pub(crate) fn has_calls(&self) -> bool {
        self.shape.contains(&Part::Call)
    }

    pub(super) fn state(&self) -> IterationState {
        match self.shape.contains(&Part::Scope) {
            _ if self.is_withheld => IterationState::Queued,
            true => IterationState::Running,
            false => IterationState::Waiting,
        }
    }
}

/// The blocks of a call tree.
#[derive(Debug, Default)]
pub(crate) struct DormantIndex {
    /// Every dormant execution's block is here. A newer block overrides an older one.
    by_id: RangeMap<u64, Id>,
    /// The size of the tree at which it is next swept.
    next_sweep: u64,
    least_growth: u64,
    /// The blocks that a view needs to see into, each with the execution that it needs, or else with
    /// its own id for all.
    wanted: Mutex<Vec<(Id, Id)>>,
}

impl DormantIndex {
    pub(crate) fn may_have_any(&self, ids: Range<u64>) -> bool {
        !ids.is_empty() && self.by_id.overlaps(&ids)
    }
}

fn block_with<'s>(cx: ReadContext<'_, 's>, id: Id) -> Option<(Id, &'s Execution)> {
    let block = *cx.indexes.activations.dormant.by_id.get(&id.get())?;
    Some((block, cx.tree.find(block)?))
}

pub(super) fn of_iteration<'s>(
    cx: ReadContext<'_, 's>,
    activity: Id,
    ordinal: u64,
) -> Option<&'s DormantBlock> {
    let (_, execution) = block_with(cx, activation(cx.tree, activity).ok()?.base.plus(ordinal))?;
    let block = execution.dormant_block().ok().filter(|_| execution.parent == Some(activity))?;
    block.position_of(ordinal).map(|_| block)
}

/// The position of the member of a block that has an execution with this id.
fn position_with(cx: ReadContext, block: Id, id: Id) -> StepResult<Option<usize>> {
    let state = cx.tree.get(block)?.dormant_block()?;
    let activity = activation(cx.tree, cx.locate(block)?.parent()?)?;
    let ordinal = id.get().checked_sub(activity.base.get()).filter(|it| *it < activity.width());
    if let Some(ordinal) = ordinal {
        return Ok(state.position_of(ordinal));
    }
    let position = codec::directory(cx, block)?.iter().position(|(ids, _)| ids.contains(&id));
    Ok(position.filter(|position| state.asleep.contains(*position)))
}

pub(super) fn blocks_of<'s>(
    cx: ReadContext<'_, 's>,
    activity: Id,
) -> impl Iterator<Item = &'s DormantBlock> {
    let has_any = !cx.indexes.activations.dormant.by_id.is_empty();
    let children = cx.tree.children(activity).take_while(move |_| has_any);
    children.filter_map(|(_, child)| child.dormant_block().ok())
}

/// Adds the ids of a range that may be dormant to those that are in the tree, keeping the order.
pub(super) fn with_dormant_ids<'s>(
    cx: ReadContext<'_, 's>,
    ids: Range<u64>,
    resident: impl Iterator<Item = u64> + 's,
) -> impl Iterator<Item = u64> + 's {
    let covered = cx.indexes.activations.dormant.by_id.overlapping(ids.clone());
    let dormant = covered.flat_map(move |(it, _)| it.start.max(ids.start)..it.end.min(ids.end));
    let (mut resident, mut dormant) = (resident.peekable(), dormant.peekable());
    std::iter::from_fn(move || {
        let next = *resident.peek().into_iter().chain(dormant.peek()).min()?;
        resident.next_if_eq(&next).xor(dormant.next_if_eq(&next)).or(Some(next))
    })
}

/// Puts a block in the indexes of jobs, timers and signals, and its members in the window; or
/// takes them out.
fn set_indexed(cx: &mut StepContext, at: ExecutionRef, is_in: bool) -> StepResult {
    let block = cx.tree.get(at.id)?.dormant_block()?;
    for part in &block.shape {
        match part {
            Part::Queued(_) if block.is_withheld => {}
            Part::Queued(key) if is_in => cx.indexes.queues.insert(key.clone(), block.since, at.id),
            Part::Queued(key) => cx.indexes.queues.remove(key.clone(), block.since, at.id),
            Part::Signal(name) => cx.indexes.signals.set(name, at.id, is_in),
            _ => {}
        }
    }
    match block.due {
        Some(due) if is_in => drop(cx.indexes.timers.insert((due, at.id))),
        Some(due) => drop(cx.indexes.timers.remove(&(due, at.id))),
        None => {}
    }
    let (count, is_withheld) = (block.count(), block.is_withheld);
    let state = cx.tree.edit_unrecorded(at.parent()?)?.activation_mut()?;
    let places = &mut state.window.open_iterations;
    match (is_withheld, is_in) {
        (true, true) => drop(state.stopped.withheld_blocks.insert(at.id)),
        (true, false) => drop(state.stopped.withheld_blocks.remove(&at.id)),
        (false, true) => *places += count,
        (false, false) => *places = places.saturating_sub(count),
    }
    Ok(())
}

/// Changes a block, and its entries in the indexes with it.
fn change(
    cx: &mut StepContext,
    at: ExecutionRef,
    how: impl FnOnce(&mut DormantBlock),
) -> StepResult {
    set_indexed(cx, at, false)?;
    how(cx.tree.edit(at.id)?.dormant_block_mut()?);
    set_indexed(cx, at, true)
}

/// Adds a new or a restored block to all indexes.
pub(crate) fn index(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    for ids in cx.tree.get(at.id)?.dormant_block()?.ids.iter().filter(|ids| !ids.is_empty()) {
        cx.indexes.activations.dormant.by_id.insert(ids.clone(), at.id);
    }
    cx.host.note_pages();
    set_indexed(cx, at, true)
}

fn unindex(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let by_id = &mut cx.indexes.activations.dormant.by_id;
    for ids in &cx.tree.get(at.id)?.dormant_block()?.ids {
        let own = by_id.overlapping(ids).filter(|(_, block)| **block == at.id);
        let own: Vec<_> = own.map(|(ids, _)| ids.clone()).collect();
        own.into_iter().for_each(|ids| by_id.remove(ids));
    }
    set_indexed(cx, at, false)
}

pub(crate) struct DormantExecutor;

impl Executor for DormantExecutor {
    fn start(&self, _: &mut StepContext, _: ExecutionRef) -> StepResult {
        Ok(())
    }

    /// Its timer's step was parked, or has failed and is retried.
    fn resume(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        on_timer(cx, at)
    }

    fn awaits(&self) -> TokenState {
        TokenState::Waiting
    }

    /// Terminates the members without waking them.
    fn cancel(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        unindex(cx, at)?;
        let activity = cx.locate(at.parent()?)?;
        let sleepers: Vec<_> = cx.tree.get(at.id)?.dormant_block()?.sleepers().collect();
        cx.tree.edit(activity.id)?.activation_mut()?.terminated += sleepers.len() as u64;
        for run in sleepers.chunk_by(|(_, one), (_, next)| one + 1 == *next).rev() {
            let ordinals = run[0].1..run[0].1 + run.len() as u64;
            results::log(cx.tree, activity.id, ResultEntry::Cancelled(ordinals.clone()))?;
            rows::emit_untried(cx, activity, ordinals)?;
        }
        Ok(())
    }
}
