//! Compensating completed activities.
//!
//! A compensable activity stays in the tree after it completes, with its frame and its compensable
//! children, so its handler runs inside it and reads its data as it was left.

use thresher_data_plane::{Map, Name};
use thresher_model::NodeId;

use super::pending_throw::{self, PendingThrow};
use crate::TokenState;
use crate::executor::flow;
use crate::machine::prelude::*;

const STARTS_PER_STEP: usize = 256;

/// Runs the compensation handler of a completed execution.
pub(crate) struct Compensation;

impl Executor for Compensation {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        let Some(handler) = dispatch::compensation_handler(at) else {
            return compensate(cx, at.id, at.id, None);
        };
        let declared = &at.process[handler];
        let mut starts = at.node.container.event_starts.iter().copied();
        let start = starts.find(|start| at.process[*start].parent == Some(handler));
        let state = start
            .filter(|_| declared.is_event_sub_process())
            .map_or(ExecutorState::Idle, ExecutorState::Triggered);
        let token = flow::token(handler, Phase::Entering, cx.cause.plus(1));
        flow::place(cx, at.id, Execution { state, ..token }).map(drop)
    }

    fn resume(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        match cx.tree.get(at.id)?.links.open_children() {
            0 => teardown::terminate(cx, at.id),
            _ => Ok(()),
        }
    }

    fn awaits(&self) -> TokenState {
        TokenState::Hosting
    }

    fn cancel(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        let Phase::Compensating(throw) = cx.tree.get(at.id)?.phase else { return Ok(()) };
        // The throw that asked for this may have been interrupted meanwhile.
        let Ok((running, _)) = progress(cx.tree, throw) else { return Ok(()) };
        *running = running.saturating_sub(1);
        if *running == 0 { cx.schedule(throw, Priority::Normal) } else { Ok(()) }
    }
}

fn progress(tree: &mut Tree, throw: Id) -> StepResult<(&mut u64, &mut Option<Id>)> {
    match tree.edit(throw)?.pending_throw_mut()? {
        PendingThrow::Compensate { running, next, .. } => Ok((running, next)),
        _ => Err(broken("a compensation belongs to another kind of throw")),
    }
}

/// Gives `owner` a child until what has completed in `scope` is compensated.
pub(crate) fn compensate(
    cx: &mut StepContext,
    owner: Id,
    scope: Id,
    only: Option<NodeId>,
) -> StepResult {
    let throw = PendingThrow::Compensate { scope, only, running: 0, next: None };
    pending_throw::send(cx, owner, throw, Map::new(), Priority::Normal)
}

/// A throw of compensation. From an event sub-process it also reaches the scope around that.
pub(crate) fn throw(
    cx: &mut StepContext,
    at: ExecutionRef,
    activity: Option<&Name>,
    wait: bool,
) -> StepResult {
    let only = activity.and_then(|id| at.process.find(id));
    let scope = cx.locate(at.parent()?)?;
    let owner = if wait { at.id } else { scope.id };
    compensate(cx, owner, scope.id, only)?;
    if scope.node.is_event_sub_process() {
        compensate(cx, owner, scope.parent()?, only)?;
    }
    Ok(())
}

/// Starts to compensate the latest children, as far back as none of them led to another. Says
/// whether there were any.
pub(super) fn start_batch(
    cx: &mut StepContext,
    throw: ExecutionRef,
    scope: Id,
    only: Option<NodeId>,
    from: Option<Id>,
) -> StepResult<bool> {
    let Ok(scope) = cx.locate(scope) else { return Ok(false) };
    let together = dispatch::compensates_in_parallel(scope);
    let (mut batch, mut later, mut rest) = (Vec::new(), Vec::new(), None);
    let last = cx.tree.get(scope.id)?.links.last_child();
    let from = from.filter(|id| cx.tree.find(*id).is_some()).or(last);
    for (id, child) in cx.tree.siblings_backward(from) {
        if child.phase != Phase::Compensable
            || id > throw.id
            || only.is_some_and(|it| it != child.node)
        {
            continue;
        }
        if together && batch.len() == STARTS_PER_STEP {
            rest = Some(id);
            break;
        }
        if together {
            batch.push(id);
            continue;
        }
        if later.contains(&child.node) {
            rest.get_or_insert(id);
            break;
        }
        let reach = scope.process[child.node].compensable.as_ref();
        if !later.iter().any(|node| reach.is_some_and(|reach| reach.contains(*node))) {
            batch.push(id);
        } else {
            rest.get_or_insert(id);
        }
        later.push(child.node);
    }
    let (running, next) = progress(cx.tree, throw.id)?;
    (*running, *next) = (running.saturating_add(batch.len() as u64), rest);
    for id in &batch {
        cx.tree.set_phase(*id, Phase::Compensating(throw.id))?;
        Compensation.start(cx, cx.locate(*id)?)?;
    }
    if together && rest.is_some() {
        cx.schedule(throw.id, Priority::Normal)?;
    }
    Ok(!batch.is_empty())
}
