//! Random processes, with the answers that the world gives them.

mod activity;
mod draw;
mod generate;
pub(crate) mod oracle;
pub(crate) mod plan;
pub(crate) mod twin;

use std::collections::BTreeMap;

use thresher_data_plane::{Map, Value};
use thresher_model::{Body, ProcessBuilder};
use thresher_runtime::BpmnError;

use self::draw::{ModelWriter, PLANNED_ERROR};
pub use self::oracle::Expected;
use self::plan::{JobFault, Scope, Step, Work};

/// The id of the process that is started.
pub(crate) const MAIN: &str = "main";
/// The message that send tasks publish, with a stamp as `note`.
pub(crate) const NOTE: &str = "note";
/// A message with a `note` that wants the message `reply` with the `key` in return.
pub(crate) const REQUEST: &str = "ask";
/// A signal with a `note`.
pub(crate) const BROADCAST: &str = "cheer";
/// The data store that every process may write a stamp to.
pub(crate) const DATA_STORE: &str = "shelf";

/// Whether the order of events may matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelKind {
    /// Every order of [answers](Model::answer) ends [the same](Model::expected).
    Confluent,
    /// Boundary events, quorums, signals and operators race the normal flow.
    Racy,
}

/// What the world does with a job, a user task or a wait for a message.
#[derive(Clone, Debug)]
pub enum Answer {
    /// Completes it with these results.
    Complete(Map),
    /// Fails it for good.
    Fail,
    /// Ends it in an error.
    Throw(BpmnError),
}

/// A random process and those that it calls.
#[derive(Debug)]
pub struct Model {
    pub(crate) kind: ModelKind,
    plan: Scope,
    steps: BTreeMap<String, Step>,
    processes: Vec<ProcessBuilder>,
}

impl Model {
    /// The model of a seed.
    pub fn generate(seed: u64, kind: ModelKind) -> Self {
        let plan = generate::plan(seed, kind);
        let mut processes = Vec::new();
        ModelWriter { kind, processes: &mut processes, body: Body::new() }.process(MAIN, &plan);
        let (mut steps, mut open) = (BTreeMap::new(), plan.steps());
        while let Some(step) = open.pop() {
            open.extend(step.inner().into_iter().flat_map(Scope::steps));
            steps.insert(step.element(), step.clone());
        }
        Self { kind, plan, steps, processes }
    }

    /// Its processes. The last is the one to start.
    pub fn processes(&self) -> &[ProcessBuilder] {
        &self.processes
    }

    /// The start variables of an instance. Its name has no `/`, and begins its keys and notes.
    pub fn start_variables(name: &str) -> Map {
        Map::from_iter([("who", Value::from(name)), ("path", "".into()), ("one", 1.into())])
    }

    /// How it ends, if it is confluent.
    pub fn expected(&self) -> Expected {
        Expected::of(&self.plan)
    }

    /// The answer to a job or a user task.
    pub fn answer(&self, element: &str, ordinals: &[u64]) -> Answer {
        self.step(element).map_or(Answer::Complete(Map::new()), |it| answer(it, &path(ordinals)))
    }

    /// The payload for a subscription, if the world is to send that message to a model on its
    /// way. Others come from a process, or would race.
    pub fn payload(&self, name: &str, key: &str) -> Option<Map> {
        let path = key.find('/').map_or("", |start| &key[start..]);
        match self.step(name) {
            Some(step) => Some(results(step, path)),
            None => name.starts_with('m').then(Map::new),
        }
    }

    /// Whether a job may fail into an incident and be retried, with no change to the result.
    pub fn survives_incident(&self, element: &str) -> bool {
        self.step(element).is_none_or(|step| step.fault() != Some(JobFault::OddFail))
    }

    /// Whether an ad-hoc sub-process tests its condition between this activity's end and its leaving.
    pub(crate) fn may_linger(&self, step: &Step) -> bool {
        self.steps.values().any(|outer| match &outer.work {
            Work::AdHoc { scope, ends_on_first: true, .. } => {
                scope.steps().iter().any(|it| it.id == step.id)
            }
            _ => false,
        })
    }

    pub(crate) fn step(&self, element: &str) -> Option<&Step> {
        self.steps.get(element.trim_end_matches(twin::SUFFIX))
    }
}

pub(crate) fn path(ordinals: &[u64]) -> String {
    ordinals.iter().map(|ordinal| format!("/{ordinal}")).collect()
}

/// What one run of a task yields. Some are large enough to be stored apart.
pub(crate) fn stamp(step: &Step, path: &str) -> Value {
    let is_answered = matches!(step.work, Work::Job { .. } | Work::User | Work::Receive);
    let padding = if is_answered && step.id.is_multiple_of(5) { 400 } else { 0 };
    format!("{}{path}{:padding$}", step.element(), "").into()
}

fn results(step: &Step, path: &str) -> Map {
    let mut results = Map::from_iter([("scratch", step.id % 3)]);
    results.insert(step.output(), stamp(step, path));
    results
}

fn answer(step: &Step, path: &str) -> Answer {
    let ordinal = path.rsplit('/').next().and_then(|last| last.parse::<u64>().ok());
    let is_last = step.repeat.is_none_or(|repeat| ordinal == repeat.width.checked_sub(1));
    match step.fault() {
        Some(JobFault::OddFail) if ordinal.is_some_and(|it| it % 2 == 1) => Answer::Fail,
        Some(JobFault::LastThrows) if is_last => Answer::Throw(BpmnError::new(PLANNED_ERROR)),
        _ => Answer::Complete(results(step, path)),
    }
}
