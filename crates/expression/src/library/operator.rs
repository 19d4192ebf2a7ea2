//! The operators that convert nothing, which the native language and FEEL share.

use std::cmp::Ordering;

use thresher_data_plane::{Duration, Number, Time, TimeForm, Value};

use super::family::{Compares, Comparisons};
use super::feel::types::FeelType;
use super::{BOOLEAN, Call, Function, NUMBER, def, temporal};
use crate::error::Outcome;

pub(crate) static COMPARE: Comparisons = Comparisons::of::<Strict>();
pub(crate) static MULTIPLY: Function = def("*", NUMBER, multiply);
pub(crate) static DIVIDE: Function = def("/", NUMBER, divide);
pub(crate) static REMAINDER: Function = def("%", NUMBER, remainder);
pub(crate) static NEGATE: Function = def("-", NUMBER, negate);
pub(crate) static NOT: Function = def("not", BOOLEAN, not);

pub(super) fn equal(call: &Call) -> Outcome<bool> {
    are_equal(call, call.value(0), call.value(1))
}

pub(super) fn are_equal(call: &Call, left: &Value, right: &Value) -> Outcome<bool> {
    match left.as_time().zip(right.as_time()) {
        Some((left, right)) => {
            let (left, right) = in_one_frame(call, left, right);
            Ok(are_alike(left, right) && left == right)
        }
        None => call.meter.equal(left, right),
    }
}

/// Beside a time with an offset, one without is in the engine's zone.
pub(super) fn in_one_frame(call: &Call, left: Time, right: Time) -> (Time, Time) {
    if left.has_offset() == right.has_offset() {
        return (left, right);
    }
    (left.or_in(call.context.zone()), right.or_in(call.context.zone()))
}

/// A time of day has no place among dates.
fn are_alike(left: Time, right: Time) -> bool {
    (left.form() == TimeForm::TimeOfDay) == (right.form() == TimeForm::TimeOfDay)
}

/// The order of two values of one kind.
pub(super) fn order(call: &Call, left: &Value, right: &Value) -> Outcome<Ordering> {
    let order = match (left.plain(), right.plain()) {
        (Value::Number(left), Value::Number(right)) => Some(left.cmp(right)),
        (Value::Text(left), Value::Text(right)) => {
            call.meter.spend_bytes(left.len().min(right.len()) as u64)?;
            Some(left.cmp(right))
        }
        (left, right) if call.is_standard() && FeelType::of(left) != FeelType::of(right) => None,
        (Value::Time(left), Value::Time(right)) if are_alike(*left, *right) => {
            let (left, right) = in_one_frame(call, *left, *right);
            left.partial_cmp(&right)
        }
        (Value::Duration(left), Value::Duration(right)) => left.partial_cmp(right),
        _ => None,
    };
    order.ok_or_else(|| {
        call.refuses(format_args!("cannot compare {} with {}", left.kind(), right.kind()))
    })
}

pub(super) fn not(call: &Call) -> Outcome {
    call.value(0).as_bool().map(|truth| (!truth).into()).ok_or_else(|| call.misfit())
}

pub(super) fn add(call: &Call) -> Outcome {
    match call.pair() {
        (Value::Number(left), Value::Number(right)) => call.in_range(left.checked_add(*right)),
        (Value::Text(left), Value::Text(right)) => {
            call.meter.reserve_text((left.len() + right.len()) as u64)?;
            Ok([left.as_str(), right].concat().into())
        }
        (Value::Time(time), Value::Duration(by)) | (Value::Duration(by), Value::Time(time)) => {
            call.in_range(temporal::moved(*time, *by))
        }
        (Value::Duration(left), Value::Duration(right)) => {
            call.in_range(temporal::total(*left, *right))
        }
        _ => Err(call.misfit()),
    }
}

pub(super) fn subtract(call: &Call) -> Outcome {
    match call.pair() {
        (Value::Number(left), Value::Number(right)) => call.in_range(left.checked_sub(*right)),
        (Value::Time(time), Value::Duration(by)) => {
            call.in_range(temporal::moved(*time, by.negated()))
        }
        (Value::Time(end), Value::Time(start)) if are_alike(*end, *start) => {
            let (end, start) = in_one_frame(call, *end, *start);
            call.in_range(Duration::new(0, end.duration_since(start)))
        }
        (Value::Duration(left), Value::Duration(right)) => {
            call.in_range(temporal::total(*left, right.negated()))
        }
        _ => Err(call.misfit()),
    }
}

pub(super) fn multiply(call: &Call) -> Outcome {
    match call.pair() {
        (Value::Number(left), Value::Number(right)) => call.in_range(left.checked_mul(*right)),
        (Value::Duration(length), Value::Number(by))
        | (Value::Number(by), Value::Duration(length)) => {
            call.in_range(temporal::scaled(*length, |part| part.checked_mul(*by)))
        }
        _ => Err(call.misfit()),
    }
}

pub(super) fn divide(call: &Call) -> Outcome {
    match call.pair() {
        (Value::Number(left), Value::Number(right)) => {
            call.in_range(left.checked_div(divisor(call, *right)?))
        }
        (Value::Duration(length), Value::Number(by)) => {
            let by = divisor(call, *by)?;
            call.in_range(temporal::scaled(*length, |part| part.checked_div(by)))
        }
        (Value::Duration(left), Value::Duration(right)) => {
            call.in_range(temporal::ratio(*left, *right))
        }
        _ => Err(call.misfit()),
    }
}

pub(super) fn remainder(call: &Call) -> Outcome {
    let (Value::Number(left), Value::Number(right)) = call.pair() else {
        return Err(call.misfit());
    };
    // Far apart, their remainder takes thousands of digits.
    call.meter.spend(if left.as_i64().is_some() && right.as_i64().is_some() { 0 } else { 200 })?;
    call.in_range(left.checked_rem(divisor(call, *right)?))
}

pub(super) fn negate(call: &Call) -> Outcome {
    match call.value(0) {
        Value::Number(number) => Ok((-*number).into()),
        Value::Duration(duration) => Ok(duration.negated().into()),
        _ => Err(call.misfit()),
    }
}

fn divisor(call: &Call, number: Number) -> Outcome<Number> {
    if number == Number::from(0) { Err(call.refuses("cannot divide by zero")) } else { Ok(number) }
}

struct Strict;

impl Compares for Strict {
    fn equality(call: &Call, wanted: bool) -> Outcome {
        Ok((equal(call)? == wanted).into())
    }

    fn order(call: &Call, holds: fn(Ordering) -> bool) -> Outcome {
        Ok(holds(order(call, call.value(0), call.value(1))?).into())
    }
}
