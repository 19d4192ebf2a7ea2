//! How a value is written and read by serde formats.
//!
//! A binary format keeps every kind. One that it has no type for is written as bytes: a letter for
//! the kind, and then the value. One that has parts is a list that starts with such a letter alone.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Bound;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{self, Serialize, Serializer};
use serde_json::value::RawValue;

use super::from_value::FromValue;
use super::peer::{self, HAND_OVER, HANDED_OVER};
use super::to_value::ToValue;
use crate::{
    Bytes, Duration, File, List, Map, Name, Number, PagedList, Range, Time, Typed, Value, Zone,
    json,
};

const NUMBER: u8 = b'n';
const TIME: u8 = b't';
const DURATION: u8 = b'd';
const BYTES: u8 = b'b';
/// Its name, media type, encoding and content.
const FILE: u8 = b'F';
/// Its start and whether that is included, and the same for its end. Null there is no end at all.
/// An equality has only the first two.
const RANGE: u8 = b'R';
/// Its owner, number, page length, paged length, weight and depth, whether it has times and is
/// sparse, and its tail.
const PAGED: u8 = b'P';
/// Its type, details and value.
const TYPED: u8 = b'T';
/// Its type, details and JSON text.
const TYPED_JSON: u8 = b'J';

fn hand_over<S: Serializer>(value: Value, to: S) -> Result<S::Ok, S::Error> {
    HANDED_OVER.set(value);
    to.serialize_unit_struct(HAND_OVER)
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if peer::is_exactly::<S, ToValue>() {
            return hand_over(self.clone(), to);
        }
        match self {
            Self::Null => to.serialize_unit(),
            Self::Bool(truth) => to.serialize_bool(*truth),
            Self::Number(number) if let Some(integer) = number.as_bare_i64() => {
                to.serialize_i64(integer)
            }
            Self::Text(text) => to.serialize_str(text),
            Self::List(list) => to.collect_seq(list.iter()),
            Self::Map(map) => to.collect_map(map.iter()),
            Self::Function(_) => Err(ser::Error::custom("a function cannot be written")),
            other if to.is_human_readable() => write_readable(other, to),
            other => write_binary(other, to),
        }
    }
}

fn write_readable<S: Serializer>(value: &Value, to: S) -> Result<S::Ok, S::Error> {
    match value {
        Value::Number(number) if peer::writes_json::<S>() => {
            RawValue::from_string(number.to_string()).map_err(ser::Error::custom)?.serialize(to)
        }
        Value::Number(number) if let Some(double) = number.as_f64() => to.serialize_f64(double),
        Value::File(file) => file.properties().serialize(to),
        Value::Range(range) => range.properties().serialize(to),
        Value::Typed(typed) => typed.value().serialize(to),
        Value::Paged(list) => Err(ser::Error::custom(format!("{list} must be read in pages"))),
        text => to.collect_str(text),
    }
}

fn write_binary<S: Serializer>(value: &Value, to: S) -> Result<S::Ok, S::Error> {
    let (tag, parts): (u8, Vec<Value>) = match value {
        Value::Bytes(bytes) => return Tagged(BYTES, bytes).serialize(to),
        Value::File(file) => {
            let texts = [Some(file.name()), file.media_type(), file.encoding()];
            let texts = texts.map(|text| Value::from(text.cloned()));
            (FILE, texts.into_iter().chain([file.content().clone().into()]).collect())
        }
        Value::Range(range) => {
            let parts = |end: Bound<&Value>| match end {
                Bound::Included(value) => [value.clone(), true.into()],
                Bound::Excluded(value) => [value.clone(), false.into()],
                Bound::Unbounded => [Value::Null, Value::Null],
            };
            let ends = [range.start(), range.end()];
            let ends = ends.into_iter().take(if range.is_equal().is_some() { 1 } else { 2 });
            (RANGE, ends.flat_map(parts).collect())
        }
        Value::Typed(typed) => {
            let (tag, content) =
                typed.json().map_or((TYPED, typed.value().clone()), |it| (TYPED_JSON, it.into()));
            (tag, vec![typed.type_name().clone().into(), typed.info().clone().into(), content])
        }
        Value::Paged(list) => {
            (PAGED, list.to_parts().ok_or_else(|| ser::Error::custom("a list is not saved yet"))?)
        }
        Value::Time(time) => return Tagged(TIME, time.to_string().as_bytes()).serialize(to),
        Value::Duration(it) => return Tagged(DURATION, it.to_string().as_bytes()).serialize(to),
        number => return Tagged(NUMBER, number.to_string().as_bytes()).serialize(to),
    };
    let mut list = to.serialize_seq(Some(parts.len() + 1))?;
    ser::SerializeSeq::serialize_element(&mut list, &Tagged(tag, &[]))?;
    parts.iter().try_for_each(|part| ser::SerializeSeq::serialize_element(&mut list, part))?;
    ser::SerializeSeq::end(list)
}

struct Tagged<'a>(u8, &'a [u8]);

impl Serialize for Tagged<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(&[&[self.0], self.1].concat())
    }
}

fn untagged<T: Found>(bytes: &[u8]) -> Option<T> {
    let (tag, content) = bytes.split_first()?;
    let text = || str::from_utf8(content).ok();
    Some(T::from(match *tag {
        NUMBER => Value::Number(Number::parse(text()?)?),
        TIME => Value::Time(text()?.parse().ok()?),
        DURATION => Value::Duration(text()?.parse().ok()?),
        BYTES => Value::Bytes(content.into()),
        tag => return T::of_tag(tag).filter(|_| content.is_empty()),
    }))
}

fn assembled(tag: u8, parts: &[Value]) -> Option<Value> {
    let bound = |value: &Value, is_included: &Value| match is_included.as_bool() {
        Some(true) => Bound::Included(value.clone()),
        Some(false) => Bound::Excluded(value.clone()),
        None => Bound::Unbounded,
    };
    Some(match (tag, parts) {
        (FILE, [Value::Text(name), media_type, encoding, Value::Bytes(content)]) => {
            File::new(name.clone(), content.clone())
                .with_media_type(media_type.as_str().map(Name::from))
                .with_encoding(encoding.as_str().map(Name::from))
                .into()
        }
        (PAGED, parts) => PagedList::from_parts(parts)?.into(),
        (RANGE, [start, has_start, end, has_end]) => {
            Range::new(bound(start, has_start), bound(end, has_end)).into()
        }
        (RANGE, [value, Value::Bool(is_equal)]) => Range::equality(value.clone(), *is_equal).into(),
        (TYPED, [Value::Text(name), Value::Map(info), value]) => {
            Typed::new(name.clone(), info.clone(), value.clone()).into()
        }
        (TYPED_JSON, [Value::Text(name), Value::Map(info), Value::Text(text)]) => {
            Typed::from_json(name.clone(), info.clone(), text.clone()).ok()?.into()
        }
        _ => return None,
    })
}

impl<'de> Deserialize<'de> for Value {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if peer::is_exactly::<D, FromValue>() {
            from.deserialize_unit_struct(HAND_OVER, de::IgnoredAny)?;
            return Ok(HANDED_OVER.take());
        }
        if from.is_human_readable() && peer::reads_json_text::<D>() {
            let raw = Box::<RawValue>::deserialize(from)?;
            return json::parse_well_formed(raw.get())
                .map_err(|it| de::Error::custom(it.message()));
        }
        from.deserialize_any(AnyOf(PhantomData))
    }
}

/// A kind is written and read as the value that holds it. Text stands for it where a format has
/// only text.
macro_rules! as_value {
    ($($kind:ident, $wanted:literal, $from_text:expr;)+) => {$(
        impl Serialize for $kind {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                Value::$kind(self.clone()).serialize(to)
            }
        }

        impl<'de> Deserialize<'de> for $kind {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let from_text: fn(&str) -> Option<Self> = $from_text;
                match Value::deserialize(from)?.into_plain() {
                    Value::$kind(it) => Ok(it),
                    Value::Text(text) if let Some(it) = from_text(&text) => Ok(it),
                    other => {
                        let found = other.kind();
                        Err(de::Error::custom(format!("expected {}, found {found}", $wanted)))
                    }
                }
            }
        }
    )+};
}

as_value! {
    Number, "a number", Number::parse;
    Time, "a time", |text| text.parse().ok();
    Duration, "a duration", |text| text.parse().ok();
    Bytes, "bytes", Bytes::from_base64;
    File, "a file", |_| None;
    Range, "a range", |_| None;
    List, "a list", |_| None;
    Map, "a map", |_| None;
}

impl Serialize for Zone {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Zone {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Name::deserialize(from)?.parse().map_err(de::Error::custom)
    }
}

const UNKNOWN_KIND: &str = "bytes that are no kind of value";

/// What a list may start with.
enum Item {
    Value(Value),
    Tag(u8),
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AnyOf(PhantomData))
    }
}

/// What is read: a value, or the first item of a list.
trait Found: From<Value> {
    fn of_tag(tag: u8) -> Option<Self>;
}

impl Found for Value {
    fn of_tag(_: u8) -> Option<Self> {
        None
    }
}

impl Found for Item {
    fn of_tag(tag: u8) -> Option<Self> {
        Some(Self::Tag(tag))
    }
}

impl From<Value> for Item {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

struct AnyOf<T>(PhantomData<T>);

fn found<T: Found, E>(value: impl Into<Value>) -> Result<T, E> {
    Ok(value.into().into())
}

impl<'de, T: Found> Visitor<'de> for AnyOf<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<T, E> {
        found(Value::Null)
    }

    fn visit_none<E>(self) -> Result<T, E> {
        found(Value::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<T, D::Error> {
        Value::deserialize(from).map(T::from)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<T, E> {
        found(truth)
    }

    fn visit_i64<E>(self, integer: i64) -> Result<T, E> {
        found(integer)
    }

    fn visit_u64<E>(self, integer: u64) -> Result<T, E> {
        found(integer)
    }

    fn visit_i128<E: de::Error>(self, integer: i128) -> Result<T, E> {
        found(integer.to_string().parse::<Number>().map_err(E::custom)?)
    }

    fn visit_u128<E: de::Error>(self, integer: u128) -> Result<T, E> {
        found(integer.to_string().parse::<Number>().map_err(E::custom)?)
    }

    fn visit_f64<E: de::Error>(self, double: f64) -> Result<T, E> {
        let infinite = || E::custom(format!("{double} is not a finite number"));
        found(Number::from_f64(double).ok_or_else(infinite)?)
    }

    fn visit_str<E>(self, text: &str) -> Result<T, E> {
        found(text)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<T, E> {
        untagged(bytes).ok_or_else(|| E::custom(UNKNOWN_KIND))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<T, A::Error> {
        let (tag, mut list) = match items.next_element()? {
            Some(Item::Tag(tag)) => (Some(tag), Vec::new()),
            Some(Item::Value(first)) => (None, vec![first]),
            None => return found(List::new()),
        };
        while let Some(item) = items.next_element()? {
            list.push(item);
        }
        list.shrink_to_fit();
        match tag {
            Some(tag) => {
                found(assembled(tag, &list).ok_or_else(|| de::Error::custom(UNKNOWN_KIND))?)
            }
            None => found(list),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<T, A::Error> {
        // A damaged record may claim any length.
        let mut map = Vec::<(Name, Value)>::with_capacity(entries.size_hint().unwrap_or(0).min(64));
        while let Some(entry) = entries.next_entry()? {
            map.push(entry);
        }
        found(Map::from(map))
    }
}
