//! From the rules that match to a table's result.

use std::cmp::Ordering;
use std::fmt;

use rustc_hash::FxHashSet;
use thresher_data_plane::{Number, Value};
use thresher_expression::EvalError;
use thresher_expression::term::Evaluator;

use super::DecisionTable;
use crate::Dialect;
use crate::decision::Positions;
use crate::graph::{Evaluated, describe};

/// Which of the matching rules give a table's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HitPolicy {
    /// The only one. Two are an error.
    Unique,
    /// The first.
    First,
    /// The one whose outputs come first among the outputs' values.
    Priority,
    /// Any, and all must agree.
    Any,
    /// All, as a list or as one aggregate.
    Collect(Option<Aggregation>),
    /// All, in the order of the rules.
    RuleOrder,
    /// All, in the order of the outputs' values.
    OutputOrder,
}

/// What a collecting table makes of its outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregation {
    /// Their sum.
    Sum,
    /// How many there are. In the standard, equal ones count once.
    Count,
    /// The smallest.
    Min,
    /// The largest.
    Max,
}

impl HitPolicy {
    const NAMES: [(Self, &str); 11] = [
        (Self::Unique, "UNIQUE"),
        (Self::First, "FIRST"),
        (Self::Priority, "PRIORITY"),
        (Self::Any, "ANY"),
        (Self::RuleOrder, "RULE ORDER"),
        (Self::OutputOrder, "OUTPUT ORDER"),
        (Self::Collect(None), "COLLECT"),
        (Self::Collect(Some(Aggregation::Sum)), "COLLECT SUM"),
        (Self::Collect(Some(Aggregation::Count)), "COLLECT COUNT"),
        (Self::Collect(Some(Aggregation::Min)), "COLLECT MIN"),
        (Self::Collect(Some(Aggregation::Max)), "COLLECT MAX"),
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, known)| *known == name).map(|(policy, _)| *policy)
    }
}

/// As a file spells it, with its aggregation: `COLLECT SUM`.
impl fmt::Display for HitPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMES.iter().find(|(it, _)| it == self).map_or("", |(_, name)| name))
    }
}

impl DecisionTable {
    /// Leaves in `matched` the rules that give the result, in its order.
    pub(super) fn combine(&self, evaluator: &mut Evaluator, matched: &mut Positions) -> Evaluated {
        match (self.hit_policy, &matched[..]) {
            (_, []) => return self.without_match(evaluator),
            (HitPolicy::Unique | HitPolicy::First | HitPolicy::Any, &[only]) => {
                return self.conclude(evaluator, only);
            }
            (HitPolicy::Unique, &[first, second, ..]) => {
                return Err(self.conflict(first, second, "both match"));
            }
            _ => {}
        }
        let rows = matched.iter().map(|position| self.conclude(evaluator, *position));
        let mut rows = rows.collect::<Evaluated<Vec<_>>>()?;
        if matches!(self.hit_policy, HitPolicy::Priority | HitPolicy::OutputOrder) {
            let mut ranked = Vec::new();
            for (row, position) in rows.into_iter().zip(&*matched) {
                ranked.push((self.rank(evaluator, &row)?, *position, row));
            }
            ranked.sort_by(|left, right| left.0.cmp(&right.0));
            (*matched, rows) = ranked.into_iter().map(|(_, position, row)| (position, row)).unzip();
        }
        match self.hit_policy {
            HitPolicy::Collect(Some(aggregation)) => self.aggregate(evaluator, aggregation, rows),
            HitPolicy::Collect(None) | HitPolicy::RuleOrder | HitPolicy::OutputOrder => {
                Ok(rows.into())
            }
            HitPolicy::Any => {
                pay_for_comparing(evaluator, &rows)?;
                match rows.iter().position(|row| *row != rows[0]) {
                    Some(other) => Err(self.conflict(
                        matched[0],
                        matched[other],
                        "both match with different outputs",
                    )),
                    None => Ok(rows.swap_remove(0)),
                }
            }
            HitPolicy::Unique | HitPolicy::First | HitPolicy::Priority => {
                matched.truncate(1);
                Ok(rows.swap_remove(0))
            }
        }
    }

    fn without_match(&self, evaluator: &mut Evaluator) -> Evaluated {
        if self.outputs.iter().any(|output| output.default.is_some()) {
            return self.row(evaluator, self.outputs.iter().map(|output| output.default.as_ref()));
        }
        Ok(match self.hit_policy {
            _ if self.dialect == Dialect::Camunda8 => Value::Null,
            HitPolicy::Collect(Some(Aggregation::Count)) => 0.into(),
            _ if self.gives_list() => Vec::new().into(),
            _ => Value::Null,
        })
    }

    fn conflict(&self, first: usize, second: usize, fault: &str) -> EvalError {
        let (first, second, policy) =
            (self.rule_name(first), self.rule_name(second), self.hit_policy);
        EvalError::fatal(format_args!(
            "{first} and {second} {fault}, but the hit policy is {policy}"
        ))
    }

    /// The place of each of a row's outputs among the values that its column lists.
    fn rank(&self, evaluator: &mut Evaluator, row: &Value) -> Evaluated<Vec<usize>> {
        let listed = self.outputs.iter().filter_map(|it| Some((it, it.allowed.as_ref()?)));
        let places = listed.map(|(output, allowed)| {
            let cell = if self.outputs.len() == 1 {
                Some(row)
            } else {
                row.as_map().and_then(|it| it.get(&output.name))
            };
            Ok(allowed.first_passed(evaluator, cell.unwrap_or(&Value::Null))?.unwrap_or(usize::MAX))
        });
        places.collect()
    }

    fn aggregate(
        &self,
        evaluator: &Evaluator,
        aggregation: Aggregation,
        mut values: Vec<Value>,
    ) -> Evaluated {
        if self.dialect == Dialect::Camunda7 {
            // An empty cell is no output there.
            values.retain(|value| !value.is_null());
        }
        let unfit = |value: &Value| {
            EvalError::fatal(format_args!("{} cannot take {}", self.hit_policy, describe(value)))
        };
        let side = match aggregation {
            Aggregation::Count if self.dialect == Dialect::Standard => {
                pay_for_comparing(evaluator, &values)?;
                let written = |it: &Value| {
                    (
                        it.kind(),
                        it.as_number()
                            .map_or_else(|| it.to_string(), |it| it.normalized().to_string()),
                    )
                };
                return Ok(values.iter().map(written).collect::<FxHashSet<_>>().len().into());
            }
            Aggregation::Count => return Ok(values.len().into()),
            Aggregation::Sum => {
                let add = |sum: Number, it: &Value| {
                    it.as_number().and_then(|it| sum.checked_add(it)).ok_or_else(|| unfit(it))
                };
                return values.iter().try_fold(0.into(), add).map(Value::Number);
            }
            Aggregation::Min => Ordering::Less,
            Aggregation::Max => Ordering::Greater,
        };
        let mut best = values.first().unwrap_or(&Value::Null);
        for value in &values {
            if order(value, best).ok_or_else(|| unfit(value))? == side {
                best = value;
            }
        }
        Ok(best.clone())
    }
}

fn pay_for_comparing(evaluator: &Evaluator, values: &[Value]) -> Evaluated<()> {
    let weight = values.iter().map(Value::weight).fold(0, u64::saturating_add);
    evaluator.account((weight / 8).try_into().unwrap_or(usize::MAX), Value::Null).map(drop)
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left.plain(), right.plain()) {
        (Value::Number(left), Value::Number(right)) => Some(left.cmp(right)),
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        (Value::Time(left), Value::Time(right)) => left.partial_cmp(right),
        (Value::Duration(left), Value::Duration(right)) => left.partial_cmp(right),
        _ => None,
    }
}
