//! Testing the conditions of a wait.

use thresher_data_plane::Map;
use thresher_model::{Formula, Trigger, VariableEvent};

use super::catch::{fire, trigger_mut};
use super::trigger::{ArmedTrigger, Awaiting};
use crate::machine::prelude::*;

pub(super) fn holds(evaluator: &Evaluator, condition: &Formula) -> StepResult<bool> {
    let outcome = condition.test_in(evaluator, evaluator);
    // A condition that wrote a variable would have itself tested for ever.
    evaluator.discard_changes();
    match outcome {
        Err(error) if error.is_unset() => Ok(false),
        outcome => outcome.map_err(|error| expression_error("condition", condition, error)),
    }
}

/// Says whether a change has a wait test its conditions. One that watches for changes forgets
/// that they held, so that it fires again.
pub(super) fn note_change(cx: &mut StepContext, id: Id, change: VariableEvent) -> StepResult<bool> {
    let Some(watch) = cx.locate(id)?.node.event().and_then(|event| event.watch.as_ref()) else {
        return Ok(true);
    };
    if !watch.events.is_empty() && !watch.events.contains(&change) {
        return Ok(false);
    }
    for armed in cx.tree.edit(id)?.triggers_mut()? {
        if let Awaiting::Condition(held) = &mut armed.on {
            *held = false;
        }
    }
    Ok(true)
}

pub(super) fn test_conditions(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    for (index, trigger) in at.node.triggers().iter().enumerate() {
        let (
            Trigger::Conditional(condition),
            Some(&ArmedTrigger { on: Awaiting::Condition(held), fired: false, .. }),
        ) = (trigger, cx.tree.get(at.id)?.triggers()?.get(index))
        else {
            continue;
        };
        let holds = holds(&cx.evaluator(at.id), condition)?;
        if holds != held {
            trigger_mut(cx.tree, at.id, index)?.on = Awaiting::Condition(holds);
        }
        if holds && !held {
            fire(cx, at, index, &Map::new())?;
        }
    }
    Ok(())
}
