//! Items in one JSON array, or in values that each start on a line of their own.

use anyhow::{Result, anyhow, bail};
use serde_json::value::RawValue;
use thresher::data::json;

use super::{Format, Parsed, line_at, span_of};
use crate::output;

/// Returns which of the two it is too.
pub(super) fn parse(text: &str, named: Format) -> Result<(Format, Parsed)> {
    let values = sequence(text)?;
    let array = match values[..] {
        [only] if only.get().starts_with('[') => Some(only.get()),
        [only] if named == Format::Json => bail!(
            "it holds {} and no array; for a JSON Lines file of one item, name it *.jsonl",
            json::parse(only.get())?.kind()
        ),
        _ => None,
    };
    let (format, items) = match array {
        // One line with an array is valid both ways, so there the name decides.
        Some(array) if named == Format::Jsonl && !array.contains(is_break) => {
            output::warning(
                "a JSON Lines file of one array is one item; a list of its own is named *.json",
            );
            (Format::Jsonl, values)
        }
        Some(array) => (Format::Json, serde_json::from_str(array)?),
        None => (Format::Jsonl, values),
    };
    let mut parsed = Parsed::default();
    for item in items {
        let span = span_of(item.get().as_bytes(), text.as_bytes());
        parsed.items.push(json::parse(item.get()).map_err(|error| {
            let line = line_at(text.as_bytes(), span.start) + error.line() - 1;
            anyhow!("line {line}: {}", error.message())
        })?);
        parsed.spans.push(span);
    }
    Ok((format, parsed))
}

fn sequence(text: &str) -> Result<Vec<&RawValue>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let mut values = Vec::new();
    while let Some(value) = stream.next() {
        values.push(value.map_err(|it| anyhow!("it is neither JSON Lines nor an array: {it}"))?);
        let end = stream.byte_offset();
        if text[end..].trim_start_matches([' ', '\t']).starts_with(|it| !is_break(it)) {
            let line = line_at(text.as_bytes(), end);
            bail!("line {line} goes on after its value; write one value on each line");
        }
    }
    Ok(values)
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r')
}
