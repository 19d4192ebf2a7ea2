//! Where the items of paged lists are.

use serde::{Deserialize, Serialize};

use super::PagedList;
use crate::{List, Value};

/// What a store knows a list's pages by.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ListId {
    /// The number of the root instance that made it, or else one that no instance has.
    pub owner: u64,
    pub number: u64,
}

/// When lists are paged, and how.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageSizes {
    /// The items in a page.
    pub page: u64,
    /// The most items that a list has in memory.
    pub resident: u64,
}

impl PageSizes {
    /// The most that a list weighs in memory.
    const RESIDENT_WEIGHT: u64 = 4 << 20;

    /// Once a list is known to be long, it is written in fewer commits: this many times as many
    /// items at once.
    const WRITE_LENGTH_FACTOR: u64 = 4;

    /// Whether so many items of a long list are enough for one commit.
    #[inline]
    pub fn fills_a_write(self, length: u64, weight: u64) -> bool {
        self.is_long(length.div_ceil(Self::WRITE_LENGTH_FACTOR), weight)
            || weight > Self::RESIDENT_WEIGHT
    }

    #[inline]
    pub fn is_long(self, length: u64, weight: u64) -> bool {
        length > self.resident || (weight > Self::RESIDENT_WEIGHT && length > 1)
    }
}

impl Default for PageSizes {
    fn default() -> Self {
        Self { page: 1024, resident: 16_384 }
    }
}

/// Why pages were not read or written.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PageError {
    /// The host will have the work done again.
    #[error("the store cannot be asked now")]
    Later,
    /// Trying again will not help.
    #[error("{0}")]
    Unusable(String),
}

impl PageError {
    pub fn missing(index: u64) -> Self {
        Self::Unusable(format!("item {index} of a list is missing from the store"))
    }
}

/// The host's access to pages. Its methods may block.
#[doc(hidden)]
pub trait PageStore {
    fn sizes(&self) -> PageSizes;

    /// Consecutive items that include the one at `index`, after the index of their first.
    fn read(&self, list: &PagedList, index: u64) -> Result<(u64, List), PageError>;

    fn read_item(&self, list: &PagedList, index: u64) -> Result<Value, PageError> {
        let (first, items) = self.read(list, index)?;
        let item = items.get(index.wrapping_sub(first) as usize);
        item.cloned().ok_or_else(|| PageError::missing(index))
    }

    /// Stores items from the index `first` on, of a new list or of one that is being written.
    /// `None` where it takes none, so that they must stay in memory.
    fn write(
        &self,
        list: Option<ListId>,
        first: u64,
        items: &List,
    ) -> Result<Option<ListId>, PageError>;
}
