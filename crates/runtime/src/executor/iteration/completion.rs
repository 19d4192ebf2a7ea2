//! What follows an iteration's completion, in order: its result is staged, the counts move,
//! behavior events are thrown, and the condition is tested.
//!
//! One completion is processed at a time. The step that it has reached is stored, so that after a
//! failure nothing is done twice, and meanwhile later completions queue and nothing starts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, scope};
use thresher_model::reserved::Attribute;
use thresher_model::{Behavior, Loop, Marker, Trigger};

use super::activation::{IterationSlot, activation, activation_mut, collection, marker, slot_mut};
use super::{attributes, halt, results, rows};
use crate::executor::event::{self, NamedEvent};
use crate::machine::prelude::*;
use crate::{FactKind, RowState};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct CompletionQueue {
    #[serde(rename = "settling")]
    current: Option<(Id, Stage)>,
    /// An event that it threw has yet to be delivered.
    #[serde(rename = "awaits_errand")]
    pub(super) awaits_throw: bool,
    /// A loop's condition has been found to hold for the next pass.
    #[serde(rename = "is_cleared")]
    pub(super) may_repeat: bool,
    /// Iterations that are ready to commit, in order of arrival.
    #[serde(skip)]
    waiting: BTreeSet<(u64, Id)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Result,
    /// The index of the next behavior definition.
    Behavior(usize),
    Condition,
}

impl CompletionQueue {
    pub(super) fn is_open(&self) -> bool {
        self.current.is_none() && !self.awaits_throw && !self.may_repeat
    }

    pub(super) fn is_empty(&self) -> bool {
        self.current.is_none() && !self.awaits_throw && self.waiting.is_empty()
    }

    /// The iteration that counts as completed, and stays until its completion is processed.
    pub(super) fn counted(&self) -> Option<Id> {
        self.current.filter(|(_, step)| *step != Stage::Result).map(|(iteration, _)| iteration)
    }

    pub(super) fn restore_iteration(&mut self, id: Id, slot: IterationSlot) {
        self.waiting.extend(slot.queued_at.map(|step| (step, id)));
    }

    /// An iteration was terminated. Says whether its completion was being processed.
    pub(super) fn forget(&mut self, id: Id, slot: IterationSlot) -> bool {
        slot.queued_at.map(|step| self.waiting.remove(&(step, id)));
        self.current.take_if(|(iteration, _)| *iteration == id).is_some()
    }
}

/// Whether an iteration may commit now. If not, it queues.
pub(super) fn admit(cx: &mut StepContext, at: ExecutionRef, iteration: Id) -> StepResult<bool> {
    let state = activation(cx.tree, at.id)?;
    if state.completions.current.is_none() && !state.is_closing {
        return Ok(true);
    }
    let step = cx.agenda.step();
    let queued_at = *slot_mut(cx.tree, iteration)?.queued_at.get_or_insert(step);
    activation_mut(cx.tree, at.id)?.completions.waiting.insert((queued_at, iteration));
    Ok(false)
}

/// An iteration has committed. What fails from here on is the activity's incident.
pub(super) fn begin(cx: &mut StepContext, at: ExecutionRef, iteration: Id) -> StepResult {
    activation_mut(cx.tree, at.id)?.completions.current = Some((iteration, Stage::Result));
    let outcome = process(cx, at).map(drop);
    incident::on_error(cx, at.id, outcome);
    super::schedule_unless_waiting(cx, at)
}

/// Goes on with the completions that are under way, and says whether none is left.
pub(super) fn proceed(cx: &mut StepContext, at: ExecutionRef) -> StepResult<bool> {
    if !process(cx, at)? {
        return Ok(false);
    }
    let state = activation(cx.tree, at.id)?;
    if state.is_closing || state.completions.waiting.is_empty() {
        return Ok(true);
    }
    if let Some((_, iteration)) = activation_mut(cx.tree, at.id)?.completions.waiting.pop_first() {
        slot_mut(cx.tree, iteration)?.queued_at = None;
        cx.schedule(iteration, Priority::Reaction)?;
    }
    cx.schedule(at.id, Priority::Normal).map(|()| false)
}

/// Says whether the completion is processed, and the activity still there.
fn process(cx: &mut StepContext, at: ExecutionRef) -> StepResult<bool> {
    let marker = marker(at)?;
    loop {
        let completions = &activation(cx.tree, at.id)?.completions;
        let Some((iteration, step)) = completions.current else { return Ok(true) };
        if completions.awaits_throw {
            return Ok(false);
        }
        let next = match step {
            Stage::Result => count(cx, at, marker, iteration)?,
            Stage::Behavior(index) => {
                match throw_behavior_event(cx, at, marker, iteration, index)? {
                    Some(next) => next,
                    None => return Ok(false),
                }
            }
            Stage::Condition => {
                test_condition(cx, at, marker, iteration)?;
                activation_mut(cx.tree, at.id)?.completions.current = None;
                lifecycle::remove_or_keep(cx, cx.locate(iteration)?)?;
                return Ok(true);
            }
        };
        activation_mut(cx.tree, at.id)?.completions.current = Some((iteration, next));
    }
}

fn count(
    cx: &mut StepContext,
    at: ExecutionRef,
    marker: &Marker,
    iteration: Id,
) -> StepResult<Stage> {
    let slot @ IterationSlot { ordinal, .. } = *slot_mut(cx.tree, iteration)?;
    results::stage(cx, at, marker, iteration, ordinal)?;
    rows::emit_row(cx, at, (ordinal, Some(slot)), RowState::Completed, None)?;
    halt::on_attempt_succeeded(cx, at)?;
    let execution = cx.tree.edit(iteration)?;
    execution.phase = Phase::Completed;
    execution.role = Role::Iteration(IterationSlot { is_outside_window: true, ..slot });
    let spent = execution.step_count;
    let activity = cx.tree.edit(at.id)?;
    let state = activity.activation_mut()?;
    state.window.release(slot);
    state.completed += 1;
    activity.step_count = match marker {
        Marker::Loop(_) if spent.has_waited => spent,
        Marker::Loop(_) => activity.step_count.plus(spent.steps).plus(1),
        _ if spent.has_waited => StepCount::AFTER_WAIT,
        _ => activity.step_count,
    };
    emit::in_detail(cx, at, || FactKind::IterationCompleted { ordinal });
    attributes::notify_count_watchers(cx, at)?;
    let has_behavior =
        marker.multi_instance().is_some_and(|it| !matches!(it.behavior, Behavior::All));
    Ok(if has_behavior { Stage::Behavior(0) } else { Stage::Condition })
}

/// Evaluates in an iteration's context, with what only conditions can read.
fn evaluate_condition<T>(
    cx: &StepContext,
    at: ExecutionRef,
    iteration: Id,
    read: impl FnOnce(&Evaluator) -> T,
) -> T {
    let overlay = |name: &str| match name {
        "loopDataInput" => collection(cx.tree.find(at.id)?).cloned(),
        results::OUTPUT => results::so_far(cx.tree, at.id),
        // A task's iteration is not given what a sibling created, but the conditions read it.
        _ if at.node.sub_process().is_none()
            && cx.tree.find(iteration)?.frame.slot(name).is_none()
            && scope::read(cx.tree, iteration, name).is_none() =>
        {
            scope::read(cx.tree, at.id, name).cloned()
        }
        _ => None,
    };
    read(&cx.evaluator(iteration).under(&overlay))
}

/// Throws the event of one behavior definition. `None` means that this has ended the activity.
fn throw_behavior_event(
    cx: &mut StepContext,
    at: ExecutionRef,
    marker: &Marker,
    iteration: Id,
    index: usize,
) -> StepResult<Option<Stage>> {
    use Behavior::{All, Complex, None as Each, One};
    let is_first = activation(cx.tree, at.id)?.completed == 1;
    let (trigger, mut payload) = match (marker.multi_instance().map(|it| &it.behavior), index) {
        (Some(Each(trigger)), 0) => (trigger, Map::new()),
        (Some(One(trigger)), 0) if is_first => (trigger, Map::new()),
        (Some(Complex(definitions)), _) if index < definitions.len() => {
            let definition = &definitions[index];
            let payload = evaluate_condition(cx, at, iteration, |evaluator| {
                let holds = evaluator.test("behavior condition", &definition.condition)?;
                let inputs = || {
                    let values =
                        write::evaluate_all(evaluator, "input", &definition.payload, Map::new());
                    evaluator.all_resident(values?)
                };
                holds.then(inputs).transpose()
            });
            let Some(payload) = payload? else {
                return Ok(Some(Stage::Behavior(index + 1)));
            };
            (&definition.event, payload)
        }
        (Some(All | Each(_) | One(_) | Complex(_)) | None, _) => {
            return Ok(Some(Stage::Condition));
        }
    };
    attributes::snapshot(cx.read(), iteration).for_each(|(name, it)| payload.insert(name, it));
    let has_ended = throw(cx, at, iteration, trigger, payload)?
        || cx.tree.get(at.id)?.teardown != Teardown::None;
    Ok((!has_ended).then_some(Stage::Behavior(index + 1)))
}

/// The activity's own boundary events come first. Says whether a catch further out ends it.
fn throw(
    cx: &mut StepContext,
    at: ExecutionRef,
    iteration: Id,
    trigger: &Trigger,
    payload: Map,
) -> StepResult<bool> {
    let evaluator = cx.evaluator(iteration);
    match trigger {
        Trigger::Signal(name) => {
            let name = evaluator.name("signal name", name)?;
            if !event::catch_on_boundary(cx, at.id, NamedEvent::Signal(&name), &payload)? {
                event::broadcast(cx, at.id, name, payload)?;
                activation_mut(cx.tree, at.id)?.completions.awaits_throw = true;
            }
        }
        Trigger::Message(message) => {
            let name = evaluator.name("message name", &message.name)?;
            if !event::catch_on_boundary(cx, at.id, NamedEvent::Message(&name), &payload)? {
                let is_caught = event::publish(cx, at.id, iteration, message, payload)?;
                activation_mut(cx.tree, at.id)?.completions.awaits_throw = is_caught;
            }
        }
        _ => return event::raise(cx, at, trigger, iteration, payload),
    }
    Ok(false)
}

fn test_condition(
    cx: &mut StepContext,
    at: ExecutionRef,
    marker: &Marker,
    iteration: Id,
) -> StepResult {
    let is_over = match marker {
        Marker::Loop(declared) => !test_loop(cx, at, declared, iteration)?,
        _ => match marker.multi_instance().and_then(|it| it.completion.as_ref()) {
            Some(condition) => evaluate_condition(cx, at, iteration, |evaluator| {
                evaluator.test("completion condition", condition)
            })?,
            None => return Ok(()),
        },
    };
    let state = activation_mut(cx.tree, at.id)?;
    state.is_closing = is_over;
    state.completions.may_repeat = !is_over && state.total.is_none();
    Ok(())
}

/// Whether a loop takes another pass, where no completion has decided that: at first, and after
/// a skip.
pub(super) fn loop_goes_on(cx: &mut StepContext, at: ExecutionRef) -> StepResult<bool> {
    let Marker::Loop(declared) = marker(at)? else { return Ok(false) };
    let state = activation(cx.tree, at.id)?;
    if state.completions.may_repeat || (state.window.next() == 0 && !declared.test_before) {
        return Ok(true);
    }
    test_loop(cx, at, declared, at.id)
}

fn test_loop(cx: &StepContext, at: ExecutionRef, declared: &Loop, context: Id) -> StepResult<bool> {
    let passes = activation(cx.tree, at.id)?.window.next();
    if declared.maximum.is_some_and(|maximum| passes >= maximum.max(0) as u64) {
        return Ok(false);
    }
    let overlay = |name: &str| match name {
        results::OUTPUT => results::so_far(cx.tree, at.id),
        _ => (Attribute::named(name) == Some(Attribute::Ordinal)).then(|| passes.into()),
    };
    let evaluator = cx.evaluator(context).under(&overlay);
    declared
        .condition
        .as_ref()
        .map_or(Ok(false), |condition| evaluator.test("loop condition", condition))
}
