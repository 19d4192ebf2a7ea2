//! The values of a test file, and when a result counts as the expected one.

use thresher_data_plane::{Map, Name, Number, Value};
use thresher_xml::{Element as Tag, quote};

use super::children;

const INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

fn is_nil(tag: &Tag) -> bool {
    matches!(tag.attribute_in(INSTANCE, "nil").and_then(|it| it.text()), Some("true" | "1"))
}

pub(super) fn read(tag: &Tag) -> Result<Value, String> {
    if is_nil(tag) {
        return Ok(Value::Null);
    }
    if let Some(simple) = children(tag, "value").next() {
        return if is_nil(simple) { Ok(Value::Null) } else { read_simple(simple) };
    }
    if let Some(list) = children(tag, "list").next() {
        let items = children(list, "item").map(read).collect::<Result<Vec<_>, _>>()?;
        return Ok(if is_nil(list) { Value::Null } else { items.into() });
    }
    let entry = |it: &Tag| Ok((Name::from(it.attribute("name").unwrap_or_default()), read(it)?));
    children(tag, "component").map(entry).collect::<Result<Map, _>>().map(Value::Map)
}

fn read_simple(tag: &Tag) -> Result<Value, String> {
    let declared = tag.attribute_in(INSTANCE, "type").and_then(|it| it.text());
    let kind = declared.and_then(|it| it.rsplit(':').next()).unwrap_or("string");
    let text = tag.text().unwrap_or_default();
    let value = match kind {
        "string" => Some(tag.whole_text().into()),
        "boolean" => ["false", "true", "0", "1"]
            .iter()
            .position(|it| *it == text)
            .map(|at| (at % 2 == 1).into()),
        "decimal" | "double" | "float" | "integer" | "int" | "long" | "short" => {
            number(text).map(Value::Number)
        }
        "date" | "time" | "dateTime" => text.parse().ok().map(Value::Time),
        "duration" | "dayTimeDuration" | "yearMonthDuration" => {
            text.parse().ok().map(Value::Duration)
        }
        _ => return Err(format!("there is no type {}", quote(kind))),
    };
    value.ok_or_else(|| format!("{} is no `{kind}`", quote(text)))
}

/// An expected number may have more places than a number holds. They are far below the tolerance.
fn number(text: &str) -> Option<Number> {
    let is_plain = text.contains('.') && text.is_ascii() && !text.contains(['e', 'E']);
    let kept = Number::MAX_DIGITS as usize;
    Number::parse(text)
        .or_else(|| Number::parse(text.get(..kept).filter(|it| is_plain && it.contains('.'))?))
}

/// Numbers must agree to eight places, as in the kit's own runners.
pub(super) fn is_same(expected: &Value, found: &Value) -> bool {
    match (expected, found.plain()) {
        (Value::Number(expected), Value::Number(found)) => {
            let distance = expected.checked_sub(*found).map(Number::abs);
            distance
                .zip(Number::new(1, 8))
                .is_some_and(|(distance, tolerance)| distance < tolerance)
        }
        (Value::Time(expected), Value::Time(found)) => {
            (expected, expected.form(), expected.has_offset())
                == (found, found.form(), found.has_offset())
        }
        (Value::List(expected), Value::List(found)) => {
            expected.len() == found.len()
                && expected.iter().zip(found).all(|(one, other)| is_same(one, other))
        }
        (Value::Map(expected), Value::Map(found)) => {
            let has =
                |(key, one): (&Name, _)| found.get(key).is_some_and(|other| is_same(one, other));
            expected.len() == found.len() && expected.iter().all(has)
        }
        _ => expected == found,
    }
}

pub(super) fn show(value: &Value) -> String {
    const SHOWN: usize = 300;
    let text = value.as_str().map_or_else(|| value.to_string(), |text| format!("{text:?}"));
    if text.len() > SHOWN {
        format!("{}…", &text[..text.floor_char_boundary(SHOWN)])
    } else {
        text
    }
}
