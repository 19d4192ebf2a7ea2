use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime, civil};
use rust_decimal::Decimal;
use serde::ser::{self, Error as _, Serialize};

use super::ConvertError;
use super::peer::{HAND_OVER, HANDED_OVER, is};
use crate::{Duration, Map, Name, Number, Value};

/// Turns any serde type into a value, in the shape that JSON would give it, but with its kinds.
///
/// A [`Value`] or a part of one stays as it is, and is not copied. A [`Decimal`] and a 128-bit
/// integer become numbers, `jiff`'s types and [`std::time::Duration`] become times and durations,
/// and what serde takes for bytes becomes bytes. To serde, a `Vec<u8>` is a list.
///
/// # Errors
/// For a number that is not finite or has too many digits, or a map key that is a list or a map.
pub fn to_value<T: Serialize + ?Sized>(source: &T) -> Converted {
    let value = source.serialize(ToValue)?;
    Ok(restored::<T>(&value).unwrap_or(value))
}

/// The value of a type that has told serde less than its kind.
fn restored<T: ?Sized>(value: &Value) -> Option<Value> {
    match value {
        Value::Text(text) if is::<T, Decimal>() => Number::parse(text).map(Value::Number),
        Value::Text(text)
            if is::<T, Timestamp>()
                || is::<T, ZonedDateTime>()
                || is::<T, civil::DateTime>()
                || is::<T, civil::Date>()
                || is::<T, civil::Time>() =>
        {
            text.parse().ok().map(Value::Time)
        }
        Value::Text(text) if is::<T, SignedDuration>() || is::<T, Span>() => {
            text.parse().ok().map(Value::Duration)
        }
        Value::Map(parts) if is::<T, std::time::Duration>() => {
            let part = |name| parts.get(name)?.as_number()?.as_i128();
            Duration::from_nanoseconds(part("secs")? * 1_000_000_000 + part("nanos")?)
                .map(Value::Duration)
        }
        _ => None,
    }
}

type Converted = Result<Value, ConvertError>;
type Step = Result<(), ConvertError>;

#[inline]
fn in_variant(variant: Option<&str>, value: Value) -> Converted {
    Ok(match variant {
        Some(variant) => Map::from_iter([(variant, value)]).into(),
        None => value,
    })
}

pub(super) struct ToValue;

macro_rules! scalars {
    ($($method:ident($source:ty) as $wide:ty;)+) => {$(
        #[inline]
        fn $method(self, scalar: $source) -> Converted {
            Ok(<$wide>::from(scalar).into())
        }
    )+};
}

impl ser::Serializer for ToValue {
    type Ok = Value;
    type Error = ConvertError;
    type SerializeSeq = Items;
    type SerializeTuple = Items;
    type SerializeTupleStruct = Items;
    type SerializeTupleVariant = Items;
    type SerializeMap = Entries;
    type SerializeStruct = Entries;
    type SerializeStructVariant = Entries;

    scalars! {
        serialize_bool(bool) as bool;
        serialize_i8(i8) as i64;
        serialize_i16(i16) as i64;
        serialize_i32(i32) as i64;
        serialize_i64(i64) as i64;
        serialize_u8(u8) as i64;
        serialize_u16(u16) as i64;
        serialize_u32(u32) as i64;
        serialize_u64(u64) as u64;
        serialize_char(char) as String;
        serialize_str(&str) as Name;
    }

    fn serialize_i128(self, integer: i128) -> Converted {
        integer.to_string().parse().map(Value::Number).map_err(ConvertError::new)
    }

    fn serialize_u128(self, integer: u128) -> Converted {
        integer.to_string().parse().map(Value::Number).map_err(ConvertError::new)
    }

    fn serialize_f32(self, single: f32) -> Converted {
        // Widening 0.1 would give 0.10000000149.
        self.serialize_f64(single.to_string().parse().unwrap_or(f64::NAN))
    }

    fn serialize_f64(self, double: f64) -> Converted {
        let number = Number::from_f64(double).map(Value::Number);
        number.ok_or_else(|| ConvertError::custom(format!("{double} is not a finite number")))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Converted {
        Ok(Value::Bytes(bytes.into()))
    }

    fn serialize_none(self) -> Converted {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Converted {
        to_value(inner)
    }

    fn serialize_unit(self) -> Converted {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, name: &str) -> Converted {
        Ok(if name == HAND_OVER { HANDED_OVER.take() } else { Value::Null })
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Converted {
        Ok(variant.into())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, inner: &T) -> Converted {
        to_value(inner)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        inner: &T,
    ) -> Converted {
        in_variant(Some(variant), to_value(inner)?)
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Items, ConvertError> {
        Ok(Items { variant: None, items: Vec::with_capacity(len.unwrap_or(0)) })
    }

    fn serialize_tuple(self, len: usize) -> Result<Items, ConvertError> {
        self.serialize_seq(Some(len))
    }

    fn serialize_tuple_struct(self, _: &str, len: usize) -> Result<Items, ConvertError> {
        self.serialize_seq(Some(len))
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Items, ConvertError> {
        Ok(Items { variant: Some(variant), items: Vec::with_capacity(len) })
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Entries, ConvertError> {
        Ok(Entries { variant: None, entries: Vec::with_capacity(len.unwrap_or(0)) })
    }

    fn serialize_struct(self, _: &str, len: usize) -> Result<Entries, ConvertError> {
        self.serialize_map(Some(len))
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Entries, ConvertError> {
        Ok(Entries { variant: Some(variant), entries: Vec::with_capacity(len) })
    }
}

pub(super) struct Items {
    variant: Option<&'static str>,
    items: Vec<Value>,
}

macro_rules! items {
    ($($shape:ident::$method:ident),+) => {$(
        impl ser::$shape for Items {
            type Ok = Value;
            type Error = ConvertError;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Step {
                let index = self.items.len();
                self.items.push(to_value(item).map_err(|error| error.under(format!("[{index}]")))?);
                Ok(())
            }

            fn end(self) -> Converted {
                in_variant(self.variant, self.items.into())
            }
        }
    )+};
}

items!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field,
    SerializeTupleVariant::serialize_field
);

pub(super) struct Entries {
    variant: Option<&'static str>,
    entries: Vec<(Name, Value)>,
}

impl ser::SerializeMap for Entries {
    type Ok = Value;
    type Error = ConvertError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Step {
        let key = match to_value(key)?.into_plain() {
            Value::Text(text) => text,
            key @ (Value::Number(_) | Value::Bool(_) | Value::Time(_) | Value::Duration(_)) => {
                key.to_string().into()
            }
            other => return Err(ConvertError::new(format!("{} cannot be a key", other.kind()))),
        };
        self.entries.push((key, Value::Null));
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
        if let Some((key, slot)) = self.entries.last_mut() {
            *slot = to_value(value).map_err(|error| error.under(format!(".{key}")))?;
        }
        Ok(())
    }

    fn end(self) -> Converted {
        in_variant(self.variant, Map::from(self.entries).into())
    }
}

macro_rules! fields {
    ($($shape:ident),+) => {$(
        impl ser::$shape for Entries {
            type Ok = Value;
            type Error = ConvertError;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Step {
                let value = to_value(value).map_err(|error| error.under(format!(".{key}")))?;
                self.entries.push((Name::new_static(key), value));
                Ok(())
            }

            fn end(self) -> Converted {
                ser::SerializeMap::end(self)
            }
        }
    )+};
}

fields!(SerializeStruct, SerializeStructVariant);
