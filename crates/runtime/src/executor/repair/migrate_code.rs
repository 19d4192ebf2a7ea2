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

/// Turns how many listeners have run, and which later ones have, into the same for the new list.
/// None runs twice, and none that was still to come is passed over.
fn carry_done_over<T: PartialEq>(old: &[T], new: &[T], done: &mut usize, early: &mut Vec<usize>) {
    let (have_run, to_come): (Vec<_>, Vec<_>) =
        (0..old.len()).partition(|position| position < done || early.contains(position));
    let found = |position: &usize| find_again(old, *position, new);
    *early = have_run.iter().filter_map(found).collect();
    // What is new before one that has run is past, unless it may replace the one that was next.
    let past = early.iter().max().map_or(0, |last| last + 1);
    *done = match to_come.first().map(found) {
        None => ALL,
        Some(None) => 0,
        Some(Some(_)) => to_come.iter().filter_map(found).fold(past, usize::min),
    };
    while early.contains(done) {
        *done += 1;
    }
    early.retain(|position| position > done);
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
    let recount = |event, done: &mut usize, early: &mut Vec<usize>| {
        let new = of(at.process, at.node, &new_flows, event);
        carry_done_over(&of(plan.old, old, &old_flows, event), &new, done, early);
    };
    match &mut progress.reached {
        Some((event, done)) => recount(*event, done, &mut progress.done_early),
        // The listeners of its start are past, though it had none.
        none => *none = has_begun.then_some((ListenerEvent::Start, ALL)),
    }
    if let Some(task) = &mut progress.task
        && let Some(event) = task.events.front()
    {
        recount(*event, &mut task.done, &mut task.done_early);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The listeners of the last list that are left to run, where `done` of the first have.
    fn left(lists: &[&str], mut done: usize) -> String {
        let mut early = Vec::new();
        for pair in lists.windows(2) {
            carry_done_over(pair[0].as_bytes(), pair[1].as_bytes(), &mut done, &mut early);
        }
        let last = lists[lists.len() - 1].char_indices().skip(done);
        last.filter(|(position, _)| !early.contains(position)).map(|(_, it)| it).collect()
    }

    #[test]
    fn no_listener_runs_twice_and_none_that_was_still_to_come_is_passed_over() {
        assert_eq!(left(&["abc", "bc"], 1), "bc");
        assert_eq!(left(&["abc", "xaybc"], 1), "ybc");
        assert_eq!(left(&["abc", "bac"], 1), "bc");
        assert_eq!(left(&["abc", "bca", "cab"], 1), "cb");
        assert_eq!(left(&["abc", "xac"], 1), "xc");
        assert_eq!(left(&["aac", "aac"], 1), "ac");
        assert_eq!(left(&["ab", "x"], 1), "x");
        assert_eq!(left(&["ab", "xyz"], 2), "");
    }
}
