//! A business rule task whose decision is deployed, and so needs no job.

use thresher_data_plane::{Map, Name};
use thresher_model::{DecisionBinding, DecisionCall, ResultMapping};

use super::job;
use crate::machine::prelude::*;
use crate::{DecisionVersion, FactKind};

/// The call that a node makes, unless the host has taken the node over.
fn call_of<'e>(cx: ReadContext, at: ExecutionRef<'e>) -> Option<&'e DecisionCall> {
    at.node.job()?.decision.as_deref().filter(|_| !super::is_delegated(cx, at))
}

/// Whether a node with a fixed topic calls a decision that is deployed.
pub(crate) fn is_deployed(cx: ReadContext, at: ExecutionRef) -> bool {
    let is_known = |id: Name| cx.env.decisions.contains_key(&id);
    call_of(cx, at).is_some() && job::fixed_topic(at).is_some_and(is_known)
}

/// The task's results; `None` where it is a job after all. One that has been a job stays one.
pub(super) fn evaluate(cx: &mut StepContext, at: ExecutionRef) -> StepResult<Option<Map>> {
    let Some(call) = call_of(cx.read(), at) else { return Ok(None) };
    if matches!(cx.tree.get(at.id)?.state, ExecutorState::Job(_)) {
        return Ok(None);
    }
    let (env, evaluator) = (cx.env, cx.evaluator(at.id));
    let id = match (job::fixed_topic(at), at.node.job().and_then(|job| job.topic.as_ref())) {
        (None, Some(formula)) => evaluator.name("decision", formula)?,
        (fixed, _) => fixed.unwrap_or_default(),
    };
    let Some(versions) = env.decisions.get(&id) else { return Ok(None) };
    let bound = bind(&evaluator, at, &call.binding, versions)?;
    let bound = bound
        .map_err(|wanted| StepError::Failed(format!("decision `{id}` has no version {wanted}")))?;
    env.check_tenant(at.enclosing.definition, &id, bound.tenant.as_ref())
        .map_err(StepError::Failed)?;
    let is_reported = emit::wants_facts(cx, at);
    let mut matched = Vec::new();
    let value = bound.logic.decide(&evaluator, call.mapping, is_reported.then_some(&mut matched));
    let value = value.map_err(StepError::Failed)?;
    let local = call.local_rows.as_ref().filter(|name| Some(*name) != call.result.as_ref());
    let rows = local.map(|_| bound.logic.decide(&evaluator, ResultMapping::ResultList, None));
    let rows = rows.transpose().map_err(StepError::Failed)?;
    if cx.host.is_interrupted() {
        return failed("the decision was interrupted");
    }
    value.check_size().map_err(|cause| StepError::Failed(format!("decision `{id}`: {cause}")))?;
    if let Some((name, rows)) = local.zip(rows) {
        write::hold(cx.tree, at.id, name, rows)?;
    }
    emit::fact(cx, at, || FactKind::DecisionEvaluated {
        decision: id,
        version: bound.version,
        matched,
    });
    Ok(Some(call.result.clone().map_or_else(Map::new, |name| vec![(name, value)].into())))
}

/// The version that a binding names, or else the words for it.
fn bind<'v>(
    evaluator: &Evaluator,
    at: ExecutionRef,
    binding: &DecisionBinding,
    versions: &'v [DecisionVersion],
) -> StepResult<Result<&'v DecisionVersion, String>> {
    let mut newest_first = versions.iter().rev();
    Ok(match binding {
        DecisionBinding::Latest => newest_first.next().ok_or_else(String::new),
        DecisionBinding::Deployment => newest_first
            .find(|it| it.since.number() <= at.enclosing.definition.number())
            .ok_or_else(|| "that was deployed with this process or before it".to_owned()),
        DecisionBinding::Version(formula) => {
            let wanted = evaluator.name("decision version", formula)?;
            newest_first.find(|it| wanted.parse() == Ok(it.version)).ok_or_else(|| wanted.into())
        }
        DecisionBinding::VersionTag(formula) => {
            let wanted = evaluator.name("decision version tag", formula)?;
            let found = newest_first.find(|it| it.tag.as_ref() == Some(&wanted));
            found.ok_or_else(|| format!("with the tag `{wanted}`"))
        }
    })
}
