//! How jobs are tried again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The attempts and the pauses of a retry cycle: `R5/PT1M` is five attempts in all, and
/// `PT1M,PT10M` is a first attempt and one after each pause.
pub fn retry_cycle(text: &str) -> Option<(u32, Vec<thresher_data_plane::Duration>)> {
    if let Some((count, pause)) = text.strip_prefix('R').and_then(|it| it.split_once('/')) {
        return Some((count.parse::<u32>().ok()?.max(1), vec![pause.parse().ok()?]));
    }
    let pauses: Vec<_> = text.split(',').map(|it| it.trim().parse().ok()).collect::<Option<_>>()?;
    Some((u32::try_from(pauses.len() + 1).ok()?, pauses))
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
