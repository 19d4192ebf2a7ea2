//! Every page in a browser. With `THRESHER_SCREENSHOTS` set to a folder, it leaves pictures there.

use std::path::PathBuf;

use serde_json::json;
use thresher::{BatchOperation, Bundle};

use crate::browser::Browser;
use crate::decisions::DISCOUNT;
use crate::repair::PRICING;
use crate::site::{BILLING, BOARD, EXPENSE, Jobs, Site, VOTE};

const PHONE: u32 = 375;
const DESKTOP: u32 = 1100;

fn inspect(browser: &Browser, name: &str) {
    browser.resize(PHONE, 700);
    let width = browser.evaluate("document.documentElement.scrollWidth");
    assert_eq!(width, PHONE, "{name} is wider than a phone");
    let unnamed = "[...document.querySelectorAll('input:not([type=hidden]), select, textarea')]
        .filter(input => input.labels.length == 0).length";
    assert_eq!(browser.evaluate(unnamed), 0, "{name} has an input without a label");
    let complaints = browser.complaints();
    assert!(complaints.is_empty(), "{name}: {complaints:?}");

    let Some(folder) = std::env::var_os("THRESHER_SCREENSHOTS").map(PathBuf::from) else { return };
    for (width, scheme) in [(PHONE, "light"), (DESKTOP, "dark"), (DESKTOP, "light")] {
        browser.prefer(scheme);
        browser.resize(width, 400);
        browser.resize(
            width,
            browser.evaluate("document.documentElement.scrollHeight").as_u64().unwrap(),
        );
        std::fs::write(folder.join(format!("{name}-{width}-{scheme}.png")), browser.screenshot())
            .unwrap();
    }
}

/// A fan-out at 8,412 of 10,000, with 12 failed.
fn busy_month(site: &Site) -> Jobs<'_> {
    let order =
        |it: u64| json!({ "id": format!("A-{}", 70_000 + it), "amount": 12 + it * 37 % 480 });
    let orders = Vec::from_iter((0..10_000).map(order));
    let jobs = site.fan_out(site.start(
        BILLING,
        "2030-01",
        json!({ "orders": orders, "currency": "EUR" }),
    ));
    let failed = [412, 1377, 1380, 2954, 3611, 5120, 5121, 5122, 5203, 6890, 7745, 8102];
    // No more at a time than its window has started.
    for batch in Vec::from_iter((0..8424).filter(|it| !failed.contains(it))).chunks(300) {
        jobs.complete(batch.iter().copied());
    }
    for ordinal in failed {
        match ordinal {
            5120..=5203 => jobs.fail(ordinal, "The payment gateway did not answer"),
            _ => jobs
                .fail(ordinal, &format!("The card for order A-{} was declined", 70_000 + ordinal)),
        }
    }
    site.pass(200);
    jobs
}

#[test]
fn every_page_fits_a_phone_labels_its_inputs_and_keeps_the_policy() {
    let site = Site::with_users();
    let Some(browser) = Browser::start_or_skip(&site) else { return };
    let visit = |name: &str, path: &str| inspect(browser.open(path), name);
    visit("sign-in", "/");
    browser.sign_in("admin");
    for list in ["processes", "instances", "incidents", "inbox"] {
        visit(&format!("no-{list}"), &format!("/console/{list}"));
    }
    let folder = tempfile::tempdir().unwrap();
    let faulty = folder.path().join("faulty.bpmn");
    std::fs::write(&faulty, EXPENSE.replace("targetRef=\"end\"", "targetRef=\"nowhere\"")).unwrap();
    browser.open("/").fill("BPMN and DMN files", faulty.to_str().unwrap()).click("Upload");
    inspect(browser.sees("Nothing was deployed"), "diagnostics");

    let done = site.start(BILLING, &"long".repeat(30), json!({ "orders": [1] }));
    let ended = site.fan_out(done);
    ended.complete([0]);
    let jobs = busy_month(&site);
    let vote = site.start(
        VOTE,
        "New office",
        json!({ "board": BOARD, "proposal": "Lease the third floor" }),
    );
    site.start(EXPENSE, "Trip to Ghent", json!({ "amount": 120 }));
    let tasks = site.tasks(vote);
    for (task, name) in tasks.iter().zip(&BOARD[..2]) {
        let task = site.engine.task(*task).by(*name);
        site.run(task.claim());
        site.run(task.complete(json!({ "approve": true })));
    }
    let ballots = site.run(site.engine.instance(vote).fan_outs(1))[0].token;
    for list in ["processes", "instances", "incidents"] {
        visit(list, &format!("/console/{list}"));
    }
    visit("process", &site.deploy(EXPENSE));
    visit("instance", &format!("/console/instances/{}", jobs.token.root()));
    visit("instance-voting", &format!("/console/instances/{vote}"));
    visit("instance-ended", &format!("/console/instances/{done}"));
    visit("fan-out", &jobs.path);
    visit("fan-out-voting", &format!("/console/fan-outs/{ballots}"));
    visit("fan-out-ended", &ended.path);
    visit("incident", &site.incident(jobs.token.root()));
    visit("all-tasks", "/console/inbox?all=true");
    let stuck =
        site.start(PRICING, "stuck", json!({ "lines": [{ "price": "x" }], "currency": "EUR" }));
    visit("incident-editor", &site.incident(stuck));
    let signing =
        format!("/console/instances/{}", site.start(PRICING, "signing", json!({ "lines": [] })));
    site.deploy(&PRICING.replace("\"sign\"", "\"approve\""));
    inspect(
        browser.open(&signing).click("Migrate").click("Dry run").sees("does not fit"),
        "migration-refused",
    );
    inspect(browser.click("Sign it (approve)").click("Dry run").sees("has a match"), "migration");
    inspect(
        browser.click("Migrate").sees("Migrated it").click("Move a token"),
        "instance-repaired",
    );
    visit("process-running", &site.deploy(BILLING));
    let ended_and_stuck = vec![done, stuck];
    let batch = site.run(site.engine.start_batch(BatchOperation::Cancel, ended_and_stuck));
    site.pass(1);
    visit("batch", &format!("/console/batches/{batch}"));
    visit("topics", "/console/topics");
    visit("start-list", "/console/start");
    visit("search", "/console/instances?key=office");
    site.run(site.engine.deploy(Bundle::new().file("discount.dmn", DISCOUNT)));
    visit("decision", "/console/decision?id=discount");
    visit("not-found", "/console/instances/99");

    inspect(browser.click("Sign out").sign_in("cy"), "inbox");
    inspect(browser.click("Claim").sees("The task is yours."), "task");
    site.run(site.engine.instance(vote).cancel());
    visit("task-withdrawn", &format!("/console/tasks/{}", tasks[2]));
}
