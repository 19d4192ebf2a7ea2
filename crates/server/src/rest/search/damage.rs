//! The damaged entries that a list has left out.

use std::collections::BTreeSet;

use axum::response::{IntoResponseParts, ResponseParts};

use crate::rest::problem::Problem;
use crate::rest::wire::{MOST_NOTES, notes};

#[derive(Default)]
pub(in crate::rest) struct Damage(BTreeSet<String>);

impl Damage {
    /// Returns whether the list can go on past this problem.
    pub(super) fn note(&mut self, problem: &Problem) -> bool {
        let Some(cause) = problem.damage() else { return false };
        if self.0.len() < MOST_NOTES && self.0.insert(cause.to_owned()) {
            tracing::warn!(cause, "a list left out a damaged entry");
        }
        true
    }
}

impl IntoResponseParts for Damage {
    type Error = Problem;

    fn into_response_parts(self, parts: ResponseParts) -> Result<ResponseParts, Problem> {
        notes("thresher-damaged", self.0).into_response_parts(parts).map_err(Problem::invalid)
    }
}
