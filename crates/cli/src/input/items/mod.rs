//! Files of items: lines, JSON, JSON Lines and CSV.

mod dialect;
mod json;
mod lines;
mod table;

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::Encoding;
use thresher::data::List;
use thresher::{Name, Value};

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

/// The items of a file, and where each stands in it.
pub(crate) struct ItemFile {
    pub(crate) name: String,
    pub(crate) format: Format,
    pub(crate) items: List,
    /// The columns of a table, in their order.
    pub(crate) columns: Vec<Name>,
    source: Vec<u8>,
    spans: Vec<Range<usize>>,
    /// The end of a table's header in the source.
    header_end: usize,
}

/// What a format's reader finds in a source.
#[derive(Default)]
struct Parsed {
    items: Vec<Value>,
    spans: Vec<Range<usize>>,
    columns: Vec<Name>,
    header_end: usize,
}

impl ItemOptions {
    /// `fallback` is for a file whose format neither an option nor its name gives.
    pub(crate) fn read(&self, path: &Path, fallback: Format) -> Result<ItemFile> {
        let named = Format::of_extension(path).filter(|_| fallback != Format::Nul);
        let (name, bytes) = (super::name_of(path), super::read_data(path)?);
        let format = self.format.or(named).unwrap_or(fallback);
        self.parse(name.clone(), bytes, format).context(name)
    }

    fn parse(&self, name: String, bytes: Vec<u8>, format: Format) -> Result<ItemFile> {
        let is_table = matches!(format, Format::Csv | Format::Tsv);
        ensure!(
            is_table || (self.delimiter.is_none() && self.header_line.is_none()),
            "--delimiter and --header-line are for CSV; add --format csv"
        );
        let (source, format, mut parsed) = if format == Format::Nul {
            let parsed = lines::split_at_nul(&bytes);
            (bytes, format, parsed)
        } else {
            let text = decode(&bytes, self.encoding).map_err(|cause| anyhow!("{cause}; save it as UTF-8, or name its encoding with --encoding, such as windows-1252"))?.into_owned();
            drop(bytes);
            let delimiter = self.delimiter.or((format == Format::Tsv).then_some(b'\t'));
            let (format, parsed) = match format {
                Format::Csv | Format::Tsv => {
                    (format, table::parse(&text, delimiter, self.header_line)?)
                }
                Format::Lines => (format, lines::parse(&text)?),
                _ => json::parse(&text, format)?,
            };
            (text.into_bytes(), format, parsed)
        };
        parsed.items.shrink_to_fit();
        let Parsed { items, spans, columns, header_end } = parsed;
        Ok(ItemFile { name, format, items: items.into(), columns, source, spans, header_end })
    }
}

impl ItemFile {
    /// Where an item is, for a message.
    pub(crate) fn place(&self, position: usize) -> String {
        match self
            .spans
            .get(position)
            .filter(|_| !matches!(self.format, Format::Nul | Format::Json))
        {
            Some(span) => format!("{}, line {}", self.name, line_at(&self.source, span.start)),
            None => format!("{}, item {}", self.name, position + 1),
        }
    }

    /// A file of this format with only these items, each as it was written.
    pub(crate) fn subset(&self, positions: &[usize]) -> Vec<u8> {
        let items = positions.iter().map(|position| &self.source[self.spans[*position].clone()]);
        let header = &self.source[..self.header_end];
        if self.format == Format::Json {
            return [b"[", &items.collect::<Vec<_>>().join(&b",\n"[..])[..], b"]\n"].concat();
        }
        let terminator: &[u8] = match self.format {
            Format::Nul => b"\0",
            _ if self.source[self.header_end..].starts_with(b"\r\n") => b"\r\n",
            _ => b"\n",
        };
        let rows = Some(header).filter(|it| !it.is_empty()).into_iter().chain(items);
        rows.flat_map(|row| [row, terminator]).collect::<Vec<_>>().concat()
    }
}

/// A byte order mark overrides the encoding, and is dropped.
pub(super) fn decode<'a>(
    bytes: &'a [u8],
    encoding: Option<&'static Encoding>,
) -> Result<Cow<'a, str>> {
    let (text, encoding, is_malformed) = encoding.unwrap_or(encoding_rs::UTF_8).decode(bytes);
    if is_malformed {
        let line = line_at(text.as_bytes(), text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        bail!("line {line} is not valid {}", encoding.name());
    }
    Ok(text)
}

/// The line of a byte, from 1. A line ends in LF, CRLF or CR.
fn line_at(source: &[u8], offset: usize) -> usize {
    let is_break = |at: &usize| match source[*at] {
        b'\r' => source.get(at + 1) != Some(&b'\n'),
        byte => byte == b'\n',
    };
    (0..offset).filter(is_break).count() + 1
}

/// Where a part of a text lies in it.
fn span_of(part: &[u8], whole: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
