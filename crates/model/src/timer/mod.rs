//! When a timer rings.

mod cron;
mod interval;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Time, Timestamp, Value, Zone};

pub use cron::CronDialect;

use crate::Formula;
use cron::Cron;
use interval::{Interval, Period};

/// A timer event's definition.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timer {
    /// How its value is read.
    pub kind: TimerKind,
    /// Its value, evaluated when it is set.
    pub formula: Formula,
    /// How a cron pattern is read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cron: CronDialect,
}

fn is_default(dialect: &CronDialect) -> bool {
    *dialect == CronDialect::default()
}

impl Timer {
    /// A timer whose value is an expression.
    pub fn new(kind: TimerKind, formula: impl Into<Formula>) -> Self {
        Self { kind, formula: formula.into(), cron: CronDialect::default() }
    }

    /// Rings once, after an ISO 8601 duration.
    pub fn after(duration: &str) -> Self {
        Self::new(TimerKind::Duration, Formula::constant(duration))
    }

    /// Rings on an ISO 8601 repeating interval or a cron pattern.
    pub fn every(cycle: &str) -> Self {
        Self::new(TimerKind::Cycle, Formula::constant(cycle))
    }

    /// Sets it with the value of its formula, in the engine's zone. `None` for a cycle that has no
    /// ring at all, such as `R0/PT1H`. One whose rings are all in the past rings once, now.
    ///
    /// # Errors
    /// With the reason, where the value is not of its kind.
    #[doc(hidden)]
    pub fn first(
        &self,
        value: &Value,
        now: Timestamp,
        zone: Zone,
    ) -> Result<Option<Alarm>, String> {
        match self.kind {
            TimerKind::Cycle if let Some([cycle, end]) = value.as_list().map(|it| &it[..]) => {
                let end = (!end.is_null()).then(|| due_date(end, now, zone)).transpose()?;
                let first = self.cycle(text_of(cycle)?.trim(), now, zone)?;
                Ok(first.and_then(|alarm| Alarm { end, ..alarm }.unless_ended()))
            }
            TimerKind::Cycle => self.cycle(text_of(value)?.trim(), now, zone),
            TimerKind::Date => due_date(value, now, zone).map(|due| Some(Alarm::once(due))),
            TimerKind::Duration => after(value, now, zone).map(|due| Some(Alarm::once(due))),
        }
    }

    /// Whether the value is a cycle with an end that has passed.
    #[doc(hidden)]
    pub fn has_ended(value: &Value, now: Timestamp, zone: Zone) -> bool {
        let end = value.as_list().and_then(|it| it.get(1));
        end.is_some_and(|end| due_date(end, now, zone).is_ok_and(|end| end <= now))
    }

    /// Whether its value is fixed, and is a cycle without any ring.
    #[doc(hidden)]
    pub fn never_rings(&self) -> bool {
        let first =
            self.formula.as_constant().map(|it| self.first(it, Timestamp::UNIX_EPOCH, Zone::UTC));
        first == Some(Ok(None))
    }

    fn cycle(&self, text: &str, now: Timestamp, zone: Zone) -> Result<Option<Alarm>, String> {
        if let Some(interval) = text.strip_prefix('R').filter(|rest| rest.contains('/')) {
            return Interval::first(interval, now, zone);
        }
        let pattern = self.cron.translate(text);
        let cron = Cron::parse(&pattern).map_err(|fault| {
            let shown: String = text.chars().take(80).collect();
            format!("`{shown}` is neither a repeating interval such as R3/PT1H nor cron ({fault})")
        })?;
        Ok(match cron.after(now, zone) {
            Some(due) => {
                Some(Alarm { due, repeat: Some(Box::new(Repeat::Cron(pattern.into()))), end: None })
            }
            None => cron.can_ring().then(|| Alarm::once(now)),
        })
    }
}

/// The three ways to say when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TimerKind {
    /// At a date and time; in the engine's zone where it has no offset.
    Date,
    /// After a duration.
    Duration,
    /// Repeatedly: `R3/PT1H`, `R/2030-01-01T09:00:00Z/P1D`, or a cron pattern in the engine's zone.
    /// A list of one of these and a date ends at that date.
    Cycle,
}

/// A timer that is set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Alarm {
    due: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repeat: Option<Box<Repeat>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    end: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Repeat {
    Interval(Interval),
    /// A pattern in the default dialect.
    Cron(Name),
}

const OUT_OF_RANGE: &str = "it would ring after the year 9999";

impl Alarm {
    /// Rings only at this time.
    pub fn once(due: Timestamp) -> Self {
        Self { due, repeat: None, end: None }
    }

    fn unless_ended(self) -> Option<Self> {
        self.end.is_none_or(|end| self.due <= end).then_some(self)
    }

    /// When it rings.
    pub fn due(&self) -> Timestamp {
        self.due
    }

    /// The alarm after this one has rung at `now`. Rings that were missed meanwhile are dropped,
    /// and do not use up a count.
    pub fn next(&self, now: Timestamp, zone: Zone) -> Option<Self> {
        let next = match self.repeat.as_deref()? {
            Repeat::Interval(interval) => interval.next(self.due, now),
            Repeat::Cron(pattern) => {
                let cron = Cron::parse(&pattern.to_ascii_uppercase()).ok()?;
                Some(Self { due: cron.after(now.max(self.due), zone)?, ..self.clone() })
            }
        };
        Self { end: self.end, ..next? }.unless_ended()
    }
}

/// The instant that a date stands for, or that lies a duration ahead.
///
/// # Errors
/// With the reason, where the value is neither.
#[doc(hidden)]
pub fn due_date(value: &Value, now: Timestamp, zone: Zone) -> Result<Timestamp, String> {
    let text = text_of(value)?;
    if interval::is_period(text.trim()) {
        return after(value, now, zone);
    }
    let time = interval::instant(&text, zone)?;
    // The last day of 9999 stands for "never" in many systems, and is just past a timestamp's end.
    if time.year() > 9999 { Err(OUT_OF_RANGE.to_owned()) } else { Ok(time.timestamp()) }
}

fn after(value: &Value, now: Timestamp, zone: Zone) -> Result<Timestamp, String> {
    let period = match value.as_duration() {
        Some(duration) => Period::exact(duration),
        None => Period::parse(text_of(value)?.trim())?,
    };
    Ok(period.times_after(Time::from(now).to_zone(zone), 1).ok_or(OUT_OF_RANGE)?)
}

fn text_of(value: &Value) -> Result<String, String> {
    match value.plain() {
        Value::Text(_) | Value::Time(_) | Value::Duration(_) => Ok(value.to_string()),
        other => Err(format!("its value is {}", other.kind())),
    }
}
