//! Choosing the iterations that leave memory, and putting them in blocks.

use std::collections::BTreeMap;
use std::ops::Range;

use thresher_data_plane::PageStore;

use super::shape::{self, Part, Sleeper};
use super::{DormantBlock, MOST_MEMBERS, Positions, codec};
use crate::executor::iteration::activation::activation;
use crate::executor::task::job;
use crate::executor::{event, flow};
use crate::machine::prelude::*;

/// Ids that are at most this far apart share a range, if no other block has any between them.
const WIDEST_GAP: u64 = 64;
const FEWEST_MEMBERS: usize = 128;
/// Loading an instance reads a record for each block, so blocks grow where there would be more.
const USUAL_BLOCKS: u64 = 4096;
/// An execution takes about this many bytes in a page.
const ENCODED_WEIGHT: u64 = 200;

/// Looks for iterations that can leave memory, if the tree has grown enough to pay for looking.
#[inline]
pub(crate) fn sweep(cx: &mut StepContext) -> StepResult {
    let index = &mut cx.indexes.activations.dormant;
    let next = |size: u64, least: u64| size + least.max(size / 4);
    if cx.tree.len() < index.next_sweep {
        index.next_sweep = index.next_sweep.min(next(cx.tree.len(), index.least_growth));
        return Ok(());
    }
    let resident = cx.host.sizes().resident;
    // Once some have left, more will follow, and those that leave early are never written alone.
    let has_begun = !index.by_id.is_empty();
    if has_begun || cx.tree.len() > resident {
        let activities: Vec<_> = cx.indexes.activations.running.values().copied().collect();
        activities.into_iter().try_for_each(|id| sweep_activity(cx, cx.locate(id)?))?;
    }
    let index = &mut cx.indexes.activations.dormant;
    index.least_growth = (resident / 16).max(1);
    index.next_sweep = next(cx.tree.len(), index.least_growth);
    Ok(())
}

/// Keeps the iterations that this step has woken in memory for the next.
pub(crate) fn postpone_sweep(cx: &mut StepContext) {
    cx.indexes.activations.dormant.next_sweep = u64::MAX;
}

/// Short pages make for small blocks, so that tests meet many.
fn block_size(width: u64, page: usize) -> usize {
    let share = (width / USUAL_BLOCKS).min(MOST_MEMBERS as u64) as usize;
    if page < FEWEST_MEMBERS { page } else { share.max(FEWEST_MEMBERS) }
}

fn sweep_activity(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let (activity, state) = (cx.tree.get(at.id)?, activation(cx.tree, at.id)?);
    let most = block_size(state.width(), cx.host.sizes().page as usize);
    let is_steady = activity.teardown == Teardown::None
        && !state.is_closing
        && state.window.throttle_from.is_none();
    if !is_steady || state.total.is_none() || (activity.links.open_children() as usize) < most {
        return Ok(());
    }
    let mut groups = BTreeMap::<Vec<Part>, Vec<Sleeper>>::new();
    let iterations = cx.tree.children(at.id).filter_map(|(id, _)| shape::of(cx.read(), id));
    let stays =
        |it: &Sleeper| state.window.is_ahead(it.ordinal) || it.due.is_some_and(|due| due <= cx.now);
    for (shape, sleeper) in iterations.filter(|(_, it)| !stays(it)) {
        groups.entry(shape).or_default().push(sleeper);
    }
    for (shape, mut sleepers) in groups {
        sleepers.sort_unstable_by_key(|it| it.ordinal);
        for members in sleepers.chunks_exact(most) {
            add_block(cx, at, shape.clone(), members)?;
        }
    }
    Ok(())
}

/// Sorted numbers as ranges. `bridges` says whether a range may take in a gap.
fn ranges(
    numbers: impl IntoIterator<Item = u64>,
    bridges: impl Fn(Range<u64>) -> bool,
) -> Vec<Range<u64>> {
    let mut ranges = Vec::<Range<u64>>::new();
    for number in numbers {
        match ranges.last_mut() {
            Some(last) if last.end == number || bridges(last.end..number) => last.end = number + 1,
            _ => ranges.push(number..number + 1),
        }
    }
    ranges
}

fn add_block(
    cx: &mut StepContext,
    at: ExecutionRef,
    shape: Vec<Part>,
    members: &[Sleeper],
) -> StepResult {
    let payload = codec::payload(cx.read(), at, members)?;
    let mut ids: Vec<_> = members.iter().flat_map(|it| &it.ids).map(|id| id.get()).collect();
    ids.sort_unstable();
    cx.tree.estimate_write(|estimate| estimate.add(ids.len() as u64 * ENCODED_WEIGHT));
    let index = &cx.indexes.activations.dormant;
    let block = DormantBlock {
        ordinals: ranges(members.iter().map(|it| it.ordinal), |_| false),
        ids: ranges(ids, |gap| gap.end - gap.start <= WIDEST_GAP && !index.may_have_any(gap)),
        asleep: Positions::below(members.len()),
        shape,
        since: members.iter().map(|it| it.since).min().unwrap_or(0),
        due: members.iter().filter_map(|it| it.due).min(),
        is_withheld: false,
        shown: 0,
    };
    for &id in members.iter().flat_map(|member| member.ids.iter().rev()) {
        let inner = cx.locate(id)?;
        match cx.tree.get(id)?.state {
            ExecutorState::Job(_) => drop(job::unindex(cx, inner)?),
            ExecutorState::Wait(_) => event::set_resident(cx, inner, false)?,
            _ => {}
        }
        flow::forget_token(cx, inner)?;
        cx.tree.remove(id)?;
    }
    let window = &mut cx.tree.edit_unrecorded(at.id)?.activation_mut()?.window;
    window.open_iterations = window.open_iterations.saturating_sub(members.len() as u64);
    let (id, state) = (cx.tree.reserve(1), ExecutorState::Dormant(Box::new(block)));
    let execution = Execution::new(at.node_id, Role::Dormant, Phase::Working);
    cx.tree.insert(id, Execution { parent: Some(at.id), state, payload, ..execution })?;
    super::index(cx, cx.locate(id)?)
}
