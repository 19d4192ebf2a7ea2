//! Keeps the indexes of variables, elements and jobs equal to an instance's state.
//!
//! A round writes the difference from the last. A tree that is wide or still at work would pay for
//! that in every commit, so it has one row that says to ask it for its elements and jobs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp, Value};
use thresher_runtime::{Instance, InstanceState, Inventory, View};
use thresher_store::{Row, RowChange, RowKey};

use crate::error::Result;
use crate::tables::{Elements, Field, HeldJobs, OpenJobs, Select, Unindexed, Variables};

/// The executions that a round may visit for the sake of the indexes.
const LARGEST_INDEXED: u64 = 1024;

/// Whether a call tree has rows for its elements and jobs, or why not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Indexing {
    #[default]
    Whole,
    Wide,
    /// It has steps to take, or jobs for handlers.
    AtWork,
}

impl Indexing {
    pub(super) fn of(instance: &Instance, is_at_work: bool) -> Self {
        match instance.state() {
            InstanceState::Active if is_at_work => Self::AtWork,
            InstanceState::Active if instance.size() > LARGEST_INDEXED => Self::Wide,
            _ => Self::Whole,
        }
    }
}

#[derive(Default)]
pub(super) struct SearchRows {
    /// The variables that have rows, by the numbers of their instances.
    variables: BTreeMap<(u64, u64), BTreeMap<Name, Value>>,
    others: BTreeMap<RowKey, Row>,
}

impl SearchRows {
    pub(super) fn update(
        &mut self,
        instance: &Instance,
        indexing: Indexing,
        rows: &mut Vec<RowChange>,
    ) -> Result<()> {
        let view = instance.view(Timestamp::UNIX_EPOCH);
        let mut starts = BTreeMap::new();
        for (id, started, variables) in view.outline_instances() {
            self.set_variables(id.numbers(), started, variables, rows)?;
            starts.insert(id.numbers(), started);
        }
        let is_active = instance.state() == InstanceState::Active;
        let current = if is_active { open_rows(view, &starts, indexing)? } else { Vec::new() };
        let mut before = std::mem::take(&mut self.others);
        for row in current {
            if before.remove(&row.key).as_ref() != Some(&row) {
                rows.push(RowChange::Put(row.clone()));
            }
            self.others.insert(row.key.clone(), row);
        }
        rows.extend(before.into_keys().map(RowChange::Delete));
        Ok(())
    }

    /// Writes a called instance's last variables, which stay until its root is deleted.
    pub(super) fn end_call<'a>(
        &mut self,
        numbers: (u64, u64),
        started: Timestamp,
        variables: impl Iterator<Item = (&'a Name, &'a Value)>,
        rows: &mut Vec<RowChange>,
    ) -> Result<()> {
        self.set_variables(numbers, started, variables, rows)?;
        self.variables.remove(&numbers);
        Ok(())
    }

    fn set_variables<'a>(
        &mut self,
        numbers: (u64, u64),
        started: Timestamp,
        variables: impl Iterator<Item = (&'a Name, &'a Value)>,
        rows: &mut Vec<RowChange>,
    ) -> Result<()> {
        let known = self.variables.entry(numbers).or_default();
        let mut names = Vec::with_capacity(known.len());
        for (name, value) in variables.map(|(name, value)| (name, Variables::indexed(value))) {
            if known.get(name) != Some(&value) {
                rows.push(Variables::put(numbers, name, &value, started)?);
                known.insert(name.clone(), value);
            }
            names.push(name);
        }
        if names.len() < known.len() {
            names.sort_unstable();
            let gone = known.extract_if(.., |name, _| names.binary_search(&name).is_err());
            rows.extend(gone.map(|(name, _)| Variables::delete(numbers, &name)));
        }
        Ok(())
    }
}

/// `starts` has the running instances, the root first.
fn open_rows(
    view: View<'_>,
    starts: &BTreeMap<(u64, u64), Timestamp>,
    indexing: Indexing,
) -> Result<Vec<Row>> {
    let Some((&(root, id), started)) = starts.first_key_value() else { return Ok(Vec::new()) };
    let mut rows = Vec::from_iter(
        view.is_iterating().then(|| Field::Iterating.row((root, id), started.as_microsecond())),
    );
    rows.extend(
        view.may_have_timers().then(|| Field::Timers.row((root, id), started.as_microsecond())),
    );
    if indexing != Indexing::Whole {
        for (numbers, started) in starts {
            let is_at_work = indexing == Indexing::AtWork && *numbers == (root, id);
            rows.push(Unindexed::row(*numbers, *started, is_at_work));
        }
        return Ok(rows);
    }
    let Inventory { elements, jobs } = view.inventory();
    for same in
        elements.chunk_by(|(a, _), (b, _)| (a.instance, &a.element) == (b.instance, &b.element))
    {
        let (numbers, element) = ((root, same[0].0.instance), same[0].0.element.clone());
        let started = starts.get(&numbers).unwrap_or(started);
        rows.push(Select::<Elements>::row(numbers, element, *started, &same.to_vec())?);
    }
    for same in jobs.chunk_by(|(a, _), (b, _)| (&a.topic, a.is_held) == (&b.topic, b.is_held)) {
        let row = if same[0].0.is_held { Select::<HeldJobs>::row } else { Select::<OpenJobs>::row };
        rows.push(row((root, 0), same[0].0.topic.clone(), Timestamp::UNIX_EPOCH, &same.to_vec())?);
    }
    Ok(rows)
}
