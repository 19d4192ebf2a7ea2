//! How a worker or a command says why an attempt failed, and what is to follow.

use std::time::Duration;

use serde::Deserialize;
use thresher::{BpmnError, Failure, HandlerError};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ErrorObject {
    message: Option<String>,
    /// Seconds.
    retry_after: Option<f64>,
    permanent: bool,
    code: Option<String>,
}

#[derive(Deserialize)]
struct Printed {
    error: ErrorObject,
}

impl ErrorObject {
    /// The `{"error": {…}}` that a failed command has printed, alone or as its last line.
    pub(crate) fn printed_in(stdout: &[u8]) -> Option<Self> {
        let last_line = stdout.trim_ascii().rsplit(|byte| *byte == b'\n').next()?;
        let parse = |json| serde_json::from_slice::<Printed>(json).ok();
        parse(stdout).or_else(|| parse(last_line)).map(|printed| printed.error)
    }

    /// `otherwise` is the failure as it would be without this object.
    pub(crate) fn into_error(self, mut otherwise: Failure) -> HandlerError {
        if let Some(code) = self.code {
            let error =
                self.message.into_iter().fold(BpmnError::new(code), BpmnError::with_message);
            return HandlerError::thrown(error);
        }
        otherwise.message = self.message.unwrap_or(otherwise.message);
        // A time that has passed already gives a negative number.
        let pause = self.retry_after.map(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)));
        match (self.permanent, pause) {
            (true, _) => HandlerError::fatal(otherwise.message),
            (false, Some(Ok(pause))) => HandlerError::retry_after(otherwise.message, pause),
            (false, _) => HandlerError::failure(otherwise),
        }
    }
}
