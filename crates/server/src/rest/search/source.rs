//! The engine's lists as streams, which read only as far as a search needs.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use thresher::{Engine, ErrorKind, InstanceFilter, InstanceId, Page, Paging};
use thresher::{IncidentFilter, JobFilter, TaskFilter};

use crate::rest::limits;
use crate::rest::problem::{Problem, Result};

pub(in crate::rest) type Items<'a, T> = BoxStream<'a, Result<T>>;

pub(in crate::rest) fn all<'a, T: Send + 'a>(
    items: impl IntoIterator<Item = T, IntoIter: Send + 'a>,
) -> Items<'a, T> {
    stream::iter(items).map(Ok).boxed()
}

/// For what is held in memory. It fails where there is too much of that.
pub(in crate::rest) fn bounded<'a, T: Send + 'a>(
    items: Items<'a, T>,
    what: &'static str,
) -> Items<'a, T> {
    items.enumerate().map(move |(held, item)| check_held(held, what).and(item)).boxed()
}

/// Fails where there is no room for one more.
pub(in crate::rest) fn check_held(held: usize, what: &str) -> Result<()> {
    match held < limits::HELD {
        true => Ok(()),
        false => Err(Problem::invalid(format!(
            "this has more than the limit of {} {what}",
            limits::HELD
        ))),
    }
}

pub(in crate::rest) fn paged<'a, T, F>(read: impl Fn(Paging) -> F + Send + 'a) -> Items<'a, T>
where
    T: Send + 'a,
    F: Future<Output = thresher::Result<Page<T>>> + Send + 'a,
{
    const PAGE: Paging = Paging::first(255);
    let pages = stream::try_unfold(Some(PAGE), move |paging| {
        let page = paging.map(&read);
        async move {
            let Some(page) = page else { return Result::<_>::Ok(None) };
            // A long scan of a store that never waits would keep its thread from others.
            tokio::task::yield_now().await;
            let Page { items, next, damaged, .. } = page.await?;
            let damaged = stream::iter(damaged).map(|cause| Err(Problem::damaged_entry(cause)));
            Ok(Some((damaged.chain(all(items)), next.map(|next| PAGE.after(next)))))
        }
    });
    pages.try_flatten().boxed()
}

/// `None` for what does not exist, or no longer: a list just leaves it out.
pub(in crate::rest) fn existing<T>(answer: thresher::Result<T>) -> Result<Option<T>> {
    match answer {
        Ok(found) => Ok(Some(found)),
        Err(error) if matches!(error.kind(), ErrorKind::Unknown | ErrorKind::Closed) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// As [`existing`], for what a list reads of one instance, and can go on without.
pub(in crate::rest) fn entry<T>(of: InstanceId, answer: thresher::Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.kind() == ErrorKind::Unusable => {
            Err(Problem::damaged_entry(format!("instance {of}: {error}")))
        }
        answer => existing(answer),
    }
}

pub(in crate::rest) fn instances(
    engine: &Engine,
    filter: InstanceFilter,
) -> Items<'_, thresher::Summary> {
    paged(move |paging| {
        let filter = filter.clone();
        async move { engine.instances(&filter, paging).await }
    })
}

pub(in crate::rest) fn tasks(engine: &Engine, filter: TaskFilter) -> Items<'_, thresher::Task> {
    paged(move |paging| {
        let filter = filter.clone();
        async move { engine.tasks(&filter, paging).await }
    })
}

pub(in crate::rest) fn incidents(
    engine: &Engine,
    filter: IncidentFilter,
) -> Items<'_, thresher::Incident> {
    paged(move |paging| {
        let filter = filter.clone();
        async move { engine.incidents(&filter, paging).await }
    })
}

pub(in crate::rest) fn jobs(engine: &Engine, filter: JobFilter) -> Items<'_, thresher::Job> {
    paged(move |paging| {
        let filter = filter.clone();
        async move { engine.jobs(&filter, paging).await }
    })
}

/// Reads something inside each instance, in order. Loading one takes a commit, so several are
/// loaded at once, and share it.
pub(in crate::rest) fn inside<'a, T: Send + 'a, U: Send + 'a, F>(
    instances: Items<'a, T>,
    read: impl FnMut(T) -> F + Send + 'a,
) -> Items<'a, U>
where
    F: Future<Output = Result<U>> + Send + 'a,
{
    const AT_ONCE: usize = 32;
    instances.map_ok(read).try_buffered(AT_ONCE).boxed()
}

/// The call trees that a search must open: the one that it names, or else those that a filter finds.
pub(in crate::rest) fn trees(
    engine: &Engine,
    named: Option<InstanceId>,
    filter: InstanceFilter,
) -> Items<'_, InstanceId> {
    if let Some(instance) = named {
        return all([instance.root()]);
    }
    instances(engine, filter).map_ok(|summary| summary.id).boxed()
}
