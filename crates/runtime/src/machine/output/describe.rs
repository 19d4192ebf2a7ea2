//! From an execution to the plain data that callers see.

use thresher_data_plane::Name;
use thresher_model::Work;

use crate::executor::iteration::inspect;
use crate::executor::task::job;
use crate::executor::task::job::{History, LastFailure, Status};
use crate::machine::prelude::*;
use crate::{
    Awaited, FailedAttempts, Failure, Incident, IncidentId, IncidentState, Job, JobId, JobStatus,
    Place, Summary, Task, TaskId, TaskState, Token, TokenId, TokenState, WaitId,
};

pub(crate) fn place(tree: &Tree, at: ExecutionRef) -> Place {
    Place {
        instance: tree.instance_id(at.enclosing.instance),
        definition: at.enclosing.definition,
        element: at.node.id.clone(),
        ordinals: inspect::ordinals(tree, at.id),
    }
}

/// The place of `at`, or of its lazy iteration with this ordinal.
pub(crate) fn place_of(tree: &Tree, at: ExecutionRef, lazy: Option<u64>) -> Place {
    let mut place = place(tree, at);
    place.ordinals.extend(lazy);
    place
}

pub(crate) fn summary(tree: &Tree, at: ExecutionRef) -> Option<Summary> {
    let process_state = process_state::get(tree, at.id).ok()?;
    let caller = at.parent.and_then(|call| tree.find(call));
    let phase = tree.find(at.id)?.phase;
    Some(Summary {
        id: tree.instance_id(at.id),
        definition: at.enclosing.definition,
        process: at.process.id().clone(),
        caller: caller.map(|call| tree.instance_id(call.enclosing.instance)),
        repeated: at.enclosing.in_iteration,
        business_key: process_state.business_key.clone(),
        state: phase.instance_state(),
        started: process_state.started,
        ended: process_state.ended,
        is_suspended: process_state.is_suspended,
    })
}

pub(crate) fn token(cx: ReadContext, at: ExecutionRef, execution: &Execution) -> Token {
    let state = match execution.phase {
        Phase::Working | Phase::Compensating(_) => dispatch::executor(cx, at).awaits(),
        Phase::Joining(_) => TokenState::Waiting,
        _ => TokenState::Executing,
    };
    let iterations = inspect::summary(cx, at);
    let failed_attempts = match &execution.state {
        ExecutorState::Job(job) => job.history.as_deref().map(|history| FailedAttempts {
            count: history.failures.into(),
            last_cause: history.failure.as_ref().map(|it| job::short_cause(&it.message)),
        }),
        _ => iterations.as_ref().map(|progress| progress.failed_attempts.clone()),
    };
    Token {
        id: TokenId(cx.tree.global_id(at.id)),
        place: place(cx.tree, at),
        state,
        incident: execution.incident.as_ref().map(|it| IncidentId(cx.tree.global_id(it.id))),
        child: child(cx.tree, at.id),
        iterations,
        failed_attempts: failed_attempts.unwrap_or_default(),
    }
}

/// The instance that an execution has called.
pub(crate) fn child(tree: &Tree, caller: Id) -> Option<crate::InstanceId> {
    let (id, last) = tree.children_backward(caller).next()?;
    matches!(last.role, Role::Process(_)).then(|| tree.instance_id(id))
}

/// The job of `at`, or that of one of its lazy iterations.
pub(crate) fn job(tree: &Tree, at: ExecutionRef, lazy: Option<(Id, u64)>) -> Option<Job> {
    let (topic, status, history) = match &tree.find(at.id)?.state {
        _ if lazy.is_some() => (job::fixed_topic(at)?, Status::Ready, None),
        ExecutorState::Job(job) => (job.topic.clone(), job.status, job.history.as_deref()),
        _ => return None,
    };
    let none = History::default();
    let (history, declared) = (history.unwrap_or(&none), job::declared(at));
    let callee = tree.find(at.id)?.job().ok().and_then(|job| job.callee());
    Some(Job {
        id: JobId(tree.global_id(lazy.map_or(at.id, |(id, _)| id))),
        place: place_of(tree, at, lazy.map(|(_, ordinal)| ordinal)),
        topic,
        status: match status {
            Status::Ready => JobStatus::Ready,
            Status::Running(_) => JobStatus::Running,
            Status::Locked(until) => JobStatus::Locked(until),
            Status::Paused(until) => JobStatus::Paused(until),
            Status::Failed => JobStatus::Failed,
            Status::Withheld => return None,
        },
        worker: history.worker.clone(),
        failures: history.failures,
        retries: history.retries,
        failure: history.failure.clone().map(|LastFailure { message, details, retries, delay }| {
            Failure { message, details, retries, delay, is_throttled: false }
        }),
        priority: history.priority.or(declared.map(|job| job.priority)).unwrap_or_default(),
        headers: callee
            .map(|it| &it.headers)
            .or(declared.map(|job| &job.headers))
            .cloned()
            .unwrap_or_default(),
        business_key: process_state::business_key(tree, at.enclosing.instance).cloned(),
    })
}

pub(crate) fn task(
    cx: ReadContext,
    at: ExecutionRef,
    state: TaskState,
    by: Option<&Name>,
) -> Option<Task> {
    let ExecutorState::UserTask(offer) = &cx.tree.find(at.id)?.state else { return None };
    let Work::User(declared) = at.node.work()? else { return None };
    let activity = inspect::enclosing_iterations(cx.tree, at.id).next();
    Some(Task {
        id: TaskId(cx.tree.global_id(at.id)),
        place: place(cx.tree, at),
        title: offer.title.as_ref().or(at.node.name()).unwrap_or(&at.node.id).clone(),
        assignee: offer.assignee.clone(),
        users: offer.users.clone(),
        groups: offer.groups.clone(),
        holder: offer.holder.clone(),
        state,
        created: offer.created,
        closed: (state != TaskState::Open).then_some(cx.now),
        due: offer.due,
        priority: offer.priority.or(declared.priority),
        eligibility: offer.eligibility(declared.eligibility),
        caller: by.cloned(),
        delegation: offer.delegation.clone(),
        activity: activity.map(|(local, _)| TokenId(cx.tree.global_id(local))),
    })
}

pub(crate) fn incident(
    cx: ReadContext,
    at: ExecutionRef,
    state: IncidentState,
) -> Option<Incident> {
    let execution = cx.tree.find(at.id)?;
    let open = execution.incident.as_ref()?;
    Some(Incident {
        id: IncidentId(cx.tree.global_id(open.id)),
        place: place(cx.tree, at),
        token: TokenId(cx.tree.global_id(at.id)),
        message: open.message.clone(),
        details: open.details.clone(),
        attempts: open.attempts,
        job: matches!(execution.state, ExecutorState::Job(_))
            .then_some(JobId(cx.tree.global_id(at.id))),
        iteration: inspect::failed_iteration(cx, at.id),
        data: open.data.clone(),
        state,
        opened: open.opened,
        closed: (state != IncidentState::Open).then_some(cx.now),
    })
}

pub(crate) fn is_token(execution: &Execution) -> bool {
    execution.role == Role::Token
        && !matches!(execution.phase, Phase::Compensable | Phase::Joining(None))
}

/// The wait that only the world can end, if the execution is one.
pub(crate) fn awaited(cx: ReadContext, at: ExecutionRef, execution: &Execution) -> Option<Awaited> {
    let is_behind_gateway = || {
        at.parent.and_then(|id| cx.locate(id).ok()).is_some_and(|it| it.node.gateway().is_some())
    };
    match &execution.state {
        ExecutorState::Job(job) if job.is_open() => {
            Some(Awaited::Job(JobId(cx.tree.global_id(at.id))))
        }
        ExecutorState::UserTask(_) => Some(Awaited::Task(TaskId(cx.tree.global_id(at.id)))),
        ExecutorState::Wait(_) if at.role != Role::Listener || is_behind_gateway() => {
            Some(Awaited::Event(WaitId(cx.tree.global_id(at.id))))
        }
        _ => None,
    }
}
