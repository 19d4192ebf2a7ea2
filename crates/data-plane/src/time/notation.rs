//! Times as text: ISO 8601, with a zone in brackets as RFC 9557 has it, or after `@` as FEEL does.

use std::fmt;
use std::str::FromStr;

use jiff::fmt::temporal::{Pieces, PiecesOffset};
use jiff::tz::Offset;

use super::{Time, TimeError, TimeForm, Zone};

impl FromStr for Time {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Self, TimeError> {
        read(text.trim())
            .ok_or_else(|| TimeError::new(text, "an ISO 8601 time such as 2030-01-31T09:00:00Z"))
    }
}

fn read(text: &str) -> Option<Time> {
    let (text, place) = match text.split_once('[') {
        Some((time, place)) => (time, Some(place.strip_suffix(']')?)),
        None => text.split_once('@').map_or((text, None), |(time, zone)| (time, Some(zone))),
    };
    let time = read_time_of_day(text).or_else(|| read_dated(text))?;
    match place {
        None => Some(time),
        Some(offset) if offset.starts_with(['+', '-']) => {
            let offset = read_time_of_day(&format!("00:00{offset}"))?.offset;
            Some(if time.has_offset { time.to_offset(offset) } else { time.at_offset(offset) })
        }
        Some(zone) => {
            let zone: Zone = zone.parse().ok()?;
            Some(if time.has_offset { time.to_zone(zone) } else { time.in_zone(zone) })
        }
    }
}

fn read_time_of_day(text: &str) -> Option<Time> {
    let time = text.strip_prefix('T').unwrap_or(text);
    (time.as_bytes().get(2) == Some(&b':')).then_some(())?;
    Some(read_dated(&format!("1970-01-01T{time}"))?.time_of_day())
}

fn read_dated(text: &str) -> Option<Time> {
    // `jiff` knows fewer years, so it reads the rest in a leap year.
    let (year, pieces) = match text.get(1..)?.find('-').map(|dash| text.split_at(dash + 1)) {
        Some((year, rest))
            if year.trim_start_matches(['+', '-']).len() >= 4
                && let Ok(year) = year.parse::<i64>() =>
        {
            (year, Pieces::parse(&format!("2000{rest}")).ok()?.into_owned())
        }
        _ => Pieces::parse(text).ok().map(|it| (it.date().year().into(), it.into_owned()))?,
    };
    let date = Time::from_date(year, pieces.date().month(), pieces.date().day())?;
    let local = pieces.time().map_or(date, |time| date.at(time.into()));
    Some(
        pieces
            .offset()
            .as_ref()
            .map(PiecesOffset::to_numeric_offset)
            .map_or(local, |it| local.at_offset(it)),
    )
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (clock, year) = (self.clock(), self.year());
        if self.form != TimeForm::TimeOfDay {
            let sign = if year < 0 { "-" } else { "" };
            write!(f, "{sign}{:04}-{:02}-{:02}", year.abs(), clock.month(), clock.day())?;
        }
        match self.form {
            TimeForm::Date => {}
            TimeForm::TimeOfDay => write!(f, "{}", clock.time())?,
            TimeForm::Instant | TimeForm::Local => write!(f, "T{}", clock.time())?,
        }
        // Without a date, a zone has no one offset.
        if self.has_offset && !(self.form == TimeForm::TimeOfDay && self.zone.is_some()) {
            write_offset(self.offset, self.zone.is_none(), f)?;
        }
        self.zone.map_or(Ok(()), |zone| write!(f, "[{zone}]"))
    }
}

fn write_offset(offset: Offset, may_be_z: bool, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if offset.is_zero() && may_be_z {
        return f.write_str("Z");
    }
    let (sign, seconds) = (if offset.is_negative() { '-' } else { '+' }, offset.seconds().abs());
    write!(f, "{sign}{:02}:{:02}", seconds / 3600, seconds / 60 % 60)?;
    if seconds % 60 == 0 { Ok(()) } else { write!(f, ":{:02}", seconds % 60) }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
