//! A user task with listeners. It is offered after those of its creation, and stays open until
//! those of its completion have gone through.

use thresher_data_plane::{Map, Name, Timestamp, Value, Zone};
use thresher_model::ListenerEvent::{Assignment, Complete, Create, Update};
use thresher_model::expression::TaskChange;
use thresher_model::{MAX_NAME, Work};

use super::job_settings;
use super::user::{self, MAX_CANDIDATES, UserTaskState, is_blank};
use crate::executor::task::listeners::{self, TaskProgress, task_progress};
use crate::machine::prelude::*;
use crate::{IncidentState, Principal, RefusalKind, TaskAction, TaskState};

fn progress(execution: &Execution) -> Option<&TaskProgress> {
    execution.code.as_ref()?.listeners.task.as_deref()
}

/// An execution's user task, offered or about to be.
pub(crate) fn current(execution: &Execution) -> Option<&UserTaskState> {
    execution.user_task().ok().or_else(|| progress(execution)?.draft.as_ref())
}

/// The task as its listeners leave it.
pub(super) fn create(
    cx: &mut StepContext,
    at: ExecutionRef,
    evaluate: impl FnOnce(&StepContext) -> StepResult<UserTaskState>,
) -> StepResult<UserTaskState> {
    if current(cx.tree.get(at.id)?).is_none() {
        let draft = Some(evaluate(cx)?);
        let is_heard = !listeners::are_skipped_at_start(cx.tree.get(at.id)?);
        let events = is_heard.then_some(Create).into_iter().collect();
        *task_progress(cx.tree, at.id)? = TaskProgress { events, draft, ..TaskProgress::default() };
    }
    while let Some(event) = listeners::run_task_event(cx, at)? {
        let progress = task_progress(cx.tree, at.id)?;
        if event == Create && progress.draft.as_ref().is_some_and(|task| task.holder.is_some()) {
            progress.events.push_back(Assignment);
        }
    }
    task_progress(cx.tree, at.id)?.draft.take().ok_or(broken("a user task has no draft"))
}

pub(super) fn resume(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    while let Some(event) = listeners::run_task_event(cx, at)? {
        if event == Complete {
            let by = task_progress(cx.tree, at.id)?
                .completer
                .take()
                .ok_or(broken("a user task has no completer"))?;
            let results = std::mem::take(&mut cx.tree.edit(at.id)?.payload);
            return user::complete(cx, at, &by, results);
        }
    }
    Ok(())
}

/// Takes an action that is allowed. `perform` does it as for a task without listeners.
pub(super) fn act(
    cx: &mut StepContext,
    at: ExecutionRef,
    by: &Principal,
    action: TaskAction,
    perform: impl FnOnce(&mut StepContext, TaskAction) -> CommandResult,
) -> CommandResult {
    let execution = cx.tree.get(at.id)?;
    let holder = execution.user_task()?.holder.clone();
    let events = progress(execution).map(|it| it.events.clone()).unwrap_or_default();
    let mut callouts = cx.tree.children(at.id).filter(|(_, child)| child.role == Role::Callout);
    let has_failed =
        execution.incident.is_some() || callouts.any(|(_, child)| child.incident.is_some());
    drop(callouts);
    let is_stuck_completing = has_failed && events.front() == Some(&Complete);
    if events.contains(&Complete) && !is_stuck_completing {
        let id = cx.tree.global_id(at.id);
        return Err(RefusalKind::Closed
            .because(format!("task {id} is being completed, and waits for a listener")));
    }
    if let TaskAction::Complete(results) = &action {
        write::check_sizes(results)?;
        if events.is_empty() || is_stuck_completing {
            listeners::try_completion(cx, at, results)?;
        }
    } else if let TaskAction::Throw(error) = &action {
        write::check_sizes(&error.variables)?;
    }
    if is_stuck_completing || matches!(action, TaskAction::Throw(_)) {
        give_up(cx, at, matches!(action, TaskAction::Throw(_)))?;
    }
    match action {
        TaskAction::Complete(results) if !events.is_empty() || listeners::has(at, Complete) => {
            cx.tree.estimate_write(|backlog| {
                results.iter().for_each(|(_, value)| backlog.add_shared(value))
            });
            cx.tree.edit(at.id)?.payload = results;
            let progress = task_progress(cx.tree, at.id)?;
            progress.events.push_back(Complete);
            progress.completer = Some(by.clone());
        }
        other => {
            perform(cx, other)?;
            let task = cx.tree.find(at.id).and_then(|it| it.user_task().ok());
            if task.is_none_or(|task| task.holder == holder) {
                return Ok(());
            }
            let heard = [Update, Assignment].into_iter().filter(|event| listeners::has(at, *event));
            task_progress(cx.tree, at.id)?.events.extend(heard);
        }
    }
    Ok(cx.schedule(at.id, Priority::Normal)?)
}

/// Drops the listeners that have yet to run, with their job and their incident.
fn give_up(cx: &mut StepContext, at: ExecutionRef, is_closing: bool) -> StepResult {
    incident::close(cx, at, IncidentState::Cancelled)?;
    let scheduled = cx.tree.get(at.id)?.scheduled;
    teardown::terminate_children(cx, at.id, |_, child| child.role == Role::Callout)?;
    *task_progress(cx.tree, at.id)? = TaskProgress::default();
    let execution = cx.tree.edit(at.id)?;
    execution.payload = Map::new();
    if is_closing {
        // The end of a callout has its parent take a step, which would offer the task again.
        execution.scheduled = scheduled;
    }
    Ok(())
}

/// Makes a listener's change.
pub(crate) fn change(
    cx: &mut StepContext,
    at: ExecutionRef,
    change: TaskChange,
    value: &Value,
) -> StepResult {
    let (now, zone) = (cx.now, cx.env.zone);
    let Ok(mut task) = cx.tree.get(at.id)?.user_task().cloned() else {
        let draft = task_progress(cx.tree, at.id)?.draft.as_mut();
        return draft.map_or(Ok(()), |draft| draft.change(change, value, now, zone));
    };
    let former = task.named();
    task.change(change, value, now, zone)?;
    // The host takes it out of every list that it was in, and puts it into those that it now belongs in.
    emit::task(cx, at, TaskState::Withdrawn, None, former)?;
    dispatch::notify(cx, at.id, at.id, EventKind::HolderChanged(task.holder.as_ref()))?;
    *cx.tree.edit(at.id)?.user_task_mut()? = task;
    emit::task(cx, at, TaskState::Open, None, Vec::new())
}

fn name(value: &Value) -> StepResult<Option<Name>> {
    match value.plain() {
        Value::List(_) | Value::Map(_) => failed(format!("{} is no name", value.kind())),
        _ if is_blank(value) => Ok(None),
        other => match other.to_string().trim() {
            text if text.len() > MAX_NAME => {
                failed(format!("a name is longer than the limit of {MAX_NAME} bytes"))
            }
            text => Ok(Some(text.into())),
        },
    }
}

impl UserTaskState {
    pub(crate) fn change(
        &mut self,
        change: TaskChange,
        value: &Value,
        now: Timestamp,
        zone: Zone,
    ) -> StepResult {
        let names = || -> StepResult<Vec<Name>> {
            let all = value.as_list().map_or(std::slice::from_ref(value), |list| list);
            if all.len() > MAX_CANDIDATES {
                return failed(format!(
                    "there are more candidates than the limit of {MAX_CANDIDATES}"
                ));
            }
            all.iter().filter_map(|it| name(it).transpose()).collect()
        };
        let is_of_users = matches!(change, TaskChange::AddUsers | TaskChange::RemoveUsers);
        let candidates = if is_of_users { &mut self.users } else { &mut self.groups };
        match change {
            TaskChange::SetAssignee => (self.assignee, self.holder) = (name(value)?, name(value)?),
            TaskChange::SetName => self.title = name(value)?,
            TaskChange::SetPriority => self.priority = job_settings::as_priority(value)?,
            TaskChange::SetDueDate => {
                let due = (!is_blank(value)).then(|| thresher_model::due_date(value, now, zone));
                self.due = due
                    .transpose()
                    .or_else(|why| failed(format!("the due date cannot be set: {why}")))?;
            }
            TaskChange::AddUsers | TaskChange::AddGroups => {
                let mut seen: std::collections::BTreeSet<_> = candidates.iter().cloned().collect();
                candidates.extend(names()?.into_iter().filter(|name| seen.insert(name.clone())));
                if candidates.len() > MAX_CANDIDATES {
                    return failed(format!(
                        "there are more candidates than the limit of {MAX_CANDIDATES}"
                    ));
                }
            }
            TaskChange::RemoveUsers | TaskChange::RemoveGroups => {
                let removed: std::collections::BTreeSet<_> = names()?.into_iter().collect();
                candidates.retain(|name| !removed.contains(name));
            }
        }
        Ok(())
    }

    /// What a listener reads of it, under Camunda 7's names.
    pub(crate) fn properties(&self, at: ExecutionRef) -> Map {
        let declared =
            if let Some(Work::User(task)) = at.node.work() { task.priority } else { None };
        let list = |names: &[Name]| Value::List(names.iter().cloned().collect());
        Map::from_iter([
            ("assignee", Value::from(self.holder.clone())),
            ("candidateUsers", list(&self.users)),
            ("candidateGroups", list(&self.groups)),
            ("name", self.title.as_ref().or(at.node.name()).cloned().into()),
            ("description", at.node.activity().and_then(|it| it.documentation.clone()).into()),
            ("dueDate", self.due.into()),
            ("createTime", self.created.into()),
            ("priority", self.priority.or(declared).into()),
            ("taskDefinitionKey", at.node.id.clone().into()),
        ])
    }
}
