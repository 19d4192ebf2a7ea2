//! Functions as values.

use std::sync::Arc;

use thresher_data_plane::{Function, Name, Value};

use super::{Binding, Evaluator, bounded};
use crate::Language;
use crate::error::Outcome;
use crate::host::NoHost;
use crate::library::{Call, feel};
use crate::tree::{Arguments, Lambda};

/// What is inside a [`Value::Function`].
enum Callable {
    Closure {
        lambda: Arc<Lambda>,
        /// The values that its free names had where it was made. Variables of the context are read
        /// when it is called.
        captured: Vec<(Name, Value)>,
    },
    Builtin(Language, Name),
}

/// A function of the library as a value.
pub(super) fn builtin(language: Language, name: &Name) -> Option<Value> {
    let body = || Arc::new(Callable::Builtin(language, name.clone()));
    feel::library(language).has(name).then(|| Value::Function(Function::new(body(), 1)))
}

impl Evaluator<'_> {
    pub(super) fn close_over(&self, lambda: &Arc<Lambda>) -> Outcome {
        self.meter.spend(lambda.free.len().saturating_mul(1 + self.bindings.len() / 4))?;
        let bound = |name: &Name| Some((name.clone(), self.bound(name)?.clone()));
        let captured: Vec<_> = lambda.free.iter().filter_map(bound).collect();
        let depth = captured.iter().map(|(_, value)| value.depth()).max().unwrap_or(0) + 1;
        let body = Arc::new(Callable::Closure { lambda: lambda.clone(), captured });
        bounded(Value::Function(Function::new(body, depth)))
    }

    /// A name that the expression bound hides a function of the library only if it is a function.
    pub(super) fn function_named(&self, language: Language, name: &Name) -> Value {
        let bound = self.bound(name).filter(|value| matches!(value, Value::Function(_)));
        bound.cloned().or_else(|| builtin(language, name)).into()
    }

    pub(super) fn invoke(&mut self, function: &Value, arguments: &Arguments) -> Outcome {
        let mut values = Vec::with_capacity(arguments.values.len());
        for argument in &arguments.values {
            values.push(self.paged_value(argument)?);
        }
        Ok(self.apply(function, values, &arguments.labels)?.into())
    }

    /// Calls a function, by position where there are no labels. `None` where it is no function, or
    /// the arguments do not fit.
    pub(crate) fn apply(
        &self,
        function: &Value,
        arguments: Vec<Value>,
        labels: &[Name],
    ) -> Outcome<Option<Value>> {
        let Value::Function(body) = function else { return Ok(None) };
        let _level = self.meter.descend()?;
        self.meter.spend(labels.len().saturating_mul(labels.len()))?;
        match body.body() {
            Some(Callable::Closure { lambda, captured }) => {
                self.meter.spend(captured.len() + lambda.parameters.len())?;
                let itself = lambda.name.clone().map(|name| (name, function.clone()));
                let names = captured.iter().cloned().chain(itself);
                let bindings = names.map(|(name, value)| Binding::Named(name, value)).collect();
                Evaluator { bindings, ..*self }.enter(lambda, arguments, labels)
            }
            Some(Callable::Builtin(language, name)) => {
                let library = feel::library(*language);
                let resolved = library.resolve(name, arguments, labels, || Value::Null);
                resolved
                    .map(|(function, mut it)| {
                        self.resident(self.run(*language, function, &mut it)?)
                    })
                    .transpose()
            }
            None => Ok(None),
        }
    }

    fn enter(
        &mut self,
        lambda: &Lambda,
        mut arguments: Vec<Value>,
        labels: &[Name],
    ) -> Outcome<Option<Value>> {
        let is_parameter = |label| lambda.parameters.iter().any(|(name, _)| name == label);
        let fits = match labels {
            [] => arguments.len() == lambda.parameters.len(),
            labels => labels.iter().all(is_parameter),
        };
        if !fits {
            return Ok(None);
        }
        for (position, (name, declared)) in lambda.parameters.iter().enumerate() {
            let place = match labels {
                [] => Some(position),
                labels => labels.iter().position(|label| label == name),
            };
            let given = place.map(|place| std::mem::take(&mut arguments[place]));
            let Some(value) = self.coerce(given.into(), declared)? else { return Ok(None) };
            self.bindings.push(Binding::Named(name.clone(), value));
        }
        self.value(&lambda.body).map(Some)
    }
}

impl Call<'_> {
    /// Asks the function in the argument at `index` about two values.
    pub(crate) fn ask(&self, index: usize, first: &Value, second: &Value) -> Outcome<bool> {
        let Self { context, meter, patterns, types, .. } = *self;
        let _level = meter.descend()?;
        let groups = &super::Groups::default();
        let evaluator = Evaluator {
            context,
            host: &NoHost,
            meter,
            patterns,
            groups,
            types,
            bindings: Vec::new(),
        };
        let answer =
            evaluator.apply(self.value(index), vec![first.clone(), second.clone()], &[])?;
        match answer.map(Value::into_plain) {
            Some(Value::Bool(truth)) => Ok(truth),
            _ => Err(self.needs(index, "a function of two values that is true or false")),
        }
    }
}
