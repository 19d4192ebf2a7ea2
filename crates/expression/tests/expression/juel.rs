use thresher_data_plane::Value;
use thresher_expression::Language::Juel;
use thresher_expression::ParseErrorKind::{BeanCall, Syntax, UnknownFunction};

use crate::{assert_refused, check, parse, sample};

#[test]
fn q3_operators_have_word_forms() {
    check(
        Juel,
        r#"
        ${x gt 2 and x lt 4 and x ge 3 and x le 3 and x eq 3 and x ne 4} => true
        #{!no && (no || not no)} => true
        ${7 div 2 + 7 mod 4 - -1} => 7.5
        ${2 / 3 >= 0.6} => true
        ${no ? 'a' : yes ? "b" : 'c'} => "b"
        ${yes?x:now()} => 3
        ${name += '-' += x + 1} => "Ada-4"
        ${[empty none, empty blank, empty nothing, empty missing, empty {}]} => [true, true, true, true, true]
        ${not empty xs && !empty x} => true
        ${no && missing} => false
        ${missing} => fails: `missing` is not set
    "#,
    );
}

#[test]
fn q3_operands_are_coerced() {
    check(
        Juel,
        r#"
        ${digits + 1} => 43
        ${'1' + '2'} => 3
        ${nothing + blank + 1} => 1
        ${-digits} => -42
        ${[digits == 42, 42.0 == digits, digits > 5, digits > '5']} => [true, true, true, false]
        ${[yes == 'true', 'TRUE' && yes, !nothing, !name]} => [true, true, true, true]
        ${[nothing == 0, nothing < 1, nothing == null, blank == null]} => [false, false, true, false]
        ${now() > '2030-01-01T00:00:00Z'} => true
        ${name + 1} => fails: cannot convert "Ada" to a number
        ${yes + 1} => fails: cannot convert a boolean
        ${x && yes} => fails: needs a boolean
    "#,
    );
}

#[test]
fn q3_text_may_have_several_parts() {
    check(
        Juel,
        r#"
        Dear ${name}, #{x} of ${xs}${nothing}! => "Dear Ada, 3 of [1, 2, 3]!"
        ${x}${x} => "33"
        ${'}'} {a} $5 => "} {a} $5"
        \${x} is ${x} => "${x} is 3"
        ${{a: 'b'}}. => "{a=b}."
        plain words => "plain words"
        ${x => refused: expected `}`
        ${} => refused: expected a value
    "#,
    );
    assert_eq!(parse("\r\n   ${xs[0]}\r\n").evaluate(&sample()), Ok(1.into()));
}

#[test]
fn q3_what_a_value_lacks_is_null() {
    check(
        Juel,
        r#"
        ${[order.total, order.total.net, xs[9], xs[-1], nothing[0]]} => [null, null, null, null, null]
        ${[xs['1'], order.lines[loopCounter]['sku'], {'3': 'c'}[x]]} => [2, "A", "c"]
        ${!nothing.contains(name)} => fails: `contains` is called on null
        ${!nothing.has(name)} => fails: `has` is called on null
        ${[order.path('none').has(name), nothing.isNull()]} => [false, true]
        ${name.contains(nothing)} => fails: needs text
        ${nothing.equals('a')} => fails: `equals` is called on null
        ${x.y} => fails: cannot read `y` from a number
    "#,
    );
}

#[test]
fn q3_strings_and_collections_have_methods() {
    check(
        Juel,
        r#"
        ${[name.equals('Ada'), digits.equals(42), name.equalsIgnoreCase('ADA')]} => [true, false, true]
        ${[xs.size(), order.size(), name.length(), none.isEmpty(), name.isBlank()]} => [3, 3, 3, true, false]
        ${[xs.contains(2), name.contains('z'), xs.containsAll([3, 1])]} => [true, false, true]
        ${[xs.get(1), order.get('id'), order.get('z'), order.getOrDefault('z', 1)]} => [2, "o-1", null, 1]
        ${[order.containsKey('note'), order.containsValue('o-1'), order.keySet().size()]} => [true, true, 3]
        ${[xs.indexOf(3), xs.indexOf(9), 'éaa'.indexOf('a'), [1, 1].lastIndexOf(1)]} => [2, -1, 1, 1]
        ${[xs.subList(1, 3), xs.getFirst(), xs.getLast()]} => [[2, 3], 1, 3]
        ${name.substring(1).toUpperCase().concat(name.charAt(0)).repeat(2)} => "DAADAA"
        ${[name.startsWith('A'), name.matches('A'), name.matches('A.*|z')]} => [true, false, true]
        ${['a.b'.replace('.', '-'), 'a1b2'.replaceAll('(\d)', '<$1>'), 'aa'.replaceFirst('a', '')]} => ["a-b", "a<1>b<2>", "a"]
        ${['a, b,,'.split(', ?'), 'ab'.split(''), ''.split(',')]} => [["a", "b"], ["a", "b"], [""]]
        ${[x.toString(), (7 / 2).intValue(), name.compareTo('B')]} => ["3", 3, -1]
        ${dateTime().plusDays(2).minusHours(1).toDate()} => 2030-02-02T08:00:00Z
        ${now().before(now().plusMonths(1))} => true
        ${xs.get(3)} => fails: no index 3
        ${name.substring(2, 9)} => fails: cannot take 2 to 9 of 3
        ${x.size()} => fails: but got the number 3
    "#,
    );
}

#[test]
fn q3_the_execution_gives_variables() {
    check(
        Juel,
        r#"
        ${execution.getVariable('Service Level')} => "gold"
        ${execution.getVariable('missing') == null} => true
        ${execution.getVariable('x' += 's').size()} => 3
        ${[execution.getVariableLocal('local'), execution.getVariableLocal('x')]} => [1, null]
        ${[execution.hasVariable('nothing'), execution.hasVariable('missing')]} => [true, false]
        ${execution.hasVariableLocal('x')} => false
    "#,
    );
}

#[test]
fn q3_a_whole_set_variable_is_an_assignment() {
    let assignment = parse(" ${ execution.setVariable('total', x + 1) }\n");
    assert!(assignment.is_assignment() && assignment.clone().offset("x", 1).is_assignment());
    assert_eq!(assignment.evaluate(&sample()).unwrap().to_string(), r#"{"total": 4}"#);
    assert!(!parse("${{total: x}}").is_assignment());
    for source in
        ["${execution.setVariable('a', 1)}!", "${yes ? execution.setVariable('a', 1) : 0}"]
    {
        assert_refused(Juel, source, Syntax, "execution.setVariable");
    }
}

#[test]
fn q3_a_property_of_the_execution_is_served_or_refused_by_name() {
    let host: thresher_data_plane::Map =
        serde_json::from_str(r#"{"RUNTIME": {"INSTANCE_ID": "7", "BUSINESS_KEY": "k"}}"#).unwrap();
    let both = parse("${execution.processInstanceId}/${execution.getBusinessKey()}");
    assert_eq!(both.evaluate(&host).unwrap().as_str(), Some("7/k"));
    assert_refused(Juel, "${execution.tenantId}", Syntax, "execution.tenantId");
}

#[test]
fn q3_a_bean_call_is_refused_by_name() {
    assert_refused(Juel, "${mailer.send(order)}", BeanCall, "mailer");
    assert_refused(Juel, "Hi ${1 + shop.prices[0].net()}", BeanCall, "shop");
    assert_refused(Juel, "${repository.get(execution)}", BeanCall, "repository");
    assert_refused(Juel, "${repository.get(1, 2)}", BeanCall, "repository");
    assert_refused(Juel, "${'a'.shout()}", UnknownFunction, "shout");
    assert_refused(Juel, "${fn:length(xs)}", UnknownFunction, "fn:length");
    assert_refused(Juel, "${execution.getId()}", UnknownFunction, "execution.getId");
}

#[test]
fn q3_a_condition_is_a_boolean_or_its_text() {
    let test = |source| parse(source).test(&sample()).ok();
    let verdicts = ["${'true'}", "${'False'}", "${name}", "${nothing}", "${x}"].map(test);
    assert_eq!(verdicts, [Some(true), Some(false), None, None, None]);
    assert_eq!(parse("${null}").as_constant(), Some(&Value::Null));
}

#[test]
fn q3_json_nodes_are_lists_maps_and_text() {
    check(
        Juel,
        r#"
        ${order.prop('lines').elements().get(1).prop('sku').stringValue()} => "B"
        ${S('{"a": [1, 2]}').prop('a').toString()} => "[1,2]"
        ${'{"a": true}'.prop('a').boolValue() && !order.hasProp('a')} => true
        ${order.prop('note').isNull()} => true
        ${order.prop('other')} => fails: finds no property `other`
        ${JSON(name)} => fails: needs JSON
        ${order.jsonPath("$.lines[0]['qty']").numberValue()} => 2
        ${order.jsonPath('$..qty')} => fails: only a path of names
        ${order.path('a').path(3).asText('none')} => "none"
        ${order.at('/lines/0/qty').asText() += digits.asInt()} => "242"
        ${[order.has('note'), order.hasNonNull('note'), name.asInt(7)]} => [true, false, 7]
    "#,
    );
}

#[test]
fn q3_flowables_functions_take_unset_names() {
    check(
        Juel,
        r#"
        ${vars:getOrDefault(missing, 4) + var:get('x')} => 7
        ${[var:exists(missing), var:empty(missing), variables:isNotEmpty(xs)]} => [false, true, true]
        ${[var:gt(missing, 1), var:lte(x, 3), var:eq(name, 'Ada'), var:ne(x, 3)]} => [false, true, true, false]
        ${[var:contains(xs, 1, 4), var:containsAny(xs, 1, 4), var:contains(name, 'd')]} => [false, true, true]
        ${var:base64(name)} => "QWRh"
        ${var:nothing(x)} => refused: no function `nothing`
    "#,
    );
}

#[test]
fn q3_joda_sets_fields_and_arguments_are_converted() {
    check(
        Juel,
        r#"
        ${dateTime().plusDays('2').withTimeAtStartOfDay().withHourOfDay(17)} => 2030-02-02T17:00:00Z
        ${dateTime().withMonthOfYear(2).getDayOfMonth()} => 28
        ${dateTime().withDayOfWeek(1).toString("EEE d MMMM yyyy 'at' h:mm a ZZ")} => "Mon 28 January 2030 at 9:00 AM +00:00"
        ${dateTime().toString('yyyyMMdd-HHmmss.SSS')} => "20300131-090000.000"
        ${dateTime().withHourOfDay(24)} => fails: has no such time
        ${digits.startsWith(4) && digits.replace(2, 3) == '43'} => true
    "#,
    );
}
