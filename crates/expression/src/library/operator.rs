//! The operators that convert nothing, which the native language and FEEL share.

use std::cmp::Ordering;

use thresher_data_plane::{Number, TimeForm, Value};

use super::family::{Compares, Comparisons};
use super::{BOOLEAN, Call, Function, NUMBER, TEXT, def, temporal};
use crate::error::Outcome;

pub(crate) static COMPARE: Comparisons = Comparisons::of::<Strict>();
pub(crate) static ADD: Function = def("+", NUMBER.or(TEXT), add).closed();
pub(crate) static SUBTRACT: Function = def("-", NUMBER, subtract);
pub(crate) static MULTIPLY: Function = def("*", NUMBER, multiply);
pub(crate) static DIVIDE: Function = def("/", NUMBER, divide);
pub(crate) static REMAINDER: Function = def("%", NUMBER, remainder);
pub(crate) static NEGATE: Function = def("-", NUMBER, negate);
pub(crate) static NOT: Function = def("not", BOOLEAN, not);

pub(super) fn equal(call: &Call) -> Outcome<bool> {
    call.meter.equal(call.value(0), call.value(1))
}

/// The order of two values of one kind.
pub(super) fn order(call: &Call, left: &Value, right: &Value) -> Outcome<Ordering> {
    let order = match (left.plain(), right.plain()) {
        (Value::Number(left), Value::Number(right)) => Some(left.cmp(right)),
        (Value::Text(left), Value::Text(right)) => {
            call.meter.spend_bytes(left.len().min(right.len()) as u64)?;
            Some(left.cmp(right))
        }
        (Value::Time(left), Value::Time(right))
            if (left.form() == TimeForm::TimeOfDay) == (right.form() == TimeForm::TimeOfDay) =>
        {
            left.partial_cmp(right)
        }
        (Value::Duration(left), Value::Duration(right)) => left.partial_cmp(right),
        _ => None,
    };
    let (left, right) = (left.kind(), right.kind());
    order.ok_or_else(|| call.refuses(format_args!("cannot compare {left} with {right}")))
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
            call.in_range(time.checked_add(*by))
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
            call.in_range(temporal::reversed(*by).and_then(|back| time.checked_add(back)))
        }
        (Value::Time(end), Value::Time(start)) => call.in_range(temporal::between(*start, *end)),
        (Value::Duration(left), Value::Duration(right)) => {
            call.in_range(temporal::reversed(*right).and_then(|back| temporal::total(*left, back)))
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
    call.in_range(left.checked_rem(divisor(call, *right)?))
}

pub(super) fn negate(call: &Call) -> Outcome {
    match call.value(0) {
        Value::Number(number) => Ok((-*number).into()),
        Value::Duration(duration) => call.in_range(temporal::reversed(*duration)),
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
