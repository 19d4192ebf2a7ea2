//! The types to which Camunda 7 converts the inputs and outputs of a table.

use thresher_data_plane::{Map, Number, Time, TimeForm, Typed, Value};
use thresher_expression::EvalError;

use crate::graph::{Evaluated, describe};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    String,
    Boolean,
    Integer,
    Long,
    Double,
    Date,
}

impl Conversion {
    /// `None` for any other name, which converts nothing.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "string" => Self::String,
            "boolean" => Self::Boolean,
            "integer" => Self::Integer,
            "long" => Self::Long,
            "double" => Self::Double,
            "date" => Self::Date,
            _ => return None,
        })
    }

    #[inline]
    pub(super) fn apply(self, value: Value) -> Evaluated {
        match (self, &value) {
            (_, Value::Null)
            | (Self::String, Value::Text(_))
            | (Self::Boolean, Value::Bool(_))
            | (Self::Double, Value::Number(_)) => Ok(value),
            _ => self.convert(value.plain()).ok_or_else(|| {
                let name = format!("{self:?}").to_lowercase();
                EvalError::fatal(format_args!("{} is not of the type `{name}`", describe(&value)))
            }),
        }
    }

    fn convert(self, value: &Value) -> Option<Value> {
        let number = || value.as_number().or_else(|| Number::parse(value.as_str()?.trim()));
        match self {
            _ if value.is_null() => Some(Value::Null),
            Self::String => (value.depth() == 0).then(|| value.to_string().into()),
            Self::Boolean => {
                let spelled = || value.as_str()?.to_ascii_lowercase().parse().ok();
                value.as_bool().or_else(spelled).map(Value::Bool)
            }
            Self::Integer => i32::try_from(number()?.as_i64()?).ok().map(Value::from),
            Self::Long => number()?.as_i64().map(Value::from),
            Self::Double => number().map(Value::Number),
            Self::Date => {
                let time: Time = value.as_time().or_else(|| value.as_str()?.parse().ok())?;
                (time.form() != TimeForm::TimeOfDay).then(|| time.into())
            }
        }
    }

    /// A number with the type that a Java client casts it to, where its digits do not tell it.
    pub(super) fn declare(self, value: Value) -> Value {
        match (self, &value) {
            (Self::Long | Self::Double, Value::Number(_)) => {
                Typed::new(format!("{self:?}"), Map::new(), value).into()
            }
            _ => value,
        }
    }
}
