//! What has happened.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp};

use crate::{
    Counts, DefinitionId, IncidentId, IncidentState, InstanceId, InstanceState, IterationKind,
    MatchedRules, TokenId,
};

/// Something that happened at an element, or to an instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fact {
    /// The time at which it happened.
    pub at: Timestamp,
    /// In which instance, root or called.
    pub instance: InstanceId,
    /// That instance's definition.
    pub definition: DefinitionId,
    /// The element's id, or the process's.
    pub element: Name,
    /// The visit to the element. For the facts of iterations it is the token on their activity.
    pub token: TokenId,
    /// The sub-process, the iteration or the instance around that token.
    pub scope: Option<TokenId>,
    /// The nearest iteration around that token.
    pub within: Option<u64>,
    /// What happened.
    pub kind: FactKind,
}

impl Fact {
    /// Whether it is reported at [`Detail::Outline`](crate::Detail::Outline) too.
    pub fn is_outline(&self) -> bool {
        use FactKind::{
            IterationCompleted, IterationFailed, IterationsStarted, IterationsTerminated,
        };
        let is_of_an_iteration = matches!(
            self.kind,
            IterationsStarted { .. }
                | IterationCompleted { .. }
                | IterationFailed { .. }
                | IterationsTerminated { .. }
        );
        self.within.is_none() && !is_of_an_iteration
    }
}

/// The kinds of [`Fact`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum FactKind {
    /// An instance started.
    InstanceStarted,
    /// An instance ended.
    #[non_exhaustive]
    InstanceEnded {
        /// The state in which it ended.
        state: InstanceState,
    },
    /// A token entered an element.
    ElementStarted,
    /// It left by the element's flows.
    #[non_exhaustive]
    ElementCompleted {
        /// Whether the element is a loop or a fan-out, whose runs have facts of their own.
        iterated: bool,
    },
    /// It was interrupted or cancelled.
    ElementTerminated,
    /// A loop or a fan-out began.
    #[non_exhaustive]
    Activated {
        /// Whether it is a loop, or a sequential or parallel multi-instance.
        kind: IterationKind,
        /// The number of iterations; `None` for a standard loop.
        total: Option<u64>,
        /// The expression that gave the count.
        source: Option<Name>,
    },
    /// Iterations started. Those of a job start together, so they share a fact.
    #[non_exhaustive]
    IterationsStarted {
        /// The ordinals of the iterations that started.
        ordinals: Range<u64>,
    },
    /// An iteration completed.
    #[non_exhaustive]
    IterationCompleted {
        /// The ordinal of the iteration that completed.
        ordinal: u64,
    },
    /// An iteration failed, into an incident or within the tolerance.
    #[non_exhaustive]
    IterationFailed {
        /// The ordinal of the iteration that failed.
        ordinal: u64,
        /// The failure's message.
        message: String,
    },
    /// Iterations ended without completing.
    #[non_exhaustive]
    IterationsTerminated {
        /// The ordinals of the iterations that were terminated.
        ordinals: Range<u64>,
    },
    /// A loop or a fan-out ended, by completing or not.
    #[non_exhaustive]
    ActivationEnded {
        /// The activation's final counts.
        counts: Counts,
    },
    /// An incident was opened or closed.
    #[non_exhaustive]
    Incident {
        /// The incident's id.
        id: IncidentId,
        /// The incident's new state.
        state: IncidentState,
        /// The incident's message.
        message: String,
    },
    /// A business rule task evaluated a decision.
    #[non_exhaustive]
    DecisionEvaluated {
        /// The decision's id.
        decision: Name,
        /// Its version.
        version: u32,
        /// The rules that matched, in each table that it required and then in its own.
        matched: Vec<MatchedRules>,
    },
    /// Nothing caught an escalation.
    #[non_exhaustive]
    EscalationUncaught {
        /// The escalation's code.
        code: Option<Name>,
    },
}
