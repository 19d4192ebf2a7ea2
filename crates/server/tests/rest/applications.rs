//! Other people's applications, from their unchanged files.

use serde_json::{Value, json};
use thresher_server::Role::{Administrator, User};

use crate::support::{Client, Site, fetching, id, untyped};

fn deploy(client: &Client, files: &[&str], fields: &[(&str, &str, &str)]) -> Option<Value> {
    let folder = thresher_testkit::shared()?.join("files/apps");
    let contents = Vec::from_iter(
        files.iter().map(|file| std::fs::read_to_string(folder.join(file)).unwrap()),
    );
    let parts = files
        .iter()
        .zip(&contents)
        .map(|(file, content)| ("file", file.rsplit('/').next().unwrap(), &**content));
    Some(client.deploy(&Vec::from_iter(parts.chain(fields.iter().copied()))).json())
}

#[test]
fn a_rejected_and_reviewed_invoice_returns_to_its_first_approver() {
    let (_site, [root, mary, demo]) = Site::guarded([
        ("root", Administrator, &[]),
        ("mary", User, &["accounting"]),
        ("demo", User, &[]),
    ]);
    let files = ["invoice.v2.bpmn", "reviewInvoice.bpmn", "invoiceBusinessDecisions.dmn"]
        .map(|file| format!("camunda-bpm-platform/examples/invoice/{file}"));
    let Some(_) = deploy(&root, &files.each_ref().map(String::as_str), &[]) else { return };
    let invoice = json!({ "amount": 30, "invoiceCategory": "Misc", "creditor": "c", "invoiceNumber": "1", "invoiceDocument": "d" });
    let instance = root.start("invoice", invoice);
    let work = |who: &Client, element: &str, answers| {
        let task = who.get(&format!("task?taskDefinitionKey={element}")).list().remove(0);
        who.post(&format!("task/{}/complete", id(&task)), json!({ "variables": untyped(answers) }))
            .done();
        task["assignee"].clone()
    };
    assert_eq!(work(&mary, "approveInvoice", json!({ "approved": false })), Value::Null);
    work(&demo, "assignReviewer", json!({ "reviewer": "demo" }));
    work(&demo, "reviewInvoice", json!({ "clarified": true }));
    assert_eq!(work(&mary, "approveInvoice", json!({ "approved": true })), "mary");
    work(&mary, "prepareBankTransfer", json!({}));
    root.complete(
        &root.fetch("org.camunda.bpm.example.invoice.service.ArchiveInvoiceService", 1)[0],
        json!({}),
    )
    .done();
    assert_eq!(
        root.get(&format!("history/process-instance/{instance}")).json()["state"],
        "COMPLETED"
    );
    assert_eq!(
        root.get("process-definition?startableInTasklist=true&keyLike=%25nvoice")
            .column("historyTimeToLive"),
        json!([45])
    );
}

#[test]
fn a_stage_is_found_by_the_business_key_that_a_bean_gave_it() {
    let site = Site::open();
    let Some(_) = deploy(&site, &["hocs-workflow/processes/STAGE.bpmn"], &[]) else { return };
    let start = json!({ "businessKey": "case-1", "variables": untyped(json!({ "StageWorkFlow": "review", "StageType": "TRIAGE" })) });
    let case = id(&site.post("process-definition/key/STAGE/start", start).json());
    let job = site.fetch("bpmnService.createStage", 1).remove(0);
    assert_eq!(job["variables"]["arguments"]["value"], r#"["case-1",null,"TRIAGE",null,null]"#);
    site.complete(&job, json!({ "result": "stage-7" })).done();
    assert_eq!(
        site.get("process-instance?businessKey=stage-7").column("definitionKey"),
        json!(["review"])
    );
    assert_eq!(site.get("process-instance?businessKey=case-1").column("id"), json!([case]));
    assert_eq!(site.get("task?processInstanceBusinessKey=stage-7").list().len(), 1);
}

#[test]
fn a_tenant_labels_a_deployment_and_all_that_comes_of_it() {
    let site = Site::open();
    let file = "civil-camunda-bpmn-definition/camunda/order_review_obligation_check_scheduler.bpmn";
    let Some(deployed) = deploy(&site, &[file], &[("tenant-id", "", "civil")]) else { return };
    assert_eq!(deployed["tenantId"], "civil");
    let start = |tenant| {
        format!("process-definition/key/ORDER_REVIEW_OBLIGATION_CHECK_SCHEDULER/tenant-id/{tenant}")
    };
    site.get(&start("other")).refused(404, "`other` has no process");
    assert_eq!(site.get(&start("civil")).json()["tenantId"], "civil");
    site.start("chore", json!({}));
    site.advance(2 * 3_600_000);
    for list in ["process-instance", "external-task", "history/process-instance"] {
        assert_eq!(
            site.get(&format!("{list}?tenantIdIn=civil")).column("tenantId"),
            json!(["civil"])
        );
        assert_eq!(site.get(&format!("{list}/count?withoutTenantId=true")).json()["count"], 1);
    }
    for (filter, value, wanted) in [
        ("withoutTenantId", json!(true), 0),
        ("tenantIdIn", json!(["other"]), 0),
        ("tenantIdIn", json!(["civil"]), 1),
    ] {
        let mut fetch = fetching("ORDER_REVIEW_OBLIGATION_CHECK", 1);
        fetch["topics"][0][filter] = value;
        assert_eq!(site.post("external-task/fetchAndLock", fetch).list().len(), wanted);
    }
}

#[test]
fn a_message_for_a_tenant_reaches_only_its_processes() {
    let site = Site::open();
    let model = crate::support::MODELS
        .replace("<process id=\"", "<process id=\"acme-")
        .replace("name=\"ordered\"", "name=\"bought\"");
    site.deploy(&[("file", "all.bpmn", &model), ("tenant-id", "", "acme")]).json();
    let send = |name, tenant: Value| {
        let body = json!({ "messageName": name, "tenantId": tenant, "processVariables": untyped(json!({ "number": 1 })) });
        site.post("message", body)
    };
    send("ordered", json!("acme")).refused(400, "nothing that matches");
    send("ordered", json!(null)).done();
    send("bought", json!("acme")).done();
    send("paid", json!(null)).refused(400, "several");
    send("paid", json!("acme")).done();
    assert_eq!(
        site.get("process-instance?activityIdIn=release").column("tenantId"),
        json!(["acme"])
    );
}

#[test]
fn a_deployment_keeps_its_forms_and_their_rules_hold() {
    let site = Site::open();
    let model = include_str!("../console/models/purchase.bpmn");
    let form = include_str!("../console/models/purchase.form");
    let deploy = |form| {
        let filtering = ("enable-duplicate-filtering", "", "true");
        id(&site
            .deploy(&[("a", "purchase.bpmn", model), ("b", "forms/purchase.form", form), filtering])
            .json())
    };
    let deployment = deploy(form);
    assert_eq!(deploy(form), deployment);
    let resources = format!("deployment/{deployment}/resources");
    assert_eq!(
        site.get(&resources).column("name"),
        json!(["forms/purchase.form", "purchase.bpmn"])
    );
    assert_eq!(site.get(&format!("{resources}/1/data")).text, model);

    let process = "process-definition/key/purchase";
    assert_eq!(
        site.get(&format!("{process}/startForm")).json()["key"],
        "camunda-forms:deployment:purchase.form"
    );
    assert_eq!(site.get(&format!("{process}/form-variables")).json()["count"]["value"], 1);
    let submit = |answers| {
        site.post(&format!("{process}/submit-form"), json!({ "variables": untyped(answers) }))
    };
    submit(json!({ "article": "x" })).refused(400, "`article` must match");
    submit(json!({ "article": "A-1", "count": 0 })).refused(400, "at least 1");
    let instance = id(&submit(json!({ "article": "A-1" })).json());
    assert_eq!(site.variable(&instance, "count"), 1);

    let changed = form.replace("Article", "Thing");
    assert_ne!(deploy(&changed), deployment);
    let task = format!("task/{}", id(&site.get("task").list()[0]));
    assert_eq!(site.get(&format!("{task}/deployed-form")).text, form);
    assert_eq!(site.get(&format!("{process}/deployed-start-form")).text, changed);
    assert!(
        site.get(&format!("{task}/rendered-form")).text.contains(r#"cam-variable-name="article""#)
    );
}
