use serde_json::json;
use thresher_data_plane::{Map, Value};
use thresher_model::{FieldKind, Trigger};

use crate::support::*;

#[test]
fn n6_all_four_namespaces_give_a_collection_and_an_element() {
    for vendor in ["camunda", "operaton", "flowable", "activiti"] {
        for collection in ["guests", "${guests}"] {
            let process = clean(&format!(
                r#"<userTask id="u" {vendor}:assignee="${{guest}}"><multiInstanceLoopCharacteristics
                   {vendor}:collection="{collection}" {vendor}:elementVariable="guest"/></userTask>"#
            ));
            let marker = fan_out(&process, "u");
            assert_eq!(value(&marker.collection, json!({"guests": ["jo"]})), json!(["jo"]));
            assert_eq!(marker.item.as_deref(), Some("guest"));
            assert_eq!(value(&work!(&process, "u", User).assignee, json!({"guest": "jo"})), "jo");
        }
    }
}

#[test]
fn n6_a_reference_may_be_a_variables_name_and_half_a_pair_is_no_error() {
    let marked = |inside: &str| {
        import(&format!(
            r#"<userTask id="guests" camunda:assignee="jo"><multiInstanceLoopCharacteristics>{inside}</multiInstanceLoopCharacteristics></userTask>"#
        ))
    };
    let input = "<loopDataInputRef>guests</loopDataInputRef>";
    let output = "<loopDataOutputRef>replies</loopDataOutputRef>";
    let process =
        warned(&marked(&format!(r#"{input}{output}<outputDataItem name="reply"/>"#)), &[]);
    let marker = fan_out(&process, "guests");
    assert_eq!(marker.collection.as_ref().unwrap().as_variable().unwrap(), "guests");
    assert_eq!((marker.item.as_deref(), marker.results[0].name().as_str()), (None, "replies"));
    warned(&marked(&format!("{input}{output}")), &["ignored"]);
    warned(
        &marked(r#"<loopCardinality>2</loopCardinality><inputDataItem name="x"/>"#),
        &["ignored"],
    );
}

#[test]
fn n6_e2_an_implementation_names_the_topic() {
    for (attributes, topic) in [
        (r#"camunda:type="external" camunda:topic="ship""#, "ship"),
        (r#"camunda:type="mail""#, "mail"),
        (r#"camunda:class="com.example.Ship""#, "com.example.Ship"),
        (r#"camunda:delegateExpression="${shipper}""#, "shipper"),
        (r#"camunda:decisionRef="route""#, "route"),
    ] {
        let process = clean(&format!(r#"<serviceTask id="t" {attributes}/>"#));
        assert_eq!(fixed(&job(&process, "t").topic), topic);
    }
}

#[test]
fn n6_q3_an_expression_is_evaluated_unless_it_calls_a_bean() {
    let process = clean(
        r#"<serviceTask id="add" camunda:expression="${a + 1}" camunda:resultVariable="b"/>
           <serviceTask id="bean" camunda:expression="${shop.ship(a)}"/>
           <endEvent id="set"><messageEventDefinition camunda:expression="${execution.setVariable('a', 2)}"/></endEvent>"#,
    );
    let script = work!(&process, "add", Script);
    assert_eq!(
        (value(&script.formula, json!({"a": 1})), script.result.as_deref()),
        (json!(2), Some("b"))
    );
    assert_eq!(job(&process, "bean").headers.get("expression"), Some(&"${shop.ship(a)}".into()));
    assert!(work!(&process, "set", Script).formula.is_assignment());
}

#[test]
fn n6_e3_retry_cycles_fields_and_properties_configure_the_job() {
    let with = |cycle: &str| {
        import(&format!(
            r#"<serviceTask id="t" camunda:type="external" camunda:topic="x" camunda:taskPriority="7"><extensionElements>
               <camunda:failedJobRetryTimeCycle>{cycle}</camunda:failedJobRetryTimeCycle>
               <camunda:field name="to"><camunda:expression>${{who}}</camunda:expression></camunda:field>
               <camunda:properties><camunda:property name="tier" value="gold"/></camunda:properties></extensionElements></serviceTask>"#
        ))
    };
    for (cycle, attempts, pauses) in
        [("R5/PT1M", 5, vec!["PT1M"]), ("PT1M, PT9M", 3, vec!["PT1M", "PT9M"])]
    {
        let process = warned(&with(cycle), &[]);
        let read = job(&process, "t");
        assert_eq!((read.attempts, read.priority), (Some(attempts), 7));
        assert_eq!(read.backoff, pauses.iter().map(|it| it.parse().unwrap()).collect::<Vec<_>>());
        assert_eq!(read.headers.get("tier"), Some(&"gold".into()));
        assert_eq!(shown(&activity(&process, "t").io.inputs), ["to ?= ${who}"]);
    }
    assert!(job(&warned(&with("${cycle}"), &[]), "t").computed_attempts.is_some());
    warned(&with("often"), &["ignored"]);
}

#[test]
fn n6_parameters_are_text_lists_maps_and_scripts() {
    let process = clean(
        r#"<task id="t"><extensionElements><camunda:inputOutput>
             <camunda:inputParameter name="plain">=as written</camunda:inputParameter>
             <camunda:inputParameter name="nothing"/>
             <camunda:inputParameter name="sum"><camunda:script scriptFormat="feel">n + 1</camunda:script></camunda:inputParameter>
             <camunda:inputParameter name="nested"><camunda:map>
               <camunda:entry key="fixed"><camunda:list><camunda:value>no. ${n}</camunda:value><camunda:list/></camunda:list></camunda:entry>
               <camunda:entry key="${plain}"><camunda:map><camunda:entry key="k${n}">${sum}</camunda:entry></camunda:map></camunda:entry>
             </camunda:map></camunda:inputParameter>
             <camunda:outputParameter name="out">${sum}</camunda:outputParameter>
           </camunda:inputOutput></extensionElements></task>"#,
    );
    let (io, mut frame) = (&activity(&process, "t").io, Map::from_iter([("n", 1)]));
    for input in &io.inputs {
        frame.insert(input.target.clone(), input.source.evaluate(&frame).unwrap());
    }
    let nested = json!({"fixed": ["no. 1", []], "=as written": {"k1": 2}});
    assert_eq!(
        json!(Value::from(frame)),
        json!({"n": 1, "plain": "=as written", "nothing": null, "sum": 2, "nested": nested})
    );
    assert_eq!((shown(&io.outputs), io.confined), (vec!["out = ${sum}".to_owned()], false));
}

#[test]
fn n6_e4_a_call_passes_and_takes_what_is_listed_and_may_pin_a_version() {
    let process = clean(
        r#"<callActivity id="c" calledElement="q" camunda:calledElementBinding="version" camunda:calledElementVersion="3"><extensionElements>
             <camunda:in source="a b" target="x"/><camunda:in sourceExpression="${a + 1}" target="y"/>
             <camunda:out variables="all"/><camunda:out source="z" target="c"/></extensionElements></callActivity>"#,
    );
    let call = work!(&process, "c", Call);
    assert_eq!(shown(&call.passed), ["x = a b", "y = ${a + 1}"]);
    assert_eq!(shown(&call.taken), ["c = z"]);
    assert_eq!(
        (call.version, call.pass_all, call.take_all, call.take_on_error),
        (Some(3), false, true, true)
    );
}

#[test]
fn n6_h1_candidates_and_form_fields_are_kept() {
    let process = clean(
        r#"<userTask id="u" name="Call ${who}" camunda:candidateUsers="al, bo" camunda:candidateGroups="${team}"><extensionElements><camunda:formData>
             <camunda:formField id="size" label="Size" type="enum" defaultValue="s"><camunda:value id="s" name="Small"/>
               <camunda:validation><camunda:constraint name="required"/></camunda:validation></camunda:formField>
           </camunda:formData></extensionElements></userTask>"#,
    );
    let (task, variables) = (work!(&process, "u", User), json!({"team": "ops", "who": "Jo"}));
    let read = [&task.users[0], &task.groups[0], task.title.as_ref().unwrap()]
        .map(|it| value(it, variables.clone()));
    assert_eq!(read, ["al, bo", "ops", "Call Jo"]);
    let field = &task.form[0];
    assert_eq!(
        (field.name.as_str(), field.required, field.default.as_deref()),
        ("size", true, Some("s"))
    );
    assert_eq!(field.kind, FieldKind::Choice(vec![("s".into(), "Small".into())]));
}

#[test]
fn n6_e6_errors_carry_a_message_and_catches_name_their_variables() {
    let process = clean_with(
        r#"<error id="err" errorCode="E1" camunda:errorMessage="no ${part}"/>"#,
        r#"<subProcess id="s"><endEvent id="throw"><errorEventDefinition errorRef="err"/></endEvent></subProcess>
           <boundaryEvent id="catch" attachedToRef="s">
             <errorEventDefinition errorRef="err" camunda:errorCodeVariable="code" camunda:errorMessageVariable="why"/></boundaryEvent>"#,
    );
    let [Trigger::Error(throw), Trigger::Error(catch)] =
        ["throw", "catch"].map(|id| &event(&process, id).triggers[0])
    else {
        panic!("no errors")
    };
    assert_eq!(value(&throw.message, json!({"part": "lid"})), "no lid");
    assert_eq!(
        (catch.code_variable.as_deref(), catch.message_variable.as_deref()),
        (Some("code"), Some("why"))
    );
}
