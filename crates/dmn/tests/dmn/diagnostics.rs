use crate::*;

#[test]
fn every_fault_of_a_file_is_reported_with_its_line() {
    let columns = input("n", "") + "<output/>";
    let lines = [
        (decision("a", &[], &literal("1 +")), "bad-expression"),
        (decision("b", &[], &literal("nope(1)")), "unknown-function"),
        (decision("c", &["gone"], &literal("1")), "dangling-reference"),
        (decision("d", &["d"], &literal("1")), "requirement-cycle"),
        (decision("e", &[], &table("", &columns, &["1 | 2 => 3"])), "ragged-row"),
        (decision("f", &[], &table(r#"hitPolicy="SOME""#, &columns, &[])), "bad-hit-policy"),
        (
            decision("g", &[], &(r#"<variable typeRef="tGone"/>"#.to_owned() + &literal("1"))),
            "unknown-type",
        ),
        (decision("h", &[], &literal("a")), "unrequired-decision"),
        (decision("i", &[], ""), "no-logic"),
        (decision("i", &[], &literal("1")), "duplicate-id"),
        (
            "<itemDefinition name=\"t\"><typeRef>t</typeRef></itemDefinition>\n".to_owned(),
            "type-cycle",
        ),
        (
            decision(
                "j",
                &[],
                &literal("x").replace(
                    "<literalExpression",
                    r#"<literalExpression expressionLanguage="groovy""#,
                ),
            ),
            "unknown-language",
        ),
    ];
    let definitions = read(STANDARD, &lines.iter().map(|(line, _)| &**line).collect::<String>());
    let found: Vec<_> = definitions.diagnostics().iter().map(|it| (it.line, it.code)).collect();
    assert_eq!(found, (2..).zip(lines.map(|(_, code)| code)).collect::<Vec<_>>());
    for broken in ["a", "b", "c", "d", "e", "f", "g", "j"] {
        assert!(decide(&definitions, broken, "{}").starts_with("decision `"), "{broken}");
    }
}

#[test]
fn a_file_of_another_kind_is_named_as_that() {
    assert_eq!(thresher_dmn::read(b"<definitions/>").diagnostics()[0].code, "not-dmn");
    assert_eq!(thresher_dmn::read(b"<a").diagnostics()[0].code, "xml-syntax");
}
