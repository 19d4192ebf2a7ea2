//! Fuzzes JSON and numbers.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| thresher_fuzz::json::check(text));
