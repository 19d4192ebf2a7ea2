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

/// Has ann complete the plain task of a new instance with each of the answers, all of which are
/// refused for their causes.
fn refuses(components: Value, variables: Value, cases: &[(Value, &str)]) -> (Site, [Client; 2]) {
    let (site, [root, ann]) = asking_twice(components);
    root.start("inline", variables);
    let path = format!("{}/complete", task_at(&ann, "ask"));
    for (answers, cause) in cases {
        ann.post(&path, json!({ "variables": untyped(answers.clone()) })).refused(400, cause);
    }
    (site, [root, ann])
}

#[test]
fn y5_a_draft_neither_swallows_the_answer_nor_is_lost() {
    let required =
        |key| json!({ "type": "textfield", "key": key, "validate": { "required": true } });
    let (_site, [root, ann]) = asking_twice(json!([required("verdict"), required("reason")]));
    let instance = root.start("inline", json!({ "reason": "old" }));
    let task = task_at(&ann, "ask");
    let drafts = untyped(json!({ "verdict": "yes", "reason": "new", "scratch": 1 }));
    ann.post(&format!("{task}/localVariables"), json!({ "modifications": drafts })).done();
    let answers = untyped(json!({ "verdict": "no" }));
    ann.post(&format!("{task}/complete"), json!({ "variables": answers })).done();
    let stored = root.get(&format!("process-instance/{instance}/variables")).json();
    let values = ["verdict", "reason", "scratch"].map(|name| stored[name]["value"].clone());
    assert_eq!(values, [json!("no"), json!("new"), json!(null)]);
}

#[test]
fn y5_neither_a_transient_value_nor_an_error_gets_past_a_field() {
    let choice = json!([{ "type": "select", "key": "verdict", "values": [{ "value": "yes" }] }]);
    let (_site, [_, ann]) = refuses(choice, json!({}), &[]);
    let task = task_at(&ann, "ask");
    let transient = json!({ "verdict": { "value": "yes", "valueInfo": { "transient": true } } });
    ann.post(&format!("{task}/complete"), json!({ "variables": transient }))
        .refused(400, "cannot be transient");
    let error = json!({ "errorCode": "x", "variables": untyped(json!({ "verdict": "root" })) });
    ann.post(&format!("{task}/bpmnError"), error).refused(400, "takes no such value");
}

#[test]
fn y5_a_condition_is_decided_by_what_no_answer_can_change() {
    let hidden_if = |key, condition, required| json!({ "type": "number", "key": key, "conditional": { "hide": condition }, "validate": { "required": required } });
    let components = json!([
        { "type": "number", "key": "amount", "readonly": true },
        { "type": "checkbox", "key": "ok" },
        hidden_if("salary", "=amount < 1000", false),
        hidden_if("bonus", "=salary > 10", false),
        hidden_if("why", "=ok and risk < 3", true),
    ]);
    let variables = json!({ "amount": 5, "salary": 90_000, "bonus": 7777, "risk": 9 });
    let cases = [
        (json!({ "salary": 1 }), "`salary` cannot be changed"),
        (json!({ "ok": true, "risk": 1 }), "`why` is required"),
    ];
    let (_site, [_, ann]) = refuses(components, variables, &cases);
    let shown = ann.get(&format!("{}/variables", task_at(&ann, "ask"))).text;
    assert!(!shown.contains("90000") && !shown.contains("7777"), "{shown}");
}

#[test]
fn y5_a_rule_that_cannot_be_applied_takes_no_answer_and_old_values_meet_the_rules_too() {
    let at_most = |key, max| json!({ "type": "number", "key": key, "validate": { "max": max } });
    let components = json!([
        at_most("a", "=as_text"),
        at_most("b", "=missing"),
        at_most("c", "=nothing"),
        at_most("old", "10"),
        { "type": "select", "key": "pick", "valuesKey": "options" },
        { "type": "textfield", "key": "code", "validate": { "pattern": "^(?!0)" } },
        { "type": "textfield", "key": "short", "validate": { "maxLength": 2 } },
        { "type": "datetime", "subtype": "datetime", "key": "when" },
        { "type": "datetime", "subtype": "time", "key": "hour" },
    ]);
    let variables = json!({ "as_text": "100", "nothing": null, "options": [], "old": 500 });
    let cases = [
        (json!({ "a": 101 }), "at most 100"),
        (json!({ "b": 1 }), "`=missing`, which is no number"),
        (json!({ "pick": "root" }), "nothing to choose from"),
        (json!({ "code": "1" }), "cannot be checked"),
        (json!({ "short": "     " }), "at most 2 characters"),
        (json!({ "short": [] }), "takes no such value"),
        (json!({ "when": "banana" }), "takes a time like"),
        (json!({}), "`old` must be at most 10"),
    ];
    let (_site, [_, ann]) = refuses(components, variables, &cases);
    let answers =
        json!({ "c": 9999, "old": 10, "when": "2030-03-01T14:30+01:00", "hour": "14:30" });
    let path = format!("{}/complete", task_at(&ann, "ask"));
    ann.post(&path, json!({ "variables": untyped(answers) })).done();
}

#[test]
fn y5_a_list_with_fixed_rows_keeps_them_and_their_read_only_values() {
    let list = json!([{ "type": "dynamiclist", "path": "lines", "allowAddRemove": false, "components": [
        { "type": "number", "key": "price", "readonly": true },
        { "type": "checkbox", "key": "ok" },
    ] }]);
    let lines = json!({ "lines": [{ "price": 5 }, { "price": 7 }] });
    let cases = [
        (json!({ "lines": null }), "rows added or removed"),
        (json!({ "lines": [{ "price": 5 }] }), "rows added or removed"),
        (json!({ "lines": [{ "price": 7 }, { "price": 5 }] }), "cannot be changed"),
    ];
    let (_site, [_, ann]) = refuses(list, lines, &cases);
    let task = task_at(&ann, "ask");
    ann.send("DELETE", &format!("{task}/variables/lines"), "").refused(400, "`lines` be changed");
    let answers = untyped(json!({ "lines": [{ "ok": true }, { "ok": false }] }));
    ann.post(&format!("{task}/complete"), json!({ "variables": answers })).done();
    let stored = ann.get(&format!("{}/variables/lines", task_at(&ann, "poll"))).json();
    assert_eq!(stored["value"], json!([{ "ok": true, "price": 5 }, { "ok": false, "price": 7 }]));
}

fn computed(key: &str, formula: &str) -> Value {
    json!({ "type": "expression", "key": key, "expression": formula })
}

fn complete(client: &Client, answers: Value) {
    let path = format!("{}/complete", task_at(client, "ask"));
    client.post(&path, json!({ "variables": untyped(answers) })).done();
}

#[test]
fn y5_bounds_and_choices_may_depend_on_other_answers_and_on_a_row_s_own_values() {
    let components = json!([
        { "type": "number", "key": "low" },
        { "type": "number", "key": "high", "validate": { "min": "=low" } },
        { "type": "textfield", "key": "country" },
        { "type": "select", "key": "city",
          "valuesExpression": r#"=if country = "de" then ["Bonn"] else ["Lyon"]"# },
        { "type": "dynamiclist", "path": "lines", "allowAddRemove": false, "components": [
            { "type": "number", "key": "ordered", "readonly": true },
            { "type": "number", "key": "sent", "validate": { "max": "=this.ordered", "min": "=low" } },
        ] },
    ]);
    let lines = json!({ "lines": [{ "ordered": 5 }, { "ordered": 7 }] });
    let cases = [
        (json!({ "low": 3, "high": 2 }), "`high` must be at least 3"),
        (json!({ "country": "de", "city": "Lyon" }), "not among its choices (Bonn)"),
        (
            json!({ "lines": [{ "sent": 6 }, { "sent": 6 }] }),
            "row 1 whose `sent` must be at most 5",
        ),
        (json!({ "low": 2, "lines": [{}, { "sent": 1 }] }), "must be at least 2"),
        (json!({ "low": 2, "lines": [{}, { "sent": 1, "low": 0 }] }), "`low` cannot be changed"),
    ];
    let (_site, [_, ann]) = refuses(components, lines, &cases);
    let answers = json!({ "high": 2, "country": "de", "city": "Bonn", "lines": [{ "sent": 5 }, { "sent": 7 }] });
    complete(&ann, answers);
}

#[test]
fn y5_the_server_computes_a_form_s_expressions_and_conditions_see_them_and_defaults() {
    let required_unless = |key, condition| json!({ "type": "textfield", "key": key, "conditional": { "hide": condition }, "validate": { "required": true } });
    let components = json!([
        { "type": "number", "key": "price", "readonly": true, "defaultValue": 10 },
        { "type": "number", "key": "count" },
        computed("total", "=price * count"),
        required_unless("why", "=total < 100"),
        required_unless("never", "=price = 10"),
        { "type": "datetime", "subtype": "datetime", "key": "when" },
    ]);
    let cases = [
        (json!({ "count": 20, "total": 1 }), "`why` is required"),
        (json!({ "count": 2, "when": "14:30" }), "takes a time like"),
    ];
    let (_site, [_, ann]) = refuses(components, json!({}), &cases);
    let answers = json!({ "count": 2, "total": 1 });
    complete(&ann, answers);
    let total = ann.get(&format!("{}/variables/total", task_at(&ann, "poll"))).json();
    assert_eq!(total["value"], 20);
}

#[test]
fn y5_a_computed_value_is_never_the_client_s() {
    let components = json!([
        computed("bill.gross", "=bill.net * 2"),
        computed("bill.net", "=sum(prices) * count"),
        computed("round", "=round + 1"),
        { "type": "number", "key": "count" },
        { "type": "checkbox", "key": "member" },
        { "type": "group", "conditional": { "hide": "=not(member)" },
          "components": [computed("discount", "=10")] },
    ]);
    // So many prices are kept in pages.
    let variables = json!({ "prices": vec![1; 20_000], "round": 1, "discount": 0 });
    let (_site, [_, ann]) = refuses(components, variables, &[]);
    let answers = json!({ "count": 3, "member": false, "bill": { "net": 1 }, "discount": 99 });
    complete(&ann, answers);
    let stored = |name| {
        ann.get(&format!("{}/variables/{name}", task_at(&ann, "poll"))).json()["value"].take()
    };
    let expected = [json!({ "gross": 120_000, "net": 60_000 }), json!(2), json!(0)];
    assert_eq!(["bill", "round", "discount"].map(stored), expected);
}

#[test]
fn y5_a_row_s_rules_read_the_row_that_was_shown() {
    for bound in ["=this.stock", "=stock"] {
        let components = json!([{ "type": "dynamiclist", "path": "lines", "components": [
            { "type": "textfield", "key": "article", "readonly": true },
            { "type": "number", "key": "count", "validate": { "max": bound } },
        ] }]);
        let lines = json!([{ "article": "a", "stock": 3 }, { "article": "b", "stock": 8 }]);
        let cases = [
            (json!({ "lines": [{ "article": "a", "count": 9, "stock": 9 }] }), "cannot be changed"),
            (json!({ "lines": [{ "article": "a", "count": 4, "stock": 3 }] }), "at most 3"),
            (json!({ "lines": [{ "article": "b", "count": 9 }] }), "at most 8"),
        ];
        let (_site, [_, ann]) = refuses(components, json!({ "lines": lines }), &cases);
        let answers = json!({ "lines": [{ "article": "b", "count": 8 }] });
        complete(&ann, answers);
        let stored = ann.get(&format!("{}/variables/lines", task_at(&ann, "poll"))).json();
        assert_eq!(stored["value"], json!([{ "article": "b", "count": 8, "stock": 8 }]));
    }
}

#[test]
fn y5_dependent_rules_hold_for_a_skipped_field_and_for_an_error() {
    let components = json!([
        { "type": "number", "key": "low" },
        { "type": "number", "key": "high", "validate": { "min": "=low" },
          "conditional": { "hide": "=low > 5" } },
    ]);
    let cases = [(json!({ "low": 6, "high": 2 }), "`high` must be at least 6")];
    let (_site, [_, ann]) = refuses(components, json!({}), &cases);
    let error = json!({ "errorCode": "x", "variables": untyped(json!({ "low": 3, "high": 2 })) });
    ann.post(&format!("{}/bpmnError", task_at(&ann, "ask")), error).refused(400, "at least 3");
}

#[test]
fn y5_a_row_s_computed_values_are_never_the_client_s() {
    let components = json!([{ "type": "dynamiclist", "path": "lines", "components": [
        computed("gross", "=this.net * 2"),
        computed("net", "=count * 10"),
        { "type": "group", "conditional": { "hide": "=count < 5" },
          "components": [computed("discount", "=1")] },
        { "type": "number", "key": "count" },
    ] }]);
    let (_site, [_, ann]) = refuses(components, json!({}), &[]);
    let answers = json!({ "lines": [{ "count": 3, "net": 1, "discount": 99 }] });
    complete(&ann, answers);
    let stored = ann.get(&format!("{}/variables/lines", task_at(&ann, "poll"))).json();
    assert_eq!(stored["value"], json!([{ "count": 3, "net": 30, "gross": 60, "discount": null }]));
}

#[test]
fn y5_a_total_reads_computed_rows_whoever_completes_the_task() {
    let components = json!([
        computed("total", "=sum(lines.amount)"),
        computed("rate", "=2"),
        { "type": "dynamiclist", "path": "lines", "components": [
            { "type": "number", "key": "count" },
            computed("amount", "=this.count * rate"),
        ] },
    ]);
    for caller in 0..2 {
        let (_site, clients) = refuses(components.clone(), json!({}), &[]);
        let answers = json!({ "lines": [{ "count": 3, "amount": 1 }, { "count": 4 }] });
        complete(&clients[caller], answers);
        let stored = clients[1].get(&format!("{}/variables", task_at(&clients[1], "poll"))).json();
        let lines = json!([{ "count": 3, "amount": 6 }, { "count": 4, "amount": 8 }]);
        assert_eq!([&stored["total"]["value"], &stored["lines"]["value"]], [&json!(14), &lines]);
    }
}

#[test]
fn v1_a_form_s_numbers_keep_their_digits() {
    let site = Site::open();
    let form = r#"{ "id": "purchase", "components": [
        { "type": "number", "key": "fee", "defaultValue": 19.90 },
        { "type": "number", "key": "sum", "validate": { "max": 12345678901234567.891 } } ] }"#;
    let model = include_str!("../console/models/purchase.bpmn");
    site.deploy(&[("a", "purchase.bpmn", model), ("b", "purchase.form", form)]).json();
    let process = "process-definition/key/purchase";
    assert!(site.get(&format!("{process}/form-variables")).text.contains("19.90"));
    let answers = r#"{ "variables": { "sum": { "value": 12345678901234567.892 } } }"#;
    site.send("POST", &format!("{process}/submit-form"), answers)
        .refused(400, "at most 12345678901234567.891");
}
