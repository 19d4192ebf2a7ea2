//! The limits of a topic, over nodes that each own instances with its jobs.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::nodes::{Client, location, serve, start, until};
use crate::support::Folder;

const MODEL: &str = "paced";

fn fetch(client: &Client, topic: &str) -> Vec<Value> {
    let topics = json!([{ "topicName": topic, "lockDuration": 600_000 }]);
    let fetch = json!({ "workerId": "w", "maxTasks": 100, "topics": topics });
    client.post("external-task/fetchAndLock", fetch).as_array().unwrap().clone()
}

/// All that workers get by asking each node several times.
fn fetch_all(clients: &[Client]) -> Vec<Value> {
    clients.iter().cycle().take(4 * clients.len()).flat_map(|it| fetch(it, "narrow")).collect()
}

#[test]
fn t1_a_limit_and_a_rate_hold_across_nodes_and_a_restart() {
    let Some(url) = thresher_testkit::postgres_url() else { return };
    let (folder, location) = (Folder::new(), location(&url, "3s"));
    let (servers, clients) = start(&folder, &location);
    for client in &clients {
        client.start(MODEL, json!({}));
    }
    let mut held = Vec::new();
    until("workers hold all that the limit allows", || {
        held.extend(fetch_all(&clients));
        held.len() >= 5
    });
    held.extend(fetch_all(&clients));
    assert_eq!(held.len(), 5);

    // Whenever each job came, the last cannot have been handed out before this long.
    let (began, mut started) = (Instant::now(), 0);
    let mut take = |clients: &[Client], wanted: usize| {
        until("the rate lets jobs through", || {
            started += clients.iter().map(|it| fetch(it, "slow").len()).sum::<usize>();
            assert!(
                began.elapsed() + Duration::from_millis(150)
                    > Duration::from_millis(100) * started as u32
            );
            started >= wanted
        });
    };
    take(&clients, 15);
    drop(servers);
    let servers = [serve(&folder, &location), serve(&folder, &location)];
    let clients = servers.each_ref().map(Client::of);
    take(&clients, 25);
    assert_eq!(clients[1].get("topic/slow")["rate"], "10/s");

    assert_eq!(fetch_all(&clients).len(), 0);
    let completion = format!("external-task/{}/complete", held[0]["id"].as_str().unwrap());
    clients[0].post(&completion, json!({ "workerId": "w" }));
    let mut freed = Vec::new();
    until("the place is free again", || {
        freed.extend(fetch_all(&clients));
        !freed.is_empty()
    });
    assert_eq!(freed.len() + fetch_all(&clients).len(), 1);
}
