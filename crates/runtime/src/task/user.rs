//! Work for a person: who may do it, and who holds it.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp, Value};
use thresher_model::{Formula, MAX_NAME, TimerKind, UserTask};

use crate::container::ledger;
use crate::machine::commands::Verdict;
use crate::machine::read::{Reader, blame};
use crate::machine::{At, Fault, Phase, Run, Step, Work};
use crate::machine::{executor, failed, incident, lifecycle, write};
use crate::view::report;
use crate::{Actor, RefusalKind, TaskAction, TaskId, TaskState, User, event};

/// The most candidates of one task, users or groups.
const MAX_CANDIDATES: usize = 10_000;

/// The verdict on who may do a task, as of when it was offered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub(crate) assignee: Option<Name>,
    pub(crate) users: Vec<Name>,
    pub(crate) groups: Vec<Name>,
    pub(crate) holder: Option<Name>,
    pub(crate) title: Option<Name>,
    pub(crate) due: Option<Timestamp>,
    pub(crate) created: Timestamp,
}

pub(crate) fn is_eligible(
    assignee: Option<&Name>,
    users: &[Name],
    groups: &[Name],
    user: &User,
) -> bool {
    match assignee {
        Some(assignee) => *assignee == user.name,
        None if users.is_empty() && groups.is_empty() => true,
        None => users.contains(&user.name) || user.groups.iter().any(|it| groups.contains(it)),
    }
}

impl Offer {
    fn named(&self) -> Vec<Name> {
        self.holder.iter().chain(&self.assignee).cloned().collect()
    }

    fn admits(&self, user: &User) -> bool {
        is_eligible(self.assignee.as_ref(), &self.users, &self.groups, user)
    }
}

pub(crate) fn offer(run: &mut Run<'_>, at: At<'_>, task: &UserTask) -> Step {
    let reader = Reader::new(run.look(), at.id);
    let assignee = task.assignee.as_ref().map(|it| assignee(&reader, it)).transpose()?;
    let users = candidates(&reader, "candidate users", &task.users)?;
    let groups = candidates(&reader, "candidate groups", &task.groups)?;
    if assignee.is_none()
        && (users.is_empty() && groups.is_empty())
        && let Some(declared) = task.users.first().or(task.groups.first())
    {
        return Err(blame("candidates", declared, "it yields nobody"));
    }
    // A title that cannot be evaluated is no reason to hold up the work.
    let title = task.title.as_ref().and_then(|title| reader.name("title", title).ok());
    let due = task.due.as_ref().map(|it| due(&reader, it, run.now)).transpose()?.flatten();
    let holder = assignee.clone();
    let offer = Offer { assignee, users, groups, holder: None, title, due, created: run.now };
    run.tree.edit(at.id)?.work = Work::Offer(Box::new(offer));
    hand_to(run, at, holder, false)
}

fn assignee(reader: &Reader<'_>, formula: &Formula) -> Step<Name> {
    let value = reader.value("assignee", formula)?;
    if value.is_null() || value.as_str().is_some_and(|name| name.trim().is_empty()) {
        return Err(blame("assignee", formula, "it yields nobody"));
    }
    Ok(reader.name("assignee", formula)?.trim().into())
}

fn candidates(reader: &Reader<'_>, what: &str, formulas: &[Formula]) -> Step<Vec<Name>> {
    let mut names = Vec::new();
    for formula in formulas {
        let value = reader.value(what, formula)?;
        for part in value.as_list().map_or(std::slice::from_ref(&value), |list| list) {
            if let Value::List(_) | Value::Map(_) = part.plain() {
                return Err(blame(what, formula, format!("{} is no name", part.kind())));
            }
            let text = if part.is_null() { String::new() } else { part.to_string() };
            names
                .extend(text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Name::from));
            if names.len() > MAX_CANDIDATES {
                return failed(format!("there are more {what} than the limit of {MAX_CANDIDATES}"));
            }
        }
    }
    if names.iter().any(|name| name.len() > MAX_NAME) {
        return failed(format!("one of the {what} is longer than the limit of {MAX_NAME} bytes"));
    }
    let mut seen = std::collections::BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    Ok(names)
}

fn due(reader: &Reader<'_>, formula: &Formula, now: Timestamp) -> Step<Option<Timestamp>> {
    let value = reader.value("due date", formula)?;
    if value.is_null() {
        return Ok(None);
    }
    let alarm = TimerKind::Duration.first(&value, now).or(TimerKind::Date.first(&value, now));
    Ok(alarm.map_err(|why| blame("due date", formula, why))?.map(|alarm| alarm.due()))
}

fn hand_to(run: &mut Run<'_>, at: At<'_>, holder: Option<Name>, as_assignee: bool) -> Step {
    let (around, parent) = executor::around(run, at)?;
    around.child_owned(run, parent, at, holder.as_ref());
    let Work::Offer(offer) = &mut run.tree.edit(at.id)?.work else { return Err(Fault::Gone) };
    let former = offer.named();
    if as_assignee {
        offer.assignee.clone_from(&holder);
    }
    offer.holder = holder;
    report::task(run, at, TaskState::Open, None, former)
}

pub(crate) fn close(run: &mut Run<'_>, at: At<'_>, state: TaskState, by: Option<&Name>) -> Step {
    let Work::Offer(offer) = &run.tree.get(at.id)?.work else { return Err(Fault::Gone) };
    let former = offer.named();
    report::task(run, at, state, by, former)?;
    let (around, parent) = executor::around(run, at)?;
    let is_answered = state == TaskState::Completed;
    around.child_owned(run, parent, at, by.filter(|_| is_answered));
    let work = if is_answered { Work::Answered(by.cloned()) } else { Work::Idle };
    run.tree.edit(at.id)?.work = work;
    Ok(())
}

pub(crate) fn act(run: &mut Run<'_>, at: At<'_>, by: &Actor, action: TaskAction) -> Verdict {
    let has_assignee = authorise(run, at, by, &action)?;
    match action {
        TaskAction::Claim => hand_to(run, at, by.name().cloned(), false)?,
        TaskAction::Unclaim => hand_to(run, at, None, false)?,
        TaskAction::Reassign(User { name, .. }) | TaskAction::Assign(name) => {
            hand_to(run, at, Some(name), has_assignee)?;
        }
        TaskAction::Complete(results) => {
            write::check_sizes(&results)?;
            close(run, at, TaskState::Completed, by.name())?;
            ledger::note_completer(run, at, by.name())?;
            let results = write::without_echo(run, at.id, results);
            lifecycle::complete(run, at, results)?;
        }
        TaskAction::Throw(error) => {
            write::check_sizes(&error.variables)?;
            close(run, at, TaskState::Failed, by.name())?;
            run.tree.edit(at.id)?.phase = Phase::Binding;
            let outcome = event::throw_from_task(run, at, error);
            incident::on_fault(run, at.id, outcome);
        }
    }
    Ok(())
}

/// Returns whether the task has an assignee.
fn authorise(run: &Run<'_>, at: At<'_>, by: &Actor, action: &TaskAction) -> Verdict<bool> {
    let id = TaskId(run.global_id(at.id));
    let refuse = |kind: RefusalKind, why: &str| Err(kind.because(format!("task {id} {why}")));
    let Work::Offer(offer) = &run.tree.get(at.id)?.work else {
        return refuse(RefusalKind::Closed, "is not open");
    };
    let named = match action {
        TaskAction::Reassign(User { name, .. }) | TaskAction::Assign(name) => Some(name),
        _ => by.name(),
    };
    if named.is_some_and(|name| name.is_empty() || name.len() > MAX_NAME) {
        return refuse(
            RefusalKind::Invalid,
            &format!("needs a user name of 1 to {MAX_NAME} bytes"),
        );
    }
    let holds = offer.holder.is_some() && offer.holder.as_ref() == by.name();
    let not_yours = |why: &str| refuse(RefusalKind::NotYours, why);
    match (action, by, &offer.holder) {
        (TaskAction::Claim, Actor::Administrator(None), _) => {
            refuse(RefusalKind::Invalid, "can only be claimed under a name")
        }
        (TaskAction::Claim, _, Some(holder)) if !holds => {
            not_yours(&format!("is held by {holder}"))
        }
        (TaskAction::Claim, Actor::User(user), None) if !offer.admits(user) => {
            not_yours(&format!("is not offered to {}", user.name))
        }
        (TaskAction::Claim, ..) => Ok(offer.assignee.is_some()),
        (TaskAction::Assign(_), Actor::User(_), _) => not_yours("needs an administrator for that"),
        (_, Actor::User(_), Some(holder)) if !holds => not_yours(&format!("is held by {holder}")),
        (_, Actor::User(user), None) => not_yours(&format!("is not claimed by {}", user.name)),
        (TaskAction::Reassign(to), ..) if offer.assignee.is_none() && !offer.admits(to) => {
            not_yours(&format!("is not offered to {}", to.name))
        }
        _ => Ok(offer.assignee.is_some()),
    }
}
