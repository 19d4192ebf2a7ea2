//! From an execution to the plain data that callers see.

use thresher_data_plane::Name;
use thresher_model::Work as Declared;

use crate::container::ledger;
use crate::id::Id;
use crate::iteration::inspect;
use crate::machine::{At, Execution, Look, Phase, Role, Work, executor};
use crate::task::job::{self, History, Status};
use crate::{
    FailedAttempts, Incident, IncidentId, IncidentState, InstanceState, Job, JobId, JobStatus,
    Place, Summary, Task, TaskId, TaskState, Token, TokenId, TokenState,
};

pub(crate) fn place(look: Look<'_, '_>, at: At<'_>) -> Place {
    Place {
        instance: look.instance_id(at.home.scope),
        definition: at.home.definition,
        element: at.node.id.clone(),
        ordinals: inspect::ordinals(look, at.id),
    }
}

/// The place of `at`, or of the dormant iteration of it that has this ordinal.
pub(super) fn place_of(look: Look<'_, '_>, at: At<'_>, dormant: Option<u64>) -> Place {
    let mut place = place(look, at);
    place.ordinals.extend(dormant);
    place
}

pub(crate) fn summary(look: Look<'_, '_>, at: At<'_>) -> Option<Summary> {
    let ledger = ledger::of(look, at.id).ok()?;
    let caller = at.parent.and_then(|call| look.tree.find(call));
    let phase = look.tree.find(at.id)?.phase;
    Some(Summary {
        id: look.instance_id(at.id),
        definition: at.home.definition,
        process: at.process.id().clone(),
        caller: caller.map(|call| look.instance_id(call.home.scope)),
        repeated: at.home.repeated,
        business_key: ledger.business_key.clone(),
        state: if let Phase::Ended(state) = phase { state } else { InstanceState::Active },
        started: ledger.started,
        ended: ledger.ended,
    })
}

pub(super) fn token(look: Look<'_, '_>, at: At<'_>, execution: &Execution) -> Token {
    let state = match execution.phase {
        Phase::Working | Phase::Undoing(_) => executor::of(look, at).awaits(),
        Phase::Joining(_) => TokenState::Waiting,
        _ => TokenState::Executing,
    };
    let iterations = inspect::summary(look, at);
    let failed_attempts = match &execution.work {
        Work::Job(job) => job.history.as_deref().map(|history| FailedAttempts {
            count: history.failures.into(),
            last_cause: history.failure.as_ref().map(|it| job::short_cause(&it.message)),
        }),
        _ => iterations.as_ref().map(|progress| progress.failed_attempts.clone()),
    };
    Token {
        id: TokenId(look.global_id(at.id)),
        place: place(look, at),
        state,
        incident: execution.incident.as_ref().map(|it| IncidentId(look.global_id(it.id))),
        child: child(look, at.id),
        iterations,
        failed_attempts: failed_attempts.unwrap_or_default(),
    }
}

/// The instance that an execution has called.
pub(crate) fn child(look: Look<'_, '_>, caller: Id) -> Option<crate::InstanceId> {
    let (id, last) = look.tree.children_backward(caller).next()?;
    matches!(last.role, Role::Process(_)).then(|| look.instance_id(id))
}

/// The job of `at`, or that of a dormant iteration of it.
pub(super) fn job(look: Look<'_, '_>, at: At<'_>, dormant: Option<(Id, u64)>) -> Option<Job> {
    let (topic, status, history) = match &look.tree.find(at.id)?.work {
        _ if dormant.is_some() => (job::fixed_topic(at)?, Status::Ready, None),
        Work::Job(job) => (job.topic.clone(), job.status, job.history.as_deref()),
        _ => return None,
    };
    let none = History::default();
    let (history, declared) = (history.unwrap_or(&none), at.node.job());
    Some(Job {
        id: JobId(look.global_id(dormant.map_or(at.id, |(id, _)| id))),
        place: place_of(look, at, dormant.map(|(_, ordinal)| ordinal)),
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
        failure: history.failure.clone(),
        priority: history.priority.or(declared.map(|job| job.priority)).unwrap_or_default(),
        headers: declared.map(|job| job.headers.clone()).unwrap_or_default(),
        business_key: ledger::of(look, Id::ROOT).ok()?.business_key.clone(),
    })
}

pub(crate) fn task(
    look: Look<'_, '_>,
    at: At<'_>,
    state: TaskState,
    by: Option<&Name>,
) -> Option<Task> {
    let Work::Offer(offer) = &look.tree.find(at.id)?.work else { return None };
    let Declared::User(declared) = at.node.work()? else { return None };
    let host = inspect::members(look, at.id).next();
    Some(Task {
        id: TaskId(look.global_id(at.id)),
        place: place(look, at),
        title: offer.title.as_ref().or(at.node.name()).unwrap_or(&at.node.id).clone(),
        assignee: offer.assignee.clone(),
        users: offer.users.clone(),
        groups: offer.groups.clone(),
        holder: by.or(offer.holder.as_ref()).cloned(),
        state,
        created: offer.created,
        closed: (state != TaskState::Open).then_some(look.now),
        due: offer.due,
        priority: declared.priority,
        activity: host.map(|(local, _)| TokenId(look.global_id(local))),
    })
}

pub(crate) fn incident(look: Look<'_, '_>, at: At<'_>, state: IncidentState) -> Option<Incident> {
    let execution = look.tree.find(at.id)?;
    let trouble = execution.incident.as_ref()?;
    Some(Incident {
        id: IncidentId(look.global_id(trouble.id)),
        place: place(look, at),
        token: TokenId(look.global_id(at.id)),
        message: trouble.message.clone(),
        details: trouble.details.clone(),
        attempts: trouble.attempts,
        job: matches!(execution.work, Work::Job(_)).then_some(JobId(look.global_id(at.id))),
        iteration: inspect::failing(look, at.id),
        data: trouble.data.clone(),
        state,
        opened: trouble.opened,
        closed: (state != IncidentState::Open).then_some(look.now),
    })
}
