//! What code in a model asks of the engine that runs it, beyond reading names.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name, Value};

/// The engine around an expression that may call workers and change its instance. The defaults
/// are those of no engine at all.
#[expect(unused_variables, reason = "the default methods show their parameters' names")]
pub trait Host {
    /// The value that a worker has given for a call.
    fn answer(&self, callee: &Callee) -> Option<Value> {
        None
    }

    /// Asks for a job with these variables of its own. The evaluation then fails, and is done
    /// again once there is an [answer](Self::answer).
    fn request(&self, callee: &Arc<Callee>, inputs: Map) {}

    /// Takes a change, which later reads see.
    ///
    /// # Errors
    /// With the reason, where the change cannot be made here.
    fn change(&self, change: Change) -> Result<(), String> {
        Err("nothing can be changed here".to_owned())
    }

    /// The properties of `execution` or of `task`; `None` where there is no such thing.
    fn properties(&self, of: Subject) -> Option<Map> {
        None
    }

    /// The variables that are in memory: all that can be read, or only the nearest scope's.
    fn variables(&self, only_local: bool) -> Map {
        Map::new()
    }

    /// Takes a line that a script prints.
    fn print(&self, line: &str) {}
}

pub(crate) struct NoHost;

impl Host for NoHost {}

/// What code can ask the properties of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The token that runs it.
    Execution,
    /// The user task whose listener it is.
    Task,
}

/// What code does to its instance.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Writes a variable.
    Set(Name, Value),
    /// Writes a variable in the nearest scope.
    SetLocal(Name, Value),
    /// Removes a variable.
    Remove(Name),
    /// Gives the instance a business key.
    BusinessKey(Value),
    /// Changes the user task.
    Task(TaskChange, Value),
}

impl Change {
    /// How many arguments a method takes that changes the instance; `None` where it is no such.
    pub(crate) fn arity(subject: Subject, method: &str) -> Option<usize> {
        match (subject, method) {
            (_, "setVariable" | "setVariableLocal") => Some(2),
            (_, "removeVariable" | "removeVariableLocal") => Some(1),
            (Subject::Execution, "setProcessBusinessKey") => Some(1),
            (Subject::Execution, _) => None,
            (Subject::Task, _) => TaskChange::of_method(method).map(|_| 1),
        }
    }

    pub(crate) fn of_method(method: &str, arguments: &[Value]) -> Result<Self, String> {
        let argument = |index| arguments.get(index).cloned().unwrap_or_default();
        let name = || {
            let name = arguments.first().and_then(Value::as_str).map(Name::from);
            name.ok_or_else(|| format!("`{method}` needs text as the variable's name"))
        };
        Ok(match (method, TaskChange::of_method(method)) {
            (_, Some(change)) => Self::Task(change, argument(0)),
            ("setVariable", _) => Self::Set(name()?, argument(1)),
            ("setVariableLocal", _) => Self::SetLocal(name()?, argument(1)),
            ("removeVariable" | "removeVariableLocal", _) => Self::Remove(name()?),
            ("setProcessBusinessKey", _) => Self::BusinessKey(argument(0)),
            _ => return Err(format!("there is no method `{method}`")),
        })
    }
}

/// What a listener does to its user task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named after what it does")]
pub enum TaskChange {
    SetAssignee,
    SetName,
    SetDueDate,
    SetPriority,
    AddUsers,
    AddGroups,
    RemoveUsers,
    RemoveGroups,
}

impl TaskChange {
    /// The change that a method of Camunda's and Flowable's tasks makes.
    pub(crate) fn of_method(method: &str) -> Option<Self> {
        Some(match method {
            "setAssignee" => Self::SetAssignee,
            "setName" => Self::SetName,
            "setDueDate" => Self::SetDueDate,
            "setPriority" => Self::SetPriority,
            "addCandidateUser" | "addCandidateUsers" => Self::AddUsers,
            "addCandidateGroup" | "addCandidateGroups" => Self::AddGroups,
            "deleteCandidateUser" => Self::RemoveUsers,
            "deleteCandidateGroup" => Self::RemoveGroups,
            _ => return None,
        })
    }
}

/// Code that a worker must run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Callee {
    /// Tells it from every other call in its file.
    pub site: u64,
    /// The topic of its jobs.
    pub topic: Name,
    /// A second topic under which its jobs can be fetched: `bean.method`.
    pub alias: Option<Name>,
    /// Fixed settings that workers are given, the source among them.
    pub headers: Map,
    /// How often a job is tried, where that is not the default.
    pub attempts: Option<u32>,
}

/// Where JUEL stands that may call beans and change its instance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    /// Where its text begins in its file.
    pub offset: u64,
    /// The topic of its bean calls; by default each has only its `bean.method`.
    pub topic: Option<Name>,
    /// Whether `task` is the user task, and no variable.
    pub has_task: bool,
}

/// The variable in which a job has the arguments of its bean call.
pub const ARGUMENTS: &str = "arguments";

/// The variable in which a worker returns the value of a call.
pub const RESULT: &str = "result";

impl Subject {
    /// The name by which code knows it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Execution => "execution",
            Self::Task => "task",
        }
    }

    /// Whether a host has a property of this name.
    pub(crate) fn has(self, property: &str) -> bool {
        const BOTH: &str =
            "id eventName processInstanceId processDefinitionId processDefinitionKey";
        let own = match self {
            Self::Execution => {
                "businessKey processBusinessKey processInstanceBusinessKey activityInstanceId \
                 currentActivityId currentActivityName rootProcessInstanceId canceled"
            }
            Self::Task => {
                "assignee name dueDate priority createTime taskDefinitionKey executionId \
                 description candidateUsers candidateGroups"
            }
        };
        BOTH.split(' ').chain(own.split(' ')).any(|it| it == property)
    }
}

/// The property that a Java getter reads: `total` for `getTotal`.
pub(crate) fn property_of(getter: &str) -> Option<String> {
    let mut rest = getter.strip_prefix("get").or_else(|| getter.strip_prefix("is"))?.chars();
    let first = rest.next().filter(|it| it.is_uppercase())?;
    Some(first.to_lowercase().chain(rest).collect())
}
