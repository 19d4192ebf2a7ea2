use jiff::ZonedDateTime;
use rust_decimal::Decimal;
use serde::de::value::{MapAccessDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor,
};
use serde::forward_to_deserialize_any;

use super::ConvertError;
use super::peer::{HAND_OVER, HANDED_OVER, is};
use crate::{Context, Map, Number, Time, Value};

/// Reads a value as any serde type.
///
/// A number is rounded only for an `f32` or an `f64`. A type that takes anything, such as
/// `serde_json::Value`, gets a number's text where a double would lose digits of it.
///
/// # Errors
/// Where the value has another shape than the type.
pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, ConvertError> {
    T::deserialize(FromValue(value))
}

/// Reads a struct from a context, looking up only its fields. A field named `A/b/c` is the path
/// `b.c` of the source `A`. A type that names no fields, such as a map, gets `everything`.
///
/// # Errors
/// Where a variable is missing or has another shape than its field.
pub fn from_context<T: DeserializeOwned>(
    context: &dyn Context,
    everything: &dyn Fn() -> Map,
) -> Result<T, ConvertError> {
    T::deserialize(FromContext { context, everything })
}

type Visited<'de, V> = Result<<V as Visitor<'de>>::Value, ConvertError>;

pub(super) struct FromValue<'a>(&'a Value);

fn visit_number<'de, V: Visitor<'de>>(number: Number, visitor: V) -> Visited<'de, V> {
    if is::<V::Value, Decimal>() {
        let unfit = || ConvertError::new(format!("{number} has more digits than a `Decimal`"));
        return visitor.visit_string(number.as_decimal().ok_or_else(unfit)?.to_string());
    }
    if let Some(integer) = number.as_i64() {
        visitor.visit_i64(integer)
    } else if let Some(large) = number.as_i128().and_then(|whole| whole.try_into().ok()) {
        visitor.visit_u64(large)
    } else if let Some(double) = number.as_f64() {
        visitor.visit_f64(double)
    } else {
        visitor.visit_string(number.to_string())
    }
}

fn visit_time<'de, V: Visitor<'de>>(time: Time, visitor: V) -> Visited<'de, V> {
    if is::<V::Value, ZonedDateTime>() && time.has_offset() && time.zone().is_none() {
        return visitor.visit_string(ZonedDateTime::from(time).to_string());
    }
    visitor.visit_string(time.to_string())
}

/// Methods for the types that take a number in a way of their own.
macro_rules! numeric {
    ($($method:ident => $visit:ident($convert:expr);)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
            match self.0.as_number().and_then($convert) {
                Some(number) => visitor.$visit(number),
                None => self.deserialize_any(visitor),
            }
        }
    )+};
}

impl<'de> Deserializer<'de> for FromValue<'_> {
    type Error = ConvertError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(truth) => visitor.visit_bool(*truth),
            Value::Number(number) => visit_number(*number, visitor),
            Value::Text(text) => visitor.visit_str(text),
            Value::Time(time) => visit_time(*time, visitor),
            Value::Duration(_) | Value::Bytes(_) => visitor.visit_string(self.0.to_string()),
            Value::File(file) => visitor.visit_map(entries_of(&file.properties())),
            Value::Range(range) => visitor.visit_map(entries_of(&range.properties())),
            Value::Typed(typed) => FromValue(typed.value()).deserialize_any(visitor),
            Value::Paged(list) => Err(ConvertError::new(format!("{list} must be read in pages"))),
            Value::Function(_) => Err(ConvertError::new("a function cannot be read")),
            Value::List(list) => {
                let mut items = Items(list.iter().enumerate());
                let visited = visitor.visit_seq(&mut items)?;
                match items.0.len() {
                    0 => Ok(visited),
                    _ => Err(ConvertError::invalid_length(list.len(), &"a shorter list")),
                }
            }
            Value::Map(map) => visitor.visit_map(entries_of(map)),
        }
    }

    numeric! {
        deserialize_i128 => visit_i128(Number::as_i128);
        deserialize_u128 => visit_u128(|number| number.as_i128()?.try_into().ok());
        deserialize_f32 => visit_f64(|it| Some(it.to_f64()).filter(|it| (*it as f32).is_finite()));
        deserialize_f64 => visit_f64(|it| Some(it.to_f64()).filter(|double| double.is_finite()));
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        match self.0.as_bytes() {
            Some(bytes) => visitor.visit_bytes(bytes),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        match self.0.as_bytes() {
            Some(bytes) => SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Visited<'de, V> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], to: V) -> Visited<'de, V> {
        match self.0.plain() {
            Value::Duration(it) if is::<V::Value, std::time::Duration>() && it.months() == 0 => {
                let parts = [it.exact().as_secs(), it.exact().subsec_nanos().into()];
                SeqDeserializer::new(parts.into_iter()).deserialize_any(to)
            }
            _ => self.deserialize_any(to),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Visited<'de, V> {
        if name != HAND_OVER {
            return self.deserialize_any(visitor);
        }
        HANDED_OVER.set(self.0.clone());
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Visited<'de, V> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Visited<'de, V> {
        match self.0.plain() {
            Value::Text(variant) => visitor.visit_enum(StrDeserializer::new(variant)),
            Value::Map(map) => visitor.visit_enum(MapAccessDeserializer::new(entries_of(map))),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 char str string unit tuple_struct map identifier
    }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Value>>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = ConvertError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ConvertError> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(FromValue(item)).map(Some).map_err(|e| e.under(format!("[{index}]")))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

struct Entries<'a, I> {
    rest: I,
    current: (&'a str, Value),
}

fn entries<'a, I: Iterator<Item = (&'a str, Value)>>(rest: I) -> Entries<'a, I> {
    Entries { rest, current: ("", Value::Null) }
}

fn entries_of(map: &Map) -> Entries<'_, impl Iterator<Item = (&str, Value)>> {
    entries(map.iter().map(|(key, value)| (key.as_str(), value.clone())))
}

impl<'a, 'de, I: Iterator<Item = (&'a str, Value)>> MapAccess<'de> for Entries<'a, I> {
    type Error = ConvertError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ConvertError> {
        let Some(entry) = self.rest.next() else { return Ok(None) };
        self.current = entry;
        seed.deserialize(StrDeserializer::new(self.current.0)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, ConvertError> {
        let (key, value) = &self.current;
        seed.deserialize(FromValue(value)).map_err(|error| error.under(format!(".{key}")))
    }
}

struct FromContext<'a> {
    context: &'a dyn Context,
    everything: &'a dyn Fn() -> Map,
}

impl<'de> Deserializer<'de> for FromContext<'_> {
    type Error = ConvertError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_map(entries_of(&(self.everything)()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Visited<'de, V> {
        let found = fields.iter().filter_map(|name| Some((*name, self.context.lookup(name)?)));
        visitor.visit_map(entries(found))
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Visited<'de, V> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
