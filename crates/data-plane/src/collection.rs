//! Shared lists and maps that know their own size.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::{Name, Value};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    pub(crate) weight: u64,
    pub(crate) depth: u32,
    pub(crate) has_function: bool,
    /// Whether a time or a duration is in it, or was before entries were replaced.
    pub(crate) has_time: bool,
}

impl Size {
    pub(crate) const EMPTY: Self =
        Self { weight: 8, depth: 1, has_function: false, has_time: false };

    pub(crate) fn plus(self, key: &str, value: &Value) -> Self {
        let part = value.size();
        Self {
            weight: self.weight.saturating_add(part.weight).saturating_add(key.len() as u64),
            depth: self.depth.max(part.depth.saturating_add(1)),
            has_function: self.has_function || part.has_function,
            has_time: self.has_time || part.has_time,
        }
    }

    fn minus(self, key: &str, value: &Value) -> Self {
        let weight = self.weight.saturating_sub(value.weight()).saturating_sub(key.len() as u64);
        Self { weight, ..self }
    }
}

#[derive(Clone)]
struct Measured<T> {
    entries: Vec<T>,
    size: Size,
}

/// Values in order. A clone shares them; a change copies them only while they are shared.
#[derive(Clone)]
pub struct List(Arc<Measured<Value>>);

impl List {
    /// An empty list.
    pub fn new() -> Self {
        Vec::new().into()
    }

    /// Adds a value at the end.
    pub fn push(&mut self, value: Value) {
        let list = Arc::make_mut(&mut self.0);
        list.size = list.size.plus("", &value);
        list.entries.push(value);
    }

    /// Puts a value at an index, first growing the list with nulls where it is too short.
    pub fn set(&mut self, index: usize, value: Value) {
        while self.len() <= index {
            self.push(Value::Null);
        }
        let list = Arc::make_mut(&mut self.0);
        list.size = list.size.minus("", &list.entries[index]).plus("", &value);
        list.entries[index] = value;
    }

    /// The same number for a list and its clones, and for no other list while they live.
    #[doc(hidden)]
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Whether a clone of it exists.
    #[doc(hidden)]
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    pub(crate) fn size(&self) -> Size {
        self.0.size
    }
}

impl Default for List {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.entries
    }
}

impl From<Vec<Value>> for List {
    fn from(entries: Vec<Value>) -> Self {
        let size = entries.iter().fold(Size::EMPTY, |size, value| size.plus("", value));
        Self(Arc::new(Measured { entries, size }))
    }
}

impl<V: Into<Value>> FromIterator<V> for List {
    fn from_iter<I: IntoIterator<Item = V>>(items: I) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<_>>().into()
    }
}

impl<'a> IntoIterator for &'a List {
    type Item = &'a Value;
    type IntoIter = std::slice::Iter<'a, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

/// Values by name, in the order of their names. Shared like a [`List`].
///
/// It is one sorted block, which suits many small maps. Build a large one with `collect`, since
/// each [`Map::insert`] moves the entries behind it.
#[derive(Clone, Default)]
pub struct Map(Option<Arc<Measured<(Name, Value)>>>);

impl Map {
    /// An empty map, which allocates nothing.
    pub const fn new() -> Self {
        Self(None)
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.entries().len()
    }

    /// Whether it has no entry.
    pub fn is_empty(&self) -> bool {
        self.entries().is_empty()
    }

    /// The value under a name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.position(name).ok().map(|index| &self.entries()[index].1)
    }

    /// The entries, in the order of their names.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Name, &Value)> + ExactSizeIterator {
        self.entries().iter().map(|(name, value)| (name, value))
    }

    /// Sets a name's value.
    pub fn insert(&mut self, name: impl Into<Name>, value: impl Into<Value>) {
        let (name, value) = (name.into(), value.into());
        let position = self.position(&name);
        let empty = || Arc::new(Measured { entries: Vec::new(), size: Size::EMPTY });
        let map = Arc::make_mut(self.0.get_or_insert_with(empty));
        map.size = map.size.plus(&name, &value);
        match position {
            Ok(index) => {
                let old = std::mem::replace(&mut map.entries[index].1, value);
                map.size = map.size.minus(&name, &old);
            }
            Err(index) => map.entries.insert(index, (name, value)),
        }
    }

    /// Takes a name's value out.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let index = self.position(name).ok()?;
        let map = Arc::make_mut(self.0.as_mut()?);
        let (_, value) = map.entries.remove(index);
        map.size = map.size.minus(name, &value);
        Some(value)
    }

    /// The same number for a map and its clones, and for no other non-empty map while they live.
    #[doc(hidden)]
    pub fn identity(&self) -> usize {
        self.0.as_ref().map_or(0, |map| Arc::as_ptr(map).addr())
    }

    /// Whether a clone of it exists.
    #[doc(hidden)]
    pub fn is_shared(&self) -> bool {
        self.0.as_ref().is_some_and(|map| Arc::strong_count(map) > 1)
    }

    pub(crate) fn size(&self) -> Size {
        self.0.as_ref().map_or(Size::EMPTY, |map| map.size)
    }

    fn entries(&self) -> &[(Name, Value)] {
        self.0.as_ref().map_or(&[], |map| &map.entries)
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.entries().binary_search_by(|(key, _)| key.as_str().cmp(name))
    }
}

/// Of entries with one name, the last stays.
impl From<Vec<(Name, Value)>> for Map {
    fn from(mut entries: Vec<(Name, Value)>) -> Self {
        if entries.is_empty() {
            return Self::new();
        }
        entries.sort_by(|left, right| left.0.cmp(&right.0));
        entries.dedup_by(|later, kept| {
            let repeated = later.0 == kept.0;
            if repeated {
                std::mem::swap(later, kept);
            }
            repeated
        });
        entries.shrink_to_fit();
        let size = entries.iter().fold(Size::EMPTY, |size, (key, value)| size.plus(key, value));
        Self(Some(Arc::new(Measured { entries, size })))
    }
}

impl<K: Into<Name>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value.into()));
        entries.collect::<Vec<_>>().into()
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity() || self.entries() == other.entries()
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
