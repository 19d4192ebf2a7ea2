//! An activation as an observer sees it. Nothing here visits every iteration to show some.

use std::ops::Range;

use thresher_data_plane::scope::{self, Scopes};
use thresher_data_plane::{Frame, Map, Name, Value};

use super::activation::{Activation, activation, collection, marker, member, opening_frame};
use super::{attributes, past, window};
use crate::id::Id;
use crate::machine::tree::Tree;
use crate::machine::{At, Execution, Look, Role, Work};
use crate::task::job::Status;
use crate::view::describe;
use crate::{
    Band, FailedAttempts, Failing, FanOutProgress, Iteration, IterationState, TaskState, TokenId,
};

fn running<'s>(look: Look<'_, 's>, host: Id) -> Option<&'s Activation> {
    activation(look.state, host).ok().filter(|state| !state.has_ended)
}

fn untouched(state: &Activation, range: Range<u64>) -> u64 {
    state.window.untouched(range).map(|run| run.end - run.start).sum()
}

pub(crate) fn summary(look: Look<'_, '_>, at: At<'_>) -> Option<FanOutProgress> {
    let (state, marker) = (running(look, at.id)?, marker(at).ok()?);
    let (counts, failed) = (state.counts(marker), state.recovery.ailing.len() as u64);
    let queued = if marker.is_parallel() {
        counts.active.saturating_sub(state.window.placed() + failed)
    } else {
        untouched(state, state.window.next()..state.width())
    };
    let last_cause = state.last_cause.clone();
    Some(FanOutProgress {
        token: TokenId(look.global_id(at.id)),
        place: describe::place(look, at),
        counts,
        queued,
        failed,
        failed_attempts: FailedAttempts { count: state.failed_attempts, last_cause },
        limit: state.window.limit.filter(|_| marker.is_parallel()),
        started: state.started,
    })
}

/// The ordinals of the iterations that an execution is or is in, outermost first.
pub(crate) fn ordinals(look: Look<'_, '_>, id: Id) -> Vec<u64> {
    let mut ordinals: Vec<_> = members(look, id).map(|(_, ordinal)| ordinal).collect();
    ordinals.reverse();
    ordinals
}

/// The members around an execution, innermost first: the host and the ordinal of each.
pub(crate) fn members(look: Look<'_, '_>, id: Id) -> impl Iterator<Item = (Id, u64)> {
    let around = look.state.tree.lineage(id).take_while(|(_, execution)| execution.home.repeated);
    around.filter_map(|(_, execution)| match execution.role {
        Role::Member(seat) => Some((execution.parent?, seat.ordinal)),
        _ => None,
    })
}

/// The nearest iteration around something that failed.
pub(crate) fn failing(look: Look<'_, '_>, id: Id) -> Option<Failing> {
    let (host, ordinal) = members(look, id).next()?;
    let at = look.at(host).ok()?;
    let counts = activation(&look, host).ok()?.counts(marker(at).ok()?);
    let token = TokenId(look.global_id(host));
    Some(Failing { token, activity: at.node.id.clone(), ordinal, counts })
}

pub(crate) fn dormant_count(host: &Execution) -> u64 {
    if let Work::Activation(state) = &host.work { state.window.dormant() } else { 0 }
}

/// The id and the ordinal of each of a host's dormant iterations.
pub(crate) fn dormant(host: &Execution) -> impl Iterator<Item = (Id, u64)> {
    let state = if let Work::Activation(state) = &host.work { Some(state) } else { None };
    state.filter(|state| state.window.dormant() > 0).into_iter().flat_map(|state| {
        let ordinals = state.window.untouched(0..state.window.next()).flatten();
        ordinals.map(|ordinal| (state.base.plus(ordinal), ordinal))
    })
}

/// The host and the ordinal of a dormant iteration.
pub(crate) fn find_dormant<'e>(look: Look<'e, '_>, id: Id) -> Option<(At<'e>, u64)> {
    let (host, ordinal) = window::find_dormant(&look, id)?;
    Some((look.at(host).ok()?, ordinal))
}

/// The tree's frames, and as `None` that of an iteration which is no member of its host yet.
struct WithDormant<'a> {
    tree: &'a Tree,
    host: Id,
    frame: Frame,
}

impl Scopes for WithDormant<'_> {
    type Id = Option<Id>;

    fn level(&self, id: Option<Id>) -> Option<(&Frame, Option<Option<Id>>)> {
        let Some(id) = id else { return Some((&self.frame, Some(Some(self.host)))) };
        self.tree.level(id).map(|(frame, outer)| (frame, outer.map(Some)))
    }
}

/// What a dormant iteration would read.
pub(crate) fn dormant_sees(look: Look<'_, '_>, host: At<'_>, ordinal: u64) -> Option<Map> {
    let frame = opening_frame(host, look.tree.find(host.id)?, ordinal);
    let mut seen = scope::visible(&WithDormant { tree: &look.tree, host: host.id, frame }, None);
    let around = attributes::every_published(look, host.id);
    let attributes = around.chain(attributes::of_dormant(look, host, ordinal));
    attributes.for_each(|(name, value)| seen.insert(name, value));
    Some(seen)
}

/// The variables that the activities around an execution iterate over, and a caller's where this
/// instance was passed the very list under the same name.
pub(crate) fn collections(look: Look<'_, '_>, reader: Id) -> impl Iterator<Item = Name> {
    let own_scope = look.tree.find(reader).map(|it| it.home.scope);
    look.state.tree.lineage(reader).filter_map(move |(id, execution)| {
        let list =
            collection(execution).filter(|_| matches!(execution.work, Work::Activation(_)))?;
        let declared = marker(look.locate(id, execution).ok()?).ok()?.multi_instance()?;
        let name = declared.collection.as_ref()?.as_variable()?;
        let was_passed =
            || scope::read(&look.tree, reader, name).and_then(Value::as_list) == Some(list);
        (Some(execution.home.scope) == own_scope || was_passed()).then(|| name.clone())
    })
}

fn state_of(look: Look<'_, '_>, host: Id, state: &Activation, ordinal: u64) -> IterationState {
    if state.window.is_untouched(ordinal) {
        let has_started = ordinal < state.window.next();
        return if has_started { IterationState::Waiting } else { IterationState::Queued };
    }
    if state.recovery.ailing.contains_key(&ordinal) {
        return IterationState::Incident;
    }
    let Some((_, live)) = member(&look, host, ordinal).filter(|(_, it)| !it.phase.has_completed())
    else {
        let is_terminated = state.staging.terminated().contains_key(&ordinal);
        return if is_terminated { IterationState::Terminated } else { IterationState::Completed };
    };
    match (&live.work, live.role) {
        (_, Role::Member(seat)) if seat.unplaced => IterationState::Queued,
        (Work::Job(job), _) if matches!(job.status, Status::Ready | Status::Paused(_)) => {
            IterationState::Waiting
        }
        (Work::Offer(_) | Work::Catch(_), _) => IterationState::Waiting,
        _ => IterationState::Running,
    }
}

/// The ordinals from one on that can have a member.
fn live<'s>(
    look: Look<'_, 's>,
    state: &Activation,
    from: u64,
) -> Box<dyn Iterator<Item = u64> + 's> {
    let (base, width) = (state.base.get(), state.width());
    match state.total {
        Some(_) => {
            let ids = look.state.tree.ids_in(base + from.min(width)..base + width);
            Box::new(ids.map(move |id| id - base))
        }
        None => Box::new(from.max(width.saturating_sub(1))..width),
    }
}

/// Iterations from an ordinal on, all or those in one state.
pub(crate) fn page(
    look: Look<'_, '_>,
    at: At<'_>,
    only: Option<IterationState>,
    from: u64,
    limit: usize,
) -> Option<Vec<Iteration>> {
    let state = running(look, at.id)?;
    let (next, width) = (state.window.next(), state.width());
    let candidates: Box<dyn Iterator<Item = u64>> = match only {
        Some(IterationState::Incident) => {
            Box::new(state.recovery.ailing.range(from..).map(|it| *it.0))
        }
        Some(IterationState::Terminated) => {
            Box::new(state.staging.terminated().range(from..).map(|it| *it.0))
        }
        Some(IterationState::Queued) => {
            let started = state.recovery.retrying(from).take_while(move |it| *it < next);
            Box::new(started.chain(from.max(next)..width))
        }
        Some(IterationState::Running) => live(look, state, from),
        Some(IterationState::Waiting) => {
            let real = state.window.real();
            Box::new(
                live(look, state, from)
                    .take_while(move |it| *it < real)
                    .chain(from.max(real)..next)
                    .chain(live(look, state, from.max(next))),
            )
        }
        Some(IterationState::Completed) => Box::new(state.window.touched(from)),
        _ => Box::new(from..width),
    };
    let states = candidates.map(|ordinal| (ordinal, state_of(look, at.id, state, ordinal)));
    let chosen = states.filter(|(_, state)| only.is_none_or(|only| only == *state)).take(limit);
    Some(chosen.map(|(ordinal, now)| describe_one(look, at, state, ordinal, now)).collect())
}

fn describe_one(
    look: Look<'_, '_>,
    at: At<'_>,
    activation: &Activation,
    ordinal: u64,
    state: IterationState,
) -> Iteration {
    let live = member(&look, at.id, ordinal);
    let first = |wanted: fn(&Execution) -> bool| {
        let (id, execution) = live?;
        let mut inside =
            std::iter::once((id, execution)).chain(look.state.tree.descendants(id, |_| true));
        look.at(inside.find(|(_, it)| wanted(it))?.0).ok()
    };
    let failed =
        (state == IterationState::Incident).then(|| first(|it| it.incident.is_some())).flatten();
    let offered = live
        .filter(|(_, it)| matches!(it.work, Work::Offer(_)))
        .and_then(|(id, _)| look.at(id).ok());
    let elements = look.tree.find(at.id).and_then(collection);
    Iteration {
        ordinal,
        state,
        item: elements.and_then(|list| list.get(ordinal as usize)).cloned(),
        result: activation
            .staging
            .slot(ordinal)
            .filter(|_| state == IterationState::Completed)
            .cloned(),
        failure: activation.staging.terminated().get(&ordinal).cloned().flatten(),
        incident: failed.and_then(|at| describe::incident(look, at, crate::IncidentState::Open)),
        owner: past::owner(look, at, ordinal),
        task: offered.and_then(|at| describe::task(look, at, TaskState::Open, None)),
        child: live.and_then(|(id, _)| describe::child(look, id)),
    }
}

/// How many members have not completed, in each run of `size` ordinals.
fn members_by(look: Look<'_, '_>, at: At<'_>, state: &Activation, size: u64) -> Vec<u64> {
    let (base, width) = (state.base.get(), state.width());
    if state.total.is_some() && at.node.compensable.is_none() {
        let mut counts = look.tree.count_by(base..base + width, size);
        let counted = state.barrier.counted().and_then(|id| id.get().checked_sub(base));
        if let Some(count) = counted.and_then(|it| counts.get_mut((it / size) as usize)) {
            *count = count.saturating_sub(1);
        }
        return counts;
    }
    // Kept members are in the tree too, and only a look at each tells them apart.
    let is_open =
        |it: &u64| member(&look, at.id, *it).is_some_and(|it| !it.1.phase.has_completed());
    let mut counts = vec![0; width.div_ceil(size) as usize];
    live(look, state, 0).filter(is_open).for_each(|it| counts[(it / size) as usize] += 1);
    counts
}

/// The ordinals in up to `count` equal runs, with how many of each run are in each state.
pub(crate) fn bands(look: Look<'_, '_>, at: At<'_>, count: u64) -> Option<Vec<Band>> {
    let state = running(look, at.id)?;
    let (width, next) = (state.width(), state.window.next());
    let size = width.div_ceil(count.max(1)).max(1);
    let members = members_by(look, at, state, size);
    let band = |(start, members): (u64, u64)| {
        let ordinals = start..width.min(start + size);
        let queued = untouched(state, ordinals.start.max(next)..ordinals.end);
        let live = members + untouched(state, ordinals.clone()) - queued;
        let failed = state.recovery.ailing.range(ordinals.clone()).count() as u64;
        // An entry is made when a teardown begins, and its member is live until that is through.
        let entries = state.staging.terminated().range(ordinals.clone());
        let terminated = entries.filter(|it| member(&look, at.id, *it.0).is_none()).count() as u64;
        let completed = (ordinals.end - ordinals.start).saturating_sub(queued + live + terminated);
        let stopped = state.recovery.retrying(ordinals.start).take_while(|it| *it < ordinals.end);
        let stopped = stopped.filter(|it| !state.recovery.ailing.contains_key(it)).count() as u64;
        Band {
            ordinals,
            queued: queued + stopped,
            active: live.saturating_sub(failed + stopped),
            failed,
            completed,
            terminated,
        }
    };
    Some((0..width).step_by(size as usize).zip(members).map(band).collect())
}
