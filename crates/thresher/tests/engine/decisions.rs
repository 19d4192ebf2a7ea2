//! Decisions are deployed and versioned, and business rule tasks evaluate them.

use serde_json::{Value, json};
use thresher::{Bundle, Engine, ErrorKind, FactKind, Map, Paging};

use crate::{Site, kind};

/// Each rule is a test of `n`, and the output.
fn dmn(attributes: &str, policy: &str, rules: &[(&str, &str)]) -> String {
    let rule = |(test, output): &(&str, &str)| {
        format!(
            "<rule><inputEntry><text>{test}</text></inputEntry><outputEntry><text>{output}</text></outputEntry></rule>"
        )
    };
    format!(
        "<definitions xmlns='https://www.omg.org/spec/DMN/20191111/MODEL/' xmlns:c='http://camunda.org/schema/1.0/dmn'>
        <decision id='fee' {attributes}><decisionTable hitPolicy='{policy}'>
        <input><inputExpression><text>n</text></inputExpression></input><output name='out'/>{}
        </decisionTable></decision></definitions>",
        rules.iter().map(rule).collect::<String>()
    )
}

fn constant(output: &str) -> String {
    dmn(&format!("c:versionTag='v{output}'"), "UNIQUE", &[("-", output)])
}

fn bpmn(id: &str, attributes: &str) -> String {
    format!(
        "<definitions xmlns='http://www.omg.org/spec/BPMN/20100524/MODEL' xmlns:c='http://camunda.org/schema/1.0/bpmn'>
        <process id='{id}'><businessRuleTask id='t' c:decisionRef='fee' c:resultVariable='r' {attributes}/></process></definitions>"
    )
}

async fn deploy(engine: &Engine, files: &[&str]) -> thresher::Deployed {
    let bundle = files.iter().fold(Bundle::new(), |bundle, file| bundle.file("file", *file));
    engine.deploy(bundle).await.unwrap()
}

/// The result variable, or the incident's message.
async fn run(engine: &Engine, process: &str, n: i64) -> Value {
    match engine.start(process, json!({ "n": n })).await.unwrap().outcome().await {
        Ok(outcome) => outcome.get("r").unwrap(),
        Err(error) => error.to_string().into(),
    }
}

#[tokio::test]
async fn camunda_7_maps_results_in_four_ways() {
    let engine = Site::new().engine().await;
    deploy(&engine, &[&dmn("", "COLLECT", &[("> 0", "10"), ("> 1", "20")])]).await;
    for (mapping, none, one, two) in [
        ("resultList", json!([]), json!([{"out": 10}]), Some(json!([{"out": 10}, {"out": 20}]))),
        ("collectEntries", json!([]), json!([10]), Some(json!([10, 20]))),
        ("singleResult", json!(null), json!({"out": 10}), None),
        ("singleEntry", json!(null), json!(10), None),
    ] {
        deploy(&engine, &[&bpmn("p", &format!("c:mapDecisionResult='{mapping}'"))]).await;
        assert_eq!([run(&engine, "p", 0).await, run(&engine, "p", 1).await], [none, one]);
        let found = run(&engine, "p", 2).await;
        match two {
            Some(two) => assert_eq!(found, two),
            None => assert!(found.as_str().unwrap().contains("gives 2 rows"), "{found}"),
        }
    }
}

#[tokio::test]
async fn camunda_7_gives_a_tasks_mappings_the_whole_result() {
    let engine = Site::new().engine().await;
    deploy(&engine, &[&dmn("", "COLLECT", &[("> 0", "10"), ("> 1", "20")])]).await;
    for (n, path, expected) in [
        (1, "[0].out", json!(10)),
        (1, ".getSingleResult().out", json!(10)),
        (1, ".singleEntry", json!(10)),
        (0, ".getFirstResult()", json!(null)),
        (2, ".collectEntries('out')", json!([10, 20])),
    ] {
        let mapping = format!(
            "><extensionElements><c:inputOutput><c:outputParameter name='r'>${{decisionResult{path}}}\
             </c:outputParameter></c:inputOutput></extensionElements></businessRuleTask>"
        );
        deploy(&engine, &[&bpmn("p", "").replace("c:resultVariable='r' />", &mapping)]).await;
        assert_eq!(run(&engine, "p", n).await, expected, "{path}");
    }
    let outcome = engine.start("p", json!({ "n": 1 })).await.unwrap().outcome().await.unwrap();
    assert_eq!(outcome.variables.get("decisionResult"), None);
}

#[tokio::test]
async fn each_binding_picks_its_version_after_a_restart_too() {
    let site = Site::new();
    let engine = site.engine().await;
    let bound = |id, binding: &str| {
        bpmn(id, &format!("c:mapDecisionResult='singleEntry' c:decisionRefBinding={binding}"))
    };
    let with_it = bound("deployment", "'deployment'");
    deploy(&engine, &[&constant("10")]).await;
    deploy(&engine, &[&constant("20"), &with_it, &bound("latest", "'latest'")]).await;
    deploy(&engine, &[&constant("30"), &bound("version", "'version' c:decisionRefVersion='${n}'")])
        .await;
    deploy(&engine, &[&bound("tag", "'versionTag' c:decisionRefVersionTag='v20'")]).await;
    engine.shutdown().await;

    let engine = site.engine().await;
    for (process, result) in [("latest", 30), ("deployment", 20), ("version", 10), ("tag", 20)] {
        assert_eq!(run(&engine, process, 1).await, result, "{process}");
    }
    assert!(run(&engine, "version", 9).await.as_str().unwrap().contains("`fee` has no version 9"));
    let unchanged = deploy(&engine, &[&constant("30"), &with_it]).await;
    assert!(unchanged.deployment.is_none() && unchanged.decisions[0].version() == 3);
    deploy(&engine, &[&constant("40"), &with_it]).await;
    assert_eq!(run(&engine, "deployment", 1).await, 40);
}

#[tokio::test]
async fn a_task_is_a_job_until_its_decision_is_deployed() {
    let engine = Site::new().engine().await;
    deploy(&engine, &[&bpmn("p", "c:mapDecisionResult='singleEntry'")]).await;
    let early = engine.start("p", ()).await.unwrap();
    engine.settle().await;
    deploy(&engine, &[&constant("10")]).await;
    assert_eq!(run(&engine, "p", 1).await, 10);
    assert_eq!(early.waits(0, 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn two_matches_in_a_unique_table_are_an_incident_and_history_has_the_rule() {
    let engine = Site::new().engine().await;
    deploy(&engine, &[&dmn("", "UNIQUE", &[("> 1", "1"), ("> 0", "2")]), &bpmn("p", "")]).await;
    assert!(run(&engine, "p", 2).await.as_str().unwrap().contains("rule 1 and rule 2 both match"));

    let instance = engine.start("p", json!({ "n": 1 })).await.unwrap();
    instance.outcome().await.unwrap();
    let facts = instance.history(Paging::ALL).await.unwrap().items;
    let rules = facts.iter().find_map(|fact| match &fact.kind {
        FactKind::DecisionEvaluated { matched, version: 1, .. } => Some(&matched[0].rules),
        _ => None,
    });
    assert_eq!(rules.unwrap(), &[2]);
}

#[tokio::test]
async fn files_that_import_each_other_are_stored_and_versioned_together() {
    let file = |namespace, body: &str| {
        format!(
            "<definitions xmlns='https://www.omg.org/spec/DMN/20191111/MODEL/' namespace='{namespace}'>{body}</definitions>"
        )
    };
    let literal =
        |text: &str| format!("<literalExpression><text>{text}</text></literalExpression>");
    let rate = |rate| {
        let logic = format!("<encapsulatedLogic>{}</encapsulatedLogic>", literal(rate));
        file(
            "urn:lib",
            &format!(
                "<businessKnowledgeModel id='rate' name='rate'>{logic}</businessKnowledgeModel>"
            ),
        )
    };
    let requirement =
        "<knowledgeRequirement><requiredKnowledge href='urn:lib#rate'/></knowledgeRequirement>";
    let body = format!(
        "<import namespace='urn:lib' name='lib'/><decision id='fee'>{requirement}{}</decision>",
        literal("lib.rate()")
    );
    let (site, main) = (Site::new(), file("urn:main", &body));
    let engine = site.engine().await;
    assert_eq!(
        kind(engine.deploy(Bundle::new().file("main.dmn", &*main).lenient()).await),
        ErrorKind::Model
    );
    for rate in [rate("1"), rate("1"), rate("2")] {
        deploy(&engine, &[&main, &rate]).await;
    }
    engine.shutdown().await;

    let engine = site.engine().await;
    let mut results = Vec::new();
    for version in engine.decisions().await.unwrap() {
        results.push(engine.decide(&version, Map::new()).await.unwrap().into_value());
    }
    assert_eq!(results, [1.into(), 2.into()]);
}

#[tokio::test]
async fn u5_an_unchanged_decision_at_startup_leaves_a_newer_upload_alone() {
    let engine = Site::new().engine().await;
    let at_startup = || Bundle::new().file("fee.dmn", constant("10")).at_startup();
    engine.deploy(at_startup()).await.unwrap();
    deploy(&engine, &[&constant("20")]).await;
    assert!(engine.deploy(at_startup()).await.unwrap().deployment.is_none());
}
