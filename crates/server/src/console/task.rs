//! One user task: claiming it, answering it, and learning that it has closed.

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Form};
use maud::{Markup, html};
use serde::Deserialize;
use thresher::model::Eligibility;
use thresher::{Engine, ErrorKind, Map, Principal, Task, TaskId, TaskState};

use super::form::{self, Answers};
use super::models::node;
use super::page::{Page, Refusal, Result, Section, done};
use super::parts::once;
use super::parts::{action, alert, empty, instance_address, main_action};
use super::session::Visitor;
use super::words::abridged;
use super::{Console, inbox, variables};
use crate::form as rules;

/// A task that its visitor may see, with what its model says.
struct Visit {
    engine: Engine,
    visitor: Visitor,
    task: Task,
    seen: Map,
    fields: rules::Fields,
    instructions: Option<String>,
}

impl Visit {
    async fn new(Console { engine, .. }: Console, visitor: Visitor, id: TaskId) -> Result<Self> {
        let task = engine.task(id).get().await?;
        if !visitor.identity.may_see(&task) {
            // As if there were none, so that ids tell nothing.
            return Err(Refusal::new(StatusCode::NOT_FOUND, format!("there is no task {id}")));
        }
        let definition = engine.definition(task.place.definition).await?;
        let node = node(definition.process(), &task.place.element);
        let instructions = node.and_then(|it| it.activity()?.documentation.as_ref());
        let (task, seen) = Self::read(&engine, task).await?;
        let filled_in = |text: &str| rules::evaluated(text, &seen).unwrap_or_else(|| text.into());
        let instructions = instructions.map(|text| abridged(filled_in(text), 4000));
        let fields =
            rules::Fields::of_task(&engine, &definition, &task.place.element, &seen).await?;
        Ok(Self { engine, visitor, task, seen, fields, instructions })
    }

    /// Reads what a task sees, or else how it has closed.
    async fn read(engine: &Engine, task: Task) -> Result<(Task, Map)> {
        Ok(match engine.paged_variables_at(task.id).await {
            Err(error) if error.kind() == ErrorKind::Unknown => {
                (engine.task(task.id).get().await?, Map::new())
            }
            seen => (task, seen?),
        })
    }

    fn address(&self) -> String {
        format!("/console/tasks/{}", self.task.id)
    }

    fn form(&self) -> rules::Form<'_> {
        rules::Form {
            fields: &self.fields,
            seen: &self.seen,
            is_repeated: self.task.activity.is_some(),
        }
    }

    fn has_form(&self) -> bool {
        let (holder, person) = (self.task.holder.as_ref(), self.visitor.person());
        let can_claim = holder.is_none() && person.is_some_and(|it| self.task.admits(it));
        let is_administrator = matches!(self.visitor.principal(), Principal::Administrator(_));
        let may_answer = is_administrator || person.is_some_and(|it| holder == Some(&it.name));
        self.task.state == TaskState::Open && may_answer && !can_claim
    }

    fn shown(&self) -> Map {
        if self.visitor.is_operator() { self.seen.clone() } else { self.form().shown() }
    }

    async fn complete(&self, answers: &Answers) -> Result<()> {
        let mut seen = self.seen.clone();
        self.fields.load_lists(&self.engine, &mut seen).await?;
        // Where the model says what is asked, nothing else can be set.
        let results = match self.fields.is_empty() {
            // The engine says how it has closed.
            _ if self.task.state != TaskState::Open => Map::new(),
            true => form::read_json(answers)?.answering(&self.seen),
            false => form::read(rules::Form { seen: &seen, ..self.form() }, answers)?,
        };
        Ok(self.engine.task(self.task.id).by(self.visitor.principal()).complete(results).await?)
    }

    /// Shows the task as it now is, after an action on it was refused.
    async fn explain(mut self, refusal: Refusal, answers: Option<&Answers>) -> Result<Response> {
        self.task = self.engine.task(self.task.id).get().await?;
        let status =
            if self.task.state == TaskState::Open { refusal.status } else { StatusCode::CONFLICT };
        Ok(self.page(answers, Some(&refusal)).await?.status(status).into_response())
    }

    async fn page(self, answers: Option<&Answers>, fault: Option<&Refusal>) -> Result {
        let (task, title) = (&self.task, inbox::title(&self.task));
        let standing = match task.activity {
            Some(activity) => inbox::standing(&self.engine, activity).await?,
            None => None,
        };
        let content = html! {
            header.title {
                div {
                    h1 { (title) }
                    p.facts {
                        (inbox::facts(&self.engine, &self.visitor, task).await?)
                        @if self.visitor.is_operator() {
                            @let instance = task.place.instance;
                            span { a href=(instance_address(instance)) { "Instance #" (instance.short()) } }
                        }
                    }
                }
            }
            #standing role="status" {
                @if let Some(standing) = standing { p.lead { (standing) } }
                @if task.state != TaskState::Open { section.card { (self.closure(answers.is_some())) } }
            }
            @if task.state == TaskState::Open {
                // An update leaves a form alone, since it may hold what was typed.
                #work data-keep[self.has_form() || fault.is_some()] {
                    (alert(fault.map(Refusal::for_form).as_deref()))
                    .columns {
                        section.card { (self.work(answers, fault)) }
                        @let shown = self.shown();
                        @if !shown.is_empty() { section.card { h2 { "Details" } (variables::list(&shown, variables::Owner::Task(task.id))) } }
                    }
                }
            }
        };
        let page = Page::new(Section::Inbox, &title, content).with_answers(self.has_form());
        Ok(if task.state == TaskState::Open { page.live_from(self.address()) } else { page })
    }

    /// The form, or what stands between the visitor and the form.
    fn work(&self, answers: Option<&Answers>, fault: Option<&Refusal>) -> Markup {
        let (task, address, person) = (&self.task, self.address(), self.visitor.person());
        let holds = person.is_some_and(|it| task.holder.as_ref() == Some(&it.name));
        let is_administrator = matches!(self.visitor.principal(), Principal::Administrator(_));
        let can_claim = task.holder.is_none() && person.is_some_and(|it| task.admits(it));
        let first = form::first_answers(self.form());
        let has_candidates = !task.users.is_empty() || !task.groups.is_empty();
        let can_release = task.assignee.is_none()
            || (has_candidates && task.eligibility == Eligibility::AssigneeAndCandidates);
        let answers = answers.unwrap_or(&first);
        html! {
            header {
                h2 { "Your answer" }
                @if task.holder.is_some() && can_release && (holds || is_administrator) {
                    (action(&format!("{address}/unclaim"), "Release"))
                }
            }
            @if let Some(text) = &self.instructions { p.text { (text) } }
            @if let Some(delegation) = task.delegation.as_ref().filter(|it| holds && !it.is_resolved) {
                p.notice { "This task was delegated to you by " (delegation.owner.as_deref().unwrap_or("an administrator")) "." }
                (action(&format!("{address}/resolve"), "Hand it back"))
            }
            @if can_claim {
                p.muted { "Claim the task to answer it. Others then see that you have it." }
                (main_action(&format!("{address}/claim"), "Claim"))
            } @else if self.has_form() {
                @if !holds {
                    p.muted { "It waits on " (inbox::awaited(task)) ". As an administrator, you can answer it." }
                }
                form.fields method="post" action=(address) {
                    (once())
                    (form::inputs(self.form(), answers, fault))
                    @if self.fields.is_empty() { (form::json_input("Results", answers, fault)) }
                    button.primary { "Complete" }
                }
            } @else {
                p.muted { "It waits on " (inbox::awaited(task)) "." }
            }
            @if is_administrator {
                details open[task.holder.is_none() && !task.names_somebody() && !task.is_for_anyone()] {
                    summary { "Assign it" }
                    form.inline method="post" action={ (address) "/assign" } {
                        (once())
                        label { "User" input name="name" required autocapitalize="none"; }
                        button { "Assign" }
                    }
                }
            }
        }
    }

    fn closure(&self, has_answered: bool) -> Markup {
        let (title, cause) = match self.task.state {
            TaskState::Withdrawn => {
                ("This task was withdrawn", "The process no longer needs it.".to_owned())
            }
            TaskState::Completed => {
                let by = match (&self.task.caller, &self.task.holder) {
                    (Some(caller), Some(holder)) if caller != holder => {
                        format!("{caller} for {holder}")
                    }
                    (Some(name), _) | (None, Some(name)) => name.to_string(),
                    (None, None) => "an administrator".to_owned(),
                };
                ("This task is done", format!("It was completed by {by}."))
            }
            _ => ("This task has ended", "It was ended with an error.".to_owned()),
        };
        let advice = html! {
            (cause)
            @if has_answered { " The answer that you just sent was not counted." }
            " " a href="/console/inbox" { "Back to the inbox" } "."
        };
        empty(title, advice)
    }
}

pub(super) async fn show(
    console: Console,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<TaskId>,
) -> Result {
    Visit::new(console, visitor, id).await?.page(None, None).await
}

pub(super) async fn variable(
    console: Console,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<TaskId>,
    Query(variables::Variable { name, .. }): Query<variables::Variable>,
) -> Result<Response> {
    let visit = Visit::new(console, visitor, id).await?;
    let shown = visit.shown();
    variables::respond_with(&visit.engine, &visit.visitor, &shown, &name)
}

pub(super) async fn claim(
    console: Console,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<TaskId>,
) -> Result<Response> {
    let visit = Visit::new(console, visitor, id).await?;
    match visit.engine.task(id).by(visit.visitor.principal()).claim().await {
        Ok(()) => Ok(done("The task is yours.", &visit.address())),
        Err(error) => visit.explain(error.into(), None).await,
    }
}

pub(super) async fn unclaim(
    console: Console,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<TaskId>,
) -> Result<Response> {
    let visit = Visit::new(console, visitor, id).await?;
    match visit.engine.task(id).by(visit.visitor.principal()).unclaim().await {
        Ok(()) => Ok(done("Released the task, so that others can claim it.", "/console/inbox")),
        Err(error) => visit.explain(error.into(), None).await,
    }
}

pub(super) async fn resolve(
    console: Console,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<TaskId>,
) -> Result<Response> {
    let visit = Visit::new(console, visitor, id).await?;
    match visit.engine.task(id).by(visit.visitor.principal()).resolve().await {
        Ok(()) => Ok(done("Handed the task back.", "/console/inbox")),
        Err(error) => visit.explain(error.into(), None).await,
    }
}

#[derive(Deserialize)]
pub(super) struct Assignee {
    name: String,
}

pub(super) async fn assign(
    console: Console,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<TaskId>,
    Form(Assignee { name }): Form<Assignee>,
) -> Result<Response> {
    let (name, visit) = (name.trim(), Visit::new(console.clone(), visitor, id).await?);
    if !console.access.is_open() && console.access.identity(name).is_err() {
        return visit.explain(Refusal::invalid(format!("there is no user “{name}”")), None).await;
    }
    match visit.engine.task(id).by(visit.visitor.principal()).assign(name).await {
        Ok(()) => Ok(done(&format!("Assigned the task to {name}."), &visit.address())),
        Err(error) => visit.explain(error.into(), None).await,
    }
}

pub(super) async fn complete(
    console: Console,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<TaskId>,
    Form(answers): Form<Answers>,
) -> Result<Response> {
    let visit = Visit::new(console, visitor, id).await?;
    match visit.complete(&answers).await {
        Ok(()) => {
            Ok(done(&format!("Completed “{}”.", inbox::title(&visit.task)), "/console/inbox"))
        }
        Err(refusal) => visit.explain(refusal, Some(&answers)).await,
    }
}
