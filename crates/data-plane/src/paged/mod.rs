//! Lists that are too long to be in memory whole.
//!
//! A [`PagedList`] is only a description. Whoever reads its items brings the [`PageStore`] that has
//! them, so a value holds no connection and can be sent anywhere.

mod store;
mod writer;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

pub use self::store::{ListId, PageError, PageSizes, PageStore};
pub use self::writer::{ListBuffer, ListWriter};
use crate::collection::Size;
use crate::{List, Value};

/// The weight at which the last items of a list that is appended to go to its pages.
const TAIL_WEIGHT: u64 = 16 << 10;

/// A long list whose items are in a store. It is always a whole variable, and never a part of one.
#[derive(Clone)]
pub struct PagedList(Arc<Parts>);

#[derive(Clone)]
struct Parts {
    pages: Arc<Pages>,
    /// How many of the pages' items are this list's. Longer lists may share the pages.
    paged: u64,
    /// The items that follow those.
    tail: List,
    size: Size,
    is_live: bool,
}

struct Pages {
    id: OnceLock<ListId>,
    page_length: u64,
    /// Whether an item that was never written is null.
    is_sparse: bool,
    state: Mutex<PagesState>,
}

#[derive(Default)]
struct PagesState {
    /// The length of the longest list on these pages. Only that one can grow in place.
    end: u64,
    /// Items that are not in the store yet, in runs by their first index.
    unsaved: BTreeMap<u64, List>,
}

/// Consecutive items of a [`PagedList`].
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Run {
    items: List,
    range: Range<usize>,
}

impl Run {
    /// Those of `items`, whose first has the index `first`, that have one of these indexes.
    pub fn new(items: List, first: u64, indexes: Range<u64>) -> Self {
        let position = |index: u64| index.saturating_sub(first).min(items.len() as u64) as usize;
        let range = position(indexes.start)..position(indexes.end.max(indexes.start));
        Self { items, range }
    }
}

impl Deref for Run {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items[self.range.clone()]
    }
}

impl PagedList {
    fn new(id: Option<ListId>, page_length: u64, is_sparse: bool, paged: u64, size: Size) -> Self {
        let state = Mutex::new(PagesState { end: paged, ..PagesState::default() });
        let id = id.map_or_else(OnceLock::new, OnceLock::from);
        let pages = Arc::new(Pages { id, page_length: page_length.max(1), is_sparse, state });
        Self(Arc::new(Parts { pages, paged, tail: List::new(), size, is_live: false }))
    }

    /// How many items it has.
    pub fn len(&self) -> u64 {
        self.0.paged + self.0.tail.len() as u64
    }

    /// Whether it has no item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn size(&self) -> Size {
        self.0.size
    }

    /// Its description as values, or `None` before it has an id.
    pub(crate) fn to_parts(&self) -> Option<Vec<Value>> {
        let (Parts { pages, paged, tail, size, .. }, id) = (&*self.0, self.id()?);
        let numbers = [id.owner, id.number, pages.page_length, *paged, size.weight];
        let rest =
            [size.depth.into(), size.has_time.into(), pages.is_sparse.into(), tail.clone().into()];
        Some(numbers.map(Value::from).into_iter().chain(rest).collect())
    }

    pub(crate) fn from_parts(parts: &[Value]) -> Option<Self> {
        let [numbers @ .., has_time, is_sparse, Value::List(tail)] = parts else { return None };
        let numbers: Option<Vec<u64>> =
            numbers.iter().map(|it| it.as_i64()?.try_into().ok()).collect();
        let [owner, number, page_length, paged, weight, depth] = numbers?[..] else { return None };
        let (depth, has_time) = (depth.try_into().ok()?, has_time.as_bool()?);
        let size = Size { weight, depth, has_time, ..Size::EMPTY };
        let id = Some(ListId { owner, number });
        let list = Self::new(id, page_length, is_sparse.as_bool()?, paged, size);
        // Another description of the same pages may be in use, so it cannot grow in place.
        list.set_end(u64::MAX);
        Some(list.with(|parts| parts.tail = tail.clone()))
    }

    fn with(mut self, change: impl FnOnce(&mut Parts)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

/// For the crates that make and read such lists.
#[doc(hidden)]
impl PagedList {
    /// A list whose items are all still to be saved.
    pub fn of(items: List, page_length: u64) -> Self {
        let list = Self::new(None, page_length, false, items.len() as u64, items.size());
        list.0.pages.state.lock().unsaved.insert(0, items);
        list
    }

    /// The same items, once they have been written under this id.
    pub fn written(items: &List, id: ListId, page_length: u64) -> Self {
        Self::new(Some(id), page_length, false, items.len() as u64, items.size())
    }

    /// A list of nulls, to be [filled](Self::fill) in any order.
    pub fn sparse(page_length: u64) -> Self {
        Self::new(None, page_length, true, 0, Size::EMPTY)
    }

    /// Sets an item of a sparse list, and of its clones.
    pub fn fill(&self, index: u64, value: Value) {
        let unsaved = &mut self.0.pages.state.lock().unsaved;
        match unsaved.range_mut(..=index).next_back() {
            Some((first, run)) if index - first <= run.len() as u64 => {
                run.set((index - first) as usize, value);
            }
            _ => drop(unsaved.insert(index, vec![value].into())),
        }
    }

    /// The first `len` items of a sparse list. `size` is that of those which were filled.
    pub fn filled(&self, len: u64, size: Size, is_live: bool) -> Self {
        let state = &mut *self.0.pages.state.lock();
        state.end = state.end.max(len);
        self.clone().with(|parts| (parts.paged, parts.size, parts.is_live) = (len, size, is_live))
    }

    /// Whether it is still being filled, so that no variable may hold it.
    pub fn is_live(&self) -> bool {
        self.0.is_live
    }

    pub fn is_sparse(&self) -> bool {
        self.0.pages.is_sparse
    }

    pub fn has_times(&self) -> bool {
        self.0.size.has_time
    }

    pub fn page_length(&self) -> u64 {
        self.0.pages.page_length
    }

    /// `None` until its pages are first saved.
    pub fn id(&self) -> Option<ListId> {
        self.0.pages.id.get().copied()
    }

    pub fn id_or(&self, fresh: impl FnOnce() -> ListId) -> ListId {
        *self.0.pages.id.get_or_init(fresh)
    }

    /// The length of the longest list on its pages.
    pub fn end(&self) -> u64 {
        self.0.pages.state.lock().end
    }

    pub fn set_end(&self, end: u64) {
        self.0.pages.state.lock().end = end;
    }

    /// The same list, on the pages of another that has its id.
    #[must_use]
    pub fn sharing_pages_of(self, other: &Self) -> Self {
        self.with(|parts| parts.pages = other.0.pages.clone())
    }

    /// The runs that must go to the store before it is next read.
    pub fn take_unsaved(&self) -> BTreeMap<u64, List> {
        std::mem::take(&mut self.0.pages.state.lock().unsaved)
    }

    /// The list with further items. `None` where a longer list has taken the room in its pages.
    pub fn appended(&self, more: &[Value]) -> Option<Self> {
        let mut parts = Some(Parts::clone(&self.0)).filter(|parts| !parts.is_live)?;
        for item in more {
            parts.size = parts.size.plus("", item);
            parts.tail.push(item.clone());
        }
        let length = parts.tail.len() as u64;
        if length >= parts.pages.page_length || parts.tail.size().weight >= TAIL_WEIGHT {
            let state = &mut *self.0.pages.state.lock();
            if state.end != parts.paged {
                return None;
            }
            state.unsaved.insert(parts.paged, std::mem::take(&mut parts.tail));
            parts.paged += length;
            state.end = parts.paged;
        }
        Some(Self(Arc::new(parts)))
    }

    /// The items from an index on that are in memory, or else the indexes that the store has.
    pub fn resident_run(&self, index: u64) -> Result<Run, Range<u64>> {
        let Parts { pages, paged, tail, .. } = &*self.0;
        if index >= *paged {
            return Ok(Run::new(tail.clone(), *paged, index..u64::MAX));
        }
        let unsaved = &pages.state.lock().unsaved;
        if let Some((first, run)) = unsaved.range(..=index).next_back()
            && index - first < run.len() as u64
        {
            return Ok(Run::new(run.clone(), *first, index..*paged));
        }
        let end = unsaved.range(index..).next().map_or(*paged, |(first, _)| *paged.min(first));
        if self.id().is_some() {
            return Err(index..end);
        }
        let nulls = vec![Value::Null; (end - index).min(pages.page_length) as usize];
        Ok(Run::new(nulls.into(), index, index..end))
    }

    /// At least one item from an index on, unless that is past the end.
    pub fn run(&self, index: u64, store: &dyn PageStore) -> Result<Run, PageError> {
        self.resident_run(index).or_else(|stored| {
            let (first, items) = store.read(self, index)?;
            Some(Run::new(items, first, stored))
                .filter(|run| !run.is_empty())
                .ok_or_else(|| PageError::missing(index))
        })
    }

    pub fn get(&self, index: u64, store: &dyn PageStore) -> Result<Option<Value>, PageError> {
        match self.resident_run(index) {
            Ok(run) => Ok(run.first().cloned()),
            Err(_) => store.read_item(self, index).map(Some),
        }
    }

    /// The items at these indexes, a run at a time.
    pub fn runs<'a>(
        &'a self,
        indexes: Range<u64>,
        store: &'a dyn PageStore,
    ) -> impl Iterator<Item = Result<Run, PageError>> + 'a {
        let (mut next, end) = (indexes.start, indexes.end.min(self.len()));
        std::iter::from_fn(move || {
            let index = Some(std::mem::replace(&mut next, end)).filter(|index| *index < end)?;
            Some(self.run(index, store).map(|mut run| {
                let length = (run.len() as u64).min(end - index);
                (run.range.end, next) = (run.range.start + length as usize, index + length);
                run
            }))
        })
    }

    /// All its items.
    pub fn load(&self, store: &dyn PageStore) -> Result<List, PageError> {
        let mut items = Vec::new();
        for run in self.runs(0..self.len(), store) {
            items.extend_from_slice(&run?);
        }
        Ok(items.into())
    }
}

/// Two are equal where they are the same list. Their items are not read to find that out.
impl PartialEq for PagedList {
    fn eq(&self, other: &Self) -> bool {
        let shares_pages = Arc::ptr_eq(&self.0.pages, &other.0.pages)
            || (self.id().is_some() && self.id() == other.id());
        shares_pages && self.0.paged == other.0.paged && self.0.tail == other.0.tail
    }
}

impl fmt::Display for PagedList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of {} items", self.len())
    }
}

impl fmt::Debug for PagedList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PagedList").field("id", &self.id()).field("len", &self.len()).finish()
    }
}
