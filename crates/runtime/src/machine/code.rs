//! What code in a model does in the middle of a step: it changes variables, and asks for workers.
//!
//! An evaluation changes nothing itself. Its changes are noted here, and made once it has gone
//! through. One that needs a worker fails; its step then waits for a [callout](crate::executor::task::callout),
//! and is taken again with the answer.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Hold, Map, Name, Value};
use thresher_model::VariableEvent;
use thresher_model::expression::Change;

use super::prelude::*;
use crate::executor::event;
use crate::executor::task::listeners;
use crate::executor::task::user;

/// What an execution remembers of the code that it runs.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CodeState {
    /// It takes no step until its callout has ended.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_waiting: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) answers: Vec<Answer>,
    pub(crate) listeners: listeners::Progress,
}

/// What a worker has returned for the call at a site.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(crate) site: u64,
    pub(crate) value: Value,
    /// A step has read it, and has not gone through yet.
    pub(crate) is_used: bool,
}

pub(crate) fn state(tree: &mut Tree, id: Id) -> StepResult<&mut CodeState> {
    Ok(tree.edit(id)?.code.get_or_insert_default())
}

/// Ends a step. Its answers are kept for as long as it has not gone through.
#[inline]
pub(crate) fn end_step(cx: &mut StepContext, outcome: StepResult) -> StepResult {
    match outcome {
        _ if !cx.host.code.has_any() => outcome,
        Ok(()) => settle(cx),
        Err(error) => mark_used_answers(cx, false).and(Err(error)),
    }
}

/// Makes the changes so far, and forgets the answers that led to them.
pub(crate) fn settle(cx: &mut StepContext) -> StepResult {
    apply_changes(cx)?;
    mark_used_answers(cx, true)
}

fn mark_used_answers(cx: &mut StepContext, are_spent: bool) -> StepResult {
    let used = std::mem::take(&mut cx.host.code.edit().used);
    let has_answers = |id: &Id| {
        cx.tree.find(*id).and_then(|it| it.code.as_ref()).is_some_and(|it| !it.answers.is_empty())
    };
    let Some(id) = cx.host.code.stepping().filter(has_answers) else { return Ok(()) };
    let state = state(cx.tree, id)?;
    state.answers.iter_mut().for_each(|answer| answer.is_used |= used.contains(&answer.site));
    if are_spent && !state.is_waiting {
        state.answers.retain(|answer| !answer.is_used);
    }
    Ok(())
}

/// Makes the changes of the evaluations that have gone through.
#[inline]
pub(crate) fn apply_changes(cx: &mut StepContext) -> StepResult {
    if !cx.host.code.has_any() {
        return Ok(());
    }
    let changes = std::mem::take(&mut cx.host.code.edit().changes);
    for (reader, change) in changes {
        if cx.tree.find(reader).is_some() {
            apply(cx, cx.locate(reader)?, change)?;
        }
    }
    Ok(())
}

pub(crate) fn apply(cx: &mut StepContext, at: ExecutionRef, change: Change) -> StepResult {
    let is_result = |name: &Name| {
        cx.tree.find(at.id).and_then(pending_results).is_some_and(|it| it.get(name).is_some())
    };
    match change {
        Change::Set(name, value) if is_result(&name) => {
            cx.tree.edit(at.id)?.payload.insert(name, value)
        }
        Change::Set(name, value) => write::assign(cx, at, &name, &value, false)?,
        Change::SetLocal(name, value) => set_local(cx, at.id, &name, value)?,
        Change::Remove(name) => {
            if is_result(&name) {
                cx.tree.edit(at.id)?.payload.remove(&name);
            }
            remove(cx, at.id, &name)?;
        }
        Change::BusinessKey(key) => {
            process_state::set_business_key(cx, at.enclosing.instance, &key)?
        }
        Change::Task(change, value) => user::change(cx, at, change, &value)?,
    }
    Ok(())
}

/// The results that an execution is about to commit. Its listeners read and change them.
pub(crate) fn pending_results(execution: &Execution) -> Option<&Map> {
    let is_finishing = execution.phase == Phase::Committing
        || matches!(execution.state, ExecutorState::UserTask(_));
    is_finishing.then_some(&execution.payload)
}

/// A token with nothing of its own stands for its scope, as an execution does in Camunda.
pub(crate) fn local_frame(tree: &Tree, id: Id) -> Id {
    let is_bare = |it: &&Execution| {
        it.role == Role::Token
            && it.frame.slots().is_empty()
            && !matches!(it.state, ExecutorState::Scope(_))
    };
    tree.find(id).filter(is_bare).and_then(|it| it.parent).unwrap_or(id)
}

fn set_local(cx: &mut StepContext, reader: Id, name: &Name, value: Value) -> StepResult {
    hold_and_notify(cx, local_frame(cx.tree, reader), name, value)
}

pub(crate) fn hold_and_notify(
    cx: &mut StepContext,
    frame: Id,
    name: &Name,
    value: Value,
) -> StepResult {
    let is_new = cx.tree.get(frame)?.frame.get(name).is_none();
    write::hold(cx.tree, frame, name, value)?;
    event::notify_conditions(
        cx,
        name,
        frame,
        None,
        if is_new { VariableEvent::Create } else { VariableEvent::Update },
    )
}

fn remove(cx: &mut StepContext, reader: Id, name: &Name) -> StepResult {
    let holders =
        cx.tree.local_lineage(reader).filter_map(|(id, it)| Some((id, it.frame.slot(name)?.hold)));
    for (id, hold) in holders.collect::<Vec<_>>() {
        let frame = cx.tree.edit_frame(id, name)?;
        match hold {
            Hold::Pinned => frame.entry(name, hold).value = None,
            Hold::Own | Hold::Copy => drop(frame.remove(name)),
        }
        event::notify_conditions(cx, name, id, None, VariableEvent::Delete)?;
        if hold != Hold::Copy {
            break;
        }
    }
    Ok(())
}
