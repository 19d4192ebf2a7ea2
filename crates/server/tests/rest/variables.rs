//! Typed variables.

use serde_json::json;

use crate::support::{Site, id, untyped};

fn instance() -> (Site, String) {
    let site = Site::open();
    let path = format!("process-instance/{}/variables", site.start("chore", json!({})));
    (site, path)
}

#[test]
fn a_value_comes_back_with_the_type_that_it_was_sent_with() {
    let (site, path) = instance();
    let date = "2026-03-01T14:05:09.120+0000";
    for (kind, value, expected) in [
        (json!(null), json!(null), json!(["Null", null])),
        (json!("Integer"), json!(null), json!(["Integer", null])),
        (json!("boolean"), json!("TRUE"), json!(["Boolean", true])),
        (json!("string"), json!(12), json!(["String", "12"])),
        (json!("Short"), json!("-32768"), json!(["Short", -32768])),
        (json!("Long"), json!(5), json!(["Long", 5])),
        (json!("Double"), json!(10), json!(["Double", 10])),
        (json!("xml"), json!("<a/>"), json!(["Xml", "<a/>"])),
        (json!("long"), json!(i64::MAX), json!(["Long", i64::MAX])),
        (json!("double"), json!(0.1), json!(["Double", 0.1])),
        (json!("date"), json!(date), json!(["Date", date])),
        (json!("Date"), json!("2026-03-01T14:05:09.12Z"), json!(["Date", date])),
        (json!("json"), json!(r#"{"a": [1]}"#), json!(["Json", r#"{"a": [1]}"#])),
        (json!("Object"), json!("[1]"), json!(["Object", "[1]"])),
        (json!(null), json!([1]), json!(["Json", "[1]"])),
        (json!("Bytes"), json!("aGk=\n"), json!(["Bytes", "aGk="])),
    ] {
        site.put(&format!("{path}/v"), json!({ "type": kind, "value": value, "valueInfo": null }))
            .done();
        let read = site.get(&format!("{path}/v?deserializeValue=false")).json();
        assert_eq!(read, json!({ "type": expected[0], "value": expected[1], "valueInfo": {} }));
    }
}

#[test]
fn a_value_that_does_not_fit_its_type_is_refused_by_name() {
    let (site, path) = instance();
    for (variable, cause) in [
        (json!({ "type": "Money", "value": 1 }), "no type `Money`"),
        (json!({ "type": "Short", "value": 32768 }), "`Short`"),
        (json!({ "type": "Integer", "value": 1.5 }), "`Integer`"),
        (json!({ "type": "Date", "value": "soon" }), "`Date`"),
        (json!({ "type": "Json", "value": {} }), "`Json`"),
        (json!({ "type": "Json", "value": "{" }), "not JSON"),
        (json!({ "type": "Bytes", "value": "?" }), "`Bytes`"),
        (json!({ "value": 1, "valueInfo": { "transient": true } }), "transient"),
    ] {
        let reply = site.post(&path, json!({ "modifications": { "v": variable } }));
        reply.refused(400, cause);
        reply.refused(400, "modifications.v");
    }
    assert_eq!(site.get(&path).json(), json!({}));
}

#[test]
fn variables_are_written_and_removed_together_and_read_as_trees() {
    let (site, path) = instance();
    site.put(&format!("{path}/old"), json!({ "value": 1 })).done();
    site.post(&path, json!({ "modifications": { "new": { "value": [1] } }, "deletions": ["old"] }))
        .done();
    let new = &site.get(&path).json()["new"];
    assert_eq!((&new["type"], &new["value"]), (&json!("Object"), &json!([1])));
    site.get(&format!("{path}/old")).refused(404, "`old`");
    site.get(&format!("{path}/new/data")).refused(400, "neither");
}

#[test]
fn a_file_is_read_as_a_download() {
    let (site, path) = instance();
    let about = json!({ "filename": "a.html", "mimetype": "text/html" });
    site.put(&format!("{path}/f"), json!({ "type": "File", "value": "PGI+", "valueInfo": about }))
        .done();
    let about = json!({ "filename": "a.html", "mimeType": "text/html" });
    let file = site.get(&format!("{path}/f")).json();
    assert_eq!(file, json!({ "type": "File", "value": null, "valueInfo": about }));
    let local =
        path.replace("process-instance", "execution").replace("variables", "localVariables");
    for path in [path, local] {
        let data = site.get(&format!("{path}/f/data"));
        assert_eq!(
            (&*data.text, data.headers["content-type"].to_str().unwrap()),
            ("<b>", "application/octet-stream")
        );
    }
}

#[test]
fn an_object_that_is_not_json_comes_back_as_it_was_sent() {
    let (site, path) = instance();
    let about = json!({ "objectTypeName": "a.B", "serializationDataFormat": "application/xml" });
    let object = json!({ "type": "Object", "value": "<b/>", "valueInfo": about });
    site.put(&format!("{path}/v"), object.clone()).done();
    assert_eq!(site.fetch("chore", 1)[0]["variables"]["v"], object);
}

#[test]
fn v3_a_java_object_comes_back_with_its_class_and_its_text() {
    let (site, path) = instance();
    let about =
        json!({ "objectTypeName": "a.Line", "serializationDataFormat": "application/json" });
    let object =
        json!({ "type": "Object", "value": r#"{"z": 1.50, "a": 1E3}"#, "valueInfo": about });
    site.put(&format!("{path}/v"), object.clone()).done();
    assert_eq!(site.fetch("chore", 1)[0]["variables"]["v"], object);
    let tree = site.get(&format!("{path}/v")).json();
    assert_eq!((&tree["value"]["z"], &tree["valueInfo"]), (&json!(1.5), &about));
}

#[test]
fn a_transient_variable_is_read_until_the_next_wait_and_never_stored() {
    let site = Site::open();
    site.deploy(&[("file", "relay.bpmn", include_str!("models/relay.bpmn"))]).json();
    let word = |word| json!({ "word": { "value": word, "valueInfo": { "transient": true } } });
    let start = json!({ "variables": word("start") });
    let instance = id(&site.post("process-definition/key/relay/start", start).json());
    let task = &site.fetch("relay", 1)[0];
    assert_eq!(task["variables"].get("word"), None);
    let completion = json!({ "workerId": "w", "variables": word("job") });
    site.post(&format!("external-task/{}/complete", id(task)), completion).done();
    let task = id(&site.get("task").list()[0]);
    site.post(&format!("task/{task}/complete"), json!({ "variables": word("task") })).done();
    site.post("message", json!({ "messageName": "on", "processVariables": word("sent") })).done();
    let local = untyped(json!({ "word": "local" }));
    site.post("message", json!({ "messageName": "on", "processVariablesLocal": local })).done();
    site.complete(&site.fetch("relay", 1)[0], json!({})).done();

    let stored = site.get(&format!("history/variable-instance?processInstanceId={instance}"));
    assert_eq!(stored.column("value"), json!(["start", "job", "task", "sent", "local"]));
    assert_eq!(site.get("incident").column("activityId"), json!(["too-late"]));
}

#[test]
fn a_variable_without_its_wrapper_is_refused() {
    let start = json!({ "variables": { "order": { "amount": 5 } } });
    Site::open().post("process-definition/key/chore/start", start).refused(400, "has no value");
}

#[test]
fn a_time_in_a_condition_needs_no_escaping() {
    let site = Site::open();
    let due = json!({ "type": "Date", "value": "2026-03-01T00:00:00.000+0000" });
    site.post("process-definition/key/chore/start", json!({ "variables": { "due": due } })).json();
    let after = |day| site.get(&format!("process-instance?variables=due_gt_{day}T00:00:00+0100"));
    assert_eq!([after("2026-03-01").list().len(), after("2026-03-02").list().len()], [1, 0]);
}

#[test]
fn v5_a_time_without_an_offset_is_in_the_engine_s_zone() {
    let builder = thresher::Engine::builder().zone("Asia/Tokyo".parse().unwrap());
    let site = Site::of(builder, |server| server);
    let due = format!("process-instance/{}/variables/due", site.start("review", json!({})));
    site.put(&due, json!({ "type": "Date", "value": "2030-03-01T09:00:00" })).done();
    assert_eq!(site.get(&due).json()["value"], "2030-03-01T09:00:00.000+0900");
    let started_after = |time| site.get(&format!("history/process-instance?startedAfter={time}"));
    let counts = ["2030-01-01T08:59", "2030-01-01T09:01"].map(|it| started_after(it).list().len());
    assert_eq!(counts, [1, 0]);
}

#[test]
fn v1_a_query_in_a_body_keeps_its_digits() {
    let site = Site::open();
    let [long, short] = ["1.000000000000000001", "1"].map(|amount| {
        let instance = site.start("review", json!({}));
        let variable = format!("process-instance/{instance}/variables/amount");
        site.send("PUT", &variable, &format!(r#"{{"value": {amount}}}"#)).done();
        instance
    });
    let query =
        r#"{"variables": [{"name": "amount", "operator": "eq", "value": 1.000000000000000001}]}"#;
    assert_eq!(site.send("POST", "process-instance", query).column("id"), json!([long]));
    let suspension = format!(r#"{{"suspended": true, "processInstanceQuery": {query}}}"#);
    site.send("PUT", "process-instance/suspended", &suspension).done();
    assert_eq!(site.get("process-instance?active=true").column("id"), json!([short]));
}

#[test]
fn a_change_of_variables_without_its_wrapper_is_refused() {
    let site = Site::open();
    let variables = format!("process-instance/{}/variables", site.start("review", json!({})));
    site.post(&variables, json!({ "amount": { "value": 7 } })).refused(400, "`modifications`");
}

#[test]
fn v4_a_date_that_is_sent_back_as_it_came_keeps_its_offset() {
    let site = Site::open();
    let due = format!("process-instance/{}/variables/due", site.start("review", json!({})));
    let exact = "2030-01-01T00:30:00.123456+02:00";
    site.put(&due, json!({ "type": "Date", "value": exact })).done();
    site.put(&due, site.get(&due).json()).done();
    let (shown, info) = ("2029-12-31T22:30:00.123+0000", json!({ "thresherTime": exact }));
    assert_eq!(site.get(&due).json(), json!({ "type": "Date", "value": shown, "valueInfo": info }));
}

#[test]
fn v1_history_finds_a_variable_by_its_value_in_any_spelling() {
    let site = Site::open();
    let variables = format!("process-instance/{}/variables", site.start("review", json!({})));
    site.send("PUT", &format!("{variables}/fee"), r#"{ "value": 19.90 }"#).done();
    site.put(
        &format!("{variables}/due"),
        json!({ "type": "Date", "value": "2030-01-01T09:00:00+01:00" }),
    )
    .done();
    for (value, name) in [(json!(19.9), "fee"), (json!("2030-01-01T08:00:00.000+0000"), "due")] {
        let found = site.post("history/variable-instance", json!({ "variableValue": value }));
        assert_eq!(found.column("name"), json!([name]));
    }
}
