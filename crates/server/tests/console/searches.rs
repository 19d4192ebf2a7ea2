//! Finding instances and tasks.

use serde_json::json;
use thresher_testkit::Postgres;

use crate::browser::Browser;
use crate::repair::PRICING;
use crate::site::Site;

#[test]
fn instances_and_tasks_are_found_in_a_slow_browser() {
    find_everything(&Site::with_users());
}

#[test]
fn instances_and_tasks_are_found_in_a_slow_browser_on_two_nodes() {
    let Some(database) = Postgres::start_or_skip().unwrap() else { return };
    find_everything(&Site::on_two_nodes(&database));
}

fn find_everything(site: &Site) {
    let Some(browser) = Browser::start_or_skip(site).map(Browser::with_latency) else { return };
    let terms = r#"name="Sign it" camunda:priority="${order}" camunda:dueDate="${due}""#;
    let model = PRICING.replace(r#"name="Sign it""#, terms);
    let instances = Vec::from_iter((10..40).map(|order| {
        let due = format!("{}-01-01T00:00:00Z", if order == 22 { 2040 } else { 2050 });
        site.start(
            &model,
            &format!("Order-{order}"),
            json!({ "lines": [], "order": order, "due": due }),
        )
    }));
    site.start(&model, "stuck", json!({ "lines": [{ "price": "x" }] }));
    let rows = || browser.evaluate("document.querySelectorAll('tbody tr, .entries li').length");

    browser.open(&site.deploy(&model)).sign_in("admin").click("1 incident").sees("1 open");
    browser.open(&site.deploy(&model)).click("30 tokens").sees("version 1, at “Sign it”");
    assert_eq!(rows(), 30);
    browser
        .open("/console/instances")
        .fill("Business key", "der-3")
        .click("Search")
        .sees_address("der-3");
    assert_eq!(rows(), 10);
    browser
        .open("/console/instances")
        .fill("Variable", "order")
        .fill("Its value", "17")
        .click("Search");
    browser.sees_address("value=17").sees("Order-17");
    assert_eq!(rows(), 1);

    site.run(site.engine.task(site.tasks(instances[5])[0]).by("ann").claim());
    let first = |order: &str, name: &str| {
        browser.click(order).click("Search").sees_address(name);
        browser
            .evaluate("document.querySelector('.entries li').innerText")
            .as_str()
            .unwrap()
            .to_owned()
    };
    browser.click("Sign out").sign_in("ann").sees("30 tasks");
    assert!(first("Highest priority first", "order=priority").contains("Order-39"));
    let due_first = first("Due first", "order=due");
    assert!(
        due_first.contains("Order-22") && due_first.contains("(2040-01-01 00:00 UTC)"),
        "{due_first}"
    );
    browser.click("Mine").sees("1 task").sees("Order-15");
    for text in ["r-38", "order = 38"] {
        browser
            .open("/console/inbox")
            .fill("Title", text)
            .click("Search")
            .sees("1 found")
            .sees("Order-38");
    }
    assert_eq!(browser.complaints(), Vec::<serde_json::Value>::new());
}
