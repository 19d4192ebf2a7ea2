//! Format 1 had no kind for bytes, files, ranges and serialized objects, and stored them as maps.
//!
//! What is damaged is left as it is, to be reported when it is read.

use std::ops::Bound;

use rmpv::Value as Node;
use thresher_data_plane::{Bytes, File, Map, Name, Range, Typed, Value};
use thresher_store::{Record, RecordChange};

use crate::tables::{decode, encode};

const TYPE_KEY: &str = "$type";
const RANGE_KEY: &str = "start included";

/// A large value's parts have this letter, its number and their own in their keys.
const BLOB: u8 = b'b';
const BLOB_PREFIX: usize = 9;
const BLOB_PART_BYTES: usize = 1 << 18;

pub(super) fn rewrite_records(records: &[Record]) -> Vec<RecordChange> {
    let is_blob = |key: &[u8]| key.first() == Some(&BLOB) && key.len() > BLOB_PREFIX;
    let are_parts = |(one, _): &Record, (next, _): &Record| {
        is_blob(one) && next.starts_with(&one[..BLOB_PREFIX])
    };
    let mut changes = Vec::new();
    for parts in records.chunk_by(are_parts) {
        let contents: Option<Vec<_>> = parts.iter().map(checked_content).collect();
        let rewritten = contents.and_then(|contents| rewrite_body(&contents.concat()));
        match (parts, rewritten) {
            ([(key, _), ..], Some(body)) if is_blob(key) => {
                let prefix = &key[..BLOB_PREFIX];
                changes.push(RecordChange::DeletePrefix(prefix.to_vec()));
                let parts = (0_u64..).zip(body.chunks(BLOB_PART_BYTES));
                changes
                    .extend(parts.map(|(n, part)| put([prefix, &n.to_be_bytes()].concat(), part)));
            }
            ([(key, _), ..], Some(body)) => changes.push(put(key.clone(), &body)),
            _ => {}
        }
    }
    changes
}

fn checksum(key: &[u8], content: &[u8]) -> [u8; 4] {
    crc32fast::hash(&[key, content].concat()).to_be_bytes()
}

fn checked_content((key, body): &Record) -> Option<&[u8]> {
    let (content, sum) = body.split_last_chunk()?;
    (*sum == checksum(key, content)).then_some(content)
}

fn put(key: Vec<u8>, content: &[u8]) -> RecordChange {
    let body = [content, &checksum(&key, content)].concat();
    RecordChange::Put(key, body)
}

/// `None` where it has no such map.
pub(super) fn rewrite_body(mut body: &[u8]) -> Option<Vec<u8>> {
    let has = |key: &str| body.windows(key.len()).any(|bytes| bytes == key.as_bytes());
    if !has(TYPE_KEY) && !has(RANGE_KEY) {
        return None;
    }
    let mut node = rmpv::decode::read_value(&mut body).ok()?;
    rewrite_node(&mut node).then(|| bytes_of(&node))?
}

fn bytes_of(node: &Node) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, node).ok().map(|()| bytes)
}

/// Returns whether anything has changed.
fn rewrite_node(node: &mut Node) -> bool {
    let children: Vec<_> = match node {
        Node::Array(items) => items.iter_mut().collect(),
        Node::Map(entries) => entries.iter_mut().map(|(_, value)| value).collect(),
        _ => return false,
    };
    let has_changed = children.into_iter().map(rewrite_node).fold(false, |any, it| any | it);
    let converted = || {
        let mut keys = node.as_map()?.iter().filter_map(|(key, _)| key.as_str());
        keys.find(|key| [TYPE_KEY, RANGE_KEY].contains(key))?;
        let map: Map = decode(&bytes_of(node)?, String::new).ok()?;
        let value = range(&map).or_else(|| typed(&map))?;
        rmpv::decode::read_value(&mut &encode(&value).ok()?[..]).ok()
    };
    converted().map(|converted| *node = converted).is_some() || has_changed
}

fn range(map: &Map) -> Option<Value> {
    let bound = |end: &str| {
        let value = map.get(end).filter(|_| map.len() == 4)?.clone();
        Some(match map.get(&format!("{end} included"))?.as_bool()? {
            _ if value.is_null() => Bound::Unbounded,
            true => Bound::Included(value),
            false => Bound::Excluded(value),
        })
    };
    Some(Range::new(bound("start")?, bound("end")?).into())
}

fn typed(map: &Map) -> Option<Value> {
    let text = |key| map.get(key).and_then(Value::as_str).map(Name::from);
    let has_only =
        |keys: &[&str]| map.iter().all(|(key, _)| key == TYPE_KEY || keys.contains(&&**key));
    let content = || {
        let base64 =
            text("base64").filter(|_| has_only(&["base64", "filename", "mimeType", "encoding"]));
        Bytes::from_base64(&base64?)
    };
    match text(TYPE_KEY)?.as_str() {
        "Bytes" => Some(content()?.into()),
        "File" => {
            let file = File::new(text("filename").unwrap_or_default(), content()?);
            Some(file.with_media_type(text("mimeType")).with_encoding(text("encoding")).into())
        }
        "Object" if has_only(&["text", "objectTypeName", "serializationDataFormat"]) => {
            let mut info = map.clone();
            info.remove(TYPE_KEY);
            let serialized = info.remove("text")?;
            Some(Typed::new("Object", info, serialized).into())
        }
        _ => None,
    }
}
