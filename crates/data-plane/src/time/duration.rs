use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};

use super::{DAY, MAX_YEAR, Time, TimeError};
use crate::{Number, Rounding};

const BILLION: i128 = 1_000_000_000;

/// Calendar months and an exact length, in which a day is 24 hours.
#[derive(Clone, Copy, Default)]
pub struct Duration {
    months: i32,
    exact: SignedDuration,
    /// Tells `P0M` from `PT0S`, which are of two types in FEEL.
    is_in_months: bool,
}

impl Duration {
    /// The span of the calendar.
    const MAX_SECONDS: i64 = 2 * MAX_YEAR * 366 * DAY;

    /// A duration of both parts. `None` where they differ in sign, which ISO 8601 cannot
    /// write, or where one is longer than the calendar.
    pub fn new(months: i32, exact: SignedDuration) -> Option<Self> {
        let fits = months != i32::MIN && exact.as_secs().unsigned_abs() <= Self::MAX_SECONDS as u64;
        let is_in_months = months != 0 && exact.is_zero();
        let agrees = months.signum() * i32::from(exact.signum()) >= 0;
        (fits && agrees).then_some(Self { months, exact, is_in_months })
    }

    /// A duration of years and months alone.
    pub fn from_months(months: i32) -> Option<Self> {
        Some(Self { is_in_months: true, ..Self::new(months, SignedDuration::ZERO)? })
    }

    /// An exact duration.
    pub fn from_nanoseconds(nanoseconds: i128) -> Option<Self> {
        let seconds = (nanoseconds / BILLION).try_into().ok()?;
        Self::new(0, SignedDuration::new(seconds, (nanoseconds % BILLION) as i32))
    }

    /// The calendar part.
    pub fn months(self) -> i32 {
        self.months
    }

    /// The part that is the same length on every date.
    pub fn exact(self) -> SignedDuration {
        self.exact
    }

    /// Whether it is of years and months alone, as `P1Y` and `P0M` are.
    pub fn is_in_months(self) -> bool {
        self.is_in_months
    }

    /// The instant this long after `start`; `None` past the year 9999.
    pub fn after(self, start: Timestamp) -> Option<Timestamp> {
        Time::from(start).checked_add(self)?.checked_timestamp()
    }

    /// The duration with the opposite sign.
    #[must_use]
    pub fn negated(self) -> Self {
        Self { months: -self.months, exact: -self.exact, ..self }
    }

    /// Each part may have a sign of its own, as in Java's `PT-5M`.
    fn read(text: &str) -> Option<Self> {
        const SECOND: i64 = BILLION as i64;
        let upper = text.strip_prefix(['-', '+']).unwrap_or(text).to_ascii_uppercase();
        let body =
            upper.strip_prefix('P').filter(|body| body.ends_with(|it| "YMWDHS".contains(it)))?;
        let (mut date, mut time) = body.split_once('T').unwrap_or((body, ""));
        let months = sum(&mut date, &[('Y', 12), ('M', 1)], false)?;
        let is_in_months = date.is_empty() && time.is_empty();
        let days = sum(&mut date, &[('W', 7 * DAY * SECOND), ('D', DAY * SECOND)], false)?;
        let rest =
            sum(&mut time, &[('H', 3600 * SECOND), ('M', 60 * SECOND), ('S', SECOND)], true)?;
        (date.is_empty() && time.is_empty()).then_some(())?;
        let exact = Self::from_nanoseconds(days.checked_add(rest)?)?.exact;
        let duration = Self { is_in_months, ..Self::new(months.try_into().ok()?, exact)? };
        Some(if text.starts_with('-') { duration.negated() } else { duration })
    }
}

/// Takes the counts of `units` from the start of a text, and adds them up.
fn sum(text: &mut &str, units: &[(char, i64)], has_fractions: bool) -> Option<i128> {
    units.iter().try_fold(0_i128, |total, &(letter, size)| {
        let end = text.find(|it: char| it.is_ascii_alphabetic()).unwrap_or(text.len());
        let Some(rest) = text[end..].strip_prefix(letter) else { return Some(total) };
        let count = Number::parse(&text[..end].replace(',', "."))?;
        (has_fractions || count.scale() == 0).then_some(())?;
        *text = rest;
        total.checked_add(count.checked_mul(size.into())?.round(0, Rounding::Down)?.as_i128()?)
    })
}

/// One that is longer than a duration can be becomes the longest.
impl From<std::time::Duration> for Duration {
    fn from(span: std::time::Duration) -> Self {
        let longest = SignedDuration::from_secs(Self::MAX_SECONDS);
        let exact = SignedDuration::try_from(span).map_or(longest, |exact| exact.min(longest));
        Self { exact, ..Self::default() }
    }
}

impl FromStr for Duration {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Self, TimeError> {
        Self::read(text.trim())
            .ok_or_else(|| TimeError::new(text, "an ISO 8601 duration such as PT15M or P3D"))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.months == 0 && self.exact.is_zero() {
            return f.write_str(if self.is_in_months { "P0M" } else { "PT0S" });
        }
        f.write_str(if self.months < 0 || self.exact.is_negative() { "-P" } else { "P" })?;
        let part = |f: &mut fmt::Formatter<'_>, count: i64, unit| {
            if count == 0 { Ok(()) } else { write!(f, "{count}{unit}") }
        };
        let (months, seconds) = (i64::from(self.months).abs(), self.exact.as_secs().abs());
        part(f, months / 12, 'Y')?;
        part(f, months % 12, 'M')?;
        part(f, seconds / DAY, 'D')?;
        let fraction = self.exact.subsec_nanos().abs();
        if seconds % DAY != 0 || fraction != 0 {
            f.write_str("T")?;
        }
        part(f, seconds / 3600 % 24, 'H')?;
        part(f, seconds / 60 % 60, 'M')?;
        if fraction == 0 {
            return part(f, seconds % 60, 'S');
        }
        write!(f, "{}.{}S", seconds % 60, format!("{fraction:09}").trim_end_matches('0'))
    }
}

impl fmt::Debug for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl PartialEq for Duration {
    fn eq(&self, other: &Self) -> bool {
        (self.months, self.exact) == (other.months, other.exact)
    }
}

impl Eq for Duration {}

impl Hash for Duration {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.months, self.exact).hash(state);
    }
}

/// Two durations have an order unless one has more months and the other more of the rest.
impl PartialOrd for Duration {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let (months, exact) = (self.months.cmp(&other.months), self.exact.cmp(&other.exact));
        (months.is_eq() || exact.is_eq() || months == exact).then(|| months.then(exact))
    }
}
