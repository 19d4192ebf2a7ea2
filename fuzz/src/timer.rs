//! Sets a text as each kind of timer, and lets it ring.

use thresher_data_plane::{Duration, Time, Timestamp, Zone};
use thresher_model::{Alarm, CronDialect, Formula, Timer, TimerKind};

/// Every ring must come after the last, or an instance would spin.
pub fn check(text: &str) {
    if let Ok(time) = text.parse::<Time>() {
        assert_eq!(time.to_string().parse(), Ok(time));
    }
    if let Ok(duration) = text.parse::<Duration>() {
        assert_eq!(duration.to_string().parse(), Ok(duration));
    }
    let today = Timestamp::from_second(1_900_000_000).expect("it is in range");
    for kind in [TimerKind::Date, TimerKind::Duration, TimerKind::Cycle] {
        let mut timer = Timer::new(kind, Formula::constant(text));
        // This zone has skipped a whole day.
        let apia = "Pacific/Apia".parse().expect("it is a zone");
        for (now, zone, cron) in [
            (today, Zone::UTC, CronDialect::Quartz),
            (Timestamp::constant(1_325_000_000, 0), apia, CronDialect::Spring),
            (Timestamp::MAX, apia, CronDialect::Unix),
        ] {
            timer.cron = cron;
            if let Ok(Some(alarm)) = timer.first(&text.into(), now, zone) {
                ring(alarm, now, zone);
            }
        }
    }
}

fn ring(mut alarm: Alarm, mut now: Timestamp, zone: Zone) {
    for seconds_late in [0, 1, 100_000_000] {
        let stored = rmp_serde::to_vec_named(&alarm).expect("an alarm can be stored");
        assert_eq!(rmp_serde::from_slice(&stored).ok().as_ref(), Some(&alarm));
        let late = std::time::Duration::from_secs(seconds_late);
        now = now.max(alarm.due()).checked_add(late).unwrap_or(Timestamp::MAX);
        let Some(next) = alarm.next(now, zone) else { return };
        assert!(next.due() > now, "{next:?} is not after {now}");
        alarm = next;
    }
}
