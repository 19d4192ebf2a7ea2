//! Files of items: lines, JSON, JSON Lines and CSV.

mod dialect;
mod json;
mod lines;
mod table;
mod text;
mod titles;

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::Encoding;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use thresher::{Name, Value};

use self::table::Table;
use crate::spool::Spool;

/// The most names of fields that are remembered, since items may have data for their keys.
const MAX_FIELDS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Each line is a text
    Lines,
    /// Each line is a JSON value
    Jsonl,
    /// One JSON array
    Json,
    /// A table whose first row names the columns
    Csv,
    /// The same, with tabs between its cells
    Tsv,
    /// Texts that each end in NUL
    #[value(skip)]
    Nul,
    /// JSON Lines or one array, as the content shows
    #[value(skip)]
    AnyJson,
}

impl Format {
    pub(crate) fn of_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "json" => Some(Self::Json),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            _ => None,
        }
    }
}

#[derive(Debug, Default, clap::Args)]
pub(crate) struct ItemOptions {
    /// The format of the items, whatever their file is called
    #[arg(long, value_name = "FORMAT")]
    format: Option<Format>,
    /// The encoding of the items, such as windows-1252 [default: UTF-8, or as a byte order mark says]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// What separates the cells of CSV: one character, or `tab` [default: as the file shows]
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The line of CSV that names the columns, counted from 1; those above it are left out
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    header_line: Option<u64>,
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label(name.as_bytes()).ok_or("write a name such as windows-1252 or shift_jis")
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        [single] if !b"\"\r\n".contains(single) => Ok(*single),
        _ => Err("write one ASCII character, or `tab`"),
    }
}

/// A file whose items have all been found valid. They are read again each time they are needed.
pub(crate) struct ItemFile {
    pub(crate) name: String,
    pub(crate) format: Format,
    pub(crate) count: u64,
    /// The columns of a table, in their order.
    pub(crate) columns: Vec<Name>,
    /// The keys of the items that are maps.
    pub(crate) fields: BTreeSet<Name>,
    source: Spool,
    original: text::Original,
    table: Option<Table>,
}

/// An item, and where it is written.
struct Entry {
    item: Value,
    span: Range<u64>,
}

type Entries<'a> = Box<dyn Iterator<Item = Result<Entry>> + 'a>;

fn entries_from<'a>(mut next: impl FnMut() -> Result<Option<Entry>> + 'a) -> Entries<'a> {
    Box::new(std::iter::from_fn(move || next().transpose()))
}

impl ItemOptions {
    /// `fallback` is for a file whose format neither an option nor its name gives.
    pub(crate) fn read(&self, path: &Path, fallback: Format) -> Result<ItemFile> {
        let named = Format::of_extension(path).filter(|_| fallback != Format::Nul);
        let (name, source) = (super::name_of(path), super::open(path)?);
        let format = self.format.or(named).unwrap_or(fallback);
        self.parse(name.clone(), source, format).context(name)
    }

    fn parse(&self, name: String, source: impl Read, format: Format) -> Result<ItemFile> {
        let is_table = matches!(format, Format::Csv | Format::Tsv);
        ensure!(
            is_table || (self.delimiter.is_none() && self.header_line.is_none()),
            "--delimiter and --header-line are for CSV; add --format csv"
        );
        let (source, original) = match format {
            Format::Nul => (text::copy(source)?, text::Original::BYTES),
            _ => text::decode(source, self.encoding)?,
        };
        let delimiter = self.delimiter.or((format == Format::Tsv).then_some(b'\t'));
        let (format, table) = match format {
            Format::Csv | Format::Tsv => {
                (format, table::find(&source, delimiter, self.header_line)?)
            }
            Format::Lines | Format::Nul => (format, None),
            _ => (json::format_of(&source, format)?, None),
        };
        let columns = table.as_ref().map(Table::columns).unwrap_or_default();
        let (mut count, mut fields) = (0, BTreeSet::new());
        let file = ItemFile {
            name,
            format,
            count,
            columns,
            fields: BTreeSet::new(),
            source,
            original,
            table,
        };
        for item in file.items() {
            for (name, _) in item?.as_map().into_iter().flat_map(|map| map.iter()) {
                if fields.len() < MAX_FIELDS && !fields.contains(name) {
                    fields.insert(name.clone());
                }
            }
            count += 1;
        }
        Ok(ItemFile { count, fields, ..file })
    }
}

impl ItemFile {
    pub(crate) fn items(&self) -> impl Iterator<Item = Result<Value>> {
        self.entries().map(|entry| Ok(entry?.item))
    }

    fn entries(&self) -> Entries<'_> {
        match (self.format, &self.table) {
            (_, Some(table)) => table.entries(&self.source),
            (Format::Csv | Format::Tsv, None) => Box::new(std::iter::empty()),
            (Format::Lines, _) => lines::entries(&self.source),
            (Format::Nul, _) => lines::split_at_nul(&self.source),
            (Format::Json, _) => json::array(&self.source),
            (Format::Jsonl | Format::AnyJson, _) => json::lines(&self.source),
        }
    }

    /// Where an item is, for a message. It reads the file up to there.
    pub(crate) fn place(&self, position: u64) -> String {
        let line = || {
            let entry = self.entries().nth(position as usize)?.ok()?;
            text::line_at(&self.source, self.exact_span(entry).ok()?.start).ok()
        };
        match (!matches!(self.format, Format::Nul | Format::Json)).then(line).flatten() {
            Some(line) => format!("{}, line {line}", self.name),
            None => format!("{}, item {}", self.name, position + 1),
        }
    }

    fn exact_span(&self, entry: Entry) -> Result<Range<u64>> {
        match self.table {
            Some(_) => dialect::trimmed(&self.source, entry.span),
            None => Ok(entry.span),
        }
    }

    /// Begins a file of this format with only some of the items.
    pub(crate) fn subset<W: Write>(&self, mut to: W) -> Result<Subset<'_, W>> {
        let header_end = self.table.as_ref().map_or(0, |table| table.header_end);
        let terminator: &[u8] = match self.format {
            Format::Json => b"",
            Format::Nul => b"\0",
            _ if self.source.bytes(header_end..header_end + 2)? == b"\r\n" => b"\r\n",
            _ => b"\n",
        };
        to.write_all(&self.original.byte_order_mark())?;
        let mut subset = Subset { file: self, entries: self.entries(), next: 0, terminator, to };
        if self.format == Format::Json {
            subset.write(b"[")?;
        } else if header_end > 0 {
            subset.write(&[&self.source.bytes(0..header_end)?, terminator].concat())?;
        }
        Ok(subset)
    }
}

impl Serialize for ItemFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(None)?;
        for item in self.items() {
            sequence.serialize_element(&item.map_err(S::Error::custom)?)?;
        }
        sequence.end()
    }
}

pub(crate) struct Subset<'a, W> {
    file: &'a ItemFile,
    entries: Entries<'a>,
    next: u64,
    terminator: &'static [u8],
    to: W,
}

impl<W: Write> Subset<'_, W> {
    fn write(&mut self, decoded: &[u8]) -> io::Result<()> {
        self.to.write_all(&self.file.original.encode(decoded))
    }

    /// Copies an item as it was written. Positions must rise.
    pub(crate) fn add(&mut self, position: u64) -> Result<()> {
        let entry = self.entries.nth((position - self.next) as usize);
        let span = self.file.exact_span(entry.context("the input has no such item")??)?;
        if self.file.format == Format::Json && self.next > 0 {
            self.write(b",\n")?;
        }
        self.next = position + 1;
        self.write(&self.file.source.bytes(span)?)?;
        Ok(self.write(self.terminator)?)
    }

    pub(crate) fn finish(mut self) -> io::Result<W> {
        if self.file.format == Format::Json {
            self.write(b"]\n")?;
        }
        Ok(self.to)
    }
}
