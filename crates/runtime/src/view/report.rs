//! Turns what steps do into facts and effects.

use thresher_data_plane::{Map, Name, scope};

use super::describe;
use crate::iteration::inspect;
use crate::machine::{At, Fault, Phase, Role, Run, Step};
use crate::{Detail, Effect, Fact, FactKind, IncidentState, InstanceState, TaskState, TokenId};

/// `kind` is only called where the fact is wanted.
pub(crate) fn fact(run: &mut Run<'_>, at: At<'_>, kind: impl FnOnce() -> FactKind) {
    let least = if at.home.repeated { Detail::Full } else { Detail::Outline };
    if run.env.detail < least {
        return;
    }
    let token = |local| TokenId(run.global_id(local));
    let fact = Fact {
        at: run.now,
        instance: run.instance_id(at.home.scope),
        definition: at.home.definition,
        element: at.node.id.clone(),
        token: token(at.id),
        scope: at.parent.map(token),
        within: inspect::members(run.look(), at.id).next().map(|(_, ordinal)| ordinal),
        kind: kind(),
    };
    run.facts.push(fact);
}

/// A fact of which one element can have millions.
pub(crate) fn in_detail(run: &mut Run<'_>, at: At<'_>, kind: impl FnOnce() -> FactKind) {
    if run.env.detail == Detail::Full {
        fact(run, at, kind);
    }
}

pub(crate) fn started(run: &mut Run<'_>, at: At<'_>) {
    if at.role == Role::Token {
        fact(run, at, || FactKind::ElementStarted);
    }
}

pub(crate) fn completed(run: &mut Run<'_>, at: At<'_>) {
    let iterated = || at.node.activity().is_some_and(|activity| activity.marker().is_some());
    fact(run, at, || FactKind::ElementCompleted { iterated: iterated() });
}

pub(crate) fn terminated(run: &mut Run<'_>, at: At<'_>, phase: Phase) {
    if at.role == Role::Token && !matches!(phase, Phase::Joining(_) | Phase::Entering) {
        fact(run, at, || FactKind::ElementTerminated);
    }
}

/// An instance has started or ended.
pub(crate) fn instance(run: &mut Run<'_>, at: At<'_>) -> Step {
    let summary = describe::summary(run.look(), at).ok_or(Fault::Gone)?;
    let (kind, variables) = match summary.state {
        InstanceState::Active => (FactKind::InstanceStarted, Map::new()),
        state => (FactKind::InstanceEnded { state }, scope::visible(&run.tree, at.id)),
    };
    fact(run, at, || kind);
    run.effects.push(Effect::Instance { summary: Box::new(summary), variables });
    Ok(())
}

pub(crate) fn task(
    run: &mut Run<'_>,
    at: At<'_>,
    state: TaskState,
    by: Option<&Name>,
    former: Vec<Name>,
) -> Step {
    let task = describe::task(run.look(), at, state, by).ok_or(Fault::Gone)?;
    run.effects.push(Effect::Task { task: Box::new(task), former });
    Ok(())
}

pub(crate) fn incident(run: &mut Run<'_>, at: At<'_>, state: IncidentState) -> Step {
    let incident = describe::incident(run.look(), at, state).ok_or(Fault::Gone)?;
    fact(run, at, || FactKind::Incident {
        id: incident.id,
        state,
        message: incident.message.clone(),
    });
    run.effects.push(Effect::Incident(Box::new(incident)));
    Ok(())
}
