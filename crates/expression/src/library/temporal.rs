//! What is done to times and durations.

use jiff::SignedDuration;
use thresher_data_plane::{Duration, Number, Rounding, Time, TimeForm, Value, Zone};

use super::Call;
use crate::error::{EvalError, Outcome};

pub(super) fn clock(call: &Call) -> Outcome<Time> {
    let no_clock = || format!("`{}` needs a clock, and there is none here", call.function.name());
    let now = call.context.now().map(Time::from).ok_or_else(|| EvalError::fatal(no_clock()))?;
    let zone = call.context.zone();
    Ok(if zone == Zone::UTC { now } else { now.to_zone(zone) })
}

pub(super) fn now(call: &Call) -> Outcome {
    clock(call).map(Value::from)
}

/// An argument that is a time, or its text.
pub(super) fn time_from(call: &Call, index: usize) -> Outcome<Time> {
    match call.value(index) {
        Value::Time(time) => Ok(*time),
        _ => call.text(index)?.parse().map_err(EvalError::misfit),
    }
}

pub(super) fn any_time(call: &Call) -> Outcome {
    time_from(call, 0).map(Value::from)
}

pub(super) fn duration(call: &Call) -> Outcome {
    match call.value(0) {
        Value::Duration(duration) => Ok((*duration).into()),
        _ => call.text(0)?.parse().map(Value::Duration).map_err(EvalError::misfit),
    }
}

/// A time of day has no months to move by.
pub(super) fn moved(time: Time, by: Duration) -> Option<Time> {
    let has_months = by.is_in_months() || by.months() != 0;
    (time.form() != TimeForm::TimeOfDay || !has_months).then(|| time.checked_add(by))?
}

pub(super) fn total(left: Duration, right: Duration) -> Option<Duration> {
    let months = left.months().checked_add(right.months())?;
    if left.is_in_months() && right.is_in_months() {
        return Duration::from_months(months);
    }
    Duration::new(months, left.exact().checked_add(right.exact())?)
}

fn nanoseconds(duration: Duration) -> Option<Number> {
    Number::new(duration.exact().as_nanos(), 0)
}

/// Changes both parts, to whole months and nanoseconds.
pub(super) fn scaled(of: Duration, scale: impl Fn(Number) -> Option<Number>) -> Option<Duration> {
    let whole = |part| scale(part)?.round(0, Rounding::Down)?.as_i128();
    let exact = Duration::from_nanoseconds(whole(nanoseconds(of)?)?)?.exact();
    let months = whole(of.months().into())?.try_into().ok()?;
    if of.is_in_months() { Duration::from_months(months) } else { Duration::new(months, exact) }
}

/// Months have no fixed length, so they are divided only by months.
pub(super) fn ratio(left: Duration, right: Duration) -> Option<Number> {
    if [left, right].iter().all(|it| it.months() == 0 && !it.is_in_months()) {
        nanoseconds(left)?.checked_div(nanoseconds(right)?)
    } else if left.is_in_months() && right.is_in_months() {
        Number::from(left.months()).checked_div(right.months().into())
    } else {
        None
    }
}

/// A part of a time or a duration, by its name in FEEL.
pub(crate) fn property(value: &Value, name: &str) -> Option<Value> {
    match value {
        Value::Time(time) => time_property(*time, name),
        Value::Duration(duration) => {
            let (months, seconds) = (i64::from(duration.months()), duration.exact().as_secs());
            Some(Value::from(match name {
                "years" | "months" if months == 0 && !duration.is_in_months() => return None,
                "years" => months / 12,
                "months" => months % 12,
                _ if duration.is_in_months() => return None,
                "days" => seconds / 86_400,
                "hours" => seconds / 3600 % 24,
                "minutes" => seconds / 60 % 60,
                "seconds" => seconds % 60,
                _ => return None,
            }))
        }
        _ => None,
    }
}

fn time_property(time: Time, name: &str) -> Option<Value> {
    let (clock, dated) = (time.clock(), time.form() != TimeForm::TimeOfDay);
    let part: i32 = match name {
        "year" if dated => return Some(time.year().into()),
        "timezone" => return time.zone().map(|zone| zone.name().into()),
        "month" if dated => clock.month().into(),
        "day" if dated => clock.day().into(),
        "weekday" if dated => clock.weekday().to_monday_one_offset().into(),
        "hour" => clock.hour().into(),
        "minute" => clock.minute().into(),
        "second" => clock.second().into(),
        "time offset" if time.has_offset() => {
            let offset = SignedDuration::from_secs(time.offset().seconds().into());
            return Duration::new(0, offset).map(Value::from);
        }
        _ => return None,
    };
    Some(part.into())
}
