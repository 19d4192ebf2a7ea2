//! Ranges, and the operators that test a value against something other than one operand.

use super::{OPERATORS, expression};
use crate::Language;
use crate::library::{feel, range};
use crate::syntax::grammar::Level;
use crate::syntax::{Cursor, Parsed};
use crate::tree::Node;

/// Reads the end of a range, after its `..`.
pub(super) fn range(cursor: &mut Cursor, start: Node, has_start: bool) -> Parsed {
    let end = expression(cursor)?;
    let has_end = cursor.eat("]");
    if !(has_end || cursor.eat(")") || cursor.eat("[")) {
        return Err(cursor.expected("the bracket that closes the range"));
    }
    let parts = vec![start, Node::constant(has_start), end, Node::constant(has_end)];
    Ok(Node::call(cursor.language, &range::NEW, parts))
}

/// The `first..last` of a loop, which may count down as Camunda's ranges do.
pub(super) fn steps(first: Node, last: Node) -> Node {
    let parts = vec![first, Node::constant(true), last, Node::constant(true)];
    Node::call(Language::Feel, &range::NEW, parts)
}

/// A range that is written as a comparison, such as `< 10`.
pub(super) fn comparison(cursor: &mut Cursor) -> Parsed<Option<Node>> {
    // A `=` right after another is the `==` of other languages.
    let is_doubled = cursor.sees("=") && cursor.before().ends_with('=');
    let symbol =
        ["<=", ">=", "!=", "<", ">", "="].into_iter().find(|it| !is_doubled && cursor.eat(it));
    let Some(symbol) = symbol else { return Ok(None) };
    let arguments = vec![Node::constant(symbol), cursor.nested(operand)?];
    Ok(Some(Node::call(cursor.language, &range::COMPARISON, arguments)))
}

fn operand(cursor: &mut Cursor) -> Parsed {
    OPERATORS.above(Level::Order, cursor)
}

pub(super) fn between(cursor: &mut Cursor, value: Node) -> Parsed {
    let low = operand(cursor)?;
    cursor.expect("and")?;
    Ok(value.apply(cursor.language, &feel::BETWEEN, vec![low, operand(cursor)?]))
}

pub(super) fn membership(cursor: &mut Cursor, value: Node) -> Parsed {
    let language = cursor.language;
    if !cursor.eat("(") {
        return Ok(value.apply(language, &feel::IN, vec![operand(cursor)?]));
    }
    let first = expression(cursor)?;
    if cursor.eat("..") {
        return Ok(value.apply(language, &feel::IN, vec![range(cursor, first, false)?]));
    }
    let tests = more(cursor, first)?;
    cursor.expect(")")?;
    Ok(value.apply(language, &feel::IN, tests))
}

fn more(cursor: &mut Cursor, first: Node) -> Parsed<Vec<Node>> {
    let mut tests = vec![first];
    while cursor.eat(",") {
        tests.push(expression(cursor)?);
    }
    Ok(tests)
}

/// The tests of a cell, and whether they stand in `not(…)`.
pub(in crate::syntax) fn unary_tests(cursor: &mut Cursor) -> Parsed<(Vec<Node>, bool)> {
    let positive = |cursor: &mut Cursor| expression(cursor).and_then(|first| more(cursor, first));
    let negated = cursor.attempt(|ahead| {
        let tests = ahead.eat_all(&["not", "("]).then(|| positive(ahead))?.ok()?;
        (ahead.eat(")") && ahead.at_end()).then_some(tests)
    });
    match negated {
        Some(tests) => Ok((tests, true)),
        None => Ok((positive(cursor)?, false)),
    }
}
