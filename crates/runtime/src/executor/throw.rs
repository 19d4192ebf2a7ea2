//! Intermediate throw events and end events.

use thresher_data_plane::Map;
use thresher_model::{SubProcessKind, Trigger};

use super::event::{compensation, propagate};
use super::task::job;
use super::{event, scope};
use crate::TokenState;
use crate::machine::prelude::*;

pub(crate) struct ThrowEvent;

impl Executor for ThrowEvent {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        for trigger in at.node.triggers() {
            let payload = write::payload(cx, at)?;
            match trigger {
                Trigger::Message(_) if at.node.job().is_some() => {}
                Trigger::Message(message) => {
                    event::publish(cx, at.id, at.id, message, payload)?;
                }
                Trigger::Signal(name) => {
                    let name = cx.evaluator(at.id).name("signal name", name)?;
                    event::broadcast(cx, at.id, name, payload)?;
                }
                Trigger::Error(_) | Trigger::Escalation(_) => {
                    let is_interrupted = propagate::raise(cx, at, trigger, at.id, payload)?;
                    if is_interrupted {
                        return Ok(());
                    }
                }
                Trigger::Compensation { activity, wait, .. } => {
                    compensation::throw(cx, at, activity.as_ref(), *wait)?;
                }
                Trigger::Cancel => roll_back(cx, at)?,
                Trigger::Terminate if at.node.event().is_some_and(|event| event.terminates_all) => {
                    return terminate_root(cx, at);
                }
                Trigger::Terminate => terminate(cx, at)?,
                Trigger::Link(_) | Trigger::Timer(_) | Trigger::Conditional(_) => {}
            }
        }
        self.resume(cx, at)
    }

    fn resume(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        if cx.tree.get(at.id)?.links.open_children() > 0 {
            Ok(())
        } else if at.node.triggers().iter().any(|trigger| matches!(trigger, Trigger::Cancel)) {
            abort_transaction(cx, at)
        } else if at.node.job().is_some() {
            job::offer(cx, at)
        } else {
            lifecycle::finish(cx, at)
        }
    }

    fn awaits(&self) -> TokenState {
        TokenState::Executing
    }
}

fn terminate(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let scope = cx.locate(at.parent()?)?;
    scope::set_outcome(cx.tree, scope, Outcome::Terminated)?;
    scope::interrupt(cx, scope, at.id)?;
    teardown::terminate_children(cx, scope.id, |_, child| child.phase == Phase::Compensable)
}

fn terminate_root(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    emit::completed(cx, at);
    cx.tree.edit(at.id)?.phase = Phase::Completed;
    let root = cx.locate(Id::ROOT)?;
    scope::set_outcome(cx.tree, root, Outcome::Terminated)?;
    teardown::clear(cx, Id::ROOT)
}

fn is_transaction(at: ExecutionRef) -> bool {
    matches!(at.node.sub_process(), Some(SubProcessKind::Transaction))
}

/// Stops all else in the transaction around a cancel end event, and compensates what is done.
fn roll_back(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let mut inner = at.id;
    loop {
        let scope = cx.locate(cx.locate(inner)?.parent()?)?;
        if scope::interrupt(cx, scope, inner).is_ok() && is_transaction(scope) {
            return compensation::compensate(cx, at.id, scope.id, None);
        }
        inner = scope.id;
    }
}

fn abort_transaction(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let mut transaction = cx.locate(at.parent()?)?;
    while !(is_transaction(transaction) && transaction.role == Role::Token) {
        transaction = cx.locate(transaction.parent()?)?;
    }
    emit::completed(cx, at);
    cx.tree.edit(at.id)?.phase = Phase::Completed;
    let mut boundaries = transaction.node.boundaries.iter().copied();
    let is_cancel = |trigger: &Trigger| matches!(trigger, Trigger::Cancel);
    match boundaries.find(|event| transaction.process[*event].triggers().iter().any(is_cancel)) {
        Some(event) => propagate::catch(cx, transaction, event, Map::new()).map(drop),
        None => teardown::terminate(cx, transaction.id),
    }
}
