//! User tasks, and who may do what with them.

use serde_json::json;
use thresher_server::Role::{Administrator, User};

use crate::support::{Client, Site, id, untyped};

/// An administrator, two people in the task's group, one outside it, and the task's path.
fn office() -> (Site, [Client; 4], String) {
    let (site, people) = Site::guarded([
        ("root", Administrator, &[]),
        ("ann", User, &["legal"]),
        ("bob", User, &["legal"]),
        ("eve", User, &["sales"]),
    ]);
    people[0].start("review", json!({ "title": "Lease" }));
    let path = format!("task/{}", id(&people[0].get("task").list()[0]));
    (site, people, path)
}

/// An answer that also claims to come from bob.
fn verdict() -> serde_json::Value {
    json!({ "userId": "bob", "variables": untyped(json!({ "verdict": "yes" })) })
}

#[test]
fn h1_someone_who_is_not_eligible_neither_sees_nor_touches_a_task() {
    let (_site, [root, ann, _, eve], task) = office();
    let instance = root.get(&task).json()["processInstanceId"].take();
    let by_instance = format!("processInstanceId={}", instance.as_str().unwrap());
    for query in ["", "candidateGroup=legal", "candidateUser=ann", &by_instance] {
        let counts = [&root, &ann, &eve].map(|it| it.get(&format!("task?{query}")).list().len());
        assert_eq!(counts, [1, 1, 0], "{query}");
    }
    for read in ["", "/variables", "/form-variables"] {
        eve.get(&format!("{task}{read}")).refused(403, "not offered");
    }
    for action in ["claim", "unclaim", "assignee", "complete", "submit-form"] {
        eve.post(&format!("{task}/{action}"), json!({ "userId": "eve" }))
            .refused(403, "not offered");
    }
    root.post(&format!("{task}/assignee"), json!({ "userId": "eve" })).done();
    assert_eq!(root.get("task?assignee=eve").list().len(), 1);
    eve.post(&format!("{task}/complete"), verdict()).done();
}

#[test]
fn h2_a_user_acts_under_their_own_name_and_only_the_holder_completes() {
    let (_site, [root, ann, bob, _], task) = office();
    let act = |who: &Client, action, user: Option<&str>| {
        who.post(
            &format!("{task}/{action}"),
            user.map_or(json!({}), |user| json!({ "userId": user })),
        )
    };
    act(&ann, "claim", Some("bob")).refused(403, "ann cannot claim for bob");
    act(&ann, "claim", Some("ann")).done();
    act(&ann, "claim", None).done();
    assert_eq!(root.get("task?candidateGroup=legal").list().len(), 0);
    assert_eq!(root.get("task?candidateGroup=legal&includeAssignedTasks=true").list().len(), 1);
    assert_eq!(act(&bob, "claim", None).refused(500, "ann")["type"], "TaskAlreadyClaimedException");
    bob.post(&format!("{task}/complete"), verdict()).refused(403, "held by ann");
    act(&bob, "unclaim", None).refused(403, "held by ann");
    act(&ann, "assignee", Some("eve")).refused(403, "not offered to eve");
    act(&ann, "assignee", Some("bob")).done();
    act(&bob, "unclaim", None).done();
    ann.post(&format!("{task}/complete"), verdict()).done();
    assert_eq!(root.get("history/task?finished=true").column("assignee"), json!(["ann"]));
    act(&ann, "complete", None).refused(500, "done already");
    ann.get(&task).refused(404, "done already");
    ann.post("task/unheard-of/submit-form", json!({})).refused(500, "unheard-of");
}

#[test]
fn h4_a_withdrawn_task_says_so() {
    let (_site, [root, ann, ..], task) = office();
    let instance = id(&root.get("process-instance").list()[0]);
    root.send("DELETE", &format!("process-instance/{instance}"), "").done();
    assert_eq!(ann.get("task").json(), json!([]));
    let error = ann.post(&format!("{task}/complete"), json!({})).refused(500, "withdrawn");
    assert_eq!(error["type"], "TaskWithdrawnException");
}

#[test]
fn a_form_has_defaults_and_required_fields() {
    let (_site, [_, ann, ..], task) = office();
    let form = ann.get(&format!("{task}/form-variables")).json();
    assert_eq!(json!([form["title"]["value"], form["copies"]["value"]]), json!(["Lease", 2]));
    ann.post(&format!("{task}/submit-form"), json!({})).refused(400, "`verdict` is required");
    assert_eq!(ann.get(&task).json()["assignee"], json!(null));
    let answer =
        json!({ "variables": untyped(json!({ "verdict": "yes" })), "withVariablesInReturn": true });
    let result = ann.post(&format!("{task}/submit-form"), answer).json();
    assert_eq!(json!([result["verdict"]["value"], result["copies"]["value"]]), json!(["yes", 2]));
}

#[test]
fn without_users_a_task_is_completed_in_its_holders_name() {
    let site = Site::open();
    site.start("review", json!({}));
    let task = format!("task/{}", id(&site.get("task").list()[0]));
    site.post(&format!("{task}/claim"), json!({ "userId": "ann" })).done();
    site.post(&format!("{task}/claim"), json!({ "userId": "bob" })).refused(500, "ann");
    site.send("POST", &format!("{task}/complete"), "").done();
    assert_eq!(site.get("history/task").column("assignee"), json!(["ann"]));
}

#[test]
fn a_forms_expressions_are_evaluated_and_its_answers_checked() {
    let site = crate::calls::site();
    let instance = site.start("survey", json!({ "size": 5 }));
    assert!(site.get("task?candidateUser=ann").list().is_empty());
    let task = &site.get("task").list()[0];
    assert_eq!([&task["formKey"], &task["description"]], ["forms/5.html", "About 5 people"]);
    let path = format!("task/{}", id(task));
    assert_eq!(site.get(&format!("{path}/form-variables")).json()["seats"]["value"], 6);

    let submit = |answers| {
        site.post(&format!("{path}/submit-form"), json!({ "variables": untyped(answers) }))
    };
    submit(json!({ "seats": "many" })).refused(400, "`seats`");
    submit(json!({ "room": "west" })).refused(400, "`room`");
    submit(json!({ "room": "east" })).done();
    let kept = site.get(&format!("process-instance/{instance}/variables")).json();
    assert_eq!((&kept["seats"]["value"], kept.get("note")), (&json!(6), None));
}
