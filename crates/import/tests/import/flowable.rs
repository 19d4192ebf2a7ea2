use serde_json::json;
use thresher_import::Import;
use thresher_model::Results;

use crate::support::*;

const VARIABLES: &str = r#"<variable source="dish"/><flowable:variable source="drink" target="glass"/>
    <variable sourceExpression="${seat + 1}" target="place"/>"#;

fn aggregated(attributes: &str) -> Import {
    aggregating(attributes, VARIABLES)
}

fn aggregating(attributes: &str, variables: &str) -> Import {
    import(&format!(
        r#"<userTask id="u" flowable:assignee="ann"><multiInstanceLoopCharacteristics flowable:collection="guests" flowable:elementIndexVariable="seat">
           <extensionElements><flowable:variableAggregation target="orders" {attributes}>
             {variables}
           </flowable:variableAggregation></extensionElements></multiInstanceLoopCharacteristics></userTask>"#
    ))
}

#[test]
fn n6_r2_a_plain_aggregation_collects_a_map_for_each_iteration() {
    let process = warned(&aggregated(""), &[]);
    let marker = fan_out(&process, "u");
    let Results::Array { name, items, value: slot, .. } = &marker.results[0] else {
        panic!("{marker:?}")
    };
    assert_eq!(json!([name, items, marker.index]), json!(["orders", ["dish", "drink"], "seat"]));
    assert_eq!(
        value(slot, json!({"dish": "soup", "seat": 0})),
        json!({"dish": "soup", "glass": null, "place": 1})
    );
}

#[test]
fn n6_n2_an_aggregation_by_code_is_refused_and_its_options_are_reported() {
    refused(&aggregated(r#"class="com.example.Sum""#), "unsupported", &["com.example.Sum"]);
    refused(&aggregating("", ""), "unsupported", &["names no variable"]);
    warned(&aggregated(r#"createOverviewVariable="true""#), &["ignored"]);
}

#[test]
fn n6_a_data_object_starts_with_its_typed_value() {
    let object = |kind: &str, text: &str| {
        import(&format!(
            r#"<dataObject id="d" itemSubjectRef="xsd:{kind}"><extensionElements><flowable:value>{text}</flowable:value></extensionElements></dataObject>"#
        ))
    };
    for (kind, text, expected) in
        [("long", "12", json!(12)), ("string", "12", json!("12")), ("boolean", "true", json!(true))]
    {
        assert_eq!(json!(warned(&object(kind, text), &[]).declared().data[0].initial), expected);
    }
    refused(&object("int", "twelve"), "bad-value", &["twelve"]);
}

#[test]
fn n6_workers_inherited_variables_and_form_properties_are_kept() {
    let process = clean(
        r#"<startEvent id="s"><extensionElements><activiti:formProperty id="f" variable="age" type="long" required="true"/></extensionElements></startEvent>
           <serviceTask id="t" flowable:type="external-worker" flowable:topic="print"/>
           <callActivity id="c" calledElement="q" flowable:inheritVariables="true"/>"#,
    );
    assert_eq!(
        (event(&process, "s").form[0].name.as_str(), event(&process, "s").form[0].required),
        ("age", true)
    );
    assert_eq!(fixed(&job(&process, "t").topic), "print");
    assert!(work!(&process, "c", Call).pass_all);
}
