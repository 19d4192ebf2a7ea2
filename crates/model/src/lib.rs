//! A BPMN process as an immutable, validated graph, and the builder that makes one.
//!
//! ```
//! use thresher_model::{Activity, Event, MultiInstance, Process};
//!
//! let each_order = MultiInstance::over("orders", "order").collect("receipts", "receipt");
//! let process = Process::builder("billing")
//!     .then(Event::start("start"))
//!     .then(Activity::service("charge").multi_instance(each_order))
//!     .then(Event::end("end"))
//!     .build()?;
//! assert!(process.find("charge").is_some());
//! # Ok::<(), thresher_model::BuildError>(())
//! ```
//!
//! Elements are plain data: their methods set the common things, and their fields say everything
//! that BPMN XML can. [`ProcessBuilder::build`] reports all that is wrong at once. A [`Process`]
//! that exists is valid, with its references resolved and its expressions compiled.
//!
//! This crate knows nothing of XML, of vendors' dialects or of running instances.

mod activity;
mod builder;
mod compile;
mod decision;
mod event;
mod formula;
mod formulas;
mod gateway;
mod graph;
mod io;
mod listener;
mod marker;
mod problem;
mod reach;
pub mod reserved;
mod retry;
mod timer;
mod topic_limits;
mod unused_list;
mod validate;
mod work;

pub use activity::Activity;
pub use builder::{Body, Element, Flow, ProcessBuilder};
pub use decision::{DecisionBinding, DecisionCall, ResultMapping};
pub use event::{ConditionWatch, Event, Message, Position, Raised, Trigger, VariableEvent};
pub use formula::Formula;
pub use gateway::{Gateway, GatewayKind};
pub use graph::{Container, Edge, EdgeId, Node, NodeId, Process};
pub use io::{DataObject, FieldKind, FieldRules, FormField, Io, Mapping};
pub use listener::{Listener, ListenerEvent};
pub use marker::{Behavior, ComplexBehavior, Loop, Marker, MultiInstance, Results, Tolerance};
pub use problem::{BuildError, Problem};
pub use reach::NodeSet;
pub use retry::{RetryPolicy, retry_cycle};
pub use thresher_data_plane as data;
pub use thresher_expression as expression;
pub use timer::{Alarm, CronDialect, Timer, TimerKind, due_date};
pub use topic_limits::{ParseRateError, Rate, TopicLimits};
pub use work::{
    AdHoc, Call, Eligibility, Job, JobError, Script, SubProcess, SubProcessKind, UserTask, Work,
};

/// The most elements that a process may have, those of its sub-processes included.
pub const MAX_ELEMENTS: usize = 20_000;

/// How deeply sub-processes may nest.
pub const MAX_NESTING: usize = 64;

/// The longest id, variable name, topic, message name, correlation key or user name, in bytes.
pub const MAX_NAME: usize = 512;
