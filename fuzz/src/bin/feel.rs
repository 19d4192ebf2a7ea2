//! Fuzzes FEEL: expressions in both dialects, and unary tests.
#![no_main]

use thresher_expression::Language;

libfuzzer_sys::fuzz_target!(|text: &str| {
    thresher_fuzz::expression::check(text, Language::Feel);
    thresher_fuzz::expression::check(text, Language::StandardFeel);
    thresher_fuzz::dmn::check_cell(text);
});
