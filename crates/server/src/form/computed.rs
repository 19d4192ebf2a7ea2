//! The values that a form works out from its answers. What a client sends for them is ignored.

use std::collections::BTreeSet;

use thresher::expression::Expression;
use thresher::model::FormField;
use thresher::{Engine, Map, Name, Value};

use super::rules::with_part;
use super::{Fields, Form, Violation, is_editable, rows};

pub(super) struct Computed {
    /// Names it in a refusal.
    pub(super) field: FormField,
    pub(super) variable: Name,
    /// The keys within the variable, where it is a part of one.
    pub(super) keys: Vec<Name>,
    pub(super) formula: Expression,
    /// Conditions on the answers, under each of which it is not worked out.
    pub(super) skipped_if: Vec<Expression>,
}

impl Computed {
    fn value_in(&self, variables: &Map) -> Value {
        variables.get(&self.variable).and_then(|it| it.at(&self.keys)).cloned().unwrap_or_default()
    }

    fn put(&self, variables: &mut Map, value: Value) {
        if variables.get(&self.variable).is_none() || self.value_in(variables) != value {
            let whole = with_part(variables.get(&self.variable).cloned(), &self.keys, value);
            variables.insert(self.variable.clone(), whole);
        }
    }
}

/// The formulas that could not be evaluated, each with the cause.
type Failures<'a> = Vec<(&'a Computed, String)>;

pub(super) fn any_holds(conditions: &[Expression], variables: &Map) -> bool {
    conditions
        .iter()
        .any(|condition| condition.evaluate(variables).is_ok_and(|it| it == true.into()))
}

impl<'a> Form<'a> {
    /// Sets the computed values back to what they were before the form was answered.
    pub(super) fn restore_computed(&self, variables: &mut Map) {
        for it in &self.fields.computed {
            // Another branch of the form may ask for the same value.
            if !self.fields.iter().any(|own| own.name == it.field.name && is_editable(own)) {
                it.put(variables, it.value_in(self.seen));
            }
        }
    }

    /// Returns `all` variables with the computed values.
    pub(super) fn compute(&self, mut all: Map) -> (Map, Failures<'a>) {
        let (computed, lists) = (&self.fields.computed, Vec::from_iter(self.lists_read_by_rules()));
        self.restore_computed(&mut all);
        // A formula may read one that stands after it, so they are repeated until nothing changes.
        let (before, mut failures) = (all.clone(), Vec::new());
        for _ in 0..computed.len() + lists.len() {
            let mut next = before.clone();
            failures.clear();
            for it in computed.iter().filter(|it| !any_holds(&it.skipped_if, &all)) {
                // One that reads its own value is applied once.
                let mut variables = all.clone();
                it.put(&mut variables, it.value_in(&before));
                self.copy_to_this(&mut variables, &it.variable);
                match it.formula.evaluate(&variables) {
                    Ok(value) => it.put(&mut next, value),
                    Err(cause) => failures.push((it, cause.to_string())),
                }
                self.copy_to_this(&mut next, &it.variable);
            }
            for (field, row) in &lists {
                if let Some(list) =
                    self.value_in(&before, field).filter(|it| it.as_list().is_some())
                {
                    self.put(&mut next, field, rows::compute(row, &list, &all));
                    self.copy_to_this(&mut next, self.fields.variable_of(field));
                }
            }
            if std::mem::replace(&mut all, next) == all {
                break;
            }
        }
        (all, failures)
    }

    /// Its lists of rows whose computed values its other rules may read.
    fn lists_read_by_rules(&self) -> impl Iterator<Item = (&'a FormField, &'a Fields)> {
        let (form, read) = (*self, &self.fields.read_by_rules);
        let is_read = move |field: &&FormField| {
            read.contains(form.fields.variable_of(field))
                || (form.fields.is_row && read.contains("this"))
        };
        let lists = form.fields.iter().filter(|it| is_editable(it)).filter(is_read);
        lists.filter_map(move |field| Some((field, form.row(field)?)))
    }

    /// The rules of a row also find its variables under `this`.
    fn copy_to_this(&self, variables: &mut Map, variable: &Name) {
        if self.fields.is_row {
            let (row, own) = (variables.get("this").cloned(), variables.get(variable).cloned());
            let row = with_part(row, std::slice::from_ref(variable), own.unwrap_or_default());
            variables.insert("this", row);
        }
    }

    /// Puts computed values among the answers. Unless the form `is_whole`, it adds no variable.
    pub(super) fn add_computed(
        &self,
        answers: &mut Map,
        (all, failures): (&Map, Failures<'a>),
        is_whole: bool,
    ) -> Result<(), Violation<'a>> {
        let is_stored = |it: &Computed| {
            answers.get(&it.variable).is_some() || (is_whole && !any_holds(&it.skipped_if, all))
        };
        if let Some((it, cause)) = failures.into_iter().find(|(it, _)| is_stored(it)) {
            let cause = format!("cannot be computed: {cause}");
            return Err(Violation { field: &it.field, cause });
        }
        for it in Vec::from_iter(self.fields.computed.iter().filter(|it| is_stored(it))) {
            if answers.get(&it.variable).is_none() {
                answers.insert(it.variable.clone(), self.seen.get(&it.variable).cloned());
            }
            it.put(answers, it.value_in(all));
        }
        Ok(())
    }
}

impl Fields {
    /// Loads the paged lists that its formulas read.
    pub(crate) async fn load_lists(&self, engine: &Engine, seen: &mut Map) -> thresher::Result<()> {
        let (mut names, mut forms) = (BTreeSet::new(), vec![self]);
        while let Some(form) = forms.pop() {
            names.extend(form.computed.iter().flat_map(|it| it.formula.reads()).flatten());
            forms.extend(form.details.values().filter_map(|it| it.row.as_ref()));
        }
        let read = names.into_iter().filter_map(|it| Some((it.clone(), seen.get(it)?.clone())));
        for (name, value) in engine.load_lists(read.collect()).await?.iter() {
            seen.insert(name.clone(), value.clone());
        }
        Ok(())
    }
}
