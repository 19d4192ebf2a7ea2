//! Finds the open incidents that an [`IncidentChoice`] names.

use thresher_data_plane::Name;

use crate::executor::iteration::inspect;
use crate::machine::prelude::*;
use crate::{IncidentChoice, InstanceId, TokenId};

/// The executions whose incidents a choice names.
pub(crate) fn chosen_incidents<'a, 'c>(
    cx: ReadContext<'a, 'a>,
    choice: &'c IncidentChoice,
) -> impl Iterator<Item = Id> + use<'a, 'c> {
    let is_ours = choice.id.is_none_or(|id| cx.tree.local_id(id.0).is_some())
        && choice.token.is_none_or(|id| cx.tree.local_id(id.0).is_some());
    let (first, last) = choice.id.map_or((Id::ROOT, Id::MAX), |id| (id.0.local, id.0.local));
    let first = choice.after.map_or(first, |after| after.0.local.plus(1).max(first));
    let last = choice.newest.map_or(last, |newest| newest.0.local.min(last));
    let open = cx.indexes.incidents.range(first..);
    let open = open.take_while(move |(incident, _)| **incident <= last).map(|(_, id)| *id);
    open.filter(move |id| is_ours && is_chosen(cx, *id, choice))
}

fn is_chosen(cx: ReadContext, failed: Id, choice: &IncidentChoice) -> bool {
    let is_named = |(id, execution): &(Id, &Execution)| {
        let is_token = |token: TokenId| {
            token.0.local == *id
                || (matches!(execution.role, Role::Iteration(_))
                    && execution.parent == Some(token.0.local))
        };
        let is_element =
            |element: &Name| cx.resolve(*id, execution).is_ok_and(|at| at.node.id == *element);
        choice.token.is_none_or(is_token) && choice.element.as_ref().is_none_or(is_element)
    };
    let message = || Some(&cx.tree.find(failed)?.incident.as_ref()?.message);
    if choice.cause.as_ref().is_some_and(|cause| message().is_none_or(|it| !it.contains(cause))) {
        return false;
    }
    let is_around = |instance: InstanceId| {
        cx.tree.lineage(failed).any(|(id, _)| cx.tree.local_id(instance.0) == Some(id))
    };
    if !choice.instance.is_none_or(is_around) {
        return false;
    }
    let named = cx.tree.lineage(failed).find(is_named);
    named.is_some_and(|(id, _)| {
        choice.ordinals.is_empty() || inspect::ordinals(cx.tree, id).ends_with(&choice.ordinals)
    })
}
