//! Expectations of variables.

use thresher::data::{Duration, Time};
use thresher::{Map, Name, Value};

use super::Differences;

/// Where a value's text is cut.
const SHOWN: usize = 400;

pub(super) fn compare(what: &str, expected: &Map, found: &Map, differences: &mut Differences) {
    for (name, expected) in expected.iter() {
        let found = found.get(name);
        if !found.is_some_and(|found| is_same(expected, found)) {
            let found = found.map_or_else(|| "no value".into(), show);
            differences.note(format_args!("{what} `{name}`"), show(expected), found);
        }
    }
}

pub(super) fn check_absent(names: &[Name], found: &Map, differences: &mut Differences) {
    for name in names {
        if let Some(value) = found.get(name) {
            differences.note(format_args!("variable `{name}`"), "no value", show(value));
        }
    }
}

/// YAML has no times, durations or bytes, so text stands for them.
fn is_same(expected: &Value, found: &Value) -> bool {
    match (expected, found.plain()) {
        (Value::Text(text), Value::Time(time)) => text.parse::<Time>().is_ok_and(|it| it == *time),
        (Value::Text(text), Value::Duration(duration)) => {
            text.parse::<Duration>().is_ok_and(|it| it == *duration)
        }
        (Value::Text(text), Value::Bytes(bytes)) => *text == bytes.to_string(),
        (Value::List(expected), Value::List(found)) => {
            expected.len() == found.len()
                && expected.iter().zip(found.iter()).all(|(one, other)| is_same(one, other))
        }
        (Value::Map(expected), Value::Map(found)) => {
            let has = |(key, one): (&Name, _)| found.get(key).is_some_and(|it| is_same(one, it));
            expected.len() == found.len() && expected.iter().all(has)
        }
        _ => expected == found,
    }
}

fn show(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| format!("{text:?}"));
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
