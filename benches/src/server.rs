//! `thresher serve` on a store of its own, and a client of it that follows it through restarts.

use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Setup;

pub(crate) const NO_CAP: &str = "unlimited";

/// It is killed when this is dropped.
pub(crate) struct Server {
    program: PathBuf,
    folder: TempDir,
    /// The cap on its address space, as `ulimit -v` takes it.
    cap: &'static str,
    process: Option<Child>,
    pub(crate) client: Client,
}

impl Server {
    pub(crate) fn start(setup: &Setup, cap: &'static str) -> Result<Self> {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(Duration::from_secs(30))).build().into();
        let client = Client { agent, address: Arc::default() };
        let (program, folder) = (setup.command()?, tempfile::tempdir()?);
        let mut server = Self { program, folder, cap, process: None, client };
        server.restart().map(|()| server)
    }

    /// Kills it if it runs, and returns once the next one listens.
    pub(crate) fn restart(&mut self) -> Result<()> {
        self.kill();
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -v "$1" && exec "$0" serve --listen 127.0.0.1:0"#]);
        shell.arg(&self.program).arg(self.cap).current_dir(&self.folder);
        shell.env_remove("THRESHER_STORE").env("THRESHER_LOG", "error").stderr(Stdio::piped());
        let log = self.process.insert(shell.spawn()?).stderr.take();
        let (mut log, mut lines) = (BufReader::new(log.context("there is no log")?), String::new());
        let address = loop {
            ensure!(log.read_line(&mut lines)? > 0, "the server did not start: {lines}");
            if let Some((_, address)) = lines.split_once("listening on http://") {
                break address.trim_end().to_owned();
            }
        };
        *self.client.address.write().unwrap_or_else(PoisonError::into_inner) = address;
        std::thread::spawn(move || io::copy(&mut log, &mut io::stderr()));
        Ok(())
    }

    fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            // It fails only where the process has gone already.
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    /// Fails if it has ended by itself.
    pub(crate) fn id(&mut self) -> Result<u32> {
        let process = self.process.as_mut().context("the server was stopped")?;
        let ending = process.try_wait()?;
        ending.map_or(Ok(process.id()), |status| Err(anyhow::anyhow!("the server ended: {status}")))
    }

    /// Sends SIGTERM, and returns how long the server then took to end.
    pub(crate) fn terminate(&mut self) -> Result<Duration> {
        let (id, began) = (self.id()?, Instant::now());
        ensure!(Command::new("sh").args(["-c", &format!("kill -TERM {id}")]).status()?.success());
        while self.id().is_ok() && began.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(5));
        }
        let time = began.elapsed();
        self.kill();
        Ok(time)
    }

    /// All that it has passed to the system for writing, as Linux tells it.
    pub(crate) fn bytes_written(&mut self) -> Result<f64> {
        let counters = std::fs::read_to_string(format!("/proc/{}/io", self.id()?))?;
        let written = counters.lines().find_map(|line| line.strip_prefix("wchar: "));
        Ok(written.context("there is no count of bytes")?.parse()?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    agent: ureq::Agent,
    address: Arc<RwLock<String>>,
}

impl Client {
    pub(crate) fn address(&self) -> String {
        self.address.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn url(&self, path: &str) -> String {
        let prefix = if path.starts_with('/') { "" } else { "/engine-rest/" };
        format!("http://{}{prefix}{path}", self.address())
    }

    pub(crate) fn get(&self, path: &str) -> Result<Value> {
        answer(path, self.agent.get(self.url(path)).call()?)
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> Result<Value> {
        let request = self.agent.post(self.url(path)).content_type("application/json");
        answer(path, request.send(body.to_string())?)
    }

    pub(crate) fn count(&self, path: &str) -> Result<u64> {
        self.get(path)?["count"].as_u64().context("the answer has no count")
    }

    pub(crate) fn cancel(&self, instance: &str) -> Result<()> {
        let path = format!("process-instance/{instance}");
        answer(&path, self.agent.delete(self.url(&path)).call()?).map(drop)
    }

    pub(crate) fn deploy(&self, model: &str) -> Result<()> {
        let part = r#"Content-Disposition: form-data; name="model"; filename="model.bpmn""#;
        let request = self.agent.post(self.url("deployment/create"));
        let request = request.content_type("multipart/form-data; boundary=cut");
        let body = format!("--cut\r\n{part}\r\n\r\n{model}\r\n--cut--\r\n");
        answer("deployment/create", request.send(body)?).map(drop)
    }

    /// Starts a process with the variable `n`, and returns the instance's id.
    pub(crate) fn start(&self, process: &str, n: impl Into<Value>) -> Result<String> {
        let body = json!({ "variables": { "n": { "value": n.into() } } });
        let instance = self.post(&format!("process-definition/key/{process}/start"), &body)?;
        Ok(instance["id"].as_str().context("the instance has no id")?.to_owned())
    }

    pub(crate) fn fetch(&self, topic: &str, most: usize, wait_millis: u64) -> Result<Vec<Value>> {
        let fetch = json!({
            "workerId": "bench", "maxTasks": most, "asyncResponseTimeout": wait_millis,
            "topics": [{ "topicName": topic, "lockDuration": 10_000 }],
        });
        Ok(serde_json::from_value(self.post("external-task/fetchAndLock", &fetch)?)?)
    }
}

fn answer(path: &str, mut response: ureq::http::Response<ureq::Body>) -> Result<Value> {
    let body = response.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    ensure!(response.status().is_success(), "{path}: {} {body}", response.status());
    Ok(body)
}
