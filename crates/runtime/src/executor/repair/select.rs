//! Finds the executions that an operator's [`Step`] names.

use std::collections::BTreeMap;

use crate::executor::iteration::{self, dormant, inspect};
use crate::machine::commands;
use crate::machine::prelude::*;
use crate::{Refusal, RefusalKind, Step};

/// All that it names inside an instance, of those that are `wanted`. There is at least one.
pub(super) fn all(
    cx: &mut StepContext,
    instance: ExecutionRef,
    step: &Step,
    wanted: impl Fn(&Execution) -> bool,
) -> CommandResult<Vec<Id>> {
    let (element, ordinals) = match step {
        Step::Element(element, ordinals) => (element, ordinals),
        Step::Token(id) => {
            cx.tree
                .local_id(id.0)
                .map_or(Ok(()), |it| iteration::materialize_by_id(cx, it, || Ok(())))?;
            let at = commands::address(cx, "token", id.0)?;
            let is_inside = cx.tree.lineage(at.id).any(|(id, _)| id == instance.id);
            let elsewhere =
                || RefusalKind::Unknown.because(format!("token {id} is in another instance"));
            return (is_inside && at.role != Role::Dormant)
                .then(|| vec![at.id])
                .ok_or_else(elsewhere);
        }
    };
    if ordinals.is_empty() {
        wake_those_at(cx, instance, element)?;
    }
    iteration::repair::bring_in(cx, element, ordinals)?;
    let inside = cx.tree.descendants(instance.id, |_| true).filter(|(id, execution)| {
        let is_a_step = match execution.role {
            Role::Iteration(_) => !ordinals.is_empty() || execution.incident.is_some(),
            role => matches!(role, Role::Token | Role::Listener),
        };
        is_a_step
            && !execution.phase.has_completed()
            && wanted(execution)
            && cx.read().resolve(*id, execution).is_ok_and(|at| at.node.id == *element)
            && inspect::ordinals(cx.tree, *id).ends_with(ordinals)
    });
    let found: Vec<_> = inside.map(|(id, _)| id).collect();
    if found.is_empty() {
        return Err(RefusalKind::Unknown
            .because(format!("nothing of that kind is open at {}", words(step))));
    }
    Ok(found)
}

/// Those that a move cancels. Ordinals name one iteration: the one that has just these, or else the
/// only one whose ordinals end in them.
pub(super) fn in_one_iteration(
    cx: &mut StepContext,
    instance: ExecutionRef,
    step: &Step,
    wanted: impl Fn(&Execution) -> bool,
) -> CommandResult<Vec<Id>> {
    let found = all(cx, instance, step, wanted)?;
    let Step::Element(_, ordinals) = step else { return Ok(found) };
    let mut by_ordinals = BTreeMap::<_, Vec<_>>::new();
    for id in &found {
        by_ordinals.entry(inspect::ordinals(cx.tree, *id)).or_default().push(*id);
    }
    match by_ordinals.len() {
        count if count == 1 || ordinals.is_empty() => Ok(found),
        count => by_ordinals.remove(ordinals).ok_or_else(|| ambiguous(count, &words(step))),
    }
}

/// The one that it names. Among several, one that has failed is meant.
pub(super) fn one<'e>(
    cx: &mut StepContext<'e>,
    instance: ExecutionRef,
    step: &Step,
    wanted: impl Fn(&Execution) -> bool,
) -> CommandResult<ExecutionRef<'e>> {
    let found = all(cx, instance, step, wanted)?;
    let has_failed = |id: &Id| cx.tree.find(*id).is_some_and(|it| it.incident.is_some());
    match (&found[..], &found.iter().copied().filter(has_failed).collect::<Vec<_>>()[..]) {
        ([only], _) | (_, [only]) => Ok(cx.locate(*only)?),
        _ => Err(ambiguous(found.len(), &words(step))),
    }
}

pub(super) fn ambiguous(count: usize, place: &str) -> Refusal {
    RefusalKind::Invalid
        .because(format!("{count} things are open at {place}; name one by its ordinals or its id"))
}

fn words(step: &Step) -> String {
    match step {
        Step::Token(id) => format!("token {id}"),
        Step::Element(element, ordinals) if ordinals.is_empty() => format!("`{element}`"),
        Step::Element(element, ordinals) => format!("`{element}` in iteration {ordinals:?}"),
    }
}

/// Wakes the dormant iterations that may have something at an element.
fn wake_those_at(cx: &mut StepContext, instance: ExecutionRef, element: &str) -> CommandResult {
    let has_it = |(id, execution): &(Id, &Execution)| {
        let Ok((block, at)) = execution.dormant_block().and_then(|it| Ok((it, cx.locate(*id)?)))
        else {
            return false;
        };
        match at.process.find(element) {
            Some(node) => at.process.around(node).any(|outer| outer == at.node_id),
            None => block.has_calls(),
        }
    };
    let blocks: Vec<_> =
        cx.tree.descendants(instance.id, |_| true).filter(has_it).map(|it| it.0).collect();
    wake_blocks(cx, &blocks)
}

pub(super) fn wake_blocks(cx: &mut StepContext, blocks: &[Id]) -> CommandResult {
    check_room_to_wake(cx, blocks)?;
    Ok(blocks.iter().try_for_each(|id| dormant::wake_all(cx, cx.locate(*id)?).map(drop))?)
}

/// Refuses blocks whose members would not fit in memory together.
pub(super) fn check_room_to_wake(cx: &StepContext, blocks: &[Id]) -> CommandResult {
    let counts = blocks.iter().map(|id| Ok(cx.tree.get(*id)?.dormant_block()?.count()));
    let count = counts.sum::<StepResult<u64>>()?;
    if cx.env.memory.is_some_and(|most| count * 3 * lifecycle::EXECUTION_WEIGHT > most) {
        let message =
            format!("it would bring {count} open iterations into memory, past the engine's budget");
        return Err(RefusalKind::Invalid.because(message));
    }
    Ok(())
}
