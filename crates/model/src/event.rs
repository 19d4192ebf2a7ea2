use serde::{Deserialize, Serialize};
use thresher_data_plane::Name;

use crate::Listener;
use crate::{FormField, Formula, Io, Job, Timer};

/// Something that a process waits for or makes happen.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// Unique in its process.
    pub id: Name,
    /// The label in the diagram.
    pub name: Option<Name>,
    /// Whether it is a start, catch, throw, end or boundary event.
    pub position: Position,
    /// What it catches, any one of them, or throws, all of them.
    pub triggers: Vec<Trigger>,
    /// Whether a catch waits for all of its triggers.
    pub parallel: bool,
    /// Whether a boundary event or an event sub-process's start cancels what it guards.
    pub interrupting: bool,
    /// Its frame. A throw's inputs are its payload; a catch's payload is its result.
    pub io: Io,
    /// Work that a throw does in place of publishing its message.
    pub job: Option<Job>,
    /// What a start event asks the person who starts an instance.
    pub form: Vec<FormField>,
    /// The code that runs at its events.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<Listener>,
    /// The name of a start event's form that another program shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form_key: Option<Name>,
    /// Which changes have its condition tested, where not those of the names that it reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watch: Option<ConditionWatch>,
    /// Whether terminating ends the root instance, and not only the scope around the event.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub terminates_all: bool,
}

/// The changes at which a conditional event is tested. It fires at each of them while it holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ConditionWatch {
    /// The variables that it watches; by default all.
    pub variables: Option<Vec<Name>>,
    /// The kinds of change; all where there is none.
    pub events: Vec<VariableEvent>,
}

/// What happens to a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VariableEvent {
    /// It gets its first value.
    Create,
    /// It gets another.
    Update,
    /// It is removed.
    Delete,
}

/// Where an [`Event`] stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Position {
    /// At the start of a process or a sub-process.
    Start,
    /// In the flow, waiting.
    Catch,
    /// In the flow, throwing.
    Throw,
    /// At the end of a path.
    End,
    /// On the activity with this id.
    Boundary(Name),
}

impl Event {
    /// An event with no trigger yet.
    pub fn new(id: impl Into<Name>, position: Position) -> Self {
        Self {
            id: id.into(),
            name: None,
            position,
            triggers: Vec::new(),
            parallel: false,
            interrupting: true,
            io: Io::default(),
            job: None,
            form: Vec::new(),
            listeners: Vec::new(),
            form_key: None,
            watch: None,
            terminates_all: false,
        }
    }

    /// A start event.
    pub fn start(id: impl Into<Name>) -> Self {
        Self::new(id, Position::Start)
    }

    /// An end event.
    pub fn end(id: impl Into<Name>) -> Self {
        Self::new(id, Position::End)
    }

    /// An intermediate event that waits.
    pub fn catch(id: impl Into<Name>, trigger: Trigger) -> Self {
        Self::new(id, Position::Catch).with(trigger)
    }

    /// An intermediate event that throws.
    pub fn throw(id: impl Into<Name>, trigger: Trigger) -> Self {
        Self::new(id, Position::Throw).with(trigger)
    }

    /// An event that guards the activity `host`.
    pub fn boundary(id: impl Into<Name>, host: impl Into<Name>, trigger: Trigger) -> Self {
        Self::new(id, Position::Boundary(host.into())).with(trigger)
    }

    /// Adds a trigger.
    #[must_use]
    pub fn with(mut self, trigger: Trigger) -> Self {
        self.triggers.push(trigger);
        self
    }

    /// Lets what it guards go on.
    #[must_use]
    pub fn non_interrupting(self) -> Self {
        Self { interrupting: false, ..self }
    }

    /// Sets its label.
    #[must_use]
    pub fn named(self, name: impl Into<Name>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Whether it throws its triggers.
    pub fn throws(&self) -> bool {
        matches!(self.position, Position::Throw | Position::End)
    }

    pub(crate) fn link(&self) -> Option<&Name> {
        self.triggers.iter().find_map(|trigger| match trigger {
            Trigger::Link(name) => Some(name),
            _ => None,
        })
    }

    pub(crate) fn bpmn_tag(&self) -> &'static str {
        match self.position {
            Position::Start => "startEvent",
            Position::Catch => "intermediateCatchEvent",
            Position::Throw => "intermediateThrowEvent",
            Position::End => "endEvent",
            Position::Boundary(_) => "boundaryEvent",
        }
    }
}

/// What an event catches or throws.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// A message, which reaches one receiver.
    Message(Message),
    /// A signal with this name, which reaches every receiver.
    Signal(Formula),
    /// A time.
    Timer(Timer),
    /// A condition that is or becomes true.
    Conditional(Formula),
    /// An error, which ends what it leaves.
    Error(Raised),
    /// An escalation, which need not be caught.
    Escalation(Raised),
    /// The end of a transaction that is given up.
    Cancel,
    /// The undoing of completed activities.
    #[non_exhaustive]
    Compensation {
        /// The one activity that a throw undoes; by default all of its scope.
        activity: Option<Name>,
        /// Whether a throw waits for the handlers.
        wait: bool,
    },
    /// A jump from a throw to the catch with the same name.
    Link(Name),
    /// The end of everything in the scope.
    Terminate,
}

impl Trigger {
    /// A signal with a fixed name.
    pub fn signal(name: impl Into<Name>) -> Self {
        Self::Signal(Formula::constant(name.into()))
    }

    /// An error with a fixed code.
    pub fn error(code: impl Into<Name>) -> Self {
        Self::Error(Raised::with_code(code))
    }

    /// An escalation with a fixed code.
    pub fn escalation(code: impl Into<Name>) -> Self {
        Self::Escalation(Raised::with_code(code))
    }

    /// The undoing of one activity, or else of its whole scope. A throw may `wait` for that.
    pub const fn compensation(activity: Option<Name>, wait: bool) -> Self {
        Self::Compensation { activity, wait }
    }

    /// Its kind in a word: `message`, `timer`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Message(_) => "message",
            Self::Signal(_) => "signal",
            Self::Timer(_) => "timer",
            Self::Conditional(_) => "conditional",
            Self::Error(_) => "error",
            Self::Escalation(_) => "escalation",
            Self::Cancel => "cancel",
            Self::Compensation { .. } => "compensation",
            Self::Link(_) => "link",
            Self::Terminate => "terminate",
        }
    }
}

/// A message that is sent or awaited.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// The name that senders and receivers are matched by.
    pub name: Formula,
    /// The correlation key that a wait takes, or that a throw sends.
    pub key: Option<Formula>,
    /// How a message that is sent without a key gets one: an expression over its payload.
    pub key_in_payload: Option<Formula>,
}

impl Message {
    /// A message with a fixed name.
    pub fn named(name: impl Into<Name>) -> Self {
        Self { name: Formula::constant(name.into()), key: None, key_in_payload: None }
    }

    /// Sets the correlation key.
    #[must_use]
    pub fn key(self, key: impl Into<Formula>) -> Self {
        Self { key: Some(key.into()), ..self }
    }
}

/// An error or an escalation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Raised {
    /// What throws and catches are matched by. A catch without one takes all.
    pub code: Option<Formula>,
    /// The message that a throw sends along.
    pub message: Option<Formula>,
    /// The variable in which a catch puts the code.
    pub code_variable: Option<Name>,
    /// The variable in which a catch puts the message.
    pub message_variable: Option<Name>,
}

impl Raised {
    fn with_code(code: impl Into<Name>) -> Self {
        Self { code: Some(Formula::constant(code.into())), ..Self::default() }
    }
}
