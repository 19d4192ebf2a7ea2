//! An engine that starts on a store with much overdue work.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use thresher::store::{Acquired, Batch, Error, Lease, MemoryStore, Query, Record, Row, Store};
use thresher::{Clock, Engine, Timestamp};
use tokio::sync::mpsc;

use crate::dialects::file;
use crate::{MINUTE, Site};

/// A store from which it takes time to load an instance.
struct Slow {
    store: Arc<MemoryStore>,
    clock: Clock,
    loads: mpsc::UnboundedSender<u64>,
}

#[thresher::store::async_trait]
impl Store for Slow {
    async fn acquire(&self, instance: u64) -> Result<Acquired, Error> {
        self.clock.set(self.clock.now() + Duration::from_millis(10));
        self.loads.send(instance).unwrap();
        self.store.acquire(instance).await
    }

    async fn commit(&self, batch: Batch) -> Result<(), Error> {
        self.store.commit(batch).await
    }

    async fn release(&self, lease: Lease) -> Result<(), Error> {
        self.store.release(lease).await
    }

    async fn records(&self, instance: u64) -> Result<Vec<Record>, Error> {
        self.store.records(instance).await
    }

    async fn rows(&self, query: &Query) -> Result<Vec<Row>, Error> {
        self.store.rows(query).await
    }

    async fn count(&self, query: &Query) -> Result<u64, Error> {
        self.store.count(query).await
    }

    async fn reserve(&self, count: u64) -> Result<u64, Error> {
        self.store.reserve(count).await
    }
}

#[tokio::test]
async fn j4_a_timer_that_comes_due_does_not_wait_for_all_that_are_overdue() {
    const OVERDUE: usize = 3000;
    let site = Site::new();
    let engine = site.engine().await;
    let process = r#"<process id="p"><intermediateCatchEvent id="t">
        <timerEventDefinition><timeDuration>${wait}</timeDuration></timerEventDefinition></intermediateCatchEvent>
        <startEvent id="s"/><sequenceFlow id="f" sourceRef="s" targetRef="t"/></process>"#;
    engine.deploy(file("p.bpmn", process)).await.unwrap();
    for _ in 0..OVERDUE {
        engine.start("p", json!({ "wait": "PT1S" })).await.unwrap();
    }
    let (later, _) = engine.start("p", json!({ "wait": "PT61S" })).await.unwrap().id().numbers();
    engine.shutdown().await;

    site.clock.set(Timestamp::UNIX_EPOCH + MINUTE);
    let (loads, mut loaded) = mpsc::unbounded_channel();
    let store = Arc::new(Slow { store: site.store, clock: site.clock.clone(), loads });
    let engine = Engine::builder().store(store).clock(site.clock).build().await.unwrap();
    let mut before = 0;
    while loaded.recv().await != Some(later) {
        before += 1;
    }
    engine.shutdown().await;
    assert!(before < OVERDUE / 3, "{before} were loaded first");
}
