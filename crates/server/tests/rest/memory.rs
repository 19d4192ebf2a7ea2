//! No request or client takes more than the budget, or holds up others.

use std::io::Read;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;
use thresher::{Engine, InstanceId};

use crate::support::{Site, fetching, untyped};

const MIB: u64 = 1 << 20;

fn with_budget(bytes: u64) -> Site {
    Site::of(Engine::builder().memory(bytes), |server| server)
}

/// Asks until it holds. Nothing else tells what the server has made of a client that hung up.
#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    assert!((0..20_000).any(|_| holds()));
}

#[test]
fn j1_a_body_that_could_never_fit_is_refused_and_one_without_room_is_put_off() {
    let site = with_budget(16 * MIB);
    site.await_metric(&format!("thresher_memory_budget_bytes {}", 16 * MIB));
    let start = |value| {
        site.post("process-definition/key/chore/start", json!({ "variables": untyped(value) }))
    };
    start(json!({ "lists": vec![[0; 0]; 400_000] })).refused(413, "JSON Lines");

    let taken = site.engine.count_memory(17 * MIB);
    start(json!({ "text": "x".repeat(1 << 20) })).refused(503, "memory");
    site.get("/health").json();
    drop(taken);
    assert_eq!(site.get("process-instance/count").json()["count"], 0);
    start(json!({ "text": "x".repeat(1 << 20) })).json();
}

#[test]
fn j1_an_answer_counts_until_its_reader_has_it_or_has_gone() {
    let site = with_budget(1024 * MIB);
    let instance =
        site.run(site.engine.start("sum", json!({ "a": 1, "text": "x".repeat(24 << 20) })));
    let path = format!("GET /engine-rest/process-instance/{}/variables", instance.id());
    let readers = [(); 4].map(|()| {
        let mut reader = site.begin(&path, 0, "");
        reader.read_exact(&mut [0]).unwrap();
        reader
    });
    assert!(site.engine.memory_used() >= 96 * MIB);
    drop(readers);
    eventually(|| site.get("/health").status == 200 && site.engine.memory_used() < 90 * MIB);
}

#[test]
fn j5_a_fetch_leaves_locked_only_what_it_sent() {
    let site = Site::open();
    let variables = json!({ "numbers": vec![1; 100], "document": "x".repeat(1 << 20) });
    site.run(site.engine.start("squares", variables));
    let locked = || site.get("external-task/count?locked=true").json()["count"].as_u64().unwrap();
    let body = fetching("square", 100).to_string();
    let mut worker = site.begin("POST /engine-rest/external-task/fetchAndLock", body.len(), &body);
    worker.read_exact(&mut [0]).unwrap();
    assert!((1..100).contains(&locked()));
    drop(worker);
    eventually(|| locked() == 0);
    assert_eq!((site.fetch("square", 3).len(), locked()), (3, 3));
}

#[test]
fn j8_a_reader_of_facts_that_stalls_is_told_how_many_it_missed() {
    let site = Site::open();
    let mut events = site.events("fact?withIterations=true");
    // Far more than the backlog and the sockets' buffers hold together.
    let model = thresher::model::Activity::script("one", "y", "1")
        .multi_instance(thresher::model::MultiInstance::over("numbers", "n"));
    let process = thresher::model::Process::builder("wide").then(model).build().unwrap();
    site.run(site.engine.deploy(process));
    let wide = site.run(site.engine.start("wide", json!({ "numbers": vec![1; 150_000] })));
    site.run(wide.paged().outcome());
    assert!(events.find_map(|event| event["count"].as_u64()).unwrap() > 0);
}

#[test]
fn j3_lists_name_a_damaged_entry_and_go_on() {
    let site = Site::open();
    let instances = [(); 3].map(|()| site.start("review", json!({ "a": 1 })));
    let number = instances[1].parse::<InstanceId>().unwrap().numbers().0;
    site.store.damaged.store(number, SeqCst);
    // A count that an index answers does not read the entry.
    for (list, count) in [
        ("task", 3),
        ("history/task", 3),
        ("process-instance", 3),
        ("history/variable-instance", 2),
    ] {
        let reply = site.get(list);
        assert_eq!(reply.list().len(), 2, "{list}");
        assert!(reply.headers["thresher-damaged"].to_str().unwrap().contains(&number.to_string()));
        assert_eq!(site.get(&format!("{list}/count")).json()["count"], count, "{list}");
    }
    for page in ["/console/inbox", "/console/instances"] {
        let reply = site.get(page);
        assert!(
            reply.status == 200 && reply.text.contains("A damaged entry is left out"),
            "{page}"
        );
    }
}
