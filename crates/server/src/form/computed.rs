//! The values that a form works out from its answers. What a client sends for them is ignored.

use std::collections::BTreeSet;

use thresher::expression::Expression;
use thresher::model::FormField;
use thresher::{Engine, Map, Name, Value};

use super::rules::with_part;
use super::{Fields, Form, Violation, is_editable};

pub(super) struct Computed {
    /// Names it in a refusal.
    pub(super) field: FormField,
    pub(super) variable: Name,
    /// The keys within the variable, where it is a part of one.
    pub(super) keys: Vec<Name>,
    pub(super) formula: Expression,
    /// Conditions on the answers, under each of which it is not worked out.
    pub(super) skipped_if: Vec<Expression>,
    pub(super) is_in_row: bool,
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

    /// Lets other formulas and rules read a value, which in a row they also find under `this`.
    fn publish(&self, variables: &mut Map, value: Value) {
        self.put(variables, value);
        if self.is_in_row {
            let own = variables.get(&self.variable).cloned().unwrap_or_default();
            let row = variables.get("this").cloned();
            variables.insert("this", with_part(row, std::slice::from_ref(&self.variable), own));
        }
    }
}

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

    /// Returns `all` variables with the computed values, and puts those among the answers. Unless
    /// the form `is_whole`, it adds no variable to the answers.
    pub(super) fn compute(
        &self,
        mut all: Map,
        answers: &mut Map,
        is_whole: bool,
    ) -> Result<Map, Violation<'a>> {
        let computed = &self.fields.computed;
        self.restore_computed(&mut all);
        // A formula may read one that stands after it, so they are repeated until nothing changes.
        let (before, mut failures) = (all.clone(), Vec::new());
        for _ in computed {
            let mut next = before.clone();
            failures.clear();
            for it in computed.iter().filter(|it| !any_holds(&it.skipped_if, &all)) {
                // One that reads its own value is applied once.
                let mut variables = all.clone();
                it.publish(&mut variables, it.value_in(&before));
                match it.formula.evaluate(&variables) {
                    Ok(value) => it.publish(&mut next, value),
                    Err(cause) => failures.push((it, cause)),
                }
            }
            if std::mem::replace(&mut all, next) == all {
                break;
            }
        }
        let is_stored = |it: &Computed| {
            answers.get(&it.variable).is_some() || (is_whole && !any_holds(&it.skipped_if, &all))
        };
        if let Some((it, cause)) = failures.into_iter().find(|(it, _)| is_stored(it)) {
            return Err(Violation {
                field: &it.field,
                cause: format!("cannot be computed: {cause}"),
            });
        }
        for it in Vec::from_iter(computed.iter().filter(|it| is_stored(it))) {
            answers.insert(it.variable.clone(), all.get(&it.variable).cloned());
        }
        Ok(all)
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
