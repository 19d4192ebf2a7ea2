//! Camunda's typed variables, to and from the engine's values.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use thresher::data::{Number, Time, TimeForm};
use thresher::model::MAX_NAME;
use thresher::{Map, Name, Value};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::{Stamp, or_default};

const JSON: &str = "application/json";
const CLASS: &str = "objectTypeName";
const FORMAT: &str = "serializationDataFormat";
/// The key that marks a map as a variable for which the engine has no kind: `Bytes`, `File`, or an
/// `Object` that is not JSON.
const OPAQUE: &str = "$type";

/// A variable as a client sends it.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = VariableInput)]
struct Typed {
    /// `Null`, `Boolean`, `String`, `Short`, `Integer`, `Long`, `Double`, `Date`, `Json`, `Object`,
    /// `Bytes` or `File`, in any case. Without it, the value decides.
    r#type: Option<String>,
    /// It may be left out only beside a `type`.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = serde_json::Value)]
    value: Option<Value>,
    #[serde(default, deserialize_with = "or_default")]
    #[schema(value_type = Option<Object>)]
    value_info: Map,
}

/// Tells a null from a missing key.
fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}

impl Typed {
    fn is_transient(&self) -> bool {
        self.value_info.get("transient") == Some(&Value::Bool(true))
    }

    fn into_value(self) -> Result<Value, String> {
        let Some(kind) = &self.r#type else {
            return self.value.ok_or_else(|| r#"it has no value; write `{"value": …}`"#.into());
        };
        let value = self.value.as_ref().unwrap_or(&Value::Null);
        let number = || value.as_number().or_else(|| Number::parse(value.as_str()?.trim()));
        let whole = |bits: u32| {
            let fits = |number: &i64| matches!(number >> (bits - 1), 0 | -1);
            number()?.as_i64().filter(fits).map(Value::from)
        };
        let converted = match kind.to_ascii_lowercase().as_str() {
            "null" => None,
            "boolean" => {
                let spelled = || value.as_str()?.to_ascii_lowercase().parse().ok();
                value.as_bool().or_else(spelled).map(Value::Bool)
            }
            "string" => (value.depth() == 0).then(|| value.to_string().into()),
            "short" => whole(16),
            "integer" => whole(32),
            "long" => whole(64),
            "double" => number().map(Value::Number),
            "date" => value.as_str().and_then(|text| text.parse().ok()).map(Value::Time),
            "json" | "object" => value.as_str().map(|text| self.parsed(text)).transpose()?,
            "bytes" => self.binary("Bytes"),
            "file" => self.binary("File"),
            _ => return Err(format!("there is no type `{kind}`")),
        };
        let refusal = || format!("its value is {} that does not make a `{kind}`", value.kind());
        if value.is_null() { Ok(Value::Null) } else { converted.ok_or_else(refusal) }
    }

    fn parsed(&self, text: &str) -> Result<Value, String> {
        match self.value_info.get(FORMAT).and_then(Value::as_str) {
            None | Some(JSON) => {
                serde_json::from_str(text).map_err(|cause| format!("its text is not JSON: {cause}"))
            }
            Some(_) => Ok(self.opaque("Object", ("text", text), &[CLASS, FORMAT])),
        }
    }

    fn binary(&self, kind: &str) -> Option<Value> {
        // Python's encoder breaks its lines.
        let base64: String = self.value.as_ref()?.as_str()?.split_ascii_whitespace().collect();
        BASE64_STANDARD.decode(&base64).ok()?;
        Some(self.opaque(kind, ("base64", &base64), &["filename", "mimeType", "encoding"]))
    }

    fn opaque(&self, kind: &str, content: (&str, &str), described_by: &[&str]) -> Value {
        let mut map = Map::from_iter([(OPAQUE, kind), content]);
        for &key in described_by {
            let mut entries = self.value_info.iter();
            if let Some((_, text @ Value::Text(_))) =
                entries.find(|(name, _)| name.eq_ignore_ascii_case(key))
            {
                map.insert(key, text.clone());
            }
        }
        map.into()
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Typed")]
struct Sent {
    value: Value,
    is_transient: bool,
}

impl TryFrom<Typed> for Sent {
    type Error = String;

    fn try_from(typed: Typed) -> Result<Self, String> {
        let (is_transient, value) = (typed.is_transient(), typed.into_value()?);
        value.check_size().map_err(|cause| cause.to_string())?;
        Ok(Self { value, is_transient })
    }
}

/// One variable in a request that can only store it.
#[derive(Deserialize)]
#[serde(try_from = "Sent")]
pub(in crate::rest) struct Given(pub Value);

impl TryFrom<Sent> for Given {
    type Error = &'static str;

    fn try_from(sent: Sent) -> Result<Self, Self::Error> {
        if sent.is_transient { Err("it cannot be transient here") } else { Ok(Self(sent.value)) }
    }
}

impl PartialSchema for Given {
    fn schema() -> RefOr<Schema> {
        Typed::schema()
    }
}

impl ToSchema for Given {
    fn name() -> Cow<'static, str> {
        Typed::name()
    }
}

/// The variables in a request that sets an instance going.
#[derive(Default, Deserialize)]
#[serde(from = "Option<BTreeMap<Name, Sent>>")]
pub(in crate::rest) struct Payload {
    pub stored: Map,
    pub transient: Map,
}

impl From<Option<BTreeMap<Name, Sent>>> for Payload {
    fn from(sent: Option<BTreeMap<Name, Sent>>) -> Self {
        let (transient, stored): (Vec<_>, Vec<_>) =
            sent.into_iter().flatten().partition(|(_, sent)| sent.is_transient);
        let values = |sent: Vec<(Name, Sent)>| sent.into_iter().map(|(name, it)| (name, it.value));
        Self { stored: values(stored).collect(), transient: values(transient).collect() }
    }
}

impl PartialSchema for Payload {
    fn schema() -> RefOr<Schema> {
        Variables::schema()
    }
}

impl ToSchema for Payload {}

/// The variables in any other request.
#[derive(Default, Deserialize)]
#[serde(try_from = "Option<BTreeMap<Name, Given>>")]
pub(in crate::rest) struct Variables(pub Map);

impl TryFrom<Option<BTreeMap<Name, Given>>> for Variables {
    type Error = String;

    fn try_from(given: Option<BTreeMap<Name, Given>>) -> Result<Self, String> {
        let given = given.unwrap_or_default();
        if given.keys().any(|name| name.len() > MAX_NAME) {
            return Err(format!("a variable's name is longer than the limit of {MAX_NAME} bytes"));
        }
        Ok(Self(given.into_iter().map(|(name, Given(value))| (name, value)).collect()))
    }
}

impl PartialSchema for Variables {
    fn schema() -> RefOr<Schema> {
        use utoipa::openapi::Type::{Null, Object};
        let kinds = utoipa::openapi::schema::SchemaType::from_iter([Object, Null]);
        ObjectBuilder::new().schema_type(kinds).additional_properties(Some(Typed::schema())).into()
    }
}

impl ToSchema for Variables {}

/// The content of a `Bytes` or `File` variable.
pub(in crate::rest) struct Binary<'a> {
    is_file: bool,
    base64: &'a str,
    map: &'a Map,
}

impl<'a> Binary<'a> {
    pub(in crate::rest) fn of(value: &'a Value) -> Option<Self> {
        let map = value.as_map()?;
        let kind = map.get(OPAQUE)?.as_str().filter(|kind| matches!(*kind, "Bytes" | "File"))?;
        Some(Self { is_file: kind == "File", base64: map.get("base64")?.as_str()?, map })
    }

    pub(in crate::rest) fn bytes(&self) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.base64).ok()
    }
}

/// The `valueInfo` of an opaque variable.
fn description(map: &Map) -> Map {
    let described = map.iter().filter(|(name, _)| !matches!(&***name, OPAQUE | "base64" | "text"));
    described.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// How lists and maps are shown: Camunda's `deserializeValues`.
#[derive(Clone, Copy)]
pub(in crate::rest) enum Style {
    /// As `Json`, in a string.
    Text,
    /// As `Object`, in place.
    Tree,
}

impl Style {
    pub(in crate::rest) fn deserialized(is_wanted: bool) -> Self {
        if is_wanted { Self::Tree } else { Self::Text }
    }

    pub(in crate::rest) fn show_all(self, variables: &Map) -> BTreeMap<String, Shown> {
        variables.iter().map(|(name, value)| (name.to_string(), self.show(value))).collect()
    }

    pub(in crate::rest) fn show(self, value: &Value) -> Shown {
        let plain = |kind, value| Shown { r#type: kind, value, value_info: Map::new() };
        match (value, Binary::of(value)) {
            (_, Some(file @ Binary { is_file: true, .. })) => {
                Shown { value_info: description(file.map), ..plain("File", Value::Null) }
            }
            (_, Some(bytes)) => plain("Bytes", bytes.base64.into()),
            (Value::Typed(typed), _) => self.show(typed.value()),
            (Value::Bytes(_), _) => plain("Bytes", value.clone()),
            (Value::File(file), _) => self.show(&file.properties().into()),
            (Value::Range(range), _) => self.show(&range.properties().into()),
            (Value::Null | Value::Function(_), _) => plain("Null", Value::Null),
            (Value::Bool(_), _) => plain("Boolean", value.clone()),
            (Value::Number(number), _) => match number.as_i64().map(i32::try_from) {
                Some(Ok(_)) => plain("Integer", value.clone()),
                Some(Err(_)) => plain("Long", value.clone()),
                None => plain("Double", value.clone()),
            },
            (Value::Time(time), _) if is_dated(*time) => {
                plain("Date", Stamp(time.timestamp()).text().into())
            }
            (Value::Text(_) | Value::Time(_) | Value::Duration(_), _) => {
                plain("String", value.clone())
            }
            (Value::Map(map), _)
                if map.get(OPAQUE).and_then(Value::as_str) == Some("Object")
                    && let Some(text) = map.get("text") =>
            {
                Shown { value_info: description(map), ..plain("Object", text.clone()) }
            }
            (Value::List(_) | Value::Map(_), _) => match self {
                Self::Text => plain("Json", serde_json::to_string(value).ok().into()),
                Self::Tree => {
                    Shown { value_info: as_java(value), ..plain("Object", value.clone()) }
                }
            },
        }
    }
}

fn is_dated(time: Time) -> bool {
    time.form() != TimeForm::TimeOfDay
}

fn as_java(value: &Value) -> Map {
    let class = if value.as_list().is_some() { "ArrayList" } else { "LinkedHashMap" };
    let class = format!("java.util.{class}");
    Map::from_iter([(CLASS, &*class), (FORMAT, JSON)])
}

/// A variable in an answer.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Variable)]
pub(in crate::rest) struct Shown {
    r#type: &'static str,
    #[schema(value_type = serde_json::Value)]
    value: Value,
    #[schema(value_type = Object)]
    value_info: Map,
}
