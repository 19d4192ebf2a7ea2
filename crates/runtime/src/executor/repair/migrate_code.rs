//! Carries what an execution's code has done over to another model.
//!
//! Listeners are counted by position and calls are known by their place in a file, and a new model
//! moves both. So each is found again by what it says. Code that has changed is run anew, since an
//! answer to the old code is none to the new.

use thresher_data_plane::Map;
use thresher_model::expression::Callee;
use thresher_model::{EdgeId, Listener, ListenerEvent, Node, NodeId, Process};

use super::migrate::Plan;
use crate::executor::task::callout::STALE_SITE;
use crate::executor::task::listeners::{self, ALL};
use crate::machine::code;
use crate::machine::prelude::*;

/// What a call says. A topic that is made of its element's id is no part of that.
fn signature(node: &Node, callee: &Callee) -> (String, Map) {
    let topic = callee.alias.as_ref().unwrap_or(&callee.topic);
    let own = topic.strip_prefix(&*node.id).filter(|rest| rest.is_empty() || rest.starts_with(':'));
    (own.unwrap_or(topic).to_owned(), callee.headers.clone())
}

/// The calls that an execution at a node can make, each with its site.
fn calls(process: &Process, node: NodeId) -> Vec<((String, Map), u64)> {
    let node = &process[node];
    let of_flows = node.outgoing.iter().map(|edge| &process[*edge].flow).flat_map(|flow| {
        flow.condition.iter().chain(flow.listeners.iter().map(|listener| &listener.code))
    });
    let callees = node.formulas().chain(of_flows).flat_map(|formula| formula.callees());
    callees.map(|callee| (signature(node, &callee), callee.site)).collect()
}

/// The position in `new` of the item at a position in `old`. Equal ones keep their order.
fn find_again<T: PartialEq>(old: &[T], position: usize, new: &[T]) -> Option<usize> {
    let wanted = old.get(position)?;
    let earlier = old[..position].iter().filter(|it| *it == wanted).count();
    new.iter().enumerate().filter(|(_, it)| *it == wanted).nth(earlier).map(|(found, _)| found)
}

/// What each listener says.
fn signatures<'l>(node: &Node, all: impl Iterator<Item = &'l Listener>) -> Vec<Vec<(String, Map)>> {
    let of = |listener: &Listener| match &listener.code.callees()[..] {
        [] => vec![(listener.code.to_string(), Map::new())],
        callees => callees.iter().map(|callee| signature(node, callee)).collect(),
    };
    all.map(of).collect()
}

/// How many of the new listeners count as done: those up to the last that has run, but none that
/// was still to come.
fn count_done<T: PartialEq>(old: &[T], done: usize, new: &[T]) -> usize {
    if done >= old.len() {
        return ALL;
    }
    let found = |position| find_again(old, position, new);
    let past = (0..done).filter_map(found).max().map_or(0, |last| last + 1);
    (done..old.len()).filter_map(found).fold(past, usize::min)
}

/// `at` is in the new model already, and was at `old`.
pub(super) fn carry_over(
    cx: &mut StepContext,
    at: ExecutionRef,
    plan: &Plan,
    old: NodeId,
) -> StepResult {
    let execution = cx.tree.get(at.id)?;
    let has_begun = execution.phase == Phase::Working && listeners::apply_to(at);
    if execution.code.is_none() && !has_begun {
        return Ok(());
    }
    carry_listeners_over(cx.tree, at, plan, old, has_begun)?;
    let (said, sites): (Vec<_>, Vec<_>) = calls(plan.old, old).into_iter().unzip();
    let (says, new_sites): (Vec<_>, Vec<_>) = calls(at.process, at.node_id).into_iter().unzip();
    let moved = |site: u64| {
        new_sites.get(find_again(&said, sites.iter().position(|it| *it == site)?, &says)?).copied()
    };
    let answers = &mut code::state(cx.tree, at.id)?.answers;
    answers.retain_mut(|answer| moved(answer.site).map(|site| answer.site = site).is_some());
    let callouts = cx.tree.children(at.id).filter(|(_, child)| child.role == Role::Callout);
    for id in callouts.map(|(id, _)| id).collect::<Vec<_>>() {
        let callout = cx.tree.edit(id)?;
        let (has_failed, job) = (callout.incident.is_some(), callout.job_mut()?);
        match job.callee().and_then(|callee| moved(callee.site)) {
            Some(site) => job.set_site(site),
            // It waits for its retry, like any failed step.
            None if has_failed => job.set_site(STALE_SITE),
            None => teardown::terminate(cx, id)?,
        }
    }
    Ok(())
}

fn carry_listeners_over(
    tree: &mut Tree,
    at: ExecutionRef,
    plan: &Plan,
    old: NodeId,
    has_begun: bool,
) -> StepResult {
    let old = &plan.old[old];
    let progress = &mut code::state(tree, at.id)?.listeners;
    let old_flows: Vec<_> = progress.take_flows(old).collect();
    let new_flows: Vec<_> = old_flows.iter().filter_map(|edge| plan.edge(*edge)).collect();
    let of = |process: &Process, node: &Node, flows: &[EdgeId], event| match event {
        ListenerEvent::Take => {
            signatures(node, flows.iter().flat_map(|edge| &process[*edge].flow.listeners))
        }
        _ => signatures(node, listeners::of(node.listeners(), event)),
    };
    let recount = |event, done: &mut usize| {
        let new = of(at.process, at.node, &new_flows, event);
        *done = count_done(&of(plan.old, old, &old_flows, event), *done, &new);
    };
    match &mut progress.reached {
        Some((event, done)) => recount(*event, done),
        // The listeners of its start are past, though it had none.
        none => *none = has_begun.then_some((ListenerEvent::Start, ALL)),
    }
    if let Some(task) = &mut progress.task
        && let Some(event) = task.events.front()
    {
        recount(*event, &mut task.done);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_listener_that_was_still_to_come_is_passed_over() {
        let done = |old: &str, done, new: &str| count_done(old.as_bytes(), done, new.as_bytes());
        assert_eq!(done("abc", 1, "bc"), 0);
        assert_eq!(done("abc", 1, "xaybc"), 2);
        assert_eq!(done("abc", 1, "bac"), 0);
        assert_eq!(done("aac", 1, "aac"), 1);
        assert_eq!(done("ab", 1, "x"), 0);
        assert_eq!(done("ab", 2, "xyz"), ALL);
    }
}
