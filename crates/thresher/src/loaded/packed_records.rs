//! Stores a small call tree's records as one.
//!
//! A step changes about five records, and a database spends more on each than on its bytes. A tree
//! that outgrows the limit has its records stored apart from then on.

use thresher_store::{Record, RecordChange};

use crate::error::{ErrorKind, Result};

const KEY: &[u8] = b"*";

/// PostgreSQL keeps a value of this size in its row, uncompressed.
const MOST_BYTES: usize = 1536;

/// What the one record holds, or `None` once they are stored apart. The latest change comes last.
pub(crate) struct PackedRecords(Option<Vec<Record>>);

/// Those of a new call tree.
impl Default for PackedRecords {
    fn default() -> Self {
        Self(Some(Vec::new()))
    }
}

impl PackedRecords {
    /// Turns the records of the store into those of the call tree.
    pub(crate) fn extract(root: u64, records: &mut Vec<Record>) -> Result<Self> {
        let Some((_, body)) = records.iter().find(|(key, _)| key == KEY) else {
            return Ok(Self(None));
        };
        *records = decode(body).filter(|_| records.len() == 1).ok_or_else(|| {
            ErrorKind::Unusable.because(format!("instance {root}: its records are damaged"))
        })?;
        Ok(Self(Some(records.clone())))
    }

    /// Turns changes of the call tree's records into those for the store.
    pub(super) fn apply(&mut self, mut changes: Vec<RecordChange>) -> Vec<RecordChange> {
        let Some(records) = self.0.as_mut().filter(|_| !changes.is_empty()) else { return changes };
        if changes.iter().map(size_of_change).sum::<usize>() <= MOST_BYTES {
            changes.drain(..).for_each(|change| apply(records, change));
            if let Some(body) = encode(records) {
                return vec![RecordChange::Put(KEY.to_vec(), body)];
            }
        }
        let apart = self.0.take().into_iter().flatten();
        let apart = apart.map(|(key, body)| RecordChange::Put(key, body));
        [RecordChange::Delete(KEY.to_vec())].into_iter().chain(apart).chain(changes).collect()
    }
}

/// A call tree's records, from those that a store has of it.
pub fn unpack_records(root: u64, mut records: Vec<Record>) -> Result<Vec<Record>> {
    PackedRecords::extract(root, &mut records).map(|_| records)
}

fn size_of_change(change: &RecordChange) -> usize {
    match change {
        RecordChange::Put(key, body) => key.len() + body.len(),
        RecordChange::Delete(key) | RecordChange::DeletePrefix(key) => key.len(),
    }
}

fn apply(records: &mut Vec<Record>, change: RecordChange) {
    match change {
        RecordChange::Put(key, body) => {
            records.retain(|(other, _)| *other != key);
            records.push((key, body));
        }
        RecordChange::Delete(key) => records.retain(|(other, _)| *other != key),
        RecordChange::DeletePrefix(prefix) => records.retain(|(key, _)| !key.starts_with(&prefix)),
    }
}

/// `None` where they are too large. The latest change comes first, since PostgreSQL does not log
/// the end that a new value has in common with the old.
fn encode(records: &[Record]) -> Option<Vec<u8>> {
    let mut packed = Vec::with_capacity(MOST_BYTES);
    for part in records.iter().rev().flat_map(|(key, body)| [key, body]) {
        packed.extend(u16::try_from(part.len()).ok()?.to_be_bytes());
        packed.extend(part);
    }
    Some(packed).filter(|packed| packed.len() <= MOST_BYTES)
}

fn decode(mut packed: &[u8]) -> Option<Vec<Record>> {
    fn take(packed: &mut &[u8]) -> Option<Vec<u8>> {
        let length = u16::from_be_bytes(packed.split_off(..2)?.try_into().ok()?);
        Some(packed.split_off(..usize::from(length))?.to_vec())
    }
    let mut records = Vec::new();
    while !packed.is_empty() {
        records.push((take(&mut packed)?, take(&mut packed)?));
    }
    records.reverse();
    Some(records)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(key: &[u8], length: usize) -> RecordChange {
        RecordChange::Put(key.to_vec(), vec![7; length])
    }

    #[test]
    fn the_store_yields_the_same_records_before_and_after_they_outgrow_one() {
        let delete = |key: &[u8]| RecordChange::Delete(key.to_vec());
        for growth in [MOST_BYTES / 2, MOST_BYTES * 2] {
            let commits = [
                (vec![put(b"h", 10), put(b"l1", 400), put(b"l2", 0), put(b"x", 20)], 1),
                (vec![RecordChange::DeletePrefix(b"l".to_vec()), put(b"l2", 800), delete(b"x")], 1),
                (vec![], 1),
                (vec![put(b"v", growth), put(b"h", 11)], 3),
                (vec![delete(b"v")], 2),
            ];
            let (mut stored, mut expected) = (Vec::new(), Vec::new());
            let mut packed = PackedRecords::default();
            for (changes, count) in commits {
                changes.iter().for_each(|change| apply(&mut expected, change.clone()));
                packed.apply(changes).into_iter().for_each(|change| apply(&mut stored, change));
                let mut loaded = stored.clone();
                packed = PackedRecords::extract(1, &mut loaded).unwrap();
                assert_eq!((stored.len(), &loaded), (count, &expected));
            }
        }
    }

    #[test]
    fn a_record_that_is_cut_short_is_damaged() {
        let whole = encode(&[(b"h".to_vec(), vec![7; 10])]).unwrap();
        for length in 1..whole.len() {
            let stored = vec![(KEY.to_vec(), whole[..length].to_vec())];
            assert_eq!(unpack_records(1, stored).unwrap_err().kind(), ErrorKind::Unusable);
        }
    }
}
