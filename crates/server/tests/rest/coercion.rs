//! What Camunda's clients send that is not in its documents.

use serde_json::json;
use thresher_server::Role::{Administrator, User, Worker};

use crate::support::{Site, fetching, id};

#[test]
fn bodies_are_coerced_as_jackson_does() {
    let site = Site::open();
    let start =
        json!({ "businessKey": 4711, "withVariablesInReturn": "true", "variables": { "a": {} } });
    let started = site.post("process-definition/key/chore/start", start).json();
    assert_eq!([&started["businessKey"], &started["variables"]["a"]["type"]], ["4711", "Null"]);
    let topics = json!([{ "topicName": "chore", "lockDuration": 1000.0 }]);
    let fetch = |most| {
        site.post(
            "external-task/fetchAndLock",
            json!({ "workerId": 7, "maxTasks": most, "topics": topics }),
        )
    };
    for wrong in [json!("one"), json!(-1), json!([1]), json!(null), json!(1e30)] {
        fetch(wrong).refused(400, "maxTasks");
    }
    let task = format!("external-task/{}", id(&fetch(json!("1")).list()[0]));
    let failure = r#"{"workerId": "7", "retries": "2", "retryTimeout": 1523.7,
        "errorMessage": "\\ud83d \ud83d\ude00 \ud83d"}"#;
    site.send("POST", &format!("{task}/failure"), failure).done();
    let failed = site.get(&task).json();
    assert_eq!(failed["errorMessage"], "\\ud83d 😀 \u{fffd}");
    assert_eq!(failed["lockExpirationTime"], "2030-01-01T00:00:01.523+0000");
    site.advance(2000);
    fetch(json!(1)).list();
    site.post(&format!("{task}/bpmnError"), json!({ "workerId": 7, "errorCode": 404 })).done();
}

#[test]
fn paths_patterns_and_times_are_read_as_camunda_reads_them() {
    let site = Site::open();
    assert_eq!(site.get("engine").json(), json!([{ "name": "default" }]));
    site.engine.clock().set(site.engine.clock().now() + std::time::Duration::from_micros(1500));
    for key in ["50%_off", "50 pc off"] {
        site.post(
            "engine/default/process-definition/key/review/start/",
            json!({ "businessKey": key }),
        )
        .json();
    }
    let count = |query: &str| site.get(query).list().len();
    assert_eq!(count("task/?maxResults=2147483647"), 2);
    assert_eq!(count("process-instance?businessKeyLike=50%25_off"), 2);
    assert_eq!(count("process-instance?businessKeyLike=50%5C%25%5C_off"), 1);
    assert_eq!([count("task?name=aPPROVE"), count("process-definition?nameLike=SQU%25")], [2, 1]);
    let created = site.get("task").list()[0]["created"].as_str().unwrap().to_owned();
    assert_eq!(created, "2030-01-01T00:00:00.001+0000");
    assert_eq!(count(&format!("task?createdAfter={created}")), 0);
    assert_eq!(count(&format!("task?createdBefore={created}")), 0);
}

#[test]
fn a_null_claim_gives_a_task_back_and_its_links_say_who_has_it() {
    let (_site, [root, ann]) =
        Site::guarded([("root", Administrator, &[]), ("ann", User, &["legal"])]);
    root.start("review", json!({}));
    let task = format!("task/{}", id(&ann.get("task").list()[0]));
    let links = |query: &str, key| ann.get(&format!("{task}/identity-links?{query}")).column(key);
    ann.post(&format!("{task}/claim"), json!({})).done();
    assert_eq!(links("type=assignee", "userId"), json!(["ann"]));
    ann.post(&format!("{task}/claim"), json!({ "userId": null })).done();
    assert_eq!(links("", "groupId"), json!(["legal"]));

    let error = json!({ "errorCode": "refused" });
    ann.post(&format!("{task}/bpmnError"), error.clone()).refused(403, "");
    ann.post(&format!("{task}/claim"), json!({})).done();
    ann.post(&format!("{task}/bpmnError"), error).done();
    assert_eq!(root.get("incident").list().len(), 1);
}

#[test]
fn a_worker_sets_variables_while_it_has_a_task_and_fetches_by_any_of_several() {
    let (_site, [worker]) = Site::guarded([("robot", Worker, &[])]);
    let instances = [json!({ "a": 1 }), json!({ "b": 2 }), json!({ "a": 2 })]
        .map(|it| worker.start("chore", it));
    let mut fetch = fetching("chore", 9);
    fetch["topics"][0]["processVariables"] = json!({ "a": 1, "b": 2 });
    assert_eq!(worker.post("external-task/fetchAndLock", fetch).list().len(), 2);
    let set = |instance| {
        worker.put(&format!("process-instance/{instance}/variables/c"), json!({ "value": 3 }))
    };
    set(&instances[1]).done();
    set(&instances[2]).refused(403, "administrator");
}
