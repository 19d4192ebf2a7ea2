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

use super::cast::{self, PARCEL};
use super::staff::{Entry, Staff, Told};
use crate::model::{ASK, CHEER, MAIN, NOTE};
use crate::{Answer, Dice, Model};

const LOCK: Duration = Duration::from_secs(10);

/// Longer than any run.
const FOR_EVER: Duration = Duration::from_secs(1_000_000);

/// The names of the keepers, and so the keys of parcels.
pub(super) const KEEPERS: [&str; 2] = ["kim", "kay"];

/// The note of a ledger's entry is this, and then its number.
pub(super) const ENTRY: &str = "entry";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Act {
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
    SendParcel,
    Cheer,
    Mark,
    DeployAlarm,
    // These race the model's normal flow.
    Signal,
    SendToGuard,
    Cancel,
}

/// One call, or a few that belong together.
pub(super) struct Caller {
    pub(super) engine: Engine,
    pub(super) staff: Arc<Staff>,
    pub(super) dice: Dice,
    /// The topics that no handler has.
    pub(super) topics: Arc<[Name]>,
}

impl Caller {
    /// Returns whether it found something to do.
    pub(super) async fn act(mut self, act: Act) -> bool {
        let outcome = match act {
            Act::Start => self.start().await,
            Act::Fetch => self.fetch(Duration::ZERO).await,
            Act::Poll => self.fetch(FOR_EVER).await,
            Act::FinishJob => self.finish_job().await,
            Act::FinishJobs => self.finish_jobs().await,
            Act::FinishTask => self.finish_task().await,
            Act::SendAwaited => {
                self.send_awaited(|model, name, key| model.payload(name, key)).await
            }
            Act::SendToGuard => {
                self.send_awaited(|_, name, _| name.starts_with('g').then(Map::new)).await
            }
            Act::Retry => self.retry().await,
            Act::SendNote | Act::SendParcel => self.send_note(act == Act::SendParcel).await,
            Act::Cheer => self.cheer().await,
            Act::Mark => self.mark().await,
            Act::DeployAlarm => self.deploy_alarm().await,
            Act::Signal => {
                self.engine.signal(self.dice.one_of(["s0", "s1"]), ()).await.map(|()| false)
            }
            Act::Cancel => self.cancel().await,
        };
        outcome.unwrap_or_else(|error| {
            use ErrorKind::{Invalid, Model, Stalled, Unusable};
            if matches!(error.kind(), Invalid | Model | Stalled | Unusable) {
                self.staff.complain(format!("{act:?} failed: {error}"));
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
            let entries = &mut self.staff.ledger().entries;
            entries.push(Entry { told: Told::Nothing, answered_at: usize::MAX });
            entries.len() - 1
        };
        let answer = call(format!("{ENTRY}{number}")).await;
        let entries = &mut self.staff.ledger().entries;
        entries[number] = Entry { told: Told::of(&answer), answered_at: entries.len() };
        answer
    }

    async fn start(&self) -> Result<bool> {
        // The dot keeps one name from being the start of another.
        let start = |who| self.engine.start(MAIN, Model::start_variables(&format!("{who}.")));
        self.noted(start).await.map(|_| true)
    }

    async fn fetch(&mut self, patience: Duration) -> Result<bool> {
        let worker = format!("worker{}", self.dice.below(u64::MAX));
        let fetch = Fetch::new(worker, self.dice.among(1..=4) as usize).wait(patience);
        let topics = self.topics.iter().map(|it| Topic::new(it.clone(), LOCK).only_local());
        let done_before = self.staff.ledger().completed_jobs.clone();
        let jobs = self.engine.fetch_and_lock(&topics.fold(fetch, Fetch::topic)).await?;
        for job in jobs.iter().map(|locked| locked.job.clone()) {
            self.staff.count("jobs for workers");
            let (id, thresher::JobStatus::Locked(until)) = (job.id, job.status) else {
                self.staff.complain(format!("a worker got a job that is not locked: {job:?}"));
                continue;
            };
            let earlier = self.staff.ledger().locked.insert(id, (job, until));
            if done_before.contains(&id) {
                self.staff.complain(format!("job {id} was handed out after its completion"));
            }
            if earlier.is_some_and(|(_, it)| it.duration_since(until).unsigned_abs() < LOCK) {
                self.staff.complain(format!("two workers had job {id} at once"));
            }
        }
        Ok(!jobs.is_empty())
    }

    fn take_locked_job(&mut self) -> Option<Job> {
        let locked = &mut self.staff.ledger().locked;
        let id = self.dice.pick(locked.keys().copied())?;
        locked.remove(&id).map(|(job, _)| job)
    }

    fn note_completed(&self, job: &Job) {
        if !self.staff.ledger().completed_jobs.insert(job.id) {
            self.staff.complain(format!("job {} was completed twice", job.id));
        }
    }

    async fn finish_job(&mut self) -> Result<bool> {
        let Some(job) = self.take_locked_job() else { return Ok(false) };
        let handle = self.engine.job(job.id).by(job.worker.clone().unwrap_or_default());
        match self.staff.work(&job.place.element, &job.place.ordinals) {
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
        let mut jobs: Vec<_> = self.staff.ledger().locked.values().map(|it| it.0.clone()).collect();
        let Some(worker) = self.dice.pick(&jobs).and_then(|job| job.worker.clone()) else {
            return Ok(false);
        };
        let mut results = Vec::new();
        jobs.retain(|job| match self.staff.model.answer(&job.place.element, &job.place.ordinals) {
            Answer::Complete(answer) if job.worker.as_ref() == Some(&worker) => {
                self.staff.ledger().locked.remove(&job.id);
                results.push((job.id, answer));
                true
            }
            _ => false,
        });
        let answers = self.engine.complete_jobs(&worker, results).await;
        jobs.iter().zip(answers).filter(|it| it.1.is_ok()).for_each(|it| self.note_completed(it.0));
        Ok(!jobs.is_empty())
    }

    async fn finish_task(&mut self) -> Result<bool> {
        let user = User::new(self.dice.one_of(["ann", "bo"]));
        let mut open = self.engine.inbox(&user, Paging::ALL).await?.items;
        if open.is_empty() {
            let filter = TaskFilter::default().state(TaskState::Open);
            open = self.engine.tasks(&filter, Paging::ALL).await?.items;
        }
        let Some(task) = self.dice.pick(open) else { return Ok(false) };
        let answer = self.staff.model.answer(&task.place.element, &task.place.ordinals);
        let Answer::Complete(results) = answer else { return Ok(false) };
        let handle = self.engine.task(task.id).by(task.holder.map_or(user, User::new));
        handle.claim().await?;
        if self.dice.one_in(4) {
            return Ok(true);
        }
        handle.complete(results).await?;
        if !self.staff.ledger().completed_tasks.insert(task.id) {
            self.staff.complain(format!("task {} was completed twice", task.id));
        }
        Ok(true)
    }

    async fn send_awaited(
        &mut self,
        payload: fn(&Model, &str, &str) -> Option<Map>,
    ) -> Result<bool> {
        let awaited =
            self.staff.disk.rows(TableName::Subscriptions).into_iter().filter_map(|row| {
                let (name, key) = (row.key.name, row.label.strip_prefix('=')?);
                let payload = payload(&self.staff.model, &name, key)?;
                Some(Message::new(name).key(key).payload(payload))
            });
        let Some(message) = self.dice.pick(awaited) else { return Ok(false) };
        let time_to_live = Duration::from_secs(self.dice.one_of([0, 5, 600]));
        self.engine.send(message.time_to_live(time_to_live)).await.map(|_| true)
    }

    async fn retry(&mut self) -> Result<bool> {
        let filter = IncidentFilter::default().state(IncidentState::Open);
        let open = self.engine.incidents(&filter, Paging::ALL).await?.items;
        let Some(incident) = self.dice.pick(open) else { return Ok(false) };
        self.staff.count("retries of incidents");
        self.engine.instance(incident.id.root()).retry(IncidentChoice::one(incident.id)).await?;
        Ok(true)
    }

    async fn send_note(&mut self, is_parcel: bool) -> Result<bool> {
        let message = match is_parcel {
            true => Message::new(PARCEL).key(self.dice.one_of(KEEPERS)),
            false if self.dice.one_in(3) => Message::new(NOTE).key("unheard of"),
            false if self.dice.one_in(3) => Message::new(ASK),
            false => Message::new(NOTE),
        };
        let send = |note: String| {
            let mut payload = cast::note(&note);
            // A clerk answers with these, and nothing waits for that.
            payload.insert("reply", "unasked");
            payload.insert("key", note.as_str());
            self.engine.send(message.payload(payload).time_to_live(FOR_EVER))
        };
        self.staff.count(match self.noted(send).await? {
            Delivery::Buffered => "messages that were buffered",
            Delivery::Started(_) => "messages that started an instance",
            _ => "messages that found a wait",
        });
        Ok(true)
    }

    async fn cheer(&self) -> Result<bool> {
        self.noted(|note| self.engine.signal(CHEER, cast::note(&note))).await.map(|()| true)
    }

    fn some_main(&mut self) -> Option<InstanceId> {
        let active = self.staff.disk.rows(TableName::Instances).into_iter().filter(|row| {
            row.label == "active"
                && super::witness::field(row, "summary.process") == Some(MAIN.into())
        });
        self.dice.pick(active).map(|row| InstanceId::of_root(row.key.instance))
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
        self.staff.ledger().cancelled.insert(id);
        Ok(true)
    }

    /// It is not repeated where it fails.
    async fn deploy_alarm(&self) -> Result<bool> {
        let Ok(alarm) = cast::alarm(self.staff.alarm).build() else { return Ok(false) };
        self.engine.deploy(Bundle::from(alarm)).await.map(|_| true)
    }
}
