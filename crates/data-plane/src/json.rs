//! JSON with every digit of its numbers.
//!
//! ```
//! use thresher_data_plane::json;
//!
//! let text = r#"{"id":98765432109876543211,"price":19.90}"#;
//! assert_eq!(json::to_string(&json::parse(text)?), text);
//! # Ok::<(), json::JsonError>(())
//! ```
//!
//! `serde_json` reads and writes a [`Value`] by the same code, also as a field of another type.
//! Digits are lost only where a number passes through a `serde_json::Value`, or through the buffer
//! that serde uses to read `flatten` fields and tagged or untagged enums.

use serde_json::value::RawValue;

use crate::{List, MAX_DEPTH, Map, Name, Value, ValueTooLarge};

/// A text is not JSON, or holds what no value can.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} at line {line} column {column}")]
pub struct JsonError {
    message: String,
    line: usize,
    column: usize,
}

impl JsonError {
    /// The cause, without its place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line of the fault, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The byte of the fault in its line, from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    fn of(error: &serde_json::Error) -> Self {
        let (line, column, text) = (error.line(), error.column(), error.to_string());
        let place = format!(" at line {line} column {column}");
        Self { message: text.strip_suffix(&place).unwrap_or(&text).to_owned(), line, column }
    }
}

/// Reads one JSON value.
///
/// # Errors
/// With the place, where the text is not JSON, nests deeper than [`MAX_DEPTH`], or has a number
/// that could only be held rounded.
pub fn parse(text: &str) -> Result<Value, JsonError> {
    if let Err(error) = serde_json::from_str::<&RawValue>(text) {
        // Building a tree is slower, and has the better words, such as "trailing comma".
        let explained = serde_json::from_str::<serde_json::Value>(text).err();
        return Err(JsonError::of(&explained.unwrap_or(error)));
    }
    parse_well_formed(text)
}

/// Writes a value as compact JSON. A time, a duration and bytes become text, and a file and a range
/// the map of their properties.
pub fn to_string(value: &Value) -> String {
    // Only a function cannot be written, and no value outside an expression has one.
    serde_json::to_string(value).unwrap_or_default()
}

/// `serde_json` has checked the grammar, but would hand a number over as a double.
pub(crate) fn parse_well_formed(text: &str) -> Result<Value, JsonError> {
    Reader { text, position: 0 }.value(0)
}

struct Reader<'a> {
    text: &'a str,
    position: usize,
}

impl Reader<'_> {
    /// Skips what only separates, and shows the next byte.
    fn peek(&mut self) -> Option<u8> {
        let is_separator = |byte: &u8| matches!(byte, b',' | b':') || byte.is_ascii_whitespace();
        let rest = &self.text.as_bytes()[self.position..];
        self.position += rest.iter().take_while(|byte| is_separator(byte)).count();
        self.text.as_bytes().get(self.position).copied()
    }

    /// Whether a list or a map goes on. At its end, its bracket is read.
    fn has_more(&mut self) -> bool {
        let is_end = matches!(self.peek(), Some(b']' | b'}'));
        self.position += usize::from(is_end);
        !is_end
    }

    fn value(&mut self, depth: u32) -> Result<Value, JsonError> {
        match self.peek() {
            Some(b'[' | b'{') if depth == MAX_DEPTH => Err(self.fault(ValueTooLarge::Deep)),
            Some(b'[') => {
                self.position += 1;
                let mut items = Vec::new();
                while self.has_more() {
                    items.push(self.value(depth + 1)?);
                }
                items.shrink_to_fit();
                Ok(List::from(items).into())
            }
            Some(b'{') => {
                self.position += 1;
                let mut entries = Vec::new();
                while self.has_more() {
                    entries.push((self.string()?, self.value(depth + 1)?));
                }
                Ok(Map::from(entries).into())
            }
            Some(b'"') => self.string().map(Value::Text),
            _ => self.word(),
        }
    }

    fn string(&mut self) -> Result<Name, JsonError> {
        let (bytes, mut end, mut has_escapes) = (self.text.as_bytes(), self.position + 1, false);
        while let Some(byte) = bytes.get(end).filter(|byte| **byte != b'"') {
            has_escapes |= *byte == b'\\';
            end += 1 + usize::from(*byte == b'\\');
        }
        let quoted = self.text.get(self.position..=end).ok_or_else(|| self.fault("open text"))?;
        let text = if has_escapes {
            serde_json::from_str(quoted).map_err(|it| self.fault(JsonError::of(&it).message))?
        } else {
            Name::new(&quoted[1..quoted.len() - 1])
        };
        self.position = end + 1;
        Ok(text)
    }

    fn word(&mut self) -> Result<Value, JsonError> {
        let rest = &self.text[self.position..];
        let continues = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let word = &rest[..rest.bytes().take_while(continues).count()];
        let value = match word {
            "null" => Value::Null,
            "true" => true.into(),
            "false" => false.into(),
            number => Value::Number(number.parse().map_err(|error| self.fault(error))?),
        };
        self.position += word.len();
        Ok(value)
    }

    fn fault(&self, cause: impl ToString) -> JsonError {
        let before = &self.text[..self.position];
        let column = before.len() - before.rfind('\n').map_or(0, |end| end + 1) + 1;
        JsonError { message: cause.to_string(), line: before.matches('\n').count() + 1, column }
    }
}
