//! How fast jobs start, and how they are tried again.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use thresher_data_plane::jiff::SignedDuration;

/// How many jobs may start in a length of time. As text it is `200/s`, `1000/h` or `5/10s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    count: NonZeroU32,
    period: Duration,
}

/// Text that is no [`Rate`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseRateError;

const UNITS: [(&str, u64); 4] = [("d", 86_400), ("h", 3600), ("min", 60), ("s", 1)];

impl Rate {
    /// How many jobs start in a period, at most.
    pub fn count(self) -> u32 {
        self.count.get()
    }

    /// The period, which is a second or more.
    pub fn period(self) -> Duration {
        self.period
    }
}

impl FromStr for Rate {
    type Err = ParseRateError;

    fn from_str(text: &str) -> Result<Self, ParseRateError> {
        let (count, period) = text.split_once('/').ok_or(ParseRateError)?;
        let period = period.trim();
        let times = if period.starts_with(|it: char| it.is_ascii_digit()) { "" } else { "1" };
        let seconds = match period.strip_suffix("day").or(period.strip_suffix('d')) {
            Some(days) => {
                format!("{times}{days}").parse::<u32>().ok().map(|it| i64::from(it) * 86_400)
            }
            None => (format!("{times}{period}").parse::<SignedDuration>().ok())
                .filter(|it| it.subsec_nanos() == 0)
                .map(|it| it.as_secs()),
        };
        let seconds = seconds.filter(|it| *it > 0).ok_or(ParseRateError)?;
        let count = count.trim().parse().map_err(|_| ParseRateError)?;
        Ok(Self { count, period: Duration::from_secs(seconds.unsigned_abs()) })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.period.as_secs();
        let unit = UNITS.into_iter().find(|(_, length)| seconds.is_multiple_of(*length));
        match unit.unwrap_or(("s", 1)) {
            (unit, length) if length == seconds => write!(f, "{}/{unit}", self.count),
            (unit, length) => write!(f, "{}/{}{unit}", self.count, seconds / length),
        }
    }
}

impl TryFrom<String> for Rate {
    type Error = ParseRateError;

    fn try_from(text: String) -> Result<Self, ParseRateError> {
        text.parse()
    }
}

impl From<Rate> for String {
    fn from(rate: Rate) -> Self {
        rate.to_string()
    }
}

impl fmt::Display for ParseRateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a rate is a whole number in a time of whole seconds, as in 200/s, 1000/h or 1/5s",
        )
    }
}

impl std::error::Error for ParseRateError {}

/// The attempts and the pauses of a retry cycle: `R5/PT1M` is five attempts in all, and
/// `PT1M,PT10M` is a first attempt and one after each pause.
pub fn retry_cycle(text: &str) -> Option<(u32, Vec<thresher_data_plane::Duration>)> {
    if let Some((count, pause)) = text.strip_prefix('R').and_then(|it| it.split_once('/')) {
        return Some((count.parse::<u32>().ok()?.max(1), vec![pause.parse().ok()?]));
    }
    let pauses: Vec<_> = text.split(',').map(|it| it.trim().parse().ok()).collect::<Option<_>>()?;
    Some((u32::try_from(pauses.len() + 1).ok()?, pauses))
}

/// The bounds on the jobs of a topic, in all instances and on all nodes together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TopicLimits {
    /// How many jobs handlers and workers hold at once.
    pub concurrency: Option<NonZeroU32>,
    /// How many attempts start in a time. They are spread evenly over it.
    pub rate: Option<Rate>,
}

impl TopicLimits {
    /// Whether it bounds nothing.
    pub fn is_unlimited(&self) -> bool {
        *self == Self::default()
    }

    /// These limits, with the others' where these have none.
    #[must_use]
    pub fn or(self, others: Self) -> Self {
        Self {
            concurrency: self.concurrency.or(others.concurrency),
            rate: self.rate.or(others.rate),
        }
    }
}

/// How a job is tried again. What is not set has its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RetryPolicy {
    /// How often it is tried, the first attempt included; by default three times.
    pub attempts: Option<u32>,
    /// The pause after the first failure; by default a second.
    pub first_pause: Option<Duration>,
    /// How many times longer each pause is than the one before; by default 2.
    pub factor: Option<f64>,
    /// No pause is longer; by default an hour, or the first pause if that is longer.
    pub longest_pause: Option<Duration>,
    /// The share of each pause, from 0 to 1, that may be cut off at random; by default 0.
    pub jitter: Option<f64>,
}

impl RetryPolicy {
    /// Whether nothing is set.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// This policy, with the other's settings where this has none.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            attempts: self.attempts.or(other.attempts),
            first_pause: self.first_pause.or(other.first_pause),
            factor: self.factor.or(other.factor),
            longest_pause: self.longest_pause.or(other.longest_pause),
            jitter: self.jitter.or(other.jitter),
        }
    }

    /// Holds its settings against their ranges.
    ///
    /// # Errors
    /// With what is out of range.
    pub fn check(&self) -> Result<(), &'static str> {
        if self.attempts == Some(0) {
            Err("the number of attempts must be at least 1")
        } else if self.factor.is_some_and(|it| !(1.0..=1000.0).contains(&it)) {
            Err("the backoff factor must be from 1 to 1000")
        } else if self.jitter.is_some_and(|it| !(0.0..=1.0).contains(&it)) {
            Err("the jitter must be from 0 to 1")
        } else {
            Ok(())
        }
    }

    /// The pause after this many failures. `chance` is a random number from 0 to 1.
    pub fn pause(&self, failures: u32, chance: f64) -> Duration {
        let first = self.first_pause.unwrap_or(Duration::from_secs(1));
        let longest = self.longest_pause.unwrap_or(first.max(Duration::from_secs(3600)));
        let growth = self.factor.unwrap_or(2.0).powf(failures.saturating_sub(1).into());
        let seconds = (first.as_secs_f64() * growth.min(f64::MAX)).min(longest.as_secs_f64());
        let shortened = seconds * (1.0 - self.jitter.unwrap_or(0.0) * chance);
        Duration::try_from_secs_f64(shortened).unwrap_or(longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_written_in_its_largest_unit() {
        for (text, shown) in [
            ("200/s", "200/s"),
            ("1000 / hour", "1000/h"),
            ("5/m", "5/min"),
            ("1/90s", "1/90s"),
            ("9/48h", "9/2d"),
            ("7/day", "7/d"),
        ] {
            assert_eq!(text.parse::<Rate>().unwrap().to_string(), shown);
        }
        for text in ["", "5", "0/s", "0.5/s", "1/0s", "1/-1s", "1/500ms", "1/fortnight"] {
            assert_eq!(text.parse::<Rate>(), Err(ParseRateError), "{text}");
        }
    }

    #[test]
    fn pauses_grow_to_the_longest_and_jitter_only_shortens_them() {
        let longest_pause = Some(Duration::from_secs(20));
        let policy = RetryPolicy {
            factor: Some(3.0),
            longest_pause,
            jitter: Some(0.5),
            ..Default::default()
        };
        let seconds =
            |chance| [1, 2, 3, 4, u32::MAX].map(|it| policy.pause(it, chance).as_secs_f64());
        assert_eq!(seconds(0.0), [1.0, 3.0, 9.0, 20.0, 20.0]);
        assert_eq!(seconds(1.0), [0.5, 1.5, 4.5, 10.0, 10.0]);
    }
}
