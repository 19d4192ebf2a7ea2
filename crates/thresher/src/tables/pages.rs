//! The items of long lists, and which lists are to be deleted.
//!
//! A list's indexes are cut into pages. What one commit adds to one page is one row, a *fragment*,
//! named by its lowest index. A heavy item has a row of its own, which bounds the size of a page.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thresher_data_plane::smol_str::format_smolstr;
use thresher_data_plane::{ListId, Name, Timestamp, Value};
use thresher_store::{self as store, RowChange, RowKey};

use super::{AdoptedLists, LooseLists, Pages, Row, Select, Table, encode, key, oldest, put_key};
use crate::error::Result;

/// The weight from which an item has a row of its own.
const HEAVY: u64 = 1024;
/// It sorts after the digits that name fragments.
const HEAVY_PREFIX: char = 'v';

/// `R` is a vector of values when it is read, and a slice when it is written.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Fragment<R = Vec<Value>> {
    /// Consecutive items, after the index of their first.
    pub(crate) runs: Vec<(u64, R)>,
    /// The index and the weight of each item that has a row of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) heavy: Vec<(u64, u64)>,
}

fn key_of(list: ListId, name: Name) -> RowKey {
    key::<Pages>((list.owner, list.number)).named(name)
}

fn fragment_name(index: u64) -> Name {
    format_smolstr!("{index:016x}")
}

fn heavy_name(index: u64) -> Name {
    format_smolstr!("{HEAVY_PREFIX}{index:016x}")
}

impl Pages {
    /// Writes runs of items, which are in the order of their first indexes.
    pub(crate) fn put<'a>(
        list: ListId,
        page_length: u64,
        runs: impl IntoIterator<Item = (u64, &'a [Value])>,
        rows: &mut Vec<RowChange>,
    ) -> Result<()> {
        let mut put = |name, fragment: &Fragment<&[Value]>| {
            let row = store::Row::unlabelled(key_of(list, name), 0, encode(fragment)?);
            rows.push(RowChange::Put(row));
            Ok(())
        };
        let is_heavy = |item: &Value| item.weight() >= HEAVY;
        let mut pages = BTreeMap::<u64, (u64, Fragment<&[Value]>)>::new();
        for (mut index, mut rest) in runs {
            while let [next, ..] = rest {
                let room = (page_length - index % page_length).min(rest.len() as u64) as usize;
                let light = rest[..room].iter().position(is_heavy).unwrap_or(room);
                let run = rest.split_off(..light.max(1)).unwrap_or_default();
                let (_, fragment) =
                    pages.entry(index / page_length).or_insert((index, Fragment::default()));
                if light > 0 {
                    fragment.runs.push((index, run));
                } else {
                    fragment.heavy.push((index, next.weight()));
                    put(
                        heavy_name(index),
                        &Fragment { runs: vec![(index, run)], heavy: Vec::new() },
                    )?;
                }
                index += run.len() as u64;
            }
        }
        pages.values().try_for_each(|(lowest, fragment)| put(fragment_name(*lowest), fragment))
    }

    /// A sparse list's first row. It is deleted first, so a gap is a null only while this exists.
    pub(crate) fn put_marker(list: ListId) -> RowChange {
        put_key(key_of(list, Name::default()), Timestamp::UNIX_EPOCH)
    }

    pub(crate) fn of(list: ListId) -> Select<Self> {
        Self::all().of_root(Some(list.owner)).with(|query| query.id = Some(list.number))
    }

    pub(crate) fn fragments_from(list: ListId, index: u64) -> Select<Self> {
        let before = index.checked_sub(1).map(fragment_name).unwrap_or_default();
        Self::of(list).with(|query| query.after = Some((0, key_of(list, before))))
    }

    pub(crate) fn heavy_items_from(list: ListId, index: u64) -> Select<Self> {
        let before =
            index.checked_sub(1).map_or_else(|| format_smolstr!("{HEAVY_PREFIX}"), heavy_name);
        Self::of(list).with(|query| query.after = Some((0, key_of(list, before))))
    }
}

impl Row<Pages> {
    /// `None` unless it is a fragment.
    pub(crate) fn lowest_index(&self) -> Option<u64> {
        u64::from_str_radix(self.name(), 16).ok()
    }
}

/// The name of a loose list that an instance may still adopt.
const UPLOAD: &str = "upload";

impl LooseLists {
    fn upload_key(list: ListId) -> RowKey {
        key::<Self>((list.owner, list.number)).named(UPLOAD)
    }

    pub(crate) fn put_upload(list: ListId, expires: Timestamp) -> RowChange {
        put_key(Self::upload_key(list), expires)
    }

    /// It conflicts where the list has been adopted, or is being deleted.
    pub(crate) fn take_upload(list: ListId) -> RowChange {
        RowChange::Take(Self::upload_key(list))
    }

    pub(crate) fn put_released(list: ListId, due: Timestamp) -> RowChange {
        put_key(key::<Self>((list.owner, list.number)), due)
    }

    pub(crate) fn delete_released(list: ListId) -> RowChange {
        RowChange::Delete(key::<Self>((list.owner, list.number)))
    }

    pub(crate) fn uploads() -> Select<Self> {
        oldest(UPLOAD, "")
    }

    pub(crate) fn released() -> Select<Self> {
        oldest("", "")
    }
}

impl Row<LooseLists> {
    pub(crate) fn list(&self) -> ListId {
        ListId { owner: self.root(), number: self.id() }
    }
}

impl AdoptedLists {
    pub(crate) fn put(root: u64, list: ListId) -> RowChange {
        put_key(key::<Self>((root, list.owner)), Timestamp::UNIX_EPOCH)
    }

    pub(crate) fn delete(root: u64, list: ListId) -> RowChange {
        RowChange::Delete(key::<Self>((root, list.owner)))
    }

    /// The id of a list that is written ahead of its instance, under a number of its own.
    pub(crate) fn id_for(number: u64) -> ListId {
        ListId { owner: number, number: 1 }
    }
}
