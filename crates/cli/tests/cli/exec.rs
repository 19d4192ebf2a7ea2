//! `--exec`: what a command gets, and what it may do wrong.

use serde_json::json;

use crate::support::{Folder, has};

pub(crate) const ECHO: &str = r#"--exec 'work=echo "{\"result\": $THRESHER_ORDINAL}"'"#;

/// The incident of a fan-out of one.
fn incident(command: &str, options: &str) -> String {
    let run = format!("thresher run each.bpmn --var items=[1] --exec 'work={command}' {options}");
    Folder::new().run(&run).exits(3).json()["incidents"][0]["message"].as_str().unwrap().to_owned()
}

#[test]
fn r2_checksums_of_real_files_match_sha256sum_in_order() {
    let Some(shared) = thresher_testkit::shared().filter(|_| has(&["jq", "sha256sum"])) else {
        return;
    };
    let folder = Folder::new();
    std::os::unix::fs::symlink(shared.join("files/miwg"), folder.path("miwg")).unwrap();
    folder.run("find miwg/ -type f >files && jq -R . files >files.jsonl").exits(0);
    let expected = folder.run(r"tr '\n' '\0' <files | xargs -0 sha256sum").exits(0).stdout;
    let expected: Vec<_> = expected.lines().map(|line| &line[..64]).collect();
    assert!(expected.len() > 300);
    let run = "thresher run examples/checksums.bpmn --items files=files.jsonl --jobs 4";
    let ran = folder.run(&format!("{run} --exec checksum=examples/checksum.sh"));
    assert_eq!(ran.result("sums"), json!(expected));
}

#[test]
fn a_command_gets_its_data_on_standard_input_and_never_as_code() {
    let (folder, item) = (Folder::new(), "$(touch pasted); `touch pasted` '\"\n");
    folder.write("in.json", json!({"items": ["first", item], "other": [7]}).to_string());
    let command = r#"read -r line; printf '{"result": ["%s", %s]}' "$THRESHER_JOB_ID" "$line""#;
    folder.write("work.sh", command);
    let results = folder
        .run("thresher run each.bpmn --input in.json --exec 'labour=sh work.sh'")
        .result("results");
    let seen = &results[1][1];
    assert_eq!(json!([seen["item"], seen["loopCounter"], seen["other"]]), json!([item, 1, [7]]));
    assert_eq!(seen.get("items"), None);
    assert_ne!(results[0][0], results[1][0]);
    assert!(!folder.path("pasted").exists());
}

#[test]
fn a_command_may_ignore_a_large_input() {
    let folder = Folder::new();
    folder.write("in.json", json!({"items": ["x".repeat(1 << 20)]}).to_string());
    let run = "thresher run each.bpmn --input in.json";
    assert_eq!(folder.run(&format!("{run} {ECHO}")).result("results"), json!([0]));
    let echo = r#"--exec 'work=sed "s/^{/{\"result\": 1, /"'"#;
    assert_eq!(folder.run(&format!("{run} {echo}")).result("item"), json!(null));
}

#[test]
fn u7_a_missing_result_is_an_incident_and_null_is_a_result() {
    assert!(
        incident("false | cat", "").contains("collects `result`, but the command gave nothing")
    );
    assert!(incident(r#"echo {\"reslut\":1}"#, "").contains("gave `reslut`"));
    let run = r#"thresher run each.bpmn --var items=[1] --exec 'work=echo {\"result\":null}'"#;
    assert_eq!(Folder::new().run(run).result("results"), json!([null]));
}

#[test]
fn u7_a_result_is_missing_through_an_output_mapping_too() {
    let (folder, run) = (Folder::new(), "thresher run mapped.bpmn --var items=[1] --exec");
    folder.run(&format!("{run} work=true")).exits(3).says("the task collects `response`");
    let answer = r#"'work=echo "{\"response\": {\"body\": 7}}"'"#;
    assert_eq!(folder.run(&format!("{run} {answer}")).result("results"), json!([7]));
}

#[test]
fn u7_a_list_under_the_wrong_name_is_refused() {
    let (folder, run) = (Folder::new(), format!("thresher run each.bpmn {ECHO}"));
    folder.write("list", "1\n");
    for name in ["itmes", "item"] {
        folder.run(&format!("{run} --items {name}=list")).refuses("nothing sets its list `items`");
    }
    folder.run(&format!("{run} --items items=list --items for_the_command=list")).exits(0);
}

#[test]
fn u10_a_run_is_not_started_twice() {
    let (folder, run) = (Folder::new(), "thresher run each.bpmn --store s.db --var items=[1]");
    folder.run(run).exits(3);
    folder.run("thresher set --store s.db --var items=[2]").exits(0);
    folder.run(&format!("{run} {ECHO}")).says("thresher resume 1").refuses("--new");
    folder.run(&format!("{run} {ECHO} --new")).exits(0);
    folder.run(&format!("{run} {ECHO} --var other=1")).exits(0);
    folder.run(&format!("thresher resume --store s.db {ECHO}")).exits(0);
    folder.run(&format!("{run} {ECHO}")).exits(0);
}

#[test]
fn u11_failed_attempts_show_while_the_run_goes_on() {
    let folder = Folder::new();
    folder.write("list", "1\n".repeat(31));
    let work = "[ $THRESHER_ORDINAL = 30 ] && sleep 600; echo down >&2; false";
    let run = format!(
        "thresher run each.bpmn --items items=list --store s.db -j1 --halt never --exec 'work={work}' 2>&1"
    );
    let running = folder.spawn(&run);
    assert_eq!(
        running.line().unwrap(),
        "warning: work#0 failed: the command exited with status 1: down"
    );
    running.line_with("30 attempts have failed; the latest is work#29");
    let status = folder.run("thresher status --store s.db --json").json();
    assert_eq!(status["instances"][0]["iterations"][0]["failed_attempts"], 30);
    running.signal("TERM");
    running.finish();
}

#[test]
fn json_makes_standard_error_json_lines() {
    let run = "thresher run each.bpmn --var items=[1] --exec work=false --json 2>&1 >/dev/null";
    let messages = Folder::new().run(run).exits(3).json_lines();
    let first = "work#0 failed: the command exited with status 1";
    assert_eq!(messages[0], json!({"level": "WARN", "message": first}));
}

#[test]
fn y10_a_command_does_not_inherit_the_way_to_the_store() {
    let work = r#"--exec 'work=echo "{\"result\": \"$THRESHER_STORE,$PGPASSWORD\"}"'"#;
    let run = "THRESHER_STORE=s.db PGPASSWORD=its_own thresher run each.bpmn --var items=[1]";
    assert_eq!(Folder::new().run(&format!("{run} {work}")).result("results"), json!([",its_own"]));
}

#[test]
fn e2_a_command_can_stand_in_for_a_user_task() {
    let run = r#"thresher run examples/board.bpmn --var 'reviewers=["ann","bob"]'"#;
    let ran = Folder::new().run(&format!(r#"{run} --exec 'review=echo {{\"approve\":true}}'"#));
    assert_eq!(ran.result("approved"), true);
}

#[test]
fn jobs_bounds_the_commands_of_all_tasks_together() {
    let alone = "mkdir busy && ls -R examples >/dev/null && rmdir busy";
    let run = "thresher run examples/shipping.bpmn --var orders=[1,2,3,4,5,6,7,8] --jobs 1";
    let command = format!("{{ {alone}; }} || touch clash");
    let folder = Folder::new();
    folder.run(&format!("{run} --exec 'payments={command}' --exec 'ship={command}'")).exits(0);
    assert!(!folder.path("clash").exists());

    // Each end of a named pipe waits for the other.
    let together =
        "--exec 'work=if [ $THRESHER_ORDINAL = 0 ]; then echo >meet; else cat meet; fi; cat out'";
    folder.write("out", r#"{"result": 1}"#);
    folder
        .run(&format!("mkfifo meet; thresher run each.bpmn --var items=[1,2] --jobs 2 {together}"))
        .exits(0);
}

#[test]
fn f1_a_failure_is_an_incident_with_the_end_of_standard_error() {
    let message = incident("yes noise | head -n 50000 >&2; echo the cause >&2; exit 7", "");
    assert!(message.starts_with("the command exited with status 7: …"), "{message}");
    assert!(message.ends_with("noise\nthe cause") && message.len() < 1000, "{message}");
    assert!(incident("no-such-program", "").contains("not found"));
    assert!(incident("kill -9 $$", "").contains("SIGKILL"));
}

#[test]
fn e3_a_failure_is_tried_again_but_garbage_is_not() {
    let (folder, run) = (Folder::new(), "thresher run processes.bpmn --process patient --exec");
    folder.run(&format!("{run} 'flaky=test -e tried || ! touch tried'")).exits(0);
    folder.run(&format!("{run} 'flaky=echo ran | tee -a log'")).exits(3);
    assert_eq!(folder.read("log"), "ran\n");
}

#[test]
fn output_that_is_no_object_is_an_incident() {
    assert!(incident("echo hello", "").ends_with("(expected value at line 1 column 1): hello"));
    assert!(incident("echo [1]", "").contains("it is a list"));
    assert!(incident("echo {} {}", "").contains("trailing characters"));
    assert!(incident(r#"printf "\351""#, "").contains("UTF-8"));
    assert!(incident("yes", "").contains("limit of 64 MiB"));
}

#[test]
fn a_command_that_never_finishes_is_an_incident_and_is_ended() {
    // `sleep` inherits the test's own pipe, so the test would wait for one that is left.
    assert!(incident("sleep 600 & echo {}", "3>&1").contains("keeps its standard output open"));
    assert!(incident("sleep 600; true", "--timeout 50ms 3>&1").contains("timed out after 50ms"));
}

#[test]
fn a_name_that_fits_no_task_gets_a_warning() {
    let ran = Folder::new().run("thresher run each.bpmn --var items=[1] --exec wrok=true");
    ran.exits(3).says("`wrok` is no task's id or fixed topic; there are: labour, work");
}

#[test]
fn t4_a_run_whose_first_attempts_all_fail_halts_until_it_is_resumed() {
    let folder = Folder::new();
    folder.write("list", "1\n".repeat(25));
    let run = "thresher run each.bpmn --items items=list --store s.db -j1 --exec work=false";
    let report = folder.run(run).exits(3).says("work has halted").json();
    assert_eq!(report["incidents"].as_array().unwrap().len(), 20);
    folder.run(&format!("thresher resume --store s.db {ECHO}")).exits(3);
    let status = folder.run("thresher status --store s.db --json").json();
    assert_eq!(status["instances"][0]["iterations"][0]["completed"], 5);
}
