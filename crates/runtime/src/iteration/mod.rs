//! The decorator that runs an activity once for each item, or while a condition holds.
//!
//! A token on a marked activity is the *host*. Each iteration is a child of it, a *member*, on
//! the same node, where the node's ordinary executor runs it. The decorator alone knows ordinals,
//! counts, staged results and behavior events:
//!
//! - [`window`] decides which ordinals are open, and keeps job iterations as numbers in a range
//!   until somebody asks for one;
//! - [`recovery`] takes failed iterations out of it, and back in;
//! - [`throttle`] does the same with those beyond a limit that was lowered;
//! - [`settle`] takes completions through their steps, one at a time;
//! - [`results`] stages what they return;
//! - [`past`] keeps what outlives an activation;
//! - [`attributes`] and [`retrospect`] publish it all to expressions.

mod activation;
mod attributes;
mod control;
pub(crate) mod inspect;
mod past;
mod recovery;
mod results;
mod retrospect;
mod settle;
mod throttle;
mod window;

use thresher_data_plane::{Frame, Name};

pub(crate) use self::activation::{
    Activation, Seat, opening_frame, repeats_in_a_known_way, restore_host, restore_member,
};
pub(crate) use self::attributes::{every_published, published, snapshot};
pub(crate) use self::past::{Decorators, Latest, OwnerKey, forget_process};
pub(crate) use self::recovery::restore_retry;
pub(crate) use self::results::Entry;
pub(crate) use self::retrospect::read_past;
pub(crate) use self::window::make_real;
use crate::id::Id;
use crate::machine::agenda::Lane;
use crate::machine::commands::Verdict;
use crate::machine::executor::{Ailing, Departure, Executor, not_steerable};
use crate::machine::{At, Execution, Fate, Look, Role, Run, Step, Work, lifecycle, teardown};
use crate::view::report;
use crate::{Command, FactKind, TokenState};
use activation::{activation, activation_mut, marker, seat};

pub(crate) struct Decorator;

impl Executor for Decorator {
    fn start(&self, run: &mut Run<'_>, at: At<'_>) -> Step {
        activation::activate(run, at)?;
        run.schedule(at.id, Lane::Normal)
    }

    fn resume(&self, run: &mut Run<'_>, at: At<'_>) -> Step {
        if !throttle::proceed(run, at)? || !settle::proceed(run, at)? {
            return Ok(());
        }
        if !activation(run, at.id)?.is_closing && !window::fill(run, at)? {
            return Ok(());
        }
        conclude(run, at)
    }

    fn awaits(&self) -> TokenState {
        TokenState::Iterating
    }

    fn cancel(&self, run: &mut Run<'_>, at: At<'_>) -> Step {
        match activation(run, at.id) {
            Ok(state) if !state.has_ended => activation::end(run, at),
            _ => Ok(()),
        }
    }

    fn steer(&self, run: &mut Run<'_>, at: At<'_>, command: &Command) -> Verdict {
        let is_running = activation(run, at.id).is_ok_and(|state| !state.has_ended);
        match *command {
            Command::Skip(_, ordinal) if is_running => control::skip(run, at, ordinal),
            Command::Limit(_, limit) if is_running => control::set_limit(run, at, limit),
            _ => Err(not_steerable(at)),
        }
    }

    fn supply_job<'e>(&self, run: &mut Run<'e>, at: At<'e>) -> Step<At<'e>> {
        window::supply_job(run, at)
    }

    fn has_frame(&self) -> bool {
        false
    }

    fn can_be_undone(&self, host: &Execution) -> bool {
        matches!(&host.work, Work::Activation(state) if state.terminated == 0)
    }

    fn undoes_together(&self, at: At<'_>) -> bool {
        marker(at).is_ok_and(|marker| marker.is_parallel())
    }

    fn frame_of_child(&self, look: Look<'_, '_>, at: At<'_>, child: At<'_>) -> Frame {
        match (look.tree.find(at.id), child.role) {
            (Some(host), Role::Member(seat)) => opening_frame(at, host, seat.ordinal),
            _ => Frame::default(),
        }
    }

    fn lets_finish(&self, run: &mut Run<'_>, at: At<'_>, child: At<'_>) -> Step<bool> {
        settle::admit(run, at, child)
    }

    fn child_finished(&self, run: &mut Run<'_>, at: At<'_>, child: At<'_>) -> Step {
        settle::begin(run, at, child)
    }

    fn child_left(&self, run: &mut Run<'_>, at: At<'_>, child: Departure) -> Step {
        match child.role {
            Role::Member(seat) if !child.completed => {
                control::count_terminated(run, at, child.id, seat)?
            }
            Role::Errand => activation_mut(run, at.id)?.barrier.awaits_errand = false,
            _ => {}
        }
        run.schedule(at.id, Lane::Normal)
    }

    fn absorbs(&self, run: &mut Run<'_>, at: At<'_>, child: Id, cause: &str) -> Step<bool> {
        seat(run, child).map_or(Ok(false), |seat| control::tolerate(run, at, child, seat, cause))
    }

    fn child_ailing(&self, run: &mut Run<'_>, at: At<'_>, child: Id, how: Ailing<'_>) -> Step {
        let Ok(seat) = seat(run, child) else { return Ok(()) };
        if let Ailing::Opened(cause) = how {
            report_failure(run, at, seat.ordinal, cause);
        }
        recovery::note_incident(run, at, child, seat, how)
    }

    fn readmits(&self, run: &mut Run<'_>, at: At<'_>, child: Id, retried: Id) -> Step<bool> {
        seat(run, child).map_or(Ok(true), |seat| recovery::readmit(run, at, child, seat, retried))
    }

    fn admits_work(&self, run: &mut Run<'_>, at: At<'_>, child: Id, worker: Id) -> Step<bool> {
        seat(run, child).map_or(Ok(true), |seat| throttle::admit(run, at, child, seat, worker))
    }

    fn attempt_failed(&self, run: &mut Run<'_>, at: At<'_>, cause: &Name) -> Step {
        let state = activation_mut(run, at.id)?;
        state.failed_attempts = state.failed_attempts.saturating_add(1);
        state.last_cause = Some(cause.clone());
        Ok(())
    }

    fn child_owned(&self, run: &mut Run<'_>, at: At<'_>, child: At<'_>, by: Option<&Name>) {
        if let Role::Member(seat) = child.role {
            past::note_owner(run, at, seat.ordinal, by);
        }
    }
}

fn report_failure(run: &mut Run<'_>, at: At<'_>, ordinal: u64, cause: &str) {
    report::in_detail(run, at, || FactKind::IterationFailed { ordinal, message: cause.to_owned() });
}

/// Nothing more will start. Terminates what is still open, then publishes and completes.
fn conclude(run: &mut Run<'_>, at: At<'_>) -> Step {
    let host = run.tree.get(at.id)?;
    if host.links.open_children() > 0 && host.fate == Fate::Live {
        return teardown::clear(run, at.id);
    }
    teardown::remove_listeners(run, at.id)?;
    results::publish(run, at)?;
    activation::end(run, at)?;
    lifecycle::finish(run, at)
}
