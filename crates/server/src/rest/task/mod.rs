//! User tasks, as far as the one who asks may see them.

pub(super) mod actions;
pub(super) mod comments;
pub(super) mod forms;
pub(super) mod people;
pub(super) mod search;
pub(super) mod variables;

use std::cmp::Ordering;
use std::future::ready;

use axum::Extension;
use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use thresher::{Map, TaskId, TaskState, User};
use utoipa::ToSchema;

use super::lists::Loader;
use super::problem::{Problem, Result};
use super::search::{Filter, Filters, Items, Listed, Orders, Search, source};
use super::wire::{Id, Null, Stamp, text};
use super::{definition, instance};
use crate::access::{Identity, Role};
use crate::form::{self, Form};
use crate::memory::Json;
use crate::state::App;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Task {
    id: String,
    name: String,
    description: Option<String>,
    /// Who holds it.
    assignee: Option<String>,
    created: Stamp,
    due: Option<Stamp>,
    priority: i64,
    form_key: Option<String>,
    /// The id of its element.
    task_definition_key: String,
    execution_id: String,
    process_instance_id: String,
    process_definition_id: String,
    suspended: bool,
    task_state: &'static str,
    /// Who has delegated it.
    owner: Option<String>,
    follow_up: Null,
    last_updated: Null,
    /// `PENDING` or `RESOLVED`, once it has been delegated.
    delegation_state: Option<&'static str>,
    parent_task_id: Null,
    case_definition_id: Null,
    case_execution_id: Null,
    case_instance_id: Null,
    camunda_form_ref: Null,
    tenant_id: Option<String>,
    /// The nearest iteration that it is, or is in.
    ordinal: Option<u64>,
    #[serde(skip)]
    process_definition_key: String,
    #[serde(skip)]
    task_id: TaskId,
}

/// A text of the model, with its expressions evaluated if they can be.
async fn filled_in(app: &App, task: TaskId, written: Option<String>) -> Result<Option<String>> {
    let Some(template) = written.as_ref().filter(|it| form::has_expression(it)) else {
        return Ok(written);
    };
    let seen = source::entry(task.root(), app.engine.paged_variables_at(task).await)?;
    Ok(text(form::evaluated(template, &seen.unwrap_or_default()).as_ref()).or(written))
}

impl Task {
    async fn of(app: &App, task: thresher::Task) -> Result<Self> {
        let definition = app.engine.definition(task.place.definition).await?;
        let node = definition::node_of(&definition, &task.place.element);
        let description = node.and_then(|it| it.activity()?.documentation.as_ref());
        let form_key = form::key_of_task(node);
        Ok(Self {
            id: task.id.to_string(),
            name: task.title.to_string(),
            description: text(description),
            assignee: text(task.holder.as_ref()),
            created: Stamp(task.created),
            due: task.due.map(Stamp),
            priority: task.priority.unwrap_or(thresher::Task::USUAL_PRIORITY),
            form_key: text(form_key),
            task_definition_key: task.place.element.to_string(),
            execution_id: task.id.to_string(),
            process_instance_id: task.place.instance.to_string(),
            process_definition_id: definition::id_of(&definition),
            suspended: false,
            task_id: task.id,
            task_state: "Created",
            owner: text(task.delegation.as_ref().and_then(|it| it.owner.as_ref())),
            follow_up: Null,
            last_updated: Null,
            delegation_state: task
                .delegation
                .as_ref()
                .map(|it| if it.is_resolved { "RESOLVED" } else { "PENDING" }),
            parent_task_id: Null,
            case_definition_id: Null,
            case_execution_id: Null,
            case_instance_id: Null,
            camunda_form_ref: Null,
            tenant_id: definition.tenant().map(Into::into),
            ordinal: task.place.ordinal(),
            process_definition_key: definition::key_of(&definition),
        })
    }
}

/// With the groups that the users file gives them.
fn user_named(app: &App, name: &str) -> User {
    let known = app.access.identity(name).ok().and_then(|it| it.user().cloned());
    known.unwrap_or_else(|| app.access.user(name, []))
}

impl Listed for Task {
    const PATH: &str = "/task";
    const ABOUT: &str = "open user tasks, oldest first; for a user, those they are eligible for";
    const FILTERS: Filters<Self> = &[
        ("taskId", Filter::Id(|it| Some(&it.id))),
        ("processInstanceId", Filter::Id(|it| Some(&it.process_instance_id))),
        ("processInstanceIdIn", Filter::IdIn(|it| Some(&it.process_instance_id))),
        ("processInstanceBusinessKey", Filter::Own("Only those of instances with this key.")),
        ("processDefinitionId", Filter::Is(|it| Some(&it.process_definition_id))),
        ("processDefinitionKey", Filter::Is(|it| Some(&it.process_definition_key))),
        ("processDefinitionKeyIn", Filter::In(|it| Some(&it.process_definition_key))),
        ("executionId", Filter::Id(|it| Some(&it.execution_id))),
        ("taskDefinitionKey", Filter::Is(|it| Some(&it.task_definition_key))),
        ("taskDefinitionKeyIn", Filter::In(|it| Some(&it.task_definition_key))),
        ("name", Filter::IsInAnyCase(|it| Some(&it.name))),
        ("nameLike", Filter::LikeInAnyCase(|it| Some(&it.name))),
        ("assignee", Filter::Is(|it| it.assignee.as_deref())),
        ("assigneeIn", Filter::In(|it| it.assignee.as_deref())),
        ("owner", Filter::Is(|it| it.owner.as_deref())),
        ("delegationState", Filter::OneOf(&["PENDING", "RESOLVED"], |it| it.delegation_state)),
        ("priority", Filter::Number(Ordering::is_eq, |it| it.priority)),
        ("minPriority", Filter::Number(Ordering::is_ge, |it| it.priority)),
        ("maxPriority", Filter::Number(Ordering::is_le, |it| it.priority)),
        ("assigned", Filter::Only(|it| it.assignee.is_some())),
        ("unassigned", Filter::Only(|it| it.assignee.is_none())),
        ("candidateUser", Filter::Own("Only those offered to this user or their groups.")),
        ("candidateGroup", Filter::Own("Only those that are offered to this group.")),
        ("candidateGroups", Filter::OwnList("Only those offered to one of these groups.")),
        ("includeAssignedTasks", Filter::OwnFlag("Candidates' tasks that somebody holds, too.")),
        ("processVariables", Filter::Variables),
        ("createdBefore", Filter::Before(|it| Some(it.created))),
        ("createdAfter", Filter::After(|it| Some(it.created))),
        ("dueBefore", Filter::Before(|it| it.due)),
        ("dueAfter", Filter::After(|it| it.due)),
        ("active", Filter::Only(|it| !it.suspended)),
        ("suspended", Filter::Only(|it| it.suspended)),
    ];
    const ORDERS: Orders<Self> = &[
        ("id", |a, b| a.id.cmp(&b.id)),
        ("instanceId", |a, b| a.process_instance_id.cmp(&b.process_instance_id)),
        ("name", |a, b| a.name.cmp(&b.name)),
        ("assignee", |a, b| a.assignee.cmp(&b.assignee)),
        ("created", |a, b| a.created.cmp(&b.created)),
        ("dueDate", |a, b| a.due.cmp(&b.due)),
        ("priority", |a, b| a.priority.cmp(&b.priority)),
    ];

    fn tenant(&self) -> Option<&str> {
        self.tenant_id.as_deref()
    }

    fn lacks(&self, order: &str) -> bool {
        order == "dueDate" && self.due.is_none()
    }

    async fn candidates<'a>(
        app: &'a App,
        asker: &'a Identity,
        search: &'a Search<Self>,
    ) -> Result<Items<'a, Self>> {
        let candidate = search.text("candidateUser").map(|name| user_named(app, name));
        let is_wanted = move |task: &thresher::Task| {
            let has_group = |group: &str| task.groups.iter().any(|it| it == group);
            let offers = [
                candidate.as_ref().map(|user| task.names_somebody() && task.admits(user)),
                search.text("candidateGroup").map(has_group),
                search.list("candidateGroups").map(|groups| groups.iter().any(|it| has_group(it))),
            ];
            let is_free = task.holder.is_none() || search.is_on("includeAssignedTasks");
            ready(offers.into_iter().flatten().all(|it| it && is_free))
        };
        let tasks = search::find(app, asker, search, search::open_tasks(app, asker, search).await?);
        let of = move |task| async move {
            let mut task = Self::of(app, task).await?;
            task.suspended = search.tests_suspension()
                && instance::is_suspended(app, task.task_id.root()).await?;
            Ok(task)
        };
        Ok(tasks.try_filter(is_wanted).and_then(of).boxed())
    }

    async fn is_sorted(_: &App, search: &Search<Self>) -> Result<bool> {
        Ok(search::indexed_order(search).is_some())
    }

    async fn count(app: &App, asker: &Identity, search: &Search<Self>) -> Result<Option<u64>> {
        let indexed = [
            "createdAfter",
            "createdBefore",
            "dueAfter",
            "dueBefore",
            "candidateGroup",
            "candidateGroups",
        ];
        if !search::is_exact(asker, search, &indexed) {
            return Ok(None);
        }
        Ok(Some(app.engine.count_tasks(&search::open_tasks(app, asker, search).await?).await?))
    }

    async fn load(&mut self, app: &App, _: &mut Loader<'_>) -> Result<()> {
        self.description = filled_in(app, self.task_id, self.description.take()).await?;
        self.form_key = filled_in(app, self.task_id, self.form_key.take()).await?;
        self.suspended = instance::is_suspended(app, self.task_id.root()).await?;
        Ok(())
    }
}

/// A task in any state, if it is the asker's business.
async fn visible(app: &App, asker: &Identity, id: TaskId) -> Result<thresher::Task> {
    let task = app.engine.task(id).get().await?;
    match asker.may_see(&task) {
        true => Ok(task),
        false => {
            Err(Problem::forbidden(format!("task {id} is not offered to you or a group of yours")))
        }
    }
}

async fn open(app: &App, asker: &Identity, id: TaskId) -> Result<thresher::Task> {
    let task = visible(app, asker, id).await?;
    match task.state {
        TaskState::Open => Ok(task),
        TaskState::Withdrawn => Err(Problem::withdrawn(format!("task {id} was withdrawn"))),
        _ => Err(Problem::not_found(format!("task {id} is done already"))),
    }
}

/// An open task's form, and the variables that it sees.
struct TaskData {
    fields: form::Fields,
    seen: Map,
    is_repeated: bool,
    shows_hidden: bool,
}

impl TaskData {
    async fn of(app: &App, caller: &Identity, task: &thresher::Task) -> Result<Self> {
        let definition = app.engine.definition(task.place.definition).await?;
        let seen = app.engine.paged_variables_at(task.id).await?;
        Ok(Self {
            fields: form::Fields::of_task(&app.engine, &definition, &task.place.element, &seen)
                .await?,
            seen,
            is_repeated: task.activity.is_some(),
            shows_hidden: caller.has(Role::Administrator),
        })
    }

    async fn to_answer(app: &App, caller: &Identity, task: &thresher::Task) -> Result<Self> {
        let mut data = Self::of(app, caller, task).await?;
        data.fields.load_lists(&app.engine, &mut data.seen).await?;
        Ok(data)
    }

    async fn read(app: &App, caller: &Identity, id: TaskId) -> Result<Self> {
        Self::of(app, caller, &open(app, caller, id).await?).await
    }

    fn form(&self) -> Form<'_> {
        Form { fields: &self.fields, seen: &self.seen, is_repeated: self.is_repeated }
    }

    /// Holds answers against their fields. An administrator's may be of any kind.
    fn check(&self, caller: &Identity, answers: &mut Map) -> Result<()> {
        if !caller.has(Role::Administrator) {
            self.form().convert(answers)?;
        }
        Ok(self.form().check(answers)?)
    }

    /// The other tasks of a loop or a fan-out have the same form, which no answer may loosen.
    fn check_rules_stay(&self, caller: &Identity, answers: &Map) -> Result<()> {
        let mut changed = answers.iter().filter(|(name, it)| self.seen.get(name) != Some(it));
        match changed.find(|(name, _)| self.fields.is_governed_by(name)) {
            Some((name, _)) if self.is_repeated && !caller.has(Role::Administrator) => {
                Err(Problem::invalid(format!("the form does not let `{name}` be changed")))
            }
            _ => Ok(()),
        }
    }

    /// Those of some variables that the caller may see.
    fn shown(&self, variables: &Map) -> Map {
        match self.shows_hidden {
            true => variables.clone(),
            false => Form { seen: variables, ..self.form() }.shown(),
        }
    }

    fn variables(&self) -> Map {
        self.shown(&self.seen)
    }
}

/// One open user task.
#[utoipa::path(get, path = "/task/{id}", responses((status = 200, body = Task)))]
pub(super) async fn get(
    app: App,
    Extension(asker): Extension<Identity>,
    Id(id): Id<TaskId>,
) -> Result<Json<Task>> {
    let mut task = Task::of(&app, open(&app, &asker, id).await?).await?;
    task.load(&app, &mut Loader::new(&app.engine)).await?;
    Ok(Json(task))
}
