//! Takes each command to the execution that it addresses.

use thresher_data_plane::{Map, Name};

use super::executor::{self, make_real};
use super::{At, Fate, Fault, Phase, Role, Run, incident, teardown, write};
use crate::id::{GlobalId, Id};
use crate::{Command, InstanceId, InstanceState, Refusal, RefusalKind};
use crate::{container, event, task, view};

pub(crate) type Verdict<T = ()> = Result<T, Refusal>;

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Gone => RefusalKind::Closed.because("it is no longer open"),
            Fault::Failed(message) => RefusalKind::Invalid.because(message),
        }
    }
}

/// Returns how many things the command reached.
pub(crate) fn apply(run: &mut Run<'_>, command: Command) -> Verdict<u64> {
    match command {
        Command::Job(id, by, action) => {
            if let Some(local) = run.local_id(id.0) {
                make_real(run, local, || task::job::check(id, &by, &action, None))?;
            }
            let at = address(run, "job", id.0)?;
            task::job::act(run, at, &by, action)?;
        }
        Command::Task(id, by, action) => {
            let at = address(run, "task", id.0)?;
            task::user::act(run, at, &by, action)?;
        }
        Command::Deliver { wait: id, name, payload } => {
            write::check_sizes(&payload)?;
            let at = address(run, "wait", id.0)?;
            event::deliver(run, at, &name, payload)?;
        }
        Command::Receive(id, results) => {
            write::check_sizes(&results)?;
            let at = address(run, "wait", id.0)?;
            event::receive(run, at, write::without_echo(run, at.id, results))?;
        }
        Command::Signal(name, payload) => {
            write::check_sizes(&payload)?;
            return Ok(event::signal_from_outside(run, name, payload)?);
        }
        Command::Set { instance, written, removed } => set(run, instance, &written, &removed)?,
        Command::Retry(choice) => {
            let chosen: Vec<_> = view::chosen_incidents(run.look(), &choice).collect();
            if chosen.is_empty() {
                return Err(RefusalKind::Unknown.because("no open incident matches"));
            }
            incident::retry(run, &chosen)?;
            return Ok(chosen.len() as u64);
        }
        Command::Skip(id, _) | Command::Limit(id, _) => {
            let at = address(run, "token", id.0)?;
            executor::of(run.look(), at).steer(run, at, &command)?;
        }
        Command::Cancel(id) => {
            let at = active_instance(run, id)?;
            container::set_outcome(run, at, InstanceState::Cancelled)?;
            teardown::clear(run, at.id)?;
        }
        Command::WithTransient(variables, command) => {
            write::check_variables(&variables)?;
            run.transient = variables;
            return apply(run, *command);
        }
    }
    Ok(1)
}

fn address<'e>(run: &Run<'e>, what: &str, id: GlobalId) -> Verdict<At<'e>> {
    let unknown = || RefusalKind::Unknown.because(format!("there is no {what} {id}"));
    match run.at(id.local) {
        Ok(at) if run.local_id(id).is_some() => Ok(at),
        // The nonce of what has closed may be forgotten, so only the root's is compared.
        Err(_) if id.root().refers_to(run.global_id(Id::ROOT)) && id.local < run.tree.next_id() => {
            let message = format!("{what} {id} is not open: it was completed or withdrawn");
            Err(RefusalKind::Closed.because(message))
        }
        _ => Err(unknown()),
    }
}

fn active_instance<'e>(run: &Run<'e>, id: InstanceId) -> Verdict<At<'e>> {
    let ended = || RefusalKind::Closed.because(format!("instance {id} has ended"));
    let at = address(run, "instance", id.0)
        .map_err(|refusal| if refusal.kind() == RefusalKind::Closed { ended() } else { refusal })?;
    let execution = run.tree.get(at.id)?;
    match (execution.role, execution.phase, execution.fate) {
        (Role::Process(_), Phase::Working, Fate::Live) => Ok(at),
        (Role::Process(_), ..) => Err(ended()),
        _ => Err(RefusalKind::Unknown.because(format!("there is no instance {id}"))),
    }
}

fn set(run: &mut Run<'_>, id: InstanceId, variables: &Map, removed: &[Name]) -> Verdict {
    write::check_variables(variables)?;
    let at = active_instance(run, id)?;
    for name in removed {
        run.tree.edit_frame(at.id, name)?.remove(name);
        event::wake_watchers(run, name, at.id, None)?;
    }
    for (name, value) in variables.iter() {
        write::assign(run, at, name, value, false)?;
    }
    Ok(())
}
