//! What FEEL offers. Parameters have the names that DMN and Camunda 8 give them.

mod calendar;
mod contexts;
mod lists;
mod numbers;
mod strings;

use thresher_data_plane::{TimeForm, Value};

use super::range::{self, Range};
use super::{ANY, BOOLEAN, Call, Function, Library, NUMBER, def, list, operator};
use crate::error::{EvalError, Outcome};

pub(crate) static EQUAL: Function = def("=", BOOLEAN, equal);
pub(crate) static UNEQUAL: Function = def("!=", BOOLEAN, unequal);
pub(crate) static BETWEEN: Function = def("between", BOOLEAN, between);
/// Takes a value, and for each test its symbol or null, and its operand.
pub(crate) static IN: Function = def("in", BOOLEAN, passes_any);
pub(crate) static INSTANCE_OF: Function = def("instance of", BOOLEAN, |call| {
    let (value, wanted) = (call.value(0), call.text(1)?);
    Ok(TYPES.iter().any(|(name, has)| name == wanted && has(value)).into())
});
pub(crate) static POWER: Function =
    def("**", NUMBER, |call| call.in_range(call.number(0)?.checked_pow(call.number(1)?)));

pub(crate) static LIBRARY: Library = Library(&[
    &[
        def("not(negand)", BOOLEAN, operator::not),
        def("is defined(value)", BOOLEAN, |call| Ok((!call.value(0).is_null()).into())),
        def("get or else(value, default)", ANY, |call| {
            Ok(call.value(call.value(0).is_null().into()).clone())
        }),
        def("assert(value, condition, cause?)", ANY, assert),
    ],
    calendar::FUNCTIONS,
    contexts::FUNCTIONS,
    lists::FUNCTIONS,
    numbers::FUNCTIONS,
    range::FUNCTIONS,
    strings::FUNCTIONS,
]);

type Membership = fn(&Value) -> bool;

/// A longer name stands before one that starts it.
pub(crate) const TYPES: &[(&str, Membership)] = &[
    ("Any", |value| !value.is_null()),
    ("Null", Value::is_null),
    ("boolean", |value| matches!(value, Value::Bool(_))),
    ("number", |value| matches!(value, Value::Number(_))),
    ("string", |value| matches!(value, Value::Text(_))),
    ("list", |value| matches!(value, Value::List(_))),
    ("range", |value| Range::of(value).is_some()),
    ("context", |value| matches!(value, Value::Map(_)) && Range::of(value).is_none()),
    ("date and time", |value| matches!(form(value), Some(TimeForm::Instant | TimeForm::Local))),
    ("date", |value| form(value) == Some(TimeForm::Date)),
    ("time", |value| form(value) == Some(TimeForm::TimeOfDay)),
    ("days and time duration", |value| matches!(value, Value::Duration(it) if it.months() == 0)),
    (
        "years and months duration",
        |value| matches!(value, Value::Duration(it) if it.exact().is_zero()),
    ),
];

fn form(value: &Value) -> Option<TimeForm> {
    if let Value::Time(time) = value { Some(time.form()) } else { None }
}

/// Anything can be compared with null, and else only values of one kind.
fn equal(call: &Call) -> Outcome {
    let (left, right) = call.pair();
    let comparable = left.is_null() || right.is_null() || left.kind() == right.kind();
    Ok(comparable.then(|| operator::equal(call)).transpose()?.into())
}

fn unequal(call: &Call) -> Outcome {
    Ok(equal(call)?.as_bool().map(|equal| !equal).into())
}

fn between(call: &Call) -> Outcome {
    let order = |bound| operator::order(call, call.value(0), call.value(bound));
    Ok((order(1)?.is_ge() && order(2)?.is_le()).into())
}

/// True where a test passes, else null where one could not be made.
fn passes_any(call: &Call) -> Outcome {
    let mut verdict = Value::Bool(false);
    for test in call.arguments[1..].chunks_exact(2) {
        match passes(call, test[0].as_str(), &test[1]) {
            Ok(true) => return Ok(true.into()),
            Ok(false) => {}
            Err(error) if error.is_misfit() => verdict = Value::Null,
            Err(error) => return Err(error),
        }
    }
    Ok(verdict)
}

fn passes(call: &Call, symbol: Option<&str>, operand: &Value) -> Outcome<bool> {
    let value = call.value(0);
    let order = || operator::order(call, value, operand);
    Ok(match symbol {
        Some("<") => order()?.is_lt(),
        Some("<=") => order()?.is_le(),
        Some(">") => order()?.is_gt(),
        Some(">=") => order()?.is_ge(),
        Some(symbol) => call.meter.equal(value, operand)? == (symbol == "="),
        None => call.meter.equal(value, operand)? || lies_in(call, value, operand)?,
    })
}

fn lies_in(call: &Call, value: &Value, operand: &Value) -> Outcome<bool> {
    for item in list::items_of(operand) {
        let found = match Range::of(item) {
            Some(range) => range::holds(call, range, value)?,
            None => call.meter.equal(value, item)?,
        };
        if found {
            return Ok(true);
        }
    }
    Ok(false)
}

fn assert(call: &Call) -> Outcome {
    if *call.value(1) == Value::Bool(true) {
        return Ok(call.value(0).clone());
    }
    let cause = call.value(2).as_str().unwrap_or("its condition is not true");
    Err(EvalError::fatal(format_args!(
        "`assert` failed: {}",
        cause.chars().take(1000).collect::<String>()
    )))
}
