//! FEEL's functions of dates, times and durations.

use jiff::civil::{self, Date};
use jiff::tz::Offset;
use thresher_data_plane::{Duration, Number, Rounding, Time, TimeForm, Value, Zone};

use super::notation;
use crate::error::{EvalError, Outcome};
use crate::library::{Call, Function, NUMBER, OTHER, TEXT, def, temporal};

pub(super) const FUNCTIONS: &[Function] = &[
    def("now()", OTHER, temporal::now),
    def("today()", OTHER, |call| Ok(temporal::clock(call)?.date().into())),
    def("date(from)", OTHER, |call| Ok(dated(call, read(call, 0)?)?.date().into())),
    def("date(year, month, day)", OTHER, |call| {
        call.in_range(Time::from_date(call.whole(0)?, part(call, 1)?, part(call, 2)?))
    }),
    def("time(from)", OTHER, time_of_day),
    def("time(hour, minute, second, offset?)", OTHER, time_of_parts),
    def("date and time(from)", OTHER, |call| {
        let time = dated(call, read(call, 0)?)?;
        Ok(if time.form() == TimeForm::Date { time.at(time) } else { time }.into())
    }),
    def("date and time(date, time)", OTHER, combine),
    def("date and time(date, timezone)", OTHER, combine),
    def("duration(from)", OTHER, |call| match call.single(0) {
        Value::Duration(duration) => Ok((*duration).into()),
        _ => notation::read_duration(call.language, call.text(0)?).map(Value::from),
    }),
    def("years and months duration(from, to)", OTHER, months_between),
    def("day of week(date)", TEXT, |call| Ok(day(call)?.strftime("%A").to_string().into())),
    def("month of year(date)", TEXT, |call| Ok(day(call)?.strftime("%B").to_string().into())),
    def("day of year(date)", NUMBER, |call| Ok(i32::from(day(call)?.day_of_year()).into())),
    def("week of year(date)", NUMBER, |call| {
        Ok(i32::from(day(call)?.iso_week_date().week()).into())
    }),
    def("last day of month(date)", OTHER, |call| {
        let (year, day) = (date(call, 0)?.year(), day(call)?);
        call.in_range(Time::from_date(year, day.month(), day.days_in_month()))
    }),
    def("cycle(interval)", TEXT, |call| cycle(call, None, 0)),
    def("cycle(repetitions, interval)", TEXT, |call| {
        cycle(call, call.optional(0, Call::count)?, 1)
    }),
];

/// An argument that is a time, or its text.
fn read(call: &Call, index: usize) -> Outcome<Time> {
    match call.single(index) {
        Value::Time(time) => Ok(*time),
        _ => notation::read_time(call.language, call.text(index)?),
    }
}

fn dated(call: &Call, time: Time) -> Outcome<Time> {
    if time.form() == TimeForm::TimeOfDay { Err(call.refuses("needs a date")) } else { Ok(time) }
}

/// An argument that has a date in it. Camunda's variables have dates as text.
fn date(call: &Call, index: usize) -> Outcome<Time> {
    dated(call, if call.is_standard() { call.time(index)? } else { read(call, index)? })
}

fn day(call: &Call) -> Outcome<Date> {
    Ok(date(call, 0)?.clock().date())
}

fn part<T: TryFrom<i64>>(call: &Call, index: usize) -> Outcome<T> {
    call.whole(index)?.try_into().map_err(|_| call.needs(index, "a smaller number"))
}

fn time_of_day(call: &Call) -> Outcome {
    let time = read(call, 0)?;
    let is_date = time.form() == TimeForm::Date;
    Ok(if is_date { time.at_offset(Offset::UTC) } else { time }.time_of_day().into())
}

fn time_of_parts(call: &Call) -> Outcome {
    const BILLION: i64 = 1_000_000_000;
    let (hour, minute) = (part(call, 0)?, part(call, 1)?);
    let offset = match call.value(3) {
        Value::Null => None,
        Value::Duration(offset) if offset.months() == 0 => Some(offset.exact().as_secs()),
        _ => return Err(call.needs(3, "a duration")),
    };
    let nanos = call.number(2)?.checked_mul(BILLION.into());
    let time = nanos.and_then(|nanos: Number| {
        let nanos = nanos.round(0, Rounding::Floor)?.as_i64()?;
        let (second, fraction) = ((nanos / BILLION).try_into().ok()?, (nanos % BILLION) as i32);
        let time = Time::from(civil::Time::new(hour, minute, second, fraction).ok()?);
        let Some(offset) = offset else { return Some(time) };
        Some(time.at_offset(Offset::from_seconds(offset.try_into().ok()?).ok()?))
    });
    time.map(Value::from).ok_or_else(|| call.refuses("has no such time"))
}

/// A date at a time of day, or a date and time in a zone.
fn combine(call: &Call) -> Outcome {
    let first = date(call, 0)?;
    let Value::Text(place) = call.value(1) else { return Ok(first.at(call.time(1)?).into()) };
    Ok(Value::Time(match format!("1970-01-01T00:00{place}").parse::<Time>() {
        Ok(time) if time.has_offset() && first.has_offset() => first.to_offset(time.offset()),
        Ok(time) if time.has_offset() => first.at_offset(time.offset()),
        _ => {
            let zone: Zone = place.parse().map_err(EvalError::misfit)?;
            first.or_in(zone).to_zone(zone)
        }
    }))
}

/// The whole months from one date to another.
fn months_between(call: &Call) -> Outcome {
    let place =
        |time: Time| (time.year() * 12 + i64::from(time.clock().month()), time.clock().day());
    let ((start, start_day), (end, end_day)) = (place(date(call, 0)?), place(date(call, 1)?));
    let direction = (end - start).signum();
    let is_short = i64::from((end_day - start_day).signum()) == -direction;
    let months = end - start - if is_short { direction } else { 0 };
    call.in_range(months.try_into().ok().and_then(Duration::from_months))
}

/// The text of a timer's cycle.
fn cycle(call: &Call, repetitions: Option<usize>, index: usize) -> Outcome {
    let interval =
        call.value(index).as_duration().ok_or_else(|| call.needs(index, "a duration"))?;
    Ok(format!("R{}/{interval}", repetitions.map(|it| it.to_string()).unwrap_or_default()).into())
}
