//! Iterations that end without completing, and what an operator can do to a running activation.

use thresher_data_plane::Name;

use super::activation::{Seat, activation, activation_mut, marker, member};
use super::results::{self, Entry};
use super::{attributes, report_failure, throttle, window};
use crate::id::Id;
use crate::machine::agenda::Lane;
use crate::machine::commands::Verdict;
use crate::machine::{At, Run, Step, incident, teardown};
use crate::view::report;
use crate::{FactKind, IncidentState, RefusalKind};

/// A member is gone without having completed.
pub(super) fn count_terminated(run: &mut Run<'_>, at: At<'_>, member: Id, seat: Seat) -> Step {
    let state = activation_mut(run, at.id)?;
    state.window.release(seat);
    // The host's incident was about settling this member, so nothing is left to retry.
    if state.barrier.forget(member, seat) && run.tree.get(at.id)?.incident.is_some() {
        incident::close(run, at, IncidentState::Cancelled)?;
    }
    // One that was cut off has no entry yet, and a teardown can outlast a slice.
    if !activation(run, at.id)?.staging.terminated().contains_key(&seat.ordinal) {
        results::log(run, at.id, Entry::Terminated(seat.ordinal, None))?;
    }
    count(run, at, seat.ordinal)
}

fn count(run: &mut Run<'_>, at: At<'_>, ordinal: u64) -> Step {
    activation_mut(run, at.id)?.terminated += 1;
    report::in_detail(run, at, || FactKind::IterationsTerminated {
        ordinals: ordinal..ordinal + 1,
    });
    attributes::counts_moved(run, at)
}

/// Lets a member fail for good, if the tolerance is not used up.
pub(super) fn tolerate(
    run: &mut Run<'_>,
    at: At<'_>,
    member: Id,
    seat: Seat,
    cause: &str,
) -> Step<bool> {
    if activation(run, at.id)?.tolerance == 0 {
        return Ok(false);
    }
    activation_mut(run, at.id)?.tolerance -= 1;
    report_failure(run, at, seat.ordinal, cause);
    results::log(run, at.id, Entry::Terminated(seat.ordinal, Some(Name::from(cause))))?;
    teardown::doom(run, member).map(|()| true)
}

pub(super) fn skip(run: &mut Run<'_>, at: At<'_>, ordinal: u64) -> Verdict {
    let state = activation(run, at.id)?;
    let refuse = |kind: RefusalKind, why: &str| {
        Err(kind.because(format!("iteration {ordinal} of `{}` {why}", at.node.id)))
    };
    if ordinal >= state.width() {
        return refuse(RefusalKind::Unknown, "does not exist");
    }
    let live = member(run, at.id, ordinal).filter(|(_, it)| !it.phase.has_completed());
    let live = live.map(|(id, _)| id);
    if live.is_none() && !state.window.is_untouched(ordinal) {
        return refuse(RefusalKind::Closed, "has already ended");
    }
    results::log(run, at.id, Entry::Terminated(ordinal, None))?;
    if let Some(member) = live {
        return Ok(teardown::doom(run, member)?);
    }
    window::pass_over(run, at, ordinal)?;
    count(run, at, ordinal)?;
    Ok(run.schedule(at.id, Lane::Normal)?)
}

pub(super) fn set_limit(run: &mut Run<'_>, at: At<'_>, limit: Option<u64>) -> Verdict {
    if !marker(at)?.is_parallel() {
        let message = format!("`{}` runs its iterations one after another", at.node.id);
        return Err(RefusalKind::Invalid.because(message));
    }
    if limit == Some(0) {
        return Err(RefusalKind::Invalid.because("a concurrency limit must be at least 1"));
    }
    activation_mut(run, at.id)?.window.limit = limit;
    throttle::begin(run, at)?;
    Ok(run.schedule(at.id, Lane::Normal)?)
}
