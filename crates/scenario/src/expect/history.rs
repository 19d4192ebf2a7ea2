//! Expectations of what has happened: completions, their order, and the counts of iterations.

use thresher::{Counts, Fact, FactKind, InstanceHandle, Name, Value};

use super::Differences;
use crate::error::StepResult;
use crate::format::{Expectation, ExpectedCounts};
use crate::harness::history;

/// How many completions a failed `order` shows.
const SHOWN: usize = 60;

pub(super) async fn check(
    instance: &InstanceHandle,
    expected: &Expectation,
    differences: &mut Differences,
) -> StepResult {
    if expected.completed.is_empty() && expected.order.is_empty() && expected.iterations.is_empty()
    {
        return Ok(());
    }
    let facts = history(instance).await?;
    let completions: Vec<_> = facts.iter().filter_map(completion).collect();
    for (element, times) in &expected.completed {
        let found = completions.iter().filter(|it| *it == element).count();
        differences.compare(format_args!("completions of `{element}`"), Some(*times), found);
    }
    let mut rest = completions.iter();
    if !expected.order.iter().all(|element| rest.any(|it| it == element)) {
        let more = if completions.len() > SHOWN { ", …" } else { "" };
        let found = completions[..completions.len().min(SHOWN)].join(", ");
        let expected = expected.order.join(", ");
        differences.note("order", format!("[{expected}]"), format!("[{found}{more}]"));
    }
    for (element, iterated) in &expected.iterations {
        match latest_counts(instance, &facts, element).await? {
            Some(counts) => compare_counts(element, iterated, counts, differences),
            None => differences.note(format!("iterations of `{element}`"), "an activation", "none"),
        }
    }
    Ok(())
}

fn completion(fact: &Fact) -> Option<&str> {
    use FactKind::{ElementCompleted, IterationCompleted};
    matches!(fact.kind, ElementCompleted { iterated: false, .. } | IterationCompleted { .. })
        .then_some(&fact.element)
}

async fn latest_counts(
    instance: &InstanceHandle,
    facts: &[Fact],
    element: &Name,
) -> StepResult<Option<Counts>> {
    let own = || facts.iter().rev().filter(|fact| fact.element == *element);
    let Some(latest) = own().find(|fact| matches!(fact.kind, FactKind::Activated { .. })) else {
        return Ok(None);
    };
    let last = own().find_map(|fact| match fact.kind {
        FactKind::ActivationEnded { counts, .. } if fact.token == latest.token => Some(counts),
        _ => None,
    });
    let running = instance.fan_outs(usize::MAX).await?;
    Ok(last.or(running.iter().find(|it| it.token == latest.token).map(|it| it.counts)))
}

fn compare_counts(
    element: &str,
    expected: &ExpectedCounts,
    found: Counts,
    differences: &mut Differences,
) {
    let what = |field: &str| format!("`{field}` of the iterations of `{element}`");
    differences.compare(what("kind"), expected.kind.map(|it| it.as_str()), found.kind.as_str());
    differences.compare(what("total"), expected.total.map(Value::from), found.total.into());
    differences.compare(what("completed"), expected.completed, found.completed);
    differences.compare(what("terminated"), expected.terminated, found.terminated);
    differences.compare(what("active"), expected.active, found.active);
}
