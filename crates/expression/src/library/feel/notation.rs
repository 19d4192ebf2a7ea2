//! How FEEL reads and writes values as text.

use std::fmt::{self, Write};

use thresher_data_plane::{Duration, Time, Value};

use crate::Language;
use crate::error::{EvalError, Outcome, excerpt};

/// What follows `@`.
pub(crate) fn read_literal(language: Language, text: &str) -> Outcome {
    if text.trim_start_matches(['-', '+']).starts_with('P') {
        read_duration(language, text).map(Value::Duration)
    } else {
        read_time(language, text).map(Value::Time)
    }
}

/// The standard has only XML Schema's forms, and no duration of both months and days.
pub(super) fn read_duration(language: Language, text: &str) -> Outcome<Duration> {
    let duration: Duration = text.parse().map_err(EvalError::misfit)?;
    let is_mixed = duration.months() != 0 && !duration.exact().is_zero();
    if language == Language::StandardFeel && is_mixed {
        return Err(unfit(text));
    }
    Ok(duration)
}

pub(super) fn read_time(language: Language, text: &str) -> Outcome<Time> {
    if language == Language::StandardFeel && !is_standard_time(text) {
        return Err(unfit(text));
    }
    if text.contains("24:00:00")
        && let Ok(midnight) = text.replacen("24:00:00", "00:00:00", 1).parse::<Time>()
        && midnight.clock() == midnight.clock().start_of_day()
    {
        return midnight.checked_add_days(1).ok_or_else(|| unfit(text));
    }
    text.parse().map_err(EvalError::misfit)
}

fn unfit(text: &str) -> EvalError {
    EvalError::misfit(format_args!("`{}` is not a time or a duration of FEEL", excerpt(text)))
}

/// Whether a text has digits where a pattern has nines, and the pattern's signs elsewhere.
fn has_shape(text: &str, pattern: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| {
        if wanted == b'9' { byte.is_ascii_digit() } else { byte == wanted }
    };
    text.len() == pattern.len() && text.bytes().zip(pattern.bytes()).all(fits)
}

fn is_standard_time(text: &str) -> bool {
    match text.split_once('T').filter(|(date, _)| !date.contains('@')) {
        Some((date, time)) => (date.is_empty() || is_date(date)) && is_time_of_day(time),
        None => is_date(text) || is_time_of_day(text),
    }
}

fn is_date(text: &str) -> bool {
    let date = text.strip_prefix('-').unwrap_or(text);
    let last = date.trim_start_matches(|it: char| it.is_ascii_digit());
    let year = date.len() - last.len();
    has_shape(last, "-99-99") && (year == 4 || (year > 4 && !date.starts_with('0')))
}

fn is_time_of_day(text: &str) -> bool {
    let Some((clock, rest)) = text.split_at_checked(8) else { return false };
    let fraction = rest.strip_prefix('.');
    let place = fraction.map_or(rest, |it| it.trim_start_matches(|it: char| it.is_ascii_digit()));
    let is_offset = |offset: &str| {
        (has_shape(offset, "99:99") || has_shape(offset, "99:99:99")) && offset <= "18:00"
    };
    has_shape(clock, "99:99:99")
        && &clock[6..] < "60"
        && (matches!(place, "" | "Z" | "z")
            || place.starts_with('@')
            || place.strip_prefix(['+', '-']).is_some_and(is_offset))
}

/// A value as FEEL's `string` writes it.
pub(super) struct Shown<'a>(pub(super) Language, pub(super) &'a Value);

impl Shown<'_> {
    fn write_part(&self, part: &Value, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match part.as_str() {
            Some(text) => write!(f, "{text:?}"),
            None => write!(f, "{}", Shown(self.0, part)),
        }
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = |index| if index == 0 { "" } else { ", " };
        match self.1.plain() {
            // The second of two like hours keeps its offset, or it would be read as the first.
            Value::Time(time)
                if let Some(zone) = time.zone()
                    && time.in_zone(zone).offset() == time.offset() =>
            {
                write!(f, "{}@{zone}", time.without_offset())
            }
            Value::List(items) => {
                f.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    f.write_str(separator(index))?;
                    self.write_part(item, f)?;
                }
                f.write_char(']')
            }
            Value::Map(map) => {
                f.write_char('{')?;
                for (index, (key, item)) in map.iter().enumerate() {
                    let is_name = key.starts_with(char::is_alphabetic)
                        && key.chars().all(|it| it.is_alphanumeric() || matches!(it, '_' | ' '));
                    if is_name && self.0 == Language::StandardFeel {
                        write!(f, "{}{key}: ", separator(index))?;
                    } else {
                        write!(f, "{}{:?}: ", separator(index), key.as_str())?;
                    }
                    self.write_part(item, f)?;
                }
                f.write_char('}')
            }
            other => write!(f, "{other}"),
        }
    }
}
