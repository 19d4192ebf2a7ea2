//! The process that a map runs, and how a store holds one.
//!
//! A fan-out's items are fixed when it starts. So the items that a later command line adds or
//! changes go to a further instance, a *part*, with their positions in the input. A position
//! belongs to the latest part that has it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use thresher::model::{Activity, Job, MultiInstance, Process};
use thresher::{
    Engine, FanOutRecord, InstanceFilter, InstanceHandle, IterationRow, Launch, Map, Name, Paging,
    Value,
};

use super::positions::Positions;
use crate::input::ItemFile;
use crate::paged;
use crate::signals::Signals;

/// The id of the process, of its task and of that task's topic.
pub(crate) const TASK: &str = "map";
pub(super) const ITEM: &str = "item";
pub(super) const RESULT: &str = "result";
pub(super) const POSITIONS: &str = "positions";
const ITEMS: &str = "items";
const RESULTS: &str = "results";
/// How many parts came before one, which shows whether any has been deleted.
const EARLIER_PARTS: &str = "earlier_parts";
const BUSINESS_KEY: &str = "thresher map";

/// What each part remembers of the command line that made it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// The command, after the options that change what it gets or gives.
    pub(super) command: Vec<String>,
    pub(crate) columns: Vec<Name>,
    /// How many items the input had.
    pub(crate) count: u64,
}

impl Settings {
    pub(super) fn has_free_text(&self) -> bool {
        self.command.first().is_some_and(|option| option == super::options::FREE_TEXT)
    }
}

pub(super) struct Part {
    pub(super) instance: InstanceHandle,
    pub(super) fan_out: FanOutRecord,
    /// A list, which may be paged.
    pub(super) items: Value,
    positions: Positions,
}

/// Positions in a row that are ordinals in a row of one part.
#[derive(Clone, Copy)]
struct Stretch {
    part: usize,
    first_ordinal: u64,
}

pub(crate) struct StoredMap {
    engine: Engine,
    pub(crate) settings: Settings,
    pub(super) parts: Vec<Part>,
    /// By their first positions. Each reaches to the next, and the last to the end of the input.
    stretches: BTreeMap<u64, Stretch>,
}

impl StoredMap {
    pub(crate) async fn find(engine: &Engine) -> Result<Option<Self>> {
        let filter = InstanceFilter::default().business_key(BUSINESS_KEY);
        let mut summaries = crate::store::whole(engine.instances(&filter, Paging::ALL).await?)?;
        summaries.sort_by_key(|summary| summary.id);
        let mut map = None;
        for summary in summaries {
            map = Some(Self::with_part(map, engine, engine.instance(summary.id)).await?);
        }
        Ok(map)
    }

    /// Starts a part with the items of a file that are at these positions.
    pub(super) async fn extend(
        earlier: Option<Self>,
        engine: &Engine,
        signals: &mut Signals,
        (file, settings): (&ItemFile, &Settings),
        positions: &Positions,
    ) -> Result<Self> {
        let each = MultiInstance::over(ITEMS, ITEM).collect(RESULTS, RESULT);
        let task = Activity::job(TASK, Job::default().attempts(1)).multi_instance(each);
        engine.deploy(Process::builder(TASK).then(task).build()?).await?;
        let definition = engine.latest(TASK).await?.id();
        let mut variables: Map = thresher::variables(settings)?;
        let chosen =
            (0..).zip(file.items()).filter(|(at, item)| item.is_err() || positions.contains(*at));
        let items = paged::upload(engine, signals, chosen.map(|(_, item)| item)).await?;
        variables.insert(ITEMS, items);
        variables.insert(POSITIONS, positions.to_value());
        variables.insert(EARLIER_PARTS, earlier.as_ref().map_or(0, |it| it.parts.len() as u64));
        let instance =
            engine.launch(Launch::new(definition, variables).business_key(BUSINESS_KEY)).await?;
        instance.rest().await?;
        Self::with_part(earlier, engine, instance).await
    }

    async fn with_part(
        earlier: Option<Self>,
        engine: &Engine,
        instance: InstanceHandle,
    ) -> Result<Self> {
        let instance = instance.paged();
        let damaged = || format!("instance {} is no part of a map", instance.id().short());
        let mut variables = instance.variables().await?;
        let earlier_parts = earlier.as_ref().map_or(0, |it| it.parts.len() as u64);
        ensure!(
            variables.remove(EARLIER_PARTS) == Some(earlier_parts.into()),
            "an instance of this store's map before instance {} has been deleted, so the store no \
             longer knows which items are done. `thresher results INSTANCE` shows each that is left.",
            instance.id().short()
        );
        let items = variables.remove(ITEMS).with_context(damaged)?;
        variables.remove(RESULTS);
        let positions =
            variables.get(POSITIONS).and_then(|it| Positions::from_value(it, items.list_length()?));
        let positions = positions.with_context(damaged)?;
        let settings: Settings =
            thresher::data::from_value(&variables.into()).with_context(damaged)?;
        let Some(fan_out) = instance.fan_out_records().await?.pop() else {
            let incidents = instance.incidents(Default::default(), 1).await?;
            anyhow::bail!(incidents.first().map_or_else(damaged, |it| it.message.clone()));
        };
        let (parts, stretches) = earlier.map(|it| (it.parts, it.stretches)).unwrap_or_default();
        let mut map = Self { engine: engine.clone(), settings, parts, stretches };
        for (first_ordinal, range) in positions.with_ordinals() {
            let after = map.stretch_from(range.end);
            map.stretches.extract_if(range.clone(), |_, _| true).for_each(drop);
            map.stretches.insert(range.start, Stretch { part: map.parts.len(), first_ordinal });
            map.stretches.extend(after.map(|rest| (range.end, rest)));
        }
        map.parts.push(Part { instance, fan_out, items, positions });
        Ok(map)
    }

    fn stretch_from(&self, position: u64) -> Option<Stretch> {
        let (start, stretch) = self.stretches.range(..=position).next_back()?;
        Some(Stretch { first_ordinal: stretch.first_ordinal + position - start, ..*stretch })
    }

    /// The part that has a position, and the ordinal there.
    pub(super) fn owner(&self, position: u64) -> Option<(usize, u64)> {
        let stretch = self.stretch_from(position).filter(|_| position < self.settings.count)?;
        Some((stretch.part, stretch.first_ordinal))
    }

    /// The ordinals of a part that no longer stand for a position.
    pub(super) fn replaced_ordinals(&self, part: usize) -> impl Iterator<Item = u64> {
        let all = self.parts[part]
            .positions
            .with_ordinals()
            .flat_map(|(first, range)| (first..).zip(range));
        all.filter(move |(ordinal, position)| self.owner(*position) != Some((part, *ordinal)))
            .map(|(ordinal, _)| ordinal)
    }

    /// Up to `limit` rows from a position on, with their positions as their ordinals.
    pub(crate) async fn rows(&self, from: u64, limit: usize) -> Result<Vec<IterationRow>> {
        let Some((part, first_ordinal)) = self.owner(from) else { return Ok(Vec::new()) };
        let next = self.stretches.range(from + 1..).next().map_or(u64::MAX, |(start, _)| *start);
        let limit = (next.min(self.settings.count) - from).min(limit as u64) as usize;
        let mut rows =
            self.engine.iteration_rows(&self.parts[part].fan_out, first_ordinal, limit).await?;
        rows.iter_mut().for_each(|row| row.ordinal = row.ordinal - first_ordinal + from);
        Ok(rows)
    }
}
