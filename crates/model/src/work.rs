//! What an activity does.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Duration, Map, Name};

use crate::{Body, DecisionCall, FormField, Formula, Mapping, Message, RetryPolicy, TopicLimits};
use crate::{DecisionBinding, Raised};

/// What one run of an activity does.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// Nothing: a plain or a manual task.
    Pass,
    /// Evaluates an expression.
    Script(Script),
    /// Waits for a handler or a worker.
    Job(Job),
    /// Publishes a message, with the activity's inputs as its payload.
    Send(Message),
    /// Waits for a message. With or without one, a caller can also complete it directly.
    #[non_exhaustive]
    Receive {
        /// The message.
        message: Option<Message>,
        /// Whether the message starts an instance here.
        instantiate: bool,
    },
    /// Waits for a person.
    User(UserTask),
    /// Runs another process as a child instance.
    Call(Call),
    /// Runs a body of its own in a new scope.
    SubProcess(SubProcess),
}

impl Work {
    /// [`Self::Receive`], with its fields.
    pub const fn receive(message: Option<Message>, instantiate: bool) -> Self {
        Self::Receive { message, instantiate }
    }
}

/// An expression as a task. An assignment's result is the variable that it sets.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Script {
    /// The expression.
    pub formula: Formula,
    /// The variable that gets its value.
    pub result: Option<Name>,
}

impl Script {
    /// A script whose value goes to `result`, if there is one.
    pub fn new(formula: impl Into<Formula>, result: Option<Name>) -> Self {
        Self { formula: formula.into(), result }
    }
}

/// Work for a handler or an external worker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Job {
    /// What workers ask for; by default the element's id.
    pub topic: Option<Formula>,
    /// How often it is tried before it becomes an incident; by default three times.
    pub attempts: Option<u32>,
    /// The pauses after the first failure, the second and so on; the last one repeats.
    /// By default one second, doubling.
    pub backoff: Vec<Duration>,
    /// Pauses that grow by a factor, in place of that list.
    #[serde(skip_serializing_if = "RetryPolicy::is_default")]
    pub retry: RetryPolicy,
    /// The limits that its topic gets when the process is deployed. The topic must be fixed.
    #[serde(skip_serializing_if = "TopicLimits::is_unlimited")]
    pub topic_limits: TopicLimits,
    /// How long a handler may take before the attempt fails.
    pub timeout: Option<Duration>,
    /// A number that workers can sort by.
    pub priority: i64,
    /// Fixed settings that workers are given.
    pub headers: Map,
    /// Set where its topic is the id of a decision. It is then a job only if none is deployed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Box<DecisionCall>>,
    /// The call of a bean that it stands for, which gives it a second topic and its arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Formula>,
    /// The variable that gets the `result` of that call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Name>,
    /// The BPMN errors that its results or its failure may mean. The first that holds is thrown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<JobError>,
    /// Its priority, where that is computed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub computed_priority: Option<Formula>,
    /// Its attempts, where they are computed: a number, or a [retry cycle](crate::retry_cycle).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub computed_attempts: Option<Formula>,
}

/// A BPMN error that a [`Job`] throws by a condition.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobError {
    /// Tested over the job's results. After a failure it reads that as `externalTask`.
    pub condition: Formula,
    /// The error.
    pub raised: Raised,
}

impl JobError {
    /// Throws `raised` where `condition` holds.
    pub fn new(condition: impl Into<Formula>, raised: Raised) -> Self {
        Self { condition: condition.into(), raised }
    }
}

impl Job {
    /// Whether each of its jobs has something evaluated for it, beside its topic.
    pub fn has_computed_settings(&self) -> bool {
        self.call.is_some() || self.computed_priority.is_some() || self.computed_attempts.is_some()
    }

    /// A job with a fixed topic.
    pub fn on(topic: impl Into<Name>) -> Self {
        Self { topic: Some(Formula::constant(topic.into())), ..Self::default() }
    }

    /// Has the decision whose id is its topic do it, where that is deployed.
    #[must_use]
    pub fn decided(self, call: DecisionCall) -> Self {
        Self { decision: Some(Box::new(call)), ..self }
    }

    /// Sets how often it is tried.
    #[must_use]
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts: Some(attempts), ..self }
    }

    /// Sets how its pauses grow.
    #[must_use]
    pub fn retry(self, retry: RetryPolicy) -> Self {
        Self { retry, ..self }
    }

    /// Sets how long a handler may take.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

/// Work for a person.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct UserTask {
    /// The one person who may do it.
    pub assignee: Option<Formula>,
    /// Who may claim it. Each yields a list of names, or one text with commas between them.
    pub users: Vec<Formula>,
    /// Whose members may claim it, likewise.
    pub groups: Vec<Formula>,
    /// What an inbox calls it, where that is not just the element's name.
    pub title: Option<Formula>,
    /// When it should be done: a time, or a duration from when it is offered.
    pub due: Option<Formula>,
    /// A number that inboxes can sort by.
    pub priority: Option<i64>,
    /// What the person is asked.
    pub form: Vec<FormField>,
    /// The name of a form that another program shows.
    pub form_key: Option<Name>,
    /// How the assignee and the candidates decide who may do it.
    pub eligibility: Eligibility,
    /// Its priority, where that is computed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub computed_priority: Option<Formula>,
}

/// How a [`UserTask`]'s assignee and candidates decide who may do it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Eligibility {
    /// The assignee alone, or else the candidates, or anyone where neither is declared. An
    /// expression that yields nobody is an incident.
    #[default]
    AssigneeElseCandidates,
    /// The assignee and the candidates, as in other engines. An assignee who gives the task back
    /// leaves it to the candidates. Where they come to nobody, it waits to be assigned.
    AssigneeAndCandidates,
    /// It declares nobody, and waits to be assigned, as in Camunda 7 with authorization on.
    Undeclared,
}

impl UserTask {
    /// Sets the assignee.
    #[must_use]
    pub fn assignee(self, assignee: impl Into<Formula>) -> Self {
        Self { assignee: Some(assignee.into()), ..self }
    }

    /// Adds candidate users.
    #[must_use]
    pub fn users(mut self, users: impl Into<Formula>) -> Self {
        self.users.push(users.into());
        self
    }

    /// Adds candidate groups.
    #[must_use]
    pub fn groups(mut self, groups: impl Into<Formula>) -> Self {
        self.groups.push(groups.into());
        self
    }
}

/// A call of another process. The child sees only what is passed, and returns only what is taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// The id of the process.
    pub process: Formula,
    /// Its version; by default the latest when the child starts.
    pub version: Option<u32>,
    /// The child's start variables, evaluated in the call's frame.
    pub passed: Vec<Mapping>,
    /// The call's results, evaluated over the child's last variables.
    pub taken: Vec<Mapping>,
    /// Whether the child also gets every variable that the call sees.
    pub pass_all: bool,
    /// Whether every variable of the child is also a result.
    pub take_all: bool,
    /// Whether results are also taken from a child whose error or escalation is caught outside.
    pub take_on_error: bool,
    /// Which version, where no fixed number says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binding: Option<DecisionBinding>,
    /// The child's own business key. Without one it goes by its caller's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub business_key: Option<Formula>,
    /// Whether the child reads `loopCounter` and the counts, also without all variables.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pass_attributes: bool,
}

impl Call {
    /// Calls the process with this id.
    pub fn new(process: impl Into<Name>) -> Self {
        Self {
            process: Formula::constant(process.into()),
            version: None,
            passed: Vec::new(),
            taken: Vec::new(),
            pass_all: false,
            take_all: false,
            take_on_error: false,
            binding: None,
            business_key: None,
            pass_attributes: false,
        }
    }

    /// Gives the child a start variable.
    #[must_use]
    pub fn pass(mut self, name: impl Into<Name>, value: impl Into<Formula>) -> Self {
        self.passed.push(Mapping::new(name, value));
        self
    }

    /// Takes a result from the child.
    #[must_use]
    pub fn take(mut self, name: impl Into<Name>, value: impl Into<Formula>) -> Self {
        self.taken.push(Mapping::new(name, value));
        self
    }
}

/// A body inside an activity.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubProcess {
    /// How it starts and ends.
    pub kind: SubProcessKind,
    /// Its elements. In a built [`Process`](crate::Process) they are nodes, and this is empty.
    pub body: Body,
}

impl SubProcess {
    /// A sub-process of a kind.
    pub fn new(kind: SubProcessKind, body: Body) -> Self {
        Self { kind, body }
    }
}

/// The kinds of sub-process.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SubProcessKind {
    /// Entered by a token.
    Embedded,
    /// Started by its start event, while the scope around it is open.
    Event,
    /// Entered by a token; a cancel end event compensates and aborts it.
    Transaction,
    /// Entered by a token; runs activities that no flow leads to.
    AdHoc(AdHoc),
}

/// How an ad-hoc sub-process runs its activities, each of them once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AdHoc {
    /// Whether one runs at a time.
    pub sequential: bool,
    /// A list of the ids of those to run; by default all.
    pub chosen: Option<Formula>,
    /// Tested after each activity; once it holds, no other starts.
    pub completion: Option<Formula>,
    /// Whether running activities finish after that, instead of being cancelled.
    pub await_remaining: bool,
    /// Whether it stays open where nothing is chosen, until an event ends it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits_if_none: bool,
}
