//! Definitions and calls of functions, whose names may have spaces and keywords in them and whose
//! arguments may be named.

use std::sync::Arc;

use thresher_data_plane::Name;

use super::name::{self, KEYWORDS, Place};
use super::{expression, feel_type};
use crate::library::feel::{self, types::FeelType};
use crate::syntax::{Cursor, Parsed, grammar};
use crate::tree::{Arguments, Lambda, Node, Step};
use crate::{ParseError, ParseErrorKind};

/// As in `years and months duration`.
const MOST_WORDS: usize = 4;

pub(super) fn call_or_variable(cursor: &mut Cursor) -> Parsed {
    let offset = cursor.offset();
    if let Some(function) = cursor.attempt(known_function) {
        return call(cursor, offset, function);
    }
    if !name::is_compound_variable(cursor) {
        if cursor.eat("not") {
            return Err(cursor.expected("`(` after `not`"));
        }
        if KEYWORDS.iter().any(|keyword| cursor.sees(keyword)) {
            return Err(cursor.expected("a value"));
        }
    }
    let name = name::known(cursor, Place::Variable)?;
    if cursor.sees("(") && !cursor.scope.has_variable(&name) {
        return Err(ParseError::unknown_function(offset, &name));
    }
    Ok(Node::variable(cursor.language, name))
}

/// Reads the name of a function of the library, and its opening bracket.
fn known_function(cursor: &mut Cursor) -> Option<Name> {
    let words: Vec<_> = std::iter::from_fn(|| cursor.word()).take(MOST_WORDS).collect();
    let name = cursor.eat("(").then(|| Name::from(words.join(" ")));
    name.filter(|name| feel::library(cursor.language).has(name))
}

fn call(cursor: &mut Cursor, offset: usize, name: Name) -> Parsed {
    let (language, arguments) = (cursor.language, arguments(cursor)?);
    if cursor.scope.has_variable(&name) {
        return Ok(Node::FunctionNamed(language, name).then(Step::Invoke(arguments)));
    }
    let library = feel::library(language);
    match library.resolve(&name, arguments.values, &arguments.labels, || Node::NULL) {
        Some((function, arguments)) => Ok(Node::call(language, function, arguments)),
        None => Err(grammar::wrong_arguments(library, offset, &name)),
    }
}

fn label(cursor: &mut Cursor) -> Option<Name> {
    name::declared(cursor, "").ok().filter(|_| cursor.eat(":"))
}

/// Reads what follows the opening bracket of a call.
pub(super) fn arguments(cursor: &mut Cursor) -> Parsed<Arguments> {
    if label(&mut cursor.clone()).is_none() {
        return Ok(Arguments { labels: Vec::new(), values: cursor.separated(")", expression)? });
    }
    let given = cursor.separated(")", |cursor| {
        let label = cursor.attempt(label).ok_or_else(|| cursor.expected("a parameter's name"))?;
        Ok((label, expression(cursor)?))
    })?;
    let (labels, values) = given.into_iter().unzip();
    Ok(Arguments { labels, values })
}

/// Reads what follows `function(`.
pub(super) fn definition(cursor: &mut Cursor) -> Parsed {
    let parameters = cursor.separated(")", |cursor| {
        let name = name::declared(cursor, "a parameter")?;
        cursor.scope.declare(&name);
        Ok((name, if cursor.eat(":") { feel_type(cursor)? } else { FeelType::Any }))
    })?;
    let offset = cursor.offset();
    if cursor.eat_all(&["external", "{"]) {
        let message = "an `external` function calls Java or PMML, which cannot run here";
        let error = ParseError::new(ParseErrorKind::UnknownFunction, offset, message);
        return Err(error.naming("external"));
    }
    Ok(Node::Lambda(Arc::new(Lambda::new(parameters, expression(cursor)?))))
}
