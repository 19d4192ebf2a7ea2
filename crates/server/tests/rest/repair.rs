//! Mending running instances by Camunda's routes.

use serde_json::{Value, json};
use thresher_server::Role::{Administrator, User, Worker};

use crate::support::{Client, Site, id};

const PRICING: &str = include_str!("models/pricing.bpmn");

/// Returns the ids of the deployment and of its definition.
fn deploy(client: &Client, model: &str) -> (String, String) {
    let deployed = client.deploy(&[("file", "pricing.bpmn", model)]).json();
    (
        id(&deployed),
        deployed["deployedProcessDefinitions"].as_object().unwrap().keys().next().unwrap().clone(),
    )
}

fn start(client: &Client, prices: Value) -> String {
    let lines =
        Vec::from_iter(prices.as_array().unwrap().iter().map(|price| json!({ "price": price })));
    client.start("pricing", json!({ "lines": lines }))
}

fn open_tasks(client: &Client, instance: &str) -> Value {
    client.get(&format!("task?processInstanceId={instance}")).column("taskDefinitionKey")
}

#[test]
fn g1_g8_g10_items_are_mended_or_skipped_under_the_callers_name() {
    let (site, [root]) = Site::guarded([("root", Administrator, &[])]);
    deploy(&root, PRICING);
    let instance = start(&root, json!([1, "x", "y", "z"]));
    let incidents = root.get("incident").list();
    let (step, fan_out) =
        (incidents[0]["executionId"].as_str().unwrap(), incidents[0]["fanOutId"].as_str().unwrap());
    let outer =
        root.put(&format!("process-instance/{instance}/variables/lines"), json!({ "value": [] }));
    assert!(outer.headers["thresher-warning"].to_str().unwrap().contains("/localVariables/line"));

    let line = format!("execution/{step}/localVariables/line");
    assert_eq!(root.get(&line).json()["value"], json!({ "price": "x" }));
    root.put(&line, json!({ "value": { "price": 2 } })).done();
    root.post(&format!("job/{}/execute", id(&incidents[0])), json!({})).done();
    let change = json!({ "modifications": { "line": { "value": { "price": 3 } } } });
    root.post(&format!("fan-out/{fan_out}/iteration/2/variables"), change).done();
    root.post(&format!("fan-out/{fan_out}/iteration/2/retry"), json!({})).done();
    let skip = |body| root.post(&format!("fan-out/{fan_out}/skip"), body).json()["count"].clone();
    assert_eq!([skip(json!({ "cause": "no such cause" })), skip(json!({}))], [0, 1]);
    site.advance(0);
    assert_eq!(root.variable(&instance, "totals"), json!([2, 4, 6, null]));
    let rows = root.get(&format!("fan-out/{fan_out}/rows")).lines();
    assert_eq!(Value::from_iter(rows.iter().map(|it| it["attempts"].clone())), json!([1, 2, 2, 1]));

    let log = |query: &str| root.get(&format!("history/user-operation?{query}"));
    let own = log(&format!("processInstanceId={instance}"));
    assert!(own.list().iter().all(|entry| entry["userId"] == "root"), "{}", own.text);
    let mended = log(&format!("processInstanceId={instance}&property=line")).list();
    assert_eq!(
        [&mended[0]["orgValue"], &mended[0]["newValue"]],
        [r#"{"price": "x"}"#, r#"{"price": 2}"#]
    );
    assert_eq!(log("entityType=Deployment&userId=root").column("property"), json!(["pricing"]));
}

#[test]
fn g2_a_plan_is_refused_with_its_reasons_or_moves_all_its_instances() {
    let site = Site::open();
    let (_, old) = deploy(&site, PRICING);
    let (stuck, waiting) = (start(&site, json!(["x"])), start(&site, json!([1])));
    let task = id(&site.get("task").list()[0]);
    let (_, new) = deploy(&site, &PRICING.replace("\"sign\"", "\"approve\""));
    let ends = json!({ "sourceProcessDefinitionId": old, "targetProcessDefinitionId": new });
    let mut plan = site.post("migration/generate", ends).json();
    let order = |plan: &Value| json!({ "migrationPlan": plan, "processInstanceQuery": { "processDefinitionId": old } });
    let versions = || site.get("process-instance").column("definitionId");
    let refusal = site.post("migration/execute", order(&plan)).refused(400, "nothing has changed");
    assert!(refusal["message"].as_str().unwrap().contains(&waiting));

    let batch = id(&site.post("migration/executeAsync", order(&plan)).json());
    site.advance(0);
    let counts = site.get(&format!("batch/statistics?batchId={batch}")).list();
    assert_eq!([&counts[0]["completedJobs"], &counts[0]["failedJobs"]], [1, 1]);
    assert_eq!(
        site.get(&format!("batch/{batch}/failures")).column("processInstanceId"),
        json!([waiting])
    );
    assert_eq!(site.get(&format!("process-instance/{stuck}")).json()["definitionId"], new);

    plan["instructions"] =
        json!([{ "sourceActivityIds": ["sign"], "targetActivityIds": ["late"] }]);
    assert_eq!(
        site.post("migration/validate", plan.clone()).json()["instructionReports"][0]["failures"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    plan["instructions"][0]["targetActivityIds"] = json!(["approve"]);
    let mut dry_run = order(&plan);
    dry_run["dryRun"] = true.into();
    site.post("migration/execute", dry_run).done();
    assert_eq!(versions(), json!([old, new]));
    site.post("migration/execute", order(&plan)).done();
    assert_eq!(versions(), json!([new, new]));
    assert_eq!(site.get(&format!("task/{task}")).json()["taskDefinitionKey"], "approve");
}

#[test]
fn g5_g7_an_instance_starts_anywhere_and_its_tokens_and_timers_move() {
    let (_site, [root, worker]) =
        Site::guarded([("root", Administrator, &[]), ("robot", Worker, &[])]);
    deploy(&root, PRICING);
    let start = json!({ "startInstructions": [{
        "type": "startBeforeActivity", "activityId": "sign", "assignee": "ann",
        "dueDates": { "late": "2030-01-05T00:00:00.000+0000" },
        "variables": { "a": { "value": 1 }, "b": { "value": 2, "local": true } },
    }] });
    worker
        .post("process-definition/key/pricing/start", start.clone())
        .refused(403, "startInstructions");
    let instance = id(&root.post("process-definition/key/pricing/start", start).json());
    assert_eq!(root.get("task").column("assignee"), json!(["ann"]));
    assert_eq!(root.variable(&instance, "a"), 1);
    root.get(&format!("process-instance/{instance}/variables/b")).refused(404, "`b`");

    let timers = || root.get("job?timers=true");
    assert_eq!(timers().column("dueDate"), json!(["2030-01-05T00:00:00.000+0000"]));
    let timer = format!("job/{}", id(&timers().list()[0]));
    root.put(&format!("{timer}/duedate"), json!({ "duedate": "soon" })).refused(400, "duedate");
    root.put(&format!("{timer}/duedate"), json!({ "duedate": "2030-02-01T00:00:00.000+0000" }))
        .done();
    assert_eq!(timers().column("dueDate"), json!(["2030-02-01T00:00:00.000+0000"]));
    root.post(&format!("{timer}/execute"), json!({})).done();
    assert_eq!(open_tasks(&root, &instance), json!(["chase"]));

    let tree = root.get(&format!("process-instance/{instance}/activity-instances")).json();
    let modify = |flow| {
        let cancel = json!({ "type": "cancel", "activityInstanceId": tree["childActivityInstances"][0]["id"] });
        let instructions = json!([cancel, { "type": "startTransition", "transitionId": flow }]);
        root.post(
            &format!("process-instance/{instance}/modification"),
            json!({ "instructions": instructions }),
        )
    };
    modify("nowhere").refused(400, "nowhere");
    modify("to-sign").done();
    assert_eq!(open_tasks(&root, &instance), json!(["sign"]));
}

#[test]
fn g6_g9_instances_and_definitions_are_suspended_and_deleted() {
    let site = Site::open();
    let (deployment, definition) = deploy(&site, PRICING);
    let (first, second) = (start(&site, json!([1])), start(&site, json!([1])));
    let count =
        |list: &str| site.get(&format!("{list}/count?suspended=true")).json()["count"].clone();
    site.put(&format!("process-instance/{first}/suspended"), json!({ "suspended": true })).done();
    assert_eq!([count("process-instance"), count("task")], [1, 1]);
    let suspend = |is_on| {
        let body = json!({ "suspended": is_on, "includeProcessInstances": true });
        site.put(&format!("process-definition/{definition}/suspended"), body).done();
    };
    suspend(true);
    assert_eq!([count("process-instance"), count("process-definition")], [2, 1]);
    site.post("process-definition/key/pricing/start", json!({})).refused(400, "suspended");
    suspend(false);
    assert_eq!([count("process-instance"), count("process-definition")], [0, 0]);

    let delete = |path: String| site.send("DELETE", &path, "");
    delete(format!("history/process-instance/{first}")).refused(400, "");
    let batch =
        id(&site.post("process-instance/delete", json!({ "processInstanceIds": [first] })).json());
    site.advance(0);
    site.get(&format!("batch/{batch}")).refused(404, "is over");
    delete(format!("history/process-instance/{first}")).done();
    delete(format!("deployment/{deployment}")).refused(400, "running instances");
    delete(format!("deployment/{deployment}?cascade=true")).done();
    site.get(&format!("history/process-instance/{second}")).refused(404, "");
}

#[test]
fn only_its_holder_writes_to_a_task() {
    let (_site, [root, ann]) =
        Site::guarded([("root", Administrator, &[]), ("ann", User, &["legal"])]);
    let instance = root.start("review", json!({}));
    let task = format!("task/{}", id(&ann.get("task").list()[0]));
    let put = |path: &str, value| ann.put(&format!("{task}/{path}"), json!({ "value": value }));
    put("localVariables/draft", json!("d")).refused(403, "claim");
    ann.post(&format!("{task}/claim"), json!({})).done();
    put("localVariables/draft", json!("d")).done();
    put("variables/draft", json!("e")).done();
    put("variables/note", json!("n")).done();
    put("variables/copies", json!(1.5)).refused(400, "whole number");
    assert_eq!(ann.get(&format!("{task}/localVariables")).json()["draft"]["value"], "e");
    let kept = root.get(&format!("process-instance/{instance}/variables")).json();
    assert_eq!(Vec::from_iter(kept.as_object().unwrap().keys()), ["note"]);
}

#[test]
fn g5_a_fan_out_is_not_started_beside_itself_by_mistake() {
    let site = Site::open();
    deploy(&site, PRICING);
    let path = format!("process-instance/{}/modification", start(&site, json!([1, "x"])));
    let step = |kind, element| json!({ "type": kind, "activityId": element });
    let modify = |steps| site.post(&path, json!({ "instructions": steps }));
    modify(vec![step("startBeforeActivity", "price")]).refused(400, "every item again");
    modify(vec![step("cancel", "sign")]).refused(400, "nothing of that kind is open");
    let whole = "price#multiInstanceBody";
    modify(vec![step("cancel", whole), step("startBeforeActivity", whole)]).done();
}

#[test]
fn g2_tokens_are_shown_in_their_scopes_and_their_history_follows_a_migration() {
    let site = Site::open();
    let model = |task| {
        format!(
            r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="nested">
            <subProcess id="outer"><userTask id="{task}"/></subProcess></process></definitions>"#
        )
    };
    let (_, from) = deploy(&site, &model("old"));
    let instance = site.start("nested", json!({}));
    let tree = site.get(&format!("process-instance/{instance}/activity-instances")).json();
    assert_eq!(tree["childActivityInstances"][0]["childActivityInstances"][0]["activityId"], "old");

    let (_, to) = deploy(&site, &model("new"));
    let renaming = json!({ "sourceActivityIds": ["old"], "targetActivityIds": ["new"] });
    let plan = json!({ "sourceProcessDefinitionId": from, "targetProcessDefinitionId": to, "instructions": [renaming] });
    site.post(
        "migration/execute",
        json!({ "migrationPlan": plan, "processInstanceIds": [instance] }),
    )
    .done();
    let visits =
        || site.get("history/activity-instance?activityId=new").column("processDefinitionId");
    assert_eq!(visits(), json!([to]));
    site.post(&format!("task/{}/complete", id(&site.get("task").list()[0])), json!({})).done();
    assert_eq!(visits(), json!([to]));
}
