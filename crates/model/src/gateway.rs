use serde::{Deserialize, Serialize};
use thresher_data_plane::Name;

use crate::Formula;
use crate::Listener;

/// A place where paths split or meet.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gateway {
    /// Unique in its process.
    pub id: Name,
    /// The label in the diagram.
    pub name: Option<Name>,
    /// How it splits and joins.
    pub kind: GatewayKind,
    /// The code that runs at its events.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<Listener>,
}

/// The kinds of [`Gateway`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GatewayKind {
    /// Passes each token to the first flow whose condition holds.
    Exclusive,
    /// Waits for every incoming flow, and takes every outgoing one.
    Parallel,
    /// Waits for every token that can still come, and takes each flow whose condition holds.
    Inclusive,
    /// Takes the flow to whichever event happens first.
    #[non_exhaustive]
    EventBased {
        /// Whether those events start an instance.
        instantiate: bool,
        /// Whether an instance that one of them started then waits for the others too.
        parallel: bool,
    },
    /// Goes on once its condition over `activationCount` holds, and absorbs the tokens that come
    /// late. Without a condition it is inclusive.
    Complex(Option<Formula>),
}

impl GatewayKind {
    /// [`Self::EventBased`], with its fields.
    pub const fn event_based(instantiate: bool, parallel: bool) -> Self {
        Self::EventBased { instantiate, parallel }
    }
}

impl Gateway {
    /// A gateway of a kind.
    pub fn new(id: impl Into<Name>, kind: GatewayKind) -> Self {
        Self { id: id.into(), name: None, kind, listeners: Vec::new() }
    }

    /// An exclusive gateway.
    pub fn exclusive(id: impl Into<Name>) -> Self {
        Self::new(id, GatewayKind::Exclusive)
    }

    /// A parallel gateway.
    pub fn parallel(id: impl Into<Name>) -> Self {
        Self::new(id, GatewayKind::Parallel)
    }

    pub(crate) fn bpmn_tag(&self) -> &'static str {
        match self.kind {
            GatewayKind::Exclusive => "exclusiveGateway",
            GatewayKind::Parallel => "parallelGateway",
            GatewayKind::Inclusive => "inclusiveGateway",
            GatewayKind::EventBased { .. } => "eventBasedGateway",
            GatewayKind::Complex(_) => "complexGateway",
        }
    }
}
