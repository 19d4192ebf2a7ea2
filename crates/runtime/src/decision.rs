//! The decisions that business rule tasks can call. Their host compiles and evaluates them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Context, Name, Value};
use thresher_model::ResultMapping;

use crate::DefinitionId;

/// The logic of a decision. It must give the same result whenever its context is the same.
pub trait Decide: Send + Sync {
    /// Its result in the shape that a task asks for. With `matched`, it also tells its rules.
    ///
    /// # Errors
    /// With the message of an incident.
    fn decide(
        &self,
        context: &dyn Context,
        mapping: ResultMapping,
        matched: Option<&mut Vec<MatchedRules>>,
    ) -> Result<Value, String>;
}

/// The rules of one decision's table that gave its result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MatchedRules {
    /// The decision's id.
    pub decision: Name,
    /// The rules' numbers, from 1.
    pub rules: Vec<usize>,
}

/// One version of a decision.
#[derive(Clone)]
pub struct DecisionVersion {
    /// Counts from 1 among the versions of its decision.
    pub version: u32,
    /// Its version tag.
    pub tag: Option<Name>,
    /// The first definition of a process that was deployed with it, or after it.
    pub since: DefinitionId,
    /// The tenant whose processes alone can call it.
    pub tenant: Option<Name>,
    /// Its logic.
    pub logic: Arc<dyn Decide>,
}
