//! Conditions on the variables of instances.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::Deserialize;
use thresher::data::{Number, from_value};
use thresher::{Engine, InstanceFilter, TaskFilter, Value};

use super::filter::{Pattern, time_in_query};
use crate::untyped::occurs;

/// A condition on a variable, such as `amount_gt_100`.
pub(in crate::rest) struct Condition {
    pub(in crate::rest) name: String,
    operator: Operator,
    /// Text from a query string has no kind, so it is read as each that it could be.
    operands: Vec<Value>,
}

enum Operator {
    Equals,
    Differs,
    Compare(fn(Ordering) -> bool),
    Like(Pattern, bool),
}

impl Operator {
    fn named(word: &str, operand: &str) -> Result<Option<Self>, String> {
        Ok(Some(match word {
            "eq" => Self::Equals,
            "neq" => Self::Differs,
            "gt" => Self::Compare(Ordering::is_gt),
            "gteq" => Self::Compare(Ordering::is_ge),
            "lt" => Self::Compare(Ordering::is_lt),
            "lteq" => Self::Compare(Ordering::is_le),
            "like" | "notLike" => Self::Like(Pattern::new(operand)?, word == "like"),
            _ => return Ok(None),
        }))
    }
}

const OPERATORS: &str = "eq, neq, gt, gteq, lt, lteq, like or notLike";

/// Text as each kind that it could be.
fn readings(text: &str) -> Vec<Value> {
    let all = [
        Some(text.into()),
        Number::parse(text).map(Value::Number),
        text.parse().ok().map(Value::Bool),
        time_in_query(text).ok().map(Value::Time),
    ];
    all.into_iter().flatten().collect()
}

impl Condition {
    /// Holds for a variable of any name that has this value.
    pub(in crate::rest) fn equal_to(text: &str) -> Self {
        Self { name: String::new(), operator: Operator::Equals, operands: readings(text) }
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        // Names and values may have underscores too, so the first operator is what splits them.
        for (position, _) in text.match_indices('_') {
            let Some((word, operand)) = text[position + 1..].split_once('_') else { break };
            let Some(operator) = Operator::named(word, operand)? else { continue };
            let operands = readings(operand);
            return Ok(Self { name: text[..position].to_owned(), operator, operands });
        }
        Err(format!("`{text}` is not name_operator_value with {OPERATORS}"))
    }

    pub(super) fn of_json(condition: &Value) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Written {
            name: String,
            operator: String,
            #[serde(default)]
            value: Value,
        }
        let Written { name, operator, value } =
            from_value(condition).map_err(|it| it.to_string())?;
        let known = Operator::named(&operator, value.as_str().unwrap_or_default())?;
        let operator = known.ok_or_else(|| format!("`{operator}` is none of {OPERATORS}"))?;
        let time = value.as_str().and_then(|text| text.parse().ok()).map(Value::Time);
        Ok(Self { name, operator, operands: [value].into_iter().chain(time).collect() })
    }

    pub(super) async fn requirement(
        self: &Arc<Self>,
        engine: &Engine,
    ) -> thresher::Result<Requirement> {
        // One instant has many spellings.
        let has_time = self.operands.iter().any(|it| it.as_time().is_some());
        if !matches!(self.operator, Operator::Equals) || has_time {
            return Ok(Requirement::Test(Arc::clone(self)));
        }
        let mut occurring = Vec::new();
        for operand in self.operands.iter().filter(|_| self.operands.len() > 1) {
            if occurs(engine, &self.name, operand).await? {
                occurring.push(operand);
            }
        }
        Ok(match (&occurring[..], self.operands.last()) {
            (&[only], _) | (&[], Some(only)) => Requirement::Value(self.name.clone(), only.clone()),
            _ => Requirement::Test(Arc::clone(self)),
        })
    }

    pub(in crate::rest) fn holds(&self, value: &Value) -> bool {
        let value = value.plain();
        let mut orders = self.operands.iter().filter_map(|operand| match (value, operand) {
            (Value::Text(text), Value::Text(operand)) => Some(text.cmp(operand)),
            (Value::Number(number), Value::Number(operand)) => Some(number.cmp(operand)),
            (Value::Bool(truth), Value::Bool(operand)) => Some(truth.cmp(operand)),
            (Value::Time(time), Value::Time(operand)) => time.partial_cmp(operand),
            (Value::Null, Value::Null) => Some(Ordering::Equal),
            _ => None,
        });
        match &self.operator {
            Operator::Equals => orders.any(Ordering::is_eq),
            Operator::Differs => !orders.any(Ordering::is_eq),
            Operator::Compare(accepts) => orders.any(accepts),
            Operator::Like(pattern, wanted) => {
                value.as_str().is_some_and(|text| pattern.matches(text) == *wanted)
            }
        }
    }
}

/// A condition as the engine's filters take it.
pub(in crate::rest) enum Requirement {
    /// An index finds these.
    Value(String, Value),
    Test(Arc<Condition>),
}

impl Requirement {
    pub(in crate::rest) fn on_instances(
        filter: InstanceFilter,
        requirement: Self,
    ) -> InstanceFilter {
        match requirement {
            Self::Value(name, value) => filter.having(name, value),
            Self::Test(it) => filter.having_such(it.name.clone(), move |value| it.holds(value)),
        }
    }

    pub(in crate::rest) fn on_tasks(filter: TaskFilter, requirement: Self) -> TaskFilter {
        match requirement {
            Self::Value(name, value) => filter.having(name, value),
            Self::Test(it) => filter.having_such(it.name.clone(), move |value| it.holds(value)),
        }
    }
}
