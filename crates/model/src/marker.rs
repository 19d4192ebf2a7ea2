//! How an activity repeats.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Number, Value};
use thresher_expression::Expression;

use crate::{Formula, Mapping, Trigger};

/// The two ways in which an activity repeats.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "an activity has at most one, and in a list")]
pub enum Marker {
    /// While a condition holds.
    Loop(Loop),
    /// A number of times that is fixed on entry.
    MultiInstance(MultiInstance),
}

impl Marker {
    /// What becomes of the iterations' results.
    #[inline]
    pub fn results(&self) -> Option<&Results> {
        self.all_results().first()
    }

    /// The multi-instance, if it is one.
    #[inline]
    pub fn multi_instance(&self) -> Option<&MultiInstance> {
        if let Self::MultiInstance(marker) = self { Some(marker) } else { None }
    }

    /// Whether its iterations run side by side.
    #[inline]
    pub fn is_parallel(&self) -> bool {
        self.multi_instance().is_some_and(|marker| !marker.sequential)
    }

    pub(crate) fn all_results(&self) -> &[Results] {
        match self {
            Self::Loop(marker) => &marker.results,
            Self::MultiInstance(marker) => &marker.results,
        }
    }
}

/// A standard loop.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Loop {
    /// Another pass runs while this holds. It reads the passes so far as `loopCounter`. Required.
    pub condition: Option<Formula>,
    /// Whether the first pass needs the condition too.
    pub test_before: bool,
    /// The most passes, at least 1.
    pub maximum: Option<i64>,
    /// What becomes of the passes' results; at most one.
    pub results: Vec<Results>,
}

impl Loop {
    /// Runs once, and again while the condition holds.
    pub fn new(condition: impl Into<Formula>) -> Self {
        Self { condition: Some(condition.into()), ..Self::default() }
    }

    /// Tests before the first pass too.
    #[must_use]
    pub fn test_before(self) -> Self {
        Self { test_before: true, ..self }
    }

    /// Ends after this many passes.
    #[must_use]
    pub fn maximum(self, passes: i64) -> Self {
        Self { maximum: Some(passes), ..self }
    }

    /// Declares the result.
    #[must_use]
    pub fn results(mut self, results: Results) -> Self {
        self.results.push(results);
        self
    }
}

/// A multi-instance marker. It needs a cardinality or a collection, and not both.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct MultiInstance {
    /// Whether each iteration waits for the one before it.
    pub sequential: bool,
    /// How many iterations there are.
    pub cardinality: Option<Formula>,
    /// The list that has an element for each iteration.
    pub collection: Option<Formula>,
    /// The name under which an iteration reads its element.
    pub item: Option<Name>,
    /// Whether a collection may go without an item, and only give the count.
    pub item_optional: bool,
    /// A second name for the iteration's ordinal.
    pub index: Option<Name>,
    /// Tested at each completion; once it holds, the other iterations are terminated.
    pub completion: Option<Formula>,
    /// The events that completions throw.
    pub behavior: Behavior,
    /// Whether parallel iterations of a task or a call read the variables that their siblings
    /// have created, as in Camunda 7. Those of a sub-process never do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shares_variables: bool,
    /// The most iterations that are started and unfinished.
    pub max_concurrency: Option<Formula>,
    /// How many iterations may fail without an incident: a count, or text such as `5%`.
    pub tolerated_failures: Option<Formula>,
    /// After how many iterations that have failed for good nothing new starts, until an operator
    /// lets it proceed: a count, or text such as `5%`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halt_after: Option<Formula>,
    /// The variable that gets the tolerated failures, as `[{ordinal, message}]`.
    pub failures: Option<Name>,
    /// What becomes of the iterations' results; at most one.
    pub results: Vec<Results>,
}

impl MultiInstance {
    /// One iteration for each element of the list in a variable, read under the name `item`.
    pub fn over(variable: impl Into<Name>, item: impl Into<Name>) -> Self {
        let collection = Some(Expression::variable(variable).into());
        Self { collection, item: Some(item.into()), ..Self::default() }
    }

    /// This many iterations.
    pub fn times(cardinality: impl Into<Formula>) -> Self {
        Self { cardinality: Some(cardinality.into()), ..Self::default() }
    }

    /// Runs them one after another.
    #[must_use]
    pub fn sequential(self) -> Self {
        Self { sequential: true, ..self }
    }

    /// Gathers each iteration's `item` in the list `name`, in input order.
    #[must_use]
    pub fn collect(self, name: impl Into<Name>, item: impl Into<Name>) -> Self {
        self.results(Results::array(name, item))
    }

    /// Declares the result.
    #[must_use]
    pub fn results(mut self, results: Results) -> Self {
        self.results.push(results);
        self
    }

    /// Sets the completion condition.
    #[must_use]
    pub fn until(self, condition: impl Into<Formula>) -> Self {
        Self { completion: Some(condition.into()), ..self }
    }

    /// Sets the events that completions throw.
    #[must_use]
    pub fn behavior(self, behavior: Behavior) -> Self {
        Self { behavior, ..self }
    }

    /// Keeps at most this many iterations started and unfinished.
    #[must_use]
    pub fn max_concurrency(self, limit: impl Into<Formula>) -> Self {
        Self { max_concurrency: Some(limit.into()), ..self }
    }

    /// Lets this many iterations fail for good without an incident.
    #[must_use]
    pub fn tolerate(self, failures: impl Into<Formula>) -> Self {
        Self { tolerated_failures: Some(failures.into()), ..self }
    }

    /// Halts it after this many iterations have failed for good.
    #[must_use]
    pub fn halt_after(self, failures: impl Into<Formula>) -> Self {
        Self { halt_after: Some(failures.into()), ..self }
    }

    /// Lists the tolerated failures in a variable when the activity completes.
    #[must_use]
    pub fn failures_in(self, variable: impl Into<Name>) -> Self {
        Self { failures: Some(variable.into()), ..self }
    }
}

/// What becomes of the iterations' results. It is published once, when the activity completes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Results {
    /// A list with a slot for each ordinal.
    #[non_exhaustive]
    Array {
        /// The variable that gets it.
        name: Name,
        /// The output items: names that each iteration holds, so that writes to them stay in it.
        items: Vec<Name>,
        /// A slot's value, evaluated when its iteration completes; by default the first item.
        value: Option<Formula>,
    },
    /// A map with a key for each iteration.
    #[non_exhaustive]
    Map {
        /// The variable that gets it.
        name: Name,
        /// The output item.
        item: Name,
        /// Evaluated when an iteration completes.
        key: Formula,
        /// Whether a repeated key is an incident, instead of overwriting.
        unique: bool,
    },
    /// Nothing is gathered: iterations write this variable as they go, as they would anyway.
    #[non_exhaustive]
    Reduce {
        /// The variable.
        name: Name,
    },
}

impl Results {
    /// A list of each iteration's `item`.
    pub fn array(name: impl Into<Name>, item: impl Into<Name>) -> Self {
        Self::Array { name: name.into(), items: vec![item.into()], value: None }
    }

    /// A list of each iteration's `value`, or else of the first of the `items` that it holds.
    pub fn array_of(name: impl Into<Name>, items: Vec<Name>, value: Option<Formula>) -> Self {
        Self::Array { name: name.into(), items, value }
    }

    /// A map of each iteration's `item`, in which a repeated key overwrites.
    pub fn map(name: impl Into<Name>, item: impl Into<Name>, key: impl Into<Formula>) -> Self {
        Self::Map { name: name.into(), item: item.into(), key: key.into(), unique: false }
    }

    /// A map of each iteration's `item`, in which a repeated key is an incident.
    pub fn unique_map(
        name: impl Into<Name>,
        item: impl Into<Name>,
        key: impl Into<Formula>,
    ) -> Self {
        Self::Map { name: name.into(), item: item.into(), key: key.into(), unique: true }
    }

    /// A variable that the iterations write as they go.
    pub fn reduce(name: impl Into<Name>) -> Self {
        Self::Reduce { name: name.into() }
    }

    /// The variable that holds the result.
    pub fn name(&self) -> &Name {
        let (Self::Array { name, .. } | Self::Map { name, .. } | Self::Reduce { name }) = self;
        name
    }

    /// The names that each iteration holds for it.
    #[inline]
    pub fn items(&self) -> &[Name] {
        match self {
            Self::Array { items, .. } => items,
            Self::Map { item, .. } => std::slice::from_ref(item),
            Self::Reduce { .. } => &[],
        }
    }
}

/// The events that a multi-instance throws as iterations complete. The names are BPMN's, which
/// say for how many completions the event waits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Behavior {
    /// No event.
    #[default]
    All,
    /// This event at every completion.
    None(Trigger),
    /// This event at the first completion.
    One(Trigger),
    /// At every completion, the event of each definition that holds.
    Complex(Vec<ComplexBehavior>),
}

/// An event that is thrown at each completion for which a condition holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ComplexBehavior {
    /// Evaluated in the completing iteration's context.
    pub condition: Formula,
    /// A signal, a message, an escalation or an error.
    pub event: Trigger,
    /// The event's payload, evaluated in the same context.
    pub payload: Vec<Mapping>,
}

impl ComplexBehavior {
    /// Throws `event` where `condition` holds.
    pub fn new(condition: impl Into<Formula>, event: Trigger) -> Self {
        Self { condition: condition.into(), event, payload: Vec::new() }
    }
}

/// How many iterations may fail without an incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tolerance {
    /// This many.
    Count(u64),
    /// This share of a hundred.
    Percent(Number),
}

impl Tolerance {
    /// Reads `3`, `"3"` or `"5%"`.
    pub fn from_value(value: &Value) -> Option<Self> {
        let text = value.as_str().map(str::trim);
        if let Some(percent) = text.and_then(|text| text.strip_suffix('%')) {
            let share = Number::parse(percent.trim())?;
            return (Number::from(0)..=100.into()).contains(&share).then_some(Self::Percent(share));
        }
        let count = value.as_i64().or_else(|| text?.parse().ok())?;
        count.try_into().ok().map(Self::Count)
    }

    /// The count that it allows of a total, rounded down.
    pub fn of(self, total: u64) -> u64 {
        match self {
            Self::Count(count) => count,
            Self::Percent(share) => {
                share.checked_mul(total.into()).map_or(0, |product| product.to_f64() as u64 / 100)
            }
        }
    }
}
