//! Signals, to a run and to its commands.

use std::io::Write;

use serde_json::json;

use crate::exec::ECHO;
use crate::support::{Folder, Running, has};

const RESULT: &str = r#"echo "{\"result\": \"first\"}""#;

/// A stored run of three items, two at once. Its commands report on descriptor 3, and can wait for
/// a line on descriptor 4.
fn start(folder: &Folder, prefix: &str, work: &str) -> Running {
    folder.write("work.sh", work);
    let run = "thresher run each.bpmn --var items=[1,2,3] --store s.db -j2";
    let running = folder.spawn(&format!("{prefix} {run} --exec 'work=sh work.sh' 3>&1 4<&0 2>&1"));
    running.line_with("started");
    running.line_with("started");
    running
}

fn resumed_results(folder: &Folder) -> serde_json::Value {
    folder.run(&format!("thresher resume --store s.db {ECHO}")).result("results")
}

#[test]
fn u9_the_first_ctrl_c_records_the_running_commands_and_starts_no_other() {
    let folder = Folder::new();
    let mut running = start(&folder, "", &format!("echo started >&3; read go <&4; {RESULT}"));
    running.signal("INT");
    running.line_with("Waiting for 2 running commands");
    running.stdin.as_mut().unwrap().write_all(b"\n\n\n").unwrap();
    let (exit, lines) = running.finish();
    assert_eq!(exit, Some(130));
    assert!(lines.last().unwrap().ends_with("--store s.db --exec 'work=sh work.sh' --jobs 2"));
    assert_eq!(resumed_results(&folder), json!(["first", "first", 2]));
}

#[test]
fn u9_other_signals_end_the_commands_and_record_no_failure() {
    for (signals, status, trap) in
        [(&["INT", "INT"][..], 130, ""), (&["TERM"], 143, "trap '' TERM;"), (&["HUP"], 129, "")]
    {
        let folder = Folder::new();
        let running = start(&folder, "", &format!("{trap} sleep 600 & echo started >&3; wait"));
        running.signal(signals[0]);
        if let Some(second) = signals.get(1) {
            running.line_with("Ctrl-C again");
            running.signal(second);
        }
        assert_eq!(running.finish().0, Some(status));
        assert_eq!(resumed_results(&folder), json!([0, 1, 2]));
    }
}

#[test]
fn u9_the_whole_process_group_has_time_to_clean_up() {
    // The leader dies at once. Its child goes on only after that, and writes to standard error.
    let clean_up = "cat <&5; echo cleaning >&2; echo cleaned >&3; exit";
    let child =
        format!("trap '{clean_up}' TERM; echo started >&3; while :; do sleep 600 & wait; done");
    let folder = Folder::new();
    folder.write("child.sh", child);
    let work = "mkfifo $$; sh child.sh 5<$$ & exec 6>$$; wait";
    let running = start(&folder, "", work);
    running.signal("TERM");
    assert_eq!(running.finish().1.iter().filter(|line| *line == "cleaned").count(), 2);
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let folder = Folder::new();
    let mut running = start(&folder, "nohup", &format!("echo started >&3; read go <&4; {RESULT}"));
    running.signal("HUP");
    running.stdin.as_mut().unwrap().write_all(b"\n\n\n").unwrap();
    assert_eq!(running.finish().0, Some(0));
}

/// A job holds a lock for as long as any of its processes lives, and these do not obey SIGTERM.
#[test]
fn u8_no_job_runs_twice_at_once_after_sigkill_or_sighup() {
    if !has(&["flock"]) {
        return;
    }
    let lock = "exec 9>lock-$THRESHER_ORDINAL; flock -n 9 || echo $THRESHER_ORDINAL >>twice";
    for signal in ["KILL", "HUP"] {
        let folder = Folder::new();
        let work = format!("{lock}; trap '' TERM; sleep 600 & echo started >&3; wait");
        let mut running = start(&folder, "", &work);
        running.signal(signal);
        running.wait();
        let resume = format!("thresher resume --store s.db --exec 'work={lock}; {RESULT}'");
        assert_eq!(folder.run(&resume).result("results"), json!(["first", "first", "first"]));
        assert!(!folder.path("twice").exists(), "after SIG{signal}: {}", folder.read("twice"));
        running.finish();
    }
}

#[test]
fn u8_an_attempt_that_the_model_timed_out_is_gone_before_the_next() {
    if !has(&["flock"]) {
        return;
    }
    let (folder, lock) = (Folder::new(), "exec 9>lock; flock -n 9 || touch twice");
    let work = format!("{lock}; [ -e tried ] && exit; trap \"\" TERM; touch tried; sleep 600");
    folder.run(&format!("thresher run hasty.bpmn -j2 --exec 'work={work}'")).exits(0);
    assert!(!folder.path("twice").exists());
}

#[cfg(target_os = "linux")]
fn on_terminal(folder: &Folder, options: &str) -> Running {
    folder.write("run.sh", format!("exec thresher run each.bpmn --store s.db {options}"));
    folder.spawn("env TERM=xterm SHELL=/bin/sh script -qefc 'exec sh run.sh' /dev/null")
}

#[test]
#[cfg(target_os = "linux")]
fn u9_a_command_that_reads_the_terminal_fails_with_that_cause() {
    if has(&["script"]) {
        let folder = Folder::new();
        let terminal = on_terminal(&folder, "--var items=[1] --exec 'work=cat /dev/tty; true'");
        terminal.line_with("work#0: the command tried to use the terminal");
        assert_eq!(terminal.finish().0, Some(3));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_shows_progress_and_its_ctrl_c_fails_no_job() {
    if !has(&["script"]) {
        return;
    }
    let folder = Folder::new();
    let work = format!("case $THRESHER_ORDINAL in 0) {RESULT} ;; 1) false ;; 2) sleep 600 ;; esac");
    let mut terminal =
        on_terminal(&folder, &format!("--var items=[1,2,3] -j3 --exec 'work={work}'"));
    assert!(terminal.line_with("1/3 done, 1 failed").contains("work [="));
    for answer in ["Ctrl-C again", "thresher resume 1"] {
        terminal.stdin.as_mut().unwrap().write_all(b"\x03").unwrap();
        terminal.line_with(answer);
    }
    assert_eq!(terminal.finish().0, Some(130));
    let report = folder.run("thresher resume --store s.db").exits(3).json();
    assert_eq!(
        (report["incidents"].as_array().unwrap().len(), &report["waiting"]),
        (1, &json!({"work": 1}))
    );
}
