//! The graph of requirements, and its evaluation.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use thresher_data_plane::{Map, Name, Value};
use thresher_expression::EvalError;
use thresher_expression::term::{Evaluator, FeelType, Form, Term};
use thresher_xml::quote;

use crate::decision::Positions;
use crate::{DecisionTable, Dialect, TableMatch};

pub(crate) type Evaluated<T = Value> = Result<T, EvalError>;

/// Input data, a decision, a knowledge model or a decision service.
pub(crate) struct Element {
    /// Its number among the elements of all files that were read together.
    pub(crate) key: usize,
    pub(crate) dialect: Dialect,
    pub(crate) is_decision: bool,
    pub(crate) id: Name,
    pub(crate) name: Name,
    /// The name by which others read it.
    pub(crate) variable: Name,
    pub(crate) version_tag: Option<Name>,
    pub(crate) declared: Declared,
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) logic: Logic,
    /// The length of the longest chain of requirements below it.
    pub(crate) height: usize,
}

/// A type, with the name that the file gives it.
#[derive(Clone)]
pub(crate) struct Declared {
    pub(crate) name: Name,
    pub(crate) feel_type: FeelType,
}

pub(crate) struct Requirement {
    /// The name of the import through which it is read.
    pub(crate) import: Option<Name>,
    pub(crate) element: Arc<Element>,
}

pub(crate) enum Logic {
    Input,
    /// A decision that a person or another system makes, and that must be given.
    External,
    /// With the message of its first error.
    Broken(String),
    Table(Arc<DecisionTable>),
    Term(Term),
    Service {
        as_function: Term,
        body: Arc<Service>,
    },
}

pub(crate) struct Service {
    /// Its input data and input decisions, each with the term that reads its value.
    pub(crate) inputs: Vec<(Arc<Element>, Term)>,
    pub(crate) outputs: Vec<Arc<Element>>,
    pub(crate) result: Declared,
}

impl Declared {
    pub(crate) fn any() -> Self {
        Self { name: Name::new_static("Any"), feel_type: FeelType::Any }
    }

    /// The standard would go on with null. An error keeps that from passing for a result.
    #[inline]
    pub(crate) fn enforce(&self, evaluator: &mut Evaluator, value: Value) -> Evaluated {
        if self.is_plainly_met_by(&value) {
            return Ok(value);
        }
        evaluator.convert(value.clone(), &self.feel_type)?.ok_or_else(|| self.mismatch(&value))
    }

    /// The same for a value from outside.
    #[inline]
    pub(crate) fn enforce_on_input(&self, evaluator: &mut Evaluator, value: Value) -> Evaluated {
        if self.is_plainly_met_by(&value) {
            return Ok(value);
        }
        let converted = evaluator.convert_input(value.clone(), &self.feel_type)?;
        converted.ok_or_else(|| self.mismatch(&value))
    }

    #[inline]
    fn is_plainly_met_by(&self, value: &Value) -> bool {
        matches!(
            (&self.feel_type, value),
            (FeelType::Any, _)
                | (FeelType::Number, Value::Number(_))
                | (FeelType::String, Value::Text(_))
        )
    }

    fn mismatch(&self, value: &Value) -> EvalError {
        let (shown, name) = (describe(value), &self.name);
        EvalError::fatal(format_args!("{shown} is not a value of the type `{name}`"))
    }
}

/// A value in a message.
pub(crate) fn describe(value: &Value) -> String {
    match value.plain() {
        Value::Text(text) => format!("the text {}", quote(text)),
        large if large.weight() > 200 => large.kind().to_owned(),
        small => quote(&small.to_string()),
    }
}

impl Element {
    pub(crate) fn table(&self) -> Option<&DecisionTable> {
        if let Logic::Table(table) = &self.logic { Some(table) } else { None }
    }

    pub(crate) fn required_decisions(&self) -> impl Iterator<Item = &Arc<Self>> {
        let outputs =
            if let Logic::Service { body, .. } = &self.logic { &body.outputs[..] } else { &[] };
        let required = self.requirements.iter().map(|requirement| &requirement.element);
        required.chain(outputs).filter(|element| element.is_decision)
    }

    pub(crate) fn rows(&self, value: &Value, rules: &[usize]) -> Vec<Map> {
        match self.table() {
            Some(table) => table.rows(value, rules),
            None => vec![Map::from_iter([(self.variable.clone(), value.clone())])],
        }
    }

    fn blame(&self, error: &EvalError) -> EvalError {
        let kind = if matches!(self.logic, Logic::Input) { "input" } else { "decision" };
        EvalError::fatal(format_args!("{kind} `{}`: {error}", self.name))
    }
}

/// Evaluates each decision once, however many others require it.
#[derive(Default)]
pub(crate) struct Resolver {
    known: FxHashMap<usize, Known>,
    pub(crate) matches: SmallVec<[TableMatch; 1]>,
    pub(crate) has_mismatch: bool,
}

struct Known {
    value: Value,
    /// Those that gave it, where it is a table's.
    rules: Positions,
}

impl Resolver {
    /// The result of a decision, or of a service whose inputs are in the context.
    pub(crate) fn result(&mut self, evaluator: &mut Evaluator, element: &Element) -> Evaluated {
        match &element.logic {
            Logic::Service { body, .. } => body.decide(self, evaluator),
            _ => self.compute(evaluator, element),
        }
    }

    fn value(&mut self, evaluator: &Evaluator, element: &Element) -> Evaluated {
        if let Some(known) = self.known.get(&element.key) {
            return Ok(known.value.clone());
        }
        let value = evaluator.isolated(|evaluator| self.compute(evaluator, element))?;
        if !matches!(element.logic, Logic::Input) {
            let rules = self.matches.last().map(|last| last.rules.clone()).unwrap_or_default();
            self.known.insert(element.key, Known { value: value.clone(), rules });
        }
        Ok(value)
    }

    fn compute(&mut self, evaluator: &mut Evaluator, element: &Element) -> Evaluated {
        if !matches!(element.logic, Logic::External) {
            self.bind_requirements(evaluator, element)?;
        }
        let value = match &element.logic {
            Logic::Input => Ok(evaluator.context().get_paged(&element.variable).into()),
            Logic::External => {
                let given = evaluator.context().get(&element.variable);
                given.ok_or_else(|| EvalError::fatal("it has no logic, and no value is given"))
            }
            Logic::Broken(message) => Err(EvalError::fatal(message)),
            Logic::Term(term) | Logic::Service { as_function: term, .. } => {
                evaluator.evaluate(term)
            }
            Logic::Table(table) => table.decide(evaluator).map(|(value, rules)| {
                self.matches.push(TableMatch { decision: element.id.clone(), rules });
                value
            }),
        };
        let value = value.and_then(|value| {
            let enforced = match element.logic {
                Logic::Input | Logic::External => {
                    element.declared.enforce_on_input(evaluator, value)
                }
                _ => element.declared.enforce(evaluator, value),
            };
            enforced.inspect_err(|_| self.has_mismatch = true)
        });
        value.map_err(|error| element.blame(&error))
    }

    fn bind_requirements(&mut self, evaluator: &mut Evaluator, element: &Element) -> Evaluated<()> {
        let mut imported: Vec<(&Name, Map)> = Vec::new();
        for Requirement { import, element: required } in &element.requirements {
            let value = self.value(evaluator, required)?;
            match import {
                Some(import) => match imported.iter_mut().find(|(name, _)| *name == import) {
                    Some((_, values)) => values.insert(required.variable.clone(), value),
                    None => imported
                        .push((import, Map::from_iter([(required.variable.clone(), value)]))),
                },
                None if element.dialect == Dialect::Camunda7 => {}
                None => {
                    if element.dialect == Dialect::Camunda8 {
                        evaluator.bind(required.id.clone(), value.clone());
                    }
                    evaluator.bind(required.variable.clone(), value);
                }
            }
        }
        for (import, values) in imported {
            evaluator.bind(import.clone(), values.into());
        }
        if element.dialect == Dialect::Camunda7 && !element.requirements.is_empty() {
            self.bind_outputs(evaluator, element, &mut FxHashSet::default())?;
        }
        Ok(())
    }

    /// In Camunda 7 each output of each decision below is a variable, and a list for several rows.
    fn bind_outputs(
        &self,
        evaluator: &mut Evaluator,
        above: &Element,
        seen: &mut FxHashSet<usize>,
    ) -> Evaluated<()> {
        for element in above.requirements.iter().map(|requirement| &requirement.element) {
            let Some(known) = self.known.get(&element.key).filter(|_| seen.insert(element.key))
            else {
                continue;
            };
            self.bind_outputs(evaluator, element, seen)?;
            let rows = element.rows(&known.value, &known.rules);
            let is_list = rows.len() > 1 || element.table().is_some_and(DecisionTable::gives_list);
            let mut columns: FxHashMap<&Name, Vec<Value>> = FxHashMap::default();
            for (name, value) in rows.iter().flat_map(Map::iter) {
                columns.entry(name).or_default().push(value.clone());
            }
            for (name, mut column) in columns {
                let steps = column.len();
                let value = if is_list { column.into() } else { column.pop().into() };
                evaluator.bind(name.clone(), evaluator.account(steps, value)?);
            }
        }
        Ok(())
    }
}

impl Service {
    fn decide(&self, resolver: &mut Resolver, evaluator: &mut Evaluator) -> Evaluated {
        for (input, read) in &self.inputs {
            let given = evaluator.evaluate(read)?;
            let value = input.declared.enforce_on_input(evaluator, given);
            let value = value.map_err(|error| input.blame(&error))?;
            resolver.known.insert(input.key, Known { value, rules: Positions::new() });
        }
        let result = |output: &Arc<Element>| {
            Ok((output.variable.clone(), resolver.value(evaluator, output)?))
        };
        let mut results = self.outputs.iter().map(result).collect::<Evaluated<Vec<_>>>()?;
        let value =
            if results.len() == 1 { results.remove(0).1 } else { Map::from(results).into() };
        let value = evaluator.account(self.outputs.len(), value)?;
        self.result.enforce(evaluator, value)
    }
}

impl Form for Service {
    fn evaluate(&self, evaluator: &mut Evaluator) -> Evaluated {
        self.decide(&mut Resolver::default(), evaluator)
    }

    fn terms(&self) -> Vec<&Term> {
        self.inputs.iter().map(|(_, read)| read).collect()
    }
}
