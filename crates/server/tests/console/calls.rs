//! A fan-out of calls, and the instances that it calls.

use serde_json::json;
use thresher::{Failure, IncidentChoice, InstanceId, Job};

use crate::site::{ONBOARDING, Site};

/// Three called instances, with the job of each.
fn intake(site: &Site) -> (InstanceId, Vec<Job>) {
    let id = site.start(ONBOARDING, "spring", json!({ "people": ["ann", "bo", "cy"] }));
    (id, site.run(site.engine.instance(id).jobs(0, 3)))
}

fn page_of(job: &Job) -> String {
    format!("/console/instances/{}", job.place.instance)
}

#[test]
fn an_iteration_leads_to_the_instance_that_it_called() {
    let site = Site::open();
    let (id, jobs) = intake(&site);
    let token = site.run(site.engine.instance(id).fan_outs(1))[0].token;
    let page = site.visitor().get(&format!("/console/fan-outs/{token}"));
    page.shows(200, &format!("1 Running bo Instance #{}", jobs[1].place.instance.short()));
    assert!(page.body.contains(&format!("href=\"{}\"", page_of(&jobs[1]))));
}

#[test]
fn a_called_instance_shows_and_retries_only_what_is_its_own() {
    let site = Site::open();
    let ((id, jobs), client) = (intake(&site), site.visitor());
    site.run(site.engine.job(jobs[0].id).fail(Failure::fatal("name taken")));
    site.run(site.engine.job(jobs[1].id).fail(Failure::fatal("no licence")));
    site.run(site.engine.job(jobs[2].id).complete(json!({})));
    let all = ["name taken", "no licence", "Waits on someone to be assigned", "Loops and fan-outs"];
    let shown = |path: &str| all.map(|text| client.get(path).body.contains(text));
    assert_eq!(shown(&format!("/console/instances/{id}")), [true; 4]);
    assert_eq!(shown(&page_of(&jobs[1])), [false, true, false, false]);
    assert_eq!(shown(&page_of(&jobs[2])), [false, false, true, false]);

    let retry = |page: String| client.follow(client.post(&format!("{page}/retry"), &[]));
    retry(page_of(&jobs[1]))
        .shows(200, "Retried 1 incident.")
        .shows(200, "only with a full history");
    let open = site.run(site.engine.instance(id).incidents(IncidentChoice::default(), 3));
    assert_eq!(Vec::from_iter(open.iter().map(|it| &*it.message)), ["name taken"]);
    retry(format!("/console/instances/{id}")).shows(200, "Retried 1 incident.");
}

#[test]
fn a_task_inside_an_iteration_is_not_counted_as_one_answer_of_many() {
    let site = Site::open();
    let (_, jobs) = intake(&site);
    site.run(site.engine.job(jobs[1].id).complete(json!({})));
    let inbox = site.visitor().get("/console/inbox");
    inbox.shows(200, "Say welcome #1").shows(200, "Onboard each: 0 of 3 completed");
}

#[test]
fn an_instance_names_the_events_that_it_waits_for_and_not_those_of_its_siblings() {
    let site = Site::open();
    let ((id, jobs), client) = (intake(&site), site.visitor());
    site.run(site.engine.job(jobs[0].id).complete(json!({})));
    client.post(&format!("/console/tasks/{}", site.tasks(id)[0]), &[]);
    let events =
        "Waits for Signed A message named contract signed Too late A timer set to P7D Timers";
    client.get(&page_of(&jobs[0])).shows(200, events);
    let job = "Waits for Make an account A worker on the topic accounts Var";
    client.get(&page_of(&jobs[1])).shows(200, job);
}

#[test]
fn the_list_of_instances_reaches_all_that_a_fan_out_has_called() {
    let site = Site::open();
    let id = site.start(ONBOARDING, "spring", json!({ "people": vec!["ann"; 60] }));
    let jobs = site.run(site.engine.instance(id).jobs(0, 60));
    let list = format!("/console/instances?definition={}", jobs[0].place.definition.number());
    let pages = ["", "&calls=50"].map(|rest| site.visitor().get(&format!("{list}{rest}")).body);
    assert!(pages[0].contains("calls=50") && !pages[1].contains("Next page"));
    for job in &jobs {
        assert_eq!(pages.iter().filter(|page| page.contains(&page_of(job))).count(), 1);
    }
}
