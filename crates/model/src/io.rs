//! The data that an element holds, takes and gives.

use serde::{Deserialize, Deserializer, Serialize};
use thresher_data_plane::{List, Name, Value};

use crate::Formula;

/// A name that a process, a sub-process or a task holds, fresh each time that it opens.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DataObject {
    /// The variable's name.
    pub name: Name,
    /// Its first value, unless a start variable supplies one.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub initial: Option<Value>,
}

/// A first value of `null` is not the same as none.
fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}

impl DataObject {
    /// One that starts unset.
    pub fn new(name: impl Into<Name>) -> Self {
        Self { name: name.into(), initial: None }
    }

    /// One that starts as an empty list.
    pub fn collection(name: impl Into<Name>) -> Self {
        Self { name: name.into(), initial: Some(List::new().into()) }
    }
}

/// Gives a variable the value of an expression.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mapping {
    /// The variable that is written.
    pub target: Name,
    /// Keys inside the target, where only that part of a map is set.
    pub path: Vec<Name>,
    /// The value.
    pub source: Formula,
    /// Whether a source that reads an unset name writes nothing, instead of being an incident.
    pub optional: bool,
}

impl Mapping {
    /// Sets `target` to `source`.
    pub fn new(target: impl Into<Name>, source: impl Into<Formula>) -> Self {
        Self { target: target.into(), path: Vec::new(), source: source.into(), optional: false }
    }

    /// Makes a missing source no error.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }
}

/// An element's frame. On an iterated activity, each iteration has its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Io {
    /// Names that the frame holds: a result or a write with such a name stays inside.
    pub data: Vec<DataObject>,
    /// Evaluated in order on entry. The frame holds their targets.
    pub inputs: Vec<Mapping>,
    /// Evaluated in order on completion, over the results and the frame, and written outside
    /// the frame, past a name that it holds.
    pub outputs: Vec<Mapping>,
    /// Whether all results stay in the frame, so that only the targets of `outputs` leave it.
    pub confined: bool,
    /// The results that the scope around the element holds from then on, so that they go no further.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept_in_scope: Vec<Name>,
}

/// One thing that a form asks a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FormField {
    /// The variable that gets the answer.
    pub name: Name,
    /// What the form calls it.
    pub label: Option<Name>,
    /// The kind of answer.
    pub kind: FieldKind,
    /// Whether a form may be sent without it.
    pub required: bool,
    /// The answer that is filled in at first.
    pub default: Option<Name>,
    /// How a date is written other than in ISO 8601, as a pattern of Java's `SimpleDateFormat`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date_pattern: Option<Name>,
    /// What a person may do with it, and which answers it takes.
    #[serde(default)]
    pub rules: FieldRules,
}

/// The limits on a [`FormField`]. Each bound is inclusive, and is a number or a `${…}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FieldRules {
    /// Whether it is shown and cannot be changed.
    pub read_only: bool,
    /// Whether it is neither shown nor changed.
    pub hidden: bool,
    /// Whether a number may have no fraction.
    pub whole: bool,
    /// The least number.
    pub min: Option<Name>,
    /// The greatest number.
    pub max: Option<Name>,
    /// The fewest characters of a text.
    pub min_length: Option<Name>,
    /// The most characters of a text.
    pub max_length: Option<Name>,
}

impl FormField {
    /// An optional field.
    pub fn new(name: impl Into<Name>, kind: FieldKind) -> Self {
        Self {
            name: name.into(),
            label: None,
            kind,
            required: false,
            default: None,
            date_pattern: None,
            rules: FieldRules::default(),
        }
    }
}

/// The kind of answer that a [`FormField`] takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FieldKind {
    /// JSON, or else text.
    Any,
    /// Text.
    Text,
    /// A number.
    Number,
    /// Yes or no.
    Boolean,
    /// A date.
    Date,
    /// One of these values, each with its label.
    Choice(Vec<(Name, Name)>),
}
