//! Histories and models repeat their names, so they are stored as LZ4 blocks.

use std::fmt;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use thresher_runtime::Fact;

use super::{decode, encode};
use crate::error::{ErrorKind, Result};

/// No block grows by more than this factor, so a length beyond it is damage.
const GREATEST_RATIO: usize = 255;

pub(crate) fn compress(bytes: &[u8]) -> Vec<u8> {
    lz4_flex::block::compress_prepend_size(bytes)
}

/// A block that refers to `base` for what the two have in common.
pub(crate) fn compress_against(base: &[u8], bytes: &[u8]) -> Vec<u8> {
    lz4_flex::block::compress_prepend_size_with_dict(bytes, base)
}

/// The length that a block says it has once it is decompressed.
fn decompressed_length(block: &[u8]) -> usize {
    lz4_flex::block::uncompressed_size(block).map_or(0, |(length, _)| length)
}

pub(crate) fn decompress(block: &[u8]) -> Result<Vec<u8>> {
    decompress_against(&[], block)
}

pub(crate) fn decompress_against(base: &[u8], block: &[u8]) -> Result<Vec<u8>> {
    let is_plausible = decompressed_length(block) <= block.len().saturating_mul(GREATEST_RATIO);
    let read = || lz4_flex::block::decompress_size_prepended_with_dict(block, base).ok();
    let bytes = is_plausible.then(read).flatten();
    bytes.ok_or_else(|| ErrorKind::Unusable.because("a compressed block is damaged"))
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
    fn a_block_that_claims_gigabytes_is_damaged() {
        let mut block = compress(&[7; 1000]);
        assert_eq!(decompress(&block).unwrap(), [7; 1000]);
        block[3] = 0xff;
        assert_eq!(decompress(&block).unwrap_err().kind(), ErrorKind::Unusable);
    }
}
