//! A bar for each running loop and fan-out.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use indicatif::{
    HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle,
};
use thresher::{FanOutProgress, InstanceHandle, TokenId};

use crate::output::{self, printable};
use crate::report::label;

const REFRESH: Duration = Duration::from_millis(100);

/// The oldest are shown, and those are the outermost.
const MAX_BARS: usize = 8;

/// Shows the bars on a terminal, until it is dropped.
pub(crate) async fn show(instances: &[InstanceHandle]) -> Infallible {
    let screen = &*output::PROGRESS_BARS;
    if screen.is_hidden() {
        return std::future::pending().await;
    }
    let mut bars = BTreeMap::<TokenId, Bar>::new();
    loop {
        let mut running = Vec::new();
        for instance in instances {
            // Whoever awaits the instance's end reports why it cannot be read.
            running.extend(instance.fan_outs(MAX_BARS).await.unwrap_or_default());
        }
        bars.retain(|token, _| running.iter().any(|it| it.token == *token));
        for fan_out in &running {
            bars.entry(fan_out.token).or_insert_with(|| Bar::new(screen, fan_out)).update(fan_out);
        }
        tokio::time::sleep(REFRESH).await;
    }
}

struct Bar {
    line: ProgressBar,
    since: Instant,
    /// What had finished before the bar appeared, as after `resume`, is no part of the rate.
    finished_before: u64,
}

impl Bar {
    fn new(screen: &MultiProgress, fan_out: &FanOutProgress) -> Self {
        let template = match fan_out.counts.total {
            Some(_) => "{prefix} [{bar:20}] {wide_msg}",
            None => "{prefix} {wide_msg}",
        };
        let style = ProgressStyle::with_template(template).map(|it| it.progress_chars("=> "));
        let line = screen.add(ProgressBar::new(fan_out.counts.total.unwrap_or(0)));
        let line = line.with_finish(ProgressFinish::AndClear);
        line.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        line.set_prefix(printable(&label(&fan_out.place)));
        Self { line, since: Instant::now(), finished_before: Progress::of(fan_out).finished() }
    }

    fn update(&self, fan_out: &FanOutProgress) {
        let progress = Progress::of(fan_out);
        let rate = progress.finished().saturating_sub(self.finished_before) as f64
            / self.since.elapsed().as_secs_f64();
        self.line.set_position(progress.finished());
        // An attempt that fails for good is counted already.
        let attempts = Some(fan_out.failed_attempts.count).filter(|it| *it > progress.failed);
        let attempts = attempts.map(|count| format!(", {} failed attempts", HumanCount(count)));
        let halt = if fan_out.is_halted { ", halted" } else { "" };
        self.line.set_message(progress.caption(rate) + &attempts.unwrap_or_default() + halt);
    }
}

struct Progress {
    done: u64,
    /// Those with an incident, and those that were tolerated or skipped.
    failed: u64,
    total: Option<u64>,
}

impl Progress {
    fn of(FanOutProgress { counts, failed, .. }: &FanOutProgress) -> Self {
        Self { done: counts.completed, failed: failed + counts.terminated, total: counts.total }
    }

    fn finished(&self) -> u64 {
        self.done + self.failed
    }

    fn caption(&self, per_second: f64) -> String {
        let of_total = self.total.map(|it| format!("/{}", HumanCount(it))).unwrap_or_default();
        let (done, failed) = (HumanCount(self.done), HumanCount(self.failed));
        let rate = match per_second {
            10.0.. => format!(", {}/s", HumanCount(per_second as u64)),
            0.1.. => format!(", {per_second:.1}/s"),
            slow if slow > 0.0 => format!(", {:.1}/min", slow * 60.0),
            _ => String::new(),
        };
        let left = self.total.and_then(|total| {
            Duration::try_from_secs_f64(total.saturating_sub(self.finished()) as f64 / per_second)
                .ok()
        });
        let left = left.map(|time| format!(", {:#} left", HumanDuration(time))).unwrap_or_default();
        format!("{done}{of_total} done, {failed} failed{rate}{left}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caption_has_done_failed_rate_and_time_left() {
        let progress = Progress { done: 8_412, failed: 88, total: Some(10_000) };
        assert_eq!(progress.caption(50.0), "8,412/10,000 done, 88 failed, 50/s, 30s left");
        assert_eq!(progress.caption(0.05), "8,412/10,000 done, 88 failed, 3.0/min, 8h left");
    }

    #[test]
    fn there_is_no_estimate_without_a_rate_or_a_total() {
        assert_eq!(
            Progress { done: 0, failed: 0, total: Some(5) }.caption(0.0),
            "0/5 done, 0 failed"
        );
        assert_eq!(
            Progress { done: 3, failed: 0, total: None }.caption(1.5),
            "3 done, 0 failed, 1.5/s"
        );
    }
}
