//! Runs the listeners of elements, flows and user tasks. Each runs once, whatever fails after it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use thresher_data_plane::Map;
use thresher_model::{EdgeId, Listener, ListenerEvent, Node};

use crate::Principal;
use crate::executor::task::UserTaskState;
use crate::executor::task::callout;
use crate::machine::code;
use crate::machine::prelude::*;

/// As a count of listeners that have run: all of their event, however many a model has.
pub(crate) const ALL: usize = u32::MAX as usize;

/// How far an execution is with its listeners.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    /// The event that it is at, and how many of that event's listeners have run.
    pub(crate) reached: Option<(ListenerEvent, usize)>,
    /// The positions of later ones that have run too, before a migration changed their order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) done_early: Vec<usize>,
    /// The flows that it leaves by, as positions among its node's.
    #[serde(skip_serializing_if = "Option::is_none")]
    chosen: Option<Vec<usize>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) task: Option<Box<TaskProgress>>,
}

impl Progress {
    /// The flows of its former node that it had chosen. They will be chosen again.
    pub(crate) fn take_flows(&mut self, former: &Node) -> impl Iterator<Item = EdgeId> {
        let positions = self.chosen.take().into_iter().flatten();
        positions.filter_map(|position| former.outgoing.get(position).copied())
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TaskProgress {
    /// What has happened to the task, and still has listeners to run.
    pub(crate) events: VecDeque<ListenerEvent>,
    /// How many of the first event's listeners have run.
    pub(crate) done: usize,
    /// As in [`Progress`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) done_early: Vec<usize>,
    /// The task, until it is offered.
    pub(crate) draft: Option<UserTaskState>,
    pub(crate) completer: Option<Principal>,
}

pub(crate) fn task_progress(tree: &mut Tree, id: Id) -> StepResult<&mut TaskProgress> {
    Ok(code::state(tree, id)?.listeners.task.get_or_insert_default())
}

pub(crate) fn of(listeners: &[Listener], event: ListenerEvent) -> impl Iterator<Item = &Listener> {
    listeners.iter().filter(move |listener| listener.event == event)
}

pub(crate) fn has(at: ExecutionRef, event: ListenerEvent) -> bool {
    of(at.node.listeners(), event).next().is_some()
}

/// Whether the node's listeners are this execution's to run.
#[inline]
pub(crate) fn apply_to(at: ExecutionRef) -> bool {
    !at.node.listeners().is_empty()
        && !matches!(at.role, Role::Listener | Role::PendingThrow | Role::Dormant)
        && dispatch::has_frame(at)
}

fn evaluate(evaluator: Evaluator, listener: &Listener, results: Option<&Map>) -> StepResult {
    let overlay = |name: &str| results?.get(name).cloned();
    let what = format_args!("{} listener", listener.event.name());
    evaluator.under(&overlay).listening_to(listener.event).value(what, &listener.code).map(drop)
}

fn run_one(cx: &mut StepContext, at: ExecutionRef, listener: &Listener) -> StepResult {
    evaluate(cx.evaluator(at.id), listener, code::pending_results(cx.tree.get(at.id)?))?;
    code::settle(cx)
}

/// Each with its position.
fn yet_to_run<'l>(
    listeners: impl Iterator<Item = &'l Listener>,
    done: usize,
    done_early: Vec<usize>,
) -> impl Iterator<Item = (usize, &'l Listener)> {
    listeners.enumerate().skip(done).filter(move |(position, _)| !done_early.contains(position))
}

fn run<'l>(
    cx: &mut StepContext,
    at: ExecutionRef,
    event: ListenerEvent,
    listeners: impl Iterator<Item = &'l Listener>,
) -> StepResult {
    let Progress { reached, done_early, .. } = &mut code::state(cx.tree, at.id)?.listeners;
    if reached.is_none_or(|(latest, _)| latest < event) {
        (*reached, *done_early) = (Some((event, 0)), Vec::new());
    }
    let Some((_, done)) = reached.filter(|(latest, _)| *latest == event) else { return Ok(()) };
    for (position, listener) in yet_to_run(listeners, done, done_early.clone()) {
        run_one(cx, at, listener)?;
        code::state(cx.tree, at.id)?.listeners.reached = Some((event, position + 1));
    }
    Ok(())
}

/// Runs an element's listeners that have not run, up to those of `last`. A gateway ends only once
/// it has chosen its flows.
#[inline]
pub(crate) fn run_until(cx: &mut StepContext, at: ExecutionRef, last: ListenerEvent) -> StepResult {
    if !apply_to(at) {
        return Ok(());
    }
    run_stages(cx, at, if at.node.gateway().is_some() { ListenerEvent::Start } else { last })
}

/// Whether an operator has started it without its listeners.
pub(crate) fn are_skipped_at_start(execution: &Execution) -> bool {
    execution.start_points().iter().any(|point| point.skips_listeners)
}

fn run_stages(cx: &mut StepContext, at: ExecutionRef, last: ListenerEvent) -> StepResult {
    if are_skipped_at_start(cx.tree.get(at.id)?) {
        code::state(cx.tree, at.id)?.listeners.reached.get_or_insert((ListenerEvent::Start, ALL));
    }
    let stages = [ListenerEvent::Start, ListenerEvent::End, ListenerEvent::Completed];
    stages
        .into_iter()
        .filter(|it| *it <= last)
        .try_for_each(|it| run(cx, at, it, of(at.node.listeners(), it)))
}

/// The flows that a token chose before it ran their listeners.
pub(crate) fn chosen_flows<'e>(
    execution: &Execution,
    at: ExecutionRef<'e>,
) -> Option<impl Iterator<Item = EdgeId>> {
    let positions = execution.code.as_ref()?.listeners.chosen.as_ref()?;
    Some(positions.iter().filter_map(move |position| at.node.outgoing.get(*position).copied()))
}

/// Runs what comes between the choice of flows and the tokens on them.
pub(crate) fn run_on_leaving(
    cx: &mut StepContext,
    at: ExecutionRef,
    taken: &[EdgeId],
) -> StepResult {
    let of_flows = || taken.iter().flat_map(|edge| &at.process[*edge].flow.listeners);
    let is_gateway = at.node.gateway().is_some() && apply_to(at);
    if !is_gateway && of_flows().next().is_none() {
        return Ok(());
    }
    let positions =
        taken.iter().filter_map(|edge| at.node.outgoing.iter().position(|it| it == edge));
    code::state(cx.tree, at.id)?.listeners.chosen = Some(positions.collect());
    if is_gateway {
        run_stages(cx, at, ListenerEvent::Completed)?;
    }
    run(cx, at, ListenerEvent::Take, of_flows())
}

/// Runs the listeners of the first thing that has happened to a user task, and returns that.
pub(crate) fn run_task_event(
    cx: &mut StepContext,
    at: ExecutionRef,
) -> StepResult<Option<ListenerEvent>> {
    let progress = task_progress(cx.tree, at.id)?;
    let (Some(&event), done) = (progress.events.front(), progress.done) else { return Ok(None) };
    let listeners = of(at.node.listeners(), event);
    for (position, listener) in yet_to_run(listeners, done, progress.done_early.clone()) {
        run_one(cx, at, listener)?;
        task_progress(cx.tree, at.id)?.done = position + 1;
    }
    let progress = task_progress(cx.tree, at.id)?;
    (progress.done, progress.done_early) = (0, Vec::new());
    Ok(progress.events.pop_front())
}

/// Fails where a task's complete listeners would, as far as that is known without waiting.
pub(crate) fn try_completion(cx: &StepContext, at: ExecutionRef, results: &Map) -> StepResult {
    let evaluator = cx.evaluator(at.id).hurried();
    let outcome = of(at.node.listeners(), ListenerEvent::Complete)
        .try_for_each(|it| evaluate(evaluator, it, Some(results)));
    let is_undecided = cx.host.code.edit().request.is_some()
        || evaluator.is_out_of_time()
        || cx.host.is_interrupted();
    cx.host.code.begin(None);
    if is_undecided { Ok(()) } else { outcome }
}

/// Runs the listeners of an execution that ends without completing. Nothing can wait for them or
/// stop the ending, so a failure is only logged.
pub(crate) fn run_on_termination(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let changes = || cx.tree.lineage(at.id).filter_map(|(_, it)| it.operator_changes.as_ref());
    if changes().any(|it| it.ends_without_listeners) {
        return Ok(());
    }
    let execution = cx.tree.get(at.id)?;
    let progress = execution.code.as_ref().map(|code| &code.listeners);
    let (ends_done, done_early) = match progress.and_then(|it| Some((it.reached?, &it.done_early)))
    {
        Some(((ListenerEvent::Start, _), _)) => (0, Vec::new()),
        None if at.node.parent.is_none() && execution.phase == Phase::Working => (0, Vec::new()),
        // The next one is what it was ended in.
        Some(((ListenerEvent::End, done), early)) => (done.saturating_add(1), early.clone()),
        _ => return Ok(()),
    };
    let ends = yet_to_run(of(at.node.listeners(), ListenerEvent::End), ends_done, done_early);
    let is_task = matches!(execution.state, ExecutorState::UserTask(_));
    let deletes = of(at.node.listeners(), ListenerEvent::Delete).filter(|_| is_task);
    code::apply_changes(cx)?;
    for listener in deletes.chain(ends.map(|(_, listener)| listener)) {
        let outcome = evaluate(cx.evaluator(at.id).hurried(), listener, None);
        let request = cx.host.code.edit().request.take();
        match (outcome, request) {
            (Ok(()), _) => code::apply_changes(cx)?,
            (Err(_), Some(request)) => callout::give_notice(cx, at, request)?,
            (Err(error), None) => tracing::warn!(execution = %cx.tree.global_id(at.id), "{error}"),
        }
        cx.host.code.discard_changes();
    }
    code::state(cx.tree, at.id)?.listeners.reached = Some((ListenerEvent::Take, 0));
    Ok(())
}
