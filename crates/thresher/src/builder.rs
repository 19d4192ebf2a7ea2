//! Settings and handlers, gathered before an engine runs.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use thresher_data_plane::PageSizes;
use thresher_data_plane::{Name, Source, Zone};
use thresher_runtime::{Detail, Environment, HaltPolicy, Limits};
use thresher_store::{Durability, MemoryStore, Store};
use tokio::sync::Semaphore;

use crate::actor::Actors;
use crate::api::Engine;
use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::error::Result;
use crate::handler::{Handler, Handlers};
use crate::memory::{self, Memory};
use crate::notifier::Notifier;
use crate::outbox::Dispatcher;
use crate::settings::Retention;
use crate::settings::{SLICE, Settings};
use crate::storage::Storage;
use crate::topics::Topics;
use crate::{background, deletion, upgrade};

/// Makes an [`Engine`].
#[must_use]
pub struct Builder {
    store: Option<Arc<dyn Store>>,
    clock: Clock,
    handlers: Handlers,
    environment: Environment,
    history: Option<Detail>,
    settings: Settings,
    seed: u64,
    memory: Option<u64>,
}

impl Engine {
    /// Begins to make one.
    pub fn builder() -> Builder {
        Builder {
            store: None,
            clock: Clock::system(),
            handlers: Handlers::default(),
            environment: Environment::default(),
            history: None,
            settings: Settings {
                is_volatile: true,
                history: Detail::Off,
                zone: Zone::UTC,
                retention: Retention::default(),
                idle_time: Duration::from_secs(30),
                residents: 2000,
                slice: SLICE,
                on_demand: false,
                page_sizes: PageSizes::default(),
                is_simulated: false,
            },
            memory: None,
            seed: RandomState::new().hash_one(()),
        }
    }
}

impl Builder {
    /// Keeps all state in a store, such as one from [`store::open`](crate::store::open). Without
    /// one the engine works in memory, and remembers up to 1,000 ended instances.
    pub fn store(self, store: Arc<dyn Store>) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Sets the clock.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Sets the zone of cron, of `now()`, of times without an offset and of the console; by
    /// default UTC. All engines on one store should have the same.
    pub fn zone(mut self, zone: Zone) -> Self {
        (self.settings.zone, self.environment.zone) = (zone, zone);
        self
    }

    /// Has a handler do the jobs with this topic. A task that names no topic has its id for one.
    pub fn on_topic(mut self, topic: impl Into<Name>, handler: Handler) -> Self {
        self.handlers.by_topic.insert(topic.into(), handler);
        self
    }

    /// Has a handler do the task with this id, whatever its kind and topic. A user task or a
    /// script so becomes a job.
    pub fn on_element(mut self, element: impl Into<Name>, handler: Handler) -> Self {
        let element = element.into();
        self.environment.delegate(element.clone());
        self.handlers.by_element.insert(element, handler);
        self
    }

    /// Has a handler do all jobs that have no other.
    pub fn fallback(mut self, handler: Handler) -> Self {
        self.handlers.fallback = Some(handler);
        self
    }

    /// Has a handler do the jobs of listeners that have no other, in place of the [fallback](Self::fallback).
    pub fn listener_fallback(mut self, handler: Handler) -> Self {
        self.handlers.listener_fallback = Some(handler);
        self
    }

    /// Keeps both fallbacks from the jobs of a topic.
    pub fn except_topic(mut self, topic: impl Into<Name>) -> Self {
        self.handlers.excepted_topics.insert(topic.into());
        self
    }

    /// Keeps the [fallback](Self::fallback) from the jobs of the task with this id.
    pub fn except(mut self, element: impl Into<Name>) -> Self {
        self.handlers.excepted.insert(element.into());
        self
    }

    /// Serves read-only data to expressions and handlers under a name.
    pub fn source(mut self, name: impl Into<Name>, source: impl Source + 'static) -> Self {
        self.environment.add_source(name, Arc::new(source));
        self
    }

    /// Sets where runaway models are stopped.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.environment.limits = limits;
        self
    }

    /// Sets when a fan-out halts for its failures, where its model does not say; by default never.
    pub fn halt(mut self, policy: HaltPolicy) -> Self {
        self.environment.halt = policy;
        self
    }

    /// Sets how much of what elements did is kept: by default an outline with a store, and
    /// nothing without.
    pub fn history(self, level: Detail) -> Self {
        Self { history: Some(level), ..self }
    }

    /// Deletes an instance from the store, with its history, this long after its end. By default
    /// it is kept.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.settings.retention.time = Some(retention);
        self
    }

    /// Takes the `historyTimeToLive` of a root's process as its [retention](Self::retention), where
    /// the process has one.
    pub fn retention_from_models(mut self) -> Self {
        self.settings.retention.follows_models = true;
        self
    }

    /// Sets how long an instance that only waits stays in memory: by default 30 seconds, and one
    /// more for each 1,000 open executions.
    pub fn idle_time(self, idle_time: Duration) -> Self {
        Self { settings: Settings { idle_time, ..self.settings }, ..self }
    }

    /// Sets the number of instances in memory above which a small one leaves as soon as it only
    /// waits; by default 2,000.
    pub fn residents(self, residents: usize) -> Self {
        Self { settings: Settings { residents, ..self.settings }, ..self }
    }

    /// Sets the most steps that an instance takes between two commits, from 1 to the default of
    /// 8,192. With fewer, a busy instance answers sooner and writes more.
    #[doc(hidden)]
    pub fn slice(self, steps: u32) -> Self {
        Self { settings: Settings { slice: steps.clamp(1, SLICE), ..self.settings }, ..self }
    }

    /// Sets the bytes that instances in memory, requests and answers may take together. By default
    /// that is a quarter of what the machine or its container has. From half of it on, instances
    /// that only wait leave memory. At all of it, new work waits, and is refused after five seconds.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Pages every list that is longer than this, in pages of this length.
    #[doc(hidden)]
    pub fn page_length(self, items: u64) -> Self {
        let page_sizes = PageSizes { page: items.max(1), resident: items };
        Self { settings: Settings { page_sizes, ..self.settings }, ..self }
    }

    /// Fixes the random parts of ids and keeps all work on one thread, so that a simulation
    /// replays. No two engines may share a seed, and the store must need no other thread.
    #[doc(hidden)]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, settings: Settings { is_simulated: true, ..self.settings }, ..self }
    }

    /// Runs only the instances that are started or addressed through this engine, as a command
    /// does that has one thing to do. Other instances' timers and timer start events do not fire.
    pub fn on_demand(self) -> Self {
        Self { settings: Settings { on_demand: true, ..self.settings }, ..self }
    }

    /// Opens the engine on the current tokio runtime. What the store holds goes on by itself.
    ///
    /// # Errors
    /// Where the store cannot be migrated, or its deployments cannot be read.
    pub async fn build(self) -> Result<Engine> {
        self.open_boxed().await
    }

    /// An `async fn` is compiled again in each crate that awaits it, and this one leads to most of
    /// the engine.
    #[inline(never)]
    fn open_boxed(self) -> BoxFuture<'static, Result<Engine>> {
        Box::pin(self.open())
    }

    async fn open(mut self) -> Result<Engine> {
        let store = self.store.unwrap_or_else(|| Arc::new(MemoryStore::volatile()));
        let durability = store.durability();
        let is_volatile = durability == Durability::Volatile;
        self.environment.keeps_records = !is_volatile;
        let (seed, drawn) = (self.seed, AtomicU64::new(0));
        self.environment.set_nonces(move || {
            let count = drawn.fetch_add(1, Ordering::Relaxed);
            BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, count))
        });
        let usual_history = if is_volatile { Detail::Off } else { Detail::Outline };
        let history = self.history.unwrap_or(usual_history);
        let storage = Arc::new(Storage::new(store.clone(), self.clock.clone()));
        if durability == Durability::Durable {
            upgrade::run(&storage).await?;
            if storage.cluster().is_none() {
                deletion::release_all_uploads(&storage).await?;
            }
        }
        let memory = Memory::new(self.memory.unwrap_or_else(memory::default_budget));
        self.environment.memory = Some(memory.budget);
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        self.environment.rows = history;
        let topics = Arc::new(Topics::new(storage.clone(), self.clock.clone()));
        let actors = Arc::new(Actors {
            catalog: Arc::new(
                Catalog::open(storage.clone(), memory.clone(), topics, self.environment).await?,
            ),
            storage,
            notifier: Arc::new(Notifier::new(store)),
            handlers: Arc::new(self.handlers),
            clock: self.clock,
            settings: Settings { is_volatile, history, ..self.settings },
            memory,
            processors: Arc::new(Semaphore::new(processors)),
            page_waits: Default::default(),
            facts: Default::default(),
            registry: Default::default(),
            owners: Default::default(),
            attempts: Default::default(),
            start_barrier: Default::default(),
            idle: Default::default(),
            shutdown: Default::default(),
        });
        if durability == Durability::Durable {
            upgrade::index(&actors).await?;
        }
        let dispatcher = Arc::new(Dispatcher::new(actors.clone()));
        if durability != Durability::ReadOnly {
            background::start(&actors, &dispatcher);
        }
        Ok(Engine::new(actors, dispatcher))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("handlers", &self.handlers).finish_non_exhaustive()
    }
}
