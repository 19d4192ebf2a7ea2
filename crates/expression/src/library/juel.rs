//! JUEL's operators, which convert their operands, and its functions.

use std::cmp::Ordering;

use thresher_data_plane::{Map, Name, Number, Value};

use super::family::{Arithmetic, Calculates, Compares, Comparisons};
use super::{
    ANY, Access, BOOLEAN, Call, Function, Library, OTHER, TEXT, def, operator, paged, temporal,
};
use crate::Language;
use crate::error::{EvalError, Outcome, excerpt};
use crate::eval::truth;
use crate::limits::Meter;

pub(crate) static COMPARE: Comparisons = Comparisons::of::<Coercing>();
pub(crate) static CALCULATE: Arithmetic = Arithmetic::of::<Coercing>();
pub(crate) static NOT: Function = def("not", BOOLEAN, |call| Ok((!is_true(call.value(0))?).into()));
pub(crate) static EMPTY: Function =
    def("empty", BOOLEAN, |call| Ok(is_empty(call.value(0)).into())).paged(1, paged::is_empty);
pub(crate) static JOIN: Function = def("+=", TEXT, join);
pub(crate) static ASSIGN: Function = def("execution.setVariable(name, value)", OTHER, |call| {
    Ok(Map::from_iter([(call.text(0)?.clone(), call.passed_on(1).clone())]).into())
});

pub(crate) static FUNCTIONS: Library = Library(&[&[
    def("execution.getVariable(name)", ANY, |call| {
        Ok(call.context.get_paged(call.text(0)?).into())
    })
    .reading(Access::Variable),
    def("execution.getVariableLocal(name)", ANY, |call| {
        Ok(call.context.get_local(call.text(0)?).into())
    })
    .reading(Access::Variable),
    def("execution.hasVariable(name)", BOOLEAN, |call| {
        Ok(call.context.get_paged(call.text(0)?).is_some().into())
    })
    .reading(Access::Variable),
    def("execution.hasVariableLocal(name)", BOOLEAN, |call| {
        Ok(call.context.get_local(call.text(0)?).is_some().into())
    })
    .reading(Access::Variable),
    def("S(input)", ANY, super::json_node::read),
    def("JSON(input)", ANY, super::json_node::read),
    def("now()", OTHER, temporal::now),
    def("dateTime()", OTHER, temporal::now),
]]);

pub(crate) fn to_number(meter: &Meter, value: &Value) -> Outcome<Number> {
    let unfit = |what: &str| EvalError::misfit(format_args!("cannot convert {what} to a number"));
    match value.plain() {
        Value::Number(number) => Ok(*number),
        Value::Text(text) if !text.is_empty() => {
            meter.spend_bytes(text.len() as u64)?;
            Number::parse(text.trim()).ok_or_else(|| unfit(&format!("{:?}", excerpt(text))))
        }
        Value::Null | Value::Text(_) => Ok(0.into()),
        other => Err(unfit(other.kind())),
    }
}

pub(crate) fn to_text(meter: &Meter, value: &Value) -> Outcome<Name> {
    match value.plain() {
        Value::Null => Ok(Name::default()),
        Value::List(_) | Value::Map(_) if super::json_node::is_json(value) => {
            meter.reserve_text(value.weight())?;
            Ok(thresher_data_plane::json::to_string(value).into())
        }
        Value::Text(text) => Ok(text.clone()),
        other => {
            let mut text = String::new();
            write_as_java(meter, &mut text, other)?;
            Ok(text.into())
        }
    }
}

fn write_as_java(meter: &Meter, text: &mut String, value: &Value) -> Outcome<()> {
    let separator = |index| if index == 0 { "" } else { ", " };
    match value.plain() {
        Value::List(items) => {
            meter.write(text, "[")?;
            for (index, item) in items.iter().enumerate() {
                meter.write(text, separator(index))?;
                write_as_java(meter, text, item)?;
            }
            meter.write(text, "]")
        }
        Value::Map(map) => {
            meter.write(text, "{")?;
            for (index, (key, item)) in map.iter().enumerate() {
                meter.write(text, &format!("{}{key}=", separator(index)))?;
                write_as_java(meter, text, item)?;
            }
            meter.write(text, "}")
        }
        plain => meter.write(text, &plain.to_string()),
    }
}

fn is_true(value: &Value) -> Outcome<bool> {
    Ok(truth(Language::Juel, value, "the operator")? == Some(true))
}

pub(super) fn is_empty(value: &Value) -> bool {
    match value.plain() {
        Value::Null => true,
        Value::Text(text) => text.is_empty(),
        Value::List(list) => list.is_empty(),
        Value::Map(map) => map.is_empty(),
        _ => false,
    }
}

pub(super) fn join(call: &Call) -> Outcome {
    let mut text = String::new();
    for part in call.arguments {
        call.meter.write(&mut text, &to_text(call.meter, part)?)?;
    }
    Ok(text.into())
}

/// Converts `value` to the kind of `other`, where that kind prevails in a comparison.
fn alike(call: &Call, value: &Value, other: &Value) -> Outcome {
    Ok(match (value, other) {
        (Value::Number(_), _) => value.clone(),
        (_, Value::Number(_)) => to_number(call.meter, value)?.into(),
        (Value::Text(_), Value::Bool(_)) => is_true(value)?.into(),
        (Value::Text(text), Value::Time(_)) => text.parse().map_or(value.clone(), Value::Time),
        (Value::Text(text), Value::Duration(_)) => {
            text.parse().map_or(value.clone(), Value::Duration)
        }
        (Value::List(_) | Value::Map(_), Value::Text(_)) => to_text(call.meter, value)?.into(),
        _ => value.clone(),
    })
}

fn equal(call: &Call) -> Outcome<bool> {
    match call.pair() {
        (Value::Null, other) | (other, Value::Null) => Ok(other.is_null()),
        (left, right) => {
            operator::are_equal(call, &alike(call, left, right)?, &alike(call, right, left)?)
        }
    }
}

struct Coercing;

impl Compares for Coercing {
    fn equality(call: &Call, wanted: bool) -> Outcome {
        Ok((equal(call)? == wanted).into())
    }

    fn order(call: &Call, holds: fn(Ordering) -> bool) -> Outcome {
        let order = match call.pair() {
            (Value::Null, Value::Null) => Ordering::Equal,
            (Value::Null, _) | (_, Value::Null) => return Ok(false.into()),
            (Value::Bool(left), Value::Bool(right)) => left.cmp(right),
            (left, right) => {
                operator::order(call, &alike(call, left, right)?, &alike(call, right, left)?)?
            }
        };
        Ok(holds(order).into())
    }
}

impl Calculates for Coercing {
    fn numeric(call: &Call, operate: fn(&Call) -> Outcome) -> Outcome {
        let number = |index| to_number(call.meter, call.value(index)).map(Value::from);
        operate(&Call { arguments: &[number(0)?, number(1)?], ..*call })
    }
}
