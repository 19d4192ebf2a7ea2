//! A decision's page, and the rules that matched.

use serde_json::json;

use crate::site::Site;

pub(crate) const DISCOUNT: &str = include_str!("../../../../examples/discount.dmn");
const PROCESS: &str = r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:t="urn:thresher:bpmn:1">
    <process id="p"><businessRuleTask id="decide" t:decision="discount" t:resultVariable="percent"/></process></definitions>"#;

#[test]
fn an_instances_history_leads_to_the_table_with_its_rule_marked() {
    let site = Site::open();
    let visitor = site.visitor();
    let hostile = DISCOUNT.replace("Gold customers", "&lt;script&gt;");
    visitor
        .follow(visitor.upload("discount.dmn", &hostile))
        .shows(200, "Deployed Discount (version 1).");
    let id = site.start(PROCESS, "order", json!({ "total": 250, "tier": "gold" }));

    let page = visitor.get(&format!("/console/instances/{id}"));
    page.shows(200, "rule 3 matched");
    let link = page.body.split('"').find(|it| it.starts_with("/console/decision?")).unwrap();
    let table = visitor.get(&link.replace("&amp;", "&"));
    table.shows(200, "Hit policy UNIQUE").shows(200, "3 Matched");
    assert_eq!(table.body.matches(r#"class="matched""#).count(), 1);
    assert!(table.body.contains("&lt;script&gt; get double"));
    visitor.get("/console/decision?id=none").shows(404, "none");
}
