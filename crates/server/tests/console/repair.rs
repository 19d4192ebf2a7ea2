//! Mending, migrating and moving.

use serde_json::json;

use crate::browser::Browser;
use crate::site::Site;

pub(crate) const PRICING: &str = include_str!("../rest/models/pricing.bpmn");

#[test]
fn g1_g2_g10_an_operator_mends_an_item_migrates_and_finds_both_in_the_history() {
    let site = Site::with_users();
    let Some(browser) = Browser::start_or_skip(&site).map(Browser::with_latency) else { return };
    let id = site.start(PRICING, "p", json!({ "lines": [{ "price": 1 }, { "price": "x" }] }));
    let page = format!("/console/instances/{id}");
    browser
        .open(&page)
        .sign_in("admin")
        .click("Price each line")
        .click("Mend")
        .sees("Mend the data of iteration 1");
    assert_eq!(browser.evaluate("document.querySelector('textarea').value"), r#"{"price":"x"}"#);
    browser
        .clear("line")
        .fill("line", r#"{"price": 4"#)
        .click("Save and retry")
        .sees("is not valid JSON");
    browser
        .clear("line")
        .fill("line", r#"{"price": 4}"#)
        .click("Save and retry")
        .sees("Saved “line”, and retried.");
    assert_eq!(site.variables(id)["totals"], json!([2, 8]));

    site.deploy(&PRICING.replace("\"sign\"", "\"approve\"").replace("Sign it", "Approve it"));
    browser.open(&page).click("Migrate").click("Dry run").sees("The plan does not fit");
    browser.click("Approve it (approve)").click("Dry run").sees("Nothing has changed yet");
    browser.click("Migrate").sees("Migrated it to Pricing, version 2.");
    let rows = browser.evaluate("[...document.querySelectorAll('#history tr')].map(row => row.innerText.replace(/\\s+/g, ' '))");
    for deed in [
        r#"admin Mended price#1 line: {"price": "x"} → {"price": 4}"#,
        "admin Migrated it definition: pricing version 1 → pricing version 2 element: sign → approve",
    ] {
        assert!(
            rows.as_array().unwrap().iter().any(|row| row.as_str().unwrap().contains(deed)),
            "{rows}"
        );
    }
    assert_eq!(browser.complaints(), Vec::<serde_json::Value>::new());
}

#[test]
fn g1_setting_a_variable_that_a_retry_will_not_read_says_so() {
    let site = Site::open();
    let (id, client) =
        (site.start(PRICING, "p", json!({ "lines": [{ "price": "x" }] })), site.visitor());
    let set = client
        .post(&format!("/console/instances/{id}/variable"), &[("name", "lines"), ("value", "[]")]);
    client.follow(set).shows(200, "does not read “lines” again, but its own “line”");
    client.get(&site.incident(id)).shows(200, "Save and retry");
}

#[test]
fn g5_to_g9_each_control_reaches_the_engine() {
    let site = Site::open();
    let (id, client) =
        (site.start(PRICING, "p", json!({ "lines": [{ "price": "x" }] })), site.visitor());
    let (page, instance) = (format!("/console/instances/{id}"), site.engine.instance(id));
    let post = |path: &str, fields: &[(&str, &str)]| {
        let answer = client.post(path, fields);
        site.pass(0);
        client.follow(answer)
    };
    let fan_out = site.run(instance.fan_outs(1))[0].token;
    post(&format!("/console/fan-outs/{fan_out}/skip"), &[("cause", "")])
        .shows(200, "Skipped 1 iteration.");

    let timer = format!("{page}/timer?wait={}", site.run(instance.timers(0, 1))[0].id);
    post(&timer, &[("due", "2030-02-03T10:30")]).shows(200, "(2030-02-03 10:30 UTC)");
    post(&timer, &[]).shows(200, "Chase it Waits on ann");
    post(&format!("{page}/move"), &[("from", "chase"), ("to", "sign")])
        .shows(200, "Sign it Waits on ann");
    post(&format!("{page}/suspension"), &[("suspended", "true")]).shows(200, "Activate");
    post(&format!("{page}/suspension"), &[("suspended", "false")]).shows(200, "Activated it");

    let (old, new) = (site.deploy(PRICING), site.deploy(&PRICING.replace("P1D", "P2D")));
    client.post(&format!("{old}/delete"), &[]).shows(400, "running instances");
    let plan = [("to", new.rsplit('/').next().unwrap()), ("all", "on")];
    post(&format!("{page}/migration"), &plan).shows(200, "1 of 1 changed");
    post(&format!("{old}/delete"), &[]).shows(200, "Deleted deployment 1.");
    post(&format!("{new}/suspension"), &[("suspended", "true")]).shows(200, "Activate");
    post(&format!("{page}/cancel"), &[]).shows(200, "Stopped at Sign it");
    post(&format!("{page}/delete"), &[]).shows(200, "Nothing has run yet");
}
