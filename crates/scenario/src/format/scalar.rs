//! Small values with more than one spelling.

use std::fmt;

use serde::Deserialize;
use thresher::expression::{Expression, Language};
use thresher::{Place, Value};

use super::literal::Literal;

/// Text is a native expression, and any other value stands for itself.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Literal")]
pub(crate) struct Formula(pub(crate) Expression);

impl TryFrom<Literal> for Formula {
    type Error = String;

    fn try_from(Literal(value): Literal) -> Result<Self, String> {
        match value {
            Value::Text(text) => Expression::parse_as(&text, Language::Native)
                .map(Self)
                .map_err(|cause| format!("in `{text}`: {cause}")),
            other => Ok(Self(Expression::constant(other))),
        }
    }
}

/// The innermost ordinals of a place, outermost first. With none, any place fits.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Ordinals(pub(crate) Vec<u64>);

impl Ordinals {
    pub(crate) fn of(place: &Place) -> Self {
        Self(place.ordinals.clone())
    }

    pub(crate) fn fit(&self, place: &Place) -> bool {
        place.ordinals.ends_with(&self.0)
    }
}

impl TryFrom<Value> for Ordinals {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let ordinal = |value: &Value| u64::try_from(value.as_i64()?).ok();
        let ordinals = match &value {
            Value::List(list) => list.iter().map(ordinal).collect(),
            single => ordinal(single).map(|it| vec![it]),
        };
        ordinals.map(Self).ok_or_else(|| {
            format!("an ordinal is a whole number from 0, or a list of them, and not `{value}`")
        })
    }
}

/// As a suffix of an element's id: `#1#0`.
impl fmt::Display for Ordinals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|ordinal| write!(f, "#{ordinal}"))
    }
}
