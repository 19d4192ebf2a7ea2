//! The executions of an instance, by id and by parent, with a journal of what changed.

use std::collections::BTreeSet;
use std::ops::Range;

use thresher_data_plane::scope::Scopes;
use thresher_data_plane::{Frame, Name};

use super::arena::ExecutionArena;
use super::prelude::*;
use super::write_estimate::WriteEstimate;
use crate::InstanceId;
use crate::id::GlobalId;
use crate::id::nonce::NonceRanges;

const MOST_SPARE: usize = 1024;

/// An execution's place among its relatives, and in the journal.
#[derive(Debug, Default)]
pub(crate) struct Links {
    first: Option<Id>,
    last: Option<Id>,
    previous: Option<Id>,
    next: Option<Id>,
    open_children: u32,
    is_stored: bool,
    is_dirty: bool,
}

impl Links {
    /// It saturates, since records can put an execution in a phase that its steps do not expect.
    fn count_child(&mut self, was_open: bool, is_open: bool) {
        self.open_children =
            (self.open_children + u32::from(is_open)).saturating_sub(was_open.into());
    }

    pub(crate) fn last_child(&self) -> Option<Id> {
        self.last
    }

    /// The children that it must wait for.
    pub(crate) fn open_children(&self) -> u32 {
        self.open_children
    }
}

/// What has changed since the records were last taken.
#[derive(Debug, Default)]
pub(crate) struct Journal {
    pub(crate) changed: Vec<Id>,
    pub(crate) removed: Vec<Id>,
    /// The root's variables have a record each.
    pub(crate) variables: BTreeSet<Name>,
    backlog: WriteEstimate,
}

#[derive(Debug)]
pub(crate) struct Tree {
    /// The number of the root instance.
    pub(crate) root: u64,
    pub(crate) nonces: NonceRanges,
    arena: ExecutionArena,
    next_id: Id,
    journal: Option<Journal>,
    /// The allocations of iterations that have ended, for those that follow them.
    #[expect(clippy::vec_box, reason = "the boxes are what is kept")]
    spare: Vec<Box<Execution>>,
}

impl Tree {
    pub(crate) fn new(root: u64, next_id: Id, journalled: bool) -> Self {
        let journal = journalled.then(Journal::default);
        Self {
            root,
            nonces: NonceRanges::default(),
            arena: ExecutionArena::default(),
            next_id,
            journal,
            spare: Vec::new(),
        }
    }

    pub(crate) fn instance_id(&self, local: Id) -> InstanceId {
        InstanceId(self.global_id(local))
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

    pub(crate) fn len(&self) -> u64 {
        self.arena.len()
    }

    pub(crate) fn next_id(&self) -> Id {
        self.next_id
    }

    /// The first of `count` fresh ids.
    pub(crate) fn reserve(&mut self, count: u64) -> Id {
        let first = self.next_id;
        self.next_id = first.plus(count);
        first
    }

    #[inline(always)]
    pub(crate) fn find(&self, id: Id) -> Option<&Execution> {
        self.arena.get(id)
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: Id) -> StepResult<&Execution> {
        self.find(id).ok_or(StepError::Gone(id))
    }

    /// For a change that its record must show.
    #[inline(always)]
    pub(crate) fn edit(&mut self, id: Id) -> StepResult<&mut Execution> {
        let execution = self.arena.get_mut(id).ok_or(StepError::Gone(id))?;
        if let Some(journal) = &mut self.journal
            && !std::mem::replace(&mut execution.links.is_dirty, true)
        {
            journal.changed.push(id);
        }
        Ok(execution)
    }

    /// For a change that a restart may forget or derives again.
    #[inline(always)]
    pub(crate) fn edit_unrecorded(&mut self, id: Id) -> StepResult<&mut Execution> {
        self.arena.get_mut(id).ok_or(StepError::Gone(id))
    }

    /// For a change of one name in a frame.
    pub(crate) fn edit_frame(&mut self, id: Id, name: &Name) -> StepResult<&mut Frame> {
        if id != Id::ROOT {
            return Ok(&mut self.edit(id)?.frame);
        }
        if let Some(journal) = &mut self.journal {
            journal.variables.insert(name.clone());
        }
        Ok(&mut self.edit_unrecorded(id)?.frame)
    }

    #[inline(always)]
    fn links(&mut self, id: Option<Id>) -> Option<&mut Links> {
        Some(&mut self.arena.get_mut(id?)?.links)
    }

    /// Adds an execution as its parent's last child.
    #[inline]
    pub(crate) fn insert(&mut self, id: Id, execution: Execution) -> StepResult {
        let mut execution = match self.spare.pop() {
            Some(mut spare) => {
                *spare = execution;
                spare
            }
            None => Box::new(execution),
        };
        if let Some(journal) = &mut self.journal {
            execution.links.is_dirty = true;
            journal.changed.push(id);
        }
        self.link(id, execution)
    }

    /// Moves a last child to just before a sibling. Siblings must stand in the order of their
    /// ids, as they do after a restart.
    pub(crate) fn move_before(&mut self, id: Id, sibling: Id) -> StepResult {
        let before = self.edit_unrecorded(sibling)?.links.previous.replace(id);
        let moved = self.edit_unrecorded(id)?;
        let (parent, last) = (moved.parent.unwrap_or(id), moved.links.previous);
        (moved.links.previous, moved.links.next) = (before, Some(sibling));
        self.links(last).ok_or(broken("a moved child has no sibling"))?.next = None;
        self.edit_unrecorded(parent)?.links.last = last;
        match self.links(before) {
            Some(before) => before.next = Some(id),
            None => self.edit_unrecorded(parent)?.links.first = Some(id),
        }
        Ok(())
    }

    /// Adds an execution that was read from its record.
    pub(crate) fn restore(&mut self, id: Id, mut execution: Execution) -> StepResult {
        execution.links.is_stored = true;
        self.link(id, Box::new(execution))
    }

    /// Adds an execution that is only to be looked at, and has no record.
    pub(crate) fn link(&mut self, id: Id, mut execution: Box<Execution>) -> StepResult {
        // Only damaged records lead here. Linked twice, an id would make a walk endless.
        if self.find(id).is_some() {
            return Err(broken("two executions have the same id"));
        }
        if let Some(parent) = execution.parent {
            let parent = self.edit_unrecorded(parent)?;
            execution.enclosing = parent.enclosing;
            execution.links.previous = parent.links.last.replace(id);
            parent.links.first.get_or_insert(id);
            parent.links.open_children += u32::from(execution.keeps_parent_open());
            if let Some(previous) = self.links(execution.links.previous) {
                previous.next = Some(id);
            }
        }
        execution.enclosing = execution.enclosing.of_child(id, execution.role);
        let (parent, is_listener) = (execution.parent, execution.role == Role::Listener);
        self.arena.insert(id, execution);
        // Listeners are looked for at the front, also those that a migration adds later.
        let others = parent.filter(|_| is_listener).into_iter().flat_map(|it| self.children(it));
        let first_other =
            others.into_iter().find(|(_, it)| it.role != Role::Listener).map(|it| it.0);
        first_other.map_or(Ok(()), |sibling| self.move_before(id, sibling))
    }

    /// Takes out an execution that has no children.
    pub(crate) fn remove(&mut self, id: Id) -> StepResult<Box<Execution>> {
        let execution = self.arena.remove(id).ok_or(StepError::Gone(id))?;
        let Links { previous, next, is_stored, .. } = execution.links;
        if let Some(links) = self.links(previous) {
            links.next = next;
        }
        if let Some(links) = self.links(next) {
            links.previous = previous;
        }
        if let Some(parent) = self.links(execution.parent) {
            parent.count_child(execution.keeps_parent_open(), false);
            parent.first = if previous.is_none() { next } else { parent.first };
            parent.last = if next.is_none() { previous } else { parent.last };
        }
        if let Some(journal) = &mut self.journal {
            journal.removed.extend(is_stored.then_some(id));
            journal.changed.pop_if(|last| *last == id);
        }
        Ok(execution)
    }

    /// Drops a removed execution. Handlers end iterations by the thousand, which is more than an
    /// allocator keeps at hand. So its box is kept, and the memory of its frame is freed only when
    /// the box is used again, just before the next frame needs that memory.
    pub(crate) fn recycle(&mut self, mut execution: Box<Execution>) {
        if self.spare.len() < MOST_SPARE {
            execution.drop_values();
            self.spare.push(execution);
        }
    }

    pub(crate) fn free_spare(&mut self) {
        self.spare = Vec::new();
    }

    /// Changes a phase, and with it whether the parent waits.
    pub(crate) fn set_phase(&mut self, id: Id, phase: Phase) -> StepResult {
        let execution = self.edit(id)?;
        let was_open = execution.keeps_parent_open();
        execution.phase = phase;
        let (is_open, parent) = (execution.keeps_parent_open(), execution.parent);
        if was_open != is_open
            && let Some(parent) = self.links(parent)
        {
            parent.count_child(was_open, is_open);
        }
        Ok(())
    }

    fn chain(
        &self,
        first: Option<Id>,
        link: impl Fn(&Execution) -> Option<Id>,
    ) -> impl Iterator<Item = (Id, &Execution)> {
        let load = move |id: Option<Id>| Some((id?, self.find(id?)?));
        std::iter::successors(load(first), move |(_, execution)| load(link(execution)))
    }

    pub(crate) fn children(&self, id: Id) -> impl Iterator<Item = (Id, &Execution)> {
        self.chain(self.find(id).and_then(|it| it.links.first), |it| it.links.next)
    }

    pub(crate) fn children_backward(&self, id: Id) -> impl Iterator<Item = (Id, &Execution)> {
        self.siblings_backward(self.find(id).and_then(|it| it.links.last))
    }

    pub(crate) fn siblings_backward(
        &self,
        from: Option<Id>,
    ) -> impl Iterator<Item = (Id, &Execution)> {
        self.chain(from, |it| it.links.previous)
    }

    /// The execution and those around it, up to the root.
    pub(crate) fn lineage(&self, id: Id) -> impl Iterator<Item = (Id, &Execution)> {
        self.chain(Some(id), |it| it.parent)
    }

    /// The execution and those around it, up to its own process.
    pub(crate) fn local_lineage(&self, id: Id) -> impl Iterator<Item = (Id, &Execution)> {
        self.chain(Some(id), outer_frame)
    }

    /// Everything inside an execution, parents first, without the insides of those that `enter`
    /// turns down.
    pub(crate) fn descendants(
        &self,
        top: Id,
        enter: impl Fn(&Execution) -> bool,
    ) -> impl Iterator<Item = (Id, &Execution)> {
        self.chain(self.find(top).and_then(|it| it.links.first), move |execution| {
            let inside = execution.links.first.filter(|_| enter(execution));
            inside.or(execution.links.next).or_else(|| {
                let around = self.lineage(execution.parent?).take_while(|(id, _)| *id != top);
                around.into_iter().find_map(|(_, outer)| outer.links.next)
            })
        })
    }

    pub(crate) fn ids_in(&self, ids: Range<u64>) -> impl Iterator<Item = u64> {
        self.arena.ids_in(ids)
    }

    pub(crate) fn count_by(&self, ids: Range<u64>, size: u64) -> Vec<u64> {
        self.arena.count_by(ids, size)
    }

    pub(crate) fn is_journalled(&self) -> bool {
        self.journal.is_some()
    }

    /// Adds to the estimate of the next commit, if records are kept.
    pub(crate) fn estimate_write(&mut self, add: impl FnOnce(&mut WriteEstimate)) {
        if let Some(journal) = &mut self.journal {
            add(&mut journal.backlog);
        }
    }

    pub(crate) fn is_commit_full(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.backlog.is_full())
    }

    /// Empties the journal. What it lists as changed counts as stored from now on.
    pub(crate) fn take_journal(&mut self) -> Journal {
        let journal = self.journal.as_mut().map(std::mem::take).unwrap_or_default();
        for id in &journal.changed {
            if let Some(links) = self.links(Some(*id)) {
                (links.is_stored, links.is_dirty) = (true, false);
            }
        }
        journal
    }
}

fn outer_frame(execution: &Execution) -> Option<Id> {
    execution.parent.filter(|_| !matches!(execution.role, Role::Process(_)))
}

impl Scopes for Tree {
    type Id = Id;

    fn level(&self, id: Id) -> Option<(&Frame, Option<Id>)> {
        self.find(id).map(|execution| (&execution.frame, outer_frame(execution)))
    }
}
