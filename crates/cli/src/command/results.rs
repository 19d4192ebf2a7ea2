//! `thresher results`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use anyhow::{Result, bail};
use thresher::{
    Engine, FanOutRecord, InstanceHandle, InstanceId, InstanceState, IterationRow, RowState,
};

use crate::input::Ordinals;
use crate::map::StoredMap;
use crate::output::{self, some_of};
use crate::report::label;
use crate::rows::RowWriter;
use crate::rows::{RowFormat, RowSource};
use crate::store::{self, Existing};

/// Each page of a running fan-out reads its whole instance from the store, so pages are long.
const PAGE: usize = 1 << 15;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
pub(crate) struct Results {
    /// The instance; by default the store's map, or else its one unfinished instance
    instance: Option<InstanceId>,
    /// The loop or fan-out, where the instance has several
    #[arg(long, value_name = "ID")]
    element: Option<String>,
    /// The iteration that it is in, where fan-outs nest
    #[arg(long, value_name = "N")]
    within: Option<Ordinals>,
    #[command(flatten)]
    store: Existing,
    /// How the rows are printed
    #[arg(long, value_name = "FORMAT", default_value = "jsonl")]
    format: RowFormat,
    /// The same as --format jsonl
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Only the iterations that failed
    #[arg(long)]
    failed: bool,
    /// Only this many, those that took longest first
    #[arg(long, value_name = "N")]
    slowest: Option<usize>,
    /// Prints each row once it and those before it are done, until none is open
    #[arg(long, conflicts_with = "slowest")]
    follow: bool,
}

impl Results {
    pub(super) async fn run(self) -> Result<()> {
        self.store.read(async |engine| self.print(engine).await).await
    }

    async fn print(&self, engine: &Engine) -> Result<()> {
        if self.instance.is_none()
            && self.element.as_deref().is_none_or(|it| it == crate::map::TASK)
            && let Some(map) = StoredMap::find(engine).await?
        {
            return self.print_rows(RowSource::Map(&map), None).await;
        }
        let instance = store::find(engine, self.instance).await?;
        let record = self.choose(&instance).await?;
        // A loop has no rows ahead of its current pass.
        let growing = record.total.is_none().then_some(&instance);
        self.print_rows(RowSource::FanOut(engine, &record), growing).await
    }

    /// The latest activation of the one element that fits.
    async fn choose(&self, instance: &InstanceHandle) -> Result<FanOutRecord> {
        let all = instance.fan_out_records().await?;
        let around = self.within.clone().unwrap_or_default().0;
        let fitting = all.iter().filter(|it| {
            it.place.ordinals == around
                && self.element.as_ref().is_none_or(|id| it.place.element == id)
        });
        let labels = || some_of(all.iter().map(|it| label(&it.place)));
        match fitting.clone().next_back() {
            Some(last) if fitting.clone().all(|it| it.place.element == last.place.element) => {
                Ok(last.clone())
            }
            Some(_) => {
                bail!("several loops or fan-outs have rows, so give --element: {}", labels())
            }
            None if all.is_empty() => {
                bail!("instance {} has no rows of a loop or fan-out", instance.id().short())
            }
            None => bail!("no loop or fan-out with rows fits; there are: {}", labels()),
        }
    }

    async fn print_rows(
        &self,
        source: RowSource<'_>,
        growing: Option<&InstanceHandle>,
    ) -> Result<()> {
        let print = async |out: &mut dyn Write| {
            let mut rows = RowWriter::new(self.format, source.item_columns(), out);
            match self.slowest {
                Some(count) => {
                    self.slowest(source, count).await?.iter().try_for_each(|it| rows.write(it))?
                }
                None => self.write_in_order(source, growing, &mut rows).await?,
            }
            Ok(rows.finish().map(drop)?)
        };
        output::stream(print).await
    }

    fn wants(&self, row: &IterationRow) -> bool {
        !self.failed || row.state == RowState::Failed
    }

    async fn write_in_order(
        &self,
        source: RowSource<'_>,
        growing: Option<&InstanceHandle>,
        rows: &mut RowWriter<impl Write>,
    ) -> Result<()> {
        let mut reader = source.reader(PAGE);
        loop {
            let may_grow = match growing.filter(|_| self.follow) {
                Some(instance) => instance.summary().await?.state == InstanceState::Active,
                None => false,
            };
            while let Some(row) = match self.follow {
                true => reader.next_settled().await?,
                false => reader.next().await?,
            } {
                if self.wants(&row) {
                    rows.write(&row)?;
                }
            }
            if !reader.is_at_open_row() && !may_grow {
                return Ok(());
            }
            rows.flush()?;
            tokio::time::sleep(FOLLOW_INTERVAL).await;
        }
    }

    async fn slowest(&self, source: RowSource<'_>, count: usize) -> Result<Vec<IterationRow>> {
        let (mut reader, mut kept) = (source.reader(PAGE), BTreeMap::new());
        while let Some(row) = reader.next().await? {
            if self.wants(&row) && row.duration.is_some() {
                kept.insert((Reverse(row.duration), row.ordinal), row);
            }
            if kept.len() > count {
                kept.pop_last();
            }
        }
        Ok(kept.into_values().collect())
    }
}
