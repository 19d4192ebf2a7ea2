use thresher_expression::Language::{Feel, StandardFeel};
use thresher_expression::ParseErrorKind::{Syntax, UnknownFunction};

use crate::{assert_refused, check, parse, sample};

#[test]
fn q4_literals_names_and_contexts() {
    check(
        Feel,
        r#"
        =01 + .5 => 1.5
        = 2 + 3 * 2 ** 3 / 4 /* six */ // and no more => 8
        -2 ** 2 + 2 ** -1 => 4.5
        1.1 ** 2 => 1.21
        "a" + name => "aAda"
        ="${x}" => "${x}"
        Service Level = "gold" and `Service Level` != "" => true
        Current Status.first name => "Bo"
        {a: x, "b c": a + 1, d e: {f: b c * 2}} => {"a": 3, "b c": 4, "d e": {"f": 8}}
        [{x: 1, y: x}.y, x] => [1, 3]
        {in: 1, some: 2, r: some + 1}.r => 3
        if x > 5 then "a" else if x > 2 then "b" else "c" => "b"
        1 + if yes then 1 else 2 => 2
        if yes then 1 => refused: expected `else`
        x == 3 => refused: expected a value
        not yes => refused: `(` after `not`
    "#,
    );
}

#[test]
fn q4_what_is_missing_or_does_not_fit_is_null() {
    check(
        Feel,
        r#"
        [missing, missing.a, order.total, x.y, xs[0], xs[4], missing[1]] => [null, null, null, null, null, null, null]
        [1 + "a", 1 / 0, missing > 1, 1 = "1", not(1), upper case(1)] => [null, null, null, null, null, null]
        [missing = null, x = null, x != null] => [true, false, true]
        [yes and null, no and null, null and no, null or yes, no or 1] => [null, false, false, true, null]
        if missing then 1 else 2 => 2
        [is defined(x), is defined(missing), get or else(missing, 1)] => [true, false, 1]
        for i in missing return i => null
        assert(x, x > 1) => 3
        assert(missing, missing != null, "no order") => fails: no order
    "#,
    );
    assert_eq!(parse("=missing > 1").test(&sample()), Ok(false));
    assert!(parse("=name").test(&sample()).is_err());
}

#[test]
fn q4_indexes_filters_and_projections() {
    check(
        Feel,
        r#"
        [xs[1], xs[-1], xs[x - 1], xs[x], x[1]] => [1, 3, 2, 3, 3]
        xs[item > 1] => [2, 3]
        xs[even(item)][1] => 2
        order.lines[qty > 0] => [{"qty": 2, "sku": "A"}]
        order.lines[item.qty < x].sku => ["A", "B"]
        order.lines.price => [null, null]
        [{on: true, n: 1}, {on: false, n: 2}][on].n => [1]
        [xs[true], xs[false], none[item > 1]] => [[1, 2, 3], [], []]
        [[1, 2], [3]][count(item[item > 2]) > 0] => [[3]]
    "#,
    );
}

#[test]
fn q4_ranges_and_tests() {
    check(
        Feel,
        r#"
        [x in [1..3], x in [1..3), x in (3..5], x in ]2..4[, x in [1..3[] => [true, false, false, true, false]
        x in [1..4[ and yes => true
        [x in (1, 2), x in (< 2, >= 3), x in xs, x in 3, x in > 3] => [false, true, true, true, false]
        [x in ([0..1], (2..4)), name in ("Ada", 1), name in [1..2]] => [true, true, null]
        x between 1 and 1 + 2 and no => false
        [x between 4 and 5, "b" between "a" and "c"] => [false, true]
        [[1..5).end, [1..5).end included] => [5, false]
        [x instance of number, name instance of number, xs instance of list] => [true, false, true]
        [null instance of Any, now() instance of date and time, today() instance of date and yes] => [false, true, true]
        [before(point: 1, range: [2..5]), before(range: [2..5], point: 1), during(range: [1..5], point: 2)] => [true, false, true]
        [before(1, [1..5]), before(1, (1..5]), after([6..7], 5), meets([1..5], [5..9])] => [false, true, true, true]
        [met by([5..9], [1..5)), overlaps([1..5], [5..9]), overlaps([1..5), [5..9])] => [false, true, false]
        [overlaps before([1..5], [3..8]), overlaps after([1..5], [3..8])] => [true, false]
        [during(5, [1..5)), includes([1..9], [2..3]), starts(1, [1..5]), started by((1..5], 1)] => [false, true, true, false]
        [finishes([3..5], [1..5]), finished by([1..5], 5), coincides([1..5], (1..5])] => [true, true, false]
    "#,
    );
}

#[test]
fn q4_loops_and_quantifiers() {
    check(
        Feel,
        r#"
        for i in 1..x return i * i => [1, 4, 9]
        for i in 2..0 return i => [2, 1, 0]
        for i in [1..3) return i => [1, 2]
        for a in words, b in 1..2 return a + string(b) => ["a1", "a2", "b1", "b2"]
        for row in [[1, 2], [3]], cell in row return cell => [1, 2, 3]
        for i in 1..6 return if i < 3 then 1 else partial[-1] + partial[-2] => [1, 1, 2, 3, 5, 8]
        some line in order.lines satisfies line.qty = 0 => true
        every line in order.lines satisfies line.qty > 0 => false
        [some i in none satisfies true, every i in none satisfies false] => [false, true]
        some a in xs, b in xs satisfies a * b = 6 => true
    "#,
    );
}

#[test]
fn q4_list_functions() {
    check(
        Feel,
        r#"
        [count(xs), is empty(none), list contains(xs, 2), index of([1, 2, 1], 1)] => [3, true, true, [1, 3]]
        [min(xs), max(1, 9), sum(xs), product(2, 3), mean(xs), sum(none)] => [1, 9, 6, 6, 2, null]
        mode(1, null, 1) => null
        [median(8, 2, 5, 3), stddev(2, 4, 6), mode(6, 1, 6, 1, 2)] => [4, 2, [1, 6]]
        [all([true, null]), all(false, null), any([null, true]), all(none), or(none)] => [null, false, true, true, false]
        [sublist(xs, 2), sublist(xs, -2, 1), sublist(none, 1)] => [[2, 3], [2], []]
        [append(none, 1, 2), concatenate(xs, words), reverse(xs)] => [[1, 2], [1, 2, 3, "a", "b"], [3, 2, 1]]
        [insert before(xs, 1, 0), remove(xs, 2), list replace(xs, -1, 9), remove(xs, 4)] => [[0, 1, 2, 3], [1, 3], [1, 2, 9], null]
        [union([1, 2], [2, 3]), distinct values([2, 1, 2]), duplicate values([1, 2, 1])] => [[1, 2, 3], [2, 1], [1]]
        [flatten([[1, [2]], 3]), partition(xs, 2)] => [[1, 2, 3], [[1, 2], [3]]]
        sort(order.lines, function(a, b) a.qty < b.qty).sku => ["B", "A"]
        sort(list: [2, 5, 1, 4, 3], precedes: function(a, b) a > b) => [5, 4, 3, 2, 1]
        [sort(["b", "a"]), count(sort(xs, function(a, b) true))] => [["a", "b"], 3]
    "#,
    );
}

#[test]
fn q4_string_functions() {
    check(
        Feel,
        r#"
        [substring("héllo", 2, 3), substring("hello", -2), substring("a", 5)] => ["éll", "lo", ""]
        substring(start position: 2, string: name) => "da"
        [substring before("a-b", "-"), substring after("a-b", "-"), substring after("a", "-")] => ["a", "b", ""]
        [string length("né"), upper case(name), lower case(name), trim(" a ")] => [2, "ADA", "ada", "a"]
        [contains(name, "d"), starts with(name, "d"), ends with(name, "a"), is blank(" ")] => [true, false, true, true]
        [matches(name, "^a"), matches(name, "^a", "i"), matches(name, "(")] => [false, true, null]
        replace("ab", "(?<x>a)", "$" + "{x}$" + "{x}") => "aab"
        replace("0123", "(\d)(\d)", "$2x$1") => "1x03x2"
        [split("a; b;", ";\s*"), split("a,,b", ","), extract("a1 b22", "\d+")] => [["a", "b", ""], ["a", "", "b"], ["1", "22"]]
        [string join(["a", null, "b"]), string join(words, ", ", "<", ">"), string join(xs)] => ["ab", "<a, b>", null]
        [string(1.50), string(yes), string(null), string(today())] => ["1.50", "true", null, "2030-01-31"]
        [to base64("né"), from base64("bsOp")] => ["bsOp", "né"]
        [to json({a: [1]}), from json("[0.1, null]"), from json("{")] => ["{\"a\":[1]}", [0.1, null], null]
    "#,
    );
}

#[test]
fn q4_number_and_context_functions() {
    check(
        Feel,
        r#"
        [decimal(1 / 3, 2), decimal(2.5, 0), decimal(1250, -2), floor(-1.56, 1), ceiling(1.1)] => [0.33, 2, 1200, -1.6, 2]
        [round up(-5.1, 0), round down(5.9, 0), round half up(5.5, 0), round half down(5.5, 0)] => [-6, 5, 6, 5]
        [abs(-1), modulo(-12, 5), modulo(12, -5), sqrt(16), sqrt(-1), log(1), exp(0)] => [1, 3, -3, 4, null, 0, 1]
        [odd(x), even(x), number("1.000,5", ".", ","), number(name)] => [true, false, 1000.5, null]
        [get value(order, "id"), get value({a: {b: 1}}, ["a", "b"]), get value(order, "z")] => ["o-1", 1, null]
        get entries({a: 1}) => [{"key": "a", "value": 1}]
        context([{key: "a", value: 1}]) => {"a": 1}
        context put({a: {b: 1}}, ["a", "c"], 2) => {"a": {"b": 1, "c": 2}}
        context put(value: 2, context: {}, key: "a") => {"a": 2}
        [context merge([{a: 1}, {a: 2}]), context merge({a: 1}, {b: 2})] => [{"a": 2}, {"a": 1, "b": 2}]
    "#,
    );
}

#[test]
fn q4_dates_times_and_durations() {
    check(
        Feel,
        r#"
        [today(), date(now()), date(2030, 2, 28), date(2030, 2, 30), date("x")] => [2030-01-31, 2030-01-31, 2030-02-28, null, null]
        [@"2030-01-31" + @"P1M", date("2030-03-01") - date("2030-02-01")] => [2030-02-28, P28D]
        [time("10:30:00"), time(10, 30, 0, @"PT1H"), @"10:30:00+02:00", time(now())] => [10:30:00, 10:30:00+01:00, 10:30:00+02:00, 09:00:00Z]
        date and time(today(), time("10:00:00")) => 2030-01-31T10:00:00
        date and time("2030-07-01T10:00:00@Europe/Berlin") => 2030-07-01T10:00:00+02:00[Europe/Berlin]
        [date and time(now(), "Asia/Tokyo").hour, date and time(now(), "-02:00").hour] => [18, 7]
        [now().year, now().weekday, @"P1DT2H".hours, @"P14M".years] => [2030, 4, 2, 1]
        @"2030-01-01T00:00:00+01:00".time offset => PT1H
        [duration("PT1H") * 2, @"P1Y" / 4, -@"PT1M", abs(@"-PT1M")] => [PT2H, P3M, -PT1M, PT1M]
        years and months duration(date("2028-11-30"), today()) => P1Y2M
        [day of week(today()), month of year(now()), day of year(today()), week of year(today())] => ["Thursday", "January", 31, 5]
        last day of month(date("2032-02-01")) => 2032-02-29
        today() in [@"2030-01-01"..@"2030-12-31"] and now() - @"PT1H" < now() => true
        @"tomorrow" => refused: `tomorrow` is not
    "#,
    );
}

#[test]
fn q4_a_function_that_we_lack_is_refused_by_name() {
    assert_refused(Feel, "=uuid()", UnknownFunction, "uuid");
    assert_refused(Feel, "=yes and random number() > 0.5", UnknownFunction, "random number");
    assert_refused(Feel, "=if no then my sum(xs) else 1", UnknownFunction, "my sum");
}

#[test]
fn q4_arguments_that_do_not_fit_are_refused() {
    for source in ["=substring(name)", "=substring(string: name, from: 1)", "=substring(length: 1)"]
    {
        assert_refused(Feel, source, Syntax, "substring");
    }
}

#[test]
fn functions_are_values() {
    check(
        Feel,
        r#"
        {twice: function(a) a * 2, r: twice(x)}.r => 6
        {adder: function(a) function(b) a + b, r: adder(1)(2)}.r => 3
        {f: function(n) if n = 0 then 1 else n * f(n - 1), r: f(25)}.r => 15511210043330985984000000
        (function(a, b) a - b)(b: 1, a: 5) => 4
        for f in (for i in 1..2 return function() i) return f() => [1, 2]
        [(function(a: number) a)("1"), (function(a) a)(1, 2), 1(2)] => [null, null, null]
        {count: 2, r: count(xs) + count}.r => 5
        {count: function(a) 0, r: count(xs)}.r => 0
        list replace(xs, function(item, new) item < new, 2) => [2, 2, 3]
        sort(xs, function(a, b) a.missing < b.missing) => null
        {f: function(a) a} => fails: has a function in it
        {f: function(n) f(n + 1), r: f(0)}.r => fails: limit of 512 levels
        count(for i in 1..1e12 return 1) => fails: limit
    "#,
    );
    assert_eq!(parse("={f: function(a) a + x, r: f(y)}.r").reads().unwrap(), ["x", "y"]);
}

/// Three quarters of the stack that a thread has by default, in a build without optimisation.
#[test]
fn endless_recursion_of_any_shape_fits_a_small_stack() {
    let run = || {
        for body in [
            "f(n)",
            "[n][f(n)]",
            "[n][f(item) = 1]",
            "for i in [n], j in [i] return f(j)",
            "{a: [abs(f(n))]}",
            "sort([1, 2], function(a, b) f(a))",
            "list replace([1], function(a, b) f(a), 1)",
        ] {
            let error =
                parse(&format!("={{f: function(n) {body}, r: f(0)}}.r")).evaluate(&sample());
            assert!(error.unwrap_err().to_string().contains("512 levels"), "{body}");
        }
    };
    std::thread::Builder::new().stack_size(3 << 19).spawn(run).unwrap().join().unwrap();
}

#[test]
fn ranges_and_types_are_of_their_own() {
    check(
        Feel,
        r#"
        [[1..5), < 3, != "a", range("(1..2]")] => [[1..5), < 3, != "a", (1..2]]
        [[1..5] instance of range<number>, [1..5] instance of context] => [true, false]
        [xs instance of list<string>, order instance of context<id: string>] => [false, true]
        {start: 1, "start included": true, end: 5, "end included": true} instance of range => false
        for day in @"2030-02-27"..@"2030-03-01" return day.day => [27, 28, 1]
        [is(@"P0M", @"PT0S"), is(@"10:00:00Z", @"11:00:00+01:00"), is(1, 1.0)] => [false, false, true]
        [cycle(2, @"PT1H"), decimal(2.5, 0, "HALF_UP"), duration("PT-5M")] => ["R2/PT1H", 3, -PT5M]
    "#,
    );
}

#[test]
fn the_standard_is_stricter_than_camunda_and_converts_lists_of_one() {
    let sources = [
        (r#"time("10:30")"#, "10:30:00", "null"),
        (r#"@"P1Y" + @"P1D""#, "P1Y1D", "null"),
        (r#"today() < now()"#, "true", "null"),
        (r#"upper case(["a"])"#, "null", r#""A""#),
        ("count(x)", "null", "1"),
        ("for i in [2..1] return i", "[2, 1]", "null"),
        ("{a-b: 1, a: 5, b: 2, r: a-b}.r", "3", "1"),
        ("(function(f) f(-1))(abs)", "null", "1"),
    ];
    for (source, camunda, standard) in sources {
        check(Feel, &format!("{source} => {camunda}"));
        check(StandardFeel, &format!("{source} => {standard}"));
    }
}
