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
//! | mend, migrate, move and suspend | [`InstanceHandle::repair`], [`Engine::start_batch`], [`Engine::audit`] |
//! | search and count | [`Engine::instances`], [`Engine::tasks`], [`Engine::jobs`], [`Engine::occupancy`] |
//! | pass lists of any length | [`Engine::new_list`], [`Engine::read_list`] |
//! | keep to a service's limits | [`Engine::topic`], [`HandlerError::retry_after`] |
//! | test without waiting | [`Clock::manual`], [`Engine::settle`], [`Engine::advance_to`] |
//!
//! The feature `sqlite`, which is on by default, and the feature `postgres` add those stores.

mod actor;
mod alarm;
mod api;
mod background;
mod batches;
mod builder;
mod catalog;
mod chunked_command;
mod clock;
mod cluster;
mod damaged;
mod delete_instance;
mod deletion;
mod error;
mod facts;
mod handler;
mod idle;
mod loaded;
mod memory;
mod notifier;
mod outbox;
mod outcome;
mod peers;
mod rebalance;
mod request;
mod retention;
mod routing;
mod scheduler;
mod search;
mod settings;
mod storage;
mod tables;
mod tenants;
mod topics;
mod upgrade;
mod variables;
mod wakeups;

pub use api::{
    BatchProgress, Cursor, Engine, FanOut, IncidentFilter, InstanceFilter, InstanceHandle,
    InstanceOrder, JobFilter, JobHandle, Launch, ListUpload, Page, Paging, ParseCursorError,
    Statistics, TaskFilter, TaskHandle, TaskOrder, TopicHandle,
};
pub use builder::Builder;
pub use catalog::{Bundle, DecisionDefinition, Definition, Deployed, Deployment};
pub use clock::Clock;
pub use error::{Error, ErrorKind, Result};
pub use facts::{Facts, Heard};
pub use handler::{Handler, HandlerError, Input, Limit};
#[doc(hidden)]
pub use loaded::unpack_records;
pub use memory::Reservation;
pub use outbox::{Delivery, Message, Receiver};
pub use outcome::Outcome;
pub use request::LockedJob;
pub use scheduler::{Fetch, Topic};
pub use search::Direction;
#[doc(hidden)]
pub use tables::TableName;
pub use tables::{
    AuditEntry, AuditedChange, BatchFailure, BatchOperation, Operation, TopicSettings,
};
pub use thresher_data_plane::{self as data, Map, Name, Timestamp, Value};
pub use thresher_dmn as dmn;
pub use thresher_expression as expression;
pub use thresher_import as import;
pub use thresher_model as model;
pub use thresher_runtime::{
    Awaited, Band, BpmnError, Candidate, Counts, DefinitionId, Delegation, Detail, Fact, FactKind,
    FailedAttempts, FailedIteration, Failure, FanOutProgress, FanOutRecord, HaltPolicy, Incident,
    IncidentChoice, IncidentId, IncidentState, InstanceId, InstanceState, Iteration, IterationKind,
    IterationRow, IterationState, Job, JobId, JobStatus, Limits, MatchedRules, Migration,
    Occupancy, ParseIdError, Place, Principal, Repair, RowState, StartPoint, Step, Summary, Task,
    TaskId, TaskState, Timer, Token, TokenId, TokenState, UnreadVariable, User, Wait, WaitId,
};
pub use thresher_store as store;
pub use variables::variables;

#[doc(hidden)]
pub use crate::tables::Session;
