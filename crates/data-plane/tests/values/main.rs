//! Values keep their meaning through arithmetic, JSON, storage and Rust types.
#![cfg(test)]

mod convert;
mod numbers;
mod times;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
