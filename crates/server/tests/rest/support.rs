//! A server in this process, and a client for it.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};
use thresher::Builder;
use thresher::store::{
    self, Acquired, Batch, Lease, MemoryStore, Query, Record, RecordChange, Row, Store,
};
use thresher::{Bundle, Clock, Engine};
use thresher_server::{Account, Role, Server, Users};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use ureq::http::{HeaderMap, Request};

pub(crate) const MODELS: &str = include_str!("models/all.bpmn");
pub(crate) const NOW: &str = "2030-01-01T00:00:00.000+0000";

/// A store that can be cut off, and counts the bytes of the records that it is given.
pub(crate) struct Watched {
    store: MemoryStore,
    pub(crate) is_down: AtomicBool,
    pub(crate) written: AtomicUsize,
    /// The root instance whose rows come back garbled.
    pub(crate) damaged: AtomicU64,
}

impl Watched {
    fn reach(&self) -> Result<&MemoryStore, store::Error> {
        match self.is_down.load(SeqCst) {
            true => Err(store::Error::new(store::ErrorKind::Unavailable, "the cable is out")),
            false => Ok(&self.store),
        }
    }
}

#[store::async_trait]
impl Store for Watched {
    async fn commit(&self, batch: Batch) -> Result<(), store::Error> {
        for change in &batch.records {
            if let RecordChange::Put(_, bytes) = change {
                self.written.fetch_add(bytes.len(), SeqCst);
            }
        }
        self.reach()?.commit(batch).await
    }

    async fn acquire(&self, instance: u64) -> Result<Acquired, store::Error> {
        self.reach()?.acquire(instance).await
    }

    async fn release(&self, lease: Lease) -> Result<(), store::Error> {
        self.reach()?.release(lease).await
    }

    async fn records(&self, instance: u64) -> Result<Vec<Record>, store::Error> {
        self.reach()?.records(instance).await
    }

    async fn rows(&self, query: &Query) -> Result<Vec<Row>, store::Error> {
        let mut rows = self.reach()?.rows(query).await?;
        let damaged = self.damaged.load(SeqCst);
        for row in rows.iter_mut().filter(|row| damaged > 0 && row.key.instance == damaged) {
            row.body = b"garbled".to_vec();
        }
        Ok(rows)
    }

    async fn count(&self, query: &Query) -> Result<u64, store::Error> {
        self.reach()?.count(query).await
    }

    async fn reserve(&self, count: u64) -> Result<u64, store::Error> {
        self.reach()?.reserve(count).await
    }
}

/// A server on a manual clock, with [`MODELS`] deployed. It is also its own anonymous client.
pub(crate) struct Site {
    pub(crate) store: Arc<Watched>,
    client: Client,
    pub(crate) engine: Engine,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<Result<(), thresher_server::Error>>,
    runtime: Runtime,
}

impl Site {
    pub(crate) fn open() -> Self {
        Self::with(None)
    }

    /// With a client for each account, by its bearer token.
    pub(crate) fn guarded<const N: usize>(
        accounts: [(&str, Role, &[&str]); N],
    ) -> (Self, [Client; N]) {
        Self::guarded_with(accounts, |server| server)
    }

    pub(crate) fn guarded_with<const N: usize>(
        accounts: [(&str, Role, &[&str]); N],
        configure: impl FnOnce(Server) -> Server,
    ) -> (Self, [Client; N]) {
        let mut users = Users::new();
        let tokens = accounts.map(|(name, role, groups)| {
            let account = Account::new(name, [role]).unwrap().groups(groups.to_vec());
            let (account, token) = account.token().unwrap();
            users.add(account);
            token
        });
        let site = Self::serving(|server| configure(server.users(users)));
        let clients = tokens.map(|token| site.header("authorization", &format!("Bearer {token}")));
        (site, clients)
    }

    pub(crate) fn with(users: Option<Users>) -> Self {
        Self::serving(|server| users.into_iter().fold(server, Server::users))
    }

    pub(crate) fn serving(configure: impl FnOnce(Server) -> Server) -> Self {
        Self::of(Engine::builder(), configure)
    }

    pub(crate) fn of(builder: Builder, configure: impl FnOnce(Server) -> Server) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().unwrap();
        let (is_down, written, damaged) = Default::default();
        let store = Arc::new(Watched { store: MemoryStore::new(), is_down, written, damaged });
        let clock = Clock::manual("2030-01-01T00:00:00Z".parse().unwrap());
        let (engine, server) = runtime.block_on(async {
            let engine = builder.store(store.clone()).clock(clock).build().await.unwrap();
            engine.deploy(Bundle::new().file("all.bpmn", MODELS)).await.unwrap();
            let server = configure(Server::new(engine.clone()));
            (engine, server.bind("127.0.0.1:0").await.unwrap())
        });
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(Duration::from_secs(120))).build().into();
        let client = Client { agent, address: server.local_addr(), headers: Vec::new() };
        let (stop, stopped) = oneshot::channel();
        let serving = runtime.spawn(server.serve(async { drop(stopped.await) }));
        Self { store, client, engine, stop, serving, runtime }
    }

    #[track_caller]
    pub(crate) fn run<T>(&self, call: impl Future<Output = thresher::Result<T>>) -> T {
        self.runtime.block_on(call).unwrap()
    }

    pub(crate) fn advance(&self, millis: u64) {
        let later = self.engine.clock().now() + Duration::from_millis(millis);
        self.runtime.block_on(self.engine.advance_to(later));
    }

    /// Returns the runtime, so that it is not its end that closes the connections.
    pub(crate) fn stop(self) -> Runtime {
        self.stop.send(()).unwrap();
        self.runtime.block_on(self.serving).unwrap().unwrap();
        self.runtime
    }
}

impl std::ops::Deref for Site {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    agent: ureq::Agent,
    pub(crate) address: SocketAddr,
    headers: Vec<(String, String)>,
}

impl Client {
    pub(crate) fn header(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.into(), value.into()));
        client
    }

    /// The same client, through a proxy on this port.
    pub(crate) fn through(&self, port: u16) -> Self {
        Self { address: SocketAddr::new(self.address.ip(), port), ..self.clone() }
    }

    fn request(&self, method: &str, path: &str, body: &str) -> ureq::http::Response<ureq::Body> {
        let base = if path.starts_with('/') { "" } else { "/engine-rest/" };
        let url = format!("http://{}{base}{path}", self.address);
        let request = Request::builder().method(method).uri(url);
        let request = self.headers.iter().fold(request, |it, (name, value)| it.header(name, value));
        match body {
            "" => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.body(body).unwrap()),
        }
        .unwrap()
    }

    /// A path that does not begin with a slash is under `/engine-rest/`.
    pub(crate) fn send(&self, method: &str, path: &str, body: &str) -> Reply {
        let (head, mut body) = self.request(method, path, body).into_parts();
        // An event stream has no end to wait for.
        let is_stream =
            head.headers.get("content-type").is_some_and(|it| it == "text/event-stream");
        let text = if is_stream { String::new() } else { body.read_to_string().unwrap() };
        Reply { status: head.status.as_u16(), headers: head.headers, text }
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }

    pub(crate) fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, &body.to_string())
    }

    pub(crate) fn put(&self, path: &str, body: Value) -> Reply {
        self.send("PUT", path, &body.to_string())
    }

    /// The data of each event in a stream.
    pub(crate) fn events(&self, path: &str) -> impl Iterator<Item = Value> + use<> {
        let lines = BufReader::new(self.request("GET", path, "").into_body().into_reader()).lines();
        lines.filter_map(|line| serde_json::from_str(line.unwrap().strip_prefix("data: ")?).ok())
    }

    /// Sends a request that need not be whole, and leaves its answer unread.
    pub(crate) fn begin(&self, line: &str, length: usize, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        let head =
            format!("{line} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n");
        stream.write_all((head + body).as_bytes()).unwrap();
        stream
    }

    /// Each part is its name, its file's name or nothing, and its content.
    pub(crate) fn deploy(&self, parts: &[(&str, &str, &str)]) -> Reply {
        let parts = parts.iter().map(|(name, file, content)| {
            let file = if file.is_empty() { String::new() } else { format!("; filename=\"{file}\"") };
            format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n{content}\r\n")
        });
        let client = self.header("content-type", "multipart/form-data; boundary=cut");
        client.send("POST", "deployment/create", &(parts.collect::<String>() + "--cut--\r\n"))
    }

    pub(crate) fn start(&self, key: &str, variables: Value) -> String {
        let body = json!({ "variables": untyped(variables) });
        id(&self.post(&format!("process-definition/key/{key}/start"), body).json())
    }

    /// Locks for a second, as the worker `w`.
    pub(crate) fn fetch(&self, topic: &str, most: usize) -> Vec<Value> {
        self.post("external-task/fetchAndLock", fetching(topic, most)).list()
    }

    pub(crate) fn complete(&self, task: &Value, variables: Value) -> Reply {
        let body = json!({ "workerId": "w", "variables": untyped(variables) });
        self.post(&format!("external-task/{}/complete", id(task)), body)
    }

    pub(crate) fn variable(&self, instance: &str, name: &str) -> Value {
        self.get(&format!("process-instance/{instance}/variables/{name}")).json()["value"].take()
    }

    /// Returns once the metrics hold this line. Nothing else tells that a request has arrived.
    pub(crate) fn await_metric(&self, line: &str) {
        let is_there = |_| self.get("/metrics").text.lines().any(|it| it == line);
        assert!((0..50_000).any(is_there), "the metrics never said `{line}`");
    }
}

pub(crate) fn fetching(topic: &str, most: usize) -> Value {
    json!({ "workerId": "w", "maxTasks": most, "topics": [{ "topicName": topic, "lockDuration": 1000 }] })
}

pub(crate) fn untyped(variables: Value) -> Value {
    let plain = variables.as_object().unwrap().iter();
    plain.map(|(name, value)| (name.clone(), json!({ "value": value }))).collect()
}

pub(crate) fn id(thing: &Value) -> String {
    thing["id"].as_str().unwrap().into()
}

pub(crate) fn status_of(stream: TcpStream) -> u16 {
    let line = BufReader::new(stream).lines().next().unwrap().unwrap();
    line.split(' ').nth(1).unwrap().parse().unwrap()
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

impl Reply {
    #[track_caller]
    fn body(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        assert_eq!(self.headers["content-type"], "application/json");
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        self.body(200)
    }

    #[track_caller]
    pub(crate) fn list(&self) -> Vec<Value> {
        serde_json::from_value(self.json()).unwrap()
    }

    /// The values of an answer in JSON Lines.
    #[track_caller]
    pub(crate) fn lines(&self) -> Vec<Value> {
        assert_eq!(self.status, 200, "{}", self.text);
        assert_eq!(self.headers["content-type"], "application/x-ndjson");
        self.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One key of each item.
    #[track_caller]
    pub(crate) fn column(&self, key: &str) -> Value {
        self.list().iter().map(|item| item[key].clone()).collect()
    }

    #[track_caller]
    pub(crate) fn done(&self) {
        assert_eq!((self.status, &*self.text), (204, ""));
        assert_eq!(self.headers.get("content-type"), None);
    }

    #[track_caller]
    pub(crate) fn refused(&self, status: u16, cause: &str) -> Value {
        let error = self.body(status);
        assert!(error["type"].is_string() && error.get("code") == Some(&Value::Null), "{error}");
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
        error
    }
}
