//! The phases that every execution goes through, whatever its node.

use thresher_data_plane::{Map, Timestamp};

use super::agenda::Lane;
use super::executor::{self, Departure};
use super::{At, Effort, Fate, Fault, Phase, Role, Run, Step, Work};
use super::{failed, incident, teardown, write};
use crate::id::Id;
use crate::view::report;
use crate::{event, flow, task};

/// Takes up to `budget` steps, and returns how many. Timers that are due by `ring_until` ring.
pub(crate) fn advance(run: &mut Run<'_>, budget: u32, ring_until: Option<Timestamp>) -> u32 {
    let mut spent: u32 = 0;
    while spent < budget {
        run.agenda.begin_step();
        if let Some((turn, id)) = run.agenda.pop() {
            if run.tree.find(id).is_some_and(|execution| execution.turn == Some(turn)) {
                let outcome = take_turn(run, id);
                spent = spent.saturating_add(outcome.as_ref().map_or(1, |steps| *steps));
                incident::on_fault(run, id, outcome.map(drop));
            }
        } else if let Some(&(due, id)) =
            run.timers.first().filter(|(due, _)| Some(*due) <= ring_until)
        {
            run.timers.remove(&(due, id));
            run.cause = Effort::RESTED;
            let outcome = ring(run, id);
            incident::on_fault(run, id, outcome);
            spent += 1;
        } else {
            break;
        }
        if run.tree.is_backlog_full() {
            return budget.max(spent);
        }
    }
    spent
}

fn ring(run: &mut Run<'_>, id: Id) -> Step {
    let at = run.at(id)?;
    match run.tree.get(id)?.work {
        Work::Job(_) => task::job::ring(run, at),
        _ => event::ring(run, at),
    }
}

/// Returns the work that it did, in steps.
fn take_turn(run: &mut Run<'_>, id: Id) -> Step<u32> {
    let execution = run.state.tree.edit(id)?;
    execution.turn = None;
    run.cause = execution.effort;
    if execution.fate != Fate::Live {
        return teardown::proceed(run, id);
    }
    if !execution.is_free() {
        return Ok(1);
    }
    let phase = execution.phase;
    let at = run.at(id)?;
    match phase {
        Phase::Entering | Phase::Finishing if event::scope_is_unarmed(run, at) => Ok(()),
        Phase::Joining(_) => flow::test_join(run, at),
        Phase::Entering => enter(run, at),
        Phase::Binding => bind(run, at),
        Phase::Starting => start(run, at),
        Phase::Working | Phase::Undoing(_) => executor::of(run.look(), at).resume(run, at),
        Phase::Finishing => finish(run, at),
        Phase::Leaving => hand_over(run, at),
        Phase::Left | Phase::Kept | Phase::Ended(_) => Ok(()),
    }?;
    Ok(1)
}

pub(crate) fn check_budget(run: &Run<'_>, effort: Effort) -> Step {
    let limits = run.env.limits;
    if effort.steps > limits.steps {
        return failed(format!(
            "a token took more than the budget of {} steps without waiting; is a loop endless?",
            limits.steps
        ));
    }
    if run.tree.len() > limits.open {
        return failed(format!("more than the limit of {} elements are open", limits.open));
    }
    Ok(())
}

pub(crate) fn enter(run: &mut Run<'_>, at: At<'_>) -> Step {
    check_budget(run, run.tree.get(at.id)?.effort)?;
    report::started(run, at);
    let is_guarded = at.role == Role::Token && event::listen(run, at, &at.node.boundaries)?;
    run.tree.edit(at.id)?.phase = Phase::Binding;
    if is_guarded {
        // The listeners go first: a condition that already holds ends the activity unstarted.
        bind_frame(run, at)?;
        run.schedule(at.id, Lane::Normal)
    } else {
        bind(run, at)
    }
}

fn bind(run: &mut Run<'_>, at: At<'_>) -> Step {
    bind_frame(run, at)?;
    start(run, at)
}

fn bind_frame(run: &mut Run<'_>, at: At<'_>) -> Step {
    let io = at.node.io();
    let is_empty = io.inputs.is_empty() && io.data.is_empty();
    if !is_empty && executor::of(run.look(), at).has_frame() {
        write::bind_inputs(run, at)?;
    }
    run.tree.edit(at.id)?.phase = Phase::Starting;
    Ok(())
}

fn start(run: &mut Run<'_>, at: At<'_>) -> Step {
    if !at.node.boundaries.is_empty() && event::is_unarmed(run, at.id) {
        return Ok(());
    }
    run.tree.edit(at.id)?.phase = Phase::Working;
    let outcome = executor::of(run.look(), at).start(run, at);
    if let Err(Fault::Failed(_)) = outcome
        && let execution = run.tree.edit(at.id)?
        && execution.phase == Phase::Working
    {
        // A retry reads the inputs again, since they may be what was wrong.
        execution.phase = if at.role == Role::Listener { Phase::Starting } else { Phase::Binding };
    }
    outcome
}

/// Whether an execution may offer a job or a user task now. If not, it gets a turn once it may.
pub(crate) fn may_offer(run: &mut Run<'_>, at: At<'_>) -> Step<bool> {
    let mut held_at = None;
    incident::outward(run, at.id, |run, holder, parent, child| {
        held_at = (!holder.admits_work(run, parent, child, at.id)?).then_some(child);
        Ok(held_at.is_some())
    })?;
    if held_at.is_some() {
        run.tree.edit(at.id)?.held_at = held_at;
    }
    Ok(held_at.is_none())
}

/// The work was done outside. The execution commits these results at its next turn.
pub(crate) fn complete(run: &mut Run<'_>, at: At<'_>, results: Map) -> Step {
    run.tree.weigh(|backlog| results.iter().for_each(|(_, value)| backlog.add_shared(value)));
    let execution = run.tree.edit(at.id)?;
    (execution.phase, execution.effort) = (Phase::Finishing, Effort::RESTED);
    execution.carried = results;
    run.schedule(at.id, Lane::Normal)
}

/// Commits the carried results, and hands the execution to its parent.
pub(crate) fn finish(run: &mut Run<'_>, at: At<'_>) -> Step {
    let execution = run.tree.edit(at.id)?;
    execution.phase = Phase::Finishing;
    let has_children = execution.links.last_child().is_some();
    let has_results = !execution.carried.is_empty() || !at.node.io().outputs.is_empty();
    // Its work is over, also where it must queue to commit, so nothing may start in it.
    if has_children {
        teardown::remove_listeners(run, at.id)?;
    }
    let (holder, parent) = executor::around(run, at)?;
    if !holder.lets_finish(run, parent, at)? {
        return Ok(());
    }
    if has_results && executor::of(run.look(), at).has_frame() {
        write::commit(run, at)?;
    }
    run.tree.edit(at.id)?.phase = Phase::Leaving;
    holder.child_finished(run, parent, at)
}

fn hand_over(run: &mut Run<'_>, at: At<'_>) -> Step {
    let (holder, parent) = executor::around(run, at)?;
    holder.child_finished(run, parent, at)
}

/// Removes an execution that has completed, or keeps it where it may yet be compensated.
pub(crate) fn retire(run: &mut Run<'_>, at: At<'_>) -> Step {
    if !is_worth_keeping(run, at)? {
        run.tree.edit(at.id)?.phase = Phase::Left;
        return teardown::doom(run, at.id);
    }
    flow::vacate(run, at)?;
    run.tree.set_phase(at.id, Phase::Kept)?;
    let departure = Departure::of(at.id, run.tree.get(at.id)?);
    let (holder, parent) = executor::around(run, at)?;
    holder.child_left(run, parent, departure)
}

fn is_worth_keeping(run: &Run<'_>, at: At<'_>) -> Step<bool> {
    if at.node.compensable.is_none() {
        return Ok(false);
    }
    let (execution, executor) = (run.tree.get(at.id)?, executor::of(run.look(), at));
    let has_handler = at.node.compensation.is_some() && executor.has_frame();
    Ok((has_handler || execution.links.last_child().is_some()) && executor.can_be_undone(execution))
}

/// Gives a parent a turn once it has no child left to wait for.
pub(crate) fn resume_when_alone(run: &mut Run<'_>, at: At<'_>, last: Departure) -> Step {
    let execution = run.tree.get(at.id)?;
    if execution.links.open_children() > 0 || execution.fate != Fate::Live {
        return Ok(());
    }
    run.tree.edit(at.id)?.effort = last.effort;
    run.schedule(at.id, Lane::Normal)
}
