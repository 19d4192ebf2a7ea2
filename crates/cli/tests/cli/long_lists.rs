//! Lists that go through the command in pages.

use serde_json::{Value, json};

use crate::support::Folder;

/// More items than a list has in memory.
const COUNT: u64 = 17_000;
const RUN: &str = "thresher run doubled.bpmn";

fn doubled() -> Value {
    (1..=COUNT).map(|n| n * 2).collect()
}

#[test]
fn s1_a_long_list_goes_in_and_comes_out_with_a_store_and_without() {
    let folder = Folder::new();
    let run = |options| folder.run(&format!("seq {COUNT} | {RUN} --items items=- {options}"));
    folder.run("mkdir scratch").exits(0);
    let spilled = folder.run(&format!("seq {COUNT} | TMPDIR=scratch {RUN} --items items=-"));
    assert_eq!(spilled.result("results"), doubled());
    folder.run("ls -A scratch").prints("");
    assert_eq!(run("--store s.db").result("results"), doubled());

    let read = |command| folder.run(&format!("thresher {command} --store s.db")).exits(0);
    assert_eq!(read("resume").result("results"), doubled());
    assert_eq!(
        read("status --variables --json").json()["instances"][0]["variables"]["results"],
        doubled()
    );
    assert!(read("status --variables").stdout.contains(&format!("  results = {}\n", doubled())));
    let rows = read("results").json_lines();
    assert_eq!(rows.iter().map(|row| row["result"].clone()).collect::<Value>(), doubled());
    folder.run("thresher results --store s.db | head -n 1 | cut -d, -f1").prints(r#"{"ordinal":0"#);
}

#[test]
fn s2_a_broken_line_near_the_end_is_named_before_any_work_and_leaves_nothing() {
    let folder = Folder::new();
    folder.run(&format!("(seq {COUNT}; echo '{{'; echo 1) >items.jsonl")).exits(0);
    for command in [
        format!("{RUN} --items items=items.jsonl --store s.db"),
        "thresher map --items items.jsonl --store s.db -- touch".to_owned(),
    ] {
        folder.run(&command).refuses(&format!("line {}", COUNT + 1));
    }
    assert!(!folder.path("s.db").exists() && !folder.path("1").exists());
}

#[test]
fn s1_a_full_disk_is_named_and_the_same_command_then_works() {
    let folder = Folder::new();
    folder.write("items", format!("\"{}\"\n", "x".repeat(10_000)).repeat(500));
    let run = "thresher run processes.bpmn --process idle --items xs=items --store s.db";
    let within = |blocks| folder.run(&format!("trap '' XFSZ; ulimit -f {blocks}; {run}"));
    within(1000).says("TMPDIR").refuses("cannot write a temporary file");
    folder.write("items", "1\n".repeat(400_000));
    within(600).says("cannot store the items").refuses("disk may be full");
    folder.run("thresher status --store s.db").prints("no instance");
    assert_eq!(folder.run(run).result("xs").as_array().unwrap().len(), 400_000);
}

#[test]
fn s1_a_map_whose_store_cannot_grow_stops_and_goes_on() {
    let folder = Folder::new();
    let map = "seq 200 | thresher map -j1 --store s.db -- echo";
    let full = folder.run(&format!("trap '' XFSZ; ulimit -f 900; {map}"));
    full.exits(1).says("disk may be full").says("The same command line goes on");
    assert_eq!(folder.run(map).exits(0).json_lines(), Vec::from_iter((1..=200).map(|n| json!(n))));
}

#[test]
fn s1_a_long_map_goes_on_with_mended_and_appended_items() {
    let folder = Folder::new();
    let work = r#"while read -r job; do
        id=${job#*'"id":'} item=${job#*'"item":'}; id=${id%%,*} item=${item%%\}*}
        case $item in
          *bad*) echo "{\"id\":$id,\"error\":{\"message\":\"bad\"}}";;
          *) echo "{\"id\":$id,\"variables\":{\"result\":$item}}";;
        esac
    done"#;
    folder.write("work.sh", work);
    let map = "thresher map --store s.db --failed failed --worker --prefetch 200 -- sh work.sh";
    folder.run(&format!("seq {COUNT} | sed 's/^1.000$/bad&/' | {map}")).exits(3).says("line 10000");
    assert_eq!(folder.read("failed").lines().nth(7), Some("bad17000"));
    let again = folder.run(&format!("seq {} | {map}", COUNT + 5)).exits(0).says("16992 of 17005");
    assert_eq!(again.json_lines(), Vec::from_iter((1..=COUNT + 5).map(|n| json!(n))));
}

#[test]
fn s6_a_table_has_the_columns_that_only_later_rows_bring() {
    let folder = Folder::new();
    folder.write("items.jsonl", "{\"a\": 1}\n\"x\"\n{\"b\": \"=2\", \"a\": 3}\n");
    folder.run("thresher map --items items.jsonl --out out.csv -- true").exits(0);
    folder
        .run("cut -d, -f1-5 out.csv")
        .prints("item,a,b,result,ordinal\n,1,,,0\nx,,,,1\n,3,'=2,,2");
}
