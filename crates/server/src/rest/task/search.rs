//! Finding the tasks of a list through the engine's indexes.

use futures_util::{StreamExt, TryStreamExt};
use thresher::{Direction, Task, TaskFilter, TaskOrder, TaskState};

use super::user_named;
use crate::access::{Identity, Role};
use crate::form;
use crate::rest::problem::Result;
use crate::rest::search::{Items, Listed, Requirement, Search, source};
use crate::state::App;

pub(in crate::rest) fn indexed_order<T: Listed>(
    search: &Search<T>,
) -> Option<(TaskOrder, Direction)> {
    match search.order().filter(|_| search.instance().is_none())? {
        ("created" | "startTime", direction) => Some((TaskOrder::Creation, direction)),
        ("dueDate", direction) => Some((TaskOrder::Due, direction)),
        ("priority", direction) => Some((TaskOrder::Priority, direction)),
        _ => None,
    }
}

/// What the lists of open tasks and of all have in common.
pub(in crate::rest) async fn filter<T: Listed>(
    app: &App,
    search: &Search<T>,
) -> Result<TaskFilter> {
    let holder = search.text("assignee").or(search.text("taskAssignee"));
    let mut filter = holder.into_iter().fold(TaskFilter::default(), TaskFilter::holder);
    filter = search.instance().into_iter().fold(filter, TaskFilter::in_tree);
    filter = search.text("processDefinitionKey").into_iter().fold(filter, TaskFilter::process);
    filter = search.text("taskDefinitionKey").into_iter().fold(filter, TaskFilter::element);
    filter = search
        .text("processInstanceBusinessKey")
        .into_iter()
        .fold(filter, TaskFilter::business_key);
    filter = search.definition(app).await?.into_iter().fold(filter, TaskFilter::definition);
    filter = search.requirements(app).await?.into_iter().fold(filter, Requirement::on_tasks);
    if let Some(task) = search
        .text("taskId")
        .and_then(|id| id.parse::<thresher::TaskId>().ok())
        .filter(|_| search.order().is_none())
    {
        filter = filter.in_tree(task.root());
    }
    Ok(indexed_order(search)
        .into_iter()
        .fold(filter, |filter, (order, direction)| filter.sorted(order, direction)))
}

pub(super) async fn open_tasks(
    app: &App,
    asker: &Identity,
    search: &Search<super::Task>,
) -> Result<TaskFilter> {
    let mut filter = filter(app, search).await?.state(TaskState::Open);
    filter = search
        .period("createdAfter", "createdBefore")
        .into_iter()
        .fold(filter, TaskFilter::created);
    filter = search.period("dueAfter", "dueBefore").into_iter().fold(filter, TaskFilter::due);
    if !search.is_on("includeAssignedTasks") {
        let groups =
            ["candidateGroup", "candidateGroups"].into_iter().filter_map(|it| search.list(it));
        filter = groups.fold(filter, TaskFilter::candidate_groups);
        let candidate = search.text("candidateUser").map(|name| user_named(app, name));
        filter = candidate.iter().fold(filter, TaskFilter::offered_to);
    }
    // Who asks for them in one of these ways also gets the tasks that a colleague has claimed.
    let names = ["processInstanceBusinessKey", "taskId", "assignee"];
    let wants_claimed = search.instance().is_some()
        || names.iter().any(|name| search.text(name).is_some())
        || search.list("processInstanceIdIn").is_some()
        || search.is_on("includeAssignedTasks");
    Ok(asker
        .confined_to()
        .filter(|_| !wants_claimed)
        .into_iter()
        .fold(filter, TaskFilter::offered_to))
}

/// Whether the engine's filter admits just what the list would, given the list's `own` exact filters.
pub(in crate::rest) fn is_exact<T: Listed>(
    asker: &Identity,
    search: &Search<T>,
    own: &[&str],
) -> bool {
    let common = ["processDefinitionKey", "processDefinitionId", "taskDefinitionKey"];
    match asker.has(Role::Administrator) {
        true => search.has_only(
            &[own, &common, &["processInstanceBusinessKey", "processVariables"]].concat(),
        ),
        false => search.has_only(&[own, &common].concat()) && search.conditions.is_empty(),
    }
}

/// Those that the asker may see, and may search in this way.
pub(in crate::rest) fn find<'a, T: Listed>(
    app: &'a App,
    asker: &'a Identity,
    search: &'a Search<T>,
    filter: TaskFilter,
) -> Items<'a, Task> {
    let if_allowed = move |task: Task| async move {
        if !asker.may_see(&task) {
            return Ok(None);
        }
        for condition in search.conditions.iter().filter(|_| !asker.has(Role::Administrator)) {
            if form::hides(&app.engine, &task, &condition.name).await? {
                return Ok(None);
            }
        }
        Ok(Some(task))
    };
    source::tasks(&app.engine, filter).try_filter_map(if_allowed).boxed()
}
