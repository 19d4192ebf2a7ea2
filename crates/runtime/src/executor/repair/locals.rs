//! Variables of steps, iterations and sub-processes.

use thresher_data_plane::{Map, Name, Value};
use thresher_model::Formula;
use thresher_model::expression::ARGUMENTS;

use super::select;
use crate::executor::iteration::repair;
use crate::executor::mend::mend;
use crate::machine::prelude::*;
use crate::{RefusalKind, Step, TokenId, UnreadVariable};

pub(super) fn set(
    cx: &mut StepContext,
    instance: ExecutionRef,
    step: &Step,
    (written, removed): (&Map, &[Name]),
    is_exact: bool,
) -> CommandResult {
    write::check_variables(written)?;
    if written.iter().any(|(_, value)| matches!(value, Value::Paged(_))) {
        return Err(RefusalKind::Invalid.because("a local variable cannot be set to a paged list"));
    }
    let removals = removed.iter().map(|name| (name, None));
    let changes = removals.chain(written.iter().map(|(name, it)| (name, Some(it.clone()))));
    let at = match (select::one(cx, instance, step, |_| true), step) {
        (Err(refusal), Step::Element(element, ordinals))
            if refusal.kind() == RefusalKind::Unknown =>
        {
            return match repair::find_tolerated(cx.read(), instance.id, element, ordinals)[..] {
                [] => Err(refusal),
                [only] => Ok(repair::mend_tolerated(cx.tree, only, changes)?),
                ref several => Err(select::ambiguous(several.len(), &format!("`{element}`"))),
            };
        }
        (found, _) => found?,
    };
    for (name, value) in changes {
        // A result that has yet to be committed hides the frames from the output mappings.
        let step = cx.tree.edit(at.id)?;
        if step.phase == Phase::Committing && step.payload.remove(name).is_some() {
            value.into_iter().for_each(|value| step.payload.insert(name.clone(), value));
            continue;
        }
        let has_name = |(_, it): &(Id, &Execution)| !is_exact && it.frame.slot(name).is_some();
        let holder = cx.tree.local_lineage(at.id).find(has_name).map_or(at.id, |(id, _)| id);
        mend(cx, holder, name, value)?;
    }
    Ok(())
}

/// Those of an instance's variables with these names that a failed step will not read, each with
/// the first such step.
pub(crate) fn unread_variables(
    cx: ReadContext,
    instance: Id,
    names: &[Name],
) -> Vec<UnreadVariable> {
    let unread = |name: &Name| {
        let failed = cx.indexes.incidents.values().filter_map(|id| cx.locate(*id).ok());
        failed.filter(|at| at.enclosing.instance == instance).find_map(|at| {
            let (token, place) = (TokenId(cx.tree.global_id(at.id)), describe::place(cx.tree, at));
            Some(UnreadVariable {
                name: name.clone(),
                local: stand_in(cx, at, name)?,
                token,
                place,
            })
        })
    };
    names.iter().filter_map(unread).collect()
}

/// The local variable that a failed step reads in place of an outer one: one that hides it, or that
/// was computed from it and will not be again.
fn stand_in(cx: ReadContext, failed: ExecutionRef, name: &Name) -> Option<Name> {
    let reads = |formula: &Formula| formula.reads().is_some_and(|names| names.contains(name));
    if failed.role == Role::Callout && cx.tree.find(failed.id)?.frame.slot(ARGUMENTS).is_some() {
        let conditions =
            failed.node.outgoing.iter().flat_map(|it| &failed.process[*it].flow.condition);
        // A call may be given all variables, so only its text tells which it was given by name.
        let passes_it = |it: &Formula| {
            let is_boundary = |it: char| !it.is_alphanumeric() && it != '_';
            !it.callees().is_empty() && it.to_string().split(is_boundary).any(|word| word == name)
        };
        if failed.node.formulas().chain(conditions).any(passes_it) {
            return Some(ARGUMENTS.into());
        }
    }
    let mut scopes =
        cx.tree.local_lineage(failed.id).filter(|(_, it)| !matches!(it.role, Role::Process(_)));
    scopes.find_map(|(id, execution)| {
        let at = cx.resolve(id, execution).ok()?;
        let is_mapped_again = |target: &Name| {
            id == failed.id
                && execution.phase == Phase::Binding
                && execution.mended(target).is_none()
        };
        let inputs = at.node.io().inputs.iter().filter(|_| dispatch::has_frame(at));
        let mapped = inputs.clone().find(|it| reads(&it.source) && !is_mapped_again(&it.target));
        let is_refreshed = inputs
            .clone()
            .any(|it| it.target == *name && reads(&it.source) && is_mapped_again(name));
        let marker = at.node.activity().and_then(|it| it.marker()?.multi_instance());
        let item = marker
            .filter(|it| dispatch::has_frame(at) && it.collection.as_ref().is_some_and(reads));
        let hiding = execution.frame.slot(name).filter(|_| !is_refreshed).map(|slot| &slot.name);
        hiding.or(mapped.map(|it| &it.target)).or(item.and_then(|it| it.item.as_ref())).cloned()
    })
}
