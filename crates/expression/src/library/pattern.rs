//! Regular expressions. The engine does not backtrack, so a search costs at most the length of
//! the text times the size of the pattern, and is paid for before it runs.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use regex_automata::Span;
use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;
use regex_syntax::hir::{Hir, HirKind};
use thresher_data_plane::Value;

use super::{Call, pattern_syntax};
use crate::Language;
use crate::error::{EvalError, Outcome, excerpt};

/// The most bytes of a compiled pattern. One Unicode class such as `\p{L}` takes about 20 KiB.
const MAX_SIZE: usize = 8 << 20;
/// The most bytes of a pattern's text. Each class in it is expanded before its size is known.
const MAX_SOURCE: usize = 16 << 10;
const KEPT: usize = 8;

struct Pattern {
    source: String,
    regex: Regex,
    steps_per_byte: usize,
}

/// The latest patterns, newest first.
#[derive(Default)]
pub(crate) struct Patterns(RefCell<Vec<Rc<Pattern>>>);

thread_local! {
    /// Saves each item of a fan-out from compiling again. An evaluation pays as if it were not
    /// there, so that its result does not depend on what ran before.
    static COMPILED: Patterns = Patterns::default();
}

impl Patterns {
    fn get_or(
        &self,
        source: &str,
        make: impl FnOnce() -> Outcome<Rc<Pattern>>,
    ) -> Outcome<Rc<Pattern>> {
        if let Some(known) = self.0.borrow().iter().find(|pattern| pattern.source == source) {
            return Ok(known.clone());
        }
        let pattern = make()?;
        let mut known = self.0.borrow_mut();
        known.truncate(KEPT - 1);
        known.insert(0, pattern.clone());
        Ok(pattern)
    }
}

/// How many places of a pattern a search can be at, at once.
fn places(pattern: &Hir) -> usize {
    match pattern.kind() {
        HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Capture(group) => places(&group.sub),
        HirKind::Repetition(it) => {
            places(&it.sub).saturating_mul(it.max.unwrap_or(it.min).max(1) as usize)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(places).fold(0, usize::saturating_add)
        }
    }
}

fn build(call: &Call, source: &str) -> Outcome<Rc<Pattern>> {
    let parsed = regex_syntax::ParserBuilder::new().nest_limit(50).crlf(true).build().parse(source);
    let parsed = parsed.map_err(|error| {
        unusable(call, error.to_string().rsplit("error: ").next().unwrap_or_default())
    })?;
    let limits = Regex::config().nfa_size_limit(Some(MAX_SIZE));
    let regex = Regex::builder().configure(limits).build_from_hir(&parsed);
    let regex = regex.map_err(|_| too_large())?;
    let steps_per_byte = (places(&parsed) / 16 + 1).saturating_mul(regex.captures_len());
    Ok(Rc::new(Pattern { source: source.to_owned(), regex, steps_per_byte }))
}

fn too_large() -> EvalError {
    EvalError::fatal(format_args!(
        "a pattern is longer than {MAX_SOURCE} bytes, or compiles to more than {MAX_SIZE}"
    ))
}

/// Java has patterns that cannot run here, so outside the standard this must not pass for "no match".
fn unusable(call: &Call, cause: &str) -> EvalError {
    let pattern = excerpt(call.value(1).as_str().unwrap_or_default());
    let error = call.refuses(format_args!("cannot use the pattern {pattern:?}: {cause}"));
    let is_only_here = cause.contains("not supported") && !call.is_standard();
    if is_only_here { EvalError::fatal(error) } else { error }
}

fn compile(call: &Call, source: &str) -> Outcome<Rc<Pattern>> {
    if source.len() > MAX_SOURCE {
        return Err(too_large());
    }
    let translated = pattern_syntax::translate(call.language, source);
    let source = &translated.ok_or_else(|| unusable(call, "it names no class"))?;
    call.patterns.get_or(source, || {
        call.meter.spend(source.len() * 256)?;
        let pattern = COMPILED.with(|compiled| compiled.get_or(source, || build(call, source)))?;
        call.meter.spend(pattern.regex.memory_usage() / 4).map(|()| pattern)
    })
}

/// The second argument as a pattern, with the flags in the argument at `flags`.
fn flagged(call: &Call, flags: usize) -> Outcome<Rc<Pattern>> {
    let letters = call.optional(flags, Call::text)?.map_or("", |letters| letters.as_str());
    if !letters.chars().all(|letter| "smixq".contains(letter)) {
        return Err(call.needs(flags, "letters out of `smixq`"));
    }
    let source = call.text(1)?.as_str();
    let (source, inline) = match call.language {
        _ if letters.contains('q') => (regex_syntax::escape(source), "i"),
        Language::StandardFeel if letters.contains('x') => {
            (pattern_syntax::without_spaces(source), "smi")
        }
        _ => (source.to_owned(), "smix"),
    };
    let inline: String = inline.chars().filter(|letter| letters.contains(*letter)).collect();
    compile(call, &if inline.is_empty() { source } else { format!("(?{inline}){source}") })
}

impl Pattern {
    fn is_match(&self, call: &Call, text: &str) -> Outcome {
        call.meter.spend(text.len().saturating_mul(self.steps_per_byte))?;
        Ok(self.regex.is_match(text).into())
    }

    /// Visits the matches. Each search may read on to the end of the text, though few do, so each
    /// pays a share of that.
    fn each(
        &self,
        call: &Call,
        text: &str,
        most: usize,
        mut visit: impl FnMut(&Captures, Range<usize>) -> Outcome<()>,
    ) -> Outcome<()> {
        call.meter.spend(text.len().saturating_mul(self.steps_per_byte))?;
        self.regex.captures_iter(text).take(most).try_for_each(|captures| {
            let range = captures.get_match().map_or(0..0, |whole| whole.range());
            call.meter
                .spend(((text.len() - range.end) / 64).saturating_mul(self.steps_per_byte))?;
            visit(&captures, range)
        })
    }
}

/// Whether the pattern matches anywhere in the text.
pub(super) fn matches(call: &Call) -> Outcome {
    flagged(call, 2)?.is_match(call, call.text(0)?)
}

pub(super) fn matches_whole(call: &Call) -> Outcome {
    compile(call, &format!(r"\A(?:{})\z", call.text(1)?))?.is_match(call, call.text(0)?)
}

pub(super) fn extract(call: &Call) -> Outcome {
    let (text, mut found) = (call.text(0)?, Vec::new());
    flagged(call, 2)?
        .each(call, text, usize::MAX, |_, range| call.meter.push(&mut found, text[range].into()))?;
    Ok(found.into())
}

/// The pieces of the text between the matches.
pub(super) fn pieces(call: &Call) -> Outcome<Vec<Value>> {
    let (text, separator) = (call.text(0)?, call.text(1)?.as_str());
    let (mut pieces, mut start) = (Vec::new(), 0);
    if !separator.is_empty() && regex_syntax::escape(separator) == separator {
        text.split(separator).try_for_each(|piece| call.meter.push(&mut pieces, piece.into()))?;
        return Ok(pieces);
    }
    compile(call, separator)?.each(call, text, usize::MAX, |_, range| {
        if range.is_empty() && (range.end == 0 || range.end == text.len()) {
            return Ok(());
        }
        let piece = &text[std::mem::replace(&mut start, range.end)..range.start];
        call.meter.push(&mut pieces, piece.into())
    })?;
    call.meter.push(&mut pieces, text[start..].into())?;
    Ok(pieces)
}

/// Replaces at `most` so many matches.
pub(super) fn replace(call: &Call, most: usize) -> Outcome {
    let (text, replacement) = (call.text(0)?, call.text(2)?);
    let (mut result, mut start) = (String::new(), 0);
    flagged(call, 3)?.each(call, text, most, |captures, range| {
        call.meter
            .write(&mut result, &text[std::mem::replace(&mut start, range.end)..range.start])?;
        expand(call, replacement, (text, captures), &mut result)
    })?;
    call.meter.write(&mut result, &text[start..])?;
    Ok(result.into())
}

/// Writes a replacement, in which `$1` and `${name}` are groups and a backslash keeps the next
/// character.
fn expand(
    call: &Call,
    mut rest: &str,
    (text, captures): (&str, &Captures),
    result: &mut String,
) -> Outcome<()> {
    let matched = |span: Option<Span>| span.map_or("", |span| &text[span]);
    // A search for the closing brace would read the whole rest again at each `${`.
    let named = |it: &str| {
        let mut names = captures.group_info().all_names().filter_map(|(_, _, name)| name);
        names.find(|name| it.strip_prefix(name).is_some_and(|left| left.starts_with('}')))
    };
    while let Some(at) = rest.find(['$', '\\']) {
        call.meter.write(result, &rest[..at])?;
        let (mark, after) = rest[at..].split_at(1);
        let (next, beyond) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
        let (piece, left) = match (mark, next.parse()) {
            ("$", Ok(index)) => (matched(captures.get_group(index)), beyond),
            ("$", Err(_))
                if next == "{"
                    && let Some(name) = named(beyond) =>
            {
                (matched(captures.get_group_by_name(name)), &beyond[name.len() + 1..])
            }
            ("$", Err(_)) => (mark, after),
            _ => (next, beyond),
        };
        call.meter.write(result, piece)?;
        rest = left;
    }
    call.meter.write(result, rest)
}
