//! A form's rules, which hold whatever client sends the answers.

use thresher::data::{Number, Time};
use thresher::model::FormField;
use thresher::{Map, Name, Value};

use super::{Extent, Fields, Widget};
use super::{answer, default_of, evaluated, rows};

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
    fn path(&self, field: &FormField) -> Option<&'a (Name, Vec<Name>)> {
        self.fields.details(field)?.path.as_ref()
    }

    pub(super) fn row(&self, field: &FormField) -> Option<&'a Fields> {
        self.fields.details(field)?.row.as_ref()
    }

    /// Whether a field is a list that has rows, and must keep just those.
    fn has_fixed_rows(&self, field: &FormField) -> bool {
        self.fields.details(field).is_some_and(|it| it.has_fixed_rows)
            && self.value_in(self.seen, field).is_some_and(|rows| !is_blank(&rows))
    }

    /// A field's value among some variables. A part that a given variable lacks is null.
    pub(super) fn value_in(&self, variables: &Map, field: &FormField) -> Option<Value> {
        match self.path(field) {
            Some((variable, keys)) => {
                Some(variables.get(variable)?.at(keys).cloned().unwrap_or_default())
            }
            None => variables.get(&field.name).cloned(),
        }
    }

    /// Gives a field a value. Where it is a part of a variable, the other parts stay.
    pub(crate) fn put(&self, answers: &mut Map, field: &FormField, value: Value) {
        let Some((variable, keys)) = self.path(field) else {
            return answers.insert(field.name.clone(), value);
        };
        let whole = answers.get(variable).or(self.seen.get(variable)).cloned();
        answers.insert(variable.clone(), with_part(whole, keys, value));
    }

    /// The value that a field has before it is answered, apart from its default.
    pub(crate) fn known(&self, field: &FormField) -> Option<Value> {
        self.value_in(self.seen, field).filter(|_| !self.is_repeated || !is_editable(field))
    }

    /// Turns each answer into its field's kind.
    pub(crate) fn convert(&self, answers: &mut Map) -> Result<(), Violation<'a>> {
        for field in self.fields.iter().filter(|field| is_editable(field)) {
            if let Some(given) = self.value_in(answers, field).filter(|it| !it.is_null()) {
                let violation = || Violation { field, cause: "takes no such value".into() };
                self.put(answers, field, answer(field, &given).ok_or_else(violation)?);
            }
        }
        Ok(())
    }

    /// Holds the answers against their fields' limits. A read-only value that is sent back as it
    /// was is taken out, since clients send whole forms.
    pub(crate) fn check(&self, answers: &mut Map) -> Result<(), Violation<'a>> {
        for field in self.fields.iter() {
            let Some(given) = self.value_in(answers, field) else { continue };
            let violation = |cause| Violation { field, cause };
            if is_editable(field) {
                self.check_limits(field, &given).map_err(violation)?;
                let is_fixed = self.has_fixed_rows(field);
                if let Some(row) = self.row(field).filter(|_| is_fixed || !given.is_null()) {
                    let former = self.value_in(self.seen, field).unwrap_or_default();
                    let checked = rows::check(row, &given, &former, is_fixed);
                    self.put(answers, field, checked.map_err(violation)?);
                }
                continue;
            }
            let current =
                self.known(field).or_else(|| default_of(field, self.seen)).unwrap_or_default();
            let converted = answer(field, &given);
            // Comparing a hidden value would let it be guessed.
            let is_current = !field.rules.hidden
                && [Some(&given), converted.as_ref()]
                    .iter()
                    .flatten()
                    .any(|it| it.plain() == current.plain());
            // Clients leave out the parts that they cannot change.
            if self.path(field).is_some() && (is_current || given.is_null()) {
                if !current.is_null() {
                    self.put(answers, field, current);
                }
                continue;
            }
            if !is_current {
                return Err(violation("cannot be changed".into()));
            }
            answers.remove(&field.name);
        }
        Ok(())
    }

    /// Gives the fields that have no value their defaults.
    pub(crate) fn add_defaults(&self, answers: &mut Map, applies: impl Fn(&FormField) -> bool) {
        for field in self.fields.iter().filter(|field| applies(field)) {
            let value = self.value_in(answers, field).or_else(|| self.known(field));
            let has_value = value.is_some_and(|it| !it.is_null() || self.path(field).is_none());
            if let Some(default) = default_of(field, self.seen).filter(|_| !has_value) {
                self.put(answers, field, default);
            }
        }
    }

    /// Whether a variable is one that no answer can change, or has such a part.
    pub(crate) fn protects(&self, variable: &Name) -> bool {
        let mut own = self.fields.iter().filter(|it| self.fields.variable_of(it) == variable);
        own.any(|field| !is_editable(field) || self.has_fixed_rows(field))
    }

    /// Does to the answers all that sending the form does.
    pub(crate) fn submit(&self, answers: &mut Map) -> Result<(), Violation<'a>> {
        self.convert(answers)?;
        self.check(answers)?;
        self.add_defaults(answers, |_| true);
        self.complete(answers, Extent::Whole)
    }

    /// What it sees, less the hidden fields.
    pub(crate) fn shown(&self) -> Map {
        let mut variables = self.seen.clone();
        for field in self.fields.iter().filter(|field| field.rules.hidden) {
            let keys = self.path(field).map_or(&[][..], |(_, keys)| keys);
            let variable = self.fields.variable_of(field);
            if let Some(whole) = variables.remove(variable).filter(|_| !keys.is_empty()) {
                variables.insert(variable.clone(), without_part(whole, keys));
            }
        }
        variables
    }

    pub(crate) fn bound(&self, written: &Name) -> Option<Number> {
        number(&evaluated(written, self.seen)?)
    }

    pub(super) fn check_limits(&self, field: &FormField, given: &Value) -> Result<(), String> {
        let rules = &field.rules;
        if is_blank(given) && given.as_str().is_none_or(str::is_empty) {
            return Ok(());
        }
        if let Some(obstacle) = self.fields.details(field).and_then(|it| it.obstacle.clone()) {
            return Err(obstacle);
        }
        if let Widget::TimeLike(example) = self.fields.widget(field)
            && let text = given.to_string()
            && (text.parse::<Time>().is_err() || text.contains('T') != example.contains('T'))
        {
            return Err(format!("takes a time like {example}"));
        }
        if let Widget::Several(choices) = self.fields.widget(field) {
            let is_offered = |it: &Value| choices.iter().any(|(value, _)| *value == it.to_string());
            if !given.as_list().is_some_and(|chosen| chosen.iter().all(is_offered)) {
                return Err("takes a list of its choices".into());
            }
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

pub(super) fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value.as_str().is_some_and(|text| text.trim().is_empty())
        || value.as_list().is_some_and(|list| list.is_empty())
}

pub(super) fn with_part(whole: Option<Value>, keys: &[Name], part: Value) -> Value {
    let Some((key, rest)) = keys.split_first() else { return part };
    let mut map = whole.and_then(|it| it.as_map().cloned()).unwrap_or_default();
    map.insert(key.clone(), with_part(map.get(key).cloned(), rest, part));
    map.into()
}

fn without_part(whole: Value, keys: &[Name]) -> Value {
    let Some((mut map, (key, rest))) = whole.as_map().cloned().zip(keys.split_first()) else {
        return whole;
    };
    if let Some(inner) = map.remove(key).filter(|_| !rest.is_empty()) {
        map.insert(key.clone(), without_part(inner, rest));
    }
    map.into()
}

pub(super) fn number(value: &Value) -> Option<Number> {
    match value.plain() {
        Value::Number(number) => Some(*number),
        _ => Number::parse(value.as_str()?.trim()),
    }
}
