//! What an operator can do to mend an instance while it runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name, Timestamp};

use crate::{DefinitionId, IncidentChoice, TokenId};

/// One repair. It is checked first, and applied whole or refused with every reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    /// Sets and removes variables of an open or failed step. A retry does not map those again.
    SetLocal {
        /// The step, the iteration or the sub-process.
        step: Step,
        /// The variables to write.
        written: Map,
        /// The names to remove.
        removed: Vec<Name>,
        /// Whether each goes to the step itself, and not to the nearest scope that has its name.
        is_exact: bool,
    },
    /// Moves the instance to another definition. Those that it called stay on theirs.
    Migrate(Migration),
    /// Cancels what is open at some elements, and starts before others.
    Move {
        /// What is cancelled. A scope that is left with no token is cancelled too.
        cancel: Vec<Step>,
        /// Where tokens start. They stay in the iteration of what is cancelled.
        start: Vec<StartPoint>,
        /// Variables that are written as the first new token would write them.
        variables: Map,
        /// Whether what is cancelled ends, and what is started begins, without its listeners.
        skips_listeners: bool,
    },
    /// Stops the whole call tree. Only a job that was taken can still be answered.
    Suspend,
    /// Lets a suspended call tree go on.
    Activate,
    /// Moves the next ring of a timer.
    SetTimer {
        /// The timer event.
        step: Step,
        /// When it rings; `None` is now.
        due: Option<Timestamp>,
    },
    /// Skips the iterations that have the chosen incidents.
    SkipFailed(IncidentChoice),
    /// Runs iterations again that failed within their activity's tolerance.
    RetryTolerated {
        /// The running activity.
        step: Step,
        /// One of them; `None` is all.
        ordinal: Option<u64>,
    },
}

impl Repair {
    /// Sets variables, each in the nearest scope that has its name, and else in the step.
    pub fn set_local(step: impl Into<Step>, written: Map) -> Self {
        Self::SetLocal { step: step.into(), written, removed: Vec::new(), is_exact: false }
    }
}

/// Something that is open in an instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// A token, a job, a task or a wait.
    Token(TokenId),
    /// What is at the element with this id, in the iterations whose ordinals end in these.
    Element(Name, Vec<u64>),
}

impl Step {
    /// What is at an element. Nested ordinals come outermost first.
    pub fn at(element: impl Into<Name>, ordinals: impl Into<Vec<u64>>) -> Self {
        Self::Element(element.into(), ordinals.into())
    }
}

impl<T: Into<TokenId>> From<T> for Step {
    fn from(id: T) -> Self {
        Self::Token(id.into())
    }
}

/// Where an instance moves to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Migration {
    /// The new definition.
    pub to: DefinitionId,
    /// The definition that the instance must be on, if that matters.
    pub from: Option<DefinitionId>,
    /// The new id of each element that has one. The others are matched by id.
    pub renamed: BTreeMap<Name, Name>,
    /// Whether to give only the verdict.
    pub is_dry_run: bool,
}

impl Migration {
    /// A migration that matches all elements by id.
    pub fn to(to: DefinitionId) -> Self {
        Self { to, from: None, renamed: BTreeMap::new(), is_dry_run: false }
    }
}

/// An element before which a token starts. The scopes around it open as needed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StartPoint {
    /// The element's id.
    pub element: Name,
    /// The element by whose flow it arrives, which matters at a join. Without one, it stands for
    /// whichever branch is missing.
    pub after: Option<Name>,
    /// Whether the element and the scopes around it begin without their listeners.
    pub skips_listeners: bool,
    /// The iteration to start in, where nothing that is cancelled says so.
    pub ordinals: Vec<u64>,
    /// Variables of the new token alone.
    pub locals: Map,
    /// Who holds it, where it is a user task.
    pub holder: Option<Name>,
    /// When timers ring, by their events' ids: the element itself, and those that guard it.
    pub due: BTreeMap<Name, Timestamp>,
}

impl StartPoint {
    /// A plain start before an element.
    pub fn before(element: impl Into<Name>) -> Self {
        Self { element: element.into(), ..Self::default() }
    }
}
