//! Who may do a user task.

use thresher_data_plane::{Name, Value};
use thresher_expression::{Expression, Language};
use thresher_model::{Eligibility, Formula, UserTask};

use crate::Effect;
use crate::cursor::{Place, Tag, Text};
use crate::dialect::{self, DIALECTS};

pub(super) fn user_task(tag: Tag<'_>) -> UserTask {
    let mut task = UserTask::default();
    if let Some(role) = tag.child("humanPerformer") {
        task.assignee =
            assignment(role).map(performer).or_else(|| resource(role).map(Formula::constant));
    }
    for role in tag.children("potentialOwner") {
        match assignment(role) {
            Some(text) => candidates(text, &mut task),
            None => task.groups.extend(resource(role).map(one_name)),
        }
    }
    DIALECTS.iter().for_each(|dialect| dialect.user_task(tag, &mut task));
    task.eligibility = eligibility(tag, &task);
    task
}

fn eligibility(tag: Tag<'_>, task: &UserTask) -> Eligibility {
    let declares_nobody =
        task.assignee.is_none() && task.users.is_empty() && task.groups.is_empty();
    if declares_nobody && dialect::authorizes_tasks(tag.file()) {
        let help = "Give it an assignee or candidates, or serve with `--open-undeclared-tasks`.";
        let fault = "names nobody, so only administrators and services can see and assign it";
        tag.warn(Effect::Differs, "task-for-nobody", fault, help);
        Eligibility::Undeclared
    } else if !declares_nobody && dialect::is_vendor_file(tag.file()) {
        Eligibility::AssigneeAndCandidates
    } else {
        Eligibility::AssigneeElseCandidates
    }
}

pub(crate) fn assignment(role: Tag<'_>) -> Option<Text<'_>> {
    let holder = role.child("resourceAssignmentExpression")?;
    holder.child_text("formalExpression").or_else(|| holder.child_text("expression"))
}

fn resource(role: Tag<'_>) -> Option<Name> {
    let resource =
        role.child_text("resourceRef")?.resolve("a resource", |it| it.kind() == "resource")?;
    Some(resource.name_or_id())
}

/// A text with commas would be taken for several candidates, and a list's entry is not.
fn one_name(name: Name) -> Formula {
    match name.contains(',') {
        true => Formula::constant(Value::from(vec![Value::from(name)])),
        false => Formula::constant(name),
    }
}

/// Standard files write both `reviewer`, a variable, and `kermit`, a person. A single word is
/// the variable where there is one, and otherwise stands for itself.
fn performer(text: Text<'_>) -> Formula {
    if !text.has_language() && dialect::writes_names_bare(text.file()) {
        return text.template();
    }
    let word = text.value;
    let either = text.is_word().then(|| {
        Expression::parse_as(&format!(r#"has("{word}") ? {word} : "{word}""#), Language::Native)
    });
    either.and_then(Result::ok).map_or_else(|| text.expression(), Formula::from)
}

fn candidates(text: Text<'_>, task: &mut UserTask) {
    let entries = entries(text);
    let is_list = entries.iter().any(|it| wrapped(*it, "user").or(wrapped(*it, "group")).is_some());
    if !is_list && (text.has_language() || !dialect::writes_names_bare(text.file())) {
        task.users.push(performer(text));
        return;
    }
    let candidate = |entry: Text<'_>| match entry.value.contains(',') && !entry.value.contains('{')
    {
        true => one_name(entry.to_name()),
        false => entry.template(),
    };
    for entry in entries {
        match wrapped(entry, "user") {
            Some(user) => task.users.push(candidate(user)),
            None => task.groups.push(candidate(wrapped(entry, "group").unwrap_or(entry))),
        }
    }
}

/// The parts between the commas that are outside any brackets.
pub(crate) fn entries(text: Text<'_>) -> Vec<Text<'_>> {
    let mut depth = 0_usize;
    let separates = |character| {
        match character {
            '(' | '{' | '[' => depth += 1,
            ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    };
    text.value.split(separates).filter_map(|entry| text.piece(entry)).collect()
}

/// The `ann` of `user(ann)`.
pub(crate) fn wrapped<'x>(entry: Text<'x>, kind: &str) -> Option<Text<'x>> {
    entry.piece(entry.value.strip_prefix(kind)?.trim_start().strip_prefix('(')?.strip_suffix(')')?)
}
