//! Finding user tasks.

use std::collections::BTreeSet;
use std::ops::RangeBounds;
use std::sync::Arc;

use thresher_data_plane::{Name, Timestamp, Value};
use thresher_runtime::{DefinitionId, InstanceId, Task, TaskState, User};

use super::conditions::{Period, VariableConditions};
use super::plan::{Plan, Search, boxed_searches};
use super::{has_business_key, is_at, is_in, process_of};
use crate::actor::Actors;
use crate::api::{Engine, Page, Paging};
use crate::error::Result;
use crate::search::TreeSelector;
use crate::search::{Direction, Position};
use crate::tables::{Audiences, Field, Select, Tasks, Terms};

const STATES: [TaskState; 4] =
    [TaskState::Open, TaskState::Completed, TaskState::Withdrawn, TaskState::Failed];

/// Which user tasks to list. The default is all, open or not, oldest first.
#[derive(Clone, Debug, Default)]
pub struct TaskFilter {
    state: Option<TaskState>,
    is_closed: bool,
    process: Option<Name>,
    definition: Option<DefinitionId>,
    element: Option<Name>,
    holder: Option<Name>,
    /// A task is in an audience of each.
    audiences: Vec<BTreeSet<Name>>,
    business_key: Option<Name>,
    variables: VariableConditions,
    created: Period,
    due: Period,
    tree: Option<InstanceId>,
    order: Option<(TaskOrder, Direction)>,
}

/// What user tasks are sorted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskOrder {
    /// When they were created.
    Creation,
    /// When they are due. Those without a date come last, oldest first.
    Due,
    /// Their priority, or else [the usual one](Task::USUAL_PRIORITY).
    Priority,
}

impl TaskFilter {
    /// Only those in this state.
    #[must_use]
    pub fn state(self, state: TaskState) -> Self {
        Self { state: Some(state), ..self }
    }

    /// Only those that are no longer open.
    #[must_use]
    pub fn closed(self) -> Self {
        Self { is_closed: true, ..self }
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

    /// Only those that this user holds or held, or is assigned while nobody else does.
    #[must_use]
    pub fn holder(self, name: impl Into<Name>) -> Self {
        Self { holder: Some(name.into()), ..self }
    }

    /// Only the open ones that nobody has, and that name one of these groups.
    #[must_use]
    pub fn candidate_groups(mut self, groups: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        self.audiences.push(groups.into_iter().map(|it| Audiences::of_group(&it.into())).collect());
        self
    }

    /// Only the open ones that this user holds or may claim.
    #[must_use]
    pub fn offered_to(mut self, user: &User) -> Self {
        self.audiences.push(Audiences::of_reader(user));
        self
    }

    /// Only those whose instance has this business key, or else the nearest around it that has one.
    #[must_use]
    pub fn business_key(self, key: impl Into<Name>) -> Self {
        Self { business_key: Some(key.into()), ..self }
    }

    /// Only those whose instance has a variable with this value. An instance's own variables
    /// count, and not those of its sub-processes and iterations.
    #[must_use]
    pub fn having(mut self, name: impl Into<Name>, value: impl Into<Value>) -> Self {
        self.variables.equal.push((name.into(), value.into()));
        self
    }

    /// Only those whose instance has a variable that passes a test. It is given null, booleans,
    /// numbers, times, and text of up to 16 KiB. It is run for all that the rest of the filter admits.
    #[must_use]
    pub fn having_such(
        mut self,
        name: impl Into<Name>,
        test: impl Fn(&Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.variables.tests.push((name.into(), Arc::new(test)));
        self
    }

    /// Only those that were created in this period.
    #[must_use]
    pub fn created(self, period: impl RangeBounds<Timestamp>) -> Self {
        Self { created: Period::new(period), ..self }
    }

    /// Only those that are due in this period.
    #[must_use]
    pub fn due(self, period: impl RangeBounds<Timestamp>) -> Self {
        Self { due: Period::new(period), ..self }
    }

    /// Only those of this instance's call tree.
    #[must_use]
    pub fn in_tree(self, instance: InstanceId) -> Self {
        Self { tree: Some(instance.root()), ..self }
    }

    /// Sets the order.
    #[must_use]
    pub fn sorted(self, order: TaskOrder, direction: Direction) -> Self {
        Self { order: Some((order, direction)), ..self }
    }

    fn admits_state(&self, state: TaskState) -> bool {
        self.state.is_none_or(|it| it == state)
            && if state == TaskState::Open { !self.is_closed } else { self.audiences.is_empty() }
    }

    async fn plan(&self, actors: &Actors) -> Result<Plan> {
        let (order, direction) = self.order.unwrap_or((TaskOrder::Creation, Direction::Ascending));
        let (mut plan, is_indexed) =
            (Plan::new(direction, self.created), !actors.settings.is_volatile);
        let states = STATES.into_iter().filter(|it| self.admits_state(*it));
        if order != TaskOrder::Creation {
            let field = if order == TaskOrder::Due { Field::TaskDue } else { Field::TaskPriority };
            let has_index = is_indexed && states.clone().eq([TaskState::Open]);
            plan.key_index = Some(Vec::from_iter(has_index.then(|| field.all().0)));
        }
        if let Some(tree) = self.tree {
            return Ok(plan.within(Tasks::select(self.state, Some(tree.numbers().0)).0));
        }
        let selector =
            TreeSelector::new(actors, self.business_key.as_ref(), &self.variables.values());
        if let Some(roots) = selector.roots(false).await? {
            plan.conditions.push(
                roots.into_iter().map(|root| Tasks::select(self.state, Some(root)).0).collect(),
            );
        }
        let of_audience = |name: Name| Select::<Audiences>::named(name).0;
        plan.conditions.extend(
            self.audiences.iter().map(|any| any.iter().cloned().map(of_audience).collect()),
        );
        if let Some(holder) = self.holder.as_ref().filter(|_| is_indexed) {
            let each = states.clone().map(|state| match state {
                TaskState::Open => of_audience(Audiences::of_user(holder)),
                closed => Field::TaskHolder.with(Tasks::label(closed), holder).0,
            });
            plan.conditions.push(each.collect());
        }
        let process = process_of(actors, self.process.as_ref(), self.definition).await?;
        for (field, value) in [(Field::TaskElement, &self.element), (Field::TaskProcess, &process)]
        {
            match value {
                Some(_) if !is_indexed => plan.is_exact = false,
                Some(value) => plan
                    .conditions
                    .push(states.clone().map(|it| field.with(Tasks::label(it), value).0).collect()),
                None => {}
            }
        }
        plan.is_unselective = plan.conditions.is_empty() && self.created.is_unbounded();
        // One task may be in several audiences, so their rows are walked and not added up.
        if plan.conditions.is_empty() || !self.audiences.is_empty() {
            plan.conditions.push(states.map(|it| Tasks::select(Some(it), None).0).collect());
        }
        plan.is_exact &= self.definition.is_none()
            && self.holder.is_none()
            && self.business_key.is_none()
            && self.variables.is_empty()
            && self.due.is_unbounded();
        Ok(plan)
    }
}

boxed_searches!(TaskFilter, Task);

impl Search for TaskFilter {
    type Table = Tasks;

    fn position(task: &Task) -> Position {
        let (root, id) = task.id.numbers();
        (task.created.as_microsecond(), root, id)
    }

    async fn admits(&self, actors: &Arc<Actors>, task: &Task) -> Result<bool> {
        Ok(self.admits_state(task.state)
            && is_in(self.tree, task.place.instance)
            && (self.holder.is_none()
                || self.holder.as_ref() == task.holder.as_ref().or(task.assignee.as_ref()))
            && self.audiences.iter().all(|any| !any.is_disjoint(&Audiences::of_task(task)))
            && self.created.admits(Some(task.created))
            && self.due.admits(task.due)
            && is_at(
                actors,
                &task.place,
                self.process.as_ref(),
                self.definition,
                self.element.as_ref(),
            )
            .await?
            && has_business_key(actors, task.place.instance, self.business_key.as_ref()).await?
            && self.variables.admit(actors, task.place.instance).await?)
    }

    fn key(&self, task: &Task) -> Option<i64> {
        match self.order {
            Some((TaskOrder::Priority, _)) => Some(Terms::priority(task)),
            _ => task.due.map(Timestamp::as_microsecond),
        }
    }
}

impl Engine {
    /// Lists user tasks.
    pub async fn tasks(&self, filter: &TaskFilter, paging: Paging) -> Result<Page<Task>> {
        filter.page(self, paging).await
    }

    /// How many tasks [`Self::tasks`] lists.
    pub async fn count_tasks(&self, filter: &TaskFilter) -> Result<u64> {
        filter.count(self).await
    }

    /// The open tasks that a user holds or may claim, oldest first.
    pub async fn inbox(&self, user: &User, paging: Paging) -> Result<Page<Task>> {
        self.tasks(&TaskFilter::default().offered_to(user), paging).await
    }
}
