//! Instances that a fan-out has called, and those that they called.

use serde_json::{Value, json};

use crate::support::{Site, fetching, id};

pub(crate) fn site() -> Site {
    let site = Site::open();
    site.deploy(&[("file", "nesting.bpmn", include_str!("models/nesting.bpmn"))]).json();
    site
}

fn having(site: &Site, variables: Value) -> Vec<Value> {
    let mut fetch = fetching("mill", 5);
    fetch["topics"][0]["processVariables"] = variables;
    site.post("external-task/fetchAndLock", fetch).list()
}

#[test]
fn running_children_of_a_fan_out_are_listed() {
    let site = site();
    let top = site.start("top", json!({ "parts": ["a", "b"] }));
    for (path, count) in [
        ("process-instance?rootProcessInstances=true", 1),
        ("process-instance?active=true", 5),
        ("process-instance?processDefinitionKey=bottom", 2),
        ("process-instance?variables=part_eq_b", 2),
        (&format!("process-instance?superProcessInstance={top}"), 2),
        ("history/process-instance?processDefinitionKey=middle", 2),
    ] {
        assert_eq!(site.get(path).list().len(), count, "{path}");
    }
}

#[test]
fn a_fetch_filters_by_the_variables_of_the_tasks_own_instance() {
    let site = site();
    site.start("top", json!({ "parts": Vec::from_iter(0..1001) }));
    assert!(having(&site, json!({ "part": "none" })).is_empty());
    let [task] = &having(&site, json!({ "part": 700 }))[..] else { panic!("not one task") };
    assert_eq!(task["variables"]["loopCounter"]["value"], 700);
    assert!(task["variables"].get("parts").is_none(), "the wide collection came along");
}

#[test]
fn an_incident_belongs_to_every_caller_above_it() {
    let site = site();
    let top = site.start("top", json!({ "parts": ["a", "b"] }));
    let task = &having(&site, json!({ "part": "b" }))[0];
    let failure = json!({ "workerId": task["workerId"], "retries": 0 });
    site.post(&format!("external-task/{}/failure", id(task)), failure).done();
    let middle = &task["variables"]["caller"]["value"];
    let failing = site.get("process-instance?withIncident=true").column("id");
    assert_eq!(failing, json!([top, task["processInstanceId"], middle]));
    let of_middle = format!("incident?processInstanceId={}", middle.as_str().unwrap());
    assert_eq!(site.get(&of_middle).list().len(), 1);
}

#[test]
fn children_of_a_fan_out_are_in_the_statistics_and_are_found_by_text_that_looks_like_a_number() {
    let site = site();
    site.start("top", json!({ "parts": ["1001", "true"] }));
    let all = site.get("process-definition/statistics").list();
    assert_eq!(all.iter().find(|it| it["definition"]["key"] == "bottom").unwrap()["instances"], 2);
    for part in ["1001", "true"] {
        assert_eq!(site.get(&format!("process-instance?variables=part_eq_{part}")).list().len(), 2);
    }
}

#[test]
fn a_called_instance_is_suspended_only_with_its_root() {
    let site = site();
    let [top, _] = [0, 1].map(|_| site.start("top", json!({ "parts": ["a", "b"] })));
    let suspend = |id: &str, suspended| {
        site.put(&format!("process-instance/{id}/suspended"), json!({ "suspended": suspended }))
    };
    let middle = id(&site.get(&format!("process-instance?superProcessInstance={top}")).list()[0]);
    suspend(&middle, true).refused(400, "with its root");
    suspend(&top, true).done();
    suspend(&middle, false).refused(400, "with its root");
    for (filter, count) in
        [("active=true", 2), ("suspended=true", 2), ("active=true&suspended=true", 0)]
    {
        assert_eq!(site.get(&format!("external-task?{filter}")).list().len(), count);
        assert_eq!(site.get(&format!("external-task/count?{filter}")).json()["count"], count);
    }
}
