//! The commands that read and change a stored instance.

use serde_json::{Value, json};

use crate::support::{Folder, Ran};

const ODD_ONES_FAIL: &str =
    r#"--exec 'work=[ $((THRESHER_ORDINAL % 2)) = 0 ] && echo "{\"result\": 1}"'"#;
const MENDED: &str = r#"--exec 'work=echo "{\"result\": 2}"'"#;
const BOARD: &str = r#"examples/board.bpmn --var 'reviewers=["ann","bob","cy"]'"#;

/// A store with an instance that stands still.
struct Store(Folder);

impl Store {
    fn after(run: &str) -> Self {
        let store = Self(Folder::new());
        store.run(&format!("run {run}")).exits(3);
        store
    }

    fn run(&self, arguments: &str) -> Ran {
        self.0.run(&format!("thresher {arguments} --store s.db"))
    }

    fn status(&self, arguments: &str) -> Value {
        self.run(&format!("status --json {arguments}")).exits(0).json()["instances"][0].take()
    }
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn f2_x3_failed_iterations_are_retried_or_skipped() {
    let store = Store::after(&format!("each.bpmn --var items=[0,1,2,3,4,5,6,7] {ODD_ONES_FAIL}"));
    assert_eq!(
        column(&store.run("resume").exits(3).json()["incidents"], "ordinal"),
        json!([1, 3, 5, 7])
    );
    store.run("retry --ordinal 2").refuses("no open incident");
    store.run("retry --element other").refuses("no open incident");
    store.run("retry --element work --ordinal 3").prints("retried 1 incident");
    store.run("skip --ordinal 5").prints("skipped work#5");
    store.run("skip --ordinal 0").exits(1);
    let fan_out = &store.status("")["iterations"][0];
    let counts = ["total", "completed", "terminated", "failed"].map(|key| fan_out[key].clone());
    assert_eq!(json!(counts), json!([8, 4, 1, 2]));
    store.run("retry 1").prints("retried 2 incidents");
    let results = json!([1, 2, 1, 2, 1, null, 1, 2]);
    assert_eq!(store.run(&format!("resume {MENDED}")).result("results"), results);
    assert_eq!(store.run("resume").result("results"), results);
}

#[test]
fn nested_iterations_are_named_by_all_their_ordinals() {
    let store = Store::after("processes.bpmn --process grid --exec cell=false");
    store.run("skip --element cell --ordinal 1").refuses("cell#0, cell#1");
    store.run("skip --element cell --ordinal 0,1").prints("skipped cell#0,1");
    store.run("retry --ordinal 1,0").prints("retried 1 incident");
    store.run("limit --within 1 --to 1").prints("limited cell#1 to 1 at once");
    let left = store.run("resume --exec cell=true").exits(3).json();
    assert_eq!(column(&left["incidents"], "ordinals"), json!([[0, 0], [1, 1]]));
    store.run("skip --ordinal 0").prints("skipped row#0");
}

#[test]
fn x1_the_limit_of_a_running_fan_out_changes() {
    let orders = json!(vec![0; 60]);
    let store = Store::after(&format!("examples/shipping.bpmn --var orders={orders}"));
    assert_eq!(store.status("")["waiting"], json!({"charge": 50}));
    store.run("limit --element fulfil --to 55").exits(0);
    assert_eq!(store.status("")["waiting"], json!({"charge": 55}));
    store.run("limit --to none").prints("lifted the limit of fulfil");
    assert_eq!(store.status("")["waiting"], json!({"charge": 60}));
    store.run("limit --element charge --to 1").refuses("there are: fulfil");
}

#[test]
fn i3_a_variable_is_mended_and_the_activity_retried() {
    let store = Store::after("each.bpmn --var items=many --var spare=1");
    store.run("set --var items=[7] --unset spare").prints("changed 2 variables");
    store.run("set --var loopCounter=1").refuses("loopCounter");
    store.run("retry").exits(0);
    let report = store.run(&format!("resume {MENDED}")).exits(0).json();
    assert_eq!(report["variables"], json!({"items": [7], "results": [2]}));
}

#[test]
fn the_instance_may_be_left_out_only_where_it_is_plain() {
    let store = Store::after(BOARD);
    store.run("run each.bpmn --var items=[1]").exits(3);
    store.run("cancel").refuses("several unfinished instances, so name one: 2 (each), 1 (board)");
    store.run("cancel 9").refuses("no instance 9");
    store.run("cancel 2").prints("cancelled instance 2");
    store.run("cancel 2").refuses("has ended");
    assert_eq!(store.run("resume 2").exits(0).json()["state"], "cancelled");
    assert_eq!(store.run("resume").exits(3).json()["instance"], "1");
    let listed = store.run("status --json").json();
    assert_eq!(column(&listed["instances"], "state"), json!(["active", "cancelled"]));
    assert_eq!(store.run("status --json --limit 1").json()["more"], true);
    store.run(&format!("run {BOARD} --new")).exits(3).says("has not finished: 1");
}

#[test]
fn h2_h4_people_complete_their_own_tasks_until_the_rest_is_withdrawn() {
    let store = Store::after(BOARD);
    let tasks = store.run("tasks --json").json()["tasks"].take();
    assert_eq!(column(&tasks, "assignee"), json!(["ann", "bob", "cy"]));
    assert_eq!(column(&store.run("tasks --json --as cy").json()["tasks"], "ordinal"), json!([2]));
    let [of_ann, of_bob] = [0, 1].map(|ordinal| tasks[ordinal]["id"].as_str().unwrap());

    store.run("complete").refuses("several waits fit");
    store.run(&format!("complete {of_ann} --as bob")).refuses("held by ann");
    store.run(&format!("complete {of_ann} --var approve=true")).prints("completed review#0");
    store.run(&format!("complete {of_ann}")).refuses("done already");
    store.run("complete --as cy --var approve=true").prints("completed review#2");
    store.run(&format!("complete {of_bob} --as bob")).refuses("withdrawn");
    store.run("tasks").prints("no open task");
    assert_eq!(store.run("resume").result("votes"), json!([true, null, true]));
}

#[test]
fn a_job_and_a_receive_task_are_completed_by_hand() {
    let store = Store::after("each.bpmn --var items=[0,1]");
    store.run("complete --element work --ordinal 7").refuses("nothing that fits");
    store.run("complete --ordinal 1 --as ann").refuses("only for user tasks");
    store.run("complete --element work --ordinal 1 --var result=b").prints("completed work#1");
    store.run("complete 1 --var result=a").prints("completed work#0");
    assert_eq!(store.run("resume").result("results"), json!(["a", "b"]));
    store.run("run processes.bpmn --process payment --var order=1").exits(3);
    store.run("complete").prints("completed await");
}

#[test]
fn e7_messages_and_signals_reach_their_waits() {
    let store = Store::after("processes.bpmn --process payment --var order=7");
    store.run("message paid --key 8 --ttl 0s").refuses("nothing waits for message `paid`");
    store.run("message paid --key 8 --var sum=80").prints("buffered until something waits for it");
    store.run("message paid --key 7 --var sum=70").prints("delivered to instance 1");
    let second = store.run("run processes.bpmn --process payment --var order=8").exits(3).json();
    assert_eq!(
        (&second["waiting"], &second["variables"]["sum"]),
        (&json!({"release": 1}), &json!(80))
    );

    store.run("signal go --instance 1").prints("signalled 1 wait");
    assert_eq!(store.run("resume 1").result("sum"), 70);
    store.run("signal go --var by=all").exits(0);
    let status = store.status(&format!("{} --variables", second["instance"]));
    assert_eq!(
        (&status["state"], &status["variables"]["by"]),
        (&json!("completed"), &json!("all"))
    );

    assert!(store.run("message ordered").exits(0).stdout.starts_with("started instance"));
    store.run("complete --as sam").refuses("sam");
    store.run("complete --as sam --group sales").prints("completed vet");
}

#[test]
fn history_is_kept_at_the_chosen_level() {
    let kinds = |level: &str| {
        let store = Store::after(&format!("each.bpmn --var items=[0,1] {ODD_ONES_FAIL} {level}"));
        store.status("--history")["history"].to_string()
    };
    assert_eq!(kinds("--history off"), "[]");
    assert!(kinds("").contains("activated") && !kinds("").contains("iteration_completed"));
    assert!(kinds("--history full").contains("iteration_completed"));
}

#[test]
fn a_drawing_shows_the_state_of_an_instance() {
    let store = Store::after(&format!("each.bpmn --var items=[0,1,2] {ODD_ONES_FAIL}"));
    let svg = store.run("draw each.bpmn --instance 1").exits(0).stdout;
    assert!(svg.contains("1 incident, 2 / 3 done, 1 failed"), "{svg}");
    assert_eq!(store.run("draw").exits(0).stdout, svg);
    store.run("draw examples/board.bpmn").refuses("runs `each`, which is not in that file");
}
