//! Errors and escalations on their way out, and what a catch does to what it guards.

use thresher_data_plane::{Hold, Map, Name, Value};
use thresher_model::{NodeId, Position, Raised, Trigger};

use crate::executor::{flow, scope};
use crate::machine::prelude::*;
use crate::{BpmnError, FactKind, RowState};

/// An error or an escalation that is on its way.
struct Thrown {
    is_error: bool,
    code: Option<Name>,
    message: Option<Name>,
    variables: Map,
}

/// An event that takes it, and the execution that the event guards.
struct Catcher<'e> {
    guarded: ExecutionRef<'e>,
    event: NodeId,
    declared: &'e Raised,
}

/// Throws an error or an escalation, and says whether that has ended the thrower.
pub(crate) fn raise(
    cx: &mut StepContext,
    from: ExecutionRef,
    trigger: &Trigger,
    context: Id,
    variables: Map,
) -> StepResult<bool> {
    let (Trigger::Error(raised) | Trigger::Escalation(raised)) = trigger else { return Ok(false) };
    let evaluator = cx.evaluator(context);
    let code = raised.code.as_ref().map(|code| evaluator.name("code", code)).transpose()?;
    let message = raised.message.as_ref().map(|it| evaluator.value("message", it)).transpose()?;
    let message = message.map(|message| message.to_string().into());
    let is_error = matches!(trigger, Trigger::Error(_));
    propagate(cx, from, Thrown { is_error, code, message, variables })
}

pub(crate) fn throw_from_task(
    cx: &mut StepContext,
    from: ExecutionRef,
    error: BpmnError,
) -> StepResult {
    let BpmnError { code, message, variables } = error;
    let variables = write::without_reserved_names(cx, from.id, variables);
    propagate(cx, from, Thrown { is_error: true, code: Some(code), message, variables }).map(drop)
}

fn propagate(cx: &mut StepContext, from: ExecutionRef, thrown: Thrown) -> StepResult<bool> {
    let Some(Catcher { guarded, event, declared }) = search(cx, from, &thrown)? else {
        if !thrown.is_error {
            emit::fact(cx, from, || FactKind::EscalationUncaught { code: thrown.code });
            return Ok(false);
        }
        return failed(format!("nothing catches {}", thrown.as_error()));
    };
    let error = thrown.is_error.then(|| thrown.as_error());
    let mut payload = export_variables(cx, from, guarded.id, &thrown)?;
    let named =
        [(&declared.code_variable, thrown.code), (&declared.message_variable, thrown.message)];
    for (name, value) in named {
        name.iter().for_each(|name| payload.insert(name.clone(), value.clone()));
    }
    if from.node.event().is_some()
        && from.node.job().is_none()
        && !from.role.is_callout()
        && interrupts(guarded, event)
    {
        emit::completed(cx, from);
        cx.tree.edit(from.id)?.phase = Phase::Completed;
    }
    let is_interrupted = catch(cx, guarded, event, payload)?;
    if let Some(error) = error.filter(|_| is_interrupted) {
        let cause = format!("it threw {error}");
        dispatch::report_fault(cx, from.id, |id, _| id == guarded.id, (RowState::Failed, &cause))?;
    }
    Ok(is_interrupted)
}

impl Thrown {
    fn as_error(&self) -> String {
        let code = self.code.as_ref().map_or("with no code".to_owned(), |code| format!("`{code}`"));
        let message = self.message.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        format!("the BPMN error {code}{message}")
    }
}

fn search<'e>(
    cx: &StepContext<'e>,
    from: ExecutionRef,
    thrown: &Thrown,
) -> StepResult<Option<Catcher<'e>>> {
    let mut came_from = None;
    for (id, execution) in cx.tree.lineage(from.id) {
        let inner = came_from.replace(execution.node);
        if execution.phase.has_completed() {
            continue;
        }
        let guarded = cx.read().resolve(id, execution)?;
        let is_open =
            inner.is_some() && matches!(&execution.state, ExecutorState::Scope(it) if it.is_open());
        // A handler that throws again must not start itself.
        let starts = guarded.node.container.event_starts.iter();
        let starts = starts.filter(|start| is_open && guarded.process[**start].parent != inner);
        let boundaries = guarded.node.boundaries.iter().filter(|_| guarded.role == Role::Token);
        if let Some(catcher) = best_match(cx, guarded, starts, thrown)? {
            return Ok(Some(catcher));
        }
        if let Some(catcher) = best_match(cx, guarded, boundaries, thrown)? {
            return Ok(Some(catcher));
        }
    }
    Ok(None)
}

/// The event with the very code, else the first that takes all.
fn best_match<'e, 'n>(
    cx: &StepContext,
    guarded: ExecutionRef<'e>,
    events: impl Iterator<Item = &'n NodeId>,
    thrown: &Thrown,
) -> StepResult<Option<Catcher<'e>>> {
    let mut takes_all = None;
    for &event in events {
        for trigger in guarded.process[event].triggers() {
            let ((Trigger::Error(declared), true) | (Trigger::Escalation(declared), false)) =
                (trigger, thrown.is_error)
            else {
                continue;
            };
            let catcher = Catcher { guarded, event, declared };
            let Some(code) = &declared.code else {
                takes_all.get_or_insert(catcher);
                continue;
            };
            if Some(cx.evaluator(guarded.id).name("code", code)?) == thrown.code {
                return Ok(Some(catcher));
            }
        }
    }
    Ok(takes_all)
}

/// Saves what would be lost with the frames between the thrower and the catcher, and returns
/// the thrown variables that may leave those frames.
fn export_variables(
    cx: &mut StepContext,
    from: ExecutionRef,
    guarded: Id,
    thrown: &Thrown,
) -> StepResult<Map> {
    let mut payload = thrown.variables.clone();
    let mut inner = cx.locate(from.id)?;
    while inner.id != guarded {
        let (hooks, outer) = dispatch::parent(cx.read(), inner)?;
        let mut private: Vec<(Name, Value)> = Vec::new();
        for slot in cx.tree.get(inner.id)?.frame.slots() {
            match (slot.hold, &slot.value) {
                (Hold::Pinned, _) => drop(payload.remove(&slot.name)),
                (Hold::Copy, Some(value)) if thrown.is_error => {
                    private.push((slot.name.clone(), value.clone()));
                }
                _ => {}
            }
        }
        private
            .iter()
            .try_for_each(|(name, value)| write::assign(cx, outer, name, value, false))?;
        hooks.child_threw(cx, outer, inner.id)?;
        inner = outer;
    }
    Ok(payload)
}

fn interrupts(guarded: ExecutionRef, event: NodeId) -> bool {
    guarded.process[event].event().is_some_and(|event| {
        let is_fatal = |trigger: &Trigger| matches!(trigger, Trigger::Error(_) | Trigger::Cancel);
        event.interrupting || event.triggers.iter().any(is_fatal)
    })
}

/// A boundary event of `guarded`, or the start of an event sub-process in it, has happened. Says
/// whether it interrupts.
pub(crate) fn catch(
    cx: &mut StepContext,
    guarded: ExecutionRef,
    event: NodeId,
    payload: Map,
) -> StepResult<bool> {
    let (declared, interrupts) = (&guarded.process[event], interrupts(guarded, event));
    if declared.event().is_some_and(|event| matches!(event.position, Position::Boundary(_))) {
        flow::fork_at_event(cx, guarded, event, payload)?;
        if interrupts {
            teardown::terminate(cx, guarded.id)?;
        }
        return Ok(interrupts);
    }
    let handler = declared.parent.ok_or(broken("a start event is in no sub-process"))?;
    let token = flow::token(handler, Phase::Entering, cx.cause.plus(1));
    let token = Execution { state: ExecutorState::Triggered(event), payload, ..token };
    let handler = flow::place(cx, guarded.id, token)?;
    if interrupts {
        scope::interrupt(cx, guarded, handler)?;
    }
    Ok(interrupts)
}
