//! A map with a store: going on, and an operator's commands beside it.

use std::io::Write;

use serde_json::json;

use super::column;
use crate::support::{Folder, Ran, has};

/// It logs each item, and fails for those that begin with `bad`.
const WORK: &str = r#"sh -c 'echo $1 >>log; case $1 in bad*) exit 1;; esac; echo "<$1>"' sh"#;

fn map(folder: &Folder, items: &str, options: &str) -> Ran {
    folder.write("items", items.replace(' ', "\n"));
    folder.write("log", "");
    folder.run(&format!("thresher map --items items --store s.db -j1 {options} -- {WORK}"))
}

fn done(folder: &Folder) -> Vec<String> {
    let mut items: Vec<_> = folder.read("log").lines().map(str::to_owned).collect();
    items.sort();
    items
}

#[test]
fn the_same_command_line_does_what_failed_was_mended_or_is_new_and_prints_all() {
    let folder = Folder::new();
    assert_eq!(map(&folder, "a bad1 c bad2", "").exits(3).stdout, "<a>\n<c>\n");
    assert_eq!(map(&folder, "a b c bad2 e", "").exits(3).stdout, "<a>\n<b>\n<c>\n<e>\n");
    assert_eq!(done(&folder), ["b", "bad2", "e"]);
    let failed = folder.run("thresher results --failed --store s.db").json();
    assert_eq!(
        json!([failed["ordinal"], failed["item"], failed["attempts"]]),
        json!([3, "bad2", 2])
    );

    map(&folder, "a b c d e", "").prints("<a>\n<b>\n<c>\n<d>\n<e>");
    map(&folder, "a b c d e", "").prints("<a>\n<b>\n<c>\n<d>\n<e>");
    assert_eq!(done(&folder), [""; 0]);
    let rows = folder.run("thresher results --store s.db").json_lines();
    assert_eq!(column(&rows, "item"), json!(["a", "b", "c", "d", "e"]));
    assert_eq!(folder.run("thresher results --slowest 2 --store s.db").json_lines().len(), 2);
}

#[test]
fn a_change_to_what_is_done_is_refused_by_place_unless_it_is_accepted() {
    let folder = Folder::new();
    map(&folder, "a bad c", "").exits(3);
    map(&folder, "a bad x", "").refuses("items, line 3 has changed");
    map(&folder, "a bad", "").refuses("lacks item 3");
    map(&folder, "a bad c", "--stdin").refuses("another command");
    assert_eq!(done(&folder), [""; 0]);
    map(&folder, "a b x", "--accept-changes").prints("<a>\n<b>\n<x>");
    assert_eq!(done(&folder), ["b", "x"]);
}

#[test]
fn a_map_that_has_lost_an_instance_or_all_its_input_is_refused() {
    let folder = Folder::new();
    map(&folder, "a b", "").exits(0);
    let first = folder.run("thresher status --json --store s.db").json();
    map(&folder, "a b bad", "").exits(3);
    map(&folder, "", "").refuses("is empty, and the store's map has 3 items");
    let id = first["instances"][0]["instance"].as_str().unwrap();
    folder.run(&format!("thresher delete {id} --store s.db")).exits(0);
    map(&folder, "a b bad", "").refuses("has been deleted");
    assert_eq!(done(&folder), [""; 0]);
}

#[test]
fn a_failure_is_tried_again_after_a_cancellation_and_a_skip_holds_at_any_history_level() {
    let folder = Folder::new();
    map(&folder, "a bad", "").exits(3);
    folder.run("thresher cancel --store s.db").exits(0);
    map(&folder, "a bad", "").exits(3);
    assert_eq!(done(&folder), ["bad"]);
    folder.run("thresher skip --failed --store s.db --history off").exits(0);
    map(&folder, "a bad", "").prints("<a>");
    assert_eq!(done(&folder), [""; 0]);
}

#[test]
fn t5_an_operator_acts_on_a_store_that_a_run_has_open() {
    let folder = Folder::new();
    let deep = "a-folder-with-a-long-name/".repeat(5);
    folder.run(&format!("mkdir -p {deep} && seq 6 >items")).exits(0);
    let store = format!("--store {deep}s.db");
    let work = "if [ $1 = 1 ]; then [ -e mended ]; else echo started $1 >&3; read go <&4; fi";
    let map = format!("thresher map --items items {store} -j2 --out rows.jsonl");
    let mut running = folder.spawn(&format!("{map} -- sh -c '{work}' sh 3>&1 4<&0 2>/dev/null"));
    running.line_with("started");
    running.line_with("started");

    let operate = |command: &str| folder.run(&format!("thresher {command} {store}"));
    let states = || column(&operate("results").json_lines(), "state");
    assert_eq!(states(), json!(["failed", "waiting", "waiting", "waiting", "waiting", "waiting"]));
    operate("skip --ordinal 4").prints("skipped map#4");
    operate("skip --ordinal 9").refuses("does not exist");
    operate("limit --to 5").prints("limited map to 5 at once");
    operate("limit --rate 100/s").prints("limited topic map to 100/s");
    operate("limit --topic mpa --to 1").refuses("there is no topic `mpa`");
    folder.write("mended", "");
    operate("retry").prints("retried 1 incident");
    let follower = folder.spawn(&format!("thresher results --follow {store}"));
    running.stdin.as_mut().unwrap().write_all(b"\n\n\n\n").unwrap();
    assert_eq!(running.finish().0, Some(0));
    assert_eq!(follower.finish().1.len(), 6);
    assert_eq!(
        states(),
        json!(["completed", "completed", "completed", "completed", "skipped", "completed"])
    );
    assert!(!folder.path(&format!("{deep}s.db-control")).exists());
}

#[test]
fn t5_a_map_that_is_cancelled_ends_its_commands_and_can_go_on() {
    let folder = Folder::new();
    folder.write("items", "1\n2\n");
    let work = "[ -e quick ] || { echo started >&3; sleep 600; }; echo $1";
    let map = format!("thresher map --items items --store s.db -j1 -- sh -c '{work}' sh");
    let running = folder.spawn(&format!("{map} 3>&1 2>&1"));
    running.line_with("started");
    folder.run("thresher cancel --store s.db").exits(0);
    assert_eq!(running.finish().0, Some(3));
    folder.write("quick", "");
    folder.run(&map).prints("1\n2");
}

#[test]
fn s6_results_shows_the_rows_of_a_model() {
    let folder = Folder::new();
    folder.run("thresher run examples/fizzbuzz.bpmn --var count=3 --store s.db").exits(0);
    let table = "result,ordinal,state\n1,0,completed\n2,1,completed\nFizz,2,completed";
    folder.run("thresher results --format csv --store s.db | cut -d, -f2-4").prints(table);
    folder.run("thresher results --element other --store s.db").refuses("there are:");
}

#[test]
fn g1_an_item_that_an_operator_has_mended_counts_as_done() {
    let folder = Folder::new();
    map(&folder, "a bad", "").exits(3);
    folder.run("thresher set --element map --ordinal 1 --var item=b --store s.db").exits(0);
    map(&folder, "a bad", "").prints("<a>\n<b>");
    map(&folder, "a bad", "").prints("<a>\n<b>");
    assert_eq!(done(&folder), [""; 0]);
}

#[test]
fn t2_an_item_that_pauses_holds_no_place() {
    let folder = Folder::new();
    let map = "thresher map --items items --store s.db --retries 1 --backoff 1h";
    let work = "sh -c 'echo started $1 >&3; [ $1 = 2 ]' sh";
    folder.run(&format!(": >items && {map} -- {work} && seq 2 >items")).exits(0);
    folder.run("thresher limit --topic map --to 1 --store s.db").exits(0);
    let running = folder.spawn(&format!("{map} -- {work} 3>&1 2>/dev/null"));
    assert_eq!([running.line().unwrap(), running.line().unwrap()], ["started 1", "started 2"]);
}

#[test]
fn the_console_shows_the_failures_of_a_map() {
    let folder = Folder::new();
    map(&folder, "a bad", "").exits(3);
    let status = folder.run("thresher status --json --store s.db").json();
    let server = folder.spawn("thresher serve --store s.db --listen 127.0.0.1:0 2>&1");
    let line = server.line_with("listening on");
    let (origin, id) = (line.split(' ').next_back().unwrap(), &status["instances"][0]["instance"]);
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let page = agent.get(format!("{origin}/console/instances/{}", id.as_str().unwrap())).call();
    assert!(page.unwrap().body_mut().read_to_string().unwrap().contains("exited with status 1"));
}

#[test]
fn u8_a_changed_item_does_not_run_beside_the_command_that_outlived_a_kill() {
    if !has(&["flock"]) {
        return;
    }
    let folder = Folder::new();
    let work =
        "exec 9>lock; flock -n 9 || touch twice; [ $1 = new ] || { echo started >&3; sleep 600; }";
    let map = format!("thresher map --items items --store s.db -- sh -c '{work}' sh");
    folder.write("items", "old\n");
    let mut running = folder.spawn(&format!("{map} 3>&1 2>&1"));
    running.line_with("started");
    running.signal("KILL");
    running.wait();
    folder.write("items", "new\n");
    folder.run(&map).exits(0);
    assert!(!folder.path("twice").exists());
    running.finish();
}
