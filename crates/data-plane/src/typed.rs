use std::sync::Arc;

use crate::collection::Size;
use crate::json::{self, JsonError};
use crate::{Map, Name, Value};

/// A value with the type that a client declared for it, such as Camunda 7's `Long`, or `Object`
/// with its class.
///
/// It reads, compares and prints as the plain value inside. Passed on unchanged, it still has its
/// type, its details and the JSON text that it was sent as. Anything computed from it is plain.
///
/// ```
/// use thresher_data_plane::{Map, Typed, Value};
///
/// let info = Map::from_iter([("objectTypeName", "java.util.ArrayList")]);
/// let lines = Value::from(Typed::from_json("Object", info, "[ 1.50, 2e0 ]")?);
/// assert_eq!(lines.as_list().map(|list| list.len()), Some(2));
/// assert_eq!(lines.as_typed().and_then(Typed::json), Some("[ 1.50, 2e0 ]"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Typed(Arc<Declared>);

#[derive(Debug)]
struct Declared {
    type_name: Name,
    info: Map,
    json: Option<Name>,
    value: Value,
    size: Size,
}

impl Typed {
    /// A value with a type. A type that it had before is dropped.
    pub fn new(type_name: impl Into<Name>, info: Map, value: impl Into<Value>) -> Self {
        Self::declare(type_name.into(), info, None, value.into().into_plain())
    }

    /// The value of a JSON text, which is kept as it is.
    ///
    /// # Errors
    /// As [`json::parse`].
    pub fn from_json(
        type_name: impl Into<Name>,
        info: Map,
        text: impl Into<Name>,
    ) -> Result<Self, JsonError> {
        let text = text.into();
        let value = json::parse(&text)?;
        Ok(Self::declare(type_name.into(), info, Some(text), value))
    }

    fn declare(type_name: Name, info: Map, json: Option<Name>, value: Value) -> Self {
        let (inner, details) = (value.size(), Value::Map(info.clone()).size());
        let texts = (type_name.len() + json.as_ref().map_or(0, |text| text.len())) as u64;
        let size = Size {
            weight: inner.weight.saturating_add(details.weight).saturating_add(texts),
            depth: inner.depth.max(details.depth - 1),
            has_function: inner.has_function || details.has_function,
            has_pages: inner.has_pages || details.has_pages,
            has_time: inner.has_time,
        };
        Self(Arc::new(Declared { type_name, info, json, value, size }))
    }

    /// The name of its type: Camunda's `type`.
    pub fn type_name(&self) -> &Name {
        &self.0.type_name
    }

    /// The details of its type: Camunda's `valueInfo`.
    pub fn info(&self) -> &Map {
        &self.0.info
    }

    /// The JSON text that it was read from, if it was.
    pub fn json(&self) -> Option<&str> {
        self.0.json.as_deref()
    }

    /// The plain value.
    pub fn value(&self) -> &Value {
        &self.0.value
    }

    pub(crate) fn size(&self) -> Size {
        self.0.size
    }

    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}
