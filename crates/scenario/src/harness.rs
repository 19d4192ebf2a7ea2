//! The engine under test, and finding things in it as a scenario names them.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use thresher::{
    Awaited, Clock, Detail, Engine, Fact, IncidentChoice, InstanceFilter, InstanceHandle, Name,
    Paging, TaskFilter, Timestamp, TokenId,
};

use crate::error::{StepError, StepResult};
use crate::format::{Ordinals, StandIn, Target};
use crate::models::Deployed;
use crate::stand_in;
use crate::storage::Storage;

/// 2030-01-01T00:00:00Z.
pub(crate) const START_TIME: Timestamp = Timestamp::constant(1_893_456_000, 0);

pub(crate) struct Harness<'a> {
    pub(crate) engine: Engine,
    pub(crate) deployed: Deployed,
    storage: &'a Storage,
    tasks: &'a BTreeMap<Name, StandIn>,
    page_length: Option<u64>,
    topics: BTreeSet<Name>,
}

impl<'a> Harness<'a> {
    pub(crate) async fn open(
        storage: &'a Storage,
        tasks: &'a BTreeMap<Name, StandIn>,
        page_length: Option<u64>,
        topics: BTreeSet<Name>,
    ) -> StepResult<Self> {
        let engine =
            open_engine(storage, tasks, &topics, page_length, Clock::manual(START_TIME)).await?;
        Ok(Self { engine, deployed: Deployed::default(), storage, tasks, page_length, topics })
    }

    pub(crate) async fn restart(&mut self) -> StepResult {
        self.engine.shutdown().await;
        self.engine = open_engine(
            self.storage,
            self.tasks,
            &self.topics,
            self.page_length,
            self.engine.clock().clone(),
        )
        .await?;
        self.engine.settle().await;
        Ok(())
    }

    /// Every root instance, newest first.
    pub(crate) async fn roots(&self) -> StepResult<Vec<InstanceHandle>> {
        let all = self.engine.instances(&InstanceFilter::default(), Paging::ALL).await?.items;
        Ok(all.iter().map(|summary| self.engine.instance(summary.id)).collect())
    }

    /// The root instance that started last: of one process, or of any.
    pub(crate) async fn latest(&self, process: Option<&str>) -> StepResult<InstanceHandle> {
        let any = InstanceFilter::default();
        let filter = process.map_or(any.clone(), |process| any.process(process));
        match self.engine.instances(&filter, Paging::first(1)).await?.items.first() {
            Some(summary) => Ok(self.engine.instance(summary.id)),
            None => Err(StepError::Refused(match process {
                Some(process) => format!("no instance of `{process}` has started"),
                None => "no instance has started".into(),
            })),
        }
    }

    /// All that a user can read of all instances, to be compared with itself.
    pub(crate) async fn snapshot(&self) -> StepResult<String> {
        let tasks = self.engine.tasks(&TaskFilter::default(), Paging::ALL).await?.items;
        let buffered = self.engine.statistics().await?.buffered_messages;
        let mut snapshot = format!("{tasks:?} {buffered}");
        for root in self.roots().await? {
            let state = (root.summary().await?, root.variables().await?, history(&root).await?);
            let open = (root.jobs(0, usize::MAX).await?, root.fan_outs(usize::MAX).await?);
            let incidents = root.incidents(IncidentChoice::default(), usize::MAX).await?;
            let timers = root.timers(0, usize::MAX).await?;
            snapshot += &format!("{state:?} {open:?} {incidents:?} {timers:?}");
        }
        Ok(snapshot)
    }
}

/// A scenario keeps its whole history in memory, so it has a lower ceiling than an engine has.
const WIDEST_FAN_OUT: u64 = 10_000_000;

async fn open_engine(
    storage: &Storage,
    tasks: &BTreeMap<Name, StandIn>,
    topics: &BTreeSet<Name>,
    page_length: Option<u64>,
    clock: Clock,
) -> StepResult<Engine> {
    let builder = Engine::builder().store(storage.open().await?).clock(clock).history(Detail::Full);
    let mut limits = thresher::Limits::default();
    limits.width = WIDEST_FAN_OUT;
    let builder = builder.limits(limits);
    let builder = page_length.into_iter().fold(builder, thresher::Builder::page_length);
    Ok(stand_in::register(builder, tasks, topics).build().await?)
}

pub(crate) async fn history(instance: &InstanceHandle) -> StepResult<Vec<Fact>> {
    Ok(instance.history(Paging::ALL).await?.items)
}

/// The open wait at a target with the lowest ordinals, and of those the oldest.
pub(crate) async fn wait_at(instance: &InstanceHandle, target: Target<'_>) -> StepResult<Awaited> {
    const SHOWN: usize = 12;
    let Target(element, ordinals) = target;
    let waits = instance.waits(0, usize::MAX).await?;
    let fitting = waits.iter().filter(|it| it.place.element == *element && ordinals.fit(&it.place));
    let chosen = fitting.min_by_key(|wait| (&wait.place.ordinals, TokenId::from(wait.on)));
    chosen.map(|wait| wait.on).ok_or_else(|| {
        let places = waits.iter().map(|wait| &wait.place).take(SHOWN);
        let open: Vec<_> = places.map(|it| format!("{}{}", it.element, Ordinals::of(it))).collect();
        let more = if waits.len() > SHOWN { ", …" } else { "" };
        StepError::Refused(format!("nothing waits at {target}; open: [{}{more}]", open.join(", ")))
    })
}
