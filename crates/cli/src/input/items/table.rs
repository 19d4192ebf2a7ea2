//! Items in CSV: each row is a map of its cells, which stay text.

use std::collections::HashSet;

use anyhow::{Result, bail};
use thresher::{Map, Name, Value};

use super::dialect::{self, Row, trimmed};
use super::text::{Scanner, is_break};
use super::titles::{self, HINT};
use super::{Entries, Entry};
use crate::output::{self, counted};
use crate::spool::Spool;

/// What the header of a table says.
pub(super) struct Table {
    delimiter: u8,
    header_line: u64,
    /// Before its line break.
    pub(super) header_end: u64,
    /// Spreadsheets add empty columns, which have no name.
    names: Vec<Option<Name>>,
    /// Whether a space follows each delimiter, as in a file that was typed.
    is_padded: bool,
}

/// Finds the header, if the file has any row.
pub(super) fn find(
    text: &Spool,
    delimiter: Option<u8>,
    header_line: Option<u64>,
) -> Result<Option<Table>> {
    let declared = dialect::declared_delimiter(text)?;
    let start = match header_line {
        Some(line) => start_of_line(text, line)?,
        None => declared.map_or(0, |(_, end)| end),
    };
    let delimiter = match delimiter.or(declared.map(|(delimiter, _)| delimiter)) {
        Some(delimiter) => delimiter,
        None => dialect::find_delimiter(text, start)?,
    };
    dialect::check_quotes(text, start, delimiter)?;
    let rows = || dialect::rows(text, start, delimiter);
    let titles = if header_line.is_some() { 0 } else { titles::count(text, rows())? };
    let Some(header) = rows().nth(titles) else { return Ok(None) };
    let table = Table::new(text, &header?, delimiter)?;
    if titles > 0 {
        let line = table.header_line;
        output::note(format_args!("Line {line} names the columns; what is above it is left out."));
    }
    Ok(Some(table))
}

fn start_of_line(text: &Spool, line: u64) -> Result<u64> {
    let mut scanner = Scanner::new(text, 0);
    for _ in 1..line {
        let Some(end) = scanner.until(is_break, |_| ())? else { break };
        scanner.step();
        if end == b'\r' && scanner.skip(|_| false)? == Some(b'\n') {
            scanner.step();
        }
    }
    if scanner.position >= text.len() {
        bail!("it has no line {line}");
    }
    Ok(scanner.position)
}

impl Table {
    fn new(text: &Spool, header: &Row, delimiter: u8) -> Result<Self> {
        let (header_line, header_end) =
            (header.line(text)?, trimmed(text, header.span.clone())?.end);
        let cells = || header.cells.iter();
        let mut names: Vec<_> =
            cells().map(|it| Some(Name::from(it.trim())).filter(|it| !it.is_empty())).collect();
        if let [first @ None, Some(_), ..] = &mut names[..] {
            *first = Some("column1".into());
        }
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().flatten().find(|name| !seen.insert(*name)) {
            bail!("line {header_line} names the column `{name}` twice; {HINT}");
        }
        let is_padded = names.len() > 1 && cells().skip(1).all(|cell| cell.starts_with(' '));
        Ok(Self { delimiter, header_line, header_end, names, is_padded })
    }

    pub(super) fn columns(&self) -> Vec<Name> {
        self.names.iter().flatten().cloned().collect()
    }

    pub(super) fn entries<'a>(&'a self, text: &'a Spool) -> Entries<'a> {
        Box::new(dialect::rows(text, self.header_end, self.delimiter).map(move |row| {
            let row = row?;
            Ok(Entry { item: self.item(text, &row)?, span: row.span })
        }))
    }

    fn item(&self, text: &Spool, row: &Row) -> Result<Value> {
        let header_line = self.header_line;
        let width = self.names.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let is_extra = |(column, cell): &(usize, &str)| {
            !cell.trim().is_empty() && self.names.get(*column).is_none_or(Option::is_none)
        };
        match row.cells.iter().enumerate().find(is_extra) {
            Some((column, _)) if column < self.names.len() => bail!(
                "line {} has a value in column {}, which line {header_line} does not name; {HINT}",
                row.line(text)?,
                column + 1
            ),
            None if row.cells.len() >= width => {}
            _ => bail!(
                "line {} has {}, and line {header_line} names {}. Mend that row, or name what \
                 separates the cells with --delimiter; {HINT}",
                row.line(text)?,
                counted(row.cells.len(), "cell"),
                counted(width, "column")
            ),
        }
        let cells = row.cells.iter().map(|cell| if self.is_padded { cell.trim() } else { cell });
        let named = self.names.iter().zip(cells).filter_map(|(name, it)| Some((name.clone()?, it)));
        Ok(named.collect::<Map>().into())
    }
}
