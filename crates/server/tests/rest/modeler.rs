//! What the Camunda Modeler's Deploy and Start buttons send.

use serde_json::json;

use crate::support::{Client, MODELS, NOW, Reply, Site, id};

fn deploy(client: &Client, xml: &str) -> Reply {
    client.deploy(&[
        ("deployment-name", "", "all"),
        ("deployment-source", "", "Camunda Modeler"),
        ("enable-duplicate-filtering", "", "true"),
        ("all.bpmn", "all.bpmn", xml),
        ("approve.form", "approve.form", "{}"),
    ])
}

#[test]
fn it_connects_deploys_starts_and_links_to_the_instance() {
    let site = Site::open();
    assert_eq!(site.get("deployment?maxResults=0").json(), json!([]));
    assert!(site.get("version").json()["version"].as_str().unwrap().starts_with("7."));

    let changed = format!("\u{feff}{}", MODELS.replace('\n', "\r\n"));
    let reply = deploy(&site, &changed);
    assert!(
        reply.text.contains(r#""deployedProcessDefinitions":{"squares:2:7":{"id":"squares:2:7""#)
    );
    let deployed = reply.json();
    assert_eq!(deployed["warnings"], json!([]));
    let expected = json!({
        "id": "2", "name": "all", "source": "Camunda Modeler", "tenantId": null, "deploymentTime": NOW,
    });
    assert_eq!(site.get(&format!("deployment/{}", id(&deployed))).json(), expected);

    let again = deploy(&site, &changed).json();
    assert_eq!((&again["id"], &again["deployedProcessDefinitions"]), (&json!("2"), &json!(null)));

    let nulls = json!({ "businessKey": null, "variables": null });
    let instance = site.post("process-definition/chore:2:8/start", nulls).json();
    assert_eq!((&instance["ended"], instance.get("variables")), (&json!(false), None));

    let webapps = site.get("/.well-known/camunda-automation-platform/webapps").json();
    let origin = format!("http://{}", site.address);
    let console = webapps["cockpitUrl"].as_str().unwrap().strip_prefix(&origin).unwrap();
    let page = site.get(&format!("{console}process-instance/{}", id(&instance)));
    assert!(page.status == 200 && page.text.contains("usual"), "{page:?}");
}

#[test]
fn an_invalid_model_comes_back_with_its_diagnostics() {
    let site = Site::open();
    let broken = MODELS.replace(r#"targetRef="usual""#, r#"targetRef="nowhere""#);
    let line = 1 + broken.lines().position(|line| line.contains("nowhere")).unwrap();
    let error = deploy(&site, &broken).refused(400, &format!("all.bpmn:{line}:"));
    let message = error["message"].as_str().unwrap();
    assert!(message.starts_with("ENGINE-09005 Could not parse BPMN process."));
    assert!(message.contains("nowhere") && error["type"] == "ParseException");
    assert_eq!(error["details"]["all.bpmn"]["errors"][0]["line"], line);
    assert_eq!(site.get("deployment/count").json(), json!({ "count": 1 }));
}

#[test]
fn what_a_deployment_cannot_honour_is_refused() {
    let site = Site::open();
    let model = ("resource-0", "all.bpmn", MODELS);
    site.deploy(&[("deployment-name", "", "empty")]).refused(400, ".bpmn");
    site.deploy(&[model, ("tenant-id", "", "acme")]).refused(400, "belongs to no tenant");
    site.deploy(&[model, ("deploy-changed-only", "", "yes")])
        .refused(400, "neither true nor false");
}

#[test]
fn without_duplicate_filtering_an_unchanged_file_makes_new_versions() {
    let site = Site::open();
    let model = ("resource-0", "all.bpmn", MODELS);
    let unfiltered = site.deploy(&[model, ("enable-duplicate-filtering", "", "False")]).json();
    assert_eq!(unfiltered["deployedProcessDefinitions"]["squares:2:7"]["versionTag"], "1.2");
    assert_eq!(site.get("process-definition/key/squares/xml").json()["bpmn20Xml"], MODELS);
}
