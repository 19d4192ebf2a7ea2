//! The paged lists that records refer to. A list's pages are released with its last reference.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use thresher_data_plane::{ListId, PagedList};

use super::{Change, LIST, encode, key, put};
use crate::PageUpdate;
use crate::machine::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ListRecord {
    id: ListId,
    /// The length of the longest list that has been on its pages.
    end: u64,
    /// A row of the host refers to it, so it stays.
    is_pinned: bool,
}

#[derive(Debug)]
struct Held {
    record: ListRecord,
    /// Every list with this id shares this one's pages.
    list: Option<PagedList>,
    references: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Lists {
    held: FxHashMap<ListId, Held>,
    referrers: FxHashMap<Vec<u8>, Vec<ListId>>,
    maybe_unused: Vec<ListId>,
    pub(super) root: u64,
    /// The number of the last list that the instance has made.
    pub(super) last: u64,
    pub(super) updates: Vec<PageUpdate>,
}

fn key_of(id: ListId) -> Vec<u8> {
    key(LIST, &[id.owner, id.number])
}

impl Lists {
    pub(super) fn add(&mut self, record: ListRecord) {
        self.held.insert(record.id, Held { record, list: None, references: 0 });
    }

    /// Saves what is new of a list. Without a referrer, it is pinned.
    pub(super) fn store(
        &mut self,
        referrer: Option<&[u8]>,
        list: &PagedList,
        changes: &mut Vec<Change>,
    ) -> StepResult {
        let id = list.id_or(|| {
            self.last += 1;
            ListId { owner: self.root, number: self.last }
        });
        let before = self.held.get(&id).map(|held| held.record);
        let is_pinned = referrer.is_none() || before.is_some_and(|it| it.is_pinned);
        let record =
            ListRecord { id, end: list.end().max(before.map_or(0, |it| it.end)), is_pinned };
        if before != Some(record) {
            changes.push(put(key_of(id), encode(&record)?));
        }
        self.updates.extend(before.is_none().then(|| PageUpdate::Hold(list.clone())));
        let unsaved = Some(list.take_unsaved()).filter(|runs| !runs.is_empty());
        self.updates.extend(unsaved.map(|runs| PageUpdate::Write(list.clone(), runs)));
        self.held.entry(id).or_insert(Held { record, list: None, references: 0 }).record = record;
        referrer.inspect(|referrer| self.refer(referrer, id));
        Ok(())
    }

    fn refer(&mut self, referrer: &[u8], id: ListId) {
        self.held.entry(id).and_modify(|held| held.references += 1);
        self.referrers.entry(referrer.to_vec()).or_default().push(id);
    }

    /// The list that the record `referrer` holds.
    pub(super) fn load(&mut self, referrer: &[u8], list: PagedList) -> StepResult<PagedList> {
        let held = list.id().and_then(|id| self.held.get_mut(&id));
        let Held { record, list: first, .. } = held.ok_or(broken("a paged list is missing"))?;
        let first = first.get_or_insert_with(|| list.clone());
        first.set_end(record.end);
        let (list, id) = (list.sharing_pages_of(first), record.id);
        self.refer(referrer, id);
        Ok(list)
    }

    pub(super) fn release(&mut self, referrer: &[u8]) {
        if self.referrers.is_empty() {
            return;
        }
        for id in self.referrers.remove(referrer).into_iter().flatten() {
            self.held.entry(id).and_modify(|held| held.references -= 1);
            self.maybe_unused.push(id);
        }
    }

    pub(super) fn sweep(&mut self, changes: &mut Vec<Change>) {
        for id in self.maybe_unused.drain(..) {
            if self.held.get(&id).is_some_and(|it| it.references == 0 && !it.record.is_pinned) {
                self.held.remove(&id);
                changes.push(Change::Delete(key_of(id)));
                self.updates.push(PageUpdate::Release(id));
            }
        }
    }
}
