//! FEEL, as DMN defines it and as Camunda writes it.

mod call;
mod name;
mod test;
mod types;

use std::collections::HashSet;

use thresher_data_plane::Name;

pub(super) use test::unary_tests;
pub(super) use types::feel_type;

use super::grammar::{self, Infix, Level, Operators};
use super::{Cursor, Parsed};
use crate::Language::StandardFeel;
use crate::library::feel::{self, notation};
use crate::library::operator;
use crate::tree::{Node, Purpose, Step};
use crate::{ParseError, Type};
use name::{KEYWORDS, Place};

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
        (&["instance"], Level::Join, Infix::Form(types::instance_of)),
        (&["+"], Level::Sum, Infix::Apply(&feel::ADD)),
        (&["-"], Level::Sum, Infix::Apply(&feel::SUBTRACT)),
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
    let language = cursor.language;
    if cursor.eat("-") {
        return Ok(cursor.nested(unary)?.negated(language, &operator::NEGATE));
    }
    let mut node = primary(cursor)?;
    loop {
        node = if !cursor.sees("..") && cursor.eat(".") {
            node.key(language, name::known(cursor, Place::Key)?)
        } else if cursor.attempt(opens_filter).is_some() {
            selection(cursor, node)?
        } else if cursor.eat("(") {
            node.then(Step::Invoke(call::arguments(cursor)?))
        } else {
            return Ok(node);
        };
    }
}

/// A `[` with no operand after it closes a range, as in `[1..10[`.
fn opens_filter(cursor: &mut Cursor) -> Option<()> {
    cursor.eat("[").then_some(())?;
    let ends = [")", "]", "}", ",", "="].iter().chain(&KEYWORDS).any(|token| cursor.sees(token));
    let is_path = cursor.sees(".") && !matches!(cursor.clone().number(), Ok(Some(_)));
    (!ends && !is_path && !cursor.at_end()).then_some(())
}

fn selection(cursor: &mut Cursor, list: Node) -> Parsed {
    let outer = std::mem::replace(&mut cursor.is_in_filter, true);
    let selector = grammar::closed_by("]", cursor, expression)?;
    cursor.is_in_filter = outer;
    let kinds = selector.kinds();
    Ok(if kinds.has(Type::Boolean) && !kinds.has(Type::WholeNumber) {
        list.then(Step::Filter(selector))
    } else {
        list.index(cursor.language, selector)
    })
}

fn primary(cursor: &mut Cursor) -> Parsed {
    let scope = cursor.scope;
    if name::is_compound_variable(cursor) {
        call::call_or_variable(cursor)
    } else if let Some(node) = grammar::literal(cursor)? {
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
        scope.within(|| context(cursor))
    } else if cursor.eat("if") {
        branch(cursor)
    } else if cursor.eat_all(&["function", "("]) {
        scope.within(|| call::definition(cursor))
    } else if let Some(purpose) = cursor.attempt(loop_keyword) {
        scope.within(|| iteration(cursor, purpose, Vec::new()))
    } else if let Some(comparison) = test::comparison(cursor)? {
        Ok(comparison)
    } else {
        call::call_or_variable(cursor)
    }
}

fn temporal_literal(cursor: &mut Cursor) -> Parsed {
    let offset = cursor.offset();
    let text = cursor.text()?.ok_or_else(|| cursor.expected("a time or a duration in quotes"))?;
    let value = notation::read_literal(cursor.language, &text);
    value.map(Node::Constant).map_err(|error| ParseError::syntax(offset, error.to_string()))
}

fn list_or_range(cursor: &mut Cursor) -> Parsed {
    // In `[]1..2], 3]` the second bracket opens a range.
    let opens_range = |mut ahead: Cursor| ahead.eat("]") && matches!(ahead.number(), Ok(Some(_)));
    if !opens_range(*cursor) && cursor.eat("]") {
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

fn context(cursor: &mut Cursor) -> Parsed {
    let mut keys = HashSet::new();
    let entries = cursor.separated("}", |cursor| {
        let offset = cursor.offset();
        let key = cursor.text()?.map_or_else(|| name::declared(cursor, "a key"), Ok)?;
        if !keys.insert(key.clone()) && cursor.language == StandardFeel {
            return Err(ParseError::syntax(offset, format!("the key `{key}` is there twice")));
        }
        cursor.expect(":")?;
        // It is declared before its value, so that a function can call itself.
        cursor.scope.declare(&key);
        cursor.scope.declare_key(&key);
        Ok((key.clone(), expression(cursor)?.called(key)))
    })?;
    Ok(Node::map(entries, true))
}

fn branch(cursor: &mut Cursor) -> Parsed {
    let mut arms = Vec::new();
    while arms.is_empty() || cursor.eat("if") {
        let condition = grammar::closed_by("then", cursor, expression)?;
        arms.push((condition, grammar::closed_by("else", cursor, expression)?));
    }
    Ok(Node::Branch { language: cursor.language, arms, otherwise: Box::new(expression(cursor)?) })
}

/// The words that start a loop are names too, unless `name in` follows.
fn loop_keyword(cursor: &mut Cursor) -> Option<Purpose> {
    let words = [("for", Purpose::Collect), ("some", Purpose::Any), ("every", Purpose::All)];
    let (_, purpose) = words.into_iter().find(|(word, _)| cursor.eat(word))?;
    let mut ahead = *cursor;
    ahead.quoted_name().ok()?.or_else(|| name::words(&mut ahead))?;
    ahead.eat("in").then_some(purpose)
}

/// Each domain is a level of nesting, since it is evaluated inside those before it.
fn iteration(cursor: &mut Cursor, purpose: Purpose, mut domains: Vec<(Name, Node)>) -> Parsed {
    let name = name::plain(cursor, "a name")?;
    cursor.expect("in")?;
    let mut domain = expression(cursor)?;
    if cursor.eat("..") {
        domain = test::steps(domain, expression(cursor)?);
    }
    cursor.scope.declare(&name);
    domains.push((name, domain));
    if cursor.eat(",") {
        return cursor.nested(|cursor| iteration(cursor, purpose, domains));
    }
    cursor.expect(if purpose == Purpose::Collect { "return" } else { "satisfies" })?;
    Ok(Node::Loop { purpose, domains, body: Box::new(expression(cursor)?) })
}
