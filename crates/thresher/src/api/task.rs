//! Acting on a user task.

use serde::Serialize;
use thresher_data_plane::{Map, Name};
use thresher_runtime::{
    BpmnError, Candidate, Command, Principal, Task, TaskAction, TaskId, TaskState, User,
};

use super::{Engine, check_name};
use crate::error::{ErrorKind, Result, found};
use crate::tables::Tasks;
use crate::variables::variables;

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
    by: Principal,
    transient: Map,
}

impl Engine {
    /// A handle for the user task with this id.
    pub fn task(&self, id: TaskId) -> TaskHandle {
        TaskHandle {
            engine: self.clone(),
            id,
            by: Principal::Administrator(None),
            transient: Map::new(),
        }
    }
}

impl TaskHandle {
    /// Acts as this user, or as an administrator with a name.
    #[must_use]
    pub fn by(self, principal: impl Into<Principal>) -> Self {
        Self { by: principal.into(), ..self }
    }

    /// Sends [transient variables](crate::Launch::transient) with what it does.
    #[must_use]
    pub fn transient(self, transient: Map) -> Self {
        Self { transient, ..self }
    }

    /// Where it stands, open or not.
    pub async fn get(&self) -> Result<Task> {
        let stored = self.engine.storage().find::<Tasks>(self.id.numbers()).await?;
        let is_known = self.engine.knows_tree(self.id.root()).await?;
        found(stored.filter(|it| is_known && self.id.refers_to(it.id)), "task", self.id)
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

    /// Hands it to anyone, who is to [resolve](Self::resolve) it. They cannot complete it unless
    /// they are eligible.
    pub async fn delegate(&self, to: impl Into<Name>) -> Result<()> {
        self.act(TaskAction::Delegate(to.into())).await
    }

    /// Hands it back to whoever [delegated](Self::delegate) it.
    pub async fn resolve(&self) -> Result<()> {
        self.act(TaskAction::Resolve).await
    }

    /// As an administrator, offers it to one more user or group.
    pub async fn add_candidate(&self, candidate: Candidate) -> Result<()> {
        self.act(TaskAction::AddCandidate(candidate)).await
    }

    /// As an administrator, no longer offers it to a user or a group.
    pub async fn remove_candidate(&self, candidate: Candidate) -> Result<()> {
        self.act(TaskAction::RemoveCandidate(candidate)).await
    }

    /// Adds a remark of up to 16 KiB to the [audit](Engine::audit) of its instance.
    pub async fn comment(&self, text: impl Into<String>) -> Result<()> {
        const LONGEST: usize = 16 << 10;
        let text = text.into();
        if text.len() > LONGEST {
            return Err(ErrorKind::Invalid
                .because(format!("the comment is longer than the limit of {LONGEST} bytes")));
        }
        self.act(TaskAction::Comment(text)).await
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
