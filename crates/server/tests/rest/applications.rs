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
fn a_case_runs_through_stages_that_are_found_by_the_business_keys_that_a_bean_gave_them() {
    let site = Site::open();
    let files = [
        "STAGE",
        "PSU/PSU_COMP_COMPLAINT",
        "PSU/PSU",
        "COMP/COMP_PSU_REGISTRATION",
        "MTS/MTS_ON_HOLD",
    ]
    .map(|file| format!("hocs-workflow/processes/{file}.bpmn"));
    let Some(_) = deploy(&site, &files.each_ref().map(String::as_str), &[]) else { return };
    let stages = json!({
        "CaseUUID": "case-1",
        "STAGE_REGISTRATION": "COMP_PSU_REGISTRATION", "STAGE_TRIAGE": "MTS_ON_HOLD", "STAGE_OUTCOME": "COMP_PSU_REGISTRATION",
    });
    let start = json!({ "businessKey": "case-1", "variables": untyped(stages) });
    let case = id(&site.post("process-definition/key/PSU_COMP_COMPLAINT/start", start).json());
    let call = |method: &str, result: Value| {
        let job = site.fetch(method, 1).remove(0);
        site.complete(&job, json!({ "result": result })).done();
        serde_json::from_str::<Value>(job["variables"]["arguments"]["value"].as_str().unwrap())
            .unwrap()
    };
    assert_eq!(
        call("bpmnService.updateCaseValue", Value::Null),
        json!(["case-1", "case-1", "CompType", "SeriousMisconduct"])
    );
    for (key, process) in
        [("s-1", "COMP_PSU_REGISTRATION"), ("s-2", "MTS_ON_HOLD"), ("s-3", "COMP_PSU_REGISTRATION")]
    {
        assert_eq!(
            call("bpmnService.createStage", json!(key)),
            json!(["case-1", null, process, null, null])
        );
        let found = site.get(&format!("process-instance?businessKey={key}"));
        assert_eq!(found.column("definitionKey"), json!([process]));
        let tasks = site.get(&format!("task?processInstanceBusinessKey={key}")).list();
        let answers = json!({ "valid": true, "ReturnCase": false, "PsuTriageOutcome": "Accept" });
        assert_eq!(tasks.len(), 1);
        site.post(
            &format!("task/{}/complete", id(&tasks[0])),
            json!({ "variables": untyped(answers) }),
        )
        .done();
    }
    assert_eq!(site.get(&format!("history/process-instance/{case}")).json()["state"], "COMPLETED");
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
    site.get(&start("other")).refused(404, "there is no process");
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
        let jobs = site.post("external-task/fetchAndLock", fetch).list();
        assert_eq!(jobs.len(), wanted);
        jobs.iter().for_each(|job| site.complete(job, json!({})).done());
    }
    assert_eq!(
        site.get("history/process-instance?tenantIdIn=civil").column("state"),
        json!(["COMPLETED"])
    );
}
