//! Filters, order and paging, and the history.

use serde_json::json;

use crate::support::{MODELS, Site, id, untyped};

#[test]
fn a_parameter_that_cannot_be_honoured_is_refused() {
    let site = Site::open();
    for (path, cause) in [
        ("task?caseInstanceId=1", "`caseInstanceId` is not a filter"),
        ("task/count?parentTaskId=1", "`parentTaskId` is not a filter"),
        ("task?sortBy=followUpDate", "`followUpDate` is not an order"),
        ("task?sortOrder=asc", "needs `sortBy`"),
        ("task?assignee=a&assignee=b", "twice"),
        ("task?unassigned=perhaps", "neither true nor false"),
        ("task?dueBefore=soon", "ISO 8601"),
        ("task?firstResult=-1", "no count"),
        ("process-instance?variables=a_is_1", "name_operator_value"),
        ("process-instance/1/variables?local=true", "local"),
        ("history/activity-instance?activityType=noneEndEvent", "endEvent"),
    ] {
        site.get(path).refused(400, cause);
    }
}

#[test]
fn definitions_are_filtered_sorted_and_paged() {
    let site = Site::open();
    site.deploy(&[("file", "all.bpmn", &MODELS.replace("1.2", "2.0"))]).json();
    for (query, expected) in [
        ("key=squares&sortBy=version&sortOrder=desc", json!(["squares:2:7", "squares:1:1"])),
        ("key=squares&latestVersion=True", json!(["squares:2:7"])),
        ("versionTagLike=1.%25", json!(["squares:1:1"])),
        ("version=1&sortBy=key&firstResult=1&maxResults=2", json!(["order:1:5", "review:1:4"])),
        ("key=sum&version=2&withoutTenantId=true&suspended=false", json!(["sum:2:12"])),
        ("tenantIdIn=acme", json!([])),
    ] {
        assert_eq!(
            site.get(&format!("process-definition?{query}")).column("id"),
            expected,
            "{query}"
        );
    }
}

#[test]
fn instances_are_found_by_key_and_by_variables() {
    let site = Site::open();
    let [small, large] = [("a", 9), ("b", 10)].map(|(key, amount)| {
        let variables = untyped(json!({ "net_amount": amount, "city": format!("{key}_town") }));
        let start = json!({ "businessKey": key, "variables": variables });
        id(&site.post("process-definition/key/chore/start", start).json())
    });
    let ended = site.start("sum", json!({ "a": 1 }));
    for (query, expected) in [
        ("", json!([large, small])),
        ("businessKey=a", json!([small])),
        (&format!("processInstanceIds={large},{ended},junk"), json!([large])),
        (&format!("processInstanceIds={small}&processInstanceIds={large}"), json!([small, large])),
        ("processDefinitionKey=rush", json!([])),
        ("variables=net_amount_gt_9", json!([large])),
        ("variables=net_amount_lteq_10,city_like_a_t%25", json!([small])),
    ] {
        assert_eq!(
            site.get(&format!("process-instance?{query}")).column("id"),
            expected,
            "{query}"
        );
    }
}

#[test]
fn the_history_says_how_instances_went() {
    let site = Site::open();
    let completed = site.start("squares", json!({ "numbers": [3] }));
    let cancelled = site.start("chore", json!({}));
    site.advance(250);
    site.complete(&site.fetch("square", 1)[0], json!({ "result": 9 })).done();
    let cancel = |query| site.send("DELETE", &format!("process-instance/{cancelled}?{query}"), "");
    cancel("skipCustomListeners=false&failIfNotExists=true").done();
    cancel("").refused(404, "no running instance");
    cancel("failIfNotExists=false").done();

    let finished = site.get("history/process-instance?finished=true");
    assert_eq!(finished.column("state"), json!(["EXTERNALLY_TERMINATED", "COMPLETED"]));
    assert_eq!(finished.column("durationInMillis"), json!([250, 250]));
    let visits = |id| site.get(&format!("history/activity-instance?processInstanceId={id}"));
    assert_eq!(
        visits(&completed).column("activityType"),
        json!(["startEvent", "serviceTask", "endEvent"])
    );
    assert_eq!(visits(&completed).column("durationInMillis"), json!([0, 250, 0]));
    assert_eq!(visits(&cancelled).column("canceled"), json!([false, true]));
    assert_eq!(
        site.get("history/variable-instance?variableName=results").column("value"),
        json!([[9]])
    );
}

#[test]
fn a_query_in_a_body_has_typed_values_lists_and_several_orders() {
    let site = Site::open();
    for (key, amount) in [("a,b", json!(5)), ("c", json!("5")), ("d", json!(7))] {
        let body = json!({ "businessKey": key, "variables": { "amount": { "value": amount } } });
        site.post("process-definition/key/review/start", body).json();
    }
    let amount =
        |operator, value| json!([{ "name": "amount", "operator": operator, "value": value }]);
    let keys = |path, query| site.post(path, query).column("businessKey");
    assert_eq!(
        keys("process-instance", json!({ "variables": amount("eq", json!(5)) })),
        json!(["a,b"])
    );
    assert_eq!(
        keys("history/process-instance", json!({ "variables": amount("eq", json!("5")) })),
        json!(["c"])
    );
    assert_eq!(site.get("process-instance?variables=amount_eq_5").list().len(), 2);
    let count = site.post("task/count", json!({ "processVariables": amount("gteq", json!(5)) }));
    assert_eq!(count.json()["count"], 2);
    let sorting = json!([{ "sortBy": "definitionKey", "sortOrder": "asc" }, { "sortBy": "businessKey", "sortOrder": "desc" }]);
    let unset = json!({ "sorting": sorting, "caseInstanceId": null, "leafProcessInstances": false, "processInstanceIds": [] });
    assert_eq!(keys("process-instance?firstResult=1", unset), json!(["c", "a,b"]));
    site.post("process-instance", json!({ "caseInstanceId": "1" })).refused(400, "caseInstanceId");
    site.post("process-instance", json!({ "variables": amount("near", json!(1)) }))
        .refused(400, "near");
}
