//! The runtime's properties, the engine under faults, the stored format, and the rules
//! that no scenario file can reach.
//!
//! `PROPTEST_CASES` makes the properties run longer, and `PROPTEST_RNG_SEED` on other seeds.
#![cfg(test)]

mod bounds;
mod cost;
mod defaults;
mod failures;
mod fan_out;
mod faults;
mod format;
mod full_disk;
mod limits;
mod observer;
mod random_models;
mod records;
mod simulator;
mod support;
mod tangles;
