//! `thresher tasks` and `thresher complete`.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use thresher::{
    Awaited, Engine, InstanceHandle, InstanceId, Map, Name, Paging, Task, TaskFilter, TaskId,
    TaskState, Timestamp, TokenId, User, Wait,
};

use crate::input::{Ordinals, Variables};
use crate::output::{self, some_of};
use crate::report::{Location, label};
use crate::store::{self, Existing, Writable};

/// How many waits are searched at a time.
const PAGE: usize = 100_000;

#[derive(Debug, clap::Args)]
struct Person {
    /// Acts as this user, and not as an administrator
    #[arg(long = "as", value_name = "USER")]
    name: Option<String>,
    /// A group of that user
    #[arg(long = "group", value_name = "GROUP", requires = "name")]
    groups: Vec<String>,
}

impl Person {
    fn user(&self) -> Option<User> {
        self.name.as_ref().map(|name| User::new(name).in_groups(&self.groups))
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Tasks {
    /// Only the tasks of this instance
    instance: Option<InstanceId>,
    #[command(flatten)]
    person: Person,
    #[command(flatten)]
    store: Existing,
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct TaskLine<'a> {
    id: TaskId,
    instance: InstanceId,
    #[serde(flatten)]
    at: Location,
    title: &'a Name,
    assignee: &'a Option<Name>,
    holder: &'a Option<Name>,
    users: &'a [Name],
    groups: &'a [Name],
    created: Timestamp,
    due: Option<Timestamp>,
}

impl<'a> From<&'a Task> for TaskLine<'a> {
    fn from(task: &'a Task) -> Self {
        let &Task { id, created, due, .. } = task;
        let Task { place, title, assignee, holder, users, groups, .. } = task;
        let (instance, at) = (place.instance.short(), place.into());
        Self { id, instance, at, title, assignee, holder, users, groups, created, due }
    }
}

impl Tasks {
    pub(super) async fn run(self) -> Result<()> {
        let print = async |engine: &Engine| {
            if self.instance.is_some() {
                store::find(engine, self.instance).await?;
            }
            let tasks = OpenTasks::new(engine, self.instance, self.person.user());
            output::stream(async |out| {
                if self.json { write_json(tasks, out).await } else { write_table(tasks, out).await }
            })
            .await
        };
        self.store.read(print).await
    }
}

async fn write_json(mut tasks: OpenTasks<'_>, out: &mut dyn Write) -> Result<()> {
    let mut separator = "";
    write!(out, r#"{{"tasks":["#)?;
    while let Some(page) = tasks.next_page().await? {
        for task in &page {
            write!(out, "{}", std::mem::replace(&mut separator, ","))?;
            serde_json::to_writer(&mut *out, &TaskLine::from(task))?;
        }
    }
    Ok(writeln!(out, "]}}")?)
}

async fn write_table(mut tasks: OpenTasks<'_>, out: &mut dyn Write) -> Result<()> {
    let mut heading = Some(["TASK", "ELEMENT", "FOR", "TITLE"].map(str::to_owned));
    while let Some(page) = tasks.next_page().await? {
        let rows = page.iter().map(|task| {
            [
                task.id.short().to_string(),
                label(&task.place),
                audience(task),
                task.title.to_string(),
            ]
        });
        let lines = output::table(heading.take().into_iter().chain(rows));
        writeln!(out, "{}", output::printable(&lines.join("\n")))?;
    }
    if heading.is_some() {
        writeln!(out, "no open task")?;
    }
    Ok(())
}

/// Those of one call tree or of all, in a user's inbox or for anybody.
struct OpenTasks<'a> {
    engine: &'a Engine,
    of: Option<InstanceId>,
    user: Option<User>,
    next: Option<Paging>,
}

impl<'a> OpenTasks<'a> {
    fn new(engine: &'a Engine, of: Option<InstanceId>, user: Option<User>) -> Self {
        Self { engine, of, user, next: Some(Paging::first(10_000)) }
    }

    /// It is never empty.
    async fn next_page(&mut self) -> Result<Option<Vec<Task>>> {
        let filter = self
            .of
            .into_iter()
            .fold(TaskFilter::default().state(TaskState::Open), TaskFilter::in_tree);
        while let Some(paging) = self.next {
            let page = match &self.user {
                Some(user) => self.engine.inbox(user, paging).await?,
                None => self.engine.tasks(&filter, paging).await?,
            };
            self.next = page.next.map(|cursor| paging.after(cursor));
            let mut tasks = store::readable(page);
            tasks.retain(|task| self.of.is_none_or(|id| id.root().refers_to(task.id.root())));
            if !tasks.is_empty() {
                return Ok(Some(tasks));
            }
        }
        Ok(None)
    }
}

fn audience(task: &Task) -> String {
    let groups = task.groups.iter().map(|group| format!("group {group}"));
    match (&task.holder, some_of(task.users.iter().map(Name::to_string).chain(groups))) {
        (Some(holder), _) => holder.to_string(),
        (None, _) if task.is_for_anyone() => "anyone".to_owned(),
        (None, _) if !task.names_somebody() => "nobody".to_owned(),
        (None, candidates) => candidates,
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Complete {
    /// The task's or job's id; or the instance, whose one fitting wait is completed
    #[arg(value_name = "TASK|INSTANCE")]
    id: Option<InstanceId>,
    /// The wait is at this element
    #[arg(long, value_name = "ID")]
    element: Option<String>,
    /// The wait is in this iteration; 1,7 where iterations nest
    #[arg(long, value_name = "N")]
    ordinal: Option<Ordinals>,
    #[command(flatten)]
    person: Person,
    #[command(flatten)]
    store: Writable,
    #[command(flatten)]
    results: Variables,
}

impl Complete {
    pub(super) async fn run(self) -> Result<()> {
        let results = self.results.read()?;
        let complete = async |engine: &Engine| {
            let (on, place) = self.find(engine).await?;
            self.complete(engine, on, results).await.map(|()| place)
        };
        output::line(format_args!("completed {}", self.store.change(complete).await?))
    }

    /// What is meant, and its label.
    async fn find(&self, engine: &Engine) -> Result<(Awaited, String)> {
        // Tasks, jobs and waits take their ids from one counter, and a closed task is remembered.
        if let Some(id) = self.id.filter(|id| !id.is_root())
            && let Ok(task) = engine.task(id.to_string().parse()?).get().await
            && self.is_at(&task.place)
        {
            return Ok((Awaited::Task(task.id), label(&task.place)));
        }
        let instance = store::find(engine, self.id.map(InstanceId::root)).await?;
        let mut fitting = self.search(&instance).await?;
        if let Some(user) = self.person.user().filter(|_| fitting.len() > 1) {
            let (mut inbox, mut own) =
                (OpenTasks::new(engine, Some(instance.id()), Some(user)), Vec::new());
            while own.len() < 2
                && let Some(page) = inbox.next_page().await?
            {
                own.extend(page.into_iter().filter(|task| self.is_at(&task.place)));
            }
            if let [only] = &own[..] {
                return Ok((Awaited::Task(only.id), label(&only.place)));
            }
        }
        if fitting.len() > 1 {
            let all = fitting
                .iter()
                .map(|it| format!("{} ({})", TokenId::from(it.on).short(), label(&it.place)));
            bail!("several waits fit, so give an id, --element or --ordinal: {}", some_of(all));
        }
        match fitting.pop() {
            Some(wait) => Ok((wait.on, label(&wait.place))),
            None => bail!("nothing that fits waits in instance {}", instance.id().short()),
        }
    }

    /// The waits that fit: all of them, or enough to show that there are several.
    async fn search(&self, instance: &InstanceHandle) -> Result<Vec<Wait>> {
        instance.rest().await?;
        let is_named = |wait: &Wait| {
            self.id.is_none_or(|id| {
                id.is_root()
                    || id.refers_to(wait.place.instance)
                    || TokenId::from(id).refers_to(wait.on.into())
            })
        };
        let mut fitting = Vec::new();
        for skip in (0..).step_by(PAGE) {
            let page = instance.waits(skip, PAGE).await?;
            let is_last = page.len() < PAGE;
            fitting.extend(page.into_iter().filter(|it| is_named(it) && self.is_at(&it.place)));
            if is_last || fitting.len() > 1 {
                break;
            }
        }
        Ok(fitting)
    }

    fn is_at(&self, place: &thresher::Place) -> bool {
        self.element.as_ref().is_none_or(|element| place.element == element)
            && self.ordinal.as_ref().is_none_or(|ordinals| place.ordinals.ends_with(&ordinals.0))
    }

    async fn complete(&self, engine: &Engine, on: Awaited, results: Map) -> Result<()> {
        let user = self.person.user();
        let results = results.answering(&engine.paged_variables_at(on).await.unwrap_or_default());
        ensure!(user.is_none() || matches!(on, Awaited::Task(_)), "--as is only for user tasks");
        match (on, user) {
            (Awaited::Task(id), None) => engine.task(id).complete(results).await?,
            (Awaited::Task(id), Some(user)) => {
                let task = engine.task(id).by(user);
                let was_free = task.get().await?.holder.is_none();
                task.claim().await?;
                let completed = task.complete(results).await;
                if completed.is_err() && was_free {
                    task.unclaim().await?;
                }
                completed?;
            }
            (Awaited::Job(id), _) => engine.job(id).complete(results).await?,
            (Awaited::Event(id), _) => engine.complete_receive(id, results).await?,
            _ => bail!("that kind of wait cannot be completed"),
        }
        Ok(())
    }
}
