//! The decorator that runs an activity once for each item, or while a condition holds.
//!
//! Each iteration is a child of the token on the marked activity. It is on the same node, where the
//! node's ordinary executor runs it. The decorator alone knows ordinals, counts, staged results and
//! behavior events.

mod activation;
mod attributes;
mod completion;
mod control;
pub(crate) mod dormant;
mod halt;
pub(crate) mod inspect;
mod latest;
pub(crate) mod repair;
mod results;
mod retry;
pub(crate) mod rows;
mod runtime_source;
mod throttle;
mod window;

use thresher_data_plane::Frame;

pub(crate) use self::activation::{
    Activation, IterationSlot, derived_frame, restore_activation, restore_iteration,
};
use self::activation::{activation, activation_mut, slot_mut};
pub(crate) use self::attributes::{all_attributes, attribute_value, snapshot};
pub(crate) use self::control::{keep_fault, proceed, set_limit, skip};
pub(crate) use self::dormant::DormantBlock;
pub(crate) use self::latest::{Activations, LatestActivation, OwnerKey};
pub(crate) use self::results::ResultEntry;
pub(crate) use self::retry::restore_retry;
pub(crate) use self::runtime_source::read_section;
pub(crate) use self::window::{materialize_by_id, next_job};
use crate::machine::prelude::*;
use crate::{FactKind, TokenState};

pub(crate) struct Decorator;

impl Executor for Decorator {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        activation::activate(cx, at)?;
        cx.schedule(at.id, Priority::Normal)
    }

    fn resume(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        if !throttle::proceed(cx, at)? || !completion::proceed(cx, at)? {
            return Ok(());
        }
        let &Activation { is_closing, reopen_from, .. } = activation(cx.tree, at.id)?;
        match reopen_from {
            Some(from) if !is_closing => repair::reopen_next(cx, at, from),
            _ if is_closing || window::fill(cx, at)? => complete_activity(cx, at),
            _ => Ok(()),
        }
    }

    fn awaits(&self) -> TokenState {
        TokenState::Iterating
    }

    fn cancel(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        match activation(cx.tree, at.id) {
            Ok(state) if !state.has_ended => activation::end(cx, at),
            _ => Ok(()),
        }
    }
}

impl Parent for Decorator {
    fn initial_frame(
        &self,
        cx: ReadContext,
        at: ExecutionRef,
        child: ExecutionRef,
    ) -> StepResult<Frame> {
        match child.role {
            Role::Iteration(slot) => activation::opening_frame(cx, at, slot.ordinal),
            _ => Ok(Frame::default()),
        }
    }

    fn may_commit(&self, cx: &mut StepContext, at: ExecutionRef, child: Id) -> StepResult<bool> {
        completion::admit(cx, at, child)
    }

    fn child_committed(&self, cx: &mut StepContext, at: ExecutionRef, child: Id) -> StepResult {
        completion::begin(cx, at, child)
    }

    fn child_ended(&self, cx: &mut StepContext, at: ExecutionRef, child: EndedChild) -> StepResult {
        match child.role {
            Role::Iteration(slot) if !child.completed => {
                control::count_terminated(cx, at, child.id, slot)?
            }
            Role::PendingThrow => activation_mut(cx.tree, at.id)?.completions.awaits_throw = false,
            _ => {}
        }
        schedule_unless_waiting(cx, at)
    }

    fn notify(
        &self,
        cx: &mut StepContext,
        at: ExecutionRef,
        event: ChildEvent,
    ) -> StepResult<bool> {
        let Role::Iteration(slot) = cx.tree.get(event.child)?.role else { return Ok(false) };
        let iteration = IterationRef { id: event.child, slot };
        match event.kind {
            EventKind::Failed(cause) => return control::tolerate(cx, at, iteration, cause),
            EventKind::Resuming => return retry::must_queue(cx, at, iteration, event.source),
            EventKind::Offering => return throttle::must_queue(cx, at, iteration, event.source),
            EventKind::Incident(change) => {
                retry::on_incident(cx, at, iteration, event.source, change)?
            }
            EventKind::AttemptSucceeded => halt::on_attempt_succeeded(cx, at)?,
            EventKind::AttemptFailed { cause, is_excused } => {
                let state = activation_mut(cx.tree, at.id)?;
                state.failed_attempts = state.failed_attempts.saturating_add(1);
                state.last_cause = Some(cause.clone());
                slot_mut(cx.tree, iteration.id)?.failed_attempts =
                    slot.failed_attempts.saturating_add(1);
                if slot.failed_attempts == 0 && !is_excused {
                    halt::on_first_attempt_failed(cx, at)?;
                }
            }
            EventKind::StepFailed => {
                slot_mut(cx.tree, iteration.id)?.failed_attempts =
                    slot.failed_attempts.saturating_add(1);
            }
            EventKind::HolderChanged(holder) if event.source == event.child => {
                latest::record_owner(cx, at, slot.ordinal, holder);
            }
            EventKind::HolderChanged(_) => {}
        }
        Ok(false)
    }
}

/// An iteration's execution, with its slot as it was when the decorator was called.
#[derive(Clone, Copy)]
struct IterationRef {
    id: Id,
    slot: IterationSlot,
}

/// A wide fan-out spends most of its completions with nothing to start, and saves a step for each.
fn schedule_unless_waiting(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    match cx.tree.get(at.id)?.activation() {
        Ok(state) if state.only_waits() => Ok(()),
        _ => cx.schedule(at.id, Priority::Normal),
    }
}

fn report_failure(cx: &mut StepContext, at: ExecutionRef, ordinal: u64, cause: &str) {
    emit::in_detail(cx, at, || FactKind::IterationFailed { ordinal, message: cause.to_owned() });
}

/// Nothing more will start. Terminates what is still open, then publishes and completes.
fn complete_activity(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let activity = cx.tree.get(at.id)?;
    if activity.links.open_children() > 0 && activity.teardown == Teardown::None {
        return teardown::clear(cx, at.id);
    }
    teardown::remove_listeners(cx, at.id)?;
    results::publish(cx, at)?;
    activation::end(cx, at)?;
    lifecycle::finish(cx, at)
}
