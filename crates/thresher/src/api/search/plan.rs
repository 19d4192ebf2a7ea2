//! Carries out a search: reads its candidates from indexes, tests each, and sorts them.
//!
//! The indexes only narrow. Every item is tested against the whole filter, so an index that is
//! coarse, or that changes between two reads, lets nothing wrong through.

use std::collections::BTreeMap;
use std::sync::Arc;

use thresher_store::Query;

use super::conditions::Period;
use crate::actor::Actors;
use crate::api::page::PageBuilder;
use crate::api::{Engine, Page, Paging};
use crate::error::{ErrorKind, Result};
use crate::search::{Conditions, Direction, Intersection, Position, Sequence};
use crate::tables::{Row, Table};
use crate::tenants::Tenants;

/// Up to so many candidates are sorted in memory. More are found through the order's own index.
const MOST_SORTED: usize = 512;
/// What lacks the key that a list is sorted by comes last, at this plus its own time.
const UNRANKED: i64 = 1 << 61;

/// The body of a search's table.
type Body<S> = <<S as Search>::Table as Table>::Body;

pub(super) trait Search: Sync {
    type Table: Table<Body: Send + Sync>;

    /// The item's own time and numbers.
    fn position(item: &Body<Self>) -> Position;

    fn admits(
        &self,
        actors: &Arc<Actors>,
        item: &Body<Self>,
    ) -> impl Future<Output = Result<bool>> + Send;

    /// What the item is sorted by, where the plan [has a key](Plan::key_index).
    fn key(&self, _: &Body<Self>) -> Option<i64> {
        None
    }
}

pub(super) struct Plan {
    pub(super) conditions: Conditions,
    /// Whether the filter admits all that meets the conditions.
    pub(super) is_exact: bool,
    pub(super) sequence: Sequence,
    pub(super) direction: Direction,
    /// The items' own times.
    pub(super) period: Period,
    /// Where they are sorted by a key: the rows in that order, or none if it has no index.
    pub(super) key_index: Option<Vec<Query>>,
    /// Whether the conditions leave no fewer candidates than that index has rows.
    pub(super) is_unselective: bool,
}

impl Plan {
    pub(super) fn new(direction: Direction, period: Period) -> Self {
        Self {
            conditions: Vec::new(),
            is_exact: period.is_unbounded(),
            sequence: Sequence::Time,
            direction,
            period,
            key_index: None,
            is_unselective: false,
        }
    }

    /// Reads one call tree's rows of a table, by their ids.
    pub(super) fn within(mut self, rows: Query) -> Self {
        (self.conditions, self.sequence, self.is_exact) = (vec![vec![rows]], Sequence::Key, false);
        self.key_index = self.key_index.map(|_| Vec::new());
        self
    }

    fn candidates<'a>(
        &self,
        actors: &'a Arc<Actors>,
        direction: Direction,
        after: Option<Position>,
    ) -> Candidates<'a> {
        let (least, greatest) =
            if self.sequence == Sequence::Time { self.period.microseconds() } else { (None, None) };
        let after = after.or(match direction {
            Direction::Ascending => least.map(|at| (at, 0, 0)),
            Direction::Descending => greatest.map(|at| (at + 1, 0, 0)),
        });
        let positions = Intersection::new(
            &*actors.storage.store,
            self.conditions.clone(),
            self.sequence,
            direction,
            after,
        );
        Candidates {
            actors,
            positions,
            times: (least.unwrap_or(i64::MIN), greatest.unwrap_or(i64::MAX)),
        }
    }
}

struct Candidates<'a> {
    actors: &'a Arc<Actors>,
    positions: Intersection<'a>,
    times: (i64, i64),
}

impl Candidates<'_> {
    async fn next(&mut self) -> Result<Option<Position>> {
        Ok(self
            .positions
            .next()
            .await?
            .filter(|(at, ..)| (self.times.0..=self.times.1).contains(at)))
    }

    /// The item at the last position, if the search admits it.
    async fn read<S: Search>(
        &self,
        search: &S,
        (_, root, id): Position,
    ) -> Result<Option<Body<S>>> {
        let own = self.positions.rows().find(|row| row.key.table == S::Table::NAME.into()).cloned();
        let item = match own {
            Some(row) => Some(Row::<S::Table>::new(row).body()?),
            None => self.actors.storage.find::<S::Table>((root, id)).await?,
        };
        let Some(item) = item else { return Ok(None) };
        Ok(search.admits(self.actors, &item).await?.then_some(item))
    }
}

/// A search among some tenants' call trees.
struct OfTenants<'a, S>(&'a S, &'a Tenants);

impl<S: Search> Search for OfTenants<'_, S> {
    type Table = S::Table;

    fn position(item: &Body<S>) -> Position {
        S::position(item)
    }

    async fn admits(&self, actors: &Arc<Actors>, item: &Body<S>) -> Result<bool> {
        let (_, root, _) = S::position(item);
        Ok(actors.catalog.admits_tree(self.1, root).await? && self.0.admits(actors, item).await?)
    }

    fn key(&self, item: &Body<S>) -> Option<i64> {
        self.0.key(item)
    }
}

impl Engine {
    pub(super) async fn page<S: Search>(
        &self,
        search: &S,
        plan: Plan,
        paging: Paging,
    ) -> Result<Page<Body<S>>> {
        page(self.actors(), &OfTenants(search, &self.tenants), plan, paging).await
    }

    pub(super) async fn count<S: Search>(&self, search: &S, mut plan: Plan) -> Result<u64> {
        plan.is_exact &= self.tenants.are_all();
        count(self.actors(), &OfTenants(search, &self.tenants), plan).await
    }
}

/// Gives a filter its `page` and its `count`. They are boxed and not generic, so that the crates
/// which use the engine do not compile the search again.
macro_rules! boxed_searches {
    ($filter:ty, $item:ty) => {
        impl $filter {
            fn page<'a>(
                &'a self,
                engine: &'a Engine,
                paging: Paging,
            ) -> futures_util::future::BoxFuture<'a, Result<Page<$item>>> {
                Box::pin(async move {
                    engine.page(self, self.plan(engine.actors()).await?, paging).await
                })
            }

            fn count<'a>(
                &'a self,
                engine: &'a Engine,
            ) -> futures_util::future::BoxFuture<'a, Result<u64>> {
                Box::pin(async move { engine.count(self, self.plan(engine.actors()).await?).await })
            }
        }
    };
}

pub(super) use boxed_searches;

async fn page<S: Search>(
    actors: &Arc<Actors>,
    search: &S,
    plan: Plan,
    paging: Paging,
) -> Result<Page<Body<S>>> {
    let (mut builder, after) = (PageBuilder::new(paging), paging.position());
    let Some(index) = &plan.key_index else {
        fill(&mut builder, search, plan.candidates(actors, plan.direction, after), |at, _| {
            Some(at)
        })
        .await?;
        return Ok(builder.page);
    };
    if let Some(sorted) = sort(actors, search, &plan, paging).await? {
        return Ok(sorted);
    }
    let unranked = after.filter(|(at, ..)| *at >= UNRANKED / 2);
    if unranked.is_none() {
        let by_key = Plan {
            conditions: vec![index.clone()],
            ..Plan::new(plan.direction, Period::default())
        };
        if !fill(&mut builder, search, by_key.candidates(actors, plan.direction, after), |at, _| {
            Some(at)
        })
        .await?
        {
            return Ok(builder.page);
        }
    }
    let rest = plan.candidates(
        actors,
        Direction::Ascending,
        unranked.map(|(at, root, id)| (at - UNRANKED, root, id)),
    );
    let cursor = |(at, root, id), item: Option<&Body<S>>| {
        item.is_none_or(|it| search.key(it).is_none()).then_some((at + UNRANKED, root, id))
    };
    fill(&mut builder, search, rest, cursor).await?;
    Ok(builder.page)
}

/// Adds the candidates to which `cursor` gives a place. Returns false where the page is full.
async fn fill<S: Search>(
    builder: &mut PageBuilder<Body<S>>,
    search: &S,
    mut candidates: Candidates<'_>,
    cursor: impl Fn(Position, Option<&Body<S>>) -> Option<Position>,
) -> Result<bool> {
    while let Some(position) = candidates.next().await? {
        let read = candidates.read(search, position).await;
        let cursor = cursor(position, read.as_ref().ok().and_then(Option::as_ref));
        if let Some(cursor) = cursor
            && !builder.offer(cursor.into(), read)?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Sorts in memory, holding one page. `None` where there are many candidates, and an index.
async fn sort<S: Search>(
    actors: &Arc<Actors>,
    search: &S,
    plan: &Plan,
    paging: Paging,
) -> Result<Option<Page<Body<S>>>> {
    let rank = |(at, root, id): Position| {
        let sign =
            if plan.direction == Direction::Descending && at < UNRANKED / 2 { -1 } else { 1 };
        [i128::from(at), root.into(), id.into()].map(|part| sign * part)
    };
    let has_index = plan.key_index.as_ref().is_some_and(|index| !index.is_empty());
    if has_index && plan.is_unselective {
        return Ok(None);
    }
    let mut counted = plan.candidates(actors, Direction::Ascending, None);
    for count in (0..=MOST_SORTED).take_while(|_| has_index) {
        match counted.next().await? {
            Some(_) if count == MOST_SORTED => return Ok(None),
            Some(_) => {}
            None => break,
        }
    }
    let (mut builder, mut best) = (PageBuilder::new(paging), BTreeMap::new());
    let mut candidates = plan.candidates(actors, Direction::Ascending, None);
    while let Some(position) = candidates.next().await? {
        let item = match candidates.read(search, position).await {
            Err(error) if error.kind() == ErrorKind::Unusable => {
                builder.page.damaged.push(error);
                None
            }
            read => read?,
        };
        let Some(item) = item else { continue };
        let (at, root, id) = S::position(&item);
        let cursor = (search.key(&item).unwrap_or(at + UNRANKED), root, id);
        if paging.position().is_none_or(|after| rank(cursor) > rank(after)) {
            best.insert(rank(cursor), (cursor, item));
        }
        if best.len() > paging.limit.saturating_add(1) {
            best.pop_last();
        }
    }
    best.into_values().all(|(cursor, item)| builder.add(cursor.into(), item));
    Ok(Some(builder.page))
}

async fn count<S: Search>(actors: &Arc<Actors>, search: &S, plan: Plan) -> Result<u64> {
    let mut count = 0;
    if let ([any], true) = (&plan.conditions[..], plan.is_exact) {
        for query in any {
            count += actors.storage.store.count(query).await?;
        }
        return Ok(count);
    }
    let mut candidates = plan.candidates(actors, Direction::Ascending, None);
    while let Some(position) = candidates.next().await? {
        count += u64::from(
            plan.is_exact
                || match candidates.read(search, position).await {
                    Err(error) if error.kind() == ErrorKind::Unusable => false,
                    read => read?.is_some(),
                },
        );
    }
    Ok(count)
}
