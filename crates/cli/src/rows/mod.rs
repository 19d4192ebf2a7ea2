//! The rows that iterations leave: reading them in order, and writing them to files.

mod csv;

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use thresher::{Engine, FanOutRecord, IterationRow, Name, RowState, Timestamp, Value};

use self::csv::CsvTable;
use crate::map::StoredMap;

/// The most rows that are read at a time.
pub(crate) const PAGE: usize = 4096;
/// A reader begins with this many, since the rows may be heavy, or open and so of no use yet.
const FIRST_PAGE: usize = 256;

#[derive(Clone, Copy)]
pub(crate) enum RowSource<'a> {
    FanOut(&'a Engine, &'a FanOutRecord),
    Map(&'a StoredMap),
}

impl<'a> RowSource<'a> {
    pub(crate) fn reader(self, page_size: usize) -> RowReader<'a> {
        RowReader {
            source: self,
            most: page_size,
            page_size: FIRST_PAGE,
            next: 0,
            is_at_open_row: false,
            page: Vec::new().into_iter(),
        }
    }

    /// The columns that its items had in their file.
    pub(crate) fn item_columns(self) -> &'a [Name] {
        match self {
            Self::FanOut(..) => &[],
            Self::Map(map) => &map.settings.columns,
        }
    }
}

pub(crate) struct RowReader<'a> {
    source: RowSource<'a>,
    most: usize,
    page_size: usize,
    next: u64,
    is_at_open_row: bool,
    page: std::vec::IntoIter<IterationRow>,
}

impl RowReader<'_> {
    pub(crate) async fn next(&mut self) -> Result<Option<IterationRow>> {
        if self.page.len() == 0 {
            let (from, limit) = (self.next, self.page_size);
            let page = match self.source {
                RowSource::FanOut(engine, record) => {
                    engine.iteration_rows(record, from, limit).await?
                }
                RowSource::Map(map) => map.rows(from, limit).await?,
            };
            self.page_size = (page.len() * 2).clamp(FIRST_PAGE, self.most);
            self.page = page.into_iter();
        }
        Ok(self.page.next().inspect(|row| self.next = row.ordinal + 1))
    }

    /// The next row, unless its iteration is still open. A later call then looks at it again.
    pub(crate) async fn next_settled(&mut self) -> Result<Option<IterationRow>> {
        let row = self.next().await?;
        let open = row.as_ref().filter(|row| row.state.is_open());
        self.is_at_open_row = open.is_some();
        if let Some(open) = open {
            (self.next, self.page) = (open.ordinal, Vec::new().into_iter());
            self.page_size = FIRST_PAGE;
        }
        Ok(row.filter(|_| !self.is_at_open_row))
    }

    pub(crate) fn is_at_open_row(&self) -> bool {
        self.is_at_open_row
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum RowFormat {
    /// A JSON object on each line
    Jsonl,
    /// A table with a header
    Csv,
}

#[derive(Serialize)]
struct JsonRow<'a> {
    ordinal: u64,
    state: RowState,
    item: &'a Option<Value>,
    result: &'a Option<Value>,
    error: &'a Option<String>,
    attempts: u32,
    started: Option<Timestamp>,
    seconds: Option<f64>,
}

fn write_json(row: &IterationRow, to: &mut impl Write) -> io::Result<()> {
    let &IterationRow { ordinal, state, attempts, started, .. } = row;
    let IterationRow { item, result, error, .. } = row;
    let seconds = seconds(row);
    let line = JsonRow { ordinal, state, item, result, error, attempts, started, seconds };
    serde_json::to_writer(&mut *to, &line)?;
    to.write_all(b"\n")
}

fn seconds(row: &IterationRow) -> Option<f64> {
    row.duration.map(|duration| duration.as_micros() as f64 / 1e6)
}

pub(crate) struct RowWriter<W> {
    to: W,
    table: Option<CsvTable>,
}

impl<W: Write> RowWriter<W> {
    pub(crate) fn new(format: RowFormat, item_columns: &[Name], to: W) -> Self {
        Self { to, table: (format == RowFormat::Csv).then(|| CsvTable::new(item_columns)) }
    }

    pub(crate) fn write(&mut self, row: &IterationRow) -> io::Result<()> {
        match &mut self.table {
            Some(table) => table.add(row),
            None => write_json(row, &mut self.to),
        }
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }

    pub(crate) fn finish(mut self) -> io::Result<W> {
        if let Some(table) = self.table {
            table.write(&mut self.to)?;
        }
        Ok(self.to)
    }
}
