//! Every check can fail.

use crate::{MODEL, message};

const START: &str = "steps:\n- start: { variables: { n: 3, no: no } }\n";
const REVIEWS: &str = "- complete: { element: review }\n- complete: { element: review }\n";

async fn assert_fails(rest: &str, wanted: &str) {
    let message = message(MODEL, rest).await.unwrap_or_default();
    assert!(message.contains(wanted), "{rest}\nfailed with: {message}");
}

#[tokio::test]
async fn a_failure_shows_the_step_its_line_and_every_difference() {
    let steps =
        format!("{START}- expect: {{ state: completed, variables: {{ m: null, n: '3' }} }}");
    let wanted = "step 2 (`expect`, line 4):
  state: expected completed, found active
  variable `m`: expected null, found no value
  variable `n`: expected \"3\", found 3";
    assert_eq!(message(MODEL, &steps).await.unwrap(), wanted);
}

#[tokio::test]
async fn each_expectation_can_fail() {
    for (expectation, wanted) in [
        ("process: other", "no instance of `other`"),
        ("variables: { no: false }", "expected false, found \"no\""),
        ("absent: [n]", "expected no value, found 3"),
        ("waiting: {}", "expected {}, found {review: 2}"),
        ("completed: { review: 1 }", "expected 1, found 0"),
        ("order: [review]", "expected [review], found []"),
        ("iterations: { print: {} }", "expected an activation"),
        ("iterations: { review: { kind: loop } }", "expected loop, found mi_parallel"),
        ("iterations: { review: { total: null } }", "expected null, found 2"),
        ("iterations: { review: { active: 1 } }", "expected 1, found 2"),
        ("sees: [{ element: review, ordinal: 2 }]", "open: [review#0, review#1]"),
        ("sees: [{ element: review, variables: { loopCounter: 1 } }]", "expected 1, found 0"),
        ("offered: [{ element: review, assignee: ann }]", "expected ann, found null"),
        ("offered: [{ element: review, groups: [staff] }]", "groups of `review`"),
        ("incidents: [{ element: review }]", "expected [`review`], found []"),
    ] {
        assert_fails(&format!("{START}- expect: {{ {expectation} }}"), wanted).await;
    }
}

#[tokio::test]
async fn u6_an_element_that_the_models_lack_fails_the_scenario() {
    for steps in [
        format!("{START}- expect: {{ completed: {{ typo: 0 }} }}"),
        format!("{START}- expect: {{ waiting: {{ review: 2, typo: 0 }} }}"),
        format!("{START}- complete: {{ element: typo }}\n  refused: true\n- expect: {{}}"),
        format!("tasks: {{ typo: {{ fail: never }} }}\n{START}- expect: {{ state: active }}"),
    ] {
        assert_fails(&steps, "the models have no element `typo`").await;
    }
}

#[tokio::test]
async fn v1_numbers_keep_their_digits() {
    let variables = "{ é: &id 98765432109876543211, again: *id, prices: [19.90] }";
    let expected = "{ again: 98765432109876543210, prices: [19.900000000000000001] }";
    let steps = format!(
        "steps: [start: {{ variables: {variables} }}, expect: {{ variables: {expected} }}]"
    );
    assert_fails(&steps, "expected 98765432109876543210, found 98765432109876543211").await;
    assert_fails(&steps, "expected [19.900000000000000001], found [19.90]").await;
}

#[tokio::test]
async fn an_incident_that_is_left_must_be_listed_by_the_last_expectation() {
    let steps = format!("tasks: {{ print: {{ fail: no ink }} }}\n{START}{REVIEWS}");
    let listed =
        format!("{steps}- expect: {{ incidents: [{{ element: print, mentions: ink }}] }}\n");
    assert_eq!(message(MODEL, &listed).await, None);
    assert_fails(&listed.replace("mentions: ink", "mentions: jam"), "`print` (no ink)").await;
    assert_fails(&format!("{listed}- expect: {{ state: active }}"), "does not list").await;
    assert_fails(&format!("{steps}- start: {{}}\n- expect: {{}}"), "does not list").await;
}

#[tokio::test]
async fn a_vague_entry_leaves_an_incident_to_the_entry_that_names_it() {
    let steps = |second: &str| {
        let list = format!(
            "[{{ element: review, ordinal: {second} }}, {{ element: review, ordinal: 0 }}]"
        );
        format!("tasks: {{ review: {{ fail: away }} }}\n{START}- expect: {{ incidents: {list} }}")
    };
    assert_eq!(message(MODEL, &steps("[]")).await, None);
    assert_fails(&steps("0"), "incidents: expected").await;
}

#[tokio::test]
async fn an_action_is_refused_exactly_where_the_scenario_says() {
    let steps = |action| format!("{START}- {action}\n- expect: {{ variables: {{ n: 3.0 }} }}");
    let (fine, wrong) = ("complete: { element: review }", "fail: { element: review }");
    assert_eq!(message(MODEL, &steps(format!("{wrong}\n  refused: true"))).await, None);
    assert_fails(&steps(wrong.to_owned()), "refused: `review` is not a job").await;
    assert_fails(&steps(format!("{fine}\n  refused: true")), "expected a refusal").await;
}

#[tokio::test]
async fn a_scenario_that_is_malformed_or_cannot_fail_is_a_failure() {
    for (rest, wanted) in [
        ("steps: [start: {}]", "no `expect`"),
        ("step: []", "unknown field `step`"),
        ("steps: [begin: {}]", "line 2"),
        ("steps: [start: { variable: {} }]", "unknown field `variable`"),
        ("steps: [expect: { iterations: { a: { done: 1 } } }]", "unknown field `done`"),
        ("steps: [{ start: {}, expect: {} }]", "exactly one"),
        ("steps: [{ expect: {}, refused: true }]", "cannot be `refused`"),
        ("steps: [skip: { element: a, ordinal: -1 }]", "whole number from 0"),
        ("steps: [advance: -PT1S, expect: {}]", "negative"),
        ("steps: [expect: {}]", "no instance has started"),
        ("tasks: { a: waits }", "`wait`"),
        ("tasks: { a: { when: b } }", "`when` needs"),
        ("tasks: { a: { set: { b: '1 +' } } }", "in `1 +`"),
        ("rejected: []", "they were deployed"),
        ("rejected: []\nsteps: [expect: {}]", "in place of"),
    ] {
        assert_fails(rest, wanted).await;
    }
}

#[tokio::test]
async fn a_rejection_is_looked_for_in_the_diagnostics_alone() {
    let broken = MODEL.replace("<loopCardinality>2</loopCardinality>", "");
    assert_eq!(message(&broken, "rejected: [REVIEW]").await, None);
    assert!(message(&broken, "rejected: [m.bpmn]").await.unwrap().contains("count-missing"));
    assert!(message(&broken, "steps: [expect: {}]").await.unwrap().contains("count-missing"));
}
