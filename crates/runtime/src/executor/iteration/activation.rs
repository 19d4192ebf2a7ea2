//! One token's visit to a marked activity: its state, its beginning and its end.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Frame, Hold, Map, Name, PageStore, PagedList, Timestamp, Value};
use thresher_model::{Formula, Marker, MultiInstance, Tolerance};

use super::completion::CompletionQueue;
use super::halt::FailureCounts;
use super::results::{ResultEntry, StagedResults};
use super::retry::StoppedIterations;
use super::window::Window;
use super::{latest, results, rows, window};
use crate::machine::prelude::*;
use crate::{Counts, FactKind, IterationKind};

/// The key of the frozen collection in the payload of the activity's token.
const COLLECTION: &str = "collection";

/// What an iteration's execution knows of its position in the activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IterationSlot {
    pub(crate) ordinal: u64,
    /// It has given up its place in the window: for an incident, or by completing.
    #[serde(rename = "unplaced", default, skip_serializing_if = "is_default")]
    pub(super) is_outside_window: bool,
    /// The step at which it was ready to finish, if it has had to queue for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) queued_at: Option<u64>,
    /// The failed attempts of the jobs and other steps in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) failed_attempts: u32,
    /// It had failed within the tolerance, and so has left a row already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_reopened: bool,
    /// When its work last began, or 0. It is kept only for its row.
    #[serde(rename = "started", default, skip_serializing_if = "is_default")]
    pub(super) started_micros: i64,
}

/// Its record has a fixed size. What grows with the width is in the log of [`StagedResults`], or is
/// derived from the iterations' executions.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Activation {
    /// Iteration `n` of a multi-instance has the id `base + n`, also before it exists.
    pub(super) base: Id,
    pub(super) started: Timestamp,
    pub(super) total: Option<u64>,
    pub(super) completed: u64,
    pub(super) terminated: u64,
    /// Whether its iterations leave rows. It is decided once, or some would be missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) has_rows: bool,
    /// How many more may fail without an incident.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) tolerance: u64,
    /// Its condition has decided that nothing more runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_closing: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) has_ended: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) failed_attempts: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) last_cause: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) failures: FailureCounts,
    /// The ordinal from which tolerated failures are still to be reopened.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) reopen_from: Option<u64>,
    pub(super) window: Window,
    #[serde(rename = "barrier", default, skip_serializing_if = "CompletionQueue::is_open")]
    pub(super) completions: CompletionQueue,
    #[serde(rename = "staging")]
    pub(crate) results: StagedResults,
    #[serde(skip)]
    pub(super) stopped: StoppedIterations,
}

impl Activation {
    /// Every ordinal is below this. A loop's grows with each pass.
    pub(super) fn width(&self) -> u64 {
        self.total.unwrap_or(self.window.next())
    }

    /// Whether no completion is being processed, and it has not decided to end.
    pub(crate) fn is_steady(&self) -> bool {
        !self.is_closing
            && !self.has_ended
            && self.reopen_from.is_none()
            && self.completions.is_empty()
    }

    /// Whether a step of its own would find nothing to do: all has started, and some is still open.
    pub(super) fn only_waits(&self) -> bool {
        self.total == Some(self.window.next())
            && self.completed + self.terminated < self.window.next()
            && self.window.throttle_from.is_none()
            && self.stopped.is_empty()
            && self.is_steady()
    }

    pub(crate) fn has_terminated_any(&self) -> bool {
        self.terminated > 0
    }

    pub(super) fn counts(&self, marker: &Marker) -> Counts {
        let &Self { total, completed, terminated, .. } = self;
        let active = match total {
            Some(total) if marker.is_parallel() => total.saturating_sub(completed + terminated),
            _ => self.window.occupied(),
        };
        Counts { kind: kind(marker), total, active, completed, terminated }
    }
}

pub(super) fn kind(marker: &Marker) -> IterationKind {
    match marker {
        Marker::MultiInstance(marker) if marker.sequential => IterationKind::MiSequential,
        Marker::MultiInstance(_) => IterationKind::MiParallel,
        Marker::Loop(_) => IterationKind::Loop,
    }
}

#[inline]
pub(super) fn marker<'e>(at: ExecutionRef<'e>) -> StepResult<&'e Marker> {
    at.node
        .activity()
        .and_then(|activity| activity.marker())
        .ok_or(broken("a repeating activity has no marker"))
}

#[inline]
pub(super) fn activation(tree: &Tree, activity: Id) -> StepResult<&Activation> {
    tree.get(activity)?.activation()
}

#[inline]
pub(super) fn activation_mut(tree: &mut Tree, activity: Id) -> StepResult<&mut Activation> {
    tree.edit(activity)?.activation_mut()
}

#[inline]
pub(super) fn slot_mut(tree: &mut Tree, iteration: Id) -> StepResult<&mut IterationSlot> {
    match &mut tree.edit(iteration)?.role {
        Role::Iteration(slot) => Ok(slot),
        _ => Err(broken("an execution is no iteration")),
    }
}

/// A list, paged or not.
#[inline]
pub(super) fn collection(activity: &Execution) -> Option<&Value> {
    activity.payload.get(COLLECTION)
}

/// An element of a list, paged or not.
pub(super) fn element(
    cx: ReadContext,
    list: Option<&Value>,
    ordinal: u64,
) -> StepResult<Option<Value>> {
    match list {
        Some(Value::Paged(list)) => Ok(list.get(ordinal, cx.host)?),
        list => Ok(list.and_then(|it| it.as_list()?.get(ordinal as usize)).cloned()),
    }
}

/// The execution of the iteration with an ordinal, open or compensable.
#[inline]
pub(super) fn find_iteration(tree: &Tree, activity: Id, ordinal: u64) -> Option<(Id, &Execution)> {
    let activation = activation(tree, activity).ok()?;
    let found = match activation.total {
        Some(_) => {
            let id = activation.base.plus(ordinal);
            (id, tree.find(id)?)
        }
        None => tree
            .children_backward(activity)
            .find(|(_, it)| matches!(it.role, Role::Iteration(_)))?,
    };
    let is_it = matches!(found.1.role, Role::Iteration(slot) if slot.ordinal == ordinal);
    (is_it && found.1.parent == Some(activity)).then_some(found)
}

/// The frame with which an iteration begins.
pub(super) fn opening_frame(cx: ReadContext, at: ExecutionRef, ordinal: u64) -> StepResult<Frame> {
    let activity = cx.tree.get(at.id)?;
    let mut frame = derived_frame(at, activity, ordinal);
    if let Some(Value::Paged(items)) = collection(activity)
        && let Some(name) = marker(at)?.multi_instance().and_then(|it| it.item.as_ref())
    {
        frame.entry(name, Hold::Pinned).value = items.get(ordinal, cx.host)?;
    }
    Ok(frame)
}

/// As much of the opening frame as needs no page to be read. That much is never stored.
pub(crate) fn derived_frame(at: ExecutionRef, activity: &Execution, ordinal: u64) -> Frame {
    let mut frame = Frame::default();
    let Ok(marker) = marker(at) else { return frame };
    for item in marker.results().map_or(&[][..], |results| results.items()) {
        frame.entry(item, Hold::Pinned);
    }
    let Some(declared) = marker.multi_instance() else { return frame };
    if let Some(item) = &declared.item {
        let element = collection(activity).and_then(|it| it.as_list()?.get(ordinal as usize));
        frame.entry(item, Hold::Pinned).value = element.cloned();
    }
    if let Some(index) = &declared.index {
        frame.entry(index, Hold::Pinned).value = Some(ordinal.into());
    }
    if marker.is_parallel() && (at.node.sub_process().is_some() || !declared.shares_variables) {
        frame.isolate(at.node_id.index());
    }
    frame
}

/// What a multi-instance fixes at its activation.
#[derive(Default)]
struct Plan {
    total: Option<u64>,
    collection: Option<Value>,
    limit: Option<u64>,
    tolerance: u64,
    halt_after: Option<u64>,
}

fn whole_number(evaluator: &Evaluator, what: &str, formula: &Formula) -> StepResult<i64> {
    let value = evaluator.value(what, formula)?;
    // A fixed text in a vendor's file, or a form's answer, is a number as text.
    let number = value.as_i64().or_else(|| value.as_str()?.trim().parse().ok());
    number.ok_or_else(|| match value {
        Value::Number(_) => {
            expression_error(what, formula, format!("{value} is no whole number in range"))
        }
        _ => expression_error(what, formula, format!("it is {}, not a whole number", value.kind())),
    })
}

fn plan(cx: &StepContext, at: ExecutionRef, declared: &MultiInstance) -> StepResult<Plan> {
    let evaluator = cx.evaluator(at.id);
    let mut plan = Plan::default();
    let total = match (&declared.collection, &declared.cardinality) {
        (Some(formula), _) => {
            let items = evaluator.variable("input collection", formula)?.into_plain();
            let Some(length) = items.list_length() else {
                let cause = format!("it is {}, not a list", items.kind());
                return Err(expression_error("input collection", formula, cause));
            };
            let (sizes, weight) = (cx.host.sizes(), items.weight());
            plan.collection = Some(match items {
                _ if !cx.host.is_paging => evaluator.resident(items)?,
                Value::List(list) if sizes.is_long(length, weight) => {
                    cx.host.note_pages();
                    PagedList::of(list, sizes.page).into()
                }
                items => items,
            });
            length
        }
        (None, Some(formula)) => {
            whole_number(&evaluator, "loopCardinality", formula)?.max(0) as u64
        }
        (None, None) => 0,
    };
    let ceiling = cx.env.limits.width;
    if total > ceiling {
        return failed(format!(
            "the count of {total} iterations is above the ceiling of {ceiling}"
        ));
    }
    let limit = cx.env.limits.open;
    if !cx.host.is_paging && cx.indexes.activations.width.saturating_add(total) > limit {
        return failed(format!(
            "with these {total}, the running activities would have more than the limit of {limit} \
             iterations"
        ));
    }
    plan.total = Some(total);
    if let Some(formula) = &declared.max_concurrency {
        let limit = u64::try_from(whole_number(&evaluator, "maxConcurrency", formula)?)
            .ok()
            .filter(|it| *it > 0);
        plan.limit = Some(
            limit.ok_or_else(|| expression_error("maxConcurrency", formula, "it is below 1"))?,
        );
    }
    let count_of = |what, formula: &Formula| -> StepResult<u64> {
        let failures = Tolerance::from_value(&evaluator.value(what, formula)?);
        let fault = || expression_error(what, formula, "it is no count and no percentage");
        Ok(failures.ok_or_else(fault)?.of(total))
    };
    let tolerated = declared.tolerated_failures.as_ref();
    plan.tolerance = tolerated.map_or(Ok(0), |it| count_of("toleratedFailures", it))?;
    plan.halt_after =
        declared.halt_after.as_ref().map(|it| count_of("haltAfter", it)).transpose()?;
    Ok(plan)
}

pub(super) fn activate(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    let marker = marker(at)?;
    let declared = marker.multi_instance();
    let Plan { total, collection, limit, tolerance, halt_after } =
        declared.map_or(Ok(Plan::default()), |declared| plan(cx, at, declared))?;
    let base = cx.tree.reserve(total.unwrap_or(0).max(1));
    let window = Window::new(cx, at, marker, limit);
    let has_rows = emit::are_rows_kept(cx, at);
    let (started, activity) = (cx.now, cx.tree.edit(at.id)?);
    activity.payload = collection.map(|list| (COLLECTION, list)).into_iter().collect();
    activity.state = ExecutorState::Activation(Box::new(Activation {
        base,
        started,
        total,
        completed: 0,
        terminated: 0,
        has_rows,
        tolerance,
        is_closing: false,
        has_ended: false,
        failed_attempts: 0,
        last_cause: None,
        failures: FailureCounts::new(halt_after),
        reopen_from: None,
        window,
        completions: CompletionQueue::default(),
        results: StagedResults::default(),
        stopped: StoppedIterations::default(),
    }));
    results::prepare(cx, at)?;
    latest::record_start(cx, at, base, total)?;
    rows::emit_record(cx, at)?;
    emit::fact(cx, at, || {
        let source = declared.and_then(|it| it.collection.as_ref().or(it.cardinality.as_ref()));
        let source = source.map(|formula| Name::from(formula.to_string().trim()));
        FactKind::Activated { kind: kind(marker), total, source }
    });
    Ok(())
}

/// Terminates the iterations that have no execution, and frees all that grows with the width.
pub(super) fn end(cx: &mut StepContext, at: ExecutionRef) -> StepResult {
    rows::emit_end(cx, at)?;
    window::close(cx, at)?;
    let state = activation_mut(cx.tree, at.id)?;
    state.terminated =
        state.total.map_or(state.terminated, |total| total.saturating_sub(state.completed));
    state.has_ended = true;
    let (base, counts) = (state.base, state.counts(marker(at)?));
    let has_log = std::mem::take(&mut state.results).chunks() > 0;
    if at.node.compensable.is_none() {
        cx.tree.edit(at.id)?.payload = Map::new();
    }
    latest::record_end(cx, at, base, counts, has_log)?;
    emit::fact(cx, at, || FactKind::ActivationEnded { counts });
    Ok(())
}

/// Stored counts decide what is allocated and how far is looped, so they are not taken on trust.
fn is_consistent(tree: &Tree, activity: Id, marker: &Marker) -> StepResult<bool> {
    let (state, items) = (activation(tree, activity)?, collection(tree.get(activity)?));
    // Every iteration has used up an id.
    let width = state.width();
    Ok(state.total.is_some() == marker.multi_instance().is_some()
        && state.base.plus(width) <= tree.next_id()
        && items.is_none_or(|items| items.list_length() == Some(width))
        && state.completed.saturating_add(state.terminated) <= width
        && state.window.fits(width))
}

/// Derives a restored activation's state from its log.
pub(crate) fn restore_activation(
    cx: &mut StepContext,
    at: ExecutionRef,
    log: Vec<Vec<ResultEntry>>,
) -> StepResult {
    let marker = marker(at)?;
    if !is_consistent(cx.tree, at.id, marker)? {
        return failed(format!("the counts of `{}` do not add up", at.node.id));
    }
    let state = cx.tree.edit_unrecorded(at.id)?.activation_mut()?;
    if state.has_ended {
        return Ok(());
    }
    if log.len() != state.results.chunks() as usize {
        return failed(format!("some results of `{}` are missing", at.node.id));
    }
    state.results.make_room(marker, state.total);
    for entry in log.into_iter().flatten() {
        if entry.ordinals().end > state.width() {
            return failed("a result lies past the end of its activity");
        }
        state.window.mark_ahead(entry.ordinals());
        state.results.apply(entry);
    }
    let (base, total) = (state.base, state.total);
    cx.indexes.activations.add_running(base, at.id, total);
    window::restore_queue_entry(cx, at)
}

/// Adds a restored iteration to its activation, which was restored before it.
pub(crate) fn restore_iteration(
    tree: &mut Tree,
    at: ExecutionRef,
    slot: IterationSlot,
) -> StepResult {
    let state = tree.edit_unrecorded(at.parent()?)?.activation_mut()?;
    if slot.ordinal >= state.width() {
        return failed("an iteration lies past the end of its activity");
    }
    state.window.restore_iteration(slot);
    state.completions.restore_iteration(at.id, slot);
    Ok(())
}
