//! XPath's operators and functions. A list stands for a set of nodes and null for an empty one,
//! and null is also what XPath calls "not a number".

use std::cmp::Ordering;

use thresher_data_plane::{Name, Number, Rounding, Value};

use super::family::{Arithmetic, Calculates, Compares, Comparisons};
use super::{BOOLEAN, Call, Library, NUMBER, TEXT, def, juel, list, number, text};
use crate::Language;
use crate::error::Outcome;
use crate::eval::verdict;

pub(crate) static COMPARE: Comparisons = Comparisons::of::<NodeSets>();
pub(crate) static CALCULATE: Arithmetic = Arithmetic::of::<NodeSets>();

pub(crate) static LIBRARY: Library = Library(&[&[
    def("true()", BOOLEAN, |_| Ok(true.into())),
    def("false()", BOOLEAN, |_| Ok(false.into())),
    def("not(value)", BOOLEAN, |call| Ok((!is_true(call.value(0))?).into())),
    def("boolean(value)", BOOLEAN, |call| Ok(is_true(call.value(0))?.into())),
    def("number(value)", NUMBER, |call| Ok(to_number(call.value(0)).into())),
    def("string(value)", TEXT, |call| Ok(to_text(call, call.value(0))?.into())),
    def("count(items)", NUMBER, |call| Ok(list::items_of(call.value(0)).len().into())),
    def("sum(items)", NUMBER, list::sum),
    def("floor(number)", NUMBER, |call| {
        NodeSets::numeric(call, |it| number::round(it, Rounding::Floor))
    }),
    def("ceiling(number)", NUMBER, |call| {
        NodeSets::numeric(call, |it| number::round(it, Rounding::Ceiling))
    }),
    def("concat(texts...)", TEXT, juel::join),
    def("contains(text, part)", BOOLEAN, |call| textual(call, text::contains)),
    def("starts-with(text, start)", BOOLEAN, |call| textual(call, text::starts_with)),
    def("string-length(text)", NUMBER, |call| textual(call, list::size)),
]]);

fn is_true(value: &Value) -> Outcome<bool> {
    verdict(Language::XPath, value)
}

fn to_number(value: &Value) -> Option<Number> {
    match value.plain() {
        Value::Bool(truth) => Some(i64::from(*truth).into()),
        Value::Text(text) => Number::parse(text.trim()),
        Value::List(items) => to_number(items.first()?),
        other => other.as_number(),
    }
}

fn to_text(call: &Call, value: &Value) -> Outcome<Name> {
    juel::to_text(call.meter, list::items_of(value).first().unwrap_or(&Value::Null))
}

fn textual(call: &Call, operate: fn(&Call) -> Outcome) -> Outcome {
    let text = |index| to_text(call, call.value(index)).map(Value::from);
    operate(&Call { arguments: &[text(0)?, text(1)?], ..*call })
}

/// Two sets of nodes are related where any two of their nodes are.
fn any_pair(call: &Call, related: impl Fn(&Value, &Value) -> Outcome<bool>) -> Outcome {
    for left in list::items_of(call.value(0)) {
        for right in list::items_of(call.value(1)) {
            call.meter.spend_bytes(left.weight().saturating_add(right.weight()))?;
            if related(left, right)? {
                return Ok(true.into());
            }
        }
    }
    Ok(false.into())
}

struct NodeSets;

impl Compares for NodeSets {
    fn equality(call: &Call, wanted: bool) -> Outcome {
        match call.pair() {
            // A data object that holds a boolean has the text `true` or `false` in XML.
            (Value::Bool(truth), Value::Text(text)) | (Value::Text(text), Value::Bool(truth))
                if text == "true" || text == "false" =>
            {
                Ok(((*truth == (text == "true")) == wanted).into())
            }
            (Value::Bool(truth), other) | (other, Value::Bool(truth)) => {
                Ok(((*truth == is_true(other)?) == wanted).into())
            }
            _ => any_pair(call, |left, right| {
                let equal = match (left.plain(), right.plain()) {
                    (Value::Number(number), other) | (other, Value::Number(number)) => {
                        to_number(other) == Some(*number)
                    }
                    _ => to_text(call, left)? == to_text(call, right)?,
                };
                Ok(equal == wanted)
            }),
        }
    }

    fn order(call: &Call, holds: fn(Ordering) -> bool) -> Outcome {
        any_pair(call, |left, right| {
            Ok(to_number(left).zip(to_number(right)).is_some_and(|(a, b)| holds(a.cmp(&b))))
        })
    }
}

impl Calculates for NodeSets {
    fn numeric(call: &Call, operate: fn(&Call) -> Outcome) -> Outcome {
        let numbers = [0, 1].map(|index| Value::from(to_number(call.value(index))));
        let arguments = &numbers[..call.arguments.len()];
        if arguments.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        operate(&Call { arguments, ..*call })
    }
}
