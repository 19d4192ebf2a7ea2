//! What Camunda 7's `decisionResult` offers. Here it is a list with a map for each row.

use thresher_data_plane::{Map, Value};

use super::{Call, Function, LIST, def};
use crate::error::{EvalError, Outcome};

pub(super) const METHODS: &[Function] = &[def("collectEntries(this, name)", LIST, collect_entries)];

fn collect_entries(call: &Call) -> Outcome {
    let name = call.text(1)?;
    let entries = call.list(0)?.iter().filter_map(|row| row.as_map()?.get(name).cloned());
    Ok(Value::List(entries.collect()))
}

/// A getter of the result or of a row; `None` for any other key.
pub(crate) fn property(of: &Value, key: &str) -> Option<Outcome> {
    Some(match (of, key) {
        (Value::List(_), "resultList") => Ok(of.clone()),
        (Value::List(rows), "firstResult") => Ok(rows.first().cloned().into()),
        (Value::List(rows), "singleResult") => single("rows", rows.iter()),
        (Value::List(rows), "singleEntry") => {
            single("rows", rows.iter()).and_then(|row| row.as_map().map_or(Ok(Value::Null), entry))
        }
        (Value::Map(row), "singleEntry" | "firstEntry") if row.get(key).is_none() => entry(row),
        _ => return None,
    })
}

/// A map does not know the order of a table's columns, so only a single entry can be the first.
fn entry(row: &Map) -> Outcome {
    single("outputs", row.iter().map(|(_, value)| value))
}

fn single<'v>(what: &str, mut all: impl Iterator<Item = &'v Value>) -> Outcome {
    match (all.next(), all.next()) {
        (only, None) => Ok(only.cloned().into()),
        _ => Err(EvalError::fatal(format_args!("the decision's result has several {what}"))),
    }
}
