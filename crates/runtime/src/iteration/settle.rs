//! What follows an iteration's completion, in order: its result is staged, the counts move,
//! behavior events are thrown, and the condition is tested.
//!
//! One completion is settled at a time. The stage that it has reached is stored, so that after a
//! failure nothing is done twice, and meanwhile later completions queue and nothing starts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Value, scope};
use thresher_model::reserved::Attribute;
use thresher_model::{Behavior, Loop, Marker, Trigger};

use super::activation::{Seat, activation, activation_mut, collection, marker, seat, seat_mut};
use super::{attributes, results, window};
use crate::FactKind;
use crate::event::{self, Named};
use crate::id::Id;
use crate::machine::agenda::Lane;
use crate::machine::read::Reader;
use crate::machine::{At, Effort, Fate, Phase, Run, Step, incident, lifecycle, write};
use crate::view::report;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Barrier {
    settling: Option<(Id, Stage)>,
    /// An event that it threw has yet to land.
    pub(super) awaits_errand: bool,
    /// A loop's condition has been found to hold for the next pass.
    pub(super) is_cleared: bool,
    /// Members that are ready to finish, by when they came.
    #[serde(skip)]
    backlog: BTreeSet<(u64, Id)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Result,
    /// The index of the next behavior definition.
    Behavior(usize),
    Condition,
}

impl Barrier {
    pub(super) fn is_open(&self) -> bool {
        self.settling.is_none() && !self.awaits_errand && !self.is_cleared
    }

    /// The member that is counted as completed, and stays until its completion is settled.
    pub(super) fn counted(&self) -> Option<Id> {
        self.settling.filter(|(_, stage)| *stage != Stage::Result).map(|(member, _)| member)
    }

    pub(super) fn restore_member(&mut self, id: Id, seat: Seat) {
        self.backlog.extend(seat.queued_at.map(|step| (step, id)));
    }

    /// A member was terminated. Says whether it was being settled.
    pub(super) fn forget(&mut self, id: Id, seat: Seat) -> bool {
        seat.queued_at.map(|step| self.backlog.remove(&(step, id)));
        self.settling.take_if(|(member, _)| *member == id).is_some()
    }
}

/// Whether a member may commit now. If not, it queues.
pub(super) fn admit(run: &mut Run<'_>, at: At<'_>, member: At<'_>) -> Step<bool> {
    let state = activation(run, at.id)?;
    if state.barrier.settling.is_none() && !state.is_closing {
        return Ok(true);
    }
    let step = run.agenda.step();
    let queued_at = *seat_mut(run, member.id)?.queued_at.get_or_insert(step);
    activation_mut(run, at.id)?.barrier.backlog.insert((queued_at, member.id));
    Ok(false)
}

/// A member has committed. What fails from here on is the activity's incident.
pub(super) fn begin(run: &mut Run<'_>, at: At<'_>, member: At<'_>) -> Step {
    activation_mut(run, at.id)?.barrier.settling = Some((member.id, Stage::Result));
    let outcome = settle(run, at).map(drop);
    incident::on_fault(run, at.id, outcome);
    run.schedule(at.id, Lane::Normal)
}

/// Goes on with the completions that are under way, and says whether none is left.
pub(super) fn proceed(run: &mut Run<'_>, at: At<'_>) -> Step<bool> {
    if !settle(run, at)? {
        return Ok(false);
    }
    let state = activation(run, at.id)?;
    if state.is_closing || state.barrier.backlog.is_empty() {
        return Ok(true);
    }
    if let Some((_, member)) = activation_mut(run, at.id)?.barrier.backlog.pop_first() {
        seat_mut(run, member)?.queued_at = None;
        run.schedule(member, Lane::Reaction)?;
    }
    run.schedule(at.id, Lane::Normal).map(|()| false)
}

/// Says whether the completion is through, and the host still there.
fn settle(run: &mut Run<'_>, at: At<'_>) -> Step<bool> {
    let marker = marker(at)?;
    loop {
        let barrier = &activation(run, at.id)?.barrier;
        let Some((member, stage)) = barrier.settling else { return Ok(true) };
        if barrier.awaits_errand {
            return Ok(false);
        }
        let next = match stage {
            Stage::Result => count(run, at, marker, member)?,
            Stage::Behavior(index) => match behave(run, at, marker, member, index)? {
                Some(next) => next,
                None => return Ok(false),
            },
            Stage::Condition => {
                decide(run, at, marker, member)?;
                activation_mut(run, at.id)?.barrier.settling = None;
                lifecycle::retire(run, run.at(member)?)?;
                return Ok(true);
            }
        };
        activation_mut(run, at.id)?.barrier.settling = Some((member, next));
    }
}

fn count(run: &mut Run<'_>, at: At<'_>, marker: &Marker, member: Id) -> Step<Stage> {
    let ordinal = seat(run, member)?.ordinal;
    results::stage(run, at, marker, member, ordinal)?;
    window::set_placed(run, at.id, member, false)?;
    let execution = run.tree.edit(member)?;
    execution.phase = Phase::Left;
    let spent = execution.effort;
    activation_mut(run, at.id)?.completed += 1;
    let host = run.tree.edit(at.id)?;
    host.effort = match marker {
        Marker::Loop(_) if spent.rested => spent,
        Marker::Loop(_) => host.effort.plus(spent.steps).plus(1),
        _ if spent.rested => Effort::RESTED,
        _ => host.effort,
    };
    report::in_detail(run, at, || FactKind::IterationCompleted { ordinal });
    attributes::counts_moved(run, at)?;
    let behaves = marker.multi_instance().is_some_and(|it| !matches!(it.behavior, Behavior::All));
    Ok(if behaves { Stage::Behavior(0) } else { Stage::Condition })
}

/// Evaluates in a member's context, with the collections that only conditions can read.
fn in_context<T>(run: &Run<'_>, at: At<'_>, member: Id, read: impl FnOnce(&Reader<'_>) -> T) -> T {
    let overlay = |name: &str| match name {
        "loopDataInput" => collection(run.tree.find(at.id)?).cloned().map(Value::from),
        "loopDataOutput" => activation(run, at.id).ok()?.staging.value(),
        // A task's iteration is not given what a sibling created, but the conditions read it.
        _ if at.node.sub_process().is_none()
            && run.tree.find(member)?.frame.slot(name).is_none()
            && scope::read(&run.tree, member, name).is_none() =>
        {
            scope::read(&run.tree, at.id, name).cloned()
        }
        _ => None,
    };
    read(&Reader::new(run.look(), member).under(&overlay))
}

/// Throws the event of one behavior definition. `None` means that this has ended the activity.
fn behave(
    run: &mut Run<'_>,
    at: At<'_>,
    marker: &Marker,
    member: Id,
    index: usize,
) -> Step<Option<Stage>> {
    let is_first = activation(run, at.id)?.completed == 1;
    let (trigger, mut payload) = match (marker.multi_instance().map(|it| &it.behavior), index) {
        (Some(Behavior::None(trigger)), 0) => (trigger, Map::new()),
        (Some(Behavior::One(trigger)), 0) if is_first => (trigger, Map::new()),
        (Some(Behavior::Complex(definitions)), _) if index < definitions.len() => {
            let definition = &definitions[index];
            let payload = in_context(run, at, member, |reader| {
                let holds = reader.test("behavior condition", &definition.condition)?;
                let inputs =
                    || write::evaluate_all(reader, "input", &definition.payload, Map::new());
                holds.then(inputs).transpose()
            });
            let Some(payload) = payload? else { return Ok(Some(Stage::Behavior(index + 1))) };
            (&definition.event, payload)
        }
        _ => return Ok(Some(Stage::Condition)),
    };
    attributes::snapshot(run.look(), member).for_each(|(name, it)| payload.insert(name, it));
    let has_ended =
        throw(run, at, member, trigger, payload)? || run.tree.get(at.id)?.fate != Fate::Live;
    Ok((!has_ended).then_some(Stage::Behavior(index + 1)))
}

/// The activity's own boundary events come first. Says whether a catch further out ends it.
fn throw(run: &mut Run<'_>, at: At<'_>, member: Id, trigger: &Trigger, payload: Map) -> Step<bool> {
    let reader = Reader::new(run.look(), member);
    match trigger {
        Trigger::Signal(name) => {
            let name = reader.name("signal name", name)?;
            if !event::catch_on_boundary(run, at.id, Named::Signal(&name), &payload)? {
                event::broadcast(run, at.id, name, payload)?;
                activation_mut(run, at.id)?.barrier.awaits_errand = true;
            }
        }
        Trigger::Message(message) => {
            let name = reader.name("message name", &message.name)?;
            if !event::catch_on_boundary(run, at.id, Named::Message(&name), &payload)? {
                let is_caught = event::publish(run, at.id, member, message, payload)?;
                activation_mut(run, at.id)?.barrier.awaits_errand = is_caught;
            }
        }
        _ => return event::raise(run, at, trigger, member, payload),
    }
    Ok(false)
}

fn decide(run: &mut Run<'_>, at: At<'_>, marker: &Marker, member: Id) -> Step {
    let is_over = match marker {
        Marker::Loop(declared) => !test_loop(run, at, declared, member)?,
        _ => match marker.multi_instance().and_then(|it| it.completion.as_ref()) {
            Some(condition) => in_context(run, at, member, |reader| {
                reader.test("completion condition", condition)
            })?,
            None => return Ok(()),
        },
    };
    let state = activation_mut(run, at.id)?;
    state.is_closing = is_over;
    state.barrier.is_cleared = !is_over && state.total.is_none();
    Ok(())
}

/// Whether a loop takes another pass, where no completion has decided that: at first, and after
/// a skip.
pub(super) fn loop_goes_on(run: &mut Run<'_>, at: At<'_>) -> Step<bool> {
    let Marker::Loop(declared) = marker(at)? else { return Ok(false) };
    let state = activation(run, at.id)?;
    if state.barrier.is_cleared || (state.window.next() == 0 && !declared.test_before) {
        return Ok(true);
    }
    test_loop(run, at, declared, at.id)
}

fn test_loop(run: &Run<'_>, at: At<'_>, declared: &Loop, context: Id) -> Step<bool> {
    let passes = activation(run, at.id)?.window.next();
    if declared.maximum.is_some_and(|maximum| passes >= maximum.max(0) as u64) {
        return Ok(false);
    }
    let overlay = |name: &str| match name {
        "loopDataOutput" => activation(run, at.id).ok()?.staging.value(),
        _ => (Attribute::named(name) == Some(Attribute::Ordinal)).then(|| passes.into()),
    };
    let reader = Reader::new(run.look(), context).under(&overlay);
    declared
        .condition
        .as_ref()
        .map_or(Ok(false), |condition| reader.test("loop condition", condition))
}
