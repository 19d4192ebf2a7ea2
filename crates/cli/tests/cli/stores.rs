//! Stores that are missing, foreign, read-only, too new, full, in use, or in PostgreSQL.

use std::fs;

use serde_json::json;

use crate::support::Folder;

const START: &str = "run each.bpmn --var items=[1,2]";
const READS: [&str; 3] = ["status", "tasks", "draw"];
const WRITES: [&str; 9] = [
    "resume",
    "retry",
    "skip --ordinal 0",
    "limit --to 1",
    "cancel",
    "set --var a=1",
    "complete",
    "message m",
    "signal s",
];

fn assert_refused_and_unchanged(folder: &Folder, commands: &[&[&str]], message: &str) {
    let before = fs::read(folder.path("s.db")).ok();
    for command in commands.concat() {
        folder.run(&format!("thresher {command} --store s.db")).refuses(message);
        assert_eq!(fs::read(folder.path("s.db")).ok(), before, "{command}");
    }
}

fn with_instance() -> Folder {
    let folder = Folder::new();
    folder.run(&format!("thresher {START} --store s.db")).exits(3);
    folder
}

#[test]
fn a_mistyped_store_is_not_made() {
    assert_refused_and_unchanged(&Folder::new(), &[&READS, &WRITES], "s.db: there is no store");
}

#[test]
fn a_file_that_is_no_store_stays_as_it_is() {
    let folder = Folder::new();
    folder.write("s.db", "a letter to my aunt\n".repeat(400));
    assert_refused_and_unchanged(
        &folder,
        &[&READS, &WRITES, &[START, "serve"]],
        "not a Thresher store",
    );
    folder.run("ls s.db*").prints("s.db");
}

#[test]
fn a_read_only_store_can_only_be_read() {
    let folder = with_instance();
    folder.run("chmod a-w s.db").exits(0);
    assert_refused_and_unchanged(&folder, &[&[START, "resume", "signal go"]], "read-only");
    folder.run("thresher status --store s.db").exits(0);
}

#[test]
fn a_store_of_a_newer_release_stays_as_it_is() {
    const USER_VERSION: std::ops::Range<usize> = 60..64;
    let folder = with_instance();
    let mut bytes = fs::read(folder.path("s.db")).unwrap();
    bytes[USER_VERSION].copy_from_slice(&99_u32.to_be_bytes());
    folder.write("s.db", bytes);
    assert_refused_and_unchanged(&folder, &[&[START, "resume", "status"]], "newer");
}

#[test]
fn a_store_in_use_has_one_writer_and_any_readers() {
    let folder = Folder::new();
    let exec = "--exec 'work=echo started >&3; read go <&4; cat out' 3>&1 4<&0";
    folder.write("out", r#"{"result": 1}"#);
    let mut running = folder.spawn(&format!("thresher {START} --store s.db {exec}"));
    running.line_with("started");
    for command in [START, "resume"] {
        folder
            .run(&format!("thresher {command} --store s.db"))
            .refuses("another process is writing");
    }
    for command in READS {
        folder.run(&format!("thresher {command} --store s.db")).exits(0);
    }
    let status = folder.run("THRESHER_STORE=s.db thresher status --json").json();
    assert_eq!(status["instances"][0]["waiting"], json!({"work": 2}));
    running.stdin = None;
    assert_eq!(running.finish().0, Some(0));
}

#[test]
fn a_store_that_cannot_grow_stops_the_run_and_loses_nothing() {
    let folder = Folder::new();
    let options = r#"--store s.db --exec 'work=echo "{\"result\": $THRESHER_ORDINAL}"'"#;
    let items = json!(Vec::from_iter(0..60));
    let run = format!(
        "trap '' XFSZ; ulimit -f 600; thresher run each.bpmn --var items={items} {options}"
    );
    folder.run(&run).says("error: store s.db").refuses("thresher resume 1");
    assert_eq!(folder.run(&format!("thresher resume {options}")).result("results"), items);
}

#[test]
fn a_run_is_kept_in_postgresql() {
    let Some(url) = thresher_testkit::postgres_url() else { return };
    let joint = if url.contains('?') { '&' } else { '?' };
    let store = format!("--store '{url}{joint}thresher_schema=cli_{}'", fastrand::u64(..));
    let folder = Folder::new();
    let run = |arguments: &str| folder.run(&format!("thresher {arguments} {store}"));
    run("cancel").refuses("no store");
    run(&format!("{START} --exec work=false")).exits(3);
    assert_eq!(run("status --json").json()["instances"][0]["iterations"][0]["failed"], 2);
    run("retry").prints("retried 2 incidents");
    assert_eq!(run(r#"resume --exec 'work=echo {\"result\":1}'"#).result("results"), json!([1, 1]));
    assert!(run("test examples").exits(0).stdout.ends_with("7 passed, 0 failed\n"));
}

#[test]
fn a_password_is_never_shown() {
    // The URL is refused before any connection is tried.
    let (folder, url) = (Folder::new(), "'postgres://ann:hunter2@localhost/db?sslmode=odd'");
    for command in [START, "status", "serve", "test examples", "status --help", "serve --help"] {
        let flag =
            if command.starts_with("test") { format!("--store {url}") } else { String::new() };
        let shown =
            folder.run(&format!("THRESHER_STORE={url} thresher {command} {flag} 2>&1")).stdout;
        assert!(!shown.contains("hunter2"), "{shown}");
        assert!(shown.contains("ann:***@") || shown.contains("Usage"), "{shown}");
    }
}
