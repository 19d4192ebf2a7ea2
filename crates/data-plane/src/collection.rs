//! Shared lists and maps that know their own size.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use either::Either;

use crate::{Name, Value};

/// What is known of a list or a map without walking it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Size {
    pub weight: u64,
    pub depth: u32,
    #[serde(skip)]
    pub has_function: bool,
    #[serde(skip)]
    pub(crate) has_pages: bool,
    /// Whether a time or a duration is in it, or was before entries were replaced.
    pub(crate) has_time: bool,
}

impl Default for Size {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Size {
    pub(crate) const EMPTY: Self =
        Self { weight: 8, depth: 1, has_function: false, has_pages: false, has_time: false };

    #[must_use]
    #[inline]
    pub fn plus(self, key: &str, value: &Value) -> Self {
        let part = value.size();
        Self {
            weight: self.weight.saturating_add(part.weight).saturating_add(key.len() as u64),
            depth: self.depth.max(part.depth.saturating_add(1)),
            has_function: self.has_function || part.has_function,
            has_pages: self.has_pages || part.has_pages,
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
    entries: T,
    size: Size,
}

/// Values in order. A clone shares them; a change copies them only while they are shared.
#[derive(Clone)]
pub struct List(Arc<Measured<Vec<Value>>>);

impl List {
    /// An empty list.
    pub fn new() -> Self {
        Vec::new().into()
    }

    /// Adds a value at the end.
    #[inline]
    pub fn push(&mut self, value: Value) {
        let list = Arc::make_mut(&mut self.0);
        list.size = list.size.plus("", &value);
        list.entries.push(value);
    }

    /// Puts a value at an index, first growing the list with nulls where it is too short.
    pub fn set(&mut self, index: usize, value: Value) {
        while self.len() < index {
            self.push(Value::Null);
        }
        if index == self.len() {
            return self.push(value);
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

    #[inline]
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

    #[inline]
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
#[derive(Clone, Default)]
pub struct Map(Option<Arc<Measured<Entries>>>);

/// One sorted block suits many small maps. A large one that is changed becomes a tree, so that an
/// insertion does not move the entries behind it.
#[derive(Clone)]
enum Entries {
    Sorted(Vec<(Name, Value)>),
    Tree(BTreeMap<Name, Value>),
}

static NO_ENTRIES: Entries = Entries::Sorted(Vec::new());
const MOST_MOVED_ENTRIES: usize = 256;

#[inline]
fn position(entries: &[(Name, Value)], name: &str) -> Result<usize, usize> {
    entries.binary_search_by(|(key, _)| key.as_str().cmp(name))
}

/// The index of a name among sorted entries. Most unequal names differ in length, so among a few it
/// is quicker to test each for equality than to order them.
#[inline]
pub(crate) fn find_by_name<T>(
    entries: &[T],
    name: &str,
    name_of: impl Fn(&T) -> &Name,
) -> Option<usize> {
    const FEW: usize = 8;
    if entries.len() <= FEW {
        return entries.iter().position(|entry| name_of(entry) == name);
    }
    entries.binary_search_by(|entry| name_of(entry).as_str().cmp(name)).ok()
}

impl Map {
    /// An empty map, which allocates nothing.
    pub const fn new() -> Self {
        Self(None)
    }

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.iter().len()
    }

    /// Whether it has no entry.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none() || self.len() == 0
    }

    /// The value under a name.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Value> {
        match self.entries() {
            Entries::Sorted(entries) => {
                find_by_name(entries, name, |it| &it.0).map(|index| &entries[index].1)
            }
            Entries::Tree(entries) => entries.get(name),
        }
    }

    /// The entries, in the order of their names.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Name, &Value)> + ExactSizeIterator {
        match self.entries() {
            Entries::Sorted(entries) => Either::Left(entries.iter().map(|(name, it)| (name, it))),
            Entries::Tree(entries) => Either::Right(entries.iter()),
        }
    }

    /// Sets a name's value.
    pub fn insert(&mut self, name: impl Into<Name>, value: impl Into<Value>) {
        let (name, value) = (name.into(), value.into());
        let empty = || Arc::new(Measured { entries: NO_ENTRIES.clone(), size: Size::EMPTY });
        let map = Arc::make_mut(self.0.get_or_insert_with(empty));
        map.size = map.size.plus(&name, &value);
        if let Entries::Sorted(entries) = &mut map.entries
            && entries.len() > MOST_MOVED_ENTRIES
        {
            map.entries = Entries::Tree(std::mem::take(entries).into_iter().collect());
        }
        let replaced = match &mut map.entries {
            Entries::Tree(entries) => entries.insert(name.clone(), value),
            Entries::Sorted(entries) => match position(entries, &name) {
                Ok(index) => Some(std::mem::replace(&mut entries[index].1, value)),
                Err(index) => return entries.insert(index, (name, value)),
            },
        };
        map.size = replaced.map_or(map.size, |old| map.size.minus(&name, &old));
    }

    /// Takes a name's value out.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.get(name)?;
        let map = Arc::make_mut(self.0.as_mut()?);
        let value = match &mut map.entries {
            Entries::Sorted(entries) => entries.remove(position(entries, name).ok()?).1,
            Entries::Tree(entries) => entries.remove(name)?,
        };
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

    #[inline]
    pub(crate) fn size(&self) -> Size {
        self.0.as_ref().map_or(Size::EMPTY, |map| map.size)
    }

    #[inline]
    fn entries(&self) -> &Entries {
        self.0.as_ref().map_or(&NO_ENTRIES, |map| &map.entries)
    }
}

/// Of entries with one name, the last stays.
impl From<Vec<(Name, Value)>> for Map {
    fn from(mut entries: Vec<(Name, Value)>) -> Self {
        if entries.is_empty() {
            return Self::new();
        }
        if !entries.is_sorted_by(|left, right| left.0 < right.0) {
            entries.sort_by(|left, right| left.0.cmp(&right.0));
            entries.dedup_by(|later, kept| {
                let repeated = later.0 == kept.0;
                if repeated {
                    std::mem::swap(later, kept);
                }
                repeated
            });
        }
        entries.shrink_to_fit();
        let size = entries.iter().fold(Size::EMPTY, |size, (key, value)| size.plus(key, value));
        Self(Some(Arc::new(Measured { entries: Entries::Sorted(entries), size })))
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
        self.identity() == other.identity() || self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
