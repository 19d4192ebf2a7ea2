use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use thresher_data_plane::{Context, Map, Name, Timestamp, Value, Zone};
use thresher_expression::term::{Evaluator, TypeDefinition};

use crate::DecisionTable;
use crate::graph::{Element, Logic, Resolver};

/// A decision or a decision service, with all that it requires. A clone shares it.
#[derive(Clone)]
pub struct Decision {
    pub(crate) element: Arc<Element>,
    pub(crate) types: Arc<[TypeDefinition]>,
}

/// A decision has no result. The message names the decision, and the rules or the value at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct DecisionError {
    message: String,
    /// Whether a result is not of its declared type, for which the standard gives null.
    pub(crate) is_mismatch: bool,
}

impl Decision {
    /// Its `id`, which Camunda calls its key. Without one, its name.
    pub fn id(&self) -> &Name {
        &self.element.id
    }

    /// Its `name`. Without one, its id.
    pub fn name(&self) -> &Name {
        &self.element.name
    }

    /// Its Camunda version tag.
    pub fn version_tag(&self) -> Option<&Name> {
        self.element.version_tag.as_ref()
    }

    /// Whether it is a decision service.
    pub fn is_service(&self) -> bool {
        matches!(self.element.logic, Logic::Service { .. })
    }

    /// Its table, if its logic is one.
    pub fn table(&self) -> Option<&DecisionTable> {
        self.element.table()
    }

    /// The ids of the decisions that it requires directly, or that a service gives.
    pub fn required(&self) -> impl Iterator<Item = &Name> {
        self.element.required_decisions().map(|element| &element.id)
    }

    /// Evaluates it and the decisions that it requires. Input data is read from the context by
    /// name, and is null where it is unset.
    ///
    /// # Errors
    /// When the matching rules break the hit policy, a value is not of its declared type, the
    /// decision has an error in its file, or the evaluation passes a limit.
    pub fn evaluate(&self, context: &dyn Context) -> Result<Outcome, DecisionError> {
        let mut resolver = Resolver::default();
        let evaluate = |evaluator: &mut Evaluator| {
            let value = resolver.result(evaluator, &self.element)?;
            evaluator.finish(value)
        };
        match Evaluator::with(context, &self.types, evaluate) {
            Ok(value) => Ok(Outcome { value, matches: resolver.matches }),
            Err(error) => Err(DecisionError {
                message: error.to_string(),
                is_mismatch: resolver.has_mismatch,
            }),
        }
    }

    /// An outcome of this decision as Camunda 7 gives it: a row for each result, with each output
    /// under its name.
    pub fn rows(&self, outcome: &Outcome) -> Vec<Map> {
        self.element.rows(&outcome.value, outcome.matches.last().map_or(&[], TableMatch::rules))
    }
}

impl fmt::Debug for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Decision").field(self.id()).finish()
    }
}

/// Variables with a clock, for a decision that calls `now()` or `today()`.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The variables.
    pub variables: Map,
    /// The time on the clock.
    pub now: Timestamp,
    /// The zone of the clock, and of times without an offset.
    pub zone: Zone,
}

impl Context for Inputs {
    fn get(&self, name: &str) -> Option<Value> {
        self.variables.get(name).cloned()
    }

    fn now(&self) -> Option<Timestamp> {
        Some(self.now)
    }

    fn zone(&self) -> Zone {
        self.zone
    }
}

/// The result of a decision, and the rules that led to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    value: Value,
    matches: SmallVec<[TableMatch; 1]>,
}

impl Outcome {
    /// The result. A table with one output gives its value, one with several a map, and a hit
    /// policy with several hits a list of those.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The result.
    pub fn into_value(self) -> Value {
        self.value
    }

    /// One entry for each decision that is a table, in the order of their evaluation.
    pub fn matches(&self) -> &[TableMatch] {
        &self.matches
    }
}

/// The rules of one decision's table that gave its result.
#[derive(Clone, Debug, PartialEq)]
pub struct TableMatch {
    pub(crate) decision: Name,
    pub(crate) rules: Positions,
}

pub(crate) type Positions = SmallVec<[usize; 2]>;

impl TableMatch {
    /// The decision's id.
    pub fn decision(&self) -> &Name {
        &self.decision
    }

    /// The positions of the rules in [`DecisionTable::rules`], from 0.
    pub fn rules(&self) -> &[usize] {
        &self.rules
    }
}
