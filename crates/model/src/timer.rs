//! When a timer rings.

use croner::parser::CronParser;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use thresher_data_plane::{Duration, Name, Time, TimeError, TimeForm, Timestamp, Value};

use crate::Formula;

/// A timer event's definition.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timer {
    /// How its value is read.
    pub kind: TimerKind,
    /// Its value, evaluated when it is set.
    pub formula: Formula,
}

impl Timer {
    /// A timer whose value is an expression.
    pub fn new(kind: TimerKind, formula: impl Into<Formula>) -> Self {
        Self { kind, formula: formula.into() }
    }

    /// Rings once, after an ISO 8601 duration.
    pub fn after(duration: &str) -> Self {
        Self::new(TimerKind::Duration, Formula::constant(duration))
    }

    /// Rings on an ISO 8601 repeating interval or a cron pattern.
    pub fn every(cycle: &str) -> Self {
        Self::new(TimerKind::Cycle, Formula::constant(cycle))
    }
}

/// The three ways to say when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TimerKind {
    /// At a date and time; in UTC where it has no offset.
    Date,
    /// After a duration.
    Duration,
    /// Repeatedly: `R3/PT1H`, `R/2030-01-01T09:00:00Z/P1D`, or a cron pattern in UTC.
    Cycle,
}

/// A timer that is set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Alarm {
    due: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repeat: Option<Box<Repeat>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Repeat {
    Interval { period: Duration, left: Option<u64>, end: Option<Timestamp> },
    Cron(Name),
}

const OUT_OF_RANGE: &str = "it would ring after the year 9999";

impl TimerKind {
    /// Sets a timer of this kind; `None` for a cycle that has no ring left.
    ///
    /// # Errors
    /// With the reason, where the value is not of this kind.
    #[doc(hidden)]
    pub fn first(self, value: &Value, now: Timestamp) -> Result<Option<Alarm>, String> {
        let text = match value.plain() {
            Value::Text(_) | Value::Time(_) | Value::Duration(_) => value.to_string(),
            other => return Err(format!("its value is {}", other.kind())),
        };
        let due = match self {
            Self::Date => instant(&text)?,
            Self::Duration => duration(&text)?.after(now).ok_or(OUT_OF_RANGE)?,
            Self::Cycle => return cycle(text.trim(), now),
        };
        Ok(Some(Alarm { due, repeat: None }))
    }
}

impl Alarm {
    /// When it rings.
    pub fn due(&self) -> Timestamp {
        self.due
    }

    /// The alarm after this one has rung at `now`. Rings that were missed meanwhile are dropped,
    /// and do not use up a count.
    pub fn next(&self, now: Timestamp) -> Option<Self> {
        match self.repeat.as_deref()? {
            Repeat::Cron(pattern) => cron(pattern, now.max(self.due)).ok()?,
            &Repeat::Interval { period, left, end } => {
                let (due, _) = ring_after(period.after(self.due)?, period, now)?;
                interval(due, period, left, end)
            }
        }
    }
}

fn instant(text: &str) -> Result<Timestamp, String> {
    let time: Time = text.parse().map_err(|error: TimeError| error.to_string())?;
    if time.form() == TimeForm::TimeOfDay {
        return Err(format!("`{text}` has no date"));
    }
    Ok(time.timestamp())
}

fn duration(text: &str) -> Result<Duration, String> {
    text.parse().map_err(|error: TimeError| error.to_string())
}

/// The first of `due`, `due + period` and so on that is after `now`, and how many came before.
fn ring_after(mut due: Timestamp, period: Duration, now: Timestamp) -> Option<(Timestamp, u64)> {
    let mut missed = 0;
    if period.months() == 0 && due <= now {
        let step = period.exact().as_nanos();
        let steps = (now.as_nanosecond() - due.as_nanosecond()).checked_div(step)? + 1;
        let due = Timestamp::from_nanosecond(due.as_nanosecond() + steps * step).ok()?;
        return Some((due, steps.try_into().ok()?));
    }
    while due <= now {
        due = period.after(due)?;
        missed += 1;
    }
    Some((due, missed))
}

fn interval(
    due: Timestamp,
    period: Duration,
    rings: Option<u64>,
    end: Option<Timestamp>,
) -> Option<Alarm> {
    if rings == Some(0) || end.is_some_and(|end| due > end) {
        return None;
    }
    let left = rings.map(|rings| rings - 1);
    Some(Alarm { due, repeat: Some(Box::new(Repeat::Interval { period, left, end })) })
}

fn cycle(text: &str, now: Timestamp) -> Result<Option<Alarm>, String> {
    let Some((count, rest)) = text.strip_prefix('R').and_then(|rest| rest.split_once('/')) else {
        return cron(text, now);
    };
    let rings = (!count.is_empty()).then(|| count.parse::<u64>()).transpose();
    let rings = rings.map_err(|_| format!("`R{count}` is no number of repetitions"))?;
    // A time zone's name has a slash in it too, so the parts are told apart by their first signs.
    let (start, rest) = match rest.find("/P").filter(|_| !rest.starts_with('P')) {
        Some(slash) => (Some(instant(&rest[..slash])?), &rest[slash + 1..]),
        None => (None, rest),
    };
    let (period, end) = match rest.split_once('/') {
        Some((period, end)) => (duration(period)?, Some(instant(end)?)),
        None => (duration(rest)?, None),
    };
    if period <= Duration::default() {
        return Err("a cycle needs a duration above zero".to_owned());
    }
    let first = match start {
        Some(start) if start < now => ring_after(start, period, now),
        Some(start) => Some((start, 0)),
        None => period.after(now).map(|due| (due, 0)),
    };
    let (due, missed) = first.ok_or(OUT_OF_RANGE)?;
    Ok(interval(due, period, rings.map(|rings| rings.saturating_sub(missed)), end))
}

fn cron(pattern: &str, now: Timestamp) -> Result<Option<Alarm>, String> {
    let parser = CronParser::builder().sloppy_ranges(true).build();
    let shown: String = pattern.chars().take(80).collect();
    let schedule = parser.parse(pattern).map_err(|error| {
        format!("`{shown}` is neither a repeating interval such as R3/PT1H nor cron ({error})")
    })?;
    let next = schedule.find_next_occurrence(&now.to_zoned_datetime(TimeZone::UTC), false).ok();
    let repeat = Some(Box::new(Repeat::Cron(pattern.into())));
    Ok(next.map(|next| Alarm { due: next.timestamp(), repeat }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Timestamp {
        format!("2030-01-01T{time}:00Z").parse().unwrap()
    }

    fn rings(cycle: &str) -> Vec<Timestamp> {
        let first = TimerKind::Cycle.first(&cycle.into(), at("00:10")).unwrap();
        let alarms = std::iter::successors(first, |alarm| alarm.next(alarm.due()));
        alarms.take(3).map(|alarm| alarm.due()).collect()
    }

    #[test]
    fn e8_cycles_ring_as_written() {
        assert_eq!(rings("R2/PT1H"), [at("01:10"), at("02:10")]);
        assert_eq!(rings("R0/PT1H"), []);
        assert_eq!(rings("R3/2030-01-01T00:00:00Z/PT1H"), [at("01:00"), at("02:00")]);
        assert_eq!(rings("R1/2030-01-01T06:00:00[Europe/Berlin]/P1D"), [at("05:00")]);
        assert_eq!(rings("R/PT1H/2030-01-01T02:00:00Z"), [at("01:10")]);
        assert_eq!(rings("0 0/20 * * * ?"), [at("00:20"), at("00:40"), at("01:00")]);
    }

    #[test]
    fn e8_missed_rings_count_once() {
        let alarm = TimerKind::Cycle.first(&"R/PT1H".into(), at("00:00")).unwrap().unwrap();
        assert_eq!(alarm.next(at("07:30")).unwrap().due(), at("08:00"));
    }

    #[test]
    fn a_cycle_that_would_spin_or_is_garbled_is_refused() {
        for cycle in ["R/PT0S", "R/-PT1H", "Rx/PT1H", "R/", "PT1H", ""] {
            assert!(TimerKind::Cycle.first(&cycle.into(), at("00:00")).is_err(), "{cycle}");
        }
    }
}
