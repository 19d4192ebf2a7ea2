//! A BPMN 2.0 process engine for "do this for each item", on tokio.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use thresher::model::{Activity, MultiInstance, Process};
//! use thresher::{Engine, Handler};
//!
//! #[derive(Deserialize)]
//! struct Order { price: u64, quantity: u64 }
//! #[derive(Deserialize)]
//! struct Item { order: Order }
//! #[derive(Serialize)]
//! struct Output { total: u64 }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let price = Handler::new(async |Item { order }| Ok(Output { total: order.price * order.quantity }));
//! let engine = Engine::builder().on_topic("price", price.limit(16)).build().await?;
//!
//! // Or `engine.deploy_file("orders.bpmn")`.
//! let each = MultiInstance::over("orders", "order").collect("totals", "total");
//! let process = Process::builder("orders").then(Activity::service("price").multi_instance(each));
//! engine.deploy(process.build()?).await?;
//!
//! let orders = serde_json::json!({ "orders": [
//!     { "price": 3, "quantity": 2 },
//!     { "price": 5, "quantity": 1 },
//! ]});
//! let outcome = engine.start("orders", orders).await?.outcome().await?;
//! assert_eq!(outcome.get::<Vec<u64>>("totals")?, [6, 5]);
//! # Ok(())
//! # }
//! ```
//!
//! | to | see |
//! |---|---|
//! | survive a crash | [`Builder::store`], [`store::open`] |
//! | do work in this program | [`Handler`] |
//! | hand work to other programs | [`Engine::fetch_and_lock`], [`JobHandle`] |
//! | hand work to people | [`Engine::inbox`], [`TaskHandle`] |
//! | send messages and signals | [`Engine::send`], [`Engine::signal`] |
//! | watch, retry, skip and throttle | [`InstanceHandle`], [`FanOut`], [`Engine::facts`] |
//! | test without waiting | [`Clock::manual`], [`Engine::settle`], [`Engine::advance_to`] |
//!
//! The feature `sqlite`, which is on by default, and the feature `postgres` add those stores.

mod activity;
mod actor;
mod alarm;
mod api;
mod builder;
mod catalog;
mod clock;
mod cluster;
mod doubt;
mod error;
mod facts;
mod handler;
mod numbers;
mod post;
mod request;
mod rota;
mod rows;
mod shared;
mod sync;

pub use api::{
    Cursor, Engine, FanOut, Fetch, IncidentFilter, InstanceFilter, InstanceHandle, JobHandle,
    Launch, LockedJob, Outcome, Page, Paging, ParseCursorError, Statistics, TaskFilter, TaskHandle,
    Topic, variables,
};
pub use builder::Builder;
pub use catalog::{Bundle, Definition, Deployed, Deployment};
pub use clock::Clock;
pub use error::{Error, ErrorKind, Result};
pub use facts::{Facts, Heard};
pub use handler::{Handler, HandlerError, Input, Limit};
pub use post::{Delivery, Message};
pub use rows::Receiver;
pub use thresher_data_plane::{self as data, Map, Name, Timestamp, Value};
pub use thresher_expression as expression;
pub use thresher_import as import;
pub use thresher_model as model;
pub use thresher_runtime::{
    Actor, Awaited, Band, BpmnError, Counts, DefinitionId, Detail, Fact, FactKind, FailedAttempts,
    Failing, Failure, FanOutProgress, Incident, IncidentChoice, IncidentId, IncidentState,
    InstanceId, InstanceState, Iteration, IterationKind, IterationState, Job, JobId, JobStatus,
    Limits, Occupancy, ParseIdError, Place, Summary, Task, TaskId, TaskState, Token, TokenId,
    TokenState, User, Wait, WaitId,
};
pub use thresher_store as store;
