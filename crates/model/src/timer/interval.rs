//! ISO 8601's durations and repeating intervals, on the calendar of a zone.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use thresher_data_plane::{Duration, Time, TimeError, TimeForm, Timestamp, Zone};

use super::{Alarm, OUT_OF_RANGE, Repeat};

pub(super) fn instant(text: &str, zone: Zone) -> Result<Time, String> {
    let time: Time = text.parse().map_err(|error: TimeError| error.to_string())?;
    if time.form() == TimeForm::TimeOfDay {
        return Err(format!("`{text}` has no date"));
    }
    Ok(time.or_in(zone))
}

/// A duration whose days are days of the calendar: `P1D` keeps the time of day, and `PT24H` does not.
#[derive(Clone, Copy)]
pub(super) struct Period {
    days: i64,
    rest: Duration,
}

impl Period {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let whole: Duration = text.parse().map_err(|error: TimeError| error.to_string())?;
        let date = text.split(['T', 't']).next().and_then(|date| date.parse::<Duration>().ok());
        let days = date.map_or(0, |date| date.exact().as_hours() / 24);
        let rest = whole.exact() - SignedDuration::from_hours(days * 24);
        Ok(Duration::new(whole.months(), rest)
            .map_or(Self::exact(whole), |rest| Self { days, rest }))
    }

    pub(super) fn exact(rest: Duration) -> Self {
        Self { days: 0, rest }
    }

    /// Each ring is counted from the start, so that a short month or a skipped hour moves only one.
    pub(super) fn times_after(self, start: Time, times: u64) -> Option<Timestamp> {
        let times = i128::from(times);
        let months =
            Duration::from_months((i128::from(self.rest.months()) * times).try_into().ok()?)?;
        let exact = Duration::from_nanoseconds(self.rest.exact().as_nanos().checked_mul(times)?)?;
        let days = (i128::from(self.days) * times).try_into().ok()?;
        start.checked_add(months)?.checked_add_days(days)?.checked_add(exact)?.checked_timestamp()
    }

    /// How many of `start`, `start + period` and so on are at or before `now`.
    fn rings_until(self, start: Time, now: Timestamp) -> u64 {
        let (mut low, mut high) = (0, u64::MAX);
        while low < high {
            let middle = low + (high - low) / 2;
            let has_rung = self.times_after(start, middle).is_some_and(|due| due <= now);
            (low, high) = if has_rung { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Interval {
    period: Duration,
    /// The rings after the one that is due.
    left: Option<u64>,
    end: Option<Timestamp>,
    /// The part of the period that is in days of the calendar.
    #[serde(default, skip_serializing_if = "is_zero")]
    days: i64,
    /// The time that rings are counted from, with its zone. Without it, the last ring is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    start: Option<Time>,
}

fn is_zero(days: &i64) -> bool {
    *days == 0
}

impl Interval {
    /// Reads what follows the `R` of `R3/PT1H`, and sets its first ring.
    pub(super) fn first(text: &str, now: Timestamp, zone: Zone) -> Result<Option<Alarm>, String> {
        let (count, rest) = text.split_once('/').unwrap_or((text, ""));
        let rings = (!count.is_empty()).then(|| count.parse::<u64>()).transpose();
        let rings = rings.map_err(|_| format!("`R{count}` is no number of repetitions"))?;
        let time = |text| instant(text, zone);
        let (start, period, end) = match parts(rest)[..] {
            [period] => (None, Period::parse(period)?, None),
            [period, end] if is_period(period) => (None, Period::parse(period)?, Some(time(end)?)),
            [start, period] if is_period(period) => {
                (Some(time(start)?), Period::parse(period)?, None)
            }
            [start, end] => {
                let length = Duration::new(0, time(end)?.duration_since(time(start)?));
                (Some(time(start)?), Period::exact(length.ok_or(OUT_OF_RANGE)?), None)
            }
            [start, period, end] => (Some(time(start)?), Period::parse(period)?, Some(time(end)?)),
            _ => {
                return Err(
                    "a repeating interval has at most a start, a duration and an end".into()
                );
            }
        };
        if period.days < 0 || (period.days == 0 && period.rest <= Duration::default()) {
            return Err("a cycle needs a duration above zero".to_owned());
        }
        let end = end.map(Time::timestamp);
        let missed =
            start.filter(|it| it.timestamp() < now).map_or(0, |it| period.rings_until(it, now));
        let is_over =
            rings.is_some_and(|rings| rings <= missed) || end.is_some_and(|end| end <= now);
        let from = start.unwrap_or_else(|| Time::from(now).to_zone(zone));
        let due = period.times_after(from, if start.is_some() { missed } else { 1 });
        let is_cut_off = missed > 0 && due.zip(end).is_some_and(|(due, end)| due > end);
        if rings != Some(0) && (is_over || is_cut_off) {
            return Ok(Some(Alarm::once(now)));
        }
        let left = rings.map(|rings| rings.saturating_sub(missed));
        let interval =
            Self { period: period.rest, left, end, days: period.days, start: Some(from) };
        Ok(interval.ringing_at(due.ok_or(OUT_OF_RANGE)?))
    }

    pub(super) fn next(&self, rung: Timestamp, now: Timestamp) -> Option<Alarm> {
        let (period, start) =
            (Period { days: self.days, rest: self.period }, self.start.unwrap_or(rung.into()));
        self.clone()
            .ringing_at(period.times_after(start, period.rings_until(start, now.max(rung)))?)
    }

    /// Uses up one of the rings that are left.
    fn ringing_at(self, due: Timestamp) -> Option<Alarm> {
        if self.left == Some(0) || self.end.is_some_and(|end| due > end) {
            return None;
        }
        let left = self.left.map(|left| left - 1);
        Some(Alarm {
            due,
            end: None,
            repeat: Some(Box::new(Repeat::Interval(Self { left, ..self }))),
        })
    }
}

pub(super) fn is_period(text: &str) -> bool {
    let body = text.trim_start_matches(['-', '+']).strip_prefix(['P', 'p']);
    body.is_some_and(|it| {
        it.trim_start_matches(['T', 't', '-']).starts_with(|it: char| it.is_ascii_digit())
    })
}

/// Splits at each slash but those in a zone's name, such as `America/Phoenix`.
fn parts(text: &str) -> Vec<&str> {
    let opens_part = |rest: &str| is_period(rest) || !rest.starts_with(char::is_alphabetic);
    let cuts = text.match_indices('/').map(|(at, _)| at).filter(|at| opens_part(&text[at + 1..]));
    let ends = cuts.take(3).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end + 1)..end])).collect()
}
