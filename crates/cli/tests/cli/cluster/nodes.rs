//! Three servers on one database, and a client for each.

use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{array, thread};

use serde_json::{Map, Value, json};

use crate::serve::{SERVE, address};
use crate::support::{Folder, PATIENCE, Running};

pub(crate) const NODES: usize = 3;

/// A schema of its own in the database at this URL.
pub(crate) fn location(url: &str, lease: &str) -> String {
    let joint = if url.contains('?') { '&' } else { '?' };
    format!("{url}{joint}thresher_schema=cluster_{}&thresher_lease={lease}", fastrand::u64(..))
}

/// Starts the servers together, on a store that does not exist yet.
pub(crate) fn start(folder: &Folder, location: &str) -> ([Running; NODES], [Client; NODES]) {
    let servers = array::from_fn(|_| serve(folder, location));
    let clients = servers.each_ref().map(Client::of);
    (servers, clients)
}

pub(crate) fn serve(folder: &Folder, location: &str) -> Running {
    folder.spawn(&format!("{SERVE} cluster.bpmn --store '{location}' 2>&1"))
}

#[track_caller]
pub(crate) fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never came about that {what}");
        thread::sleep(Duration::from_millis(25));
    }
}

/// Plain values as the variables of a request.
pub(crate) fn variables(plain: Value) -> Value {
    let typed = |(name, value): (&String, &Value)| (name.clone(), json!({ "value": value }));
    plain.as_object().unwrap().iter().map(typed).collect::<Map<_, _>>().into()
}

#[derive(Debug)]
pub(crate) struct Answer {
    /// 0 where the connection failed.
    pub(crate) status: u16,
    pub(crate) text: String,
}

impl Answer {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    pub(crate) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether the request may or may not have had its effect.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.status == 0 || self.json()["type"] == "UncertainException"
    }
}

pub(crate) struct Client {
    agent: ureq::Agent,
    address: String,
    /// The body of each 503 that it got.
    pub(crate) outages: Mutex<Vec<String>>,
}

impl Client {
    pub(crate) fn of(server: &Running) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(PATIENCE)).build().into();
        Self { agent, address: address(server), outages: Mutex::default() }
    }

    /// A POST with a body, else a GET. A relative path is under `/engine-rest`.
    pub(crate) fn send(&self, path: &str, body: Option<&Value>) -> Answer {
        self.request(path, body.map(Value::to_string))
    }

    /// A POST of JSON that has not been through `serde_json`'s doubles.
    pub(crate) fn send_text(&self, path: &str, body: String) -> Answer {
        self.request(path, Some(body))
    }

    /// Sends a form of the console, as a browser would.
    pub(crate) fn submit<'a>(
        &self,
        path: &str,
        fields: impl IntoIterator<Item = (&'a str, &'a String)>,
    ) {
        let origin = format!("http://{}", self.address);
        let request = self.agent.post(format!("{origin}{path}")).header("Origin", &origin);
        assert!(request.send_form(fields).unwrap().status().is_success());
    }

    fn request(&self, path: &str, body: Option<String>) -> Answer {
        let base = if path.starts_with('/') { "" } else { "/engine-rest/" };
        let url = format!("http://{}{base}{path}", self.address);
        let sent = match body {
            Some(body) => self.agent.post(url).send(body),
            None => self.agent.get(url).call(),
        };
        let (status, text) = sent
            .and_then(|mut it| Ok((it.status().as_u16(), it.body_mut().read_to_string()?)))
            .unwrap_or_else(|cause| (0, cause.to_string()));
        if status == 503 {
            self.outages.lock().unwrap().push(text.clone());
        }
        Answer { status, text }
    }

    /// Repeats it through 503s, such as a busy machine causes when a short lease runs out.
    #[track_caller]
    pub(crate) fn insist(&self, path: &str, body: Option<&Value>) -> Answer {
        let mut answer = None;
        until(&format!("{path} is answered"), || {
            answer.insert(self.send(path, body)).status != 503
        });
        answer.unwrap()
    }

    #[track_caller]
    fn succeed(&self, path: &str, body: Option<&Value>) -> Answer {
        let answer = self.insist(path, body);
        assert!(answer.is_success(), "{path}: {answer:?}");
        answer
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.succeed(path, None).json()
    }

    #[track_caller]
    pub(crate) fn post(&self, path: &str, body: Value) -> Value {
        self.succeed(path, Some(&body)).json()
    }

    /// One field of each item of a list.
    #[track_caller]
    pub(crate) fn column(&self, path: &str, field: &str) -> Vec<String> {
        let text = |item: &Value| item[field].as_str().unwrap().to_owned();
        self.get(path).as_array().unwrap().iter().map(text).collect()
    }

    /// Returns the id of an instance, which this node then owns.
    #[track_caller]
    pub(crate) fn start(&self, process: &str, with: Value) -> String {
        let path = format!("process-definition/key/{process}/start");
        self.post(&path, json!({ "variables": variables(with) }))["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub(crate) fn variable(&self, instance: &str, name: &str) -> Value {
        self.get(&format!("process-instance/{instance}/variables/{name}"))["value"].take()
    }

    #[track_caller]
    pub(crate) fn completed(&self, process: &str) -> u64 {
        let filter = format!("completed=true&processDefinitionKey={process}");
        self.get(&format!("history/process-instance/count?{filter}"))["count"].as_u64().unwrap()
    }

    #[track_caller]
    pub(crate) fn metric(&self, name: &str) -> u64 {
        let (prefix, mut value) = (format!("thresher_{name} "), None);
        until(&format!("there is a metric {name}"), || {
            let text = self.succeed("/metrics", None).text;
            value = text.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok());
            value.is_some()
        });
        value.unwrap()
    }
}
