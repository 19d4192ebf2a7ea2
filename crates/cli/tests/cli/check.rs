//! `thresher check`.

use serde_json::json;

use crate::support::Folder;

#[test]
fn the_examples_have_no_fault() {
    let ran = Folder::new().run("thresher check --json examples/*.bpmn").exits(0);
    assert_eq!(ran.json_lines().len(), 6);
    for file in ran.json_lines() {
        assert_eq!(
            (&file["diagnostics"], &file["processes"][0]["deployable"]),
            (&json!([]), &json!(true))
        );
    }
}

#[test]
fn n1_a_fault_is_shown_with_its_line_and_without_colour() {
    let ran = Folder::new().run("thresher check faulty.bpmn").exits(1).says("error[bad-value]");
    let ran = ran
        .says("faulty.bpmn:4:36")
        .says(r#"4 │       <standardLoopCharacteristics loopMaximum="often">"#);
    assert!(!ran.stderr.contains('\x1b'));
    assert_eq!(
        ran.stdout,
        "faulty.bpmn: 1 error, 0 warnings; `broken` cannot run; `sound` can run\n"
    );
}

#[test]
fn json_has_a_line_for_each_file_even_a_missing_one() {
    let ran = Folder::new().run("thresher check --json gone.bpmn faulty.bpmn each.bpmn").exits(1);
    let [gone, faulty, each] = &ran.json_lines()[..] else { panic!("{ran:?}") };
    assert_eq!(gone["diagnostics"][0]["code"], "unreadable");
    assert_eq!((&each["file"], &each["diagnostics"]), (&json!("each.bpmn"), &json!([])));
    assert_eq!(
        faulty["processes"][0],
        json!({"id": "broken", "deployable": false, "executable": true})
    );
    let found = &faulty["diagnostics"][0];
    let told = ["severity", "code", "element", "line", "column"].map(|key| found[key].clone());
    assert_eq!(json!(told), json!(["error", "bad-value", "knead", 4, 36]));
    assert!(found["message"].is_string() && found["help"].is_string());
}

#[test]
fn a_file_of_one_long_line_shows_only_the_part_with_the_fault() {
    let folder = Folder::new();
    folder.write("long.bpmn", folder.read("faulty.bpmn").replace('\n', &"<!--é-->".repeat(9000)));
    let ran =
        folder.run("thresher check long.bpmn").exits(1).says("loopMaximum=\"often\"").says("1 │ …");
    assert!(ran.stderr.len() < 1000, "{ran:?}");
}

#[test]
fn what_is_no_bpmn_gets_a_located_error_that_cannot_steer_the_terminal() {
    let folder = Folder::new();
    for content in [&b""[..], b"\n\n", b"<definitions", b"<a>\x1b[2J</a>", b"\xff\x00\x1b", b"{}"] {
        folder.write("odd.bpmn", content);
        let ran = folder.run("thresher check odd.bpmn").exits(1).says("error[").says("odd.bpmn:");
        assert!(!ran.stderr.contains('\x1b'), "{ran:?}");
    }
}

#[test]
fn n9_an_endless_file_is_refused() {
    Folder::new().run("yes | thresher check -").exits(1).says("file-too-large");
}

#[test]
fn a_report_lists_the_workers_to_write_and_the_forms_to_find() {
    let Some(shared) = thresher_testkit::shared() else { return };
    let report = |application: &str| {
        let folder = shared.join("files/apps").join(application);
        Folder::new().run(&format!("thresher check --report '{}'", folder.display())).stdout
    };
    let invoice = report("camunda-bpm-platform/examples/invoice");
    for line in [
        "Topics to write workers for (2)",
        "[ ] org.camunda.bpm.example.invoice.service.ArchiveInvoiceService",
        "invoice.v1.bpmn ServiceTask_1, invoice.v2.bpmn ServiceTask_1",
        "[ ] embedded:app:forms/approve-invoice.html",
    ] {
        assert!(invoice.contains(line), "{line}: {invoice}");
    }
    assert_eq!(report("hocs-workflow").matches("[ ] bpmnService.createStage").count(), 1);
}
