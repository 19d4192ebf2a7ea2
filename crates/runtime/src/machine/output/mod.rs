//! From executions to what the host sees: plain data, effects and facts.

pub(crate) mod choice;
pub(crate) mod describe;
pub(crate) mod emit;
