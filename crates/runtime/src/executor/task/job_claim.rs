//! Whether an action on a job is in order.

use thresher_model::MAX_NAME;

use super::job::{JobState, Status};
use crate::machine::prelude::*;
use crate::{Claimant, JobAction, JobId, RefusalKind};

pub(super) fn check_action(
    tree: &Tree,
    at: ExecutionRef,
    by: &Claimant,
    action: &JobAction,
) -> CommandResult<Status> {
    let id = JobId(tree.global_id(at.id));
    let refuse = |kind: RefusalKind, why: &str| Err(kind.because(format!("job {id} {why}")));
    let Ok(job) = tree.get(at.id)?.job() else {
        return match tree.get(at.id)?.phase {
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
) -> CommandResult {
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

fn check_claim(
    id: JobId,
    by: &Claimant,
    action: &JobAction,
    job: Option<&JobState>,
) -> CommandResult {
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
