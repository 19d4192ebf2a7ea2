//! The phases that every execution goes through, whatever its node.

use smallvec::SmallVec;
use thresher_data_plane::{Map, Timestamp};
use thresher_model::EdgeId;
use thresher_model::ListenerEvent;

use super::agenda::AgendaEntry;
use super::code;
use super::prelude::*;
use crate::executor::task::job;
use crate::executor::task::listeners;
use crate::executor::{event, flow};

/// About the bytes that an execution takes, with its frame.
pub(crate) const EXECUTION_WEIGHT: u64 = 512;

/// Takes up to `budget` steps, and returns how many. Timers that are due by `timers_until` fire.
pub(crate) fn advance(cx: &mut StepContext, budget: u32, timers_until: Option<Timestamp>) -> u32 {
    let mut spent: u32 = 0;
    while spent < budget && (!cx.overrides.is_suspended || cx.agenda.has_urgent()) {
        cx.agenda.begin_step();
        if let Some((scheduled, id)) = cx.agenda.pop() {
            let execution = cx.tree.find(id).filter(|it| it.scheduled == Some(scheduled));
            if cx.agenda.is_stopping() && execution.is_some_and(|it| may_be_held(it, scheduled)) {
                cx.agenda.hold(scheduled, id);
            } else if execution.is_some() {
                cx.host.code.begin(Some(id));
                let outcome = take_step(cx, id);
                spent = spent.saturating_add(outcome.as_ref().map_or(1, |steps| *steps));
                let outcome = code::end_step(cx, outcome.map(drop));
                incident::on_error(cx, id, outcome);
                cx.host.code.begin(None);
            }
        } else if let Some(&(due, id)) =
            cx.indexes.timers.first().filter(|(due, _)| Some(*due) <= timers_until)
        {
            cx.indexes.timers.remove(&(due, id));
            cx.cause = StepCount::AFTER_WAIT;
            let outcome = on_timer(cx, id);
            incident::on_error(cx, id, outcome);
            spent += 1;
        } else {
            break;
        }
        if cx.host.is_paging {
            let outcome = dispatch::sweep(cx);
            incident::on_error(cx, Id::ROOT, outcome);
        }
        if cx.tree.is_commit_full() || cx.host.must_pause() {
            return budget.max(spent);
        }
    }
    spent
}

/// Tokens are never held, so each reads what a command gave it before the next can overwrite that.
fn may_be_held(execution: &Execution, scheduled: AgendaEntry) -> bool {
    scheduled.priority == Priority::Normal
        && execution.teardown == Teardown::None
        && dispatch::is_only_to_start_more(execution)
}

fn on_timer(cx: &mut StepContext, id: Id) -> StepResult {
    let at = cx.locate(id)?;
    match cx.tree.get(id)?.state {
        ExecutorState::Job(_) => job::on_timer(cx, at),
        ExecutorState::Dormant(_) => dispatch::wake_due(cx, at),
        _ => event::on_timer(cx, at),
    }
}

/// Returns the work that it did, in steps.
fn take_step(cx: &mut StepContext, id: Id) -> StepResult<u32> {
    let execution = cx.tree.edit(id)?;
    execution.scheduled = None;
    cx.cause = execution.step_count;
    if execution.teardown != Teardown::None {
        return teardown::proceed(cx, id);
    }
    if !execution.is_runnable() {
        return Ok(1);
    }
    let phase = execution.phase;
    let at = cx.locate(id)?;
    match phase {
        Phase::Entering | Phase::Committing if event::scope_is_unarmed(cx.tree, at) => Ok(()),
        Phase::Joining(_) => flow::test_join(cx, at),
        Phase::Entering => enter(cx, at),
        Phase::Binding => bind(cx, at),
        Phase::Starting => start(cx, at),
        Phase::Working | Phase::Compensating(_) => dispatch::executor(cx.read(), at).resume(cx, at),
        Phase::Committing => finish(cx, at),
        Phase::Leaving => notify_parent(cx, at),
        Phase::Completed | Phase::Compensable | Phase::Ended(_) => Ok(()),
    }?;
    Ok(1)
}

pub(crate) fn check_budget(cx: &StepContext, step_count: StepCount) -> StepResult {
    let limits = cx.env.limits;
    if step_count.steps > limits.steps {
        return failed(format!(
            "a token took more than the budget of {} steps without waiting; is a loop endless?",
            limits.steps
        ));
    }
    if cx.tree.len() > limits.open {
        return failed(format!("more than the limit of {} elements are open", limits.open));
    }
    if let Some(most) = cx.env.memory.filter(|most| cx.tree.len() * EXECUTION_WEIGHT > *most) {
        return failed(format!(
            "its open elements need more than the {} MiB of memory that one instance may have; \
             a concurrency limit keeps fewer open",
            most >> 20
        ));
    }
    Ok(())
}

pub(crate) fn enter(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    check_budget(cx, cx.tree.get(at.id)?.step_count)?;
    emit::started(cx, at);
    let is_guarded = at.role == Role::Token && event::listen(cx, at, &at.node.boundaries)?;
    cx.tree.edit(at.id)?.phase = Phase::Binding;
    if is_guarded {
        // The listeners go first: a condition that already holds ends the activity unstarted.
        bind_frame(cx, at)?;
        cx.schedule(at.id, Priority::Normal)
    } else {
        bind(cx, at)
    }
}

fn bind(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    bind_frame(cx, at)?;
    start(cx, at)
}

fn bind_frame(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let io = at.node.io();
    let is_empty = io.inputs.is_empty() && io.data.is_empty();
    if (!is_empty || cx.tree.get(at.id)?.operator_changes.is_some()) && dispatch::has_frame(at) {
        write::bind_inputs(cx, at)?;
        code::apply_changes(cx)?;
    }
    cx.tree.edit(at.id)?.phase = Phase::Starting;
    Ok(())
}

fn start(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if !at.node.boundaries.is_empty() && event::is_unarmed(cx.tree, at.id) {
        return Ok(());
    }
    listeners::run_until(cx, at, ListenerEvent::Start)?;
    if let Some(skip) = at.node.activity().and_then(|activity| activity.skip.as_ref())
        && dispatch::has_frame(at)
        && cx.evaluator(at.id).test("skip expression", skip)?
    {
        return finish(cx, at);
    }
    cx.tree.edit(at.id)?.phase = Phase::Working;
    let outcome = dispatch::executor(cx.read(), at).start(cx, at);
    if let Err(StepError::Failed(_)) = outcome
        && let execution = cx.tree.edit(at.id)?
        && execution.phase == Phase::Working
    {
        // A retry reads the inputs again, since they may be what was wrong.
        let keeps_inputs =
            at.role == Role::Listener || cx.host.is_interrupted() || cx.host.code.wants_answer();
        execution.phase = if keeps_inputs { Phase::Starting } else { Phase::Binding };
    }
    outcome
}

/// Whether an execution may offer a job or a user task now. If not, it is scheduled once it may.
pub(crate) fn may_offer(cx: &mut StepContext, at: ExecutionRef) -> StepResult<bool> {
    let blocked_at = dispatch::notify(cx, at.id, at.id, EventKind::Offering)?;
    if blocked_at.is_some() {
        cx.tree.edit(at.id)?.blocked_at = blocked_at;
    }
    Ok(blocked_at.is_none())
}

/// The work was done outside. The execution commits these results at its next step.
pub(crate) fn complete(cx: &mut StepContext, at: ExecutionRef, results: Map) -> StepResult {
    cx.tree
        .estimate_write(|backlog| results.iter().for_each(|(_, value)| backlog.add_shared(value)));
    let execution = cx.tree.edit(at.id)?;
    (execution.phase, execution.step_count) = (Phase::Committing, StepCount::AFTER_WAIT);
    execution.payload = results;
    cx.schedule(at.id, Priority::Normal)
}

/// Commits the results in the payload, and tells the parent.
pub(crate) fn finish(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let execution = cx.tree.edit(at.id)?;
    execution.phase = Phase::Committing;
    let has_children = execution.links.last_child().is_some();
    let has_results = !execution.payload.is_empty() || !at.node.io().outputs.is_empty();
    // Its work is over, also where it must queue to commit, so nothing may start in it.
    if has_children {
        teardown::remove_listeners(cx, at.id)?;
    }
    listeners::run_until(cx, at, ListenerEvent::End)?;
    let (hooks, parent) = dispatch::parent(cx.read(), at)?;
    if !hooks.may_commit(cx, parent, at.id)? {
        return Ok(());
    }
    if has_results && dispatch::has_frame(at) {
        write::commit(cx, at)?;
    }
    cx.tree.edit(at.id)?.phase = Phase::Leaving;
    code::apply_changes(cx)?;
    listeners::run_until(cx, at, ListenerEvent::Completed)?;
    hooks.child_committed(cx, parent, at.id)
}

fn notify_parent(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    listeners::run_until(cx, at, ListenerEvent::Completed)?;
    let (hooks, parent) = dispatch::parent(cx.read(), at)?;
    // Its parent may have turned to another child while a listener ran.
    if listeners::apply_to(at) && !hooks.may_commit(cx, parent, at.id)? {
        return Ok(());
    }
    hooks.child_committed(cx, parent, at.id)
}

/// The flows that a token leaves by, once their listeners have run. They are chosen only once.
pub(crate) fn flows_to_take(
    cx: &mut StepContext,
    at: ExecutionRef,
    choose: impl FnOnce(&StepContext) -> StepResult<SmallVec<[EdgeId; 4]>>,
) -> StepResult<SmallVec<[EdgeId; 4]>> {
    let chosen = listeners::chosen_flows(cx.tree.get(at.id)?, at).map(Iterator::collect);
    let taken = chosen.map_or_else(|| choose(cx), Ok)?;
    code::apply_changes(cx)?;
    listeners::run_on_leaving(cx, at, &taken).map(|()| taken)
}

/// Removes an execution that has completed, or keeps it where it may yet be compensated.
pub(crate) fn remove_or_keep(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if !is_worth_keeping(cx.tree, at)? {
        cx.tree.edit(at.id)?.phase = Phase::Completed;
        return teardown::terminate(cx, at.id);
    }
    flow::unregister_token(cx, at)?;
    cx.tree.set_phase(at.id, Phase::Compensable)?;
    let ended = EndedChild::of(at.id, cx.tree.get(at.id)?);
    let (hooks, parent) = dispatch::parent(cx.read(), at)?;
    hooks.child_ended(cx, parent, ended)
}

fn is_worth_keeping(tree: &Tree, at: ExecutionRef) -> StepResult<bool> {
    if at.node.compensable.is_none() {
        return Ok(false);
    }
    let execution = tree.get(at.id)?;
    let has_handler = dispatch::compensation_handler(at).is_some();
    Ok((has_handler || execution.links.last_child().is_some())
        && dispatch::is_compensable(execution))
}

/// Schedules a parent once it has no child left to wait for.
pub(crate) fn resume_if_last(
    cx: &mut StepContext,
    at: ExecutionRef,
    last: EndedChild,
) -> StepResult {
    let execution = cx.tree.get(at.id)?;
    if execution.links.open_children() > 0 || execution.teardown != Teardown::None {
        return Ok(());
    }
    cx.tree.edit(at.id)?.step_count = last.step_count;
    cx.schedule(at.id, Priority::Normal)
}
