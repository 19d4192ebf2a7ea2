//! Takes each command to the execution that it addresses.

use thresher_data_plane::{Map, Name};

use super::output::choice;
use super::prelude::*;
use crate::IncidentState;
use crate::executor::repair;
use crate::executor::task::{job, user};
use crate::executor::{event, iteration, scope};
use crate::id::GlobalId;
use crate::{Command, InstanceId, RefusalKind};

/// Returns how many things the command reached.
pub(crate) fn apply(cx: &mut StepContext, command: Command) -> CommandResult<u64> {
    if cx.overrides.is_suspended {
        repair::check_while_suspended(cx, &command)?;
    }
    match command {
        Command::Repair(id, change) => {
            let at = active_instance(cx, id)?;
            return repair::apply(cx, at, *change);
        }
        Command::SetAside(message) => {
            let root = active_instance(cx, cx.tree.instance_id(Id::ROOT))?;
            repair::set_aside(cx, root, message)?;
        }
        Command::Job(id, by, action) => {
            if let Some(local) = cx.tree.local_id(id.0) {
                iteration::materialize_by_id(cx, local, || job::check(id, &by, &action, None))?;
            }
            let at = address(cx, "job", id.0)?;
            job::act(cx, at, &by, action)?;
        }
        Command::Task(id, by, action) => {
            let at = address(cx, "task", id.0)?;
            user::act(cx, at, &by, action)?;
        }
        Command::Deliver { wait: id, name, payload } => {
            write::check_sizes(&payload)?;
            let at = address(cx, "wait", id.0)?;
            event::deliver(cx, at, &name, payload)?;
        }
        Command::Receive(id, results) => {
            write::check_sizes(&results)?;
            let at = address(cx, "wait", id.0)?;
            event::receive(cx, at, write::without_reserved_names(cx, at.id, results))?;
        }
        Command::Signal(name, payload) => {
            write::check_sizes(&payload)?;
            return Ok(event::signal_from_outside(cx, name, payload)?);
        }
        Command::Set { instance, written, removed } => set(cx, instance, &written, &removed)?,
        Command::Retry(wanted) => {
            let chosen: Vec<_> = choice::chosen_incidents(cx.read(), &wanted).collect();
            if chosen.is_empty() {
                return Err(RefusalKind::Unknown.because("no open incident matches"));
            }
            if chosen.contains(&Id::ROOT) {
                repair::set_suspended(cx, false)?;
            }
            incident::retry(cx, &chosen)?;
            return Ok(chosen.len() as u64);
        }
        Command::Skip(id, index) => {
            let at = address(cx, "token", id.0)?;
            iteration::skip(cx, at, index)?;
        }
        Command::Limit(id, limit) => {
            let at = address(cx, "token", id.0)?;
            iteration::set_limit(cx, at, limit)?;
        }
        Command::Proceed(id) => {
            let at = address(cx, "token", id.0)?;
            iteration::proceed(cx, at)?;
        }
        Command::Cancel(id) => {
            let at = active_instance(cx, id)?;
            if id.is_root() {
                repair::set_suspended(cx, false)?;
                incident::close(cx, at, IncidentState::Cancelled)?;
            }
            scope::set_outcome(cx.tree, at, Outcome::Cancelled)?;
            teardown::clear(cx, at.id)?;
        }
        Command::WithTransient(variables, command) => {
            write::check_variables(&variables)?;
            cx.overrides.transient = cx.evaluator(Id::ROOT).all_resident(variables)?;
            return apply(cx, *command);
        }
    }
    Ok(1)
}

pub(crate) fn address<'e>(
    cx: &mut StepContext<'e>,
    what: &str,
    id: GlobalId,
) -> CommandResult<ExecutionRef<'e>> {
    let local = cx.tree.local_id(id);
    if let Some(local) = local.filter(|local| cx.tree.find(*local).is_none()) {
        dispatch::wake_by_id(cx, local)?;
    }
    let unknown = || RefusalKind::Unknown.because(format!("there is no {what} {id}"));
    match cx.locate(id.local) {
        Ok(at) if local.is_some() => Ok(at),
        // The nonce of what has closed may be forgotten, so only the root's is compared.
        Err(_)
            if id.root().refers_to(cx.tree.global_id(Id::ROOT)) && id.local < cx.tree.next_id() =>
        {
            let message = format!("{what} {id} is not open: it was completed or withdrawn");
            Err(RefusalKind::Closed.because(message))
        }
        _ => Err(unknown()),
    }
}

fn active_instance<'e>(
    cx: &mut StepContext<'e>,
    id: InstanceId,
) -> CommandResult<ExecutionRef<'e>> {
    let ended = || RefusalKind::Closed.because(format!("instance {id} has ended"));
    let at = address(cx, "instance", id.0)
        .map_err(|refusal| if refusal.kind() == RefusalKind::Closed { ended() } else { refusal })?;
    let execution = cx.tree.get(at.id)?;
    match (execution.role, execution.phase, execution.teardown) {
        (Role::Process(_), Phase::Working, Teardown::None) => Ok(at),
        (Role::Process(_), ..) => Err(ended()),
        _ => Err(RefusalKind::Unknown.because(format!("there is no instance {id}"))),
    }
}

fn set(cx: &mut StepContext, id: InstanceId, variables: &Map, removed: &[Name]) -> CommandResult {
    write::check_variables(variables)?;
    let at = active_instance(cx, id)?;
    for name in removed {
        cx.tree.edit_frame(at.id, name)?.remove(name);
        event::notify_conditions(cx, name, at.id, None, thresher_model::VariableEvent::Delete)?;
    }
    for (name, value) in variables.iter() {
        write::assign(cx, at, name, value, false)?;
    }
    Ok(())
}
