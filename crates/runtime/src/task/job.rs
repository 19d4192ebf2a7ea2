//! Work for the host or for a worker: its locks, attempts and outcomes.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Duration, Map, Name, Timestamp};
use thresher_model::MAX_NAME;

use super::QueueKey;
use crate::id::Id;
use crate::machine::commands::Verdict;
use crate::machine::execution::is_default;
use crate::machine::read::Reader;
use crate::machine::{At, Fault, Phase, Run, Step, Work, executor, incident, lifecycle, write};
use crate::{BpmnError, Claimant, Effect, Failure, JobAction, JobId, RefusalKind, event};

pub(crate) const DEFAULT_ATTEMPTS: u32 = 3;
const LONGEST_DEFAULT_PAUSE_SECONDS: u64 = 3600;
const SHORT_CAUSE_BYTES: usize = 300;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JobState {
    pub(crate) topic: Name,
    /// The step at which it was first offered.
    since: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) history: Option<Box<History>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    #[default]
    Ready,
    /// With the host, until its time-out if it has one. A restart makes it ready again.
    Running(Option<Timestamp>),
    Locked(Timestamp),
    /// Between two attempts.
    Paused(Timestamp),
    /// In an incident, or retried and not offered again yet.
    Failed,
    /// Out of its queue, until the concurrency limit around it has room.
    Withheld,
}

/// What most jobs never have.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct History {
    /// Who locked it last. An expired lock still lets that worker finish.
    pub(crate) worker: Option<Name>,
    pub(crate) failures: u32,
    pub(crate) retries: Option<u32>,
    pub(crate) failure: Option<Failure>,
    pub(crate) priority: Option<i64>,
}

impl JobState {
    pub(crate) fn is_open(&self) -> bool {
        !matches!(self.status, Status::Failed | Status::Withheld)
    }

    /// Its position in its queue. A job that has been tried goes before all untried ones.
    fn position(&self) -> u64 {
        let was_tried = |it: &History| it.failure.is_some() || it.worker.is_some();
        if self.history.as_deref().is_some_and(was_tried) { 0 } else { self.since }
    }

    fn queue(&self, at: At<'_>) -> QueueKey {
        let own_priority = self.history.as_ref().and_then(|history| history.priority);
        QueueKey { own_priority, ..QueueKey::new(at, self.topic.clone()) }
    }
}

impl Status {
    fn deadline(self) -> Option<Timestamp> {
        match self {
            Self::Running(deadline) => deadline,
            Self::Locked(until) | Self::Paused(until) => Some(until),
            Self::Ready | Self::Failed | Self::Withheld => None,
        }
    }
}

fn state<'r>(run: &'r Run<'_>, id: Id) -> Step<&'r JobState> {
    if let Work::Job(job) = &run.tree.get(id)?.work { Ok(job) } else { Err(Fault::Gone) }
}

fn history<'r>(run: &'r mut Run<'_>, id: Id) -> Step<&'r mut History> {
    let Work::Job(job) = &mut run.tree.edit(id)?.work else { return Err(Fault::Gone) };
    Ok(job.history.get_or_insert_default())
}

/// The topic that the node's jobs have, where that needs no context.
pub(crate) fn fixed_topic(at: At<'_>) -> Option<Name> {
    match at.node.job().and_then(|job| job.topic.as_ref()) {
        Some(topic) => topic.as_constant()?.as_str().map(Name::from),
        None => Some(at.node.id.clone()),
    }
}

pub(crate) fn offer(run: &mut Run<'_>, at: At<'_>) -> Step {
    let topic = match at.node.job().and_then(|job| job.topic.as_ref()) {
        Some(topic) => Reader::new(run.look(), at.id).name("topic", topic)?,
        None => at.node.id.clone(),
    };
    let since = state(run, at.id).map_or(run.agenda.step(), |earlier| earlier.since);
    prepare(run, at, topic, since)?;
    make_ready(run, at)
}

/// Puts a job that is in no index into its queue, unless a concurrency limit holds it back.
fn make_ready(run: &mut Run<'_>, at: At<'_>) -> Step {
    // It is no open work while the activities around it decide.
    enter(run, at, Status::Withheld)?;
    if lifecycle::may_offer(run, at)? {
        return enter(run, at, Status::Ready);
    }
    run.tree.set_phase(at.id, Phase::Starting)
}

/// Offers a job again that the host had taken when the instance was last stored.
pub(crate) fn offer_after_restart(run: &mut Run<'_>, at: At<'_>) -> Step {
    if state(run, at.id)?.status != Status::Ready {
        return Ok(());
    }
    unindex(run, at)?;
    make_ready(run, at)
}

/// Takes a job that nobody has taken out of its queue.
pub(super) fn withhold(run: &mut Run<'_>, at: At<'_>) -> Step {
    unindex(run, at)?;
    enter(run, at, Status::Withheld)
}

/// Makes an execution a job, in no queue yet.
pub(crate) fn prepare(run: &mut Run<'_>, at: At<'_>, topic: Name, since: u64) -> Step {
    remember_delegation(run, at);
    let work = &mut run.tree.edit(at.id)?.work;
    let mut history = if let Work::Job(failed) = work { failed.history.take() } else { None };
    if let Some(history) = history.as_mut().filter(|history| history.retries == Some(0)) {
        (history.retries, history.failures) = (None, 0);
    }
    *work = Work::Job(JobState { topic, since, status: Status::Ready, history });
    Ok(())
}

pub(crate) fn remember_delegation(run: &mut Run<'_>, at: At<'_>) {
    if at.node.job().is_none() && !run.delegated.contains(&at.node.id) {
        run.delegated.insert(at.node.id.clone());
    }
}

pub(crate) fn index(run: &mut Run<'_>, at: At<'_>) -> Step {
    let job = state(run, at.id)?;
    let (since, status) = (job.position(), job.status);
    if let Some(deadline) = status.deadline() {
        run.timers.insert((deadline, at.id));
    } else if status == Status::Ready {
        let key = job.queue(at);
        run.queues.insert(key, since, at.id);
    }
    Ok(())
}

pub(super) fn unindex(run: &mut Run<'_>, at: At<'_>) -> Step<Status> {
    let job = state(run, at.id)?;
    let (since, status) = (job.position(), job.status);
    if let Some(deadline) = status.deadline() {
        run.timers.remove(&(deadline, at.id));
    } else if status == Status::Ready {
        let key = job.queue(at);
        run.queues.remove(&key, since, at.id);
    }
    Ok(status)
}

/// Puts a job that is in no index into a status.
fn enter(run: &mut Run<'_>, at: At<'_>, status: Status) -> Step {
    let execution = match status {
        Status::Running(_) => run.tree.edit_unrecorded(at.id)?,
        _ => run.tree.edit(at.id)?,
    };
    let Work::Job(job) = &mut execution.work else { return Err(Fault::Gone) };
    job.status = status;
    if status == Status::Running(None) { Ok(()) } else { index(run, at) }
}

/// Ends the current attempt, and tells the host if the attempt is its own and it did not end it.
fn end_attempt(run: &mut Run<'_>, at: At<'_>, by: &Claimant) -> Step {
    if matches!(unindex(run, at)?, Status::Running(_)) && *by != Claimant::Host {
        let id = JobId(run.global_id(at.id));
        run.effects.push(Effect::Abandon(id));
    }
    Ok(())
}

pub(crate) fn withdraw(run: &mut Run<'_>, at: At<'_>) -> Step {
    end_attempt(run, at, &Claimant::Administrator)
}

/// Takes the next job of a queue's entry: for the worker until then, or else for the host.
pub(crate) fn take(run: &mut Run<'_>, entry: Id, lock: Option<(&Name, Timestamp)>) -> Step<Id> {
    let entry = run.at(entry)?;
    let at = executor::of(run.look(), entry).supply_job(run, entry)?;
    let status = if let Some((worker, until)) = lock {
        history(run, at.id)?.worker = Some(worker.clone());
        Status::Locked(until)
    } else {
        Status::Running(at.node.job().and_then(|job| job.timeout?.after(run.now)))
    };
    enter(run, at, status)?;
    Ok(at.id)
}

/// A lock, a pause or a time-out has run out.
pub(crate) fn ring(run: &mut Run<'_>, at: At<'_>) -> Step {
    if let Status::Running(_) = state(run, at.id)?.status {
        let timeout = at.node.job().and_then(|job| job.timeout).unwrap_or_default();
        withdraw(run, at)?;
        return fail(run, at, Failure::new(format!("the handler timed out after {timeout}")));
    }
    make_ready(run, at)
}

pub(crate) fn act(run: &mut Run<'_>, at: At<'_>, by: &Claimant, action: JobAction) -> Verdict {
    let status = authorise(run, at, by, &action)?;
    match action {
        JobAction::Complete(results) => complete(run, at, by, results, &Map::new())?,
        JobAction::CompleteWithLocals(results, locals) => complete(run, at, by, results, &locals)?,
        JobAction::Fail(failure) => {
            end_attempt(run, at, by)?;
            fail(run, at, failure)?;
        }
        JobAction::FailWithVariables(failure, variables, locals) => {
            end_attempt(run, at, by)?;
            keep_locals(run, at, &locals)?;
            for (name, value) in write::without_echo(run, at.id, variables).iter() {
                write::assign(run, at, name, value, false)?;
            }
            fail(run, at, failure)?;
        }
        JobAction::Throw(error) => {
            end_attempt(run, at, by)?;
            throw(run, at, error)?;
        }
        JobAction::Lock(until) | JobAction::Extend(until) => {
            end_attempt(run, at, by)?;
            if let Claimant::Worker(worker) = by {
                history(run, at.id)?.worker = Some(worker.clone());
            }
            enter(run, at, Status::Locked(until))?;
        }
        JobAction::Unlock => {
            end_attempt(run, at, by)?;
            history(run, at.id)?.worker = None;
            make_ready(run, at)?;
        }
        JobAction::SetRetries(0) if status == Status::Failed => {}
        JobAction::SetRetries(0) => {
            end_attempt(run, at, by)?;
            fail(run, at, Failure::fatal("its retries were set to zero"))?;
        }
        JobAction::SetRetries(retries) => {
            history(run, at.id)?.retries = Some(retries);
            if run.tree.get(at.id)?.incident.is_some() {
                incident::retry(run, &[at.id])?;
            }
        }
        JobAction::SetPriority(priority) => {
            unindex(run, at)?;
            history(run, at.id)?.priority = Some(priority);
            index(run, at)?;
        }
    }
    Ok(())
}

fn authorise(run: &Run<'_>, at: At<'_>, by: &Claimant, action: &JobAction) -> Verdict<Status> {
    let id = JobId(run.global_id(at.id));
    let refuse = |kind: RefusalKind, why: &str| Err(kind.because(format!("job {id} {why}")));
    let Ok(job) = state(run, at.id) else {
        return match run.tree.get(at.id)?.phase {
            Phase::Working => refuse(RefusalKind::Unknown, "does not exist"),
            _ => refuse(RefusalKind::Closed, "is not open"),
        };
    };
    check(id, by, action, Some(job)).map(|()| job.status)
}

/// Whether an action is in order. `None` stands for a job that nobody has touched yet.
pub(crate) fn check(
    id: JobId,
    by: &Claimant,
    action: &JobAction,
    job: Option<&JobState>,
) -> Verdict {
    check_claim(id, by, action, job)?;
    match action {
        JobAction::Complete(results) => write::check_sizes(results),
        JobAction::CompleteWithLocals(results, locals)
        | JobAction::FailWithVariables(_, results, locals) => {
            write::check_sizes(results).and(write::check_sizes(locals))
        }
        JobAction::Throw(error) => write::check_sizes(&error.variables),
        _ => Ok(()),
    }
}

fn check_claim(id: JobId, by: &Claimant, action: &JobAction, job: Option<&JobState>) -> Verdict {
    let refuse = |kind: RefusalKind, why: &str| Err(kind.because(format!("job {id} {why}")));
    let holder = || job?.history.as_ref()?.worker.as_ref();
    match (action, by, job.map_or(Status::Ready, |job| job.status)) {
        (JobAction::SetRetries(1..) | JobAction::SetPriority(_), ..) => Ok(()),
        (.., Status::Withheld) => {
            refuse(RefusalKind::Closed, "is held back by its activity's concurrency limit")
        }
        (JobAction::SetRetries(0), ..) => Ok(()),
        (.., Status::Failed) => refuse(RefusalKind::Closed, "has failed, and awaits a retry"),
        (_, Claimant::Administrator, _) | (_, Claimant::Host, Status::Running(_)) => Ok(()),
        (_, Claimant::Worker(name), _) if name.len() > MAX_NAME => {
            refuse(RefusalKind::Invalid, "cannot be held by a worker with so long a name")
        }
        (_, Claimant::Host, _) | (.., Status::Running(_)) => {
            refuse(RefusalKind::NotYours, "was taken by someone else")
        }
        (JobAction::Lock(_), _, Status::Ready | Status::Paused(_)) => Ok(()),
        (_, Claimant::Worker(name), _) if holder() != Some(name) => {
            refuse(RefusalKind::NotYours, &format!("is not locked by worker `{name}`"))
        }
        (JobAction::Extend(_), _, Status::Ready | Status::Paused(_)) => {
            refuse(RefusalKind::NotYours, "has a lock that has expired")
        }
        _ => Ok(()),
    }
}

fn keep_locals(run: &mut Run<'_>, at: At<'_>, locals: &Map) -> Step {
    let locals = write::without_echo(run, at.id, locals.clone());
    locals.iter().try_for_each(|(name, value)| write::hold(run, at.id, name, value.clone()))
}

fn complete(run: &mut Run<'_>, at: At<'_>, by: &Claimant, results: Map, locals: &Map) -> Step {
    end_attempt(run, at, by)?;
    keep_locals(run, at, locals)?;
    run.tree.edit(at.id)?.work = Work::Idle;
    let results = write::without_echo(run, at.id, results);
    lifecycle::complete(run, at, results)
}

fn fail(run: &mut Run<'_>, at: At<'_>, failure: Failure) -> Step {
    let (declared, now) = (at.node.job(), run.now);
    let failure = incident::abridged(failure);
    let history = history(run, at.id)?;
    let before = history.retries.or(declared.and_then(|job| job.attempts));
    let retries = failure.retries.unwrap_or(before.unwrap_or(DEFAULT_ATTEMPTS).saturating_sub(1));
    history.failures = history.failures.saturating_add(1);
    (history.retries, history.worker) = (Some(retries), None);
    history.failure = Some(failure.clone());
    let failures = history.failures;
    incident::note_failed_attempt(run, at.id, &short_cause(&failure.message))?;
    if retries == 0 {
        enter(run, at, Status::Failed)?;
        run.tree.edit(at.id)?.phase = Phase::Binding;
        return incident::raise(run, at.id, failure, failures);
    }
    let declared = declared.map_or(&[][..], |job| &job.backoff);
    let pause = failure.delay.or(declared.get(failures as usize - 1).or(declared.last()).copied());
    let until =
        pause.unwrap_or_else(|| default_pause(failures)).after(now).unwrap_or(Timestamp::MAX);
    if until <= now { make_ready(run, at) } else { enter(run, at, Status::Paused(until)) }
}

pub(crate) fn short_cause(message: &str) -> Name {
    message[..message.floor_char_boundary(SHORT_CAUSE_BYTES)].into()
}

fn default_pause(failures: u32) -> Duration {
    let seconds = 2u64.saturating_pow(failures - 1).min(LONGEST_DEFAULT_PAUSE_SECONDS);
    std::time::Duration::from_secs(seconds).into()
}

fn throw(run: &mut Run<'_>, at: At<'_>, error: BpmnError) -> Step {
    enter(run, at, Status::Failed)?;
    match event::throw_from_task(run, at, error) {
        Err(Fault::Failed(uncaught)) => fail(run, at, Failure::fatal(uncaught)),
        outcome => outcome,
    }
}
