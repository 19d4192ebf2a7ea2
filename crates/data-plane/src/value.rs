use std::fmt;
use std::hash::{Hash, Hasher};

use crate::collection::Size;
use crate::{
    Bytes, Duration, File, Function, List, Map, Name, Number, PagedList, Range, Time, Typed,
};

/// How deeply lists and maps may nest. The bound keeps every walk of a value off the stack's end.
pub const MAX_DEPTH: u32 = 100;

/// The largest [`Value::weight`] of a variable: about four gigabytes once written out.
pub const MAX_WEIGHT: u64 = 1 << 32;

/// What a variable holds. The set of kinds is closed, so a match needs no wildcard.
///
/// A [`Value::Typed`] stands for the value inside it. The `as_*` methods and equality see through
/// it; match on [`Value::plain`] to do the same.
///
/// In JSON a time or a duration is its ISO 8601 text; binary formats keep the kind.
// With a tag of one byte, values are moved in misaligned pieces, which stalls the processor.
#[derive(Clone, Debug, Default)]
#[repr(u64)]
pub enum Value {
    /// No value.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// An exact number.
    Number(Number),
    /// Text.
    Text(Name),
    /// An instant, a date or a time of day.
    Time(Time),
    /// A length of time.
    Duration(Duration),
    /// Values in order.
    List(List),
    /// Values in order that are in a store. The engine's calls give one only where they say so.
    Paged(PagedList),
    /// Values by name.
    Map(Map),
    /// Bytes.
    Bytes(Bytes),
    /// Bytes with a name.
    File(File),
    /// The values between two ends.
    Range(Range),
    /// Another value, with the type that a client declared for it.
    Typed(Typed),
    /// A function of FEEL, while an expression is at work. No variable holds one.
    Function(Function),
}

// A million items are a million values.
const _: () = assert!(size_of::<Value>() <= 32);

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self.plain(), other.plain()) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::Number(left), Self::Number(right)) => left == right,
            (Self::Text(left), Self::Text(right)) => left == right,
            (Self::Time(left), Self::Time(right)) => left == right,
            (Self::Duration(left), Self::Duration(right)) => left == right,
            (Self::List(left), Self::List(right)) => left == right,
            (Self::Paged(left), Self::Paged(right)) => left == right,
            (Self::Map(left), Self::Map(right)) => left == right,
            (Self::Bytes(left), Self::Bytes(right)) => left == right,
            (Self::File(left), Self::File(right)) => left == right,
            (Self::Range(left), Self::Range(right)) => left == right,
            (Self::Function(left), Self::Function(right)) => left == right,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self.plain()).hash(state);
        match self.plain() {
            Self::Null | Self::Typed(_) | Self::Function(_) | Self::Paged(_) => {}
            Self::Bool(truth) => truth.hash(state),
            Self::Number(number) => number.hash(state),
            Self::Text(text) => text.hash(state),
            Self::Time(time) => time.hash(state),
            Self::Duration(duration) => duration.hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::File(file) => file.hash(state),
            Self::Range(range) => Self::from(range.properties()).hash(state),
            Self::List(items) => {
                items.len().hash(state);
                items.iter().for_each(|item| item.hash(state));
            }
            Self::Map(map) => {
                map.len().hash(state);
                map.iter().for_each(|(key, item)| (key, item).hash(state));
            }
        }
    }
}

/// A value is past [`MAX_DEPTH`] or [`MAX_WEIGHT`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ValueTooLarge {
    /// It nests too deeply.
    #[error("the value nests deeper than the limit of {MAX_DEPTH} levels")]
    Deep,
    /// It would take too many bytes.
    #[error("the value is larger than the limit of {MAX_WEIGHT} bytes")]
    Heavy,
}

impl Value {
    /// The kind of value with its article, for messages: "a list", "text".
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) => "text",
            Self::Time(_) => "a time",
            Self::Duration(_) => "a duration",
            Self::List(_) | Self::Paged(_) => "a list",
            Self::Map(_) => "a map",
            Self::Bytes(_) => "bytes",
            Self::File(_) => "a file",
            Self::Range(_) => "a range",
            Self::Typed(typed) => typed.value().kind(),
            Self::Function(_) => "a function",
        }
    }

    /// The value without a declared type. It is never a [`Value::Typed`].
    #[inline]
    pub fn plain(&self) -> &Self {
        if let Self::Typed(typed) = self { typed.value() } else { self }
    }

    /// The value without a declared type.
    #[inline]
    #[must_use]
    pub fn into_plain(self) -> Self {
        if let Self::Typed(typed) = self { typed.value().clone() } else { self }
    }

    /// Its declared type, if it has one.
    pub fn as_typed(&self) -> Option<&Typed> {
        if let Self::Typed(typed) = self { Some(typed) } else { None }
    }

    /// Whether this is [`Value::Null`].
    pub fn is_null(&self) -> bool {
        matches!(self.plain(), Self::Null)
    }

    /// The boolean, if it is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(truth) = self.plain() { Some(*truth) } else { None }
    }

    /// The number, if it is one.
    pub fn as_number(&self) -> Option<Number> {
        if let Self::Number(number) = self.plain() { Some(*number) } else { None }
    }

    /// The whole number, if it is one.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    /// The text, if it is text.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self.plain() { Some(text) } else { None }
    }

    /// The time, if it is one.
    pub fn as_time(&self) -> Option<Time> {
        if let Self::Time(time) = self.plain() { Some(*time) } else { None }
    }

    /// The duration, if it is one.
    pub fn as_duration(&self) -> Option<Duration> {
        if let Self::Duration(duration) = self.plain() { Some(*duration) } else { None }
    }

    /// The bytes, if it is bytes or a file.
    pub fn as_bytes(&self) -> Option<&Bytes> {
        match self.plain() {
            Self::Bytes(bytes) => Some(bytes),
            Self::File(file) => Some(file.content()),
            _ => None,
        }
    }

    /// The list, if it is one.
    #[inline]
    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self.plain() { Some(list) } else { None }
    }

    /// The length of a list, paged or not.
    pub fn list_length(&self) -> Option<u64> {
        match self.plain() {
            Self::List(list) => Some(list.len() as u64),
            Self::Paged(list) => Some(list.len()),
            _ => None,
        }
    }

    /// The map, if it is one.
    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self.plain() { Some(map) } else { None }
    }

    /// The value under a path of map keys.
    pub fn at(&self, path: &[Name]) -> Option<&Value> {
        path.iter().try_fold(self, |value, key| value.as_map()?.get(key))
    }

    /// Roughly the bytes that the value takes written out. Known without walking it.
    #[inline]
    pub fn weight(&self) -> u64 {
        self.size().weight
    }

    /// The levels of lists and maps in it, or an upper bound after entries were replaced.
    #[inline]
    pub fn depth(&self) -> u32 {
        self.size().depth
    }

    /// Whether a function is in it, or was before entries were replaced.
    #[doc(hidden)]
    pub fn has_function(&self) -> bool {
        self.size().has_function
    }

    /// Whether a paged list is inside it, or was before entries were replaced.
    #[doc(hidden)]
    #[inline]
    pub fn has_nested_pages(&self) -> bool {
        self.size().has_pages && !matches!(self, Self::Paged(_))
    }

    /// The value with ISO 8601 text for each time and duration in it. Parts without one are not
    /// walked.
    #[must_use]
    pub fn with_times_as_text(&self) -> Self {
        match self.plain() {
            _ if !self.size().has_time => self.clone(),
            Self::Time(_) | Self::Duration(_) => self.to_string().into(),
            Self::List(list) => list.iter().map(Self::with_times_as_text).collect::<List>().into(),
            Self::Map(map) => map
                .iter()
                .map(|(key, it)| (key.clone(), it.with_times_as_text()))
                .collect::<Map>()
                .into(),
            _ => self.clone(),
        }
    }

    /// For a value that can be large, a number that it shares with its clones and with no other
    /// while they live.
    #[doc(hidden)]
    pub fn identity(&self) -> Option<usize> {
        match self {
            Self::List(list) => Some(list.identity()),
            Self::Map(map) => Some(map.identity()),
            Self::Text(text) => Some(text.as_ptr().addr()),
            Self::Bytes(bytes) => Some(bytes.as_ptr().addr()),
            Self::File(file) => Some(file.identity()),
            Self::Typed(typed) => Some(typed.identity()),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn size(&self) -> Size {
        match self {
            Self::Null | Self::Bool(_) | Self::Number(_) => Size { depth: 0, ..Size::EMPTY },
            other => other.size_by_kind(),
        }
    }

    fn size_by_kind(&self) -> Size {
        let flat = |weight| Size { weight, depth: 0, ..Size::EMPTY };
        match self {
            Self::Text(text) => flat(text.len() as u64 + 8),
            Self::List(list) => list.size(),
            Self::Paged(list) => Size { has_pages: true, ..list.size() },
            Self::Map(map) => map.size(),
            Self::Bytes(bytes) => flat(bytes.len() as u64 + 8),
            Self::File(file) => flat(file.weight()),
            Self::Range(range) => range.size(),
            Self::Typed(typed) => typed.size(),
            Self::Function(it) => Size { depth: it.depth(), has_function: true, ..flat(8) },
            Self::Time(_) | Self::Duration(_) => Size { has_time: true, ..flat(8) },
            Self::Null | Self::Bool(_) | Self::Number(_) => flat(8),
        }
    }

    /// Holds the value against the limits, in constant time.
    ///
    /// # Errors
    /// When it is past [`MAX_DEPTH`] or [`MAX_WEIGHT`].
    #[inline]
    pub fn check_size(&self) -> Result<(), ValueTooLarge> {
        let Size { weight, depth, .. } = self.size();
        if depth > MAX_DEPTH {
            Err(ValueTooLarge::Deep)
        } else if weight > MAX_WEIGHT && !matches!(self, Self::Paged(_)) {
            Err(ValueTooLarge::Heavy)
        } else {
            Ok(())
        }
    }

    pub(crate) fn write_quoted(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.plain() {
            Self::Text(text) => write!(f, "{:?}", text.as_str()),
            other => write!(f, "{other}"),
        }
    }
}

/// Text shows bare, except inside a list or a map.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = |index| if index == 0 { "" } else { ", " };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => f.write_str(text),
            Self::Time(time) => write!(f, "{time}"),
            Self::Duration(duration) => write!(f, "{duration}"),
            Self::Bytes(bytes) => write!(f, "{bytes}"),
            Self::File(file) => f.write_str(file.name()),
            Self::Range(range) => write!(f, "{range}"),
            Self::Typed(typed) => write!(f, "{}", typed.value()),
            Self::Function(_) => f.write_str("function"),
            Self::Paged(list) => write!(f, "{list}"),
            Self::List(list) => {
                f.write_str("[")?;
                for (index, item) in list.iter().enumerate() {
                    f.write_str(separator(index))?;
                    item.write_quoted(f)?;
                }
                f.write_str("]")
            }
            Self::Map(map) => {
                f.write_str("{")?;
                for (index, (key, item)) in map.iter().enumerate() {
                    write!(f, "{}{:?}: ", separator(index), key.as_str())?;
                    item.write_quoted(f)?;
                }
                f.write_str("}")
            }
        }
    }
}

macro_rules! value_from {
    ($($variant:ident: $($source:ty),+;)+) => {$($(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )+)+};
}

value_from! {
    Bool: bool;
    Number: Number, i32, i64, u32, u64, usize, rust_decimal::Decimal;
    Text: Name, &str, String;
    Time: Time, jiff::Timestamp, jiff::civil::Date, jiff::civil::DateTime, &jiff::ZonedDateTime;
    Duration: Duration;
    List: List, Vec<Value>;
    Paged: PagedList;
    Map: Map;
    Bytes: Bytes;
    File: File;
    Range: Range;
    Typed: Typed;
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, Into::into)
    }
}
