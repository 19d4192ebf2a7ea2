//! The bytes of a deployed file, which stay compressed until somebody asks for them.
//!
//! A new version mostly repeats an earlier one, and is then compressed against that. So the
//! thousandth version costs the store, and each start, little more than what was changed.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use thresher_runtime::DefinitionId;

use super::Definition;
use crate::tables::{compress, compress_against, decompress, decompress_against};

#[derive(Debug)]
pub(super) struct Content {
    stored: Vec<u8>,
    is_compressed: bool,
    base: Option<Base>,
    kept: OnceLock<Vec<u8>>,
}

/// A definition with its content.
pub(super) type Base = (DefinitionId, Arc<Content>);

impl Content {
    pub(super) fn new(stored: Vec<u8>, is_compressed: bool, base: Option<Base>) -> Self {
        Self { stored, is_compressed, base, kept: OnceLock::new() }
    }

    /// Compresses the file that follows `previous`. Also returns its base, if one pays.
    pub(super) fn compress(
        bytes: &[u8],
        previous: Option<&Definition>,
    ) -> (Vec<u8>, Option<DefinitionId>) {
        let alone = compress(bytes);
        let Some(Definition { id, source, .. }) = previous else { return (alone, None) };
        let content = &source.content;
        let (id, base) = content.base.as_ref().map_or((id, content), |(id, base)| (id, base));
        let against = compress_against(&base.read(), bytes);
        if against.len() < alone.len() / 2 { (against, Some(*id)) } else { (alone, None) }
    }

    /// Damaged content is empty, and so yields no process.
    pub(super) fn read(&self) -> Cow<'_, [u8]> {
        if !self.is_compressed {
            return Cow::Borrowed(&self.stored);
        }
        let bytes = match &self.base {
            Some((_, base)) => decompress_against(&base.read(), &self.stored),
            None => decompress(&self.stored),
        };
        bytes.inspect_err(|error| tracing::error!("{error}")).unwrap_or_default().into()
    }

    pub(super) fn keep(&self) -> &[u8] {
        if self.is_compressed {
            self.kept.get_or_init(|| self.read().into_owned())
        } else {
            &self.stored
        }
    }
}
