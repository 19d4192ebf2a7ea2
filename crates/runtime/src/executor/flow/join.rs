//! Nodes that need several tokens.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;
use thresher_data_plane::Value;
use thresher_model::{EdgeId, Formula, GatewayKind, Node, NodeId};

use crate::machine::prelude::*;

/// The name under which a complex gateway's condition reads how many tokens have come.
const ACTIVATION_COUNT: &str = "activationCount";

type Tokens = SmallVec<[Id; 4]>;

/// Where tokens are, as far as joins need to know.
#[derive(Debug, Default)]
pub(crate) struct JoinIndex {
    /// By scope, join and the flow that they came by. One with no flow marks a complex gateway
    /// that has fired.
    waiting: BTreeSet<(Id, NodeId, Option<EdgeId>, Id)>,
    /// By scope and parallel join: those that an operator has put there, and that stand for any flow.
    unbound: BTreeSet<(Id, NodeId, Id)>,
    /// Tokens by scope and node, only in scopes that have an inclusive or complex join.
    token_counts: BTreeMap<(Id, NodeId), u32>,
}

impl JoinIndex {
    fn on(&self, scope: Id, join: NodeId, via: Option<EdgeId>) -> impl Iterator<Item = Id> {
        let range = (scope, join, via, Id::ROOT)..=(scope, join, via, Id::MAX);
        self.waiting.range(range).map(|entry| entry.3)
    }

    fn at(&self, scope: Id, join: NodeId) -> impl Iterator<Item = Id> {
        let from = self.waiting.range((scope, join, None, Id::ROOT)..);
        let own = from.take_while(move |entry| (entry.0, entry.1) == (scope, join));
        own.map(|entry| entry.3).chain(self.unbound_at(scope, join))
    }

    fn unbound_at(&self, scope: Id, join: NodeId) -> impl Iterator<Item = Id> {
        self.unbound.range((scope, join, Id::ROOT)..=(scope, join, Id::MAX)).map(|entry| entry.2)
    }

    fn occupied(&self, scope: Id) -> impl Iterator<Item = NodeId> {
        let from = self.token_counts.range((scope, NodeId::PROCESS)..);
        from.take_while(move |(key, _)| key.0 == scope).map(|(key, _)| key.1)
    }
}

pub(crate) fn is_join(node: &Node) -> bool {
    let is_parallel = matches!(node.gateway(), Some(GatewayKind::Parallel));
    (is_parallel && node.incoming.len() > 1)
        || node.is_inclusive_join()
        || node.activity().is_some_and(|activity| activity.start_quantity > 1)
}

fn inclusive_joins<'e>(at: ExecutionRef<'e>) -> &'e [NodeId] {
    at.node.parent.map_or(&[], |scope| &at.process[scope].container.inclusive_joins)
}

/// The phase of a token that joins care about.
fn tracked_phase(tree: &Tree, at: ExecutionRef) -> StepResult<Option<Phase>> {
    if at.role != Role::Token || (inclusive_joins(at).is_empty() && !is_join(at.node)) {
        return Ok(None);
    }
    let phase = tree.get(at.id)?.phase;
    Ok(Some(phase).filter(|phase| !matches!(phase, Phase::Compensable | Phase::Compensating(_))))
}

pub(crate) fn register_token(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let Some(phase) = tracked_phase(cx.tree, at)? else { return Ok(()) };
    let scope = at.parent()?;
    if let Phase::Joining(via) = phase {
        let is_unbound = matches!(at.node.gateway(), Some(GatewayKind::Parallel))
            && cx.tree.get(at.id)?.start_points().iter().any(|point| point.after.is_none());
        match is_unbound {
            true => cx.indexes.joins.unbound.insert((scope, at.node_id, at.id)),
            false => cx.indexes.joins.waiting.insert((scope, at.node_id, via, at.id)),
        };
    }
    if !inclusive_joins(at).is_empty() && phase != Phase::Joining(None) {
        *cx.indexes.joins.token_counts.entry((scope, at.node_id)).or_default() += 1;
    }
    Ok(())
}

/// Removes a token from the index, and says whether it was there.
pub(crate) fn forget_token(cx: &mut StepContext, at: ExecutionRef) -> StepResult<bool> {
    let Some(phase) = tracked_phase(cx.tree, at)? else { return Ok(false) };
    let scope = at.parent()?;
    if let Phase::Joining(via) = phase {
        cx.indexes.joins.waiting.remove(&(scope, at.node_id, via, at.id));
        cx.indexes.joins.unbound.remove(&(scope, at.node_id, at.id));
    }
    if phase != Phase::Joining(None)
        && let Some(count) = cx.indexes.joins.token_counts.get_mut(&(scope, at.node_id))
    {
        *count -= 1;
        if *count == 0 {
            cx.indexes.joins.token_counts.remove(&(scope, at.node_id));
        }
    }
    Ok(true)
}

/// Forgets a token, and has the joins that may have waited for it test again.
pub(crate) fn unregister_token(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if !forget_token(cx, at)? {
        return Ok(());
    }
    for join in inclusive_joins(at) {
        let first = cx.indexes.joins.at(at.parent()?, *join).next();
        first.map_or(Ok(()), |waiting| cx.schedule(waiting, Priority::Normal))?;
    }
    Ok(())
}

/// The step of a token that waits at a join: it goes on if the join has what it needs.
pub(crate) fn test_join(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let scope = at.parent()?;
    if let Some(activity) = at.node.activity() {
        let needed = activity.start_quantity as usize;
        let tokens: Tokens = cx.indexes.joins.at(scope, at.node_id).take(needed).collect();
        return if tokens.len() == needed { fire(cx, at, &tokens) } else { Ok(()) };
    }
    let oldest_on =
        |edge: EdgeId| Some((edge, cx.indexes.joins.on(scope, at.node_id, Some(edge)).next()?));
    if !at.node.is_inclusive_join() {
        let mut unbound = cx.indexes.joins.unbound_at(scope, at.node_id);
        let token_for = |edge: &EdgeId| oldest_on(*edge).map(|it| it.1).or_else(|| unbound.next());
        let all: Option<Tokens> = at.node.incoming.iter().rev().map(token_for).collect();
        drop(unbound);
        return all.map_or(Ok(()), |tokens| fire(cx, at, &tokens));
    }
    if at.node.activation_condition().is_none() && has_a_straggler(cx, at)? {
        return Ok(());
    }
    let (filled, tokens): (Vec<EdgeId>, Tokens) =
        at.node.incoming.iter().filter_map(|edge| oldest_on(*edge)).unzip();
    match at.node.activation_condition() {
        Some(condition) => test_complex(cx, at, condition, filled, &tokens),
        None if awaits_others(cx, at, &filled)? => Ok(()),
        None => fire(cx, at, &tokens),
    }
}

/// A quick test for the usual reason to wait, which keeps a wide join linear: a token whose only
/// way leads straight to an empty flow of the join.
fn has_a_straggler(cx: &StepContext, at: ExecutionRef) -> StepResult<bool> {
    const TOKENS_TRIED: usize = 4;
    const LONGEST_WAY: usize = 64;
    let scope = at.parent()?;
    let only_way =
        |node: NodeId| match (&at.process[node].outgoing[..], &at.process[node].boundaries[..]) {
            ([edge], []) => Some(*edge),
            _ => None,
        };
    let others = cx.indexes.joins.occupied(scope).filter(|node| *node != at.node_id);
    Ok(others.take(TOKENS_TRIED).any(|node| {
        let way = std::iter::successors(only_way(node), |edge| only_way(at.process[*edge].target));
        let arrival = way.take(LONGEST_WAY).find(|edge| at.process[*edge].target == at.node_id);
        arrival
            .is_some_and(|edge| cx.indexes.joins.on(scope, at.node_id, Some(edge)).next().is_none())
    }))
}

/// Whether a token can still reach an empty flow, and could not as well reach a filled one.
fn awaits_others(cx: &StepContext, at: ExecutionRef, filled: &[EdgeId]) -> StepResult<bool> {
    let reaches = |node: NodeId, edge: &EdgeId| at.process[*edge].upstream.contains(node);
    Ok(cx.indexes.joins.occupied(at.parent()?).any(|node| {
        at.node.incoming.iter().any(|edge| reaches(node, edge))
            && !filled.iter().any(|edge| reaches(node, edge))
    }))
}

fn test_complex(
    cx: &mut StepContext,
    at: ExecutionRef,
    condition: &Formula,
    filled: Vec<EdgeId>,
    tokens: &[Id],
) -> StepResult {
    let scope = at.parent()?;
    let fired = cx.indexes.joins.on(scope, at.node_id, None).next();
    if let Some(fired) = fired {
        return reset_complex(cx, at, fired, &filled, tokens);
    }
    let count = cx.indexes.joins.at(scope, at.node_id).count();
    let overlay = |name: &str| (name == ACTIVATION_COUNT).then(|| Value::from(count));
    if !cx.evaluator(at.id).under(&overlay).test("activation condition", condition)? {
        return Ok(());
    }
    let mark = Execution::new(at.node_id, Role::Token, Phase::Joining(None));
    super::place(cx, scope, Execution { state: ExecutorState::FiredGateway(filled), ..mark })?;
    fire(cx, at, tokens)
}

/// Absorbs a late token from each flow that the firing did without, once all have come.
fn reset_complex(
    cx: &mut StepContext,
    at: ExecutionRef,
    mark: Id,
    filled: &[EdgeId],
    tokens: &[Id],
) -> StepResult {
    let ExecutorState::FiredGateway(used) = &cx.tree.get(mark)?.state else { return Ok(()) };
    let is_late = |(edge, _): &(&EdgeId, &Id)| !used.contains(edge);
    let late: Tokens = filled.iter().zip(tokens).filter(is_late).map(|(_, id)| *id).collect();
    let served: Vec<_> = at
        .node
        .incoming
        .iter()
        .copied()
        .filter(|edge| used.contains(edge) || filled.contains(edge))
        .collect();
    if awaits_others(cx, at, &served)? {
        return Ok(());
    }
    late.into_iter().chain([mark]).try_for_each(|id| teardown::terminate(cx, id))
}

/// Replaces waiting tokens by one that enters the node.
fn fire(cx: &mut StepContext, at: ExecutionRef, tokens: &[Id]) -> StepResult {
    let step_count = cx.tree.get(at.id)?.step_count;
    lifecycle::check_budget(cx, step_count)?;
    super::place(cx, at.parent()?, super::token(at.node_id, Phase::Entering, step_count))?;
    tokens.iter().try_for_each(|id| teardown::terminate(cx, *id))?;
    // The tokens that still wait may be enough to fire again.
    let next = cx.indexes.joins.at(at.parent()?, at.node_id).next();
    next.map_or(Ok(()), |next| cx.schedule(next, Priority::Normal))
}
