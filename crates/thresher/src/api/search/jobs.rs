//! Finding jobs, and counting what is on the elements of a process.
//!
//! The indexes hold counts for each call tree. A list reads only the trees that have jobs for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use thresher_data_plane::Name;
use thresher_runtime::{
    DefinitionId, InstanceId, InstanceState, Inventory, Job, JobGroup, JobStatus, Occupancy,
};
use thresher_store::Query;

use super::is_in;
use crate::actor::Actors;
use crate::api::page::PageBuilder;
use crate::api::{Engine, Page, Paging};
use crate::error::{ErrorKind, Result};
use crate::request::ReadJobs;
use crate::search::{self, Direction, Intersection, Sequence};
use crate::tables::{Elements, HeldJobs, Instances, OpenJobs, Select, Table, Unindexed};

const MOST_JOBS_READ_AT_ONCE: usize = 16_384;

/// Which jobs to list. The default is all, those that have failed too.
#[derive(Clone, Debug, Default)]
pub struct JobFilter {
    topic: Option<Name>,
    definition: Option<DefinitionId>,
    elements: Option<Vec<Name>>,
    is_held: Option<bool>,
    is_suspended: Option<bool>,
    tree: Option<InstanceId>,
}

impl JobFilter {
    /// Only those with this topic.
    #[must_use]
    pub fn topic(self, topic: impl Into<Name>) -> Self {
        Self { topic: Some(topic.into()), ..self }
    }

    /// Only those of this version of a process.
    #[must_use]
    pub fn definition(self, definition: DefinitionId) -> Self {
        Self { definition: Some(definition), ..self }
    }

    /// Only those of the elements with these ids.
    #[must_use]
    pub fn elements(self, elements: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        Self { elements: Some(elements.into_iter().map(Into::into).collect()), ..self }
    }

    /// Only those that are locked or pause before another attempt, or else only the others.
    #[must_use]
    pub fn held(self, is_held: bool) -> Self {
        Self { is_held: Some(is_held), ..self }
    }

    /// Only those of suspended instances, or else only the others.
    #[must_use]
    pub fn suspended(self, is_suspended: bool) -> Self {
        Self { is_suspended: Some(is_suspended), ..self }
    }

    /// Only those of this instance's call tree.
    #[must_use]
    pub fn in_tree(self, instance: InstanceId) -> Self {
        Self { tree: Some(instance.root()), ..self }
    }

    fn admits(&self, group: &JobGroup) -> bool {
        self.topic.as_ref().is_none_or(|it| *it == group.topic)
            && self.definition.is_none_or(|it| it == group.definition)
            && self.elements.as_ref().is_none_or(|it| it.contains(&group.element))
            && self.is_held.is_none_or(|it| it == group.is_held)
    }

    fn admits_job(&self, job: &Job) -> bool {
        is_in(self.tree, job.place.instance)
            && self.admits(&JobGroup {
                topic: job.topic.clone(),
                is_held: matches!(job.status, JobStatus::Locked(_) | JobStatus::Paused(_)),
                definition: job.place.definition,
                element: job.place.element.clone(),
            })
    }

    async fn admits_tree(&self, actors: &Actors, tree: InstanceId) -> Result<bool> {
        let Some(wanted) = self.is_suspended else { return Ok(true) };
        match actors.storage.find::<Instances>(tree.numbers()).await {
            Err(error) if error.kind() == ErrorKind::Unusable => Ok(false),
            stored => Ok(stored?.is_some_and(|it| it.summary.is_suspended == wanted)),
        }
    }

    fn count(&self, groups: &[(JobGroup, u64)]) -> u64 {
        groups.iter().filter(|(group, _)| self.admits(group)).map(|(_, count)| count).sum()
    }

    fn rows<T: Table>(&self) -> Select<T> {
        self.topic.clone().map_or_else(T::all, Select::named).of_root(super::root_number(self.tree))
    }

    async fn count_rows<T: Table<Body = Vec<(JobGroup, u64)>>>(
        &self,
        actors: &Actors,
    ) -> Result<u64> {
        let (mut scan, mut count) = (actors.storage.scan(self.rows::<T>()), 0);
        while let Some(row) = scan.next().await? {
            count += row.body().map_or(0, |groups| self.count(&groups));
        }
        Ok(count)
    }

    /// The trees that may have such jobs, from one on.
    fn roots<'a>(&self, actors: &'a Actors, first: u64) -> Intersection<'a> {
        let mut any = vec![unindexed(actors, self.tree)];
        any.extend((self.is_held != Some(true)).then(|| self.rows::<OpenJobs>().0));
        any.extend((self.is_held != Some(false)).then(|| self.rows::<HeldJobs>().0));
        roots(actors, any, first)
    }

    /// How many jobs a tree has for this filter. One that is damaged has none.
    async fn count_in(&self, actors: &Arc<Actors>, root: u64) -> Result<u64> {
        Ok(self.count(&sound_inventory(actors, root).await?.jobs))
    }
}

/// The trees that have to be asked for their elements and jobs.
fn unindexed(actors: &Actors, tree: Option<InstanceId>) -> Query {
    let mut query = match actors.settings.is_volatile {
        true => Instances::select(Some(InstanceState::Active), false).0,
        false => Unindexed::all().0,
    };
    (query.instance, query.order) = (super::root_number(tree), thresher_store::Order::Key);
    query
}

fn roots(actors: &Actors, any: Vec<Query>, from: u64) -> Intersection<'_> {
    let after = Some((0, from.saturating_sub(1), 0));
    Intersection::new(
        &*actors.storage.store,
        vec![any],
        Sequence::Root,
        Direction::Ascending,
        after,
    )
}

/// A tree that is damaged has nothing open that anybody could act on.
async fn sound_inventory(actors: &Arc<Actors>, root: u64) -> Result<Inventory> {
    match search::inventory(actors, root).await {
        Err(error) if error.kind() == ErrorKind::Unusable => Ok(Inventory::default()),
        inventory => inventory,
    }
}

impl Engine {
    /// Lists jobs, call tree by call tree, the oldest tree first.
    pub async fn jobs(&self, filter: &JobFilter, paging: Paging) -> Result<Page<Job>> {
        let (actors, mut builder) = (self.actors(), PageBuilder::new(paging));
        let (_, first, seen) = paging.position().unwrap_or_default();
        let mut roots = filter.roots(actors, first);
        while let Some((_, root, _)) = roots.next().await? {
            let count = self.count_in_tree(filter, &roots, root).await?;
            let (mut skip, mut limit) =
                (if root == first { seen as usize } else { 0 }, paging.limit.saturating_add(1));
            let mut has_more = count > 0;
            while has_more {
                limit = limit.clamp(64, MOST_JOBS_READ_AT_ONCE);
                let jobs =
                    match search::read(actors, InstanceId::of_root(root), ReadJobs { skip, limit })
                        .await
                    {
                        Err(error) => {
                            if !builder.offer((0, root, u64::MAX >> 1).into(), Err(error))? {
                                return Ok(builder.page);
                            }
                            break;
                        }
                        Ok(jobs) => jobs.unwrap_or_default(),
                    };
                has_more = jobs.len() == limit;
                for job in jobs {
                    skip += 1;
                    if filter.admits_job(&job) && !builder.add((0, root, skip as u64).into(), job) {
                        return Ok(builder.page);
                    }
                }
                limit *= 2;
            }
        }
        Ok(builder.page)
    }

    /// How many jobs the tree has that `roots` has just found.
    async fn count_in_tree(
        &self,
        filter: &JobFilter,
        roots: &Intersection<'_>,
        root: u64,
    ) -> Result<u64> {
        let (actors, tree) = (self.actors(), InstanceId::of_root(root));
        let own = JobFilter { tree: Some(tree), ..filter.clone() };
        if !self.knows_tree(tree).await? || !filter.admits_tree(actors, tree).await? {
            Ok(0)
        } else if actors.settings.is_volatile
            || roots.rows().any(|row| row.key.table == Unindexed::NAME.into())
        {
            own.count_in(actors, root).await
        } else {
            Ok(own.count_rows::<OpenJobs>(actors).await?
                + own.count_rows::<HeldJobs>(actors).await?)
        }
    }

    /// How many jobs [`Self::jobs`] lists.
    pub async fn count_jobs(&self, filter: &JobFilter) -> Result<u64> {
        let actors = self.actors();
        if let Some(tree) = filter.tree {
            let stored = self.storage().find::<Instances>(tree.numbers()).await?;
            if !stored.is_some_and(|it| tree.refers_to(it.summary.id)) {
                return Ok(0);
            }
        }
        let mut count = 0;
        if !self.tenants.are_all() || filter.is_suspended.is_some() {
            let mut roots = filter.roots(actors, 0);
            while let Some((_, root, _)) = roots.next().await? {
                count += self.count_in_tree(filter, &roots, root).await?;
            }
            return Ok(count);
        }
        if filter.is_held != Some(true) {
            count += filter.count_rows::<OpenJobs>(actors).await?;
        }
        if filter.is_held != Some(false) {
            count += filter.count_rows::<HeldJobs>(actors).await?;
        }
        let mut roots = roots(actors, vec![unindexed(actors, filter.tree)], 0);
        while let Some((_, root, _)) = roots.next().await? {
            count += filter.count_in(actors, root).await?;
        }
        Ok(count)
    }

    /// The tokens and incidents on each element of a definition, in all its instances together.
    pub async fn occupancy(&self, id: DefinitionId) -> Result<BTreeMap<Name, Occupancy>> {
        let (actors, definition) = (self.actors(), self.definition(id).await?);
        let mut total = BTreeMap::<Name, Occupancy>::new();
        let mut add = |groups: <Elements as Table>::Body| {
            for (group, own) in groups.into_iter().filter(|(group, _)| group.definition == id) {
                let sum = total.entry(group.element).or_default();
                (sum.tokens, sum.incidents) =
                    (sum.tokens + own.tokens, sum.incidents + own.incidents);
            }
        };
        let elements: Vec<_> =
            definition.process().nodes().map(|(_, node)| node.id.clone()).collect();
        for element in elements {
            let mut scan = self.storage().scan(Select::<Elements>::named(element));
            while let Some(row) = scan.next().await? {
                add(row.body().unwrap_or_default());
            }
        }
        let mut roots = roots(actors, vec![unindexed(actors, None)], 0);
        while let Some((_, root, _)) = roots.next().await? {
            add(sound_inventory(actors, root).await?.elements);
        }
        Ok(total)
    }
}
