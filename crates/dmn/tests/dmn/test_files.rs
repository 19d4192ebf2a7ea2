use thresher_dmn::testing::{TestFile, TestFileError};

use crate::*;

fn run(source: &str, result: &str, expected: &str) -> Result<(), String> {
    let tests = format!(
        r#"<testCases xmlns="http://www.omg.org/spec/DMN/20160719/testcase" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
        <testCase><resultNode name="d" {result}><expected>{expected}</expected></resultNode></testCase></testCases>"#
    );
    let model = read(STANDARD, &decision("d", &[], &literal(source)));
    TestFile::read(tests.as_bytes()).unwrap().cases()[0].run(&model, Default::default())
}

#[test]
fn a_case_passes_only_with_the_expected_result() {
    let value = |kind, text| format!(r#"<value xsi:type="xsd:{kind}">{text}</value>"#);
    let null = r#"<value xsi:nil="true"/>"#;
    for (right, wrong, expected) in [
        ("1 / 3", "0.3333333", value("decimal", "0.33333333")),
        (r#"" ""#, r#""""#, value("string", " ")),
        (r#"@"2030-01-01""#, r#"@"2030-01-01T00:00:00""#, value("date", "2030-01-01")),
        ("[1]", "[1, 1]", format!("<list><item>{}</item></list>", value("decimal", "1"))),
        ("{a: null}", "{a: null, b: 1}", format!(r#"<component name="a">{null}</component>"#)),
        ("null", "1 +", null.to_owned()),
    ] {
        assert_eq!(run(right, "", &expected), Ok(()));
        assert!(run(wrong, "", &expected).is_err(), "{wrong}");
    }
    assert_eq!(run("1 +", r#"errorResult="true""#, null), Ok(()));
    assert_eq!(
        run("1", r#"errorResult="true""#, null).unwrap_err(),
        "`d` is 1, and should be null"
    );
    assert_eq!(TestFile::read(b"<project/>").unwrap_err(), TestFileError::OtherKind);
}
