//! An operator's change as plain data, so that the process that has the store open can make it.

mod batch;
mod catalog;
mod change;

use std::num::NonZeroU32;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use thresher::model::Rate;
use thresher::{Engine, FanOutProgress, InstanceHandle, InstanceId, Name};

use crate::input::OrNone;
use crate::output::some_of;
use crate::report::label;
use crate::store;

pub(crate) use self::batch::report as batch_report;
pub(crate) use self::catalog::{CatalogOperation, Version};
pub(crate) use self::change::Change;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Operation {
    /// On the instances of a process.
    OnAll(Version, Change),
    /// Waits for the batches that a crash has left unfinished.
    FinishBatches,
    OnCatalog(CatalogOperation),
    /// By default on the store's one unfinished instance.
    OnInstance(Option<InstanceId>, InstanceOperation),
    /// By default on the store's one topic.
    LimitTopic {
        topic: Option<String>,
        concurrency: Option<OrNone<NonZeroU32>>,
        rate: Option<OrNone<Rate>>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum InstanceOperation {
    Change(Change),
    Skip { element: Option<String>, around: Vec<u64>, ordinal: u64 },
    Limit { element: Option<String>, around: Vec<u64>, limit: Option<u64> },
}

impl Operation {
    /// Returns what to tell the operator.
    pub(crate) async fn apply(self, engine: &Engine) -> Result<String> {
        match self {
            // An instance whose records are damaged cannot be looked up first.
            Self::OnInstance(
                Some(id),
                InstanceOperation::Change(change @ (Change::Cancel | Change::Delete)),
            ) => change.apply(engine, &engine.instance(id)).await,
            Self::OnInstance(id, operation) => {
                operation.apply(engine, &store::find(engine, id).await?).await
            }
            Self::OnAll(version, change) => batch::apply(engine, &version, change).await,
            Self::FinishBatches => batch::finish_all(engine).await,
            Self::OnCatalog(operation) => operation.apply(engine).await,
            Self::LimitTopic { topic, concurrency, rate } => {
                let topic = choose_topic(engine, topic).await?;
                let handle = engine.topic(topic.clone());
                let settings = handle.update(|settings| {
                    let limits = &mut settings.limits;
                    limits.concurrency = concurrency.map_or(limits.concurrency, |it| it.value());
                    limits.rate = rate.map_or(limits.rate, |it| it.value());
                });
                let limits = settings.await?.limits;
                let bounds = limits.concurrency.map(|count| format!("{count} at once"));
                let bounds: Vec<_> =
                    bounds.into_iter().chain(limits.rate.map(String::from)).collect();
                Ok(match bounds.join(" and ") {
                    none if none.is_empty() => format!("topic {topic} has no limit"),
                    bounds => format!("limited topic {topic} to {bounds}"),
                })
            }
        }
    }
}

impl InstanceOperation {
    async fn apply(self, engine: &Engine, instance: &InstanceHandle) -> Result<String> {
        match self {
            Self::Change(change) => change.apply(engine, instance).await,
            Self::Skip { element, around, ordinal } => {
                let FanOutProgress { token, mut place, .. } =
                    running(instance, element, &around).await?;
                engine.fan_out(token).skip(ordinal).await?;
                place.ordinals.push(ordinal);
                Ok(format!("skipped {}", label(&place)))
            }
            Self::Limit { element, around, limit } => {
                let FanOutProgress { token, place, .. } =
                    running(instance, element, &around).await?;
                engine.fan_out(token).limit(limit).await?;
                Ok(match limit {
                    Some(limit) => format!("limited {} to {limit} at once", label(&place)),
                    None => format!("lifted the limit of {}", label(&place)),
                })
            }
        }
    }
}

/// A limit on a mistyped name would be confirmed, and hold nothing back.
async fn choose_topic(engine: &Engine, named: Option<String>) -> Result<Name> {
    let definitions = engine.definitions().await?;
    let mut nodes = definitions.iter().flat_map(|it| it.process().nodes()).map(|(_, node)| node);
    let has_computed_topics =
        nodes.any(|node| node.job().is_some() && node.fixed_topic().is_none());
    let known: Vec<_> = engine.topics().await?.into_keys().collect();
    match (named.map(Name::from), &known[..]) {
        (Some(name), _) if has_computed_topics || known.contains(&name) => Ok(name),
        (None, [only]) => Ok(only.clone()),
        (_, []) => bail!("the store's models have no topic"),
        (Some(name), _) => bail!("there is no topic `{name}`, only: {}", some_of(&known)),
        (None, _) => bail!("the store has several topics, so give --topic: {}", some_of(&known)),
    }
}

/// The one running loop or fan-out of this element, inside these iterations.
async fn running(
    instance: &InstanceHandle,
    element: Option<String>,
    around: &[u64],
) -> Result<FanOutProgress> {
    let all = instance.fan_outs(usize::MAX).await?;
    // Without an element to go by, the ordinals alone say how deep it lies.
    let fits = |it: &&FanOutProgress| match &element {
        Some(element) => it.place.element == element && it.place.ordinals.ends_with(around),
        None => it.place.ordinals == around,
    };
    let labels = |some: &[&FanOutProgress]| some_of(some.iter().map(|it| label(&it.place)));
    match &all.iter().filter(fits).collect::<Vec<_>>()[..] {
        [only] => Ok((*only).clone()),
        [] if all.is_empty() => {
            bail!("instance {} has no running loop or fan-out", instance.id().short())
        }
        [] => {
            bail!("no running loop or fan-out fits; there are: {}", labels(&Vec::from_iter(&all)))
        }
        several => {
            bail!("several fit, so name the element or the outer iteration: {}", labels(several))
        }
    }
}
