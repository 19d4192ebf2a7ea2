//! The ways in which a step does not succeed.

use thresher::ErrorKind;

#[derive(Debug, thiserror::Error)]
pub(crate) enum StepError {
    /// The engine said no, which a step may expect.
    #[error("refused: {0}")]
    Refused(String),
    /// The scenario fails, whatever it expects.
    #[error("{0}")]
    Failed(String),
}

pub(crate) type StepResult<T = ()> = Result<T, StepError>;

impl From<thresher::Error> for StepError {
    fn from(error: thresher::Error) -> Self {
        match error.kind() {
            ErrorKind::Unavailable | ErrorKind::Uncertain | ErrorKind::Unusable => {
                Self::Failed(error.to_string())
            }
            _ => Self::Refused(error.to_string()),
        }
    }
}

impl From<thresher::store::Error> for StepError {
    fn from(error: thresher::store::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub(crate) fn failed<T>(message: impl Into<String>) -> StepResult<T> {
    Err(StepError::Failed(message.into()))
}

impl StepError {
    /// Words a refusal as a failure, where no action was taken.
    pub(crate) fn into_failure(self) -> Self {
        let (Self::Refused(message) | Self::Failed(message)) = self;
        Self::Failed(message)
    }
}
