//! Fuzzes the importer, the diagrams, and the runtime on what is imported.
#![no_main]

use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};
use thresher_conformance::Rng;
use thresher_fuzz::markup::{garble, graft};

fuzz_target!(|bytes: &[u8]| thresher_fuzz::import::check(bytes));

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let (xml, rng) = (&data[..size], &mut Rng::new(seed.into()));
    let mutant = match rng.below(8) {
        0 => None,
        1 | 2 => garble(xml, rng),
        _ => graft(xml, xml, rng),
    };
    put(mutant, &mut data[..max_size]).unwrap_or_else(|| fuzzer_mutate(data, size, max_size))
});

fuzz_crossover!(|xml: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
    put(graft(xml, donor, &mut Rng::new(seed.into())), out).unwrap_or(0)
});

/// Its length, if there is a mutant and it fits.
fn put(mutant: Option<Vec<u8>>, out: &mut [u8]) -> Option<usize> {
    let mutant = mutant?;
    out.get_mut(..mutant.len())?.copy_from_slice(&mutant);
    Some(mutant.len())
}
