//! Which execution takes the next step.
//!
//! What one step schedules runs in the order of scheduling, and before all that is older. So a
//! token runs until it waits before its sibling starts, and an activity over a million items never
//! has more than one of them half open.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::id::Id;

/// How soon a scheduled step is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Priority {
    /// Once nothing else can move.
    Deferred,
    Normal,
    /// Before the normal ones that the same step schedules.
    Reaction,
    /// Before anything else, so that nothing sees it half done.
    Urgent,
}

/// A place on the agenda. Each execution stores its own, and the agenda is rebuilt from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct AgendaEntry {
    step: u64,
    #[serde(rename = "lane")]
    pub(crate) priority: Priority,
    /// Counts down within a step.
    rank: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Pause {
    #[default]
    None,
    /// Each loop and fan-out is held as it comes to start more.
    Stopping,
    /// Those stay where they are, and what commands set going runs.
    Stopped,
}

#[derive(Debug, Default)]
pub(crate) struct Agenda {
    urgent: Vec<(AgendaEntry, Id)>,
    stack: Vec<(AgendaEntry, Id)>,
    deferred: VecDeque<(AgendaEntry, Id)>,
    /// What a pause has taken off the stack. Each execution still has its entry, so a pause is
    /// not stored.
    held: Vec<(AgendaEntry, Id)>,
    pause: Pause,
    /// The part of the stack that is in order.
    settled: usize,
    step: u64,
    asked: u32,
}

impl Agenda {
    pub(crate) fn restore(step: u64, mut turns: Vec<(AgendaEntry, Id)>) -> Self {
        turns.sort_by_key(|(scheduled, _)| (scheduled.step, u32::MAX - scheduled.rank));
        let mut agenda = Self { step, ..Self::default() };
        turns.into_iter().for_each(|(scheduled, id)| agenda.place(scheduled, id));
        agenda
    }

    /// A number that grows with each step, and so tells what is older.
    pub(crate) fn step(&self) -> u64 {
        self.step
    }

    pub(crate) fn begin_step(&mut self) {
        self.step += 1;
        self.asked = 0;
    }

    pub(crate) fn push(&mut self, id: Id, priority: Priority) -> AgendaEntry {
        let scheduled = AgendaEntry { step: self.step, priority, rank: u32::MAX - self.asked };
        self.asked = self.asked.saturating_add(1);
        self.place(scheduled, id);
        scheduled
    }

    fn place(&mut self, scheduled: AgendaEntry, id: Id) {
        match scheduled.priority {
            Priority::Deferred => self.deferred.push_back((scheduled, id)),
            Priority::Normal | Priority::Reaction => self.stack.push((scheduled, id)),
            Priority::Urgent => self.urgent.push((scheduled, id)),
        }
    }

    /// The next entry. It is stale if its execution has gone, or has another entry by now.
    pub(crate) fn pop(&mut self) -> Option<(AgendaEntry, Id)> {
        if let Some(urgent) = self.urgent.pop() {
            return Some(urgent);
        }
        self.stack[self.settled..].sort_unstable();
        let next = self.stack.pop();
        self.settled = self.stack.len();
        next.or_else(|| if self.holds_any() { None } else { self.deferred.pop_front() })
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.pause == Pause::Stopping
    }

    pub(crate) fn begin_pause(&mut self) {
        self.pause = Pause::Stopping;
    }

    pub(crate) fn stop_holding_more(&mut self) {
        if self.is_stopping() {
            self.pause = Pause::Stopped;
        }
    }

    pub(crate) fn end_pause(&mut self) {
        self.pause = Pause::None;
        self.release(|_| true);
    }

    pub(crate) fn hold(&mut self, scheduled: AgendaEntry, id: Id) {
        self.held.push((scheduled, id));
    }

    /// Puts entries back where they were.
    pub(crate) fn release(&mut self, is_chosen: impl Fn(Id) -> bool) {
        if self.holds_any() {
            self.stack.extend(self.held.extract_if(.., |(_, id)| is_chosen(*id)));
            self.settled = 0;
        }
    }

    fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    /// Whether all that is left to do is held, or waits for what is.
    pub(crate) fn is_paused(&self) -> bool {
        self.holds_any() && self.urgent.is_empty() && self.stack.is_empty()
    }

    pub(crate) fn shrink(&mut self) {
        self.urgent.shrink_to_fit();
        self.stack.shrink_to_fit();
        self.deferred.shrink_to_fit();
    }

    pub(crate) fn has_urgent(&self) -> bool {
        !self.urgent.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.urgent.is_empty()
            && self.stack.is_empty()
            && self.deferred.is_empty()
            && !self.holds_any()
    }
}
