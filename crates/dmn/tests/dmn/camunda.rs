use thresher_dmn::data::Map;

use crate::*;

#[test]
fn camunda_7_converts_to_its_types_and_runs_juel_cells() {
    let columns = input("amount", r#"typeRef="integer" expressionLanguage="juel""#)
        + r#"<output name="fee" typeRef="double"/><output name="note"/>"#;
    let rules = ["${cellInput > 100} => ${amount * 2} | ", r#"cellInput <= 100 => "1.5" | "low""#];
    let definitions = read(CAMUNDA_7, &decision("d", &[], &table("", &columns, &rules)));
    assert_eq!(decide(&definitions, "d", r#"{"amount": "200"}"#), r#"{"fee":400}"#);
    assert_eq!(decide(&definitions, "d", r#"{"amount": 5}"#), r#"{"fee":1.5,"note":"low"}"#);
    assert!(
        decide(&definitions, "d", r#"{"amount": 1.5}"#).ends_with("is not of the type `integer`")
    );

    let decision = &definitions.decisions()[0];
    let rows = decision.rows(&decision.evaluate(&Map::from_iter([("amount", 200)])).unwrap());
    assert_eq!(rows[0].get("fee").unwrap().as_typed().unwrap().type_name(), "Double");
}

#[test]
fn camunda_7_reads_a_required_decision_by_its_outputs_and_camunda_8_by_its_id() {
    let column = |name| format!(r#"{}<output name="{name}"/>"#, input("n", ""));
    let body = decision("size", &[], &table("", &column("class"), &[r#"> 0 => "big""#]))
        + &decision(
            "tags",
            &["size"],
            &table(r#"hitPolicy="COLLECT""#, &column("tag"), &["> 0 => 1"]),
        )
        + &decision("top", &["tags"], &literal("[class, tag, tags]"));
    assert_eq!(decide(&read(CAMUNDA_7, &body), "top", r#"{"n": 1}"#), r#"["big",[1],null]"#);
    assert_eq!(decide(&read(CAMUNDA_8, &body), "top", r#"{"n": 1}"#), "[null,null,[1]]");
}

#[test]
fn camunda_7_has_no_row_without_a_match() {
    let logic = table("", &(input("n", "") + r#"<output name="r"/>"#), &["1 => null"]);
    let definitions = read(CAMUNDA_7, &decision("d", &[], &logic));
    let decision = &definitions.decisions()[0];
    let rows = |n| decision.rows(&decision.evaluate(&Map::from_iter([("n", n)])).unwrap()).len();
    assert_eq!([rows(1), rows(2)], [1, 0]);
}

#[test]
fn camunda_7_takes_a_juel_cell_and_one_that_names_its_input_for_a_condition() {
    let matches = |cell: &str, x: &str| {
        let logic = table("", &(input("x", "") + "<output/>"), &[&format!("{cell} => 1")]);
        decide(&read(CAMUNDA_7, &decision("d", &[], &logic)), "d", &format!(r#"{{"x": {x}}}"#))
            == "1"
    };
    assert!(matches("${true}", r#""a""#) && !matches("${false}", "false"));
    assert!(matches("cellInput = false", "false") && !matches("cellInput = true", "false"));
    assert!(matches("false", "false") && !matches("true", "false"));
}

#[test]
fn camunda_7_leaves_an_empty_cell_out_of_the_only_column() {
    let columns = input("n", "") + r#"<output name="r"/>"#;
    let logic = table(r#"hitPolicy="COLLECT""#, &columns, &["1 => ", "1 => null", "1 => 2"]);
    let definitions = read(CAMUNDA_7, &decision("d", &[], &logic));
    let decision = &definitions.decisions()[0];
    let rows = decision.rows(&decision.evaluate(&Map::from_iter([("n", 1)])).unwrap());
    assert_eq!(rows.iter().map(Map::len).collect::<Vec<_>>(), [0, 1, 1]);
}
