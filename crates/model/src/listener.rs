//! Code that runs when something happens to an element.

use serde::{Deserialize, Serialize};

use crate::Formula;

/// Code that runs at an event of its element. The element waits for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listener {
    /// When it runs. Those of one event run in the order of their declaration.
    pub event: ListenerEvent,
    /// What it does. The value is not used.
    pub code: Formula,
}

impl Listener {
    /// A listener of an event.
    pub fn new(event: ListenerEvent, code: impl Into<Formula>) -> Self {
        Self { event, code: code.into() }
    }
}

/// When a [`Listener`] runs. The first four are in the order in which a token passes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ListenerEvent {
    /// After the element's inputs, and before its work.
    Start,
    /// After its work and before its outputs, and also when it is terminated.
    End,
    /// After its outputs.
    Completed,
    /// When a sequence flow is taken.
    Take,
    /// Before a user task is offered.
    Create,
    /// When a user task has got another holder, or has lost its holder.
    Assignment,
    /// When a user task has been changed from outside.
    Update,
    /// Before a user task is closed as done.
    Complete,
    /// When a user task is withdrawn.
    Delete,
}

impl ListenerEvent {
    /// The name that its listeners read as `eventName`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::End | Self::Completed => "end",
            Self::Take => "take",
            Self::Create => "create",
            Self::Assignment => "assignment",
            Self::Update => "update",
            Self::Complete => "complete",
            Self::Delete => "delete",
        }
    }

    /// Whether only a user task has it.
    pub fn is_of_task(self) -> bool {
        self >= Self::Create
    }
}
