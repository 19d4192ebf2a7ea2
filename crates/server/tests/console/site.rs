//! A server on a loopback port, with an engine whose clock stands still.

use argon2::password_hash::PasswordHasher;
use argon2::{Algorithm, Argon2, Params, Version};
use serde_json::{Value, json};
use thresher::{
    Bundle, Clock, Detail, Engine, Failure, IncidentChoice, InstanceId, JobId, Launch, Map, Paging,
    TaskFilter, TaskId, Timestamp, TokenId,
};
use thresher_server::{Server, Users};
use thresher_testkit::Postgres;
use tokio::runtime::Runtime;

use crate::client::Client;

pub(crate) const BILLING: &str = include_str!("models/billing.bpmn");
pub(crate) const VOTE: &str = include_str!("models/vote.bpmn");
pub(crate) const ONBOARDING: &str = include_str!("models/onboarding.bpmn");
pub(crate) const EXPENSE: &str = include_str!("models/expense.bpmn");

pub(crate) const BOARD: [&str; 5] = ["ann", "bo", "cy", "di", "ed"];
pub(crate) const PASSWORD: &str = "open sesame";

pub(crate) struct Site {
    pub(crate) engine: Engine,
    pub(crate) base: String,
    runtime: Runtime,
}

/// An administrator, a worker, a service, the board, and a user who is in the group `finance`.
fn users() -> Users {
    // The least work that Argon2 allows, since the real amount takes seconds without optimisation.
    let hasher =
        Argon2::new(Algorithm::Argon2id, Version::V0x13, Params::new(8, 1, 1, None).unwrap());
    let hash = hasher.hash_password(PASSWORD.as_bytes()).unwrap().to_string();
    let account = |name: &str, role: &str, groups: &[&str]| json!({ "name": name, "roles": [role], "groups": groups, "password_hash": hash });
    let mut all = BOARD.map(|name| account(name, "user", &[])).to_vec();
    all.push(account("admin", "administrator", &[]));
    all.push(account("robot", "worker", &[]));
    all.push(account("list", "service", &[]));
    all.push(account("fay", "user", &["finance"]));
    serde_json::from_value(json!({ "users": all })).unwrap()
}

impl Site {
    pub(crate) fn open() -> Self {
        Self::serving(|server| server)
    }

    pub(crate) fn with_users() -> Self {
        Self::serving(|server| server.users(users()))
    }

    /// The pages come from one node, and `engine` is another.
    pub(crate) fn on_two_nodes(database: &Postgres) -> Self {
        let runtime = Runtime::new().unwrap();
        let [engine, other] = [(); 2].map(|()| {
            let store = runtime.block_on(thresher::store::open(&database.url())).unwrap();
            runtime
                .block_on(Engine::builder().store(store).history(Detail::Outline).build())
                .unwrap()
        });
        let server =
            runtime.block_on(Server::new(other).users(users()).bind("127.0.0.1:0")).unwrap();
        let base = format!("http://{}", server.local_addr());
        runtime.spawn(server.serve(std::future::pending()));
        Self { engine, base, runtime }
    }

    fn serving(configure: fn(Server) -> Server) -> Self {
        let runtime = Runtime::new().unwrap();
        let clock = Clock::manual("2030-01-31T09:00:00Z".parse().unwrap());
        let engine = Engine::builder().clock(clock).history(Detail::Outline).build();
        let engine = runtime.block_on(engine).unwrap();
        let server = configure(Server::new(engine.clone())).bind("127.0.0.1:0");
        let server = runtime.block_on(server).unwrap();
        let base = format!("http://{}", server.local_addr());
        runtime.spawn(server.serve(std::future::pending()));
        Self { engine, base, runtime }
    }

    /// Runs a call of the engine, and all that follows from it.
    #[track_caller]
    pub(crate) fn run<T>(&self, call: impl Future<Output = thresher::Result<T>>) -> T {
        self.runtime.block_on(self.engine.settle());
        let answer = self.runtime.block_on(call).unwrap();
        self.runtime.block_on(self.engine.settle());
        answer
    }

    pub(crate) fn pass(&self, seconds: i64) {
        let later = Timestamp::from_second(self.engine.clock().now().as_second() + seconds);
        self.runtime.block_on(self.engine.advance_to(later.unwrap()));
    }

    pub(crate) fn visitor(&self) -> Client {
        Client::new(&self.base)
    }

    pub(crate) fn signed_in(&self, name: &str) -> Client {
        let client = self.visitor();
        let answer = client.post("/console/sign-in", &[("name", name), ("password", PASSWORD)]);
        assert_eq!(answer.status, 303, "{}", answer.text());
        client
    }

    /// Returns the path of the process's page.
    pub(crate) fn deploy(&self, model: &str) -> String {
        let deployed = self.run(self.engine.deploy(Bundle::new().file("model.bpmn", model)));
        format!("/console/processes/{}", deployed.definitions[0].id().number())
    }

    pub(crate) fn start(&self, model: &str, key: &str, variables: Value) -> InstanceId {
        let deployed = self.run(self.engine.deploy(Bundle::new().file("model.bpmn", model)));
        let launch = Launch::new(deployed.definitions[0].id(), map(variables)).business_key(key);
        self.run(self.engine.launch(launch)).id()
    }

    pub(crate) fn variables(&self, id: InstanceId) -> Value {
        json!(self.run(self.engine.instance(id).variables()))
    }

    pub(crate) fn tasks(&self, id: InstanceId) -> Vec<TaskId> {
        let tasks = self.run(self.engine.tasks(&TaskFilter::default().in_tree(id), Paging::ALL));
        tasks.items.iter().map(|task| task.id).collect()
    }

    /// The path of an instance's first open incident.
    pub(crate) fn incident(&self, id: InstanceId) -> String {
        let open = self.run(self.engine.instance(id).incidents(IncidentChoice::default(), 1));
        format!("/console/incidents/{}", open[0].id)
    }

    /// An instance's fan-out of jobs, none of which has been worked.
    pub(crate) fn fan_out(&self, id: InstanceId) -> Jobs<'_> {
        let instance = self.engine.instance(id);
        let token = self.run(instance.fan_outs(1))[0].token;
        let first = self.run(instance.jobs(0, 1))[0].id;
        Jobs { site: self, token, first, path: format!("/console/fan-outs/{token}") }
    }
}

fn map(object: Value) -> Map {
    serde_json::from_value(object).unwrap()
}

pub(crate) struct Jobs<'a> {
    site: &'a Site,
    first: JobId,
    pub(crate) token: TokenId,
    pub(crate) path: String,
}

impl Jobs<'_> {
    fn id(&self, ordinal: u64) -> JobId {
        let (root, first) = self.first.numbers();
        format!("{root}-{}", first + ordinal).parse().unwrap()
    }

    /// Each gets the receipt `R-` and its ordinal.
    pub(crate) fn complete(&self, ordinals: impl IntoIterator<Item = u64>) {
        let jobs = ordinals.into_iter().map(async |ordinal| {
            let receipt = json!({ "receipt": format!("R-{ordinal}") });
            self.site.engine.job(self.id(ordinal)).complete(receipt).await
        });
        self.site.run(futures_util::future::try_join_all(jobs));
    }

    pub(crate) fn fail(&self, ordinal: u64, message: &str) {
        let mut failure = Failure::fatal(message);
        failure.details = Some(format!("{message}\n    at charge (gateway.js:41)"));
        self.site.run(self.site.engine.job(self.id(ordinal)).fail(failure));
    }
}
