use thresher_data_plane::*;

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

fn later(start: &str, by: &str) -> String {
    time(start).checked_add(by.parse().unwrap()).map_or("none".into(), |it| it.to_string())
}

#[test]
fn v4_a_time_is_written_with_the_offset_or_zone_that_it_was_given() {
    for text in [
        "2030-01-31T09:00:00+02:00",
        "2030-07-01T10:00:00.25+02:00[Europe/Berlin]",
        "2030-10-27T02:30:00+01:00[Europe/Berlin]",
        "1850-07-01T10:00:00+00:53:28[Europe/Berlin]",
        "1969-12-31T23:59:59.5Z",
        "11:45:30+02:00",
        "11:45:30Z",
        "11:00:00[Europe/Berlin]",
        "9999-12-31",
        "-0044-03-15",
        "999999999-12-31T23:59:59+01:00[Europe/Paris]",
    ] {
        assert_eq!(time(text).to_string(), text);
    }
    for (text, written) in [
        ("2030-07-01T10:00@europe/berlin", "2030-07-01T10:00:00+02:00[Europe/Berlin]"),
        ("2030-03-31T02:30:00[Europe/Berlin]", "2030-03-31T03:30:00+02:00[Europe/Berlin]"),
        ("2030-01-31T09:00:00.000+0100", "2030-01-31T09:00:00+01:00"),
        ("20300131T090000-0500", "2030-01-31T09:00:00-05:00"),
    ] {
        assert_eq!(time(text).to_string(), written);
    }
    for text in ["2030-02-29", "2030-01-01T10:00@Mars/Olympus", "1000000000-01-01", "25:00", ""] {
        assert!(text.parse::<Time>().is_err(), "{text}");
    }
}

#[test]
fn v4_a_date_at_a_time_of_day_has_the_offset_of_that_day() {
    let at = |date, of_day| time(date).at(time(of_day)).timestamp().to_string();
    assert_eq!(at("2030-01-02", "17:00:00-08:00"), "2030-01-03T01:00:00Z");
    assert_eq!(at("2030-07-02", "11:00:00@Europe/Berlin"), "2030-07-02T09:00:00Z");
}

#[test]
fn months_move_the_wall_clock_and_hours_the_instant() {
    assert_eq!(later("2030-01-31", "P1M"), "2030-02-28");
    let berlin = "2030-03-30T10:00:00@Europe/Berlin";
    assert_eq!(later(berlin, "P1M"), "2030-04-30T10:00:00+02:00[Europe/Berlin]");
    assert_eq!(later(berlin, "PT24H"), "2030-03-31T11:00:00+02:00[Europe/Berlin]");
    assert_eq!(later("23:00:00+02:00", "PT2H"), "01:00:00+02:00");
    assert_eq!(later("9999-12-31", "P1D"), "10000-01-01");
    assert_eq!(later("2000-02-29", "-P100000Y"), "-98000-02-29");
    assert_eq!(later("999999999-12-31", "P1D"), "none");
}

#[test]
fn durations_are_read_as_iso_8601_and_java_write_them() {
    for (text, written) in [
        ("-P1Y2M3DT4H5M6.5S", "-P1Y2M3DT4H5M6.5S"),
        ("P2W", "P14D"),
        ("PT1.5H", "PT1H30M"),
        ("PT-5M", "-PT5M"),
        ("P0Y", "P0M"),
        ("P0D", "PT0S"),
    ] {
        assert_eq!(text.parse::<Duration>().unwrap().to_string(), written);
    }
    for text in ["2 hours", "P", "PT", "P1DT", "P1H", "P1.5M", "P1D1Y", "P1M-1D", "P999999999Y"] {
        assert!(text.parse::<Duration>().is_err(), "{text}");
    }
}
