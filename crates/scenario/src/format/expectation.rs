//! What an `expect` step can say.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use thresher::{InstanceState, IterationKind, Name};

use super::Ordinals;
use super::literal::Variables;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expectation {
    pub(crate) process: Option<String>,
    pub(crate) state: Option<InstanceState>,
    pub(crate) variables: Variables,
    pub(crate) absent: Vec<Name>,
    #[serde(deserialize_with = "present")]
    pub(crate) waiting: Option<BTreeMap<Name, u64>>,
    pub(crate) completed: BTreeMap<Name, usize>,
    pub(crate) order: Vec<Name>,
    pub(crate) iterations: BTreeMap<Name, ExpectedCounts>,
    pub(crate) sees: Vec<ExpectedView>,
    pub(crate) offered: Vec<ExpectedAssignment>,
    #[serde(deserialize_with = "present")]
    pub(crate) incidents: Option<Vec<ExpectedIncident>>,
}

impl Expectation {
    pub(super) fn element_ids(&self) -> impl Iterator<Item = &Name> {
        (self.waiting.iter().flat_map(BTreeMap::keys))
            .chain(self.completed.keys())
            .chain(&self.order)
            .chain(self.iterations.keys())
            .chain(self.sees.iter().map(|it| &it.element))
            .chain(self.offered.iter().map(|it| &it.element))
            .chain(self.incidents.iter().flatten().map(|it| &it.element))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ExpectedCounts {
    pub(crate) kind: Option<IterationKind>,
    #[serde(deserialize_with = "present")]
    pub(crate) total: Option<Option<u64>>,
    pub(crate) completed: Option<u64>,
    pub(crate) terminated: Option<u64>,
    pub(crate) active: Option<u64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExpectedView {
    pub(crate) element: Name,
    #[serde(default)]
    pub(crate) ordinal: Ordinals,
    #[serde(default)]
    pub(crate) variables: Variables,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExpectedAssignment {
    pub(crate) element: Name,
    #[serde(default)]
    pub(crate) ordinal: Ordinals,
    #[serde(default, deserialize_with = "present")]
    pub(crate) assignee: Option<Option<Name>>,
    pub(crate) users: Option<Vec<Name>>,
    pub(crate) groups: Option<Vec<Name>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExpectedIncident {
    pub(crate) element: Name,
    #[serde(default)]
    pub(crate) ordinal: Ordinals,
    pub(crate) mentions: Option<String>,
}

/// Tells a key with `null` from one that is left out.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}
