//! The state of a process or a sub-process that is open.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use thresher_model::NodeId;

use crate::machine::prelude::*;
use crate::machine::process_state::ProcessState;

/// What a process or a sub-process knows beside its tokens.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ScopeState {
    /// Its normal flow has been stopped, so nothing starts in it any more.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) interrupted: bool,
    /// How a process will have ended, where that is not by completing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ad_hoc: Option<Box<AdHocState>>,
    #[serde(rename = "ledger", skip_serializing_if = "Option::is_none")]
    pub(crate) process_state: Option<Box<ProcessState>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct AdHocState {
    /// The activities that have yet to start.
    pub(crate) pending: VecDeque<NodeId>,
    /// Whether the completion condition has held.
    pub(super) closed: bool,
}

impl ScopeState {
    pub(crate) fn is_open(&self) -> bool {
        !self.interrupted
    }

    /// The activities of an ad-hoc sub-process that have yet to start.
    pub(crate) fn pending(&self) -> impl Iterator<Item = &NodeId> {
        self.ad_hoc.iter().flat_map(|state| &state.pending)
    }
}

pub(crate) fn set_outcome(tree: &mut Tree, at: ExecutionRef, outcome: Outcome) -> StepResult {
    tree.edit(at.id)?.scope_mut()?.outcome = Some(outcome);
    Ok(())
}

/// Stops everything in a scope but one token. What has completed stays, to be compensated, and
/// so do the scope's own boundary events.
pub(crate) fn interrupt(cx: &mut StepContext, at: ExecutionRef, spared: Id) -> StepResult {
    cx.tree.edit(at.id)?.scope_mut()?.interrupted = true;
    teardown::terminate_children(cx, at.id, |id, child| {
        let guards_scope = child.role == Role::Listener && at.node.boundaries.contains(&child.node);
        id != spared && child.phase != Phase::Compensable && !guards_scope
    })
}
