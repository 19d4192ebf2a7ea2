//! Workers' calls.

use std::thread;

use serde_json::{Value, json};

use crate::support::{Client, MODELS, Site, fetching, id};

const FETCH: &str = "external-task/fetchAndLock";

fn act(client: &Client, task: &Value, action: &str, body: Value) -> crate::support::Reply {
    client.post(&format!("external-task/{}/{action}", id(task)), body)
}

fn poll(client: &Client, mut request: Value) -> thread::JoinHandle<Vec<Value>> {
    request["asyncResponseTimeout"] = json!(30_000);
    let poller = client.clone();
    let poll = thread::spawn(move || poller.post(FETCH, request).list());
    client.await_metric("thresher_waiting_polls 1");
    poll
}

#[test]
fn only_the_last_worker_to_lock_a_task_completes_it() {
    let site = Site::open();
    let instance = site.start("chore", json!({}));
    let task = &site.fetch("chore", 5)[0];
    assert_eq!(task["lockExpirationTime"], "2030-01-01T00:00:01.000+0000");
    assert_eq!((&task["retries"], &task["extensionProperties"]), (&json!(null), &json!({})));
    act(&site, task, "complete", json!({ "workerId": "x" }))
        .refused(400, "not locked by worker `x`");
    act(&site, task, "lock", json!({ "workerId": "x", "lockDuration": 5 })).refused(400, "`x`");
    act(&site, task, "extendLock", json!({ "workerId": "w", "newDuration": 5000 })).done();
    site.advance(4999);
    assert!(site.fetch("chore", 1).is_empty());
    site.send("POST", &format!("external-task/{}/unlock", id(task)), "").done();
    assert_eq!(site.fetch("chore", 1)[0]["id"], task["id"]);
    site.advance(1000);
    act(&site, task, "extendLock", json!({ "workerId": "w", "newDuration": 5 }))
        .refused(400, "expired");
    site.complete(task, json!({ "answer": 42 })).done();
    site.complete(task, json!({})).refused(404, "not open");
    site.get(&format!("process-instance/{instance}")).refused(404, "has ended");
    assert_eq!(site.variable(&instance, "answer"), 42);
}

#[test]
fn a_failure_pauses_a_task_and_the_last_opens_an_incident() {
    let site = Site::open();
    let instance = site.start("chore", json!({}));
    let task = &site.fetch("chore", 1)[0];
    let path = format!("external-task/{}", id(task));
    site.get(&format!("{path}/errorDetails")).done();
    let failure = json!({
        "workerId": "w", "errorMessage": "no ink", "errorDetails": "trace", "retries": 2, "retryTimeout": 500,
    });
    act(&site, task, "failure", failure).done();
    assert_eq!(site.get(&format!("{path}/errorDetails")).text, "trace");
    assert!(site.fetch("chore", 1).is_empty());
    site.advance(500);
    assert_eq!(site.fetch("chore", 1)[0]["retries"], 2);

    act(&site, task, "failure", json!({ "workerId": "w", "errorMessage": "dry" })).done();
    site.complete(task, json!({})).refused(400, "awaits a retry");
    act(&site, task, "unlock", json!({})).done();
    let incident = &site.get("incident?incidentType=failedExternalTask").list()[0];
    assert_eq!(
        (&incident["configuration"], &incident["incidentMessage"]),
        (&task["id"], &json!("dry"))
    );
    assert_eq!(site.get("external-task?noRetriesLeft=true").column("id"), json!([id(task)]));
    assert_eq!(site.get("process-instance?withIncident=true").column("id"), json!([instance]));
    site.send("DELETE", &format!("incident/{}", id(incident)), "").refused(400, "retries");

    site.put(&format!("{path}/retries"), json!({ "retries": 1 })).done();
    site.get(&format!("incident/{}", id(incident))).refused(404, "closed");
    assert_eq!(site.fetch("chore", 1)[0]["id"], task["id"]);
}

#[test]
fn a_failure_leaves_variables_and_locals_for_the_next_attempt() {
    let site = Site::open();
    let instance = site.start("chore", json!({}));
    let task = &site.fetch("chore", 1)[0];
    let mut failure = json!({
        "workerId": "x", "retries": 1,
        "variables": { "tried": { "value": 1 } }, "localVariables": { "page": { "value": 2 } },
    });
    let stored = || site.get(&format!("process-instance/{instance}/variables")).json();
    act(&site, task, "failure", failure.clone()).refused(400, "`x`");
    assert_eq!(stored(), json!({}));
    failure["workerId"] = json!("w");
    act(&site, task, "failure", failure).done();
    let seen = &site.fetch("chore", 1)[0]["variables"];
    assert_eq!([&seen["tried"]["value"], &seen["page"]["value"]], [1, 2]);
    assert_eq!(stored(), json!({ "tried": seen["tried"] }));
}

#[test]
fn a_failed_expression_is_a_job_that_retries_resume() {
    let site = Site::open();
    let instance = site.start("sum", json!({}));
    let job = &site.get(&format!("job?processInstanceId={instance}&withException=true")).list()[0];
    assert_eq!(site.get("incident?incidentType=failedJob").column("configuration")[0], job["id"]);
    site.put(&format!("process-instance/{instance}/variables/a"), json!({ "value": 1 })).done();
    site.put(&format!("job/{}/retries", id(job)), json!({ "retries": 1 })).done();
    assert_eq!(site.variable(&instance, "b"), 2);
}

#[test]
fn a_topic_takes_only_what_its_filters_admit() {
    let site = Site::open();
    site.start("rush", json!({ "colour": "blue" }));
    let start = json!({ "businessKey": "k", "variables": { "colour": { "value": "red" } } });
    site.post("process-definition/key/chore/start", start).json();
    for (filter, value, expected) in [
        ("businessKey", json!("k"), json!(["usual"])),
        ("processDefinitionKey", json!("rush"), json!(["urgent"])),
        ("processDefinitionKeyIn", json!(["chore", "other"]), json!(["usual"])),
        ("processDefinitionId", json!("rush:1:3"), json!(["urgent"])),
        ("processDefinitionIdIn", json!(["rush:2:3"]), json!([])),
        ("processDefinitionVersionTag", json!("1.2"), json!([])),
        ("processVariables", json!({ "colour": "red" }), json!(["usual"])),
        ("tenantIdIn", json!(["acme"]), json!([])),
    ] {
        let mut request = fetching("chore", 5);
        request["topics"][0][filter] = value;
        assert_eq!(site.post(FETCH, request).column("activityId"), expected, "{filter}");
        site.advance(1000);
    }
}

#[test]
fn with_priority_the_urgent_task_goes_before_older_ones() {
    let site = Site::open();
    for key in ["chore", "chore", "rush"] {
        site.start(key, json!({}));
    }
    assert_eq!(site.fetch("chore", 1)[0]["activityId"], "usual");
    let mut request = fetching("chore", 1);
    request["usePriority"] = json!(true);
    for priorities in [json!([9]), json!([0]), json!([])] {
        assert_eq!(site.post(FETCH, request.clone()).column("priority"), priorities);
    }
    request["sorting"] = json!([{ "sortBy": "topic", "sortOrder": "desc" }]);
    site.post(FETCH, request).refused(400, "sort");
}

#[test]
fn a_priority_that_is_set_on_a_task_moves_it_among_all_others() {
    let site = Site::open();
    site.start("squares", json!({ "numbers": [0, 1, 2] }));
    for key in ["chore", "chore", "rush", "rush"] {
        site.start(key, json!({}));
    }
    let tasks = site.get("external-task").list();
    for (position, priority) in [(0, 1), (2, 5), (4, i64::MIN), (6, 3), (6, 20)] {
        let path = format!("external-task/{}/priority", id(&tasks[position]));
        site.put(&path, json!({ "priority": priority })).done();
    }
    let mut request = fetching("chore", 1);
    let topics = ["chore", "square"].map(|it| json!({ "topicName": it, "lockDuration": 1000 }));
    (request["topics"], request["usePriority"]) = (json!(topics), json!(true));
    for _ in ["fresh", "after their locks ran out"] {
        let next = || site.post(FETCH, request.clone()).list().pop();
        let taken: Vec<_> = std::iter::from_fn(next).map(|it| it["priority"].clone()).collect();
        assert_eq!(taken, [20, 9, 5, 1, 0, 0, i64::MIN]);
        site.advance(1000);
    }
    assert_eq!(site.fetch("square", 9).len(), 3);
}

#[test]
fn a_long_poll_ends_with_a_new_task_an_expired_lock_or_its_deadline() {
    let site = Site::open();
    let waiting = poll(&site, fetching("chore", 5));
    site.start("chore", json!({}));
    let locked = waiting.join().unwrap();
    assert_eq!(locked.len(), 1);

    let waiting = poll(&site, fetching("chore", 5));
    site.advance(1000);
    assert_eq!(waiting.join().unwrap()[0]["id"], locked[0]["id"]);

    let waiting = poll(&site, fetching("other", 5));
    while !waiting.is_finished() {
        site.advance(30_000);
    }
    assert!(waiting.join().unwrap().is_empty());
}

#[test]
fn a_long_poll_for_a_process_gets_the_tasks_of_a_version_deployed_meanwhile() {
    let site = Site::open();
    let mut request = fetching("chore", 1);
    request["topics"][0]["processDefinitionKey"] = json!("chore");
    let waiting = poll(&site, request);
    site.deploy(&[("file", "all.bpmn", &format!("{MODELS}\n"))]).json();
    site.start("chore", json!({}));
    site.advance(1000);
    assert_eq!(waiting.join().unwrap()[0]["processDefinitionId"], "chore:2:8");
}

#[test]
fn one_topic_cannot_be_asked_for_in_two_styles() {
    let topic =
        |is_tree| json!({ "topicName": "t", "lockDuration": 1, "deserializeValues": is_tree });
    let fetch = json!({ "workerId": "w", "maxTasks": 1, "topics": [topic(true), topic(false)] });
    Site::open().post("external-task/fetchAndLock", fetch).refused(400, "deserializeValues");
}
