//! Accounts and sessions on two nodes.

use std::io::{Read, Write};
use std::net::TcpStream;

use thresher_testkit::postgres_url;

use super::nodes::{location, until};
use crate::serve::{SERVE, address};
use crate::support::{Folder, PATIENCE};

/// Sends a request, and leaves its answer unread.
fn send(node: &str, line: &str, header: &str, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(node).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let head = format!("Host: {node}\r\nOrigin: http://{node}\r\nContent-Length: {}", body.len());
    write!(stream, "{line} HTTP/1.1\r\n{head}\r\nConnection: close\r\n{header}\r\n\r\n{body}")
        .unwrap();
    stream
}

fn answer(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

/// Returns the header that carries the session.
fn sign_in(node: &str, name: &str) -> String {
    let (kind, form) =
        ("Content-Type: application/x-www-form-urlencoded", format!("name={name}&password=sesame"));
    let answer = answer(send(node, "POST /console/sign-in", kind, &form));
    let cookie = answer.split("set-cookie: ").nth(1).unwrap().split(';').next().unwrap();
    format!("Cookie: {cookie}")
}

fn is_admitted(node: &str, header: &str) -> bool {
    let path = if header.starts_with("Cookie") { "/console/inbox" } else { "/engine-rest/task" };
    let status = answer(send(node, &format!("GET {path}"), header, ""))[9..12].to_owned();
    assert!(["200", "303", "401"].contains(&&*status), "{path}: {status}");
    status == "200"
}

#[test]
fn y6_access_ends_on_every_node_and_other_sessions_go_on() {
    let Some(url) = postgres_url() else { return };
    let (folder, location) = (Folder::new(), location(&url, "60s"));
    let user = |arguments: &str| {
        folder.run(&format!("echo sesame | thresher user {arguments} --users users.json")).exits(0)
    };
    for name in ["ann", "bob", "cy"] {
        user(&format!("add {name}"));
    }
    let token = user("add robot --role administrator --token").stdout;
    let serve = || folder.spawn(&format!("{SERVE} --store '{location}' --users users.json 2>&1"));
    let (first, second) = (serve(), serve());
    let nodes = [&first, &second].map(address);
    let [ann, bob, cy] = ["ann", "bob", "cy"].map(|name| sign_in(&nodes[0], name));
    let token = format!("Authorization: Bearer {}", token.trim());
    let revoked = [&*ann, "Authorization: Basic YW5uOnNlc2FtZQ==", &token, &cy];
    for node in &nodes {
        assert_eq!(revoked.map(|header| is_admitted(node, header)), [true; 4]);
    }
    let mut facts = send(&nodes[1], "GET /engine-rest/fact", &token, "");
    let mut status = [0; 12];
    facts.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");

    user("remove ann");
    user("remove robot");
    user("add cy --group legal");
    for node in &nodes {
        until("access has ended", || revoked.iter().all(|header| !is_admitted(node, header)));
        assert!(is_admitted(node, &bob));
    }
    assert!(answer(facts).ends_with("0\r\n\r\n"));

    drop(first);
    let restarted = serve();
    let node = address(&restarted);
    assert_eq!([&ann, &bob].map(|header| is_admitted(&node, header)), [false, true]);
    answer(send(&nodes[1], "POST /console/sign-out", &bob, ""));
    assert!(!is_admitted(&node, &bob));
}
