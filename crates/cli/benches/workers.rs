//! Eight workers finish a fan-out over HTTP, on SQLite, while the server is killed twice.
//!
//! `cargo bench --bench workers [-- WIDTH]` compares WIDTH, by default 100,000, with a tenth of it.

#[path = "../tests/clients/server.rs"]
mod server;

use std::collections::HashSet;
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, RwLock};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use self::server::Server;

const WORKERS: usize = 8;
/// The jobs that a worker fetches at once. It completes them one by one, as Camunda's clients do.
const CHUNK: usize = 10;
/// A kill strands the jobs of a fetch whose answer it cuts off, until their locks run out.
const LOCK_MILLIS: u64 = 1000;
const MOST_SLOWDOWN: f64 = 1.5;
/// Only a lost job takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

const MODEL: &str = include_str!("../../../benches/workers.bpmn");

/// The server as workers know it. Its origin is `None` once the run is over.
struct Api {
    agent: ureq::Agent,
    origin: RwLock<Option<String>>,
}

impl Api {
    fn origin(&self) -> Option<String> {
        self.origin.read().ok()?.clone()
    }

    /// Holds back new requests while it moves the server.
    fn relocate(&self, to: impl FnOnce() -> Result<Option<String>>) -> Result<()> {
        let mut origin = self.origin.write().map_err(|_| anyhow!("a worker panicked"))?;
        *origin = None;
        *origin = to()?;
        Ok(())
    }

    /// A POST with a body, else a GET. It is sent again where a kill cuts it off.
    fn call(&self, path: &str, body: Option<&Value>) -> Result<(u16, Value)> {
        let mut attempts = 0;
        loop {
            let url = format!("{}/engine-rest/{path}", self.origin().context("the run is over")?);
            let sent = match body {
                Some(body) => self.agent.post(url).send(body.to_string()),
                None => self.agent.get(url).call(),
            };
            match sent.and_then(|mut it| Ok((it.status(), it.body_mut().read_to_vec()?))) {
                Ok((status, body)) => {
                    return Ok((
                        status.as_u16(),
                        serde_json::from_slice(&body).unwrap_or_default(),
                    ));
                }
                Err(cause) => ensure!(attempts < 10, "{path}: {cause}"),
            }
            attempts += 1;
        }
    }

    fn read(&self, path: &str, body: Option<&Value>) -> Result<Value> {
        let (status, answer) = self.call(path, body)?;
        ensure!(status == 200, "{path}: {status} {answer}");
        Ok(answer)
    }
}

/// Reports each number whose job is done. It ends only in an error, such as the end of the run.
fn work(
    api: &Api,
    name: &str,
    acknowledged: &Mutex<HashSet<u64>>,
    done: &Sender<Result<u64>>,
) -> Result<u64> {
    let fetch = json!({
        "workerId": name, "maxTasks": CHUNK, "asyncResponseTimeout": LOCK_MILLIS,
        "topics": [{ "topicName": "double", "lockDuration": LOCK_MILLIS }],
    });
    loop {
        let tasks = api.read("external-task/fetchAndLock", Some(&fetch))?;
        for task in tasks.as_array().context("a fetch gave no list")? {
            let n = task["variables"]["n"]["value"].as_u64().context("a job has no number")?;
            let id = task["id"].as_str().context("a job has no id")?;
            let result = json!({ "workerId": name, "variables": { "result": { "value": 2 * n } } });
            match api.call(&format!("external-task/{id}/complete"), Some(&result))? {
                // Had a kill lost the first completion, the job would come back for a second.
                (204, _) => {
                    let is_first = acknowledged.lock().is_ok_and(|mut all| all.insert(n));
                    ensure!(is_first, "the completion of {n} was acknowledged, and then lost");
                }
                // It was stored, and a kill cut off the answer.
                (404, _) => {}
                // The lock ran out, and another worker has the job.
                (400, _) => continue,
                (status, answer) => return Err(anyhow!("job {id}: {status} {answer}")),
            }
            done.send(Ok(n)).ok().context("the run is over")?;
        }
    }
}

/// Jobs a second, from the start to the last completion, with both restarts.
fn rate(width: u64) -> Result<f64> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    fs::write(folder.path().join("wide.bpmn"), MODEL)?;
    let serve = || Server::start(folder.path(), &["wide.bpmn"]);
    let mut server = Some(serve()?);
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let agent = config.max_idle_connections_per_host(WORKERS).build().into();
    let api = Api { agent, origin: RwLock::new(server.as_ref().map(|it| it.origin.clone())) };
    let acknowledged = Mutex::default();

    let began = Instant::now();
    let start = json!({ "variables": { "numbers": { "value": Vec::from_iter(0..width) } } });
    let instance = api.read("process-definition/key/wide/start", Some(&start))?;
    let instance = instance["id"].as_str().context("the instance has no id")?;
    let (sender, reports) = mpsc::channel();
    let mut supervise = || {
        let mut done = HashSet::new();
        for third in 1..=3 {
            while (done.len() as u64) < width * third / 3 {
                done.insert(reports.recv_timeout(PATIENCE).context("the fan-out stands still")??);
            }
            if third < 3 {
                api.relocate(|| {
                    drop(server.take());
                    Ok(Some(server.insert(serve()?).origin.clone()))
                })?;
            }
        }
        let seconds = began.elapsed().as_secs_f64();
        check_output(&api, instance, width).map(|()| width as f64 / seconds)
    };
    thread::scope(|threads| {
        for worker in 0..WORKERS {
            let (api, acknowledged, sender) = (&api, &acknowledged, &sender);
            let name = format!("worker-{worker}");
            threads.spawn(move || sender.send(work(api, &name, acknowledged, sender)).is_ok());
        }
        let rate = supervise();
        api.relocate(|| Ok(None)).and(rate)
    })
}

fn check_output(api: &Api, instance: &str, width: u64) -> Result<()> {
    let results = api.read(&format!("process-instance/{instance}/variables/results"), None)?;
    let expected: Value = (0..width).map(|n| 2 * n).collect();
    ensure!(results["value"] == expected, "the output is not whole");
    let ended = api.read(&format!("history/process-instance/{instance}"), None)?;
    ensure!(ended["state"] == "COMPLETED", "the instance is {}", ended["state"]);
    Ok(())
}

fn main() -> Result<()> {
    let width = env::args().skip(1).find(|it| !it.starts_with("--"));
    let width: u64 = width.map_or(Ok(100_000), |it| it.parse()).context("WIDTH is no number")?;
    ensure!(width >= 30, "WIDTH is below 30");
    let measure = |width| {
        rate(width).inspect(|rate| println!("width {width:>7}: {rate:>6.0} jobs/s, output whole"))
    };
    let slowdown = measure(width / 10)? / measure(width)?;
    println!("narrow / wide: {slowdown:.2}, where {MOST_SLOWDOWN} is allowed");
    ensure!(slowdown <= MOST_SLOWDOWN, "the wide fan-out is too slow");
    Ok(())
}
