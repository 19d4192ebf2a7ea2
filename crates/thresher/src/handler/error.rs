//! How a handler says that it did not succeed.

use std::error::Error;
use std::fmt;

use thresher_data_plane::Name;
use thresher_runtime::{BpmnError, Failure, JobAction};

/// A failed attempt, or a BPMN error. `?` turns any error into a failure that is tried again.
#[derive(Clone, Debug)]
pub struct HandlerError(Box<Cause>);

#[derive(Clone, Debug)]
enum Cause {
    Failure(Failure),
    Thrown(BpmnError),
}

impl HandlerError {
    /// A failure that is tried again as the model says, and then becomes an incident.
    pub fn new(message: impl Into<String>) -> Self {
        Self::failure(Failure::new(message))
    }

    /// A failure that becomes an incident at once.
    pub fn fatal(message: impl Into<String>) -> Self {
        Self::failure(Failure::fatal(message))
    }

    /// A service has said when to try again. The whole topic pauses until then, and the attempt
    /// does not count, up to 100 times for one job.
    pub fn retry_after(message: impl Into<String>, pause: std::time::Duration) -> Self {
        Self::failure(Failure::retry_after(message, pause))
    }

    /// A failure with details, or with its own retries and pause.
    pub fn failure(failure: Failure) -> Self {
        Self(Box::new(Cause::Failure(failure)))
    }

    /// A BPMN error with this code, for the model to catch.
    pub fn bpmn(code: impl Into<Name>) -> Self {
        Self::thrown(BpmnError::new(code))
    }

    /// A BPMN error with a message or variables.
    pub fn thrown(error: BpmnError) -> Self {
        Self(Box::new(Cause::Thrown(error)))
    }

    /// The BPMN error, if it is one.
    pub fn as_bpmn_error(&self) -> Option<&BpmnError> {
        if let Cause::Thrown(error) = &*self.0 { Some(error) } else { None }
    }

    pub(crate) fn into_action(self) -> JobAction {
        match *self.0 {
            Cause::Failure(failure) => JobAction::Fail(failure),
            Cause::Thrown(error) => JobAction::Throw(error),
        }
    }
}

impl<E: Error> From<E> for HandlerError {
    fn from(error: E) -> Self {
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        Self::new(causes.fold(error.to_string(), |message, cause| format!("{message}: {cause}")))
    }
}

impl fmt::Display for HandlerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Failure(failure) => f.write_str(&failure.message),
            Cause::Thrown(error) => write!(f, "BPMN error `{}`", error.code),
        }
    }
}
