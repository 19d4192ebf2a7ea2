//! What an operator sees and does.

use serde_json::json;
use thresher::{Failure, IterationState};

use crate::site::{BILLING, EXPENSE, Site};

fn orders(count: u64) -> serde_json::Value {
    json!({ "orders": Vec::from_iter(0..count) })
}

#[test]
fn instances_are_found_by_state_key_and_process_a_page_at_a_time() {
    let site = Site::open();
    site.start(BILLING, "empty", orders(0));
    for number in 0..51 {
        site.start(EXPENSE, &format!("claim {number}"), json!({}));
    }
    let client = site.visitor();
    let rows = |query: &str| {
        client.get(&format!("/console/instances?{query}")).body.matches("<tr id=").count()
    };
    let queries =
        ["", "state=completed", "key=claim+7", "key=claim+7&state=completed", "process=billing"];
    assert_eq!(queries.map(rows), [50, 1, 1, 0, 1]);
    let first = client.get("/console/instances?state=active").body;
    let next =
        first.split("href=\"/console/instances?").find(|it| it.contains("rel=\"next\"")).unwrap();
    assert_eq!(rows(&next.split('"').next().unwrap().replace("&amp;", "&")), 1);
}

#[test]
fn a_fan_out_shows_its_progress_its_rate_and_its_time_left() {
    let site = Site::open();
    let id = site.start(BILLING, "b", orders(1000));
    let (client, jobs) = (site.visitor(), site.fan_out(id));
    jobs.complete(0..200);
    jobs.fail(250, "card declined");
    site.pass(20);
    let page = client.get(&jobs.path);
    page.shows(200, "Completed 200 of 1,000 Failed 1 Rate 10 / s Time left 1 min 20 s");
    page.shows(200, "200 completed 0 skipped 400 in progress 399 queued 1 failed");
    page.shows(200, "250 Failed 250 card declined Retry Mend Skip");
    client
        .get(&format!("{}?state=completed&from=199", jobs.path))
        .shows(200, "199 Completed 199 R-199");
    client
        .get(&format!("/console/instances/{id}"))
        .shows(200, "200 / 1,000")
        .shows(200, "1,000 items");
}

#[test]
fn an_instance_names_the_topic_that_it_waits_on_and_an_attempt_that_failed() {
    let site = Site::open();
    let id = site.start(BILLING, "b", orders(1));
    let (client, jobs) = (site.visitor(), site.fan_out(id));
    let page = || client.get(&format!("/console/instances/{id}"));
    page().shows(200, "Waits for Charge each order A worker on the topic charge Variables");
    let job = site.run(site.engine.instance(id).jobs(0, 1))[0].id;
    site.run(site.engine.job(job).fail(Failure::new("busy")));
    page().shows(200, "Attempt 1 failed: busy The next is within a minute");
    site.pass(60);
    jobs.fail(0, "declined");
    assert!(!page().shows(200, "declined").text().contains("Waits for"));
}

#[test]
fn x3_retry_skip_and_limit_reach_the_engine() {
    let site = Site::open();
    let id = site.start(BILLING, "b", orders(4));
    let (client, jobs) = (site.visitor(), site.fan_out(id));
    (0..4).for_each(|ordinal| jobs.fail(ordinal, "declined"));
    let post = |action: &str, fields| {
        client.follow(client.post(&format!("{}/{action}", jobs.path), fields))
    };
    let fan_out = site.engine.fan_out(jobs.token);
    let states =
        || Vec::from_iter(site.run(fan_out.iterations(None, 0, 4)).iter().map(|it| it.state));
    use IterationState::{Incident, Queued, Terminated, Waiting};

    post("1/retry", &[]).shows(200, "Retried iteration 1.");
    post("2/skip", &[]).shows(200, "Skipped iteration 2.");
    assert_eq!(states(), [Incident, Waiting, Terminated, Incident]);
    post("limit", &[("limit", "2")]).shows(200, "Set the limit to 2");
    post("retry", &[]).shows(200, "Retried 2 failures.");
    assert_eq!(states(), [Waiting, Waiting, Terminated, Queued]);
    post("limit", &[("limit", "")]).shows(200, "Lifted the limit.");
    jobs.complete([0, 1, 3]);
    client.get(&jobs.path).shows(200, "has ended 3 iterations completed and 1 terminated.");
}

#[test]
fn incidents_are_grouped_and_retried_by_cause_across_instances() {
    let site = Site::open();
    let ids = ["a", "b"].map(|key| site.start(BILLING, key, orders(3)));
    for jobs in ids.map(|id| site.fan_out(id)) {
        jobs.fail(0, "card 4111 was declined");
        jobs.fail(1, "card 5500 was declined");
        jobs.fail(2, "the gateway timed out");
    }
    let client = site.visitor();
    let page = client.get("/console/incidents");
    page.shows(200, "6 open 2 causes card … was declined 4 incidents Charge each order in Monthly billing 2 instances");
    let retry = |scope: String| {
        client.follow(client.post(&format!("{}/retry-alike{scope}", site.incident(ids[0])), &[]))
    };
    retry(String::new())
        .shows(200, "Retried 4 incidents. Incidents 2 open 1 cause the gateway timed out");
    retry(format!("?instance={}", ids[0]))
        .shows(200, "Retried 1 incident.")
        .shows(200, "Nothing has failed");
    client.get("/console/incidents").shows(200, "1 open");
}

#[test]
fn the_page_of_a_million_iterations_is_under_200_kilobytes() {
    const WIDTH: u64 = 1_000_000;
    let site = Site::open();
    // Quotes grow the most when they are escaped.
    let (long, model) = ("\"".repeat(5000), BILLING.replace("\"400\"", "\"1000000\""));
    let mut items = vec![json!(0); WIDTH as usize];
    let starts = Vec::from_iter((0..WIDTH).step_by(10_000));
    starts.iter().for_each(|ordinal| items[*ordinal as usize] = json!(long));
    let id = site.start(&model, "b", json!({ "orders": items }));
    let (client, jobs) = (site.visitor(), site.fan_out(id));
    for start in starts {
        jobs.fail(start, &long);
        jobs.complete([start + 1]);
        site.run(site.engine.fan_out(jobs.token).skip(start + 2));
    }
    for path in
        [jobs.path.clone(), format!("{}?state=all", jobs.path), format!("/console/instances/{id}")]
    {
        let size = client.get(&path).shows(200, "100 of 1,000,000").body.len();
        assert!(size < 200_000, "{path} has {size} bytes");
    }
}
