//! One user task: claiming it, answering it, and learning that it has closed.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Form};
use maud::{Markup, html};
use thresher::model::{FieldKind, FormField, Node, Work};
use thresher::{Actor, Engine, ErrorKind, Map, Task, TaskId, TaskState};

use super::form::{self, Answers};
use super::models::node;
use super::page::{Page, Refusal, Result, Section, done};
use super::parts::{action, alert, empty, instance_address, main_action};
use super::session::Visitor;
use super::words::abridged;
use super::{Console, inbox, variables};

/// A task that its visitor may see, with what its model says.
struct Visit {
    engine: Engine,
    visitor: Visitor,
    task: Task,
    fields: Vec<FormField>,
    instructions: Option<String>,
}

/// Its declared form, or else the output item that its fan-out collects.
fn fields(node: &Node) -> Vec<FormField> {
    if let Some(Work::User(task)) = node.work()
        && !task.form.is_empty()
    {
        return task.form.clone();
    }
    let results = node.activity().and_then(|activity| activity.marker()?.results());
    let items = results.filter(|_| node.io().outputs.is_empty()).map_or(&[][..], |it| it.items());
    items.iter().map(|item| FormField::new(item.clone(), FieldKind::Any)).collect()
}

impl Visit {
    async fn new(Console { engine, .. }: Console, visitor: Visitor, id: TaskId) -> Result<Self> {
        let task = engine.task(id).get().await?;
        let is_theirs = |it| task.admits(it) || task.holder.as_ref() == Some(&it.name);
        if !visitor.is_operator() && !visitor.person().is_some_and(is_theirs) {
            // As if there were none, so that ids tell nothing.
            return Err(Refusal::new(StatusCode::NOT_FOUND, format!("there is no task {id}")));
        }
        let definition = engine.definition(task.place.definition).await?;
        let node = node(definition.process(), &task.place.element);
        let instructions = node.and_then(|it| it.activity()?.documentation.as_ref());
        let instructions = instructions.map(|text| abridged(text, 4000));
        let fields = node.map(fields).unwrap_or_default();
        Ok(Self { engine, visitor, task, fields, instructions })
    }

    fn address(&self) -> String {
        format!("/console/tasks/{}", self.task.id)
    }

    async fn complete(&self, answers: &Answers) -> Result<()> {
        // Completing the task tells why it is no longer open.
        let seen = self.engine.variables_at(self.task.id).await.unwrap_or_default();
        // Where the model says what is asked, nothing else can be set.
        let results = match self.fields.is_empty() {
            true => form::read_json(answers)?.answering(&seen),
            false => form::read(&self.fields, answers, &seen, Map::new())?,
        };
        Ok(self.engine.task(self.task.id).by(self.visitor.actor()).complete(results).await?)
    }

    /// Shows the task as it now is, after an action on it was refused.
    async fn explain(mut self, refusal: Refusal, answers: Option<&Answers>) -> Result<Response> {
        self.task = self.engine.task(self.task.id).get().await?;
        let status =
            if self.task.state == TaskState::Open { refusal.status } else { StatusCode::CONFLICT };
        Ok(self.page(answers, Some(&refusal.message)).await?.status(status).into_response())
    }

    async fn page(mut self, answers: Option<&Answers>, fault: Option<&str>) -> Result {
        let seen = match self.engine.variables_at(self.task.id).await {
            Err(error) if error.kind() == ErrorKind::Unknown => {
                self.task = self.engine.task(self.task.id).get().await?;
                Map::new()
            }
            seen => seen?,
        };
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
            @if let Some(standing) = standing { p.lead { (standing) } }
            @if task.state == TaskState::Open {
                (alert(fault))
                .columns {
                    section.card { (self.work(answers, &seen)) }
                    @if !seen.is_empty() { section.card { h2 { "Details" } (variables::list(&seen, None)) } }
                }
            } @else {
                section.card { (self.closure(answers.is_some())) }
            }
        };
        Ok(Page::new(Section::Inbox, &title, content))
    }

    /// The form, or what stands between the visitor and the form.
    fn work(&self, answers: Option<&Answers>, seen: &Map) -> Markup {
        let (task, address, person) = (&self.task, self.address(), self.visitor.person());
        let holds = person.is_some_and(|it| task.holder.as_ref() == Some(&it.name));
        let is_administrator = matches!(self.visitor.actor(), Actor::Administrator(_));
        let can_claim = task.holder.is_none() && person.is_some_and(|it| task.admits(it));
        // In a fan-out, a variable with a field's name is most likely someone else's answer.
        let known = if task.activity.is_none() { seen } else { &Map::new() };
        let first = form::first_answers(&self.fields, known, seen);
        let answers = answers.unwrap_or(&first);
        html! {
            header {
                h2 { "Your answer" }
                @if task.holder.is_some() && task.assignee.is_none() && (holds || is_administrator) {
                    (action(&format!("{address}/unclaim"), "Release"))
                }
            }
            @if let Some(text) = &self.instructions { p.text { (text) } }
            @if can_claim {
                p.muted { "Claim the task to answer it. Others then see that you have it." }
                (main_action(&format!("{address}/claim"), "Claim"))
            } @else if holds || is_administrator {
                @if !holds {
                    p.muted { "It waits on " (inbox::awaited(task)) ". As an administrator, you can answer it." }
                }
                form.fields method="post" action=(address) {
                    (form::inputs(&self.fields, answers))
                    @if self.fields.is_empty() { (form::json_input("Results", answers)) }
                    button.primary { "Complete" }
                }
            } @else {
                p.muted { "It waits on " (inbox::awaited(task)) "." }
            }
        }
    }

    fn closure(&self, has_answered: bool) -> Markup {
        let (title, cause) = match (self.task.state, &self.task.holder) {
            (TaskState::Withdrawn, _) => {
                ("This task was withdrawn", "The process no longer needs it.".to_owned())
            }
            (TaskState::Completed, Some(by)) => {
                ("This task is done", format!("It was completed by {by}."))
            }
            (TaskState::Completed, None) => {
                ("This task is done", "It was completed by an administrator.".to_owned())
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
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<TaskId>,
) -> Result {
    Visit::new(console, visitor, id).await?.page(None, None).await
}

pub(super) async fn claim(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<TaskId>,
) -> Result<Response> {
    let visit = Visit::new(console, visitor, id).await?;
    match visit.engine.task(id).by(visit.visitor.actor()).claim().await {
        Ok(()) => Ok(done("The task is yours.", &visit.address())),
        Err(error) => visit.explain(error.into(), None).await,
    }
}

pub(super) async fn unclaim(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<TaskId>,
) -> Result<Response> {
    let visit = Visit::new(console, visitor, id).await?;
    match visit.engine.task(id).by(visit.visitor.actor()).unclaim().await {
        Ok(()) => Ok(done("Released the task, so that others can claim it.", "/console/inbox")),
        Err(error) => visit.explain(error.into(), None).await,
    }
}

pub(super) async fn complete(
    State(console): State<Console>,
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
