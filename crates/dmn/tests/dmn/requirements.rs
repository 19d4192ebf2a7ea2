use thresher_dmn::MAX_REQUIREMENT_DEPTH;

use crate::*;

fn knowledge(body: &str) -> String {
    format!(
        r#"<businessKnowledgeModel id="f" name="f"><encapsulatedLogic><formalParameter name="n"/>{}</encapsulatedLogic></businessKnowledgeModel>"#,
        literal(body)
    )
}

fn calling(href: &str, source: &str) -> String {
    let requirement = format!(
        r#"<knowledgeRequirement><requiredKnowledge href="{href}"/></knowledgeRequirement>"#
    );
    decision("d", &[], &(requirement + &literal(source)))
}

#[test]
fn a_knowledge_model_calls_itself_up_to_a_limit() {
    let body = knowledge("if n = 0 then 0 else n + f(n - 1)") + &calling("#f", "f(n)");
    let definitions = read(STANDARD, &body);
    assert_eq!(decide(&definitions, "d", r#"{"n": 100}"#), "5050");
    assert!(decide(&definitions, "d", r#"{"n": -1}"#).ends_with("the limit of 512 levels"));
}

#[test]
fn endless_recursion_through_a_table_fits_a_small_stack() {
    let logic = table("", &(input("n", "") + "<output/>"), &["f(?) => 1"]);
    let body = knowledge("0").replace(&literal("0"), &logic) + &calling("#f", "f(1)");
    let run = move || decide(&read(STANDARD, &body), "d", "{}");
    let error = std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap();
    assert!(error.ends_with("the limit of 512 levels"), "{error}");
}

#[test]
fn files_import_each_other_in_any_order() {
    let main = file(
        STANDARD,
        &(r#"<import namespace="urn:lib" name="my-lib"/>"#.to_owned()
            + &calling("urn:lib#f", "my-lib.f(2)")),
    );
    let library = file(r#"namespace="urn:lib""#, &knowledge("n * 2"));
    let both = thresher_dmn::read_together(&[main.as_bytes(), library.as_bytes()]);
    assert_eq!(decide(&both[0], "d", "{}"), "4");
    assert!(thresher_dmn::read(main.as_bytes()).has_errors());
}

#[test]
fn a_decision_that_many_require_is_evaluated_once() {
    let level = |n: usize| {
        let below = ["a", "b"].map(|side| format!("{side}{}", n - 1));
        let logic = literal(&below.join(" + "));
        ["a", "b"]
            .map(|side| decision(&format!("{side}{n}"), &[&below[0], &below[1]], &logic))
            .concat()
    };
    let base = decision("a0", &[], &literal("1")) + &decision("b0", &[], &literal("1"));
    let definitions = read(STANDARD, &(base + &(1..=60).map(level).collect::<String>()));
    assert_eq!(decide(&definitions, "a60", "{}"), (1_u64 << 60).to_string());
}

#[test]
fn a_chain_of_requirements_has_a_limit_in_either_order() {
    let chain = |length: usize, is_reversed: bool| {
        let link = |n| decision(&format!("d{n}"), &[&format!("d{}", n - 1)], &literal("1"));
        let mut all: Vec<_> = [decision("d0", &[], &literal("1"))]
            .into_iter()
            .chain((1..=length).map(link))
            .collect();
        if is_reversed {
            all.reverse();
        }
        read(STANDARD, &all.concat())
    };
    for is_reversed in [false, true] {
        assert_eq!(decide(&chain(MAX_REQUIREMENT_DEPTH, is_reversed), "d100", "{}"), "1");
        assert_eq!(chain(3000, is_reversed).diagnostics()[0].code, "requirements-too-deep");
    }
}

#[test]
fn an_input_of_another_type_is_an_error_and_not_null() {
    let body =
        r##"<inputData id="i" name="Age"><variable name="Age" typeRef="number"/></inputData>"##
            .to_owned()
            + &decision("d", &["i"], &literal("Age >= 18"));
    let found = decide(&read(STANDARD, &body), "d", r#"{"Age": "old"}"#);
    assert_eq!(found, "input `Age`: the text `old` is not a value of the type `number`");
}

#[test]
fn input_data_from_json_gets_the_dates_that_its_type_declares() {
    let body = r##"<itemDefinition name="tLoans" isCollection="true">
        <itemComponent name="start"><typeRef>date</typeRef></itemComponent></itemDefinition>
        <inputData id="loans" name="loans"><variable name="loans" typeRef="tLoans"/></inputData>"##;
    let required =
        r##"<informationRequirement><requiredInput href="#loans"/></informationRequirement>"##;
    let logic = required.to_owned() + &literal("loans[1].start.year");
    let definitions = read(STANDARD, &(body.to_owned() + &decision("d", &[], &logic)));
    assert_eq!(decide(&definitions, "d", r#"{"loans": [{"start": "2020-03-01"}]}"#), "2020");
    assert!(decide(&definitions, "d", r#"{"loans": [{"start": "soon"}]}"#).ends_with("`tLoans`"));
}
