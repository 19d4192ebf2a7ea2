//! How fast a fan-out goes.
//!
//! A page begins with the average since the start. Each refresh brings the last reading back in its
//! address and gets a newer one, so the figure follows the recent rate, and no node keeps anything.

use std::fmt;

use thresher::Timestamp;

use crate::console::words::{number, span};

/// The past fades over this many seconds, or over this many iterations where those take longer.
const SECONDS: f64 = 10.0;
const ITERATIONS: f64 = 10.0;

/// An estimate beyond this many seconds, which is a year, is not worth showing.
const HORIZON: f64 = 365.0 * 86_400.0;

#[derive(Clone, Copy)]
pub(super) struct Throughput {
    at_millisecond: i64,
    finished: u64,
    per_second: f64,
}

impl Throughput {
    pub(super) fn new(
        started: Timestamp,
        now: Timestamp,
        finished: u64,
        last: Option<Self>,
    ) -> Self {
        let at_millisecond = now.as_millisecond();
        let since = |then: i64| at_millisecond.saturating_sub(then) as f64 / 1000.0;
        let age = since(started.as_millisecond());
        let average = if age > 0.0 { finished as f64 / age } else { 0.0 };
        let last = last.filter(|it| since(it.at_millisecond) > 0.0 && it.finished <= finished);
        let per_second = match last {
            Some(last) if last.finished > 0 && average > 0.0 => {
                let elapsed = since(last.at_millisecond);
                let recent = (finished - last.finished) as f64 / elapsed;
                let kept = (-elapsed / SECONDS.max(ITERATIONS / average)).exp();
                kept * last.per_second + (1.0 - kept) * recent
            }
            _ => average,
        };
        Self { at_millisecond, finished, per_second }
    }

    /// The reverse of `to_string`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (at, rest) = text.split_once('_')?;
        let (finished, rate) = rest.split_once('_')?;
        let per_second = rate.parse().ok().filter(|rate| (0.0..1e12).contains(rate))?;
        Some(Self {
            at_millisecond: at.parse().ok()?,
            finished: finished.parse().ok()?,
            per_second,
        })
    }

    /// In the smallest unit of time that sees a whole iteration.
    pub(super) fn rate(self) -> Option<String> {
        let units = [(1.0, "s"), (60.0, "min"), (3600.0, "h"), (86_400.0, "day")];
        let rates = units.map(|(seconds, unit)| (self.per_second * seconds, unit));
        let (rate, unit) = rates.into_iter().find(|(rate, _)| *rate >= 1.0)?;
        Some(match rate < 9.95 {
            true => format!("{rate:.1} / {unit}"),
            false => format!("{} / {unit}", number(rate.round() as u64)),
        })
    }

    pub(super) fn time_for(self, iterations: u64) -> Option<String> {
        let seconds = iterations as f64 / self.per_second;
        (seconds < HORIZON).then(|| span(seconds.ceil() as u64))
    }
}

impl fmt::Display for Throughput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}_{:e}", self.at_millisecond, self.finished, self.per_second)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64, finished: u64, last: Option<Throughput>) -> Throughput {
        let last = last.map(|last| Throughput::parse(&last.to_string()).unwrap());
        Throughput::new(
            Timestamp::UNIX_EPOCH,
            Timestamp::from_second(second).unwrap(),
            finished,
            last,
        )
    }

    #[test]
    fn it_begins_at_the_average_and_moves_to_the_recent_rate() {
        let mut throughput = at(1000, 2000, None);
        assert_eq!(
            (throughput.rate().unwrap(), throughput.time_for(130).unwrap()),
            ("2.0 / s".into(), "1 min 5 s".into())
        );
        for step in 1..=30 {
            throughput = at(1000 + 2 * step, 2000 + 100 * step as u64, Some(throughput));
        }
        assert_eq!(throughput.rate().unwrap(), "50 / s");
    }

    #[test]
    fn a_slow_fan_out_does_not_look_stopped_between_two_iterations() {
        let throughput = at(36_060, 10, Some(at(36_000, 10, None)));
        assert_eq!(throughput.rate().unwrap(), "24 / day");
    }

    #[test]
    fn nothing_is_estimated_before_anything_has_finished() {
        for throughput in [at(0, 0, None), at(5, 0, Some(at(3, 0, None)))] {
            assert_eq!(
                (throughput.rate(), throughput.time_for(7), throughput.time_for(0)),
                (None, None, None)
            );
        }
        assert!(
            ["", "1_2", "1_2_NaN", "1_2_inf", "1_-2_3"]
                .iter()
                .all(|it| Throughput::parse(it).is_none())
        );
    }
}
