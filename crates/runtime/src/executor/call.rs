//! Call activities. The child runs in the same machine as its caller, so that starting it,
//! ending it and throwing across it are steps of one transaction.

use thresher_data_plane::{Map, scope};
use thresher_model::DecisionBinding;
use thresher_model::{Call, Work};

use super::{iteration, process};
use crate::DefinitionId;
use crate::machine::prelude::*;
use crate::{Start, TokenState};

pub(crate) struct CallActivity;

impl Executor for CallActivity {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        let call = declared(at)?;
        let evaluator = cx.evaluator(at.id);
        let name = evaluator.name("called element", &call.process)?;
        let definition = find_called(cx, at, call, &name)?;
        cx.env
            .check_tenant(at.enclosing.definition, &name, cx.env.tenant(definition))
            .map_err(StepError::Failed)?;
        let depth = process_state::get(cx.tree, at.enclosing.instance)?.depth.saturating_add(1);
        let limit = cx.env.limits.call_depth;
        if depth > limit {
            return failed(format!("calls are nested deeper than the limit of {limit}"));
        }
        let all = if call.pass_all { scope::visible(cx.tree, at.id) } else { Map::new() };
        let variables = write::evaluate_all(&evaluator, "input", &call.passed, all)?;
        let key = call
            .business_key
            .as_ref()
            .map(|key| evaluator.value("business key", key))
            .transpose()?;
        let business_key = process_state::as_business_key(&key.unwrap_or_default())?;
        let child = cx.tree.next_id();
        process::open(
            cx,
            Some(at.id),
            depth,
            Start { business_key, ..Start::new(definition, variables) },
        )?;
        if call.pass_all || call.pass_attributes {
            cx.tree.edit(child)?.snapshot = iteration::snapshot(cx.read(), at.id).collect();
        }
        Ok(())
    }

    fn resume(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        let last = cx.tree.children_backward(at.id).next();
        let Some((child, state, step_count)) = last.and_then(|(id, child)| match child.phase {
            Phase::Ended(state) => Some((id, state, child.step_count)),
            _ => None,
        }) else {
            return Ok(());
        };
        if state == Outcome::Cancelled {
            teardown::terminate(cx, child)?;
            cx.tree.edit(at.id)?.phase = Phase::Binding;
            return failed(format!(
                "the called instance {} was cancelled",
                cx.tree.instance_id(child)
            ));
        }
        let results = results(cx, declared(at)?, child)?;
        teardown::terminate(cx, child)?;
        let execution = cx.tree.edit(at.id)?;
        (execution.payload, execution.step_count) = (results, step_count);
        lifecycle::finish(cx, at)
    }

    fn awaits(&self) -> TokenState {
        TokenState::Calling
    }
}

fn find_called(
    cx: &StepContext,
    at: ExecutionRef,
    call: &Call,
    name: &str,
) -> StepResult<DefinitionId> {
    let (evaluator, mut versions) = (cx.evaluator(at.id), cx.env.versions_of(name));
    let (found, wanted) = match (&call.binding, call.version) {
        (Some(DecisionBinding::Deployment), None) => (
            versions.find(|(_, id)| cx.env.is_no_later(*id, at.enclosing.definition)),
            "with this process or before it".to_owned(),
        ),
        (Some(DecisionBinding::Version(formula)), None) => {
            let wanted = evaluator.name("version", formula)?;
            (
                versions.find(|(version, _)| wanted.parse() == Ok(*version)),
                format!("in version {wanted}"),
            )
        }
        (Some(DecisionBinding::VersionTag(formula)), None) => {
            let wanted = evaluator.name("version tag", formula)?;
            let tag = |id| cx.env.process(id)?.declared().version_tag.as_ref();
            (versions.find(|(_, id)| tag(*id) == Some(&wanted)), format!("with the tag `{wanted}`"))
        }
        (_, version) => {
            return cx.env.find(name, version).ok_or_else(|| {
                let version = version.map(|it| format!("version {it} of ")).unwrap_or_default();
                StepError::Failed(format!("{version}the called process `{name}` is not deployed"))
            });
        }
    };
    found.map_or_else(
        || failed(format!("the called process `{name}` is not deployed {wanted}")),
        |(_, id)| Ok(id),
    )
}

fn declared<'e>(at: ExecutionRef<'e>) -> StepResult<&'e Call> {
    if let Some(Work::Call(call)) = at.node.work() {
        Ok(call)
    } else {
        Err(broken("a call activity is another element"))
    }
}

fn results(cx: &StepContext, call: &Call, child: Id) -> StepResult<Map> {
    let all = if call.take_all { scope::visible(cx.tree, child) } else { Map::new() };
    write::evaluate_all(&cx.evaluator(child), "output", &call.taken, all)
}

impl Parent for CallActivity {
    fn child_threw(&self, cx: &mut StepContext, at: ExecutionRef, child: Id) -> StepResult {
        let call = declared(at)?;
        let results = if call.take_on_error { results(cx, call, child)? } else { Map::new() };
        results.iter().try_for_each(|(name, value)| write::assign(cx, at, name, value, true))
    }
}
