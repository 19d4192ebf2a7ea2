//! Expressions as parts of something larger, which is what DMN's boxed expressions are made of.
//!
//! A [`Term`] is parsed in a [`Scope`] of known names, or is put together from other terms. Unlike
//! an [`Expression`](crate::Expression) it may evaluate to a function.

mod unary_tests;

use std::sync::Arc;

use thresher_data_plane::{Name, Value};

pub use unary_tests::UnaryTests;

pub use crate::eval::Evaluator;
pub use crate::library::feel::types::{FeelType, TypeDefinition};
pub use crate::syntax::Scope;
use crate::tree::{Arguments, Lambda, Node, Purpose, Step};
use crate::{EvalError, Language, ParseError, eval, syntax};

/// A kind of term that another crate evaluates, such as a decision table.
pub trait Form: Send + Sync {
    /// Its value.
    ///
    /// # Errors
    /// When it has none.
    fn evaluate(&self, evaluator: &mut Evaluator) -> Result<Value, EvalError>;

    /// The terms in it, whose names a function around it must hold on to.
    fn terms(&self) -> Vec<&Term>;
}

/// A part of an expression. Whoever builds one of parts bounds how deeply they nest.
#[derive(Clone)]
pub struct Term(pub(crate) Node);

/// What a loop makes of its items.
#[derive(Clone, Copy)]
pub enum LoopKind {
    /// A list of its body's values.
    For,
    /// Whether its body is true for some item.
    Some,
    /// Whether its body is true for every item.
    Every,
}

fn nodes(entries: Vec<(Name, Term)>) -> Vec<(Name, Node)> {
    entries.into_iter().map(|(name, term)| (name, term.0)).collect()
}

impl Term {
    /// Parses a text.
    ///
    /// # Errors
    /// As [`Expression::parse`](crate::Expression::parse).
    pub fn parse(text: &str, language: Language, scope: &Scope) -> Result<Self, ParseError> {
        syntax::parse(text, language, scope).map(Self)
    }

    /// A fixed value.
    pub fn constant(value: impl Into<Value>) -> Self {
        Self(Node::constant(value))
    }

    /// The value of a name; null where it is unset.
    pub fn variable(name: Name) -> Self {
        Self(Node::variable(Language::Feel, name))
    }

    /// A term of another crate.
    pub fn form(form: Arc<dyn Form>) -> Self {
        Self(Node::Form(form))
    }

    /// A list.
    pub fn list(items: Vec<Self>) -> Self {
        Self(Node::list(items.into_iter().map(|item| item.0).collect()))
    }

    /// A context whose entries do not see each other.
    pub fn record(entries: Vec<(Name, Self)>) -> Self {
        Self(Node::map(nodes(entries), false))
    }

    /// A context whose entries see those before them. With a `result`, it has the value of that.
    pub fn context(entries: Vec<(Name, Self)>, result: Option<Self>) -> Self {
        let entries = entries.into_iter().map(|(name, it)| (name.clone(), it.0.called(name)));
        Self(match result {
            Some(result) => Node::Let(entries.collect(), Box::new(result.0)),
            None => Node::map(entries.collect(), true),
        })
    }

    /// A function. One with a name can call itself by it.
    pub fn function(name: Option<Name>, parameters: Vec<(Name, FeelType)>, body: Self) -> Self {
        Self(Node::Lambda(Arc::new(Lambda { name, ..Lambda::new(parameters, body.0) })))
    }

    /// A call of this term, with arguments by name.
    #[must_use]
    pub fn invoked(self, arguments: Vec<(Name, Self)>) -> Self {
        let (labels, values) = nodes(arguments).into_iter().unzip();
        Self(self.0.then(Step::Invoke(Arguments { labels, values })))
    }

    /// `if condition then chosen else otherwise`.
    pub fn conditional(condition: Self, chosen: Self, otherwise: Self) -> Self {
        let (arms, otherwise) = (vec![(condition.0, chosen.0)], Box::new(otherwise.0));
        Self(Node::Branch { language: Language::StandardFeel, arms, otherwise })
    }

    /// The items of this term for which a condition is true.
    #[must_use]
    pub fn filtered(self, condition: Self) -> Self {
        Self(self.0.then(Step::Filter(condition.0)))
    }

    /// A loop in which `name` is each item of `domain`.
    pub fn iteration(kind: LoopKind, name: Name, domain: Self, body: Self) -> Self {
        let purpose = match kind {
            LoopKind::For => Purpose::Collect,
            LoopKind::Some => Purpose::Any,
            LoopKind::Every => Purpose::All,
        };
        Self(Node::Loop { purpose, domains: vec![(name, domain.0)], body: Box::new(body.0) })
    }

    /// This term as a value of a type, or null where it is none.
    #[must_use]
    pub fn coerced(self, to: FeelType) -> Self {
        if to == FeelType::Any { self } else { Self(self.0.then(Step::Coerce(to))) }
    }

    /// Its value, if it is a literal or is built of literals.
    pub fn as_constant(&self) -> Option<&Value> {
        self.0.as_constant()
    }

    /// The names that it may read and does not bind itself.
    pub fn free_names(&self) -> Vec<Name> {
        self.0.free_names().into_iter().flatten().collect()
    }
}

impl FeelType {
    /// Parses a type such as `number` or `list<tOrder>`.
    ///
    /// # Errors
    /// When the text is no type that FEEL or the scope has.
    pub fn parse(text: &str, scope: &Scope) -> Result<Self, ParseError> {
        syntax::parse_type(text, scope)
    }
}

impl Evaluator<'_> {
    /// The value of a term.
    ///
    /// # Errors
    /// As [`Expression::evaluate`](crate::Expression::evaluate).
    #[inline]
    pub fn evaluate(&mut self, term: &Term) -> Result<Value, EvalError> {
        self.value(&term.0)
    }

    /// A value as one of a type; `None` where it is none, and FEEL does not convert it.
    ///
    /// # Errors
    /// Past a limit.
    pub fn convert(&mut self, value: Value, to: &FeelType) -> Result<Option<Value>, EvalError> {
        self.coerce(value, to)
    }

    /// As [`convert`](Self::convert), for a value from outside, whose texts may spell numbers,
    /// booleans, times and durations.
    ///
    /// # Errors
    /// Past a limit.
    pub fn convert_input(
        &mut self,
        value: Value,
        to: &FeelType,
    ) -> Result<Option<Value>, EvalError> {
        match self.coerce(value.clone(), to)? {
            None => self.coerce(self.read_as(&self.resident(value)?, to)?, to),
            converted => Ok(converted),
        }
    }

    /// Counts work that is done outside of terms, and holds its result to the limits of size.
    ///
    /// # Errors
    /// Past a limit.
    pub fn account(&self, steps: usize, result: Value) -> Result<Value, EvalError> {
        self.meter.spend(steps)?;
        eval::bounded(result)
    }

    /// The variables, the clock and the zone.
    pub fn context(&self) -> &dyn thresher_data_plane::Context {
        self.context
    }

    /// A result that may leave the evaluation.
    ///
    /// # Errors
    /// When it has a function in it.
    pub fn finish(&self, result: Value) -> Result<Value, EvalError> {
        eval::storable(result)
    }
}
