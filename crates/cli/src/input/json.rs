//! JSON and JSON Lines, read straight into the engine's values.

use std::borrow::Cow;

use anyhow::{Result, anyhow, bail};
use thresher::Value;
use thresher::data::json;

use crate::output;

pub(crate) fn value(bytes: &[u8]) -> Result<Value> {
    Ok(json::parse(&decode(bytes)?)?)
}

/// What a file's name says about its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NamedFormat {
    Json,
    JsonLines,
    Unknown,
}

/// One array, or values that each start on a line of their own.
pub(super) fn items(bytes: &[u8], format: NamedFormat) -> Result<Value> {
    let text = decode(bytes)?;
    let mut items = sequence(&text)?;
    // One line with an array is valid both ways, so there the name decides.
    let is_one_line = || !text.trim().contains(is_break);
    match (&items[..], format) {
        ([Value::List(_)], NamedFormat::JsonLines) if is_one_line() => {
            output::warning(
                "a JSON Lines file of one array is one item; a list of its own is named *.json",
            );
            Ok(items.into())
        }
        ([Value::List(_)], _) => Ok(items.swap_remove(0)),
        ([only], NamedFormat::Json) => bail!(
            "it holds {} and no array; for a JSON Lines file of one item, name it *.jsonl",
            only.kind()
        ),
        _ => Ok(items.into()),
    }
}

fn sequence(text: &str) -> Result<Vec<Value>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let mut items = Vec::new();
    while let Some(item) = stream.next() {
        items
            .push(item.map_err(|cause| anyhow!("it is neither JSON Lines nor an array: {cause}"))?);
        let (read, rest) = text.split_at(stream.byte_offset());
        if rest.trim_start_matches([' ', '\t']).starts_with(|it| !is_break(it)) {
            bail!("line {} goes on after its value; write one value on each line", last_line(read));
        }
    }
    items.shrink_to_fit();
    Ok(items)
}

/// UTF-8, or the UTF-16 that a byte order mark announces.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, encoding, true) => {
            let line =
                last_line(text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default());
            bail!("line {line} is not valid {}; JSON must be UTF-8", encoding.name())
        }
    }
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r')
}

fn last_line(text: &str) -> usize {
    text.matches('\n').count() + 1
}
