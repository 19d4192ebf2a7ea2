//! User tasks, and the inboxes that they are in.

use std::collections::BTreeSet;

use thresher_data_plane::Name;
use thresher_model::Eligibility;
use thresher_runtime::{Task, TaskState, User};
use thresher_store::RowChange;

use super::{Audiences, Select, Tasks, by_state, key, put_key, row};
use crate::error::Result;

impl Tasks {
    pub(crate) fn put(task: &Task) -> Result<RowChange> {
        let (key, label) = (key::<Self>(task.id.numbers()), Self::label(task.state));
        row::<Self>(key, label, task.created, task).map(RowChange::Put)
    }

    pub(crate) fn delete(task: &Task) -> RowChange {
        RowChange::Delete(key::<Self>(task.id.numbers()))
    }

    pub(crate) fn select(state: Option<TaskState>, root: Option<u64>) -> Select<Self> {
        by_state(state.map(Self::label), root)
    }

    pub(crate) fn label(state: TaskState) -> &'static str {
        match state {
            TaskState::Open => "open",
            TaskState::Completed => "completed",
            TaskState::Withdrawn => "withdrawn",
            _ => "failed",
        }
    }
}

const ANYONE: Name = Name::new_static("*");
/// The audience of the tasks that declare nobody, which a server may open to its users.
const UNDECLARED: Name = Name::new_static("?");

fn user(name: &Name) -> Name {
    format!("u:{name}").into()
}

fn group(name: &Name) -> Name {
    format!("g:{name}").into()
}

/// Who sees a task that nobody holds.
fn candidates(task: &Task) -> BTreeSet<Name> {
    if task.is_for_anyone() {
        return [ANYONE].into();
    }
    let users = task.assignee.iter().chain(&task.users).map(user);
    let undeclared = (task.eligibility == Eligibility::Undeclared).then_some(UNDECLARED);
    users.chain(task.groups.iter().map(group)).chain(undeclared).collect()
}

impl Audiences {
    /// Moves a task to the inboxes that it now belongs in. `former` held it or were assigned it.
    pub(crate) fn update(task: &Task, former: &[Name], rows: &mut Vec<RowChange>) {
        let key = |audience: &Name| key::<Self>(task.id.numbers()).named(audience.clone());
        let owner = task.holder.as_ref().or(task.assignee.as_ref()).map(user);
        let current = Self::of_task(task);
        let mut earlier = candidates(task);
        earlier.extend(former.iter().map(user).chain(owner));
        rows.extend(earlier.difference(&current).map(|it| RowChange::Delete(key(it))));
        rows.extend(current.iter().map(|it| put_key(key(it), task.created)));
    }

    /// The audiences that a task is in.
    pub(crate) fn of_task(task: &Task) -> BTreeSet<Name> {
        match task.holder.as_ref().or(task.assignee.as_ref()) {
            _ if task.state != TaskState::Open => BTreeSet::new(),
            Some(owner) => [user(owner)].into(),
            None => candidates(task),
        }
    }

    /// The audiences that together are a user's inbox.
    pub(crate) fn of_reader(reader: &User) -> BTreeSet<Name> {
        let undeclared = reader.takes_undeclared_tasks.then_some(UNDECLARED);
        let own = [user(&reader.name), ANYONE].into_iter().chain(undeclared);
        own.chain(reader.groups.iter().map(group)).collect()
    }

    pub(crate) fn of_user(name: &Name) -> Name {
        user(name)
    }

    pub(crate) fn of_group(name: &Name) -> Name {
        group(name)
    }
}
