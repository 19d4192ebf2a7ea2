//! Turns what steps do into facts and effects.

use thresher_data_plane::{Map, Name, Value, scope};

use crate::executor::iteration::inspect;
use crate::machine::prelude::*;
use crate::{Detail, Effect, Fact, FactKind, IncidentState, InstanceState, TaskState, TokenId};

/// Whether the history keeps what happens here.
pub(crate) fn wants_facts(cx: &StepContext, at: ExecutionRef) -> bool {
    cx.env.detail >= if at.enclosing.in_iteration { Detail::Full } else { Detail::Outline }
}

/// `kind` is only called where the fact is wanted.
pub(crate) fn fact(cx: &mut StepContext, at: ExecutionRef, kind: impl FnOnce() -> FactKind) {
    if !wants_facts(cx, at) {
        return;
    }
    let token = |local| TokenId(cx.tree.global_id(local));
    let fact = Fact {
        at: cx.now,
        instance: cx.tree.instance_id(at.enclosing.instance),
        definition: at.enclosing.definition,
        element: at.node.id.clone(),
        token: token(at.id),
        scope: at.parent.map(token),
        within: inspect::enclosing_iterations(cx.tree, at.id).next().map(|(_, ordinal)| ordinal),
        kind: kind(),
    };
    cx.outputs.facts.push(fact);
}

/// A fact of which one element can have millions.
pub(crate) fn in_detail(cx: &mut StepContext, at: ExecutionRef, kind: impl FnOnce() -> FactKind) {
    if cx.env.detail == Detail::Full {
        fact(cx, at, kind);
    }
}

pub(crate) fn started(cx: &mut StepContext, at: ExecutionRef) {
    if at.role == Role::Token {
        fact(cx, at, || FactKind::ElementStarted);
    }
}

pub(crate) fn completed(cx: &mut StepContext, at: ExecutionRef) {
    let iterated = || at.node.activity().is_some_and(|activity| activity.marker().is_some());
    fact(cx, at, || FactKind::ElementCompleted { iterated: iterated() });
}

pub(crate) fn terminated(cx: &mut StepContext, at: ExecutionRef, phase: Phase) {
    if at.role == Role::Token && !matches!(phase, Phase::Joining(_) | Phase::Entering) {
        fact(cx, at, || FactKind::ElementTerminated);
    }
}

/// Whether the host keeps rows of what happens at this depth.
pub(crate) fn are_rows_kept(cx: &StepContext, at: ExecutionRef) -> bool {
    cx.env.rows >= if at.enclosing.in_iteration { Detail::Full } else { Detail::Outline }
}

/// Variables that a row of the host can hold for as long as the root instance exists.
fn for_keeping(cx: &mut StepContext, at: ExecutionRef, variables: Map) -> StepResult<Map> {
    if !cx.host.is_paging {
        return cx.evaluator(at.id).all_resident(variables);
    }
    variables.iter().for_each(|(_, value)| pin(cx, value));
    Ok(variables)
}

/// Keeps a paged list for as long as the root instance exists.
pub(crate) fn pin(cx: &mut StepContext, value: &Value) {
    if let Value::Paged(list) = value {
        cx.outputs.pinned_lists.push(list.clone());
    }
}

/// An instance has started or ended.
pub(crate) fn instance(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let summary = describe::summary(cx.tree, at).ok_or(broken("an instance has no state"))?;
    let (kind, variables) = match summary.state {
        InstanceState::Active => (FactKind::InstanceStarted, Map::new()),
        state => (FactKind::InstanceEnded { state }, scope::visible(cx.tree, at.id)),
    };
    let is_kept = summary.caller.is_some() && are_rows_kept(cx, at);
    let variables = if is_kept { for_keeping(cx, at, variables)? } else { variables };
    fact(cx, at, || kind);
    cx.outputs.effects.push(Effect::Instance { summary: Box::new(summary), variables });
    Ok(())
}

/// A running instance's summary has changed.
pub(crate) fn summary(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let summary = describe::summary(cx.tree, at).ok_or(broken("an instance has no state"))?;
    cx.outputs.effects.push(Effect::Instance { summary: Box::new(summary), variables: Map::new() });
    Ok(())
}

pub(crate) fn task(
    cx: &mut StepContext,
    at: ExecutionRef,
    state: TaskState,
    by: Option<&Name>,
    former: Vec<Name>,
) -> StepResult {
    let task = describe::task(cx.read(), at, state, by).ok_or(broken("a user task is not open"))?;
    cx.outputs.effects.push(Effect::Task { task: Box::new(task), former });
    Ok(())
}

pub(crate) fn incident(cx: &mut StepContext, at: ExecutionRef, state: IncidentState) -> StepResult {
    let incident =
        describe::incident(cx.read(), at, state).ok_or(broken("an incident is not open"))?;
    fact(cx, at, || FactKind::Incident {
        id: incident.id,
        state,
        message: incident.message.clone(),
    });
    cx.outputs.effects.push(Effect::Incident(Box::new(incident)));
    Ok(())
}
