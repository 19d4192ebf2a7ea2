//! Which incidents a command or a view is about.

use serde::{Deserialize, Serialize};
use thresher_data_plane::Name;

use crate::{IncidentId, InstanceId, TokenId};

/// A choice among the open incidents of a call tree. The default is all of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IncidentChoice {
    /// Only this one.
    pub id: Option<IncidentId>,
    /// Only those at or inside an element with this id.
    pub element: Option<Name>,
    /// Only those at or inside this token's activity.
    pub token: Option<TokenId>,
    /// Only those whose ordinals end in these, counted from that element or token outward.
    pub ordinals: Vec<u64>,
    /// Only this one and older ones.
    pub newest: Option<IncidentId>,
    /// Only those whose message contains this.
    #[serde(default)]
    pub cause: Option<String>,
    /// Only those that are newer than this one.
    #[serde(default)]
    pub after: Option<IncidentId>,
    /// Only those of this instance, and of those that it called.
    #[serde(default)]
    pub instance: Option<InstanceId>,
}

impl IncidentChoice {
    /// This incident.
    pub fn one(id: IncidentId) -> Self {
        Self { id: Some(id), ..Self::default() }
    }

    /// Those of an instance and of all that it called.
    pub fn of(instance: InstanceId) -> Self {
        Self::under(instance.into())
    }

    /// Those at or inside an element.
    pub fn at(element: impl Into<Name>) -> Self {
        Self { element: Some(element.into()), ..Self::default() }
    }

    /// Those at or inside a token's activity: every failed iteration of a fan-out.
    pub fn under(token: TokenId) -> Self {
        Self { token: Some(token), ..Self::default() }
    }

    /// Narrows it to the incidents whose message contains this.
    #[must_use]
    pub fn cause(self, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    /// Narrows it to an iteration. Nested ordinals come outermost first.
    #[must_use]
    pub fn ordinals(self, ordinals: impl Into<Vec<u64>>) -> Self {
        Self { ordinals: ordinals.into(), ..self }
    }
}
