//! What each language takes as true.

use thresher_data_plane::{Number, Value};

use crate::Language;
use crate::error::{EvalError, Outcome};

/// The truth of an operand of `place`; `None` is FEEL's unknown.
pub(crate) fn truth(language: Language, value: &Value, place: &str) -> Outcome<Option<bool>> {
    Ok(Some(match (language, value.plain()) {
        (_, Value::Bool(truth)) => *truth,
        (Language::Feel | Language::StandardFeel, _) => return Ok(None),
        (Language::Juel | Language::XPath, Value::Null) => false,
        (Language::Juel, Value::Text(text)) => text.eq_ignore_ascii_case("true"),
        (Language::XPath, Value::Text(text)) => !text.is_empty(),
        (Language::XPath, Value::Number(number)) => *number != Number::from(0),
        (Language::XPath, Value::List(list)) => !list.is_empty(),
        (Language::XPath, _) => true,
        (Language::Native | Language::Juel, _) => return Err(not_boolean(place, value)),
    }))
}

/// The truth of a whole condition, where a stray value must not pick a path in silence.
pub(crate) fn verdict(language: Language, value: &Value) -> Outcome<bool> {
    const PLACE: &str = "a condition";
    let taken = match (language, value.plain()) {
        (_, Value::Bool(_))
        | (Language::Feel | Language::StandardFeel, Value::Null)
        | (Language::XPath, _) => true,
        (Language::Juel, Value::Text(text)) => {
            ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word))
        }
        _ => false,
    };
    if !taken {
        return Err(not_boolean(PLACE, value));
    }
    Ok(truth(language, value, PLACE)? == Some(true))
}

fn not_boolean(place: &str, value: &Value) -> EvalError {
    EvalError::misfit(format_args!("{place} needs a boolean, but got {}", value.kind()))
}
