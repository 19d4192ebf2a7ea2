//! Keeps to a concurrency limit that is below the number of iterations which have started.
//!
//! An iteration with a taken job or a held task runs on. Any other gives up its place as soon as
//! it has work on offer: that work is withheld, and the iteration queues as a retry does.

use super::activation::{Seat, activation, activation_mut};
use super::window;
use crate::id::Id;
use crate::machine::agenda::Lane;
use crate::machine::{At, Execution, Role, Run, Step, Work};
use crate::task::{self, job::Status};

const MEMBERS_PER_TURN: usize = 256;

fn is_taken(execution: &Execution) -> bool {
    match &execution.work {
        Work::Job(job) => matches!(job.status, Status::Running(_) | Status::Locked(_)),
        Work::Offer(offer) => offer.holder.is_some(),
        _ => false,
    }
}

fn is_on_offer(execution: &Execution) -> bool {
    match &execution.work {
        Work::Job(job) => job.status == Status::Ready,
        Work::Offer(offer) => offer.holder.is_none(),
        Work::Activation(state) => state.window.dormant() > 0 && execution.is_free(),
        _ => false,
    }
}

/// Begins to take the places beyond a new limit away, from the highest ordinal down.
pub(super) fn begin(run: &mut Run<'_>, at: At<'_>) -> Step {
    window::requeue_dormant(run, at, activation(run, at.id)?.window.excess())?;
    let last = run.tree.get(at.id)?.links.last_child();
    let window = &mut activation_mut(run, at.id)?.window;
    window.throttle_from = last.filter(|_| window.excess() > 0);
    Ok(())
}

/// Goes on with that, and says whether it is through.
pub(super) fn proceed(run: &mut Run<'_>, at: At<'_>) -> Step<bool> {
    let Some(from) = activation(run, at.id)?.window.throttle_from else { return Ok(true) };
    let from = run.tree.find(from).map_or(run.tree.get(at.id)?.links.last_child(), |_| Some(from));
    let children = run.tree.siblings_backward(from).take(MEMBERS_PER_TURN + 1);
    let mut children: Vec<_> = children.map(|(id, child)| (id, child.role)).collect();
    let rest = children.drain(MEMBERS_PER_TURN.min(children.len())..).next();
    for (id, role) in children {
        if let Role::Member(seat) = role
            && !seat.unplaced
            && activation(run, at.id)?.window.excess() > 0
        {
            displace(run, at, id, seat, false)?;
        }
    }
    let window = &mut activation_mut(run, at.id)?.window;
    window.throttle_from = rest.map(|(id, _)| id).filter(|_| window.excess() > 0);
    if window.throttle_from.is_none() {
        return Ok(true);
    }
    run.schedule(at.id, Lane::Normal).map(|()| false)
}

/// Whether `worker`, in or at a member, may offer work. If not, it queues for a place.
pub(super) fn admit(
    run: &mut Run<'_>,
    at: At<'_>,
    member: Id,
    seat: Seat,
    worker: Id,
) -> Step<bool> {
    let state = activation(run, at.id)?;
    let must_queue = if seat.unplaced {
        state.recovery.is_queued(seat.ordinal)
    } else {
        state.window.excess() > 0 && displace(run, at, member, seat, true)?
    };
    if must_queue {
        activation_mut(run, at.id)?.recovery.enqueue(seat.ordinal, worker);
    }
    Ok(!must_queue)
}

/// Takes a member's place away and withholds its work, unless somebody has taken some of that or
/// it has none and is not about to. Says whether it did.
fn displace(
    run: &mut Run<'_>,
    at: At<'_>,
    member: Id,
    seat: Seat,
    is_offering: bool,
) -> Step<bool> {
    let own = [(member, run.tree.get(member)?)];
    let inside = || own.into_iter().chain(run.tree.descendants(member, |_| true));
    let taken = inside().find(|(_, it)| is_taken(it)).map(|(id, _)| id);
    if let Some(taken) = taken {
        // Once its record says that it is running, a restart holds it against the limit.
        return run.tree.edit(taken).map(|_| false);
    }
    let on_offer: Vec<_> = inside().filter(|(_, it)| is_on_offer(it)).map(|(id, _)| id).collect();
    if on_offer.is_empty() && !is_offering {
        return Ok(false);
    }
    window::set_placed(run, at.id, member, false)?;
    for id in on_offer {
        let inner = run.at(id)?;
        match run.tree.get(id)?.work {
            Work::Activation(_) => window::requeue_dormant(run, inner, u64::MAX)?,
            _ => task::withhold(run, inner)?,
        }
        run.tree.edit(id)?.held_at = Some(member);
        activation_mut(run, at.id)?.recovery.enqueue(seat.ordinal, id);
    }
    Ok(true)
}
