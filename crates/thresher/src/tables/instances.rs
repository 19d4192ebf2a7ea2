//! Instances, their due times, their incidents and their history.

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Map, Name, Timestamp};
use thresher_runtime::InstanceId;
use thresher_runtime::{Fact, Incident, IncidentState, InstanceState, Summary};
use thresher_store::RowChange;

use super::{
    Attempts, BusinessKeys, Due, Ended, History, Incidents, Instances, Select, Table, by_state,
    key, oldest, put_key, put_unlabelled, row,
};
use crate::error::Result;

const ROOT: Name = Name::new_static("root");
const CALLED: Name = Name::new_static("called");

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StoredInstance {
    pub(crate) summary: Summary,
    /// Only of a called instance that has ended; a root's stay in its records.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub(crate) variables: Map,
}

impl Instances {
    pub(crate) fn put(summary: Summary, variables: Map) -> Result<RowChange> {
        let Summary { id, state, started, .. } = summary;
        let key = key::<Self>(id.numbers()).named(if id.is_root() { ROOT } else { CALLED });
        let body = StoredInstance { summary, variables };
        row::<Self>(key, Name::new_static(state.as_str()), started, &body).map(RowChange::Put)
    }

    pub(crate) fn select(state: Option<InstanceState>, with_called: bool) -> Select<Self> {
        let select = state.map_or_else(Self::all, |state| oldest(ROOT, state.as_str()));
        select.with(|query| query.name = (!with_called).then_some(ROOT))
    }

    pub(crate) fn delete_called(id: InstanceId) -> RowChange {
        RowChange::Delete(key::<Self>(id.numbers()).named(CALLED))
    }

    pub(crate) fn called(state: InstanceState) -> Select<Self> {
        oldest(CALLED, state.as_str())
    }

    pub(crate) fn called_in(root: u64) -> Select<Self> {
        Self::all().of_root(Some(root)).with(|query| query.name = Some(CALLED))
    }
}

impl BusinessKeys {
    pub(crate) fn put(summary: &Summary) -> Option<RowChange> {
        let key = key::<Self>(summary.id.numbers()).named(summary.business_key.clone()?);
        Some(put_key(key, summary.started))
    }

    pub(crate) fn delete(instance: InstanceId, business_key: Name) -> RowChange {
        RowChange::Delete(key::<Self>(instance.numbers()).named(business_key))
    }

    pub(crate) fn select(business_key: &Name) -> Select<Self> {
        oldest(business_key.clone(), "")
    }
}

impl Ended {
    /// A large call tree may have too many rows for one commit to delete. `days` is the time to live
    /// that its process declares.
    pub(crate) fn put(
        root: u64,
        is_large: bool,
        ended: Timestamp,
        days: Option<u32>,
    ) -> Result<RowChange> {
        let key = key::<Self>(InstanceId::of_root(root).numbers());
        row::<Self>(key, Self::label(days), ended, &is_large).map(RowChange::Put)
    }

    pub(crate) fn oldest(days: Option<u32>) -> Select<Self> {
        oldest("", Self::label(days))
    }

    fn label(days: Option<u32>) -> Name {
        days.map(|days| days.to_string().into()).unwrap_or_default()
    }
}

impl Due {
    pub(crate) fn set(root: u64, due: Option<Timestamp>) -> RowChange {
        let key = key::<Self>((root, 0));
        due.map_or(RowChange::Delete(key.clone()), |due| put_key(key, due))
    }

    pub(crate) fn earliest() -> Select<Self> {
        oldest("", "")
    }

    pub(crate) fn later_than(time: Timestamp) -> Select<Self> {
        let first = (time.as_microsecond().saturating_add(1), key::<Self>((0, 0)));
        Self::earliest().with(|query| query.after = Some(first))
    }
}

impl Attempts {
    pub(crate) fn set(root: u64, attempts: u32) -> Result<RowChange> {
        match attempts {
            0 => Ok(RowChange::Delete(key::<Self>((root, 0)))),
            _ => row::<Self>(key::<Self>((root, 0)), "", Timestamp::UNIX_EPOCH, &attempts)
                .map(RowChange::Put),
        }
    }
}

impl Incidents {
    pub(crate) fn put(incident: &Incident) -> Result<RowChange> {
        let (key, label) = (key::<Self>(incident.id.numbers()), Self::label(incident.state));
        row::<Self>(key, label, incident.opened, incident).map(RowChange::Put)
    }

    pub(crate) fn select(state: Option<IncidentState>, root: Option<u64>) -> Select<Self> {
        by_state(state.map(Self::label), root)
    }

    pub(crate) fn label(state: IncidentState) -> &'static str {
        match state {
            IncidentState::Open => "open",
            IncidentState::Resolved => "resolved",
            _ => "cancelled",
        }
    }
}

impl History {
    pub(crate) fn delete(numbers: (u64, u64)) -> RowChange {
        RowChange::Delete(key::<Self>(numbers))
    }

    /// The most facts in one row.
    pub(crate) const ROW_LENGTH: usize = 256;

    /// A call tree's rows are numbered from 1.
    pub(crate) fn put(numbers: (u64, u64), facts: Vec<Fact>, at: Timestamp) -> Result<RowChange> {
        put_unlabelled::<Self>(key::<Self>(numbers), at, &super::StoredFacts(facts))
    }
}
