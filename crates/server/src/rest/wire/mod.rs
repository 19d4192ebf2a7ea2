//! How Camunda writes things, and how its clients do.

mod coercion;
mod extract;
mod typed;
mod variables;

use axum::response::AppendHeaders;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use thresher::Timestamp;
use thresher::data::{Time, Zone};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use super::problem::Problem;

pub(super) use self::coercion::coerced;
pub(super) use self::extract::{At, Body, Flag, Id, Params};
pub(super) use self::typed::{Shown, Style};
pub(super) use self::variables::{Given, Payload, ScopedVariables, Variables};

/// A key that clients require, for something that Thresher does not have.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Null;

impl PartialSchema for Null {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new().schema_type(Type::Null).into()
    }
}

impl ToSchema for Null {}

/// A time such as `2026-03-01T14:05:09.120+0000`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String)]
pub(super) struct Stamp(pub(super) Timestamp);

impl Stamp {
    pub(super) fn millis_until(self, later: Self) -> i64 {
        later.0.as_millisecond() - self.0.as_millisecond()
    }
}

impl Serialize for Stamp {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&format!("{:.3}", self.0).replace('Z', "+0000"))
    }
}

/// The time in a field of a body.
pub(super) fn timestamp(field: &str, text: &str, zone: Zone) -> Result<Timestamp, Problem> {
    let time = text.parse::<Time>().ok().and_then(|time| time.or_in(zone).checked_timestamp());
    time.ok_or_else(|| Problem::invalid(format!("`{field}` has `{text}`, which is no time")))
}

/// Proxies take only a few kilobytes of headers.
pub(super) const MOST_NOTES: usize = 10;

/// A header for each remark that Camunda's answer has no place for.
pub(super) fn notes(
    name: &'static str,
    texts: impl IntoIterator<Item = String>,
) -> AppendHeaders<Vec<(&'static str, String)>> {
    let printable = |it: char| if it.is_ascii_graphic() { it } else { ' ' };
    let header = |text: String| (name, text.chars().map(printable).take(250).collect());
    AppendHeaders(texts.into_iter().take(MOST_NOTES).map(header).collect())
}

/// `key:version:number`, as clients are used to.
pub(super) fn definition_id(definition: &thresher::Definition) -> String {
    format!("{}:{}:{}", definition.process_id(), definition.version(), definition.id().number())
}

/// How many there are.
#[derive(Serialize, ToSchema)]
pub(super) struct Count {
    pub(super) count: u64,
}

/// Clients send `null` for what they leave out.
pub(super) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

pub(super) fn text(name: Option<&impl ToString>) -> Option<String> {
    name.map(ToString::to_string)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_three_fraction_digits_and_no_colon_in_its_offset() {
        let text = |time: &str| serde_json::json!(Stamp(time.parse().unwrap()));
        assert_eq!(text("2026-03-01T15:05:09+01:00"), "2026-03-01T14:05:09.000+0000");
        assert_eq!(text("2026-03-01T14:05:09.120987Z"), "2026-03-01T14:05:09.120+0000");
    }
}
