use thresher_dmn::data::Map;

use crate::*;

fn scored(policy: &str) -> Definitions {
    let values = format!("<output><outputValues>{}</outputValues></output>", text("30, 10, 20"));
    let rules = ["< 5 => 10", "[3..8] => 20", "4, 7 => 30", "7, 8 => 20"];
    read(STANDARD, &decision("d", &[], &table(policy, &(input("n", "") + &values), &rules)))
}

#[test]
fn each_hit_policy_picks_its_rules() {
    for (policy, results) in [
        (r#"hitPolicy="FIRST""#, ["10", "20", "null"]),
        (r#"hitPolicy="PRIORITY""#, ["30", "30", "null"]),
        (r#"hitPolicy="RULE ORDER""#, ["[10,20,30]", "[20,30,20]", "[]"]),
        (r#"hitPolicy="OUTPUT ORDER""#, ["[30,10,20]", "[30,20,20]", "[]"]),
        (r#"hitPolicy="COLLECT""#, ["[10,20,30]", "[20,30,20]", "[]"]),
        (r#"hitPolicy="COLLECT" aggregation="SUM""#, ["60", "70", "null"]),
        (r#"hitPolicy="COLLECT" aggregation="COUNT""#, ["3", "2", "0"]),
        (r#"hitPolicy="COLLECT" aggregation="MIN""#, ["10", "20", "null"]),
        (r#"hitPolicy="COLLECT" aggregation="MAX""#, ["30", "30", "null"]),
    ] {
        let found = [4, 7, 9].map(|n| decide(&scored(policy), "d", &format!(r#"{{"n": {n}}}"#)));
        assert_eq!(found, results, "{policy}");
    }
}

#[test]
fn a_broken_hit_policy_names_both_rules() {
    assert_eq!(decide(&scored(""), "d", r#"{"n": 1}"#), "10");
    assert_eq!(
        decide(&scored(""), "d", r#"{"n": 8}"#),
        "decision `d`: rule 2 (`r2`) and rule 4 (`r4`) both match, but the hit policy is UNIQUE"
    );
    let any = scored(r#"hitPolicy="ANY""#);
    assert_eq!(decide(&any, "d", r#"{"n": 8}"#), "20");
    assert!(decide(&any, "d", r#"{"n": 7}"#).contains("rule 2 (`r2`) and rule 3 (`r3`)"));
}

#[test]
fn an_outcome_tells_the_rules_that_gave_it() {
    let definitions = scored(r#"hitPolicy="OUTPUT ORDER""#);
    let outcome = definitions.decisions()[0].evaluate(&Map::from_iter([("n", 4)])).unwrap();
    assert_eq!(outcome.matches()[0].rules(), [2, 0, 1]);
}

#[test]
fn a_cell_is_unary_tests() {
    for (cell, passes, fails) in [
        ("-", "null", None),
        (r#"not("a", "b")"#, r#""c""#, Some(r#""b""#)),
        ("not(< 5)", "5", Some("null")),
        ("]1..limit]", "3.0", Some("1")),
        ("> limit, null", "null", Some("3")),
        ("odd(?) and ? > limit", "5", Some("3")),
        ("allowed", "2", Some("3")),
        ("!= 2", "3", Some("2")),
        ("false", "false", Some("true")),
    ] {
        let logic = table("", &(input("v", "") + "<output/>"), &[&format!("{cell} => true")]);
        let definitions = read(STANDARD, &decision("d", &[], &logic));
        let test = |v| {
            decide(&definitions, "d", &format!(r#"{{"v": {v}, "limit": 3, "allowed": [1, 2]}}"#))
        };
        assert_eq!(
            (test(passes), fails.map_or("null".into(), test)),
            ("true".into(), "null".into()),
            "{cell}"
        );
    }
}

#[test]
fn outputs_have_defaults_and_inputs_have_values() {
    let columns = format!(
        r#"<input label="Tier"><inputExpression>{}</inputExpression><inputValues>{}</inputValues></input>
        <output name="fee"><defaultOutputEntry>{}</defaultOutputEntry></output><output name="note"/>"#,
        text("tier"),
        text(r#""gold", "basic""#),
        text("9.90")
    );
    let definitions =
        read(STANDARD, &decision("d", &[], &table("", &columns, &[r#""gold" => 0 | "free""#])));
    let tier = |tier| decide(&definitions, "d", &format!(r#"{{"tier": "{tier}"}}"#));
    assert_eq!(tier("gold"), r#"{"fee":0,"note":"free"}"#);
    assert_eq!(tier("basic"), r#"{"fee":9.90,"note":null}"#);
    assert_eq!(
        tier("glod"),
        "decision `d`: column `Tier`: the text `glod` is not among its values"
    );
}

#[test]
fn a_column_reads_text_as_its_type_or_fails() {
    let decided = |kind: &str, rule, x: &str| {
        let columns = input("x", &format!(r#"typeRef="{kind}""#)) + r#"<output typeRef="number"/>"#;
        let logic = table(r#"hitPolicy="FIRST""#, &columns, &[rule, "- => 0"]);
        decide(&read(STANDARD, &decision("d", &[], &logic)), "d", &format!(r#"{{"x": "{x}"}}"#))
    };
    assert_eq!(decided("number", "> 100 => 1", "250"), "1");
    assert_eq!(decided("boolean", "true => 1", "true"), "1");
    assert_eq!(decided("date", r#"< date("2021-01-01") => 1"#, "2020-01-01"), "1");
    assert!(decided("number", "> 100 => 1", "many").ends_with("of the type `number`"));
    assert!(decided("date", "- => 1", "10:30:00").ends_with("of the type `date`"));
    assert!(decided("string", r#"- => "1""#, "a").ends_with("of the type `number`"));
}
