//! The state of a call tree, and the steps that all executions have in common.
//!
//! The state is a [`tree`] of executions, the [`agenda`] of their next steps, and indexes that are
//! derived from the tree. What a step does at a particular kind of element is in
//! [`executor`](crate::executor).

pub(crate) mod agenda;
mod arena;
pub(crate) mod code;
mod code_host;
pub(crate) mod commands;
pub(crate) mod context;
mod contract;
pub(crate) mod dispatch;
mod error;
mod execution;
pub(crate) mod incident;
pub(crate) mod lifecycle;
pub(crate) mod output;
pub(crate) mod process_state;
pub(crate) mod read;
pub(crate) mod teardown;
mod tree;
pub(crate) mod write;
pub(crate) mod write_estimate;

/// What nearly every step names.
pub(crate) mod prelude {
    pub(crate) use super::agenda::Priority;
    pub(crate) use super::context::{ExecutionRef, ReadContext, StepContext};
    pub(crate) use super::contract::*;
    pub(crate) use super::error::*;
    pub(crate) use super::execution::*;
    pub(crate) use super::output::{describe, emit};
    pub(crate) use super::read::{Evaluator, expression_error};
    pub(crate) use super::tree::Tree;
    pub(crate) use super::{dispatch, incident, lifecycle, process_state, teardown, write};
    pub(crate) use crate::id::Id;
}
