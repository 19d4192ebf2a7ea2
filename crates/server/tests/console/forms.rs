//! Forms that are filled in well and badly.

use serde_json::json;
use thresher::InstanceId;

use crate::site::{BILLING, BOARD, EXPENSE, Site, VOTE};

#[test]
fn an_upload_is_deployed_once_and_its_warnings_stay_on_its_page() {
    let site = Site::open();
    let client = site.visitor();
    client.get("/console/processes").shows(200, "Nothing is deployed yet");
    let audited = EXPENSE.replace(
        "</process>",
        r#"<serviceTask id="audit" camunda:class="org.example.Audit"/></process>"#,
    );
    let saved = format!("\u{feff}{}", audited.replace('\n', "\r\n"));
    client
        .follow(client.upload("expense.bpmn", &saved))
        .shows(200, "Deployed Expense claim (version 1).");
    client
        .follow(client.upload("expense.bpmn", &saved))
        .shows(200, "deployed already")
        .shows(200, "1 warning");
    assert!(!client.get("/console/processes").text().contains("deployed already"));
}

#[test]
fn a_faulty_upload_is_refused_with_the_cause_and_the_place() {
    let site = Site::open();
    let client = site.visitor();
    let dangling = BILLING.replace("targetRef=\"end\"", "targetRef=\"nowhere\"");
    client.upload("a.bpmn", &dangling).shows(400, "nowhere").shows(400, "Line 18, column");
    client.upload("a.bpmn", "").shows(400, "Nothing was deployed");
    client.upload("a.bpmn", &BILLING.replace("\"true\"", "\"false\"")).shows(400, "executable");
    client.upload("", "").shows(400, "Choose a BPMN file");
    client.post("/console/processes", &[]).shows(400, "That did not work");
    assert!(site.run(site.engine.definitions()).is_empty());
}

#[test]
fn answers_become_variables_of_their_fields_types() {
    let site = Site::open();
    let client = site.visitor();
    let fields = [
        ("business-key", " trip-7 "),
        ("field.amount", "120.50"),
        ("field.day", "2030-01-15"),
        ("field.kind", "meal"),
        ("variables", r#"{"guests": ["ann"]}"#),
    ];
    let started = client.post(&site.deploy(EXPENSE), &fields);
    let id: InstanceId = started.header("location").rsplit('/').next().unwrap().parse().unwrap();
    client.follow(started).shows(200, "Business key trip-7 Version 1");
    let task = format!("/console/tasks/{}", site.tasks(id)[0]);
    client.post(&task, &[("field.granted", "100"), ("variables", r#"{"amount": 1}"#)]);
    let expected = json!({ "amount": 120.5, "day": "2030-01-15", "kind": "meal", "guests": ["ann"], "paid": 100 });
    assert_eq!(site.variables(id), expected);
}

#[test]
fn a_bad_start_form_comes_back_with_the_cause_and_all_that_was_typed() {
    let site = Site::open();
    let (client, process) = (site.visitor(), site.deploy(EXPENSE));
    let (deep, long) = ("[".repeat(10_000), "k".repeat(600));
    for (name, value, cause) in [
        ("field.amount", " ", "“Amount” needs an answer."),
        ("field.amount", "NaN", "“Amount” needs a number"),
        ("field.day", "2030-02-31", "“Day” needs a date"),
        ("field.kind", "yacht", "“Kind” needs one of its choices"),
        ("variables", "{\n\"a\": }", "at line 2 column 6"),
        ("variables", "[1]", "must be a JSON object, not a list"),
        ("variables", &deep, "not valid JSON"),
        ("variables", r#"{"loopCounter": 1}"#, "reserved"),
        ("business-key", &long, "longer than the limit of 512 bytes"),
    ] {
        let mut fields =
            vec![("field.amount", "5"), ("field.day", "2030-01-15"), ("business-key", "mine")];
        fields.retain(|field| field.0 != name);
        let answer = client.post(&process, &[&fields[..], &[(name, value)]].concat());
        answer.shows(400, cause);
        assert!(
            fields.iter().all(|(_, typed)| answer.body.contains(&format!("value=\"{typed}\"")))
        );
    }
    client.get("/console/instances").shows(200, "Nothing has run yet");
}

#[test]
fn a_bad_address_or_control_gets_a_page_with_the_cause() {
    let site = Site::open();
    let id = site.start(BILLING, "b", json!({ "orders": [1, 2] }));
    let (client, fan_out) = (site.visitor(), site.fan_out(id).path);
    let limit = |text| client.post(&format!("{fan_out}/limit"), &[("limit", text)]);
    let set = |name, value| {
        client
            .post(&format!("/console/instances/{id}/variable"), &[("name", name), ("value", value)])
    };
    for (answer, status, cause) in [
        (client.get("/console/nothing"), 404, "There is no page"),
        (client.get("/console/processes/99"), 404, "There is no definition 99"),
        (client.get("/console/instances/99"), 404, "There is no instance 99"),
        (client.get("/console/fan-outs/99-4"), 404, "There is no instance 99"),
        (client.get("/console/tasks/1-999"), 404, "There is no task 1-999"),
        (client.get("/console/instances/seven"), 400, "is no id"),
        (client.get("/console/instances?after=x"), 400, "no place in a list"),
        (client.get(&format!("{fan_out}?state=lost")), 400, "unknown variant `lost`"),
        (client.get(&format!("{fan_out}?from={}&pace=x", u64::MAX)), 200, "No iteration is here"),
        (client.post(&format!("{fan_out}/2/skip"), &[]), 404, "does not exist"),
        (limit("0"), 400, "at least 1"),
        (limit("-3"), 400, "a whole number"),
        (set("a", "text"), 400, "not valid JSON"),
        (set(" ", "1"), 400, "needs a name"),
        (client.post("/console/act-as", &[("name", "a\nb")]), 400, "one line"),
    ] {
        answer.shows(status, cause);
    }
}

#[test]
fn h4_a_late_claim_or_answer_is_told_that_the_task_was_withdrawn() {
    let site = Site::open();
    let id = site.start(VOTE, "v", json!({ "board": BOARD }));
    let (client, task) = (site.visitor(), format!("/console/tasks/{}", site.tasks(id)[0]));
    client.post("/console/act-as", &[("name", "ann")]);
    client
        .follow(client.post(&format!("/console/instances/{id}/cancel"), &[]))
        .shows(200, "Cancelled");
    client.post(&format!("{task}/claim"), &[]).shows(409, "This task was withdrawn");
    client.post(&task, &[("field.approve", "true")]).shows(409, "was not counted");
}

#[test]
fn h5_a_vote_shows_who_answered_what_and_on_whom_it_waits() {
    let site = Site::open();
    let id = site.start(VOTE, "v", json!({ "board": BOARD }));
    let (client, tasks) = (site.visitor(), site.tasks(id));
    site.run(site.engine.task(tasks[0]).by("ann").claim());
    site.run(
        site.engine
            .task(tasks[0])
            .by("ann")
            .complete(json!({ "approve": true, "remark": "gladly" })),
    );
    let ballots = site.run(site.engine.instance(id).fan_outs(1))[0].token;
    let table = "0 Completed ann true by ann 1 Waiting bo Waits on bo";
    client.get(&format!("/console/fan-outs/{ballots}")).shows(200, table);
    let next = client.get(&format!("/console/tasks/{}", tasks[1]));
    next.shows(200, "1 of 5 answered, waiting on bo, cy, di and ed");
    assert!(!next.body.contains("value=\"gladly\"") && !next.text().contains("nrOfInstances"));
}

#[test]
fn a_topic_gets_its_limits_and_retries_from_a_form() {
    let site = Site::open();
    let client = site.visitor();
    let fields = [("topic", "mail"), ("concurrency", "8"), ("rate", " 1000/h"), ("backoff", "90s")];
    client.follow(client.post("/console/topics", &fields)).shows(200, "Saved the settings");
    let settings = site.run(site.engine.topic("mail").settings());
    assert_eq!(settings.limits.rate, "1000/h".parse().ok());
    assert_eq!(settings.retries.first_pause.map(|it| it.as_secs()), Some(90));
    client.post("/console/topics", &[("topic", "mail"), ("rate", "fast")]).shows(400, "200/s");
}
