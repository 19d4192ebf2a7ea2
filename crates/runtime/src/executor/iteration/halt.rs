//! Halts a fan-out that fails too much.
//!
//! A halted fan-out has a window with no room, so nothing new starts. An iteration that has been
//! tried keeps its place and its retries, and a success among those shows that the cause is gone.

use serde::{Deserialize, Serialize};

use super::activation::{activation, activation_mut, marker};
use super::throttle;
use crate::HaltPolicy;
use crate::machine::prelude::*;

/// What has failed since the activation began, or an operator last let it proceed.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FailureCounts {
    /// The model's own bound on `for_good`.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) bound: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    for_good: u64,
    #[serde(skip_serializing_if = "is_default")]
    first_attempts: u32,
    #[serde(skip_serializing_if = "is_default")]
    has_succeeded: bool,
}

impl FailureCounts {
    pub(super) fn new(bound: Option<u64>) -> Self {
        Self { bound, ..Self::default() }
    }
}

/// How many first attempts may fail with no success. A model that says how much may fail decides.
fn first_attempts_bound(cx: &StepContext, at: ExecutionRef) -> Option<u32> {
    let HaltPolicy::FirstAttempts(bound) = cx.env.halt else { return None };
    let declared = marker(at).ok()?.multi_instance()?;
    (declared.tolerated_failures.is_none() && declared.halt_after.is_none()).then_some(bound)
}

pub(super) fn on_first_attempt_failed(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let Some(bound) = first_attempts_bound(cx, at) else { return Ok(()) };
    let counts = &mut activation_mut(cx.tree, at.id)?.failures;
    counts.first_attempts = counts.first_attempts.saturating_add(1);
    if !counts.has_succeeded && counts.first_attempts >= bound { halt(cx, at) } else { Ok(()) }
}

pub(super) fn on_attempt_succeeded(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if first_attempts_bound(cx, at).is_none() || activation(cx.tree, at.id)?.failures.has_succeeded
    {
        return Ok(());
    }
    let state = activation_mut(cx.tree, at.id)?;
    (state.failures.has_succeeded, state.window.is_halted) = (true, false);
    cx.schedule(at.id, Priority::Normal)
}

/// An iteration has failed for good: into an incident, or within the tolerance.
pub(super) fn on_iteration_failed(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let state = activation(cx.tree, at.id)?;
    let of_engine = match (cx.env.halt, state.total) {
        (HaltPolicy::After(failures), Some(total)) => Some(failures.of(total)),
        _ => None,
    };
    let Some(bound) = state.failures.bound.or(of_engine) else { return Ok(()) };
    let counts = &mut activation_mut(cx.tree, at.id)?.failures;
    counts.for_good = counts.for_good.saturating_add(1);
    if counts.for_good >= bound { halt(cx, at) } else { Ok(()) }
}

fn halt(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if !std::mem::replace(&mut activation_mut(cx.tree, at.id)?.window.is_halted, true) {
        throttle::begin(cx, at)?;
        cx.schedule(at.id, Priority::Normal)?;
    }
    Ok(())
}

/// Lifts a halt, and counts failures anew.
pub(super) fn proceed(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let state = activation_mut(cx.tree, at.id)?;
    (state.failures, state.window.is_halted) = (FailureCounts::new(state.failures.bound), false);
    cx.schedule(at.id, Priority::Normal)
}
