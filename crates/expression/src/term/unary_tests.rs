//! Unary tests: what stands in an input cell of a decision table.

use std::ops::{Bound, RangeBounds};

use thresher_data_plane::{Name, Number, Value};

use super::{Scope, Term};
use crate::error::Outcome;
use crate::eval::Evaluator;
use crate::library::{feel, range};
use crate::tree::{INPUT, Node};
use crate::{EvalError, Language, ParseError, syntax};

/// Tests of one value, such as `< 10`, `"gold", "silver"`, `not([1..5])`, `? > limit` or `-`.
#[derive(Clone)]
pub struct UnaryTests {
    language: Language,
    /// None at all pass every value.
    tests: Vec<Test>,
    is_negated: bool,
}

#[derive(Clone)]
struct Test {
    term: Term,
    kind: Kind,
}

/// Most cells are of the first two kinds, which are decided without the evaluator.
#[derive(Clone)]
enum Kind {
    Text(Name),
    Numbers(Bound<Number>, Bound<Number>),
    /// The value is compared with the term's, or is looked for in it.
    Membership,
    /// The same, unless it is true or false: it reads the value by a name of its own.
    Named,
    /// The term reads the value as `?`.
    Condition,
}

impl Test {
    fn new(node: Node) -> Self {
        let kind = match &node {
            Node::Constant(Value::Text(text)) => Kind::Text(text.clone()),
            &Node::Constant(Value::Number(it)) => {
                Kind::Numbers(Bound::Included(it), Bound::Included(it))
            }
            node if let Some((start, end)) = range::of_constant_numbers(node) => {
                Kind::Numbers(start, end)
            }
            node if node.free_names().is_none_or(|names| names.contains(INPUT)) => Kind::Condition,
            _ => Kind::Membership,
        };
        Self { term: Term(node), kind }
    }

    /// `None` where the test cannot be made, as for null against a range.
    #[inline]
    fn verdict(
        &self,
        evaluator: &mut Evaluator,
        language: Language,
        input: &Value,
    ) -> Outcome<Option<bool>> {
        match (&self.kind, input) {
            (Kind::Text(wanted), Value::Text(text)) => Ok(Some(wanted == text)),
            (&Kind::Numbers(start, end), Value::Number(it)) => Ok(Some((start, end).contains(it))),
            _ => self.evaluate(evaluator, language, input),
        }
    }

    fn evaluate(
        &self,
        evaluator: &mut Evaluator,
        language: Language,
        input: &Value,
    ) -> Outcome<Option<bool>> {
        if let Kind::Condition = self.kind {
            return evaluator.scoped(|evaluator| {
                evaluator.bind(Name::new_static(INPUT), input.clone());
                Ok(evaluator.evaluate(&self.term)?.as_bool())
            });
        }
        let operand = evaluator.evaluate(&self.term)?;
        // To Camunda, a cell such as `limit > 5` is a condition, unless the input is a boolean.
        let is_computed = self.term.as_constant().is_none();
        let is_condition = matches!(self.kind, Kind::Named)
            || !language.is_feel()
            || (language != Language::StandardFeel && is_computed && input.as_bool().is_none());
        if let Some(truth) = operand.as_bool().filter(|_| is_condition) {
            return Ok(Some(truth));
        }
        let language = if language.is_feel() { language } else { Language::Feel };
        Ok(evaluator.run(language, &feel::IN, &mut [input.clone(), operand])?.as_bool())
    }
}

impl UnaryTests {
    /// Parses tests. In a language other than FEEL the text is one condition.
    ///
    /// # Errors
    /// As [`Expression::parse`](crate::Expression::parse).
    pub fn parse(text: &str, language: Language, scope: &Scope) -> Result<Self, ParseError> {
        let (tests, is_negated) = match text.trim() {
            "" | "-" => (Vec::new(), false),
            _ if language.is_feel() => syntax::parse_tests(text, language, scope)?,
            _ => (vec![syntax::parse(text, language, scope)?], false),
        };
        Ok(Self { language, tests: tests.into_iter().map(Test::new).collect(), is_negated })
    }

    /// Has the tests that read `name` take it for the value, as they do `?`. The caller binds it.
    pub fn name_input(&mut self, name: &Name) {
        for test in &mut self.tests {
            if matches!(test.kind, Kind::Membership) && test.term.free_names().contains(name) {
                test.kind = Kind::Named;
            }
        }
    }

    /// The position of the first test that a value passes. Under `not`, and where there are no
    /// tests, a value passes at position 0 or not at all.
    ///
    /// # Errors
    /// As [`Expression::evaluate`](crate::Expression::evaluate).
    #[inline]
    pub fn first_passed(
        &self,
        evaluator: &mut Evaluator,
        input: &Value,
    ) -> Result<Option<usize>, EvalError> {
        evaluator.meter.spend(self.tests.len())?;
        let mut is_known = true;
        for (position, test) in self.tests.iter().enumerate() {
            match test.verdict(evaluator, self.language, input.plain())? {
                Some(true) => return Ok((!self.is_negated).then_some(position)),
                Some(false) => {}
                None => is_known = false,
            }
        }
        Ok((self.tests.is_empty() || (self.is_negated && is_known)).then_some(0))
    }

    /// The terms in it.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.tests.iter().map(|test| &test.term)
    }
}
