//! The plain data that views, effects and facts are made of. No record contains any of it.

mod fact;
mod failure;
mod incident_choice;
mod instance;
mod iteration;
mod people;
mod row;

pub use self::fact::{Fact, FactKind};
pub use self::failure::Failure;
pub use self::incident_choice::IncidentChoice;
pub(crate) use self::instance::is_eligible;
pub use self::instance::{
    Awaited, Delegation, FailedAttempts, Incident, IncidentState, InstanceState, Job, JobKind,
    JobStatus, Occupancy, Place, Summary, Task, TaskState, Timer, Token, TokenState,
    UnreadVariable, Wait,
};
pub use self::iteration::{
    Band, Counts, FailedIteration, FanOutProgress, Iteration, IterationKind, IterationState,
};
pub use self::people::{Principal, User};
pub use self::row::{FanOutRecord, IterationRow, RowRun, RowState, RowUpdate};
