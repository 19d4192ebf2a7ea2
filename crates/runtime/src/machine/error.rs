//! Why a step did not go through.

use crate::id::Id;
use crate::{Refusal, RefusalKind};

#[derive(Debug, thiserror::Error)]
pub(crate) enum StepError {
    /// The execution was already removed. That is harmless only if the step was its own.
    #[error("execution {} does not exist", .0.get())]
    Gone(Id),
    /// The model or its data is at fault. It becomes an incident with this message.
    #[error("{0}")]
    Failed(String),
    /// The state is not what this crate's own rules allow.
    #[error("{0}")]
    BrokenInvariant(&'static str),
}

pub(crate) type StepResult<T = ()> = Result<T, StepError>;
pub(crate) type CommandResult<T = ()> = Result<T, Refusal>;

pub(crate) fn failed<T>(message: impl Into<String>) -> StepResult<T> {
    Err(StepError::Failed(message.into()))
}

pub(crate) fn broken(finding: &'static str) -> StepError {
    StepError::BrokenInvariant(finding)
}

impl From<thresher_data_plane::PageError> for StepError {
    fn from(error: thresher_data_plane::PageError) -> Self {
        Self::Failed(error.to_string())
    }
}

/// A command has checked what it addresses, so nothing that it then misses is harmless.
impl From<StepError> for Refusal {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Failed(message) => RefusalKind::Invalid.because(message),
            other => RefusalKind::Internal.because(other.to_string()),
        }
    }
}
