use serde_json::json;
use thresher_model::{FieldKind, Work};

use crate::support::*;

#[test]
fn e2_a_jobs_topic_is_the_declared_one_else_the_operation_else_its_id() {
    let process = clean_with(
        r#"<interface id="i"><operation id="op" name="bake"/></interface>"#,
        r#"<serviceTask id="a" operationRef="tns:op"/><businessRuleTask id="b"/>
           <serviceTask id="c" thresher:topic="oven" thresher:retries="5" thresher:timeout="PT30S"/>"#,
    );
    assert_eq!(fixed(&job(&process, "a").topic), "bake");
    assert!(job(&process, "b").topic.is_none());
    let declared = job(&process, "c");
    assert_eq!((fixed(&declared.topic), declared.attempts), (json!("oven"), Some(5)));
    assert_eq!(declared.timeout, "PT30S".parse().ok());
    refused(&import(r#"<serviceTask id="a" thresher:timeout="soon"/>"#), "bad-value", &["soon"]);
}

#[test]
fn e2_a_script_is_ours_by_its_format_its_delimiters_or_its_result_variable() {
    let cases = [
        (r#"scriptFormat="thresher""#, "n + 1", true),
        (r#"scriptFormat="FEEL""#, "if n = 1 then 2 else 0", true),
        ("", "${n + 1}", true),
        (r#"thresher:resultVariable="m""#, "n + 1", true),
        ("", "n + 1", false),
        (r#"scriptFormat="groovy""#, "println \"${n}\"", false),
    ];
    for (attributes, script, is_ours) in cases {
        let process = clean(&format!(
            r#"<scriptTask id="s" {attributes}><script>{script}</script></scriptTask>"#
        ));
        if is_ours {
            assert_eq!(value(&work!(&process, "s", Script).formula, json!({"n": 1})), 2);
        } else {
            assert_eq!(job(&process, "s").headers.get("script").unwrap().as_str(), Some(script));
        }
    }
    refused(&import(r#"<scriptTask id="s" scriptFormat="thresher"/>"#), "script-missing", &["`s`"]);
}

#[test]
fn e2_a_send_publishes_its_message_unless_it_has_an_implementation() {
    let process = clean_with(
        r#"<message id="m" name="ready"/>"#,
        r###"<sendTask id="plain" messageRef="m" operationRef="op" implementation="##WebService"/>
           <sendTask id="mail" messageRef="m" implementation="smtp"/><sendTask id="bare"/>
           <endEvent id="tell"><messageEventDefinition messageRef="m"/></endEvent>
           <endEvent id="post" thresher:topic="post"><messageEventDefinition/></endEvent>"###,
    );
    assert_eq!(fixed(&work!(&process, "plain", Send).name), "ready");
    assert!(is_job(&process, "mail") && is_job(&process, "bare"));
    assert!(event(&process, "tell").job.is_none() && event(&process, "tell").triggers.len() == 1);
    assert_eq!(fixed(&job(&process, "post").topic), "post");
}

#[test]
fn e4_a_global_task_is_inlined_and_anything_else_is_a_process() {
    let process = clean_with(
        r#"<globalUserTask id="sign"/><globalScriptTask id="sum" scriptLanguage="thresher"><script>1 + 1</script></globalScriptTask>"#,
        r#"<callActivity id="a" calledElement="tns:sign"/><callActivity id="b" calledElement="sum"/>
           <callActivity id="c" calledElement="ext:elsewhere"/><callActivity id="d" calledElement="${kind}Check"/>"#,
    );
    assert!(matches!(activity(&process, "a").work, Work::User(_)));
    assert_eq!(activity(&process, "a").global_task.as_deref(), Some("sign"));
    assert_eq!(fixed(&work!(&process, "b", Script).formula), 2);
    assert_eq!(fixed(&work!(&process, "c", Call).process), "elsewhere");
    assert_eq!(value(&work!(&process, "d", Call).process, json!({"kind": "id"})), "idCheck");
    refused(&import(r#"<callActivity id="a"/>"#), "attribute-missing", &["calledElement"]);
}

#[test]
fn h1_a_human_performer_is_the_assignee_and_potential_owners_are_candidates() {
    let role = |kind: &str, who: &str| {
        format!(
            "<{kind}><resourceAssignmentExpression><formalExpression>{who}</formalExpression></resourceAssignmentExpression></{kind}>"
        )
    };
    let roles = [
        role("humanPerformer", "chef"),
        role("potentialOwner", "${cooks}"),
        role("potentialOwner", "user(ida), group(kitchen)"),
        "<potentialOwner><resourceRef>r</resourceRef></potentialOwner>".to_owned(),
    ];
    let process = clean_with(
        r#"<resource id="r" name="waiters"/>"#,
        &format!(r#"<userTask id="u">{}</userTask>"#, roles.concat()),
    );
    let task = work!(&process, "u", User);
    assert_eq!(
        (value(&task.assignee, json!({"chef": "max"})), fixed(&task.assignee)),
        (json!("max"), json!("chef"))
    );
    let all = |those: &[_]| {
        those.iter().map(|it| value(it, json!({"cooks": ["al"]}))).collect::<Vec<_>>()
    };
    assert_eq!(all(&task.users), [json!(["al"]), json!("ida")]);
    assert_eq!(all(&task.groups), ["kitchen", "waiters"]);
}

#[test]
fn a_user_tasks_outputs_are_its_form() {
    let process = clean_with(
        r#"<itemDefinition id="flag" structureRef="xsd:boolean"/>"#,
        r#"<userTask id="u"><ioSpecification><dataOutput id="ok" itemSubjectRef="flag"/><dataOutput id="why"/>
           <outputSet><optionalOutputRefs>why</optionalOutputRefs></outputSet></ioSpecification></userTask>"#,
    );
    let form: Vec<_> = work!(&process, "u", User)
        .form
        .iter()
        .map(|it| (it.name.as_str(), &it.kind, it.required))
        .collect();
    assert_eq!(form, [("ok", &FieldKind::Boolean, true), ("why", &FieldKind::Any, false)]);
}

#[test]
fn q5_the_language_comes_from_the_text_the_element_or_the_file() {
    let condition = |on_file: &str, on_element: &str, text: &str| {
        let content = format!(
            r#"<process id="p"><dataObject id="d1" name="n"/><task id="a"/><task id="b"/>
               <sequenceFlow sourceRef="a" targetRef="b"><conditionExpression {on_element}>{text}</conditionExpression></sequenceFlow></process>"#
        );
        thresher_import::read(file(&content).replacen('>', &format!(" {on_file}>"), 1).as_bytes())
    };
    let xpath = r#"expressionLanguage="http://www.w3.org/1999/XPath""#;
    for (on_file, on_element, text) in [
        ("", "", "n == 1"),
        ("", "", "bpmn:getDataObject('n') = 1"),
        (xpath, "", "getDataObject('d1') = 1"),
        (xpath, "", "n == 1"),
        (xpath, r#"language="feel""#, "n = 1"),
        ("", r#"language="groovy""#, "${n eq 1}"),
        ("", r#"language="groovy""#, "true"),
        (r#"expressionLanguage="cobol""#, "", "=n = 1"),
    ] {
        let process = warned(&condition(on_file, on_element, text), &[]);
        assert_eq!(
            value(&process.declared().body.flows[0].condition, json!({"n": 1})),
            true,
            "{text}"
        );
    }
    refused(&condition("", r#"language="groovy""#, "n == 1"), "expression-language", &["groovy"]);
    refused(&condition(xpath, "", "//order/@n"), "expression-syntax", &["XPath"]);
    refused(&condition("", "", "=frobnicate(n)"), "expression-function", &["frobnicate"]);
    assert!(report(&condition("", "", "${rules.allow(n)}")).contains("warning[needs-worker]"));
}
