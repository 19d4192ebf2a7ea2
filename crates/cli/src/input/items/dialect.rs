//! The rows of CSV, and finding what separates their cells.

use std::io::Read;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord};

use super::text::{Scanner, is_break, line_at};
use crate::spool::Spool;

const DELIMITERS: [u8; 4] = *b",;\t|";

/// How many rows decide on the delimiter.
const SAMPLE: usize = 100;

/// Without a limit, a quote that is never closed would bring the rest of the file into memory.
const MAX_ROW_BYTES: u64 = 32 << 20;

pub(super) struct Row {
    pub(super) cells: StringRecord,
    /// Where it is in the file, with any line breaks around it.
    pub(super) span: Range<u64>,
}

impl Row {
    pub(super) fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    pub(super) fn line(&self, text: &Spool) -> Result<u64> {
        Ok(line_at(text, trimmed(text, self.span.clone())?.start)?)
    }
}

/// A span without the line breaks around it.
pub(super) fn trimmed(text: &Spool, span: Range<u64>) -> Result<Range<u64>> {
    let bytes = text.bytes(span.clone())?;
    let before = bytes.iter().take_while(|byte| is_break(**byte)).count();
    let after = bytes[before..].iter().rev().take_while(|byte| is_break(**byte)).count();
    Ok(span.start + before as u64..span.end - after as u64)
}

/// The rows from a byte on that have anything in them.
pub(super) fn rows(text: &Spool, start: u64, delimiter: u8) -> impl Iterator<Item = Result<Row>> {
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.reader(start).take(0));
    let mut next = move || {
        let (from, mut cells) = (start + reader.position().byte(), StringRecord::new());
        reader.get_mut().set_limit(MAX_ROW_BYTES);
        let has_row = reader.read_record(&mut cells);
        if reader.get_ref().limit() == 0 {
            bail!(
                "line {} opens a quote that is never closed, or has over {} MiB",
                line_at(text, trimmed(text, from..from + 1024)?.start)?,
                MAX_ROW_BYTES >> 20
            );
        }
        Ok(has_row?.then(|| Row { cells, span: from..start + reader.position().byte() }))
    };
    std::iter::from_fn(move || next().transpose())
        .filter(|row| !row.as_ref().is_ok_and(|row| row.filled_cells() == 0))
}

/// The reader takes quotes wherever they stand, so a stray one would swallow the rows after it.
pub(super) fn check_quotes(text: &Spool, start: u64, delimiter: u8) -> Result<()> {
    let (mut scanner, ends_cell) =
        (Scanner::new(text, start), |it| it == delimiter || is_break(it));
    loop {
        let opening = scanner.position;
        // Two quotes in a row close the cell and open it again.
        while scanner.skip(|_| false)? == Some(b'"') {
            scanner.step();
            let is_closed = scanner.until(|byte| byte == b'"', |_| ())?.is_some();
            ensure!(
                is_closed,
                "line {} opens a quote that is never closed",
                line_at(text, opening)?
            );
            scanner.step();
        }
        if scanner.position > opening {
            let next = scanner.skip(|byte| byte == b' ' && delimiter != b' ')?;
            ensure!(
                next.is_none_or(ends_cell),
                "line {} opens a quote that closes in the middle of a cell, on line {}. Put quotes \
                 around the whole cell, and write each one inside it twice",
                line_at(text, opening)?,
                line_at(text, scanner.position)?
            );
        }
        if scanner.until(ends_cell, |_| ())?.is_none() {
            return Ok(());
        }
        scanner.step();
    }
}

/// The delimiter that a first line such as `sep=;` declares, and where that line ends.
pub(super) fn declared_delimiter(text: &Spool) -> Result<Option<(u8, u64)>> {
    let start = text.bytes(0..16)?;
    let line = start.split(|byte| is_break(*byte)).next().unwrap_or_default();
    Ok(match line {
        [b's', b'e', b'p', b'=', delimiter] | [b'"', b's', b'e', b'p', b'=', delimiter, b'"'] => {
            Some((*delimiter, line.len() as u64))
        }
        _ => None,
    })
}

/// The delimiter that cuts the most rows to the width of the first row that it cuts at all.
pub(super) fn find_delimiter(text: &Spool, start: u64) -> Result<u8> {
    let sample = |delimiter| rows(text, start, delimiter).map_while(Result::ok).take(SAMPLE);
    let score = |delimiter| {
        let widths: Vec<_> = sample(delimiter).map(|it| it.cells.len()).collect();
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
        [.., ((false, fitting), _)] if fitting * 2 < sample(b',').count() => Ok(b','),
        [.., (_, delimiter)] => Ok(delimiter),
        [] => Ok(b','),
    }
}
