//! Work for the host or for a worker: its locks, attempts and outcomes.

use thresher_data_plane::{Map, Name, Timestamp, Value};
use thresher_model::MAX_NAME;

use super::backoff;
use super::job_claim::check_action;
use super::job_settings;
use super::job_state::JobCode;
use crate::executor::event;
use crate::executor::task::callout;
use crate::machine::prelude::*;
use crate::{BpmnError, Claimant, Detail, Effect, Failure, HaltPolicy, JobAction, JobId};

pub(crate) use super::job_claim::check;
pub(crate) use super::job_state::{History, JobState, LastFailure, Status};

/// How often a service may put one job off before that counts as a failure.
const MOST_THROTTLED_ATTEMPTS: u32 = 100;
/// A longer pause is more likely a point in time, given by mistake, than a service's wish.
const LONGEST_THROTTLE: std::time::Duration = std::time::Duration::from_secs(24 * 3600);
const SHORT_CAUSE_BYTES: usize = 300;

pub(super) fn history(tree: &mut Tree, id: Id) -> StepResult<&mut History> {
    Ok(tree.edit(id)?.job_mut()?.history.get_or_insert_default())
}

/// The topic that the node's jobs have, where that needs no context.
pub(crate) fn fixed_topic(at: ExecutionRef) -> Option<Name> {
    match at.node.job().and_then(|job| job.topic.as_ref()) {
        Some(topic) => match topic.as_constant()?.plain() {
            Value::Text(topic) => Some(topic.clone()),
            _ => None,
        },
        None => Some(at.node.id.clone()),
    }
}

pub(crate) fn offer(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let fixed = fixed_topic(at).filter(|topic| topic.len() <= MAX_NAME);
    let topic = match (fixed, at.node.job().and_then(|job| job.topic.as_ref())) {
        (None, Some(formula)) => cx.evaluator(at.id).name("topic", formula)?,
        (fixed, _) => fixed.unwrap_or_else(|| at.node.id.clone()),
    };
    let since = cx.tree.get(at.id)?.job().map_or(cx.agenda.step(), |earlier| earlier.since);
    let computed = job_settings::evaluate(cx, at)?;
    let alias = declared(at)
        .and_then(|job| job.call.as_ref()?.as_callee()?.alias.clone())
        .filter(|it| *it != topic);
    prepare(cx, at, topic, since)?;
    if alias.is_some() {
        cx.tree.edit(at.id)?.job_mut()?.code =
            Some(Box::new(JobCode { alias, ..JobCode::default() }));
    }
    computed.map_or(Ok(()), |computed| computed.apply(cx, at))?;
    make_ready(cx, at)
}

/// Offers a callout's job, at first or after an incident.
pub(crate) fn offer_callout(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let job = cx.tree.edit(at.id)?.job_mut()?;
    job.history.iter_mut().for_each(|history| history.begin_anew_if_spent());
    make_ready(cx, at)
}

/// The job that the model declares for an execution's work.
pub(crate) fn declared<'e>(at: ExecutionRef<'e>) -> Option<&'e thresher_model::Job> {
    at.node.job().filter(|_| !at.role.is_callout())
}

/// A job that is in no index goes by the topic under which it was taken.
pub(crate) fn go_by(tree: &mut Tree, id: Id, taken: &Name) -> StepResult {
    if tree.get(id)?.job()?.alias() == Some(taken) {
        let JobState { topic, code, .. } = tree.edit(id)?.job_mut()?;
        code.iter_mut().for_each(|code| code.alias = Some(std::mem::replace(topic, taken.clone())));
    }
    Ok(())
}

/// Puts a job that is in no index into its queue, unless a concurrency limit holds it back.
fn make_ready(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    // It is no open work while the activities around it decide.
    enter(cx, at, Status::Withheld)?;
    if lifecycle::may_offer(cx, at)? {
        return enter(cx, at, Status::Ready);
    }
    cx.tree.set_phase(at.id, Phase::Starting)
}

/// Offers a job again that the host had taken when the instance was last stored.
pub(crate) fn offer_after_restart(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if cx.tree.get(at.id)?.job()?.status != Status::Ready {
        return Ok(());
    }
    unindex(cx, at)?;
    make_ready(cx, at)
}

/// Takes a job that nobody has taken out of its queue.
pub(super) fn withhold(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    unindex(cx, at)?;
    enter(cx, at, Status::Withheld)
}

/// Makes an execution a job, in no queue yet.
pub(crate) fn prepare(
    cx: &mut StepContext,
    at: ExecutionRef,
    topic: Name,
    since: u64,
) -> StepResult {
    remember_delegation(cx, at);
    let work = &mut cx.tree.edit(at.id)?.state;
    let mut history =
        if let ExecutorState::Job(failed) = work { failed.history.take() } else { None };
    history.iter_mut().for_each(|history| history.begin_anew_if_spent());
    *work =
        ExecutorState::Job(JobState { topic, since, status: Status::Ready, history, code: None });
    Ok(())
}

pub(crate) fn remember_delegation(cx: &mut StepContext, at: ExecutionRef) {
    if at.node.job().is_none() && !cx.overrides.delegated.contains(&at.node.id) {
        cx.overrides.delegated.insert(at.node.id.clone());
    }
}

pub(crate) fn index(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let job = cx.tree.get(at.id)?.job()?;
    let (since, status) = (job.position(), job.status);
    if let Status::Locked(until) = status {
        cx.indexes.locks.insert(&job.topic, until, at.id);
    }
    if let Some(deadline) = status.deadline() {
        cx.indexes.timers.insert((deadline, at.id));
    } else if status == Status::Ready {
        job.for_each_queue(at, |key| cx.indexes.queues.insert(key, since, at.id));
    }
    Ok(())
}

pub(crate) fn unindex(cx: &mut StepContext, at: ExecutionRef) -> StepResult<Status> {
    let job = cx.tree.get(at.id)?.job()?;
    let (since, status) = (job.position(), job.status);
    if let Status::Locked(until) = status {
        cx.indexes.locks.remove(&job.topic, until, at.id);
    }
    if let Some(deadline) = status.deadline() {
        cx.indexes.timers.remove(&(deadline, at.id));
    } else if status == Status::Ready {
        job.for_each_queue(at, |key| cx.indexes.queues.remove(key, since, at.id));
    }
    Ok(status)
}

/// Puts a job that is in no index into a status.
fn enter(cx: &mut StepContext, at: ExecutionRef, status: Status) -> StepResult {
    let execution = match status {
        Status::Running(_) => cx.tree.edit_unrecorded(at.id)?,
        _ => cx.tree.edit(at.id)?,
    };
    execution.job_mut()?.status = status;
    if matches!(status, Status::Running(None) | Status::Withheld) { Ok(()) } else { index(cx, at) }
}

/// Ends the current attempt, and tells the host if the attempt is its own and it did not end it.
fn end_attempt(cx: &mut StepContext, at: ExecutionRef, by: &Claimant) -> StepResult {
    if matches!(unindex(cx, at)?, Status::Running(_)) && *by != Claimant::Host {
        let id = JobId(cx.tree.global_id(at.id));
        cx.outputs.effects.push(Effect::Abandon(id));
    }
    Ok(())
}

pub(crate) fn withdraw(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    end_attempt(cx, at, &Claimant::Administrator)
}

/// Gives a job that is in no queue to a worker until a time, or else to the host.
pub(crate) fn take(
    cx: &mut StepContext,
    at: ExecutionRef,
    lock: Option<(&Name, Timestamp)>,
) -> StepResult<Id> {
    let status = if let Some((worker, until)) = lock {
        history(cx.tree, at.id)?.worker = Some(worker.clone());
        Status::Locked(until)
    } else {
        Status::Running(declared(at).and_then(|job| job.timeout?.after(cx.now)))
    };
    enter(cx, at, status)?;
    if cx.env.rows != Detail::Off {
        dispatch::note_attempt(cx, at)?;
    }
    Ok(at.id)
}

/// A lock, a pause or a time-out has run out.
pub(crate) fn on_timer(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if let Status::Running(_) = cx.tree.get(at.id)?.job()?.status {
        let timeout = at.node.job().and_then(|job| job.timeout).unwrap_or_default();
        withdraw(cx, at)?;
        return fail(cx, at, Failure::new(format!("the handler timed out after {timeout}")));
    }
    unindex(cx, at)?;
    make_ready(cx, at)
}

pub(crate) fn act(
    cx: &mut StepContext,
    at: ExecutionRef,
    by: &Claimant,
    mut action: JobAction,
) -> CommandResult {
    let status = check_action(cx.tree, at, by, &action)?;
    if let Some(error) = job_settings::as_error(cx, at, &action)? {
        action = JobAction::Throw(error);
    }
    match action {
        JobAction::Complete(results) => complete(cx, at, by, results, &Map::new())?,
        JobAction::CompleteWithLocals(results, locals) => complete(cx, at, by, results, &locals)?,
        JobAction::Fail(failure) => {
            end_attempt(cx, at, by)?;
            fail(cx, at, failure)?;
        }
        JobAction::FailWithVariables(failure, variables, locals) => {
            end_attempt(cx, at, by)?;
            keep_locals(cx, at, &locals)?;
            for (name, value) in write::without_reserved_names(cx, at.id, variables).iter() {
                write::assign(cx, at, name, value, false)?;
            }
            fail(cx, at, failure)?;
        }
        JobAction::Throw(error) => {
            end_attempt(cx, at, by)?;
            throw(cx, at, error)?;
        }
        JobAction::Lock(until) | JobAction::Extend(until) => {
            end_attempt(cx, at, by)?;
            if let Claimant::Worker(worker) = by {
                history(cx.tree, at.id)?.worker = Some(worker.clone());
            }
            enter(cx, at, Status::Locked(until))?;
        }
        JobAction::Unlock => {
            end_attempt(cx, at, by)?;
            history(cx.tree, at.id)?.worker = None;
            make_ready(cx, at)?;
        }
        JobAction::SetRetries(0) if status == Status::Failed => {}
        JobAction::SetRetries(0) => {
            end_attempt(cx, at, by)?;
            fail(cx, at, Failure::fatal("its retries were set to zero"))?;
        }
        JobAction::SetRetries(retries) => {
            history(cx.tree, at.id)?.retries = Some(retries);
            if cx.tree.get(at.id)?.incident.is_some() {
                incident::retry(cx, &[at.id])?;
            }
        }
        JobAction::SetPriority(priority) => {
            unindex(cx, at)?;
            history(cx.tree, at.id)?.priority = Some(priority);
            index(cx, at)?;
        }
    }
    Ok(())
}

fn keep_locals(cx: &mut StepContext, at: ExecutionRef, locals: &Map) -> StepResult {
    if locals.is_empty() {
        return Ok(());
    }
    let locals = write::without_reserved_names(cx, at.id, locals.clone());
    locals.iter().try_for_each(|(name, value)| write::hold(cx.tree, at.id, name, value.clone()))
}

fn complete(
    cx: &mut StepContext,
    at: ExecutionRef,
    by: &Claimant,
    results: Map,
    locals: &Map,
) -> StepResult {
    if at.role.is_callout() {
        let results = callout::read_results(cx, at, &results)?;
        end_attempt(cx, at, by)?;
        return callout::answer(cx, at, results);
    }
    let results = job_settings::with_named_result(at, results);
    end_attempt(cx, at, by)?;
    keep_locals(cx, at, locals)?;
    cx.tree.edit(at.id)?.state = ExecutorState::Idle;
    note_success(cx, at)?;
    let results = write::without_reserved_names(cx, at.id, results);
    lifecycle::complete(cx, at, results)
}

/// Only one policy has a use for it, and telling costs a little for every job.
fn note_success(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    if let HaltPolicy::FirstAttempts(_) = cx.env.halt {
        dispatch::notify(cx, at.id, at.id, EventKind::AttemptSucceeded)?;
    }
    Ok(())
}

fn fail(cx: &mut StepContext, at: ExecutionRef, failure: Failure) -> StepResult {
    let (failure, now) = (incident::truncated(without_endless_pause(failure)), cx.now);
    let topic = cx.tree.get(at.id)?.job()?.topic.clone();
    let policy = backoff::policy(cx, at, &topic);
    let history = history(cx.tree, at.id)?;
    let Failure { message, details, retries: asked, delay, is_throttled } = failure.clone();
    history.failure = Some(LastFailure { message, details, retries: asked, delay });
    history.worker = None;
    let is_excused = is_throttled && history.throttled < MOST_THROTTLED_ATTEMPTS;
    if is_excused {
        history.throttled += 1;
    } else {
        let before = history.retries.unwrap_or(backoff::attempts(&policy));
        history.retries = Some(asked.unwrap_or(before.saturating_sub(1)));
        history.failures = history.failures.saturating_add(1);
    }
    let (failures, is_final) = (history.failures, history.retries == Some(0));
    let pause = delay.unwrap_or_else(|| backoff::pause(cx, at, &policy, failures));
    let until = pause.after(now).unwrap_or(Timestamp::MAX);
    if is_throttled {
        cx.outputs.effects.push(Effect::PauseTopic(topic, until));
    }
    let cause = short_cause(&failure.message);
    dispatch::notify(cx, at.id, at.id, EventKind::AttemptFailed { cause: &cause, is_excused })?;
    if is_final {
        enter(cx, at, Status::Failed)?;
        cx.tree.edit(at.id)?.phase = Phase::Binding;
        return incident::raise(cx, at.id, failure, failures);
    }
    if until <= now { make_ready(cx, at) } else { enter(cx, at, Status::Paused(until)) }
}

fn without_endless_pause(failure: Failure) -> Failure {
    match failure.delay.filter(|pause| failure.is_throttled && *pause > LONGEST_THROTTLE.into()) {
        Some(pause) => Failure {
            message: format!(
                "{} (it asked to wait {pause}, over the limit of a day)",
                failure.message
            ),
            delay: None,
            is_throttled: false,
            ..failure
        },
        None => failure,
    }
}

pub(crate) fn short_cause(message: &str) -> Name {
    message[..message.floor_char_boundary(SHORT_CAUSE_BYTES)].into()
}

fn throw(cx: &mut StepContext, at: ExecutionRef, error: BpmnError) -> StepResult {
    enter(cx, at, Status::Failed)?;
    match event::throw_from_task(cx, at, error) {
        Err(StepError::Failed(uncaught)) => fail(cx, at, Failure::fatal(uncaught)),
        outcome => outcome,
    }
}
