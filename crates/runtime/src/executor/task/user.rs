//! Work for a person: who may do it, and who holds it.

use serde::{Deserialize, Serialize};
use thresher_data_plane::Map;
use thresher_data_plane::{Context, Name, Timestamp, Value};
use thresher_model::expression::TaskChange;
use thresher_model::{Eligibility, Formula, MAX_NAME, UserTask, Work};

use super::{job_settings, user_listeners};
use crate::executor::event;
use crate::machine::prelude::*;
use crate::types::is_eligible;
use crate::{Candidate, Delegation, Principal, RefusalKind, TaskAction, TaskId, TaskState, User};

pub(crate) use super::user_listeners::{change, current};

/// The most candidates of one task, users or groups.
pub(super) const MAX_CANDIDATES: usize = 10_000;

/// Who may do a task, as evaluated when it was offered, and who holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UserTaskState {
    pub(crate) assignee: Option<Name>,
    pub(crate) users: Vec<Name>,
    pub(crate) groups: Vec<Name>,
    pub(crate) holder: Option<Name>,
    pub(crate) title: Option<Name>,
    pub(crate) due: Option<Timestamp>,
    pub(crate) created: Timestamp,
    /// Set where it was computed or changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) priority: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) delegation: Option<Delegation>,
}

impl UserTaskState {
    pub(super) fn named(&self) -> Vec<Name> {
        self.holder.iter().chain(&self.assignee).cloned().collect()
    }

    /// A task that declares nobody is for those whom a listener has named.
    pub(crate) fn eligibility(&self, declared: Eligibility) -> Eligibility {
        let is_named = declared == Eligibility::Undeclared
            && (self.assignee.is_some() || self.has_candidates());
        if is_named { Eligibility::AssigneeAndCandidates } else { declared }
    }

    fn pending_delegation(&self) -> Option<&Delegation> {
        self.delegation.as_ref().filter(|it| !it.is_resolved)
    }

    /// Whether taking a candidate away would leave none, which offers the task to everybody.
    fn is_opened_without(&self, eligibility: Eligibility, candidate: &Candidate) -> bool {
        let is_last = match (candidate, &self.users[..], &self.groups[..]) {
            (Candidate::User(name), [last], []) | (Candidate::Group(name), [], [last]) => {
                name == last
            }
            _ => false,
        };
        is_last && eligibility == Eligibility::AssigneeElseCandidates
    }

    fn has_candidates(&self) -> bool {
        !self.users.is_empty() || !self.groups.is_empty()
    }

    fn admits(&self, eligibility: Eligibility, user: &User) -> bool {
        is_eligible(
            self.eligibility(eligibility),
            self.assignee.as_ref(),
            &self.users,
            &self.groups,
            user,
        )
    }
}

fn eligibility(at: ExecutionRef) -> StepResult<Eligibility> {
    match at.node.work() {
        Some(Work::User(task)) => Ok(task.eligibility),
        _ => Err(broken("a user task is open at another kind of element")),
    }
}

pub(crate) fn offer(cx: &mut StepContext, at: ExecutionRef, task: &UserTask) -> StepResult {
    let mut offer = match at.node.listeners().iter().any(|it| it.event.is_of_task()) {
        true => user_listeners::create(cx, at, |cx| evaluate(cx, at, task))?,
        false => evaluate(cx, at, task)?,
    };
    let holder = offer.holder.take();
    cx.tree.edit(at.id)?.state = ExecutorState::UserTask(Box::new(offer));
    set_holder(cx, at, holder, false)
}

fn evaluate(cx: &StepContext, at: ExecutionRef, task: &UserTask) -> StepResult<UserTaskState> {
    let evaluator = cx.evaluator(at.id);
    let assignee = task.assignee.as_ref().map(|it| assignee(&evaluator, it)).transpose()?.flatten();
    let users = candidates(&evaluator, "candidate users", &task.users)?;
    let groups = candidates(&evaluator, "candidate groups", &task.groups)?;
    if task.eligibility == Eligibility::AssigneeElseCandidates && assignee.is_none() {
        if let Some(declared) = &task.assignee {
            return Err(expression_error("assignee", declared, "it yields nobody"));
        }
        let declared = task.users.first().or(task.groups.first());
        if let Some(declared) = declared.filter(|_| users.is_empty() && groups.is_empty()) {
            return Err(expression_error("candidates", declared, "it yields nobody"));
        }
    }
    // A title that cannot be evaluated is no reason to hold up the work.
    let title = task.title.as_ref().and_then(|title| evaluator.name("title", title).ok());
    if cx.host.is_interrupted() {
        return failed("the title was interrupted");
    }
    let due = task.due.as_ref().map(|it| due(&evaluator, it, cx.now)).transpose()?.flatten();
    let ordered = cx.tree.get(at.id)?.start_points().iter().find_map(|it| it.holder.clone());
    let holder = ordered.or_else(|| assignee.clone());
    let priority = task
        .computed_priority
        .as_ref()
        .map(|it| job_settings::priority(&evaluator, it))
        .transpose()?
        .flatten();
    Ok(UserTaskState {
        assignee,
        users,
        groups,
        holder,
        title,
        due,
        created: cx.now,
        priority,
        delegation: None,
    })
}

pub(super) fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn assignee(evaluator: &Evaluator, formula: &Formula) -> StepResult<Option<Name>> {
    if is_blank(&evaluator.value("assignee", formula)?) {
        return Ok(None);
    }
    Ok(Some(evaluator.name("assignee", formula)?.trim().into()))
}

fn candidates(evaluator: &Evaluator, what: &str, formulas: &[Formula]) -> StepResult<Vec<Name>> {
    let mut names = Vec::new();
    for formula in formulas {
        let value = evaluator.value(what, formula)?;
        for part in value.as_list().map_or(std::slice::from_ref(&value), |list| list) {
            if let Value::List(_) | Value::Map(_) = part.plain() {
                return Err(expression_error(what, formula, format!("{} is no name", part.kind())));
            }
            let text = if part.is_null() { String::new() } else { part.to_string() };
            // An entry of a list is one name, whatever it has in it.
            let pieces = text.split(|it| it == ',' && value.as_list().is_none());
            names.extend(pieces.map(str::trim).filter(|it| !it.is_empty()).map(Name::from));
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

fn due(evaluator: &Evaluator, formula: &Formula, now: Timestamp) -> StepResult<Option<Timestamp>> {
    let value = evaluator.value("due date", formula)?;
    if is_blank(&value) {
        return Ok(None);
    }
    let due = thresher_model::due_date(&value, now, evaluator.zone());
    due.map(Some).map_err(|why| expression_error("due date", formula, why))
}

pub(super) fn set_holder(
    cx: &mut StepContext,
    at: ExecutionRef,
    holder: Option<Name>,
    as_assignee: bool,
) -> StepResult {
    dispatch::notify(cx, at.id, at.id, EventKind::HolderChanged(holder.as_ref()))?;
    let offer = cx.tree.edit(at.id)?.user_task_mut()?;
    let former = offer.named();
    if as_assignee {
        offer.assignee.clone_from(&holder);
    }
    offer.holder = holder;
    emit::task(cx, at, TaskState::Open, None, former)
}

pub(crate) fn close(
    cx: &mut StepContext,
    at: ExecutionRef,
    state: TaskState,
    by: Option<&Principal>,
) -> StepResult {
    let former = cx.tree.get(at.id)?.user_task()?.named();
    emit::task(cx, at, state, by.and_then(Principal::caller), former)?;
    let by = by.and_then(Principal::name);
    let is_answered = state == TaskState::Completed;
    dispatch::notify(cx, at.id, at.id, EventKind::HolderChanged(by.filter(|_| is_answered)))?;
    let work = if is_answered {
        ExecutorState::CompletedUserTask(by.cloned())
    } else {
        ExecutorState::Idle
    };
    cx.tree.edit(at.id)?.state = work;
    Ok(())
}

pub(crate) fn act(
    cx: &mut StepContext,
    at: ExecutionRef,
    by: &Principal,
    action: TaskAction,
) -> CommandResult {
    let has_assignee = check_action(cx.tree, at, by, &action)?;
    if !at.node.listeners().is_empty() {
        return user_listeners::act(cx, at, by, action, |cx, action| {
            perform(cx, at, by, action, has_assignee)
        });
    }
    perform(cx, at, by, action, has_assignee)
}

/// Closes a task as done, and has its execution commit the results.
pub(super) fn complete(
    cx: &mut StepContext,
    at: ExecutionRef,
    by: &Principal,
    results: Map,
) -> StepResult {
    close(cx, at, TaskState::Completed, Some(by))?;
    process_state::record_completer(cx.tree, at, by.name())?;
    let results = write::without_reserved_names(cx, at.id, results);
    lifecycle::complete(cx, at, results)
}

fn perform(
    cx: &mut StepContext,
    at: ExecutionRef,
    by: &Principal,
    action: TaskAction,
    has_assignee: bool,
) -> CommandResult {
    if let TaskAction::Unclaim | TaskAction::Reassign(_) | TaskAction::Assign(_) = action {
        cx.tree.edit(at.id)?.user_task_mut()?.delegation = None;
    }
    match action {
        TaskAction::Delegate(to) => {
            let task = cx.tree.edit(at.id)?.user_task_mut()?;
            let owner = task.pending_delegation().map_or(&task.holder, |it| &it.owner).clone();
            task.delegation = Some(Delegation { owner, is_resolved: false });
            set_holder(cx, at, Some(to), false)?;
        }
        TaskAction::Resolve => {
            let task = cx.tree.edit(at.id)?.user_task_mut()?;
            let owner = task.delegation.take().and_then(|it| it.owner);
            task.delegation = Some(Delegation { owner: owner.clone(), is_resolved: true });
            set_holder(cx, at, owner, false)?;
        }
        TaskAction::AddCandidate(Candidate::User(name)) => {
            change(cx, at, TaskChange::AddUsers, &name.into())?
        }
        TaskAction::AddCandidate(Candidate::Group(name)) => {
            change(cx, at, TaskChange::AddGroups, &name.into())?
        }
        TaskAction::RemoveCandidate(Candidate::User(name)) => {
            change(cx, at, TaskChange::RemoveUsers, &name.into())?
        }
        TaskAction::RemoveCandidate(Candidate::Group(name)) => {
            change(cx, at, TaskChange::RemoveGroups, &name.into())?
        }
        TaskAction::Comment(_) => {}
        TaskAction::Claim => set_holder(cx, at, by.name().cloned(), false)?,
        TaskAction::Unclaim => {
            let task = cx.tree.get(at.id)?.user_task()?;
            let ends_assignment = task.eligibility(eligibility(at)?)
                == Eligibility::AssigneeAndCandidates
                && task.has_candidates();
            set_holder(cx, at, None, ends_assignment)?;
        }
        TaskAction::Reassign(User { name, .. }) | TaskAction::Assign(name) => {
            set_holder(cx, at, Some(name), has_assignee)?;
        }
        TaskAction::Complete(results) => {
            write::check_sizes(&results)?;
            complete(cx, at, by, results)?;
        }
        TaskAction::Throw(error) => {
            write::check_sizes(&error.variables)?;
            close(cx, at, TaskState::Failed, Some(by))?;
            cx.tree.edit(at.id)?.phase = Phase::Binding;
            let outcome = event::throw_from_task(cx, at, error);
            incident::on_error(cx, at.id, outcome);
        }
    }
    Ok(())
}

/// Returns whether the task has an assignee.
fn check_action(
    tree: &Tree,
    at: ExecutionRef,
    by: &Principal,
    action: &TaskAction,
) -> CommandResult<bool> {
    let id = TaskId(tree.global_id(at.id));
    let refuse = |kind: RefusalKind, why: &str| Err(kind.because(format!("task {id} {why}")));
    let ExecutorState::UserTask(offer) = &tree.get(at.id)?.state else {
        return refuse(RefusalKind::Closed, "is not open");
    };
    let named = match action {
        TaskAction::Reassign(User { name, .. })
        | TaskAction::Assign(name)
        | TaskAction::Delegate(name)
        | TaskAction::AddCandidate(Candidate::User(name) | Candidate::Group(name)) => Some(name),
        _ => by.name(),
    };
    if named.is_some_and(|name| name.is_empty() || name.len() > MAX_NAME) {
        return refuse(
            RefusalKind::Invalid,
            &format!("needs a user name of 1 to {MAX_NAME} bytes"),
        );
    }
    let holds = offer.holder.is_some() && offer.holder.as_ref() == by.name();
    let eligibility = eligibility(at)?;
    let not_yours = |why: &str| refuse(RefusalKind::NotYours, why);
    match (action, by, &offer.holder) {
        (TaskAction::Claim, Principal::Administrator(None), _) => {
            refuse(RefusalKind::Invalid, "can only be claimed under a name")
        }
        (_, Principal::Delegate { holder, .. }, _) if !holds => {
            not_yours(&format!("is not held by {holder}"))
        }
        (TaskAction::Claim, _, Some(holder)) if !holds => {
            not_yours(&format!("is held by {holder}"))
        }
        (TaskAction::Claim, Principal::User(user), None) if !offer.admits(eligibility, user) => {
            not_yours(&format!("is not offered to {}", user.name))
        }
        (TaskAction::Claim, ..) => Ok(offer.assignee.is_some()),
        (TaskAction::Comment(_), Principal::User(user), _) if offer.admits(eligibility, user) => {
            Ok(false)
        }
        (
            TaskAction::Assign(_) | TaskAction::AddCandidate(_) | TaskAction::RemoveCandidate(_),
            Principal::User(_) | Principal::Delegate { .. },
            _,
        ) => not_yours("needs an administrator for that"),
        (TaskAction::RemoveCandidate(last), ..) if offer.is_opened_without(eligibility, last) => {
            refuse(RefusalKind::Invalid, "would be offered to everybody without its last candidate")
        }
        (_, Principal::User(_), Some(holder)) if !holds => {
            not_yours(&format!("is held by {holder}"))
        }
        (_, Principal::User(user), None) => not_yours(&format!("is not claimed by {}", user.name)),
        (TaskAction::Resolve, ..) if offer.pending_delegation().is_none() => {
            refuse(RefusalKind::Invalid, "is not delegated")
        }
        (TaskAction::Resolve | TaskAction::Comment(_), ..) => Ok(false),
        // Delegating must not make an approver of someone whom the model does not name.
        (_, Principal::User(user), _)
            if offer.pending_delegation().is_some() && !offer.admits(eligibility, user) =>
        {
            not_yours(&format!("is only delegated to {}, who can resolve it", user.name))
        }
        (TaskAction::Reassign(to), ..)
            if offer.assignee.is_none() && !offer.admits(eligibility, to) =>
        {
            not_yours(&format!("is not offered to {}", to.name))
        }
        _ => Ok(offer.assignee.is_some()),
    }
}
