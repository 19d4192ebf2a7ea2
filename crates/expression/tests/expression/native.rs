use thresher_data_plane::{Context, Map, Name, Value};
use thresher_expression::Language::Native;
use thresher_expression::{Expression, ParseErrorKind};

use crate::{assert_refused, check, parse, sample};

#[test]
fn q1_numbers_are_exact() {
    check(
        Native,
        r#"
        0.1 + 0.2 == 0.3 => true
        9007199254740993 + 2 => 9007199254740995
        9223372036854775807 + 1 => 9223372036854775808
        -9223372036854775808 => -9223372036854775808
        7 / 2 => 3.5
        xs[4 / 2] => 3
        1.50 == 1.5 => true
        -7 % 3 => -1
        1e3 + .5 => 1000.5
        1.7976931348623157e308 => 1.7976931348623157e308
        1e6144 * 10 => fails: out of range
        1e9999 => refused: outside the range
        1 / 0 => fails: divide by zero
        1 % 0 => fails: divide by zero
    "#,
    );
}

#[test]
fn q1_times_and_durations_are_values() {
    check(
        Native,
        r#"
        now() => 2030-01-31T09:00:00Z
        now() + duration("P1M") => 2030-02-28T09:00:00Z
        now() - time("2030-01-30T08:00:00Z") => P1DT1H
        time("2030-01-31T10:00:00+01:00") == now() => true
        time("2030-01-01") + duration("PT2H") => 2030-01-01T02:00:00Z
        time("2030-01-01") - duration("P1D") => 2029-12-31
        duration("PT1H") * 1.5 > duration("PT89M") => true
        duration("P1D") / duration("PT6H") => 4
        time("soon") => fails: `soon` is not an ISO 8601 time
        now() < "2031-01-01" => fails: cannot compare a time with text
    "#,
    );
    let error = parse("now()").evaluate(&Map::new()).unwrap_err();
    assert!(error.to_string().contains("needs a clock"));
}

#[test]
fn q2_operators_bind_in_the_usual_order() {
    check(
        Native,
        r#"
        1 + 2 * 3 - -1 => 8
        (1 + 2) * 3 => 9
        10 - 3 - 2 => 5
        yes or no and no => true
        not x > 5 and yes => true
        !no && (no || yes) => true
        x < 2 ? "low" : x < 4 ? "mid" : "high" => "mid"
        yes ? no ? 1 : 2 : 3 => 2
        no and missing => false
        yes or missing => true
        yes ? 1 : missing => 1
        "a" < "b" => true
        name + ' L' => "Ada L"
        xs + [4] => [1, 2, 3, 4]
        nothing == nil and x != null => true
        [1, [2]] == [1, [2]] => true
        notes => fails: `notes` is not set
    "#,
    );
}

#[test]
fn q2_literals_and_paths() {
    check(
        Native,
        r#"
        [x, "a", nil, ] => [3, "a", null]
        {b: x, "a b": {}} => {"a b": {}, "b": 3}
        {x: 1, y: x}.y => 3
        "a\n\"\u00e9\uD83D\uDE00\d" => "a\n\"é😀\\d"
        order.lines[x - 2].sku => "B"
        order["id"] => "o-1"
        order["i" + "d"] => "o-1"
        `Service Level` => "gold"
        xs[3] => fails: a list of length 3 has no index 3
        xs[-1] => fails: no index -1
        xs[half] => fails: no index 0.5
        x.y => fails: cannot read `y` from a number
    "#,
    );
}

#[test]
fn q2_functions() {
    check(
        Native,
        r#"
        [len(xs), len("né"), len(order)] => [3, 2, 3]
        [has("order.lines[1].sku"), has("order.note"), has("Service Level")] => [true, true, true]
        [has("order.total"), has("xs[3]"), has("x.y"), has("missing.a")] => [false, false, false, false]
        has('Current Status["first name"]') => true
        [contains(name, "d"), contains(xs, 4), contains(order, "id")] => [true, false, true]
        [sum(xs), sum(none), sum(1, half), min(xs), max(1, 5, 2), max(words)] => [6, 0, 1.5, 1, 5, "b"]
        append(xs, [4]) => [1, 2, 3, [4]]
        chunks(xs, 2) => [[1, 2], [3]]
        chunks(none, 2) => []
        flatten([[1], 2, [[3]], []]) => [1, 2, [3]]
        [string(x), string(name), string(xs), number("1.50")] => ["3", "Ada", "[1, 2, 3]", 1.50]
        [abs(-2), floor(-1.5), ceil(1.2), round(2.5), round(1.234, 2)] => [2, -2, 2, 3, 1.23]
        [range(3), range(2, 4), slice(xs, 1), slice(xs, 0, 9)] => [[0, 1, 2], [2, 3], [2, 3], [1, 2, 3]]
        [sort([3, 1, 2]), reverse(words), distinct([1, 1.0, "1"])] => [[1, 2, 3], ["b", "a"], [1, "1"]]
        [keys({a: 1}), values({a: 1}), merge({a: 1}, {a: 2})] => [["a"], [1], {"a": 2}]
        [join(words, "-"), split("a.b", "."), replace("a.b", ".", "")] => ["a-b", ["a", "b"], "ab"]
        [lower(name), upper(name), trim(" a ")] => ["ada", "ADA", "a"]
        [startsWith(name, "A"), endsWith(name, "A"), matches(digits, "^\d+$")] => [true, false, true]
        chunks(xs, 0) => fails: `chunks` needs a whole number from 1 up as `size`, but got the number 0
        min(none) => fails: empty list
        number(name) => fails: cannot read "Ada" as a number
        len(1, 2) => refused: `len(value)`
    "#,
    );
    assert_refused(Native, "1 + size(xs)", ParseErrorKind::UnknownFunction, "size");
}

#[test]
fn q2_nothing_is_coerced() {
    check(
        Native,
        r#"
        digits + 1 => fails: `+` cannot take text and a number
        digits > 1 => fails: cannot compare text with a number
        digits == 42 => false
        nothing + 1 => fails: null and a number
        x and yes => fails: `and` needs a boolean, but got a number
        not name => fails: cannot take text
        x ? 1 : 2 => fails: needs a boolean
        sum(words) => fails: needs numbers, but got text
        order[0] => fails: an index that is a number
    "#,
    );
    assert!(parse("nothing").test(&sample()).unwrap_err().to_string().contains("but got null"));
}

#[test]
fn q2_an_unset_name_is_an_error_that_names_it() {
    for (source, message) in [
        ("1 + total", "`total` is not set"),
        ("order.total.net", "`order.total` is not set"),
        ("order.lines[0].price", "the map has no key `price`"),
        ("RUNTIME.ITERATIONS.other", "`RUNTIME.ITERATIONS.other` is not set"),
    ] {
        let error = parse(source).evaluate(&sample()).unwrap_err();
        assert_eq!((error.to_string().as_str(), error.is_unset()), (message, true));
    }
    assert!(!parse("1 / 0").evaluate(&sample()).unwrap_err().is_unset());
}

#[test]
fn q2_a_syntax_error_has_its_place() {
    for (source, offset) in
        [("", 0), ("x +", 3), ("é é", 3), ("[1 2]", 3), ("x + 'a", 4), ("x = 1", 4)]
    {
        let error = Expression::parse(source).unwrap_err();
        assert_eq!((error.kind(), error.offset()), (ParseErrorKind::Syntax, offset), "{source}");
    }
}

#[test]
fn a5_a_source_is_asked_for_the_whole_path() {
    struct OneLeaf;
    impl Context for OneLeaf {
        fn get(&self, _: &str) -> Option<Value> {
            None
        }
        fn source(&self, name: &str, path: &[Name]) -> Option<Value> {
            assert_eq!((name, path.join("/").as_str()), ("R", "a/b c"));
            Some(true.into())
        }
    }
    for source in ["R.a['b c']", "has('R.a.b c')", "${R.a['b c']}", "=R.a.b c"] {
        assert_eq!(parse(source).test(&OneLeaf), Ok(true));
    }
    check(
        Native,
        r#"
        RUNTIME.ITERATIONS.review.completed => 2
        RUNTIME.OWNERS[string(loopCounter)] => "zoe"
        [has("RUNTIME.L[0]"), has("RUNTIME.L[1]"), has("RUNTIME.OWNERS.0")] => [true, false, true]
        ${RUNTIME.ITERATIONS.other} => null
        =RUNTIME.STARTED_AT.year => 2030
    "#,
    );
}
