//! Tokens between nodes: which flows they take, and where they wait for each other.

mod join;

use smallvec::SmallVec;
use thresher_data_plane::Map;
use thresher_model::{EdgeId, GatewayKind, NodeId};

pub(crate) use self::join::{
    JoinIndex, forget_token, is_join, register_token, test_join, unregister_token,
};
use crate::machine::prelude::*;

/// Takes a completed token's outgoing flows.
pub(crate) fn leave(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let scope = at.parent()?;
    let taken = lifecycle::flows_to_take(cx, at, |cx| choose(cx, at))?;
    let copies = at.node.activity().map_or(1, |activity| activity.completion_quantity);
    let tokens = taken.len() as u64 * u64::from(copies);
    if tokens > 1 {
        // One takes the place of the token that leaves.
        check_room(cx, scope, tokens - 1)?;
    }
    emit::completed(cx, at);
    let execution = cx.tree.get(at.id)?;
    let (step_count, snapshot) = (execution.step_count.plus(1), execution.snapshot.clone());
    let mut arrive = |target, via: Option<EdgeId>| {
        let joins = via.is_some() && is_join(&at.process[target]);
        let phase = if joins { Phase::Joining(via) } else { Phase::Entering };
        let snapshot = if joins { Map::new() } else { snapshot.clone() };
        place(cx, scope, Execution { snapshot, ..token(target, phase, step_count) })
    };
    for &edge in &taken {
        for _ in 0..copies {
            arrive(at.process[edge].target, Some(edge))?;
        }
    }
    if let Some(catch) = at.node.link {
        arrive(catch, None)?;
    }
    lifecycle::remove_or_keep(cx, at)
}

pub(crate) fn check_room(cx: &StepContext, scope: Id, more: u64) -> StepResult {
    let limit = cx.env.limits.tokens;
    if u64::from(cx.tree.get(scope)?.links.open_children()) + more > u64::from(limit) {
        return failed(format!("its scope would hold more than the limit of {limit} tokens"));
    }
    Ok(())
}

pub(crate) fn token(node: NodeId, phase: Phase, step_count: StepCount) -> Execution {
    Execution { step_count, ..Execution::new(node, Role::Token, phase) }
}

/// Puts a token in a scope, and schedules it.
pub(crate) fn place(cx: &mut StepContext, scope: Id, token: Execution) -> StepResult<Id> {
    let id = cx.spawn(scope, token, Priority::Normal)?;
    let at = cx.locate(id)?;
    register_token(cx, at)?;
    Ok(id)
}

/// Puts a token on an event that has just happened, with the event's payload as its results.
pub(crate) fn place_triggered(
    cx: &mut StepContext,
    scope: Id,
    event: NodeId,
    payload: Map,
) -> StepResult<Id> {
    let token = token(event, Phase::Committing, cx.cause.plus(1));
    let id = place(cx, scope, Execution { payload, ..token })?;
    emit::started(cx, cx.locate(id)?);
    Ok(id)
}

/// The same, as a fork of the token that waited for the event.
pub(crate) fn fork_at_event(
    cx: &mut StepContext,
    from: ExecutionRef,
    event: NodeId,
    payload: Map,
) -> StepResult {
    let id = place_triggered(cx, from.parent()?, event, payload)?;
    cx.tree.edit(id)?.snapshot = cx.tree.get(from.id)?.snapshot.clone();
    Ok(())
}

fn choose(cx: &StepContext, at: ExecutionRef) -> StepResult<SmallVec<[EdgeId; 4]>> {
    let outgoing = &at.node.outgoing;
    let gateway = at.node.gateway();
    if matches!(gateway, Some(GatewayKind::Parallel)) {
        return Ok(outgoing.as_slice().into());
    }
    // The token has left its frame, so conditions see what the next element will.
    let evaluator = cx.evaluator(at.id).starting_at(at.parent()?);
    let (mut taken, mut default, mut some_condition_held) = (SmallVec::new(), None, false);
    for &edge in outgoing {
        let flow = &at.process[edge].flow;
        match &flow.condition {
            _ if flow.default => default = Some(edge),
            None => taken.push(edge),
            Some(condition) => {
                if evaluator
                    .test(format_args!("condition towards `{}`,", flow.target), condition)?
                {
                    taken.push(edge);
                    some_condition_held = true;
                }
            }
        }
        if matches!(gateway, Some(GatewayKind::Exclusive)) && !taken.is_empty() {
            return Ok(taken);
        }
    }
    taken.extend(default.filter(|_| !some_condition_held));
    if taken.is_empty() && !outgoing.is_empty() {
        return failed("no flow can be taken: every condition is false, and there is no default");
    }
    Ok(taken)
}
