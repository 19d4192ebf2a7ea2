//! What is done to numbers.

use thresher_data_plane::{Number, Rounding, Value};

use super::{Call, operator};
use crate::error::{EvalError, Outcome, excerpt};

pub(super) fn parse(call: &Call) -> Outcome {
    match call.value(0) {
        Value::Number(number) => Ok((*number).into()),
        _ => read(call, call.text(0)?),
    }
}

pub(super) fn read(call: &Call, text: &str) -> Outcome {
    match text.trim().parse::<Number>() {
        Ok(number) => Ok(number.into()),
        // Null would pass for "no number", which this is not.
        Err(error) if error.is_out_of_range() => Err(EvalError::fatal(error)),
        Err(_) => Err(call.refuses(format_args!("cannot read {:?} as a number", excerpt(text)))),
    }
}

pub(super) fn abs(call: &Call) -> Outcome {
    let is_negative = match call.value(0) {
        Value::Duration(duration) => duration.months() < 0 || duration.exact().is_negative(),
        _ => return Ok(call.number(0)?.abs().into()),
    };
    if is_negative { operator::negate(call) } else { Ok(call.value(0).clone()) }
}

/// Rounds the first argument to as many places as the second says, which may be negative.
pub(super) fn round(call: &Call, rounding: Rounding) -> Outcome {
    let is_given = (call.is_standard() && call.arguments.len() > 1) || !call.value(1).is_null();
    let places = if is_given { call.whole(1)? } else { 0 };
    if !(-6111..=6176).contains(&places) {
        return Err(call.needs(1, "a number from -6111 to 6176"));
    }
    call.in_range(call.number(0)?.round(places as i32, rounding))
}

pub(super) fn item(call: &Call, item: &Value) -> Outcome<Number> {
    let unfit = || call.refuses(format_args!("needs numbers, but got {}", item.kind()));
    item.as_number().ok_or_else(unfit)
}

/// Combines the items of a call, which must be numbers.
pub(super) fn fold(
    call: &Call,
    start: i64,
    combine: impl Fn(Number, Number) -> Option<Number>,
) -> Outcome<Number> {
    call.items()?.iter().try_fold(start.into(), |total, next| {
        combine(total, item(call, next)?).ok_or_else(|| call.refuses("has too large a result"))
    })
}
