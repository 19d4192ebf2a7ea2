//! Finding instances and incidents.

use std::future::ready;

use thresher_data_plane::Name;
use thresher_runtime::{Incident, IncidentId, IncidentState, InstanceId, InstanceState, Summary};
use thresher_store::{List, Order, Query, Row};

use crate::request::found;
use crate::rows::{self, InstanceRow};
use crate::{Engine, Page, Paging, Result};

/// Which instances to list. The default is all root instances.
#[derive(Clone, Debug, Default)]
pub struct InstanceFilter {
    state: Option<InstanceState>,
    process: Option<Name>,
    business_key: Option<Name>,
    tree: Option<InstanceId>,
    has_called: bool,
}

impl InstanceFilter {
    /// Only those in this state.
    #[must_use]
    pub fn state(self, state: InstanceState) -> Self {
        Self { state: Some(state), ..self }
    }

    /// Only those of the process with this id.
    #[must_use]
    pub fn process(self, process: impl Into<Name>) -> Self {
        Self { process: Some(process.into()), ..self }
    }

    /// Only root instances with this business key.
    #[must_use]
    pub fn business_key(self, key: impl Into<Name>) -> Self {
        Self { business_key: Some(key.into()), ..self }
    }

    /// Called instances too. Those called from inside a loop or a fan-out are listed only where
    /// the history is kept in full.
    #[must_use]
    pub fn with_called(self) -> Self {
        Self { has_called: true, ..self }
    }

    /// Only those of this instance's call tree, [called ones too](Self::with_called).
    #[must_use]
    pub fn in_tree(self, instance: InstanceId) -> Self {
        Self { tree: Some(instance.root()), ..self.with_called() }
    }

    fn query(&self) -> Query {
        let mut query = match (&self.business_key, self.state) {
            (Some(key), _) => Query::oldest(List::BusinessKeys, key.clone(), ""),
            (None, Some(state)) => Query::oldest(List::Instances, rows::ROOT, state.as_str()),
            (None, None) => Query::all(List::Instances),
        };
        if query.list == List::Instances {
            query.name = (!self.has_called).then(|| rows::ROOT.into());
        }
        query.instance = self.tree.map(|root| root.numbers().0);
        query.order = Order::KeyDescending;
        query
    }

    fn admits(&self, summary: &Summary) -> bool {
        self.state.is_none_or(|state| state == summary.state)
            && is_in(self.tree, summary.id)
            && self.process.as_ref().is_none_or(|process| *process == summary.process)
    }
}

/// Which incidents to list. The default is all, open or not.
#[derive(Clone, Debug, Default)]
pub struct IncidentFilter {
    state: Option<IncidentState>,
    tree: Option<InstanceId>,
}

impl IncidentFilter {
    /// Only those in this state.
    #[must_use]
    pub fn state(self, state: IncidentState) -> Self {
        Self { state: Some(state), ..self }
    }

    /// Only those of this instance's call tree.
    #[must_use]
    pub fn in_tree(self, instance: InstanceId) -> Self {
        Self { tree: Some(instance.root()), ..self }
    }
}

/// Whether an instance is in the call tree that a filter names, if it names one.
pub(super) fn is_in(tree: Option<InstanceId>, instance: InstanceId) -> bool {
    tree.is_none_or(|tree| tree.root().refers_to(instance.root()))
}

/// Oldest first by the cheapest index: within a tree by id, and across trees by state and time.
pub(super) fn listing(list: List, label: Option<&str>, tree: Option<InstanceId>) -> Query {
    let mut query = match (label, tree) {
        (_, Some(root)) => Query::of(list, root.numbers().0),
        (Some(label), None) => Query::oldest(list, "", label),
        (None, None) => Query::all(list),
    };
    query.label = label.map(Into::into);
    query
}

impl Engine {
    /// Lists instances, newest first.
    pub async fn instances(
        &self,
        filter: &InstanceFilter,
        paging: Paging,
    ) -> Result<Page<Summary>> {
        let store = &*self.shared().store;
        let read = |row: Row| async move {
            let found: Option<InstanceRow> = match row.key.list {
                List::Instances => Some(rows::body(&row)?),
                _ => {
                    let root = InstanceId::of_root(row.key.instance);
                    rows::find(store, List::Instances, root.numbers()).await?
                }
            };
            Ok(found.map(|row| row.summary).filter(|summary| filter.admits(summary)))
        };
        paging.collect(store, filter.query(), read).await
    }

    /// Lists incidents, oldest first.
    pub async fn incidents(
        &self,
        filter: &IncidentFilter,
        paging: Paging,
    ) -> Result<Page<Incident>> {
        let query = listing(List::Incidents, filter.state.map(rows::incident_label), filter.tree);
        let read = |row: Row| {
            Ok(Some(rows::body(&row)?)
                .filter(|it: &Incident| is_in(filter.tree, it.place.instance)))
        };
        paging.collect(&*self.shared().store, query, |row| ready(read(row))).await
    }

    /// One incident, open or not.
    pub async fn incident(&self, id: IncidentId) -> Result<Incident> {
        let stored = rows::find(&*self.shared().store, List::Incidents, id.numbers()).await?;
        found(stored.filter(|it: &Incident| id.refers_to(it.id)), "incident", id)
    }
}
