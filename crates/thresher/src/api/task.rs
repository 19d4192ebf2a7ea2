//! User tasks: finding them, and acting on one.

use std::future::ready;

use serde::Serialize;
use thresher_data_plane::{Map, Name};
use thresher_runtime::{
    Actor, BpmnError, Command, InstanceId, Task, TaskAction, TaskId, TaskState, User,
};
use thresher_store::{List, Query};

use super::page::{Cursor, Filler};
use super::search::{is_in, listing};
use super::{check_name, variables};
use crate::request::found;
use crate::rows::{self, Scan};
use crate::{Engine, ErrorKind, Page, Paging, Result};

/// Which user tasks to list. The default is all, open or not.
#[derive(Clone, Debug, Default)]
pub struct TaskFilter {
    state: Option<TaskState>,
    tree: Option<InstanceId>,
}

impl TaskFilter {
    /// Only those in this state.
    #[must_use]
    pub fn state(self, state: TaskState) -> Self {
        Self { state: Some(state), ..self }
    }

    /// Only those of this instance's call tree.
    #[must_use]
    pub fn in_tree(self, instance: InstanceId) -> Self {
        Self { tree: Some(instance.root()), ..self }
    }
}

/// A user task. It acts as an administrator, unless it is given [someone](Self::by).
///
/// # Errors
/// [`ErrorKind::Withdrawn`] where the task is no longer needed, [`ErrorKind::Closed`] where it was
/// completed, [`ErrorKind::NotYours`] where the user is not eligible or another holds it, and
/// [`ErrorKind::Unknown`] where it never was.
#[derive(Clone, Debug)]
pub struct TaskHandle {
    engine: Engine,
    id: TaskId,
    by: Actor,
    transient: Map,
}

impl Engine {
    /// A handle for the user task with this id.
    pub fn task(&self, id: TaskId) -> TaskHandle {
        TaskHandle {
            engine: self.clone(),
            id,
            by: Actor::Administrator(None),
            transient: Map::new(),
        }
    }

    /// Lists user tasks, oldest first.
    pub async fn tasks(&self, filter: &TaskFilter, paging: Paging) -> Result<Page<Task>> {
        let query = listing(List::Tasks, filter.state.map(rows::task_label), filter.tree);
        let read = |row| {
            Ok(Some(rows::body(&row)?).filter(|it: &Task| is_in(filter.tree, it.place.instance)))
        };
        paging.collect(&*self.shared().store, query, |row| ready(read(row))).await
    }

    /// The open tasks that a user holds or may claim, oldest first.
    pub async fn inbox(&self, user: &User, paging: Paging) -> Result<Page<Task>> {
        let store = &*self.shared().store;
        let own = [rows::user_audience(&user.name), rows::ANYONE.into()];
        let mut lines = Vec::new();
        for audience in own.into_iter().chain(user.groups.iter().map(rows::group_audience)) {
            let query = paging.applied_to(Query::oldest(List::Audiences, audience, ""));
            let mut scan = Scan::new(store, query);
            lines.push((scan.next().await?, scan));
        }
        let mut filler = Filler::new(paging);
        while let Some(row) =
            lines.iter().flat_map(|(head, _)| head).min_by_key(|it| Cursor::at(it))
        {
            let (cursor, numbers) = (Cursor::at(row), (row.key.instance, row.key.id));
            for (head, scan) in &mut lines {
                if head.as_ref().map(Cursor::at) == Some(cursor) {
                    *head = scan.next().await?;
                }
            }
            let task: Option<Task> = rows::find(store, List::Tasks, numbers).await?;
            if task.is_some_and(|task| task.state == TaskState::Open && !filler.add(cursor, task)) {
                break;
            }
        }
        Ok(filler.page)
    }
}

impl TaskHandle {
    /// Acts as this user, or as an administrator with a name.
    #[must_use]
    pub fn by(self, actor: impl Into<Actor>) -> Self {
        Self { by: actor.into(), ..self }
    }

    /// Sends [transient variables](crate::Launch::transient) with what it does.
    #[must_use]
    pub fn transient(self, transient: Map) -> Self {
        Self { transient, ..self }
    }

    /// Where it stands, open or not.
    pub async fn get(&self) -> Result<Task> {
        let store = &*self.engine.shared().store;
        let stored = rows::find(store, List::Tasks, self.id.numbers()).await?;
        found(stored.filter(|it: &Task| self.id.refers_to(it.id)), "task", self.id)
    }

    /// Takes it, if nobody else holds it. Repeating that is fine.
    pub async fn claim(&self) -> Result<()> {
        self.act(TaskAction::Claim).await
    }

    /// Gives it back.
    pub async fn unclaim(&self) -> Result<()> {
        self.act(TaskAction::Unclaim).await
    }

    /// Hands it to an eligible user, or to anyone in place of its assignee.
    pub async fn reassign(&self, to: User) -> Result<()> {
        check_name("user's name", &to.name)?;
        self.act(TaskAction::Reassign(to)).await
    }

    /// As an administrator, hands it to anyone, eligible or not.
    pub async fn assign(&self, to: impl Into<Name>) -> Result<()> {
        let to = to.into();
        check_name("user's name", &to)?;
        self.act(TaskAction::Assign(to)).await
    }

    /// It is done; a user must hold it. The results are a struct, a map or `()`.
    pub async fn complete(&self, results: impl Serialize) -> Result<()> {
        self.act(TaskAction::Complete(variables(&results)?)).await
    }

    /// It ended in a BPMN error.
    pub async fn throw(&self, error: BpmnError) -> Result<()> {
        self.act(TaskAction::Throw(error)).await
    }

    async fn act(&self, action: TaskAction) -> Result<()> {
        check_name("user's name", self.by.name().map_or("", |name| name))?;
        let (id, command) = (self.id, Command::Task(self.id, self.by.clone(), action));
        let outcome = self.engine.apply_with(id.root(), command, &self.transient).await;
        let Err(error) = outcome else { return Ok(()) };
        if error.kind() != ErrorKind::Closed {
            return Err(error);
        }
        // The instance has forgotten a closed task, and its row says how it closed.
        Err(match self.get().await.map(|task| task.state) {
            Ok(TaskState::Withdrawn) => ErrorKind::Withdrawn
                .because(format!("task {id} was withdrawn: it is no longer needed")),
            Ok(TaskState::Completed) => {
                ErrorKind::Closed.because(format!("task {id} is done already"))
            }
            _ => error,
        })
    }
}
