//! Flowable's `variables:` functions. Each gets null for a variable that is not set.

use std::cmp::Ordering;

use thresher_data_plane::{Bytes, Value};

use super::{ANY, BOOLEAN, Call, Library, TEXT, def, juel, list, operator};
use crate::error::Outcome;

pub(crate) static FUNCTIONS: Library = Library(&[&[
    def("get(variable)", ANY, |call| Ok(call.passed_on(0).clone())),
    def("getOrDefault(variable, default)", ANY, |call| {
        Ok(call.passed_on(call.value(0).is_null().into()).clone())
    }),
    def("exists(variable)", BOOLEAN, |call| Ok((!call.value(0).is_null()).into())),
    def("isEmpty(variable)", BOOLEAN, |call| Ok(juel::is_empty(call.value(0)).into())),
    def("isNotEmpty(variable)", BOOLEAN, |call| Ok((!juel::is_empty(call.value(0))).into())),
    def("equals(variable, value)", BOOLEAN, |call| Ok(operator::equal(call)?.into())),
    def("notEquals(variable, value)", BOOLEAN, |call| Ok((!operator::equal(call)?).into())),
    def("lowerThan(variable, value)", BOOLEAN, |call| compare(call, Ordering::is_lt)),
    def("lowerThanOrEquals(variable, value)", BOOLEAN, |call| compare(call, Ordering::is_le)),
    def("greaterThan(variable, value)", BOOLEAN, |call| compare(call, Ordering::is_gt)),
    def("greaterThanOrEquals(variable, value)", BOOLEAN, |call| compare(call, Ordering::is_ge)),
    def("contains(variable, values...)", BOOLEAN, |call| {
        Ok((found(call)? == call.arguments.len() - 1).into())
    }),
    def("containsAny(variable, values...)", BOOLEAN, |call| Ok((found(call)? > 0).into())),
    def("base64(variable)", TEXT, |call| match call.value(0) {
        Value::Null => Ok(Value::Null),
        Value::Bytes(bytes) => {
            call.meter.reserve_text(bytes.len() as u64 * 4 / 3)?;
            Ok(bytes.to_string().into())
        }
        _ => Ok(Bytes::from(call.text(0)?.as_bytes()).to_string().into()),
    }),
]]);

/// The name in [`FUNCTIONS`] of a function that has several.
pub(crate) fn canonical(name: &str) -> &str {
    match name {
        "exist" => "exists",
        "empty" => "isEmpty",
        "notEmpty" => "isNotEmpty",
        "eq" => "equals",
        "ne" => "notEquals",
        "lt" | "lessThan" => "lowerThan",
        "lte" | "lessThanOrEquals" => "lowerThanOrEquals",
        "gt" => "greaterThan",
        "gte" => "greaterThanOrEquals",
        "containsAll" => "contains",
        other => other,
    }
}

fn compare(call: &Call, holds: fn(Ordering) -> bool) -> Outcome {
    match call.pair() {
        (Value::Null, _) | (_, Value::Null) => Ok(false.into()),
        (left, right) => Ok(holds(operator::order(call, left, right)?).into()),
    }
}

/// How many of the values the variable has in it.
fn found(call: &Call) -> Outcome<usize> {
    let mut count = 0;
    for wanted in &call.arguments[1..] {
        count += usize::from(match call.value(0) {
            Value::Text(_) => call.text(0)?.contains(juel::to_text(call.meter, wanted)?.as_str()),
            Value::List(_) => list::position(call, call.list(0)?, wanted)?.is_some(),
            _ => false,
        });
    }
    Ok(count)
}
