//! Reads a DMN file or a file of its tests, and evaluates all that is in it.

use thresher_dmn::testing::TestFile;

use crate::expression::{Sample, check_value};

/// Every diagnostic must point into the file, and every result must survive being stored.
pub fn check(bytes: &[u8]) {
    let definitions = thresher_dmn::read(bytes);
    for found in definitions.diagnostics() {
        assert!(definitions.source().get(found.span.clone()).is_some(), "{found:?}");
    }
    // Each may use up the limit of work, and an input has only so much time.
    for decision in definitions.decisions().iter().take(3) {
        match decision.evaluate(&Sample) {
            Ok(outcome) if outcome.value().weight() > 10_000 => {}
            Ok(outcome) => {
                check_value(outcome.value());
                decision.rows(&outcome).into_iter().for_each(|row| check_value(&row.into()));
            }
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
    for case in TestFile::read(bytes).iter().flat_map(TestFile::cases) {
        assert!(case.run(&definitions, Default::default()).is_err(), "it passed with no model");
    }
}

/// Makes a text the only cell of a table, so that it is read as unary tests.
pub fn check_cell(text: &str) {
    let cell = text.replace('&', "&amp;").replace('<', "&lt;");
    let file = format!(
        r#"<definitions xmlns="https://www.omg.org/spec/DMN/20230324/MODEL/">
        <decision name="d"><decisionTable><input><inputExpression><text>x</text></inputExpression></input>
        <output/><rule><inputEntry><text>{cell}</text></inputEntry><outputEntry><text>1</text></outputEntry></rule>
        </decisionTable></decision></definitions>"#
    );
    check(file.as_bytes());
}
