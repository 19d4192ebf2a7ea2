//! How many jobs of a topic run at once, and how fast they start.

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
}
