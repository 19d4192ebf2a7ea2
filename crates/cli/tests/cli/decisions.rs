//! `decide`, and DMN files in `check`, `run` and `test`.

use serde_json::json;

use crate::support::Folder;

const DECIDE: &str = "thresher decide examples/discount.dmn";

#[test]
fn an_item_that_fails_keeps_its_line_and_fails_the_command() {
    let folder = Folder::new();
    folder.write("tiers.jsonl", "\"gold\"\n\"tin\"\n\"basic\"\n");
    let ran = folder.run(&format!("{DECIDE} --var total=100 --items tier=tiers.jsonl"));
    let lines = ran.exits(1).says("1 item failed; the first is item 2").json_lines();
    assert_eq!(
        [&lines[0], &lines[2]],
        [&json!({"result": 5, "rules": [3]}), &json!({"result": 2.5, "rules": [2]})]
    );
    assert!(lines[1]["error"].as_str().unwrap().contains("`tin` is not among its values"));
    folder.run(&format!("{DECIDE} --items tiers.jsonl")).refuses("item 1 is text and no object");
    folder.run(&format!("{DECIDE} --decision fee")).refuses("no decision `fee`, only `discount`");
    folder.run("thresher decide examples/invoice.bpmn").refuses("none of the files is DMN");
}

#[test]
fn a_fault_is_located_by_check_and_refused_by_run() {
    let folder = Folder::new();
    folder.write("bad.dmn", folder.read("examples/discount.dmn").replace("&gt;= 500", "&gt;= "));
    let line = folder.run("thresher check --json bad.dmn").exits(1).json();
    assert_eq!(
        (&line["decisions"], &line["diagnostics"][0]["line"]),
        (&json!(["discount"]), &json!(31))
    );
    folder.run("thresher run examples/discounts.bpmn bad.dmn").refuses("bad.dmn has errors");
}

#[test]
fn each_test_case_is_a_line_and_a_damaged_file_fails() {
    let folder = Folder::new();
    let tests = folder.read("examples/discount.test.xml");
    folder.write("examples/wrong.xml", tests.replace(">5<", ">6<"));
    folder.write("examples/cut.xml", &tests[..tests.len() - 20]);
    let files = "examples/cut.xml examples/discount.test.xml examples/wrong.xml";
    let lines = folder.run(&format!("thresher test --json {files}")).exits(1).json_lines();
    assert_eq!(lines.iter().map(|line| &line["passed"]).collect::<Vec<_>>(), [false, true, false]);
    assert_eq!(lines[2]["message"], "`Discount` is 5, and should be 6");
}

#[test]
fn camundas_quickstart_and_invoice_need_no_worker_for_their_decisions() {
    let Some(apps) = thresher_testkit::shared().map(|it| it.join("files/apps")) else { return };
    let quickstart = apps.join("camunda-get-started-quickstart").display().to_string();
    let run = format!(
        "thresher run {quickstart}/bpmn/payment.bpmn {quickstart}/dmn/approvepayment.dmn --exec charge-card=true"
    );
    for (item, is_approved) in [("item-xyz", true), ("other", false)] {
        let ran = Folder::new().run(&format!("{run} --var amount=1200 --var item={item}"));
        assert_eq!(ran.result("approved"), is_approved);
    }

    let invoice = apps.join("camunda-bpm-platform/examples/invoice").display().to_string();
    let run =
        format!("thresher run {invoice}/invoice.v2.bpmn {invoice}/invoiceBusinessDecisions.dmn");
    let ran = Folder::new()
        .run(&format!("{run} --var amount=30 --var invoiceCategory=Misc"))
        .exits(3)
        .json();
    assert_eq!(ran["variables"]["approverGroups"], json!(["accounting", "sales"]));
    assert_eq!(ran["waiting"], json!({ "approveInvoice": 1 }));
}
