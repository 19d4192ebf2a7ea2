//! What a wait is armed with.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp};
use thresher_model::Alarm;

use crate::machine::prelude::*;

/// One trigger of a wait, as it was evaluated. A wait has them in the order of its event's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ArmedTrigger {
    pub(super) on: Awaiting,
    #[serde(rename = "hit", default, skip_serializing_if = "is_default")]
    pub(super) fired: bool,
    /// When a timer rings next, where an operator has said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) moved_to: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Awaiting {
    Message(Name, Option<Name>),
    Signal(Name),
    Timer(Alarm),
    /// Whether it held at the last test. It fires when it comes to hold.
    Condition(bool),
    /// A trigger that is looked up when it is thrown, or a timer that will not fire again.
    Nothing,
}

/// A message or a signal, by name.
#[derive(Clone, Copy)]
pub(crate) enum NamedEvent<'a> {
    Message(&'a str),
    Signal(&'a str),
}

impl ArmedTrigger {
    /// Whether its wait can leave memory: nothing has happened to it, and it watches no variable.
    pub(crate) fn is_at_rest(&self) -> bool {
        !self.fired && !matches!(self.on, Awaiting::Condition(_))
    }

    pub(crate) fn has_fired(&self) -> bool {
        self.fired
    }

    pub(crate) fn signal(&self) -> Option<&Name> {
        if let Awaiting::Signal(name) = &self.on { Some(name) } else { None }
    }

    pub(crate) fn is_for_message(&self) -> bool {
        matches!(self.on, Awaiting::Message(..))
    }

    pub(crate) fn due(&self) -> Option<Timestamp> {
        if let Awaiting::Timer(alarm) = &self.on {
            Some(self.moved_to.unwrap_or(alarm.due()))
        } else {
            None
        }
    }

    pub(super) fn awaits(&self, thrown: NamedEvent) -> bool {
        match (&self.on, thrown) {
            (Awaiting::Message(name, _), NamedEvent::Message(thrown))
            | (Awaiting::Signal(name), NamedEvent::Signal(thrown)) => !self.fired && name == thrown,
            _ => false,
        }
    }
}
