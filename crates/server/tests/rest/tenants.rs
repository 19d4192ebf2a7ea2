//! What a tenant keeps apart.

use serde_json::{Value, json};
use thresher_server::Role::{Administrator, Service, Worker};
use thresher_server::{Account, Users};

use crate::support::{MODELS, Site, id, untyped};

const WORK: &str = r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">
    <process id="OWNER"><serviceTask id="bill"/><userTask id="check"/></process>
    <process id="OWNER-caller"><callActivity id="call" calledElement="acme"/></process></definitions>"#;

#[test]
fn an_account_reaches_nothing_of_another_tenant() {
    let (account, token) = Account::new("robot", [Worker, Service]).unwrap().token().unwrap();
    let (administrator, root_token) =
        Account::new("root", [Administrator]).unwrap().token().unwrap();
    assert!(administrator.clone().tenants(["acme"]).is_err());
    let mut users = Users::new();
    users.add(account.tenants(["globex"]).unwrap());
    users.add(administrator);
    let site = Site::with(Some(users));
    let [robot, root] =
        [token, root_token].map(|it| site.header("authorization", &format!("Bearer {it}")));
    let [theirs, own] = ["acme", "globex"].map(|tenant| {
        root.deploy(&[("a", "a.bpmn", &WORK.replace("OWNER", tenant)), ("tenant-id", "", tenant)])
            .json();
        root.start(tenant, json!({ "secret": tenant }))
    });

    for list in ["external-task", "task", "history/task", "history/variable-instance"] {
        assert_eq!(robot.get(list).column("processInstanceId"), json!([own]), "{list}");
        assert_eq!(robot.get(&format!("{list}/count")).json()["count"], 1, "{list}");
        assert!(robot.get(&format!("{list}?tenantIdIn=acme")).list().is_empty(), "{list}");
    }
    let of_theirs = |list| id(&root.get(&format!("{list}?processInstanceId={theirs}")).list()[0]);
    let (job, task) = (of_theirs("external-task"), of_theirs("task"));
    for path in [
        format!("process-instance/{theirs}"),
        format!("process-instance/{theirs}/variables/secret"),
        format!("history/process-instance/{theirs}"),
        format!("external-task/{job}"),
        format!("task/{task}"),
        "process-definition/key/acme/xml".to_owned(),
    ] {
        assert_eq!((root.get(&path).status, robot.get(&path).status), (200, 404), "{path}");
    }
    let lock = json!({ "workerId": "w", "lockDuration": 1000 });
    assert_eq!(robot.post(&format!("external-task/{job}/lock"), lock).status, 404);
    assert_eq!(robot.post("process-definition/key/acme/start", json!({})).status, 404);
    assert_eq!(Vec::from_iter(robot.fetch("bill", 9).iter().map(|it| &it["tenantId"])), ["globex"]);
    assert_eq!(robot.get("/metrics").status, 403);

    let caller = robot.start("globex-caller", json!({}));
    let incident = &robot.get(&format!("incident?processInstanceId={caller}")).list()[0];
    assert_eq!(incident["incidentMessage"], "`acme` belongs to another tenant");
}

#[test]
fn a_message_for_a_tenant_reaches_only_its_processes() {
    let site = Site::open();
    let model = MODELS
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
