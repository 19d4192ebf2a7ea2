//! What is done to text. Lengths and positions count Unicode characters.

use thresher_data_plane::{Name, Value};

use super::Call;
use crate::error::Outcome;
use crate::limits::Meter;

/// A value as text.
pub(super) fn shown(meter: &Meter, value: &Value) -> Outcome<Name> {
    if let Value::Text(text) = value.plain() {
        return Ok(text.clone());
    }
    written(meter, value, Value::to_string).map(Name::from)
}

/// Writes a value out, unless its weight already tells that the text would be too long.
pub(super) fn written(
    meter: &Meter,
    value: &Value,
    write: impl Fn(&Value) -> String,
) -> Outcome<String> {
    meter.reserve_text(value.weight())?;
    let text = write(value);
    meter.reserve_text(text.len() as u64)?;
    Ok(text)
}

/// The characters from `start` up to `end`, as far as the text has them.
pub(super) fn part(text: &str, start: usize, end: usize) -> &str {
    let byte = |text: &str, index| text.char_indices().nth(index).map_or(text.len(), |(at, _)| at);
    let rest = &text[byte(text, start)..];
    &rest[..byte(rest, end.saturating_sub(start))]
}

pub(super) fn contains(call: &Call) -> Outcome {
    Ok(call.text(0)?.contains(call.text(1)?.as_str()).into())
}

pub(super) fn starts_with(call: &Call) -> Outcome {
    Ok(call.text(0)?.starts_with(call.text(1)?.as_str()).into())
}

pub(super) fn ends_with(call: &Call) -> Outcome {
    Ok(call.text(0)?.ends_with(call.text(1)?.as_str()).into())
}

pub(super) fn is_blank(call: &Call) -> Outcome {
    Ok(call.text(0)?.trim().is_empty().into())
}

pub(super) fn lower(call: &Call) -> Outcome {
    Ok(call.text(0)?.to_lowercase().into())
}

pub(super) fn upper(call: &Call) -> Outcome {
    Ok(call.text(0)?.to_uppercase().into())
}

pub(super) fn trim(call: &Call) -> Outcome {
    Ok(call.text(0)?.trim().into())
}

pub(super) fn replace(call: &Call) -> Outcome {
    let (text, old, new) = (call.text(0)?, call.text(1)?.as_str(), call.text(2)?);
    let count = text.matches(old).count();
    let kept = text.len() - count * old.len();
    call.meter.reserve_text(kept.saturating_add(count.saturating_mul(new.len())) as u64)?;
    Ok(text.replace(old, new).into())
}

/// An empty separator gives the characters.
pub(super) fn split(call: &Call) -> Outcome {
    let (text, separator) = (call.text(0)?, call.text(1)?.as_str());
    let mut pieces = Vec::new();
    for piece in text.split(separator).filter(|piece| !(piece.is_empty() && separator.is_empty())) {
        call.meter.push(&mut pieces, piece.into())?;
    }
    Ok(pieces.into())
}

pub(super) fn join<'a>(
    call: &Call,
    items: impl IntoIterator<Item = &'a Value>,
    separator: &str,
) -> Outcome {
    let mut text = String::new();
    for (index, item) in items.into_iter().enumerate() {
        let unfit = || call.refuses(format_args!("needs texts, but got {}", item.kind()));
        call.meter.write(&mut text, if index == 0 { "" } else { separator })?;
        call.meter.write(&mut text, item.as_str().ok_or_else(unfit)?)?;
    }
    Ok(text.into())
}
