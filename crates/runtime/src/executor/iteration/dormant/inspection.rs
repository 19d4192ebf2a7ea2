//! Lets a view see dormant iterations, without waking them.
//!
//! A view notes what it misses. That is put in the tree, in no index and no record, and the view is
//! read again.

use std::collections::{BTreeMap, BTreeSet};

use super::{block_with, codec, position_with};
use crate::executor::task::job;
use crate::machine::prelude::*;

/// Notes that a view needs this execution, should it be dormant.
#[inline]
pub(crate) fn want(cx: ReadContext, id: Id) {
    if cx.tree.find(id).is_none()
        && let Some((block, _)) = block_with(cx, id)
    {
        cx.indexes.activations.dormant.wanted.lock().push((block, id));
    }
}

/// Notes that a view needs all members of a block.
pub(crate) fn want_block(cx: ReadContext, block: Id) {
    cx.indexes.activations.dormant.wanted.lock().push((block, block));
}

/// What has been put in the tree for one view, by block.
pub(crate) struct Inspection(BTreeMap<Id, Shown>);

#[derive(Default)]
struct Shown {
    wanted: BTreeSet<Id>,
    /// Parents first.
    executions: Vec<Id>,
}

impl Inspection {
    pub(crate) fn begin(cx: ReadContext) -> Self {
        cx.indexes.activations.dormant.wanted.lock().clear();
        Self(BTreeMap::new())
    }

    /// Shows what the view has missed, and says whether any of that is new.
    pub(crate) fn show_wanted(&mut self, cx: &mut StepContext) -> StepResult<bool> {
        let mut wanted = std::mem::take(cx.indexes.activations.dormant.wanted.get_mut());
        wanted.retain(|(block, id)| self.0.entry(*block).or_default().wanted.insert(*id));
        for block in wanted.iter().map(|(block, _)| *block).collect::<BTreeSet<_>>() {
            let shown = self.0.entry(block).or_default();
            // Siblings must stand in order, so a block's members are added all at once.
            shown.hide(cx.tree, block)?;
            shown.show(cx, block)?;
        }
        Ok(!wanted.is_empty())
    }

    pub(crate) fn executions(&self) -> impl Iterator<Item = Id> {
        self.0.values().flat_map(|shown| shown.executions.iter().copied())
    }

    pub(crate) fn end(self, tree: &mut Tree) -> StepResult {
        self.0.into_iter().try_for_each(|(block, mut shown)| shown.hide(tree, block))
    }
}

impl Shown {
    fn positions(&self, cx: ReadContext, block: Id) -> StepResult<BTreeSet<usize>> {
        if self.wanted.contains(&block) {
            let all = cx.tree.get(block)?.dormant_block()?.sleepers();
            return Ok(all.map(|(position, _)| position).collect());
        }
        self.wanted.iter().filter_map(|id| position_with(cx, block, *id).transpose()).collect()
    }

    /// Puts the wanted members just before their block.
    fn show(&mut self, cx: &mut StepContext, block: Id) -> StepResult {
        let (at, positions) = (cx.locate(block)?, self.positions(cx.read(), block)?);
        let members = positions.iter().map(|position| codec::member(cx.read(), at, *position));
        let members = members.collect::<StepResult<Vec<_>>>()?;
        let state = cx.tree.edit_unrecorded(block)?.dormant_block_mut()?;
        state.shown = members.len() as u64;
        let is_withheld = state.is_withheld;
        for (id, mut execution) in members.into_iter().flatten() {
            if let Some(job) = execution.job_mut().ok().filter(|_| is_withheld) {
                job.status = job::Status::Withheld;
            }
            let is_member = execution.parent == at.parent;
            cx.tree.link(id, Box::new(execution))?;
            self.executions.push(id);
            if is_member {
                cx.tree.move_before(id, block)?;
            }
        }
        Ok(())
    }

    fn hide(&mut self, tree: &mut Tree, block: Id) -> StepResult {
        tree.edit_unrecorded(block)?.dormant_block_mut()?.shown = 0;
        self.executions.drain(..).rev().try_for_each(|id| tree.remove(id).map(drop))
    }
}
