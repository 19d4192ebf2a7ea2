//! FEEL's types, and the conversions that it makes by itself to reach one.

use jiff::civil;
use thresher_data_plane::{Name, Number, TimeForm, Value};

use crate::error::Outcome;
use crate::eval::Evaluator;
use crate::term::UnaryTests;

/// A type of FEEL.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the variants are FEEL's own names")]
pub enum FeelType {
    Any,
    Null,
    Boolean,
    Number,
    String,
    Date,
    Time,
    DateAndTime,
    DaysAndTimeDuration,
    YearsAndMonthsDuration,
    List(Box<Self>),
    Range(Box<Self>),
    /// A context with at least these entries.
    Context(Vec<(Name, Self)>),
    Function,
    /// The [`TypeDefinition`] at this index, which may refer to itself.
    Defined(usize),
}

/// A type with a name in a model, which may allow only some values.
#[derive(Clone)]
pub struct TypeDefinition {
    /// The type that it narrows.
    pub base: FeelType,
    /// The tests that a value must pass. Those of a list's items are in the items' type.
    pub allowed: Option<UnaryTests>,
}

impl FeelType {
    /// A type that is written without parameters. A longer name stands before one that starts it.
    pub(crate) const SIMPLE: [(&str, Self); 10] = [
        ("Any", Self::Any),
        ("Null", Self::Null),
        ("boolean", Self::Boolean),
        ("number", Self::Number),
        ("string", Self::String),
        ("date and time", Self::DateAndTime),
        ("date", Self::Date),
        ("time", Self::Time),
        ("days and time duration", Self::DaysAndTimeDuration),
        ("years and months duration", Self::YearsAndMonthsDuration),
    ];

    /// The type of a value that has no parts.
    pub(crate) fn of(value: &Value) -> Option<Self> {
        Some(match value.plain() {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(_) => Self::Number,
            Value::Text(_) => Self::String,
            Value::Time(time) if time.form() == TimeForm::Date => Self::Date,
            Value::Time(time) if time.form() == TimeForm::TimeOfDay => Self::Time,
            Value::Time(_) => Self::DateAndTime,
            Value::Duration(it) if it.is_in_months() => Self::YearsAndMonthsDuration,
            Value::Duration(it) if it.months() == 0 => Self::DaysAndTimeDuration,
            Value::Function(_) => Self::Function,
            _ => return None,
        })
    }
}

/// Whether the values that a type definition allows count. `instance of` looks only at structure.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Constraints {
    Checked,
    Ignored,
}

impl Evaluator<'_> {
    /// Null conforms to every type.
    pub(crate) fn conforms(
        &mut self,
        value: &Value,
        to: &FeelType,
        constraints: Constraints,
    ) -> Outcome<bool> {
        let _level = self.meter.descend()?;
        Ok(match (to, value.plain()) {
            (FeelType::Any, _) | (_, Value::Null) => true,
            (FeelType::List(of), Value::List(items)) => {
                self.all_conform(items.iter().map(|item| (item, &**of)), constraints)?
            }
            (FeelType::Range(of), Value::Range(range)) => {
                let ends = [range.start_value(), range.end_value()].into_iter().flatten();
                self.all_conform(ends.map(|end| (end, &**of)), constraints)?
            }
            (FeelType::Context(entries), Value::Map(map)) => {
                let found = entries.iter().filter_map(|(key, of)| Some((map.get(key)?, of)));
                found.clone().count() == entries.len() && self.all_conform(found, constraints)?
            }
            (FeelType::Defined(index), _) => {
                let Some(TypeDefinition { base, allowed }) = self.types.get(*index) else {
                    return Ok(false);
                };
                self.conforms(value, base, constraints)?
                    && match allowed.as_ref().filter(|_| constraints == Constraints::Checked) {
                        Some(allowed) => allowed.first_passed(self, value)?.is_some(),
                        None => true,
                    }
            }
            (simple, _) => FeelType::of(value).as_ref() == Some(simple),
        })
    }

    fn all_conform<'v>(
        &mut self,
        parts: impl Iterator<Item = (&'v Value, &'v FeelType)>,
        constraints: Constraints,
    ) -> Outcome<bool> {
        for (value, to) in parts {
            if !self.conforms(value, to, constraints)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The value as one of a type, if need be as the item of a list of one, as such a list, or as
    /// the midnight of a date.
    pub(crate) fn coerce(&mut self, value: Value, to: &FeelType) -> Outcome<Option<Value>> {
        if *to == FeelType::Any {
            return Ok(Some(value));
        }
        let value = self.resident(value)?;
        if self.conforms(&value, to, Constraints::Checked)? {
            return Ok(Some(value));
        }
        let item = value.as_list().filter(|items| items.len() == 1).and_then(|it| it.first());
        let date = value.as_time().filter(|time| time.form() == TimeForm::Date);
        let midnight = date.map(|date| date.at_offset(jiff::tz::Offset::UTC).into());
        for converted in [item.cloned(), midnight, Some(vec![value].into())].into_iter().flatten() {
            if self.conforms(&converted, to, Constraints::Checked)? {
                return Ok(Some(converted));
            }
        }
        Ok(None)
    }

    /// A value from outside, with each text that spells a value of its declared type read as one.
    /// JSON has no dates, CSV has only text, and Camunda's API has a date only with a time.
    pub(crate) fn read_as(&self, value: &Value, to: &FeelType) -> Outcome {
        let _level = self.meter.descend()?;
        let read = match (to, value.plain()) {
            (FeelType::Defined(index), _) if let Some(defined) = self.types.get(*index) => {
                return self.read_as(value, &defined.base);
            }
            (FeelType::List(of), Value::List(items)) => {
                let items = items.iter().map(|item| self.read_as(item, of));
                return items.collect::<Outcome<Vec<_>>>().map(Value::from);
            }
            (FeelType::Context(entries), Value::Map(map)) => {
                let mut read = map.clone();
                for (key, of) in entries {
                    if let Some(entry) = map.get(key) {
                        read.insert(key.clone(), self.read_as(entry, of)?);
                    }
                }
                return Ok(read.into());
            }
            (FeelType::Number, Value::Text(text)) => Number::parse(text).map(Value::from),
            (FeelType::Boolean, Value::Text(text)) => text.parse().ok().map(Value::Bool),
            (_, Value::Text(text)) => {
                text.parse().map(Value::Time).ok().or(text.parse().map(Value::Duration).ok())
            }
            (FeelType::Date, Value::Time(time)) => {
                (time.clock().time() == civil::Time::midnight()).then(|| time.date().into())
            }
            _ => None,
        };
        Ok(read.filter(|it| FeelType::of(it).as_ref() == Some(to)).unwrap_or_else(|| value.clone()))
    }
}
