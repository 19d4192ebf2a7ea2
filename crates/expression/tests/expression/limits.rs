use thresher_data_plane::{List, Map, PagedList, Value};
use thresher_expression::Language::{Feel, Juel, Native};
use thresher_expression::{
    Expression, MAX_ITEMS, MAX_NESTING, MAX_SOURCE_BYTES, MAX_TEXT_BYTES, MAX_WORK, ParseErrorKind,
};

use crate::{check, parse, sample};

fn refusal(source: &str) -> Option<ParseErrorKind> {
    Expression::parse(source).err().map(|error| error.kind())
}

#[test]
fn a_source_has_a_longest_length() {
    let source = format!("'{}'", "a".repeat(MAX_SOURCE_BYTES - 2));
    assert_eq!(refusal(&source), None);
    assert_eq!(refusal(&(source + " ")), Some(ParseErrorKind::Limit));
}

/// Tests run on threads with the stack that tokio gives its workers.
#[test]
fn nesting_works_up_to_its_limit_and_is_refused_beyond() {
    for (start, open, close, end) in [
        ("", "(", ")", ""),
        ("", "[", "]", ""),
        ("", "-", "", ""),
        ("", "no or yes and 1 == 2 < 3 + 4 * abs(", ")", ""),
        ("${", "no or yes and 1 == 2 < 3 += 4 + 5 * xs.get(", ")", "}"),
        ("=", "no or yes and 1 = 2 + 3 * 4 ** abs(", ")", ""),
        ("=", "for i in [1] return ", "", ""),
        ("=", "{a: ", "}", ""),
        ("=", "x in (", ")", ""),
    ] {
        let nested = |depth| format!("{start}{}x{}{end}", open.repeat(depth), close.repeat(depth));
        let deepest = parse(&nested(MAX_NESTING - 1)).evaluate(&sample());
        assert!(!deepest.is_err_and(|error| error.to_string().contains("limit")), "{open}");
        assert_eq!(refusal(&nested(MAX_NESTING + 1)), Some(ParseErrorKind::Limit), "{open}");
        assert_eq!(refusal(&nested(2000)), Some(ParseErrorKind::Limit), "{open}");
    }
    let domains = format!("=for {}i in xs return 1", "i in xs, ".repeat(2000));
    assert_eq!(refusal(&domains), Some(ParseErrorKind::Limit));
}

#[test]
fn a_long_chain_is_not_nesting() {
    for (start, link, end, wanted) in [
        ("0", " + 1", "", "10000"),
        ("no", " or no", " or yes", "true"),
        ("", "no ? 1 : ", "2", "2"),
        ("${name", ".trim()", "}", "Ada"),
        ("=", "if no then 1 else ", "2", "2"),
        ("=xs", "[item > 2]", "", "[3]"),
    ] {
        let value = parse(&format!("{start}{}{end}", link.repeat(10_000))).evaluate(&sample());
        assert_eq!(value.unwrap().to_string(), wanted);
    }
}

#[test]
fn parts_built_too_deeply_fail_by_name() {
    let deep = (0..10_000).fold(parse("x"), |inner, _| Expression::list([inner]));
    assert!(deep.evaluate(&sample()).unwrap_err().to_string().contains("nests deeper"));
}

#[test]
fn results_have_a_largest_size() {
    check(
        Native,
        r#"
        range(1000000000000) => fails: limit of 16000000 items
        =for i in 1..9223372036854775807 return i => fails: limit of 16000000 items
        ${name.repeat(9223372036854775807)} => fails: limit of 67108864 bytes
        ${'a'.repeat(100000).replace('a', 'b'.repeat(100000))} => fails: limit of 67108864 bytes
        =for i in 1..99 return if i = 1 then "ab" else partial[-1] + partial[-1] => fails: limit of 67108864 bytes
        =for i in 1..99 return [partial[-1], partial[-1]] => fails: larger than the limit
        =for i in 1..200 return [partial[-1]] => fails: nests deeper
        matches(name, "(a{1000}){1000}") => fails: compiles to more than
    "#,
    );
}

#[test]
fn texts_and_lists_are_built_right_up_to_their_limits() {
    let size = |source: String| parse(&source).evaluate(&sample()).map_err(|it| it.to_string());
    let text = |bytes| size(format!("${{'a'.repeat({bytes}).isEmpty()}}"));
    assert_eq!(text(MAX_TEXT_BYTES), Ok(false.into()));
    assert!(text(MAX_TEXT_BYTES + 1).unwrap_err().contains("limit of 67108864 bytes"));
    let list = |items| size(format!("len(range({items}))"));
    assert_eq!(list(MAX_ITEMS), Ok(MAX_ITEMS.into()));
    assert!(list(MAX_ITEMS + 1).unwrap_err().contains("limit of 16000000 items"));
}

#[test]
fn work_is_done_up_to_its_limit() {
    // Each search costs a million steps, and a few more.
    let variables = Map::from_iter([("text", "a".repeat(8_000_000))]);
    let search = |times| {
        parse(&format!("=some i in 1..{times} satisfies contains(text, \"b\")"))
            .evaluate(&variables)
    };
    assert_eq!(search(MAX_WORK / 1_000_000 - 1), Ok(false.into()));
    assert!(search(MAX_WORK / 1_000_000).unwrap_err().to_string().contains("60000000 steps"));
}

#[test]
fn work_is_limited_even_where_feel_answers_null() {
    let variables = Map::from_iter([("text", "a".repeat(8_000_000))]);
    for source in [
        "=some i in 1..9223372036854775807, j in 1..9 satisfies contains(text, \"b\")",
        "=matches(text, \"(a?){500}b\")",
    ] {
        let error = parse(source).or_null().evaluate(&variables).unwrap_err();
        assert!(error.to_string().contains("steps"), "{error}");
    }
}

#[test]
fn lists_of_millions_are_within_the_limits() {
    let variables = Map::from_iter([("xs", (0..2_000_000).collect::<List>())]);
    for (source, wanted) in [
        ("sum(flatten(chunks(xs, 1000)))", 1_999_999_000_000_i64),
        ("len(append(xs, 0))", 2_000_001),
        ("=count(for i in 1..1000000 return i)", 1_000_000),
    ] {
        assert_eq!(parse(source).evaluate(&variables), Ok(wanted.into()), "{source}");
    }
}

#[test]
fn a_list_that_passes_through_is_shared() {
    let list: List = (0..100).collect();
    let variables = Map::from_iter([("xs", list.clone())]);
    for source in ["xs", "{a: xs}.a", "append([], xs)[0]", "flatten(xs)", "=get or else(xs, [])"] {
        let Ok(Value::List(result)) = parse(source).evaluate(&variables) else {
            panic!("{source}")
        };
        assert_eq!(result.identity(), list.identity(), "{source}");
    }
}

#[test]
fn a_small_expression_allocates_nothing() {
    let variables = sample();
    for source in [
        "x * 2 + half",
        "order.lines[0].qty < 3 and not no ? name : nil",
        "len(xs) > 0 and has('order.id') and order.id == 'o-1'",
        "${x / 5 >= 0.6 && !empty xs && digits == 42}",
        "${execution.getVariable('xs').size()}",
        "=if xs[loopCounter] = 1 and nothing = null then count(xs) else 0",
    ] {
        let expression = parse(source).offset("loopCounter", 1);
        let used = allocation_counter::measure(|| drop(expression.evaluate(&variables).unwrap()));
        assert_eq!(used.count_total, 0, "{source}");
    }
}

#[test]
fn s5_a_paged_list_that_is_only_tested_for_null_or_passed_on_is_not_read() {
    let unreadable = PagedList::of((0..9).collect(), 3);
    let variables = Map::from_iter([("xs", unreadable)]);
    let value =
        |source, language| Expression::parse_as(source, language).unwrap().evaluate(&variables);
    for source in [
        "xs != null",
        "is defined(xs)",
        "count(get or else(xs, [])) = 9",
        "{list: xs, answer: count(list) = 9}.answer",
        "(function(list) count(list) = 9)(xs)",
    ] {
        assert_eq!(value(source, Feel).unwrap(), true.into(), "{source}");
    }
    assert_eq!(value("${xs != null}", Juel).unwrap(), true.into());
    assert!(value("xs = [1]", Feel).is_err());
}
