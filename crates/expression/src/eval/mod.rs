//! The evaluator.

mod access;
mod function;
mod grouping;
mod hosted;
mod iterate;
mod lens;
mod truth;

use smallvec::SmallVec;
use thresher_data_plane::{Context, Map, Name, Value};

pub(crate) use truth::{truth, verdict};

use self::grouping::Groups;
use crate::Language;
use crate::error::{EvalError, Outcome, too_large};
use crate::host::{Host, NoHost};
use crate::library::feel::types::{Constraints, FeelType, TypeDefinition};
use crate::library::paged::Pages;
use crate::library::{Call, Function, Patterns};
use crate::limits::{Meter, too_deep};
use crate::tree::{Invocation, Node, Step};

pub(crate) fn evaluate(tree: &Node, context: &dyn Context, host: &dyn Host) -> Outcome {
    storable(Evaluator::hosted_by(host, context, &[], |evaluator| evaluator.value(tree))?)
}

pub(crate) fn evaluate_paged(tree: &Node, context: &dyn Context, host: &dyn Host) -> Outcome {
    storable(Evaluator::hosted_by(host, context, &[], |evaluator| evaluator.paged_value(tree))?)
}

pub(crate) fn job_inputs(
    inputs: &[(Name, Node)],
    context: &dyn Context,
    host: &dyn Host,
) -> Outcome<Map> {
    Evaluator::hosted_by(host, context, &[], |evaluator| evaluator.inputs(inputs))
}

/// A function cannot leave the evaluation that made it.
pub(crate) fn storable(result: Value) -> Outcome {
    if result.has_function() {
        return Err(EvalError::fatal("the result has a function in it, which must be called"));
    }
    Ok(result)
}

/// An evaluation that is under way. All that it evaluates shares one limit of work.
pub struct Evaluator<'a> {
    pub(crate) context: &'a dyn Context,
    host: &'a dyn Host,
    pub(crate) meter: &'a Meter<'a>,
    patterns: &'a Patterns,
    groups: &'a Groups,
    pub(crate) types: &'a [TypeDefinition],
    /// The names that the expression itself gave values, innermost last.
    bindings: Vec<Binding>,
}

enum Binding {
    Named(Name, Value),
    /// The item under a filter, whose keys are names too.
    Item(Value),
}

impl Evaluator<'_> {
    /// Runs `work` with a fresh evaluator.
    pub fn with<T>(
        context: &dyn Context,
        types: &[TypeDefinition],
        work: impl FnOnce(&mut Evaluator) -> T,
    ) -> T {
        Self::hosted_by(&NoHost, context, types, work)
    }

    fn hosted_by<T>(
        host: &dyn Host,
        context: &dyn Context,
        types: &[TypeDefinition],
        work: impl FnOnce(&mut Evaluator) -> T,
    ) -> T {
        let (meter, patterns) = (&Meter::new(context), &Patterns::default());
        let groups = &Groups::default();
        work(&mut Evaluator { context, host, meter, patterns, groups, types, bindings: Vec::new() })
    }

    /// Gives a name a value until the end of the enclosing [`scoped`](Self::scoped).
    pub fn bind(&mut self, name: Name, value: Value) {
        self.bindings.push(Binding::Named(name, value));
    }

    /// Runs `body`, and forgets the names that it bound.
    pub fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.bindings.len();
        let result = body(self);
        self.bindings.truncate(outer);
        result
    }

    /// Runs `body` one level deeper, where it sees none of the names that are bound here.
    ///
    /// # Errors
    /// Those of `body`, and past the limit of depth.
    pub fn isolated<T>(&self, body: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let _level = self.meter.descend()?;
        body(&mut Evaluator { bindings: Vec::new(), ..*self })
    }

    #[inline(always)]
    pub(crate) fn value(&mut self, node: &Node) -> Outcome {
        let value = self.paged_value(node)?;
        self.resident(value)
    }

    #[inline(always)]
    pub(crate) fn resident(&self, value: Value) -> Outcome {
        match value {
            Value::Paged(list) => self.pages().load(&list),
            other => Ok(other),
        }
    }

    fn pages(&self) -> Pages<'_> {
        Pages { context: self.context, meter: self.meter }
    }

    /// A node's value for those who can take a paged list.
    ///
    /// Each arm is a call of its own, which keeps the frame small that every level has.
    fn paged_value(&mut self, node: &Node) -> Outcome {
        let _level = self.meter.descend()?;
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Path(path) => self.path(path),
            Node::List(items) => self.list(items),
            Node::Map { entries, scoped } => self.scoped(|this| this.map(entries, *scoped)),
            Node::Call(invocation) => self.call(None, invocation),
            Node::Chain(first, steps) => self.chain(first, steps),
            Node::Branch { language, arms, otherwise } => self.branch(*language, arms, otherwise),
            Node::Loop { purpose, domains, body } => self.run_loop(*purpose, domains, body),
            Node::Lambda(lambda) => self.close_over(lambda),
            Node::FunctionNamed(language, name) => Ok(self.function_named(*language, name)),
            Node::Let(entries, result) => self.scoped(|this| this.after(entries, result)),
            Node::Form(form) => form.evaluate(self),
            Node::OrNull(inner) => self.or_null(inner),
            Node::Through(lens, inner) => self.through(lens, inner),
            Node::Hosted(hosted) => self.hosted(hosted),
            Node::TooDeep => Err(EvalError::fatal(too_deep())),
        }
    }

    fn chain(&mut self, first: &Node, steps: &[Step]) -> Outcome {
        let mut value = self.paged_value(first)?;
        // Null stands for a missing JSON node only where a method has yielded it.
        if let (Node::Path(_), [Step::Apply(Invocation { function, .. }), ..]) = (first, steps)
            && value.is_null()
            && function.reads_a_node()
        {
            return Err(EvalError::fatal(format_args!("`{}` is called on null", function.name())));
        }
        for step in steps {
            self.meter.spend(1)?;
            value = self.step(value, step)?;
        }
        Ok(value)
    }

    fn step(&mut self, value: Value, step: &Step) -> Outcome {
        match step {
            Step::Apply(invocation) => self.call(Some(value), invocation),
            Step::Logic { language, decisive, operand } => {
                self.logic(*language, *decisive, &self.resident(value)?, operand)
            }
            Step::Key(language, key) => self.member(*language, &value, key),
            Step::Index(language, index) => self.index(*language, value, index),
            Step::Filter(condition) => self.filter(&value, condition),
            Step::Invoke(arguments) => self.invoke(&value, arguments),
            Step::InstanceOf(wanted) => self.is_instance(&self.resident(value)?, wanted),
            Step::Coerce(wanted) => self.coerce(value, wanted).map(Value::from),
        }
    }

    fn is_instance(&mut self, value: &Value, wanted: &FeelType) -> Outcome {
        if value.is_null() {
            return Ok((*wanted == FeelType::Null).into());
        }
        self.conforms(value, wanted, Constraints::Ignored).map(Value::from)
    }

    fn or_null(&mut self, inner: &Node) -> Outcome {
        match self.paged_value(inner) {
            Err(error) if error.is_unset() => Ok(Value::Null),
            outcome => outcome,
        }
    }

    fn list(&mut self, items: &[Node]) -> Outcome {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.push(self.value(item)?);
        }
        bounded(values.into())
    }

    fn map(&mut self, entries: &[(Name, Node)], scoped: bool) -> Outcome {
        let mut values = Vec::with_capacity(entries.len());
        for (key, node) in entries {
            let value = self.value(node)?;
            if scoped {
                self.bind(key.clone(), value.clone());
            }
            values.push((key.clone(), value));
        }
        bounded(Value::Map(values.into()))
    }

    fn after(&mut self, entries: &[(Name, Node)], result: &Node) -> Outcome {
        for (name, node) in entries {
            let value = self.paged_value(node)?;
            self.bind(name.clone(), value);
        }
        self.paged_value(result)
    }

    fn call(&mut self, first: Option<Value>, invocation: &Invocation) -> Outcome {
        let mut arguments: SmallVec<[Value; 4]> = SmallVec::new();
        if let Some(first) = first {
            arguments.push(first);
        }
        for argument in &invocation.arguments {
            arguments.push(self.paged_value(argument)?);
        }
        self.run(invocation.language, invocation.function, &mut arguments)
    }

    pub(crate) fn run(
        &self,
        language: Language,
        function: &'static Function,
        arguments: &mut [Value],
    ) -> Outcome {
        if arguments.iter().any(|it| matches!(it, Value::Paged(_))) {
            self.load_arguments(function, arguments)?;
        }
        if language == Language::StandardFeel
            && let Some(single) = arguments.first_mut()
            && !matches!(single.plain(), Value::Null | Value::List(_) | Value::Paged(_))
            && function.takes_list_first
        {
            *single = vec![std::mem::take(single)].into();
        }
        let Self { context, meter, patterns, types, .. } = *self;
        let call = Call { language, function, arguments, context, meter, patterns, types };
        if language == Language::Juel && call.value(0).is_null() && function.is_method() {
            return Err(call.refuses("is called on null"));
        }
        let outcome = match (call.value(0), function.paged) {
            (Value::Paged(list), Some((_, run))) => run(&call, list),
            _ => (function.run)(&call),
        };
        match outcome {
            Err(error) if error.is_misfit() && language.is_feel() => Ok(Value::Null),
            outcome => bounded(outcome?),
        }
    }

    fn load_arguments(&self, function: &Function, arguments: &mut [Value]) -> Outcome<()> {
        if (function.ignores_items)(arguments) {
            return Ok(());
        }
        let takes_pages = function.paged.is_some_and(|(most, _)| arguments.len() <= most);
        for argument in arguments.iter_mut().skip(takes_pages.into()) {
            *argument = self.resident(std::mem::take(argument))?;
        }
        Ok(())
    }

    fn logic(&mut self, language: Language, decisive: bool, left: &Value, right: &Node) -> Outcome {
        let place = if decisive { "`or`" } else { "`and`" };
        let left = truth(language, left, place)?;
        if left == Some(decisive) {
            return Ok(decisive.into());
        }
        let right = truth(language, &self.value(right)?, place)?;
        Ok(if right == Some(decisive) { right } else { left.and(right) }.into())
    }

    fn branch(&mut self, language: Language, arms: &[(Node, Node)], otherwise: &Node) -> Outcome {
        for (condition, result) in arms {
            if truth(language, &self.value(condition)?, "`?`")? == Some(true) {
                return self.paged_value(result);
            }
        }
        self.paged_value(otherwise)
    }
}

/// Parts are shared, so a few steps can build a value that is too large ever to be written out.
pub(crate) fn bounded(value: Value) -> Outcome {
    value.check_size().map_err(too_large)?;
    Ok(value)
}
