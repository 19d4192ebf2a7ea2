//! A business rule task's call of a decision.

use serde::{Deserialize, Serialize};
use thresher_data_plane::Name;

use crate::Formula;

/// How a [`Job`](crate::Job) is done by the decision whose id is its topic, where one is deployed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DecisionCall {
    /// Which version of the decision.
    pub binding: DecisionBinding,
    /// The shape of the result.
    pub mapping: ResultMapping,
    /// The variable that gets the result.
    pub result: Option<Name>,
    /// A variable of the task itself that gets a map for each row, for its outputs and listeners.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_rows: Option<Name>,
}

impl DecisionCall {
    /// A call of the latest version, whose value goes to `result`, if there is one.
    pub fn new(result: Option<Name>) -> Self {
        Self { result, ..Self::default() }
    }

    /// The formula of its version or its version tag.
    pub fn formula(&self) -> Option<&Formula> {
        self.binding.formula()
    }
}

impl DecisionBinding {
    /// The formula of the version or the version tag.
    pub fn formula(&self) -> Option<&Formula> {
        match self {
            DecisionBinding::Version(formula) | DecisionBinding::VersionTag(formula) => {
                Some(formula)
            }
            DecisionBinding::Latest | DecisionBinding::Deployment => None,
        }
    }
}

/// Which version of a decision a task calls, or of a process a call activity.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecisionBinding {
    /// The latest when the task starts.
    #[default]
    Latest,
    /// The one that was the latest once the task's own process was deployed.
    Deployment,
    /// The one with this number.
    Version(Formula),
    /// The latest with this tag.
    VersionTag(Formula),
}

/// What a task makes of a decision's result. All but the first are Camunda 7's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResultMapping {
    /// The decision's value.
    #[default]
    Value,
    /// The only output of the only row, or null.
    SingleEntry,
    /// The only row as a map, or null.
    SingleResult,
    /// A list of the only output of each row.
    CollectEntries,
    /// A list of the rows as maps.
    ResultList,
}
