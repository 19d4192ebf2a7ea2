//! Instances, tokens, jobs, tasks and incidents, as plain data.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name, Timestamp};
use thresher_model::Eligibility;

use crate::{
    DefinitionId, FailedIteration, Failure, FanOutProgress, IncidentId, InstanceId, JobId, TaskId,
    TokenId, User, WaitId,
};

/// The state of a process instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InstanceState {
    /// It has not ended.
    Active,
    /// Its last token reached an end.
    Completed,
    /// A terminate end event ended it.
    Terminated,
    /// An operator ended it, or its caller did.
    Cancelled,
}

impl InstanceState {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Completed => "completed",
            Self::Terminated => "terminated",
            Self::Cancelled => "cancelled",
        }
    }
}

/// An instance's identity, state and times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The instance's id.
    pub id: InstanceId,
    /// The version of the process that it runs.
    pub definition: DefinitionId,
    /// The id of that process.
    pub process: Name,
    /// The instance that called it.
    pub caller: Option<InstanceId>,
    /// Whether it was called from inside a loop or a fan-out.
    pub repeated: bool,
    /// The business key that it was started with.
    pub business_key: Option<Name>,
    /// Whether it is active, or how it has ended.
    pub state: InstanceState,
    /// When it started.
    pub started: Timestamp,
    /// When it ended.
    pub ended: Option<Timestamp>,
    /// Whether it is a root that an operator has suspended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_suspended: bool,
}

/// The instance, element and iteration that something is at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// The instance, root or called.
    pub instance: InstanceId,
    /// That instance's definition.
    pub definition: DefinitionId,
    /// The element's id.
    pub element: Name,
    /// The iterations that it is, or is in, outermost first and across calls.
    pub ordinals: Vec<u64>,
}

impl Place {
    /// The nearest iteration.
    pub fn ordinal(&self) -> Option<u64> {
        self.ordinals.last().copied()
    }
}

/// What a token awaits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TokenState {
    /// Its own next step.
    Executing,
    /// An event, a job, a person or other tokens.
    Waiting,
    /// The tokens of its sub-process.
    Hosting,
    /// The instance that it called.
    Calling,
    /// Its iterations.
    Iterating,
}

/// A token on an element.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Token {
    /// This visit to the element.
    pub id: TokenId,
    /// The element that the token is on.
    pub place: Place,
    /// What it awaits.
    pub state: TokenState,
    /// The incident that stops it.
    pub incident: Option<IncidentId>,
    /// The instance that it called.
    pub child: Option<InstanceId>,
    /// Its iterations, on a loop or a fan-out.
    pub iterations: Option<FanOutProgress>,
    /// The failed attempts of its job, or of the jobs in its iterations.
    #[serde(default)]
    pub failed_attempts: FailedAttempts,
}

/// The attempts at jobs that have failed, whether or not a later attempt succeeded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedAttempts {
    /// How many attempts have failed.
    pub count: u64,
    /// The start of the last failure's message.
    pub last_cause: Option<Name>,
}

/// The tokens and incidents on one element of an instance, in all iterations together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// The number of tokens.
    pub tokens: u64,
    /// The number of open incidents.
    pub incidents: u64,
}

/// Something that only the world can end: a job, a user task, a receive task, a catch event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wait {
    /// The element that waits.
    pub place: Place,
    /// The job, task or event that it waits for.
    pub on: Awaited,
}

/// A timer event that is set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timer {
    /// The wait that it ends.
    pub id: WaitId,
    /// The event.
    pub place: Place,
    /// When it rings next.
    pub due: Timestamp,
}

/// A variable of an instance that a failed step will not read when it is retried.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnreadVariable {
    /// Its name.
    pub name: Name,
    /// The local variable that the step reads instead.
    pub local: Name,
    /// The failed step, for [`Repair::set_local`](crate::Repair::set_local).
    pub token: TokenId,
    /// Where that is.
    pub place: Place,
}

/// The kinds of [`Wait`], each with its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Awaited {
    /// A job.
    Job(JobId),
    /// A user task.
    Task(TaskId),
    /// A receive task or a catch event.
    Event(WaitId),
}

impl From<Awaited> for TokenId {
    fn from(awaited: Awaited) -> Self {
        match awaited {
            Awaited::Job(id) => id.into(),
            Awaited::Task(id) => id.into(),
            Awaited::Event(id) => id.into(),
        }
    }
}

macro_rules! is_a_token {
    ($($id:ty),+) => {$(
        impl From<$id> for TokenId {
            fn from(id: $id) -> Self {
                Self(id.0)
            }
        }
    )+};
}

is_a_token!(InstanceId, JobId, TaskId, WaitId);

/// Work for a handler or a worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Job {
    /// The job's id.
    pub id: JobId,
    /// The element that the job belongs to.
    pub place: Place,
    /// What workers ask for.
    pub topic: Name,
    /// Whether it is ready, taken, paused or failed.
    pub status: JobStatus,
    /// The worker that locked it last.
    pub worker: Option<Name>,
    /// The attempts that have failed.
    pub failures: u32,
    /// The attempts that are left, once one has failed or the number was set.
    pub retries: Option<u32>,
    /// Why the last attempt failed.
    pub failure: Option<Failure>,
    /// A number that workers can sort by.
    pub priority: i64,
    /// The model's fixed settings for it.
    pub headers: Map,
    /// The business key of its root instance.
    pub business_key: Option<Name>,
}

/// The status of a [`Job`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobStatus {
    /// It can be taken.
    Ready,
    /// A handler has it.
    Running,
    /// A worker has it until then.
    Locked(Timestamp),
    /// It is tried again then.
    Paused(Timestamp),
    /// It has no attempt left.
    Failed,
}

/// Work for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// The task's id.
    pub id: TaskId,
    /// The element that the task belongs to.
    pub place: Place,
    /// What an inbox calls it.
    pub title: Name,
    /// The person whom it was given to.
    pub assignee: Option<Name>,
    /// Who may claim it, as far as `eligibility` allows.
    pub users: Vec<Name>,
    /// Whose members may claim it, likewise.
    pub groups: Vec<Name>,
    /// Who holds it, or held it when it closed.
    pub holder: Option<Name>,
    /// Whether it is open, or how it has closed.
    pub state: TaskState,
    /// When it was offered.
    pub created: Timestamp,
    /// When it closed.
    pub closed: Option<Timestamp>,
    /// When it should be done.
    pub due: Option<Timestamp>,
    /// A number that inboxes can sort by.
    pub priority: Option<i64>,
    /// The token of the nearest loop or fan-out that it is an iteration of, or is in.
    pub activity: Option<TokenId>,
    /// How its assignee and candidates decide who may do it.
    #[serde(default)]
    pub eligibility: Eligibility,
    /// Who completed it: its holder, an administrator, or a program on the holder's behalf.
    #[serde(default)]
    pub caller: Option<Name>,
    /// Set once it has been delegated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegation: Option<Delegation>,
}

/// A [`Task`] was handed to someone who is to hand it back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delegation {
    /// Who held it before, and gets it back.
    pub owner: Option<Name>,
    /// Whether it has come back.
    pub is_resolved: bool,
}

impl Task {
    /// The priority by which a task is sorted whose model gives it none.
    pub const USUAL_PRIORITY: i64 = 50;

    /// Whether a user may claim it.
    pub fn admits(&self, user: &User) -> bool {
        is_eligible(self.eligibility, self.assignee.as_ref(), &self.users, &self.groups, user)
    }

    /// Whether it has an assignee or a candidate.
    pub fn names_somebody(&self) -> bool {
        self.assignee.is_some() || !self.users.is_empty() || !self.groups.is_empty()
    }

    /// Whether every user may claim it.
    pub fn is_for_anyone(&self) -> bool {
        self.eligibility == Eligibility::AssigneeElseCandidates && !self.names_somebody()
    }
}

pub(crate) fn is_eligible(
    eligibility: Eligibility,
    assignee: Option<&Name>,
    users: &[Name],
    groups: &[Name],
    user: &User,
) -> bool {
    let is_assignee = assignee == Some(&user.name);
    let is_candidate =
        users.contains(&user.name) || user.groups.iter().any(|it| groups.contains(it));
    match eligibility {
        Eligibility::AssigneeElseCandidates if assignee.is_some() => is_assignee,
        Eligibility::AssigneeElseCandidates => {
            is_candidate || (users.is_empty() && groups.is_empty())
        }
        Eligibility::AssigneeAndCandidates => is_assignee || is_candidate,
        Eligibility::Undeclared => user.takes_undeclared_tasks,
    }
}

/// The state of a [`Task`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskState {
    /// It waits for somebody.
    Open,
    /// Somebody did it.
    Completed,
    /// It is no longer needed.
    Withdrawn,
    /// It ended in a BPMN error.
    Failed,
}

/// A step that failed, and waits for an operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Incident {
    /// The incident's id.
    pub id: IncidentId,
    /// The element that failed.
    pub place: Place,
    /// The token that it stops.
    pub token: TokenId,
    /// The cause, in a line.
    pub message: String,
    /// More about the cause, such as a stack trace.
    pub details: Option<String>,
    /// How often the step was tried.
    pub attempts: u32,
    /// The job that failed, if it was one.
    pub job: Option<JobId>,
    /// The nearest iteration that it is in.
    pub iteration: Option<FailedIteration>,
    /// The variables that the step saw, but for large ones.
    pub data: Map,
    /// Whether it is open, or how it has closed.
    pub state: IncidentState,
    /// When it was opened.
    pub opened: Timestamp,
    /// When it was closed.
    pub closed: Option<Timestamp>,
}

impl Incident {
    /// How the message begins where Thresher is at fault, and not the model or its data.
    pub const BROKEN_INVARIANT: &str = "an invariant of the engine is broken";
}

/// The state of an [`Incident`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IncidentState {
    /// It waits for an operator.
    Open,
    /// It was retried.
    Resolved,
    /// What failed was skipped, interrupted or cancelled.
    Cancelled,
}

/// What a job is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobKind {
    /// The work of its element.
    #[default]
    Task,
    /// A listener of its element, or of a flow that leaves it.
    Listener,
    /// A value that one of its element's expressions needs.
    Value,
}
