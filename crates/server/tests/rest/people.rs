//! Tasks that name nobody, acting on behalf of a user, forms' rules, and starters.

use serde_json::{Value, json};
use thresher_server::Role::{Administrator, Service, User};

use crate::support::{Client, Site, id, untyped};

const MODELS: &str = include_str!("models/transfer.bpmn");

/// An administrator, a service, a member of `legal`, and a user in no group.
fn office(opens_undeclared_tasks: bool) -> (Site, [Client; 4]) {
    let accounts = [
        ("root", Administrator, &[][..]),
        ("list", Service, &[]),
        ("ann", User, &["legal"]),
        ("eve", User, &[]),
    ];
    let (site, clients) =
        Site::guarded_with(accounts, |it| it.open_undeclared_tasks(opens_undeclared_tasks));
    clients[0].deploy(&[("file", "transfer.bpmn", MODELS)]).json();
    (site, clients)
}

/// Starts a process, and gives the instance and the path of its task.
fn offer(root: &Client, process: &str, variables: Value) -> (String, String) {
    let instance = root.start(process, variables);
    let task = id(&root.get(&format!("task?processInstanceId={instance}")).list()[0]);
    (instance, format!("task/{task}"))
}

fn answers(variables: Value) -> Value {
    json!({ "variables": untyped(variables) })
}

#[test]
fn y1_a_task_that_names_nobody_is_for_administrators_and_services() {
    let (_site, [root, list, ann, eve]) = office(false);
    let nobody = json!({ "owner": null, "teams": [] });
    for (process, variables) in [("undeclared", json!({})), ("computed", nobody)] {
        let (_, task) = offer(&root, process, variables);
        assert_eq!([&root, &list, &ann].map(|it| it.get("task").list().len()), [1, 1, 0]);
        for read in ["", "/variables", "/variables/a", "/variables/a/data", "/form-variables"] {
            ann.get(&format!("{task}{read}")).refused(403, "not offered");
        }
        for action in ["claim", "unclaim", "assignee", "complete", "submit-form"] {
            let path = format!("{task}/{action}");
            ann.post(&path, json!({ "userId": "ann" })).refused(403, "not offered");
        }
        list.post(&format!("{task}/assignee"), json!({ "userId": "eve" })).done();
        assert_eq!([&ann, &eve].map(|it| it.get("task").list().len()), [0, 1]);
        eve.post(&format!("{task}/unclaim"), json!({})).done();
        assert_eq!([&ann, &eve].map(|it| it.get("task").list().len()), [0, 0]);
        root.post(&format!("{task}/complete"), json!({})).done();
    }
}

#[test]
fn y1_the_option_opens_only_the_tasks_that_declare_nobody() {
    let (_site, [root, _, _, eve]) = office(true);
    let (_, closed) = offer(&root, "computed", json!({ "owner": "", "teams": "" }));
    let (_, open) = offer(&root, "undeclared", json!({}));
    assert_eq!(eve.get("task").column("taskDefinitionKey"), json!(["sort"]));
    eve.get(&closed).refused(403, "not offered");
    eve.post(&format!("{open}/complete"), json!({})).done();
    assert_eq!(eve.get("task").json(), json!([]));
}

#[test]
fn y3_a_task_that_its_assignee_gives_back_reaches_the_candidates_inboxes() {
    let (_site, [root, _, ann, eve]) = office(false);
    let (_, task) = offer(&root, "computed", json!({ "owner": "eve", "teams": ["legal"] }));
    let inboxes = || [&ann, &eve].map(|it| it.get("task").list().len());
    assert_eq!(inboxes(), [0, 1]);
    for query in ["assignee=eve", "candidateGroup=legal&includeAssignedTasks=true"] {
        assert_eq!(ann.get(&format!("task?{query}")).list().len(), 1, "{query}");
    }
    ann.post(&format!("{task}/complete"), json!({})).refused(403, "held by eve");
    eve.post(&format!("{task}/unclaim"), json!({})).done();
    assert_eq!(inboxes(), [1, 0]);
    ann.post(&format!("{task}/complete"), json!({})).done();
}

#[test]
fn y4_the_record_keeps_the_holder_and_notes_the_caller() {
    let (_site, [root, list, ann, _]) = office(false);
    let answer = answers(json!({ "granted": 1 }));
    for caller in [&ann, &list, &root] {
        let (_, task) = offer(&root, "transfer", json!({ "amount": 5 }));
        list.post(&format!("{task}/complete"), answer.clone()).refused(403, "for a user first");
        list.post(&format!("{task}/claim"), json!({})).refused(400, "`userId`");
        list.post(&format!("{task}/claim"), json!({ "userId": "ann" })).done();
        list.post(&format!("{task}/claim"), json!({ "userId": "eve" })).refused(500, "ann");
        caller.post(&format!("{task}/complete"), answer.clone()).done();
    }
    let record = list.get("history/task");
    assert_eq!(record.column("assignee"), json!(["ann", "ann", "ann"]));
    assert_eq!(record.column("caller"), json!(["ann", "list", "root"]));
}

#[test]
fn y5_a_forms_rules_hold_on_every_route() {
    let (_site, [root, list, ann, _]) = office(false);
    let (instance, task) = offer(&root, "transfer", json!({ "amount": 5, "score": 640 }));
    ann.post(&format!("{task}/claim"), json!({})).done();
    for (name, value, cause) in [
        ("amount", json!(5000), "cannot be changed"),
        ("amount", json!(null), "cannot be changed"),
        ("bank", json!("South"), "cannot be changed"),
        ("score", json!(640), "cannot be changed"),
        ("granted", json!(0), "must be at least 1"),
        ("granted", json!("6"), "must be at most 5"),
        ("granted", json!(1.5), "must be a whole number"),
        ("code", json!("a"), "must be at least 2 characters long"),
        ("code", json!(1234), "must be at most 3 characters long"),
    ] {
        let mut answer = answers(json!({ "granted": 1 }));
        answer["variables"][name] = json!({ "value": value });
        for (caller, route) in
            [&ann, &list, &root].map(|it| [(it, "complete"), (it, "submit-form")]).concat()
        {
            caller
                .post(&format!("{task}/{route}"), answer.clone())
                .refused(400, &format!("`{name}` {cause}"));
        }
    }
    let mut fleeting = answers(json!({ "granted": 1 }));
    fleeting["variables"]["amount"] = json!({ "value": 5000, "valueInfo": { "transient": true } });
    ann.post(&format!("{task}/complete"), fleeting).refused(400, "`amount` cannot be changed");
    for caller in [&ann, &list] {
        caller.post(&format!("{task}/complete"), json!({})).refused(400, "`granted` is required");
        for read in ["variables", "form-variables"] {
            assert_eq!(caller.get(&format!("{task}/{read}")).json().get("score"), None);
        }
        caller.get(&format!("{task}/variables/score")).refused(404, "`score`");
    }
    assert_eq!(root.get(&format!("{task}/variables/score")).json()["value"], 640);

    let mut whole_form =
        answers(json!({ "amount": "5", "bank": "North", "granted": 5, "code": "äöü" }));
    whole_form["withVariablesInReturn"] = json!(true);
    assert_eq!(ann.post(&format!("{task}/submit-form"), whole_form).json().get("score"), None);
    let kept = ["amount", "bank", "score", "granted"].map(|name| root.variable(&instance, name));
    assert_eq!(json!(kept), json!([5, "North", 640, 5]));
}

#[test]
fn y7_a_user_starts_the_processes_that_name_them() {
    let (_site, [root, list, ann, eve]) = office(false);
    let keys = |client: &Client| client.get("process-definition").column("key");
    assert_eq!(
        [&ann, &list, &eve].map(keys),
        [json!(["transfer"]), json!(["transfer"]), json!([])]
    );
    let start = "process-definition/key/transfer/start";
    let five = answers(json!({ "amount": 5 }));
    eve.post(start, five.clone()).refused(403, "does not name you");
    eve.get("process-definition/key/transfer").refused(403, "does not name you");
    for caller in [&ann, &list] {
        caller.post("process-definition/key/undeclared/start", json!({})).refused(403, "starter");
        caller.post(start, json!({})).refused(400, "`amount` is required");
        caller.post(start, answers(json!({ "amount": 101 }))).refused(400, "at most 100");
        caller
            .post(start, answers(json!({ "amount": 5, "score": 1 })))
            .refused(400, "no field `score`");
        caller.post(start, json!({ "withVariablesInReturn": true })).refused(403, "role worker");
    }
    let first = ann.post(start, five.clone()).json()["definitionId"].take();

    root.deploy(&[("file", "transfer.bpmn", &MODELS.replace("legal, sales", "sales"))]).json();
    ann.post(start, five.clone()).refused(403, "does not name you");
    let earlier = format!("process-definition/{}/start", first.as_str().unwrap());
    ann.post(&earlier, five).refused(403, "latest version");
}

#[test]
fn y7_a_user_downloads_the_files_of_their_own_task() {
    let (_site, [root, _, ann, eve]) = office(false);
    let file = json!({ "type": "File", "value": "aGVsbG8=", "valueInfo": { "filename": "a.txt" } });
    root.post("process-definition/key/transfer/start", json!({ "variables": { "invoice": file } }))
        .json();
    let data = format!("task/{}/variables/invoice/data", id(&ann.get("task").list()[0]));
    assert_eq!(ann.get(&data).text, "hello");
    eve.get(&data).refused(403, "not offered");
}

#[test]
fn a_delegated_task_is_resolved_and_returns_to_its_owner_with_the_comments() {
    let (_site, [root, ann, bo]) =
        Site::guarded([("root", Administrator, &[]), ("ann", User, &[]), ("bo", User, &[])]);
    let instance = root.start("review", json!({}));
    let task = format!("task/{}", id(&root.get("task").list()[0]));
    let post = |who: &crate::support::Client, action: &str, body| {
        who.post(&format!("{task}/{action}"), body)
    };
    let offer = json!({ "userId": "ann", "type": "candidate" });
    assert_eq!(post(&ann, "identity-links", offer.clone()).status, 403);
    post(&root, "identity-links", offer).done();
    post(&ann, "claim", json!({ "userId": "ann" })).done();
    post(&ann, "delegate", json!({ "userId": "bo" })).done();
    let standing =
        || ["assignee", "owner", "delegationState"].map(|key| root.get(&task).json()[key].take());
    assert_eq!(standing(), ["bo", "ann", "PENDING"]);

    assert_eq!(
        post(&bo, "complete", json!({ "variables": untyped(json!({ "verdict": "fine" })) })).status,
        403
    );
    post(&bo, "comment/create", json!({ "message": "It adds up." })).json();
    post(&bo, "resolve", json!({ "variables": untyped(json!({ "checked": true })) })).done();
    assert_eq!(standing(), ["ann", "ann", "RESOLVED"]);
    assert_eq!(root.variable(&instance, "checked"), true);
    let comments = ann.get(&format!("{task}/comment"));
    assert_eq!(
        [comments.column("userId"), comments.column("message")],
        [json!(["bo"]), json!(["It adds up."])]
    );
}
