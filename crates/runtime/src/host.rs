//! What an instance asks of its host in the middle of a step: pages of lists, and time to compute.
//!
//! A host that has neither to give now says so. The step is then parked: it stops as a failed one
//! does, and is taken again from its start, but no incident is opened.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use thresher_data_plane::{List, ListId, PageError, PageSizes, PageStore, PagedList, Value};

use crate::step_notes::StepNotes;

/// The weight of the pages that an instance keeps after reading them, beside the newest.
const CACHED_WEIGHT: u64 = 1 << 20;

/// One instance's host. Without one, an instance keeps everything in memory and never parks.
#[doc(hidden)]
pub trait Host: PageStore + Send + Sync {
    /// Asked after every few microseconds of an expression's work.
    fn check_time(&self) -> TimeLeft;
}

/// How much longer an instance may compute before its host has it back.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeLeft {
    Plenty,
    ThisStep,
    /// The step is to be parked.
    None,
}

#[derive(Default)]
pub(crate) struct HostAccess {
    pub(crate) host: Option<Arc<dyn Host>>,
    /// Whether long lists and waiting work go to the store.
    pub(crate) is_paging: bool,
    /// Whether any of its state may be in pages. It stays so.
    has_pages: AtomicBool,
    /// A step can be taken again, and a command or a read cannot.
    pub(crate) may_park: bool,
    is_interrupted: AtomicBool,
    is_last_step: AtomicBool,
    pub(crate) code: StepNotes,
    /// Oldest first, each with its list and the index of its first item.
    cache: Mutex<VecDeque<(ListId, u64, List)>>,
}

fn weight_of(items: &List) -> u64 {
    Value::from(items.clone()).weight()
}

impl HostAccess {
    pub(crate) fn has_pages(&self) -> bool {
        self.has_pages.load(Ordering::Relaxed)
    }

    pub(crate) fn note_pages(&self) {
        self.has_pages.store(true, Ordering::Relaxed);
    }

    pub(crate) fn may_compute(&self) -> bool {
        match self.host.as_ref().filter(|_| self.may_park).map(|host| host.check_time()) {
            Some(TimeLeft::None) => self.is_interrupted.store(true, Ordering::Relaxed),
            Some(TimeLeft::ThisStep) => self.is_last_step.store(true, Ordering::Relaxed),
            Some(TimeLeft::Plenty) | None => {}
        }
        !self.is_interrupted()
    }

    #[inline]
    pub(crate) fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn must_pause(&self) -> bool {
        self.is_interrupted() || self.is_last_step.load(Ordering::Relaxed)
    }

    pub(crate) fn resume(&mut self) {
        self.code.begin(None);
        (*self.is_interrupted.get_mut(), *self.is_last_step.get_mut()) = (false, false);
    }

    /// The list's pages in the store are about to change.
    pub(crate) fn forget(&self, list: ListId) {
        self.cache.lock().retain(|(cached, ..)| *cached != list);
    }

    fn ask<T>(&self, ask: impl FnOnce(&dyn Host) -> Result<T, PageError>) -> Result<T, PageError> {
        let no_host = || PageError::Unusable("a paged list cannot be read here".to_owned());
        ask(self.host.as_deref().ok_or_else(no_host)?).inspect_err(|error| {
            self.is_interrupted.fetch_or(*error == PageError::Later, Ordering::Relaxed);
        })
    }
}

impl PageStore for HostAccess {
    fn sizes(&self) -> PageSizes {
        self.host.as_ref().map(|host| host.sizes()).unwrap_or_default()
    }

    fn read(&self, list: &PagedList, index: u64) -> Result<(u64, List), PageError> {
        let id = list.id().ok_or_else(|| PageError::missing(index))?;
        let mut cache = self.cache.lock();
        let has_it = |(cached, first, items): &&(ListId, u64, List)| {
            *cached == id && (*first..first + items.len() as u64).contains(&index)
        };
        if let Some((_, first, items)) = cache.iter().rev().find(has_it) {
            return Ok((*first, items.clone()));
        }
        let (first, items) = self.ask(|host| host.read(list, index))?;
        while cache.iter().map(|(.., items)| weight_of(items) + 4096).sum::<u64>() > CACHED_WEIGHT {
            cache.pop_front();
        }
        cache.push_back((id, first, items.clone()));
        Ok((first, items))
    }

    /// A fan-out asks for each of its items, so the usual case shares no page.
    fn read_item(&self, list: &PagedList, index: u64) -> Result<Value, PageError> {
        let item =
            |first: u64, items: &List| items.get(index.wrapping_sub(first) as usize).cloned();
        let newest = self.cache.lock().back().and_then(|(cached, first, items)| {
            item(*first, items).filter(|_| Some(*cached) == list.id())
        });
        match newest {
            Some(found) => Ok(found),
            None => {
                let (first, items) = self.read(list, index)?;
                item(first, &items).ok_or_else(|| PageError::missing(index))
            }
        }
    }

    fn write(
        &self,
        list: Option<ListId>,
        first: u64,
        items: &List,
    ) -> Result<Option<ListId>, PageError> {
        if !self.is_paging || !self.may_park {
            return Ok(None);
        }
        self.note_pages();
        self.ask(|host| host.write(list, first, items))
    }
}

impl fmt::Debug for HostAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostAccess").field("has_pages", &self.has_pages).finish_non_exhaustive()
    }
}
