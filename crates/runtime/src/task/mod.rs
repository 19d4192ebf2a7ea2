//! Tasks: work that is done at once, by a job, or by a person.

pub(crate) mod job;
mod queue;
pub(crate) mod user;

use thresher_data_plane::{Map, Value};
use thresher_model::reserved::is_reserved;
use thresher_model::{Script, Work as Declared};

pub(crate) use self::job::JobState;
pub(crate) use self::queue::{QueueKey, Queues};
pub(crate) use self::user::Offer;
use crate::machine::executor::Executor;
use crate::machine::read::Reader;
use crate::machine::{At, Look, Phase, Run, Step, Work, failed, lifecycle, write};
use crate::{TaskState, TokenState, event};

pub(crate) struct Task;

impl Executor for Task {
    fn start(&self, run: &mut Run<'_>, at: At<'_>) -> Step {
        if is_job(run.look(), at) {
            return job::offer(run, at);
        }
        match at.node.work() {
            Some(Declared::User(_)) if !lifecycle::may_offer(run, at)? => {
                return run.tree.set_phase(at.id, Phase::Starting);
            }
            Some(Declared::User(task)) => return user::offer(run, at, task),
            Some(Declared::Script(script)) => {
                run.tree.edit(at.id)?.carried = evaluate(run, at, script)?;
            }
            Some(Declared::Send(message)) => {
                let payload = write::payload(run, at)?;
                if event::publish(run, at.id, at.id, message, payload)? {
                    return Ok(());
                }
            }
            _ => {}
        }
        lifecycle::finish(run, at)
    }

    /// A send task goes on once its message has been caught.
    fn resume(&self, run: &mut Run<'_>, at: At<'_>) -> Step {
        let execution = run.tree.get(at.id)?;
        let has_sent =
            matches!((at.node.work(), &execution.work), (Some(Declared::Send(_)), Work::Idle));
        if has_sent && execution.links.open_children() == 0 {
            lifecycle::finish(run, at)
        } else {
            Ok(())
        }
    }

    fn awaits(&self) -> TokenState {
        TokenState::Waiting
    }

    fn supply_job<'e>(&self, run: &mut Run<'e>, at: At<'e>) -> Step<At<'e>> {
        job::unindex(run, at).map(|_| at)
    }

    fn cancel(&self, run: &mut Run<'_>, at: At<'_>) -> Step {
        match run.tree.get(at.id)?.work {
            Work::Job(_) => job::withdraw(run, at),
            Work::Offer(_) => user::close(run, at, TaskState::Withdrawn, None),
            _ => Ok(()),
        }
    }
}

/// Takes back a job or a user task that nobody has taken. It is offered again at its next turn.
pub(crate) fn withhold(run: &mut Run<'_>, at: At<'_>) -> Step {
    match run.tree.get(at.id)?.work {
        Work::Job(_) => job::withhold(run, at)?,
        _ => user::close(run, at, TaskState::Withdrawn, None)?,
    }
    run.tree.set_phase(at.id, Phase::Starting)
}

/// Whether a node's work is a job: as declared, or because the host does it.
pub(crate) fn is_job(look: Look<'_, '_>, at: At<'_>) -> bool {
    if at.node.job().is_some() {
        return true;
    }
    if look.env.delegated.is_empty() && look.delegated.is_empty() {
        return false;
    }
    let Some(activity) = at.node.activity().filter(|it| it.sub_process_kind().is_none()) else {
        return false;
    };
    let mut names = std::iter::once(&activity.id).chain(&activity.global_task);
    names.any(|name| look.env.delegated.contains(name) || look.delegated.contains(name))
}

fn evaluate(run: &Run<'_>, at: At<'_>, script: &Script) -> Step<Map> {
    let value = Reader::new(run.look(), at.id).value("script", &script.formula)?;
    match (value, &script.result) {
        (Value::Map(assigned), _) if script.formula.is_assignment() => {
            match assigned.iter().find(|(name, _)| is_reserved(name)) {
                Some((name, _)) => failed(format!("the script sets the reserved name `{name}`")),
                None => Ok(assigned.clone()),
            }
        }
        (value, Some(name)) => Ok(vec![(name.clone(), value)].into()),
        (_, None) => Ok(Map::new()),
    }
}
