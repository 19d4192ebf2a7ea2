//! The rules that hold only for a form as a whole: required answers, and whatever depends on other
//! answers.

use thresher::model::FormField;
use thresher::{Map, Value};

use super::camunda::{choices_among, computed_bound};
use super::computed::any_holds;
use super::rules::is_blank;
use super::{Form, Violation, Widget, answer, is_editable, rows};

/// How much of a form the answers stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// The whole, but that no answer is required.
    Optional,
    /// Only the variables that are given.
    Given,
}

impl<'a> Form<'a> {
    /// Adds the values that the form computes, and holds it against its rules, together with the
    /// values that the answers leave as they were.
    pub(crate) fn complete(&self, answers: &mut Map, extent: Extent) -> Result<(), Violation<'a>> {
        let is_whole = extent != Extent::Given;
        let (all, failures) = self.compute(self.with_answers(answers));
        self.add_computed(answers, (&all, failures), is_whole)?;
        for field in self.fields.iter().filter(|it| is_editable(it)) {
            let violation = |cause| Violation { field, cause };
            let is_unticked =
                |it: &Value| *self.fields.widget(field) == Widget::Checkbox && *it == false.into();
            let conditions = self.fields.details(field).map_or(&[][..], |it| &it.skipped_if);
            let is_asked = is_whole && !any_holds(conditions, &all);
            // A value that the field could not show is as good as none.
            let known = self.known(field).filter(|it| answer(field, it).is_some());
            let value = match self.value_in(answers, field) {
                given if is_asked => given.or(known),
                given => given.filter(|it| known.as_ref() != Some(it)),
            };
            let Some(value) = value.filter(|it| !is_blank(it) && !is_unticked(it)) else {
                if field.required && is_asked && extent == Extent::Whole {
                    return Err(violation("is required".into()));
                }
                continue;
            };
            self.check_among(&all, field, &value).map_err(violation)?;
            if let Some(row) = self.row(field).filter(|_| value.as_list().is_some()) {
                let own = if is_asked { extent } else { Extent::Optional };
                let completed = rows::complete(row, &value, &all, own).map_err(violation)?;
                if completed != value {
                    self.put(answers, field, completed);
                }
            }
        }
        Ok(())
    }

    /// The variables as the rules see them. A field with no value is null rather than missing.
    pub(super) fn with_answers(&self, answers: &Map) -> Map {
        let mut all = self.seen.clone();
        for (name, value) in answers.iter().filter(|(name, _)| self.fields.asks_for(name)) {
            all.insert(name.clone(), value.clone());
        }
        self.add_defaults(&mut all, |field| !is_editable(field));
        for variable in self.fields.iter().map(|field| self.fields.variable_of(field)) {
            if all.get(variable).is_none() {
                all.insert(variable.clone(), Value::Null);
            }
        }
        all
    }

    /// Holds a value against its field's limits, including those that follow from other answers.
    fn check_among(&self, all: &Map, field: &FormField, value: &Value) -> Result<(), String> {
        let Some(details) = self.fields.details(field) else {
            return self.check_limits(field, value);
        };
        if let Some(source) = &details.dependent_choices {
            let offered = choices_among(source.evaluate(all).ok());
            let is_offered = |it: &Value| offered.iter().any(|(own, _)| *own == it.to_string());
            if !value.as_list().map_or_else(|| is_offered(value), |it| it.iter().all(is_offered)) {
                let names: Vec<_> = offered.iter().take(20).map(|(own, _)| own.as_str()).collect();
                return Err(format!("is not among its choices ({})", names.join(", ")));
            }
        }
        let mut field = field.clone();
        let rules = &mut field.rules;
        let bounds = [&mut rules.min, &mut rules.max, &mut rules.min_length, &mut rules.max_length];
        for (bound, source) in bounds.into_iter().zip(&details.dependent_bounds) {
            source.iter().for_each(|source| *bound = computed_bound(source, all));
        }
        self.check_limits(&field, value)
    }
}
