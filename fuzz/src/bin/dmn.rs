//! Fuzzes the reader of DMN and of its test files, and the decisions that it compiles.
#![no_main]

use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};
use thresher_fuzz::markup::{cross, mutate};

fuzz_target!(|bytes: &[u8]| thresher_fuzz::dmn::check(bytes));

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate(data, size, max_size, seed).unwrap_or_else(|| fuzzer_mutate(data, size, max_size))
});

fuzz_crossover!(|xml: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
    // The macro takes only a block, which this comment keeps rustfmt from removing.
    cross(xml, donor, out, seed)
});
