//! Camunda's routes for decisions.

use serde_json::json;

use crate::support::{Site, untyped};

const DISCOUNT: &str = include_str!("../../../../examples/discount.dmn");

#[test]
fn a_decision_is_deployed_listed_read_and_evaluated() {
    let site = Site::open();
    site.deploy(&[("data", "discount.dmn", DISCOUNT)]).json();
    let deployed =
        site.deploy(&[("data", "discount.dmn", &DISCOUNT.replace("2.5", "2.50"))]).json();
    let (id, listed) =
        deployed["deployedDecisionDefinitions"].as_object().unwrap().iter().next().unwrap();
    assert_eq!((&listed["key"], &listed["version"]), (&json!("discount"), &json!(2)));
    assert_eq!(&site.get("decision-definition/key/discount").json(), listed);
    assert_eq!(site.get("decision-definition?latestVersion=true").column("id"), json!([id]));
    assert_eq!(site.get("decision-definition/count?key=discount").json()["count"], 2);
    let xml = site.get(&format!("decision-definition/{id}/xml")).json();
    assert!(xml["dmnXml"].as_str().unwrap().contains("2.50"));

    let body = |tier| json!({ "variables": untyped(json!({ "total": 100, "tier": tier })) });
    let rows = site.post(&format!("decision-definition/{id}/evaluate"), body("basic"));
    assert_eq!(rows.text, r#"[{"percent":{"type":"Double","value":2.50,"valueInfo":{}}}]"#);
    site.post("decision-definition/key/discount/evaluate", body("tin"))
        .refused(400, "`tin` is not among");
    site.get("decision-definition/discount:3:9").refused(404, "no decision definition");
}

#[test]
fn a_faulty_decision_is_refused_with_its_line() {
    let reply =
        Site::open().deploy(&[("data", "d.dmn", &DISCOUNT.replace("[100..500)", "[100.."))]);
    assert_eq!(reply.refused(400, "bad-expression")["details"]["d.dmn"]["errors"][0]["line"], 20);
}
