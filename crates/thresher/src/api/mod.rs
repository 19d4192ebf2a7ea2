//! The engine and its handles: what an embedding program calls.

mod audit;
mod batch;
mod catalog_changes;
mod decision;
mod delete;
mod deploy;
mod events;
mod fan_out;
mod instance;
mod iteration_rows;
mod job;
mod lists;
mod page;
mod repair;
mod search;
mod session;
mod start;
mod task;
mod tenants;
mod topic;

use std::fmt;
use std::sync::Arc;

use thresher_data_plane::Name;
use thresher_data_plane::{Map, Time, Timestamp, Zone};
use thresher_runtime::{
    Command, Detail, IncidentState, InstanceId, InstanceState, TaskState, TokenId,
};

pub use self::batch::BatchProgress;
pub use self::fan_out::FanOut;
pub use self::instance::InstanceHandle;
pub use self::job::JobHandle;
pub use self::lists::ListUpload;
pub use self::page::{Cursor, Page, Paging, ParseCursorError};
pub use self::search::{
    IncidentFilter, InstanceFilter, InstanceOrder, JobFilter, TaskFilter, TaskOrder,
};
pub use self::start::Launch;
pub use self::task::TaskHandle;
pub use self::topic::TopicHandle;
use crate::actor::Actors;
use crate::clock::Clock;
use crate::error::{Error, ErrorKind, Result, found};
use crate::facts::Facts;
use crate::memory::Reservation;
use crate::outbox::Dispatcher;
use crate::request::{Apply, Forwardable, ReadVariables, with_transient};
use crate::storage::Storage;
use crate::tables::{Buffer, Due, Incidents, Instances, Table, Tasks};
use crate::tenants::Tenants;
use crate::{idle, routing};

/// A running process engine. Clones are the same engine.
///
/// A call that changes something returns once the change is stored, and a call that reads shows
/// only what is stored. Any call may fail because of the store.
///
/// When the last clone and the last handle are dropped, the engine stops as if it had crashed.
/// [`Self::shutdown`] also gives up the store.
#[derive(Clone)]
pub struct Engine {
    parts: Arc<Parts>,
    /// The name under which its changes are recorded.
    by: Option<Name>,
    tenants: Tenants,
}

/// The engine's own tasks hold each part too, so it is this that tells when callers have gone.
struct Parts {
    actors: Arc<Actors>,
    dispatcher: Arc<Dispatcher>,
}

impl Parts {
    fn stop(&self) {
        self.actors.shutdown.cancel();
        self.actors.registry.stop();
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.stop();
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
    /// The bytes that are counted against this engine's [budget of memory](crate::Builder::memory).
    pub memory_used: u64,
    /// That budget.
    pub memory_budget: u64,
}

impl Engine {
    pub(crate) fn new(actors: Arc<Actors>, dispatcher: Arc<Dispatcher>) -> Self {
        Self {
            parts: Arc::new(Parts { actors, dispatcher }),
            by: None,
            tenants: Tenants::default(),
        }
    }

    fn actors(&self) -> &Arc<Actors> {
        &self.parts.actors
    }

    fn storage(&self) -> &Storage {
        &self.actors().storage
    }

    async fn ask<R: Forwardable>(&self, root: InstanceId, request: R) -> Result<R::Answer> {
        self.check_tenant(root).await?;
        routing::ask(self.actors(), root, request).await
    }

    async fn apply(&self, root: InstanceId, mut command: Command) -> Result<u64> {
        for variables in command.variables_mut() {
            self.page_lists(variables).await?;
        }
        self.ask(root, Apply { by: self.by.clone(), ..command.into() }).await
    }

    async fn apply_with(&self, root: InstanceId, command: Command, transient: &Map) -> Result<()> {
        self.apply(root, with_transient(command, transient)).await.map(drop)
    }

    /// Runs a change of several commits to its end, even where its caller stops waiting.
    async fn uncancellable<T, F>(&self, change: impl FnOnce(Arc<Actors>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (task, change) =
            (self.actors().idle.track(idle::TaskState::Busy), change(self.actors().clone()));
        let joined = tokio::spawn(async move { task.wait(idle::TaskState::Waiting, change).await });
        joined.await.unwrap_or_else(|_| Err(Error::stopped()))
    }

    /// The clock that it goes by.
    pub fn clock(&self) -> &Clock {
        &self.actors().clock
    }

    /// The zone that it [was given](crate::Builder::zone).
    pub fn zone(&self) -> Zone {
        self.actors().settings.zone
    }

    /// The time on its clock, in its zone.
    pub fn now(&self) -> Time {
        Time::from(self.clock().now()).to_zone(self.zone())
    }

    /// All that an open job, task, wait or token reads by name.
    pub async fn variables_at(&self, at: impl Into<TokenId>) -> Result<Map> {
        self.load_lists(self.paged_variables_at(at).await?).await
    }

    /// The same, but a long list may be a [`Value::Paged`](crate::Value::Paged).
    pub async fn paged_variables_at(&self, at: impl Into<TokenId>) -> Result<Map> {
        let id = at.into();
        found(self.ask(id.root(), ReadVariables { id }).await?, "open token", id)
    }

    /// Waits for a part of the [budget of memory](crate::Builder::memory), for a request or an
    /// answer that is about to be held.
    ///
    /// # Errors
    /// [`ErrorKind::Unavailable`] where there is no room within five seconds.
    pub async fn reserve_memory(&self, bytes: u64) -> Result<Reservation> {
        self.actors().reserve_memory(bytes).await
    }

    /// Counts memory that is held already, whether or not the budget has room for it.
    pub fn count_memory(&self, bytes: u64) -> Reservation {
        self.actors().memory.count(bytes)
    }

    /// The [budget of memory](crate::Builder::memory), in bytes.
    pub fn memory_budget(&self) -> u64 {
        self.actors().memory.budget
    }

    /// How much of the budget is in use.
    pub fn memory_used(&self) -> u64 {
        self.actors().memory.used()
    }

    /// Subscribes to the facts of the instances that this engine runs: all of them, or else an
    /// outline. They also go to `tracing`, with the target `thresher::facts` at the debug level.
    pub fn facts(&self, detail: Detail) -> Facts {
        self.actors().facts.subscribe(detail)
    }

    /// Counts what is open.
    pub async fn statistics(&self) -> Result<Statistics> {
        let (storage, active) = (self.storage(), Some(InstanceState::Active));
        Ok(Statistics {
            active_instances: storage.count(Instances::select(active, false)).await?,
            resident_instances: self.actors().registry.len() as u64,
            open_tasks: storage.count(Tasks::select(Some(TaskState::Open), None)).await?,
            open_incidents: storage
                .count(Incidents::select(Some(IncidentState::Open), None))
                .await?,
            memory_used: self.actors().memory.used(),
            memory_budget: self.actors().memory.budget,
            buffered_messages: storage.count(Buffer::all()).await?,
        })
    }

    /// Fails unless the engine runs, and its store answers.
    pub async fn check_health(&self) -> Result<()> {
        if self.actors().shutdown.is_cancelled() {
            return Err(Error::stopped());
        }
        self.storage().first(Due::earliest()).await?;
        match self.storage().cluster() {
            Some(cluster) if !cluster.is_leased() => {
                Err(ErrorKind::Unavailable.because("this node's lease has run out"))
            }
            _ => Ok(()),
        }
    }

    /// How much history it keeps.
    pub fn history_level(&self) -> Detail {
        self.actors().settings.history
    }

    /// Waits until nothing can move before a caller acts, time passes or a handler answers.
    pub async fn settle(&self) {
        self.actors().idle.until(idle::TaskState::Waiting).await;
    }

    /// Waits until nothing can move before a caller acts: no handler is at work, and no instance
    /// in memory has a timer. Under [`on_demand`](crate::Builder::on_demand), those with timers stay in memory.
    pub async fn standstill(&self) {
        self.actors().idle.until(idle::TaskState::Idle).await;
    }

    /// Moves a [manual clock](Clock::manual), stopping at each timer on the way until the engine
    /// has [settled](Self::settle). With the system's clock it only settles.
    pub async fn advance_to(&self, time: Timestamp) {
        let clock = self.clock();
        self.settle().await;
        while let Some(alarm) = clock.next_wakeup().filter(|alarm| *alarm <= time) {
            clock.set(alarm);
            self.settle().await;
        }
        clock.set(time);
    }

    /// Stops all work, waits for the commits that are under way, and closes the store. Handlers in
    /// flight are dropped, and their jobs run again under the next engine.
    pub async fn shutdown(&self) {
        self.parts.stop();
        self.actors().idle.until(idle::TaskState::Exited).await;
        self.storage().store.close().await;
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine").field(&self.actors().settings).finish()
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
