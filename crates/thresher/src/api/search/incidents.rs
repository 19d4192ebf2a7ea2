//! Finding incidents.

use std::ops::RangeBounds;
use std::sync::Arc;

use thresher_data_plane::{Name, Timestamp};
use thresher_runtime::{DefinitionId, Incident, IncidentId, IncidentState, InstanceId};

use super::conditions::Period;
use super::plan::{Plan, Search, boxed_searches};
use super::{is_at, is_in, process_of};
use crate::actor::Actors;
use crate::api::{Engine, Page, Paging};
use crate::error::{Result, found};
use crate::search::{Direction, Position};
use crate::tables::{Field, Incidents};

/// Which incidents to list. The default is all, open or not, oldest first.
#[derive(Clone, Debug, Default)]
pub struct IncidentFilter {
    state: Option<IncidentState>,
    process: Option<Name>,
    definition: Option<DefinitionId>,
    element: Option<Name>,
    opened: Period,
    tree: Option<InstanceId>,
    direction: Option<Direction>,
}

impl IncidentFilter {
    /// Only those in this state.
    #[must_use]
    pub fn state(self, state: IncidentState) -> Self {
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

    /// Only those at the element with this id.
    #[must_use]
    pub fn element(self, element: impl Into<Name>) -> Self {
        Self { element: Some(element.into()), ..self }
    }

    /// Only those that opened in this period.
    #[must_use]
    pub fn opened(self, period: impl RangeBounds<Timestamp>) -> Self {
        Self { opened: Period::new(period), ..self }
    }

    /// Only those of this instance's call tree.
    #[must_use]
    pub fn in_tree(self, instance: InstanceId) -> Self {
        Self { tree: Some(instance.root()), ..self }
    }

    /// Sets the order of the times at which they opened.
    #[must_use]
    pub fn sorted(self, direction: Direction) -> Self {
        Self { direction: Some(direction), ..self }
    }

    async fn plan(&self, actors: &Actors) -> Result<Plan> {
        use IncidentState::{Cancelled, Open, Resolved};
        let mut plan = Plan::new(self.direction.unwrap_or(Direction::Ascending), self.opened);
        if let Some(tree) = self.tree {
            return Ok(plan.within(Incidents::select(self.state, Some(tree.numbers().0)).0));
        }
        let states = [Open, Resolved, Cancelled]
            .into_iter()
            .filter(|it| self.state.is_none_or(|state| state == *it));
        let process = process_of(actors, self.process.as_ref(), self.definition).await?;
        for (field, value) in
            [(Field::IncidentElement, &self.element), (Field::IncidentProcess, &process)]
        {
            match value {
                Some(_) if actors.settings.is_volatile => plan.is_exact = false,
                Some(value) => plan.conditions.push(
                    states.clone().map(|it| field.with(Incidents::label(it), value).0).collect(),
                ),
                None => {}
            }
        }
        if plan.conditions.is_empty() {
            plan.conditions.push(states.map(|it| Incidents::select(Some(it), None).0).collect());
        }
        plan.is_exact &= self.definition.is_none();
        Ok(plan)
    }
}

boxed_searches!(IncidentFilter, Incident);

impl Search for IncidentFilter {
    type Table = Incidents;

    fn position(incident: &Incident) -> Position {
        let (root, id) = incident.id.numbers();
        (incident.opened.as_microsecond(), root, id)
    }

    async fn admits(&self, actors: &Arc<Actors>, incident: &Incident) -> Result<bool> {
        Ok(self.state.is_none_or(|it| it == incident.state)
            && is_in(self.tree, incident.place.instance)
            && self.opened.admits(Some(incident.opened))
            && is_at(
                actors,
                &incident.place,
                self.process.as_ref(),
                self.definition,
                self.element.as_ref(),
            )
            .await?)
    }
}

impl Engine {
    /// Lists incidents.
    pub async fn incidents(
        &self,
        filter: &IncidentFilter,
        paging: Paging,
    ) -> Result<Page<Incident>> {
        filter.page(self, paging).await
    }

    /// How many incidents [`Self::incidents`] lists.
    pub async fn count_incidents(&self, filter: &IncidentFilter) -> Result<u64> {
        filter.count(self).await
    }

    /// One incident, open or not.
    pub async fn incident(&self, id: IncidentId) -> Result<Incident> {
        let stored = self.storage().find::<Incidents>(id.numbers()).await?;
        let is_known = self.knows_tree(id.root()).await?;
        found(stored.filter(|it| is_known && id.refers_to(it.id)), "incident", id)
    }
}
