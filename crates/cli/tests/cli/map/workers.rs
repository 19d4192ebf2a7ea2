//! Long-lived workers.

use serde_json::json;

use super::{column, map, rows_in};
use crate::support::Folder;

/// A worker that logs its start, and runs `each` with `$id` and `$item` set and `answer` defined.
fn with_worker(start: &str, each: &str) -> Folder {
    let folder = Folder::new();
    let script = format!(
        r#"echo >>starts
        answer() {{ echo "{{\"id\": \"$1\", \"variables\": {{\"result\": $2}}}}"; }}
        {start}
        while read -r line; do
            id=${{line#*\"id\":\"}}; id=${{id%%\"*}}
            item=${{line#*\"item\":}}; item=${{item%%[,\}}]*}}
            {each}
        done
        echo >>ends"#
    );
    folder.write("worker.sh", script);
    folder
}

const WORKER: &str = "--format jsonl --worker -- sh worker.sh";

#[test]
fn a_worker_starts_once_and_sees_the_end_of_its_input() {
    let folder = with_worker("", "answer $id $((item * 2))");
    let doubled: Vec<_> = (1..=50).map(|n| (n * 2).to_string()).collect();
    map(&folder, 50, &format!("-j2 {WORKER}")).prints(&doubled.join("\n"));
    assert_eq!([folder.read("starts"), folder.read("ends")], ["\n\n", "\n\n"]);
}

#[test]
fn a_worker_may_answer_what_it_holds_in_any_order() {
    let each = r#"if [ -z "$first" ]; then first="$id $item"; else answer $id $item; answer $first; first=; fi"#;
    map(&with_worker("", each), 4, &format!("-j1 --prefetch 2 {WORKER}")).prints("1\n2\n3\n4");
}

#[test]
fn a_worker_that_breaks_fails_only_what_it_held_and_is_started_again() {
    let each = r#"case $item in
        2) echo out of memory >&2; exit 7;;
        3) echo hello;;
        4) sleep 600;;
        5) echo "{\"id\": \"$id\"}";;
        *) answer $id $item;;
    esac"#;
    let folder = with_worker("", each);
    map(&folder, 6, &format!("-j1 --timeout 2s --out rows.jsonl {WORKER}")).exits(3);
    let rows = rows_in(&folder, "rows.jsonl");
    assert_eq!(column(&rows, "result"), json!([1, null, null, null, null, 6]));
    let causes =
        ["exited with status 7: out of memory", "no answer", "timed out after 2s", "no `result`"];
    for (row, cause) in rows[1..].iter().zip(causes) {
        assert!(row["error"].as_str().unwrap().contains(cause), "{row}");
    }
    assert_eq!(folder.read("starts").len(), 4);
}

#[test]
#[cfg(target_os = "linux")]
fn starting_does_not_count_against_the_timeout() {
    let folder = with_worker("sleep 2", "answer $id $item");
    map(&folder, 1, &format!("--timeout 1s {WORKER}")).prints("1");
}

#[test]
fn run_has_workers_too_and_they_can_throw_bpmn_errors() {
    let each = r#"[ $item = 2 ] && echo "{\"id\": \"$id\", \"error\": {\"code\": \"DECLINED\"}}" || answer $id $item"#;
    let (folder, run) =
        (with_worker("", each), "thresher run each.bpmn --worker 'work=sh worker.sh'");
    assert_eq!(folder.run(&format!("{run} --var items=[1,3]")).result("results"), json!([1, 3]));
    folder.run(&format!("{run} --var items=[2]")).exits(3).says("DECLINED");
}
