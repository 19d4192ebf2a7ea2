//! Rows as a table: the item's columns, the result's, and then how the iteration went.

use std::collections::HashSet;
use std::io::{self, Write};

use thresher::data::json;
use thresher::{IterationRow, Name, Value};

use crate::spool::SpoolWriter;

const OWN_COLUMNS: [&str; 6] = ["ordinal", "state", "error", "attempts", "started", "seconds"];

/// The header depends on every row, so the rows wait in a spool. There each has how many cells its
/// item and its result have so far, and then the cells.
pub(super) struct CsvTable {
    layout: Layout,
    rows: csv::Writer<SpoolWriter>,
}

struct Layout {
    item: Columns,
    result: Columns,
}

/// The columns for values of which some may be maps.
struct Columns {
    keys: Vec<Name>,
    seen: HashSet<Name>,
    has_other_than_maps: bool,
}

impl Columns {
    fn new(first: &[Name]) -> Self {
        Self {
            keys: first.to_vec(),
            seen: first.iter().cloned().collect(),
            has_other_than_maps: false,
        }
    }

    /// A value's cells: one for the whole, and one for each key that is known by now.
    fn add(&mut self, value: Option<&Value>) -> Vec<String> {
        let (map, whole) =
            (value.and_then(Value::as_map), value.filter(|it| it.as_map().is_none()));
        self.has_other_than_maps |= whole.is_some_and(|it| !it.is_null());
        let own = map.into_iter().flat_map(|map| map.iter().map(|(key, _)| key));
        self.keys.extend(own.filter(|key| self.seen.insert((*key).clone())).cloned());
        let cells = [whole].into_iter().chain(self.keys.iter().map(|key| map?.get(key)));
        cells.map(|cell| cell.map(text_of).unwrap_or_default()).collect()
    }

    fn has_whole(&self) -> bool {
        self.has_other_than_maps || self.keys.is_empty()
    }

    fn names<'a>(&'a self, whole: &'a str) -> impl Iterator<Item = &'a str> {
        self.has_whole().then_some(whole).into_iter().chain(self.keys.iter().map(Name::as_str))
    }

    /// The cells that `add` gave, in the columns that there are in the end.
    fn padded<'a>(&self, cells: &'a [String]) -> impl Iterator<Item = &'a str> {
        let all = cells.iter().map(String::as_str).chain(std::iter::repeat(""));
        all.take(self.keys.len() + 1).skip(usize::from(!self.has_whole()))
    }
}

impl CsvTable {
    pub(super) fn new(item_columns: &[Name]) -> Self {
        Self {
            layout: Layout { item: Columns::new(item_columns), result: Columns::new(&[]) },
            rows: csv::WriterBuilder::new().flexible(true).from_writer(SpoolWriter::new()),
        }
    }

    pub(super) fn add(&mut self, row: &IterationRow) -> io::Result<()> {
        let item = self.layout.item.add(row.item.as_ref());
        let result = self.layout.result.add(row.result.as_ref());
        let own = [
            row.ordinal.to_string(),
            row.state.as_str().to_owned(),
            row.error.clone().unwrap_or_default(),
            row.attempts.to_string(),
            row.started.map(|it| it.to_string()).unwrap_or_default(),
            super::seconds(row).map(|it| it.to_string()).unwrap_or_default(),
        ];
        let counts = [item.len(), result.len()].map(|count| count.to_string());
        let cells = item.into_iter().chain(result).chain(own).map(inert);
        self.rows.write_record(counts.into_iter().chain(cells)).map_err(into_io)
    }

    pub(super) fn write(self, to: impl Write) -> io::Result<()> {
        let Self { layout, rows } = self;
        let spool = rows.into_inner().map_err(csv::IntoInnerError::into_error)?.finish()?;
        let rows = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .from_reader(spool.reader(0));
        let mut table = csv::Writer::from_writer(to);
        table.write_record(layout.header().into_iter().map(inert)).map_err(into_io)?;
        for row in rows.into_deserialize() {
            let (item_cells, result_cells, cells): (usize, usize, Vec<String>) =
                row.map_err(into_io)?;
            let (item, rest) = cells.split_at(item_cells);
            let (result, own) = rest.split_at(result_cells);
            let cells = layout.item.padded(item).chain(layout.result.padded(result));
            table.write_record(cells.chain(own.iter().map(String::as_str))).map_err(into_io)?;
        }
        table.flush()
    }
}

impl Layout {
    /// A name that is taken, as `state` is in many a table of addresses, gets a prefix.
    fn header(&self) -> Vec<String> {
        let names = (self.item.names("item").map(|name| ("item_", name)))
            .chain(self.result.names("result").map(|name| ("result_", name)))
            .chain(OWN_COLUMNS.map(|name| ("thresher_", name)));
        let mut taken = HashSet::new();
        let unique = names.map(|(prefix, name)| {
            let mut name = name.to_owned();
            while !taken.insert(name.clone()) {
                name.insert_str(0, prefix);
            }
            name
        });
        unique.collect()
    }
}

fn into_io(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

fn text_of(value: &Value) -> String {
    match value.plain() {
        Value::Null => String::new(),
        Value::List(_) | Value::Map(_) => json::to_string(value),
        other => other.to_string(),
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn inert(cell: String) -> String {
    let is_numeral = |it: char| it.is_ascii_digit() || ".,".contains(it);
    let is_number = |unsigned: &str| {
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        digits.trim_end_matches('%').chars().all(is_numeral) && exponent.parse::<i32>().is_ok()
    };
    let start = cell.trim_start_matches([' ', '\n']);
    let is_formula = start.starts_with(['=', '@', '\t', '\r'])
        || start.strip_prefix(['+', '-']).is_some_and(|rest| !is_number(rest));
    if is_formula { format!("'{cell}") } else { cell }
}
