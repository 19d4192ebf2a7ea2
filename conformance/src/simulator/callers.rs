//! What workers, people and operators do, all through the engine's public API.
//!
//! To find work they read only rows, since a request would wake an instance that the engine had
//! forgotten, and so hide that.

use std::sync::Arc;
use std::time::Duration;

use thresher::{
    Bundle, Delivery, Engine, ErrorKind, Fetch, IncidentChoice, IncidentFilter, IncidentState,
    InstanceId, Job, Map, Message, Name, Paging, Result, TableName, TaskFilter, TaskState, Topic,
    User,
};
use thresher_runtime::JobAction;

use super::fixed_processes::{self, KEYED_MESSAGE};
use super::workload::{Entry, Reply, Workload};
use crate::model::{BROADCAST, MAIN, NOTE, REQUEST};
use crate::{Answer, Model, Rng};

const LOCK: Duration = Duration::from_secs(10);

/// Longer than any run.
const FOR_EVER: Duration = Duration::from_secs(1_000_000);

/// The names of the keyed collectors, and so the keys of their messages.
pub(super) const COLLECTOR_KEYS: [&str; 2] = ["kim", "kay"];

/// The note of a logged call is this, and then its number.
pub(super) const ENTRY: &str = "entry";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Start,
    Fetch,
    /// Waits for a job for as long as the engine lives.
    Poll,
    FinishJob,
    FinishJobs,
    FinishTask,
    SendAwaited,
    Retry,
    SendNote,
    SendKeyedNote,
    Broadcast,
    Mark,
    Repair,
    DeployAlarm,
    // These race the model's normal flow.
    Signal,
    SendToGuard,
    Cancel,
}

/// One call, or a few that belong together.
pub(super) struct Caller {
    pub(super) engine: Engine,
    pub(super) workload: Arc<Workload>,
    pub(super) rng: Rng,
    /// The topics that no handler has.
    pub(super) topics: Arc<[Name]>,
}

impl Caller {
    /// Returns whether it found something to do.
    pub(super) async fn act(mut self, act: Action) -> bool {
        let outcome = match act {
            Action::Start => self.start().await,
            Action::Fetch => self.fetch(Duration::ZERO).await,
            Action::Poll => self.fetch(FOR_EVER).await,
            Action::FinishJob => self.finish_job().await,
            Action::FinishJobs => self.finish_jobs().await,
            Action::FinishTask => self.finish_task().await,
            Action::SendAwaited => {
                self.send_awaited(|model, name, key| model.payload(name, key)).await
            }
            Action::SendToGuard => {
                self.send_awaited(|_, name, _| name.starts_with('g').then(Map::new)).await
            }
            Action::Retry => self.retry().await,
            Action::SendNote | Action::SendKeyedNote => {
                self.send_note(act == Action::SendKeyedNote).await
            }
            Action::Broadcast => self.broadcast().await,
            Action::Mark => self.mark().await,
            Action::Repair => self.repair().await,
            Action::DeployAlarm => self.deploy_alarm().await,
            Action::Signal => {
                self.engine.signal(self.rng.one_of(["s0", "s1"]), ()).await.map(|()| false)
            }
            Action::Cancel => self.cancel().await,
        };
        outcome.unwrap_or_else(|error| {
            use ErrorKind::{Invalid, Model, Stalled, Unusable};
            if matches!(error.kind(), Invalid | Model | Stalled | Unusable) {
                self.workload.report_violation(format!("{act:?} failed: {error}"));
            }
            true
        })
    }

    /// Makes a call with a new note, and keeps what it is told.
    async fn noted<T, F>(&self, call: impl FnOnce(String) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let number = {
            let entries = &mut self.workload.call_log().entries;
            entries.push(Entry { reply: Reply::Nothing, answered_at: usize::MAX });
            entries.len() - 1
        };
        let answer = call(format!("{ENTRY}{number}")).await;
        let entries = &mut self.workload.call_log().entries;
        entries[number] = Entry { reply: Reply::of(&answer), answered_at: entries.len() };
        answer
    }

    async fn start(&self) -> Result<bool> {
        // The dot keeps one name from being the start of another.
        let start = |who| self.engine.start(MAIN, Model::start_variables(&format!("{who}.")));
        self.noted(start).await.map(|_| true)
    }

    async fn fetch(&mut self, wait: Duration) -> Result<bool> {
        let worker = format!("worker{}", self.rng.below(u64::MAX));
        let fetch = Fetch::new(worker, self.rng.among(1..=4) as usize).wait(wait);
        let topics = self.topics.iter().map(|it| Topic::new(it.clone(), LOCK).only_local());
        let done_before = self.workload.call_log().completed_jobs.clone();
        let jobs = self.engine.fetch_and_lock(&topics.fold(fetch, Fetch::topic)).await?;
        for job in jobs.iter().map(|locked| locked.job.clone()) {
            self.workload.count("jobs for workers");
            let (id, thresher::JobStatus::Locked(until)) = (job.id, job.status) else {
                self.workload
                    .report_violation(format!("a worker got a job that is not locked: {job:?}"));
                continue;
            };
            let earlier = self.workload.call_log().locked.insert(id, (job, until));
            if done_before.contains(&id) {
                self.workload
                    .report_violation(format!("job {id} was handed out after its completion"));
            }
            if earlier.is_some_and(|(_, it)| it.duration_since(until).unsigned_abs() < LOCK) {
                self.workload.report_violation(format!("two workers had job {id} at once"));
            }
        }
        Ok(!jobs.is_empty())
    }

    fn take_locked_job(&mut self) -> Option<Job> {
        let locked = &mut self.workload.call_log().locked;
        let id = self.rng.pick(locked.keys().copied())?;
        locked.remove(&id).map(|(job, _)| job)
    }

    fn note_completed(&self, job: &Job) {
        if !self.workload.call_log().completed_jobs.insert(job.id) {
            self.workload.report_violation(format!("job {} was completed twice", job.id));
        }
    }

    async fn finish_job(&mut self) -> Result<bool> {
        let Some(job) = self.take_locked_job() else { return Ok(false) };
        let handle = self.engine.job(job.id).by(job.worker.clone().unwrap_or_default());
        match self.workload.work(&job.place.element, &job.place.ordinals) {
            JobAction::Complete(results) => {
                handle.complete(results).await?;
                self.note_completed(&job);
            }
            JobAction::Fail(failure) => handle.fail(failure).await?,
            JobAction::Throw(error) => handle.throw(error).await?,
            _ => handle.unlock().await?,
        }
        Ok(true)
    }

    /// All that one worker can complete, in one call.
    async fn finish_jobs(&mut self) -> Result<bool> {
        let mut jobs: Vec<_> =
            self.workload.call_log().locked.values().map(|it| it.0.clone()).collect();
        let Some(worker) = self.rng.pick(&jobs).and_then(|job| job.worker.clone()) else {
            return Ok(false);
        };
        let mut results = Vec::new();
        jobs.retain(|job| {
            match self.workload.model.answer(&job.place.element, &job.place.ordinals) {
                Answer::Complete(answer) if job.worker.as_ref() == Some(&worker) => {
                    self.workload.call_log().locked.remove(&job.id);
                    results.push((job.id, answer));
                    true
                }
                _ => false,
            }
        });
        let answers = self.engine.complete_jobs(&worker, results).await;
        jobs.iter().zip(answers).filter(|it| it.1.is_ok()).for_each(|it| self.note_completed(it.0));
        Ok(!jobs.is_empty())
    }

    async fn finish_task(&mut self) -> Result<bool> {
        let user = User::new(self.rng.one_of(["ann", "bo"]));
        let mut open = self.engine.inbox(&user, Paging::ALL).await?.items;
        if open.is_empty() {
            let filter = TaskFilter::default().state(TaskState::Open);
            open = self.engine.tasks(&filter, Paging::ALL).await?.items;
        }
        let Some(task) = self.rng.pick(open) else { return Ok(false) };
        let answer = self.workload.model.answer(&task.place.element, &task.place.ordinals);
        let Answer::Complete(results) = answer else { return Ok(false) };
        let handle = self.engine.task(task.id).by(task.holder.map_or(user, User::new));
        handle.claim().await?;
        if self.rng.one_in(4) {
            return Ok(true);
        }
        handle.complete(results).await?;
        if !self.workload.call_log().completed_tasks.insert(task.id) {
            self.workload.report_violation(format!("task {} was completed twice", task.id));
        }
        Ok(true)
    }

    async fn send_awaited(
        &mut self,
        payload: fn(&Model, &str, &str) -> Option<Map>,
    ) -> Result<bool> {
        let awaited =
            self.workload.disk.rows(TableName::Subscriptions).into_iter().filter_map(|row| {
                let (name, key) = (row.key.name, row.label.strip_prefix('=')?);
                let payload = payload(&self.workload.model, &name, key)?;
                Some(Message::new(name).key(key).payload(payload))
            });
        let Some(message) = self.rng.pick(awaited) else { return Ok(false) };
        let time_to_live = Duration::from_secs(self.rng.one_of([0, 5, 600]));
        self.engine.send(message.time_to_live(time_to_live)).await.map(|_| true)
    }

    async fn retry(&mut self) -> Result<bool> {
        let filter = IncidentFilter::default().state(IncidentState::Open);
        let open = self.engine.incidents(&filter, Paging::ALL).await?.items;
        let Some(incident) = self.rng.pick(open) else { return Ok(false) };
        self.workload.count("retries of incidents");
        self.engine.instance(incident.id.root()).retry(IncidentChoice::one(incident.id)).await?;
        Ok(true)
    }

    async fn send_note(&mut self, is_keyed: bool) -> Result<bool> {
        let message = match is_keyed {
            true => Message::new(KEYED_MESSAGE).key(self.rng.one_of(COLLECTOR_KEYS)),
            false if self.rng.one_in(3) => Message::new(NOTE).key("unheard of"),
            false if self.rng.one_in(3) => Message::new(REQUEST),
            false => Message::new(NOTE),
        };
        let send = |note: String| {
            let mut payload = fixed_processes::note(&note);
            // The responder answers with these, and nothing waits for that.
            payload.insert("reply", "unasked");
            payload.insert("key", note.as_str());
            self.engine.send(message.payload(payload).time_to_live(FOR_EVER))
        };
        self.workload.count(match self.noted(send).await? {
            Delivery::Buffered => "messages that were buffered",
            Delivery::Started(_) => "messages that started an instance",
            _ => "messages that found a wait",
        });
        Ok(true)
    }

    async fn broadcast(&self) -> Result<bool> {
        self.noted(|note| self.engine.signal(BROADCAST, fixed_processes::note(&note)))
            .await
            .map(|()| true)
    }

    pub(super) fn some_main(&mut self) -> Option<InstanceId> {
        let active = self.workload.disk.rows(TableName::Instances).into_iter().filter(|row| {
            row.label == "active"
                && super::commit_log::field(row, "summary.process") == Some(MAIN.into())
        });
        self.rng.pick(active).map(|row| InstanceId::of_root(row.key.instance))
    }

    /// Sets a variable whose name is a note.
    async fn mark(&mut self) -> Result<bool> {
        let Some(main) = self.some_main().map(|id| self.engine.instance(id)) else {
            return Ok(false);
        };
        self.noted(|note| main.set(Map::from_iter([(note, true)]))).await.map(|()| true)
    }

    async fn cancel(&mut self) -> Result<bool> {
        let Some(id) = self.some_main() else { return Ok(false) };
        self.engine.instance(id).cancel().await?;
        self.workload.call_log().cancelled.insert(id);
        Ok(true)
    }

    /// It is not repeated where it fails.
    async fn deploy_alarm(&self) -> Result<bool> {
        let Ok(alarm) = fixed_processes::alarm(self.workload.alarm).build() else {
            return Ok(false);
        };
        self.engine.deploy(Bundle::from(alarm)).await.map(|_| true)
    }
}
