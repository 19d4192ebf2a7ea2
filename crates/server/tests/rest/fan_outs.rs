//! The routes that Camunda lacks.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use crate::support::{Site, fetching, id};

fn fan_out(site: &Site, width: u64) -> (String, String) {
    let instance = site.start("squares", json!({ "numbers": Vec::from_iter(0..width) }));
    let found = site.get(&format!("fan-out?processInstanceId={instance}")).list();
    (instance, format!("fan-out/{}", id(&found[0])))
}

fn squared(task: &Value) -> Value {
    let square = task["variables"]["n"]["value"].as_u64().unwrap().pow(2);
    json!({ "id": task["id"], "variables": { "result": { "value": square } } })
}

fn complete_all(site: &Site, tasks: &[Value]) -> Value {
    let tasks: Vec<_> = tasks.iter().map(squared).collect();
    site.post("external-task/complete", json!({ "workerId": "w", "tasks": tasks })).column("status")
}

#[test]
fn an_operator_watches_retries_and_skips_iterations() {
    let site = Site::open();
    let (instance, path) = fan_out(&site, 5);
    let tasks = site.fetch("square", 4);
    assert_eq!(complete_all(&site, &tasks[2..3]), json!([204]));
    for task in [&tasks[0], &tasks[1], &tasks[3]] {
        let failure = json!({ "workerId": "w", "errorMessage": "odd" });
        site.post(&format!("external-task/{}/failure", id(task)), failure).done();
    }
    let counts = site.get(&path).json();
    assert_eq!([&counts["total"], &counts["completed"], &counts["failed"]], [5, 1, 3]);
    let page = |query: &str, key| site.get(&format!("{path}/iteration?{query}")).column(key);
    assert_eq!(
        page("", "state"),
        json!(["incident", "incident", "completed", "incident", "waiting"])
    );
    assert_eq!(page("state=incident&firstOrdinal=1&maxResults=1", "item"), json!([1]));
    assert_eq!(page("firstOrdinal=2&maxResults=2", "result"), json!([4, null]));
    assert_eq!(page("maxResults=1", "errorMessage"), json!(["odd"]));
    assert_eq!(page(&format!("firstOrdinal={}", u64::MAX), "ordinal"), json!([]));
    site.get(&format!("{path}/iteration?state=lost")).refused(400, "lost");

    site.post(&format!("{path}/iteration/1/skip"), json!({})).done();
    site.post(&format!("{path}/iteration/3/retry"), json!({})).done();
    site.post(&format!("{path}/iteration/2/retry"), json!({})).refused(404, "no open incident");
    for count in [1, 0] {
        assert_eq!(site.post(&format!("{path}/retry"), json!({})).json()["count"], count);
    }
    assert_eq!(complete_all(&site, &site.fetch("square", 9)), json!([204, 204, 204]));
    assert_eq!(site.variable(&instance, "results"), json!([0, null, 4, 9, 16]));
    site.get(&path).refused(404, "fan-out");
}

#[test]
fn each_of_many_completions_has_its_own_answer() {
    let site = Site::open();
    let (instance, _) = fan_out(&site, 2);
    let [first, second] = site.fetch("square", 2).try_into().unwrap();
    let mut unknown = first.clone();
    unknown["id"] = json!("999-9");
    let tasks = [second.clone(), unknown, second, first];
    assert_eq!(complete_all(&site, &tasks), json!([204, 404, 404, 204]));
    assert_eq!(site.variable(&instance, "results"), json!([0, 1]));
}

#[test]
fn x1_the_limit_changes_while_the_fan_out_runs() {
    let site = Site::open();
    let (_, path) = fan_out(&site, 5);
    let limit = |body| site.put(&format!("{path}/concurrency"), body);
    limit(json!({ "maxConcurrency": 2 })).done();
    assert_eq!(site.get(&path).json()["maxConcurrency"], 2);
    limit(json!({ "maxConcurrency": 0 })).refused(400, "maxConcurrency");
    limit(json!({ "concurrency": 3 })).refused(400, "maxConcurrency");
    limit(json!({ "maxConcurrency": null })).done();
    assert_eq!(site.get(&path).json()["maxConcurrency"], json!(null));
}

#[test]
fn a_task_comes_with_a_wide_collection_only_by_name() {
    for (width, is_sent) in [(1000, true), (1001, false)] {
        let site = Site::open();
        fan_out(&site, width);
        assert_eq!(site.fetch("square", 1)[0]["variables"].get("numbers").is_some(), is_sent);
        let mut request = fetching("square", 1);
        request["topics"][0]["variables"] = json!(["numbers"]);
        request["topics"][0]["includeExtensionProperties"] = json!(true);
        let task = &site.post("external-task/fetchAndLock", request).list()[0];
        assert_eq!(Vec::from_iter(task["variables"].as_object().unwrap().keys()), ["numbers"]);
        assert_eq!(task["extensionProperties"], json!({ "unit": "m" }));
    }
}

#[test]
fn a_task_costs_as_many_bytes_at_any_width() {
    // Both lists are in pages, which costs a fixed number of bytes more than one in memory.
    let [narrow, wide] = [20_000, 400_000].map(|width| {
        let site = Site::open();
        let (instance, path) = fan_out(&site, width);
        let before = site.store.written.load(SeqCst);
        let fetched = site.post("external-task/fetchAndLock", fetching("square", 10));
        complete_all(&site, &fetched.list());
        let reads = [
            format!("process-instance/{instance}"),
            format!("external-task?processInstanceId={instance}&maxResults=10"),
            format!("{path}/iteration"),
            path,
        ];
        let sent: usize = reads.iter().map(|path| site.get(path).text.len()).sum();
        [fetched.text.len() + sent, site.store.written.load(SeqCst) - before]
    });
    assert!((0..2).all(|it| wide[it] * 10 < narrow[it] * 11), "{narrow:?} {wide:?}");
}

#[test]
fn o3_facts_are_streamed_for_one_instance() {
    let site = Site::open();
    let (other, _) = fan_out(&site, 1);
    let (instance, _) = fan_out(&site, 2);
    let events = site.events(&format!("fact?processInstanceId={instance}&withIterations=true"));
    let mut tasks = site.fetch("square", 3);
    tasks.sort_by_key(|task| (task["processInstanceId"] != other, task["ordinal"] == 0));
    for task in tasks {
        complete_all(&site, &[task]);
    }
    let facts: Vec<_> = events.take_while(|fact| fact["type"] != "instance_ended").collect();
    assert!(facts.iter().all(|fact| fact["processInstanceId"] == instance));
    let completions = facts.iter().filter(|fact| fact["type"] == "iteration_completed");
    assert_eq!(Vec::from_iter(completions.map(|fact| &fact["ordinal"])), [1, 0]);
}

#[test]
fn t1_t3_a_topic_is_limited_and_paused_while_work_runs() {
    let site = Site::open();
    fan_out(&site, 9);
    let changed = site.put("topic/square", json!({ "maxConcurrency": 2, "backoff": 1500 })).json();
    assert_eq!(site.get("topic/square").json(), changed);
    assert!(site.get("topic").list().contains(&changed));
    let tasks = site.fetch("square", 9);
    assert_eq!((tasks.len(), &changed["backoff"]), (2, &json!(1500)));

    let lifted = site.put("topic/square", json!({ "maxConcurrency": null })).json();
    assert_eq!([&lifted["maxConcurrency"], &lifted["backoff"]], [&json!(null), &json!(1500)]);
    let failure = json!({ "workerId": "w", "retryAfter": 3_600_000 });
    site.post(&format!("external-task/{}/failure", id(&tasks[0])), failure).done();
    assert_eq!((site.fetch("square", 9).len(), site.get("incident").list().len()), (0, 0));
    site.put("topic/square", json!({ "pauseFor": 0 })).json();
    assert_eq!(site.fetch("square", 9).len(), 7);
    site.put("topic/square", json!({ "rate": "fast" })).refused(400, "200/s");
    site.put("topic/square", json!({ "jitter": 2 })).refused(400, "jitter");
}
