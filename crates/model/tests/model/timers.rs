use thresher_data_plane::{Timestamp, Zone};
use thresher_model::{CronDialect, Formula, Timer, TimerKind};

/// A Tuesday.
const NOW: &str = "2030-01-01T00:10:00Z";

/// The first rings, without the parts that most share.
fn rings_from(now: &str, timer: &Timer, zone: &str) -> String {
    let (now, zone): (Timestamp, Zone) = (now.parse().unwrap(), zone.parse().unwrap());
    let first = timer.first(timer.formula.as_constant().unwrap(), now, zone).unwrap();
    let alarms = std::iter::successors(first, |alarm| alarm.next(alarm.due(), zone));
    let shown =
        alarms.take(3).map(|it| it.due().to_string().replace("2030-", "").replace(":00Z", ""));
    shown.collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn check(dialect: CronDialect, table: &[(&str, &str)]) {
    for (cycle, wanted) in table {
        let mut timer = Timer::every(cycle);
        timer.cron = dialect;
        assert_eq!(rings_from(NOW, &timer, "UTC"), *wanted, "{cycle}");
    }
}

#[test]
fn e8_intervals_ring_as_written() {
    check(
        CronDialect::Unix,
        &[
            ("R2/PT1H", "01-01T01:10 01-01T02:10"),
            ("R0/PT1H", ""),
            ("R3/2030-01-01T00:00:00Z/PT1H", "01-01T01:00 01-01T02:00"),
            ("R/PT1H/2030-01-01T02:00:00Z", "01-01T01:10"),
            ("R2/2030-01-02T00:00Z/2030-01-02T06:00Z", "01-02T00:00 01-02T06:00"),
            ("R/2030-01-31T09:00:00Z/P1M", "01-31T09:00 02-28T09:00 03-31T09:00"),
        ],
    );
}

#[test]
fn v4_a_cycle_with_a_zone_follows_summer_time() {
    check(
        CronDialect::Unix,
        &[
            ("R/2030-03-30T10:00+01:00[Europe/Berlin]/P1D", "03-30T09:00 03-31T08:00 04-01T08:00"),
            ("R/2030-03-30T02:30@Europe/Berlin/P1D", "03-30T01:30 03-31T01:30 04-01T00:30"),
            ("R/2030-03-30T10:00@Europe/Berlin/PT24H", "03-30T09:00 03-31T09:00 04-01T09:00"),
            ("R/2030-03-30T10:00+01:00/P1D", "03-30T09:00 03-31T09:00 04-01T09:00"),
            ("R1/2030-01-02T10:00@America/Phoenix/P1D", "01-02T17:00"),
        ],
    );
}

#[test]
fn v4_the_engines_zone_is_that_of_cron_and_of_times_without_an_offset() {
    let (spring, autumn) = ("2030-03-30T00:00:00Z", "2030-10-26T23:45:00Z");
    let date = Timer::new(TimerKind::Date, Formula::constant("2030-07-01T09:00"));
    for (now, timer, wanted) in [
        (spring, Timer::every("0 9 * * *"), "03-30T08:00 03-31T07:00 04-01T07:00"),
        (spring, Timer::every("30 2 * * *"), "03-30T01:30 03-31T01:30 04-01T00:30"),
        (autumn, Timer::every("30 2 * * *"), "10-27T00:30 10-28T01:30 10-29T01:30"),
        (autumn, Timer::every("30 * * * *"), "10-27T00:30 10-27T01:30 10-27T02:30"),
        (spring, Timer::after("P2D"), "03-31T23:00"),
        (spring, Timer::after("PT48H"), "04-01T00:00"),
        (spring, date, "07-01T07:00"),
    ] {
        assert_eq!(rings_from(now, &timer, "Europe/Berlin"), wanted, "{timer:?}");
    }
}

#[test]
fn v5_cron_means_what_its_engine_meant() {
    check(
        CronDialect::Unix,
        &[
            ("0 0/20 * * * ?", "01-01T00:20 01-01T00:40 01-01T01:00"),
            ("0 9 * * 2", "01-01T09:00 01-08T09:00 01-15T09:00"),
            ("0 9 * * sat-mon", "01-05T09:00 01-06T09:00 01-07T09:00"),
            ("0 9 * * 6-7", "01-05T09:00 01-06T09:00 01-12T09:00"),
            ("0 0 22-2/2 * * ?", "01-01T02:00 01-01T22:00 01-02T00:00"),
            ("0 0 9 L-3 * ?", "01-28T09:00 02-25T09:00 03-28T09:00"),
            ("0 0 9 LW MAR,AUG ?", "03-29T09:00 08-30T09:00 2031-03-31T09:00"),
            ("0 0 9 1W 6,9 ? 2030", "06-03T09:00 09-02T09:00"),
            ("0 0 9 13 * FRI", "01-04T09:00 01-11T09:00 01-13T09:00"),
            ("0 0 29 2 *", "2032-02-29T00:00 2036-02-29T00:00 2040-02-29T00:00"),
            ("@monthly", "02-01T00:00 03-01T00:00 04-01T00:00"),
        ],
    );
    check(
        CronDialect::Quartz,
        &[
            ("0 0 9 ? * 2", "01-07T09:00 01-14T09:00 01-21T09:00"),
            ("0 0 9 ? * 7-1", "01-05T09:00 01-06T09:00 01-12T09:00"),
            ("0 0 9 ? * 6L", "01-25T09:00 02-22T09:00 03-29T09:00"),
            ("0 0 9 ? * 2#2", "01-14T09:00 02-11T09:00 03-11T09:00"),
        ],
    );
    check(
        CronDialect::Spring,
        &[
            ("0 0 9 13 * FRI", "09-13T09:00 12-13T09:00 2031-06-13T09:00"),
            ("0 0 9 * * */2", "01-02T09:00 01-04T09:00 01-06T09:00"),
            ("0 0 9 * * 4/3", "01-03T09:00 01-06T09:00 01-10T09:00"),
        ],
    );
}

#[test]
fn v5_a_bounded_cycle_in_the_past_rings_once_at_once() {
    let cycles = ["R3/2022-04-27T17:20Z/PT10M", "R/P1D/2022-01-01T00:00Z", "0 0 9 1 1 ? 2022"];
    check(CronDialect::Unix, &cycles.map(|cycle| (cycle, "01-01T00:10")));
}

#[test]
fn v5_a_cycle_that_can_never_ring_is_known() {
    for cycle in ["0 0 9 30 2 ?", "0 0 9 29 2 ? 2031", "0 0 9 1 * +MON#2", "R0/PT1H"] {
        assert!(Timer::every(cycle).never_rings(), "{cycle}");
    }
    assert!(!Timer::every("0 0 9 29 2 +MON").never_rings());
}

#[test]
fn e8_missed_rings_count_once() {
    let (timer, now) = (Timer::every("R/PT1H"), NOW.parse().unwrap());
    let alarm = timer.first(&"R/PT1H".into(), now, Zone::UTC).unwrap().unwrap();
    let next = alarm.next("2030-01-01T07:30:00Z".parse().unwrap(), Zone::UTC).unwrap();
    assert_eq!(next.due().to_string(), "2030-01-01T08:10:00Z");
}

#[test]
fn a_cycle_that_would_spin_or_is_garbled_is_refused() {
    let now = NOW.parse().unwrap();
    for cycle in
        ["R/PT0S", "R/-PT1H", "R/-P1D", "Rx/PT1H", "R/", "PT1H", "", "*/0 * * * *", "0 24 * * *"]
    {
        assert!(Timer::every(cycle).first(&cycle.into(), now, Zone::UTC).is_err(), "{cycle}");
    }
}
