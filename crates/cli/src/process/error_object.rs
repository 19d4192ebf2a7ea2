//! How a worker or a command says why an attempt failed, and what is to follow.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use thresher::{BpmnError, Failure, HandlerError};

#[derive(Debug, Default, Deserialize)]
#[serde(from = "Value")]
pub(crate) struct ErrorObject {
    message: Option<String>,
    /// Seconds.
    retry_after: Option<f64>,
    permanent: bool,
    code: Option<String>,
}

/// Its fields are often copied from a service's answer, so one of another type does not spoil the rest.
impl From<Value> for ErrorObject {
    fn from(error: Value) -> Self {
        let field = |name| error.get(name).filter(|it| !it.is_null());
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let message = if error.is_object() { field("message") } else { Some(&error) }.map(text);
        // A number is a service's status, and no BPMN error.
        let status = field("code").filter(|it| !it.is_string()).map(text);
        Self {
            message: status
                .into_iter()
                .chain(message)
                .reduce(|status, it| format!("{status}: {it}")),
            retry_after: field("retryAfter").and_then(|it| text(it).trim().parse().ok()),
            permanent: field("permanent").is_some_and(|it| text(it) == "true"),
            code: field("code").and_then(Value::as_str).map(str::to_owned),
        }
    }
}

#[derive(Deserialize)]
struct Printed {
    error: Option<ErrorObject>,
}

impl ErrorObject {
    /// The `{"error": {…}}` that a failed command has printed, alone or as its last line.
    pub(crate) fn printed_in(stdout: &[u8]) -> Option<Self> {
        let last_line = stdout.trim_ascii().rsplit(|byte| *byte == b'\n').next()?;
        let parse = |json| serde_json::from_slice::<Printed>(json).ok();
        parse(stdout).or_else(|| parse(last_line))?.error
    }

    /// What it says of one item does not hold for the others of a batch.
    pub(crate) fn of_batch(self) -> Self {
        Self { message: self.message.or(self.code), permanent: false, code: None, ..self }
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
