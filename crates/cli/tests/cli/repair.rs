//! Mending stored instances, and the record of who did.

use serde_json::json;

use crate::support::{Folder, Ran, Running, repository};

/// A store with `claim` deployed, and later versions of it at hand.
struct Site(Folder);

impl Site {
    fn new() -> Self {
        let (site, models) =
            (Self(Folder::new()), repository().join("conformance/scenarios/repair"));
        site.0.run(&format!("cp '{}'/*.bpmn .", models.display())).exits(0);
        site.run("deploy claim.bpmn").prints("made deployment 1\n  claim:1");
        site
    }

    fn run(&self, arguments: &str) -> Ran {
        self.0.run(&format!("THRESHER_STORE=s.db thresher {arguments}"))
    }

    /// Returns the instance's id.
    fn start(&self, arguments: &str) -> String {
        let printed = self.run(&format!("start {arguments}")).exits(0).stdout;
        printed.split_whitespace().last().unwrap().to_owned()
    }

    fn status(&self, instance: &str) -> serde_json::Value {
        self.run(&format!("status {instance} --json --variables")).json()["instances"][0].take()
    }

    fn serve(&self) -> Running {
        let server = self.0.spawn("thresher serve --store s.db --listen 127.0.0.1:0 2>&1");
        server.line_with("listening");
        server
    }
}

/// Runs a test on a store that is closed, and on one that a server has open.
fn both_ways(test: impl Fn(&Site)) {
    test(&Site::new());
    let site = Site::new();
    let _server = site.serve();
    test(&site);
}

#[test]
fn g1_an_outer_variable_that_a_retry_will_not_read_is_named_and_the_item_is_mended() {
    both_ways(|site| {
        site.run("deploy postage.bpmn").exits(0);
        let id = site.start(r#"postage --var 'parcels=[{"weight": 1}, {"weight": "x"}]'"#);
        let advice = site.run("set --var 'parcels=[]'").exits(0).stdout;
        assert!(advice.contains("--element price --ordinal 1 --var parcel=VALUE"), "{advice}");
        site.run(r#"set --element price --ordinal 1 --var 'parcel={"weight": 5}'"#)
            .prints("changed 1 local variable");
        site.run("retry").prints("retried 1 incident");
        assert_eq!(site.status(&id)["variables"]["fees"], json!([3, 15]));
        assert_eq!(site.run("results").json_lines()[1]["item"], json!({"weight": 5}));
    });
}

#[test]
fn g2_a_migration_has_a_dry_run_and_one_that_does_not_fit_changes_nothing() {
    both_ways(|site| {
        let id = site.start("claim");
        site.run("deploy claim-reworked.bpmn").prints("made deployment 2\n  claim:2");
        site.run("migrate").refuses("`assess`");
        site.run("migrate --to claim:7").refuses("there is no process `claim:7`");
        site.run("migrate --rename assess=review --dry-run")
            .prints(&format!("instance {id} can migrate to claim:2"));
        assert_eq!(site.status(&id)["version"], 1);
        site.run("migrate --rename assess=review").exits(0);
        let status = site.status(&id);
        assert_eq!(json!([status["version"], status["waiting"]]), json!([2, {"review": 1}]));
    });
}

#[test]
fn g5_g7_work_comes_over_with_its_holder_and_its_timers_and_is_moved() {
    both_ways(|site| {
        let id = site.start("claim --at assess --holder assess=ann --due remind=2999-01-01T00:00Z");
        assert_eq!(site.run("tasks --json").json()["tasks"][0]["holder"], "ann");
        site.run("fire --element escalate --at 2998-01-01T00:00Z").exits(0);
        site.run("timers | sort")
            .prints("escalate  2998-01-01T00:00:00Z\nremind    2999-01-01T00:00:00Z");
        site.run("fire --element remind").prints("fired the timer");
        assert_eq!(site.run("timers --json").json()["element"], "escalate");
        site.run("move --from assess --to nowhere").refuses("nowhere");
        site.run("move --from assess --to pay --var sum=7").exits(0);
        let status = site.status(&id);
        assert_eq!(
            json!([status["waiting"], status["variables"]]),
            json!([{"pay": 1}, {"sum": 7}])
        );
    });
}

#[test]
fn g6_a_suspended_instance_stands_still_and_a_suspended_process_starts_nothing() {
    let site = Site::new();
    let id = site.start("claim");
    site.run("suspend").prints(&format!("suspended instance {id}"));
    site.run("complete").refuses("suspended");
    site.run("resume").exits(3).says("thresher activate");
    site.run("activate").exits(0);
    site.run("complete").prints("completed assess");

    site.run("suspend --process claim").exits(0);
    assert_eq!(site.run("deployments --json").json()["suspended"], json!(["claim:1"]));
    site.run("start claim").refuses("suspended");
    site.run("activate --process claim:1").exits(0);
    site.start("claim");
}

#[test]
fn g8_the_failures_of_one_cause_are_skipped_and_tolerated_ones_are_retried() {
    let site = Site::new();
    let work = "case $THRESHER_ORDINAL in 0|2) echo gone >&2;; *) echo busy >&2;; esac; exit 1";
    site.run(&format!("run each.bpmn --var items=[1,2,3,4] --exec 'work={work}'")).exits(3);
    site.run("skip --cause gone").prints("skipped 2 iterations");
    site.run("retry --cause gone").exits(1);
    site.run("skip --failed").prints("skipped 2 iterations");

    site.run("deploy mailing.bpmn").exits(0);
    let id = site.start("mailing --var readers=[1,2]");
    let refuse = r#"echo '{"error": {"message": "no", "permanent": true}}'; exit 1"#;
    site.0.write("refuse.sh", refuse);
    site.run(&format!("resume {id} --exec 'mail=sh refuse.sh'")).exits(3);
    site.run("retry --element mail --tolerated").prints("retried 1 iteration");
    assert_eq!(site.status(&id)["waiting"], json!({"mail": 1}));
}

#[test]
fn g9_only_what_has_ended_is_deleted_unless_its_deployment_takes_it_along() {
    both_ways(|site| {
        let (ended, running) = (site.start("claim"), site.start("claim"));
        site.run("delete").exits(2);
        site.run(&format!("delete {ended}")).exits(1);
        site.run(&format!("cancel {ended}")).exits(0);
        site.run(&format!("delete {ended}")).prints(&format!("deleted instance {ended}"));
        site.run("delete --deployment 1").refuses(&format!("such as {running}"));
        site.run("delete --deployment 1 --with-instances").exits(0);
        site.run("status").prints("no instance");
        site.run("deployments").prints("");
    });
}

#[test]
fn g10_a_change_is_recorded_under_the_name_of_the_system_user() {
    both_ways(|site| {
        let user =
            site.0.run("id -un 2>/dev/null | grep -v '^[0-9]*$' || echo uid $(id -u)").stdout;
        let id = site.start("claim --var sum=5");
        site.run("set --var sum=7 --history off").exits(0);
        let entries = site.run("audit --json").json_lines();
        assert!(entries.iter().all(|entry| entry["by"] == user.trim()), "{entries:?}");
        let operations = Vec::from_iter(entries.iter().map(|entry| &entry["operation"]));
        assert_eq!(operations, ["deploy", "start", "set_variables"]);
        assert!(site.run(&format!("status {id} --history")).stdout.contains("sum: 5 -> 7"));
    });
}

#[test]
fn g2_a_batch_reports_each_instance_that_it_could_not_change() {
    both_ways(|site| {
        let [fits, does_not] = ["claim --at pay", "claim"].map(|it| site.start(it));
        site.run("deploy claim-reworked.bpmn").exits(0);
        site.run("migrate --all claim --dry-run").refuses("1 of 2 instances can migrate");
        assert_eq!(site.status(&fits)["version"], 1);
        site.run("migrate --all claim")
            .says("changed 1 of 2")
            .refuses(&format!("instance {does_not}:"));
        assert!(site.run("batches").stdout.contains("`assess`"));
        site.run("cancel --all claim:1").exits(0);
        assert_eq!(
            [&fits, &does_not].map(|id| site.status(id)["state"].take()),
            ["active", "cancelled"]
        );
        site.run("delete --all claim").exits(0);
        site.run("delete --all claim").refuses("no instance");
    });
}

#[test]
fn g2_a_batch_reaches_the_instances_that_a_fan_out_has_called() {
    let site = Site::new();
    site.run("deploy claims.bpmn").exits(0);
    let id = site.start("claims");
    site.run("deploy claim-reworked.bpmn").exits(0);
    assert!(
        site.run("migrate --all claim --rename assess=review").exits(0).stdout.contains("3 of 3")
    );
    assert_eq!(site.status(&id)["waiting"], json!({"review": 3}));
}

#[test]
fn g9_a_damaged_instance_is_named_while_the_others_are_shown_and_can_be_deleted() {
    if !crate::support::has(&["python3"]) {
        return;
    }
    for damage in ["records set bytes", "list_rows set body"] {
        let site = Site::new();
        let (damaged, sound) = (site.start("claim"), site.start("claim"));
        let update = format!("update {damage} = x'ff' where instance = {damaged}");
        site.0.write(
            "damage.py",
            format!("import sqlite3\nsqlite3.connect('s.db').executescript({update:?})"),
        );
        site.0.run("python3 damage.py").exits(0);
        let listing = site.run("status --json").exits(0).says("warning: ").json();
        assert_eq!(listing["instances"][0]["instance"], sound);
        site.run("tasks").exits(0);
        site.run(&format!("cancel {damaged}")).exits(0);
        site.run(&format!("delete {damaged}")).exits(0);
        assert_eq!(site.run("status").exits(0).stderr, "");
    }
}
