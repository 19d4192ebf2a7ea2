//! Histories and models repeat their names, so they are stored as LZ4 blocks.

use std::fmt;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use thresher_runtime::Fact;

use super::{decode, encode};
use crate::error::{Error, ErrorKind, Result};

/// No block grows by more than this factor, so a length beyond it is damage.
const GREATEST_RATIO: usize = 255;

pub(crate) fn compress(bytes: &[u8]) -> Vec<u8> {
    lz4_flex::block::compress_prepend_size(bytes)
}

/// LZ4 refers back no further than 64 KiB. So each part of this length is compressed against the
/// same part of the base, with a margin on both sides for what has moved.
const PART: usize = 32 << 10;
const MARGIN: usize = (16 << 10) - 1;

fn window(base: &[u8], part: usize) -> &[u8] {
    let end = base.len().min((part + 1) * PART + MARGIN);
    &base[end.saturating_sub(PART + 2 * MARGIN)..end]
}

/// Blocks that refer to `base` for what the two have in common, each after its length.
pub(crate) fn compress_against(base: &[u8], bytes: &[u8]) -> Vec<u8> {
    let mut blocks = Vec::new();
    for (number, part) in bytes.chunks(PART).enumerate() {
        let block = lz4_flex::block::compress_prepend_size_with_dict(part, window(base, number));
        blocks.extend((block.len() as u32).to_le_bytes().into_iter().chain(block));
    }
    blocks
}

/// The length that a block says it has once it is decompressed.
fn decompressed_length(block: &[u8]) -> usize {
    lz4_flex::block::uncompressed_size(block).map_or(0, |(length, _)| length)
}

pub(crate) fn decompress(block: &[u8]) -> Result<Vec<u8>> {
    decompress_block(&[], block)
}

pub(crate) fn decompress_against(base: &[u8], mut blocks: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some((length, rest)) = blocks.split_first_chunk() {
        let block;
        (block, blocks) =
            rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or_else(damaged)?;
        bytes.extend(decompress_block(window(base, bytes.len() / PART), block)?);
    }
    Ok(bytes)
}

fn decompress_block(dictionary: &[u8], block: &[u8]) -> Result<Vec<u8>> {
    let is_plausible = decompressed_length(block) <= block.len().saturating_mul(GREATEST_RATIO);
    let read = || lz4_flex::block::decompress_size_prepended_with_dict(block, dictionary).ok();
    is_plausible.then(read).flatten().ok_or_else(damaged)
}

fn damaged() -> Error {
    ErrorKind::Unusable.because("a compressed block is damaged")
}

/// The facts of one row of history. Format 1 stored them as they are.
pub(crate) struct StoredFacts(pub(crate) Vec<Fact>);

impl Serialize for StoredFacts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let encoded = encode(&self.0).map_err(serde::ser::Error::custom)?;
        serializer.serialize_bytes(&compress(&encoded))
    }
}

impl<'de> Deserialize<'de> for StoredFacts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FactsVisitor).map(Self)
    }
}

struct FactsVisitor;

impl<'de> Visitor<'de> for FactsVisitor {
    type Value = Vec<Fact>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("facts")
    }

    fn visit_bytes<E: de::Error>(self, block: &[u8]) -> Result<Vec<Fact>, E> {
        decompress(block).and_then(|it| decode(&it, || "its content".to_owned())).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, facts: A) -> Result<Vec<Fact>, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(facts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_takes_little_beside_one_that_it_mostly_repeats() {
        let line = |n: u64| format!("<task id='{:x}'/>\n", n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let base: String = (0..10_000).map(line).collect();
        let changed = base.replacen(&line(7), "", 1).replacen(&line(9000), "<new/><new/>", 1);
        let blocks = compress_against(base.as_bytes(), changed.as_bytes());
        assert!(blocks.len() < compress(changed.as_bytes()).len() / 10, "{}", blocks.len());
        assert_eq!(decompress_against(base.as_bytes(), &blocks).unwrap(), changed.as_bytes());
    }

    #[test]
    fn a_block_that_claims_gigabytes_is_damaged() {
        let mut block = compress(&[7; 1000]);
        assert_eq!(decompress(&block).unwrap(), [7; 1000]);
        block[3] = 0xff;
        assert_eq!(decompress(&block).unwrap_err().kind(), ErrorKind::Unusable);
    }
}
