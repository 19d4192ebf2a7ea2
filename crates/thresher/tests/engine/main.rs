//! The engine through its public API, on a manual clock.

#![cfg(test)]

mod backlog;
mod decisions;
mod deployments;
mod dialects;
mod events;
mod handlers;
mod identity;
mod lifecycle;
mod migrated_code;
mod moves;
mod overload;
mod pace;
mod pages;
mod people;
mod repair;
mod rows;
mod searches;
mod strain;
mod workers;
mod zones;

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use thresher::model::{Activity, Element, MultiInstance, Process};
use thresher::store::MemoryStore;
use thresher::{Builder, Clock, Engine, ErrorKind, InstanceHandle, Timestamp};

const MINUTE: Duration = Duration::from_secs(60);

/// A durable store and a clock, which outlive the engines that are built on them.
struct Site {
    store: Arc<MemoryStore>,
    clock: Clock,
}

impl Site {
    fn new() -> Self {
        Self { store: Arc::new(MemoryStore::new()), clock: Clock::manual(Timestamp::UNIX_EPOCH) }
    }

    fn builder(&self) -> Builder {
        Engine::builder().store(self.store.clone()).clock(self.clock.clone())
    }

    async fn engine(&self) -> Engine {
        self.builder().build().await.unwrap()
    }
}

async fn deploy(engine: &Engine, process: &str, element: impl Into<Element>) {
    engine.deploy(Process::builder(process).then(element).build().unwrap()).await.unwrap();
}

/// Starts an activity over the numbers below `width`, as `n`, collecting `n` in `results`.
async fn fan_out(engine: &Engine, activity: Activity, width: u64) -> InstanceHandle {
    let each = MultiInstance::over("items", "n").collect("results", "n");
    deploy(engine, "wide", activity.multi_instance(each)).await;
    let items: Vec<_> = (0..width).collect();
    engine.start("wide", json!({ "items": items })).await.unwrap()
}

async fn results(instance: &InstanceHandle) -> Vec<Option<u64>> {
    instance.outcome().await.unwrap().get("results").unwrap()
}

fn doubled(width: u64) -> Vec<Option<u64>> {
    (0..width).map(|n| Some(n * 2)).collect()
}

async fn advance(engine: &Engine, by: Duration) {
    engine.advance_to(engine.clock().now() + by).await;
}

fn kind<T: std::fmt::Debug>(result: thresher::Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}
