//! The names that the engine serves, which no model and no caller may write.

/// The read-only source of what an instance has done so far.
pub const RUNTIME: &str = "RUNTIME";

/// A value that an iteration or its activation publishes to everything inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attribute {
    /// The iteration's 0-based ordinal.
    Ordinal,
    /// `loop`, `mi_sequential` or `mi_parallel`.
    Mode,
    /// The iteration's path, such as `/billing/charge#3`.
    Path,
    /// How many iterations there are.
    Total,
    /// How many have not ended.
    Active,
    /// Like [`Self::Active`], but 1 throughout a sequential activity, as in Camunda 7.
    ActiveOrCurrent,
    /// How many have completed.
    Completed,
    /// How many were terminated.
    Terminated,
}

/// Every reserved attribute by name.
#[doc(hidden)]
pub const ATTRIBUTES: &[(&str, Attribute)] = &[
    ("loopCounter", Attribute::Ordinal),
    ("ITERATION_NUMBER", Attribute::Ordinal),
    ("ITERATION_MODE", Attribute::Mode),
    ("ITERATION_ID", Attribute::Path),
    ("numberOfInstances", Attribute::Total),
    ("numberOfActiveInstances", Attribute::Active),
    ("numberOfCompletedInstances", Attribute::Completed),
    ("numberOfTerminatedInstances", Attribute::Terminated),
];

/// Camunda 7's and Flowable's names for the counts. They can be read in any model, and outside
/// an iteration they are ordinary variables.
#[doc(hidden)]
pub const ALIASES: &[(&str, Attribute)] = &[
    ("nrOfInstances", Attribute::Total),
    ("nrOfActiveInstances", Attribute::ActiveOrCurrent),
    ("nrOfCompletedInstances", Attribute::Completed),
];

impl Attribute {
    /// The attribute that a name or an alias reads.
    #[inline]
    pub fn named(name: &str) -> Option<Self> {
        let found = ATTRIBUTES.iter().chain(ALIASES).find(|(known, _)| *known == name);
        found.map(|(_, attribute)| *attribute)
    }
}

/// Whether a name is the engine's.
#[inline]
pub fn is_reserved(name: &str) -> bool {
    name == RUNTIME || ATTRIBUTES.iter().any(|(known, _)| *known == name)
}
