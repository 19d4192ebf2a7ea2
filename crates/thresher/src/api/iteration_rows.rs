//! The rows that iterations leave.

use std::collections::BTreeMap;

use thresher_runtime::{FanOutRecord, InstanceState, IterationRow, RowState};

use super::{Engine, InstanceHandle};
use crate::error::Result;
use crate::request::{ReadFanOutRecords, ReadRows};
use crate::storage::PAGE;
use crate::tables::{FanOuts, Iterations, Table};

impl InstanceHandle {
    /// The loops and fan-outs of the call tree that have [rows](Engine::iteration_rows), oldest
    /// first: those that run, and those that the [history](crate::Builder::history) has kept.
    pub async fn fan_out_records(&self) -> Result<Vec<FanOutRecord>> {
        let root = self.engine.instance(self.id().root()).summary().await?;
        let running = match root.state {
            InstanceState::Active => self.engine.ask(root.id, ReadFanOutRecords {}).await?,
            _ => Vec::new(),
        };
        let mut all: BTreeMap<_, _> = running.into_iter().map(|it| (it.number, it)).collect();
        let select = FanOuts::all().of_root(Some(root.id.numbers().0));
        let mut scan = self.engine.actors().storage.scan(select.limit(PAGE));
        while let Some(row) = scan.next().await? {
            all.insert(row.id(), row.body()?);
        }
        Ok(all.into_values().collect())
    }
}

impl Engine {
    /// The rows of up to `limit` iterations from an ordinal on, while their activity runs and
    /// after it has ended.
    pub async fn iteration_rows(
        &self,
        fan_out: &FanOutRecord,
        from: u64,
        limit: usize,
    ) -> Result<Vec<IterationRow>> {
        let FanOutRecord { token, number, .. } = *fan_out;
        let (storage, ordinals) = (&self.actors().storage, from..from.saturating_add(limit as u64));
        // The instance is asked first, so that the store has the row of whatever has ended in it.
        let running = match fan_out.ended {
            None => self.ask(token.root(), ReadRows { token, number, from, limit }).await?,
            Some(_) => None,
        };
        let known = match running {
            Some(rows) => rows,
            None => {
                let ended = storage.find::<FanOuts>((token.root().numbers().0, number)).await?;
                let unstarted = ended.into_iter().flat_map(|record| record.unstarted);
                let wanted = unstarted.flat_map(|it| it.start.max(from)..it.end.min(ordinals.end));
                wanted.map(|it| IterationRow::untried(it, RowState::Cancelled, None)).collect()
            }
        };
        let mut rows: BTreeMap<_, _> = known.into_iter().map(|row| (row.ordinal, row)).collect();
        let mut scan = storage.scan(Iterations::from_page_of(fan_out, from).limit(PAGE));
        while let Some(stored) = scan.next().await?.filter(|it| it.lowest_ordinal() < ordinals.end)
        {
            let ended = stored.body()?.into_iter().map(IterationRow::from);
            rows.extend(
                ended.filter(|it| ordinals.contains(&it.ordinal)).map(|it| (it.ordinal, it)),
            );
        }
        Ok(rows.into_values().collect())
    }
}
