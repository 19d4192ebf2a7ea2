//! What iterations return, until the activity publishes it.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};
use thresher_data_plane::{List, MAX_DEPTH, Map, Name, PageStore, PagedList, Size, Value};
use thresher_model::{Formula, Marker, Results};

use super::activation::{activation, activation_mut, element, marker};
use super::rows;
use crate::machine::prelude::*;

/// The name by which conditions read the result so far.
pub(super) const OUTPUT: &str = "loopDataOutput";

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
    Terminated(
        u64,
        Option<Name>,
        #[serde(default, skip_serializing_if = "is_default")] KeptForRetry,
    ),
    /// These were cut off together.
    #[serde(rename = "c")]
    Cancelled(Range<u64>),
    /// It had failed within the tolerance, and runs again.
    #[serde(rename = "r")]
    Reopened(u64),
}

/// What an iteration that has failed within the tolerance begins with if it is retried.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptForRetry {
    pub(super) attempts: u32,
    /// The variables of its own that an operator has set or removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) mended: Vec<(Name, Option<Value>)>,
}

/// The key of the paged slots in the payload of the activity's token.
const PAGED_SLOTS: &str = "results";

impl ResultEntry {
    pub(super) fn ordinals(&self) -> Range<u64> {
        match self {
            Self::Slot(ordinal, _)
            | Self::Keyed(ordinal, ..)
            | Self::Terminated(ordinal, ..)
            | Self::Reopened(ordinal) => *ordinal..ordinal.saturating_add(1),
            Self::Cancelled(ordinals) => ordinals.clone(),
        }
    }
}

#[derive(Debug, Default)]
enum Staged {
    /// There are no results, or they are in pages.
    #[default]
    Nothing,
    Slots(List),
    Keyed(Box<KeyedResults>),
}

#[derive(Debug, Default)]
struct KeyedResults {
    by_key: Map,
    by_ordinal: BTreeMap<u64, Value>,
    /// For each key, the ordinal that gave it last.
    ordinals: BTreeMap<Name, u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct StagedResults {
    /// The records that its log has so far.
    chunks: u32,
    /// The size of the slots, once they are in pages and no longer in the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    paged: Option<Size>,
    #[serde(skip)]
    unsaved: Vec<ResultEntry>,
    #[serde(skip)]
    staged: Staged,
    #[serde(skip)]
    terminated: RangeSet<u64>,
    /// Why each failed that did so within the tolerance.
    #[serde(skip)]
    failures: BTreeMap<u64, (Name, KeptForRetry)>,
}

impl StagedResults {
    pub(super) fn make_room(&mut self, marker: &Marker, total: Option<u64>) {
        self.staged = match marker.results() {
            Some(Results::Array { .. }) if self.paged.is_none() => {
                Staged::Slots(vec![Value::Null; total.unwrap_or(0) as usize].into())
            }
            Some(Results::Map { .. }) => Staged::Keyed(Box::default()),
            _ => Staged::Nothing,
        };
    }

    pub(super) fn apply(&mut self, entry: ResultEntry) {
        match (entry, &mut self.staged) {
            (ResultEntry::Slot(ordinal, value), Staged::Slots(slots)) => {
                slots.set(ordinal as usize, value);
            }
            (ResultEntry::Keyed(ordinal, key, value), Staged::Keyed(keyed)) => {
                keyed.by_key.insert(key.clone(), value.clone());
                keyed.by_ordinal.insert(ordinal, value);
                keyed.ordinals.insert(key, ordinal);
            }
            (ResultEntry::Slot(..) | ResultEntry::Keyed(..), _) => {}
            (ResultEntry::Reopened(ordinal), _) => {
                self.terminated.remove(ordinal..ordinal + 1);
                self.failures.remove(&ordinal);
            }
            (ended, staged) => {
                let ordinals = ended.ordinals();
                if let Staged::Slots(slots) = staged {
                    ordinals.clone().for_each(|it| slots.set(it as usize, Value::Null));
                }
                if let ResultEntry::Terminated(ordinal, Some(cause), kept) = ended {
                    // Most failures have the cause of the one before, and can share its text.
                    let last = self.failures.values().next_back().map(|(last, _)| last);
                    let cause = last.filter(|last| **last == cause).cloned().unwrap_or(cause);
                    self.failures.insert(ordinal, (cause, kept));
                }
                self.terminated.extend(Some(ordinals).filter(|it| !it.is_empty()));
            }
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

    /// The iterations that were skipped, tolerated or cut off.
    pub(super) fn terminated(&self) -> &RangeSet<u64> {
        &self.terminated
    }

    pub(super) fn cause(&self, ordinal: u64) -> Option<&Name> {
        self.failure(ordinal).map(|(cause, _)| cause)
    }

    pub(super) fn failure(&self, ordinal: u64) -> Option<&(Name, KeptForRetry)> {
        self.failures.get(&ordinal)
    }

    /// The tolerated failures in which a name was mended, each with its value.
    pub(super) fn mended_failures(
        &self,
        name: &Name,
    ) -> impl Iterator<Item = (u64, Option<Value>)> {
        self.failures.iter().filter_map(move |(ordinal, (_, kept))| {
            Some((*ordinal, kept.mended.iter().find(|(it, _)| it == name)?.1.clone()))
        })
    }

    /// The iterations that failed within the tolerance.
    pub(super) fn tolerated(&self, ordinals: RangeInclusive<u64>) -> impl Iterator<Item = u64> {
        self.failures.range(ordinals).map(|(ordinal, _)| *ordinal)
    }

    /// A slot, unless they are in pages.
    pub(super) fn resident_slot(&self, ordinal: u64) -> Option<&Value> {
        match &self.staged {
            Staged::Slots(slots) => slots.get(ordinal as usize),
            Staged::Keyed(keyed) => keyed.by_ordinal.get(&ordinal),
            Staged::Nothing => None,
        }
    }
}

/// The paged slots as a list of this length.
fn paged_slots(activity: &Execution, length: u64, is_live: bool) -> Option<Value> {
    let size = activity.activation().ok()?.results.paged?;
    let Value::Paged(slots) = activity.payload.get(PAGED_SLOTS)? else { return None };
    Some(slots.filled(length, size, is_live).into())
}

/// The slots for the host's rows, where they are in pages.
pub(super) fn for_rows(activity: &Execution) -> Option<Value> {
    activity.payload.get(PAGED_SLOTS).cloned()
}

fn value(activity: &Execution, is_live: bool) -> Option<Value> {
    let state = activity.activation().ok()?;
    match &state.results.staged {
        Staged::Slots(slots) => Some(slots.clone().into()),
        Staged::Keyed(keyed) => Some(keyed.by_key.clone().into()),
        Staged::Nothing => paged_slots(
            activity,
            state.total.unwrap_or(state.completed + state.terminated),
            is_live,
        ),
    }
}

/// The result so far.
pub(super) fn so_far(tree: &Tree, activity: Id) -> Option<Value> {
    value(tree.find(activity)?, true)
}

pub(super) fn slot(cx: ReadContext, activity: Id, ordinal: u64) -> Option<Value> {
    let resident = activation(cx.tree, activity).ok()?.results.resident_slot(ordinal).cloned();
    resident.or_else(|| element(cx, so_far(cx.tree, activity).as_ref(), ordinal).ok()?)
}

/// Makes room for the results of a new activation.
pub(super) fn prepare(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let (marker, total) = (marker(at)?, activation(cx.tree, at.id)?.total);
    if matches!(marker.results(), Some(Results::Array { .. }))
        && needs_pages(cx, at, total.unwrap_or(0), 0)
    {
        move_to_pages(cx, at)?;
    }
    activation_mut(cx.tree, at.id)?.results.make_room(marker, total);
    Ok(())
}

/// A condition that reads the results after each completion would be slow on pages, so those stay
/// in memory for longer.
fn needs_pages(cx: &StepContext, at: ExecutionRef, length: u64, weight: u64) -> bool {
    const LONGER: u64 = 16;
    let is_long = |divisor| cx.host.sizes().is_long(length / divisor, weight / divisor);
    let reads_results =
        |it: &Formula| it.reads().is_none_or(|all| all.iter().any(|name| name == OUTPUT));
    cx.host.is_paging && is_long(1) && (is_long(LONGER) || !at.node.formulas().any(reads_results))
}

fn move_to_pages(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let (pages, mut size) = (PagedList::sparse(cx.host.sizes().page), Size::default());
    let activity = cx.tree.edit(at.id)?;
    let results = &mut activity.activation_mut()?.results;
    if let Staged::Slots(slots) = std::mem::take(&mut results.staged) {
        for (ordinal, value) in (0..).zip(&slots).filter(|(_, value)| !is_implied(value)) {
            size = size.plus("", value);
            pages.fill(ordinal, value.clone());
        }
    }
    results.paged = Some(size);
    activity.payload.insert(PAGED_SLOTS, pages);
    cx.host.note_pages();
    Ok(())
}

/// A slot that nothing was written to is null.
fn is_implied(value: &Value) -> bool {
    matches!(value, Value::Null)
}

pub(super) fn log(tree: &mut Tree, activity: Id, mut entry: ResultEntry) -> StepResult {
    let is_journalled = tree.is_journalled();
    if let ResultEntry::Slot(_, value) | ResultEntry::Keyed(_, _, value) = &entry {
        tree.estimate_write(|waiting| waiting.add(value.weight()));
    }
    let Execution { state: ExecutorState::Activation(state), payload, .. } = tree.edit(activity)?
    else {
        return Err(broken("a result belongs to no activation"));
    };
    if let (Some(size), ResultEntry::Slot(ordinal, value)) = (&mut state.results.paged, &mut entry)
        && let Some(Value::Paged(slots)) = payload.get(PAGED_SLOTS)
    {
        *size = size.plus("", value);
        if !is_implied(value) {
            slots.fill(*ordinal, std::mem::take(value));
        }
    }
    let is_needless = matches!(&entry, ResultEntry::Slot(ordinal, value)
        if is_implied(value)
            && !state.window.is_ahead(*ordinal)
            && (state.total.is_some() || matches!(state.results.staged, Staged::Nothing)));
    match (&entry, state.results.unsaved.last_mut()) {
        _ if !is_journalled || is_needless => {}
        // A teardown goes from the last iteration to the first.
        (ResultEntry::Cancelled(lower), Some(ResultEntry::Cancelled(upper)))
            if lower.end == upper.start =>
        {
            upper.start = lower.start;
        }
        _ => state.results.unsaved.push(entry.clone()),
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
    let item = |name: Option<&Name>| {
        evaluator.resident(name.and_then(|it| frame.get(it)).cloned().unwrap_or_default())
    };
    let entry = match marker.results() {
        Some(Results::Array { value: Some(formula), .. }) => ResultEntry::Slot(
            ordinal,
            evaluator.stored(evaluator.value("output element", formula)?)?,
        ),
        Some(Results::Array { items, .. }) => ResultEntry::Slot(ordinal, item(items.first())?),
        Some(Results::Map { item: name, key: formula, unique, .. }) => {
            let key = evaluator.name("result key", formula)?;
            if key.is_empty() {
                return Err(expression_error(
                    "result key",
                    formula,
                    format!("it is empty for iteration {ordinal}"),
                ));
            }
            if let Staged::Keyed(keyed) = &activation(cx.tree, at.id)?.results.staged
                && let Some(first) = keyed.ordinals.get(&key).filter(|_| *unique)
            {
                return failed(format!(
                    "iterations {first} and {ordinal} both have the key `{key}`"
                ));
            }
            check_room_for_keys(cx, at)?;
            ResultEntry::Keyed(ordinal, key, item(Some(name))?)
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
    log(cx.tree, at.id, entry)?;
    if cx.host.is_paging
        && let Staged::Slots(slots) = &activation(cx.tree, at.id)?.results.staged
        && needs_pages(cx, at, slots.len() as u64, Value::from(slots.clone()).weight())
    {
        move_to_pages(cx, at)?;
        rows::emit_record(cx, at)?;
    }
    Ok(())
}

/// A map has no pages, so it must fit the memory that its instance may have.
fn check_room_for_keys(cx: &StepContext, at: ExecutionRef) -> StepResult {
    /// About the bytes of a result's entries in the three maps.
    const ENTRY_WEIGHT: u64 = 256;
    let Staged::Keyed(keyed) = &activation(cx.tree, at.id)?.results.staged else { return Ok(()) };
    let weight =
        Value::from(keyed.by_key.clone()).weight() + keyed.by_ordinal.len() as u64 * ENTRY_WEIGHT;
    match cx.env.memory.filter(|most| weight > *most) {
        Some(most) => failed(format!(
            "its results by key need more than the {} MiB of memory that one instance may have; \
             results in a list are kept in the store",
            most >> 20
        )),
        None => Ok(()),
    }
}

/// Writes the declared result, and the list of tolerated failures.
pub(super) fn publish(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let marker = marker(at)?;
    let results = &activation(cx.tree, at.id)?.results;
    let result = marker.results().map(Results::name).zip(value(cx.tree.get(at.id)?, false));
    let failures = marker.multi_instance().and_then(|it| it.failures.as_ref()).map(|name| {
        let causes = results.failures.iter().map(|(ordinal, (cause, _))| {
            Map::from_iter([("ordinal", Value::from(*ordinal)), ("message", cause.clone().into())])
        });
        (name, causes.collect::<List>().into())
    });
    for (name, value) in result.into_iter().chain(failures) {
        value.check_size().or_else(|error| failed(format!("the result `{name}`: {error}")))?;
        write::assign(cx, at, name, &value, false)?;
    }
    Ok(())
}
