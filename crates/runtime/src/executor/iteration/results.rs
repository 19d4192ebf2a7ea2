//! What iterations return, until the activity publishes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{List, MAX_DEPTH, Map, Name, Value};
use thresher_model::{Marker, Results};

use super::activation::{activation, activation_mut, marker};
use crate::machine::prelude::*;

/// How one iteration ended. Entries are appended to a log, and never rewritten.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum ResultEntry {
    /// It completed, with the value of its slot.
    #[serde(rename = "s")]
    Slot(u64, Value),
    /// It completed, with a key and a value.
    #[serde(rename = "k")]
    Keyed(u64, Name, Value),
    /// It was skipped, or else failed within the tolerance, for this cause.
    #[serde(rename = "t")]
    Terminated(u64, Option<Name>),
}

impl ResultEntry {
    pub(super) fn ordinal(&self) -> u64 {
        let (Self::Slot(ordinal, _) | Self::Keyed(ordinal, ..) | Self::Terminated(ordinal, _)) =
            self;
        *ordinal
    }
}

#[derive(Debug, Default)]
enum Staged {
    #[default]
    Nothing,
    Slots(List),
    /// The values by ordinal, and for each key the ordinal that gave it last.
    Keyed(List, BTreeMap<Name, u64>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct StagedResults {
    /// The records that its log has so far.
    chunks: u32,
    #[serde(skip)]
    unsaved: Vec<ResultEntry>,
    #[serde(skip)]
    staged: Staged,
    #[serde(skip)]
    terminated: BTreeMap<u64, Option<Name>>,
}

impl StagedResults {
    pub(super) fn prepared(self, marker: &Marker, total: Option<u64>) -> Self {
        let staged = match marker.results() {
            Some(Results::Array { .. }) => {
                Staged::Slots(vec![Value::Null; total.unwrap_or(0) as usize].into())
            }
            Some(Results::Map { .. }) => Staged::Keyed(List::new(), BTreeMap::new()),
            _ => Staged::Nothing,
        };
        Self { staged, ..self }
    }

    pub(super) fn apply(&mut self, entry: ResultEntry) {
        match (entry, &mut self.staged) {
            (ResultEntry::Slot(ordinal, value), Staged::Slots(slots)) => {
                slots.set(ordinal as usize, value)
            }
            (ResultEntry::Keyed(ordinal, key, value), Staged::Keyed(slots, keys)) => {
                slots.set(ordinal as usize, value);
                keys.insert(key, ordinal);
            }
            (ResultEntry::Terminated(ordinal, cause), staged) => {
                if let Staged::Slots(slots) = staged {
                    slots.set(ordinal as usize, Value::Null);
                }
                self.terminated.insert(ordinal, cause);
            }
            _ => {}
        }
    }

    /// The new entries in chunks of `size`, each with the number of its record.
    pub(crate) fn take_chunks(
        &mut self,
        size: usize,
    ) -> impl Iterator<Item = (u32, Vec<ResultEntry>)> {
        let mut entries = std::mem::take(&mut self.unsaved).into_iter().peekable();
        std::iter::from_fn(move || {
            entries.peek()?;
            self.chunks += 1;
            Some((self.chunks, entries.by_ref().take(size).collect()))
        })
    }

    pub(super) fn chunks(&self) -> u32 {
        self.chunks
    }

    /// The result so far.
    pub(super) fn value(&self) -> Option<Value> {
        match &self.staged {
            Staged::Nothing => None,
            Staged::Slots(slots) => Some(slots.clone().into()),
            Staged::Keyed(_, keys) => {
                let entries = keys.iter().map(|(key, it)| (key.clone(), self.slot(*it).cloned()));
                Some(entries.collect::<Map>().into())
            }
        }
    }

    pub(super) fn slot(&self, ordinal: u64) -> Option<&Value> {
        match &self.staged {
            Staged::Slots(slots) | Staged::Keyed(slots, _) => slots.get(ordinal as usize),
            Staged::Nothing => None,
        }
    }

    /// The iterations that were skipped or tolerated, with the cause of each failure.
    pub(super) fn terminated(&self) -> &BTreeMap<u64, Option<Name>> {
        &self.terminated
    }
}

pub(super) fn log(tree: &mut Tree, activity: Id, entry: ResultEntry) -> StepResult {
    let is_journalled = tree.is_journalled();
    if let ResultEntry::Slot(_, value) | ResultEntry::Keyed(_, _, value) = &entry {
        tree.estimate_write(|waiting| waiting.add(value.weight()));
    }
    let state = activation_mut(tree, activity)?;
    let is_implied = matches!(entry, ResultEntry::Slot(ordinal, Value::Null)
        if !state.window.is_ahead(ordinal)
            && (state.total.is_some() || matches!(state.results.staged, Staged::Nothing)));
    if is_journalled && !is_implied {
        state.results.unsaved.push(entry.clone());
    }
    state.results.apply(entry);
    Ok(())
}

/// Stages a completing iteration's result.
pub(super) fn stage(
    cx: &mut StepContext,
    at: ExecutionRef,
    marker: &Marker,
    iteration: Id,
    ordinal: u64,
) -> StepResult {
    let evaluator = cx.evaluator(iteration);
    let frame = &cx.tree.get(iteration)?.frame;
    let item = |name: Option<&Name>| name.and_then(|it| frame.get(it)).cloned().unwrap_or_default();
    let entry = match marker.results() {
        Some(Results::Array { value: Some(formula), .. }) => ResultEntry::Slot(
            ordinal,
            evaluator.stored(evaluator.value("output element", formula)?),
        ),
        Some(Results::Array { items, .. }) => ResultEntry::Slot(ordinal, item(items.first())),
        Some(Results::Map { item: name, key: formula, unique, .. }) => {
            let key = evaluator.name("result key", formula)?;
            if key.is_empty() {
                return Err(expression_error(
                    "result key",
                    formula,
                    format!("it is empty for iteration {ordinal}"),
                ));
            }
            if let Staged::Keyed(_, map) = &activation(cx.tree, at.id)?.results.staged
                && let Some(first) = map.get(&key).filter(|_| *unique)
            {
                return failed(format!(
                    "iterations {first} and {ordinal} both have the key `{key}`"
                ));
            }
            ResultEntry::Keyed(ordinal, key, item(Some(name)))
        }
        Some(Results::Reduce { .. }) | None => ResultEntry::Slot(ordinal, Value::Null),
    };
    if let ResultEntry::Slot(_, value) | ResultEntry::Keyed(_, _, value) = &entry
        && value.depth() >= MAX_DEPTH
    {
        return failed(format!(
            "the result would nest deeper than the limit of {MAX_DEPTH} levels"
        ));
    }
    log(cx.tree, at.id, entry)
}

/// Writes the declared result, and the list of tolerated failures.
pub(super) fn publish(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let marker = marker(at)?;
    let results = &activation(cx.tree, at.id)?.results;
    let result = marker.results().map(Results::name).zip(results.value());
    let failures = marker.multi_instance().and_then(|it| it.failures.as_ref()).map(|name| {
        let causes = results.terminated.iter().filter_map(|(ordinal, cause)| {
            let fields = [("ordinal", Value::from(*ordinal)), ("message", cause.clone()?.into())];
            Some(Map::from_iter(fields))
        });
        (name, causes.collect::<List>().into())
    });
    for (name, value) in result.into_iter().chain(failures) {
        value.check_size().or_else(|error| failed(format!("the result `{name}`: {error}")))?;
        write::assign(cx, at, name, &value, false)?;
    }
    Ok(())
}
