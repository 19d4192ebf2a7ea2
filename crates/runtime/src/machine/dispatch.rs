//! The one place that picks an execution's [`Executor`] and its [`Parent`].
//!
//! The matches on the model have no wildcard, so a new kind of element does not compile until it
//! has an executor.

use thresher_model::NodeId;
use thresher_model::{Element, GatewayKind, Position, SubProcessKind, Work};

use super::prelude::*;
use crate::executor::call::CallActivity;
use crate::executor::event::compensation::Compensation;
use crate::executor::event::{CatchEvent, EventGateway, PendingThrowExecutor};
use crate::executor::iteration::Decorator;
use crate::executor::iteration::dormant;
use crate::executor::process::ProcessExecutor;
use crate::executor::sub_process::{AdHocSubProcess, SubProcess};
use crate::executor::task::callout::CalloutExecutor;
use crate::executor::task::{TaskExecutor, job};
use crate::executor::throw::ThrowEvent;
use crate::executor::{event, iteration, task};
use crate::{RowState, TokenState};

/// A node that does nothing but take its flows.
struct PassThrough;

impl Executor for PassThrough {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        lifecycle::finish(cx, at)
    }

    fn awaits(&self) -> TokenState {
        TokenState::Executing
    }
}

struct PlainParent;

impl Parent for PlainParent {}

pub(crate) fn executor(cx: ReadContext, at: ExecutionRef) -> &'static dyn Executor {
    use GatewayKind::{Complex, EventBased, Exclusive, Inclusive, Parallel};
    use SubProcessKind::{AdHoc, Embedded, Event, Transaction};
    match cx.tree.find(at.id) {
        Some(Execution { phase: Phase::Compensating(_), .. }) => return &Compensation,
        Some(Execution { state: ExecutorState::Job(_), .. }) if !at.role.is_callout() => {
            return &TaskExecutor;
        }
        _ => {}
    }
    match (at.role, at.node.element()) {
        (Role::Callout | Role::DetachedCallout, _) => &CalloutExecutor,
        (Role::PendingThrow, _) => &PendingThrowExecutor,
        (Role::Dormant, _) => &dormant::DormantExecutor,
        (Role::Listener, _) => &CatchEvent,
        (Role::Process(_), _) | (_, None) => &ProcessExecutor,
        (_, Some(Element::Activity(activity))) => match &activity.work {
            _ if !has_frame(at) => &Decorator,
            Work::SubProcess(it) => match it.kind {
                Embedded | Event | Transaction | AdHoc(_) => &SubProcess,
            },
            Work::Call(_) | Work::Receive { .. } if task::is_job(cx, at) => &TaskExecutor,
            Work::Call(_) => &CallActivity,
            Work::Receive { .. } => &CatchEvent,
            Work::Pass | Work::Script(_) | Work::Job(_) | Work::Send(_) | Work::User(_) => {
                &TaskExecutor
            }
        },
        (_, Some(Element::Event(it))) => match it.position {
            Position::Throw | Position::End => &ThrowEvent,
            Position::Catch if it.triggers.iter().any(event::is_awaited) => &CatchEvent,
            Position::Start | Position::Catch | Position::Boundary(_) => &PassThrough,
        },
        (_, Some(Element::Gateway(it))) => match it.kind {
            EventBased { .. } => &EventGateway,
            Exclusive | Parallel | Inclusive | Complex(_) => &PassThrough,
        },
    }
}

/// An execution's parent, with what that does about its children.
#[inline]
pub(crate) fn parent<'e>(
    cx: ReadContext<'e, '_>,
    child: ExecutionRef,
) -> StepResult<(&'static dyn Parent, ExecutionRef<'e>)> {
    let id = child.parent()?;
    let execution = cx.tree.get(id)?;
    let hooks: &dyn Parent = match (&execution.state, child.role) {
        _ if matches!(execution.phase, Phase::Compensating(_)) => &PlainParent,
        (ExecutorState::Activation(_), _) => &Decorator,
        (ExecutorState::Scope(scope), _) if scope.ad_hoc.is_some() => &AdHocSubProcess,
        (_, Role::Process(_)) => &CallActivity,
        _ => &PlainParent,
    };
    Ok((hooks, cx.resolve(id, execution)?))
}

/// Tells the parents around `from` of an event at `source`, innermost first, until one takes
/// charge. Returns that parent's child.
pub(crate) fn notify(
    cx: &mut StepContext,
    from: Id,
    source: Id,
    kind: EventKind,
) -> StepResult<Option<Id>> {
    let mut child = from;
    // Outside iterations no parent listens, and inside them only the decorator does.
    while let &Execution { enclosing, parent: Some(id), .. } = cx.tree.get(child)?
        && enclosing.in_iteration
    {
        if let Execution { state: ExecutorState::Activation(_), phase, .. } = cx.tree.get(id)?
            && !matches!(phase, Phase::Compensating(_))
            && Decorator.notify(cx, cx.locate(id)?, ChildEvent { child, source, kind })?
        {
            return Ok(Some(child));
        }
        child = id;
    }
    Ok(None)
}

/// Tells the iterations that end with `source` what had gone wrong there. They lie inside the first
/// execution around it that `survives`.
pub(crate) fn report_fault(
    cx: &mut StepContext,
    source: Id,
    survives: impl Fn(Id, &Execution) -> bool,
    (state, cause): (RowState, &str),
) -> StepResult {
    let ending = cx.tree.lineage(source).take_while(|(id, it)| !survives(*id, it));
    let iterations = ending.filter(|(_, it)| matches!(it.role, Role::Iteration(_)));
    let iterations: Vec<_> = iterations.map(|(id, _)| id).collect();
    iterations
        .into_iter()
        .try_for_each(|id| iteration::keep_fault(cx, cx.locate(id)?, state, cause))
}

/// Whether others like it are likely to follow.
pub(crate) fn is_one_of_many(at: ExecutionRef) -> bool {
    at.enclosing.in_iteration
}

/// A job has been handed out.
#[inline]
pub(crate) fn note_attempt(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    match at.role {
        Role::Iteration(_) => iteration::rows::note_start(cx, cx.locate(at.parent()?)?, at.id),
        _ => Ok(()),
    }
}

/// Whether the node's inputs and outputs are this execution's, and not its children's.
pub(crate) fn has_frame(at: ExecutionRef) -> bool {
    match at.role {
        Role::Token => at.node.activity().is_none_or(|it| it.marker().is_none()),
        role => !role.is_callout(),
    }
}

/// The node that compensates an execution as a whole.
pub(crate) fn compensation_handler(at: ExecutionRef) -> Option<NodeId> {
    let handler = at.node.compensation?;
    let is_for_all =
        at.process.declared().compensates_at_once && !at.process[handler].is_event_sub_process();
    (if is_for_all { at.role == Role::Token } else { has_frame(at) }).then_some(handler)
}

/// Whether a completed execution may be compensated.
pub(crate) fn is_compensable(execution: &Execution) -> bool {
    !matches!(&execution.state, ExecutorState::Activation(it) if it.has_terminated_any())
}

/// Whether its completed children are compensated side by side, whatever their nodes.
pub(crate) fn compensates_in_parallel(at: ExecutionRef) -> bool {
    if at.process.declared().compensates_at_once {
        return true;
    }
    !has_frame(at)
        && at.node.activity().and_then(|it| it.marker()).is_some_and(|it| it.is_parallel())
}

/// Takes the job that a queue's entry stands for out of that queue.
pub(crate) fn dequeue_job<'e>(
    cx: &mut StepContext<'e>,
    entry: Id,
    queue: &task::QueueKey,
) -> StepResult<ExecutionRef<'e>> {
    let mut at = cx.locate(entry)?;
    if at.role == Role::Dormant {
        at = dormant::wake_next_job(cx, at, queue)?;
    }
    if !has_frame(at) && !at.role.is_callout() {
        return iteration::next_job(cx, at);
    }
    job::unindex(cx, at)?;
    job::go_by(cx.tree, at.id, &queue.topic).map(|()| at)
}

/// Whether its next step would do nothing but start more of its own work.
pub(crate) fn is_only_to_start_more(execution: &Execution) -> bool {
    matches!(&execution.state, ExecutorState::Activation(it) if execution.phase == Phase::Working && it.is_steady())
}

/// Lets executions that only wait leave memory.
pub(crate) fn sweep(cx: &mut StepContext) -> StepResult {
    dormant::sweep(cx)
}

/// Keeps what this step has woken in memory for the next.
pub(crate) fn postpone_sweep(cx: &mut StepContext) {
    dormant::postpone_sweep(cx);
}

/// Brings back all that a dormant execution stands for.
pub(crate) fn wake_all(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    dormant::wake_all(cx, at).map(drop)
}

/// Brings back those of them that have something due.
pub(crate) fn wake_due(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    dormant::on_timer(cx, at)
}

/// Brings back the execution with this id, if it has left memory.
pub(crate) fn wake_by_id(cx: &mut StepContext, id: Id) -> StepResult {
    dormant::wake_by_id(cx, id)
}

/// Brings them back where the host must hear of each one's end, and says whether it did.
pub(crate) fn wake_for_teardown(cx: &mut StepContext, id: Id) -> StepResult<bool> {
    dormant::wake_for_teardown(cx, id)
}

/// Reads again and again, until all that has left memory and is wanted has been shown.
pub(crate) fn inspect<T>(cx: &mut StepContext, read: impl Fn(ReadContext) -> T) -> StepResult<T> {
    let mut inspection = dormant::Inspection::begin(cx.read());
    let outcome = loop {
        let answer = read(cx.read());
        match inspection.show_wanted(cx) {
            Ok(true) => {}
            shown => break shown.map(|_| answer),
        }
    };
    inspection.end(cx.tree).and(outcome)
}
