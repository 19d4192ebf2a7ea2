//! Loops and fan-outs, as plain data.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp, Value};

use crate::{FailedAttempts, Incident, InstanceId, Place, Task, TokenId};

/// How an activity repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IterationKind {
    /// A standard loop.
    Loop,
    /// A multi-instance, one after another.
    MiSequential,
    /// A multi-instance, side by side.
    MiParallel,
}

impl IterationKind {
    /// `loop`, `mi_sequential` or `mi_parallel`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Loop => "loop",
            Self::MiSequential => "mi_sequential",
            Self::MiParallel => "mi_parallel",
        }
    }
}

/// The counts of one activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Whether it is a loop, or a sequential or parallel multi-instance.
    pub kind: IterationKind,
    /// How many iterations it has; `None` for a standard loop.
    pub total: Option<u64>,
    /// Side by side, all that have not ended; else the one that has started, if any.
    pub active: u64,
    /// How many have completed.
    pub completed: u64,
    /// How many were skipped, tolerated, or cut off.
    pub terminated: u64,
}

/// How far a running loop or fan-out has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FanOutProgress {
    /// The token on the activity.
    pub token: TokenId,
    /// The activity that repeats.
    pub place: Place,
    /// The total, and how many iterations are active, completed and terminated.
    pub counts: Counts,
    /// How many wait for their turn to start, or to go on.
    pub queued: u64,
    /// How many have an open incident.
    pub failed: u64,
    /// The failed attempts of the jobs in its iterations, at any depth.
    #[serde(default)]
    pub failed_attempts: FailedAttempts,
    /// How many may run at once.
    pub limit: Option<u64>,
    /// Whether its failures have halted it, so that those which are queued do not start.
    #[serde(default)]
    pub is_halted: bool,
    /// When it began.
    pub started: Timestamp,
}

/// The state of one iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IterationState {
    /// It waits for a place in the window.
    Queued,
    /// Its job is taken, or its sub-process or child is open.
    Running,
    /// It waits for a worker, a person or a message.
    Waiting,
    /// It, or something in it, has an open incident.
    Incident,
    /// It has completed.
    Completed,
    /// It was skipped, or failed within the tolerance.
    Terminated,
}

/// One iteration of a running activation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Iteration {
    /// Its position, from 0.
    pub ordinal: u64,
    /// Whether it is queued, open or ended.
    pub state: IterationState,
    /// Its element of the input collection.
    pub item: Option<Value>,
    /// Its slot of the output collection.
    pub result: Option<Value>,
    /// The cause, where it failed within the tolerance.
    pub failure: Option<Name>,
    /// The first open incident in it.
    pub incident: Option<Incident>,
    /// Who holds it or has answered it, where the activity is a user task.
    pub owner: Option<Name>,
    /// Its open user task, which says on whom it waits.
    pub task: Option<Task>,
    /// The instance that it called, while that runs.
    pub child: Option<InstanceId>,
}

/// A range of ordinals, with how many of them are in each state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Band {
    /// The ordinals that are summed up.
    pub ordinals: Range<u64>,
    /// Those that wait for their turn to start, or to go on.
    pub queued: u64,
    /// Those that run or wait.
    pub active: u64,
    /// Those with an open incident.
    pub failed: u64,
    /// Those that have completed.
    pub completed: u64,
    /// Those that were skipped or tolerated.
    pub terminated: u64,
}

/// The iteration that an [`Incident`] is in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedIteration {
    /// The token on the iterated activity.
    pub token: TokenId,
    /// That activity's id.
    pub activity: Name,
    /// The iteration's ordinal.
    pub ordinal: u64,
    /// The activation's counts.
    pub counts: Counts,
}
