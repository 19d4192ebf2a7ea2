//! What the audit records of a command, read from the instance before the command changes it.

use thresher_data_plane::{Context, Map, Name, Timestamp, Value, to_value};
use thresher_runtime::{
    Candidate, Claimant, Command, InstanceId, JobAction, Principal, Repair, Step, TaskAction,
    TokenId, View,
};

use crate::tables::{AuditEntry, Operation};

/// Whether a person or an operator gives this command. A program's own work is not recorded.
pub(super) fn is_audited(command: &Command, by: Option<&Name>) -> bool {
    match command {
        Command::Job(_, _, JobAction::SetRetries(_) | JobAction::SetPriority(_)) => true,
        Command::Job(_, claimant, _) => by.is_some() && *claimant == Claimant::Administrator,
        Command::Deliver { .. } | Command::Receive(..) | Command::Signal(..) => by.is_some(),
        Command::Repair(_, repair) => !matches!(&**repair, Repair::Migrate(it) if it.is_dry_run),
        Command::WithTransient(_, command) => is_audited(command, by),
        other => !matches!(other, Command::SetAside(_)),
    }
}

struct Recorder<'a> {
    view: View<'a>,
    root: InstanceId,
    by: Option<Name>,
    at: Timestamp,
}

pub(super) fn entry(
    view: View<'_>,
    root: InstanceId,
    command: &Command,
    by: Option<Name>,
    at: Timestamp,
) -> Option<AuditEntry> {
    Recorder { view, root, by, at }.of(command)
}

impl Recorder<'_> {
    fn begin(&self, operation: Operation, instance: InstanceId) -> AuditEntry {
        let whole_id = self.view.summary(instance).map_or(instance, |summary| summary.id);
        AuditEntry {
            instance: Some(whole_id),
            ..AuditEntry::new(operation, self.by.clone(), self.at)
        }
    }

    fn with_variables(
        &self,
        entry: AuditEntry,
        seen_from: Option<TokenId>,
        written: &Map,
        removed: &[Name],
    ) -> AuditEntry {
        let old = |name: &Name| self.view.context(seen_from?).get_paged(name);
        let all = written
            .iter()
            .map(|(name, it)| (name, it.clone()))
            .chain(removed.iter().map(|it| (it, Value::Null)));
        all.fold(entry, |entry, (name, new)| entry.change(name.clone(), old(name), new))
    }

    fn at_activity(&self, operation: Operation, token: TokenId) -> Option<AuditEntry> {
        let place = self.view.activation(token)?.place;
        Some(self.begin(operation, place.instance).about(place.element))
    }

    fn of(&self, command: &Command) -> Option<AuditEntry> {
        Some(match command {
            Command::WithTransient(_, command) => return self.of(command),
            Command::Job(id, _, action) => self.of_job(self.view.job(*id)?, action),
            Command::Task(id, principal, action) => {
                self.of_task(self.view.task(*id)?, principal, action)
            }
            Command::Deliver { name, payload, .. } | Command::Signal(name, payload) => self
                .with_variables(
                    self.begin(Operation::Deliver, self.root).about(name),
                    None,
                    payload,
                    &[],
                ),
            Command::Receive(id, results) => self.with_variables(
                self.begin(Operation::Complete, self.root).about(id),
                Some((*id).into()),
                results,
                &[],
            ),
            Command::Set { instance, written, removed } => self.with_variables(
                self.begin(Operation::SetVariables, *instance),
                Some((*instance).into()),
                written,
                removed,
            ),
            Command::Retry(choice) => {
                let place = self.view.incidents(choice).next()?.place;
                let count = self.view.incidents(choice).count();
                self.begin(Operation::Retry, place.instance).about(place.element).change(
                    "incidents",
                    count,
                    0,
                )
            }
            Command::Skip(token, ordinal) => {
                self.at_activity(Operation::Skip, *token)?.change("ordinal", Value::Null, *ordinal)
            }
            Command::Limit(token, limit) => self.at_activity(Operation::Limit, *token)?.change(
                "limit",
                self.view.activation(*token)?.limit,
                *limit,
            ),
            Command::Proceed(token) => self.at_activity(Operation::Proceed, *token)?,
            Command::Cancel(instance) => {
                self.begin(Operation::Cancel, *instance).change("state", "active", "cancelled")
            }
            Command::Repair(instance, repair) => self.of_repair(*instance, repair),
            _ => return None,
        })
    }

    fn of_job(&self, job: thresher_runtime::Job, action: &JobAction) -> AuditEntry {
        let begin = |operation| self.begin(operation, job.place.instance).about(job.id);
        match action {
            JobAction::Complete(results) | JobAction::CompleteWithLocals(results, _) => {
                self.with_variables(begin(Operation::Complete), Some(job.id.into()), results, &[])
            }
            JobAction::Fail(failure) | JobAction::FailWithVariables(failure, ..) => {
                begin(Operation::Fail).change("error", Value::Null, failure.message.as_str())
            }
            JobAction::Throw(error) => {
                begin(Operation::ThrowError).change("code", Value::Null, error.code.clone())
            }
            JobAction::SetRetries(retries) => {
                begin(Operation::SetRetries).change("retries", job.retries, *retries)
            }
            JobAction::SetPriority(priority) => {
                begin(Operation::SetPriority).change("priority", job.priority, *priority)
            }
            JobAction::Unlock => {
                begin(Operation::Unlock).change("worker", job.worker.clone(), Value::Null)
            }
            _ => begin(Operation::Claim),
        }
    }

    fn of_task(
        &self,
        task: thresher_runtime::Task,
        principal: &Principal,
        action: &TaskAction,
    ) -> AuditEntry {
        let by = self.by.clone().or_else(|| principal.caller().cloned());
        let on_behalf_of = principal.name().filter(|name| Some(*name) != by.as_ref()).cloned();
        let begin = |operation| {
            let (by, on_behalf_of) = (by.clone(), on_behalf_of.clone());
            AuditEntry {
                by,
                on_behalf_of,
                ..self.begin(operation, task.place.instance).about(task.id)
            }
        };
        let hand_to = |operation, holder: Option<&Name>| {
            begin(operation).change("assignee", task.holder.clone(), holder.cloned())
        };
        match action {
            TaskAction::Claim => hand_to(Operation::Claim, principal.name()),
            TaskAction::Reassign(user) => hand_to(Operation::Assign, Some(&user.name)),
            TaskAction::Assign(name) => hand_to(Operation::Assign, Some(name)),
            TaskAction::Delegate(name) => hand_to(Operation::Delegate, Some(name)),
            TaskAction::Resolve => hand_to(
                Operation::Resolve,
                task.delegation.as_ref().and_then(|it| it.owner.as_ref()),
            ),
            TaskAction::AddCandidate(candidate) => {
                let (kind, name) = candidate_in_words(candidate);
                begin(Operation::AddCandidate).change(kind, Value::Null, name)
            }
            TaskAction::RemoveCandidate(candidate) => {
                let (kind, name) = candidate_in_words(candidate);
                begin(Operation::RemoveCandidate).change(kind, name, Value::Null)
            }
            TaskAction::Comment(text) => {
                begin(Operation::Comment).change("comment", Value::Null, text.as_str())
            }
            TaskAction::Complete(results) => {
                self.with_variables(begin(Operation::Complete), Some(task.id.into()), results, &[])
            }
            TaskAction::Throw(error) => {
                begin(Operation::ThrowError).change("code", Value::Null, error.code.clone())
            }
            _ => hand_to(Operation::Unclaim, None),
        }
    }

    fn token(&self, step: &Step) -> Option<TokenId> {
        match step {
            Step::Token(id) => Some(*id),
            Step::Element(element, ordinals) => self.view.step_at(element, ordinals),
        }
    }

    fn words(&self, step: &Step) -> String {
        let place = self.token(step).and_then(|token| self.view.place(token));
        match (place.map(|it| (it.element, it.ordinals)), step) {
            (Some((element, ordinals)), _) => place_in_words(&element, &ordinals),
            (None, Step::Element(element, ordinals)) => place_in_words(element, ordinals),
            (None, Step::Token(id)) => id.to_string(),
        }
    }

    fn of_repair(&self, instance: InstanceId, repair: &Repair) -> AuditEntry {
        let begin = |operation| self.begin(operation, instance);
        match repair {
            Repair::SetLocal { step, written, removed, .. } => {
                let entry = begin(Operation::SetLocalVariables).about(self.words(step));
                self.with_variables(entry, self.token(step), written, removed)
            }
            Repair::Migrate(migration) => {
                let old = self.view.summary(instance).map(|it| it.definition.number());
                let entry =
                    begin(Operation::Migrate).change("definition", old, migration.to.number());
                migration.renamed.iter().fold(entry, |entry, (old, new)| {
                    entry.change("element", old.clone(), new.clone())
                })
            }
            Repair::Move { cancel, start, variables, .. } => {
                // An element stands for all that is open at it, and not for one of them.
                let words = |step: &Step| match step {
                    Step::Element(element, ordinals) => place_in_words(element, ordinals),
                    Step::Token(_) => self.words(step),
                };
                let from: Vec<Value> = cancel.iter().map(|step| words(step).into()).collect();
                let to: Vec<Value> =
                    start.iter().map(|point| point.element.clone().into()).collect();
                self.with_variables(
                    begin(Operation::Move).change("tokens", from, to),
                    Some(instance.into()),
                    variables,
                    &[],
                )
            }
            Repair::Suspend => begin(Operation::Suspend).change("suspended", false, true),
            Repair::Activate => begin(Operation::Activate).change("suspended", true, false),
            Repair::SetTimer { step, due } => {
                let old = self.token(step).and_then(|token| self.view.due(token));
                begin(Operation::SetTimer).about(self.words(step)).change(
                    "due",
                    old,
                    due.unwrap_or(self.at),
                )
            }
            Repair::SkipFailed(choice) => {
                let ordinals = self.view.incidents(choice).filter_map(|it| it.place.ordinal());
                let skipped =
                    to_value(&ordinals.take(2048).collect::<Vec<_>>()).unwrap_or_default();
                let entry = begin(Operation::Skip).change("ordinals", Value::Null, skipped);
                AuditEntry {
                    subject: self.view.incidents(choice).next().map(|it| it.place.element),
                    ..entry
                }
            }
            Repair::RetryTolerated { step, ordinal } => begin(Operation::Retry)
                .about(self.words(step))
                .change("ordinal", Value::Null, *ordinal),
        }
    }
}

fn candidate_in_words(candidate: &Candidate) -> (&'static str, Name) {
    match candidate {
        Candidate::User(name) => ("user", name.clone()),
        Candidate::Group(name) => ("group", name.clone()),
    }
}

fn place_in_words(element: &str, ordinals: &[u64]) -> String {
    ordinals.iter().fold(element.to_owned(), |words, ordinal| format!("{words}#{ordinal}"))
}
