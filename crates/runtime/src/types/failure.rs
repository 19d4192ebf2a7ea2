//! Why an attempt at a job failed.

use serde::{Deserialize, Serialize};
use thresher_data_plane::Duration;

/// Why an attempt at a job failed, and what should follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The cause, in a line.
    pub message: String,
    /// More about it, such as a stack trace.
    pub details: Option<String>,
    /// The attempts that are left; by default one less than before.
    pub retries: Option<u32>,
    /// The pause before the next attempt; by default the model's.
    pub delay: Option<Duration>,
    /// Whether a service has asked for that pause. See [`Self::retry_after`].
    #[serde(default)]
    pub is_throttled: bool,
}

impl Failure {
    /// A failure that is tried again as the model says.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            details: None,
            retries: None,
            delay: None,
            is_throttled: false,
        }
    }

    /// A failure that becomes an incident at once.
    pub fn fatal(message: impl Into<String>) -> Self {
        Self { retries: Some(0), ..Self::new(message) }
    }

    /// A service has said when to try again. No job of the topic starts before then, and the
    /// attempt does not count, up to 100 times for one job. With a pause of more than a day, it is an
    /// ordinary failure.
    pub fn retry_after(message: impl Into<String>, pause: impl Into<Duration>) -> Self {
        Self { is_throttled: true, ..Self::new(message).with_delay(pause) }
    }

    /// Sets the details, such as a stack trace.
    #[must_use]
    pub fn with_details(self, details: impl Into<String>) -> Self {
        Self { details: Some(details.into()), ..self }
    }

    /// Sets the attempts that are left.
    #[must_use]
    pub fn with_retries(self, retries: u32) -> Self {
        Self { retries: Some(retries), ..self }
    }

    /// Sets the pause before the next attempt.
    #[must_use]
    pub fn with_delay(self, delay: impl Into<Duration>) -> Self {
        Self { delay: Some(delay.into()), ..self }
    }
}
