//! Leases run on the database's clock, so some of these tests wait for real time to pass.

mod cluster;
mod failover;
mod faults;
mod opening;
mod poolers;
mod relay;

use std::time::{Duration, Instant};

use thresher_store::{Acquired, Cluster, ClusterNodeId, PostgresStore, Scratch, Store};
use thresher_testkit::{Postgres, postgres_url};
use tokio_postgres::{Client, NoTls};

const PATIENCE: Duration = Duration::from_secs(60);

/// A schema in the shared test database, removed when it is dropped.
struct Home(Option<Scratch>);

impl Home {
    async fn new() -> Option<Self> {
        Some(Self(Some(PostgresStore::scratch(&postgres_url()?).await.unwrap())))
    }

    fn url(&self) -> &str {
        self.0.as_ref().unwrap().url()
    }

    async fn node(&self) -> PostgresStore {
        self.0.as_ref().unwrap().connect().await.unwrap()
    }

    /// A session of the test's own, in this schema.
    async fn session(&self) -> Client {
        let client = session(&postgres_url().unwrap()).await;
        let schema = self.url().rsplit('=').next().unwrap();
        client.batch_execute(&format!("SET search_path = {schema}")).await.unwrap();
        client
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let scratch = self.0.take().unwrap();
        let remove = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            runtime.block_on(scratch.remove())
        };
        let removed = std::thread::spawn(remove).join().unwrap();
        assert!(removed.is_ok() || std::thread::panicking(), "{removed:?}");
    }
}

async fn fresh() -> Option<(PostgresStore, Home)> {
    let home = Home::new().await?;
    Some((home.node().await, home))
}

contract_tests!();

/// A server for a test that stops it or stands between it and a node.
fn own_server() -> Option<Postgres> {
    postgres_url()?;
    Postgres::start_or_skip().unwrap()
}

async fn session(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

fn cluster(store: &PostgresStore) -> &dyn Cluster {
    store.cluster().unwrap()
}

async fn owner(store: &PostgresStore, instance: u64) -> ClusterNodeId {
    match store.acquire(instance).await.unwrap() {
        Acquired::Elsewhere(node) => node,
        other => panic!("instance {instance} is {other:?}"),
    }
}

async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !condition().await {
        assert!(start.elapsed() < PATIENCE, "it never came about");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Waits until a query yields true.
async fn until_true(session: &Client, query: &str) {
    until(async || session.query_one(query, &[]).await.unwrap().get(0)).await;
}
