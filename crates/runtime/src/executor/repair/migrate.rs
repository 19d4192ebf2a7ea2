//! Moves an instance to another definition: every index of an element or a flow is replaced, and
//! what is derived from those is derived again.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use thresher_data_plane::Name;
use thresher_model::{EdgeId, Node, NodeId, Process, Trigger, Work};

use super::{migrate_code, select};
use crate::executor::event::{self, PendingThrow};
use crate::executor::flow;
use crate::executor::iteration::{dormant, repair};
use crate::executor::task::job;
use crate::machine::prelude::*;
use crate::{Effect, IncidentState, Migration, RefusalKind, TaskState};

/// Which element of the new process each of the old one becomes.
pub(super) struct Plan<'e> {
    pub(super) old: &'e Process,
    new: &'e Process,
    nodes: BTreeMap<NodeId, NodeId>,
}

impl<'e> Plan<'e> {
    fn new(
        old: &'e Process,
        new: &'e Process,
        migration: &Migration,
        faults: &mut BTreeSet<String>,
    ) -> Self {
        let mut nodes = BTreeMap::from([(NodeId::PROCESS, NodeId::PROCESS)]);
        let mut targets = BTreeSet::new();
        for (from, to) in &migration.renamed {
            match (old.find(from), new.find(to)) {
                (None, _) => faults.extend([format!("the old process has no element `{from}`")]),
                (_, None) => faults.extend([format!("the new process has no element `{to}`")]),
                (Some(from), Some(target)) if targets.insert(target) => {
                    nodes.extend([(from, target)])
                }
                _ => faults.extend([format!("two elements are mapped to `{to}`")]),
            }
        }
        for (id, node) in old.nodes().filter(|(_, node)| !migration.renamed.contains_key(&node.id))
        {
            let same =
                new.find(&node.id).filter(|it| *it != NodeId::PROCESS && !targets.contains(it));
            same.map(|same| nodes.entry(id).or_insert(same));
        }
        Self { old, new, nodes }
    }

    fn node(&self, old: NodeId) -> Option<NodeId> {
        self.nodes.get(&old).copied()
    }

    pub(super) fn edge(&self, old: EdgeId) -> Option<EdgeId> {
        let ends = |process: &Process, edge: EdgeId| (process[edge].source, process[edge].target);
        let (source, target) = ends(self.old, old);
        let wanted = (self.node(source)?, self.node(target)?);
        // Several flows may have the same ends.
        let twins =
            self.old[target].incoming.iter().filter(|it| ends(self.old, **it) == (source, target));
        let position = twins.into_iter().position(|it| *it == old)?;
        self.new[wanted.1]
            .incoming
            .iter()
            .copied()
            .filter(|it| ends(self.new, *it) == wanted)
            .nth(position)
    }

    /// Why an execution cannot go on in the new process.
    fn fault(&self, execution: &Execution) -> Option<String> {
        let old = &self.old[execution.node];
        let is = if execution.phase == Phase::Compensable {
            "can still be compensated"
        } else {
            "is open"
        };
        let Some(new) = self.node(execution.node).map(|node| &self.new[node]) else {
            return Some(format!("`{}` {is}, and the new process has no match for it", old.id));
        };
        let mut inner = match &execution.state {
            ExecutorState::Triggered(start) => vec![*start],
            ExecutorState::Scope(scope) => scope.pending().copied().collect(),
            _ => Vec::new(),
        };
        inner.extend(
            execution
                .start_points()
                .iter()
                .filter_map(|it| self.old.find(&it.element))
                .filter(|_| execution.state.is_idle()),
        );
        let edges = match (&execution.state, execution.phase) {
            (ExecutorState::FiredGateway(edges), _) => edges.clone(),
            (_, Phase::Joining(edge)) => edge.into_iter().collect(),
            _ => Vec::new(),
        };
        let difference = if !is_same_kind(old, new) {
            "is another kind of element"
        } else if old.parent.and_then(|it| self.node(it)) != new.parent {
            "is in another scope"
        } else if inner.iter().any(|node| self.node(*node).is_none()) {
            "lacks an element that is about to start in it"
        } else if edges.iter().any(|it| !flow::is_join(new) || self.edge(*it).is_none()) {
            "does not join the flow that a token came by"
        } else {
            repair::marker_mismatch(old, new)?
        };
        Some(format!("`{}` {is}, and its match `{}` {difference}", old.id, new.id))
    }

    /// Whether a listener guards the same thing in the new process.
    fn keeps(&self, listener: &Execution, guarded: NodeId) -> bool {
        let (Some(node), Some(guarded)) = (self.node(listener.node), self.node(guarded)) else {
            return false;
        };
        is_same_kind(&self.old[listener.node], &self.new[node])
            && awaited_names(&self.old[listener.node]) == awaited_names(&self.new[node])
            && guards(self.new, guarded).contains(&node)
    }
}

fn is_same_kind(old: &Node, new: &Node) -> bool {
    let kind = |node: &Node| {
        let triggers: Vec<_> = node.triggers().iter().map(discriminant).collect();
        let position = node.event().map(|it| discriminant(&it.position));
        let work = (node.work().map(discriminant), node.sub_process().map(discriminant));
        (work, node.gateway().map(discriminant), position, triggers)
    };
    kind(old) == kind(new)
}

/// The names and keys of the messages and signals that a node waits for, as they are written.
fn awaited_names(node: &Node) -> Vec<String> {
    let messages = node.messages().flat_map(|it| [&it.name].into_iter().chain(&it.key));
    let signals = node.triggers().iter().filter_map(|trigger| match trigger {
        Trigger::Signal(name) => Some(name),
        _ => None,
    });
    messages.chain(signals).map(|formula| formula.to_string()).collect()
}

/// The events that can listen at a node.
fn guards(process: &Process, node: NodeId) -> Vec<NodeId> {
    let node = &process[node];
    let behind =
        node.outgoing.iter().map(|edge| process[*edge].target).filter(|_| node.gateway().is_some());
    node.boundaries.iter().chain(&node.container.event_starts).copied().chain(behind).collect()
}

/// The instance's own executions, parents first.
fn executions(tree: &Tree, instance: Id) -> impl Iterator<Item = (Id, &Execution)> {
    let is_own = |it: &Execution| !matches!(it.role, Role::Process(_));
    let inside = tree.descendants(instance, is_own).filter(move |(_, it)| is_own(it));
    tree.find(instance).map(|it| (instance, it)).into_iter().chain(inside)
}

pub(super) fn apply(
    cx: &mut StepContext,
    instance: ExecutionRef,
    migration: &Migration,
) -> CommandResult {
    let (id, definition) = (cx.tree.instance_id(instance.id), migration.to);
    let unknown =
        || RefusalKind::Unknown.because(format!("there is no definition {}", definition.number()));
    let (new, mut faults) = (cx.env.process(definition).ok_or_else(unknown)?, BTreeSet::new());
    if migration.from.is_some_and(|from| from != instance.enclosing.definition) {
        return Err(RefusalKind::Invalid
            .because(format!("instance {id} runs another definition than the plan is for")));
    }
    if cx.env.tenant(definition) != cx.env.tenant(instance.enclosing.definition) {
        faults.insert("the new process belongs to another tenant".to_owned());
    }
    let plan = Plan::new(instance.process, new, migration, &mut faults);
    let mut check = |execution: &Execution| {
        let is_own =
            execution.enclosing.instance == instance.id && execution.role != Role::Listener;
        faults.extend(is_own.then(|| plan.fault(execution)).flatten());
    };
    executions(cx.tree, instance.id).for_each(|(_, execution)| check(execution));
    let blocks = executions(cx.tree, instance.id).filter(|(_, it)| it.role == Role::Dormant);
    let blocks: Vec<_> = blocks.map(|(id, _)| id).collect();
    for &block in &blocks {
        let mut inspection = dormant::Inspection::begin(cx.read());
        dormant::want_block(cx.read(), block);
        let shown = inspection.show_wanted(cx);
        inspection.executions().filter_map(|id| cx.tree.find(id)).for_each(&mut check);
        inspection.end(cx.tree)?;
        shown?;
    }
    if !faults.is_empty() {
        let faults = Vec::from_iter(faults).join("\n");
        return Err(
            RefusalKind::Invalid.because(format!("instance {id} cannot be migrated:\n{faults}"))
        );
    }
    if migration.is_dry_run {
        return select::check_room_to_wake(cx, &blocks);
    }
    select::wake_blocks(cx, &blocks)?;
    Ok(remap(cx, instance.id, &plan, definition)?)
}

fn remap(
    cx: &mut StepContext,
    instance: Id,
    plan: &Plan,
    definition: crate::DefinitionId,
) -> StepResult {
    let is_dropped = |it: &Execution| {
        let guarded = it.parent.and_then(|parent| cx.tree.find(parent));
        it.role == Role::Listener && !guarded.is_some_and(|guarded| plan.keeps(it, guarded.node))
    };
    let dropped = executions(cx.tree, instance).filter(|(_, it)| is_dropped(it));
    for id in dropped.map(|(id, _)| id).collect::<Vec<_>>() {
        let guarded = cx.locate(id)?.parent()?;
        teardown::terminate(cx, id)?;
        event::release_guarded(cx, guarded)?;
    }
    let all: Vec<_> = executions(cx.tree, instance).map(|(id, it)| (id, it.node)).collect();
    for &(id, _) in &all {
        let at = cx.locate(id)?;
        repair::before_migration(cx, at)?;
        set_indexed(cx, at, false)?;
    }
    for (old, new) in &plan.nodes {
        let is_delegated = cx.overrides.delegated.contains(&plan.old[*old].id);
        cx.overrides.delegated.extend(is_delegated.then(|| plan.new[*new].id.clone()));
    }
    cx.indexes.activations.remap_owners(instance, |node| plan.node(node));
    let marks: BTreeMap<_, _> =
        plan.nodes.iter().map(|(old, new)| (old.index(), new.index())).collect();
    for &(id, _) in &all {
        remap_execution(cx.tree.edit(id)?, plan, definition)?;
        let marked = cx.tree.get(id)?.frame.slots().iter().filter(|slot| slot.mark.is_some());
        for slot in marked.cloned().collect::<Vec<_>>() {
            let mark = slot.mark.and_then(|mark| marks.get(&mark).copied());
            cx.tree.edit_frame(id, &slot.name)?.entry(&slot.name, slot.hold).mark = mark;
        }
    }
    for &(id, old) in &all {
        let (at, old) = (cx.locate(id)?, &plan.old[old]);
        repair::after_migration(cx, at, old)?;
        note_dropped_inputs(cx.tree, at, old)?;
        rearm_if_renamed(cx, at, old)?;
        set_indexed(cx, at, true)?;
        go_on(cx, at)?;
    }
    for &(id, old) in &all {
        if cx.tree.find(id).is_some() {
            migrate_code::carry_over(cx, cx.locate(id)?, plan, old)?;
        }
    }
    emit::summary(cx, cx.locate(instance)?)
}

/// A step goes on with the inputs that it has. A retry must not see those that are mapped no more.
fn note_dropped_inputs(tree: &mut Tree, at: ExecutionRef, old: &Node) -> StepResult {
    let is_dropped = |name: &&Name| at.node.io().inputs.iter().all(|it| it.target != **name);
    for name in old.io().inputs.iter().map(|it| &it.target).filter(is_dropped) {
        tree.edit(at.id)?
            .operator_changes
            .get_or_insert_default()
            .dropped_inputs
            .push(name.clone());
    }
    Ok(())
}

/// Has a token wait anew whose message or signal has another name or key now.
fn rearm_if_renamed(cx: &mut StepContext, at: ExecutionRef, old: &Node) -> StepResult {
    let waits =
        cx.tree.get(at.id)?.triggers().is_ok_and(|all| all.iter().all(|it| !it.has_fired()));
    if !waits || awaited_names(old) == awaited_names(at.node) {
        return Ok(());
    }
    let execution = cx.tree.edit(at.id)?;
    (execution.state, execution.phase) = (ExecutorState::Idle, Phase::Starting);
    cx.schedule(at.id, Priority::Normal)
}

fn set_indexed(cx: &mut StepContext, at: ExecutionRef, is_in: bool) -> StepResult {
    match cx.tree.get(at.id)?.state {
        ExecutorState::Job(_) if is_in => job::index(cx, at)?,
        ExecutorState::Job(_) => drop(job::unindex(cx, at)?),
        ExecutorState::Wait(_) => event::set_waiting(cx, at, is_in)?,
        _ => {}
    }
    if is_in { flow::register_token(cx, at) } else { flow::forget_token(cx, at).map(drop) }
}

fn remap_execution(
    execution: &mut Execution,
    plan: &Plan,
    definition: crate::DefinitionId,
) -> StepResult {
    let node = |old: NodeId| plan.node(old).ok_or(broken("a checked element has no match"));
    let edge = |old: EdgeId| plan.edge(old).ok_or(broken("a checked flow has no match"));
    fn rekeyed<T>(by_node: BTreeMap<NodeId, T>, plan: &Plan) -> BTreeMap<NodeId, T> {
        by_node.into_iter().filter_map(|(node, it)| Some((plan.node(node)?, it))).collect()
    }
    (execution.node, execution.enclosing.definition) = (node(execution.node)?, definition);
    if let Role::Process(own) = &mut execution.role {
        *own = definition;
    }
    if let Phase::Joining(Some(via)) = &mut execution.phase {
        *via = edge(*via)?;
    }
    for point in execution
        .operator_changes
        .iter_mut()
        .flat_map(|operator_changes| &mut operator_changes.start_points)
    {
        let matched = plan.old.find(&point.element).and_then(|it| plan.node(it));
        point.element = matched.map_or(point.element.clone(), |it| plan.new[it].id.clone());
    }
    match &mut execution.state {
        ExecutorState::Triggered(start) => *start = node(*start)?,
        ExecutorState::FiredGateway(edges) => {
            *edges = edges.iter().map(|it| edge(*it)).collect::<StepResult<_>>()?
        }
        ExecutorState::PendingThrow(throw) => {
            if let PendingThrow::Compensate { only: Some(only), .. } = &mut **throw {
                *only = plan.node(*only).unwrap_or(NodeId::PROCESS);
            }
        }
        ExecutorState::Scope(scope) => {
            for pending in scope.ad_hoc.iter_mut().flat_map(|state| &mut state.pending) {
                *pending = node(*pending)?;
            }
            if let Some(state) = &mut scope.process_state {
                state.latest = rekeyed(std::mem::take(&mut state.latest), plan);
                state.completers = rekeyed(std::mem::take(&mut state.completers), plan);
            }
        }
        _ => {}
    }
    Ok(())
}

/// Arms the events that are new, and tells the host where things now are.
fn go_on(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let execution = cx.tree.get(at.id)?;
    let (phase, has_failed) = (execution.phase, execution.incident.is_some());
    let is_open_scope = execution.scope().is_ok_and(|it| it.is_open());
    let is_guarded = at.role == Role::Token
        && matches!(phase, Phase::Binding | Phase::Starting | Phase::Working);
    let is_listened_for = |node: &NodeId| match at.node.container.event_starts.contains(node) {
        true => is_open_scope && phase == Phase::Working,
        false => is_guarded && (at.node.gateway().is_none() || phase == Phase::Working),
    };
    let mut new = guards(at.process, at.node_id);
    let listeners = || cx.tree.children(at.id).take_while(|(_, it)| it.role == Role::Listener);
    new.retain(|node| is_listened_for(node) && !listeners().any(|(_, it)| it.node == *node));
    if execution.user_task().is_ok() {
        emit::task(cx, at, TaskState::Open, None, Vec::new())?;
    }
    let incident = describe::incident(cx.read(), at, IncidentState::Open);
    cx.outputs.effects.extend(incident.map(|it| Effect::Incident(Box::new(it))));
    event::listen(cx, at, &new)?;
    if is_open_scope {
        write::declare_data(cx.tree, at)?;
    }
    match phase {
        Phase::Joining(Some(_)) => cx.schedule(at.id, Priority::Normal),
        // Work that was done outside is not done again, but a script is.
        Phase::Committing
            if has_failed
                && dispatch::has_frame(at)
                && matches!(at.node.work(), Some(Work::Script(_) | Work::Pass)) =>
        {
            cx.tree.edit(at.id).map(|it| it.phase = Phase::Binding)
        }
        _ => Ok(()),
    }
}
