//! User tasks, open or not.

use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use thresher::TaskFilter;
use thresher::{Task, TaskState};
use utoipa::ToSchema;

use crate::access::Identity;
use crate::rest::problem::Result;
use crate::rest::search::{Filter, Filters, Items, Listed, Orders, Search};
use crate::rest::wire::{Stamp, text};
use crate::rest::{definition, task};
use crate::state::App;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct HistoricTask {
    id: String,
    name: String,
    task_definition_key: String,
    /// Who holds it, or held it when it closed.
    assignee: Option<String>,
    /// The account that completed it: the assignee, a service or an administrator.
    caller: Option<String>,
    process_instance_id: String,
    process_definition_id: String,
    process_definition_key: String,
    start_time: Stamp,
    end_time: Option<Stamp>,
    /// In milliseconds.
    duration: Option<i64>,
    /// `completed`, or `deleted` where it was withdrawn or ended in an error.
    delete_reason: Option<&'static str>,
    tenant_id: Option<String>,
}

impl HistoricTask {
    async fn of(app: &App, task: Task) -> Result<Self> {
        let definition = app.engine.definition(task.place.definition).await?;
        let (start_time, end_time) = (Stamp(task.created), task.closed.map(Stamp));
        Ok(Self {
            id: task.id.to_string(),
            name: task.title.to_string(),
            task_definition_key: task.place.element.to_string(),
            assignee: text(task.holder.as_ref()),
            caller: text(task.caller.as_ref()),
            process_instance_id: task.place.instance.to_string(),
            process_definition_id: definition::id_of(&definition),
            process_definition_key: definition::key_of(&definition),
            start_time,
            end_time,
            duration: end_time.map(|end| start_time.millis_until(end)),
            delete_reason: match task.state {
                TaskState::Open => None,
                TaskState::Completed => Some("completed"),
                _ => Some("deleted"),
            },
            tenant_id: definition.tenant().map(Into::into),
        })
    }
}

impl Listed for HistoricTask {
    const PATH: &str = "/history/task";
    const ABOUT: &str = "user tasks, open or not";
    const FILTERS: Filters<Self> = &[
        ("taskId", Filter::Id(|it| Some(&it.id))),
        ("taskName", Filter::Is(|it| Some(&it.name))),
        ("taskAssignee", Filter::Is(|it| it.assignee.as_deref())),
        ("taskDefinitionKey", Filter::Is(|it| Some(&it.task_definition_key))),
        ("taskDeleteReason", Filter::Is(|it| it.delete_reason)),
        ("processInstanceId", Filter::Id(|it| Some(&it.process_instance_id))),
        ("processDefinitionId", Filter::Is(|it| Some(&it.process_definition_id))),
        ("processDefinitionKey", Filter::Is(|it| Some(&it.process_definition_key))),
        ("processInstanceBusinessKey", Filter::Own("Only those of instances with this key.")),
        ("processVariables", Filter::Variables),
        ("finished", Filter::Only(|it| it.delete_reason.is_some())),
        ("unfinished", Filter::Only(|it| it.delete_reason.is_none())),
    ];
    const ORDERS: Orders<Self> = &[
        ("taskId", |a, b| a.id.cmp(&b.id)),
        ("taskName", |a, b| a.name.cmp(&b.name)),
        ("assignee", |a, b| a.assignee.cmp(&b.assignee)),
        ("startTime", |a, b| a.start_time.cmp(&b.start_time)),
        ("endTime", |a, b| a.end_time.cmp(&b.end_time)),
        ("duration", |a, b| a.duration.cmp(&b.duration)),
    ];

    fn tenant(&self) -> Option<&str> {
        self.tenant_id.as_deref()
    }

    async fn candidates<'a>(
        app: &'a App,
        asker: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let tasks = task::search::find(app, asker, search, filter(app, search).await?);
        Ok(tasks.and_then(|it| Self::of(app, it)).boxed())
    }

    async fn is_sorted(_: &App, search: &Search<Self>) -> Result<bool> {
        Ok(task::search::indexed_order(search).is_some())
    }

    async fn count(app: &App, asker: &Identity, search: &Search<Self>) -> Result<Option<u64>> {
        match task::search::is_exact(asker, search, &["finished", "unfinished"]) {
            true => Ok(Some(app.engine.count_tasks(&filter(app, search).await?).await?)),
            false => Ok(None),
        }
    }
}

async fn filter(app: &App, search: &Search<HistoricTask>) -> Result<TaskFilter> {
    let filter = task::search::filter(app, search).await?;
    let filter = if search.is_on("finished") { filter.closed() } else { filter };
    Ok(if search.is_on("unfinished") { filter.state(TaskState::Open) } else { filter })
}
