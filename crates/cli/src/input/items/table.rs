//! Items in CSV: each row is a map of its cells, which stay text.

use std::collections::HashSet;

use anyhow::{Result, bail};
use thresher::{Map, Name, Value};

use super::dialect::{self, Row};
use super::{Parsed, line_at};
use crate::output::{self, counted};

const HINT: &str = "if the columns are named on another line, give its number with --header-line";

pub(super) fn parse(text: &str, delimiter: Option<u8>, header_line: Option<u64>) -> Result<Parsed> {
    let declared = dialect::declared_delimiter(text);
    let start = match header_line {
        Some(line) => start_of_line(text, line)?,
        None => declared.map_or(0, |(_, end)| end),
    };
    let delimiter = match delimiter.or(declared.map(|(delimiter, _)| delimiter)) {
        Some(delimiter) => delimiter,
        None => dialect::find_delimiter(text, start)?,
    };
    let mut rows = dialect::rows(text, start, delimiter);
    let titles = match header_line {
        Some(_) => 0,
        None => count_titles(text, dialect::rows(text, start, delimiter)),
    };
    let Some(header) = rows.nth(titles) else { return Ok(Parsed::default()) };
    let table = Table::new(text, &header)?;
    if titles > 0 {
        let line = table.header_line;
        output::note(format_args!("Line {line} names the columns; what is above it is left out."));
    }
    let columns = table.names.iter().flatten().cloned().collect();
    let mut parsed = Parsed { columns, header_end: header.span.end, ..Parsed::default() };
    for row in rows {
        parsed.items.push(table.item(&row)?);
        parsed.spans.push(row.span);
    }
    Ok(parsed)
}

fn start_of_line(text: &str, line: u64) -> Result<usize> {
    let terminator = if text.contains('\n') { '\n' } else { '\r' };
    let mut starts = [0].into_iter().chain(text.match_indices(terminator).map(|(at, _)| at + 1));
    match starts.nth(line as usize - 1).filter(|start| *start < text.len()) {
        Some(start) => Ok(start),
        None => bail!("it has no line {line}"),
    }
}

/// How many rows of one cell stand above a wider header. They are titles only where a spreadsheet
/// has padded them, or an empty row follows; otherwise the file may be one column with stray commas.
fn count_titles(text: &str, rows: impl Iterator<Item = Row>) -> usize {
    const MOST_TITLES: usize = 10;
    let rows: Vec<_> = rows.take(MOST_TITLES + 1).collect();
    let Some(count @ 1..) = rows.iter().position(|row| row.filled_cells() > 1) else { return 0 };
    let (titles, header) = (&rows[..count], &rows[count]);
    let between = &text.as_bytes()[titles[count - 1].span.end..header.span.start];
    let is_set_apart = line_at(between, between.len()) > 2;
    let is_padded = titles.iter().all(|row| row.cells.len() == header.cells.len());
    // A table from a data frame has no name for its first column.
    let is_header = count == 1 && titles[0].cells.len() == 2 && titles[0].cells[0].is_empty();
    if (is_set_apart || is_padded) && !is_header { count } else { 0 }
}

struct Table<'a> {
    text: &'a str,
    header_line: usize,
    /// Spreadsheets add empty columns, which have no name.
    names: Vec<Option<Name>>,
    /// Whether a space follows each delimiter, as in a file that was typed.
    is_padded: bool,
}

impl<'a> Table<'a> {
    fn new(text: &'a str, header: &Row) -> Result<Self> {
        let header_line = line_at(text.as_bytes(), header.span.start);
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
        let table = Self { text, header_line, names, is_padded };
        table.check_quotes(header)?;
        Ok(table)
    }

    fn line_of(&self, row: &Row) -> usize {
        line_at(self.text.as_bytes(), row.span.start)
    }

    /// A quote that is left open would swallow the rows after it.
    fn check_quotes(&self, row: &Row) -> Result<()> {
        let written = &self.text[row.span.clone()];
        if written.contains(['\n', '\r']) && written.matches('"').count() % 2 == 1 {
            bail!("line {} opens a quote that is never closed", self.line_of(row));
        }
        Ok(())
    }

    fn item(&self, row: &Row) -> Result<Value> {
        self.check_quotes(row)?;
        let header_line = self.header_line;
        let width = self.names.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let is_extra = |(column, cell): &(usize, &str)| {
            !cell.trim().is_empty() && self.names.get(*column).is_none_or(Option::is_none)
        };
        match row.cells.iter().enumerate().find(is_extra) {
            Some((column, _)) if column < self.names.len() => bail!(
                "line {} has a value in column {}, which line {header_line} does not name; {HINT}",
                self.line_of(row),
                column + 1
            ),
            None if row.cells.len() >= width => {}
            _ => bail!(
                "line {} has {}, and line {header_line} names {}. Mend that row, or name what \
                 separates the cells with --delimiter; {HINT}",
                self.line_of(row),
                counted(row.cells.len(), "cell"),
                counted(width, "column")
            ),
        }
        let cells = row.cells.iter().map(|cell| if self.is_padded { cell.trim() } else { cell });
        let named = self.names.iter().zip(cells).filter_map(|(name, it)| Some((name.clone()?, it)));
        Ok(named.collect::<Map>().into())
    }
}
