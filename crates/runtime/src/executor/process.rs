//! The start and the end of a process instance, root or called.

use thresher_data_plane::Name;
use thresher_model::ListenerEvent;
use thresher_model::reserved::is_reserved;
use thresher_model::{GatewayKind, NodeId, Process};

use super::scope::ScopeState;
use super::{event, flow};
use crate::executor::repair;
use crate::executor::task::listeners;
use crate::machine::prelude::*;
use crate::machine::process_state::ProcessState;
use crate::{Start, TokenState};

pub(crate) struct ProcessExecutor;

impl Executor for ProcessExecutor {
    fn start(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        self.resume(cx, at)
    }

    fn resume(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        let links = &cx.tree.get(at.id)?.links;
        if links.open_children() > 0 {
            return Ok(());
        }
        if links.last_child().is_some() {
            return teardown::clear(cx, at.id);
        }
        let outcome = cx.tree.get(at.id)?.scope()?.outcome.unwrap_or(Outcome::Completed);
        match outcome {
            Outcome::Cancelled if listeners::apply_to(at) => listeners::run_on_termination(cx, at)?,
            _ => listeners::run_until(cx, at, ListenerEvent::Completed)?,
        }
        end(cx, at, outcome)?;
        at.parent.map_or(Ok(()), |call| cx.schedule(call, Priority::Normal))
    }

    fn awaits(&self) -> TokenState {
        TokenState::Hosting
    }

    fn cancel(&self, cx: &mut StepContext, at: ExecutionRef) -> StepResult {
        match cx.tree.get(at.id)?.phase {
            Phase::Ended(_) => Ok(()),
            _ => end(cx, at, Outcome::Cancelled),
        }
    }
}

fn end(cx: &mut StepContext, at: ExecutionRef, state: Outcome) -> StepResult {
    let process_state = process_state::get_mut(cx.tree, at.id)?;
    process_state.ended = Some(cx.now);
    cx.outputs
        .effects
        .extend(process_state.claim.take().map(|(name, key)| crate::Effect::Release(name, key)));
    cx.tree.set_phase(at.id, Phase::Ended(state))?;
    cx.indexes.activations.remove_owners(at.id);
    emit::instance(cx, at)
}

/// Starts an instance under a call, or else as the root.
pub(crate) fn open(cx: &mut StepContext, call: Option<Id>, depth: u32, start: Start) -> StepResult {
    let Start { definition, variables, triggered, business_key, claim, points, .. } = start;
    let Some(process) = cx.env.process(definition) else {
        return failed(format!("there is no definition {}", definition.number()));
    };
    if cx.env.suspended.contains(&definition) {
        return failed(format!("process `{}` is suspended, and starts nothing", process.id()));
    }
    if points.is_empty() {
        check_start(process, triggered)?;
    }
    points
        .iter()
        .try_for_each(|point| repair::check_start_point(process, point, NodeId::PROCESS))?;
    let process_state =
        Some(Box::new(ProcessState::new(cx.now, business_key, depth).claiming(claim)));
    let execution = Execution {
        parent: call,
        state: ExecutorState::Scope(ScopeState { process_state, ..ScopeState::default() }),
        ..Execution::new(NodeId::PROCESS, Role::Process(definition), Phase::Working)
    };
    let id = cx.tree.reserve(1);
    cx.tree.insert(id, execution)?;
    let at = cx.locate(id)?;
    // The payload is there from the first, since the keys of event sub-processes may read it.
    if !triggered.is_some_and(|event| process[event].io().confined) {
        for (name, value) in variables.iter().filter(|(name, _)| !is_reserved(name)) {
            write::assign(cx, at, name, value, false)?;
        }
    }
    write::declare_data(cx.tree, at)?;
    emit::instance(cx, at)?;
    event::listen(cx, at, &at.node.container.event_starts)?;
    if !points.is_empty() {
        cx.tree.edit(id)?.operator_changes.get_or_insert_default().start_points.clone_from(&points);
        return repair::open_towards(cx, at, points);
    }
    let others = match triggered {
        Some(event) => {
            flow::place_triggered(cx, id, event, variables)?;
            &other_awaited_events(process, event)
        }
        None => &at.node.container.entries,
    };
    for node in others {
        flow::place(cx, id, flow::token(*node, Phase::Entering, cx.cause.plus(1)))?;
    }
    if triggered.is_none() && others.is_empty() {
        cx.schedule(id, Priority::Normal)
    } else {
        Ok(())
    }
}

fn check_start(process: &Process, triggered: Option<NodeId>) -> StepResult {
    let id: &Name = process.id();
    match triggered {
        Some(event) if !process.starts().any(|start| start == event) => {
            failed(format!("process `{id}` does not start there"))
        }
        None if process[NodeId::PROCESS].container.entries.is_empty()
            && process.starts().next().is_some() =>
        {
            failed(format!(
                "process `{id}` has several start events, and none without a trigger; \
                 send the message or signal that one of them awaits"
            ))
        }
        _ => Ok(()),
    }
}

/// The other events behind a parallel event gateway, one of which has started the instance.
fn other_awaited_events(process: &Process, event: NodeId) -> Vec<NodeId> {
    let gateways = process[event].incoming.iter().map(|edge| &process[process[*edge].source]);
    let parallel = gateways
        .filter(|it| matches!(it.gateway(), Some(GatewayKind::EventBased { parallel: true, .. })));
    let targets = parallel.flat_map(|it| &it.outgoing).map(|edge| process[*edge].target);
    targets.filter(|target| *target != event).collect()
}
