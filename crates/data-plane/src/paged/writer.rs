//! Making a list of unknown length without holding it.

use super::{ListId, PageError, PageSizes, PageStore, PagedList};
use crate::collection::Size;
use crate::{List, Value};

/// The items of a new list that are not written yet. It does no writing itself.
#[doc(hidden)]
#[derive(Debug)]
pub struct ListBuffer {
    sizes: PageSizes,
    id: Option<ListId>,
    written: u64,
    items: List,
    size: Size,
}

impl ListBuffer {
    pub fn new(sizes: PageSizes) -> Self {
        Self { sizes, id: None, written: 0, items: List::new(), size: Size::EMPTY }
    }

    /// Returns whether it is time to write.
    #[inline]
    pub fn push(&mut self, item: Value) -> bool {
        self.size = self.size.plus("", &item);
        self.items.push(item);
        let (length, weight) = (self.items.len() as u64, self.items.size().weight);
        match self.id {
            Some(_) => self.sizes.fills_a_write(length, weight),
            None => self.sizes.is_long(length, weight),
        }
    }

    pub fn count(&self) -> u64 {
        self.written + self.items.len() as u64
    }

    /// The list's id if it has one, the index of the first item that it holds, and those items.
    pub fn unwritten(&self) -> (Option<ListId>, u64, &[Value]) {
        (self.id, self.written, &self.items)
    }

    pub fn mark_written(&mut self, id: ListId) {
        self.id = Some(id);
        self.written += std::mem::take(&mut self.items).len() as u64;
    }

    /// Whether items must be written before it can be finished.
    pub fn needs_last_write(&self) -> bool {
        self.id.is_some() && !self.items.is_empty()
    }

    /// A list that was never written is an ordinary one.
    pub fn finish(self) -> Value {
        match self.id {
            None => self.items.into(),
            id => PagedList::new(id, self.sizes.page, false, self.written, self.size).into(),
        }
    }
}

/// A [`ListBuffer`] that writes to a store, if it has one that takes pages.
#[doc(hidden)]
pub struct ListWriter<'a> {
    buffer: ListBuffer,
    store: Option<&'a dyn PageStore>,
}

impl<'a> ListWriter<'a> {
    pub fn new(store: Option<&'a dyn PageStore>) -> Self {
        Self { buffer: ListBuffer::new(store.map(PageStore::sizes).unwrap_or_default()), store }
    }

    /// The items that are in memory.
    pub fn held(&self) -> &List {
        &self.buffer.items
    }

    pub fn count(&self) -> u64 {
        self.buffer.count()
    }

    pub fn push(&mut self, item: Value) -> Result<(), PageError> {
        if self.buffer.push(item) { self.write() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Value, PageError> {
        if self.buffer.needs_last_write() {
            self.write()?;
        }
        Ok(self.buffer.finish())
    }

    fn write(&mut self) -> Result<(), PageError> {
        let Some(store) = self.store else { return Ok(()) };
        let ListBuffer { id, written, items, .. } = &self.buffer;
        match store.write(*id, *written, items)? {
            Some(id) => self.buffer.mark_written(id),
            None => self.store = None,
        }
        Ok(())
    }
}
