//! Tasks: work that is done at once, by a job, or by a person.

mod backoff;
pub(crate) mod callout;
pub(crate) mod decision;
pub(crate) mod job;
mod job_claim;
mod job_settings;
mod job_state;
pub(crate) mod listeners;
mod locks;
mod queue;
mod queue_entries;
pub(crate) mod user;
mod user_listeners;

use thresher_data_plane::{Map, Value};
use thresher_model::reserved::is_reserved;
use thresher_model::{Script, Work};

pub(crate) use self::job::JobState;
pub(crate) use self::locks::Locks;
pub(crate) use self::queue::{QueueKey, Queues};
pub(crate) use self::user::UserTaskState;
use super::event;
use crate::machine::code;
use crate::machine::prelude::*;
use crate::{TaskState, TokenState};

pub(crate) struct TaskExecutor;

impl Executor for TaskExecutor {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        if let Some(results) = decision::evaluate(cx, at)? {
            cx.tree.edit(at.id)?.payload = results;
            return lifecycle::finish(cx, at);
        }
        if is_job(cx.read(), at) {
            return job::offer(cx, at);
        }
        match at.node.work() {
            Some(Work::User(_)) if !lifecycle::may_offer(cx, at)? => {
                return cx.tree.set_phase(at.id, Phase::Starting);
            }
            Some(Work::User(task)) => return user::offer(cx, at, task),
            Some(Work::Script(script)) => {
                let results = evaluate(cx, at, script)?;
                code::apply_changes(cx)?;
                cx.tree.edit(at.id)?.payload = results;
            }
            Some(Work::Send(message)) => {
                let payload = write::payload(cx, at)?;
                if event::publish(cx, at.id, at.id, message, payload)? {
                    return Ok(());
                }
            }
            Some(Work::Pass) => {}
            Some(Work::Job(_) | Work::Receive { .. } | Work::Call(_) | Work::SubProcess(_))
            | None => {
                return Err(broken("an element has the wrong executor"));
            }
        }
        lifecycle::finish(cx, at)
    }

    /// A send task goes on once its message has been caught, and a user task runs its listeners.
    fn resume(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        let execution = cx.tree.get(at.id)?;
        if execution.user_task().is_ok() && execution.code.is_some() {
            return user_listeners::resume(cx, at);
        }
        let has_sent = matches!(
            (at.node.work(), &execution.state),
            (Some(Work::Send(_)), ExecutorState::Idle)
        );
        if has_sent && execution.links.open_children() == 0 {
            lifecycle::finish(cx, at)
        } else {
            Ok(())
        }
    }

    fn awaits(&self) -> TokenState {
        TokenState::Waiting
    }

    fn cancel(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        match cx.tree.get(at.id)?.state {
            ExecutorState::Job(_) => job::withdraw(cx, at),
            ExecutorState::UserTask(_) => user::close(cx, at, TaskState::Withdrawn, None),
            _ => Ok(()),
        }
    }
}

/// Takes back a job or a user task that nobody has taken. Its next step offers it again.
pub(crate) fn withhold(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    match cx.tree.get(at.id)?.state {
        ExecutorState::Job(_) => job::withhold(cx, at)?,
        _ => user::close(cx, at, TaskState::Withdrawn, None)?,
    }
    cx.tree.set_phase(at.id, Phase::Starting)
}

/// Whether a node's work is a job: as declared, or because the host does it.
pub(crate) fn is_job(cx: ReadContext, at: ExecutionRef) -> bool {
    at.node.job().is_some() || is_delegated(cx, at)
}

fn is_delegated(cx: ReadContext, at: ExecutionRef) -> bool {
    if cx.env.delegated.is_empty() && cx.overrides.delegated.is_empty() {
        return false;
    }
    let Some(activity) = at.node.activity().filter(|it| it.sub_process_kind().is_none()) else {
        return false;
    };
    let mut names = std::iter::once(&activity.id).chain(&activity.global_task);
    names.any(|name| cx.env.delegated.contains(name) || cx.overrides.delegated.contains(name))
}

fn evaluate(cx: &StepContext, at: ExecutionRef, script: &Script) -> StepResult<Map> {
    let evaluator = cx.evaluator(at.id);
    let value = evaluator.variable("script", &script.formula)?;
    let mut results = cx.host.code.take_writes();
    match (value, &script.result) {
        (Value::Map(assigned), _) if script.formula.is_assignment() => {
            match assigned.iter().find(|(name, _)| is_reserved(name)) {
                Some((name, _)) => failed(format!("the script sets the reserved name `{name}`")),
                None => Ok(assigned.clone()),
            }
        }
        (value, Some(name)) => {
            results.insert(name.clone(), value);
            Ok(results)
        }
        (_, None) => Ok(results),
    }
}
