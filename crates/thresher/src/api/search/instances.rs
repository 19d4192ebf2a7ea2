//! Finding instances.

use std::ops::RangeBounds;
use std::sync::Arc;

use thresher_data_plane::{Map, Name, Timestamp, Value};
use thresher_runtime::{DefinitionId, Detail, InstanceId, InstanceState, Summary};
use thresher_store::Query;

use super::conditions::{Period, VariableConditions};
use super::plan::{Plan, Search, boxed_searches};
use super::{is_in, process_of, root_number};
use crate::actor::Actors;
use crate::api::{Engine, Page, Paging};
use crate::error::{ErrorKind, Result};
use crate::request::{FindRepeatedCalls, ReadActivations};
use crate::search::{self, Direction, Intersection, Position, Sequence};
use crate::tables::{
    BusinessKeys, Elements, Ended, Field, Instances, Select, StoredInstance, Table, Unindexed,
    Variables,
};

const STATES: [InstanceState; 4] = [
    InstanceState::Active,
    InstanceState::Completed,
    InstanceState::Terminated,
    InstanceState::Cancelled,
];

/// Which instances to list. The default is all root instances, newest first.
#[derive(Clone, Debug, Default)]
pub struct InstanceFilter {
    state: Option<InstanceState>,
    has_ended: bool,
    process: Option<Name>,
    definition: Option<DefinitionId>,
    business_key: Option<Name>,
    variables: VariableConditions,
    elements: Option<Vec<Name>>,
    is_iterating: bool,
    may_have_timers: bool,
    started: Period,
    finished: Period,
    tree: Option<InstanceId>,
    has_called: bool,
    order: Option<(InstanceOrder, Direction)>,
}

/// What instances are sorted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstanceOrder {
    /// When they started.
    Start,
    /// When they ended. Those that are running come last, oldest first.
    End,
}

impl InstanceFilter {
    /// Only those in this state.
    #[must_use]
    pub fn state(self, state: InstanceState) -> Self {
        Self { state: Some(state), ..self }
    }

    /// Only those that have ended, in whatever state.
    #[must_use]
    pub fn ended(self) -> Self {
        Self { has_ended: true, ..self }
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

    /// Only those with this business key.
    #[must_use]
    pub fn business_key(self, key: impl Into<Name>) -> Self {
        Self { business_key: Some(key.into()), ..self }
    }

    /// Only those that have a variable with this value. An instance's own variables
    /// count, and not those of its sub-processes and iterations.
    #[must_use]
    pub fn having(mut self, name: impl Into<Name>, value: impl Into<Value>) -> Self {
        self.variables.equal.push((name.into(), value.into()));
        self
    }

    /// Only those that have a variable that passes a test. It is run for all that the rest of the
    /// filter admits, and a long list may be a [`Value::Paged`].
    #[must_use]
    pub fn having_such(
        mut self,
        name: impl Into<Name>,
        test: impl Fn(&Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.variables.tests.push((name.into(), Arc::new(test)));
        self
    }

    /// Only those that have a token on one of the elements with these ids.
    #[must_use]
    pub fn at_elements(self, elements: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        Self { elements: Some(elements.into_iter().map(Into::into).collect()), ..self }
    }

    /// Only the roots in whose call trees a loop or a fan-out is running.
    #[must_use]
    pub fn iterating(self) -> Self {
        Self { is_iterating: true, ..self }
    }

    /// Only running roots, and of those at least all in whose call trees a timer event is set.
    #[must_use]
    pub fn with_timers(self) -> Self {
        Self { may_have_timers: true, ..self.state(InstanceState::Active) }
    }

    /// Only those that started in this period.
    #[must_use]
    pub fn started(self, period: impl RangeBounds<Timestamp>) -> Self {
        Self { started: Period::new(period), ..self }
    }

    /// Only those that ended in this period.
    #[must_use]
    pub fn finished(self, period: impl RangeBounds<Timestamp>) -> Self {
        Self { finished: Period::new(period), has_ended: true, ..self }
    }

    /// Called instances too. Of those that were called from inside a loop or a fan-out, the
    /// indexes have only the ones with a business key of their own, or all with a full history, and
    /// neither their variables nor their elements. [`Engine::repeated_calls`] finds the others.
    #[must_use]
    pub fn with_called(self) -> Self {
        Self { has_called: true, ..self }
    }

    /// Only those of this instance's call tree, [called ones too](Self::with_called).
    #[must_use]
    pub fn in_tree(self, instance: InstanceId) -> Self {
        Self { tree: Some(instance.root()), ..self.with_called() }
    }

    /// Sets the order.
    #[must_use]
    pub fn sorted(self, order: InstanceOrder, direction: Direction) -> Self {
        Self { order: Some((order, direction)), ..self }
    }

    fn admits_state(&self, state: InstanceState) -> bool {
        let is_active = state == InstanceState::Active;
        self.state.is_none_or(|it| it == state)
            && (is_active || (self.elements.is_none() && !self.is_iterating))
            && !(is_active && self.has_ended)
    }

    async fn plan(&self, actors: &Actors) -> Result<Plan> {
        let (order, direction) =
            self.order.unwrap_or((InstanceOrder::Start, Direction::Descending));
        let (mut plan, is_indexed) =
            (Plan::new(direction, self.started), !actors.settings.is_volatile);
        if order == InstanceOrder::End {
            let is_useful = is_indexed && STATES[1..].iter().any(|it| self.admits_state(*it));
            plan.key_index = Some(if is_useful { self.by_end(actors).await? } else { Vec::new() });
        }
        if let Some(tree) = self.tree {
            return Ok(plan.within(Instances::all().of_root(Some(tree.numbers().0)).0));
        }
        let states = STATES.into_iter().filter(|it| self.admits_state(*it));
        let process = process_of(actors, self.process.as_ref(), self.definition).await?;
        plan.is_exact &= self.definition.is_none()
            && self.finished.is_unbounded()
            && self.variables.tests.is_empty()
            && self.elements.is_none();
        plan.conditions.push(match process.as_ref().filter(|_| is_indexed) {
            Some(process) => states
                .map(|state| {
                    self.unless_called(Field::InstanceProcess.with(state.as_str(), process).0)
                })
                .collect(),
            None => {
                let roots = states.clone().map(|state| Instances::select(Some(state), false).0);
                roots
                    .chain(states.filter(|_| self.has_called).map(|it| Instances::called(it).0))
                    .collect()
            }
        });
        plan.conditions
            .extend(self.business_key.iter().map(|key| vec![BusinessKeys::select(key).0]));
        if !is_indexed {
            plan.is_exact &= process.is_none() && self.variables.is_empty() && !self.is_iterating;
            return Ok(plan);
        }
        for (name, value) in &self.variables.equal {
            let (select, is_exact) = Variables::with(name, value);
            plan.conditions.push(vec![select.0]);
            plan.is_exact &= is_exact;
        }
        if let Some(elements) = &self.elements {
            let each = elements.iter().map(|it| Select::<Elements>::named(it.clone()).0);
            plan.conditions
                .push(each.chain([Unindexed::others().0, Unindexed::at_work().0]).collect());
        }
        plan.conditions.extend(self.is_iterating.then(|| vec![Field::Iterating.all().0]));
        plan.conditions.extend(self.may_have_timers.then(|| vec![Field::Timers.all().0]));
        // The rarest conditions are the likeliest to be empty, and then the others are not read.
        plan.conditions.rotate_left(1);
        Ok(plan)
    }

    /// The rows of the instances that have ended, each list in the order of their ends.
    async fn by_end(&self, actors: &Actors) -> Result<Vec<Query>> {
        let roots = actors.catalog.current().await?.times_to_live().into_iter();
        let called = self.has_called.then(|| Field::CalledEnd.all().0);
        Ok(roots.map(|days| Ended::oldest(days).0).chain(called).collect())
    }

    fn tests_contents(&self) -> bool {
        !self.variables.is_empty() || self.elements.is_some()
    }

    fn admits_summary(&self, summary: &Summary) -> bool {
        self.admits_state(summary.state)
            && (self.has_called || summary.id.is_root())
            && is_in(self.tree, summary.id)
            && self.definition.is_none_or(|it| it == summary.definition)
            && self.process.as_ref().is_none_or(|it| *it == summary.process)
            && (self.business_key.is_none() || self.business_key == summary.business_key)
            && self.started.admits(Some(summary.started))
            && self.finished.admits(summary.ended)
    }

    /// What to ask a call tree for; `None` where the indexes have all that may match.
    fn request_for_repeated_calls(
        &self,
        history: Detail,
        limit: usize,
    ) -> Option<FindRepeatedCalls> {
        let are_indexed =
            (history == Detail::Full || self.business_key.is_some()) && !self.tests_contents();
        let is_for_roots = !self.has_called || self.is_iterating || self.may_have_timers;
        let is_exact = self.variables.tests.is_empty() && self.started.is_unbounded();
        (!are_indexed && !is_for_roots && self.admits_state(InstanceState::Active)).then(|| {
            FindRepeatedCalls {
                process: self.process.clone(),
                definition: self.definition,
                business_key: self.business_key.clone(),
                only_without_key: !self.tests_contents(),
                equal: self.variables.equal.clone(),
                elements: self.elements.clone(),
                read: self.variables.tests.iter().map(|(name, _)| name.clone()).collect(),
                limit: if is_exact { limit } else { usize::MAX },
            }
        })
    }

    fn unless_called(&self, mut query: Query) -> Query {
        query.id = (!self.has_called).then(|| InstanceId::of_root(0).numbers().1);
        query
    }

    async fn is_at_elements(&self, actors: &Arc<Actors>, id: InstanceId) -> Result<bool> {
        let Some(elements) = &self.elements else { return Ok(true) };
        let (storage, (root, number)) = (&actors.storage, id.numbers());
        let mut groups = Vec::new();
        if actors.settings.is_volatile
            || storage.first(Select::<Unindexed>::of_instance(id, "")).await?.is_some()
        {
            groups = search::inventory(actors, root).await?.elements;
        } else {
            for row in storage
                .rows(Elements::all().of_root(Some(root)).with(|query| query.id = Some(number)))
                .await?
            {
                groups.extend(row.body()?);
            }
        }
        Ok(groups.iter().any(|(group, occupancy)| {
            group.instance == number
                && !group.is_repeated
                && occupancy.tokens > 0
                && elements.contains(&group.element)
        }))
    }

    async fn is_iterating(&self, actors: &Arc<Actors>, id: InstanceId) -> Result<bool> {
        Ok(match (self.is_iterating, actors.settings.is_volatile) {
            (false, _) => true,
            _ if !id.is_root() => false,
            (_, true) => search::read(actors, id, ReadActivations { limit: 1 })
                .await?
                .is_some_and(|it| !it.is_empty()),
            (_, false) => {
                let row = Field::Iterating
                    .all()
                    .of_root(Some(id.numbers().0))
                    .with(|query| query.id = Some(id.numbers().1));
                actors.storage.first(row).await?.is_some()
            }
        })
    }
}

boxed_searches!(InstanceFilter, StoredInstance);

impl Search for InstanceFilter {
    type Table = Instances;

    fn position(StoredInstance { summary, .. }: &StoredInstance) -> Position {
        let (root, id) = summary.id.numbers();
        (summary.started.as_microsecond(), root, id)
    }

    async fn admits(
        &self,
        actors: &Arc<Actors>,
        StoredInstance { summary, .. }: &StoredInstance,
    ) -> Result<bool> {
        Ok(self.admits_summary(summary)
            && !(self.tests_contents() && summary.repeated)
            && self.variables.admit(actors, summary.id).await?
            && self.is_at_elements(actors, summary.id).await?
            && self.is_iterating(actors, summary.id).await?)
    }

    fn key(&self, item: &StoredInstance) -> Option<i64> {
        item.summary.ended.map(Timestamp::as_microsecond)
    }
}

impl Engine {
    /// Lists instances.
    pub async fn instances(
        &self,
        filter: &InstanceFilter,
        paging: Paging,
    ) -> Result<Page<Summary>> {
        Ok(filter.page(self, paging).await?.map(|it| it.summary))
    }

    /// Up to `limit` of the running instances that pass a filter, and that [`Self::instances`]
    /// leaves out because a loop or a fan-out has [called](InstanceFilter::with_called) them. It
    /// asks each call tree in which such calls are running.
    pub async fn repeated_calls(
        &self,
        filter: &InstanceFilter,
        limit: usize,
    ) -> Result<Vec<Summary>> {
        let (actors, mut found) = (self.actors(), Vec::new());
        let Some(request) = filter.request_for_repeated_calls(self.history_level(), limit) else {
            return Ok(found);
        };
        let mut trees = match actors.settings.is_volatile {
            true => Instances::select(Some(InstanceState::Active), false).0,
            false => Field::RepeatedCalls.all().0,
        };
        trees.instance = root_number(filter.tree);
        let mut trees = Intersection::new(
            &*actors.storage.store,
            vec![vec![trees]],
            Sequence::Time,
            Direction::Descending,
            None,
        );
        while found.len() < limit
            && let Some((_, root, _)) = trees.next().await?
        {
            let calls = match self.ask(InstanceId::of_root(root), request.clone()).await {
                Err(error) if error.is_gone() || error.kind() == ErrorKind::Unusable => continue,
                calls => calls?,
            };
            let passes = |own: &Map| {
                filter
                    .variables
                    .tests
                    .iter()
                    .all(|(name, test)| own.get(name).is_some_and(|it| test(it)))
            };
            let wanted =
                calls.into_iter().filter(|(it, own)| filter.admits_summary(it) && passes(own));
            found.extend(wanted.map(|(summary, _)| summary).take(limit - found.len()));
        }
        Ok(found)
    }

    /// How many instances [`Self::instances`] lists.
    pub async fn count_instances(&self, filter: &InstanceFilter) -> Result<u64> {
        filter.count(self).await
    }
}
