//! Iterations that fail give up their place in the window, and their retries queue for one.

use std::collections::{BTreeMap, BTreeSet};

use super::activation::{Seat, activation, activation_mut, marker, member, seat};
use super::window::set_placed;
use crate::id::Id;
use crate::machine::agenda::Lane;
use crate::machine::executor::Ailing;
use crate::machine::{At, Fate, Run, Step, Work, incident};

/// It is derived from the executions, and not stored.
#[derive(Debug, Default)]
pub(super) struct Recovery {
    /// The open incidents in each iteration that has some.
    pub(super) ailing: BTreeMap<u64, u32>,
    /// Retried executions, by the ordinal of their iteration. That never holds a place.
    retries: BTreeSet<(u64, Id)>,
}

impl Recovery {
    /// The ordinals from one on that were retried, and wait for a place.
    pub(super) fn retrying(&self, from: u64) -> impl Iterator<Item = u64> {
        let mut last = None;
        let ordinals = self.retries.range((from, Id::ROOT)..).map(|(ordinal, _)| *ordinal);
        ordinals.filter(move |ordinal| last.replace(*ordinal) != Some(*ordinal))
    }

    pub(super) fn enqueue(&mut self, ordinal: u64, id: Id) {
        self.retries.insert((ordinal, id));
    }

    pub(super) fn is_queued(&self, ordinal: u64) -> bool {
        self.retrying(ordinal).next() == Some(ordinal)
    }

    fn is_stopped(&self, ordinal: u64) -> bool {
        self.ailing.contains_key(&ordinal) || self.is_queued(ordinal)
    }

    fn note(&mut self, ordinal: u64, how: Ailing<'_>) {
        match how {
            Ailing::Opened(_) => *self.ailing.entry(ordinal).or_default() += 1,
            Ailing::Retried | Ailing::Cancelled => {
                let others = self.ailing.remove(&ordinal).unwrap_or(0).saturating_sub(1);
                self.ailing.extend((others > 0).then_some((ordinal, others)));
            }
            Ailing::Withdrawn(retried) => drop(self.retries.remove(&(ordinal, retried))),
        }
    }
}

pub(super) fn note_incident(
    run: &mut Run<'_>,
    at: At<'_>,
    member: Id,
    seat: Seat,
    how: Ailing<'_>,
) -> Step {
    let recovery = &mut activation_mut(run, at.id)?.recovery;
    recovery.note(seat.ordinal, how);
    let (is_stopped, execution) = (recovery.is_stopped(seat.ordinal), run.tree.get(member)?);
    let goes_on = !is_stopped && execution.fate == Fate::Live && !execution.phase.has_completed();
    match how {
        // A sequential activity stops at the failure, so there the place is kept.
        Ailing::Opened(_) if marker(at)?.is_parallel() => {
            set_placed(run, at.id, member, false)?;
            run.schedule(at.id, Lane::Normal)
        }
        // What failed was interrupted, and the rest of the iteration goes on.
        Ailing::Cancelled | Ailing::Withdrawn(_) if goes_on => set_placed(run, at.id, member, true),
        _ => Ok(()),
    }
}

/// Whether `retried`, in or at a member, may run now. If not, it queues.
pub(super) fn readmit(
    run: &mut Run<'_>,
    at: At<'_>,
    member: Id,
    seat: Seat,
    retried: Id,
) -> Step<bool> {
    if !seat.unplaced {
        return Ok(true);
    }
    let state = activation_mut(run, at.id)?;
    if state.window.room() > 0 && state.recovery.retries.is_empty() && state.barrier.is_open() {
        return place(run, at, member, seat.ordinal).map(|()| true);
    }
    state.recovery.retries.insert((seat.ordinal, retried));
    run.schedule(at.id, Lane::Normal).map(|()| false)
}

/// With another incident still open it takes no place, which it would never give up.
fn place(run: &mut Run<'_>, at: At<'_>, member: Id, ordinal: u64) -> Step {
    let is_ailing = activation(run, at.id)?.recovery.ailing.contains_key(&ordinal);
    set_placed(run, at.id, member, !is_ailing)
}

/// Gives a free place to the first iteration that queues for one, and says whether any did.
pub(super) fn place_next(run: &mut Run<'_>, at: At<'_>) -> Step<bool> {
    let Some(ordinal) = activation(run, at.id)?.recovery.retrying(0).next() else {
        return Ok(false);
    };
    if let Some((id, _)) = member(run, at.id, ordinal) {
        place(run, at, id, ordinal)?;
    }
    // All its retries share the one place.
    let retries = &mut activation_mut(run, at.id)?.recovery.retries;
    let own: Vec<_> = retries.extract_if(..=(ordinal, Id::MAX), |_| true).collect();
    own.into_iter().try_for_each(|(_, retried)| incident::readmit(run, retried))?;
    Ok(true)
}

/// Counts a restored execution's incident in around it, or queues it again if it was retried.
pub(crate) fn restore_retry(run: &mut Run<'_>, id: Id, held_at: Option<Id>) -> Step {
    let around =
        run.tree.lineage(id).filter_map(|(id, it)| Some((it.parent?, id, seat(run, id).ok()?)));
    for (host, member, seat) in around.collect::<Vec<_>>() {
        let Work::Activation(state) = &mut run.tree.edit_unrecorded(host)?.work else { continue };
        match held_at {
            None if !state.has_ended => state.recovery.note(seat.ordinal, Ailing::Opened("")),
            Some(at) if at == member => drop(state.recovery.retries.insert((seat.ordinal, id))),
            _ => {}
        }
    }
    Ok(())
}
