//! Finding the waits that a signal or a write concerns, without looking at any other.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;
use thresher_data_plane::{Mark, Name};
use thresher_model::VariableEvent;

use crate::machine::prelude::*;

/// The waits for each signal.
#[derive(Debug, Default)]
pub(crate) struct SignalIndex {
    waits: BTreeMap<Name, BTreeSet<Id>>,
    /// The names that have come or gone since the host last asked.
    pub(crate) changed: BTreeSet<Name>,
}

impl SignalIndex {
    pub(crate) fn set(&mut self, name: &Name, id: Id, is_waiting: bool) {
        let was_awaited = self.waits.contains_key(name);
        if is_waiting {
            self.waits.entry(name.clone()).or_default().insert(id);
        } else if self.waits.get_mut(name).is_some_and(|it| it.remove(&id) && it.is_empty()) {
            self.waits.remove(name);
        }
        if was_awaited != self.waits.contains_key(name) {
            self.changed.insert(name.clone());
        }
    }

    pub(crate) fn of(&self, name: &str) -> Option<&BTreeSet<Id>> {
        self.waits.get(name)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &Name> {
        self.waits.keys()
    }
}

/// Stands for every name, where what a condition reads is only known when it runs.
static ANY_NAME: Name = Name::new_static("");

/// The conditional waits, by each name that they read in each frame that they see. The mark is
/// that of the values which the wait cannot see there, so a wide activity's private writes wake
/// no sibling.
#[derive(Debug, Default)]
pub(crate) struct ConditionIndex(BTreeSet<(Id, Name, Option<Mark>, Id)>);

impl ConditionIndex {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn set(&mut self, tree: &Tree, id: Id, names: Option<&[Name]>, is_waiting: bool) {
        let mut hidden = None;
        for (level, execution) in tree.local_lineage(id).skip(1) {
            for name in names.unwrap_or(std::slice::from_ref(&ANY_NAME)) {
                let entry = (level, name.clone(), hidden, id);
                let _ = if is_waiting { self.0.insert(entry) } else { self.0.remove(&entry) };
            }
            hidden = execution.frame.isolation().or(hidden);
        }
    }

    fn of(&self, level: Id, name: &Name, mark: Option<Mark>) -> impl Iterator<Item = Id> {
        let key = |mark, id| (level, name.clone(), mark, id);
        let (first, last) = (key(None, Id::ROOT), key(Some(Mark::MAX), Id::MAX));
        let (gap_start, gap_end) = match mark {
            Some(_) => (key(mark, Id::ROOT), key(mark, Id::MAX)),
            None => (first.clone(), first.clone()),
        };
        self.0.range(first..gap_start).chain(self.0.range(gap_end..last)).map(|entry| entry.3)
    }
}

/// Has the waits that read a name, which has changed in the frame `level`, test again.
pub(crate) fn notify_conditions(
    cx: &mut StepContext,
    name: &Name,
    level: Id,
    mark: Option<Mark>,
    change: VariableEvent,
) -> StepResult {
    if cx.indexes.conditions.is_empty() {
        return Ok(());
    }
    let conditions = cx
        .indexes
        .conditions
        .of(level, name, mark)
        .chain(cx.indexes.conditions.of(level, &ANY_NAME, mark));
    for id in conditions.collect::<SmallVec<[Id; 4]>>() {
        if !super::condition::note_change(cx, id, change)? {
            continue;
        }
        cx.tree.edit(id)?.step_count = cx.cause;
        cx.schedule(id, Priority::Reaction)?;
    }
    Ok(())
}
