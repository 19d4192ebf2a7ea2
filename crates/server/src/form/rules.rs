//! A form's rules, which hold whatever client sends the answers.

use thresher::data::Number;
use thresher::model::FormField;
use thresher::{Map, Name, Value};

use super::Fields;
use super::{answer, default_of, evaluated};

/// An answer that its field does not take.
pub(crate) struct Violation<'a> {
    pub(crate) field: &'a FormField,
    /// Follows the field's name in a sentence.
    pub(crate) cause: String,
}

/// A form, with the variables that its task sees.
#[derive(Clone, Copy)]
pub(crate) struct Form<'a> {
    pub(crate) fields: &'a Fields,
    pub(crate) seen: &'a Map,
    /// In a loop or fan-out, a variable with a field's name is most likely someone else's answer.
    pub(crate) is_repeated: bool,
}

impl<'a> Form<'a> {
    /// The value that a field has before it is answered, apart from its default.
    pub(crate) fn known(&self, field: &FormField) -> Option<&'a Value> {
        self.seen.get(&field.name).filter(|_| !self.is_repeated || !is_editable(field))
    }

    /// Turns each answer into its field's kind.
    pub(crate) fn convert(&self, answers: &mut Map) -> Result<(), Violation<'a>> {
        for field in self.fields.iter() {
            if let Some(given) = answers.get(&field.name) {
                let violation = || Violation { field, cause: "takes no such value".into() };
                answers.insert(field.name.clone(), answer(field, given).ok_or_else(violation)?);
            }
        }
        Ok(())
    }

    /// Holds the answers against their fields' limits. A read-only value that is sent back as it
    /// was is taken out, since clients send whole forms.
    pub(crate) fn check(&self, answers: &mut Map) -> Result<(), Violation<'a>> {
        for field in self.fields.iter() {
            let Some(given) = answers.get(&field.name) else { continue };
            let violation = |cause| Violation { field, cause };
            if is_editable(field) {
                self.check_limits(field, given).map_err(violation)?;
                continue;
            }
            let current = self.known(field).cloned().or_else(|| default_of(field, self.seen));
            let current = current.unwrap_or(Value::Null);
            let is_current = || {
                let converted = answer(field, given);
                [Some(given), converted.as_ref()]
                    .iter()
                    .flatten()
                    .any(|it| it.plain() == current.plain())
            };
            // Comparing a hidden value would let it be guessed.
            if field.rules.hidden || !is_current() {
                return Err(violation("cannot be changed".into()));
            }
            answers.remove(&field.name);
        }
        Ok(())
    }

    /// Gives the fields that have no value their defaults.
    pub(crate) fn add_defaults(&self, answers: &mut Map, applies: impl Fn(&FormField) -> bool) {
        for field in self.fields.iter().filter(|field| applies(field)) {
            let has_value = answers.get(&field.name).or(self.known(field)).is_some();
            if let Some(default) = default_of(field, self.seen).filter(|_| !has_value) {
                answers.insert(field.name.clone(), default);
            }
        }
    }

    pub(crate) fn check_required(&self, answers: &Map) -> Result<(), Violation<'a>> {
        let mut required = self.fields.iter().filter(|it| it.required && is_editable(it));
        match required.find(|it| answers.get(&it.name).or(self.known(it)).is_none_or(is_blank)) {
            Some(field) => Err(Violation { field, cause: "is required".into() }),
            None => Ok(()),
        }
    }

    /// Does to the answers all that sending the form does.
    pub(crate) fn submit(&self, answers: &mut Map) -> Result<(), Violation<'a>> {
        self.convert(answers)?;
        self.check(answers)?;
        self.add_defaults(answers, |_| true);
        self.check_required(answers)
    }

    /// What it sees, less the hidden fields.
    pub(crate) fn shown(&self) -> Map {
        let mut shown = self.seen.clone();
        for field in self.fields.iter().filter(|field| field.rules.hidden) {
            shown.remove(&field.name);
        }
        shown
    }

    pub(crate) fn bound(&self, written: &Name) -> Option<Number> {
        number(&evaluated(written, self.seen)?)
    }

    fn check_limits(&self, field: &FormField, given: &Value) -> Result<(), String> {
        let rules = &field.rules;
        if is_blank(given) {
            return Ok(());
        }
        if let Some((written, pattern)) =
            self.fields.details(field).and_then(|it| it.pattern.as_ref())
            && !pattern.is_match(&given.to_string())
        {
            return Err(format!("must match `{written}`"));
        }
        if rules.whole && number(given).and_then(|it| it.as_i64()).is_none() {
            return Err("must be a whole number".into());
        }
        let length = || Some(Number::from(given.to_string().chars().count() as i64));
        let limits: [(_, &dyn Fn() -> Option<Number>, _, _); 4] = [
            (&rules.min, &|| number(given), true, ""),
            (&rules.max, &|| number(given), false, ""),
            (&rules.min_length, &length, true, " characters long"),
            (&rules.max_length, &length, false, " characters long"),
        ];
        for (written, measure, is_least, unit) in limits {
            let Some(written) = written else { continue };
            let unknown = || format!("has the limit `{written}`, which is no number");
            let bound = self.bound(written).ok_or_else(unknown)?;
            if !measure().is_some_and(|it| if is_least { it >= bound } else { it <= bound }) {
                return Err(format!(
                    "must be at {} {bound}{unit}",
                    if is_least { "least" } else { "most" }
                ));
            }
        }
        Ok(())
    }
}

pub(crate) fn is_editable(field: &FormField) -> bool {
    !field.rules.read_only && !field.rules.hidden
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn number(value: &Value) -> Option<Number> {
    match value.plain() {
        Value::Number(number) => Some(*number),
        _ => Number::parse(value.as_str()?.trim()),
    }
}
