//! Reading the pages of long lists, and writing lists ahead of the instance that will hold them.

use std::time::Duration;

use thresher_data_plane::{ListId, PagedList, Timestamp, Value};
use thresher_store::{self as store, Batch};

use super::Storage;
use crate::clock::later;
use crate::error::{Error, ErrorKind, Result};
use crate::tables::{AdoptedLists, Fragment, LooseLists, Pages, Table};

/// How long a list that nothing has adopted outlasts its last write.
pub(crate) const UPLOAD_LIFETIME: Duration = Duration::from_secs(3600);
/// The most that one read brings of heavy items, beside the first.
const HEAVY_WEIGHT_READ: u64 = 1 << 20;
/// So many pages are read at once where the items weigh no more than this on average.
const PAGES_READ_AHEAD: u64 = 8;
const LIGHT_ITEM: u64 = 128;
const FRAGMENTS_PER_QUERY: usize = 32;

fn missing(index: u64) -> Error {
    ErrorKind::Unusable.because(format!("item {index} of a list is not in the store any more"))
}

/// One page as it is put together.
struct Page {
    first: u64,
    /// Null where none is known.
    items: Vec<Value>,
    is_known: Vec<bool>,
    heavy: Vec<(u64, u64)>,
    known: u64,
}

impl Page {
    fn new(first: u64, length: u64) -> Self {
        let (items, is_known) = (Vec::with_capacity(length as usize), vec![false; length as usize]);
        Self { first, items, is_known, heavy: Vec::new(), known: 0 }
    }

    fn has(&self, index: u64) -> bool {
        self.is_known.get(index.wrapping_sub(self.first) as usize) == Some(&true)
    }

    fn add(&mut self, Fragment { runs, heavy }: Fragment) {
        self.known += heavy.len() as u64;
        self.heavy.extend(heavy);
        for (start, mut run) in runs {
            self.known += run.len() as u64;
            let start = start.wrapping_sub(self.first).min(self.is_known.len() as u64) as usize;
            run.truncate(self.is_known.len() - start);
            let end = start + run.len();
            self.is_known[start..end].fill(true);
            if start == self.items.len() {
                self.items.append(&mut run);
            } else {
                self.items.resize(self.items.len().max(end), Value::Null);
                self.items[start..end].swap_with_slice(&mut run);
            }
        }
    }

    /// The items at these indexes. Unless it is sparse, they end before the first that is unknown.
    fn into_items(mut self, (start, end): (u64, u64), is_sparse: bool) -> Vec<Value> {
        let (start, end) = ((start - self.first) as usize, (end - self.first) as usize);
        let known = self.is_known[start..end].iter().take_while(|it| is_sparse || **it).count();
        self.items.resize(start + known, Value::Null);
        self.items.drain(..start);
        self.items
    }
}

impl Storage {
    /// Consecutive items that include the one at `index`, after the index of their first.
    pub(crate) async fn read_page(
        &self,
        list: &PagedList,
        index: u64,
    ) -> Result<(u64, Vec<Value>)> {
        let (id, length) = (list.id().ok_or_else(|| missing(index))?, list.page_length());
        let first = index - index % length;
        // Whoever asks for the start of a page is likely to be going through the list.
        let is_light = Value::from(list.clone()).weight() / list.len().max(1) <= LIGHT_ITEM;
        let pages =
            if index == first && is_light && !list.is_live() { PAGES_READ_AHEAD } else { 1 };
        let length = length * pages;
        let mut page = Page::new(first, length);
        let wanted =
            if list.is_sparse() { length } else { length.min(list.len().saturating_sub(first)) };
        // Most pages are one fragment.
        let (mut from, mut limit) = (first, pages as usize);
        while page.known < wanted {
            let rows = self.rows(Pages::fragments_from(id, from).limit(limit)).await?;
            let own = rows.iter().map_while(|row| Some((row.lowest_index()?, row)));
            let own: Vec<_> = own.take_while(|(lowest, _)| *lowest < first + length).collect();
            own.iter().try_for_each(|(_, row)| row.body().map(|fragment| page.add(fragment)))?;
            let Some((last, _)) = own.get(limit - 1) else { break };
            (from, limit) = (last + 1, FRAGMENTS_PER_QUERY);
        }
        if list.is_sparse() && page.known < length {
            let marker = self.first(Pages::of(id)).await?;
            marker.filter(|row| row.name().is_empty()).ok_or_else(|| missing(index))?;
        }
        let (start, end) = self.add_heavy_items(id, &mut page, index).await?;
        let items = page.into_items((start, end), list.is_sparse());
        if index - start < items.len() as u64 { Ok((start, items)) } else { Err(missing(index)) }
    }

    /// Reads some of a page's heavy items from an index on. Returns the indexes that are then known.
    async fn add_heavy_items(&self, id: ListId, page: &mut Page, index: u64) -> Result<(u64, u64)> {
        let end = page.first + page.is_known.len() as u64;
        if page.heavy.is_empty() {
            return Ok((page.first, end));
        }
        let mut ahead: Vec<_> = page.heavy.iter().copied().filter(|(at, _)| *at >= index).collect();
        ahead.sort_unstable();
        let before =
            ahead.iter().scan(0, |sum, (_, weight)| Some(std::mem::replace(sum, *sum + weight)));
        let count = before.take_while(|weight| *weight < HEAVY_WEIGHT_READ).count();
        for row in self.rows(Pages::heavy_items_from(id, index).limit(count)).await? {
            page.add(row.body()?);
        }
        match ahead[..count].iter().find(|(at, _)| !page.has(*at)) {
            Some((at, _)) => Err(missing(*at)),
            None => Ok((index, ahead.get(count).map_or(end, |(at, _)| end.min(*at)))),
        }
    }

    /// Some items from an index on; none only past the end.
    pub(crate) async fn items_from(&self, list: &PagedList, index: u64) -> Result<Vec<Value>> {
        match list.resident_run(index) {
            Ok(run) => Ok(run.to_vec()),
            Err(stored) => {
                let (first, mut items) = self.read_page(list, index).await?;
                items.truncate((stored.end - first).try_into().unwrap_or(usize::MAX));
                items.drain(..(index - first) as usize);
                Ok(items)
            }
        }
    }

    /// Writes items of a list that no instance holds yet, a new one where there is no id.
    pub(crate) async fn upload(
        &self,
        (list, first, items): (Option<ListId>, u64, &[Value]),
        page_length: u64,
        now: Timestamp,
    ) -> Result<ListId> {
        let mut rows = Vec::from_iter(list.map(LooseLists::take_upload));
        let id = match list {
            Some(id) => id,
            None => AdoptedLists::id_for(self.reserve(1).await?),
        };
        rows.push(LooseLists::put_upload(id, later(now, UPLOAD_LIFETIME)));
        Pages::put(id, page_length, [(first, items)], &mut rows)?;
        match self.store.commit(Batch::of_rows(rows)).await {
            Err(error) if error.kind() == store::ErrorKind::Conflict => Err(expired()),
            outcome => Ok(outcome.map(|()| id)?),
        }
    }

    /// Refuses a list that no instance can adopt.
    pub(crate) async fn check_upload(&self, list: &PagedList) -> Result<()> {
        let id = list.id().ok_or_else(expired)?;
        let select =
            LooseLists::all().of_root(Some(id.owner)).with(|query| query.id = Some(id.number));
        self.first(select).await?.filter(|row| !row.name().is_empty()).map(drop).ok_or_else(expired)
    }
}

fn expired() -> Error {
    ErrorKind::Invalid
        .because("a paged list can be given to one instance, within an hour of being written")
}
