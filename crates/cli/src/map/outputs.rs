//! What a map leaves: results on standard output, files of rows and of failed items, and a summary.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use thresher::data::json;
use thresher::{IterationRow, RowState};

use super::model::{StoredMap, TASK};
use super::template::write_bare;
use crate::input::{Format, ItemFile};
use crate::output::{self, counted, one_line};
use crate::rows::{PAGE, RowFormat, RowReader, RowSource, RowWriter};

/// How many causes the summary lists.
const CAUSES_SHOWN: usize = 10;
/// Each failure may have a cause of its own.
const CAUSES_KEPT: usize = 10_000;

/// A file that is replaced whole, or not at all.
pub(super) struct OutputFile(PathBuf);

impl OutputFile {
    /// Finds out before the work whether it can be written.
    pub(super) fn new(path: &Path) -> Result<Self> {
        let file = Self(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        if file.0.is_dir() {
            bail!("{} is a folder", path.display());
        } else if !file.is_device() {
            file.temporary().with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(file)
    }

    fn is_device(&self) -> bool {
        self.0.metadata().is_ok_and(|it| !it.is_file()) || self.0.starts_with("/dev")
    }

    fn temporary(&self) -> io::Result<tempfile::NamedTempFile> {
        let folder =
            self.0.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // The user's umask decides who may read it, as for any file that they make.
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        if let Ok(existing) = self.0.metadata() {
            file.as_file().set_permissions(existing.permissions())?;
        }
        Ok(file)
    }

    fn begin(&self) -> io::Result<Draft<'_>> {
        let opened = match self.is_device() {
            true => File::options().append(true).open(&self.0).map(|file| (file, None)),
            false => {
                self.temporary().map(|it| it.into_parts()).map(|(file, path)| (file, Some(path)))
            }
        };
        let (file, temporary) = opened.map_err(|it| self.explain(&it))?;
        Ok(Draft { of: self, file: BufWriter::with_capacity(1 << 16, file), temporary })
    }

    fn explain(&self, error: &io::Error) -> io::Error {
        io::Error::other(format!("cannot write {}: {error}", self.0.display()))
    }
}

/// The new content of an output file.
struct Draft<'a> {
    of: &'a OutputFile,
    file: BufWriter<File>,
    temporary: Option<tempfile::TempPath>,
}

impl Draft<'_> {
    fn replace_file(mut self) -> io::Result<()> {
        self.flush()?;
        let Some(temporary) = self.temporary else { return Ok(()) };
        let synced = self.file.get_ref().sync_all();
        synced.and_then(|()| Ok(temporary.persist(&self.of.0)?)).map_err(|it| self.of.explain(&it))
    }
}

impl Write for Draft<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|it| self.of.explain(&it))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(|it| self.of.explain(&it))
    }
}

pub(super) fn row_format(path: &Path) -> Result<RowFormat> {
    match Format::of_extension(path) {
        Some(Format::Csv) => Ok(RowFormat::Csv),
        Some(Format::Jsonl) => Ok(RowFormat::Jsonl),
        None if path.extension().is_none() => Ok(RowFormat::Jsonl),
        _ => bail!("--out writes a file named *.csv or *.jsonl"),
    }
}

/// Prints each result in input order, as soon as those before it are done.
pub(super) struct Printer<'a> {
    rows: RowReader<'a>,
    is_json: bool,
    pending: Vec<u8>,
    pub(super) printed: usize,
}

impl<'a> Printer<'a> {
    pub(super) fn new(map: &'a StoredMap, is_json: bool) -> Self {
        Self { rows: RowSource::Map(map).reader(PAGE), is_json, pending: Vec::new(), printed: 0 }
    }

    /// `is_last` goes past iterations that are still open.
    pub(super) async fn catch_up(&mut self, is_last: bool) -> Result<()> {
        while let Some(row) = match is_last {
            true => self.rows.next().await?,
            false => self.rows.next_settled().await?,
        } {
            if row.state != RowState::Completed {
                continue;
            }
            let (result, mut line) = (row.result.unwrap_or_default(), Vec::new());
            match self.is_json {
                true => line.extend(json::to_string(&result).as_bytes()),
                false if result.is_null() => {}
                false => write_bare(&result, &mut line),
            }
            line.extend((self.is_json || !result.is_null()).then_some(b'\n'));
            self.printed += 1;
            self.pending.extend(line);
            if self.pending.len() >= 1 << 16 {
                self.flush()?;
            }
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        let lines = std::mem::take(&mut self.pending);
        if lines.is_empty() {
            return Ok(());
        }
        // A slow reader must not hold up the tasks that share this thread.
        tokio::task::block_in_place(|| output::print_beside_bars(&lines))
    }
}

pub(super) struct Files {
    pub(super) rows: Option<(OutputFile, RowFormat)>,
    pub(super) failed: Option<OutputFile>,
}

/// How the items of a map stand.
#[derive(Default)]
pub(super) struct Summary {
    pub(super) completed: usize,
    pub(super) failed: usize,
    /// Those that are open or were cancelled.
    pub(super) undone: usize,
    /// For each cause without its digits: the count, the first position, and the message there.
    causes: HashMap<String, (usize, u64, String)>,
}

impl Files {
    pub(super) async fn write(&self, map: &StoredMap, input: &ItemFile) -> Result<Summary> {
        let mut rows = match &self.rows {
            Some((file, format)) => Some(RowWriter::new(*format, &input.columns, file.begin()?)),
            None => None,
        };
        let mut failed =
            self.failed.as_ref().map(|file| input.subset(file.begin()?)).transpose()?;
        let (mut summary, mut reader) = (Summary::default(), RowSource::Map(map).reader(PAGE));
        while let Some(row) = reader.next().await? {
            summary.add(&row);
            if let Some(rows) = &mut rows {
                rows.write(&row)?;
            }
            if let Some(failed) = failed.as_mut().filter(|_| row.state == RowState::Failed) {
                failed.add(row.ordinal)?;
            }
        }
        if let Some(rows) = rows {
            rows.finish()?.replace_file()?;
        }
        if let Some(failed) = failed {
            failed.finish()?.replace_file()?;
        }
        Ok(summary)
    }
}

impl Summary {
    fn add(&mut self, row: &IterationRow) {
        match row.state {
            RowState::Completed => self.completed += 1,
            RowState::Skipped => {}
            RowState::Failed => {
                let message = one_line(row.error.as_deref().unwrap_or_default());
                let cause = cause_of(&message);
                self.failed += 1;
                if self.causes.len() < CAUSES_KEPT || self.causes.contains_key(&cause) {
                    self.causes.entry(cause).or_insert((0, row.ordinal, message)).0 += 1;
                }
            }
            _ => self.undone += 1,
        }
    }

    pub(super) fn list_causes(&self, input: &ItemFile) {
        if self.failed == 0 {
            return;
        }
        let total = counted(input.count, "item");
        output::note(format_args!("{} of {total} failed:", self.failed));
        let mut causes: Vec<_> = self.causes.values().collect();
        causes.sort_by_key(|(count, first, _)| (std::cmp::Reverse(*count), *first));
        for (count, first, message) in causes.iter().take(CAUSES_SHOWN) {
            let others =
                if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            output::note(format_args!(
                "  {TASK}#{first} ({}){others}: {message}",
                input.place(*first)
            ));
        }
        if causes.len() > CAUSES_SHOWN {
            output::note(format_args!(
                "  and {}{}",
                if causes.len() == CAUSES_KEPT { "at least " } else { "" },
                counted(causes.len() - CAUSES_SHOWN, "other cause")
            ));
        }
    }
}

/// Messages that differ only in ids and amounts have one cause. An exit status is part of it.
fn cause_of(message: &str) -> String {
    let (ending, said) = message
        .split_once(": ")
        .filter(|_| message.starts_with("the command "))
        .unwrap_or(("", message));
    let words = said.split(' ').filter(|word| !word.contains(|it: char| it.is_ascii_digit()));
    [ending].into_iter().chain(words).collect::<Vec<_>>().join(" ")
}
