//! The front ends. Each reads its language through a [`Cursor`] and builds the shared tree.

mod cursor;
mod feel;
mod grammar;
mod juel;
mod native;
mod scope;
mod xpath;

use cursor::Cursor;
pub(crate) use juel::is_assignment;
pub use scope::Scope;

use crate::library::feel::types::FeelType;
use crate::tree::Node;
use crate::{Language, MAX_SOURCE_BYTES, ParseError, ParseErrorKind};

type Parsed<T = Node> = Result<T, ParseError>;

pub(crate) fn parse(text: &str, language: Language, scope: &Scope) -> Parsed {
    let rule = match language {
        Language::Native => native::expression,
        Language::Juel => juel::template,
        Language::Feel | Language::StandardFeel => feel::whole,
        Language::XPath => xpath::expression,
    };
    whole(Cursor::new(text, language, scope), rule)
}

/// FEEL's unary tests, and whether they are negated.
pub(crate) fn parse_tests(
    text: &str,
    language: Language,
    scope: &Scope,
) -> Parsed<(Vec<Node>, bool)> {
    whole(Cursor::new(text, language, scope), feel::unary_tests)
}

pub(crate) fn parse_type(text: &str, scope: &Scope) -> Parsed<FeelType> {
    whole(Cursor::new(text, Language::StandardFeel, scope), feel::feel_type)
}

fn whole<T>(mut cursor: Cursor, rule: fn(&mut Cursor) -> Parsed<T>) -> Parsed<T> {
    if cursor.rest().len() > MAX_SOURCE_BYTES {
        let message =
            format!("the expression is longer than the limit of {MAX_SOURCE_BYTES} bytes");
        return Err(ParseError::new(ParseErrorKind::Limit, 0, message));
    }
    let parsed = rule(&mut cursor)?;
    if cursor.at_end() { Ok(parsed) } else { Err(cursor.expected("an operator or the end")) }
}
