//! Large values are stored once, however many frames hold them and however often those change.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use thresher_data_plane::Value;

use super::{BLOB, encode, key, put};
use crate::Change;
use crate::machine::prelude::*;
use crate::machine::write_estimate::shared_identity;

const PART_BYTES: usize = 1 << 18;

/// A value in a record.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stored {
    #[serde(rename = "is")]
    Inline(Value),
    Blob(u64),
}

#[derive(Debug)]
struct Blob {
    /// Holding it keeps its address from being used for another value.
    value: Value,
    references: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Blobs {
    blobs: FxHashMap<u64, Blob>,
    by_address: FxHashMap<usize, u64>,
    /// The blobs that each record refers to.
    referrers: FxHashMap<Vec<u8>, Vec<u64>>,
    /// Those that lost a reference since the last sweep.
    maybe_unused: Vec<u64>,
    last: u64,
    /// That of all blobs together.
    pub(crate) weight: u64,
    pub(super) lists: super::lists::Lists,
}

impl Blobs {
    /// The form in which the record `referrer` holds a value.
    pub(super) fn store(
        &mut self,
        referrer: &[u8],
        value: &Value,
        changes: &mut Vec<Change>,
    ) -> StepResult<Stored> {
        if let Value::Paged(list) = value {
            self.lists.store(Some(referrer), list, changes)?;
        }
        let Some(address) = shared_identity(value) else {
            return Ok(Stored::Inline(value.clone()));
        };
        let number = self.by_address.get(&address).copied().unwrap_or(self.last + 1);
        if number > self.last {
            for (part, bytes) in (0..).zip(encode(value)?.chunks(PART_BYTES)) {
                changes.push(put(key(BLOB, &[number, part]), bytes.to_vec()));
            }
            self.add(number, value.clone());
        }
        self.refer(referrer, number);
        Ok(Stored::Blob(number))
    }

    pub(super) fn add(&mut self, number: u64, value: Value) {
        self.last = self.last.max(number);
        self.weight += value.weight();
        self.by_address.extend(shared_identity(&value).map(|address| (address, number)));
        self.blobs.insert(number, Blob { value, references: 0 });
    }

    fn refer(&mut self, referrer: &[u8], number: u64) -> Option<Value> {
        let blob = self.blobs.get_mut(&number)?;
        blob.references += 1;
        self.referrers.entry(referrer.to_vec()).or_default().push(number);
        Some(blob.value.clone())
    }

    /// The value that the record `referrer` holds.
    pub(super) fn load(&mut self, referrer: &[u8], stored: Stored) -> StepResult<Value> {
        match stored {
            Stored::Inline(Value::Paged(list)) => self.lists.load(referrer, list).map(Value::from),
            Stored::Inline(value) => Ok(value),
            Stored::Blob(number) => self.refer(referrer, number).ok_or(broken("a blob is missing")),
        }
    }

    /// A record is about to be rewritten or deleted.
    pub(super) fn release(&mut self, referrer: &[u8]) {
        self.lists.release(referrer);
        for number in self.referrers.remove(referrer).into_iter().flatten() {
            self.blobs.entry(number).and_modify(|blob| blob.references -= 1);
            self.maybe_unused.push(number);
        }
    }

    /// Deletes the blobs that nothing refers to any more.
    pub(super) fn sweep(&mut self, changes: &mut Vec<Change>) {
        self.lists.sweep(changes);
        for number in self.maybe_unused.drain(..) {
            if self.blobs.get(&number).is_some_and(|blob| blob.references == 0) {
                let value = self.blobs.remove(&number).map(|blob| blob.value).unwrap_or_default();
                self.weight = self.weight.saturating_sub(value.weight());
                let address = shared_identity(&value);
                address.map(|address| self.by_address.remove(&address));
                changes.push(Change::DeletePrefix(key(BLOB, &[number])));
            }
        }
    }
}
