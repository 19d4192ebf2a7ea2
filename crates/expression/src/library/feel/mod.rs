//! What FEEL offers. Parameters have the names that DMN and Camunda 8 give them.
//!
//! A module's `FUNCTIONS` are in both dialects. Where the two differ in what a function takes, it
//! is in `STANDARD` and in `CAMUNDA`.

mod calendar;
mod contexts;
mod lists;
pub(crate) mod notation;
mod numbers;
mod strings;
pub(crate) mod types;

use jiff::SignedDuration;
use thresher_data_plane::{Time, TimeForm, Value};

use super::{ANY, BOOLEAN, Call, Function, Library, NUMBER, TEXT, def, list, operator, range};
use crate::Language;
use crate::error::{EvalError, Outcome};
use types::FeelType;

pub(crate) static EQUAL: Function =
    def("=", BOOLEAN, |call| equal(call, call.value(0), call.value(1)).map(Value::from))
        .testing_equality();
pub(crate) static UNEQUAL: Function = def("!=", BOOLEAN, |call| {
    Ok(equal(call, call.value(0), call.value(1))?.map(|equal| !equal).into())
})
.testing_equality();
pub(crate) static ADD: Function =
    def("+", NUMBER.or(TEXT), |call| defined(call).and_then(|()| operator::add(call))).closed();
pub(crate) static SUBTRACT: Function =
    def("-", NUMBER, |call| defined(call).and_then(|()| operator::subtract(call)));
pub(crate) static BETWEEN: Function = def("between", BOOLEAN, between);
/// Takes a value, and the operand of each test.
pub(crate) static IN: Function = def("in", BOOLEAN, passes_any);
pub(crate) static POWER: Function = def("**", NUMBER, |call| match call.pair() {
    (Value::Number(base), Value::Number(exponent)) => {
        call.meter.spend(if base.as_i64().is_some() && exponent.is_whole() {
            0
        } else {
            numbers::SERIES
        })?;
        call.in_range(base.checked_pow(*exponent))
    }
    _ => Err(call.misfit()),
});

const LOGIC: &[Function] = &[
    def("not(negand)", BOOLEAN, operator::not),
    def("is(value1?, value2?)", BOOLEAN, is_same),
    def("is defined(value)", BOOLEAN, |call| Ok((!call.value(0).is_null()).into()))
        .testing_for_null(),
    def("get or else(value, default)", ANY, |call| {
        Ok(call.passed_on(call.value(0).is_null().into()).clone())
    })
    .testing_for_null(),
    def("assert(value, condition, cause?)", ANY, assert),
];

macro_rules! library {
    ($dialect:ident) => {
        Library(&[
            LOGIC,
            calendar::FUNCTIONS,
            contexts::FUNCTIONS,
            contexts::$dialect,
            lists::FUNCTIONS,
            numbers::FUNCTIONS,
            numbers::$dialect,
            range::FUNCTIONS,
            strings::FUNCTIONS,
            strings::$dialect,
        ])
    };
}

pub(crate) fn library(language: Language) -> &'static Library {
    static STANDARD: Library = library!(STANDARD);
    static CAMUNDA: Library = library!(CAMUNDA);
    if language == Language::StandardFeel { &STANDARD } else { &CAMUNDA }
}

/// Anything can be compared with null, and else only values of one kind.
pub(super) fn equal(call: &Call, left: &Value, right: &Value) -> Outcome<Option<bool>> {
    if left.is_null() || right.is_null() {
        return Ok(Some(left.is_null() == right.is_null()));
    }
    let is_standard = call.is_standard();
    if left.kind() != right.kind() || (is_standard && FeelType::of(left) != FeelType::of(right)) {
        return Ok(None);
    }
    if is_standard && let Some((left, right)) = left.as_time().zip(right.as_time()) {
        // The standard's times have no digits below the millisecond.
        let (left, right) = operator::in_one_frame(call, left, right);
        let below = |time: Time| {
            SignedDuration::from_nanos((time.clock().subsec_nanosecond() % 1_000_000).into())
        };
        return Ok(Some(left.duration_since(right) == below(left) - below(right)));
    }
    operator::are_equal(call, left, right).map(Some)
}

/// Equal, and written with the same parts.
fn is_same(call: &Call) -> Outcome {
    let (left, right) = call.pair();
    let place = |value: &Value| value.as_time().map(|it| (it.has_offset(), it.offset(), it.zone()));
    let is_alike = FeelType::of(left) == FeelType::of(right) && place(left) == place(right);
    Ok((is_alike && call.meter.equal(left, right)?).into())
}

/// Refuses the sums and differences of times and durations that the standard leaves out.
fn defined(call: &Call) -> Outcome<()> {
    let is_placed = |time: &Time| time.has_offset() || time.form() == TimeForm::Date;
    let is_defined = match call.pair() {
        _ if !call.is_standard() => true,
        (Value::Duration(left), Value::Duration(right)) => {
            left.is_in_months() == right.is_in_months()
        }
        (Value::Time(left), Value::Time(right)) => is_placed(left) == is_placed(right),
        _ => true,
    };
    if is_defined { Ok(()) } else { Err(call.misfit()) }
}

fn between(call: &Call) -> Outcome {
    let order = |bound| operator::order(call, call.value(0), call.value(bound));
    let (low, high) = (order(1)?, order(2)?);
    Ok((low.is_ge() && high.is_le()).into())
}

/// True where a test passes, else null where one could not be made.
fn passes_any(call: &Call) -> Outcome {
    let mut verdict = Value::Bool(false);
    for operand in &call.arguments[1..] {
        match passes(call, call.value(0), operand) {
            Ok(true) => return Ok(true.into()),
            Ok(false) => {}
            Err(error) if error.is_misfit() => verdict = Value::Null,
            Err(error) => return Err(error),
        }
    }
    Ok(verdict)
}

fn passes(call: &Call, value: &Value, operand: &Value) -> Outcome<bool> {
    if equal(call, value, operand)? == Some(true) {
        return Ok(true);
    }
    for item in list::items_of(operand) {
        let is_found = match item {
            Value::Range(range) => range::holds(call, range, value)?,
            _ => equal(call, value, item)? == Some(true),
        };
        if is_found {
            return Ok(true);
        }
    }
    Ok(false)
}

fn assert(call: &Call) -> Outcome {
    if *call.value(1) == Value::Bool(true) {
        return Ok(call.passed_on(0).clone());
    }
    let cause = call.value(2).as_str().unwrap_or("its condition is not true");
    Err(EvalError::fatal(format_args!(
        "`assert` failed: {}",
        cause.chars().take(1000).collect::<String>()
    )))
}
