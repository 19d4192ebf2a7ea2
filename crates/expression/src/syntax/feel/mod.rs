//! FEEL, as Camunda 8 writes it.

mod call;
mod test;

use thresher_data_plane::{Name, Value};

use super::grammar::{self, Infix, Level, Operators};
use super::{Cursor, Parsed};
use crate::Language::Feel;
use crate::library::{feel, operator};
use crate::tree::{Node, Purpose, Step};
use crate::{ParseError, Type};

/// The words that end a name, which may otherwise have spaces in it.
const KEYWORDS: [&str; 9] =
    ["and", "or", "in", "between", "instance", "then", "else", "return", "satisfies"];

static OPERATORS: Operators = Operators {
    table: &[
        (&["or"], Level::Or, Infix::Or),
        (&["and"], Level::And, Infix::And),
        (&["="], Level::Order, Infix::Apply(&feel::EQUAL)),
        (&["!="], Level::Order, Infix::Apply(&feel::UNEQUAL)),
        (&["<="], Level::Order, Infix::Apply(&operator::COMPARE.at_most)),
        (&[">="], Level::Order, Infix::Apply(&operator::COMPARE.at_least)),
        (&["<"], Level::Order, Infix::Apply(&operator::COMPARE.less)),
        (&[">"], Level::Order, Infix::Apply(&operator::COMPARE.greater)),
        (&["between"], Level::Order, Infix::Form(test::between)),
        (&["in"], Level::Order, Infix::Form(test::membership)),
        (&["instance"], Level::Join, Infix::Form(test::instance_of)),
        (&["+"], Level::Sum, Infix::Apply(&operator::ADD)),
        (&["-"], Level::Sum, Infix::Apply(&operator::SUBTRACT)),
        (&["**"], Level::Power, Infix::Apply(&feel::POWER)),
        (&["*"], Level::Product, Infix::Apply(&operator::MULTIPLY)),
        (&["/"], Level::Product, Infix::Apply(&operator::DIVIDE)),
    ],
    operand: unary,
};

pub(super) fn whole(cursor: &mut Cursor) -> Parsed {
    cursor.eat("=");
    expression(cursor)
}

fn expression(cursor: &mut Cursor) -> Parsed {
    cursor.nested(|cursor| OPERATORS.above(Level::Loosest, cursor))
}

fn unary(cursor: &mut Cursor) -> Parsed {
    if cursor.eat("-") {
        return Ok(cursor.nested(unary)?.negated(Feel, &operator::NEGATE));
    }
    let mut node = primary(cursor)?;
    loop {
        node = if !cursor.sees("..") && cursor.eat(".") {
            node.key(Feel, name(cursor, "a key")?)
        } else if cursor.attempt(opens_filter).is_some() {
            selection(node, grammar::closed_by("]", cursor, expression)?)
        } else {
            return Ok(node);
        };
    }
}

/// A `[` with no operand after it closes a range, as in `[1..10[`.
fn opens_filter(cursor: &mut Cursor) -> Option<()> {
    cursor.eat("[").then_some(())?;
    let ends = [")", "]", "}", ",", "="].iter().chain(&KEYWORDS).any(|token| cursor.sees(token));
    (!ends && !cursor.at_end()).then_some(())
}

fn selection(list: Node, selector: Node) -> Node {
    let kinds = selector.kinds();
    if kinds.has(Type::Boolean) && !kinds.has(Type::WholeNumber) {
        list.then(Step::Filter(selector))
    } else {
        list.index(Feel, selector)
    }
}

fn primary(cursor: &mut Cursor) -> Parsed {
    if let Some(node) = grammar::literal(cursor)? {
        Ok(node)
    } else if cursor.eat("@") {
        temporal_literal(cursor)
    } else if cursor.eat("(") {
        let first = expression(cursor)?;
        if cursor.eat("..") {
            test::range(cursor, first, false)
        } else {
            cursor.expect(")").map(|()| first)
        }
    } else if cursor.eat("[") {
        list_or_range(cursor)
    } else if cursor.eat("]") {
        let start = grammar::closed_by("..", cursor, expression)?;
        test::range(cursor, start, false)
    } else if cursor.eat("{") {
        Ok(Node::map(cursor.separated("}", entry)?, true))
    } else if cursor.eat("if") {
        branch(cursor)
    } else if let Some(purpose) = cursor.attempt(loop_keyword) {
        iteration(cursor, purpose, Vec::new())
    } else {
        call::call_or_variable(cursor)
    }
}

fn temporal_literal(cursor: &mut Cursor) -> Parsed {
    let offset = cursor.offset();
    let text = cursor.text()?.ok_or_else(|| cursor.expected("a time or a duration in quotes"))?;
    let value = if text.trim_start_matches(['-', '+']).starts_with('P') {
        text.parse().map(Value::Duration)
    } else {
        text.parse().map(Value::Time)
    };
    value.map(Node::Constant).map_err(|error| ParseError::syntax(offset, error.to_string()))
}

fn list_or_range(cursor: &mut Cursor) -> Parsed {
    if cursor.eat("]") {
        return Ok(Node::list(Vec::new()));
    }
    let mut items = vec![expression(cursor)?];
    if cursor.eat("..") {
        return test::range(cursor, items.remove(0), true);
    }
    if !cursor.eat(",") && !cursor.sees("]") {
        return Err(cursor.expected("`,` or `]`"));
    }
    items.extend(cursor.separated("]", expression)?);
    Ok(Node::list(items))
}

fn entry(cursor: &mut Cursor) -> Parsed<(Name, Node)> {
    let quoted = cursor.text()?.map_or_else(|| cursor.quoted_name(), |key| Ok(Some(key)))?;
    let key = quoted.or_else(|| words(cursor, &[])).ok_or_else(|| cursor.expected("a key"))?;
    cursor.expect(":")?;
    Ok((key, expression(cursor)?))
}

fn branch(cursor: &mut Cursor) -> Parsed {
    let mut arms = Vec::new();
    while arms.is_empty() || cursor.eat("if") {
        let condition = grammar::closed_by("then", cursor, expression)?;
        arms.push((condition, grammar::closed_by("else", cursor, expression)?));
    }
    Ok(Node::Branch { language: Feel, arms, otherwise: Box::new(expression(cursor)?) })
}

/// The words that start a loop are names too, unless `name in` follows.
fn loop_keyword(cursor: &mut Cursor) -> Option<Purpose> {
    let words = [("for", Purpose::Collect), ("some", Purpose::Any), ("every", Purpose::All)];
    let (_, purpose) = words.into_iter().find(|(word, _)| cursor.eat(word))?;
    let mut ahead = *cursor;
    ahead.quoted_name().ok()?.or_else(|| self::words(&mut ahead, &KEYWORDS))?;
    ahead.eat("in").then_some(purpose)
}

/// Each domain is a level of nesting, since it is evaluated inside those before it.
fn iteration(cursor: &mut Cursor, purpose: Purpose, mut domains: Vec<(Name, Node)>) -> Parsed {
    let name = name(cursor, "a name")?;
    cursor.expect("in")?;
    let mut domain = expression(cursor)?;
    if cursor.eat("..") {
        domain = test::range_of((domain, true), (expression(cursor)?, true));
    }
    domains.push((name, domain));
    if cursor.eat(",") {
        return cursor.nested(|cursor| iteration(cursor, purpose, domains));
    }
    cursor.expect(if purpose == Purpose::Collect { "return" } else { "satisfies" })?;
    Ok(Node::Loop { purpose, domains, body: Box::new(expression(cursor)?) })
}

/// A name of one or more words, or any name in backticks.
fn name(cursor: &mut Cursor, wanted: &str) -> Parsed<Name> {
    if let Some(name) = cursor.quoted_name()? {
        return Ok(name);
    }
    let first = cursor.word().ok_or_else(|| cursor.expected(wanted))?;
    Ok(words(cursor, &KEYWORDS).map_or(first.into(), |rest| format!("{first} {rest}").into()))
}

/// The words up to one of `stops`, with single spaces between them.
fn words(cursor: &mut Cursor, stops: &[&str]) -> Option<Name> {
    let next = || cursor.attempt(|ahead| ahead.word().filter(|word| !stops.contains(word)));
    let words: Vec<_> = std::iter::from_fn(next).collect();
    (!words.is_empty()).then(|| words.join(" ").into())
}
