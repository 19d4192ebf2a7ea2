//! The one kind of thing that an instance is made of.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Frame, Map, Name};
use thresher_model::{EdgeId, NodeId};

use super::agenda::Turn;
use super::executor::{Activation, Seat};
use super::incident::Trouble;
use super::tree::Links;
use crate::container::Scope;
use crate::event::{Errand, Hook};
use crate::id::Id;
use crate::task::{JobState, Offer};
use crate::{DefinitionId, InstanceState};

/// One run of one node. What serde skips is derived again on restoring, or stored apart.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Execution {
    pub(crate) parent: Option<Id>,
    pub(crate) node: NodeId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) role: Role,
    pub(crate) phase: Phase,
    #[serde(default, skip_serializing_if = "Work::is_idle")]
    pub(crate) work: Work,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) turn: Option<Turn>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) fate: Fate,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) effort: Effort,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) incident: Option<Box<Trouble>>,
    /// It is ready to go on, and the parent of this execution has no room for it yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) held_at: Option<Id>,
    /// The reserved names that the event which started this token carried.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub(crate) snapshot: Map,
    #[serde(skip)]
    pub(crate) frame: Frame,
    /// Values that no name reads: results before their commit, a payload, a frozen list.
    #[serde(skip)]
    pub(crate) carried: Map,
    #[serde(skip)]
    pub(crate) home: Home,
    #[serde(skip)]
    pub(crate) links: Links,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Execution {
    pub(crate) fn new(node: NodeId, role: Role, phase: Phase) -> Self {
        Self {
            parent: None,
            node,
            role,
            phase,
            work: Work::Idle,
            turn: None,
            fate: Fate::Live,
            effort: Effort::default(),
            incident: None,
            held_at: None,
            snapshot: Map::new(),
            frame: Frame::default(),
            carried: Map::new(),
            home: Home::default(),
            links: Links::default(),
        }
    }

    /// Whether its parent must wait for it.
    pub(crate) fn keeps_parent_open(&self) -> bool {
        self.role != Role::Listener && !matches!(self.phase, Phase::Kept | Phase::Ended(_))
    }

    /// Whether it may take a step of its own.
    pub(crate) fn is_free(&self) -> bool {
        self.incident.is_none() && self.held_at.is_none()
    }
}

/// The process instance that an execution is part of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Home {
    pub(crate) scope: Id,
    pub(crate) definition: DefinitionId,
    /// Whether the execution is, or is anywhere inside, a member of a decorator.
    pub(crate) repeated: bool,
}

impl Home {
    pub(super) fn of_child(self, id: Id, role: Role) -> Self {
        match role {
            Role::Member(_) => Self { repeated: true, ..self },
            Role::Process(definition) => Self { scope: id, definition, ..self },
            _ => self,
        }
    }
}

impl Default for Home {
    fn default() -> Self {
        Self { scope: Id::ROOT, definition: DefinitionId::default(), repeated: false }
    }
}

/// What an execution is to its parent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    /// It came by a flow or an event, and leaves by the node's flows.
    #[default]
    Token,
    /// One of the runs of its parent's node.
    Member(Seat),
    /// An event that guards its parent.
    Listener,
    /// A piece of its parent's work that takes several turns.
    Errand,
    /// A process instance.
    Process(DefinitionId),
}

/// What an execution does at its next turn. A retry resumes at the phase that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// It came by this flow, and waits for other tokens.
    Joining(Option<EdgeId>),
    Entering,
    Binding,
    Starting,
    Working,
    Finishing,
    Leaving,
    /// It has completed, and is about to be removed.
    Left,
    /// It has completed, and stays so that it can be compensated.
    Kept,
    /// It is being compensated, for this errand.
    Undoing(Id),
    /// A process instance whose variables are still wanted.
    Ended(InstanceState),
}

impl Phase {
    pub(crate) fn has_completed(self) -> bool {
        matches!(self, Self::Left | Self::Kept | Self::Undoing(_) | Self::Ended(_))
    }
}

/// The state of an execution's executor.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    #[default]
    Idle,
    Job(JobState),
    Offer(Box<Offer>),
    /// A user task that was completed, and by whom.
    Answered(Option<Name>),
    Catch(Vec<Hook>),
    /// An event sub-process that is about to open at this start event.
    Triggered(NodeId),
    Scope(Scope),
    /// A complex gateway that has fired on these flows, and absorbs a token from the others.
    Fired(Vec<EdgeId>),
    Errand(Box<Errand>),
    Activation(Box<Activation>),
}

impl Work {
    fn is_idle(&self) -> bool {
        matches!(self, Self::Idle)
    }
}

/// Whether an execution is being torn down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fate {
    #[default]
    Live,
    /// Everything inside it goes, and then it takes a turn.
    Clearing,
    /// It goes, with everything inside it.
    Doomed,
}

/// The steps that a token has taken since it last waited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Effort {
    pub(crate) steps: u32,
    /// Whether it has waited since the member that it is in began.
    pub(crate) rested: bool,
}

impl Effort {
    pub(crate) const RESTED: Self = Self { steps: 0, rested: true };

    pub(crate) fn plus(self, steps: u32) -> Self {
        Self { steps: self.steps.saturating_add(steps), ..self }
    }
}
