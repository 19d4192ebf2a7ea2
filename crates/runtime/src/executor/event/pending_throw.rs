//! Throws of signals, messages and compensation, which take more than one step.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name};
use thresher_model::{Message, NodeId};

use super::NamedEvent;
use super::catch::fire_named;
use super::{catch, compensation};
use crate::machine::prelude::*;
use crate::{Effect, TokenState};

const WAITS_PER_STEP: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PendingThrow {
    /// Brings a signal, whose payload it carries, to every wait for it.
    Signal(Name),
    /// Lets what a signal or a message woke run before the thrower goes on.
    Delivered,
    /// Compensates the completed children of `scope`, of which `running` are under way.
    /// The search goes on at the child `next`: at once if a batch was too large for one step, else
    /// when the batch is over.
    #[serde(rename = "undo")]
    Compensate { scope: Id, only: Option<NodeId>, running: u64, next: Option<Id> },
}

pub(crate) struct PendingThrowExecutor;

impl Executor for PendingThrowExecutor {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        self.resume(cx, at)
    }

    fn resume(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        let is_done = match cx.tree.get(at.id)?.pending_throw()?.clone() {
            PendingThrow::Signal(name) => return deliver_signal(cx, at, &name),
            PendingThrow::Delivered => true,
            PendingThrow::Compensate { scope, only, running, next } => {
                let is_due = running == 0 || next.is_some();
                is_due && !compensation::start_batch(cx, at, scope, only, next)? && running == 0
            }
        };
        if is_done {
            cx.tree.edit(at.id)?.phase = Phase::Completed;
            teardown::terminate(cx, at.id)?;
        }
        Ok(())
    }

    fn awaits(&self) -> TokenState {
        TokenState::Executing
    }
}

pub(super) fn send(
    cx: &mut StepContext,
    parent: Id,
    throw: PendingThrow,
    payload: Map,
    priority: Priority,
) -> StepResult {
    let node = cx.tree.get(parent)?.node;
    let (state, step_count) = (ExecutorState::PendingThrow(Box::new(throw)), cx.cause.plus(1));
    let execution = Execution::new(node, Role::PendingThrow, Phase::Working);
    cx.spawn(parent, Execution { state, payload, step_count, ..execution }, priority).map(drop)
}

/// Throws a signal. Sibling branches reach their waits first, and `thrower` has a child until
/// the signal is delivered.
pub(crate) fn broadcast(cx: &mut StepContext, thrower: Id, name: Name, payload: Map) -> StepResult {
    lifecycle::check_budget(cx, cx.cause)?;
    cx.outputs.effects.push(Effect::Signal(name.clone(), payload.clone()));
    send(cx, thrower, PendingThrow::Signal(name), payload, Priority::Deferred)
}

/// Returns how many waits it will reach.
pub(crate) fn signal_from_outside(
    cx: &mut StepContext,
    name: Name,
    payload: Map,
) -> StepResult<u64> {
    let Some(waits) = cx.indexes.signals.of(&name) else { return Ok(0) };
    let count = |id: &Id| cx.tree.get(*id)?.dormant_block().map(|it| it.waits_for(&name));
    let waits = waits.iter().map(|id| count(id).unwrap_or(1)).sum();
    send(cx, Id::ROOT, PendingThrow::Signal(name), payload, Priority::Urgent)?;
    Ok(waits)
}

/// Marks waits from the youngest back, so that the oldest reacts first. It stays urgent until
/// all are marked, or one that reacts could come to wait again and be reached twice.
fn deliver_signal(cx: &mut StepContext, at: ExecutionRef, name: &Name) -> StepResult {
    let payload = cx.tree.get(at.id)?.payload.clone();
    let waits = cx.indexes.signals.of(name).into_iter().flatten().rev().take(WAITS_PER_STEP);
    for id in waits.copied().collect::<Vec<_>>().into_iter().rev() {
        match cx.locate(id)? {
            block if block.role == Role::Dormant => dispatch::wake_all(cx, block)?,
            wait => drop(fire_named(cx, wait, NamedEvent::Signal(name), &payload)?),
        }
    }
    if cx.indexes.signals.of(name).is_some() {
        dispatch::postpone_sweep(cx);
        return cx.schedule(at.id, Priority::Urgent);
    }
    cx.tree.edit(at.id)?.state = ExecutorState::PendingThrow(Box::new(PendingThrow::Delivered));
    cx.schedule(at.id, Priority::Deferred)
}

/// Throws a message. A catch around the thrower could be gone before the host had routed it, so
/// that takes it at once. Says whether one did: `thrower` then has a child until it has reacted.
pub(crate) fn publish(
    cx: &mut StepContext,
    thrower: Id,
    context: Id,
    message: &Message,
    payload: Map,
) -> StepResult<bool> {
    let evaluator = cx.evaluator(context);
    let name = evaluator.name("message name", &message.name)?;
    let key = message.key.as_ref().map(|key| evaluator.name("correlation key", key)).transpose()?;
    if catch::fire_enclosing(cx, thrower, (&name, key.as_ref()), &payload)? {
        return send(cx, thrower, PendingThrow::Delivered, Map::new(), Priority::Normal)
            .map(|()| true);
    }
    cx.outputs.effects.push(Effect::Publish { name, key, payload });
    Ok(false)
}
