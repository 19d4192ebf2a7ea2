//! Decision tables.

mod camunda7;
mod hit_policy;

use smallvec::SmallVec;
use thresher_data_plane::{Map, Name, Value};
use thresher_expression::EvalError;
use thresher_expression::term::{Evaluator, Form, Term, UnaryTests};

pub(crate) use camunda7::Conversion;
pub use hit_policy::{Aggregation, HitPolicy};

use crate::Dialect;
use crate::decision::Positions;
use crate::graph::{Declared, Evaluated, describe};

/// A decision table, with its texts as the file has them.
#[non_exhaustive]
pub struct DecisionTable {
    /// Which of the matching rules give the result.
    pub hit_policy: HitPolicy,
    /// Its input columns.
    pub inputs: Vec<Input>,
    /// Its output columns.
    pub outputs: Vec<Output>,
    /// Its rules, in order.
    pub rules: Vec<Rule>,
    pub(crate) dialect: Dialect,
}

/// An input column.
#[non_exhaustive]
pub struct Input {
    /// Its label, or else its expression.
    pub label: String,
    /// The expression whose value its cells test.
    pub expression: String,
    pub(crate) term: Term,
    pub(crate) allowed: Option<UnaryTests>,
    pub(crate) declared: Declared,
    pub(crate) conversion: Option<Conversion>,
    /// The name by which its cells read its value, if some do.
    pub(crate) variable: Option<Name>,
}

/// An output column.
#[non_exhaustive]
pub struct Output {
    /// Its label, or else its name.
    pub label: String,
    /// Its key in a result; empty where the table's only output has none.
    pub name: Name,
    /// The values that it may have, from the highest priority down.
    pub(crate) allowed: Option<UnaryTests>,
    pub(crate) default: Option<Term>,
    pub(crate) declared: Declared,
    pub(crate) conversion: Option<Conversion>,
}

/// A row of a table.
#[non_exhaustive]
pub struct Rule {
    /// Its `id`.
    pub id: Option<Name>,
    /// The text of each input cell.
    pub conditions: Vec<String>,
    /// The text of each output cell.
    pub conclusions: Vec<String>,
    /// Its description and its annotations.
    pub annotations: Vec<String>,
    pub(crate) tests: Vec<UnaryTests>,
    /// `None` for an empty cell.
    pub(crate) terms: Vec<Option<Term>>,
}

impl DecisionTable {
    /// The result, and the rules that gave it.
    pub(crate) fn decide(&self, evaluator: &mut Evaluator) -> Evaluated<(Value, Positions)> {
        let mut values: SmallVec<[Value; 4]> = SmallVec::new();
        for input in &self.inputs {
            let value = evaluator.evaluate(&input.term)?;
            let value = input.declared.enforce_on_input(evaluator, value);
            let value = value
                .and_then(|it| checked(evaluator, it, input.conversion, input.allowed.as_ref()));
            values.push(value.map_err(|error| in_column(&input.label, &error))?);
        }
        let mut matched = Positions::new();
        for (position, rule) in self.rules.iter().enumerate() {
            if self.is_match(evaluator, rule, &values).map_err(|it| self.in_rule(position, &it))? {
                matched.push(position);
                if self.hit_policy == HitPolicy::First {
                    break;
                }
            }
        }
        let value = self.combine(evaluator, &mut matched)?;
        Ok((evaluator.account(self.rules.len(), value)?, matched))
    }

    #[inline]
    fn is_match(
        &self,
        evaluator: &mut Evaluator,
        rule: &Rule,
        values: &[Value],
    ) -> Evaluated<bool> {
        for ((tests, value), input) in rule.tests.iter().zip(values).zip(&self.inputs) {
            let passed = match &input.variable {
                None => tests.first_passed(evaluator, value)?,
                Some(name) => evaluator.scoped(|evaluator| {
                    evaluator.bind(name.clone(), value.clone());
                    tests.first_passed(evaluator, value)
                })?,
            };
            if passed.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The outputs of the rule at a position.
    fn conclude(&self, evaluator: &mut Evaluator, position: usize) -> Evaluated {
        let terms = self.rules[position].terms.iter().map(Option::as_ref);
        self.row(evaluator, terms).map_err(|error| self.in_rule(position, &error))
    }

    /// A value for the only output, or a map of several.
    fn row<'t>(
        &self,
        evaluator: &mut Evaluator,
        terms: impl Iterator<Item = Option<&'t Term>>,
    ) -> Evaluated {
        let mut entries = Vec::new();
        for (output, term) in self.outputs.iter().zip(terms) {
            let value = match term {
                Some(term) => evaluator.evaluate(term)?,
                None if self.dialect == Dialect::Camunda7 => continue,
                None => Value::Null,
            };
            let allowed = output.allowed.as_ref().filter(|_| self.dialect == Dialect::Standard);
            // It stays as it is, since a collecting table's column may declare the type of the list.
            let value = output.declared.enforce(evaluator, value.clone()).map(|_| value);
            let value = value.and_then(|it| checked(evaluator, it, output.conversion, allowed));
            let value = value.map_err(|error| in_column(&output.label, &error))?;
            if self.outputs.len() == 1 {
                return Ok(value);
            }
            entries.push((output.name.clone(), value));
        }
        Ok(if self.outputs.len() == 1 { Value::Null } else { Map::from(entries).into() })
    }

    /// Whether its result is a list of rows.
    pub(crate) fn gives_list(&self) -> bool {
        use HitPolicy::{Collect, OutputOrder, RuleOrder};
        matches!(self.hit_policy, Collect(None) | OutputOrder | RuleOrder)
    }

    /// The result of these rules, with each output under its name.
    pub(crate) fn rows(&self, result: &Value, rules: &[usize]) -> Vec<Map> {
        let has_match = !rules.is_empty();
        let is_count = self.hit_policy == HitPolicy::Collect(Some(Aggregation::Count));
        let entry = |output: &Output, value: &Value| {
            let conversion = output.conversion.filter(|_| !is_count);
            (output.name.clone(), conversion.map_or(value.clone(), |it| it.declare(value.clone())))
        };
        let is_left_out = |index: usize| {
            let rule = rules.get(index).and_then(|position| self.rules.get(*position));
            self.dialect == Dialect::Camunda7
                && rule.is_some_and(|it| matches!(it.terms[..], [None]))
        };
        let named = |(index, row): (usize, &Value)| match &self.outputs[..] {
            [_] if row.is_null() && is_left_out(index) => Map::new(),
            [only] => Map::from_iter([entry(only, row)]),
            all => {
                all.iter().filter_map(|it| Some(entry(it, row.as_map()?.get(&it.name)?))).collect()
            }
        };
        match result.as_list() {
            Some(rows) if self.gives_list() && (has_match || rows.is_empty()) => {
                rows.iter().enumerate().map(named).collect()
            }
            _ if result.is_null() && !has_match => Vec::new(),
            _ => vec![named((0, result))],
        }
    }

    /// A rule in a message: its number from 1, as a modeler shows it, and its id.
    fn rule_name(&self, position: usize) -> String {
        let id = self.rules[position].id.as_ref().map(|id| format!(" (`{id}`)"));
        format!("rule {}{}", position + 1, id.unwrap_or_default())
    }

    #[cold]
    fn in_rule(&self, position: usize, error: &EvalError) -> EvalError {
        EvalError::fatal(format_args!("{}: {error}", self.rule_name(position)))
    }
}

#[cold]
fn in_column(label: &str, error: &EvalError) -> EvalError {
    EvalError::fatal(format_args!("column {}: {error}", thresher_xml::quote(label)))
}

#[inline]
fn checked(
    evaluator: &mut Evaluator,
    value: Value,
    conversion: Option<Conversion>,
    allowed: Option<&UnaryTests>,
) -> Evaluated {
    let value = match conversion {
        Some(conversion) => conversion.apply(value)?,
        None => value,
    };
    match allowed.filter(|_| !value.is_null()) {
        Some(allowed) if !is_allowed(evaluator, allowed, &value)? => {
            Err(EvalError::fatal(format_args!("{} is not among its values", describe(&value))))
        }
        _ => Ok(value),
    }
}

/// The values of a column that holds lists may be those of their items.
fn is_allowed(evaluator: &mut Evaluator, allowed: &UnaryTests, value: &Value) -> Evaluated<bool> {
    if allowed.first_passed(evaluator, value)?.is_some() {
        return Ok(true);
    }
    let Some(items) = value.as_list() else { return Ok(false) };
    items
        .iter()
        .try_fold(true, |all, item| Ok(all && allowed.first_passed(evaluator, item)?.is_some()))
}

impl Form for DecisionTable {
    fn evaluate(&self, evaluator: &mut Evaluator) -> Evaluated {
        self.decide(evaluator).map(|(value, _)| value)
    }

    fn terms(&self) -> Vec<&Term> {
        let allowed = self
            .inputs
            .iter()
            .map(|it| &it.allowed)
            .chain(self.outputs.iter().map(|it| &it.allowed));
        let tests = allowed.flatten().chain(self.rules.iter().flat_map(|rule| &rule.tests));
        let outputs = self
            .outputs
            .iter()
            .map(|it| &it.default)
            .chain(self.rules.iter().flat_map(|rule| &rule.terms));
        let inputs = self.inputs.iter().map(|input| &input.term);
        inputs.chain(tests.flat_map(UnaryTests::terms)).chain(outputs.flatten()).collect()
    }
}
