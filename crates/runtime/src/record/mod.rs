//! An instance as small keyed records, so that a step writes only what it changed.
//!
//! A key is one letter for the kind, and then numbers in big-endian order. A body is MessagePack
//! with named fields, and then the CRC-32 of the key and those bytes, in big-endian order.
//!
//! | key | body |
//! |---|---|
//! | `b` blob, part | a part of a large value, which any number of records refer to |
//! | `h` | the format's version, the counters, the root's nonce, and how many records there are |
//! | `l` token, part | results that were staged together |
//! | `n` id | the nonce of the ids from this one on |
//! | `o` instance, node, ordinal | who holds or answered an iteration |
//! | `p` owner, number | a paged list that records or rows refer to |
//! | `v` name | a variable of the root's process scope |
//! | `x` id | an execution, with its frame |

mod blob;
mod lists;
mod restore;
mod save;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use thresher_data_plane::{Hold, Mark, Name};

pub(crate) use self::blob::Blobs;
use self::blob::Stored;
pub use self::restore::RestoreError;
pub(crate) use self::restore::restore;
pub(crate) use self::save::changes;
use crate::machine::prelude::*;

const VERSION: u32 = 2;

const BLOB: u8 = b'b';
const HEADER: u8 = b'h';
const LOG: u8 = b'l';
const NONCE: u8 = b'n';
const OWNER: u8 = b'o';
const LIST: u8 = b'p';
const VARIABLE: u8 = b'v';
const EXECUTION: u8 = b'x';

/// A change of an instance's records. Those of one slice must be applied in order, all or none.
///
/// It is closed: a host that ignored a kind of change would lose state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Writes the bytes under the key.
    Put(Vec<u8>, Vec<u8>),
    /// Deletes the record with this key, if there is one.
    Delete(Vec<u8>),
    /// Deletes every record whose key starts with this.
    DeletePrefix(Vec<u8>),
}

fn key(kind: u8, numbers: &[u64]) -> Vec<u8> {
    std::iter::once(kind).chain(numbers.iter().flat_map(|number| number.to_be_bytes())).collect()
}

fn encode(body: &impl Serialize) -> StepResult<Vec<u8>> {
    rmp_serde::to_vec_named(body)
        .or_else(|error| failed(format!("cannot encode a record: {error}")))
}

fn checksum(key: &[u8], body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(body);
    hasher.finalize().to_be_bytes()
}

fn put(key: Vec<u8>, mut body: Vec<u8>) -> Change {
    body.extend(checksum(&key, &body));
    Change::Put(key, body)
}

/// How many executions, variables and owners there are. Nothing else would miss a lost one.
fn record_counts(cx: ReadContext) -> [u64; 3] {
    let variables = cx.tree.find(Id::ROOT).map_or(0, |root| root.frame.slots().len());
    [cx.tree.len(), variables as u64, cx.indexes.activations.owners.len() as u64]
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    next_id: Id,
    step: u64,
    #[serde(rename = "census")]
    record_counts: [u64; 3],
    #[serde(default, skip_serializing_if = "is_default")]
    nonce: u64,
    /// How many records of later nonces there are.
    #[serde(default, skip_serializing_if = "is_default")]
    later_nonces: u64,
    /// The number of the last paged list that it has made.
    #[serde(default, skip_serializing_if = "is_default")]
    lists: u64,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    delegated: BTreeSet<Name>,
}

#[derive(Serialize, Deserialize)]
struct SlotRecord(Name, Option<Stored>, Hold, Option<Mark>);

/// `E` is an execution when it is read, and a reference to one when it is written.
#[derive(Serialize, Deserialize)]
struct ExecutionRecord<E> {
    of: E,
    /// Without the slots that an iteration has from its start, unless they have changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    slots: Vec<SlotRecord>,
    #[serde(rename = "carried", default, skip_serializing_if = "Vec::is_empty")]
    payload: Vec<(Name, Stored)>,
}
