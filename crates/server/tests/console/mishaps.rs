//! Double clicks, forms that come too late, and lists that change under the pointer.

use serde_json::json;
use thresher::data::Time;
use thresher::{InstanceFilter, Map, Paging, Value};
use thresher_testkit::Postgres;

use crate::browser::Browser;
use crate::site::{BILLING, BOARD, Site, VOTE};

const REQUEST: &str = include_str!("models/request.bpmn");

#[test]
fn a_slow_browser_loses_nothing_and_does_nothing_twice() {
    meet_every_mishap(&Site::with_users());
}

#[test]
fn a_slow_browser_loses_nothing_and_does_nothing_twice_on_two_nodes() {
    let Some(database) = Postgres::start_or_skip().unwrap() else { return };
    meet_every_mishap(&Site::on_two_nodes(&database));
}

fn meet_every_mishap(site: &Site) {
    let Some(browser) = Browser::start_or_skip(site).map(Browser::with_latency) else { return };
    browser.open("/").sign_in("admin");
    an_operator_clicks_twice(site, &browser);
    browser.click("Sign out").sign_in("ann");
    rows_hold_still_under_the_pointer(site, &browser);
    a_form_changes_only_what_was_touched(site, &browser);
    a_late_form_keeps_its_text(site, &browser);
    an_open_task_says_that_it_is_no_longer_needed(site, &browser);
    a_vote_with_nothing_chosen_is_refused(site, &browser);
    a_page_of_the_inbox_that_empties_leads_to_the_one_before(site, &browser);
    assert_eq!(browser.complaints(), Vec::<serde_json::Value>::new());
}

fn an_operator_clicks_twice(site: &Site, browser: &Browser) {
    browser.open(&site.deploy(BILLING)).fill("Variables", r#"{"orders": [1, 2, 3]"#);
    browser.click("Start").sees("not valid JSON").sees("Nothing was saved.");
    let focused = "[document.activeElement.value, document.activeElement.ariaInvalid]";
    assert_eq!(browser.await_focus().evaluate(focused), json!([r#"{"orders": [1, 2, 3]"#, "true"]));
    browser.clear("Variables").fill("Variables", r#"{"orders": [1, 2, 3]}"#);
    browser.double_click("Start").sees("Started instance");
    let started = site.run(site.engine.instances(&InstanceFilter::default(), Paging::ALL)).items;
    assert_eq!(started.len(), 1);

    let jobs = site.fan_out(started[0].id);
    for (ordinal, message) in [(0, "HTTP 404"), (1, "HTTP 500"), (2, "HTTP 500")] {
        jobs.fail(ordinal, message);
    }
    browser.open("/console/incidents").sees("2 causes");
    browser.double_click("Retry all").sees("Retried 2 incidents.");
    site.run(site.engine.instance(started[0].id).cancel());
    browser
        .open(&format!("/console/instances/{}", started[0].id))
        .sees("Stopped at Charge each order");
}

fn rows_hold_still_under_the_pointer(site: &Site, browser: &Browser) {
    let instances = ["first", "second", "third"].map(|key| site.start(REQUEST, key, json!({})));
    browser.open("/console/inbox").point_at("//li[contains(., 'second')]//button");
    site.run(site.engine.task(site.tasks(instances[0])[0]).by("bo").claim());
    let aimed_at = browser.await_update().evaluate("document.querySelector('li:hover').innerText");
    assert!(aimed_at.as_str().unwrap().contains("second"), "{aimed_at}");
    browser.point_at("//h1").await_update();
    assert_eq!(browser.evaluate("document.querySelectorAll('.entries li').length"), 2);
    instances.into_iter().for_each(|id| site.run(site.engine.instance(id).cancel()));
}

fn a_form_changes_only_what_was_touched(site: &Site, browser: &Browser) {
    let proposal = "word ".repeat(84) + "last.";
    let id = site.start(REQUEST, "r", json!({ "note": "old", "case": { "proposal": proposal } }));
    let deadline = Value::from("2030-03-01T17:30:00+09:00".parse::<Time>().unwrap());
    site.run(site.engine.instance(id).set(Map::from_iter([("deadline", deadline)])));
    let page = format!("/console/tasks/{}", site.tasks(id)[0]);
    browser.open(&page).sees(&proposal).double_click("Claim").sees("The task is yours.");
    browser.double_click("Release").sees("Released the task");
    browser
        .open(&page)
        .click("Claim")
        .clear("Note")
        .double_click("Complete")
        .sees("Completed “Check");
    let variables = site.variables(id);
    assert_eq!(variables.get("note"), Some(&json!(null)));
    assert_eq!(variables["deadline"], "2030-03-01T17:30:00+09:00");
}

fn a_late_form_keeps_its_text(site: &Site, browser: &Browser) {
    let remark = "document.querySelector('[name=\"field.remark\"]').value";
    let id = site.start(REQUEST, "r", json!({}));
    let task = site.tasks(id)[0];
    browser.open(&format!("/console/tasks/{task}")).click("Claim").fill("Remark", "a long thought");
    site.run(site.engine.task(task).assign("bo"));
    browser.sees("With bo").click("Complete").sees("This was not saved");
    assert_eq!(browser.evaluate(remark), "a long thought");

    site.run(site.engine.task(task).assign("ann"));
    browser.open(&format!("/console/tasks/{task}")).fill("Remark", "another");
    browser.forget_cookies().await_update().click("Complete").sees("Your session has ended");
    assert_eq!(browser.evaluate(remark), "another");
    browser.in_another_tab(|tab| _ = tab.open("/").sign_in("ann"));
    browser.click("Send again").sees("Completed “Check");
    assert_eq!(site.variables(id)["remark"], "another");
}

fn an_open_task_says_that_it_is_no_longer_needed(site: &Site, browser: &Browser) {
    let tasks = site.tasks(site.start(VOTE, "v", json!({ "board": BOARD })));
    browser
        .open(&format!("/console/tasks/{}", tasks[0]))
        .click("Claim")
        .fill("Remark", "hm")
        .sees("Yours");
    for (task, name) in tasks.iter().zip(BOARD).skip(2) {
        let task = site.engine.task(*task).by(name);
        site.run(task.claim());
        site.run(task.complete(json!({ "approve": true })));
    }
    browser.sees("This task was withdrawn");
    let state = "[document.body.innerText.includes('Yours'), document.activeElement.value]";
    assert_eq!(browser.evaluate(state), json!([false, "hm"]));
}

fn a_vote_with_nothing_chosen_is_refused(site: &Site, browser: &Browser) {
    let optional = VOTE.replace(r#"<camunda:constraint name="required"/>"#, "");
    let id = site.start(&optional, "v", json!({ "board": BOARD }));
    browser
        .open(&format!("/console/tasks/{}", site.tasks(id)[0]))
        .click("Claim")
        .sees("The task is yours.");
    // The server must refuse it too, so the browser's own check is turned off.
    browser.evaluate("[...document.forms].forEach(form => form.noValidate = true)");
    browser.click("Complete").sees("“Do you approve?” needs an answer").sees("0 of 5 answered");
    site.run(site.engine.instance(id).cancel());
}

fn a_page_of_the_inbox_that_empties_leads_to_the_one_before(site: &Site, browser: &Browser) {
    let instances =
        Vec::from_iter((0..26).map(|it| site.start(REQUEST, &format!("r{it}."), json!({}))));
    let next = browser
        .open("/console/inbox")
        .evaluate("document.querySelector('[rel=next]').getAttribute('href')");
    browser.open(next.as_str().unwrap()).sees("r25.");
    site.run(site.engine.instance(instances[25]).cancel());
    browser.sees("r0.").sees("r24.");
}

#[test]
fn without_the_script_a_form_that_is_sent_twice_has_its_effect_once() {
    let site = Site::open();
    let (client, page) = (site.visitor(), site.deploy(REQUEST));
    let start = |mark| client.post(&page, &[("once", mark)]).header("location").to_owned();
    assert!(client.get(&page).body.contains(r#"name="once""#));
    let [first, again, second] = ["1", "1", "2"].map(start);
    assert!(first == again && first != second);
    assert_eq!(site.run(site.engine.statistics()).active_instances, 2);
}

#[test]
fn a_refused_control_shows_what_was_typed_as_text() {
    let site = Site::open();
    let page = format!("/console/instances/{}/variable", site.start(REQUEST, "r", json!({})));
    let answer = site.visitor().post(&page, &[("name", "a"), ("value", "</textarea><b>")]);
    answer.shows(400, "This was not saved");
    assert!(answer.body.contains(r#"aria-invalid="true" autofocus>&lt;/textarea&gt;&lt;b&gt;<"#));
}
