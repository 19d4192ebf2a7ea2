//! Standard output for results, and standard error for everything else.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use indicatif::{MultiProgress, ProgressDrawTarget};
use serde::Serialize;

/// They are taken off the terminal while a message is written.
pub(crate) static PROGRESS_BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

static HAS_JSON_MESSAGES: AtomicBool = AtomicBool::new(false);

/// A reader that has gone, as `head` does, is no failure: the exit status stays the command's.
pub(crate) fn print(
    write: impl FnOnce(&mut BufWriter<io::StdoutLock>) -> io::Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints while it awaits what is to be printed, and stops once its reader has gone.
pub(crate) async fn stream(write: impl AsyncFnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, StandardOutput { is_closed: false });
    let written = write(&mut out).await.and_then(|()| Ok(out.flush()?));
    if out.get_ref().is_closed { Ok(()) } else { written }
}

struct StandardOutput {
    is_closed: bool,
}

impl StandardOutput {
    fn explain(&mut self, error: &io::Error) -> io::Error {
        self.is_closed = error.kind() == io::ErrorKind::BrokenPipe;
        io::Error::other(format!("cannot write to standard output: {error}"))
    }
}

impl Write for StandardOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write_all(bytes).map(|()| bytes.len()).map_err(|it| self.explain(&it))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().map_err(|it| self.explain(&it))
    }
}

/// Makes each piece of text that is written to it [`printable`].
pub(crate) struct Printable<W>(pub(crate) W);

impl<W: Write> Write for Printable<W> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.0.write_all(printable(&String::from_utf8_lossy(text)).as_bytes()).map(|()| text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Prints while progress bars may be on the same terminal.
pub(crate) fn print_beside_bars(bytes: &[u8]) -> Result<()> {
    let write = || print(|out| out.write_all(bytes));
    if io::stdout().is_terminal() { PROGRESS_BARS.suspend(write) } else { write() }
}

pub(crate) fn line(text: impl Display) -> Result<()> {
    print(|out| writeln!(out, "{}", printable(&text.to_string())))
}

pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    print(|out| {
        serde_json::to_writer(&mut *out, value)?;
        writeln!(out)
    })
}

/// Rows in columns, each as wide as its widest cell.
pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let padded = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.chars().count() + 2)));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(padded).collect()
}

/// From now on, each message on standard error is a line of JSON.
pub(crate) fn use_json_messages() {
    HAS_JSON_MESSAGES.store(true, Ordering::Relaxed);
    PROGRESS_BARS.set_draw_target(ProgressDrawTarget::hidden());
}

pub(crate) fn has_json_messages() -> bool {
    HAS_JSON_MESSAGES.load(Ordering::Relaxed)
}

pub(crate) fn note(text: impl Display) {
    message("INFO", "", text);
}

pub(crate) fn warning(text: impl Display) {
    message("WARN", "warning: ", text);
}

pub(crate) fn error(text: impl Display) {
    message("ERROR", "error: ", text);
}

/// The JSON has the keys of the log's lines.
fn message(level: &str, prefix: &str, text: impl Display) {
    let line = match has_json_messages() {
        true => serde_json::json!({ "level": level, "message": text.to_string() }).to_string(),
        false => format!("{prefix}{}", printable(&text.to_string())),
    };
    to_stderr(line + "\n");
}

/// Passes on what a command wrote to its standard error.
pub(crate) fn relay(bytes: &[u8]) {
    match (bytes.last(), has_json_messages()) {
        (None, _) => {}
        (_, true) => note(String::from_utf8_lossy(bytes).trim_end()),
        (Some(b'\n'), false) => to_stderr(bytes),
        (_, false) => to_stderr([bytes, b"\n"].concat()),
    }
}

pub(crate) fn to_stderr(bytes: impl AsRef<[u8]>) {
    // There is nowhere left to report that this failed.
    let _ = PROGRESS_BARS.suspend(|| io::stderr().write_all(bytes.as_ref()));
}

pub(crate) fn has_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
}

/// Text from files and commands must not steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|it: char| it.is_control() && !matches!(it, '\n' | '\t'), "\u{fffd}")
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `1 incident`, `2 incidents`.
pub(crate) fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

/// The first few, with commas between them.
pub(crate) fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(10).map(|item| item.to_string()).collect();
    shown.extend(items.next().map(|_| "…".to_owned()));
    shown.join(", ")
}

/// A word as it must be typed in a shell.
pub(crate) fn shell_word(word: &str) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || "_-./:=@,+".contains(it);
    match word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
