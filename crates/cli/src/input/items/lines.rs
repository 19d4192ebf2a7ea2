//! Items that are plain text.

use anyhow::{Result, bail};
use thresher::Value;
use thresher::data::Bytes;

use super::{Parsed, line_at, span_of};

/// Blank lines are no items.
pub(super) fn parse(text: &str) -> Result<Parsed> {
    if let Some(at) = text.find('\0') {
        bail!(
            "line {} holds a NUL; -0 splits at those, and --encoding utf-16le reads that encoding",
            line_at(text.as_bytes(), at)
        );
    }
    let lines = text.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
    let (items, spans) =
        lines.map(|line| (line.into(), span_of(line.as_bytes(), text.as_bytes()))).unzip();
    Ok(Parsed { items, spans, ..Parsed::default() })
}

/// These are mostly names of files, which need not be UTF-8.
pub(super) fn split_at_nul(bytes: &[u8]) -> Parsed {
    let value = |part| str::from_utf8(part).map_or_else(|_| Bytes::from(part).into(), Value::from);
    let parts = bytes.split(|byte| *byte == 0).filter(|part| !part.is_empty());
    let (items, spans) = parts.map(|part| (value(part), span_of(part, bytes))).unzip();
    Parsed { items, spans, ..Parsed::default() }
}
