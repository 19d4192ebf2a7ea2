//! Searches through the indexes agree with a plain look at everything.

use serde_json::{Value, json};
use thresher_server::Role::{Administrator, User};

use crate::support::{Client, Site, id};

fn mixed_work(site: &Site) {
    for number in 0..12 {
        site.advance(1000);
        let key = ["review", "chore", "sum", "squares"][number % 4];
        let variables = json!({ "n": { "value": number % 3 }, "a": { "value": "x" }, "numbers": { "value": [1, 2] } });
        let body = json!({ "businessKey": format!("k{}", number % 5), "variables": variables });
        site.post(&format!("process-definition/key/{key}/start"), body).json();
    }
    let jobs = [site.fetch("chore", 2), site.fetch("square", 2)].concat();
    site.complete(&jobs[0], json!({})).done();
    site.post(&format!("external-task/{}/failure", id(&jobs[2])), json!({ "workerId": "w" }))
        .done();
    let tasks = site.get("task").list();
    site.post(&format!("task/{}/claim", id(&tasks[0])), json!({ "userId": "ann" })).done();
    site.post(&format!("task/{}/complete", id(&tasks[1])), json!({})).done();
}

#[test]
fn each_count_and_list_has_what_a_plain_look_finds() {
    let site = Site::open();
    mixed_work(&site);
    let review = id(&site.get("process-definition/key/review").json());
    let wrong = review.replace("review", "chore");
    for (query, wanted) in [
        ("process-instance?", 10),
        ("process-instance?businessKey=k0", 3),
        ("process-instance?variables=n_eq_0", 4),
        ("process-instance?variables=n_gt_0,n_neq_2", 2),
        ("process-instance?activityIdIn=approve,usual", 4),
        ("process-instance?withIncident=true", 4),
        (&format!("process-instance?processDefinitionId={review}"), 2),
        (&format!("process-instance?processDefinitionId={wrong}"), 0),
        ("history/process-instance?finished=true", 2),
        ("history/process-instance?finished=true&unfinished=true", 0),
        (
            "history/process-instance?startedAfter=2030-01-01T00:00:02.000Z&startedBefore=2030-01-01T00:00:06.000Z",
            3,
        ),
        ("history/process-instance?processDefinitionKey=chore&variables=n_eq_1", 1),
        ("task?candidateGroup=legal", 1),
        ("task?assignee=ann", 1),
        ("task?processInstanceBusinessKey=k3", 1),
        ("task?processVariables=n_eq_2", 1),
        ("task?createdAfter=2030-01-01T00:00:01.000Z", 1),
        ("history/task?finished=true&processVariables=n_eq_1", 1),
        ("external-task?topicName=square", 6),
        ("external-task?topicName=square&notLocked=true", 5),
        ("external-task?topicName=square&notLocked=true&withRetriesLeft=true", 4),
        ("external-task?topicName=chore&withRetriesLeft=true", 2),
        ("external-task?locked=true", 2),
        ("incident?activityId=square", 1),
        ("history/incident?processDefinitionKey=squares&open=true", 1),
        ("fan-out?", 3),
    ] {
        let (listed, counted) =
            (site.get(query).list().len(), site.get(&query.replacen('?', "/count?", 1)).json());
        assert_eq!((listed, &counted["count"]), (wanted, &json!(wanted)), "{query}");
    }
}

#[test]
fn a_page_in_any_order_is_a_part_of_the_whole_in_that_order() {
    let site = Site::open();
    mixed_work(&site);
    for (list, order, key) in [
        ("history/process-instance", "startTime", "startTime"),
        ("history/process-instance", "businessKey", "businessKey"),
        ("history/task", "startTime", "startTime"),
    ] {
        let mut whole: Vec<String> = serde_json::from_value(site.get(list).column(key)).unwrap();
        whole.sort_by(|a, b| b.cmp(a));
        let page =
            site.get(&format!("{list}?sortBy={order}&sortOrder=desc&firstResult=1&maxResults=2"));
        assert_eq!(page.column(key), json!(whole[1..3]), "{list} {order}");
    }
}

#[test]
fn what_lacks_a_key_comes_last_under_one_order_as_under_two() {
    let site = Site::open();
    mixed_work(&site);
    for direction in ["asc", "desc"] {
        let by_end = json!({ "sortBy": "endTime", "sortOrder": direction });
        let by_key = json!({ "sortBy": "businessKey", "sortOrder": "asc" });
        let ends = [json!([by_end]), json!([by_end, by_key])].map(|sorting| {
            site.post("history/process-instance", json!({ "sorting": sorting })).column("endTime")
        });
        assert!(ends[0] == ends[1] && !ends[0][0].is_null(), "{ends:?}");
    }
}

#[test]
fn statistics_say_where_instances_stand() {
    let site = Site::open();
    mixed_work(&site);
    let all = site.get("process-definition/statistics?incidents=true").list();
    let of = |key: &str| all.iter().find(|it| it["definition"]["key"] == key).unwrap();
    assert_eq!(["review", "squares", "order"].map(|key| &of(key)["instances"]), [2, 3, 0]);
    let failed = json!([{ "incidentType": "failedExternalTask", "incidentCount": 1 }]);
    assert_eq!(of("squares")["incidents"], failed);
    let elements = site.get("process-definition/key/chore/statistics").json();
    assert_eq!(
        elements,
        json!([{ "id": "usual", "instances": 2, "failedJobs": 0, "incidents": [] }])
    );
    assert_eq!(
        site.get("process-definition/key/squares/statistics?incidents=true").list()[0]["incidents"],
        failed
    );
}

#[test]
fn y5_a_hidden_field_cannot_be_guessed_by_a_search() {
    let (_site, [root, ann]) =
        Site::guarded([("root", Administrator, &[]), ("ann", User, &["legal"])]);
    let model = crate::support::MODELS
        .replace(r#"id="copies" type="long" defaultValue="2""#, r#"id="salary" type="hidden""#);
    root.deploy(&[("file", "all.bpmn", &model)]).json();
    root.start("review", json!({ "salary": 5, "order": 7 }));
    let found = |who: &Client, condition: &str| -> [Value; 2] {
        let query = format!("processVariables={condition}");
        [
            who.get(&format!("task?{query}")).list().len().into(),
            who.get(&format!("task/count?{query}")).json()["count"].take(),
        ]
    };
    assert_eq!(
        [found(&root, "salary_eq_5"), found(&ann, "order_eq_7"), found(&ann, "salary_eq_5")],
        [[1, 1], [1, 1], [0, 0]]
    );
}
