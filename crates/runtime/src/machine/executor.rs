//! The contract of whatever runs a node, and the one place that picks who does.

use thresher_data_plane::{Frame, Name};
use thresher_model::{Element, GatewayKind, Work as Declared};

use super::commands::Verdict;
use super::{At, Execution, Fault, Look, Phase, Role, Run, Step, Work, lifecycle};
use crate::container::{CallActivity, ProcessScope, SubProcess};
use crate::event::{Catch, Errands, EventGateway, Throw, Undoing};
use crate::id::Id;
use crate::iteration::Decorator;
pub(crate) use crate::iteration::{
    Activation, Decorators, Latest, Seat, every_published, forget_process, make_real, published,
    read_past, repeats_in_a_known_way, snapshot,
};
use crate::task::{self, Task};
use crate::{Command, Refusal, RefusalKind, TokenState, flow};

/// Runs a node. An executor has no fields: its state is the [`Work`] of the execution.
///
/// The first methods are about the execution itself. The others tell it about its children,
/// and ask it nothing that depends on what it is, so a child cannot find out who holds it.
pub(crate) trait Executor {
    /// Begins the work. After an incident here, it is called again.
    fn start(&self, run: &mut Run<'_>, at: At<'_>) -> Step;

    /// Takes a turn that was asked for while it works.
    fn resume(&self, _run: &mut Run<'_>, _at: At<'_>) -> Step {
        Ok(())
    }

    /// What it awaits while it works.
    fn awaits(&self) -> TokenState;

    /// Gives up what it has asked of the world. Its children are gone by now.
    fn cancel(&self, _run: &mut Run<'_>, _at: At<'_>) -> Step {
        Ok(())
    }

    /// Takes an operator's command that is addressed to its token.
    fn steer(&self, _run: &mut Run<'_>, at: At<'_>, _command: &Command) -> Verdict {
        Err(not_steerable(at))
    }

    /// It is first in a job queue. Returns the execution whose job is next, now in no queue.
    fn supply_job<'e>(&self, _run: &mut Run<'e>, _at: At<'e>) -> Step<At<'e>> {
        Err(Fault::Gone)
    }

    /// Whether the node's inputs and outputs are this execution's, and not its children's.
    fn has_frame(&self) -> bool {
        true
    }

    /// Whether compensation may undo it, now that it has completed.
    fn can_be_undone(&self, _execution: &Execution) -> bool {
        true
    }

    /// Whether its completed children are undone side by side, whatever their nodes.
    fn undoes_together(&self, _at: At<'_>) -> bool {
        false
    }

    /// The frame with which a child began.
    fn frame_of_child(&self, _look: Look<'_, '_>, _at: At<'_>, _child: At<'_>) -> Frame {
        Frame::default()
    }

    /// Whether a child may commit its results now. If not, it must be given a turn later.
    fn lets_finish(&self, _run: &mut Run<'_>, _at: At<'_>, _child: At<'_>) -> Step<bool> {
        Ok(true)
    }

    /// A child has committed its results. After an incident of the child, it is called again.
    fn child_finished(&self, run: &mut Run<'_>, _at: At<'_>, child: At<'_>) -> Step {
        flow::leave(run, child)
    }

    /// A child that it was waiting for has completed or was terminated.
    fn child_left(&self, run: &mut Run<'_>, at: At<'_>, child: Departure) -> Step {
        lifecycle::resume_when_alone(run, at, child)
    }

    /// Something failed in or at a child. `true` means that it is dealt with, and no incident.
    fn absorbs(&self, _run: &mut Run<'_>, _at: At<'_>, _child: Id, _cause: &str) -> Step<bool> {
        Ok(false)
    }

    /// An incident in or at a child has changed.
    fn child_ailing(&self, _run: &mut Run<'_>, _at: At<'_>, _child: Id, _how: Ailing<'_>) -> Step {
        Ok(())
    }

    /// Whether `retried`, in or at a child, may run now. If not, it must be readmitted later.
    fn readmits(&self, _run: &mut Run<'_>, _at: At<'_>, _child: Id, _retried: Id) -> Step<bool> {
        Ok(true)
    }

    /// Whether work that anybody could take may appear at `worker`, in or at a child. If not,
    /// `worker` must be readmitted later.
    fn admits_work(&self, _run: &mut Run<'_>, _at: At<'_>, _child: Id, _worker: Id) -> Step<bool> {
        Ok(true)
    }

    /// An attempt at a job in or at a child has failed.
    fn attempt_failed(&self, _run: &mut Run<'_>, _at: At<'_>, _cause: &Name) -> Step {
        Ok(())
    }

    /// A person now holds, or has completed, a child; or nobody does any more.
    fn child_owned(&self, _run: &mut Run<'_>, _at: At<'_>, _child: At<'_>, _by: Option<&Name>) {}
}

pub(crate) fn not_steerable(at: At<'_>) -> Refusal {
    RefusalKind::Closed.because(format!("`{}` is no running loop or fan-out", at.node.id))
}

/// What is left to know of a child that has left.
#[derive(Clone, Copy)]
pub(crate) struct Departure {
    pub(crate) id: Id,
    pub(crate) role: Role,
    pub(crate) completed: bool,
    pub(crate) effort: super::Effort,
}

impl Departure {
    pub(crate) fn of(id: Id, execution: &Execution) -> Self {
        let &Execution { role, effort, phase, .. } = execution;
        Self { id, role, effort, completed: phase.has_completed() }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Ailing<'a> {
    Opened(&'a str),
    Retried,
    Cancelled,
    /// This execution was retried, and is gone before it had its turn.
    Withdrawn(Id),
}

/// A node that does nothing but take its flows.
struct PassThrough;

impl Executor for PassThrough {
    fn start(&self, run: &mut Run<'_>, at: At<'_>) -> Step {
        lifecycle::finish(run, at)
    }

    fn awaits(&self) -> TokenState {
        TokenState::Executing
    }
}

/// The executor of an execution as it is now.
pub(crate) fn of(look: Look<'_, '_>, at: At<'_>) -> &'static dyn Executor {
    match look.tree.find(at.id) {
        Some(Execution { phase: Phase::Undoing(_), .. }) => &Undoing,
        Some(Execution { work: Work::Job(_), .. }) => &Task,
        _ => of_node(look, at),
    }
}

/// The executor that does, or did, the node's own work.
pub(crate) fn of_node(look: Look<'_, '_>, at: At<'_>) -> &'static dyn Executor {
    match (at.role, at.node.element()) {
        (Role::Errand, _) => &Errands,
        (Role::Listener, _) => &Catch,
        (Role::Process(_), _) | (_, None) => &ProcessScope,
        (role, Some(Element::Activity(activity))) => match activity.work {
            _ if role == Role::Token && activity.marker().is_some() => &Decorator,
            Declared::SubProcess(_) => &SubProcess,
            Declared::Call(_) | Declared::Receive { .. } if task::is_job(look, at) => &Task,
            Declared::Call(_) => &CallActivity,
            Declared::Receive { .. } => &Catch,
            _ => &Task,
        },
        (_, Some(Element::Event(event))) if event.throws() => &Throw,
        (_, Some(Element::Event(event))) if crate::event::waits(event) => &Catch,
        (_, Some(Element::Gateway(it))) if matches!(it.kind, GatewayKind::EventBased { .. }) => {
            &EventGateway
        }
        _ => &PassThrough,
    }
}

/// The parent of an execution, with its executor.
pub(crate) fn around<'e>(run: &Run<'e>, child: At<'_>) -> Step<(&'static dyn Executor, At<'e>)> {
    let parent = run.at(child.parent()?)?;
    Ok((of(run.look(), parent), parent))
}
