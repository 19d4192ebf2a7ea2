//! The indexes by which things are searched.
//!
//! Each row has the numbers and the time of the instance, task or incident that it stands for, so
//! the rows of several conditions come in one order and can be intersected. The value is in the
//! label and not in the key, so a new value replaces the old one without anybody knowing that.

use std::sync::LazyLock;

use thresher_data_plane::smol_str::format_smolstr;
use thresher_data_plane::{List, Name, Timestamp, Value};
use thresher_runtime::{Incident, InstanceId, Summary, Task, TaskState};
use thresher_store::{self as store, RowChange};

use super::{Incidents, Select, Table, Tasks, Terms, Unindexed, Variables, key, oldest, row};
use crate::error::Result;

/// Longer text is not kept in the index.
const LONGEST_TEXT: usize = 16 << 10;
/// Values that agree in so many bytes share a label.
const LONGEST_LABEL: usize = 256;

/// What a row of [`Terms`] is about.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    InstanceProcess,
    /// Sorts the called instances that have ended. The roots are in [`Ended`](super::Ended).
    CalledEnd,
    /// A root in which a loop or a fan-out is running.
    Iterating,
    /// A root in which iterations that have called instances are running.
    RepeatedCalls,
    /// A root in whose call tree a timer event may be set.
    Timers,
    TaskProcess,
    TaskElement,
    /// Only of closed tasks. The open ones are in [`Audiences`](super::Audiences).
    TaskHolder,
    /// Sorts the open tasks.
    TaskDue,
    /// Sorts the open tasks.
    TaskPriority,
    IncidentProcess,
    IncidentElement,
}

impl Field {
    /// It is stored twice with each row.
    fn name(self) -> Name {
        Name::new_static(match self {
            Self::InstanceProcess => "process",
            Self::CalledEnd => "end",
            Self::Iterating => "iterating",
            Self::RepeatedCalls => "calls",
            Self::Timers => "timers",
            Self::TaskProcess => "t.process",
            Self::TaskElement => "t.element",
            Self::TaskHolder => "t.holder",
            Self::TaskDue => "t.due",
            Self::TaskPriority => "t.priority",
            Self::IncidentProcess => "i.process",
            Self::IncidentElement => "i.element",
        })
    }

    fn put(self, numbers: (u64, u64), state: &str, value: &str, at: Timestamp) -> RowChange {
        let (key, label) =
            (key::<Terms>(numbers).named(self.name()), format_smolstr!("{state}:{value}"));
        RowChange::Put(store::Row::new(key, label, at.as_microsecond(), Vec::new()))
    }

    /// A row that sorts by `at`.
    pub(crate) fn row(self, numbers: (u64, u64), at: i64) -> store::Row {
        store::Row::new(key::<Terms>(numbers).named(self.name()), "", at, Vec::new())
    }

    pub(crate) fn set(self, numbers: (u64, u64), at: Option<i64>) -> RowChange {
        let row = self.row(numbers, at.unwrap_or_default());
        if at.is_some() { RowChange::Put(row) } else { RowChange::Delete(row.key) }
    }

    /// Those in one state that have this value.
    pub(crate) fn with(self, state: &str, value: &str) -> Select<Terms> {
        oldest(self.name(), format_smolstr!("{state}:{value}"))
    }

    /// All rows of a field that has no value.
    pub(crate) fn all(self) -> Select<Terms> {
        oldest(self.name(), "")
    }
}

impl Terms {
    pub(crate) fn of_instance(summary: &Summary, rows: &mut Vec<RowChange>) {
        let numbers = summary.id.numbers();
        rows.push(Field::InstanceProcess.put(
            numbers,
            summary.state.as_str(),
            &summary.process,
            summary.started,
        ));
        if let Some(ended) = summary.ended.filter(|_| !summary.id.is_root()) {
            rows.push(Field::CalledEnd.set(numbers, Some(ended.as_microsecond())));
        }
    }

    pub(crate) fn of_task(task: &Task, process: &str, rows: &mut Vec<RowChange>) {
        let (numbers, state, is_open) =
            (task.id.numbers(), Tasks::label(task.state), task.state == TaskState::Open);
        let holder = task.holder.as_ref().or(task.assignee.as_ref()).filter(|_| !is_open);
        rows.extend([
            Field::TaskProcess.put(numbers, state, process, task.created),
            Field::TaskElement.put(numbers, state, &task.place.element, task.created),
            Field::TaskPriority.set(numbers, is_open.then(|| Self::priority(task))),
        ]);
        rows.extend(
            task.due.map(|due| Field::TaskDue.set(numbers, is_open.then(|| due.as_microsecond()))),
        );
        rows.extend(
            holder.map(|holder| Field::TaskHolder.put(numbers, state, holder, task.created)),
        );
    }

    /// For a task whose row is deleted.
    pub(crate) fn delete_task(task: &Task, rows: &mut Vec<RowChange>) {
        let fields = [Field::TaskProcess, Field::TaskElement, Field::TaskPriority];
        rows.extend(
            fields
                .into_iter()
                .chain(task.due.map(|_| Field::TaskDue))
                .map(|it| it.set(task.id.numbers(), None)),
        );
    }

    /// What a task sorts by. It stays within the range of times.
    pub(crate) fn priority(task: &Task) -> i64 {
        task.priority.unwrap_or(Task::USUAL_PRIORITY).clamp(-(1 << 56), 1 << 56)
    }

    pub(crate) fn of_incident(incident: &Incident, process: &str, rows: &mut Vec<RowChange>) {
        let (numbers, state) = (incident.id.numbers(), Incidents::label(incident.state));
        rows.extend([
            Field::IncidentProcess.put(numbers, state, process, incident.opened),
            Field::IncidentElement.put(numbers, state, &incident.place.element, incident.opened),
        ]);
    }
}

impl Variables {
    /// What the row of a variable holds: its value, or an empty list for any that it cannot hold.
    pub(crate) fn indexed(value: &Value) -> Value {
        static OTHER: LazyLock<Value> = LazyLock::new(|| List::new().into());
        if Self::can_hold(value) { value } else { &OTHER }.clone()
    }

    pub(crate) fn can_hold(value: &Value) -> bool {
        match value.plain() {
            Value::Text(text) => text.len() <= LONGEST_TEXT,
            other => {
                matches!(other, Value::Null | Value::Bool(_) | Value::Number(_) | Value::Time(_))
            }
        }
    }

    /// Values that are equal have one label. The flag says whether no others have it.
    fn label(value: &Value) -> (Name, bool) {
        let whole = match value.plain() {
            _ if !Self::can_hold(value) => return (Name::new_static("?"), false),
            Value::Text(text) => {
                format_smolstr!("'{}", &text[..text.floor_char_boundary(LONGEST_LABEL)])
            }
            Value::Number(number) => format_smolstr!("{}", number.normalized()),
            Value::Bool(is_true) => format_smolstr!("{is_true}"),
            Value::Time(time) => return (format_smolstr!("@{}", time.timestamp()), false),
            _ => Name::default(),
        };
        (whole[..whole.floor_char_boundary(LONGEST_LABEL)].into(), whole.len() < LONGEST_LABEL - 4)
    }

    pub(crate) fn put(
        numbers: (u64, u64),
        name: &Name,
        value: &Value,
        started: Timestamp,
    ) -> Result<RowChange> {
        row::<Self>(
            key::<Self>(numbers).named(name.clone()),
            Self::label(value).0,
            started,
            Self::indexed(value).plain(),
        )
        .map(RowChange::Put)
    }

    pub(crate) fn delete(numbers: (u64, u64), name: &Name) -> RowChange {
        RowChange::Delete(key::<Self>(numbers).named(name.clone()))
    }

    /// The instances whose variable may have this value, and whether all of them do.
    pub(crate) fn with(name: &Name, value: &Value) -> (Select<Self>, bool) {
        let (label, is_exact) = Self::label(value);
        (oldest(name.clone(), label), is_exact)
    }
}

impl Unindexed {
    /// The label of a root that has steps to take or handlers' jobs, and is loaded after a crash.
    const AT_WORK: Name = Name::new_static("working");

    pub(crate) fn row(numbers: (u64, u64), started: Timestamp, is_at_work: bool) -> store::Row {
        let label = if is_at_work { Self::AT_WORK } else { Name::default() };
        store::Row::new(key::<Self>(numbers), label, started.as_microsecond(), Vec::new())
    }

    pub(crate) fn at_work() -> Select<Self> {
        oldest("", Self::AT_WORK)
    }

    /// All others: the roots that are only wide, and the called instances.
    pub(crate) fn others() -> Select<Self> {
        oldest("", "")
    }
}

impl<T: Table> Select<T> {
    /// The rows with a name and no label, oldest first.
    pub(crate) fn named(name: impl Into<Name>) -> Self {
        oldest(name, "")
    }

    /// The row of one instance that has this name.
    pub(crate) fn of_instance(instance: InstanceId, name: impl Into<Name>) -> Self {
        let (root, id) = instance.numbers();
        T::all()
            .of_root(Some(root))
            .with(|query| (query.id, query.name) = (Some(id), Some(name.into())))
    }

    /// A row that [`Self::named`] finds.
    pub(crate) fn row(
        numbers: (u64, u64),
        name: impl Into<Name>,
        at: Timestamp,
        body: &T::Body,
    ) -> Result<store::Row> {
        row::<T>(key::<T>(numbers).named(name), "", at, body)
    }
}
