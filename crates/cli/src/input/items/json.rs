//! Items in one JSON array, or in values that each start on a line of their own.

use std::ops::Range;

use anyhow::{Result, bail};
use serde::de::IgnoredAny;
use thresher::data::json;

use super::text::{Scanner, breaks_in, is_break, line_at};
use super::{Entries, Entry, Format, entries_from};
use crate::output;
use crate::spool::Spool;

/// Finds which of the two it is.
pub(super) fn format_of(text: &Spool, named: Format) -> Result<Format> {
    let mut scanner = Scanner::new(text, 0);
    let Some(first) = scanner.skip(is_space)? else { return Ok(Format::Jsonl) };
    let span = scanner.position..end_of_value(text, scanner.position)?;
    if Scanner::new(text, span.end).skip(is_space)?.is_some() {
        return Ok(Format::Jsonl);
    }
    match (first, named) {
        // One line with an array is valid both ways, so there the name decides.
        (b'[', Format::Jsonl) if breaks_in(text, span.clone())? == 0 => {
            output::warning(
                "a JSON Lines file of one array is one item; a list of its own is named *.json",
            );
            Ok(Format::Jsonl)
        }
        (b'[', _) => Ok(Format::Json),
        (_, Format::Json) => bail!(
            "it holds {} and no array; for a JSON Lines file of one item, name it *.jsonl",
            entry(text, &text.bytes(span.clone())?, span)?.item.kind()
        ),
        _ => Ok(Format::Jsonl),
    }
}

pub(super) fn lines(text: &Spool) -> Entries<'_> {
    let (mut scanner, mut line) = (Scanner::new(text, 0), Vec::new());
    entries_from(move || {
        scanner.skip(is_space)?;
        let Some(span) = scanner.piece(is_break, &mut line)? else { return Ok(None) };
        if let Ok(item) = json::parse(str::from_utf8(&line)?) {
            return Ok(Some(Entry { item, span }));
        }
        let span = span.start..end_of_value(text, span.start)?;
        scanner = Scanner::new(text, span.end);
        if scanner.skip(|byte| matches!(byte, b' ' | b'\t'))?.is_some_and(|it| !is_break(it)) {
            let line = line_at(text, span.end)?;
            bail!("line {line} goes on after its value; write one value on each line");
        }
        entry(text, &text.bytes(span.clone())?, span).map(Some)
    })
}

/// The array is known to be well-formed.
pub(super) fn array(text: &Spool) -> Entries<'_> {
    let (mut scanner, mut written) = (Scanner::new(text, 0), Vec::new());
    entries_from(move || {
        if !matches!(scanner.skip(is_space)?, Some(b'[' | b',')) {
            return Ok(None);
        }
        scanner.step();
        if scanner.skip(is_space)? == Some(b']') {
            return Ok(None);
        }
        let (start, mut nesting) = (scanner.position, Nesting::default());
        written.clear();
        scanner.until(|byte| nesting.ends_at(byte), |bytes| written.extend_from_slice(bytes))?;
        entry(text, &written, start..scanner.position).map(Some)
    })
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    /// Whether an element of an array is over before this byte.
    fn ends_at(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = true,
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => {}
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' if self.depth > 0 => self.depth -= 1,
            _ => return self.depth == 0 && (is_space(byte) || matches!(byte, b',' | b']')),
        }
        false
    }
}

/// It holds none of the value, so a bracket that is never closed costs no memory.
fn end_of_value(text: &Spool, start: u64) -> Result<u64> {
    let mut values = serde_json::Deserializer::from_reader(text.reader(start)).into_iter();
    match values.next() {
        Some(Ok(IgnoredAny)) | None => Ok(start + values.byte_offset() as u64),
        Some(Err(error)) if error.is_io() => Err(error.into()),
        Some(Err(error)) => {
            let (first, cause) = (line_at(text, start)?, error.to_string());
            let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
            // A line break that is the fault counts as column 0 of the next line.
            let further = (error.line() - usize::from(error.column() == 0)).saturating_sub(1);
            match further as u64 {
                0 => bail!("line {first} is not valid JSON: {cause} at column {}", error.column()),
                further => bail!(
                    "the value that begins on line {first} is not valid JSON: {cause} at line {}",
                    first + further
                ),
            }
        }
    }
}

fn entry(text: &Spool, written: &[u8], span: Range<u64>) -> Result<Entry> {
    match json::parse(str::from_utf8(written)?) {
        Ok(item) => Ok(Entry { item, span }),
        Err(error) => {
            let line = line_at(text, span.start)? + error.line() as u64 - 1;
            bail!("line {line}: {}", error.message())
        }
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}
