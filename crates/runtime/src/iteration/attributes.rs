//! `loopCounter`, the counts and their kin. They are computed when they are read.

use std::fmt::Write;

use thresher_data_plane::{Name, Value};
use thresher_model::reserved::{ALIASES, ATTRIBUTES, Attribute};

use super::activation::{kind, marker};
use crate::id::Id;
use crate::machine::{At, Execution, Look, Role, Run, Step, Work};
use crate::{IterationKind, event};

/// The attributes that a behavior event carries, under the names that a snapshot holds.
const SNAPSHOT: [(&str, Attribute); 5] = [
    ("loopCounter", Attribute::Ordinal),
    ("numberOfInstances", Attribute::Total),
    ("numberOfActiveInstances", Attribute::Active),
    ("numberOfCompletedInstances", Attribute::Completed),
    ("numberOfTerminatedInstances", Attribute::Terminated),
];

/// The value of an attribute's name, for an execution that is inside something that publishes it.
pub(crate) fn published(look: Look<'_, '_>, reader: Id, name: &str) -> Option<Value> {
    read(look, reader, Attribute::named(name)?)
}

pub(crate) fn every_published(
    look: Look<'_, '_>,
    reader: Id,
) -> impl Iterator<Item = (&'static str, Value)> {
    let names = ATTRIBUTES.iter().chain(ALIASES);
    names.filter_map(move |(name, attribute)| Some((*name, read(look, reader, *attribute)?)))
}

/// What an execution reads of them now, for one that cannot ask for itself.
pub(crate) fn snapshot(
    look: Look<'_, '_>,
    reader: Id,
) -> impl Iterator<Item = (&'static str, Value)> {
    SNAPSHOT.into_iter().filter_map(move |(name, it)| Some((name, read(look, reader, it)?)))
}

fn read(look: Look<'_, '_>, reader: Id, attribute: Attribute) -> Option<Value> {
    // A loop has no total, so the counts of a multi-instance around it are the better answer.
    let mut of_a_loop = None;
    for (id, execution) in look.tree.local_lineage(reader) {
        let marker = || marker(look.locate(id, execution).ok()?).ok();
        match (attribute, execution.role, &execution.work) {
            (Attribute::Ordinal, Role::Member(seat), _) => return Some(seat.ordinal.into()),
            (Attribute::Mode, Role::Member(_), _) => return Some(kind(marker()?).as_str().into()),
            (Attribute::Path, Role::Member(_), _) => return path(look, id, None),
            (Attribute::Ordinal | Attribute::Mode | Attribute::Path, ..) => {}
            (_, _, Work::Activation(state)) if id != reader || !state.has_ended => {
                let counts = state.counts(marker()?);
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
    let (name, _) = SNAPSHOT.iter().find(|(_, carried)| *carried == attribute)?;
    execution.snapshot.get(name).cloned()
}

/// The path of a member; or, given an ordinal, of that iteration of a host.
fn path(look: Look<'_, '_>, id: Id, last: Option<u64>) -> Option<Value> {
    let process = look.at(id).ok()?.process;
    let levels: Vec<_> = look.tree.local_lineage(id).map(|(_, execution)| execution).collect();
    let mut path = String::new();
    for execution in levels.into_iter().rev() {
        match execution.role {
            Role::Member(seat) => write!(path, "#{}", seat.ordinal),
            _ => write!(path, "/{}", process.get(execution.node)?.id),
        }
        .ok()?;
    }
    path.extend(last.map(|ordinal| format!("#{ordinal}")));
    Some(path.into())
}

/// The attributes that an iteration has of its own, for one that is no member yet.
pub(super) fn of_dormant(
    look: Look<'_, '_>,
    host: At<'_>,
    ordinal: u64,
) -> impl Iterator<Item = (&'static str, Value)> {
    ATTRIBUTES.iter().filter_map(move |(name, attribute)| {
        let value = match attribute {
            Attribute::Ordinal => ordinal.into(),
            Attribute::Mode => kind(marker(host).ok()?).as_str().into(),
            Attribute::Path => path(look, host.id, Some(ordinal))?,
            _ => return None,
        };
        Some((*name, value))
    })
}

/// Has the conditional events that read a count test again.
pub(super) fn counts_moved(run: &mut Run<'_>, host: At<'_>) -> Step {
    if run.watchers.is_empty() {
        return Ok(());
    }
    let mut counts = SNAPSHOT[2..].iter().chain(&ALIASES[1..]);
    counts
        .try_for_each(|(name, _)| event::wake_watchers(run, &Name::new_static(name), host.id, None))
}
