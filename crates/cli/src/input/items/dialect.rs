//! The rows of CSV, and finding what separates their cells.

use std::ops::Range;

use anyhow::{Result, bail};
use csv::{ReaderBuilder, StringRecord};

use super::span_of;

const DELIMITERS: [u8; 4] = *b",;\t|";

/// How many rows decide on the delimiter.
const SAMPLE: usize = 100;

pub(super) struct Row {
    pub(super) cells: StringRecord,
    /// Where it is in the file, without its line break.
    pub(super) span: Range<usize>,
}

impl Row {
    pub(super) fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }
}

/// The rows from a byte on that have anything in them.
pub(super) fn rows(text: &str, start: usize, delimiter: u8) -> impl Iterator<Item = Row> {
    let rest = &text[start..];
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(rest.as_bytes());
    let rows = std::iter::from_fn(move || {
        let (from, mut cells) = (reader.position().byte() as usize, StringRecord::new());
        // It reads valid text from memory, in rows of any length, which cannot fail.
        reader.read_record(&mut cells).ok().filter(|has_row| *has_row)?;
        let written = rest.get(from..reader.position().byte() as usize)?.trim_matches(['\r', '\n']);
        Some(Row { cells, span: span_of(written.as_bytes(), text.as_bytes()) })
    });
    rows.filter(|row| row.filled_cells() > 0)
}

/// The delimiter that a first line such as `sep=;` declares, and where that line ends.
pub(super) fn declared_delimiter(text: &str) -> Option<(u8, usize)> {
    let line = text.split(['\r', '\n']).next()?;
    match line.trim_matches('"').as_bytes() {
        [b's', b'e', b'p', b'=', delimiter] => Some((*delimiter, line.len())),
        _ => None,
    }
}

/// The delimiter that cuts the most rows to the width of the first row that it cuts at all.
pub(super) fn find_delimiter(text: &str, start: usize) -> Result<u8> {
    let score = |delimiter| {
        let widths: Vec<_> =
            rows(text, start, delimiter).take(SAMPLE).map(|it| it.cells.len()).collect();
        let header = widths.iter().position(|width| *width > 1)?;
        let fitting = widths.iter().filter(|width| **width == widths[header]).count();
        Some((header == 0, fitting))
    };
    let mut scores: Vec<_> = DELIMITERS.iter().filter_map(|it| Some((score(*it)?, *it))).collect();
    scores.sort_by_key(|((cuts_first_row, fitting), _)| (*fitting, *cuts_first_row));
    match scores[..] {
        [.., (second, other), (best, delimiter)] if second == best => bail!(
            "its cells may be separated by {:?} or by {:?}; say which with --delimiter",
            char::from(other),
            char::from(delimiter)
        ),
        // One column, with a stray character in a few of its cells.
        [.., ((false, fitting), _)]
            if fitting * 2 < rows(text, start, b',').take(SAMPLE).count() =>
        {
            Ok(b',')
        }
        [.., (_, delimiter)] => Ok(delimiter),
        [] => Ok(b','),
    }
}
