//! One BPMN process instance as a deterministic state machine.
//!
//! An [`Instance`] takes a command and the time, changes its own state, and yields effects, facts
//! and the records that changed. It has no clock, thread, lock or random number, and does no I/O,
//! so the same machine serves an engine, a test and a simulator.
//!
//! ```
//! use std::sync::Arc;
//!
//! use thresher_runtime::data::{Context, Map, Timestamp, Value};
//! use thresher_runtime::model::{Activity, MultiInstance, Process};
//! use thresher_runtime::{Claimant, Command, DefinitionId, Environment, Instance, JobAction, Start};
//!
//! let each = MultiInstance::over("words", "word").collect("lengths", "length");
//! let process = Process::builder("count").then(Activity::service("measure").multi_instance(each));
//! let mut env = Environment::default();
//! let count = DefinitionId::new(1);
//! env.define(count, 1, Arc::new(process.build()?));
//!
//! let now = Timestamp::UNIX_EPOCH;
//! let words = Map::from_iter([("words", vec![Value::from("flail"), Value::from("rye")])]);
//! let mut instance = Instance::start(Arc::new(env), 1, Start::new(count, words), now)?;
//! loop {
//!     instance.advance(u32::MAX, now);
//!     let Some(queue) = instance.job_queues().next() else { break };
//!     let job = instance.take_job(&queue, now).ok_or("no job")?;
//!     let word = instance.view(now).context(job).get("word").ok_or("no word")?;
//!     let results = Map::from_iter([("length", word.to_string().len())]);
//!     instance.handle(Command::Job(job, Claimant::Host, JobAction::Complete(results)), now)?;
//! }
//! let variables = instance.view(now).variables(instance.id()).ok_or("no instance")?;
//! assert_eq!(variables.get("lengths"), Some(&vec![5.into(), 3.into()].into()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The example `drive` also stores the records, and restores the instance from them halfway.
//!
//! This crate knows nothing of XML, of where records are kept, or of other root instances:
//! matching messages to subscriptions is its host's work.

mod command;
mod decision;
mod effect;
mod environment;
mod executor;
mod host;
mod id;
mod instance;
mod inventory;
mod lazy_process;
mod machine;
mod record;
mod repair;
mod step_notes;
mod types;
mod view;

pub use command::{
    BpmnError, Candidate, Claimant, Command, JobAction, Refusal, RefusalKind, Start, TaskAction,
};
pub use decision::{Decide, DecisionVersion, MatchedRules};
#[doc(hidden)]
pub use effect::PageUpdate;
pub use effect::{Effect, Subscription};
pub use environment::{Detail, Environment, HaltPolicy, Limits};
#[doc(hidden)]
pub use host::{Host, TimeLeft};
pub use id::{DefinitionId, IncidentId, InstanceId, JobId, ParseIdError, TaskId, TokenId, WaitId};
pub use instance::{Instance, JobQueue};
pub use inventory::{ElementGroup, Inventory, JobGroup};
#[doc(hidden)]
pub use lazy_process::LazyProcess;
#[doc(hidden)]
pub use machine::write::check_variables;
pub use record::{Change, RestoreError};
pub use repair::{Migration, Repair, StartPoint, Step};
pub use thresher_data_plane as data;
pub use thresher_model as model;
pub use types::{
    Awaited, Band, Counts, Delegation, Fact, FactKind, FailedAttempts, FailedIteration, Failure,
    FanOutProgress, FanOutRecord, Incident, IncidentChoice, IncidentState, InstanceState,
    Iteration, IterationKind, IterationRow, IterationState, Job, JobKind, JobStatus, Occupancy,
    Place, Principal, RowRun, RowState, RowUpdate, Summary, Task, TaskState, Timer, Token,
    TokenState, UnreadVariable, User, Wait,
};
pub use view::View;
