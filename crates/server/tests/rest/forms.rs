//! Camunda Forms, and their rules for what a client submits.

use serde_json::{Value, json};
use thresher_server::Role::{Administrator, User};

use crate::support::{Client, Site, id, untyped};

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

#[test]
fn a_form_inside_its_model_holds_with_lists_nested_keys_conditions_and_computed_rules() {
    let form = json!({ "id": "inline", "components": [
        { "type": "checklist", "key": "extras", "values": [{ "value": "gift" }, { "value": "fast" }] },
        { "type": "number", "key": "order.count", "validate": { "max": "=stock" } },
        { "type": "checkbox", "key": "agreed", "validate": { "required": true } },
        { "type": "textfield", "key": "reason", "validate": { "required": true }, "conditional": { "hide": "=order.count < 3" } },
    ] });
    let model = format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:zeebe="http://camunda.org/schema/zeebe/1.0">
        <process id="inline"><extensionElements><zeebe:userTaskForm id="f"><![CDATA[{form}]]></zeebe:userTaskForm></extensionElements>
        <userTask id="ask"><extensionElements><zeebe:formDefinition formKey="camunda-forms:bpmn:f"/></extensionElements></userTask>
        <userTask id="wait"/></process></definitions>"#
    );
    let site = Site::open();
    site.deploy(&[("a", "inline.bpmn", &model)]).json();
    let instance = site.start("inline", json!({ "stock": 5 }));
    let task = id(&site.get("task?taskDefinitionKey=ask").list()[0]);
    let submit = |extra, count, agreed| {
        let answers = json!({ "extras": [extra], "order": { "count": count }, "agreed": agreed });
        site.post(&format!("task/{task}/submit-form"), json!({ "variables": untyped(answers) }))
    };
    submit("free", 1, true).refused(400, "`extras`");
    submit("gift", 6, true).refused(400, "at most 5");
    submit("gift", 1, false).refused(400, "`agreed`");
    submit("gift", 4, true).refused(400, "`reason` is required");
    submit("gift", 2, true).done();
    assert_eq!(site.variable(&instance, "agreed"), true);
}

/// A task and a fan-out of one, side by side, that ask ann for these components.
fn asking_twice(components: Value) -> (Site, [Client; 2]) {
    let form = json!({ "id": "inline", "components": components });
    let model = format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:zeebe="http://camunda.org/schema/zeebe/1.0">
        <process id="inline"><extensionElements><zeebe:userTaskForm id="f"><![CDATA[{form}]]></zeebe:userTaskForm></extensionElements>
        <userTask id="ask"><extensionElements><zeebe:formDefinition formKey="camunda-forms:bpmn:f"/>
        <zeebe:assignmentDefinition assignee="ann"/></extensionElements></userTask>
        <userTask id="poll"><extensionElements><zeebe:formDefinition formKey="camunda-forms:bpmn:f"/>
        <zeebe:assignmentDefinition assignee="ann"/></extensionElements>
        <multiInstanceLoopCharacteristics><loopCardinality>1</loopCardinality></multiInstanceLoopCharacteristics></userTask>
        </process></definitions>"#
    );
    let (site, clients) = Site::guarded([("root", Administrator, &[]), ("ann", User, &[])]);
    clients[0].deploy(&[("a", "inline.bpmn", &model)]).json();
    (site, clients)
}

fn task_at(client: &Client, element: &str) -> String {
    format!("task/{}", id(&client.get(&format!("task?taskDefinitionKey={element}")).list()[0]))
}

#[test]
fn y5_what_a_condition_hides_is_neither_shown_nor_guessed() {
    let hidden =
        |key| json!({ "type": "number", "key": key, "conditional": { "hide": "=not(hr)" } });
    let name = json!({ "type": "textfield", "key": "person.name" });
    let list = json!({ "type": "dynamiclist", "path": "rows", "components": [hidden("pay")] });
    let (_site, [root, ann]) =
        asking_twice(json!([hidden("salary"), hidden("person.pay"), name, list]));
    let variables = |hr| json!({ "hr": hr, "salary": 90, "person": { "name": "Z", "pay": 77 }, "rows": [{ "pay": 1 }] });
    let instance = root.start("inline", variables(false));
    let task = task_at(&ann, "ask");
    assert!(!ann.get(&format!("{task}/variables")).text.contains("pay"));
    assert_eq!(ann.get("task?processVariables=salary_gt_80").list().len(), 0);
    let complete = |person| {
        ann.post(
            &format!("{task}/complete"),
            json!({ "variables": untyped(json!({ "person": person })) }),
        )
    };
    for guess in [77, 78] {
        complete(json!({ "name": "Y", "pay": guess }))
            .refused(400, "`person.pay` cannot be changed");
    }
    complete(json!({ "name": "Y" })).done();
    assert!(root.get(&format!("process-instance/{instance}/variables/person")).text.contains("77"));
    root.start("inline", variables(true));
    assert_eq!(ann.get("task?processVariables=salary_gt_80").list().len(), 2);
}

#[test]
fn y5_the_rows_of_a_list_and_the_variables_of_rules_are_guarded() {
    let (_site, [root, ann]) =
        asking_twice(json!([{ "type": "dynamiclist", "path": "rows", "components": [
        { "type": "number", "key": "count", "validate": { "max": "=stock" } },
        { "type": "number", "key": "price", "readonly": true },
    ] }]));
    let rows = json!([{ "count": 1, "price": 10 }, { "count": 1, "price": 20 }]);
    let instance = root.start("inline", json!({ "stock": 5, "rows": rows }));
    let complete = |element, answers| {
        let path = format!("{}/complete", task_at(&ann, element));
        ann.post(&path, json!({ "variables": untyped(answers) }))
    };
    let with_row =
        |count, price| complete("ask", json!({ "rows": [{ "count": count, "price": price }] }));
    with_row(500, 10).refused(400, "row 1 whose `count` must be at most 5");
    with_row(2, 0).refused(400, "row 1 whose `price` cannot be changed");
    with_row(2, 20).done();
    let stored = root.get(&format!("process-instance/{instance}/variables/rows")).json();
    assert_eq!(stored["value"], json!([{ "count": 2, "price": 20 }]));
    complete("poll", json!({ "stock": 999 })).refused(400, "`stock` be changed");
    complete("poll", json!({ "stock": 5, "rows": stored["value"] })).done();
}
