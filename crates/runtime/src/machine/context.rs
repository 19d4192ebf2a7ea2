//! The parts of a call tree's state, and how steps and reads borrow them.

use std::collections::{BTreeMap, BTreeSet};

use thresher_data_plane::{Map, Name, PagedList, Timestamp};
use thresher_model::{Node, NodeId, Process};

use super::agenda::Agenda;
use super::prelude::*;
use crate::executor::event::{ConditionIndex, SignalIndex};
use crate::executor::flow::JoinIndex;
use crate::executor::iteration::Activations;
use crate::executor::task::{Locks, Queues};
use crate::host::HostAccess;
use crate::{Effect, Environment, Fact};

/// A root instance and all the instances that it called.
#[derive(Debug)]
pub(crate) struct State {
    pub(crate) tree: Tree,
    pub(crate) agenda: Agenda,
    pub(crate) indexes: Indexes,
    pub(crate) overrides: Overrides,
    pub(crate) outputs: Outputs,
    pub(crate) host: HostAccess,
}

/// Ways to find executions without a search. A restore builds them again from the tree.
#[derive(Debug, Default)]
pub(crate) struct Indexes {
    pub(crate) joins: JoinIndex,
    pub(crate) queues: Queues,
    pub(crate) locks: Locks,
    pub(crate) signals: SignalIndex,
    pub(crate) conditions: ConditionIndex,
    pub(crate) activations: Activations,
    /// Timer events, and the ends of jobs' locks, pauses and time-outs.
    pub(crate) timers: BTreeSet<(Timestamp, Id)>,
    /// The execution of each open incident.
    pub(crate) incidents: BTreeMap<Id, Id>,
}

/// What takes precedence over the environment and over variables.
#[derive(Debug, Default)]
pub(crate) struct Overrides {
    /// Tasks that have been jobs here stay so, also under a host that has no handler for them.
    pub(crate) delegated: BTreeSet<Name>,
    /// Writes to data stores that the host has not polled yet.
    pub(crate) store_writes: Map,
    /// The last command's transient variables, until the instance is idle.
    pub(crate) transient: Map,
    /// Only teardowns take steps.
    pub(crate) is_suspended: bool,
}

/// What the host has not polled yet.
#[derive(Debug, Default)]
pub(crate) struct Outputs {
    pub(crate) effects: Vec<Effect>,
    pub(crate) facts: Vec<Fact>,
    /// Lists that the host's rows refer to, and that must last as long as the instance.
    pub(crate) pinned_lists: Vec<PagedList>,
}

impl State {
    pub(crate) fn new(tree: Tree) -> Self {
        let (agenda, indexes, overrides, outputs, host) = Default::default();
        Self { tree, agenda, indexes, overrides, outputs, host }
    }

    pub(crate) fn step<'e>(&'e mut self, env: &'e Environment, now: Timestamp) -> StepContext<'e> {
        let Self { tree, agenda, indexes, overrides, outputs, host } = self;
        let cause = StepCount::AFTER_WAIT;
        StepContext { env, tree, agenda, indexes, overrides, outputs, host, now, cause }
    }

    pub(crate) fn read<'e>(&'e self, env: &'e Environment, now: Timestamp) -> ReadContext<'e, 'e> {
        let Self { tree, indexes, overrides, host, .. } = self;
        ReadContext { env, tree, indexes, overrides, host, now }
    }
}

/// An execution with its node in the model. It borrows the environment and not the state, so a
/// step can keep it while it changes the tree.
#[derive(Clone, Copy)]
pub(crate) struct ExecutionRef<'e> {
    pub(crate) id: Id,
    pub(crate) parent: Option<Id>,
    pub(crate) role: Role,
    pub(crate) enclosing: Enclosing,
    pub(crate) process: &'e Process,
    pub(crate) node_id: NodeId,
    pub(crate) node: &'e Node,
}

impl ExecutionRef<'_> {
    pub(crate) fn parent(&self) -> StepResult<Id> {
        self.parent.ok_or(broken("a step needs the parent of the root instance"))
    }
}

/// What views and expressions read.
#[derive(Clone, Copy)]
pub(crate) struct ReadContext<'e, 's> {
    pub(crate) env: &'e Environment,
    pub(crate) tree: &'s Tree,
    pub(crate) indexes: &'s Indexes,
    pub(crate) overrides: &'s Overrides,
    pub(crate) host: &'s HostAccess,
    pub(crate) now: Timestamp,
}

impl<'e> ReadContext<'e, '_> {
    // Most callers use a part of the answer, and inlining drops the rest.
    #[inline(always)]
    pub(crate) fn locate(&self, id: Id) -> StepResult<ExecutionRef<'e>> {
        self.resolve(id, self.tree.get(id)?)
    }

    #[inline(always)]
    pub(crate) fn resolve(&self, id: Id, execution: &Execution) -> StepResult<ExecutionRef<'e>> {
        let &Execution { parent, role, enclosing, node: node_id, .. } = execution;
        let process = self.env.process(enclosing.definition);
        let Some((process, node)) = process.and_then(|it| Some((it, it.get(node_id)?))) else {
            return Err(broken("an execution's element is not in its definition"));
        };
        Ok(ExecutionRef { id, parent, role, enclosing, process, node_id, node })
    }
}

/// What a step may change. A function that needs only one part takes only that part.
pub(crate) struct StepContext<'e> {
    pub(crate) env: &'e Environment,
    pub(crate) tree: &'e mut Tree,
    pub(crate) agenda: &'e mut Agenda,
    pub(crate) indexes: &'e mut Indexes,
    pub(crate) overrides: &'e mut Overrides,
    pub(crate) outputs: &'e mut Outputs,
    pub(crate) host: &'e HostAccess,
    pub(crate) now: Timestamp,
    /// The count of whatever caused this step. What the step wakes inherits it, so that two
    /// tokens that wake each other for ever still reach the limit.
    pub(crate) cause: StepCount,
}

impl<'e> StepContext<'e> {
    #[inline(always)]
    pub(crate) fn read(&self) -> ReadContext<'e, '_> {
        let Self { env, tree, indexes, overrides, host, now, .. } = self;
        ReadContext { env, tree, indexes, overrides, host, now: *now }
    }

    #[inline(always)]
    pub(crate) fn locate(&self, id: Id) -> StepResult<ExecutionRef<'e>> {
        self.read().locate(id)
    }

    pub(crate) fn evaluator(&self, id: Id) -> Evaluator<'_> {
        Evaluator::new(self.read(), id)
    }

    /// Puts an execution on the agenda, unless it is there or is being torn down.
    pub(crate) fn schedule(&mut self, id: Id, priority: Priority) -> StepResult {
        let execution = self.tree.edit(id)?;
        if execution.teardown == Teardown::None && execution.scheduled.is_none() {
            execution.scheduled = Some(self.agenda.push(id, priority));
        } else {
            self.agenda.release(|held| held == id);
        }
        Ok(())
    }

    /// Adds a child under a new id, and puts it on the agenda.
    pub(crate) fn spawn(&mut self, parent: Id, child: Execution, when: Priority) -> StepResult<Id> {
        let id = self.tree.reserve(1);
        let scheduled = Some(self.agenda.push(id, when));
        self.tree.insert(id, Execution { parent: Some(parent), scheduled, ..child }).map(|()| id)
    }
}
