//! Jobs for code that the engine cannot run: a listener, or a call inside an expression.
//!
//! A callout is a child of the execution whose step needs it, on the same node. A notice is the
//! job of a listener whose element is being terminated; only its instance waits for it.

use thresher_data_plane::{Map, Name, Value};
use thresher_model::Work;
use thresher_model::expression::{Change, RESULT, Subject, TaskChange};

use crate::executor::task::{job, user};
use crate::machine::code::{self, Answer};
use crate::machine::prelude::*;
use crate::step_notes::Request;
use crate::{JobKind, TokenState};

/// The site of a failed call that a migration has taken out of the model.
pub(crate) const STALE_SITE: u64 = u64::MAX;

pub(crate) struct CalloutExecutor;

impl Executor for CalloutExecutor {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        match cx.tree.get(at.id)?.job()?.callee().is_some_and(|it| it.site == STALE_SITE) {
            true => teardown::terminate(cx, at.id),
            false => job::offer_callout(cx, at),
        }
    }

    fn awaits(&self) -> TokenState {
        TokenState::Waiting
    }

    fn cancel(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        if cx.tree.get(at.id)?.job().is_ok() {
            job::withdraw(cx, at)?;
        }
        if at.role == Role::DetachedCallout {
            return Ok(());
        }
        code::state(cx.tree, at.parent()?)?.is_waiting = false;
        cx.schedule(at.parent()?, Priority::Normal)
    }
}

/// Has an execution wait for the job that its step has asked for.
pub(crate) fn wait(cx: &mut StepContext, id: Id) -> StepResult {
    let request = cx.host.code.edit().request.take().ok_or(broken("a step waits for no job"))?;
    let node = cx.tree.get(id)?.node;
    spawn(cx, id, Execution::new(node, Role::Callout, Phase::Starting), request)?;
    code::state(cx.tree, id)?.is_waiting = true;
    Ok(())
}

/// Leaves a listener's job to the instance, unless that is ending too.
pub(crate) fn give_notice(cx: &mut StepContext, at: ExecutionRef, request: Request) -> StepResult {
    let instance = cx.tree.get(at.enclosing.instance)?;
    if instance.teardown != Teardown::None || at.id == at.enclosing.instance {
        tracing::warn!(topic = %request.callee.topic, "a listener gets no job, since its instance is cancelled");
        return Ok(());
    }
    spawn(
        cx,
        at.enclosing.instance,
        Execution::new(at.node_id, Role::DetachedCallout, Phase::Starting),
        request,
    )
}

fn spawn(cx: &mut StepContext, parent: Id, child: Execution, request: Request) -> StepResult {
    let Request { callee, inputs, reader, event } = request;
    // The job sees what the code would: also the frames that are not around the job.
    let is_around = |id: Id| cx.tree.lineage(parent).any(|(outer, _)| outer == id);
    let inner: Vec<_> =
        cx.tree.local_lineage(reader).take_while(|(id, _)| !is_around(*id)).collect();
    let slots = inner.iter().rev().flat_map(|(_, it)| it.frame.slots());
    let mut own: Map =
        slots.filter_map(|slot| Some((slot.name.clone(), slot.value.clone()?))).collect();
    let results = cx.tree.find(reader).and_then(code::pending_results);
    for (name, value) in results.into_iter().chain([&inputs]).flat_map(Map::iter) {
        own.insert(name.clone(), value.clone());
    }
    let mut callee = (*callee).clone();
    event.inspect(|event| callee.headers.insert("event", event.name()));
    let kind = if event.is_some() { JobKind::Listener } else { JobKind::Value };
    let state = ExecutorState::Job(job::JobState::of_callout(callee, kind, cx.agenda.step()));
    let id = cx.spawn(parent, Execution { state, ..child }, Priority::Normal)?;
    own.iter().try_for_each(|(name, value)| write::hold(cx.tree, id, name, value.clone()))
}

/// What a callout's results mean. Working that out changes nothing.
pub(crate) struct Results {
    value: Option<Value>,
    variables: Map,
    task: Vec<Change>,
}

pub(crate) fn read_results(
    cx: &StepContext,
    at: ExecutionRef,
    results: &Map,
) -> StepResult<Results> {
    let execution = cx.tree.get(at.id)?;
    let is_listener = execution.job()?.kind() == JobKind::Listener;
    let mut results = write::without_reserved_names(cx, at.id, results.clone());
    let value = if is_listener { None } else { results.remove(RESULT) };
    let value = value.map(|value| cx.evaluator(at.id).resident(value)).transpose()?;

    let parent = cx.tree.get(at.parent()?)?;
    let given =
        execution.frame.get(Subject::Task.name()).and_then(Value::as_map).filter(|_| is_listener);
    let mut task = Vec::new();
    if let Some(given) =
        given.filter(|_| at.role == Role::DetachedCallout || user::current(parent).is_some())
        && let Some(Value::Map(wanted)) =
            results.remove(Subject::Task.name()).map(Value::into_plain)
        && let Some(mut trial) = user::current(parent).cloned()
    {
        for (change, value) in task_changes(given, &wanted) {
            trial.change(change, &value, cx.now, cx.env.zone)?;
            task.push(Change::Task(change, value));
        }
    }
    // Workers often send their input back.
    let changed = results.iter().filter(|(name, value)| execution.frame.get(name) != Some(value));
    Ok(Results {
        value,
        variables: changed.map(|(name, it)| (Name::clone(name), it.clone())).collect(),
        task,
    })
}

fn task_changes(given: &Map, wanted: &Map) -> Vec<(TaskChange, Value)> {
    use TaskChange::{
        AddGroups, AddUsers, RemoveGroups, RemoveUsers, SetAssignee, SetDueDate, SetName,
        SetPriority,
    };
    let mut changes = Vec::new();
    for (key, value) in wanted.iter().filter(|(key, value)| given.get(key) != Some(value)) {
        let (old, new) = (given.get(key).cloned().unwrap_or_default(), value.clone());
        match key.as_str() {
            "assignee" => changes.push((SetAssignee, new)),
            "name" => changes.push((SetName, new)),
            "dueDate" => changes.push((SetDueDate, new)),
            "priority" => changes.push((SetPriority, new)),
            "candidateUsers" => changes.extend([(RemoveUsers, old), (AddUsers, new)]),
            "candidateGroups" => changes.extend([(RemoveGroups, old), (AddGroups, new)]),
            _ => {}
        }
    }
    changes
}

/// Ends a callout whose job is in no index, and lets the step that waited go on.
pub(crate) fn answer(cx: &mut StepContext, at: ExecutionRef, outcome: Results) -> StepResult {
    let Results { value, variables, task } = outcome;
    let (parent, job) = (cx.locate(at.parent()?)?, cx.tree.get(at.id)?.job()?);
    let (site, kind) = (job.callee().map_or(0, |callee| callee.site), job.kind());
    let execution = cx.tree.edit(at.id)?;
    (execution.state, execution.phase, execution.step_count) =
        (ExecutorState::Idle, Phase::Completed, StepCount::AFTER_WAIT);
    teardown::terminate(cx, at.id)?;

    // The worker of a script task's call may as well do the whole task.
    let is_script =
        matches!(parent.node.work(), Some(Work::Script(_))) && dispatch::has_frame(parent);
    if is_script
        && kind == JobKind::Value
        && value.is_none()
        && cx.tree.get(parent.id)?.phase == Phase::Starting
    {
        return lifecycle::complete(cx, parent, variables);
    }
    let writes = variables.iter().map(|(name, value)| Change::Set(name.clone(), value.clone()));
    writes.chain(task).try_for_each(|change| code::apply(cx, parent, change))?;
    if at.role == Role::Callout {
        let value = value.unwrap_or_default();
        cx.tree.estimate_write(|backlog| backlog.add(value.weight()));
        cx.tree.edit(parent.id)?.step_count = StepCount::AFTER_WAIT;
        code::state(cx.tree, parent.id)?.answers.push(Answer { site, value, is_used: false });
    }
    Ok(())
}
