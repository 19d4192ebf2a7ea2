//! The plain data that views, effects and facts are made of. No record contains any of it.

mod fact;
mod instance;
mod iteration;
mod row;

pub use self::fact::{Fact, FactKind};
pub(crate) use self::instance::is_eligible;
pub use self::instance::{
    Awaited, Delegation, FailedAttempts, Incident, IncidentState, InstanceState, Job, JobKind,
    JobStatus, Occupancy, Place, Summary, Task, TaskState, Timer, Token, TokenState,
    UnreadVariable, Wait,
};
pub use self::iteration::{
    Band, Counts, FailedIteration, FanOutProgress, Iteration, IterationKind, IterationState,
};
pub use self::row::{FanOutRecord, IterationRow, RowState, RowUpdate};
