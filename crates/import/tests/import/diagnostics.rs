use serde_json::json;

use crate::support::*;

#[test]
fn n1_every_fault_of_a_file_is_reported_in_one_pass() {
    insta::assert_snapshot!(report(&thresher_import::read(include_bytes!("models/faults.bpmn"))));
}

#[test]
fn n2_what_is_recognised_and_not_kept_is_reported() {
    let import = thresher_import::read_with(
        include_bytes!("models/left-out.bpmn"),
        thresher_import::Options::default().allow_dropped(true),
    );
    assert!(import.processes()[0].is_deployable());
    insta::assert_snapshot!(report(&import));
}

#[test]
fn n2_layout_lanes_notes_and_unknown_namespaces_need_no_warning() {
    clean_with(
        r#"<collaboration id="c"><participant id="pool" processRef="p"/></collaboration><other:Diagram><other:Shape id="a"/></other:Diagram>"#,
        r#"<laneSet><lane id="l"><flowNodeRef>a</flowNodeRef></lane></laneSet><group id="g"/>
           <task id="a" other:colour="red"><documentation textFormat="text/plain">Hello</documentation>
             <extensionElements><other:note/></extensionElements></task>
           <textAnnotation id="n"><text>Why</text></textAnnotation><association sourceRef="a" targetRef="n"/>"#,
    );
}

#[test]
fn n1_an_error_leaves_the_other_processes_alone() {
    let import = read(
        r#"<message id="m" thresher:key="1 +"/>
           <process id="uses"><receiveTask id="a" messageRef="m"/></process>
           <process id="sound"><task id="b"/></process>
           <process id="clashes"><task id="b"/></process>
           <process id="reaches"><task id="c"/><sequenceFlow sourceRef="c" targetRef="a"/></process>"#,
    );
    let verdicts: Vec<_> =
        import.processes().iter().map(|it| (it.id(), it.is_deployable())).collect();
    assert_eq!(
        verdicts,
        [("uses", false), ("sound", true), ("clashes", false), ("reaches", false)]
    );
    assert_eq!(codes(&import), ["expression-syntax", "duplicate-id", "dangling-reference"]);
}

#[test]
fn n1_a_position_counts_characters_and_points_into_the_expression() {
    let import = import(
        "<scriptTask id=\"größe\" scriptFormat=\"thresher\"><script>\"ü\" + nope(1)</script></scriptTask>",
    );
    let error = refused(&import, "expression-function", &["nope"]);
    let line: String = import
        .source()
        .lines()
        .nth(error.line - 1)
        .unwrap()
        .chars()
        .skip(error.column - 1)
        .collect();
    assert!(
        line.starts_with("nope(") && import.source()[error.span.start..].starts_with("nope("),
        "{line}"
    );
}

#[test]
fn n1_a_diagnostic_serializes_with_stable_keys() {
    let error = refused(&import(r#"<callActivity id="c"/>"#), "attribute-missing", &[]);
    let expected = json!({
        "severity": "error", "code": "attribute-missing", "element": "c", "line": 3, "column": 1,
        "message": "`c` has no calledElement", "help": "Add that attribute.",
    });
    assert_eq!(json!(error), expected);
}

#[test]
fn n8_a_process_that_is_not_executable_has_only_warnings_and_is_not_deployed() {
    let import = read(
        r#"<process id="sketch" isExecutable="false"><callActivity id="a"/></process>
           <process id="whole" isExecutable="false"><task id="b"/></process>"#,
    );
    assert!(!import.has_errors() && codes(&import) == ["attribute-missing"]);
    let read: Vec<_> = import
        .processes()
        .iter()
        .map(|it| (it.is_executable(), it.is_deployable(), it.process().is_some()))
        .collect();
    assert_eq!(read, [(false, false, false), (false, false, true)]);
}
