//! What the world can tell an instance, and why the instance may refuse it.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name, Timestamp};
use thresher_model::NodeId;

use crate::{
    DefinitionId, Failure, IncidentChoice, InstanceId, JobId, Principal, Repair, StartPoint,
    TaskId, TokenId, User, WaitId,
};

/// How to start an instance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Start {
    /// The version of the process to run.
    pub definition: DefinitionId,
    /// The start variables, or the payload of the event.
    pub variables: Map,
    /// The start event or receive task whose trigger came; `None` for a plain start.
    pub triggered: Option<NodeId>,
    /// The caller's own name for the instance.
    pub business_key: Option<Name>,
    /// The name and the key of a message that starts no other instance while this one runs.
    pub claim: Option<(Name, Name)>,
    /// As for [`Command::WithTransient`].
    pub transient: Map,
    /// Where its tokens start, in place of the start event.
    pub points: Vec<StartPoint>,
}

impl Start {
    /// A plain start.
    pub fn new(definition: DefinitionId, variables: Map) -> Self {
        Self {
            definition,
            variables,
            triggered: None,
            business_key: None,
            claim: None,
            transient: Map::new(),
            points: Vec::new(),
        }
    }
}

/// One input of an instance.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Command {
    /// Acts on a job.
    Job(JobId, Claimant, JobAction),
    /// Acts on a user task.
    Task(TaskId, Principal, TaskAction),
    /// Gives a wait a message.
    Deliver {
        /// The wait that receives the message.
        wait: WaitId,
        /// The message's name.
        name: Name,
        /// The message's variables.
        payload: Map,
    },
    /// Completes a receive task without a message.
    Receive(WaitId, Map),
    /// Gives every wait for the signal with this name its payload.
    Signal(Name, Map),
    /// Changes the variables of an instance's process scope.
    Set {
        /// The instance, root or called.
        instance: InstanceId,
        /// The variables to write.
        written: Map,
        /// The names to remove.
        removed: Vec<Name>,
    },
    /// Runs again what failed. It is refused where nothing matches.
    Retry(IncidentChoice),
    /// Terminates the iteration with this ordinal of the token's activity.
    Skip(TokenId, u64),
    /// Changes how many iterations of the token's activity run at once; `None` lifts the limit.
    Limit(TokenId, Option<u64>),
    /// Lets the token's activity go on after a halt, and count its failures anew.
    Proceed(TokenId),
    /// Mends an instance, root or called.
    Repair(InstanceId, Box<Repair>),
    /// Suspends the call tree, with an incident that has this message. A retry lets it go on.
    SetAside(String),
    /// Cancels an instance, and those that it called.
    Cancel(InstanceId),
    /// A command with variables that expressions read, before any others of their names, until
    /// the instance is next idle. They are in no record, so a restore before then loses them.
    WithTransient(Map, Box<Command>),
}

impl Command {
    /// Whether an instance takes it between any two steps: its root's cancellation or suspension.
    pub fn interrupts(&self) -> bool {
        match self {
            Self::Cancel(id) => id.is_root(),
            Self::Repair(id, repair) => id.is_root() && matches!(**repair, Repair::Suspend),
            other => matches!(other, Self::SetAside(_)),
        }
    }

    /// Whether it concerns only what is waiting already, and so can be given in a
    /// [pause](crate::Instance::pause).
    pub fn fits_a_pause(&self) -> bool {
        matches!(
            self,
            Self::Job(..)
                | Self::Task(..)
                | Self::Deliver { .. }
                | Self::Receive(..)
                | Self::Limit(..)
        )
    }

    /// The variables that it brings which may be paged lists. Any others must be in memory.
    #[doc(hidden)]
    pub fn variables_mut(&mut self) -> Vec<&mut Map> {
        match self {
            Self::Job(.., JobAction::Complete(results))
            | Self::Task(.., TaskAction::Complete(results))
            | Self::Set { written: results, .. } => vec![results],
            Self::Job(.., JobAction::CompleteWithLocals(results, _)) => vec![results],
            Self::WithTransient(_, command) => command.variables_mut(),
            _ => Vec::new(),
        }
    }
}

/// Who acts on a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Claimant {
    /// Someone who may act on any job.
    Administrator,
    /// The host itself, which took the job by [`Instance::take_job`](crate::Instance::take_job).
    Host,
    /// The worker with this name, which must have locked the job last.
    Worker(Name),
}

/// What can be done with a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum JobAction {
    /// It is done, with these results.
    Complete(Map),
    /// It is done, with these results, and with others that only its output mappings read.
    CompleteWithLocals(Map, Map),
    /// This attempt failed.
    Fail(Failure),
    /// This attempt failed, and leaves variables as results would, and others for the job alone.
    FailWithVariables(Failure, Map, Map),
    /// It ended in a BPMN error.
    Throw(BpmnError),
    /// Locks it for the worker until then, unless another worker's lock is running.
    Lock(Timestamp),
    /// Moves the end of the worker's running lock.
    Extend(Timestamp),
    /// Frees it for others.
    Unlock,
    /// Sets the attempts that are left. Zero opens an incident, and more resolves one.
    SetRetries(u32),
    /// Sets the number that workers sort by.
    SetPriority(i64),
}

/// An outcome that the model is meant to catch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BpmnError {
    /// What catches are matched by.
    pub code: Name,
    /// A description of the error.
    pub message: Option<Name>,
    /// Variables that are written where it is caught.
    pub variables: Map,
}

impl BpmnError {
    /// An error with a code.
    pub fn new(code: impl Into<Name>) -> Self {
        Self { code: code.into(), message: None, variables: Map::new() }
    }

    /// Sets the message, which says what happened.
    #[must_use]
    pub fn with_message(self, message: impl Into<Name>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    /// Sets the variables that are written where the error is caught.
    #[must_use]
    pub fn with_variables(self, variables: Map) -> Self {
        Self { variables, ..self }
    }
}

/// What can be done with a user task.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TaskAction {
    /// The actor holds it from now on, if nobody else does.
    Claim,
    /// Nobody holds it any more.
    Unclaim,
    /// Another holds it: someone eligible, or anyone in place of an assignee.
    Reassign(User),
    /// An administrator hands it to anyone, eligible or not.
    Assign(Name),
    /// It is done, with these results.
    Complete(Map),
    /// It ended in a BPMN error.
    Throw(BpmnError),
    /// Another holds it, eligible or not, until they resolve it.
    Delegate(Name),
    /// It goes back to whoever delegated it.
    Resolve,
    /// An administrator offers it to one more.
    AddCandidate(Candidate),
    /// An administrator offers it to one fewer.
    RemoveCandidate(Candidate),
    /// Nothing changes, and the host records the remark.
    Comment(String),
}

/// Someone to whom a user task is offered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Candidate {
    /// The user with this name.
    User(Name),
    /// The members of the group with this name.
    Group(Name),
}

/// Why a command changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    kind: RefusalKind,
    message: String,
}

/// The kinds of [`Refusal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RefusalKind {
    /// There is no such thing.
    Unknown,
    /// It is no longer open, or not yet.
    Closed,
    /// Someone else holds it, or the actor is not eligible.
    NotYours,
    /// The command itself is wrong, as with a reserved name.
    Invalid,
    /// The instance has steps to take first.
    Busy,
    /// An invariant of this crate is broken. The root instance has an incident that says so.
    Internal,
}

impl RefusalKind {
    pub(crate) fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { kind: self, message: message.into() }
    }
}

impl Refusal {
    /// Why the command was refused, for a program to match on.
    pub fn kind(&self) -> RefusalKind {
        self.kind
    }
}
