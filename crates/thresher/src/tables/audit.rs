//! The record of what people and operators have changed.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Name, Timestamp, Value};
use thresher_runtime::InstanceId;
use thresher_store::RowChange;

use super::{Audit, Select, Table, key, oldest, row};
use crate::error::Result;

/// A value that weighs more is recorded by its kind and size.
const HEAVIEST_VALUE: u64 = 64 << 10;

/// One change by a person or by an operator's call. It is stored in the commit of that change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditEntry {
    /// When it was made.
    pub at: Timestamp,
    /// Who made it, if the caller [had a name](crate::Engine::acting_as).
    pub by: Option<Name>,
    /// The user for whom they acted.
    pub on_behalf_of: Option<Name>,
    /// What they did.
    pub operation: Operation,
    /// The instance, root or called, unless the change was to something else.
    pub instance: Option<InstanceId>,
    /// The id or the name of the task, job, element, deployment, definition, topic or batch.
    pub subject: Option<Name>,
    /// What has changed.
    pub changes: Vec<AuditedChange>,
}

/// A variable or a setting, before and after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditedChange {
    /// Its name.
    pub name: Name,
    /// Null where it was unset.
    pub old: Value,
    /// Null where it is unset.
    pub new: Value,
}

/// The kinds of [`AuditEntry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the name of the call that it records")]
pub enum Operation {
    Start,
    Cancel,
    Delete,
    SetVariables,
    SetLocalVariables,
    Migrate,
    Move,
    Suspend,
    Activate,
    SetTimer,
    Retry,
    Skip,
    Limit,
    Proceed,
    Claim,
    Unclaim,
    Assign,
    Delegate,
    Resolve,
    AddCandidate,
    RemoveCandidate,
    Comment,
    Complete,
    ThrowError,
    Fail,
    Unlock,
    SetRetries,
    SetPriority,
    Deliver,
    Deploy,
    DeleteDeployment,
    SuspendDefinition,
    ActivateDefinition,
    ChangeTopic,
    StartBatch,
}

impl AuditEntry {
    pub(crate) fn new(operation: Operation, by: Option<Name>, at: Timestamp) -> Self {
        let (on_behalf_of, instance, subject, changes) = Default::default();
        Self { at, by, on_behalf_of, operation, instance, subject, changes }
    }

    pub(crate) fn about(self, subject: impl ToString) -> Self {
        Self { subject: Some(subject.to_string().into()), ..self }
    }

    pub(crate) fn change(
        mut self,
        name: impl Into<Name>,
        old: impl Into<Value>,
        new: impl Into<Value>,
    ) -> Self {
        let kept = |value: Value| match value {
            Value::Paged(list) => list.to_string().into(),
            heavy if heavy.weight() > HEAVIEST_VALUE => {
                format!("{} of {} bytes", heavy.kind(), heavy.weight()).into()
            }
            light => light,
        };
        self.changes.push(AuditedChange {
            name: name.into(),
            old: kept(old.into()),
            new: kept(new.into()),
        });
        self
    }
}

impl Audit {
    /// The numbers are those of a root and a count, or 0 and a number that nothing else has.
    pub(crate) fn put(numbers: (u64, u64), entry: &AuditEntry) -> Result<RowChange> {
        row::<Self>(key::<Self>(numbers), "", entry.at, entry).map(RowChange::Put)
    }

    /// Oldest first.
    pub(crate) fn select(root: Option<u64>) -> Select<Self> {
        root.map_or_else(|| oldest("", ""), |_| Self::all().of_root(root))
    }
}
