//! Digits, zones and declared types, in every language.

use thresher_data_plane::{Context, Map, Timestamp, Typed, Value, Zone};
use thresher_expression::Language::{Feel, Juel, Native};

use crate::{check, parse};

#[test]
fn v1_arithmetic_keeps_digits_and_scale() {
    check(
        Feel,
        r#"
        [19.90 * 3, 98765432109876543210 + 1, string(decimal(7, 2))] => [59.70, 98765432109876543211, "7.00"]
        [1 / 3, sqrt(2)] => [0.3333333333333333333333333333333333, 1.414213562373095048801688724209698]
        from json("[1234567890123456.78]") => [1234567890123456.78]
        number("0.12345678901234567890123456789012345") => fails: significant digits
    "#,
    );
}

#[test]
fn v3_a_declared_type_is_read_through_and_passed_on() {
    let typed = |text| Value::from(Typed::from_json("Object", Map::new(), text).unwrap());
    let variables = Map::from_iter([
        ("xs", typed("[1, 2]")),
        ("m", typed(r#"{"a": 5}"#)),
        ("n", typed("5")),
        ("yes", typed("true")),
    ]);
    for source in [
        "len(xs) == 2 and xs[1] == 2 and m.a == n and n + 1 > 5 and yes and has('xs[0]')",
        "sum([n, 1]) == 6 and flatten([xs]) == [1, 2] and len(distinct([n, 5])) == 1 and max([n, 1]) == 5",
        "${xs.size() == 2 && m.a == n && !empty m && xs.contains(1) && yes && xs[n - 5] == 1}",
        "=(for i in xs return i)[n - 3] = 2 and [m][a = n].a = [5] and n in [1..5] and sum(xs) = 3",
        "=some flag in [yes] satisfies flag",
        "yes",
    ] {
        assert_eq!(parse(source).test(&variables), Ok(true), "{source}");
    }
    let is_typed = |source| parse(source).evaluate(&variables).unwrap().as_typed().is_some();
    for source in
        ["xs", "${execution.getVariable('n')}", "=get or else(n, 1)", "=[n][1]", "{a: n}.a"]
    {
        assert!(is_typed(source), "{source}");
    }
    assert!(!is_typed("n + 0"));
}

#[test]
fn v4_a_time_keeps_its_offset_or_zone() {
    check(
        Feel,
        r#"
        [time("11:45:30+02:00").hour, @"10:00:00@Asia/Tokyo".timezone] => [11, "Asia/Tokyo"]
        date and time(date("2030-01-02"), time("17:00:00-08:00")) = @"2030-01-03T01:00:00Z" => true
        string(@"2030-10-27T02:30:00@Europe/Berlin" + @"PT1H") => "2030-10-27T02:30:00+01:00[Europe/Berlin]"
        date and time("2030-10-27T02:30:00+01:00[Europe/Berlin]") = @"2030-10-27T01:30:00Z" => true
        string(@"2030-03-30T10:00:00@Europe/Berlin" + @"P1M") => "2030-04-30T10:00:00@Europe/Berlin"
        date and time(@"2030-07-01T10:00:00", "Europe/Berlin").time offset => PT2H
        [@"10:00:00" = @"1970-01-01T10:00:00", @"10:00:00" - now(), @"P1D".years] => [false, null, null]
    "#,
    );
}

struct InTokyo;

impl Context for InTokyo {
    fn get(&self, _: &str) -> Option<Value> {
        None
    }

    fn now(&self) -> Option<Timestamp> {
        "2030-01-31T20:00:00Z".parse().ok()
    }

    fn zone(&self) -> Zone {
        "Asia/Tokyo".parse().unwrap()
    }
}

#[test]
fn v4_a_time_without_an_offset_is_in_the_engines_zone() {
    for source in [
        r#"=today() = @"2030-02-01" and now().hour = 5 and now() - @"2030-02-01T00:00:00" = @"PT5H""#,
        "now() == time('2030-02-01T05:00') and now() < time('2030-02-01') + duration('PT6H')",
        "${now() == '2030-02-01T05:00' && now() > '2030-02-01T04:00'}",
    ] {
        assert_eq!(parse(source).test(&InTokyo), Ok(true), "{source}");
    }
}

#[test]
fn v6_expressions_do_not_guess() {
    check(
        Feel,
        r#"
        [some i in [1, null] satisfies i > 5, every i in [1, null] satisfies i < 5] => [null, null]
        [some i in [null, 9] satisfies i > 5, every i in [null, 9] satisfies i < 5] => [true, false]
        [matches("Jörg", "^\p{L}+$"), matches("Ö", "ö", "i"), matches("٣", "\d")] => [true, true, false]
        matches("ab", "a(?=b)") => fails: look-around
    "#,
    );
    check(Juel, r"${['a.b'.matches('\\Qa.b\\E'), 'é'.matches('\\p{Alpha}')]} => [true, false]");
    check(
        Native,
        "flatten([[1, 2], null, [5]]) => fails: null among lists, at index 1
        [flatten([1, null]), flatten([[1, null]])] => [[1, null], [1, null]]",
    );
}
