//! What one model or one client can do to a server. It may refuse any of this.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::models;
use crate::Setup;
use crate::server::Client;

/// It returns the connections that are to stay open for a while.
type Load = fn(&Client, &Setup) -> Result<Vec<TcpStream>>;

pub(super) const LOADS: [(&str, Load); 12] = [
    ("ten million sub-processes", |client, setup| start(client, "wide", setup.size(10_000_000))),
    ("slow expressions", |client, _| start(client, "slow", 1000).and(start(client, "slow", 1000))),
    ("fat instances and their jobs", fat_instances),
    ("large bodies", large_bodies),
    ("a signal with a payload", signal_payload),
    ("a backlog of messages", |client, setup| start(client, "sender", setup.size(10_000))),
    ("silent connections", |client, setup| {
        (0..setup.size(900)).map(|_| send(client, "")).collect()
    }),
    ("a reader that stalls", stalled_reader),
    ("idle long polls", idle_polls),
    ("many and heavy deployments", deployments),
    ("loops and joins", |client, _| start(client, "looping", 0).and(start(client, "joining", 0))),
    ("a signal that doubles itself", |client, _| {
        client.post("signal", &json!({ "name": "echo" })).map(|_| Vec::new())
    }),
];

/// Cancels what the loads have left running.
pub(super) fn clear(client: &Client) -> Result<()> {
    for process in ["wide", "slow", "fat", "listener", "quick", "looping", "storm"] {
        let running = client
            .get(&format!("process-instance?processDefinitionKey={process}&maxResults=1000"))?;
        let ids = running.as_array().into_iter().flatten().filter_map(|it| it["id"].as_str());
        // One may end by itself meanwhile.
        ids.for_each(|id| drop(client.cancel(id)));
    }
    Ok(())
}

fn start(client: &Client, process: &str, n: usize) -> Result<Vec<TcpStream>> {
    client.start(process, n).map(|_| Vec::new())
}

fn send(client: &Client, request: &str) -> Result<TcpStream> {
    let mut stream =
        TcpStream::connect_timeout(&client.address().parse()?, Duration::from_secs(2))?;
    stream.write_all(request.as_bytes())?;
    Ok(stream)
}

fn fat_instances(client: &Client, setup: &Setup) -> Result<Vec<TcpStream>> {
    for _ in 0..setup.size(300) {
        client.start("fat", "x".repeat(1 << 20))?;
    }
    client.count("external-task/count")?;
    client.fetch("fat", 10_000, 0).map(|_| Vec::new())
}

fn large_bodies(client: &Client, setup: &Setup) -> Result<Vec<TcpStream>> {
    let numbers = Vec::from_iter(0..setup.size(6_000_000));
    (0..3).try_for_each(|_| client.start("fat", numbers.clone()).map(drop)).map(|()| Vec::new())
}

fn signal_payload(client: &Client, setup: &Setup) -> Result<Vec<TcpStream>> {
    (0..setup.size(500)).try_for_each(|n| client.start("listener", n).map(drop))?;
    let variables = json!({ "text": { "value": "x".repeat(setup.size(1 << 20)) } });
    client.post("signal", &json!({ "name": "news", "variables": variables })).map(|_| Vec::new())
}

fn stalled_reader(client: &Client, setup: &Setup) -> Result<Vec<TcpStream>> {
    let request = "GET /engine-rest/fact?withIterations=true HTTP/1.1\r\nHost: localhost\r\n\r\n";
    let reader = send(client, request)?;
    client.start("quick", setup.size(2_000_000)).map(|_| vec![reader])
}

fn idle_polls(client: &Client, setup: &Setup) -> Result<Vec<TcpStream>> {
    let poll = |n| {
        let topics = json!([{ "topicName": format!("idle{n}"), "lockDuration": 1000 }]);
        let body = json!({ "workerId": "idle", "maxTasks": 1, "asyncResponseTimeout": 60_000, "topics": topics });
        let (body, head) = (body.to_string(), "Host: localhost\r\nContent-Type: application/json");
        let path = "/engine-rest/external-task/fetchAndLock";
        send(
            client,
            &format!(
                "POST {path} HTTP/1.1\r\n{head}\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            ),
        )
    };
    (0..setup.size(500)).map(poll).collect()
}

fn deployments(client: &Client, setup: &Setup) -> Result<Vec<TcpStream>> {
    let number = || fastrand::usize(..1 << 30);
    (0..setup.size(100)).try_for_each(|_| client.deploy(&models::version(number())))?;
    client.deploy(&models::heavy(number(), setup.size(125_000))).map(|()| Vec::new())
}
