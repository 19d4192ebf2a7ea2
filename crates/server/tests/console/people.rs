//! Tasks that name nobody, forms' rules, and starters.

use serde_json::json;
use thresher::data::File;
use thresher::{InstanceId, Launch, Map, Value};

use crate::site::Site;

const TRANSFER: &str = include_str!("../rest/models/transfer.bpmn");

fn start(site: &Site, process: &str, variables: serde_json::Value) -> (InstanceId, String) {
    site.deploy(TRANSFER);
    let variables: Map = serde_json::from_value(variables).unwrap();
    let definition = site.run(site.engine.latest(process)).id();
    let id = site.run(site.engine.launch(Launch::new(definition, variables))).id();
    (id, format!("/console/tasks/{}", site.tasks(id)[0]))
}

#[test]
fn y1_a_task_that_names_nobody_is_marked_and_waits_to_be_assigned() {
    let site = Site::with_users();
    let (admin, ann) = (site.signed_in("admin"), site.signed_in("ann"));
    let (_, task) = start(&site, "undeclared", json!({}));
    let process = site.run(site.engine.latest("undeclared")).id().number();
    admin.get(&format!("/console/processes/{process}")).shows(200, "names nobody");
    ann.get("/console/inbox").shows(200, "Nothing waits for you");
    for refused in [ann.get(&task), ann.post(&format!("{task}/claim"), &[]), ann.post(&task, &[])] {
        refused.shows(404, "There is no task");
    }
    admin.get("/console/inbox?all=true").shows(200, "Sort the post Names nobody");
    let assign = |name| admin.post(&format!("{task}/assign"), &[("name", name)]);
    assign("anne").shows(400, "There is no user “anne”");
    admin.follow(assign("ann")).shows(200, "With ann");
    ann.get("/console/inbox").shows(200, "Sort the post Yours");
    admin.post(&task, &[]);
    ann.get(&task).shows(200, "It was completed by admin for ann.");
}

#[test]
fn y5_a_forms_rules_hold_whatever_a_browser_sends() {
    let site = Site::with_users();
    let (id, task) = start(&site, "transfer", json!({ "amount": 5, "score": 640 }));
    let fay = site.signed_in("fay");
    let page = fay.follow(fay.post(&format!("{task}/claim"), &[]));
    page.shows(200, "bank North Amount 5 Granted");
    assert!(!page.text().contains("score") && !page.body.contains("field.amount"));
    for (name, value, cause) in [
        ("field.amount", "5000", "“Amount” cannot be changed"),
        ("field.score", "900", "cannot be changed"),
        ("field.granted", "6", "“Granted” must be at most 5"),
        ("field.granted", "1.5", "“Granted” must be a whole number"),
        ("field.code", "abcd", "“Code” must be at most 3 characters long"),
    ] {
        fay.post(&task, &[("field.granted", "1"), (name, value)]).shows(400, cause);
    }
    fay.post(&task, &[("field.granted", "5")]);
    let kept = json!({ "amount": 5, "score": 640, "bank": "North", "granted": 5 });
    assert_eq!(site.variables(id), kept);
}

#[test]
fn y7_a_user_starts_only_what_names_them() {
    let site = Site::with_users();
    let model = TRANSFER.replace("\"zed\"", "\"ann\"");
    let page = site.deploy(&model).replace("processes", "start");
    let (ann, bo) = (site.signed_in("ann"), site.signed_in("bo"));
    bo.get("/console/start").shows(200, "There is nothing for you to start");
    bo.get(&page).shows(403, "does not name you");
    bo.post(&page, &[("field.amount", "5")]).shows(403, "does not name you");

    assert!(ann.get("/console/start").shows(200, "Bank transfer").body.contains(&page));
    ann.post(&page, &[("field.amount", "101")]).shows(400, "must be at most 100");
    let started = ann.post(&page, &[("field.amount", "5"), ("variables", r#"{"score": 1}"#)]);
    ann.follow(started).shows(200, "Started “Bank transfer”.");
    assert!(
        !site
            .signed_in("admin")
            .get("/console/instances/1")
            .shows(200, "amount")
            .text()
            .contains("score")
    );

    site.deploy(TRANSFER);
    ann.post(&page, &[("field.amount", "5")]).shows(403, "does not name you");
}

#[test]
fn y7_a_user_reads_all_of_their_own_task_and_downloads_its_files() {
    let site = Site::with_users();
    let (proposal, appendix) = ("p".repeat(425), "a".repeat(20_000));
    let (id, task) =
        start(&site, "transfer", json!({ "proposal": proposal, "appendix": appendix, "score": 1 }));
    let file = Value::File(File::new("\"ä\".html", b"<script>".to_vec()));
    site.run(site.engine.instance(id).set(Map::from_iter([("invoice", file)])));
    let (fay, ann) = (site.signed_in("fay"), site.signed_in("ann"));
    fay.get(&task)
        .shows(200, &proposal)
        .shows(200, "Whole value")
        .shows(200, ".html 8 bytes Download");
    assert!(fay.get(&format!("{task}/variable?name=appendix")).body.contains(&appendix));

    let download = fay.get(&format!("{task}/variable?name=invoice"));
    assert_eq!(
        (&*download.body, download.header("content-type")),
        ("<script>", "application/octet-stream")
    );
    assert!(
        download
            .header("content-disposition")
            .starts_with("attachment; filename*=UTF-8''%22%C3%A4")
    );
    fay.get(&format!("{task}/variable?name=score")).shows(404, "There is no variable");
    ann.get(&format!("{task}/variable?name=invoice")).shows(404, "There is no task");
}
