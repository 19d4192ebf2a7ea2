//! Input past a limit, or malformed: a quick refusal with the cause, and the server goes on.

use serde_json::json;

use crate::support::{Site, fetching, status_of};

const POLLS: usize = 512;
const START: &str = "process-definition/key/chore/start";
const FETCH: &str = "external-task/fetchAndLock";

#[test]
fn a_body_that_is_too_large_is_refused_before_it_is_sent() {
    let site = Site::open();
    for (path, limit) in [(START, 64 << 20), ("deployment/create", 16 << 20)] {
        let unsent = site.begin(&format!("POST /engine-rest/{path}"), limit + 1, "");
        assert_eq!(status_of(unsent), 413);
    }
    site.start("chore", json!({ "text": "a".repeat(3 << 20) }));
}

#[test]
fn a_client_that_sends_what_is_refused_unread_still_gets_the_cause() {
    let site = Site::open();
    site.send("POST", START, &" ".repeat((64 << 20) + 1)).refused(413, "limit of 64 MiB");
    site.send("POST", "case-instance", &" ".repeat(16 << 20)).refused(404, "no route");
}

#[test]
fn a_malformed_body_is_refused_with_the_place() {
    let site = Site::open();
    let nested = |depth| {
        format!(
            r#"{{"variables": {{"a": {{"value": {}{}}}}}}}"#,
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    for (body, cause) in [
        ("[]", "not a JSON object"),
        ("{} {}", "trailing"),
        (r#"{"businessKey": [5]}"#, "businessKey"),
        (r#"{"variables": {"loopCounter": {"value": 1}}}"#, "reserved"),
        (r#"{"startInstructions": [{}]}"#, "startInstructions[0]"),
        (&nested(101), "limit of 100 levels"),
        (&nested(100_000), "limit of 100 levels"),
    ] {
        site.send("POST", START, body).refused(400, cause);
    }
    for body in ["", "\u{feff}{}\r\n", r#"{"unheard": 1, "startInstructions": []}"#, &nested(100)] {
        site.send("POST", START, body).json();
    }
    assert_eq!(site.get("process-instance/count").json()["count"], 4);
}

#[test]
fn numbers_past_their_limits_are_refused() {
    let site = Site::open();
    site.post(FETCH, fetching("chore", 10_001)).refused(400, "limit is 10000");
    let mut request = fetching("chore", 1);
    request["asyncResponseTimeout"] = json!(1_800_001);
    site.post(FETCH, request.clone()).refused(400, "limit is 1800000");
    request["topics"][0]["lockDuration"] = json!(0);
    site.post(FETCH, request).refused(400, "topics[0].lockDuration");
}

#[test]
fn a_list_is_never_cut_short_unasked() {
    let site = Site::open();
    site.start("squares", json!({ "numbers": vec![0; 10_001] }));
    site.get("external-task").refused(400, "page them");
    assert_eq!(site.get("external-task?firstResult=10000").column("ordinal"), json!([10_000]));
}

#[test]
fn what_is_no_route_or_no_id_is_refused_as_json() {
    let site = Site::open();
    site.get("case-instance").refused(404, "no route");
    site.send("PUT", "task", "").refused(405, "PUT");
    for path in ["task/x", "task/%ff", "process-instance/1-0", "process-definition/chore:2:2"] {
        site.get(path).refused(404, "");
    }
    site.get("process-definition/key/chore/tenant-id/acme")
        .refused(404, "there is no process `chore`");
    site.get("process-instance/77/variables").refused(500, "no instance 77");
    site.post("process-definition/chore:2:2/start", json!({})).refused(500, "`chore:2:2`");
}

#[test]
fn waiting_polls_are_bounded_and_one_that_hangs_up_frees_its_place() {
    let site = Site::open();
    let mut request = fetching("other", 1);
    request["asyncResponseTimeout"] = json!(60_000);
    let body = request.to_string();
    let begin = |_| site.begin(&format!("POST /engine-rest/{FETCH}"), body.len(), &body);
    let polls: Vec<_> = (0..POLLS).map(begin).collect();
    site.await_metric(&format!("thresher_waiting_polls {POLLS}"));
    site.post(FETCH, request.clone()).refused(429, "waiting polls");

    site.start("chore", json!({}));
    request["topics"][0]["topicName"] = json!("chore");
    assert_eq!(site.post(FETCH, request).list().len(), 1);
    drop(polls);
    site.await_metric("thresher_waiting_polls 0");
}

#[test]
fn event_streams_are_bounded() {
    let site = Site::open();
    let streams: Vec<_> = (0..64).map(|_| site.events("fact")).collect();
    site.get("fact").refused(429, "64 event streams");
    drop(streams);
    site.await_metric("thresher_open_streams 0");
}
