//! What code in a model does in the middle of a step: it changes variables, and asks for workers.
//!
//! An evaluation changes nothing itself. Its changes are noted here, and made once it has gone
//! through. One that needs a worker fails; its step then waits for a [callout](crate::executor::callout),
//! and is taken again with the answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use thresher_data_plane::{Hold, Map, Name, Value};
use thresher_model::expression::{Callee, Change};
use thresher_model::{ListenerEvent, VariableEvent};

use super::prelude::*;
use crate::executor::task::user;
use crate::executor::{event, listeners};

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

/// A job that an evaluation has asked for.
#[derive(Debug)]
pub(crate) struct Request {
    pub(crate) callee: Arc<Callee>,
    pub(crate) inputs: Map,
    pub(crate) reader: Id,
    /// Set where the code is a listener.
    pub(crate) event: Option<ListenerEvent>,
}

/// What the evaluations of the present step have left to do.
#[derive(Debug, Default)]
pub(crate) struct StepNotes {
    /// The execution whose step it is; 0 outside a step.
    stepping: AtomicU64,
    /// Most steps run no such code, and need not take the lock.
    has_any: AtomicBool,
    /// How often an evaluation that cannot be parked has asked for time.
    pub(super) hurried_checks: AtomicU32,
    notes: Mutex<Notes>,
}

#[derive(Debug, Default)]
pub(crate) struct Notes {
    pub(crate) request: Option<Request>,
    pub(crate) changes: Vec<(Id, Change)>,
    pub(super) used: Vec<u64>,
}

impl StepNotes {
    #[inline]
    pub(crate) fn has_any(&self) -> bool {
        self.has_any.load(Relaxed)
    }

    pub(crate) fn edit(&self) -> MutexGuard<'_, Notes> {
        self.has_any.store(true, Relaxed);
        self.notes.lock()
    }

    pub(super) fn stepping(&self) -> Option<Id> {
        Id::new(self.stepping.load(Relaxed))
    }

    /// Forgets all, and begins the step of an execution or something that is no step.
    #[inline]
    pub(crate) fn begin(&self, stepping: Option<Id>) {
        self.stepping.store(stepping.map_or(0, Id::get), Relaxed);
        if self.has_any() {
            *self.notes.lock() = Notes::default();
            self.has_any.store(false, Relaxed);
        }
    }

    /// Whether the present step has failed for want of a worker's answer.
    pub(crate) fn wants_answer(&self) -> bool {
        self.has_any() && self.stepping().is_some() && self.edit().request.is_some()
    }

    pub(crate) fn discard_changes(&self) {
        if self.has_any() {
            self.edit().changes.clear();
        }
    }

    /// What a reader has written to a name, or `Some(None)` if it has removed it.
    pub(super) fn written(&self, reader: Id, wanted: &str) -> Option<Option<Value>> {
        let notes = self.edit();
        notes.changes.iter().rev().filter(|(by, _)| *by == reader).find_map(|(_, change)| {
            match change {
                Change::Set(name, value) | Change::SetLocal(name, value) if name == wanted => {
                    Some(Some(value.clone()))
                }
                Change::Remove(name) if name == wanted => Some(None),
                _ => None,
            }
        })
    }

    /// Takes out the plain writes, for a script task to commit them as its results.
    pub(crate) fn take_writes(&self) -> Map {
        let mut written = Map::new();
        if self.has_any() {
            self.edit().changes.retain(|(_, change)| {
                match change {
                    Change::Set(name, value) => written.insert(name.clone(), value.clone()),
                    Change::Remove(name) => drop(written.remove(name)),
                    _ => {}
                }
                !matches!(change, Change::Set(..))
            });
        }
        written
    }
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
