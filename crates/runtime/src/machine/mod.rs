//! The state of an instance, and the context in which one step changes it.
//!
//! Each concern has a type that owns its part of [`State`]. The steps are free functions over a
//! [`Run`], grouped by element kind in the sibling modules.

pub(crate) mod agenda;
pub(crate) mod commands;
pub(crate) mod execution;
pub(crate) mod executor;
pub(crate) mod incident;
pub(crate) mod lifecycle;
mod pages;
pub(crate) mod read;
pub(crate) mod teardown;
pub(crate) mod tree;
pub(crate) mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};

use thresher_data_plane::{Map, Name, Timestamp};
use thresher_model::{Node, NodeId, Process};

use self::agenda::{Agenda, Lane};
pub(crate) use self::execution::{Effort, Execution, Fate, Home, Phase, Role, Work};
use self::executor::Decorators;
use self::tree::Tree;
use crate::event::{Signals, Watchers};
use crate::flow::Joins;
use crate::id::{GlobalId, Id};
use crate::nonce::NonceRanges;
use crate::task::Queues;
use crate::{Effect, Environment, Fact, InstanceId};

/// Why a step did not go through.
#[derive(Debug)]
pub(crate) enum Fault {
    /// Its execution no longer exists, or not as what the step is for. Nothing is left to do.
    Gone,
    /// It becomes an incident with this message.
    Failed(String),
}

pub(crate) type Step<T = ()> = Result<T, Fault>;

pub(crate) fn failed<T>(message: impl Into<String>) -> Step<T> {
    Err(Fault::Failed(message.into()))
}

/// A root instance and all that it called. Only the tree and a few counters are stored; the
/// indexes are derived from them.
#[derive(Debug)]
pub(crate) struct State {
    pub(crate) root: u64,
    pub(crate) nonces: NonceRanges,
    pub(crate) tree: Tree,
    pub(crate) agenda: Agenda,
    pub(crate) joins: Joins,
    pub(crate) queues: Queues,
    pub(crate) signals: Signals,
    pub(crate) watchers: Watchers,
    pub(crate) decorators: Decorators,
    /// When each execution next wants a look at the clock.
    pub(crate) timers: BTreeSet<(Timestamp, Id)>,
    /// The execution of each open incident.
    pub(crate) incidents: BTreeMap<Id, Id>,
    /// Tasks that have been jobs here stay so, also under a host that has no handler for them.
    pub(crate) delegated: BTreeSet<Name>,
    /// Writes to data stores that the host has not been told yet.
    pub(crate) store_writes: Map,
    /// What came with the last command, for as long as steps follow from it.
    pub(crate) transient: Map,
    pub(crate) effects: Vec<Effect>,
    pub(crate) facts: Vec<Fact>,
}

impl State {
    pub(crate) fn new(root: u64, tree: Tree) -> Self {
        Self {
            root,
            nonces: NonceRanges::default(),
            tree,
            agenda: Agenda::default(),
            joins: Joins::default(),
            queues: Queues::default(),
            signals: Signals::default(),
            watchers: Watchers::default(),
            decorators: Decorators::default(),
            timers: BTreeSet::new(),
            incidents: BTreeMap::new(),
            delegated: BTreeSet::new(),
            store_writes: Map::new(),
            transient: Map::new(),
            effects: Vec::new(),
            facts: Vec::new(),
        }
    }

    /// Gives an execution a turn, unless it has one coming or is being torn down.
    pub(crate) fn schedule(&mut self, id: Id, lane: Lane) -> Step {
        let execution = self.tree.edit(id)?;
        if execution.fate == Fate::Live && execution.turn.is_none() {
            execution.turn = Some(self.agenda.push(id, lane));
        }
        Ok(())
    }

    /// Adds an execution under a fresh id, with no turn yet.
    pub(crate) fn add(&mut self, parent: Id, execution: Execution) -> Step<Id> {
        let id = self.tree.reserve(1);
        self.tree.insert(id, Execution { parent: Some(parent), ..execution })?;
        Ok(id)
    }

    /// Adds an execution that takes a turn.
    pub(crate) fn spawn(&mut self, parent: Id, execution: Execution, lane: Lane) -> Step<Id> {
        let turn = Some(self.agenda.push(self.tree.next_id(), lane));
        self.add(parent, Execution { turn, ..execution })
    }

    pub(crate) fn instance_id(&self, scope: Id) -> InstanceId {
        InstanceId(self.global_id(scope))
    }

    #[inline]
    pub(crate) fn global_id(&self, local: Id) -> GlobalId {
        GlobalId { root: self.root, local, nonces: self.nonces.of(local) }
    }

    /// The number of a caller's id, unless the id is of other work that had the same number.
    #[inline]
    pub(crate) fn local_id(&self, id: GlobalId) -> Option<Id> {
        id.refers_to(self.global_id(id.local)).then_some(id.local)
    }
}

/// An execution with its place in the model. It borrows the environment, and not the state.
#[derive(Clone, Copy)]
pub(crate) struct At<'e> {
    pub(crate) id: Id,
    pub(crate) parent: Option<Id>,
    pub(crate) role: Role,
    pub(crate) home: Home,
    pub(crate) process: &'e Process,
    pub(crate) node_id: NodeId,
    pub(crate) node: &'e Node,
}

impl At<'_> {
    pub(crate) fn parent(&self) -> Step<Id> {
        self.parent.ok_or(Fault::Gone)
    }
}

/// What a read of an instance needs.
#[derive(Clone, Copy)]
pub(crate) struct Look<'e, 's> {
    pub(crate) env: &'e Environment,
    pub(crate) state: &'s State,
    pub(crate) now: Timestamp,
}

impl<'e> Look<'e, '_> {
    // Most callers use a part of the answer, and inlining drops the rest.
    #[inline(always)]
    pub(crate) fn at(&self, id: Id) -> Step<At<'e>> {
        self.locate(id, self.tree.get(id)?)
    }

    #[inline(always)]
    pub(crate) fn locate(&self, id: Id, execution: &Execution) -> Step<At<'e>> {
        let &Execution { parent, role, home, node: node_id, .. } = execution;
        let process = self.env.process(home.definition).ok_or(Fault::Gone)?;
        let node = process.get(node_id).ok_or(Fault::Gone)?;
        Ok(At { id, parent, role, home, process, node_id, node })
    }
}

impl Deref for Look<'_, '_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state
    }
}

/// What a step needs.
pub(crate) struct Run<'e> {
    pub(crate) env: &'e Environment,
    pub(crate) state: &'e mut State,
    pub(crate) now: Timestamp,
    /// The effort of whatever caused this step. What the step wakes takes it over, so that two
    /// tokens that wake each other for ever still meet the budget.
    pub(crate) cause: Effort,
}

impl<'e> Run<'e> {
    pub(crate) fn look(&self) -> Look<'e, '_> {
        Look { env: self.env, state: self.state, now: self.now }
    }

    #[inline(always)]
    pub(crate) fn at(&self, id: Id) -> Step<At<'e>> {
        self.look().at(id)
    }
}

impl Deref for Run<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state
    }
}

impl DerefMut for Run<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.state
    }
}
