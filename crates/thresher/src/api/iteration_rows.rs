//! The rows that iterations leave.

use std::collections::BTreeMap;

use thresher_data_plane::{Size, Value};
use thresher_runtime::{FanOutRecord, InstanceState, IterationRow, RowState};

use super::{Engine, InstanceHandle};
use crate::error::Result;
use crate::request::{ReadFanOutRecords, ReadRows};
use crate::storage::PAGE;
use crate::tables::{FanOuts, Iterations, Table};

/// The most that the items and results of one page of rows weigh, beside the last.
const MOST_WEIGHT: u64 = 8 << 20;

/// Reads a list at rising indexes.
struct ListCursor {
    list: Option<Value>,
    first: u64,
    items: Vec<Value>,
}

impl ListCursor {
    fn new(list: Option<Value>) -> Self {
        Self { list, first: 0, items: Vec::new() }
    }

    async fn at(&mut self, engine: &Engine, index: u64) -> Result<Option<Value>> {
        let Some(list) = &self.list else { return Ok(None) };
        if index - self.first >= self.items.len() as u64 {
            (self.first, self.items) = (index, engine.read_list(list, index).await?);
        }
        Ok(self.items.get((index - self.first) as usize).cloned())
    }
}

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
    /// after it has ended. Large items make for fewer, and none is the end.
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
        let record = storage.find::<FanOuts>((token.root().numbers().0, number)).await?;
        let known = running.unwrap_or_else(|| {
            let total = record.as_ref().and_then(|record| record.total).unwrap_or(0);
            let all = from..ordinals.end.min(total);
            all.map(|ordinal| IterationRow::untried(ordinal, RowState::Cancelled, None)).collect()
        });
        let ordinals = from..known.last().map_or(from, |row| row.ordinal + 1);
        let mut rows: BTreeMap<_, _> = known.into_iter().map(|row| (row.ordinal, row)).collect();
        let mut scan = storage.scan(Iterations::from_page_of(fan_out, from).limit(PAGE));
        while let Some(stored) = scan.next().await?.filter(|it| it.lowest_ordinal() < ordinals.end)
        {
            let ended = stored.body()?.into_iter().flat_map(|run| run.rows(ordinals.clone()));
            // One that is open has been run again since it left a row.
            for row in ended {
                rows.entry(row.ordinal).and_modify(|known| {
                    if !known.state.is_open() {
                        *known = row;
                    }
                });
            }
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        if let Some(record) = record {
            self.add_paged_values(&record, &mut rows).await?;
        }
        Ok(rows)
    }

    /// Gives rows the items and the results that are in pages, and drops the rows that then weigh
    /// too much.
    async fn add_paged_values(
        &self,
        record: &FanOutRecord,
        rows: &mut Vec<IterationRow>,
    ) -> Result<()> {
        let end = rows.last().map_or(0, |row| row.ordinal + 1);
        let results = record.results.as_ref().map(|slots| match slots {
            Value::Paged(slots) => slots.filled(end, Size::default(), true).into(),
            other => other.clone(),
        });
        let (mut items, mut results) =
            (ListCursor::new(record.items.clone()), ListCursor::new(results));
        let mut weight = 0;
        for (position, row) in rows.iter_mut().enumerate() {
            if weight > MOST_WEIGHT {
                rows.truncate(position);
                break;
            }
            if row.item.is_none() {
                row.item = items.at(self, row.ordinal).await?;
            }
            if row.result.is_none() && row.state == RowState::Completed {
                row.result = results.at(self, row.ordinal).await?;
            }
            weight += row.item.iter().chain(&row.result).map(Value::weight).sum::<u64>();
        }
        Ok(())
    }
}
