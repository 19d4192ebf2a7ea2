use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use serde::Serialize;

use crate::parse::Fault;

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// Something is left out, or may not do what its author meant.
    Warning,
    /// The process or decision that it is about cannot be deployed.
    Error,
}

/// What a warning means for a file that ran on another engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Effect {
    /// Nothing changes.
    Harmless,
    /// Code has become a job, which a worker must do.
    NeedsWorker,
    /// It runs, but not quite as it did there.
    Differs,
    /// It would change data, flow or access there, and does not run here.
    Dropped,
}

/// One finding about a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// A stable name for its kind, such as `dangling-reference`.
    pub code: &'static str,
    /// What it means. Every warning has one, and so has an error for what is dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// The id of the element, flow, process or decision that it is about; `None` for the file as a whole.
    pub element: Option<String>,
    /// Its line, from 1.
    pub line: usize,
    /// Its column in characters, from 1.
    pub column: usize,
    /// What is wrong.
    pub message: String,
    /// What to change.
    pub help: String,
    /// The bytes of the file's decoded text to point at. It is not serialized.
    #[serde(skip)]
    pub span: Range<usize>,
}

impl Diagnostic {
    /// Whether it is an error and not a warning.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// An error that [`arrange`] has yet to give its line and column.
    #[doc(hidden)]
    pub fn error(code: &'static str, span: Range<usize>, message: String, help: &str) -> Self {
        let (severity, help) = (Severity::Error, help.to_owned());
        Self {
            severity,
            code,
            effect: None,
            element: None,
            line: 1,
            column: 1,
            message,
            help,
            span,
        }
    }

    /// The same, about an element and with a severity.
    #[doc(hidden)]
    #[must_use]
    pub fn about(self, element: Option<&str>, severity: Severity) -> Self {
        let effect = (severity == Severity::Warning).then_some(Effect::Differs);
        Self { element: element.map(String::from), severity, effect, ..self }
    }
}

impl From<Fault> for Diagnostic {
    fn from(fault: Fault) -> Self {
        Self::error(fault.code, fault.span, fault.message, fault.help)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// One line: `12:7: error[code]: message. Help.`
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { severity, code, line, column, message, help, .. } = self;
        write!(f, "{line}:{column}: {severity}[{code}]: {message}. {help}")
    }
}

/// Sorts by position, drops repeats, and counts lines and columns in one sweep of the text.
pub fn arrange(diagnostics: &mut Vec<Diagnostic>, source: &str) {
    let mut seen = BTreeSet::new();
    diagnostics.retain(|it| seen.insert((it.span.start, it.severity, it.message.clone())));
    diagnostics.sort_by_key(|it| it.span.start);
    let mut characters = source.char_indices().peekable();
    let (mut line, mut column) = (1, 1);
    for diagnostic in diagnostics {
        while let Some((_, passed)) = characters.next_if(|(at, _)| *at < diagnostic.span.start) {
            let before_newline = characters.peek().is_some_and(|(_, next)| *next == '\n');
            let ends_line = passed == '\n' || (passed == '\r' && !before_newline);
            (line, column) = if ends_line { (line + 1, 1) } else { (line, column + 1) };
        }
        (diagnostic.line, diagnostic.column) = (line, column);
    }
}

/// Text of the file as a message shows it: in backticks, on one line, and not too long.
pub fn quote(text: &str) -> String {
    const SHOWN: usize = 100;
    let head = &text[..text.floor_char_boundary(SHOWN)];
    let words: Vec<_> = head.split_whitespace().collect();
    format!("`{}{}`", words.join(" "), if head.len() < text.len() { "…" } else { "" })
}
