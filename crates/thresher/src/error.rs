//! Why the engine did not do what it was asked.

use serde::{Deserialize, Serialize};
use thresher_data_plane::ConvertError;
use thresher_import::Import;
use thresher_runtime::{Refusal, RefusalKind, RestoreError};

/// The result of an operation of the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or a failure. Unless it is [`Uncertain`](ErrorKind::Uncertain), nothing has changed.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    #[serde(skip)]
    files: Vec<(String, Import)>,
}

/// What an [`Error`] means for its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such process, instance, job, task or incident.
    Unknown,
    /// The user task is no longer needed.
    Withdrawn,
    /// What was addressed is not open: it has completed or ended, or has not begun.
    Closed,
    /// Someone else holds it, or the user is not eligible.
    NotYours,
    /// The request itself is wrong, as with a reserved name or a value that is too large.
    Invalid,
    /// A deployment was refused; [`Error::files`] has the diagnostics.
    Model,
    /// Nothing waits for the message, and it may not be buffered.
    NoReceiver,
    /// The instance cannot end before an operator sees to its incidents.
    Stalled,
    /// The store cannot be reached or written now, or the engine has stopped. Try again later.
    Unavailable,
    /// The store's answer was lost, so the change may or may not have been made.
    Uncertain,
    /// The store is damaged, read-only, too new, or open in another process.
    Unusable,
}

impl ErrorKind {
    pub(crate) fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), files: Vec::new() }
    }
}

impl Error {
    /// What it means for the caller.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The files of a refused deployment, each with its name, its text and its diagnostics.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Import)> {
        self.files.iter().map(|(name, import)| (name.as_str(), import))
    }

    pub(crate) fn with_files(self, files: Vec<(String, Import)>) -> Self {
        Self { files, ..self }
    }

    pub(crate) fn unknown(what: &str, id: impl std::fmt::Display) -> Self {
        ErrorKind::Unknown.because(format!("there is no {what} {id}"))
    }

    pub(crate) fn stopped() -> Self {
        ErrorKind::Unavailable.because("the engine has stopped")
    }

    /// Whether what was addressed has closed, or never was.
    pub(crate) fn is_gone(&self) -> bool {
        matches!(self.kind, ErrorKind::Unknown | ErrorKind::Closed)
    }

    /// Whether the same request may succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Unavailable | ErrorKind::Uncertain)
    }
}

pub(crate) fn found<T>(answer: Option<T>, what: &str, id: impl std::fmt::Display) -> Result<T> {
    answer.ok_or_else(|| Error::unknown(what, id))
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let kind = match refusal.kind() {
            RefusalKind::Unknown => ErrorKind::Unknown,
            RefusalKind::Closed => ErrorKind::Closed,
            RefusalKind::NotYours => ErrorKind::NotYours,
            RefusalKind::Busy => ErrorKind::Unavailable,
            RefusalKind::Internal => ErrorKind::Unusable,
            _ => ErrorKind::Invalid,
        };
        kind.because(refusal.to_string())
    }
}

impl From<thresher_store::Error> for Error {
    fn from(error: thresher_store::Error) -> Self {
        use thresher_store::ErrorKind::{Conflict, Unavailable, Uncertain};
        let kind = match error.kind() {
            Conflict | Unavailable => ErrorKind::Unavailable,
            Uncertain => ErrorKind::Uncertain,
            _ => ErrorKind::Unusable,
        };
        kind.because(error.to_string())
    }
}

impl From<RestoreError> for Error {
    fn from(error: RestoreError) -> Self {
        ErrorKind::Unusable.because(error.to_string())
    }
}

impl From<ConvertError> for Error {
    fn from(error: ConvertError) -> Self {
        ErrorKind::Invalid.because(error.to_string())
    }
}

/// Why a request has no answer.
#[derive(Clone, Debug)]
pub(crate) enum RequestError {
    /// The actor left before it got to the request.
    NotAttempted,
    /// The commit was refused because someone else came first.
    Conflict,
    OwnedBy(thresher_store::ClusterNodeId),
    Failed(Error),
}

impl From<Error> for RequestError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<thresher_store::Error> for RequestError {
    fn from(error: thresher_store::Error) -> Self {
        match error.kind() {
            thresher_store::ErrorKind::Conflict => Self::Conflict,
            _ => Self::Failed(error.into()),
        }
    }
}
