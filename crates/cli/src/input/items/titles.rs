//! Tells the titles above a table from its header.
//!
//! A wrong guess would drop rows or run the header as an item, so a doubtful file is refused.

use anyhow::{Result, bail};

use super::dialect::{Row, trimmed};
use super::text::breaks_in;
use crate::spool::Spool;

pub(super) const HINT: &str =
    "if the columns are named on another line, give its number with --header-line";

/// How many rows are looked through for a header, and how many are left out without asking.
const MOST_TITLES: usize = 10;
const SURE_TITLES: usize = 3;

/// How many rows stand above the header.
pub(super) fn count(text: &Spool, rows: impl Iterator<Item = Result<Row>>) -> Result<usize> {
    let rows: Vec<_> = rows.take(MOST_TITLES + 2).collect::<Result<_>>()?;
    let has_gap = |pair: &[Row]| {
        let span = |row: &Row| trimmed(text, row.span.clone());
        anyhow::Ok(breaks_in(text, span(&pair[0])?.end..span(&pair[1])?.start)? > 1)
    };
    // For each row but the last, whether an empty one follows it.
    let gaps: Vec<_> = rows.windows(2).map(has_gap).collect::<Result<_>>()?;
    if let Some(count @ 1..=MOST_TITLES) = rows.iter().position(|row| row.filled_cells() > 1) {
        let (first, header) = (&rows[0], &rows[count]);
        // Under one column's name, a cell or two may be a note beside the data.
        let is_padded =
            count == 1 && first.cells.len() == header.cells.len() && header.filled_cells() > 2;
        // A table from a data frame has no name for its first column.
        let is_header = count == 1 && first.cells.len() == 2 && first.cells[0].is_empty();
        let is_title = (gaps[count - 1] || is_padded) && !is_header && has_only_names(header);
        // A list of one column has such rows too, where an item is `Doe, Jane`.
        if is_title && (count > SURE_TITLES || header.cells.iter().any(|it| it.starts_with(' '))) {
            return refuse_doubtful(text, first, header);
        }
        return Ok(if is_title { count } else { 0 });
    }
    let has_label = rows.first().is_some_and(|first| first.cells[0].trim_end().ends_with(':'));
    if let Some(last) = gaps.iter().position(|gap| *gap).filter(|last| *last == 0 || has_label)
        && gaps.get(last + 1) == Some(&false)
        && has_only_names(&rows[last + 1])
    {
        return refuse_doubtful(text, &rows[0], &rows[last + 1]);
    }
    Ok(0)
}

fn refuse_doubtful(text: &Spool, first: &Row, other: &Row) -> Result<usize> {
    let (first, other) = (first.line(text)?, other.line(text)?);
    bail!("line {first} or line {other} may name the columns; say which with --header-line")
}

/// Whether its cells could all be names of columns.
fn has_only_names(row: &Row) -> bool {
    let mut filled = row.cells.iter().map(str::trim).filter(|cell| !cell.is_empty());
    filled.all(|cell| cell.contains(char::is_alphabetic) && !cell.contains('@'))
}
