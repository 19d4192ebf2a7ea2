//! Mending what runs: its data, its model, its tokens and its timers.

pub(super) mod batch;
pub(super) mod controls;
pub(super) mod editor;
pub(super) mod migration;
