//! Cron patterns: `[second] minute hour day month weekday [year]`, with the `L`, `W`, `#` and `?`
//! of Quartz and Spring. Sunday is 0 or 7 here.

use std::collections::BTreeSet;

use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use thresher_data_plane::Zone;

/// Whose cron a pattern is written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CronDialect {
    /// Sunday is 0 or 7. With both a day of the month and a weekday, either will do.
    #[default]
    Unix,
    /// That of Flowable and Activiti, in which Sunday is 1 and Saturday is 7.
    Quartz,
    /// That of Camunda 8, in which a day of the month and a weekday must both fit.
    Spring,
}

impl CronDialect {
    /// The pattern that means the same in the default dialect.
    pub(super) fn translate(self, pattern: &str) -> String {
        let mut fields: Vec<_> = pattern.split_whitespace().map(str::to_ascii_uppercase).collect();
        let place = if fields.len() == 5 { 4 } else { 5 };
        if let Some(weekdays) = fields.get_mut(place) {
            *weekdays = match self {
                Self::Spring if !weekdays.starts_with('+') => {
                    format!("+{}", stepping_from_monday(weekdays))
                }
                Self::Quartz if weekdays == "L" => "SAT".to_owned(),
                Self::Quartz => counted_from_zero(weekdays),
                Self::Unix | Self::Spring => weekdays.clone(),
            };
        }
        fields.join(" ")
    }
}

/// Spring's week runs from 1 to 7, which shows where a step has an open range.
fn stepping_from_monday(weekdays: &str) -> String {
    let closed = weekdays.split(',').map(|part| match part.split_once('/') {
        Some(("*", step)) => format!("1-7/{step}"),
        Some((start, step)) if !start.contains('-') => format!("{start}-7/{step}"),
        _ => part.to_owned(),
    });
    closed.collect::<Vec<_>>().join(",")
}

fn counted_from_zero(weekdays: &str) -> String {
    let shifted = weekdays.chars().scan(',', |before, sign| {
        let is_weekday = matches!(std::mem::replace(before, sign), ',' | '-');
        Some(match sign {
            '1'..='7' if is_weekday => char::from(sign as u8 - 1),
            other => other,
        })
    });
    shifted.collect()
}

struct Field {
    name: &'static str,
    first: i16,
    last: i16,
    /// The names of its values, from the first on.
    words: &'static [&'static str],
}

const SECOND: Field = Field { name: "second", first: 0, last: 59, words: &[] };
const MINUTE: Field = Field { name: "minute", first: 0, last: 59, words: &[] };
const HOUR: Field = Field { name: "hour", first: 0, last: 23, words: &[] };
const DAY: Field = Field { name: "day of the month", first: 1, last: 31, words: &[] };
const MONTH: Field = Field {
    name: "month",
    first: 1,
    last: 12,
    words: &["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"],
};
const WEEKDAY: Field = Field {
    name: "weekday",
    first: 0,
    last: 6,
    words: &["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"],
};
const YEAR: Field = Field { name: "year", first: 1, last: 9998, words: &[] };

type Values = BTreeSet<i16>;

impl Field {
    fn unfit(&self, text: &str) -> String {
        format!("`{}` is no {}", text.chars().take(20).collect::<String>(), self.name)
    }

    fn value(&self, text: &str) -> Result<i16, String> {
        let named = (self.first..).zip(self.words).find(|(_, word)| **word == text);
        let value = named.map(|(value, _)| value).or_else(|| text.parse().ok());
        // Sunday is also 7.
        let last = if self.name == WEEKDAY.name { 7 } else { self.last };
        value.filter(|it| (self.first..=last).contains(it)).ok_or_else(|| self.unfit(text))
    }

    /// A value or a range, which may wrap around and may have a step.
    fn range(&self, text: &str) -> Result<impl Iterator<Item = i16> + use<>, String> {
        let (span, step) = text.split_once('/').map_or((text, None), |it| (it.0, Some(it.1)));
        let (start, end) = match span.split_once('-') {
            Some((start, end)) => (self.value(start)?, self.value(end)?),
            None if matches!(span, "*" | "?") || (span.is_empty() && step.is_some()) => {
                (self.first, self.last)
            }
            None if step.is_some() => self.value(span).map(|it| (it, self.last.max(it)))?,
            None => self.value(span).map(|it| (it, it))?,
        };
        let step = step.map_or(Some(1), |step| step.parse().ok().filter(|step| *step > 0));
        let (first, count) = (self.first, self.last - self.first + 1);
        let values = start..=if end < start { end + count } else { end };
        let values = values.step_by(step.ok_or_else(|| self.unfit(text))?);
        Ok(values.map(move |value| (value - first) % count + first))
    }

    fn values(&self, text: &str) -> Result<Values, String> {
        text.split(',').try_fold(Values::new(), |mut values, part| {
            values.extend(self.range(part)?);
            Ok(values)
        })
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Day {
    Numbered(i16),
    /// So many days before the last of the month.
    BeforeLast(i16),
    /// The day from Monday to Friday that is nearest to another, within the month.
    WorkdayNear(Box<Day>),
    Weekday(i16),
    NthWeekday(i16, i16),
    LastWeekday(i16),
}

impl Day {
    fn of_month(text: &str) -> Result<Vec<Self>, String> {
        let (day, is_workday) = text.strip_suffix('W').map_or((text, false), |day| (day, true));
        let days = match day.strip_prefix("L-") {
            Some(before) => {
                let before = before.parse().ok().filter(|before| (0..=30).contains(before));
                vec![Self::BeforeLast(before.ok_or_else(|| DAY.unfit(text))?)]
            }
            None if day == "L" => vec![Self::BeforeLast(0)],
            None => DAY.range(day)?.map(Self::Numbered).collect(),
        };
        let near = |day| if is_workday { Self::WorkdayNear(Box::new(day)) } else { day };
        Ok(days.into_iter().map(near).collect())
    }

    fn of_week(text: &str) -> Result<Vec<Self>, String> {
        if let Some(days) = text.strip_suffix("#L").or_else(|| text.strip_suffix('L')) {
            return Ok(WEEKDAY.range(days)?.map(Self::LastWeekday).collect());
        }
        let Some((days, nth)) = text.split_once('#') else {
            return Ok(WEEKDAY.range(text)?.map(Self::Weekday).collect());
        };
        let nth = nth.parse().ok().filter(|nth| (1..=5).contains(nth));
        let nth = nth.ok_or_else(|| WEEKDAY.unfit(text))?;
        Ok(WEEKDAY.range(days)?.map(|day| Self::NthWeekday(day, nth)).collect())
    }

    fn is(&self, date: Date) -> bool {
        let (day, last) = (i16::from(date.day()), i16::from(date.days_in_month()));
        let weekday = i16::from(date.weekday().to_sunday_zero_offset());
        match *self {
            Self::Numbered(wanted) => day == wanted,
            Self::BeforeLast(before) => day == last - before,
            Self::Weekday(wanted) => weekday == wanted,
            Self::NthWeekday(wanted, nth) => weekday == wanted && (day - 1) / 7 + 1 == nth,
            Self::LastWeekday(wanted) => weekday == wanted && day + 7 > last,
            Self::WorkdayNear(ref target) => {
                let is_at = |distance: i16| {
                    let other = date.with().day((day + distance) as i8).build();
                    other.is_ok_and(|other| target.is(other))
                };
                match date.weekday() {
                    Weekday::Saturday | Weekday::Sunday => false,
                    Weekday::Monday => is_at(0) || is_at(-1) || (day == 3 && is_at(-2)),
                    Weekday::Friday => is_at(0) || is_at(1) || (day + 2 == last && is_at(2)),
                    _ => is_at(0),
                }
            }
        }
    }
}

pub(super) struct Cron {
    seconds: Values,
    minutes: Values,
    hours: Values,
    months: Values,
    years: Option<Values>,
    /// A date must fit one day of each set.
    days: Vec<BTreeSet<Day>>,
}

impl Cron {
    const MAX_BYTES: usize = 1024;

    /// Reads a pattern in capitals.
    pub(super) fn parse(pattern: &str) -> Result<Self, String> {
        if pattern.len() > Self::MAX_BYTES {
            return Err(format!("it is longer than {} bytes", Self::MAX_BYTES));
        }
        let mut fields: Vec<_> = spelled_out(pattern).split_whitespace().collect();
        if fields.len() == 5 {
            fields.insert(0, "0");
        }
        if fields.len() == 6 {
            fields.push("*");
        }
        let [seconds, minutes, hours, days, months, weekdays, years] = fields[..] else {
            return Err("cron has five to seven fields".to_owned());
        };
        let read = |text: &str, one: fn(&str) -> Result<Vec<Day>, String>| {
            let parts = text.split(',').filter(|_| !matches!(text, "*" | "?")).map(one);
            Ok::<_, String>(parts.collect::<Result<Vec<_>, _>>()?.into_iter().flatten())
        };
        let of_month = read(days, Day::of_month)?;
        let of_week = read(weekdays.trim_start_matches('+'), Day::of_week)?;
        let mut days: Vec<BTreeSet<_>> = if weekdays.starts_with('+') {
            vec![of_month.collect(), of_week.collect()]
        } else {
            vec![of_month.chain(of_week).collect()]
        };
        days.retain(|days| !days.is_empty());
        Ok(Self {
            seconds: SECOND.values(seconds)?,
            minutes: MINUTE.values(minutes)?,
            hours: HOUR.values(hours)?,
            months: MONTH.values(months)?,
            years: (years != "*").then(|| YEAR.values(years)).transpose()?,
            days,
        })
    }

    /// Whether some date fits it, however long ago.
    pub(super) fn can_ring(&self) -> bool {
        self.date_from(Date::constant(1, 1, 1)).is_some()
    }

    /// Its first ring after an instant. Where a zone's clocks change, a pattern for every hour
    /// keeps its pace. Any other rings once for an hour that repeats, and late for one that is
    /// skipped.
    pub(super) fn after(&self, now: Timestamp, zone: Zone) -> Option<Timestamp> {
        const SECOND: SignedDuration = SignedDuration::from_secs(1);
        let rules = zone.rules();
        let mut from = Timestamp::from_second(now.as_second()).ok()?.checked_add(SECOND).ok()?;
        if self.hours.len() < 24 {
            let mut clock = rules.to_offset(now).to_datetime(from);
            loop {
                clock = self.clock_from(clock)?;
                let due = rules.to_timestamp(clock).ok()?;
                if due > now {
                    return Some(due);
                }
                clock = clock.checked_add(SECOND).ok()?;
            }
        }
        loop {
            let offset = rules.to_offset(from);
            let due = offset.to_timestamp(self.clock_from(offset.to_datetime(from))?).ok()?;
            match rules.following(from).next().map(|change| change.timestamp()) {
                Some(change) if change <= due => from = change,
                _ => return Some(due),
            }
        }
    }

    fn clock_from(&self, from: DateTime) -> Option<DateTime> {
        let date = self.date_from(from.date())?;
        if let Some(time) = (date == from.date()).then(|| self.time_from(from.time())).flatten() {
            return Some(date.to_datetime(time));
        }
        let date = if date == from.date() { self.date_from(date.tomorrow().ok()?)? } else { date };
        Some(date.to_datetime(self.time_from(Time::midnight())?))
    }

    fn time_from(&self, from: Time) -> Option<Time> {
        let [hour, minute, second] = [from.hour(), from.minute(), from.second()].map(i16::from);
        self.hours.range(hour..).find_map(|&h| {
            self.minutes.range(if h == hour { minute } else { 0 }..).find_map(|&m| {
                let least = if (h, m) == (hour, minute) { second } else { 0 };
                Time::new(h as i8, m as i8, *self.seconds.range(least..).next()? as i8, 0).ok()
            })
        })
    }

    fn date_from(&self, from: Date) -> Option<Date> {
        // Every kind of year, by its length and its first weekday, comes within forty.
        let years: Vec<i16> = match &self.years {
            Some(years) => years.range(from.year()..).copied().collect(),
            None => (from.year()..=from.year() + 41).collect(),
        };
        let mut tried = BTreeSet::new();
        let is_new_kind = |year: &i16| {
            let kind = Date::new(*year, 1, 1).map(|it| (it.in_leap_year(), it.weekday() as u8));
            *year == from.year() || kind.is_ok_and(|kind| tried.insert(kind))
        };
        let months = |year| self.months.iter().map(move |month| (year, *month as i8));
        let dates =
            |(year, month)| (1..=31).filter_map(move |day| Date::new(year, month, day).ok());
        let fits = |date: &Date| self.days.iter().all(|days| days.iter().any(|day| day.is(*date)));
        let candidates = years.into_iter().filter(is_new_kind).flat_map(months).flat_map(dates);
        candidates.filter(|date| *date >= from).find(fits)
    }
}

fn spelled_out(pattern: &str) -> &str {
    match pattern {
        "@YEARLY" | "@ANNUALLY" => "0 0 1 1 *",
        "@MONTHLY" => "0 0 1 * *",
        "@WEEKLY" => "0 0 * * 0",
        "@DAILY" | "@MIDNIGHT" => "0 0 * * *",
        "@HOURLY" => "0 * * * *",
        fields => fields,
    }
}
