//! One token's visit to a marked activity: its state, its beginning and its end.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Frame, Hold, List, Map, Name, Timestamp, Value};
use thresher_model::{Activity, Behavior, Formula, Marker, MultiInstance, Tolerance};

use super::past;
use super::recovery::Recovery;
use super::results::{Entry, Staging};
use super::settle::Barrier;
use super::window::{self, Window};
use crate::id::Id;
use crate::machine::execution::is_default;
use crate::machine::read::{Reader, blame};
use crate::machine::{At, Execution, Fault, Role, Run, State, Step, Work, failed};
use crate::view::report;
use crate::{Counts, FactKind, IterationKind};

/// The name under which a host carries its frozen collection.
const COLLECTION: &str = "collection";

/// A member's place in its activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seat {
    pub(crate) ordinal: u64,
    /// It has given up its place in the window: for an incident, or by completing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) unplaced: bool,
    /// The step at which it was ready to finish, if it has had to queue for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) queued_at: Option<u64>,
}

/// Its record has a fixed size. Whatever grows with the width is in the log of [`Staging`], or
/// is derived from the members.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Activation {
    /// Iteration `n` of a multi-instance has the id `base + n`, also before it exists.
    pub(super) base: Id,
    pub(super) started: Timestamp,
    pub(super) total: Option<u64>,
    pub(super) completed: u64,
    pub(super) terminated: u64,
    /// How many more may fail without an incident.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) tolerance: u64,
    /// Its condition has decided that nothing more runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_closing: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) has_ended: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) failed_attempts: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) last_cause: Option<Name>,
    pub(super) window: Window,
    #[serde(default, skip_serializing_if = "Barrier::is_open")]
    pub(super) barrier: Barrier,
    pub(crate) staging: Staging,
    #[serde(skip)]
    pub(super) recovery: Recovery,
}

impl Activation {
    /// Every ordinal is below this. A loop's grows with each pass.
    pub(super) fn width(&self) -> u64 {
        self.total.unwrap_or(self.window.next())
    }

    pub(super) fn counts(&self, marker: &Marker) -> Counts {
        let &Self { total, completed, terminated, .. } = self;
        let active = match total {
            Some(total) if marker.is_parallel() => total.saturating_sub(completed + terminated),
            _ => self.window.placed(),
        };
        Counts { kind: kind(marker), total, active, completed, terminated }
    }
}

pub(super) fn kind(marker: &Marker) -> IterationKind {
    match marker {
        Marker::MultiInstance(marker) if marker.sequential => IterationKind::MiSequential,
        Marker::MultiInstance(_) => IterationKind::MiParallel,
        _ => IterationKind::Loop,
    }
}

/// This module's part of [`crate::known`].
#[deny(clippy::wildcard_enum_match_arm)]
#[expect(clippy::match_like_matches_macro, reason = "that lint does not look into `matches!`")]
pub(crate) fn repeats_in_a_known_way(activity: &Activity) -> bool {
    activity.marker().is_none_or(|marker| match marker {
        Marker::Loop(_) => true,
        Marker::MultiInstance(it) => match it.behavior {
            Behavior::All | Behavior::None(_) | Behavior::One(_) | Behavior::Complex(_) => true,
            _ => false,
        },
        _ => false,
    })
}

pub(super) fn marker<'e>(at: At<'e>) -> Step<&'e Marker> {
    at.node.activity().and_then(|activity| activity.marker()).ok_or(Fault::Gone)
}

pub(super) fn activation(state: &State, host: Id) -> Step<&Activation> {
    if let Work::Activation(it) = &state.tree.get(host)?.work { Ok(it) } else { Err(Fault::Gone) }
}

pub(super) fn activation_mut(state: &mut State, host: Id) -> Step<&mut Activation> {
    if let Work::Activation(it) = &mut state.tree.edit(host)?.work {
        Ok(it)
    } else {
        Err(Fault::Gone)
    }
}

pub(super) fn seat(state: &State, member: Id) -> Step<Seat> {
    if let Role::Member(seat) = state.tree.get(member)?.role { Ok(seat) } else { Err(Fault::Gone) }
}

pub(super) fn seat_mut(state: &mut State, member: Id) -> Step<&mut Seat> {
    if let Role::Member(it) = &mut state.tree.edit(member)?.role {
        Ok(it)
    } else {
        Err(Fault::Gone)
    }
}

pub(super) fn collection(host: &Execution) -> Option<&List> {
    host.carried.get(COLLECTION)?.as_list()
}

/// The live or kept member with an ordinal.
pub(super) fn member(state: &State, host: Id, ordinal: u64) -> Option<(Id, &Execution)> {
    let activation = activation(state, host).ok()?;
    let found = match activation.total {
        Some(_) => {
            let id = activation.base.plus(ordinal);
            (id, state.tree.find(id)?)
        }
        None => {
            state.tree.children_backward(host).find(|(_, it)| matches!(it.role, Role::Member(_)))?
        }
    };
    let is_it = matches!(found.1.role, Role::Member(seat) if seat.ordinal == ordinal);
    (is_it && found.1.parent == Some(host)).then_some(found)
}

/// The frame with which an iteration begins. It follows from the ordinal, so it is never stored.
pub(crate) fn opening_frame(at: At<'_>, host: &Execution, ordinal: u64) -> Frame {
    let mut frame = Frame::default();
    let Ok(marker) = marker(at) else { return frame };
    for item in marker.results().map_or(&[][..], |results| results.items()) {
        frame.entry(item, Hold::Pinned);
    }
    let Some(declared) = marker.multi_instance() else { return frame };
    if let Some(item) = &declared.item {
        let element = collection(host).and_then(|list| list.get(ordinal as usize));
        frame.entry(item, Hold::Pinned).value = element.cloned();
    }
    if let Some(index) = &declared.index {
        frame.entry(index, Hold::Pinned).value = Some(ordinal.into());
    }
    if marker.is_parallel() && (at.node.sub_process().is_some() || !declared.shares_variables) {
        frame.isolate(at.node_id.index());
    }
    frame
}

/// What a multi-instance fixes at its activation.
#[derive(Default)]
struct Plan {
    total: Option<u64>,
    collection: Option<List>,
    limit: Option<u64>,
    tolerance: u64,
}

fn whole(reader: &Reader<'_>, what: &str, formula: &Formula) -> Step<i64> {
    let value = reader.value(what, formula)?;
    // A fixed text in a vendor's file, or a form's answer, is a number as text.
    let number = value.as_i64().or_else(|| value.as_str()?.trim().parse().ok());
    number.ok_or_else(|| match value {
        Value::Number(_) => blame(what, formula, format!("{value} is no whole number in range")),
        _ => blame(what, formula, format!("it is {}, not a whole number", value.kind())),
    })
}

fn plan(run: &Run<'_>, at: At<'_>, declared: &MultiInstance) -> Step<Plan> {
    let reader = Reader::new(run.look(), at.id);
    let mut plan = Plan::default();
    let total = match (&declared.collection, &declared.cardinality) {
        (Some(formula), _) => match reader.value("input collection", formula)?.into_plain() {
            Value::List(list) => plan.collection.insert(list).len() as u64,
            other => {
                let cause = format!("it is {}, not a list", other.kind());
                return Err(blame("input collection", formula, cause));
            }
        },
        (None, Some(formula)) => whole(&reader, "loopCardinality", formula)?.max(0) as u64,
        (None, None) => 0,
    };
    let ceiling = run.env.limits.width;
    if total > ceiling {
        return failed(format!(
            "the count of {total} iterations is above the ceiling of {ceiling}"
        ));
    }
    let limit = run.env.limits.open;
    if run.decorators.width.saturating_add(total) > limit {
        return failed(format!(
            "with these {total}, the running activities would have more than the limit of {limit} \
             iterations"
        ));
    }
    plan.total = Some(total);
    if let Some(formula) = &declared.max_concurrency {
        let limit =
            u64::try_from(whole(&reader, "maxConcurrency", formula)?).ok().filter(|it| *it > 0);
        plan.limit = Some(limit.ok_or_else(|| blame("maxConcurrency", formula, "it is below 1"))?);
    }
    if let Some(formula) = &declared.tolerated_failures {
        let tolerance = Tolerance::from_value(&reader.value("toleratedFailures", formula)?);
        let fault = || blame("toleratedFailures", formula, "it is no count and no percentage");
        plan.tolerance = tolerance.ok_or_else(fault)?.of(total);
    }
    Ok(plan)
}

pub(super) fn activate(run: &mut Run<'_>, at: At<'_>) -> Step {
    let marker = marker(at)?;
    let declared = marker.multi_instance();
    let Plan { total, collection, limit, tolerance } =
        declared.map_or(Ok(Plan::default()), |declared| plan(run, at, declared))?;
    let base = run.tree.reserve(total.unwrap_or(0).max(1));
    let window = Window::new(run, at, marker, limit);
    let (started, host) = (run.now, run.tree.edit(at.id)?);
    host.carried = collection.map(|list| (COLLECTION, list)).into_iter().collect();
    host.work = Work::Activation(Box::new(Activation {
        base,
        started,
        total,
        completed: 0,
        terminated: 0,
        tolerance,
        is_closing: false,
        has_ended: false,
        failed_attempts: 0,
        last_cause: None,
        window,
        barrier: Barrier::default(),
        staging: Staging::default().prepared(marker, total),
        recovery: Recovery::default(),
    }));
    past::note_start(run, at, base, total)?;
    report::fact(run, at, || {
        let source = declared.and_then(|it| it.collection.as_ref().or(it.cardinality.as_ref()));
        let source = source.map(|formula| Name::from(formula.to_string().trim()));
        FactKind::Activated { kind: kind(marker), total, source }
    });
    Ok(())
}

/// Terminates what never became a member, and lets go of all that grows with the width.
pub(super) fn end(run: &mut Run<'_>, at: At<'_>) -> Step {
    window::close(run, at)?;
    let state = activation_mut(run, at.id)?;
    state.terminated =
        state.total.map_or(state.terminated, |total| total.saturating_sub(state.completed));
    state.has_ended = true;
    let (base, counts) = (state.base, state.counts(marker(at)?));
    let has_log = std::mem::take(&mut state.staging).chunks() > 0;
    if at.node.compensable.is_none() {
        run.tree.edit(at.id)?.carried = Map::new();
    }
    past::note_end(run, at, base, counts, has_log)?;
    report::fact(run, at, || FactKind::ActivationEnded { counts });
    Ok(())
}

/// Stored counts decide what is allocated and how far is looped, so they are not taken on trust.
fn adds_up(run: &Run<'_>, host: Id, marker: &Marker) -> Step<bool> {
    let (state, items) = (activation(run, host)?, collection(run.tree.get(host)?));
    // Every iteration has used up an id.
    let width = state.width();
    Ok(state.total.is_some() == marker.multi_instance().is_some()
        && state.base.plus(width) <= run.tree.next_id()
        && items.is_none_or(|items| items.len() as u64 == width)
        && state.completed.saturating_add(state.terminated) <= width
        && state.window.fits(width))
}

/// Derives a restored host's state from its log.
pub(crate) fn restore_host(run: &mut Run<'_>, at: At<'_>, log: Vec<Vec<Entry>>) -> Step {
    let marker = marker(at)?;
    if !adds_up(run, at.id, marker)? {
        return failed(format!("the counts of `{}` do not add up", at.node.id));
    }
    let Work::Activation(state) = &mut run.tree.edit_unrecorded(at.id)?.work else { return Ok(()) };
    if state.has_ended {
        return Ok(());
    }
    if log.len() != state.staging.chunks() as usize {
        return failed(format!("some results of `{}` are missing", at.node.id));
    }
    state.staging = std::mem::take(&mut state.staging).prepared(marker, state.total);
    for entry in log.into_iter().flatten() {
        if entry.ordinal() >= state.width() {
            return failed("a result lies past the end of its activity");
        }
        state.window.note_ahead(entry.ordinal());
        state.staging.apply(entry);
    }
    let (base, total) = (state.base, state.total);
    run.decorators.add_host(base, at.id, total);
    window::restore_supply(run, at)
}

/// Counts a restored member in with its host, which was restored before it.
pub(crate) fn restore_member(run: &mut Run<'_>, at: At<'_>, seat: Seat) -> Step {
    let Work::Activation(state) = &mut run.tree.edit_unrecorded(at.parent()?)?.work else {
        return Err(Fault::Gone);
    };
    if seat.ordinal >= state.width() {
        return failed("an iteration lies past the end of its activity");
    }
    state.window.restore_member(seat);
    state.barrier.restore_member(at.id, seat);
    Ok(())
}
