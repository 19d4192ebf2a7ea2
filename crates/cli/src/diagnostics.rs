//! A diagnostic as people read it: with its lines of the file.

use std::fmt::{self, Display};

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents, Severity,
    SourceCode, SourceSpan, SpanContents,
};
use thresher::import::Diagnostic;

use crate::output::{self, printable};

/// The bytes shown on either side of a fault, and of the fault itself. Some tools save a whole
/// file as one line.
const MARGIN: usize = 60;
const MARKED: usize = 160;

pub(crate) fn show(file: &str, source: &str, diagnostic: &Diagnostic) {
    let theme = match output::has_colour() {
        true => GraphicalTheme::unicode(),
        false => GraphicalTheme::unicode_nocolor(),
    };
    let painter = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
    let mut text = String::new();
    match painter.render_report(&mut text, &Excerpt::new(file, source, diagnostic)) {
        Ok(()) if !output::has_json_messages() => output::to_stderr(format!("{text}\n")),
        Ok(()) | Err(fmt::Error) => output::note(format_args!("{file}:{diagnostic}")),
    }
}

/// The line on which a fault starts. Cutting it out here spares a scan of the file for each fault.
#[derive(Debug)]
struct Excerpt<'a> {
    diagnostic: &'a Diagnostic,
    file: String,
    text: String,
    marked: SourceSpan,
}

impl<'a> Excerpt<'a> {
    fn new(file: &str, source: &str, diagnostic: &'a Diagnostic) -> Self {
        let (head, tail) = source.split_at(source.floor_char_boundary(diagnostic.span.start));
        let (marked, rest) = start_of_line(tail, diagnostic.span.len().min(MARKED));
        let (after, beyond) = start_of_line(rest, MARGIN);
        let (earlier, near) =
            head.split_at(head.floor_char_boundary(head.len().saturating_sub(MARGIN)));
        let before = near.rsplit(is_break).next().unwrap_or_default();
        let is_cut_before = before == near && earlier.ends_with(|it| !is_break(it));
        let is_cut_after = beyond.starts_with(|it| !is_break(it));

        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        let before = printable(&format!("{}{before}", ellipsis(is_cut_before)));
        let (marked, after) = (printable(marked), printable(after));
        let text = format!("{before}{marked}{after}{} ", ellipsis(is_cut_after));
        Self {
            diagnostic,
            file: printable(file),
            text,
            marked: (before.len(), marked.len()).into(),
        }
    }
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r')
}

/// Splits at the end of the line, or sooner.
fn start_of_line(text: &str, most: usize) -> (&str, &str) {
    let most = text.floor_char_boundary(most);
    text.split_at(text[..most].find(is_break).unwrap_or(most))
}

impl Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.diagnostic.message))
    }
}

impl std::error::Error for Excerpt<'_> {}

impl miette::Diagnostic for Excerpt<'_> {
    fn code(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(format!("{}[{}]", self.diagnostic.severity, self.diagnostic.code)))
    }

    fn severity(&self) -> Option<Severity> {
        Some(if self.diagnostic.is_error() { Severity::Error } else { Severity::Warning })
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(printable(&self.diagnostic.help)))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(LabeledSpan::new_primary_with_span(None, self.marked))))
    }
}

impl SourceCode for Excerpt<'_> {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let Diagnostic { line, column, .. } = self.diagnostic;
        let (name, text) = (self.file.clone(), self.text.as_bytes());
        let (whole, line, column) = ((0, text.len()).into(), line - 1, column - 1);
        Ok(Box::new(MietteSpanContents::new_named(name, text, whole, line, column, 1)))
    }
}
