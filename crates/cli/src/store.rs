//! Opening an engine on a store, and finding the instance that the user means.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use thresher::Page;
use thresher::data::Zone;
use thresher::{
    Builder, Detail, Engine, InstanceFilter, InstanceHandle, InstanceId, InstanceState, Paging,
    store,
};

use crate::command::{Change, Version};
use crate::command::{InstanceOperation, Operation};
use crate::operator;
use crate::output::{self, some_of};
use crate::{control, input};

pub(crate) const VARIABLE: &str = "THRESHER_STORE";
pub(crate) const ZONE_VARIABLE: &str = "THRESHER_ZONE";

/// Without a location, long lists go to a temporary file.
pub(crate) async fn open_or_temporary(location: Option<&str>) -> Result<Arc<dyn store::Store>> {
    Ok(match location {
        Some(location) => store::open(location).await?,
        None => Arc::new(store::SqliteStore::temporary().await?),
    })
}

/// A store that exists already.
#[derive(Debug, clap::Args)]
pub(crate) struct Existing {
    /// The SQLite file, or the URL of the PostgreSQL database
    #[arg(long = "store", value_name = "PATH|URL", env = VARIABLE, hide_env_values = true)]
    pub(crate) location: String,
}

impl Existing {
    /// It works beside the process that writes the store.
    pub(crate) async fn read<T>(&self, read: impl AsyncFnOnce(&Engine) -> Result<T>) -> Result<T> {
        let store = store::open_read_only(&self.location).await?;
        let engine = Engine::builder().store(store).on_demand().build().await?;
        let answer = read(&engine).await;
        engine.shutdown().await;
        answer
    }

    pub(crate) async fn open(&self, builder: Builder) -> Result<Engine> {
        // Opening it for writing would make a store out of a mistyped name.
        store::open_read_only(&self.location).await?.close().await;
        Ok(builder
            .store(store::open(&self.location).await?)
            .on_demand()
            .build()
            .await?
            .acting_as(operator::name()))
    }
}

/// A store that exists already, for one change.
#[derive(Debug, clap::Args)]
pub(crate) struct Writable {
    #[command(flatten)]
    pub(crate) store: Existing,
    #[command(flatten)]
    history: History,
}

impl Writable {
    /// Makes the store if there is none.
    pub(crate) async fn create(&self) -> Result<()> {
        match store::open_read_only(&self.store.location).await {
            Ok(existing) => existing.close().await,
            Err(_) => store::open(&self.store.location).await?.close().await,
        }
        Ok(())
    }

    /// Where another process has the store open, that one makes the change.
    pub(crate) async fn operate(&self, operation: Operation) -> Result<()> {
        output::line(match control::send(&self.store.location, &operation).await {
            Some(answer) => answer?,
            None => self.change(async |engine| operation.apply(engine).await).await?,
        })
    }

    /// After the change, instances go on as far as they can without jobs being done or time passing.
    pub(crate) async fn change<T>(&self, act: impl AsyncFnOnce(&Engine) -> Result<T>) -> Result<T> {
        let engine = self.store.open(self.history.builder()).await?;
        let answer = act(&engine).await;
        engine.settle().await;
        engine.shutdown().await;
        answer
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct History {
    /// How much of what elements do is kept in the store [default: outline]
    #[arg(long = "history", value_name = "LEVEL", env = "THRESHER_HISTORY")]
    level: Option<Level>,
    /// The zone of cron, of times without an offset and of the console, such as Europe/Berlin
    #[arg(long, env = ZONE_VARIABLE, default_value = "UTC")]
    zone: Zone,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Level {
    /// Nothing
    Off,
    /// What happens outside loops and fan-outs
    Outline,
    /// Every iteration too
    Full,
}

impl History {
    /// Nobody could read the history of a run that is not kept.
    pub(crate) fn builder_for(&self, store: Option<&str>) -> Builder {
        if store.is_some() { self.builder() } else { self.builder().history(Detail::Off) }
    }

    pub(crate) fn builder(&self) -> Builder {
        let builder = Engine::builder().zone(self.zone);
        match self.level {
            None => builder,
            Some(Level::Off) => builder.history(Detail::Off),
            Some(Level::Outline) => builder.history(Detail::Outline),
            Some(Level::Full) => builder.history(Detail::Full),
        }
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Retention {
    /// Deletes an instance from the store this long after its end, as in 30d [default: never]
    #[arg(long = "retention", value_name = "DURATION", value_parser = input::duration)]
    time: Option<Duration>,
    /// Takes a process's historyTimeToLive as its retention, where it has one
    #[arg(long)]
    retention_from_models: bool,
}

impl Retention {
    pub(crate) fn apply(&self, builder: Builder) -> Builder {
        let builder = self.time.into_iter().fold(builder, Builder::retention);
        if self.retention_from_models { builder.retention_from_models() } else { builder }
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Choice {
    /// The instance; by default the store's one unfinished instance
    instance: Option<InstanceId>,
}

impl Choice {
    pub(crate) fn with(&self, operation: InstanceOperation) -> Operation {
        Operation::OnInstance(self.instance, operation)
    }

    pub(crate) async fn find(&self, engine: &Engine) -> Result<InstanceHandle> {
        find(engine, self.instance).await
    }
}

/// One instance, or many as a batch.
#[derive(Debug, clap::Args)]
pub(crate) struct Selection {
    #[command(flatten)]
    pub(crate) one: Choice,
    /// Does it to every instance of this process, as a batch
    #[arg(long, value_name = "PROCESS[:VERSION]", conflicts_with = "instance")]
    all: Option<Version>,
}

impl Selection {
    pub(crate) fn is_given(&self) -> bool {
        self.one.instance.is_some() || self.all.is_some()
    }

    pub(crate) fn with(self, change: Change) -> Operation {
        match self.all {
            Some(version) => Operation::OnAll(version, change),
            None => self.one.with(InstanceOperation::Change(change)),
        }
    }
}

/// A page's entries, after a warning for each that cannot be read.
pub(crate) fn readable<T>(page: Page<T>) -> Vec<T> {
    page.damaged.iter().for_each(output::warning);
    page.items
}

/// A page's entries, where one that is missing would lead to a wrong choice.
pub(crate) fn whole<T>(page: Page<T>) -> Result<Vec<T>> {
    page.damaged.into_iter().next().map_or(Ok(page.items), |error| Err(error.into()))
}

/// The named instance, or else the only unfinished one, or else the only one.
pub(crate) async fn find(engine: &Engine, named: Option<InstanceId>) -> Result<InstanceHandle> {
    if let Some(id) = named {
        return Ok(engine.instance(engine.instance(id).summary().await?.id));
    }
    let unfinished = InstanceFilter::default().state(InstanceState::Active);
    for (filter, what) in [(unfinished, "unfinished"), (InstanceFilter::default(), "ended")] {
        match &whole(engine.instances(&filter, Paging::first(11)).await?)?[..] {
            [] => {}
            [only] => return Ok(engine.instance(only.id)),
            several => {
                let ids =
                    some_of(several.iter().map(|it| format!("{} ({})", it.id.short(), it.process)));
                bail!("the store has several {what} instances, so name one: {ids}");
            }
        }
    }
    bail!("the store has no instance")
}
