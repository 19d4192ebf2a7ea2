//! One of Camunda's typed variables, to and from the engine's values.
//!
//! A value is kept plain where it would be shown with the type that it was sent with, and else as
//! a [`Typed`] one. Camunda's clients cast what they read back.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use thresher::data::{Bytes, File, Number, Time, TimeForm, Typed, Zone, json};
use thresher::{Engine, Map, Name, Value};
use utoipa::ToSchema;

use super::or_default;

const JSON: &str = "application/json";
const CLASS: &str = "objectTypeName";
const FORMAT: &str = "serializationDataFormat";

/// Keys of `valueInfo` for what Camunda's types cannot say. Each has the value in ISO 8601, so a
/// client that sends a variable back as it got it changes nothing.
const EXACT_TIME: &str = "thresherTime";
const EXACT_DURATION: &str = "thresherDuration";

/// The key of `valueInfo` for a list that an answer has no room for.
const LENGTH: &str = "thresherLength";

/// A longer `Json` list does not keep its text, so that it can be stored in pages.
const LONGEST_TEXT_KEPT: usize = 4 << 20;

const TYPES: [&str; 13] = [
    "Null", "Boolean", "String", "Short", "Integer", "Long", "Double", "Date", "Json", "Xml",
    "Object", "Bytes", "File",
];

/// A variable as a client sends it.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct VariableInput {
    /// `Null`, `Boolean`, `String`, `Short`, `Integer`, `Long`, `Double`, `Date`, `Json`, `Xml`,
    /// `Object`, `Bytes` or `File`, in any case. Without it, the value decides.
    r#type: Option<String>,
    /// Without it, the variable is null.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = serde_json::Value)]
    value: Option<Value>,
    #[serde(default, deserialize_with = "or_default")]
    #[schema(value_type = Option<Object>)]
    value_info: Map,
    #[schema(ignore)]
    pub(super) local: Option<bool>,
    /// These show that a map was sent without its wrapper.
    #[serde(flatten)]
    #[schema(ignore)]
    other_keys: BTreeMap<String, IgnoredAny>,
}

/// Tells a null from a missing key.
fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}

impl VariableInput {
    pub(super) fn is_transient(&self) -> bool {
        self.value_info.get("transient") == Some(&Value::Bool(true))
    }

    pub(super) fn into_value(self) -> Result<Value, String> {
        let Some(written) = &self.r#type else {
            let value = self.value.or(self.other_keys.is_empty().then_some(Value::Null));
            return value.ok_or_else(|| r#"it has no value; write `{"value": …}`"#.into());
        };
        let kind = TYPES.into_iter().find(|kind| kind.eq_ignore_ascii_case(written));
        let kind = kind.ok_or_else(|| format!("there is no type `{written}`"))?;
        let value = self.value.as_ref().unwrap_or(&Value::Null);
        if let Some(exact) = self.exact_value(value) {
            return Ok(exact);
        }
        let info = self.type_info(kind);
        let plain = match (kind, value) {
            (_, Value::Null) => Some(Value::Null),
            ("Json" | "Object", Value::Text(text)) if self.info(FORMAT).is_none_or(is_json) => {
                let is_long_list =
                    text.len() > LONGEST_TEXT_KEPT && text.trim_start().starts_with('[');
                let value = match kind {
                    "Json" if is_long_list => json::parse(text),
                    _ => Typed::from_json(kind, info, text.clone()).map(Value::from),
                };
                return value.map_err(|it| format!("its text is not JSON: {it}"));
            }
            _ => self.convert(kind, value),
        };
        let plain = plain.ok_or_else(|| {
            format!("its value is {} that does not make a `{kind}`", value.kind())
        })?;
        let shown = Style::IN_UTC.show(&plain);
        let is_shown_as_sent = shown.r#type == kind && shown.value_info == info;
        Ok(match plain {
            Value::File(_) => plain,
            _ if is_shown_as_sent => plain,
            _ => Typed::new(kind, info, plain).into(),
        })
    }

    fn convert(&self, kind: &str, value: &Value) -> Option<Value> {
        let number = || value.as_number().or_else(|| Number::parse(value.as_str()?.trim()));
        let whole = |bits: u32| {
            let fits = |number: &i64| matches!(number >> (bits - 1), 0 | -1);
            number()?.as_i64().filter(fits).map(Value::from)
        };
        let bytes = || Bytes::from_base64(value.as_str()?);
        match kind {
            "Boolean" => {
                let spelled = || value.as_str()?.to_ascii_lowercase().parse().ok();
                value.as_bool().or_else(spelled).map(Value::Bool)
            }
            "String" => (value.depth() == 0).then(|| value.to_string().into()),
            "Short" => whole(16),
            "Integer" => whole(32),
            "Long" => whole(64),
            "Double" => number().map(Value::Number),
            "Date" => value.as_str()?.parse().ok().map(Value::Time),
            "Json" | "Xml" | "Object" => value.as_str().map(Value::from),
            "Bytes" => bytes().map(Value::Bytes),
            "File" => {
                let file = File::new(self.info("filename").unwrap_or_default(), bytes()?)
                    .with_media_type(self.info("mimeType").map(Name::from))
                    .with_encoding(self.info("encoding").map(Name::from));
                Some(file.into())
            }
            _ => None,
        }
    }

    /// A client may have changed the value, and left its `valueInfo` as it was.
    fn exact_value(&self, sent: &Value) -> Option<Value> {
        let time = self.info(EXACT_TIME).and_then(|it| it.parse().ok()).map(Value::Time);
        let duration = || self.info(EXACT_DURATION)?.parse().ok().map(Value::Duration);
        let exact = time.or_else(duration)?;
        let is_as_shown = match (&exact, sent.as_str().and_then(|it| it.parse::<Time>().ok())) {
            // It was shown with the offset of the engine's zone.
            (Value::Time(local), Some(sent)) if !local.has_offset() => {
                let cut = |time: Time| time.without_offset().timestamp().as_millisecond();
                cut(sent) == cut(*local)
            }
            _ => Style::IN_UTC.show(&exact).value.value == *sent,
        };
        match is_as_shown {
            true => Some(exact),
            false => Some(sent.clone().replacing(&exact)).filter(|it| it.kind() == exact.kind()),
        }
    }

    /// Clients differ in the case of these keys.
    fn info(&self, key: &str) -> Option<&str> {
        self.value_info.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))?.1.as_str()
    }

    fn type_info(&self, kind: &str) -> Map {
        let keys =
            if matches!(kind, "Json" | "Xml" | "Object") { &[CLASS, FORMAT][..] } else { &[] };
        keys.iter().filter_map(|key| Some((*key, self.info(key)?))).collect()
    }
}

fn is_json(format: &str) -> bool {
    format.starts_with(JSON)
}

#[derive(Clone, Copy)]
pub(in crate::rest) struct Style {
    /// Camunda's `deserializeValues`: lists and maps are shown in place, not as JSON in a string.
    is_tree: bool,
    /// The zone of the times that have no offset.
    zone: Zone,
}

impl Style {
    const IN_UTC: Self = Self { is_tree: false, zone: Zone::UTC };

    pub(in crate::rest) fn text(engine: &Engine) -> Self {
        Self::deserialized(engine, false)
    }

    pub(in crate::rest) fn deserialized(engine: &Engine, is_wanted: bool) -> Self {
        Self { is_tree: is_wanted, zone: engine.zone() }
    }

    pub(in crate::rest) fn show_all(self, variables: &Map) -> BTreeMap<String, Shown> {
        variables.iter().map(|(name, value)| (name.to_string(), self.show(value))).collect()
    }

    pub(in crate::rest) fn show(self, value: &Value) -> Shown {
        let as_it_is = |kind| Shown::new(kind, value.clone());
        match value {
            Value::Null | Value::Function(_) => Shown::new("Null", Value::Null),
            Value::Bool(_) => as_it_is("Boolean"),
            Value::Number(number) => as_it_is(number_type(*number)),
            Value::Text(_) => as_it_is("String"),
            Value::Time(time) => show_time(*time, self.zone),
            Value::Duration(_) => as_it_is("String").with_info(EXACT_DURATION, Some(value.clone())),
            Value::Bytes(_) => as_it_is("Bytes"),
            Value::File(file) => Shown::new("File", Value::Null)
                .with_info("filename", Some(file.name().clone()))
                .with_info("mimeType", file.media_type().cloned())
                .with_info("encoding", file.encoding().cloned()),
            Value::Typed(typed) if let Value::Time(time) = typed.value() => {
                Shown { r#type: typed.type_name().clone(), ..show_time(*time, self.zone) }
            }
            Value::Typed(typed) => {
                let value = match (self.is_tree, typed.json(), typed.value()) {
                    (false, Some(_), _) => Content { value: value.clone(), is_json_text: true },
                    (.., plain) => Content { value: plain.clone(), is_json_text: false },
                };
                Shown { r#type: typed.type_name().clone(), value, value_info: typed.info().clone() }
            }
            Value::Paged(list) => {
                Shown::new("Json", Value::Null).with_info(LENGTH, Some(list.len()))
            }
            Value::List(_) | Value::Map(_) | Value::Range(_) => match self.is_tree {
                false => Shown {
                    value: Content { value: value.clone(), is_json_text: true },
                    ..as_it_is("Json")
                },
                true => {
                    let class = value.as_list().map_or("LinkedHashMap", |_| "ArrayList");
                    as_it_is("Object")
                        .with_info(CLASS, Some(format!("java.util.{class}")))
                        .with_info(FORMAT, Some(JSON))
                }
            },
        }
    }
}

fn number_type(number: Number) -> &'static str {
    match number.as_i64().filter(|_| number.scale() == 0).map(i32::try_from) {
        Some(Ok(_)) => "Integer",
        Some(Err(_)) => "Long",
        None => "Double",
    }
}

/// A `Date` is an instant in milliseconds.
fn show_time(time: Time, zone: Zone) -> Shown {
    let placed = if time.has_offset() { time.to_zone(Zone::UTC) } else { time.in_zone(zone) };
    let instant = placed.checked_timestamp().filter(|_| time.form() != TimeForm::TimeOfDay);
    let Some(instant) = instant else {
        return Shown::new("String", time.to_string().into()).with_info(EXACT_TIME, Some(time));
    };
    let mut text = format!("{:.3}", instant.display_with_offset(placed.offset()));
    text.remove(text.len() - ":00".len());
    let is_exact = text.parse::<Time>().is_ok_and(|read| read.to_string() == time.to_string());
    Shown::new("Date", text.into()).with_info(EXACT_TIME, (!is_exact).then_some(time))
}

/// A variable in an answer.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Variable)]
pub(in crate::rest) struct Shown {
    #[schema(value_type = String)]
    r#type: Name,
    #[schema(value_type = serde_json::Value)]
    value: Content,
    #[schema(value_type = Object)]
    value_info: Map,
}

/// JSON text is made only when the answer is written, which for a large one is on another thread.
struct Content {
    value: Value,
    is_json_text: bool,
}

impl Serialize for Content {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.value.as_typed().and_then(Typed::json) {
            _ if !self.is_json_text => self.value.serialize(to),
            Some(text) => to.serialize_str(text),
            None => to.serialize_str(&json::to_string(&self.value)),
        }
    }
}

impl Shown {
    fn new(kind: &'static str, value: Value) -> Self {
        let value = Content { value, is_json_text: false };
        Self { r#type: Name::new_static(kind), value, value_info: Map::new() }
    }

    fn with_info(mut self, key: &str, detail: Option<impl Into<Value>>) -> Self {
        if let Some(detail) = detail {
            self.value_info.insert(key, detail.into().to_string());
        }
        self
    }
}
