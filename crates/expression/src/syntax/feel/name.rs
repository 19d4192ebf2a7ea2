//! Where a name ends.

use thresher_data_plane::Name;

use crate::Language::StandardFeel;
use crate::syntax::{Cursor, Parsed};

/// The words that end a name, which may otherwise have spaces in it.
pub(super) const KEYWORDS: [&str; 9] =
    ["and", "or", "in", "between", "instance", "then", "else", "return", "satisfies"];

/// The signs that the standard allows within a name.
const SIGNS: [&str; 7] = [".", "/", "-", "’", "'", "+", "*"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Variable,
    /// After a dot.
    Key,
}

/// The words up to a keyword, with single spaces between them.
pub(super) fn words(cursor: &mut Cursor) -> Option<Name> {
    let next = || cursor.attempt(|ahead| ahead.word().filter(|word| !KEYWORDS.contains(word)));
    let words: Vec<_> = std::iter::from_fn(next).collect();
    (!words.is_empty()).then(|| words.join(" ").into())
}

/// A name of one or more words, or any name in backticks.
pub(super) fn plain(cursor: &mut Cursor, wanted: &str) -> Parsed<Name> {
    if let Some(name) = cursor.quoted_name()? {
        return Ok(name);
    }
    let first = cursor.word().ok_or_else(|| cursor.expected(wanted))?;
    Ok(words(cursor).map_or(first.into(), |rest| format!("{first} {rest}").into()))
}

/// A name that a colon, a comma or a bracket ends, so that it may have any word or sign in it.
pub(super) fn declared(cursor: &mut Cursor, wanted: &str) -> Parsed<Name> {
    if let Some(name) = cursor.quoted_name()? {
        return Ok(name);
    }
    let mut name = cursor.word().ok_or_else(|| cursor.expected(wanted))?.to_owned();
    let is_part = |part: &&str| {
        SIGNS.contains(part)
            || !part.starts_with(|it: char| it.is_ascii_punctuation() && !"_$?".contains(it))
    };
    loop {
        let is_spaced = cursor.rest().starts_with(char::is_whitespace);
        let Some(part) = cursor.attempt(|ahead| ahead.name_part().filter(is_part)) else {
            return Ok(name.into());
        };
        name.extend([if is_spaced { " " } else { "" }, part]);
    }
}

/// The longest name that the scope knows here. Camunda's FEEL has only names of plain words.
fn longest<'a>(cursor: &Cursor<'a>, place: Place) -> Option<(Name, Cursor<'a>)> {
    (cursor.language == StandardFeel).then_some(())?;
    let variable = (place == Place::Variable).then(|| cursor.scope.variable_at(*cursor));
    let key = (place == Place::Key || cursor.is_in_filter).then(|| cursor.scope.key_at(*cursor));
    [key, variable].into_iter().flatten().flatten().max_by_key(|(_, after)| after.position())
}

/// Whether a known variable starts here that goes on after its first word, as `true value` does.
pub(super) fn is_compound_variable(cursor: &Cursor) -> bool {
    let mut first = *cursor;
    first.word().is_some()
        && longest(cursor, Place::Variable)
            .is_some_and(|(_, end)| end.position() > first.position())
}

/// A name that is read: one that the scope knows, unless the plain words reach further.
pub(super) fn known(cursor: &mut Cursor, place: Place) -> Parsed<Name> {
    let found = longest(cursor, place);
    let name = plain(cursor, if place == Place::Key { "a key" } else { "a value" })?;
    Ok(match found.filter(|(_, after)| after.position() >= cursor.position()) {
        Some((known, after)) => {
            *cursor = after;
            known
        }
        None => name,
    })
}
