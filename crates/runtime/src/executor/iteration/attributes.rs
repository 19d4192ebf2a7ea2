//! `loopCounter`, the counts and the other attributes. They are computed when they are read.

use std::fmt::Write;

use thresher_data_plane::{Name, Value};
use thresher_model::reserved::{ALIASES, ATTRIBUTES, Attribute};

use super::activation::{kind, marker};
use crate::IterationKind;
use crate::executor::event;
use crate::machine::prelude::*;

/// The attributes that a behavior event carries, under the names that a snapshot holds.
const SNAPSHOT: [(&str, Attribute); 5] = [
    ("loopCounter", Attribute::Ordinal),
    ("numberOfInstances", Attribute::Total),
    ("numberOfActiveInstances", Attribute::Active),
    ("numberOfCompletedInstances", Attribute::Completed),
    ("numberOfTerminatedInstances", Attribute::Terminated),
];

/// The value of an attribute's name, for an execution that is inside something that publishes it.
pub(crate) fn attribute_value(cx: ReadContext, reader: Id, name: &str) -> Option<Value> {
    read(cx, reader, Attribute::named(name)?)
}

pub(crate) fn all_attributes(
    cx: ReadContext,
    reader: Id,
) -> impl Iterator<Item = (&'static str, Value)> {
    let names = ATTRIBUTES.iter().chain(ALIASES);
    names.filter_map(move |(name, attribute)| Some((*name, read(cx, reader, *attribute)?)))
}

/// The attributes as an execution reads them now, to be carried where they cannot be computed.
pub(crate) fn snapshot(cx: ReadContext, reader: Id) -> impl Iterator<Item = (&'static str, Value)> {
    SNAPSHOT.into_iter().filter_map(move |(name, it)| Some((name, read(cx, reader, it)?)))
}

fn read(cx: ReadContext, reader: Id, attribute: Attribute) -> Option<Value> {
    // A loop has no total, so the counts of a multi-instance around it are the better answer.
    let mut of_a_loop = None;
    for (id, execution) in cx.tree.local_lineage(reader) {
        let own_marker = || marker(cx.resolve(id, execution).ok()?).ok();
        match (attribute, execution.role, &execution.state) {
            (Attribute::Ordinal, Role::Iteration(slot), _) => return Some(slot.ordinal.into()),
            (Attribute::Mode, Role::Iteration(_), _) => {
                return Some(kind(own_marker()?).as_str().into());
            }
            (Attribute::Path, Role::Iteration(_), _) => return path(cx, id, None),
            (Attribute::Ordinal | Attribute::Mode | Attribute::Path, ..) => {}
            (_, _, ExecutorState::Activation(state)) if id != reader || !state.has_ended => {
                let counts = state.counts(own_marker()?);
                let count = match attribute {
                    Attribute::ActiveOrCurrent if counts.kind == IterationKind::MiSequential => {
                        Some(1)
                    }
                    Attribute::Active | Attribute::ActiveOrCurrent => Some(counts.active),
                    Attribute::Completed => Some(counts.completed),
                    Attribute::Terminated => Some(counts.terminated),
                    _ => counts.total,
                };
                if counts.total.is_some() {
                    return count.map(Value::from);
                }
                of_a_loop = of_a_loop.or(count);
            }
            _ => {}
        }
        if let Some(value) = in_snapshot(execution, attribute) {
            return Some(value);
        }
    }
    of_a_loop.map(Value::from)
}

fn in_snapshot(execution: &Execution, attribute: Attribute) -> Option<Value> {
    if execution.snapshot.is_empty() {
        return None;
    }
    let attribute =
        if attribute == Attribute::ActiveOrCurrent { Attribute::Active } else { attribute };
    let (name, _) = SNAPSHOT.iter().find(|(_, payload)| *payload == attribute)?;
    execution.snapshot.get(name).cloned()
}

/// The path of an iteration's execution; or, given an ordinal, of that iteration of an activity.
fn path(cx: ReadContext, id: Id, last: Option<u64>) -> Option<Value> {
    let process = cx.locate(id).ok()?.process;
    let levels: Vec<_> = cx.tree.local_lineage(id).map(|(_, execution)| execution).collect();
    let mut path = String::new();
    for execution in levels.into_iter().rev() {
        match execution.role {
            Role::Iteration(slot) => write!(path, "#{}", slot.ordinal),
            _ => write!(path, "/{}", process.get(execution.node)?.id),
        }
        .ok()?;
    }
    path.extend(last.map(|ordinal| format!("#{ordinal}")));
    Some(path.into())
}

/// The attributes that a lazy iteration has of its own.
pub(super) fn of_lazy(
    cx: ReadContext,
    activity: ExecutionRef,
    ordinal: u64,
) -> impl Iterator<Item = (&'static str, Value)> {
    ATTRIBUTES.iter().filter_map(move |(name, attribute)| {
        let value = match attribute {
            Attribute::Ordinal => ordinal.into(),
            Attribute::Mode => kind(marker(activity).ok()?).as_str().into(),
            Attribute::Path => path(cx, activity.id, Some(ordinal))?,
            _ => return None,
        };
        Some((*name, value))
    })
}

/// Has the conditional events that read a count test again.
pub(super) fn notify_count_watchers(cx: &mut StepContext, activity: ExecutionRef) -> StepResult {
    if cx.indexes.conditions.is_empty() {
        return Ok(());
    }
    let mut counts = SNAPSHOT[2..].iter().chain(&ALIASES[1..]);
    counts.try_for_each(|(name, _)| {
        event::notify_conditions(
            cx,
            &Name::new_static(name),
            activity.id,
            None,
            thresher_model::VariableEvent::Update,
        )
    })
}
