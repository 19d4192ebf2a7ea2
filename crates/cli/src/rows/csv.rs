//! Rows as a table: the item's columns, the result's, and then how the iteration went.

use std::collections::HashSet;
use std::io::{self, Write};

use thresher::data::json;
use thresher::{IterationRow, Name, Value};

const OWN_COLUMNS: [&str; 6] = ["ordinal", "state", "error", "attempts", "started", "seconds"];

pub(super) struct CsvLayout {
    item: Columns,
    result: Columns,
}

/// The columns for values of which some may be maps.
struct Columns {
    keys: Vec<Name>,
    /// Whether there is one for the values that are no maps.
    has_whole: bool,
}

impl Columns {
    fn of<'a>(first: &[Name], values: impl Iterator<Item = &'a Value>) -> Self {
        let (mut keys, mut has_whole) = (first.to_vec(), false);
        let mut seen: HashSet<_> = first.iter().cloned().collect();
        for value in values {
            has_whole |= value.as_map().is_none() && !value.is_null();
            let own = value.as_map().into_iter().flat_map(|map| map.iter().map(|(key, _)| key));
            keys.extend(own.filter(|key| seen.insert((*key).clone())).cloned());
        }
        Self { has_whole: has_whole || keys.is_empty(), keys }
    }

    fn names<'a>(&'a self, whole: &'a str) -> impl Iterator<Item = &'a str> {
        self.has_whole.then_some(whole).into_iter().chain(self.keys.iter().map(Name::as_str))
    }

    fn cells<'a>(&'a self, value: Option<&'a Value>) -> impl Iterator<Item = String> {
        let whole = self.has_whole.then(|| value.filter(|it| it.as_map().is_none()));
        let parts = self.keys.iter().map(move |key| value?.as_map()?.get(key));
        whole.into_iter().chain(parts).map(|cell| cell.map(text_of).unwrap_or_default())
    }
}

impl CsvLayout {
    pub(super) fn of(rows: &[IterationRow], item_columns: &[Name]) -> Self {
        Self {
            item: Columns::of(item_columns, rows.iter().filter_map(|row| row.item.as_ref())),
            result: Columns::of(&[], rows.iter().filter_map(|row| row.result.as_ref())),
        }
    }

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

    pub(super) fn write(&self, rows: &[IterationRow], to: impl Write) -> io::Result<()> {
        let mut table = csv::Writer::from_writer(to);
        table.write_record(self.header().into_iter().map(inert)).map_err(into_io)?;
        for row in rows {
            let own = [
                row.ordinal.to_string(),
                row.state.as_str().to_owned(),
                row.error.clone().unwrap_or_default(),
                row.attempts.to_string(),
                row.started.map(|it| it.to_string()).unwrap_or_default(),
                super::seconds(row).map(|it| it.to_string()).unwrap_or_default(),
            ];
            let cells =
                self.item.cells(row.item.as_ref()).chain(self.result.cells(row.result.as_ref()));
            table.write_record(cells.chain(own).map(inert)).map_err(into_io)?;
        }
        table.flush()
    }
}

/// Keeps the kind of the error, by which a closed pipe is told.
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
