//! Jobs, for workers and for operators.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{FutureExt, join_all};
use serde::Serialize;
use thresher_data_plane::{Map, Name};
use thresher_runtime::{BpmnError, Claimant, Command, Failure, InstanceId, Job, JobAction, JobId};

use super::{Engine, check_name};
use crate::actor::Actors;
use crate::error::{Result, found};
use crate::request::{ApplyEach, LockedJob, ReadJob};
use crate::routing::ask;
use crate::scheduler::{self, Fetch};
use crate::variables::variables;

/// A job. It acts as an administrator, who needs no lock, unless it is given a [worker](Self::by).
///
/// # Errors
/// [`NotYours`](crate::ErrorKind::NotYours) where another worker has locked the job since,
/// [`Closed`](crate::ErrorKind::Closed) where it was completed or withdrawn, and
/// [`Unknown`](crate::ErrorKind::Unknown) where it never was.
#[derive(Clone, Debug)]
pub struct JobHandle {
    engine: Engine,
    id: JobId,
    by: Claimant,
    transient: Map,
}

impl Engine {
    /// Locks jobs that no handler does. Instances take turns, and within one the oldest go first.
    /// A lock that runs out frees its job.
    pub async fn fetch_and_lock(&self, fetch: &Fetch) -> Result<Vec<LockedJob>> {
        check_name("worker's name", &fetch.worker)?;
        fetch.topics.iter().try_for_each(|filter| check_name("topic", &filter.topic))?;
        scheduler::fetch_and_lock(self.actors(), fetch, &self.tenants).await
    }

    /// A handle for the job with this id.
    pub fn job(&self, id: JobId) -> JobHandle {
        JobHandle { engine: self.clone(), id, by: Claimant::Administrator, transient: Map::new() }
    }

    /// Completes many of a worker's jobs in few commits, and answers for each, in order.
    pub async fn complete_jobs(&self, worker: &str, results: Vec<(JobId, Map)>) -> Vec<Result<()>> {
        let (by, count) = (Claimant::Worker(worker.into()), results.len());
        let mut refused = Vec::new();
        let mut by_root = BTreeMap::<InstanceId, (Vec<usize>, Vec<Command>)>::new();
        for (position, (id, mut results)) in results.into_iter().enumerate() {
            if let Err(error) = self.page_lists(&mut results).await {
                return vec![Err(error); count];
            }
            if let Err(error) = self.check_tenant(id.root()).await {
                refused.push((position, Err(error)));
                continue;
            }
            let (positions, commands) = by_root.entry(id.root()).or_default();
            positions.push(position);
            commands.push(Command::Job(id, by.clone(), JobAction::Complete(results)));
        }
        let complete = async move |actors| {
            let trees = by_root.into_iter().map(|(root, (positions, commands))| {
                apply_each(&actors, root, commands)
                    .map(|answers| positions.into_iter().zip(answers))
            });
            let answers: BTreeMap<_, _> =
                join_all(trees).await.into_iter().flatten().chain(refused).collect();
            Ok(answers.into_values().collect())
        };
        self.uncancellable(complete).await.unwrap_or_else(|error| vec![Err(error); count])
    }
}

async fn apply_each(
    actors: &Arc<Actors>,
    root: InstanceId,
    commands: Vec<Command>,
) -> Vec<Result<()>> {
    let mut answers = Vec::new();
    while let Some(left @ [_, ..]) = commands.get(answers.len()..) {
        match ask(actors, root, ApplyEach(left.to_vec())).await {
            Ok(some) => answers.extend(some),
            Err(error) => answers.resize(commands.len(), Err(error)),
        }
    }
    answers
}

impl JobHandle {
    /// Acts as this worker, which must be the last to have locked the job.
    #[must_use]
    pub fn by(self, worker: impl Into<Name>) -> Self {
        Self { by: Claimant::Worker(worker.into()), ..self }
    }

    /// Sends [transient variables](crate::Launch::transient) with what it does.
    #[must_use]
    pub fn transient(self, transient: Map) -> Self {
        Self { transient, ..self }
    }

    /// Where it stands.
    pub async fn get(&self) -> Result<Job> {
        let id = self.id;
        found(self.engine.ask(id.root(), ReadJob { id }).await?, "open job", id)
    }

    /// It is done. The results are a struct, a map or `()`.
    pub async fn complete(&self, results: impl Serialize) -> Result<()> {
        self.act(JobAction::Complete(variables(&results)?)).await
    }

    /// It is done, with further results that only the task's output mappings read.
    pub async fn complete_with_locals(&self, results: Map, locals: Map) -> Result<()> {
        self.act(JobAction::CompleteWithLocals(results, locals)).await
    }

    /// This attempt failed.
    pub async fn fail(&self, failure: Failure) -> Result<()> {
        self.act(JobAction::Fail(failure)).await
    }

    /// This attempt failed. It leaves variables as results would, and locals for later attempts.
    pub async fn fail_with(&self, failure: Failure, variables: Map, locals: Map) -> Result<()> {
        self.act(JobAction::FailWithVariables(failure, variables, locals)).await
    }

    /// It ended in a BPMN error.
    pub async fn throw(&self, error: BpmnError) -> Result<()> {
        self.act(JobAction::Throw(error)).await
    }

    /// Locks it for this long, unless another worker's lock is running.
    pub async fn lock(&self, time: Duration) -> Result<()> {
        self.act(JobAction::Lock(self.engine.clock().after(time))).await
    }

    /// Has a running lock end this long from now.
    pub async fn extend(&self, time: Duration) -> Result<()> {
        self.act(JobAction::Extend(self.engine.clock().after(time))).await
    }

    /// Frees it for other workers.
    pub async fn unlock(&self) -> Result<()> {
        self.act(JobAction::Unlock).await
    }

    /// Sets the attempts that are left. Zero opens an incident, and more resolves one.
    pub async fn set_retries(&self, retries: u32) -> Result<()> {
        self.act(JobAction::SetRetries(retries)).await
    }

    /// Sets the number that workers can sort by.
    pub async fn set_priority(&self, priority: i64) -> Result<()> {
        self.act(JobAction::SetPriority(priority)).await
    }

    async fn act(&self, action: JobAction) -> Result<()> {
        let command = Command::Job(self.id, self.by.clone(), action);
        self.engine.apply_with(self.id.root(), command, &self.transient).await
    }
}
