//! Bringing dormant iterations back into the tree, for good or for one view.

use super::{Part, block_with, change, codec, position_with, unindex};
use crate::Detail;
use crate::executor::iteration::activation::{activation, activation_mut};
use crate::executor::iteration::throttle;
use crate::executor::task::{QueueKey, job};
use crate::executor::{event, flow};
use crate::machine::prelude::*;

/// Wakes the members at these positions, and returns their ids. The last to leave removes the block.
fn wake(cx: &mut StepContext, at: ExecutionRef, positions: &[usize]) -> StepResult<Vec<Id>> {
    let members = positions.iter().map(|position| codec::member(cx.read(), at, *position));
    let members = members.collect::<StepResult<Vec<_>>>()?;
    let woken: Vec<_> = members.iter().filter_map(|member| Some(member.first()?.0)).collect();
    for (id, execution) in members.into_iter().flatten() {
        cx.tree.insert(id, execution)?;
        let inner = cx.locate(id)?;
        match cx.tree.get(id)?.state {
            ExecutorState::Job(_) => job::index(cx, inner)?,
            ExecutorState::Wait(_) => event::set_resident(cx, inner, true)?,
            _ => {}
        }
        flow::register_token(cx, inner)?;
    }
    cx.tree.edit_unrecorded(at.parent()?)?.activation_mut()?.window.open_iterations +=
        woken.len() as u64;
    change(cx, at, |block| positions.iter().for_each(|it| block.asleep.remove(*it)))?;
    if cx.tree.get(at.id)?.dormant_block()?.count() == 0 {
        incident::close(cx, at, crate::IncidentState::Cancelled)?;
        unindex(cx, at)?;
        cx.tree.remove(at.id)?;
    }
    Ok(woken)
}

/// Wakes members whatever the concurrency limit, and has the activity see to that afterwards.
fn wake_out_of_turn(
    cx: &mut StepContext,
    at: ExecutionRef,
    positions: &[usize],
) -> StepResult<Vec<Id>> {
    let was_withheld = cx.tree.get(at.id)?.dormant_block()?.is_withheld;
    let woken = wake(cx, at, positions)?;
    if was_withheld && !woken.is_empty() {
        throttle::begin(cx, cx.locate(at.parent()?)?)?;
        cx.schedule(at.parent()?, Priority::Normal)?;
    }
    Ok(woken)
}

fn positions(tree: &Tree, block: Id) -> StepResult<Vec<usize>> {
    Ok(tree.get(block)?.dormant_block()?.sleepers().map(|(position, _)| position).collect())
}

pub(crate) fn wake_all(cx: &mut StepContext, at: ExecutionRef) -> StepResult<Vec<Id>> {
    wake_out_of_turn(cx, at, &positions(cx.tree, at.id)?)
}

/// Wakes the iteration that has an execution with this id, if a dormant one has.
pub(crate) fn wake_by_id(cx: &mut StepContext, id: Id) -> StepResult {
    if cx.tree.find(id).is_some() {
        return Ok(());
    }
    let Some((block, _)) = block_with(cx.read(), id) else { return Ok(()) };
    match position_with(cx.read(), block, id)? {
        Some(position) => wake_out_of_turn(cx, cx.locate(block)?, &[position]).map(drop),
        None => Ok(()),
    }
}

/// Wakes a block's first member, and returns its job in a queue.
pub(crate) fn wake_next_job<'e>(
    cx: &mut StepContext<'e>,
    at: ExecutionRef,
    queue: &QueueKey,
) -> StepResult<ExecutionRef<'e>> {
    let first = cx.tree.get(at.id)?.dormant_block()?.asleep.first();
    let iteration =
        wake(cx, at, first.as_slice())?.pop().ok_or(broken("a dormant block is empty"))?;
    let inside = cx.tree.descendants(iteration, |_| true).map(|(id, _)| id);
    let is_in_queue = |at: &ExecutionRef| {
        let job = cx.tree.find(at.id).and_then(|it| it.job().ok());
        job.is_some_and(|job| job.status == job::Status::Ready && job.queue(*at) == *queue)
    };
    let mut all = [iteration].into_iter().chain(inside).filter_map(|id| cx.locate(id).ok());
    all.find(is_in_queue).ok_or(broken("a dormant iteration lacks the job of its block"))
}

/// Wakes the members that have something due.
pub(crate) fn on_timer(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let (directory, mut due) = (codec::directory(cx.read(), at.id)?, positions(cx.tree, at.id)?);
    let time_of = |position: &usize| directory.get(*position).and_then(|(_, due)| *due);
    let next = due.iter().filter_map(time_of).filter(|time| *time > cx.now).min();
    due.retain(|position| time_of(position).is_some_and(|time| time <= cx.now));
    wake_out_of_turn(cx, at, &due)?;
    match cx.tree.find(at.id) {
        Some(_) => change(cx, at, |block| block.due = next),
        None => Ok(()),
    }
}

/// Wakes the members where the host must hear of each one's end, and says whether it did.
pub(crate) fn wake_for_teardown(cx: &mut StepContext, id: Id) -> StepResult<bool> {
    let is_seen = |part: &Part| matches!(part, Part::Task(..) | Part::Message | Part::Job(_, true));
    let has_history = cx.env.detail.max(cx.env.rows) == Detail::Full;
    if !has_history && !cx.tree.get(id)?.dormant_block()?.shape.iter().any(is_seen) {
        return Ok(false);
    }
    match wake(cx, cx.locate(id)?, &positions(cx.tree, id)?) {
        // Damaged pages must not keep an instance from being cancelled.
        Err(StepError::Failed(_)) if !cx.host.is_interrupted() => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

/// Frees a block's places for a lowered limit. Where that takes more than leaving the queues, it
/// returns the woken members instead.
pub(in crate::executor::iteration) fn withhold_or_wake(
    cx: &mut StepContext,
    at: ExecutionRef,
) -> StepResult<Vec<Id>> {
    let block = cx.tree.get(at.id)?.dormant_block()?;
    let has = |wanted: fn(&Part) -> bool| block.shape.iter().any(wanted);
    let has_offer = has(|part| matches!(part, Part::Queued(_) | Part::Task(_, false)));
    if block.is_withheld || !has_offer || has(|part| matches!(part, Part::Task(_, true))) {
        return Ok(Vec::new());
    }
    if has(|part| matches!(part, Part::Task(..) | Part::Job(_, true))) {
        return wake(cx, at, &positions(cx.tree, at.id)?);
    }
    change(cx, at, |block| block.is_withheld = true).map(|()| Vec::new())
}

/// Gives free places to withheld members, and says whether there were any.
pub(in crate::executor::iteration) fn admit_next(
    cx: &mut StepContext,
    activity: ExecutionRef,
) -> StepResult<bool> {
    let state = activation(cx.tree, activity.id)?;
    let Some(&id) = state.stopped.withheld_blocks.first() else { return Ok(false) };
    let (at, free, mut waiting) =
        (cx.locate(id)?, state.window.free_places(), positions(cx.tree, id)?);
    if free >= waiting.len() as u64 {
        change(cx, at, |block| block.is_withheld = false)?;
    } else {
        waiting.truncate(free as usize);
        wake(cx, at, &waiting)?;
    }
    activation_mut(cx.tree, activity.id).map(|_| true)
}
