//! Holding an expectation against an instance.

mod history;
pub(crate) mod incidents;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use thresher::{Awaited, Engine, InstanceHandle, Name, Value};

use crate::error::{StepError, StepResult, failed};
use crate::format::{Expectation, ExpectedAssignment, ExpectedView, Target};
use crate::harness::wait_at;

/// Each way in which an instance is not as expected, in a line.
#[derive(Default)]
struct Differences(Vec<String>);

impl Differences {
    fn note(&mut self, what: impl Display, expected: impl Display, found: impl Display) {
        self.0.push(format!("{what}: expected {expected}, found {found}"));
    }

    fn compare<T: PartialEq + Display>(
        &mut self,
        what: impl Display,
        expected: Option<T>,
        found: T,
    ) {
        if let Some(expected) = expected.filter(|expected| *expected != found) {
            self.note(what, expected, found);
        }
    }

    /// What cannot be found is one more difference, and hides none of the others.
    fn note_refusal(&mut self, key: &str, result: StepResult) -> StepResult {
        match result {
            Err(StepError::Refused(reason)) => self.0.push(format!("{key}: {reason}")),
            other => other?,
        }
        Ok(())
    }
}

pub(crate) async fn check(
    engine: &Engine,
    instance: &InstanceHandle,
    expected: &Expectation,
) -> StepResult {
    let mut differences = Differences::default();
    let state = instance.summary().await?.state;
    differences.compare("state", expected.state.map(|it| it.as_str()), state.as_str());
    let variables = instance.variables().await?;
    values::compare("variable", &expected.variables, &variables, &mut differences);
    values::check_absent(&expected.absent, &variables, &mut differences);
    if let Some(waiting) = &expected.waiting {
        differences.compare("waiting", Some(counted(waiting)), counted(&instance.waiting().await?));
    }
    history::check(instance, expected, &mut differences).await?;
    for seen in &expected.sees {
        let result = check_view(engine, instance, seen, &mut differences).await;
        differences.note_refusal("sees", result)?;
    }
    for offered in &expected.offered {
        let result = check_assignment(engine, instance, offered, &mut differences).await;
        differences.note_refusal("offered", result)?;
    }
    let open = incidents::open(instance).await?;
    match &expected.incidents {
        Some(listed) => incidents::compare(listed, &open, &mut differences),
        // An incident is the likeliest cause of any difference.
        None if !differences.0.is_empty() && !open.is_empty() => {
            differences.0.push(format!("open incidents: {}", incidents::describe(&open)));
        }
        None => {}
    }
    if differences.0.is_empty() { Ok(()) } else { failed(differences.0.join("\n")) }
}

fn counted(counts: &BTreeMap<Name, u64>) -> String {
    let present = counts.iter().filter(|(_, count)| **count > 0);
    let entries: Vec<_> = present.map(|(element, count)| format!("{element}: {count}")).collect();
    format!("{{{}}}", entries.join(", "))
}

async fn check_view(
    engine: &Engine,
    instance: &InstanceHandle,
    seen: &ExpectedView,
    differences: &mut Differences,
) -> StepResult {
    let target = Target(&seen.element, &seen.ordinal);
    let variables = engine.variables_at(wait_at(instance, target).await?).await?;
    values::compare(&format!("{target} sees"), &seen.variables, &variables, differences);
    Ok(())
}

async fn check_assignment(
    engine: &Engine,
    instance: &InstanceHandle,
    offered: &ExpectedAssignment,
    differences: &mut Differences,
) -> StepResult {
    let target = Target(&offered.element, &offered.ordinal);
    let Awaited::Task(id) = wait_at(instance, target).await? else {
        return Err(StepError::Refused(format!("{target} is not a user task")));
    };
    let task = engine.task(id).get().await?;
    let assignee = offered.assignee.clone().map(Value::from);
    differences.compare(format!("assignee of {target}"), assignee, task.assignee.into());
    let set = |names: &[Name]| format!("{:?}", names.iter().collect::<BTreeSet<_>>());
    let (users, groups) = (offered.users.as_deref().map(set), offered.groups.as_deref().map(set));
    differences.compare(format!("users of {target}"), users, set(&task.users));
    differences.compare(format!("groups of {target}"), groups, set(&task.groups));
    Ok(())
}
