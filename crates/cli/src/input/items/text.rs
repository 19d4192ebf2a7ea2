//! A file of items as UTF-8 in a spool. The copy can be read many times, even of standard input,
//! and stays the same whatever happens to the file during a long run.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;

use anyhow::{Result, bail};
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::spool::{Spool, SpoolReader, SpoolWriter};

pub(super) fn copy(mut source: impl Read) -> Result<Spool> {
    let mut spool = SpoolWriter::new();
    io::copy(&mut source, &mut spool)?;
    Ok(spool.finish()?)
}

/// How a file was written, so that a part of it can be written the same way.
#[derive(Clone, Copy)]
pub(super) struct Original {
    encoding: &'static Encoding,
    has_mark: bool,
}

impl Original {
    pub(super) const BYTES: Self = Self { encoding: UTF_8, has_mark: false };

    pub(super) fn byte_order_mark(self) -> Vec<u8> {
        self.encode(if self.has_mark { "\u{feff}" } else { "" }.as_bytes())
    }

    pub(super) fn encode(self, decoded: &[u8]) -> Vec<u8> {
        let text = || String::from_utf8_lossy(decoded);
        match self.encoding {
            it if it == UTF_8 => decoded.to_vec(),
            it if it == UTF_16LE => text().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            it if it == UTF_16BE => text().encode_utf16().flat_map(u16::to_be_bytes).collect(),
            other => other.encode(&text()).0.into_owned(),
        }
    }
}

/// A byte order mark overrides the encoding, and is dropped.
pub(super) fn decode(
    source: impl Read,
    encoding: Option<&'static Encoding>,
) -> Result<(Spool, Original)> {
    let mut decoder = encoding.unwrap_or(UTF_8).new_decoder();
    let (mut source, mut spool) = (BufReader::with_capacity(1 << 16, source), SpoolWriter::new());
    let has_mark = Encoding::for_bom(source.fill_buf()?).is_some();
    let mut decoded = vec![0; 1 << 16];
    loop {
        let bytes = source.fill_buf()?;
        let is_last = bytes.is_empty();
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(bytes, &mut decoded, is_last);
        source.consume(read);
        spool.write_all(&decoded[..written])?;
        match result {
            DecoderResult::InputEmpty if is_last => {
                return Ok((spool.finish()?, Original { encoding: decoder.encoding(), has_mark }));
            }
            DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => bail!(
                "line {} is not valid {}; save it as UTF-8, or name its encoding with --encoding, \
                 such as windows-1252",
                line_at(&spool.finish()?, u64::MAX)?,
                decoder.encoding().name()
            ),
        }
    }
}

/// The line of a byte, from 1. A line ends in LF, CRLF or CR.
pub(super) fn line_at(text: &Spool, offset: u64) -> io::Result<u64> {
    Ok(breaks_in(text, 0..offset)? + 1)
}

pub(super) fn breaks_in(text: &Spool, span: Range<u64>) -> io::Result<u64> {
    let (mut breaks, mut previous) = (0, 0);
    for byte in text.reader(span.start).take(span.end.saturating_sub(span.start)).bytes() {
        let byte = byte?;
        breaks += u64::from(byte == b'\r' || (byte == b'\n' && previous != b'\r'));
        previous = byte;
    }
    Ok(breaks)
}

pub(super) fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Reads on through a text, and knows where it is.
pub(super) struct Scanner<'a> {
    reader: BufReader<SpoolReader<'a>>,
    pub(super) position: u64,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a Spool, position: u64) -> Self {
        Self { reader: text.reader(position), position }
    }

    /// Passes over bytes up to the first at which it stops. Returns that one, which stays unread.
    pub(super) fn until(
        &mut self,
        mut stops: impl FnMut(u8) -> bool,
        mut passed: impl FnMut(&[u8]),
    ) -> io::Result<Option<u8>> {
        loop {
            let bytes = self.reader.fill_buf()?;
            let length = bytes.iter().position(|byte| stops(*byte)).unwrap_or(bytes.len());
            let (stop, is_end) = (bytes.get(length).copied(), bytes.is_empty());
            passed(&bytes[..length]);
            self.reader.consume(length);
            self.position += length as u64;
            if stop.is_some() || is_end {
                return Ok(stop);
            }
        }
    }

    /// Returns the next byte of another kind.
    pub(super) fn skip(&mut self, is_skipped: impl Fn(u8) -> bool) -> io::Result<Option<u8>> {
        self.until(|byte| !is_skipped(byte), |_| ())
    }

    /// Passes the byte that a scan has stopped at.
    pub(super) fn step(&mut self) {
        self.reader.consume(1);
        self.position += 1;
    }

    /// Reads the next piece that is not empty, and returns where it is.
    pub(super) fn piece(
        &mut self,
        is_separator: impl Fn(u8) -> bool,
        piece: &mut Vec<u8>,
    ) -> io::Result<Option<Range<u64>>> {
        piece.clear();
        self.skip(&is_separator)?;
        let start = self.position;
        self.until(is_separator, |bytes| piece.extend_from_slice(bytes))?;
        Ok(Some(start..self.position).filter(|span| !span.is_empty()))
    }
}
