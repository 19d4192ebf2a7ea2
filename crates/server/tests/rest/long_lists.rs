//! Lists and rows as JSON Lines.

use serde_json::{Value, json};
use thresher::store::{Query, Store};
use thresher::{Engine, TableName};

use crate::support::{Site, id};

fn with_small_pages() -> Site {
    Site::of(Engine::builder().page_length(3), |server| server)
}

fn lines(count: u64) -> String {
    (0..count).map(|number| format!("{number}\n")).collect()
}

fn start(site: &Site, key: &str, query: &str, body: &str) -> crate::support::Reply {
    site.send("POST", &format!("process-definition/key/{key}/start-with-items?{query}"), body)
}

#[test]
fn s1_s6_items_stream_in_and_results_and_rows_stream_out() {
    let site = with_small_pages();
    let query = "variable=numbers&businessKey=b&variables=%7B%22unit%22:%7B%22value%22:1%7D%7D";
    let instance = start(&site, "squares", query, "\u{feff}0\r\n1\n\n2\n3\n4\n5\n6").json();
    assert_eq!(instance["businessKey"], "b");
    let instance = id(&instance);
    assert_eq!(site.variable(&instance, "unit"), 1);
    let fan_out = id(&site.get(&format!("history/fan-out?processInstanceId={instance}")).list()[0]);
    let column = |query: &str, key: &str| -> Value {
        let rows = site.get(&format!("fan-out/{fan_out}/rows?{query}")).lines();
        rows.iter().map(|row| row[key].clone()).collect()
    };
    assert_eq!(column("", "item"), json!([0, 1, 2, 3, 4, 5, 6]));

    site.post(&format!("fan-out/{fan_out}/iteration/2/skip"), json!({})).done();
    for task in site.fetch("square", 9) {
        let seen = site.get(&format!("execution/{}/localVariables/numbers/items", id(&task)));
        assert_eq!(seen.lines().len(), 7);
        let number = task["variables"]["n"]["value"].as_u64().unwrap();
        site.complete(&task, json!({ "result": number * number })).done();
    }
    let results = format!("process-instance/{instance}/variables/results/items");
    assert_eq!(site.get(&results).text, "0\n1\nnull\n9\n16\n25\n36\n");
    assert_eq!(site.get(&format!("{results}?firstResult=5")).text, "25\n36\n");
    assert_eq!(site.get(&format!("{results}?firstResult={}", u64::MAX)).text, "");
    assert_eq!(site.variable(&instance, "results"), json!([0, 1, null, 9, 16, 25, 36]));
    assert_eq!(site.get("history/fan-out?finished=true").column("total"), json!([7]));
    assert_eq!(column("firstOrdinal=4", "result"), json!([16, 25, 36]));
    assert_eq!(column("state=skipped", "ordinal"), json!([2]));
    site.get(&format!("process-instance/{instance}/variables/unit/items"))
        .refused(400, "not a list");
}

#[test]
fn s2_a_broken_line_is_named_and_leaves_nothing_stored() {
    let site = Site::open();
    let rows = || {
        let count = |table: &TableName| {
            site.run(async { Ok(site.store.count(&Query::all(*table)).await.unwrap()) })
        };
        TableName::ALL.iter().map(count).sum::<u64>()
    };
    let before = rows();
    let broken = lines(100_000) + "\n{\"a\": }\n1\n";
    start(&site, "squares", "variable=numbers", &broken).refused(400, "line 100002, column 7");
    assert_eq!(rows(), before);
    let reserved = "variable=numbers&variables=%7B%22loopCounter%22:%7B%22value%22:1%7D%7D";
    start(&site, "squares", reserved, &lines(20_000)).refused(400, "loopCounter");
    assert_eq!(rows(), before);
}

#[test]
fn s1_a_list_that_is_too_large_for_an_answer_names_its_stream_and_hinders_nothing_else() {
    let site = Site::of(Engine::builder().memory(16 << 20), |server| server);
    let line = format!("\"{}\"\n", "x".repeat(1000));
    let instance = site.start("review", json!({ "small": 1 }));
    let variables = format!("process-instance/{instance}/variables");
    site.send("PUT", &format!("{variables}/wide/items"), &line.repeat(9000)).done();
    let stream = format!("GET /{variables}/wide/items");
    for path in [&variables, &format!("{variables}/wide"), "history/variable-instance"] {
        site.get(path).refused(400, &stream);
    }
    assert_eq!(site.get(&format!("{variables}/wide/items")).text, line.repeat(9000));
    assert_eq!(site.variable(&instance, "small"), 1);
    site.get(&format!("{variables}?variableNames=small")).json();
    assert_eq!(site.get("history/variable-instance/count").json()["count"], 2);
    assert_eq!(site.get("process-instance?variables=small_eq_1").list().len(), 1);

    let task = id(&site.get("task").list()[0]);
    site.get(&format!("task/{task}/variables"))
        .refused(400, &format!("/task/{task}/variables/wide/items"));
    for page in [format!("instances/{instance}"), format!("tasks/{task}")] {
        assert!(site.get(&format!("/console/{page}")).text.contains("a list of 9000 items"));
        assert_eq!(site.get(&format!("/console/{page}/variable?name=wide")).list().len(), 9000);
    }
    let answer =
        site.post(&format!("task/{task}/complete"), json!({ "withVariablesInReturn": true }));
    assert_eq!(answer.json()["wide"]["valueInfo"], json!({ "thresherLength": "9000" }));
}

#[test]
fn a_list_under_a_mistyped_name_is_refused() {
    let site = Site::open();
    start(&site, "squares", "variable=number", &lines(3)).refused(400, "its list `numbers`");
    assert_eq!(site.get("history/process-instance").json(), json!([]));
}
