//! Embedded, event and ad-hoc sub-processes, and transactions.

use thresher_data_plane::List;
use thresher_model::{AdHoc, NodeId, SubProcessKind};

use super::scope::{AdHocState, ScopeState};
use super::{event, flow, scope};
use crate::TokenState;
use crate::executor::repair;
use crate::machine::prelude::*;

pub(crate) struct SubProcess;

impl Executor for SubProcess {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        let points =
            cx.tree.get(at.id)?.start_points().iter().filter(|it| it.element != at.node.id);
        let points: Vec<_> = points.cloned().collect();
        let mut ad_hoc = ad_hoc(at).map(|declared| choose(cx, at, declared)).transpose()?;
        ad_hoc.iter_mut().filter(|_| !points.is_empty()).for_each(|state| state.pending.clear());
        let is_ad_hoc = ad_hoc.is_some();
        let has_none = ad_hoc.as_ref().is_some_and(|state| state.pending.is_empty());
        let execution = cx.tree.edit(at.id)?;
        let opened = ExecutorState::Scope(ScopeState { ad_hoc, ..ScopeState::default() });
        let trigger = std::mem::replace(&mut execution.state, opened);
        let (payload, step_count) =
            (std::mem::take(&mut execution.payload), execution.step_count.plus(1));
        event::listen(cx, at, &at.node.container.event_starts)?;
        if let ExecutorState::Triggered(start) = trigger {
            flow::place_triggered(cx, at.id, start, payload)?;
        } else if !points.is_empty() {
            repair::open_towards(cx, at, points)?;
        } else if !is_ad_hoc {
            for entry in &at.node.container.entries {
                flow::place(cx, at.id, flow::token(*entry, Phase::Entering, step_count))?;
            }
        }
        if has_none && self::ad_hoc(at).is_some_and(|declared| declared.waits_if_none) {
            return Ok(());
        }
        self.resume(cx, at)
    }

    fn resume(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        let execution = cx.tree.get(at.id)?;
        let step_count = execution.step_count.plus(1);
        if execution.links.open_children() > 0 {
            return Ok(());
        }
        let next = next_ad_hoc(cx.tree, at)?;
        if next.is_empty() {
            return lifecycle::finish(cx, at);
        }
        let mut tokens =
            next.into_iter().map(|node| flow::token(node, Phase::Entering, step_count));
        tokens.try_for_each(|token| flow::place(cx, at.id, token).map(drop))
    }

    fn awaits(&self) -> TokenState {
        TokenState::Hosting
    }
}

pub(crate) struct AdHocSubProcess;

impl Parent for AdHocSubProcess {
    fn child_committed(&self, cx: &mut StepContext, at: ExecutionRef, child: Id) -> StepResult {
        let child = cx.locate(child)?;
        let Some(declared) = ad_hoc(at).filter(|_| child.node.activity().is_some()) else {
            return flow::leave(cx, child);
        };
        let was_closed =
            cx.tree.get(at.id)?.scope()?.ad_hoc.as_ref().is_some_and(|state| state.closed);
        let evaluator = cx.evaluator(at.id);
        let test = |condition| evaluator.test("completion condition", condition);
        if !was_closed && !declared.completion.as_ref().map_or(Ok(false), test)? {
            return flow::leave(cx, child);
        }
        cx.tree.edit(at.id)?.scope_mut()?.ad_hoc.iter_mut().for_each(|state| state.closed = true);
        if !declared.await_remaining {
            scope::interrupt(cx, at, child.id)?;
        }
        emit::completed(cx, child);
        lifecycle::remove_or_keep(cx, child)
    }
}

fn ad_hoc<'e>(at: ExecutionRef<'e>) -> Option<&'e AdHoc> {
    if let SubProcessKind::AdHoc(declared) = at.node.sub_process()? { Some(declared) } else { None }
}

fn choose(cx: &StepContext, at: ExecutionRef, declared: &AdHoc) -> StepResult<Box<AdHocState>> {
    const WHAT: &str = "list of activities";
    let entries = &at.node.container.entries;
    let Some(formula) = &declared.chosen else {
        return Ok(Box::new(AdHocState { pending: entries.clone().into(), closed: false }));
    };
    let value = cx.evaluator(at.id).value(WHAT, formula)?;
    let none = List::new();
    let ids = value
        .as_list()
        .or(formula.as_callee().filter(|_| value.is_null()).map(|_| &none))
        .ok_or_else(|| expression_error(WHAT, formula, format!("it is {}", value.kind())))?;
    flow::check_room(cx, at.id, ids.len() as u64)?;
    let pending = ids.iter().map(|id| {
        let node = id.as_str().and_then(|id| at.process.find(id));
        let fault = || {
            expression_error(WHAT, formula, format!("`{id}` is no activity that can start here"))
        };
        node.filter(|node| entries.contains(node)).ok_or_else(fault)
    });
    Ok(Box::new(AdHocState { pending: pending.collect::<StepResult<_>>()?, closed: false }))
}

fn next_ad_hoc(tree: &mut Tree, at: ExecutionRef) -> StepResult<Vec<NodeId>> {
    let Some(declared) = ad_hoc(at) else { return Ok(Vec::new()) };
    let scope = tree.edit(at.id)?.scope_mut()?;
    let is_open = scope.is_open();
    let Some(state) = scope.ad_hoc.as_mut().filter(|state| is_open && !state.closed) else {
        return Ok(Vec::new());
    };
    let count = if declared.sequential { state.pending.len().min(1) } else { state.pending.len() };
    Ok(state.pending.drain(..count).collect())
}
