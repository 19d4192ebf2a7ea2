//! The methods of Joda's `DateTime` that Java's own dates lack.

use jiff::SignedDuration;
use jiff::civil::{self, DateTime, DateTimeWith};
use thresher_data_plane::{Duration, Time, Timestamp, Value};

use super::java::as_whole;
use super::{ANY, BOOLEAN, Call, Function, OTHER, TEXT, def, temporal};
use crate::error::Outcome;
use crate::host::property_of;

pub(super) const METHODS: &[Function] = &[
    def("withYear(this, year)", OTHER, |call| with_month(call, Some(part(call, 1)?), None)),
    def("withMonthOfYear(this, month)", OTHER, |call| with_month(call, None, Some(part(call, 1)?))),
    def("withDayOfMonth(this, day)", OTHER, |call| with(call, fields(call)?.day(part(call, 1)?))),
    def("withDayOfYear(this, day)", OTHER, |call| {
        with(call, fields(call)?.day_of_year(part(call, 1)?))
    }),
    def("withDayOfWeek(this, day)", OTHER, |call| {
        let (time, day) = (call.time(0)?, as_whole(call, 1)?);
        let today = i64::from(time.clock().weekday().to_monday_one_offset());
        call.in_range((1..=7).contains(&day).then(|| time.checked_add_days(day - today)).flatten())
    }),
    def("withDate(this, year, month, day)", OTHER, |call| {
        with(call, fields(call)?.year(part(call, 1)?).month(part(call, 2)?).day(part(call, 3)?))
    }),
    def("withHourOfDay(this, hour)", OTHER, |call| with(call, fields(call)?.hour(part(call, 1)?))),
    def("withMinuteOfHour(this, minute)", OTHER, |call| {
        with(call, fields(call)?.minute(part(call, 1)?))
    }),
    def("withSecondOfMinute(this, second)", OTHER, |call| {
        with(call, fields(call)?.second(part(call, 1)?))
    }),
    def("withMillisOfSecond(this, millis)", OTHER, |call| {
        with(call, with_millis(fields(call)?, part(call, 1)?))
    }),
    def("withTime(this, hour, minute, second, millis)", OTHER, |call| {
        let fields =
            fields(call)?.hour(part(call, 1)?).minute(part(call, 2)?).second(part(call, 3)?);
        with(call, with_millis(fields, part(call, 4)?))
    }),
    def("withTimeAtStartOfDay(this)", OTHER, |call| {
        with(call, fields(call)?.time(civil::Time::midnight()))
    }),
    def("plusMillis(this, count)", OTHER, |call| shift_millis(call, as_whole(call, 1)?)),
    def("minusMillis(this, count)", OTHER, |call| {
        shift_millis(call, as_whole(call, 1)?.saturating_neg())
    }),
    def("getYear(this)", ANY, |call| get(call, Time::year)),
    def("getMonthOfYear(this)", ANY, |call| get(call, |it| it.clock().month().into())),
    def("getDayOfMonth(this)", ANY, |call| get(call, |it| it.clock().day().into())),
    def("getDayOfYear(this)", ANY, |call| get(call, |it| it.clock().day_of_year().into())),
    def("getDayOfWeek(this)", ANY, |call| {
        get(call, |it| it.clock().weekday().to_monday_one_offset().into())
    }),
    def("getHourOfDay(this)", ANY, |call| get(call, |it| it.clock().hour().into())),
    def("getMinuteOfHour(this)", ANY, |call| get(call, |it| it.clock().minute().into())),
    def("getSecondOfMinute(this)", ANY, |call| get(call, |it| it.clock().second().into())),
    def("getMillis(this)", ANY, |call| {
        let since = zoned(call)?.duration_since(Timestamp::UNIX_EPOCH.into());
        call.in_range(i64::try_from(since.as_millis()).ok())
    }),
    def("isBeforeNow(this)", BOOLEAN, |call| {
        Ok(zoned(call)?.duration_since(temporal::clock(call)?).is_negative().into())
    }),
    def("isAfterNow(this)", BOOLEAN, |call| {
        Ok(zoned(call)?.duration_since(temporal::clock(call)?).is_positive().into())
    }),
    def("toLocalDate(this)", OTHER, |call| Ok(call.time(0)?.date().without_offset().into())),
    def("toDateTime(this)", OTHER, |call| Ok(zoned(call)?.into())),
    def("toString(this, pattern)", TEXT, format),
];

fn zoned(call: &Call) -> Outcome<Time> {
    Ok(call.time(0)?.or_in(call.context.zone()))
}

fn part<T: TryFrom<i64>>(call: &Call, index: usize) -> Outcome<T> {
    as_whole(call, index)?.try_into().map_err(|_| call.needs(index, "a smaller number"))
}

fn fields(call: &Call) -> Outcome<DateTimeWith> {
    Ok(call.time(0)?.clock().with())
}

fn with_millis(fields: DateTimeWith, millis: i16) -> DateTimeWith {
    fields.millisecond(millis).microsecond(0).nanosecond(0)
}

/// The time with other fields, in the zone or at the offset that it had.
fn with(call: &Call, fields: DateTimeWith) -> Outcome {
    let old = call.time(0)?;
    let new = Time::from(fields.build().map_err(|_| call.refuses("has no such time"))?);
    Ok(Value::Time(match old.zone() {
        Some(zone) => new.in_zone(zone),
        None if old.has_offset() => new.at_offset(old.offset()),
        None => new,
    }))
}

/// A day that the new month lacks becomes its last.
fn with_month(call: &Call, year: Option<i16>, month: Option<i8>) -> Outcome {
    let old = call.time(0)?.clock();
    let first =
        old.with().year(year.unwrap_or(old.year())).month(month.unwrap_or(old.month())).day(1);
    with(call, first.day(first.build().map_or(1, DateTime::days_in_month).min(old.day())))
}

fn shift_millis(call: &Call, millis: i64) -> Outcome {
    let time = call.time(0)?;
    call.in_range(
        Duration::new(0, SignedDuration::from_millis(millis)).and_then(|by| time.checked_add(by)),
    )
}

/// A map answers a getter with its entry, as the Java object that it stands for would.
fn get(call: &Call, field: fn(Time) -> i64) -> Outcome {
    match call.value(0).as_map().zip(property_of(call.function.name())) {
        Some((map, key)) => Ok(map.get(&key).cloned().into()),
        None => Ok(field(call.time(0)?).into()),
    }
}

fn format(call: &Call) -> Outcome {
    let (time, mut text) = (zoned(call)?, String::new());
    let mut rest = call.text(1)?.as_str();
    while let Some(first) = rest.chars().next() {
        let (piece, after) = if let Some(after) = rest.strip_prefix("''") {
            ("'".to_owned(), after)
        } else if let Some(quoted) = rest.strip_prefix('\'') {
            let (literal, after) = quoted.split_once('\'').unwrap_or((quoted, ""));
            (literal.to_owned(), after)
        } else {
            let after = rest.trim_start_matches(first);
            let run = &rest[..rest.len() - after.len()];
            let piece = if first.is_ascii_alphabetic() {
                field(time, first, run.len().min(32))
            } else {
                Some(run.to_owned())
            };
            (piece.ok_or_else(|| call.refuses(format_args!("has no field `{first}`")))?, after)
        };
        call.meter.write(&mut text, &piece)?;
        rest = after;
    }
    Ok(text.into())
}

/// What a run of one letter stands for in a pattern.
fn field(time: Time, letter: char, width: usize) -> Option<String> {
    let clock = time.clock();
    let named =
        |short, long| Some(clock.strftime(if width < 4 { short } else { long }).to_string());
    let number: i64 = match (letter, width) {
        ('y' | 'Y', 2) => time.year() % 100,
        ('y' | 'Y', _) => time.year(),
        ('x', _) => clock.date().iso_week_date().year().into(),
        ('w', _) => clock.date().iso_week_date().week().into(),
        ('M', 3..) => return named("%b", "%B"),
        ('M', _) => clock.month().into(),
        ('d', _) => clock.day().into(),
        ('D', _) => clock.day_of_year().into(),
        ('E', _) => return named("%a", "%A"),
        ('e', _) => clock.weekday().to_monday_one_offset().into(),
        ('a', _) => return named("%p", "%p"),
        ('H', _) => clock.hour().into(),
        ('k', _) => ((clock.hour() + 23) % 24 + 1).into(),
        ('K', _) => (clock.hour() % 12).into(),
        ('h', _) => ((clock.hour() + 11) % 12 + 1).into(),
        ('m', _) => clock.minute().into(),
        ('s', _) => clock.second().into(),
        ('S', _) => {
            return Some(format!("{:0<width$.width$}", format!("{:03}", clock.millisecond())));
        }
        ('Z', 1 | 2) => {
            let minutes = time.offset().seconds() / 60;
            let (sign, colon) = (if minutes < 0 { '-' } else { '+' }, &":"[..width - 1]);
            return Some(format!(
                "{sign}{:02}{colon}{:02}",
                minutes.abs() / 60,
                minutes.abs() % 60
            ));
        }
        ('Z' | 'z', _) => return Some(time.zone().map_or("UTC", |it| it.name()).to_owned()),
        _ => return None,
    };
    Some(format!("{number:0width$}"))
}
