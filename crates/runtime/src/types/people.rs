//! Who acts on a user task.

use serde::{Deserialize, Serialize};
use thresher_data_plane::Name;

/// A person, with the groups that they belong to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct User {
    /// The name that tasks are assigned to.
    pub name: Name,
    /// The groups whose tasks the user may claim.
    pub groups: Vec<Name>,
    /// Whether they may take the tasks that [declare nobody](thresher_model::Eligibility).
    #[serde(default)]
    pub takes_undeclared_tasks: bool,
}

impl User {
    /// A user in no group.
    pub fn new(name: impl Into<Name>) -> Self {
        Self { name: name.into(), groups: Vec::new(), takes_undeclared_tasks: false }
    }

    /// Sets the user's groups.
    #[must_use]
    pub fn in_groups(self, groups: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        Self { groups: groups.into_iter().map(Into::into).collect(), ..self }
    }
}

/// Who acts on a user task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Principal {
    /// Someone who may act on any task, with the name that is recorded, if any.
    Administrator(Option<Name>),
    /// Someone who may act on their own tasks.
    User(User),
    /// A program that acts for the holder of a task, as a task list does.
    Delegate {
        /// The user who holds the task.
        holder: Name,
        /// The program, if it has a name.
        caller: Option<Name>,
    },
}

impl Principal {
    /// The name that they act under, if there is one.
    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::Administrator(name) => name.as_ref(),
            Self::User(user) => Some(&user.name),
            Self::Delegate { holder, .. } => Some(holder),
        }
    }

    /// The name of whoever makes the call.
    pub fn caller(&self) -> Option<&Name> {
        match self {
            Self::Delegate { caller, .. } => caller.as_ref(),
            _ => self.name(),
        }
    }
}

impl From<User> for Principal {
    fn from(user: User) -> Self {
        Self::User(user)
    }
}

impl From<&str> for Principal {
    fn from(name: &str) -> Self {
        Self::User(User::new(name))
    }
}
