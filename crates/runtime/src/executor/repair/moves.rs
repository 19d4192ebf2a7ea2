//! Cancelling tokens, and starting them before any element.

use std::collections::{BTreeMap, BTreeSet};

use thresher_data_plane::Map;
use thresher_model::{EdgeId, MAX_NAME, Node, NodeId, Process};

use super::select;
use crate::executor::iteration::{self, inspect};
use crate::executor::mend::mend;
use crate::executor::{flow, scope};
use crate::machine::prelude::*;
use crate::{RefusalKind, StartPoint, Step};

/// Whether a token can get from an open scope to a start point.
pub(crate) fn check_start_point(process: &Process, point: &StartPoint, open: NodeId) -> StepResult {
    let (element, id) = (&point.element, process.id());
    let Some(node) = process.find(element).filter(|it| *it != NodeId::PROCESS) else {
        return failed(format!("process `{id}` has no element `{element}`"));
    };
    let repeats =
        |scope: &NodeId| process[*scope].activity().is_some_and(|it| it.marker().is_some());
    if let Some(scope) = process.around(node).take_while(|it| *it != open).find(repeats) {
        let scope = &process[scope].id;
        return failed(format!(
            "`{element}` is inside `{scope}`, which repeats; name an open iteration of it, or start before it"
        ));
    }
    if let Some(timer) = point.due.keys().find(|timer| process.find(timer).is_none()) {
        return failed(format!("process `{id}` has no timer `{timer}`"));
    }
    if point.holder.as_ref().is_some_and(|name| name.is_empty() || name.len() > MAX_NAME) {
        return failed(format!("the holder of `{element}` needs a name of 1 to {MAX_NAME} bytes"));
    }
    write::check_variables(&point.locals).or_else(|refusal| failed(refusal.to_string()))
}

/// Starts a token for each point in an open scope, or on the sub-process that is around it. That
/// goes on with the points inside it once it has opened.
pub(crate) fn open_towards(
    cx: &mut StepContext,
    scope: ExecutionRef,
    points: Vec<StartPoint>,
) -> StepResult {
    open_in_place_of(cx, scope, points, &BTreeSet::new())
}

fn open_in_place_of(
    cx: &mut StepContext,
    scope: ExecutionRef,
    points: Vec<StartPoint>,
    cancelled: &BTreeSet<Id>,
) -> StepResult {
    let mut tokens = Vec::<(NodeId, bool, Vec<StartPoint>)>::new();
    for point in points {
        let target =
            scope.process.find(&point.element).ok_or(broken("a start point has no element"))?;
        let mut path = [target].into_iter().chain(scope.process.around(target));
        let child = path.find(|it| scope.process[*it].parent == Some(scope.node_id));
        let child = child.ok_or(broken("a start point is outside its scope"))?;
        match tokens
            .iter_mut()
            .find(|(node, is_target, _)| *node == child && !is_target && child != target)
        {
            Some((.., inside)) => inside.push(point),
            None => tokens.push((child, child == target, vec![point])),
        }
    }
    // A token at a join takes a flow that the others leave free.
    tokens.sort_by_key(|(node, ..)| flow::is_join(&scope.process[*node]));
    for (node, is_target, start_points) in tokens {
        let source = start_points.first().and_then(|it| scope.process.find(it.after.as_ref()?));
        let own = start_points
            .first()
            .filter(|_| is_target)
            .map(|it| it.locals.clone())
            .unwrap_or_default();
        let operator_changes =
            Some(Box::new(OperatorChanges { start_points, ..OperatorChanges::default() }));
        let phase = flow_into_join(cx.tree, scope, (source, node), cancelled)
            .map_or(Phase::Entering, |via| Phase::Joining(Some(via)));
        let token =
            Execution { operator_changes, ..flow::token(node, phase, StepCount::AFTER_WAIT) };
        let id = flow::place(cx, scope.id, token)?;
        own.iter().try_for_each(|(name, value)| mend(cx, id, name, Some(value.clone())))?;
    }
    Ok(())
}

/// The flow by which a token that is put before a joining gateway arrives there: the one from its
/// source, and else if possible one on which no other token waits or can still come.
fn flow_into_join(
    tree: &Tree,
    scope: ExecutionRef,
    (source, join): (Option<NodeId>, NodeId),
    cancelled: &BTreeSet<Id>,
) -> Option<EdgeId> {
    let (process, node) = (scope.process, &scope.process[join]);
    node.gateway().filter(|_| flow::is_join(node))?;
    let (mut filled, mut awaited, mut unvisited) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for (_, token) in tree.children(scope.id).filter(|(id, _)| !cancelled.contains(id)) {
        match token.phase {
            Phase::Joining(via) if token.node == join => filled.extend(via),
            _ if token.role == Role::Token && token.keeps_parent_open() => {
                unvisited.push(token.node)
            }
            _ => {}
        }
    }
    let mut visited = BTreeSet::from([join]);
    while let Some(next) = unvisited.pop() {
        if visited.insert(next) {
            let Node { outgoing, boundaries, link, .. } = &process[next];
            awaited.extend(outgoing.iter().copied());
            unvisited.extend(outgoing.iter().map(|edge| process[*edge].target));
            unvisited.extend(boundaries.iter().chain(link));
        }
    }
    let is_from_elsewhere = |edge: &EdgeId| Some(process[*edge].source) != source;
    let rank = |it: &EdgeId| (is_from_elsewhere(it), filled.contains(it), awaited.contains(it));
    node.incoming.iter().copied().min_by_key(rank)
}

pub(super) fn apply(
    cx: &mut StepContext,
    instance: ExecutionRef,
    cancel: &[Step],
    start: Vec<StartPoint>,
    variables: &Map,
    skips_listeners: bool,
) -> CommandResult {
    write::check_variables(variables)?;
    if cancel.is_empty() && start.is_empty() {
        return Err(
            RefusalKind::Invalid.because("a move needs something to cancel, or a place to start")
        );
    }
    let mut cancelled = BTreeSet::new();
    for step in cancel {
        let is_own =
            |it: &Execution| it.enclosing.instance == instance.id && it.role != Role::Listener;
        for id in select::in_one_iteration(cx, instance, step, is_own)? {
            if !is_own(cx.tree.get(id)?) || id == instance.id {
                return Err(RefusalKind::Invalid
                    .because("only a token of the instance itself can be cancelled"));
            }
            cancelled.insert(id);
        }
    }
    let mut starts = BTreeMap::<Id, Vec<StartPoint>>::new();
    for mut point in start {
        point.skips_listeners |= skips_listeners;
        iteration::repair::bring_in(cx, &point.element, &point.ordinals)?;
        for scope in scopes_for(cx, instance, &point, &cancelled)? {
            check_start_point(instance.process, &point, cx.tree.get(scope)?.node)?;
            check_not_iterating(cx, scope, &point, &cancelled)?;
            starts.entry(scope).or_default().push(point.clone());
        }
    }
    for writer in starts.keys().copied().chain(starts.is_empty().then_some(instance.id)) {
        let writer = cx.locate(writer)?;
        variables
            .iter()
            .try_for_each(|(name, value)| write::assign(cx, writer, name, value, false))?;
    }
    for (scope, points) in starts {
        open_in_place_of(cx, cx.locate(scope)?, points, &cancelled)?;
    }
    Ok(cancel_all(cx, instance, cancelled, skips_listeners)?)
}

/// A second token would do every item again, where the operator most likely means to add one.
fn check_not_iterating(
    cx: &StepContext,
    scope: Id,
    point: &StartPoint,
    cancelled: &BTreeSet<Id>,
) -> CommandResult {
    let target = cx.locate(scope)?.process.find(&point.element);
    let is_iterating = |(id, it): (Id, &Execution)| {
        Some(it.node) == target && it.activation().is_ok() && !cancelled.contains(&id)
    };
    if cx.tree.children(scope).any(is_iterating) {
        return Err(RefusalKind::Invalid.because(format!(
            "`{}` is iterating, and would do every item again; retry an iteration, or cancel it in \
             the same move",
            point.element
        )));
    }
    Ok(())
}

/// The innermost open scopes in which a point starts: one, or one in each iteration in which
/// something is cancelled.
fn scopes_for(
    cx: &StepContext,
    instance: ExecutionRef,
    point: &StartPoint,
    cancelled: &BTreeSet<Id>,
) -> CommandResult<BTreeSet<Id>> {
    let target = instance.process.find(&point.element).unwrap_or(NodeId::PROCESS);
    let around: Vec<_> = instance.process.around(target).collect();
    let is_way = |id: Id, it: &Execution| {
        around.contains(&it.node)
            && it.phase == Phase::Working
            && (it.scope().is_ok() || it.activation().is_ok())
            && !cancelled.contains(&id)
    };
    let mut tops = BTreeSet::new();
    for &id in cancelled {
        let at = cx.locate(id)?;
        if matches!(at.role, Role::Iteration(_)) && !cancelled.contains(&at.parent()?) {
            return Err(RefusalKind::Invalid.because(format!(
                "a move cannot leave an iteration of `{}`; skip or retry the iteration, or move the \
                 whole activity",
                at.node.id
            )));
        }
        let outer = cx.tree.local_lineage(id).skip(1);
        match outer.into_iter().find(|(_, it)| matches!(it.role, Role::Iteration(_))) {
            Some((iteration, it)) if is_way(iteration, it) => tops.extend([iteration]),
            Some(_) => {
                let element = &point.element;
                return Err(RefusalKind::Invalid.because(format!(
                    "`{element}` is outside the iteration, and a move stays in it"
                )));
            }
            None => {}
        }
    }
    tops.extend(tops.is_empty().then_some(instance.id));
    let descend = |mut current: Id| loop {
        let is_iterated = cx.tree.get(current)?.activation().is_ok();
        let fits = |id: Id| {
            let own = inspect::ordinals(cx.tree, id);
            !is_iterated
                || (0..point.ordinals.len()).any(|end| own.ends_with(&point.ordinals[..=end]))
        };
        let ways = cx.tree.children(current).filter(|(id, it)| {
            is_way(*id, it) && !matches!(it.role, Role::Process(_)) && fits(*id)
        });
        let mut ways: Vec<_> = ways.map(|(id, _)| id).collect();
        let has_cancelled =
            |way: &Id| cancelled.iter().any(|it| cx.tree.lineage(*it).any(|(id, _)| id == *way));
        if ways.len() > 1 && ways.iter().any(has_cancelled) {
            ways.retain(has_cancelled);
        }
        match ways[..] {
            [] if is_iterated => return Ok(cx.locate(current)?.parent()?),
            [] => return Ok(current),
            [only] => current = only,
            _ => {
                return Err(select::ambiguous(
                    ways.len(),
                    &format!("the scope of `{}`", point.element),
                ));
            }
        }
    };
    tops.into_iter().map(descend).collect()
}

/// Cancels tokens, and in their place each scope that they would leave empty.
fn cancel_all(
    cx: &mut StepContext,
    instance: ExecutionRef,
    mut cancelled: BTreeSet<Id>,
    skips_listeners: bool,
) -> StepResult {
    let mut lost = BTreeMap::<Id, u32>::new();
    let mut unvisited: Vec<_> = cancelled.iter().copied().collect();
    while let Some(id) = unvisited.pop() {
        let Some(parent) = cx.tree.get(id)?.parent.filter(|_| id != instance.id) else { continue };
        let (scope, count) = (cx.tree.get(parent)?, lost.entry(parent).or_default());
        *count += 1;
        if scope.scope().is_ok()
            && *count >= scope.links.open_children()
            && cancelled.insert(parent)
        {
            unvisited.push(parent);
        }
    }
    for id in cancelled.iter().filter(|_| skips_listeners) {
        cx.tree.edit(*id)?.operator_changes.get_or_insert_default().ends_without_listeners = true;
    }
    if cancelled.contains(&instance.id) {
        if instance.id == Id::ROOT {
            super::set_suspended(cx, false)?;
        }
        scope::set_outcome(cx.tree, instance, Outcome::Cancelled)?;
        return teardown::clear(cx, instance.id);
    }
    let is_outermost =
        |id: &&Id| !cx.tree.lineage(**id).skip(1).any(|(it, _)| cancelled.contains(&it));
    let outermost: Vec<_> = cancelled.iter().filter(is_outermost).copied().collect();
    outermost.into_iter().try_for_each(|id| teardown::terminate(cx, id))
}
