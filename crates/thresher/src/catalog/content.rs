//! The bytes of a deployed file, which stay compressed until somebody asks for them.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::tables::{decompress, decompressed_length};

#[derive(Debug)]
pub(super) struct Content {
    stored: Vec<u8>,
    is_compressed: bool,
    kept: OnceLock<Vec<u8>>,
}

impl Content {
    pub(super) fn new(stored: Vec<u8>, is_compressed: bool) -> Self {
        Self { stored, is_compressed, kept: OnceLock::new() }
    }

    pub(super) fn len(&self) -> usize {
        if self.is_compressed { decompressed_length(&self.stored) } else { self.stored.len() }
    }

    /// Damaged content is empty, and so yields no process.
    pub(super) fn read(&self) -> Cow<'_, [u8]> {
        match self.is_compressed {
            true => {
                let bytes =
                    decompress(&self.stored).inspect_err(|error| tracing::error!("{error}"));
                bytes.unwrap_or_default().into()
            }
            false => Cow::Borrowed(&self.stored),
        }
    }

    pub(super) fn keep(&self) -> &[u8] {
        if self.is_compressed {
            self.kept.get_or_init(|| self.read().into_owned())
        } else {
            &self.stored
        }
    }
}
