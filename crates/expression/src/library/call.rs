use std::fmt::Display;

use thresher_data_plane::{Context, List, Map, Name, Number, Rounding, Time, Value};

use super::feel::types::TypeDefinition;
use super::{Function, Patterns};
use crate::Language;
use crate::error::{EvalError, Outcome};
use crate::limits::Meter;

/// A function at work. Taking an argument as text, a list or a map pays for one pass over it.
pub(crate) struct Call<'a> {
    pub(crate) language: Language,
    pub(crate) function: &'static Function,
    pub(crate) arguments: &'a [Value],
    pub(crate) context: &'a dyn Context,
    pub(crate) meter: &'a Meter<'a>,
    pub(crate) patterns: &'a Patterns,
    pub(crate) types: &'a [TypeDefinition],
}

impl<'a> Call<'a> {
    /// An argument without its declared type; null where it was left out.
    pub(crate) fn value(&self, index: usize) -> &'a Value {
        self.passed_on(index).plain()
    }

    /// An argument that goes into the result unchanged, and so keeps its declared type.
    pub(super) fn passed_on(&self, index: usize) -> &'a Value {
        self.arguments.get(index).unwrap_or(&Value::Null)
    }

    /// An argument that should be no list. Standard FEEL takes a list of one for its item.
    pub(super) fn single(&self, index: usize) -> &'a Value {
        match self.value(index) {
            Value::List(items) if self.is_standard() && items.len() == 1 => {
                items.first().map_or(&Value::Null, Value::plain)
            }
            other => other,
        }
    }

    pub(super) fn is_standard(&self) -> bool {
        self.language == Language::StandardFeel
    }

    pub(super) fn pair(&self) -> (&'a Value, &'a Value) {
        (self.value(0), self.value(1))
    }

    /// Reads an argument unless it is null or was left out.
    pub(super) fn optional<T>(
        &self,
        index: usize,
        read: impl Fn(&Self, usize) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        (!self.value(index).is_null()).then(|| read(self, index)).transpose()
    }

    pub(super) fn number(&self, index: usize) -> Outcome<Number> {
        self.single(index).as_number().ok_or_else(|| self.needs(index, "a number"))
    }

    pub(super) fn whole(&self, index: usize) -> Outcome<i64> {
        let number = self.number(index).ok();
        // The standard drops the fraction of a position, a length or a scale.
        let cut = || number.filter(|_| self.is_standard())?.round(0, Rounding::Down)?.as_i64();
        number
            .and_then(Number::as_i64)
            .or_else(cut)
            .ok_or_else(|| self.needs(index, "a whole number"))
    }

    pub(super) fn count(&self, index: usize) -> Outcome<usize> {
        self.whole(index)?.try_into().map_err(|_| self.needs(index, "a number from 0 up"))
    }

    pub(super) fn text(&self, index: usize) -> Outcome<&'a Name> {
        let Value::Text(text) = self.single(index) else { return Err(self.needs(index, "text")) };
        self.meter.spend_bytes(text.len() as u64)?;
        Ok(text)
    }

    pub(super) fn list(&self, index: usize) -> Outcome<&'a List> {
        let list = self.value(index).as_list().ok_or_else(|| self.needs(index, "a list"))?;
        self.meter.spend(list.len())?;
        Ok(list)
    }

    pub(super) fn map(&self, index: usize) -> Outcome<&'a Map> {
        let map = self.single(index).as_map().ok_or_else(|| self.needs(index, "a map"))?;
        self.meter.spend(map.len())?;
        Ok(map)
    }

    pub(super) fn time(&self, index: usize) -> Outcome<Time> {
        let Value::Time(time) = self.single(index) else { return Err(self.needs(index, "a time")) };
        Ok(*time)
    }

    /// The items of the only argument if that is a list, or else the arguments.
    pub(super) fn items(&self) -> Outcome<&'a [Value]> {
        match self.arguments {
            [only] if only.as_list().is_some() => Ok(self.list(0)?),
            arguments => Ok(arguments),
        }
    }

    pub(crate) fn needs(&self, index: usize, wanted: &str) -> EvalError {
        let parameter = self.function.parameters().take(index + 1).last().unwrap_or("its operand");
        let found = match self.value(index) {
            Value::Number(number) => format!("the number {number}"),
            other => other.kind().to_owned(),
        };
        self.refuses(format_args!("needs {wanted} as `{parameter}`, but got {found}"))
    }

    /// The function is not defined for arguments of these kinds.
    pub(super) fn misfit(&self) -> EvalError {
        let kinds: Vec<_> = self.arguments.iter().map(Value::kind).collect();
        self.refuses(format_args!("cannot take {}", kinds.join(" and ")))
    }

    pub(crate) fn refuses(&self, predicate: impl Display) -> EvalError {
        EvalError::misfit(format_args!("`{}` {predicate}", self.function.name()))
    }

    /// The result of arithmetic on numbers or on the calendar, which has none out of range.
    pub(super) fn in_range(&self, result: Option<impl Into<Value>>) -> Outcome {
        result.map(Into::into).ok_or_else(|| self.refuses("has a result that is out of range"))
    }
}
