//! `thresher map`.

mod going_on;
mod items;
mod large_job;
mod workers;

use serde_json::{Value, json};

use crate::support::{Folder, Ran};

/// Runs `map` over the numbers from 1, on standard input.
fn map(folder: &Folder, count: usize, options: &str) -> Ran {
    folder.run(&format!("seq {count} | thresher map {options}"))
}

fn column(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

fn rows_in(folder: &Folder, file: &str) -> Vec<Value> {
    folder.run(&format!("cat {file}")).json_lines()
}

#[test]
fn results_come_in_input_order_as_soon_as_those_before_them_are_done() {
    let folder = Folder::new();
    folder.write("items", "1\n2\n3\n");
    // The first waits for the second, and the third for the test.
    let work = "case $1 in 1) cat meet;; 2) : >meet;; 3) read go <&4;; esac; echo item $1";
    folder.run("mkfifo meet").exits(0);
    let mut running =
        folder.spawn(&format!("thresher map --items items -j3 -- sh -c '{work}' sh 4<&0"));
    assert_eq!([running.line().unwrap(), running.line().unwrap()], ["item 1", "item 2"]);
    running.stdin = None;
    assert_eq!(running.finish(), (Some(0), vec!["item 3".to_owned()]));
}

#[test]
fn an_item_is_never_code() {
    let (folder, items) = (Folder::new(), "a b\n$(touch pasted)\n'\"`touch pasted`\n{}\n");
    folder.write("items", items);
    for command in
        ["printf '%s\\n'", "printf '%s\\n' {}", "--stdin cat", r#"sh -c 'echo "$1"' sh {}"#]
    {
        folder.run(&format!("thresher map --items items {command}")).prints(items.trim_end());
    }
    folder
        .run("thresher map --items items -- sh -c 'echo {}'")
        .says("items, line 1")
        .refuses("as code");
    assert!(!folder.path("pasted").exists());
    map(&folder, 2, "-- sh -c 'echo n{}'").prints("n1\nn2");
}

#[test]
fn an_item_of_a_megabyte_goes_through_standard_input() {
    let folder = Folder::new();
    folder.write("items", format!("short\n{}\n", "x".repeat(1 << 20)));
    folder.run("thresher map --items items -- echo").says("line 2").refuses("--stdin");
    folder.run("thresher map --items items --stdin -- wc -c | tr -d ' '").prints("6\n1048577");
}

#[test]
fn what_cannot_work_is_refused_before_any_work() {
    let folder = Folder::new();
    folder.write("items.jsonl", "{\"a\": 1}\n{\"b\": 1}\n");
    let customers = "--items examples/customers.csv --store s.db";
    for (options, cause) in [
        (
            format!("{customers} -- touch {{nmae}}"),
            "no field or column `nmae`: they have `id`, `name`",
        ),
        (format!("{customers} -- no-such-program"), "there is no program `no-such-program`"),
        (format!("{customers} -- 'touch {{id}}'"), "give each argument as a word"),
        (format!("{customers} -- ./each.bpmn"), "is not executable"),
        (format!("{customers} --out gone/out.csv -- touch {{id}}"), "cannot write gone/out.csv"),
        (
            format!("{customers} --key same -- touch {{id}}"),
            "two items differ and have the key `same`",
        ),
        ("--items items.jsonl -- touch {a}".to_owned(), "line 2: the item has no field `a`"),
    ] {
        folder.run(&format!("thresher map {options}")).refuses(cause);
    }
    folder.run(&format!("thresher map {customers} --out examples/customers.csv -- true")).exits(2);
    assert!(["s.db", "007", "1"].iter().all(|file| !folder.path(file).exists()));
}

#[test]
fn the_others_go_on_past_a_failure_and_the_end_lists_the_causes() {
    let folder = Folder::new();
    let work = "[ $(($1 % 2)) = 1 ] && echo $1 || { echo no order $1 >&2; exit 9; }";
    let ran = map(&folder, 5, &format!("--failed again -- sh -c '{work}' sh")).exits(3);
    let cause =
        "map#1 (standard input, line 2) and 1 more: the command exited with status 9: no order 2";
    assert_eq!(
        ran.says("2 of 5 items failed").says(cause).says("\nno order 4\n").stdout,
        "1\n3\n5\n"
    );
    assert_eq!(folder.read("again"), "2\n4\n");
}

#[test]
fn t3_a_failure_is_retried_unless_it_is_permanent() {
    let folder = Folder::new();
    let work = r#"case $1 in
        1) [ -e tried ] || ! touch tried;;
        2) exit 64;;
        3) echo '{"error": {"message": "no", "permanent": true}}'; exit 1;;
        4) echo '{"error": {"code": "DECLINED"}}'; exit 1;;
        5) echo >>asked; [ $(wc -l <asked) = 5 ] || ! echo '{"error": {"retryAfter": 0.01}}';;
        6) exit 1;;
    esac"#;
    folder.write("work.sh", work);
    map(&folder, 6, "--retries 2 --backoff 1ms --permanent 2,64 --out rows.jsonl -- sh work.sh")
        .exits(3);
    let rows = rows_in(&folder, "rows.jsonl");
    assert_eq!(column(&rows, "attempts"), json!([2, 1, 1, 1, 5, 3]));
    assert_eq!(
        column(&rows, "state"),
        json!(["completed", "failed", "failed", "failed", "completed", "failed"])
    );
    assert_eq!(column(&rows[2..4], "error"), json!(["no", "DECLINED"]));
}

#[test]
fn t3_an_error_object_counts_though_a_field_has_another_type() {
    let folder = Folder::new();
    for (error, attempts, cause) in [
        (r#"{"message": "no", "permanent": true, "code": 404}"#, 1, "404: no"),
        (r#""boom""#, 2, "boom"),
        (r#"{"message": "slow", "retryAfter": "1767225600"}"#, 2, "over the limit of a day"),
    ] {
        folder.write("work.sh", format!(r#"echo '{{"error": {error}}}'; exit 1"#));
        map(&folder, 1, "--retries 1 --backoff 1ms --out rows.jsonl -- sh work.sh")
            .exits(3)
            .says(cause);
        assert_eq!(rows_in(&folder, "rows.jsonl")[0]["attempts"], attempts);
    }
}

#[test]
fn t4_a_map_halts_when_its_first_attempts_all_fail_or_when_told_to() {
    let folder = Folder::new();
    map(&folder, 500, "-j1 -- false").exits(3).says("20 of 500 items failed").says("Halted");
    map(&folder, 30, "--halt never -- false").exits(3).says("30 of 30 items failed");
    map(&folder, 100, "-j1 --halt 3% -- test 5 -gt")
        .exits(3)
        .says("3 of 100")
        .says("93 items not done");
}

#[test]
fn json_results_keep_their_digits_and_none_may_be_missing() {
    let folder = Folder::new();
    map(&folder, 1, r#"--json -- echo '{"n": {}9876543210987654321.10}'"#)
        .prints(r#"{"n":19876543210987654321.10}"#);
    map(&folder, 1, "--json -- true").exits(3).says("printed 0 results for 1 item");
    map(&folder, 1, "--json -- echo no").exits(3).says("is no JSON");
}

#[test]
fn a_batch_has_a_row_for_each_item() {
    let folder = Folder::new();
    map(&folder, 7, "--batch 3 -j1 --store s.db -- echo").prints("1 2 3\n4 5 6\n7");
    map(&folder, 7, "--batch 3 --store s.db --accept-changes --out rows.jsonl -- echo")
        .refuses("not kept item by item");
    map(&folder, 5, "--batch 3 --out rows.jsonl -- printf 'n%s\\n'").exits(0);
    assert_eq!(
        column(&rows_in(&folder, "rows.jsonl"), "result"),
        json!(["n1", "n2", "n3", "n4", "n5"])
    );
    folder.write("array.sh", "IFS=,; echo \"[$*]\"");
    map(&folder, 3, "--batch 2 --json -- sh array.sh").prints("1\n2\n3");
    map(&folder, 3, "--batch 3 --out rows.jsonl -- echo").exits(3).says("1 result for 3 items");
    let work = r#"sh -c 'for n; do [ $n != 2 ] || exit; done; printf "%s\n" "$@"' sh"#;
    assert_eq!(
        map(&folder, 3, &format!("--batch 3 --permanent 1 --retries 1 --backoff 1ms -- {work}"))
            .exits(3)
            .stdout,
        "1\n3\n"
    );
}

#[test]
fn k1_a_job_has_its_own_id_unless_a_key_makes_it_follow_the_data() {
    let folder = Folder::new();
    let ids = |options: &str| {
        let command = "sh -c 'echo $THRESHER_JOB_ID'";
        folder
            .run(&format!("thresher map --items examples/customers.csv {options} -- {command}"))
            .exits(0)
            .stdout
    };
    let (first, second) = (ids(""), ids(""));
    assert!(first.lines().all(|id| !second.contains(id)));
    assert_eq!(ids("--key 'pay-{id}'"), "pay-007\npay-008\npay-009\n");
}
