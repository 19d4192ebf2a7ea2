//! What the machine asks of each kind of element.
#![expect(unused_variables, reason = "the default methods show their parameters' names")]

use thresher_data_plane::{Frame, Name};

use super::prelude::*;
use crate::TokenState;
use crate::executor::flow;

/// Runs a node. An executor has no fields: its state is the execution's [`ExecutorState`].
pub(crate) trait Executor {
    /// Begins the work. After an incident here, it is called again.
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult;

    /// Takes a step that was scheduled while it works.
    fn resume(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        Ok(())
    }

    /// What it awaits while it works.
    fn awaits(&self) -> TokenState;

    /// Withdraws its jobs, tasks and subscriptions. Its children are gone by now.
    fn cancel(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        Ok(())
    }
}

/// What a parent does about a child. The child calls these without knowing what its parent is,
/// and the defaults are those of a plain scope.
pub(crate) trait Parent {
    /// The frame with which the child began.
    fn initial_frame(
        &self,
        cx: ReadContext,
        at: ExecutionRef,
        child: ExecutionRef,
    ) -> StepResult<Frame> {
        Ok(Frame::default())
    }

    /// Whether the child may commit its results now. If not, the parent schedules it later.
    fn may_commit(&self, cx: &mut StepContext, at: ExecutionRef, child: Id) -> StepResult<bool> {
        Ok(true)
    }

    /// The child has committed its results. After an incident of the child, it is called again.
    fn child_committed(&self, cx: &mut StepContext, at: ExecutionRef, child: Id) -> StepResult {
        flow::leave(cx, cx.locate(child)?)
    }

    /// A child that it was waiting for has completed or was terminated.
    fn child_ended(&self, cx: &mut StepContext, at: ExecutionRef, child: EndedChild) -> StepResult {
        lifecycle::resume_if_last(cx, at, child)
    }

    /// An error or an escalation is leaving the child, and will be caught.
    fn child_threw(&self, cx: &mut StepContext, at: ExecutionRef, child: Id) -> StepResult {
        Ok(())
    }

    /// Something has happened in or at the child. Says whether the parent takes charge of it, in
    /// which case those further out are not told.
    fn notify(
        &self,
        cx: &mut StepContext,
        at: ExecutionRef,
        event: ChildEvent,
    ) -> StepResult<bool> {
        Ok(false)
    }
}

/// What is left to know of a child that has ended.
#[derive(Clone, Copy)]
pub(crate) struct EndedChild {
    pub(crate) id: Id,
    pub(crate) role: Role,
    pub(crate) completed: bool,
    pub(crate) step_count: StepCount,
}

impl EndedChild {
    pub(crate) fn of(id: Id, execution: &Execution) -> Self {
        let &Execution { role, step_count, phase, .. } = execution;
        Self { id, role, step_count, completed: phase.has_completed() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ChildEvent<'a> {
    pub(crate) child: Id,
    /// The child, or the execution inside it, that the event is about.
    pub(crate) source: Id,
    pub(crate) kind: EventKind<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum EventKind<'a> {
    /// A step has failed for good. A parent that takes charge tolerates it: there is no incident.
    Failed(&'a str),
    AttemptSucceeded,
    /// A step has failed that is no attempt of a job.
    StepFailed,
    /// One that is excused was put off by its service, and does not count against the job.
    AttemptFailed {
        cause: &'a Name,
        is_excused: bool,
    },
    Incident(IncidentChange<'a>),
    /// It wants to go on after a retry. A parent that takes charge blocks it, and
    /// [readmits](incident::readmit) it later.
    Resuming,
    /// It wants to offer a job or a user task, and can be blocked in the same way.
    Offering,
    /// A person now holds or has completed its user task, or nobody does any more.
    HolderChanged(Option<&'a Name>),
}

#[derive(Clone, Copy)]
pub(crate) enum IncidentChange<'a> {
    Opened(&'a str),
    Retried,
    Cancelled,
    /// It was blocked, and no longer waits to be readmitted.
    Withdrawn,
}
