//! What the simulated world knows and shares: its log of calls, and how it does a job.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use thresher::data::Context;
use thresher::{
    Error, ErrorKind, Failure, Handler, HandlerError, Input, InstanceId, Job, JobId, Map, Name,
    TaskId, Timestamp,
};
use thresher_runtime::{Claimant, Command, DefinitionId, Environment, Instance, JobAction};
use tokio::sync::oneshot;

use super::stored_pages::StoredPages;
use super::{Disk, lock};
use crate::{Answer, Checked, Model, Rng};

/// What a caller was told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reply {
    Done,
    Refused,
    /// It was uncertain, or the caller did not wait.
    Nothing,
}

impl Reply {
    pub(super) fn of<T>(answer: &Result<T, Error>) -> Self {
        match answer {
            Ok(_) => Self::Done,
            Err(error) if error.kind() == ErrorKind::Uncertain => Self::Nothing,
            Err(_) => Self::Refused,
        }
    }

    /// Whether a call's effect may have come about so many times.
    pub(super) fn allows(self, times: u64) -> bool {
        match self {
            Self::Done => times == 1,
            Self::Refused => times == 0,
            Self::Nothing => times <= 1,
        }
    }
}

/// A call whose effect leaves its own note in some instance.
#[derive(Debug)]
pub(super) struct Entry {
    pub(super) reply: Reply,
    /// How many entries there were at its answer.
    pub(super) answered_at: usize,
}

#[derive(Default)]
pub(super) struct CallLog {
    /// By number, which is in the entry's note.
    pub(super) entries: Vec<Entry>,
    pub(super) completed_jobs: BTreeSet<JobId>,
    pub(super) completed_tasks: BTreeSet<TaskId>,
    pub(super) cancelled: BTreeSet<InstanceId>,
    /// The jobs that workers have and are not yet answering, and the ends of their locks.
    pub(super) locked: BTreeMap<JobId, (Job, Timestamp)>,
    /// Each lets one handler answer.
    pub(super) gates: Vec<oneshot::Sender<()>>,
    /// In a faulty phase, handlers are slow and jobs fail.
    pub(super) has_faults: bool,
    pub(super) violation: Option<String>,
}

pub(super) struct Workload {
    pub(super) model: Model,
    pub(super) disk: Disk,
    /// How long after its deployment the alarm rings.
    pub(super) alarm: &'static str,
    /// For reading the disk's records.
    environment: Arc<Environment>,
    call_log: Mutex<CallLog>,
    rng: Mutex<Rng>,
}

impl Workload {
    /// The processes are in the order of their definitions.
    pub(super) fn new(
        model: Model,
        processes: &[Arc<thresher::model::Process>],
        disk: Disk,
        mut rng: Rng,
    ) -> Arc<Self> {
        let alarm = rng.one_of(["PT0S", "PT3S"]);
        let mut environment = Environment::default();
        for (number, process) in (1..).zip(processes) {
            environment.define(DefinitionId::new(number), 1, process.clone());
        }
        let (environment, rng) = (Arc::new(environment), Mutex::new(rng));
        Arc::new(Self { model, disk, alarm, environment, call_log: Mutex::default(), rng })
    }

    pub(super) fn call_log(&self) -> MutexGuard<'_, CallLog> {
        lock(&self.call_log)
    }

    pub(super) fn report_violation(&self, violation: String) {
        self.call_log().violation.get_or_insert(violation);
    }

    pub(super) fn count(&self, what: &str) {
        self.disk.state().statistics.count(what);
    }

    fn fails_once_in(&self, times: u64) -> bool {
        self.call_log().has_faults && lock(&self.rng).one_in(times)
    }

    /// The model's answer, unless this attempt is one that fails.
    pub(super) fn work(&self, element: &str, ordinals: &[u64]) -> JobAction {
        if self.fails_once_in(6) {
            let is_fatal = self.model.survives_incident(element) && self.fails_once_in(2);
            let failure = Failure::new("flaky").with_retries(if is_fatal { 0 } else { 2 });
            let delay = Duration::from_secs(lock(&self.rng).below(3));
            return JobAction::Fail(failure.with_delay(delay));
        }
        match self.model.answer(element, ordinals) {
            Answer::Complete(results) => JobAction::Complete(results),
            Answer::Fail => JobAction::Fail(Failure::fatal("hopeless")),
            Answer::Throw(error) => JobAction::Throw(error),
        }
    }

    /// The handler for all jobs of the engine that has the disk now.
    pub(super) fn handler(self: &Arc<Self>) -> Handler {
        let (workload, generation) = (self.clone(), self.disk.state().generation);
        Handler::with_input(move |input| {
            let is_alive = workload.disk.state().generation == generation;
            if let Some(Err(why)) = is_alive.then(|| workload.check_is_open_on_disk(input.id())) {
                workload.report_violation(format!(
                    "a handler got job {}, but on disk {why}",
                    input.id()
                ));
            }
            workload.count("jobs for handlers");
            let action = workload.work(input.element(), &workload.ordinals(input));
            let (gate, opened) = oneshot::channel();
            if workload.fails_once_in(2) {
                workload.call_log().gates.push(gate);
            }
            async move {
                // Dropping the gate opens it.
                let _ = opened.await;
                match action {
                    JobAction::Complete(results) => Ok(results),
                    JobAction::Fail(failure) => Err(HandlerError::failure(failure)),
                    JobAction::Throw(error) => Err(HandlerError::thrown(error)),
                    _ => Ok(Map::new()),
                }
            }
        })
    }

    /// Work is handed out only once it is asked for durably, and never after it is recorded.
    fn check_is_open_on_disk(&self, job: JobId) -> Checked {
        let (root, _) = job.numbers();
        let mut records = thresher::unpack_records(root, self.disk.records(root))?;
        records.retain(|(key, _)| key != b"#");
        let mut stored = Instance::restore(self.environment.clone(), root, records)?;
        stored.set_host(Arc::new(StoredPages::of(&self.disk)));
        let touch = Command::Job(job, Claimant::Administrator, JobAction::SetPriority(0));
        Ok(stored.handle(touch, Timestamp::UNIX_EPOCH).map(drop)?)
    }

    fn ordinals(&self, input: &Input<'_>) -> Vec<u64> {
        let around = input.context().get(&Name::from("path")).unwrap_or_default().to_string();
        let is_repeated = self.model.step(input.element()).is_some_and(|it| it.repeat.is_some());
        let around = around.split('/').filter_map(|ordinal| ordinal.parse().ok());
        around.chain(input.ordinal().filter(|_| is_repeated)).collect()
    }
}
