//! Finding instances and incidents.

use thresher_data_plane::Name;
use thresher_runtime::{
    DefinitionId, Incident, IncidentId, IncidentState, InstanceId, InstanceState, Summary,
};
use thresher_store::Order;

use super::{Engine, Page, Paging};
use crate::error::{Result, found};
use crate::tables::{BusinessKeys, Incidents, Instances, Row, Select};

/// Which instances to list. The default is all root instances.
#[derive(Clone, Debug, Default)]
pub struct InstanceFilter {
    state: Option<InstanceState>,
    process: Option<Name>,
    definition: Option<DefinitionId>,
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

    /// Only those of this version of a process.
    #[must_use]
    pub fn definition(self, definition: DefinitionId) -> Self {
        Self { definition: Some(definition), ..self }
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

    fn narrow<T>(&self, select: Select<T>) -> Select<T> {
        select.of_root(root_number(self.tree)).with(|query| query.order = Order::KeyDescending)
    }

    fn admits(&self, summary: &Summary) -> bool {
        self.state.is_none_or(|state| state == summary.state)
            && self.definition.is_none_or(|definition| definition == summary.definition)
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

pub(super) fn root_number(tree: Option<InstanceId>) -> Option<u64> {
    tree.map(|id| id.numbers().0)
}

impl Engine {
    /// Lists instances, newest first.
    pub async fn instances(
        &self,
        filter: &InstanceFilter,
        paging: Paging,
    ) -> Result<Page<Summary>> {
        let storage = self.storage();
        let Some(key) = &filter.business_key else {
            let select = filter.narrow(Instances::select(filter.state, filter.has_called));
            let read = |row: Row<Instances>| Ok(row.body()?.summary);
            return paging.collect_if(storage, select, read, |it| filter.admits(it)).await;
        };
        let read = |row: Row<BusinessKeys>| async move {
            let root = storage.find::<Instances>(InstanceId::of_root(row.root()).numbers()).await?;
            Ok(root.map(|it| it.summary).filter(|summary| filter.admits(summary)))
        };
        paging.collect(storage, filter.narrow(BusinessKeys::select(key)), read).await
    }

    /// Lists incidents, oldest first.
    pub async fn incidents(
        &self,
        filter: &IncidentFilter,
        paging: Paging,
    ) -> Result<Page<Incident>> {
        let select = Incidents::select(filter.state, root_number(filter.tree));
        let wanted = |it: &Incident| is_in(filter.tree, it.place.instance);
        paging.collect_if(self.storage(), select, |row| row.body(), wanted).await
    }

    /// One incident, open or not.
    pub async fn incident(&self, id: IncidentId) -> Result<Incident> {
        let stored = self.storage().find::<Incidents>(id.numbers()).await?;
        found(stored.filter(|it| id.refers_to(it.id)), "incident", id)
    }
}
