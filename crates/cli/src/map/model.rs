//! The process that a map runs, and how a store holds one.
//!
//! A fan-out's items are fixed when it starts. So the items that a later command line adds or
//! changes go to a further instance, a *part*, with their positions in the input. A position
//! belongs to the latest part that has it.

use std::ops::Range;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use thresher::data::List;
use thresher::model::{Activity, Job, MultiInstance, Process};
use thresher::{
    Engine, FanOutRecord, InstanceFilter, InstanceHandle, IterationRow, Launch, Map, Name, Paging,
    Value,
};

/// The id of the process, of its task and of that task's topic.
pub(crate) const TASK: &str = "map";
pub(super) const ITEM: &str = "item";
pub(super) const RESULT: &str = "result";
pub(super) const POSITIONS: &str = "positions";
const ITEMS: &str = "items";
const BUSINESS_KEY: &str = "thresher map";

/// What each part remembers of the command line that made it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// The command, after the options that change what it gets or gives.
    pub(super) command: Vec<String>,
    pub(crate) columns: Vec<Name>,
    /// How many items the input had.
    pub(crate) count: usize,
}

pub(super) struct Part {
    pub(super) instance: InstanceHandle,
    pub(super) fan_out: FanOutRecord,
    pub(super) items: List,
}

/// Positions in a row that are ordinals in a row of one part.
struct Stretch<'a> {
    positions: Range<usize>,
    part: &'a Part,
    first_ordinal: u64,
}

pub(crate) struct StoredMap {
    engine: Engine,
    pub(crate) settings: Settings,
    pub(super) parts: Vec<Part>,
    /// For each position, its part and its ordinal there.
    owners: Vec<(u32, u32)>,
}

impl StoredMap {
    pub(crate) async fn find(engine: &Engine) -> Result<Option<Self>> {
        let filter = InstanceFilter::default().business_key(BUSINESS_KEY);
        let mut summaries = engine.instances(&filter, Paging::ALL).await?.items;
        summaries.sort_by_key(|summary| summary.id);
        let mut map = None;
        for summary in summaries {
            map = Some(Self::with_part(map, engine, engine.instance(summary.id)).await?);
        }
        Ok(map)
    }

    /// Starts a part with these items, which are at these positions or else are the whole input.
    pub(super) async fn extend(
        earlier: Option<Self>,
        engine: &Engine,
        settings: &Settings,
        items: List,
        positions: Option<List>,
    ) -> Result<Self> {
        let each = MultiInstance::over(ITEMS, ITEM).collect("results", RESULT);
        let task = Activity::job(TASK, Job::default().attempts(1)).multi_instance(each);
        engine.deploy(Process::builder(TASK).then(task).build()?).await?;
        let mut variables: Map = thresher::variables(settings)?;
        variables.insert(ITEMS, items);
        variables.insert(POSITIONS, positions);
        let launch = Launch::new(engine.latest(TASK).await?.id(), variables);
        let instance = engine.launch(launch.business_key(BUSINESS_KEY)).await?;
        instance.rest().await?;
        Self::with_part(earlier, engine, instance).await
    }

    async fn with_part(
        earlier: Option<Self>,
        engine: &Engine,
        instance: InstanceHandle,
    ) -> Result<Self> {
        let damaged = || format!("instance {} is no part of a map", instance.id().short());
        let variables = instance.variables().await?;
        let settings: Settings =
            thresher::data::from_value(&variables.clone().into()).with_context(damaged)?;
        let items = variables.get(ITEMS).and_then(Value::as_list).cloned().with_context(damaged)?;
        let Some(fan_out) = instance.fan_out_records().await?.pop() else {
            let incidents = instance.incidents(Default::default(), 1).await?;
            anyhow::bail!(incidents.first().map_or_else(damaged, |it| it.message.clone()));
        };
        let (mut parts, mut owners) = earlier.map(|it| (it.parts, it.owners)).unwrap_or_default();
        owners.resize(settings.count, (0, 0));
        let positions = variables.get(POSITIONS).and_then(Value::as_list);
        for ordinal in 0..items.len() {
            let position = positions.map_or(Some(ordinal as i64), |all| all.get(ordinal)?.as_i64());
            let owner =
                position.and_then(|it| owners.get_mut(it as usize)).with_context(damaged)?;
            *owner = (parts.len() as u32, ordinal as u32);
        }
        parts.push(Part { instance, fan_out, items });
        Ok(Self { engine: engine.clone(), settings, parts, owners })
    }

    /// The part that has a position, and the ordinal there.
    pub(super) fn owner(&self, position: usize) -> (&Part, u64) {
        let (part, ordinal) = self.owners[position];
        (&self.parts[part as usize], ordinal.into())
    }

    /// Whether each ordinal of a part still stands for a position.
    pub(super) fn owned_ordinals(&self, part: usize) -> Vec<bool> {
        let mut is_owned = vec![false; self.parts[part].items.len()];
        let own = self.owners.iter().filter(|(owner, _)| *owner as usize == part);
        own.for_each(|(_, ordinal)| is_owned[*ordinal as usize] = true);
        is_owned
    }

    fn stretch(&self, from: usize, limit: usize) -> Option<Stretch<'_>> {
        let (part, first) = *self.owners.get(from)?;
        let following = self.owners[from..].iter().take(limit).zip(first..);
        let length = following.take_while(|(owner, ordinal)| **owner == (part, *ordinal)).count();
        let part = &self.parts[part as usize];
        Some(Stretch { positions: from..from + length, part, first_ordinal: first.into() })
    }

    /// Up to `limit` rows from a position on, with their positions as their ordinals.
    pub(crate) async fn rows(&self, from: u64, limit: usize) -> Result<Vec<IterationRow>> {
        let Some(stretch) = self.stretch(from as usize, limit) else { return Ok(Vec::new()) };
        let Stretch { positions, part, first_ordinal } = stretch;
        let mut rows =
            self.engine.iteration_rows(&part.fan_out, first_ordinal, positions.len()).await?;
        rows.iter_mut().for_each(|row| row.ordinal = row.ordinal - first_ordinal + from);
        Ok(rows)
    }
}
