//! The one kind of thing that an instance is made of.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Frame, Map, Name, Value};
use thresher_model::{EdgeId, NodeId};

use super::agenda::AgendaEntry;
use super::code::CodeState;
use super::error::{StepResult, broken};
use super::incident::OpenIncident;
use super::tree::Links;
use crate::StartPoint;
use crate::executor::event::{ArmedTrigger, PendingThrow};
use crate::executor::iteration::{Activation, DormantBlock, IterationSlot};
use crate::executor::scope::ScopeState;
use crate::executor::task::{JobState, UserTaskState};
use crate::id::Id;
use crate::{DefinitionId, InstanceState};

/// One run of one node. What serde skips is derived again on restoring, or stored apart.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Execution {
    pub(crate) parent: Option<Id>,
    pub(crate) node: NodeId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) role: Role,
    pub(crate) phase: Phase,
    #[serde(rename = "work", default, skip_serializing_if = "ExecutorState::is_idle")]
    pub(crate) state: ExecutorState,
    #[serde(rename = "turn", default, skip_serializing_if = "is_default")]
    pub(crate) scheduled: Option<AgendaEntry>,
    #[serde(rename = "fate", default, skip_serializing_if = "is_default")]
    pub(crate) teardown: Teardown,
    #[serde(rename = "effort", default, skip_serializing_if = "is_default")]
    pub(crate) step_count: StepCount,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) incident: Option<Box<OpenIncident>>,
    /// It waits to go on, because the parent of the execution with this id has no room for it.
    #[serde(rename = "held_at", default, skip_serializing_if = "is_default")]
    pub(crate) blocked_at: Option<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) code: Option<Box<CodeState>>,
    /// The reserved names that the event which started this token carried.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub(crate) snapshot: Map,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) operator_changes: Option<Box<OperatorChanges>>,
    #[serde(skip)]
    pub(crate) frame: Frame,
    /// Values that no name reads: results before their commit, an event's variables, a frozen list.
    #[serde(skip)]
    pub(crate) payload: Map,
    #[serde(skip)]
    pub(crate) enclosing: Enclosing,
    #[serde(skip)]
    pub(crate) links: Links,
}

/// What an operator has decided for an execution, against its model.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct OperatorChanges {
    /// Variables of its frame that were set or removed, and that no mapping may replace.
    pub(crate) mended: Vec<(Name, Option<Value>)>,
    /// Those at its own element or inside it.
    pub(crate) start_points: Vec<StartPoint>,
    /// Inputs that it has from before a migration, and loses when its inputs are mapped again.
    pub(crate) dropped_inputs: Vec<Name>,
    /// It and all inside it are cancelled without their listeners.
    pub(crate) ends_without_listeners: bool,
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
            state: ExecutorState::Idle,
            scheduled: None,
            teardown: Teardown::None,
            step_count: StepCount::default(),
            incident: None,
            blocked_at: None,
            code: None,
            snapshot: Map::new(),
            operator_changes: None,
            frame: Frame::default(),
            payload: Map::new(),
            enclosing: Enclosing::default(),
            links: Links::default(),
        }
    }

    /// Lets go of all that may be large. Its frame keeps its capacity.
    pub(crate) fn drop_values(&mut self) {
        self.frame.clear();
        (self.state, self.snapshot, self.payload) = Default::default();
        (self.incident, self.code, self.operator_changes) = (None, None, None);
    }

    /// The operator's value for a name of its frame; that is `None` where the name was removed.
    pub(crate) fn mended(&self, name: &str) -> Option<&Option<Value>> {
        self.operator_changes
            .as_ref()?
            .mended
            .iter()
            .find(|(mended, _)| mended == name)
            .map(|(_, it)| it)
    }

    pub(crate) fn start_points(&self) -> &[StartPoint] {
        self.operator_changes
            .as_ref()
            .map_or(&[], |operator_changes| &operator_changes.start_points)
    }

    /// Whether its parent must wait for it.
    pub(crate) fn keeps_parent_open(&self) -> bool {
        !matches!(self.role, Role::Listener | Role::Callout)
            && !matches!(self.phase, Phase::Compensable | Phase::Ended(_))
    }

    /// Whether it may take a step of its own.
    pub(crate) fn is_runnable(&self) -> bool {
        self.incident.is_none()
            && self.blocked_at.is_none()
            && self.code.as_ref().is_none_or(|code| !code.is_waiting)
    }
}

/// The process instance that an execution is part of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Enclosing {
    pub(crate) instance: Id,
    pub(crate) definition: DefinitionId,
    /// Whether the execution is an iteration, or is anywhere inside one.
    pub(crate) in_iteration: bool,
}

impl Enclosing {
    pub(super) fn of_child(self, id: Id, role: Role) -> Self {
        match role {
            Role::Iteration(_) => Self { in_iteration: true, ..self },
            Role::Process(definition) => Self { instance: id, definition, ..self },
            _ => self,
        }
    }
}

impl Default for Enclosing {
    fn default() -> Self {
        Self { instance: Id::ROOT, definition: DefinitionId::default(), in_iteration: false }
    }
}

/// What an execution is to its parent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    /// It came by a flow or an event, and leaves by the node's flows.
    #[default]
    Token,
    /// One iteration of its parent's node.
    #[serde(rename = "member")]
    Iteration(IterationSlot),
    /// Stands for children of its parent that only wait, and have left memory.
    Dormant,
    /// An event that guards its parent.
    Listener,
    /// A throw of its parent that takes several steps to deliver.
    #[serde(rename = "errand")]
    PendingThrow,
    /// A job that its parent's step waits for.
    Callout,
    /// The job of a listener whose element has been terminated.
    DetachedCallout,
    /// A process instance.
    Process(DefinitionId),
}

impl Role {
    /// Whether it is a job for code, and not the work of its node.
    pub(crate) fn is_callout(self) -> bool {
        matches!(self, Self::Callout | Self::DetachedCallout)
    }
}

/// What an execution does at its next step. A retry resumes at the phase that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// It came by this flow, and waits for other tokens.
    Joining(Option<EdgeId>),
    Entering,
    Binding,
    Starting,
    Working,
    #[serde(rename = "finishing")]
    Committing,
    Leaving,
    /// It has completed, and is about to be removed.
    #[serde(rename = "left")]
    Completed,
    /// It has completed, and stays so that it can be compensated.
    #[serde(rename = "kept")]
    Compensable,
    /// It is being compensated, for this pending throw.
    #[serde(rename = "undoing")]
    Compensating(Id),
    /// A process instance whose variables are still wanted.
    Ended(Outcome),
}

impl Phase {
    pub(crate) fn instance_state(self) -> InstanceState {
        match self {
            Self::Ended(Outcome::Completed) => InstanceState::Completed,
            Self::Ended(Outcome::Terminated) => InstanceState::Terminated,
            Self::Ended(Outcome::Cancelled) => InstanceState::Cancelled,
            _ => InstanceState::Active,
        }
    }

    pub(crate) fn has_completed(self) -> bool {
        matches!(self, Self::Completed | Self::Compensable | Self::Compensating(_) | Self::Ended(_))
    }
}

/// How a process instance has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Completed,
    Terminated,
    Cancelled,
}

/// The state of an execution's executor.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ExecutorState {
    #[default]
    Idle,
    Job(JobState),
    #[serde(rename = "offer")]
    UserTask(Box<UserTaskState>),
    /// A user task that was completed, and by whom.
    #[serde(rename = "answered")]
    CompletedUserTask(Option<Name>),
    #[serde(rename = "catch")]
    Wait(Vec<ArmedTrigger>),
    /// An event sub-process that is about to open at this start event.
    Triggered(NodeId),
    Scope(ScopeState),
    /// A complex gateway that has fired on these flows, and absorbs a token from the others.
    #[serde(rename = "fired")]
    FiredGateway(Vec<EdgeId>),
    #[serde(rename = "errand")]
    PendingThrow(Box<PendingThrow>),
    Activation(Box<Activation>),
    Dormant(Box<DormantBlock>),
}

impl ExecutorState {
    pub(crate) fn is_idle(&self) -> bool {
        matches!(self, Self::Idle)
    }
}

/// Defines how a step gets at the state that its execution must be in.
macro_rules! state_accessors {
    ($($variant:ident($state:ty): $get:ident, $get_mut:ident;)+) => {
        impl Execution {$(
            pub(crate) fn $get(&self) -> StepResult<&$state> {
                let ExecutorState::$variant(state) = &self.state else {
                    return Err(broken(concat!("an execution is no ", stringify!($variant))));
                };
                Ok(state)
            }

            pub(crate) fn $get_mut(&mut self) -> StepResult<&mut $state> {
                let ExecutorState::$variant(state) = &mut self.state else {
                    return Err(broken(concat!("an execution is no ", stringify!($variant))));
                };
                Ok(state)
            }
        )+}
    };
}

state_accessors! {
    Job(JobState): job, job_mut;
    UserTask(UserTaskState): user_task, user_task_mut;
    Wait([ArmedTrigger]): triggers, triggers_mut;
    Scope(ScopeState): scope, scope_mut;
    PendingThrow(PendingThrow): pending_throw, pending_throw_mut;
    Activation(Activation): activation, activation_mut;
    Dormant(DormantBlock): dormant_block, dormant_block_mut;
}

/// Whether an execution is being torn down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Teardown {
    #[default]
    None,
    /// Everything inside it is removed, and then it takes a step.
    #[serde(rename = "clearing")]
    Children,
    /// It is removed, with everything inside it.
    #[serde(rename = "doomed")]
    Whole,
}

/// The steps that a token has taken since it last waited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StepCount {
    pub(crate) steps: u32,
    /// Whether it has waited since the iteration that it is in began.
    #[serde(rename = "rested")]
    pub(crate) has_waited: bool,
}

impl StepCount {
    pub(crate) const AFTER_WAIT: Self = Self { steps: 0, has_waited: true };

    pub(crate) fn plus(self, steps: u32) -> Self {
        Self { steps: self.steps.saturating_add(steps), ..self }
    }
}
