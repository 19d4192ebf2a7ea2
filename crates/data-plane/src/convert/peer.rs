//! What serde's data model cannot say.
//!
//! Serde has no decimal, no time and no way to pass a value on as it is. So the types on the other
//! side of a conversion are told by their names, which the compiler folds away. Where a name is not
//! recognised, serde's ordinary path is taken.

use std::any::type_name;
use std::cell::Cell;

use crate::Value;

/// The name of the unit struct that stands for the value in [`HANDED_OVER`].
pub(super) const HAND_OVER: &str = "$thresher::Value";

thread_local! {
    /// A value on its way through one call of serde, so that it keeps its kind and is not copied.
    pub(super) static HANDED_OVER: Cell<Value> = const { Cell::new(Value::Null) };
}

/// Whether a serializer or a deserializer is `Wanted` itself, with no adapter around it.
pub(super) fn is_exactly<T, Wanted>() -> bool {
    type_name::<T>() == type_name::<Wanted>()
}

/// Whether `T` is `Wanted`, or a reference or a pointer to one.
pub(super) fn is<T: ?Sized, Wanted>() -> bool {
    type_name::<T>().trim_end_matches('>').ends_with(type_name::<Wanted>())
}

/// Whether a serializer is one of `serde_json`'s, which can write a number's own digits.
pub(super) fn writes_json<S>() -> bool {
    type_name::<S>().contains("serde_json::")
}

/// Whether a deserializer reads JSON text, perhaps through an adapter, and so can give it raw.
pub(super) fn reads_json_text<D>() -> bool {
    type_name::<D>().contains("serde_json::de::Deserializer<")
}
