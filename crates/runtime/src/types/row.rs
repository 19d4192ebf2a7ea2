//! What is kept of each iteration.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Timestamp, Value};

use crate::{Place, TokenId};

/// One activation of a loop or a fan-out, running or ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FanOutRecord {
    /// Tells it from the other activations of its call tree. A later one has a higher number.
    pub number: u64,
    /// The token on the activity.
    pub token: TokenId,
    /// The activity.
    pub place: Place,
    /// How many iterations it has; `None` for a standard loop that still runs.
    pub total: Option<u64>,
    /// When it began.
    pub started: Timestamp,
    /// When it ended.
    pub ended: Option<Timestamp>,
    /// Its input collection and its slots, where those are in pages. Its rows then lack them.
    #[doc(hidden)]
    pub items: Option<Value>,
    #[doc(hidden)]
    pub results: Option<Value>,
}

/// What the host is to keep, at the environment's level of [rows](crate::Environment::rows).
#[derive(Clone, Debug)]
pub enum RowUpdate {
    /// An activation has begun, changed or ended. At its end, iterations with no row are cancelled.
    FanOut(Box<FanOutRecord>),
    /// These iterations of the activation with this number have ended.
    Ended(u64, Vec<RowRun>),
    /// An iteration that was run again has ended. Of its rows, the one with the highest revision,
    /// which is the second number, counts.
    EndedAgain(u64, u64, Box<IterationRow>),
}

/// The rows of consecutive iterations that differ in nothing but their ordinals. Those whose items
/// and results are in pages, and that ran in the same rounds, are such.
#[derive(Clone, Debug)]
pub struct RowRun {
    /// The row with the lowest ordinal.
    pub first: IterationRow,
    /// How many rows there are.
    pub length: u64,
}

impl RowRun {
    pub(crate) fn is_continued_by(&self, next: &IterationRow) -> bool {
        let is_bare = |it: &IterationRow| {
            it.item.is_none() && it.result.is_none() && it.error.is_none() && !it.is_mended
        };
        let outline = |it: &IterationRow| (it.state, it.attempts, it.started, it.duration);
        self.first.ordinal + self.length == next.ordinal
            && is_bare(&self.first)
            && is_bare(next)
            && outline(&self.first) == outline(next)
    }
}

/// Where the iteration of an [`IterationRow`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RowState {
    /// It waits for its turn to start.
    Queued,
    /// It waits for a worker, a person, a message or its next attempt.
    Waiting,
    /// Its job is taken, or its sub-process or child is open.
    Running,
    /// It has completed.
    Completed,
    /// It has an open incident, or failed within the tolerance.
    Failed,
    /// An operator gave it up.
    Skipped,
    /// Its activity ended first.
    Cancelled,
}

impl RowState {
    /// Whether it will go on without an operator.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Waiting | Self::Running)
    }

    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Cancelled => "cancelled",
        }
    }
}

/// One iteration, while its activity runs and afterwards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IterationRow {
    /// Its position, from 0.
    pub ordinal: u64,
    /// Where it stands.
    pub state: RowState,
    /// Its element of the input collection.
    pub item: Option<Value>,
    /// Whether an operator has replaced the item, which is then the one that it ran on.
    #[serde(default)]
    pub is_mended: bool,
    /// What it gave, once it has completed.
    pub result: Option<Value>,
    /// Why it failed, or why its latest attempt did.
    pub error: Option<String>,
    /// How often it was tried.
    pub attempts: u32,
    /// When its job was last handed out, or else when it started.
    pub started: Option<Timestamp>,
    /// The time from then to its end or its failure.
    pub duration: Option<Duration>,
}

impl IterationRow {
    /// Whether its item, its result or its error has this text in it, in any case.
    pub fn contains(&self, part: &str) -> bool {
        let (part, values) = (part.to_lowercase(), self.item.iter().chain(&self.result));
        values
            .map(Value::to_string)
            .chain(self.error.clone())
            .any(|it| it.to_lowercase().contains(&part))
    }

    /// The row of an iteration that was never tried.
    pub fn untried(ordinal: u64, state: RowState, item: Option<Value>) -> Self {
        let (result, error, attempts, started, duration) = Default::default();
        Self { ordinal, state, item, is_mended: false, result, error, attempts, started, duration }
    }
}
