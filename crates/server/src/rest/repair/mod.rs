//! Mending instances while they run, one at a time or many at once.

pub(super) mod batch;
pub(super) mod lifetime;
pub(super) mod locals;
pub(super) mod migration;
pub(super) mod modification;
mod selection;
