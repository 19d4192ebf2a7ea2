//! Items that are plain text.

use anyhow::{Result, bail};
use thresher::Value;
use thresher::data::Bytes;

use super::text::{Scanner, is_break, line_at};
use super::{Entries, Entry, entries_from};
use crate::spool::Spool;

/// Blank lines are no items.
pub(super) fn entries(text: &Spool) -> Entries<'_> {
    let (mut scanner, mut bytes) = (Scanner::new(text, 0), Vec::new());
    entries_from(move || -> Result<_> {
        while let Some(span) = scanner.piece(is_break, &mut bytes)? {
            let line = str::from_utf8(&bytes)?;
            if line.contains('\0') {
                bail!(
                    "line {} holds a NUL; -0 splits at those, and --encoding utf-16le reads that encoding",
                    line_at(text, span.start)?
                );
            } else if !line.trim().is_empty() {
                return Ok(Some(Entry { item: line.into(), span }));
            }
        }
        Ok(None)
    })
}

/// These are mostly names of files, which need not be UTF-8.
pub(super) fn split_at_nul(source: &Spool) -> Entries<'_> {
    let (mut scanner, mut bytes) = (Scanner::new(source, 0), Vec::new());
    entries_from(move || {
        let span = scanner.piece(|byte| byte == 0, &mut bytes)?;
        let part = &bytes[..];
        let item = str::from_utf8(part).map_or_else(|_| Bytes::from(part).into(), Value::from);
        Ok(span.map(|span| Entry { item, span }))
    })
}
