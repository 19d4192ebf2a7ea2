//! The engine and its handles: what an embedding program calls.

mod deploy;
mod events;
mod fan_out;
mod fetch;
mod instance;
mod job;
mod page;
mod scheduler;
mod search;
mod start;
mod task;

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use thresher_data_plane::{Map, Timestamp, Value, to_value};
use thresher_runtime::{Command, Detail, InstanceId, InstanceState, TokenId};
use thresher_store::{List, Query};

pub use self::fan_out::FanOut;
pub use self::fetch::{Fetch, LockedJob, Topic};
pub use self::instance::{InstanceHandle, Outcome};
pub use self::job::JobHandle;
pub use self::page::{Cursor, Page, Paging, ParseCursorError};
pub(crate) use self::scheduler::{Demand, Selection};
pub use self::search::{IncidentFilter, InstanceFilter};
pub use self::start::Launch;
pub use self::task::{TaskFilter, TaskHandle};
use crate::activity::Level;
use crate::request::{self, Apply, ReadVariables, Request, found};
use crate::shared::Shared;
use crate::{Builder, Clock, Error, ErrorKind, Facts, Result, rows};

/// A running process engine. Clones are the same engine.
///
/// A call that changes something returns once the change is stored, and a call that reads shows
/// only what is stored. Any call may fail because of the store.
///
/// When the last clone and the last handle are dropped, the engine stops as if it had crashed.
/// [`Self::shutdown`] also gives up the store.
#[derive(Clone)]
pub struct Engine(Arc<Owner>);

/// The engine's own tasks hold [`Shared`] too, so it is this that tells when callers have gone.
struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// How much an engine has on hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The root instances that have not ended.
    pub active_instances: u64,
    /// The root instances in this engine's memory.
    pub resident_instances: u64,
    /// The open user tasks.
    pub open_tasks: u64,
    /// The open incidents.
    pub open_incidents: u64,
    /// The messages that wait for a receiver.
    pub buffered_messages: u64,
}

impl Engine {
    /// Begins to make one.
    pub fn builder() -> Builder {
        Builder::new()
    }

    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self(Arc::new(Owner(shared)))
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }

    async fn ask<R: Request>(&self, root: InstanceId, request: R) -> Result<R::Answer> {
        request::ask(self.shared(), root, request).await
    }

    async fn apply(&self, root: InstanceId, command: Command) -> Result<u64> {
        self.ask(root, Apply::from(command)).await
    }

    async fn apply_with(&self, root: InstanceId, command: Command, transient: &Map) -> Result<()> {
        let command = match transient.is_empty() {
            true => command,
            false => Command::WithTransient(transient.clone(), Box::new(command)),
        };
        self.apply(root, command).await.map(drop)
    }

    /// Its clock.
    pub fn clock(&self) -> &Clock {
        &self.shared().clock
    }

    /// All that an open job, task, wait or token reads by name.
    pub async fn variables_at(&self, at: impl Into<TokenId>) -> Result<Map> {
        let id = at.into();
        found(self.ask(id.root(), ReadVariables { id }).await?, "open token", id)
    }

    /// Subscribes to the facts of the instances that this engine runs: all of them, or else an
    /// outline. They also go to `tracing`, with the target `thresher::facts` at the debug level.
    pub fn facts(&self, detail: Detail) -> Facts {
        self.shared().facts.subscribe(detail)
    }

    /// Counts what is open.
    pub async fn statistics(&self) -> Result<Statistics> {
        let store = &self.shared().store;
        let count = async |list, name: &str, label: &str| {
            store.count(&Query::oldest(list, name, label)).await
        };
        Ok(Statistics {
            active_instances: count(List::Instances, rows::ROOT, InstanceState::Active.as_str())
                .await?,
            resident_instances: self.shared().registry.len() as u64,
            open_tasks: count(List::Tasks, "", "open").await?,
            open_incidents: count(List::Incidents, "", "open").await?,
            buffered_messages: store.count(&Query::all(List::Buffer)).await?,
        })
    }

    /// Fails unless the engine runs, and its store answers.
    pub async fn check_health(&self) -> Result<()> {
        let Shared { store, lifetime, .. } = &**self.shared();
        if lifetime.is_over() {
            return Err(Error::stopped());
        }
        store.rows(&rows::by_time(List::Due).limit(1)).await?;
        match store.cluster() {
            Some(cluster) if !cluster.is_leased() => {
                Err(ErrorKind::Unavailable.because("this node's lease has run out"))
            }
            _ => Ok(()),
        }
    }

    /// How much history it keeps.
    pub fn history_level(&self) -> thresher_runtime::Detail {
        self.shared().settings.history
    }

    /// Waits until nothing can move before a caller acts, time passes or a handler answers.
    pub async fn settle(&self) {
        self.shared().activity.until(Level::Expecting).await;
    }

    /// Waits until nothing can move before a caller acts: no handler is at work, and no instance
    /// in memory has a timer. Under [`Builder::on_demand`], those with timers stay in memory.
    pub async fn standstill(&self) {
        self.shared().activity.until(Level::Resting).await;
    }

    /// Moves a [manual clock](Clock::manual), stopping at each timer on the way until the engine
    /// has [settled](Self::settle). With the system's clock it only settles.
    pub async fn advance_to(&self, time: Timestamp) {
        let clock = self.clock();
        self.settle().await;
        while let Some(alarm) = clock.next_alarm().filter(|alarm| *alarm <= time) {
            clock.set(alarm);
            self.settle().await;
        }
        clock.set(time);
    }

    /// Stops all work, waits for the commits that are under way, and closes the store. Handlers in
    /// flight are dropped, and their jobs run again under the next engine.
    pub async fn shutdown(&self) {
        self.shared().stop();
        self.shared().activity.until(Level::Gone).await;
        self.shared().store.close().await;
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine").field(&self.shared().settings).finish()
    }
}

/// A struct, a map or `()` as variables, for whatever takes a [`Map`].
///
/// ```
/// let payload = thresher::variables(&serde_json::json!({ "paid": true }))?;
/// assert_eq!(payload.get("paid"), Some(&true.into()));
/// let message = thresher::Message::new("payment").payload(payload);
/// # Ok::<(), thresher::Error>(())
/// ```
///
/// # Errors
/// [`ErrorKind::Invalid`] for anything else, such as a list.
pub fn variables(from: &impl Serialize) -> Result<Map> {
    match to_value(from)?.into_plain() {
        Value::Map(variables) => Ok(variables),
        Value::Null => Ok(Map::new()),
        other => Err(ErrorKind::Invalid.because(format!(
            "variables are a struct or a map of names, and this is {}",
            other.kind()
        ))),
    }
}

fn check_name(what: &str, name: &str) -> Result<()> {
    let limit = thresher_model::MAX_NAME;
    match name.len() > limit {
        true => Err(ErrorKind::Invalid
            .because(format!("the {what} is longer than the limit of {limit} bytes"))),
        false => Ok(()),
    }
}
