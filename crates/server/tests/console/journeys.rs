//! Two journeys in a browser.

use serde_json::json;
use thresher::{InstanceFilter, Paging};

use crate::browser::Browser;
use crate::site::{BOARD, Site, VOTE};

#[test]
fn an_operator_uploads_starts_watches_retries_and_sees_it_complete() {
    let site = Site::open();
    let Some(browser) = Browser::start_or_skip(&site) else { return };
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/console/models/billing.bpmn");
    browser
        .open("/")
        .fill("BPMN and DMN files", file)
        .click("Upload")
        .sees("Deployed Monthly billing");
    browser.fill("Business key", "january").fill("Variables", r#"{"orders": [1, 2, 3, 4, 5, 6]}"#);
    browser.click("Start").sees("0 of 6 completed");
    let id = site.run(site.engine.instances(&InstanceFilter::default(), Paging::ALL)).items[0].id;
    let jobs = site.fan_out(id);

    // The page follows by itself, and leaves alone what is being typed.
    browser.click("Set a variable").fill("Name", "half");
    jobs.complete([0, 2]);
    [1, 3, 4].into_iter().for_each(|ordinal| jobs.fail(ordinal, "card declined"));
    browser.sees("2 / 6").sees("3 failed");
    let typing =
        browser.evaluate("[document.activeElement.value, document.querySelector('details').open]");
    assert_eq!(typing, json!(["half", true]));

    browser.click("Charge each order").sees("Time left").sees("card declined");
    browser.click("Skip").confirm(false).click("Retry").sees("Retried iteration 1.");
    browser.click("Skip").confirm(true).sees("Skipped iteration 3.");
    browser.click("Retry 1 failed").sees("Retried 1 failure.");
    jobs.complete([1, 4, 5]);
    browser.sees("Charge each order has ended").click(&format!("instance #{}", id.short()));
    browser.sees("Instance completed").sees(r#"["R-0", "R-1", "R-2", null, "R-4", "R-5"]"#);
    assert_eq!(browser.complaints(), Vec::<serde_json::Value>::new());
}

#[test]
fn h4_three_people_vote_and_a_fourth_finds_the_task_withdrawn() {
    let site = Site::with_users();
    let id = site.start(VOTE, "new office", json!({ "board": BOARD }));
    let Some((voters, fourth)) =
        Browser::start_or_skip(&site).map(|it| (it, Browser::start_or_skip(&site).unwrap()))
    else {
        return;
    };
    fourth.open("/").sign_in("di").click("Claim").sees("The task is yours.").click("No");

    voters.open("/");
    for (name, standing, answer) in [
        ("ann", "0 of 5 answered, waiting on ann, bo, cy, di and ed", "Yes"),
        ("bo", "1 of 5 answered, waiting on bo, cy, di and ed", "No"),
        ("cy", "2 of 5 answered, waiting on cy, di and ed", "Yes"),
    ] {
        voters.sign_in(name).sees(standing).click("Claim").click(answer).click("Complete");
        voters.sees("Nothing waits for you").click("Sign out");
    }

    fourth.sees("This task was withdrawn").click("Complete").sees("was not counted");
    fourth.click("Back to the inbox").sees("Nothing waits for you");
    assert_eq!(site.variables(id)["votes"], json!({ "ann": true, "bo": false, "cy": true }));

    // The Modeler's links, with and without the server's word on where the console is.
    voters.sees("Password").open(&format!("/camunda/app/cockpit/default/#/process-instance/{id}"));
    voters.is_stopped_before(&format!("/console/instances/{id}"));
    voters.sign_in("admin").sees("Business key new office");
    voters.open(&format!("/console/process-instance/{id}")).sees("Instance completed");
}

#[test]
fn a_user_starts_a_process_from_its_camunda_form_and_completes_a_task_with_one() {
    let site = Site::with_users();
    let Some(browser) = Browser::start_or_skip(&site) else { return };
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/console/models");
    let files = format!("{folder}/purchase.bpmn\n{folder}/purchase.form");
    browser
        .open("/")
        .sign_in("admin")
        .fill("BPMN and DMN files", &files)
        .click("Upload")
        .sees("and purchase.form");
    browser.click("Sign out").sign_in("ann").click("Start").click("Purchase");
    browser.sees("Say what you need.").sees("As in A-17.").sees("cannot show the filepicker offer");
    browser.fill("Article", "17\u{e007}").sees("“Article” must match");
    browser
        .clear("Article")
        .click("By courier")
        .fill("Article", "A-17\u{e007}")
        .sees("Started “Purchase”.");
    browser
        .click("Claim")
        .click("Yes")
        .fill("Reason", "a birthday")
        .click("Complete")
        .sees("Completed “Check it”.");
    let id = site.run(site.engine.instances(&InstanceFilter::default(), Paging::ALL)).items[0].id;
    let wanted = json!({ "article": "A-17", "count": 1, "speed": "fast", "gift": true, "reason": "a birthday", "buyer": "ann" });
    assert_eq!(site.variables(id), wanted);
}
